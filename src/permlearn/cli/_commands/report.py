"""``permlearn report``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from permlearn._runtime.options import check_choice
from permlearn.cli._app import command
from permlearn.cli._files import check_output, load, report_written, summarise, take_column
from permlearn.cli._options import File, Json, Output, Reading, Seed, TimeLimit, WeightKind, column
from permlearn.cli._output import progress


@command("report survey.xlsx -o report.html --by region")
def report(
    file: File,
    reading: Reading,
    output: Output = Path("report.html"),
    by: Annotated[str | None, column("Test whether these groups differ.")] = None,
    title: Annotated[str | None, Option(help="The heading; by default the file's name.")] = None,
    time_limit: TimeLimit = 10,
    weight_kind: WeightKind = "count",
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write a one-page HTML report."""
    from permlearn.report import write_report

    check_output(output, file)
    check_choice("The extension of -o", output.suffix.lower(), (".html", ".htm"))
    data = load(file, reading, json, by)
    with progress("Analysing"):
        write_report(
            data.sparse if reading.unranked == "last" else data.ranks,
            output,
            sample_weight=data.weights,
            weight_kind=weight_kind,
            by=take_column(data, by) if by else None,
            title=title or file.stem,
            description=summarise(file, data, reading),
            time_limit=time_limit,
            random_state=seed,
        )
    report_written(output, "the report", json)
