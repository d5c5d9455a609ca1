"""What the metrics share: pairing two inputs, and averaging over rows."""

from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import warn
from permlearn.exceptions import DataWarning
from permlearn.rankings import Rankings, check_paired, check_rankings, check_weights


class Paired(NamedTuple):
    """Two aligned tables, to be compared row by row."""

    x: Rankings
    y: Rankings
    single: bool

    def result(self, values: Array) -> Any:
        """One number for two 1-D inputs, or else one a row."""
        return values[0].item() if self.single else values

    def common(self) -> tuple[Rankings, Rankings]:
        """Both sides at full length, with only the items that both rank."""
        both = (self.x.levels > 0) & (self.y.levels > 0)
        return (
            check_rankings(np.where(both, self.x.levels, np.nan)),
            check_rankings(np.where(both, self.y.levels, np.nan)),
        )


def pair_up(x: Table, y: Table, *, directed: bool = False) -> Paired:
    first = check_rankings(x, allow_single=True, directed=directed)
    second = check_rankings(y, allow_single=True, directed=directed)
    second = second.align(first.names, first.n_items)
    single = check_paired(first, second) == 1 and all(
        not isinstance(side, Rankings) and np.ndim(side) == 1 for side in (x, y)
    )
    return Paired(first, second, single)


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def mean_where_defined(values: Any, sample_weight: Any) -> float:
    values = np.atleast_1d(values)
    weights = np.where(np.isnan(values), 0.0, check_weights(sample_weight, len(values)))
    if not weights.any():
        warn("The score is NaN: no row has enough ranked, untied items to score.", DataWarning)
        return float("nan")
    return float(np.average(np.nan_to_num(values), weights=weights))
