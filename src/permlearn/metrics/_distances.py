"""The footrule, Spearman, Cayley and Ulam distances, one value a row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, map_threads
from permlearn.exceptions import InputError
from permlearn.metrics._paired import Paired, pair_up
from permlearn.rankings import Rankings


def footrule_distance(x: Table, y: Table) -> Any:
    """Spearman's footrule: the sum over items of the absolute difference of their positions.

    Positions are counted among the items that both sides rank, and tied items share the mean of
    theirs. Costs n a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        The distance. Two 1-D inputs give one number.

    See Also
    --------
    kendall_distance : Between half the footrule and the whole of it, on full rankings.

    References
    ----------
    P. Diaconis and R. L. Graham, "Spearman's footrule as a measure of disarray", 1977.

    Examples
    --------
    >>> footrule_distance([2, 5, 1, 4, 3], [1, 4, 3, 5, 2])
    6.0
    """
    return _displacement(pair_up(x, y), squared=False)


def spearman_distance(x: Table, y: Table) -> Any:
    """The sum over items of the squared difference of their positions.

    Positions are counted among the items that both sides rank, and tied items share the mean of
    theirs. Without ties, Spearman's correlation is ``1 - 6 d / (n³ - n)``. Costs n a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        The distance, whose square root is a metric. Two 1-D inputs give one number.

    Examples
    --------
    >>> spearman_distance([2, 5, 1, 4, 3], [1, 4, 3, 5, 2])
    8.0
    """
    return _displacement(pair_up(x, y), squared=True)


def cayley_distance(x: Table, y: Table) -> Any:
    """The fewest exchanges of two items that turn one ranking into the other.

    It is n less the number of cycles of the permutation between them. Ties are refused. Costs n a
    row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    int or ndarray of shape (n_rankings,)
        The count, among the items that both sides rank. Two 1-D inputs give one number.

    Examples
    --------
    >>> cayley_distance([2, 5, 1, 4, 3], [1, 4, 3, 5, 2])
    3
    """
    return _edits(pair_up(x, y), "cayley_distance", exchanges=True)


def ulam_distance(x: Table, y: Table) -> Any:
    """The fewest items that must be taken out and put back to turn one ranking into the other.

    It is n less the longest common subsequence of the two orders. Ties are refused. Costs n log n
    a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    int or ndarray of shape (n_rankings,)
        The count, among the items that both sides rank. Two 1-D inputs give one number.

    Examples
    --------
    >>> ulam_distance([2, 5, 1, 4, 3], [1, 4, 3, 5, 2])
    2
    """
    return _edits(pair_up(x, y), "ulam_distance", exchanges=False)


def _displacement(pair: Paired, *, squared: bool) -> Any:
    def add_up(x: Rankings, y: Rankings) -> Array:
        return _sum_displacements(x.spans.start, x.spans.size, y.spans.start, y.spans.size, squared)

    return _apply(pair, add_up, 0.0)


def _edits(pair: Paired, who: str, *, exchanges: bool) -> Any:
    def count(x: Rankings, y: Rankings) -> Array:
        first, second = x.spans.order, y.spans.order
        counts = map_threads(
            lambda rows: _count_edits(first, second, rows.start, rows.stop, exchanges),
            blocks(max(len(x), len(y)), 2**19 / x.n_items),
        )
        return np.concatenate(counts)

    for side in (pair.x, pair.y):
        if side.tied.any():
            raise InputError(
                f"{who} takes no ties, but row {side.tied.argmax()} has one. kendall_distance and "
                "footrule_distance take ties."
            )
    return _apply(pair, count, 0)


def _apply(pair: Paired, metric: Callable[[Rankings, Rankings], Array], empty: float) -> Any:
    x, y, _ = pair
    if isinstance(x, Rankings) and isinstance(y, Rankings) and not (x.gapped | y.gapped).any():
        return pair.result(metric(x, y))
    return pair.result(pair.on_common(metric, empty))


@jit
def _sum_displacements(
    x_start: Array, x_size: Array, y_start: Array, y_size: Array, squared: bool
) -> Array:
    totals = np.zeros(max(len(x_start), len(y_start)))
    for row in range(len(totals)):
        a, b = row % len(x_start), row % len(y_start)
        for item in range(x_start.shape[1]):
            gap = x_start[a, item] - y_start[b, item] + (x_size[a, item] - y_size[b, item]) / 2
            totals[row] += gap * gap if squared else abs(gap)
    return totals


@jit
def _count_edits(x_orders: Array, y_orders: Array, first: int, stop: int, exchanges: bool) -> Array:
    """Unranked items stand last on both sides, in the same order, and so need no edit."""
    counts, n_items = np.empty(stop - first, np.int64), x_orders.shape[1]
    positions, scratch = np.empty(n_items, np.int32), np.empty(n_items, np.int32)
    for row in range(first, stop):
        order, other = x_orders[row % len(x_orders)], y_orders[row % len(y_orders)]
        for place in range(n_items):
            positions[other[place]] = place
        if exchanges:
            counts[row - first] = count_exchanges(order, positions, scratch)
        else:
            counts[row - first] = count_moves(order, positions, scratch)
    return counts


@jit
def count_exchanges(order: Array, positions: Array, seen: Array) -> int:
    """The Cayley distance between one ranking's order and another's positions, both from 0."""
    for place in range(len(order)):
        seen[place] = 0
    n_cycles = 0
    for start in range(len(order)):
        n_cycles += 1 - seen[start]
        place = start
        while not seen[place]:
            seen[place] = 1
            place = positions[order[place]]
    return len(order) - n_cycles


@jit
def count_moves(order: Array, positions: Array, piles: Array) -> int:
    """The Ulam distance between the same, by patience sorting."""
    n_piles = 0
    for item in order:
        low, high = 0, n_piles
        if n_piles and piles[n_piles - 1] < positions[item]:  # As for most items of close rankings.
            low = n_piles
        while low < high:
            middle = (low + high) >> 1
            if piles[middle] < positions[item]:
                low = middle + 1
            else:
                high = middle
        piles[low] = positions[item]
        n_piles = max(n_piles, low + 1)
    return len(order) - n_piles
