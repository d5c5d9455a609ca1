"""What the Mallows models need to know about a distance."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import toeplitz

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.models._mallows.moves import DISPLACEMENTS
from permlearn.rankings import Rankings

#: Stands for an infinite dispersion: the centre then has all but about n · 1e-13 of the mass.
MAX_DISPERSION = 30.0


class Distance:
    """A distance between rankings, with its normaliser, its sampler and its centre."""

    #: Which of the compiled forms in `moves` it has.
    kind: int
    takes_gaps = False
    #: Past this, the normaliser is estimated and the sampler approximate.
    max_exact_items = np.inf

    def validate(self, table: Rankings) -> None:
        """Refuse the rows whose probability is not known, or warn of an approximation."""
        who = f"A probability under the {type(self).__name__} distance"
        way_out = "The Kendall distance takes {0}, and BayesianMallows fits {0} under any distance."
        table.refuse_gaps(who, way_out.format("gaps"))
        table.refuse_ties(who, way_out.format("ties"))
        self.check_exact(table.n_items)

    def check_exact(self, n_items: int) -> bool:
        """Whether the normaliser is exact. If it is not, warn."""
        if n_items > self.max_exact_items:
            warn(
                f"Past {self.max_exact_items} items, the normaliser of the {type(self).__name__} "
                "distance is estimated, so the dispersion, probabilities and samples are "
                "approximate. The Kendall distance and the footrule are exact at any size.",
                ApproximationWarning,
            )
        return n_items <= self.max_exact_items

    def measure(self, table: Rankings, center: Array) -> Array:
        """Each row's distance from the centre."""
        raise NotImplementedError

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        """log Z, and the mean distance from the centre."""
        raise NotImplementedError

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Ranks around the identity."""
        raise NotImplementedError

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        """The ranks of the likeliest centre, and whether it is proved to be that."""
        raise NotImplementedError

    def improve_center(self, table: Rankings, weights: Array, start: Array | None) -> Array:
        """A cheap step towards the centre, for one iteration of a mixture."""
        return self.center(table, weights, np.inf)[0]

    def excess(self, table: Rankings, weights: Array, center: Array) -> Callable[[float], float]:
        """The expected total distance less the observed one. It falls as the dispersion rises."""
        observed, n_voters = weights @ self.measure(table, center), weights.sum()
        return lambda dispersion: (
            n_voters * self.normaliser(dispersion, table.n_items)[1] - observed
        )

    def log_probability(self, table: Rankings, center: Array, dispersion: float) -> Array:
        """The normalised log-probability of each row."""
        log_z = self.normaliser(dispersion, table.n_items)[0]
        return -dispersion * self.measure(table, center) - log_z

    def tally(self, table: Rankings, weights: Array) -> Array:
        """A matrix from which `moves` gets any centre's total distance; empty if there is none."""
        return np.zeros((0, 0))

    def costs(self, n_items: int) -> Array:
        """What an item adds by being 0, 1, 2 ... places off, if the distance is such a sum."""
        return np.zeros(0)

    def swap_cost(self, n_items: int) -> float:
        """The work of weighing one swap in one ranking, in units of the footrule's."""
        return 1


class Displacement(Distance):
    """A sum over the items of a cost for how far each is from its place."""

    kind = DISPLACEMENTS

    def measure(self, table: Rankings, center: Array) -> Array:
        return self.costs(table.n_items)[np.abs(table.levels - center)].sum(axis=1)

    def tally(self, table: Rankings, weights: Array) -> Array:
        return count_positions(table, weights) @ toeplitz(self.costs(table.n_items))


def count_positions(table: Rankings, weights: Array) -> Array:
    """The weight of the full rankings that have each item in each position."""
    return np.array([np.bincount(at - 1, weights, table.n_items) for at in table.levels.T])
