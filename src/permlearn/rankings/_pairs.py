"""Head-to-head counts."""

from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.compile import jit_if_long
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.threads import blocks, sum_threads
from permlearn.rankings._graph import listed_pairs
from permlearn.rankings._positions_or_scores import refuse_scores
from permlearn.rankings._sparse import check_compact, check_sparse
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._weights import check_weights


def pairwise_counts(ranks: Table, sample_weight: Any = None, *, sparse_output: bool = False) -> Any:
    """``C[i, j]``, the weight of the rows that put item i strictly ahead of item j.

    A tied pair, or one with an unranked item, counts for neither side. A row costs the square of
    the number of items that it lists.

    Parameters
    ----------
    ranks : array, frame or SparseRankings of shape (n_rankings, n_items)
        Ties and gaps are allowed.
    sample_weight : array of shape (n_rankings,), optional
        How many voters each row stands for.
    sparse_output : bool
        Give a SciPy CSR array, which holds only the pairs that met and so takes any number
        of items.

    Returns
    -------
    ndarray or csr_array of shape (n_items, n_items)
        The counts, in the order of the input's columns.

    Examples
    --------
    >>> pairwise_counts([[1, 2, 2], [2, 1, None]], sample_weight=[3, 1])
    array([[0., 3., 3.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    # Not at the top, since what the gaps mean is itself settled by counting pairs.
    from permlearn.rankings._observations import with_weights

    ranks, sample_weight = with_weights(ranks, sample_weight)
    table = check_compact(ranks, on_scores=refuse_scores)
    weights = check_weights(sample_weight, len(table))
    if sparse_output:
        table = check_sparse(table)
        return listed_pairs(table, weights)[0] + _wins_over_unlisted(table, weights)
    check_item_count(
        table.n_items,
        MAX_PAIRWISE_ITEMS,
        "A method that compares all pairs of items",
        "Use "
        + option("method", "borda", text="consensus(method='borda')")
        + ", or keep the leading items.",
    )
    if isinstance(table, SparseTable):
        counts = _count_listed_wins(
            table.indptr, table.indices, table.levels, weights, table.n_items
        )
        return counts + _wins_over_unlisted(table, weights) if table.tied_last.any() else counts
    return sum_threads(
        lambda rows: _count_wins(table.levels[rows], weights[rows]),
        blocks(len(table), max(8, table.n_items / 16, 2**24 / (table.n_items**2 + 256))),
    )


def _wins_over_unlisted(table: SparseTable, weights: Array) -> sparse.csr_array:
    """Over the top-k lists: the weight that lists i, less the weight that lists j as well."""
    lists = np.flatnonzero(table.tied_last & (weights > 0))
    table, shape = table[lists], (table.n_items, table.n_items)
    items, columns = np.unique(table.indices, return_inverse=True)
    check_array_size((len(items), shape[1]), "A table of wins", "Use fewer items.", itemsize=32)
    ones = np.ones(len(columns))
    listed = sparse.csr_array((ones, columns, table.indptr), (len(table), len(items))).T
    among = sparse.csr_array((ones, table.indices, table.indptr), table.shape)

    def without(each: Array) -> Array:
        return (listed @ each)[:, None] - (listed * each @ among).toarray()

    # Counting rows finds the pairs that are truly 0, where weights would leave rounding errors.
    rows, beaten = np.nonzero(without(np.ones(len(lists))))
    counts = np.maximum(without(weights[lists])[rows, beaten], 0)
    return sparse.csr_array((counts, (items[rows], beaten)), shape)


@jit_if_long(lambda indptr, *_: (np.diff(indptr) ** 2).sum() / 2)
def _count_listed_wins(
    indptr: Array, indices: Array, levels: Array, weights: Array, n_items: int
) -> Array:
    counts = np.zeros((n_items, n_items))
    for row in range(len(weights)):
        for a in range(indptr[row], indptr[row + 1]):
            for b in range(a + 1, indptr[row + 1]):
                if levels[a] < levels[b]:
                    counts[indices[a], indices[b]] += weights[row]
    return counts


@jit_if_long(lambda levels, _: levels.size * levels.shape[1] / 2)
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
