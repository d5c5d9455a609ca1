"""The optimiser of both networks: AdamW (Loshchilov and Hutter 2019), in single precision."""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_reassociated

# The share of each moment that a step renews.
_MEAN_RATE = 0.1
_SQUARE_RATE = 0.01
_WARM_UP_STEPS = 30


def schedule(peak: float, n_steps: int) -> Array:
    """The learning rate of each step: a short rise, then a straight fall."""
    rise = np.arange(1, n_steps + 1) / _WARM_UP_STEPS
    return peak * np.minimum(rise, np.linspace(1, 0.01, n_steps))


@jit
def bias_correction(step: int) -> float:
    """The factor that makes up for moments which started at 0, after ``step`` earlier updates."""
    mean_mass = 1 - (1 - _MEAN_RATE) ** (step + 1.0)
    square_mass = 1 - (1 - _SQUARE_RATE) ** (step + 1.0)
    return math.sqrt(square_mass) / mean_mass


@jit_reassociated
def update_rows(
    values: Array,
    moments: Array,
    rows: Array,
    gradient: Array,
    rate: float,
    decay: float,
    floor: float,
) -> None:
    """A step on some rows of a table of weights, with a row of ``gradient`` for each.

    ``moments`` holds two such tables: the running means of the derivatives, and of their squares.
    ``floor`` is added to the latter, so that far smaller derivatives give smaller steps.
    """
    size = np.float32(rate)
    kept = np.float32(1 - decay)
    least = np.float32(floor)
    for at in range(len(rows)):
        own = values[rows[at]]
        mean = moments[0, rows[at]]
        square = moments[1, rows[at]]
        for unit in range(len(own)):
            # The small term keeps the moments of idle weights out of the slow subnormal numbers.
            derivative = gradient[at, unit] + np.float32(1e-12)
            mean[unit] += np.float32(_MEAN_RATE) * (derivative - mean[unit])
            square[unit] += np.float32(_SQUARE_RATE) * (derivative * derivative - square[unit])
            own[unit] = kept * own[unit] - size * mean[unit] / math.sqrt(square[unit] + least)
