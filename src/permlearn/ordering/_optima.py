"""Every optimal order of a small problem, by dynamic programming over subsets."""

import math
from itertools import product

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_item_count
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.ordering._components import split_components
from permlearn.ordering._precision import excess_losses

MAX_ENTANGLED_ITEMS = 22
MAX_OPTIMA = 100_000


def all_optimal_orders(margins: Array) -> Array:
    """One row an order. Components joined by a zero margin can interleave, so they are one."""
    parts = split_components(margins >= 0, margins.sum(axis=1))
    check_item_count(
        max(map(len, parts)),
        MAX_ENTANGLED_ITEMS,
        "Within a group that no strict majority splits, " + option("all_optima", text="all_optima"),
        "Ask for one optimum instead.",
    )
    choices: list[Array] = []
    for items in parts:
        room = MAX_OPTIMA // math.prod(map(len, choices))
        choices.append(items[_enumerate(margins[np.ix_(items, items)], room)])
    return np.array([np.concatenate(pieces) for pieces in product(*choices)])


def _enumerate(margins: Array, room: int) -> Array:
    n_items, wins = len(margins), np.maximum(margins, 0)
    least = _least_losses(wins)
    bits = 1 << np.arange(n_items)
    orders, rest = np.empty((1, 0), np.int64), np.array([2**n_items - 1])
    for _ in range(n_items):
        members = (rest[:, None] & bits) > 0
        excess = members @ wins + least[rest[:, None] ^ bits] - least[rest, None]
        row, item = np.nonzero(members & (excess <= 1e-12 * least[-1]))
        if len(row) > room:
            raise InputError(
                f"There are more than {MAX_OPTIMA:,} optimal rankings.",
                "Ask for one optimum instead.",
            )
        orders, rest = np.column_stack([orders[row], item]), rest[row] ^ bits[item]
    # These lose the same to 12 digits. A smaller margin can still tell them apart.
    best = 0
    while (excess := excess_losses(margins, orders, orders[best])).min() < 0:
        best = int(excess.argmin())
    return orders[excess == 0]


@jit
def _least_losses(wins: Array) -> Array:
    """For each set of items, the least loss of any order of them."""
    n_items = len(wins)
    least = np.zeros(1 << n_items)
    against = np.zeros(n_items)
    for items in range(1, len(least)):
        against[:] = 0
        for other in range(n_items):
            if items >> other & 1:
                for first in range(n_items):
                    against[first] += wins[other, first]
        least[items] = np.inf
        for first in range(n_items):
            if items >> first & 1:
                least[items] = min(least[items], against[first] + least[items ^ (1 << first)])
    return least
