"""What ``analyze`` and ``report`` share: the analysis of a file, and the export of its clusters."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import permlearn
from permlearn.cli._files import column_name, write_table
from permlearn.cli._options import column
from permlearn.cli._output import progress
from permlearn.exceptions import InputError

if TYPE_CHECKING:
    from permlearn.io import RankingData
    from permlearn.report import Analysis

By = Annotated[str | None, column("Report on these groups, whether or not they differ.")]
Members = Annotated[
    Path | None, Option(help="Write each row's cluster to this table.", metavar="FILE")
]


def analyse_file(data: "RankingData", by: str | None, time_limit: float, seed: int) -> "Analysis":
    with progress("Analysing"):
        by = by and column_name(data, by)
        return permlearn.report.analyze(data, by=by, time_limit=time_limit, random_state=seed)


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
