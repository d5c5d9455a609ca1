"""The wavelet transform of functions on the orders of a few items (Sibony et al. 2015).

A function on the orders of k items is a vector of k! values, listed as ``itertools.permutations``
lists the orders of the items 0 to k - 1.
"""

import math
from functools import cache
from itertools import combinations, permutations

import numpy as np

from permlearn._runtime.arrays import Array


@cache
def list_positions(size: int) -> Array:
    """For each order, the position of each item."""
    return np.argsort(list(permutations(range(size))), axis=1)


def encode(levels: Array) -> Array:
    """One number for each ranking along the last axis, which only its order and ties decide."""
    size = levels.shape[-1]
    codes = np.zeros(levels.shape[:-1], np.int64)
    for item in range(size):
        n_ahead = sum(levels[..., other] < levels[..., item] for other in range(size))
        codes = codes * size + n_ahead
    return codes


def spread_codes(codes: Array, size: int) -> Array:
    """Each coded ranking as a law: even over the orders that break its ties."""
    n_ahead = np.column_stack(np.unravel_index(codes, (size,) * size))
    positions = list_positions(size)
    agrees = np.ones((len(codes), len(positions)), bool)
    for first, second in permutations(range(size), 2):
        is_strict = n_ahead[:, [first]] < n_ahead[:, [second]]
        agrees &= ~is_strict | (positions[:, first] < positions[:, second])
    return agrees / agrees.sum(axis=1, keepdims=True)


@cache
def _restrict(size: int, subset: tuple[int, ...]) -> tuple[Array, Array]:
    """For each order, the number of the subset's order in it, and whether that is one run."""
    positions = list_positions(size)[:, subset]
    codes = encode(list_positions(len(subset)))
    by_code = np.argsort(codes)
    numbers = by_code[np.searchsorted(codes[by_code], encode(positions))]
    return numbers, np.ptp(positions, axis=1) == len(subset) - 1


def embed(effects: Array, size: int, subset: tuple[int, ...]) -> Array:
    """Spread each of a subset's orders, along the last axis, over those that hold it as a run."""
    numbers, is_run = _restrict(size, subset)
    return effects[..., numbers] * is_run / math.factorial(size - len(subset) + 1)


@cache
def transform(size: int) -> Array:
    """``law @ transform`` is the part of a law that no smaller set of its items accounts for."""
    n_orders = math.factorial(size)
    matrix = np.eye(n_orders) - 1 / n_orders
    for length in range(2, size):
        for subset in combinations(range(size), length):
            matrix -= embed(transform(length)[_restrict(size, subset)[0]], size, subset)
    return matrix


@cache
def basis(size: int) -> Array:
    """Orthonormal columns that span the effects of a set: 1, 2, 9 and 44 for 2 to 5 items."""
    _, lengths, directions = np.linalg.svd(transform(size))
    return directions[lengths > 1e-9].T
