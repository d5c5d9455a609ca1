"""From a tally to one ranking, by each rule."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn.aggregation._comparisons import Comparisons
from permlearn.aggregation._fusion import reciprocal_rank_scores, robust_rank_scores
from permlearn.aggregation._scores import Scores, centrality_scores, copeland_scores, hodge_scores
from permlearn.aggregation._tally import Tally, Votes
from permlearn.ordering import crossed_boundaries, find_rivals, net_margin, order_matrix
from permlearn.rankings import by_name, check_rankings, pair_matrices

METHODS = (
    "kemeny",
    "borda",
    "copeland",
    "lehmer",
    "hodge",
    "rank_centrality",
    "footrule",
    "rrf",
    "rra",
)
#: These need the votes themselves, and not only their tally.
NEED_VOTES = ("lehmer", "rrf", "rra")
_FUSED = {"rrf": reciprocal_rank_scores, "rra": robust_rank_scores}
_SCORED = {"copeland": copeland_scores, "hodge": hodge_scores, "rank_centrality": centrality_scores}


class Outcome(NamedTuple):
    """What a rule gives."""

    order: Array
    #: Says whether the rule has no other answer, and between which neighbours one moves an item.
    rivals: Callable[[], tuple[bool | None, Array]] = lambda: (None, np.zeros(0, bool))
    scores: Scores | None = None
    gap: float | None = None  #: for the Kemeny search, how much less the optimum could cost


def order_items(
    tally: Tally,
    pairs: Comparisons | None,
    names: Array,
    method: str,
    deadline: float,
    votes: tuple[Votes, Array] | None = None,
) -> Outcome:
    """Apply a rule. Ties go by name, and never by column."""
    outcome = _apply(tally, pairs, names, method, deadline, votes)
    is_unseen = tally.total("ranked") == 0
    if not is_unseen.any() or is_unseen.all():
        return outcome
    # An item that nobody ranks could stand anywhere, and must not stand among the others.
    order = outcome.order[np.argsort(is_unseen[outcome.order], kind="stable")]
    seen = order[: -is_unseen.sum()]

    def rivals() -> tuple[bool | None, Array]:
        crossed = np.zeros(len(seen) - 1, bool)
        if method == "kemeny" and pairs and not outcome.gap:
            margins = pair_matrices(pairs.margins, pairs.n_items)[np.ix_(seen, seen)]
            crossed = find_rivals(margins, np.arange(len(seen)), deadline)[1]
        elif outcome.scores:
            crossed = np.diff(_round_off(outcome.scores.values, 1e-3)[seen]) == 0
        return False, crossed

    return outcome._replace(order=order, rivals=rivals)


def _apply(
    tally: Tally,
    pairs: Comparisons | None,
    names: Array,
    method: str,
    deadline: float,
    votes: tuple[Votes, Array] | None,
) -> Outcome:
    if method == "lehmer" and votes:
        return Outcome(_lehmer_median(*votes))
    if method == "footrule":
        return _footrule(tally.total("places"), by_name(names))
    if method == "kemeny" and pairs:
        return _kemeny(pairs, by_name(names), deadline)
    borda = tally.net(lambda sums: (sums.above, sums.below))
    tie_break = _round_off(borda, np.finfo(float).tiny)
    if method in _FUSED and votes:
        scores = _FUSED[method](*votes)
        return _sort_by(scores, _round_off(scores.values, np.finfo(float).tiny), tie_break, names)
    if method != "borda" and pairs:
        scores = _SCORED[method](pairs)
        return _sort_by(scores, _round_off(scores.values, 1e-3), tie_break, names)
    scores = Scores((len(names) - 1) / 2 + borda / tally.total("voters"))  # Items placed below.
    return _sort_by(scores, tie_break, tie_break, names)


def _kemeny(pairs: Comparisons, columns: Array, deadline: float) -> Outcome:
    margins = pair_matrices(pairs.margins, pairs.n_items)
    order, gap = order_matrix(margins[np.ix_(columns, columns)], deadline - now())
    if gap:
        return Outcome(columns[order], gap=gap)
    return Outcome(columns[order], lambda: find_rivals(margins, columns[order], deadline), gap=gap)


def _sort_by(scores: Scores, key: Array, tie_break: Array, names: Array) -> Outcome:
    order = np.lexsort((-tie_break, -key))
    is_level = np.diff(key[order]) == 0
    is_open = is_level & (np.diff(tie_break[order]) == 0)
    if is_open.any():  # Sorting names is slow, so only those that are needed are sorted.
        tied = order[np.append(is_open, False) | np.append(False, is_open)]
        place = np.zeros(len(order))
        place[tied[by_name(names[tied])]] = np.arange(len(tied))
        order = np.lexsort((place, -tie_break, -key))
    return Outcome(order, lambda: (not is_level.any(), is_level), scores)


def _round_off(values: Array, least_scale: float) -> Array:
    """Round away the noise of summation, so that equal scores compare as equal."""
    return np.round(values / max(np.abs(values).max(), least_scale), 12)


def _footrule(places: Array, columns: Array) -> Outcome:
    """The assignment of items to positions that moves them the least from the voters' own."""
    from scipy.optimize import linear_sum_assignment  # This is slow to import.

    # A step down takes an item away from the weight above it, and towards the rest.
    steps = 2 * places.cumsum(axis=1) - places.sum(axis=1, keepdims=True)
    costs = (steps.cumsum(axis=1) - steps).T
    positions = np.arange(len(places))
    costs -= costs.min(axis=0)
    order = columns[linear_sum_assignment(costs[:, columns])[1]]

    def rivals() -> tuple[bool | None, Array]:
        own = costs[:, order]  # A tiny charge on this assignment lets any rival win.
        other = linear_sum_assignment(own + 1e-12 * (own.max() or 1) * np.eye(len(own)))[1]
        crossed = crossed_boundaries(other[None])
        if net_margin(own[positions, other].sum() + own.max(), own.trace() + own.max()):
            return None, crossed[:0]
        return not crossed.any(), crossed

    return Outcome(order, rivals)


def _lehmer_median(table: Votes, weights: Array) -> Array:
    """The order whose code is the weighted lower median of each coordinate."""
    from permlearn.embeddings import LehmerEmbedding, lehmer_codes  # This loads scikit-learn.

    codes = lehmer_codes(check_rankings(table))
    median = np.quantile(codes, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return np.argsort(LehmerEmbedding().inverse_transform([median])[0])
