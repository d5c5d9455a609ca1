"""``permlearn consensus``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import permlearn
from permlearn.cli._app import command
from permlearn.cli._files import check_table, load, unranked_rule, write_table
from permlearn.cli._options import File, Json, Reading, Scheduler, Seed, TimeLimit
from permlearn.cli._output import in_words, print_json, print_table, progress, say
from permlearn.cli._scheduler import connected
from permlearn.exceptions import InputError

_RESAMPLES = 200
_MOST_PRINTED = 5000
_FACTS = (
    "order",
    "cost",
    "lower_bound",
    "optimal",
    "unique",
    "swappable",
    "condorcet_winner",
    "max_kemeny_distance",
)


@command("consensus ballots.soi --unranked last", "consensus judges.csv --intervals -o order.xlsx")
def consensus(
    file: File,
    reading: Reading,
    method: Annotated[
        str,
        Option(
            help="kemeny, borda, copeland, lehmer, hodge, rank_centrality, footrule, rrf or rra."
        ),
    ] = "kemeny",
    time_limit: TimeLimit = 30,
    intervals: Annotated[bool, Option("--intervals", help="Add 95% bootstrap intervals.")] = False,
    all_optima: Annotated[bool, Option("--all-optima", help="List every optimal order.")] = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    json: Json = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table.")] = None,
) -> None:
    """Find the one ranking that best stands for all."""
    import pandas as pd

    from permlearn._runtime.clock import now
    from permlearn.rankings import check_compact

    check_table(output, "-o", file)
    parts = permlearn.distributed.read_footers(str(file)) if file.is_dir() else {}
    if (parts or scheduler) and (all_optima or intervals):
        raise InputError("--intervals and --all-optima need one file, and no --scheduler.")
    # One part with rows shows how to read them all.
    first = max(parts, key=lambda part: parts[part].num_rows > 0, default=file)
    data = load(Path(first), reading, json)
    start = now()
    if method == "kemeny" and data.layout == "pairs":  # Before a search that may be long.
        advice = (
            "For matches, 'permlearn leaderboard' gives more accurate positions, with intervals."
        )
        say(advice, aside=json)
    seconds = time_limit / 2 if intervals else time_limit
    with connected(scheduler), progress("Searching"):
        if parts or scheduler:
            source = _from_parts(parts, data, reading) if parts else {"source": data}
            result = permlearn.distributed.consensus(**source, method=method, time_limit=seconds)
        else:
            result = permlearn.consensus(data, method, time_limit=seconds, all_optima=all_optima)
    table = pd.DataFrame({"position": result.ranks, "item": result.item_names})
    if result.scores is not None:
        table["score"] = result.scores
    if result.pvalues is not None:
        table["pvalue"] = result.pvalues
    if intervals:
        seconds = max(start + time_limit - now(), time_limit / 4)
        with progress("Resampling", _RESAMPLES) as advance:
            found = permlearn.stats.position_intervals(
                data,
                method,
                n_resamples=_RESAMPLES,
                time_limit=seconds,
                random_state=seed,
                progress=advance,
            )
        table = table.assign(best=found.lower, worst=found.upper)
    table = table.assign(
        first_choice_share=result.first_choice_shares, mean_position=result.mean_positions
    ).sort_values("position")
    if output:
        write_table(table, output)
    optima = [] if result.optima is None else result.item_names[result.optima.argsort()].tolist()
    if json:
        facts = {key: getattr(result, key) for key in _FACTS}
        facts |= {"method": method, "unranked": data.unranked or "unknown"}
        facts["items"] = table.to_dict("records")
        extras = {"cyclic_share": result.cyclic_share, "optima": optima or None}
        extras["output"] = output and str(output)
        print_json(facts | {key: value for key, value in extras.items() if value is not None})
        return
    _print_items(table)
    _say_findings(result, method)
    has_gaps = bool(parts or check_compact(data._rankings).gapped.any())
    say(f"Gaps: {unranked_rule(data, has_gaps)}.")
    if intervals:
        say("Best and worst are the ends of a 95% bootstrap interval for the position.")
    for number, order in enumerate(optima, start=1):
        say(f"Optimum {number}: {in_words(order, len(order))}")
    if output:
        say(f"Wrote the table to {output}.")


def _print_items(table: Any) -> None:
    shown = table.head(_MOST_PRINTED).round(4).round({"mean_position": 2})
    shown["first_choice_share"] = shown["first_choice_share"].map("{:.1%}".format)
    if "pvalue" in shown:
        shown["pvalue"] = table["pvalue"].head(_MOST_PRINTED).map("{:.2g}".format)
    header = [name.removesuffix("_share").replace("_", " ").capitalize() for name in shown]
    print_table(header, shown.astype(object).where(shown.notna(), "").itertuples(index=False))
    if len(table) > len(shown):
        say(f"These are the first {len(shown):,} of {len(table):,} items; -o writes them all.")


def _say_findings(result: Any, method: str) -> None:
    say(f"Cost: {result.cost:,.10g} pairwise disagreements with the voters ({method}).")
    if result.optimal:
        say("Proved optimal.")
    else:
        say(f"Not proved optimal: no order costs less than {result.lower_bound:,.10g}.")
        if (radius := result.max_kemeny_distance) is not None:
            n_pairs = len(result.ranks) * (len(result.ranks) - 1) // 2
            say(f"An optimal order differs from this on at most {radius:,} of {n_pairs:,} pairs.")
    if result.swappable:
        say(permlearn.aggregation.swaps_in_words(result.swappable, method))
    elif method == "kemeny" and result.optimal:
        doubt = "Whether another order is just as good was not settled."
        say("No other order is as good." if result.unique else doubt)
    if result.condorcet_winner is not None:
        say(f"{result.condorcet_winner} beats every other item head to head.")
    elif result.lower_bound or result.optimal:  # Otherwise the pairs may not have been counted.
        say("No item beats every other head to head.")
    if result.pvalues is not None:
        level = 0.05 / len(result.pvalues)
        say(
            f"Each p-value is for one item alone. To allow for all of them at 5%, it must be below "
            f"{level:.2g}, as {(result.pvalues < level).sum():,} are."
        )
    if result.cyclic_share is not None:
        say(f"Cyclic disagreement: {result.cyclic_share:.1%} of the pairwise margins.")


def _from_parts(parts: dict[str, Any], data: Any, reading: Reading) -> dict[str, Any]:
    """The arguments of the Dask consensus, to read every part as the one in ``data`` was."""
    if data.layout != "ranks":
        raise InputError(
            f"Parts must be in the ranks layout, not {data.layout}.", "Use 'permlearn convert'."
        )
    say(f"Reading all {len(parts):,} parts like that one.", aside=True)
    others = set(next(iter(parts.values())).schema.names) - {*data.columns, *data.features}
    named = (name for name in others if name.casefold() in permlearn.io.WEIGHT_NAMES)
    weights, unranked = reading.weights or next(named, None), reading.unranked or data.unranked
    is_settled = reading.unranked or unranked == "last"
    if not is_settled and (
        unranked is None or permlearn.distributed.has_blanks(parts, data.columns)
    ):
        raise InputError(
            "Some rankings leave items out, and nothing says what that means.",
            "Give --unranked last if those items are worse than the listed ones, and otherwise "
            "--unranked unknown.",
        )
    return {"source": list(parts), "items": data.columns, "weights": weights, "unranked": unranked}
