"""The Mallows distribution under the Cayley distance, which counts exchanges.

A ranking is built by adding the centre's items in turn. Each stays in its place or, at a cost of 1,
changes places with any one of the earlier items, independently of the others.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.metrics import cayley_distance
from permlearn.models._mallows.moves import EXCHANGES
from permlearn.models._mallows.search import EditDistance
from permlearn.rankings import Rankings


class Cayley(EditDistance):
    """The normaliser and the sampler are exact, and the centre is searched for."""

    kind = EXCHANGES

    def measure(self, table: Rankings, center: Array) -> Array:
        return cayley_distance(table, center)

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        odds = np.arange(n_items) * np.exp(-dispersion)
        return np.log1p(odds).sum(), (odds / (1 + odds)).sum()

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        n_samples, n_items = shape
        ranks = np.tile(np.arange(1, n_items + 1), (n_samples, 1))
        for item in range(1, n_items):
            rows = np.flatnonzero(rng.random(n_samples) * (1 + item * np.exp(-dispersion)) > 1)
            other = rng.integers(item, size=len(rows))
            ranks[rows, item], ranks[rows, other] = ranks[rows, other], item + 1
        return ranks
