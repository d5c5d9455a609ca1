"""The loss of the listwise learners: minus the Plackett-Luce log-likelihood of whole rankings."""

import numpy as np
from scipy.special import expit

from permlearn._choice import EntryLikelihood
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable

# An item this far behind the best has no share of the worth that single precision could hold.
_FAR = 60


def listwise_loss(
    utilities: Array, table: SparseTable, weights: Array, columns: Array | None = None
) -> tuple[float, Array]:
    """The loss of the rows, and its gradient in ``utilities``.

    Those have a column for each item, unless ``columns`` says which one each entry takes. A top-k
    list or a set of tags is ahead of every column that it does not list, and one more entry, its
    *rest*, stands for them all. A drawn comparison is half a win for each side.
    """
    cells = table.entry_rows, table.indices if columns is None else columns
    entries = utilities[cells].astype(np.float64)
    indptr = table.indptr
    levels = table.levels
    draw_loss, draw_gradient = _draw_loss(entries, table, weights)

    gradient = np.zeros_like(utilities)
    has_rest = table.tied_last & (table.lengths < utilities.shape[1])
    ends = indptr[1:][has_rest]
    if len(ends):
        # The worths of the unlisted items are computed in place, as the table may be large.
        gradient[:] = utilities
        gradient[cells] = np.finfo(utilities.dtype).min / 2
        best = gradient.max(axis=1, keepdims=True)
        gradient -= best
        np.exp(np.maximum(gradient, -_FAR, out=gradient), out=gradient)
        rest_worths = gradient.sum(axis=1)
        entries = np.insert(entries, ends, (best[:, 0] + np.log(rest_worths))[has_rest])
        indptr = indptr + np.append(0, has_rest.cumsum())
        levels = np.insert(levels, ends, 0)

    likelihood = EntryLikelihood(indptr, levels, entries, weights, curvature=False)
    rests = ends + np.arange(len(ends))
    if len(ends):
        # The unlisted items share the derivative of their rest in proportion to their worths.
        by_worth = np.zeros(len(table), utilities.dtype)
        by_worth[has_rest] = -likelihood.gradient[rests] / rest_worths[has_rest]
        gradient *= by_worth[:, None]
    gradient[cells] = draw_gradient - np.delete(likelihood.gradient, rests)
    return draw_loss - likelihood.value, gradient


def _draw_loss(entries: Array, table: SparseTable, weights: Array) -> tuple[float, Array]:
    """What the draws add, since a tie that counts in all its orders says nothing of two items."""
    rows = np.flatnonzero((table.lengths == 2) & ~table.tied_last)
    rows = rows[table.levels[table.indptr[rows] + 1] == 1]
    gradient = np.zeros(len(entries))
    if len(rows) == 0:
        return 0.0, gradient
    first = table.indptr[rows]
    leads = entries[first] - entries[first + 1]
    gradient[first] = weights[rows] * (expit(leads) - 0.5)
    gradient[first + 1] = -gradient[first]
    return float(weights[rows] @ np.logaddexp(leads / 2, -leads / 2)), gradient


def total_loss(lists: Rows, utilities: Array) -> float:
    return listwise_loss(utilities, lists.targets, lists.weights)[0]


def mean_squares(lists: Rows) -> Array:
    """The weighted mean of each feature's squares."""
    return lists.weights @ (lists.X * lists.X) / lists.weights.sum()


def count_mentions(lists: Rows) -> Array:
    """The weight of the rows that list each item."""
    table = lists.targets
    return np.bincount(table.indices, lists.weights[table.entry_rows], table.n_items)
