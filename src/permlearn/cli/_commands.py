"""The commands' arguments and help. Each body imports its work, so that ``--help`` is instant."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from permlearn import __version__
from permlearn.cli._messages import reporting
from permlearn.cli._options import (
    File,
    Json,
    Learner,
    Output,
    Reading,
    Scheduler,
    Seed,
    TimeLimit,
    WeightKind,
    spread_groups,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _command(*examples: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        epilog = "Examples:\n\n" + "\n\n".join(f"permlearn {example}" for example in examples)
        name = function.__name__.rstrip("_")
        command = spread_groups(reporting()(function))
        return app.command(name, help=inspect.getdoc(function), epilog=epilog)(command)

    return register


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback(epilog="Start with: permlearn demo, or permlearn inspect survey.xlsx")
def _main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Predict rankings, learn from them, and summarise them."""


@_command("demo")
def demo(seed: Seed = 0, json: Json = False) -> None:
    """Run the three main jobs on data that ship with scikit-learn."""
    from permlearn.cli._demo import run

    run(seed, json)


@_command("inspect survey.xlsx", "inspect export.csv --ranking Fruits")
def inspect_(file: File, reading: Reading, json: Json = False) -> None:
    """Show how a file is understood."""
    from permlearn.cli._files import show

    show(file, reading, json)


@_command(
    "evaluate vowel.csv",
    "evaluate survey.csv --target age_group --kernel all",
    "evaluate yields.csv --layout scores --group substrate",
)
def evaluate(
    file: File,
    learner: Learner,
    reading: Reading,
    folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5,
    group: Annotated[
        str | None, Option(help="Keep rows that share this column in one fold.", metavar="COLUMN")
    ] = None,
    weight_kind: WeightKind = "count",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Cross-validate predicting the rankings, or with --target a column from them."""
    from permlearn.cli._evaluate import run

    run(file, learner, reading, folds, group, weight_kind, scheduler, json)


@_command(
    "fit train.csv -o ranker.model --intervals", "fit survey.csv --target party -o party.model"
)
def fit(
    file: File,
    output: Output,
    learner: Learner,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Hold out a quarter of the rows to calibrate intervals.")
    ] = False,
    coverage: Annotated[float, Option(help="The rate at which the intervals hold.")] = 0.9,
    json: Json = False,
) -> None:
    """Fit a model and save it."""
    from permlearn.cli._models import fit_file

    fit_file(file, output, learner, reading, coverage if intervals else None, json)


@_command("predict ranker.model new.csv -o predicted.xlsx --intervals")
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from 'permlearn fit'.")],
    file: File,
    output: Output,
    reading: Reading,
    intervals: Annotated[
        bool, Option("--intervals", help="Add each item's best and worst plausible position.")
    ] = False,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Apply a saved model to a file. Columns are matched by name, and ids are kept."""
    from permlearn.cli._models import predict_file

    predict_file(model, file, output, reading, intervals, scheduler, json)


@_command("consensus ballots.soi --unranked last", "consensus judges.csv --intervals --json")
def consensus(
    file: File,
    reading: Reading,
    method: Annotated[
        str, Option(help="kemeny, borda, copeland, lehmer, hodge or rank_centrality.")
    ] = "kemeny",
    time_limit: TimeLimit = 30,
    intervals: Annotated[bool, Option("--intervals", help="Add 95% bootstrap intervals.")] = False,
    all_optima: Annotated[bool, Option("--all-optima", help="List every optimal order.")] = False,
    weight_kind: WeightKind = "count",
    seed: Seed = 0,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Find the one ranking that best stands for all."""
    from permlearn.cli._summaries import show_consensus

    bootstrap = {"weight_kind": weight_kind, "random_state": seed} if intervals else None
    show_consensus(file, reading, method, time_limit, all_optima, bootstrap, scheduler, json)


@_command("report survey.xlsx -o report.html --by region")
def report(
    file: File,
    reading: Reading,
    output: Output = Path("report.html"),
    by: Annotated[
        str | None, Option(help="Test whether these groups differ.", metavar="COLUMN")
    ] = None,
    title: Annotated[str | None, Option(help="The heading; by default the file's name.")] = None,
    time_limit: TimeLimit = 10,
    weight_kind: WeightKind = "count",
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write a one-page HTML report."""
    from permlearn.cli._summaries import make_report

    options = {"time_limit": time_limit, "weight_kind": weight_kind, "random_state": seed}
    make_report(file, output, reading, by, {"title": title or file.stem, **options}, json)


@_command("convert export.xlsx -o ballots.toi", "convert ballots.soi -o table.csv --to orders")
def convert(
    file: File,
    output: Output,
    reading: Reading,
    to: Annotated[
        str | None,
        Option(help="The table's layout: ranks (the default), orders, text, scores or long."),
    ] = None,
    json: Json = False,
) -> None:
    """Write the rankings as CSV, TSV, xlsx, Parquet or PrefLib."""
    from permlearn.cli._files import convert_file

    convert_file(file, output, reading, to, json)
