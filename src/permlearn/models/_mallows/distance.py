"""What the Mallows model needs to know about a distance."""

from collections.abc import Callable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings

#: Stands for an infinite dispersion: the centre then has all but about n · 1e-13 of the mass.
MAX_DISPERSION = 30.0


class Distance:
    """A distance between rankings, with its normaliser, its sampler and its centre."""

    takes_gaps = False

    def validate(self, table: Rankings) -> None:
        """Refuse the rows that the distance cannot take, or warn of an approximation."""
        who = f"The {type(self).__name__} distance"
        table.refuse_gaps(who, "The Kendall distance takes gaps.")
        table.refuse_ties(who, "The Kendall distance takes ties.")

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        """The ranks of the likeliest centre, and whether it is proved to be that."""
        raise NotImplementedError

    def improve_center(self, table: Rankings, weights: Array, start: Array | None) -> Array:
        """A cheap step towards the centre, for one iteration of a mixture."""
        return self.center(table, weights, np.inf)[0]

    def excess(self, table: Rankings, weights: Array, center: Array) -> Callable[[float], float]:
        """The expected distance less the observed one, which falls as the dispersion rises."""
        raise NotImplementedError

    def log_probability(self, table: Rankings, center: Array, dispersion: float) -> Array:
        """The normalised log-probability of each row."""
        raise NotImplementedError

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Ranks around the identity."""
        raise NotImplementedError
