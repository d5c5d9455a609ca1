"""``permlearn report``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import permlearn
from permlearn._runtime.options import check_choice
from permlearn.cli._analysis import By, Choosing, Members, analyse_file, write_members
from permlearn.cli._app import command
from permlearn.cli._files import check_output, check_table, report_written
from permlearn.cli._options import File, Json, Output, Reading, Seed, TimeLimit


@command(
    "report survey.xlsx -o report.html --by region --members clusters.csv",
    "report survey.csv --where Finished=True --drop Q9 --label Q2=Age",
)
def report(
    file: File,
    reading: Reading,
    choosing: Choosing,
    output: Output = Path("report.html"),
    by: By = None,
    members: Members = None,
    title: Annotated[str | None, Option(help="The heading; by default the file's name.")] = None,
    time_limit: TimeLimit = 30,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write the findings as a one-page HTML report."""
    permlearn.report.require_page()
    check_output(output, file)
    check_choice("The extension of -o", output.suffix.lower(), (".html", ".htm"))
    check_table(members, "--members", file)
    options = {"time_limit": time_limit, "random_state": seed}
    data, analysis = analyse_file(file, reading, choosing, by, json, **options)
    permlearn.report.write_page(analysis, output, title or file.stem, f"Source: {file.name}.")
    if members:
        write_members(analysis, data, members)
    what = f"the clusters to {members} and the report" if members else "the report"
    report_written(output, what, json, findings=analysis.findings)
