"""Davidson's model of draws, as a likelihood of the entries' utilities and of ``log delta``.

Two items with worths a and b win, lose and draw in the proportions ``a : b : delta √(ab)``. Longer
rows are plain Plackett-Luce.
"""

from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from permlearn._choice.likelihood import EntryLikelihood
from permlearn._choice.terms import Edges
from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable


class DavidsonLikelihood:
    """Like an `EntryLikelihood`, but ``log delta`` follows the utilities in every vector."""

    def __init__(
        self, table: SparseTable, utilities: Array, weights: Array, *, curvature: bool
    ) -> None:
        is_pair = table.lengths == 2
        self._longer = EntryLikelihood(
            table.indptr, table.levels, utilities[:-1], weights * ~is_pair, curvature=curvature
        )
        self._first = first = table.indptr[:-1][is_pair]
        is_draw = table.tied[is_pair]
        own = weights[is_pair]
        half_lead = (utilities[first] - utilities[first + 1]) / 2
        logits = [half_lead, -half_lead, np.full(len(first), utilities[-1])]
        log_chances = log_softmax(logits, axis=0) if len(first) else np.zeros((3, 0))
        win, loss, draw = np.exp(log_chances)

        self.log_probabilities = self._longer.log_probabilities
        self.log_probabilities[is_pair] = np.where(is_draw, log_chances[2], log_chances[0])
        self.value = float(weights @ self.log_probabilities)

        #: For each row, the weighted derivative in ``log delta``.
        self.draw_gradients = np.zeros(len(table))
        self.draw_gradients[is_pair] = own * (is_draw - draw)
        by_lead = own * (~is_draw - (win - loss)) / 2
        self.gradient = self._spread(self._longer.gradient, by_lead, self.draw_gradients.sum())

        # The information on each pair's lead, on that and log delta together, and on log delta.
        self._lead = own * (win + loss - (win - loss) ** 2) / 4
        self._mixed = -own * (win - loss) * draw / 2
        self._delta = own @ (draw * (1 - draw))

    @cached_property
    def diagonal(self) -> Array:
        diagonal = np.append(self._longer.diagonal, self._delta)
        diagonal[self._first] += self._lead
        diagonal[self._first + 1] += self._lead
        return diagonal

    def product(self, vector: Array) -> Array:
        leads = vector[self._first] - vector[self._first + 1]
        return self._spread(
            self._longer.product(vector[:-1]),
            self._lead * leads + self._mixed * vector[-1],
            self._mixed @ leads + self._delta * vector[-1],
        )

    def edges(self) -> Edges:
        edges = self._longer.edges()
        edges.weights[np.isin(edges.first, self._first)] = self._lead
        return edges

    def _spread(self, by_entry: Array, by_lead: Array, by_delta: float) -> Array:
        total = np.append(by_entry, by_delta)
        total[self._first] += by_lead
        total[self._first + 1] -= by_lead
        return total
