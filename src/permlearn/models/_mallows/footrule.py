"""The Mallows distribution under the footrule, which adds up how far the items are displaced.

Take the items and the positions in step. After each step, some items are still without a position,
and as many positions without an item; the footrule is twice the sum of those counts. A count of k
rises in one way, stays in 2k + 1 and falls in k², which gives the normaliser and the sampler in n².
"""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.aggregation import order_items, tally_votes
from permlearn.models._mallows.distance import Displacement
from permlearn.rankings import Rankings, order_to_ranks


class Footrule(Displacement):
    """Everything is exact, and the centre is a linear assignment."""

    def costs(self, n_items: int) -> Array:
        return np.arange(float(n_items))

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        tally = tally_votes(table, weights, "footrule")
        order = order_items(tally, None, table.item_names, "footrule", np.inf).order
        return order_to_ranks(order), True

    def normaliser(self, dispersion: float, n_items: int) -> tuple[float, float]:
        ahead, mean = _sum_paths(float(dispersion), n_items)
        return ahead[0, 0], mean

    def sample(self, dispersion: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        return _draw_paths(_sum_paths(float(dispersion), shape[1])[0], shape[0], rng)


@jit
def _step_weights(after: Array, n_open: int) -> tuple[float, float, float, float]:
    """The weights of a rise, a stay and a fall, and the logarithm of their common scale."""
    lower = after[n_open - 1] if n_open else -np.inf
    scale = max(after[n_open + 1], after[n_open], lower)
    rise = math.exp(after[n_open + 1] - scale)
    stay = math.exp(after[n_open] - scale) * (2 * n_open + 1)
    return rise, stay, math.exp(lower - scale) * n_open**2, scale


@jit
def _sum_paths(dispersion: float, n_items: int) -> tuple[Array, float]:
    """The log-weight of all the ways to finish, by step and count, and the mean distance."""
    ahead = np.full((n_items + 1, n_items // 2 + 2), -np.inf)
    ahead[n_items, 0] = 0
    means, later = np.zeros(ahead.shape[1]), np.zeros(ahead.shape[1])
    for step in range(n_items - 1, -1, -1):
        means, later = later, means
        for k in range(min(step, n_items - step) + 1):
            rise, stay, fall, scale = _step_weights(ahead[step + 1], k)
            total = rise + stay + fall
            ahead[step, k] = scale + math.log(total) - 2 * k * dispersion
            means[k] = 2 * k + (rise * later[k + 1] + stay * later[k] + fall * later[k - 1]) / total
    return ahead, means[0]


@jit
def _draw_paths(ahead: Array, n_samples: int, rng: np.random.Generator) -> Array:
    n_items = len(ahead) - 1
    ranks = np.empty((n_samples, n_items), np.int64)
    items, places = np.empty(n_items, np.int64), np.empty(n_items, np.int64)
    for row in range(n_samples):
        k = 0
        for step in range(n_items):
            rise, stay, fall, _ = _step_weights(ahead[step + 1], k)
            draw = rng.random() * (rise + stay + fall)
            items[k] = places[k] = step
            if draw < rise:
                k += 1
                continue
            if draw < rise + stay:  # The new item or the new position is matched, or both together.
                way = int(rng.random() * (2 * k + 1))
                item, place = (k, way) if way <= k else (way - k - 1, k)
            else:  # The new item takes an old position here, and an old item the new one below.
                old = int(rng.random() * k)
                ranks[row, step], places[old] = places[old] + 1, places[k - 1]
                item, place = int(rng.random() * k), k - 1
                places[place] = step
                k -= 1
            ranks[row, items[item]] = places[place] + 1
            items[item], places[place] = items[k], places[k]
    return ranks
