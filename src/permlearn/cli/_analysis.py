"""What ``analyze`` and ``report`` share: the analysis of a file, and the export of its clusters."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import permlearn
from permlearn.cli._files import take_column, write_table
from permlearn.cli._options import Reading, column
from permlearn.cli._output import progress

if TYPE_CHECKING:
    from permlearn.io import RankingData
    from permlearn.report import Analysis

By = Annotated[str | None, column("Report on these groups, whether or not they differ.")]
Members = Annotated[
    Path | None, Option(help="Write each row's cluster to this table.", metavar="FILE")
]


def analyse_file(
    data: "RankingData",
    reading: Reading,
    by: str | None,
    weight_kind: str,
    time_limit: float,
    seed: int,
) -> "Analysis":
    with progress("Analysing"):
        analysis = permlearn.report.analyze(
            data.sparse if reading.unranked == "last" else data._rankings,
            data.features if data.features.shape[1] else None,
            sample_weight=data.weights,
            weight_kind=weight_kind,
            by=take_column(data, by) if by else None,
            time_limit=time_limit,
            random_state=seed,
        )
    analysis.notes[:0] = data.notes
    return analysis


def write_members(analysis: "Analysis", data: "RankingData", path: Path) -> None:
    """Each ranking's number, ids and features, and then its cluster."""
    import pandas as pd

    if analysis.membership is None:
        reason = "matches have none" if analysis.consensus is None else "see the note above"
        raise ValueError(f"--members has no clusters to write: {reason}.")
    known = pd.concat([part.reset_index(drop=True) for part in (data.ids, data.features)], axis=1)
    found = analysis.membership.assign(row=range(1, len(analysis.membership) + 1))
    table = found[["row", "cluster", "probability"]].join(known, rsuffix=" (in the file)")
    write_table(table, path)
