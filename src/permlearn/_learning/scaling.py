"""A centre and a scale for each column, which neither stray values nor heavy tails can distort.

Whether a value is extreme is judged among a column's distinct values, so a code such as -999 is
found however many rows hold it.
"""

import numpy as np

from permlearn._runtime.arrays import Array

# Values are stray beyond a gap that multiplies the distance from the median by this much.
_GAP = 5.0
# Tails are clipped at this many median distances, if that halves the standard deviation.
_FENCE = 8.0


def fit_scaling(numbers: Array, weights: Array, together: bool) -> tuple[Array, Array, Array]:
    """The centres, the scales, and the two bounds beyond which a value is stray.

    A constant column has an infinite scale. Columns scaled ``together`` keep their relative sizes.
    """
    median, spread, reach = _survey(numbers)
    if together:
        reach[:] = np.inf
    shifted = numbers - median
    shifted[np.abs(shifted) > reach] = np.nan
    centre, scale = _moments(shifted, weights)
    if together:
        scale[:] = np.sqrt(np.mean(scale**2))
    else:
        clipped = _moments(np.clip(shifted, -_FENCE * spread, _FENCE * spread), weights)
        centre, scale = np.where(clipped[1] < scale / 2, clipped, (centre, scale))
        scale[spread <= 2 * np.spacing(np.abs(median))] = 0  # They differ by rounding alone.
    scale[scale == 0] = np.inf
    # Rounded, so that the order of summation cannot reach the trees and the networks.
    fraction, exponent = np.frexp(scale)
    scale = np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)
    grain = np.where(np.isfinite(scale), scale / 2**20, 1)
    centre = np.round((median + centre) / grain) * grain
    return centre, scale, np.array([median - reach, median + reach])


def _survey(numbers: Array) -> tuple[Array, Array, Array]:
    """Of each column's distinct values: the median, the median distance, and where strays begin."""
    # Sort, blank the repeats, and sort again, which moves the blanks to the end.
    values = np.array(numbers.T, order="C")
    values.sort(axis=1)
    values[:, 1:][values[:, 1:] == values[:, :-1]] = np.nan
    values.sort(axis=1)
    columns = np.arange(len(values))
    counts = np.count_nonzero(~np.isnan(values), axis=1)

    def middle(rows: Array) -> Array:
        return np.nan_to_num(rows[columns, (counts - 1) // 2] + rows[columns, counts // 2]) / 2

    median = middle(values)
    distances = np.sort(np.abs(values - median[:, None]), axis=1)

    # Strays lie beyond the first wide gap among the outer third of the values.
    is_outer = np.arange(1, values.shape[1]) >= (2 * counts // 3)[:, None]
    is_gap = is_outer & (distances[:, 1:] > _GAP * distances[:, :-1]) & (counts > 2)[:, None]
    last_inside = distances[:, :-1].min(axis=1, initial=np.inf, where=is_gap)
    return median, middle(distances), _GAP * last_inside


def _moments(numbers: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation of what is not missing."""
    known = ~np.isnan(numbers)
    mass = np.maximum(weights @ known, 1e-300)
    mean = weights @ np.where(known, numbers, 0) / mass
    return mean, np.sqrt(weights @ np.where(known, numbers - mean, 0) ** 2 / mass)
