"""From utilities, no two of which in a row are equal, to rankings and their scores."""

from dataclasses import replace

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn.metrics import kendall_tau
from permlearn.rankings import SparseTable, check_sparse, order_to_ranks


def to_ranks(utilities: Array) -> Array:
    return order_to_ranks(np.argsort(-utilities, axis=1))


def first_items(utilities: Array, k: int) -> Array:
    """The columns of each row's k highest utilities, best first."""
    top = np.argpartition(-utilities, k - 1, axis=1)[:, :k]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(utilities, top, 1)), 1)


def align(y: Table, item_names: Array, item_order: Array) -> SparseTable:
    """The true rankings, with their items numbered as the utilities are."""
    table = check_sparse(y, directed=True).align_fitted(item_names)
    return replace(table, item_names=item_names).align_fitted(item_names[item_order])


def tau(true: SparseTable, utilities: Array) -> Array:
    """Kendall's tau of each row. Rows with gaps have only their own items sorted."""
    if true.tied_last.any():
        return kendall_tau(true, to_ranks(utilities))
    cells = true.entry_rows, true.indices
    predicted = SparseTable.from_entries(*cells, -utilities[cells], len(true), true.item_names)
    return kendall_tau(true, predicted)
