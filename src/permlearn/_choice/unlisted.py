"""The items that a top-k list leaves out, at the cost of the items that it lists.

Their total worth is the grand total less the listed worths, but that difference loses every digit
when a list holds the strongest items. So the items are sorted by worth, and each sum starts from
the strongest item that the list leaves out: it is a *tail* of that order, less a few items in it.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from permlearn._choice.likelihood import EntryLikelihood, to_worth
from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable


class Tails:
    """The log-worths of the first ``depth`` tails, which follow the parameters as extra ones."""

    def __init__(self, point: Array, n_items: int, depth: int) -> None:
        self.n_items = n_items
        self.n_parameters = len(point)
        self.depth = depth
        if depth:
            self.worth, self.offset = to_worth(point[:n_items])
            self.rising = np.argsort(self.worth)
            self.place = np.empty(n_items, np.int64)
            self.place[self.rising[::-1]] = np.arange(n_items)
            self.totals = self._sum_tails(self.worth)

    def _sum_tails(self, values: Array) -> Array:
        return values[self.rising].cumsum()[::-1][: self.depth]

    def extend(self, change: Array) -> Array:
        """A small change of the parameters, followed by the change that it makes to the tails."""
        if not self.depth:
            return change
        return np.append(change, self._sum_tails(self.worth * change[: self.n_items]) / self.totals)

    def reduce(self, gradient: Array) -> Array:
        """The transpose of `extend`, along the last axis: the chain rule."""
        if not self.depth:
            return gradient
        own, tails = np.split(gradient, [self.n_parameters], axis=-1)
        # An item is in every tail that starts at or before its own place.
        per_worth = (tails / self.totals).cumsum(axis=-1)
        own = own.copy()
        own[..., : self.n_items] += self.worth * per_worth[..., self.place.clip(max=self.depth - 1)]
        return own

    def reduce_matrix(self, matrix: Array) -> Array:
        return self.reduce(self.reduce(matrix).T)

    def unlisted(self, lists: SparseTable) -> tuple[Array, sparse.coo_array]:
        """The log of the worth that each list leaves out, and its extended gradient."""
        numbers = np.arange(len(lists))
        rows = lists.entry_rows
        places = self.place[lists.indices]
        # A list of k items leaves out one of the k + 1 strongest, which each get a slot here.
        slots = lists.indptr[:-1] + numbers
        is_free = np.ones(len(rows) + len(lists), bool)
        is_free[(slots[rows] + places)[places < lists.lengths[rows]]] = False
        free = np.flatnonzero(is_free)
        tail = free[np.searchsorted(free, slots)] - slots
        in_tail = places > tail[rows]
        rows = rows[in_tail]
        items = lists.indices[in_tail]
        left = self.totals[tail] - np.bincount(rows, self.worth[items], len(lists))
        shares = np.append(self.totals[tail] / left, -self.worth[items] / left[rows])
        cells = np.append(numbers, rows), np.append(self.n_parameters + tail, items)
        shape = len(lists), self.n_parameters + self.depth
        return np.log(left) + self.offset, sparse.coo_array((shares, cells), shape)


class ListLikelihood:
    """The likelihood of the items' log-worths, where each list ends in one entry for the rest."""

    def __init__(
        self, table: SparseTable, weights: Array, point: Array, tails: Tails, *, curvature: bool
    ) -> None:
        is_list = table.tied_last & (table.lengths < table.n_items)
        indptr = table.indptr + np.append(0, is_list.cumsum())
        unlisted = indptr[1:][is_list] - 1
        self._listed = listed = np.delete(np.arange(indptr[-1]), unlisted)
        self._items = table.indices
        self._tails = tails

        levels, utilities = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        levels[listed], levels[unlisted] = table.levels, table.n_levels[is_list]
        utilities[listed] = point[table.indices]
        utilities[unlisted], shares = tails.unlisted(table[is_list])
        cells = np.append(listed, unlisted[shares.row]), np.append(table.indices, shares.col)
        derivatives = np.append(np.ones(len(listed)), shares.data)
        self._jacobian = sparse.csr_array((derivatives, cells), (indptr[-1], shares.shape[1]))

        self._inner = EntryLikelihood(indptr, levels, utilities, weights, curvature=curvature)
        self.value = self._inner.value
        self.log_probabilities = self._inner.log_probabilities
        self.gradient = self._to_parameters(self._inner.gradient)
        # The unlisted entry is not linear in the parameters. Its own curvature is a diagonal in
        # the items, less a term that adds to the entry's own.
        self._entry_term = np.zeros(len(utilities))
        self._entry_term[unlisted] = self._inner.gradient[unlisted]
        self._item_term = -self._to_parameters(self._entry_term)

    @cached_property
    def diagonal(self) -> Array:
        """Exact, but for the small squares of the unlisted items' shares."""
        own = np.bincount(self._items, self._inner.diagonal[self._listed], len(self.gradient))
        return own + self._item_term

    def product(self, vector: Array) -> Array:
        change = self._jacobian @ self._tails.extend(vector)
        by_entry = self._inner.product(change) + self._entry_term * change
        return self._to_parameters(by_entry) + self._item_term * vector

    def row_gradients(self) -> sparse.csr_array:
        """In the parameters and the tails."""
        return self._inner.row_gradients() @ self._jacobian

    def information(self) -> Array:
        by_entry = self._inner.sparse_information() + sparse.diags_array(self._entry_term)
        matrix = self._jacobian.T.tocsr() @ (by_entry @ self._jacobian)
        return self._tails.reduce_matrix(matrix.toarray()) + np.diag(self._item_term)

    def _to_parameters(self, by_entry: Array) -> Array:
        return self._tails.reduce(by_entry @ self._jacobian)
