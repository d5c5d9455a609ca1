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
    median, spread, reach = np.reshape([_survey(column) for column in numbers.T], (-1, 3)).T
    reach[:] = np.inf if together else reach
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


def _survey(column: Array) -> tuple[float, float, float]:
    """The distinct values' median, median distance from it, and the distance where strays begin."""
    values = np.unique(column[~np.isnan(column)])
    median = np.median(values) if len(values) else 0.0
    distances = np.sort(np.abs(values - median))
    if len(values) < 3:
        return median, distances.max(initial=0), np.inf
    outer = distances[2 * len(values) // 3 - 1 :]
    before_gap = outer[:-1][outer[1:] > _GAP * outer[:-1]]
    return median, np.median(distances), _GAP * before_gap.min(initial=np.inf)


def _moments(numbers: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation of what is not missing."""
    known = ~np.isnan(numbers)
    mass = np.maximum(weights @ known, 1e-300)
    mean = weights @ np.where(known, numbers, 0) / mass
    return mean, np.sqrt(weights @ np.where(known, numbers - mean, 0) ** 2 / mass)
