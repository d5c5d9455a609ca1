"""Normal priors, on parameters of which some matter only by their differences."""

from dataclasses import dataclass

from permlearn._runtime.arrays import Array

#: The precision of the weak prior: log-worths with a standard deviation of 5.
WEAK_PRIOR = 1 / 25


@dataclass(frozen=True, eq=False)
class Prior:
    """A precision for each parameter, around 0. It multiplies a vector as a matrix would.

    The parameters begin with ``n_item_sets`` sets of one value an item. Shifting a set changes no
    probability, so each is held at mean 0.
    """

    precision: Array
    n_items: int
    n_item_sets: int = 1

    @property
    def item_sets(self) -> list[slice]:
        return [slice(k * self.n_items, (k + 1) * self.n_items) for k in range(self.n_item_sets)]

    def __matmul__(self, vector: Array) -> Array:
        return self.precision * vector

    def penalty(self, point: Array) -> float:
        """Minus the log-density, but for a constant."""
        return float(point @ (self @ point)) / 2

    def centre(self, values: Array) -> Array:
        """Take each set's mean off it, along the first axis."""
        centred = values.copy()
        for items in self.item_sets:
            centred[items] -= values[items].sum(axis=0) / self.n_items
        return centred

    def add_to(self, information: Array) -> Array:
        """The posterior's curvature, made invertible along the shift of each set."""
        matrix = information.copy()
        matrix.flat[:: len(matrix) + 1] += self.precision
        for items in self.item_sets:
            typical = (matrix.diagonal()[items].sum() or 1.0) / self.n_items
            shift = (typical - self.precision[items]) / self.n_items
            matrix[items, items] += shift
            matrix[items, items] += shift[:, None]
        return matrix
