"""``permlearn consensus`` and ``permlearn report``."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.options import check_choice, require_extra
from permlearn.aggregation import ConsensusResult, consensus
from permlearn.cli._cluster import connected
from permlearn.cli._files import (
    check_output,
    in_words,
    load,
    report_written,
    summarise,
    take_column,
    unranked_rule,
)
from permlearn.cli._options import Reading
from permlearn.cli._output import print_json, print_table, progress, say
from permlearn.io import WEIGHT_NAMES, RankingData
from permlearn.stats import position_intervals

_RESAMPLES = 200


def show_consensus(
    file: Path,
    reading: Reading,
    method: str,
    time_limit: float,
    all_optima: bool,
    bootstrap: dict[str, Any] | None,
    scheduler: str | None,
    json: bool,
) -> None:
    parts = sorted(file.rglob("*.parquet")) if file.is_dir() else []
    if (parts or scheduler) and (all_optima or bootstrap):
        raise ValueError("--intervals and --all-optima need one file, and no --scheduler.")
    data = load(_first_part(parts) if parts else file, reading, json)
    with connected(scheduler), progress("Searching"):
        if parts or scheduler:
            result = _consensus_by_parts(parts, data, reading, method, time_limit)
        else:
            result = consensus(data.ranks, method, data.weights, time_limit, all_optima=all_optima)
    columns: dict[str, Any] = {"position": result.ranks, "item": result.item_names}
    if result.scores is not None:
        columns["score"] = result.scores
    if bootstrap:
        with progress("Resampling", _RESAMPLES) as advance:
            options: dict[str, Any] = {
                "n_resamples": _RESAMPLES,
                "time_limit": time_limit,
                "progress": advance,
            }
            found = position_intervals(data.ranks, method, data.weights, **options, **bootstrap)
        columns |= {"best": found.lower, "worst": found.upper}
    table = pd.DataFrame(columns).sort_values("position")
    optima = (
        []
        if result.optima is None
        else [result.item_names[np.argsort(r)].tolist() for r in result.optima]
    )
    if json:
        facts = {
            name: getattr(result, name) for name in ("order", "cost", "lower_bound", "optimal")
        }
        extras = {"cyclic_share": result.cyclic_share, "optima": optima or None}
        rule = {
            "method": method,
            "unranked": reading.unranked or "unknown",
            "items": table.to_dict("records"),
        }
        print_json(
            facts | rule | {name: value for name, value in extras.items() if value is not None}
        )
        return
    print_table([name.capitalize() for name in table], table.round(4).itertuples(index=False))
    say(f"Cost: {result.cost:,.10g} pairwise disagreements with the voters ({method}).")
    say(
        "Proved optimal."
        if result.optimal
        else f"Not proved optimal: no order costs less than {result.lower_bound:,.10g}."
    )
    say(f"Gaps: {unranked_rule(reading, bool(parts) or data.ranks.isna().any(axis=None))}.")
    if bootstrap:
        say("Best and worst are the ends of a 95% bootstrap interval for the position.")
    if result.cyclic_share is not None:
        say(f"Cyclic disagreement: {result.cyclic_share:.1%} of the pairwise margins.")
    for number, order in enumerate(optima, start=1):
        say(f"Optimum {number}: {in_words(order, len(order))}")


def _first_part(parts: list[Path]) -> Path:
    """One part with rows shows how to read them all."""
    require_extra("A folder of Parquet parts", "dask", "pyarrow")
    from pyarrow.parquet import read_metadata

    return next((part for part in parts if read_metadata(part).num_rows), parts[0])


def _consensus_by_parts(
    parts: list[Path], data: RankingData, reading: Reading, method: str, time_limit: float
) -> ConsensusResult:
    from permlearn import distributed

    import dask.dataframe  # isort: skip  After the line above, which explains a missing extra.

    items = list(data.ranks)
    if not parts:
        name = "".join(items) + " weight"  # No item can have this name.
        source = dask.dataframe.from_pandas(
            data.ranks.assign(**{name: data.weights}), chunksize=100_000
        )
        return distributed.consensus(
            source, method, items=items, weights=name, time_limit=time_limit
        )
    if data.layout != "ranks":
        raise ValueError(
            f"Parts must be in the ranks layout, not {data.layout}. Use 'permlearn convert'."
        )
    say(f"Reading all {len(parts):,} parts like that one.", aside=True)
    others = set(dask.dataframe.read_parquet(parts[0]).columns) - {*data.columns, *data.features}
    weights = reading.weights or next(
        (name for name in others if name.casefold() in WEIGHT_NAMES), None
    )
    unranked = reading.unranked or "unknown"
    return distributed.consensus(
        parts, method, items=data.columns, weights=weights, unranked=unranked, time_limit=time_limit
    )


def make_report(
    file: Path, output: Path, reading: Reading, by: str | None, options: dict[str, Any], json: bool
) -> None:
    from permlearn.plot import write_report

    check_output(output, file)
    check_choice("The extension of -o", output.suffix.lower(), (".html", ".htm"))
    data = load(file, reading, json, by)
    groups = take_column(data, by) if by else None
    description = summarise(file, data, reading)
    with progress("Analysing"):
        write_report(
            data.ranks,
            output,
            sample_weight=data.weights,
            by=groups,
            description=description,
            **options,
        )
    report_written(output, "the report", json)
