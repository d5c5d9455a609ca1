"""Held-out predictions of sparse rankings, kept as the predicted position of each listed item.

That is all that a metric can see: the other items are either unknown in the truth, or tied.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.rankings import SparseRankings, SparseTable

# The most cells of a table of ranks that are held at a time.
_CELLS = 2**22


def predict_entries(model: Any, X: Table, true: SparseTable) -> Array:
    """The position that the model gives to each entry."""
    positions = []
    for rows in blocks(len(true), _CELLS / true.n_items):
        ranks = np.asarray(model.predict(_safe_indexing(X, rows)))
        part = true[rows]
        positions.append(ranks[part.entry_rows, part.indices])
    return np.concatenate(positions)


def score_entries(
    metric: Callable[..., float], true: SparseTable, positions: Array, weights: Array
) -> float:
    """The metric, given those positions. Top-k lists of many cells are scored a block at a time."""
    if not true.tied_last.any():
        entries = true.entry_rows, true.indices, positions
        predicted = SparseTable.from_entries(*entries, len(true), true.item_names)
        return metric(SparseRankings(true), SparseRankings(predicted), sample_weight=weights)
    parts = blocks(len(true), _CELLS / true.n_items)
    if len(parts) == 1:
        return metric(SparseRankings(true), _complete(true, positions), sample_weight=weights)
    scores = []
    totals = []
    weights = weights * (true.n_levels > 1)
    for rows in parts:
        if total := weights[rows].sum():
            own = positions[true.indptr[rows.start] : true.indptr[rows.stop]]
            scores.append(score_entries(metric, true[rows], own, weights[rows]))
            totals.append(total)
    return np.average(scores, weights=totals) if totals else np.nan


def _complete(true: SparseTable, positions: Array) -> Array:
    """Full rankings with the listed items in these positions."""
    ranks = np.zeros(true.shape, np.int64)
    is_free = np.ones(true.shape, bool)
    ranks[true.entry_rows, true.indices] = positions
    is_free[true.entry_rows, ranks[true.entry_rows, true.indices] - 1] = False
    if is_free.sum() != is_free.size - len(positions):
        raise InputError("The predictions have ties.", "To score those, pass y.to_frame().")
    ranks[ranks == 0] = np.nonzero(is_free)[1] + 1
    return ranks
