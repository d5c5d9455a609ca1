"""The majority margins of all pairs of items, stored at the cost of the pairs that met."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array
from permlearn.aggregation._tally import Sums, Tally
from permlearn.ordering import net_margin


class Comparisons:
    """Each stored pair has its ``first`` item before its ``second``, a margin and a weight.

    A dense tally stores every pair. In a sparse one, any other pair i, j was compared only by the
    top-k lists, whose weight is ``lists``, and has the margin ``listed[i] - listed[j]``. So a sum
    over all pairs is that of this *background*, in closed form, corrected on the stored pairs.
    """

    def __init__(self, tally: Tally) -> None:
        wins, met = tally.total("wins"), tally.total("met")
        self.n_items = wins.shape[0]
        self._stored: Any
        if sparse.issparse(wins):
            used = sum(abs(sums.wins) for sums in tally.bands.values()) + met
            self._stored = self.first, self.second = sparse.triu(used + used.T, 1).coords
        else:  # A mask is the quickest way to read a dense matrix.
            self._stored = ~np.tri(self.n_items, dtype=bool)
            self.first, self.second = np.triu_indices(self.n_items, 1)
        self.lists, self.listed = tally.total("lists"), _merge_dead_heats(tally.total("listed"))
        self.met = self._gather(met) + self.lists
        self._ahead, self._behind = self._gather(wins), self._gather(wins.T)
        self.margins = tally.net(lambda sums: self._sides(sums, is_all=sums.wins is wins))

    def _gather(self, matrix: Any) -> Array:
        return matrix[self._stored] if len(self.first) else np.zeros(0)

    def _sides(self, sums: Sums, *, is_all: bool) -> tuple[Array, Array]:
        ahead = self._ahead if is_all else self._gather(sums.wins)
        behind = self._behind if is_all else self._gather(sums.wins.T)
        if not sums.lists:
            return ahead, behind
        return ahead + sums.listed[self.first], behind + sums.listed[self.second]

    @property
    def background(self) -> Any:
        """The margins that the stored pairs would have if they were not stored."""
        return self.listed[self.first] - self.listed[self.second] if self.lists else 0.0

    def net_by_item(self, values: Array) -> Array:
        """For each item, the values of the pairs where it is first, less those where it is not."""
        first, second = (np.bincount(at, values, self.n_items) for at in (self.first, self.second))
        return first - second

    def matrix(self, forward: Array, backward: Array) -> sparse.csr_array:
        """A matrix with these values for the stored pairs, above and below the diagonal."""
        cells, shape = (self.first, self.second), (self.n_items, self.n_items)
        upper, lower = (sparse.csr_array((values, cells), shape) for values in (forward, backward))
        return upper + lower.T

    def groups(self) -> Array:
        """A label for each group of items that chains of comparisons link."""
        if self.lists:
            return np.zeros(self.n_items, np.int64)
        return label_components(self.matrix(self.met, self.met), "weak")

    def cost(self, ranks: Array) -> float:
        """The weight of the voters' pairs that a ranking reverses."""
        is_kept = ranks[self.first] < ranks[self.second]
        stored = np.where(is_kept, self._behind, self._ahead).sum()
        return float(net_margin(self.listed @ (ranks - 1), -stored))

    def loss(self, ranks: Array) -> float:
        """The margins that a ranking goes against: its cost, less what every ranking costs."""
        sign, middle = self._signs(ranks), np.arange(self.n_items) - (self.n_items - 1) / 2
        unstored = middle @ (np.sort(self.listed) - self.listed[np.argsort(-ranks)])
        unstored = net_margin(unstored, np.maximum(-sign * self.background, 0).sum())
        return float(np.maximum(-sign * self.margins, 0).sum() + unstored)

    def kemeny_radius(self, ranks: Array) -> int | None:
        """The most pairs on which a Kemeny consensus can differ from a ranking.

        Reversing those pairs loses nothing, so their margins add up to at most 0, and so do as
        many of the smallest margins. With a background, that count is not made.
        """
        if self.lists:
            return None
        rising = np.sort(self._signs(ranks) * self.margins)
        lost = -rising[rising < 0].sum()
        n_kept = np.count_nonzero(net_margin(np.maximum(rising, 0).cumsum(), lost) > 0)
        return self.n_items * (self.n_items - 1) // 2 - int(n_kept)

    def _signs(self, ranks: Array) -> Array:
        return np.where(ranks[self.first] < ranks[self.second], 1.0, -1.0)


def label_components(edges: Any, connection: str) -> Array:
    """A label from 0 for each weakly or strongly connected component of the positive entries."""
    return connected_components(sparse.csr_array(edges > 0), connection=connection)[1]


def _merge_dead_heats(values: Array) -> Array:
    """Give one value to those that rounding alone parts."""
    distinct, index = np.unique(values, return_inverse=True)
    rises = np.append(True, net_margin(distinct[1:], distinct[:-1]) > 0)
    return distinct[rises][rises.cumsum() - 1][index]
