"""The items that a top-k list leaves out, at the cost of the items that it lists.

Their total worth is the grand total less the listed worths, but that difference loses every digit
when a list holds the strongest items. So the items are sorted by worth, and each sum starts from
the strongest item that the list leaves out: it is a *tail* of that order, less a few items in it.
"""

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.models._luce.likelihood import to_worth
from permlearn.rankings import SparseTable


class Tails:
    """The log-worths of the first ``depth`` tails, which follow the parameters as extra ones."""

    def __init__(self, point: Array, n_items: int, depth: int) -> None:
        self.n_items, self.n_parameters, self.depth = n_items, len(point), depth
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
        pull = (tails / self.totals).cumsum(axis=-1)[..., np.minimum(self.place, self.depth - 1)]
        own = own.copy()
        own[..., : self.n_items] += self.worth * pull
        return own

    def reduce_matrix(self, matrix: Array) -> Array:
        return self.reduce(self.reduce(matrix).T)

    def unlisted(self, lists: SparseTable) -> tuple[Array, sparse.coo_array]:
        """The log of the worth that each list leaves out, and its extended gradient."""
        rows, places, numbers = lists.entry_rows, self.place[lists.indices], np.arange(len(lists))
        # A list of k items leaves out one of the k + 1 strongest, which each get a slot here.
        slots, is_free = lists.indptr[:-1] + numbers, np.ones(len(rows) + len(lists), bool)
        is_free[(slots[rows] + places)[places < lists.lengths[rows]]] = False
        free = np.flatnonzero(is_free)
        tail = free[np.searchsorted(free, slots)] - slots
        in_tail = places > tail[rows]
        rows, items = rows[in_tail], lists.indices[in_tail]
        left = self.totals[tail] - np.bincount(rows, self.worth[items], len(lists))
        shares = np.append(self.totals[tail] / left, -self.worth[items] / left[rows])
        cells = np.append(numbers, rows), np.append(self.n_parameters + tail, items)
        shape = len(lists), self.n_parameters + self.depth
        return np.log(left) + self.offset, sparse.coo_array((shares, cells), shape)
