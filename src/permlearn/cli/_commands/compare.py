"""``permlearn compare``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn._runtime.options import listing
from permlearn.cli._app import command
from permlearn.cli._files import check_figure, check_table, read_options, write_figure, write_table
from permlearn.cli._options import File, Json, Reading, Seed
from permlearn.cli._output import print_json, print_table, say
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData
    from permlearn.stats import MethodComparison

_MOST_PAIRS = 45
_RANKS = ("mean_rank", "lower", "upper")
_FACTS = ("n_tasks", "statistic", "pvalue", "concordance", "confidence", "differences", "cliques")


@command(
    "compare accuracies.csv -o ranks.tex --pairs pairs.md --plot diagram.pdf",
    "compare errors.csv --transpose --lower-is-better --margin 0.005",
)
def compare(
    file: File,
    reading: Reading,
    margin: Annotated[float, Option(help="Scores that differ by less count as equal.")] = 0.0,
    differences: Annotated[
        str, Option(help="Test the differences of the 'scores' or of the 'ranks'.")
    ] = "auto",
    confidence: Annotated[float, Option(help="The level of the intervals and tests.")] = 0.95,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the table of the methods.")
    ] = None,
    pairs: Annotated[Path | None, Option(help="Write the table of the pairs.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the critical difference diagram.")] = None,
    matrix: Annotated[Path | None, Option(help="Draw the matrix of the pairs.")] = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Rank methods over the tasks of a benchmark, and test every pair. Each row is a task."""
    check_table(output, "-o", file)
    check_table(pairs, "--pairs", file)
    check_figure(plot, "--plot", file)
    check_figure(matrix, "--matrix", file)
    paths = [path for path in (output, pairs, plot, matrix) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two options name the same file.", "Give each its own.")
    reading = replace(
        reading, layout=reading.layout or "benchmark", unranked=reading.unranked or "unknown"
    )
    data = permlearn.read_rankings(file, **read_options(reading))
    result = permlearn.stats.compare_methods(
        data, margin=margin, differences=differences, confidence=confidence, random_state=seed
    )
    say(_summarise(file, data, result), aside=json)
    methods = result.table.reset_index()
    for table, path in ((methods, output), (result.pairs, pairs)):
        if path:
            is_document = path.suffix.lower() in permlearn.io.DOCUMENT_SUFFIXES
            write_table(_for_readers(table) if is_document else table, path)
    for figure, path in (("critical_difference", plot), ("method_pairs", matrix)):
        if path:
            write_figure(figure, result, path)
    if json:
        facts = {name: getattr(result, name) for name in _FACTS}
        facts |= {"mean_ranks": result.mean_ranks.to_dict(), "methods": methods.to_dict("records")}
        facts |= {"pairs": result.pairs.to_dict("records"), "output": output and str(output)}
        print_json(facts)
        return
    _print_result(result)
    for path in paths:
        say(f"Wrote {path}.")


def _summarise(file: Path, data: "RankingData", result: "MethodComparison") -> str:
    directions: dict[Any, str] = {True: "higher is", False: "lower is", None: "lower positions are"}
    direction = directions.get(data.higher_is_better, "the tasks differ in which way is")
    n_rows = len(data.weights)
    seeds = f" from {n_rows:,} rows" if n_rows != result.n_tasks else ""
    return (
        f"{file.name}: {len(result.table):,} methods ({listing(result.table.index, 6)}) on "
        f"{result.n_tasks:,} tasks{seeds}; {direction} better."
    )


def _for_readers(table: Any) -> Any:
    rounded = table.round(dict.fromkeys(_RANKS, 2))
    return rounded.rename(
        columns=lambda name: "p-value" if name == "pvalue" else name.replace("_", " ").capitalize()
    )


def _print_result(result: "MethodComparison") -> None:
    ranks = {name: result.table[name].map("{:.2f}".format) for name in _RANKS}
    methods = _for_readers(result.table.assign(**ranks).reset_index())
    print_table(list(methods), methods.itertuples(index=False))
    pairs = _for_readers(result.pairs.assign(pvalue=result.pairs["pvalue"].map(_write_pvalue)))
    print_table(list(pairs), pairs.itertuples(index=False), _MOST_PAIRS)
    if len(pairs) > _MOST_PAIRS:
        say(f"These are {_MOST_PAIRS} of {len(pairs):,} pairs; --pairs writes them all.")
    say(
        f"Lower and upper end a {100 * result.confidence:g}% interval for the mean rank; 1 is best."
    )
    say(
        f"Friedman's test: chi-squared {result.statistic:.1f}, p-value "
        f"{_write_pvalue(result.pvalue)}. Kendall's W: {result.concordance:.2f}."
    )
    say(
        f"{len(result.separated):,} of the {len(pairs):,} pairs are separated, by signed-rank "
        f"tests of the {result.differences} whose p-values allow for all the pairs."
    )


def _write_pvalue(pvalue: float) -> str:
    return "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"
