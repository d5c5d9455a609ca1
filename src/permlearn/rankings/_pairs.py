"""Head-to-head counts."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.threads import blocks, sum_threads
from permlearn.rankings._table import check_rankings
from permlearn.rankings._weights import check_weights


def pairwise_counts(ranks: Table, sample_weight: Any = None) -> Array:
    """``C[i, j]``, the weight of the rows that put item i strictly ahead of item j.

    A tied pair, or one with an unranked item, counts for neither side. Costs n² a row.

    Parameters
    ----------
    ranks : array or frame of shape (n_rankings, n_items)
        Ties and gaps are allowed.
    sample_weight : array of shape (n_rankings,), optional
        How many voters each row stands for.

    Returns
    -------
    ndarray of shape (n_items, n_items)
        The counts, in the order of the input's columns.

    Examples
    --------
    >>> pairwise_counts([[1, 2, 2], [2, 1, None]], sample_weight=[3, 1])
    array([[0., 3., 3.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    table = check_rankings(ranks, directed=True)
    check_item_count(
        table.n_items,
        MAX_PAIRWISE_ITEMS,
        "A method that compares all pairs of items",
        "Use "
        + option("method", "borda", text="consensus(method='borda')")
        + ", or keep the leading items.",
    )
    weights = check_weights(sample_weight, len(table))
    return sum_threads(
        lambda rows: _count_wins(table.levels[rows], weights[rows]),
        blocks(len(table), max(8, 2**24 / (table.n_items**2 + 256))),
    )


@jit
def _count_wins(levels: Array, weights: Array) -> Array:
    n_items = levels.shape[1]
    counts = np.zeros((n_items, n_items))
    for row in range(len(levels)):
        weight = weights[row]
        for i in range(n_items):
            level = levels[row, i]
            if level > 0:
                for j in range(n_items):
                    counts[i, j] += weight if levels[row, j] > level else 0.0
    return counts
