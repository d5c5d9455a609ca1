"""The posterior of the dispersion, given the total distance of the judges from the centre."""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.models._mallows.distance import MAX_DISPERSION, Distance

_N_KNOTS = 512
# The widest slice of the dispersion's logarithm, which keeps one step from reaching 0.
_SLICE_WIDTH = 8


class DispersionLaw(NamedTuple):
    """What the dispersion's posterior depends on, besides the total distance."""

    n_judges: float
    prior_rate: float
    unit: float
    step: float
    cubics: Array  #: log Z, piece by piece, at equal steps of log(1 + dispersion / unit)

    def mode(self, mean_distance: float) -> float:
        """The likeliest of the knots above 0."""
        knots = self.unit * np.expm1(self.step * np.arange(1, len(self.cubics)))
        slope = mean_distance + self.prior_rate / self.n_judges
        return float(knots[np.argmin(slope * knots + self.cubics[1:, -1])])


def tabulate_law(
    distance: Distance, n_items: int, n_judges: float, prior_rate: float
) -> DispersionLaw:
    """Interpolate log Z and its slope, so that a compiled loop can evaluate it at once."""
    unit = 1 / n_items**3
    knots, step = np.linspace(0, math.log1p(MAX_DISPERSION / unit), _N_KNOTS, retstep=True)
    log_z, mean = np.array([distance.normaliser(at, n_items) for at in unit * np.expm1(knots)]).T
    cubics = CubicHermiteSpline(knots, log_z, -mean * unit * np.exp(knots)).c
    return DispersionLaw(float(n_judges), prior_rate, unit, float(step), cubics.T.copy())


@jit
def _log_density(law: DispersionLaw, total: float, log_dispersion: float) -> float:
    """The posterior of the dispersion's logarithm, given the total distance."""
    dispersion, log_z = math.exp(log_dispersion), 0.0
    at = math.log1p(dispersion / law.unit)
    if at / law.step < len(law.cubics):
        piece = int(at / law.step)
        for power in range(4):
            log_z = log_z * (at - piece * law.step) + law.cubics[piece, power]
    return log_dispersion - dispersion * (total + law.prior_rate) - law.n_judges * log_z


@jit
def draw_dispersion(
    law: DispersionLaw, total: float, dispersion: float, rng: np.random.Generator
) -> float:
    """Neal's slice sampler, which needs no tuning and gives all but independent draws."""
    start = math.log(dispersion)
    level = _log_density(law, total, start) + math.log1p(-rng.random())
    low = start - rng.random()
    high = low + 1
    n_down = int(rng.random() * _SLICE_WIDTH)
    for _ in range(n_down):
        if _log_density(law, total, low) <= level:
            break
        low -= 1
    for _ in range(_SLICE_WIDTH - 1 - n_down):
        if _log_density(law, total, high) <= level:
            break
        high += 1
    while True:
        point = low + rng.random() * (high - low)
        if _log_density(law, total, point) >= level:
            return math.exp(point)
        low, high = (point, high) if point < start else (low, point)
