"""What ``analyze`` and ``report`` share: the analysis of a file, and the export of its clusters."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._files import UnknownColumn, load, write_table
from permlearn.cli._options import Reading, column
from permlearn.cli._output import progress
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData
    from permlearn.report import Analysis

By = Annotated[str | None, column("Report on these groups, whether or not they differ.")]
Members = Annotated[
    Path | None, Option(help="Write each row's cluster to this table.", metavar="FILE")
]


def _choosing(*names: str, help: str, metavar: str) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Choosing what to analyse")


@dataclass(frozen=True)
class Choosing:
    """The arguments of ``analyze`` that choose and rename. Each flag but the last may repeat."""

    columns: Annotated[
        list[str] | None,
        _choosing(help="Try only these columns: 'a,b,c', or a pattern 'Q5_*'.", metavar="NAMES"),
    ] = None
    items: Annotated[
        list[str] | None, _choosing(help="Keep only these items.", metavar="NAMES")
    ] = None
    drop: Annotated[
        list[str] | None, _choosing(help="Leave out these columns or items.", metavar="NAMES")
    ] = None
    labels: Annotated[
        list[str] | None,
        _choosing(
            "--label",
            help="Rename a column or an item, or a value as 'Q3=1=Women'; repeat for more.",
            metavar="OLD=NEW",
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        _choosing(
            help="Keep rows such as 'region=north' or 'age>=30'; repeatable.", metavar="TEST"
        ),
    ] = None
    question: Annotated[
        str | None, _choosing(help="The wording of the ranking question.", metavar="TEXT")
    ] = None


def analyse_file(
    file: Path,
    reading: Reading,
    choosing: Choosing,
    by: str | None,
    json: bool,
    **options: Any,
) -> tuple["RankingData", "Analysis"]:
    """Read the file, and pass ``options`` on to `permlearn.report.analyze`."""
    options |= {name: value for name, value in asdict(choosing).items() if value}
    if not all("=" in pair for pair in choosing.labels or ()):
        raise InputError("--label takes two names.", "Write them as OLD=NEW.")
    pairs = (pair.rpartition("=") for pair in choosing.labels or ())
    options["labels"] = {old.strip(): new.strip() for old, _, new in pairs}
    # A column that --by names is read as a feature, whatever it looks like.
    try:
        data = load(file, reading, json, by)
    except UnknownColumn:  # It may be a label, which only the analysis knows.
        data = load(file, reading, json)
    with progress("Analysing"):
        return data, permlearn.report.analyze(data, by=by, **options)


def write_members(analysis: "Analysis", data: "RankingData", path: Path) -> None:
    """Each ranking's number, ids and features, and then its cluster."""
    import pandas as pd

    if analysis.membership is None:
        reason = "matches have none" if analysis.consensus is None else "see the note above"
        raise InputError(f"--members has no clusters to write: {reason}.")
    known = pd.concat([part.reset_index(drop=True) for part in (data.ids, data.features)], axis=1)
    found = analysis.membership.assign(row=range(1, len(analysis.membership) + 1))
    table = found[["row", "cluster", "probability"]].join(known, rsuffix=" (in the file)")
    write_table(table, path)
