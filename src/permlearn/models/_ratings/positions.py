"""From the errors of the ratings to the positions that each item could hold."""

from typing import TYPE_CHECKING

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.rankings import t_quantile

if TYPE_CHECKING:
    from permlearn.models._ratings.standing import Standing

# An item is provisional if it has fewer comparisons than this, and fewer than this share of those
# of the item in a typical comparison.
_FEW_COMPARISONS = 20
_FEW_SHARE = 1 / 5
# Enough draws to put so many in each tail, if that takes at most so many numbers.
_DRAWS_IN_TAIL = 50
_MOST_DRAWN = 2**21


def bound_positions(standing: "Standing", items: Array, tail: float) -> tuple[Array, Array]:
    """The best and the worst position among these items, which come in the order of the table.

    A provisional item could be almost anywhere, and many such would leave every position open. So
    it can push an established item down only if the table shows it ahead.
    """
    counts = standing.comparisons[items]
    typical = np.average(counts, weights=counts / counts.max())
    is_established = counts >= min(_FEW_COMPARISONS, _FEW_SHARE * typical)
    count_sure = _count_by_drawing if standing.are_independent else _count_by_testing
    shown = np.arange(1, len(items) + 1)
    n_better, n_worse = count_sure(standing, items, tail)
    worst = len(items) - n_worse
    if not is_established.all():
        n_worse = count_sure(standing, items[is_established], tail)[1]
        n_provisional_ahead = np.cumsum(~is_established)[is_established]
        worst[is_established] = is_established.sum() - n_worse + n_provisional_ahead
    return np.minimum(1 + n_better, shown), np.maximum(worst, shown)


def _count_by_drawing(standing: "Standing", items: Array, tail: float) -> tuple[Array, Array]:
    """Like `_count_by_testing`, from draws of a filter's posterior, which need no correction."""
    n_items = len(items)
    n_draws = int(max(min(_DRAWS_IN_TAIL / tail, _MOST_DRAWN / n_items), 2 / tail))
    check_array_size((n_draws, n_items), "A sample of positions", "Ask for less confidence.")
    errors = standing.errors[items] / np.sqrt(1 - 1 / max(standing.is_active.sum(), 2))
    rng = np.random.default_rng(0)
    n_better = np.empty((n_draws, n_items), np.int32)
    for draws in blocks(n_draws, 2**20 / n_items):
        checkpoint()
        drawn = standing.centres[items] + errors * rng.standard_normal(n_better[draws].shape)
        np.put_along_axis(n_better[draws], np.argsort(-drawn), np.arange(n_items), axis=1)
    n_better.sort(axis=0)
    n_outside = int(tail * n_draws)
    return n_better[n_outside], n_items - 1 - n_better[-1 - n_outside]


def _count_by_testing(standing: "Standing", items: Array, tail: float) -> tuple[Array, Array]:
    """For each of these items, how many of them are surely better, and how many surely worse.

    Bonferroni's correction over an item's n - 1 comparisons keeps the level for its position.
    """
    n_items = len(items)
    centres = standing.centres[items]
    errors = standing.errors[items]
    critical = t_quantile(standing.freedom[items], tail / max(n_items - 1, 1))
    if standing.covariance is None:  # A difference has at most the sum of the two errors.
        lower = centres - critical * errors
        upper = centres + critical * errors
        n_better = n_items - np.searchsorted(np.sort(lower), upper, side="right")
        return n_better, np.searchsorted(np.sort(upper), lower)
    n_better, n_worse = np.zeros((2, n_items), np.int64)
    for rows in blocks(n_items, 2**18 / n_items):
        checkpoint()
        variances = standing.difference_variances(items[rows], items)
        margins = np.maximum(critical[rows, None], critical) * np.sqrt(variances)
        is_ahead = centres[rows, None] - centres > margins
        n_better += is_ahead.sum(axis=0)
        n_worse[rows] = is_ahead.sum(axis=1)
    return n_better, n_worse
