"""``permlearn convert``."""

from typing import Annotated

from typer import Context, Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import check_output, load, report_written
from permlearn.cli._messages import reporting
from permlearn.cli._options import File, Json, Output, Reading


@command("convert export.xlsx -o ballots.toi", "convert ballots.soi -o table.csv --to orders")
def convert(
    context: Context,
    file: File,
    output: Output,
    reading: Reading,
    to: Annotated[
        str | None, Option(help="The layout: ranks, orders, text, scores, long or pairs.")
    ] = None,
    json: Json = False,
) -> None:
    """Write the rankings as CSV, TSV, xlsx, Parquet or PrefLib."""
    check_output(output, file)
    data = load(file, reading, json)
    with reporting(context, layout="to"):
        permlearn.write_rankings(data, output, to)
    report_written(output, f"{len(data.weights):,} rankings", json, n_rankings=len(data.weights))
