"""What a consensus would otherwise leave unsaid."""

from collections.abc import Hashable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, warn
from permlearn.aggregation._scores import Scores
from permlearn.exceptions import ApproximationWarning, DataWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT
from permlearn.rankings import outside_largest

#: Borda earns a warning once some item has over this many times the voters of another.
UNEVEN_RATIO = 4


def warn_unseen(ranked: Array, names: Array) -> None:
    if unseen := names[ranked == 0].tolist():
        warn(
            f"No row ranks {listing(unseen)}, so they are put last, which means nothing.",
            DataWarning,
        )


def warn_uneven(ranked: Array, names: Array) -> None:
    most = ranked.argmax()
    fewest = np.where(ranked > 0, ranked, np.inf).argmin()
    if ranked[most] > UNEVEN_RATIO * ranked[fewest]:
        common, rare = names[[most, fewest]].tolist()
        warn(
            "The items were ranked by very different numbers of voters, from "
            f"{ranked[fewest]:,.10g} ({rare!r}) to {ranked[most]:,.10g} ({common!r}). Borda "
            "pulls a rarely ranked item towards the middle, however well it did.",
            DataWarning,
            "Use "
            + option("method", "hodge")
            + ", or if unranked means last, "
            + option("unranked", "last", text="unranked_last")
            + ".",
        )


def warn_loose_scores(scores: Scores, names: Array, method: str, *, is_split: bool) -> None:
    """``is_split`` says that there has been a warning of separate groups already."""
    if scores.label is not None and scores.label.any() and not is_split:
        warn(
            f"Comparisons do not link {listing(outside_largest(scores.label, names))} with the "
            f"other items in both directions, so their {method} scores are not on one firm scale.",
            ApproximationWarning,
        )
    if not scores.converged:
        warn(
            f"The {method} scores did not converge, and are only approximate. This happens when "
            "long chains of comparisons are all that links the items.",
            ApproximationWarning,
        )


def warn_unproved(cost: float, gap: float, *, is_out_of_time: bool) -> None:
    if is_out_of_time:
        fault = (
            f"The consensus was not proved optimal within the time limit: it costs {cost:,.10g}, "
            f"and the optimum is at least {cost - gap:,.10g}."
        )
        warn(fault, NotOptimalWarning, RAISE_TIME_LIMIT + " to go on.")
    else:
        fault = (
            "The consensus was not proved optimal, because the weights span too many digits: it "
            f"costs {cost:,.10g}, and the optimum could cost {gap:.3g} less."
        )
        warn(fault, NotOptimalWarning)


def swaps_in_words(swappable: list[list[Hashable]], method: str = "kemeny", most: int = 5) -> str:
    """A sentence on the items that an equally good order would place differently."""
    clauses = [
        f"{run[0]} and {run[1]} could swap"
        if len(run) == 2
        else f"the {len(run):,} items from {run[0]} to {run[-1]} could come in another order"
        if len(run) > 6
        else f"{', '.join(map(str, run[:-1]))} and {run[-1]} could come in another order"
        for run in swappable[:most]
    ]
    more = [f"and so on in {len(swappable) - most:,} more places"] * (len(swappable) > most)
    rule = "" if method == "kemeny" else f" by the {method} rule"
    return f"Other orders are just as good{rule}: {'; '.join(clauses + more)}."
