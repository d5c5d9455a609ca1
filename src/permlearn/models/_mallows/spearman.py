"""The Mallows distribution under the Spearman distance, which adds up squared displacements.

The normaliser is a permanent. For few items it is summed over the subsets of the positions. For
more, a Markov chain estimates the mean distance, which is the slope of -log Z, at many dispersions.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.models._mallows.distance import MAX_DISPERSION, Displacement
from permlearn.rankings import Rankings, order_to_ranks

# Proposals for each item that take a chain from the centre to an all but independent ranking.
_MIXING_SWEEPS = 100


class Spearman(Displacement):
    """The centre is the Borda order. The normaliser and the sampler are exact for few items."""

    max_exact_items = 14

    def costs(self, n_items: int) -> Array:
        return np.arange(float(n_items)) ** 2

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        return order_to_ranks(np.argsort(weights @ table.levels, kind="stable")), True

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        if n_items > self.max_exact_items:
            return estimate_normaliser(n_items)(dispersion)
        totals, mean = _sum_subsets(np.exp(-dispersion * self.costs(n_items)))
        return math.log(totals[-1]), mean

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        n_samples, n_items = shape
        if n_items > self.max_exact_items:
            ranks = np.tile(np.arange(1, n_items + 1), (n_samples, 1))
            _walk(ranks, float(dispersion), _MIXING_SWEEPS * n_items, rng)
            return ranks
        terms = np.exp(-dispersion * self.costs(n_items))
        return _draw_subsets(_sum_subsets(terms)[0], terms, n_samples, rng)


@lru_cache(maxsize=8)
def estimate_normaliser(n_items: int) -> Callable[[float], tuple[float, float]]:
    """log Z and the mean distance, by thermodynamic integration from a fixed seed."""
    rng = np.random.default_rng(0)
    unit = 6 / n_items**2.5  # The dispersion that shifts the mean by a standard deviation.
    end = math.log1p(MAX_DISPERSION / unit)
    knots = np.linspace(0, end, math.ceil(4 * end))
    ranks, n_steps = np.arange(1, n_items + 1)[None], max(10**6, 2000 * n_items)

    def mean_at(dispersion: float) -> float:
        if dispersion == 0:
            return (n_items**3 - n_items) / 6
        if dispersion > 2:  # Only neighbours change places, and too seldom to be counted.
            return 2 * (n_items - 1) / (math.exp(2 * dispersion) + 3)
        _walk(ranks, dispersion, _MIXING_SWEEPS * n_items, rng)
        return _walk(ranks, dispersion, n_steps, rng)

    log_mean = CubicSpline(knots, np.log([mean_at(at) for at in unit * np.expm1(knots)]))
    fine = np.linspace(0, end, 2000)
    area = CubicSpline(fine, unit * np.exp(log_mean(fine) + fine)).antiderivative()
    scale = math.lgamma(n_items + 1) / area(end)  # Z falls from n! to 1.

    def normaliser(dispersion: float) -> tuple[float, float]:
        at = min(math.log1p(dispersion / unit), end)
        return float(scale * (area(end) - area(at))), float(scale * np.exp(log_mean(at)))

    return normaliser


@jit
def _walk(ranks: Array, dispersion: float, n_steps: int, rng: np.random.Generator) -> float:
    """Move each row by Metropolis exchanges, and give the mean distance along the way."""
    n_items, total = ranks.shape[1], 0.0
    reach = int(min(n_items - 1, 1 + 1.5 / math.sqrt(dispersion + 1e-300)))
    for row in ranks:
        distance = 0
        for item in range(n_items):
            distance += (row[item] - 1 - item) ** 2
        for _ in range(n_steps):
            a = int(rng.random() * n_items)
            b = a + 1 + int(rng.random() * reach)
            if b < n_items:
                change = 2 * (b - a) * (row[b] - row[a])
                if change <= 0 or dispersion * change < rng.standard_exponential():
                    row[a], row[b] = row[b], row[a]
                    distance += change
            total += distance
    return total / (n_steps * len(ranks))


@jit
def _sum_subsets(terms: Array) -> tuple[Array, float]:
    """For each set of positions, the weight of filling it with the first items; and the mean."""
    n_items = len(terms)
    totals, moments = np.zeros(1 << n_items), np.zeros(1 << n_items)
    totals[0] = 1
    for filled in range(1, 1 << n_items):
        item = -1
        for place in range(n_items):
            item += filled >> place & 1
        for place in range(n_items):
            if filled >> place & 1:
                rest, gap = filled ^ 1 << place, abs(item - place)
                totals[filled] += terms[gap] * totals[rest]
                moments[filled] += terms[gap] * (moments[rest] + gap * gap * totals[rest])
    return totals, moments[-1] / totals[-1]


@jit
def _draw_subsets(totals: Array, terms: Array, n_samples: int, rng: np.random.Generator) -> Array:
    n_items = len(terms)
    ranks = np.empty((n_samples, n_items), np.int64)
    for row in range(n_samples):
        filled = len(totals) - 1
        for item in range(n_items - 1, -1, -1):
            draw = rng.random() * totals[filled]
            for place in range(n_items):
                if filled >> place & 1 and draw >= 0:
                    draw -= terms[abs(item - place)] * totals[filled ^ 1 << place]
                    ranks[row, item] = place + 1
            filled ^= 1 << ranks[row, item] - 1
    return ranks
