"""Items whose worths follow from features that are the same in every row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from permlearn._choice.choices import Choices, Likelihood
from permlearn._choice.terms import EntryEffects, Utility
from permlearn._choice.unlisted import Tails
from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable


class DescribedChoices(Choices):
    """The log-worths are ``features @ point``, so a top-k list costs only what it lists."""

    def __init__(self, table: SparseTable, features: Array, ties: str) -> None:
        self._plain = Choices(table, ties=ties)
        self._plain.is_direct = False
        self._features = features
        self.utility = Utility(EntryEffects(features))
        self.n_items, self.n_parameters = features.shape
        self.is_direct = True

    def evaluate(self, weights: Array, point: Array) -> Likelihood:
        features = self._features
        sums = self._plain.evaluate(weights, features @ point)
        products = np.array([sums.information @ column for column in features.T])
        return Likelihood(sums.value, sums.gradient @ features, products @ features)

    def log_probabilities(self, point: Array) -> Array:
        return self._plain.log_probabilities(self._features @ point)

    def row_gradients(self, weights: Array, point: Array) -> Iterator[tuple[slice, Any]]:
        log_worths = self._features @ point
        extended = np.column_stack([*map(self._plain.tails(log_worths).extend, self._features.T)])
        for rows, gradients in self._plain.row_gradients(weights, log_worths):
            yield rows, gradients @ extended

    def tails(self, point: Array) -> Tails:
        return Tails(point, self.n_items, 0)
