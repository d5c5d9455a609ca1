"""``permlearn consensus``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import load, unranked_rule
from permlearn.cli._options import File, Json, Reading, Scheduler, Seed, TimeLimit, WeightKind
from permlearn.cli._output import in_words, print_json, print_table, progress, say
from permlearn.cli._scheduler import connected

_RESAMPLES = 200


@command("consensus ballots.soi --unranked last", "consensus judges.csv --intervals --json")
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
    import pandas as pd

    parts = permlearn.distributed.read_footers(str(file)) if file.is_dir() else {}
    if (parts or scheduler) and (all_optima or intervals):
        raise ValueError("--intervals and --all-optima need one file, and no --scheduler.")
    # One part with rows shows how to read them all.
    first = max(parts, key=lambda part: parts[part].num_rows > 0, default=file)
    data = load(Path(first), reading, json)
    ranks, weights = data.ranks, data.weights
    with connected(scheduler), progress("Searching"):
        if parts or scheduler:
            source = _from_parts(parts, data, reading) if parts else _from_memory(data)
            result = permlearn.distributed.consensus(**source, method=method, time_limit=time_limit)
        else:
            result = permlearn.consensus(ranks, method, weights, time_limit, all_optima=all_optima)
    table = pd.DataFrame({"position": result.ranks, "item": result.item_names})
    if result.scores is not None:
        table["score"] = result.scores
    if intervals:
        options = {"weight_kind": weight_kind, "time_limit": time_limit, "random_state": seed}
        with progress("Resampling", _RESAMPLES) as advance:
            found = permlearn.stats.position_intervals(
                ranks, method, weights, n_resamples=_RESAMPLES, progress=advance, **options
            )
        table = table.assign(best=found.lower, worst=found.upper)
    table = table.sort_values("position")
    optima = [] if result.optima is None else result.item_names[result.optima.argsort()].tolist()
    if json:
        facts = {key: getattr(result, key) for key in ("order", "cost", "lower_bound", "optimal")}
        facts |= {"method": method, "unranked": reading.unranked or "unknown"}
        facts["items"] = table.to_dict("records")
        extras = {"cyclic_share": result.cyclic_share, "optima": optima or None}
        print_json(facts | {key: value for key, value in extras.items() if value is not None})
        return
    print_table([name.capitalize() for name in table], table.round(4).itertuples(index=False))
    say(f"Cost: {result.cost:,.10g} pairwise disagreements with the voters ({method}).")
    bound = f"Not proved optimal: no order costs less than {result.lower_bound:,.10g}."
    say("Proved optimal." if result.optimal else bound)
    say(f"Gaps: {unranked_rule(reading, bool(parts) or ranks.isna().any(axis=None))}.")
    if intervals:
        say("Best and worst are the ends of a 95% bootstrap interval for the position.")
    if result.cyclic_share is not None:
        say(f"Cyclic disagreement: {result.cyclic_share:.1%} of the pairwise margins.")
    for number, order in enumerate(optima, start=1):
        say(f"Optimum {number}: {in_words(order, len(order))}")


def _from_memory(data: Any) -> dict[str, Any]:
    """The arguments of `permlearn.distributed.consensus` for a file that is already read."""
    import dask.dataframe

    name = "".join(data.ranks) + " weight"  # No item can have this name.
    frame = dask.dataframe.from_pandas(data.ranks.assign(**{name: data.weights}), chunksize=100_000)
    return {"source": frame, "items": list(data.ranks), "weights": name}


def _from_parts(parts: dict[str, Any], data: Any, reading: Reading) -> dict[str, Any]:
    """The same for Parquet parts, which are read as the one in ``data`` was."""
    if data.layout != "ranks":
        raise ValueError(
            f"Parts must be in the ranks layout, not {data.layout}. Use 'permlearn convert'."
        )
    say(f"Reading all {len(parts):,} parts like that one.", aside=True)
    others = set(next(iter(parts.values())).schema.names) - {*data.columns, *data.features}
    named = (name for name in others if name.casefold() in permlearn.io.WEIGHT_NAMES)
    weights, unranked = reading.weights or next(named, None), reading.unranked or "unknown"
    return {"source": list(parts), "items": data.columns, "weights": weights, "unranked": unranked}
