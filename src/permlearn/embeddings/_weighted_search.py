"""The order that maximises ``Σ U[a, b] · g[item at a, item at b]``: a quadratic assignment.

Weights may join several matrices U, each with its own g, so both have a leading axis. Orders list
the items best first, and positions count from 0.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import combinations, permutations

import numpy as np
from scipy.special import comb

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint
from permlearn.rankings import Additive, Average, PositionWeights, TopK

MAX_SUBSETS = 2**18
MAX_ENUMERATED_ITEMS = 8


def exact_solver(weights: PositionWeights, U: Array) -> Callable[[Array], Array] | None:
    """A function from g to the best order, or None if the problem is too large for that."""
    n_items = U.shape[1]
    depth = min(weights.k, n_items) if isinstance(weights, TopK) else n_items
    n_subsets = sum(math.comb(n_items, size + 1) for size in range(depth))
    if isinstance(weights, TopK | Additive | Average) and n_subsets <= MAX_SUBSETS:
        return partial(_solve_by_subsets, weights, _list_subsets(n_items, depth))
    if n_items <= MAX_ENUMERATED_ITEMS:
        orders = np.array(list(permutations(range(n_items))))
        return lambda g: orders[_values(U, g, orders).argmax()]
    return None


def search_order(U: Array, g: Array) -> Array:
    """The best of a few local optima under swaps and insertions."""
    n_items, rng = U.shape[1], np.random.default_rng(0)
    n_restarts = min(7, 2**19 // (len(U) * n_items**3))
    orders = np.array([np.arange(n_items), *(rng.permutation(n_items) for _ in range(n_restarts))])
    slack = 1e-12 * n_items * np.abs(U).max() * np.abs(g).max()
    for order in orders:
        while sum(_improve_position(U, g, order, at, slack) for at in range(n_items)):
            checkpoint()
    return orders[_values(U, g, orders).argmax()]


def _solve_by_subsets(weights: PositionWeights, subsets: tuple[Array, Array], g: Array) -> Array:
    """Under these weights, what an item gains depends only on the set of items ahead of it.

    At position a, item i gains ``alone[a, i]``, and ``after[a, j, i]`` for each j that is ahead.
    """
    n_items, depth = g.shape[1], subsets[0].shape[1]
    alone = np.zeros((depth, n_items))
    if isinstance(weights, Additive):
        u = weights._vector(n_items)
        alone = np.outer(u, g[0].sum(axis=1) - g[0].diagonal())
        after = u[:, None, None] * (g[0] - g[0].T)
    elif isinstance(weights, Average):
        after = g[::-1].cumsum(axis=0)[::-1].copy()
    else:
        after = g.repeat(depth, axis=0)
    top = _best_prefix(alone, after, *subsets)
    return np.concatenate([top, np.delete(np.arange(n_items), top)])


@lru_cache(maxsize=1)
def _list_subsets(n_items: int, depth: int) -> tuple[Array, Array]:
    """Every set of up to ``depth`` items, small ones first, and the sets one member smaller.

    A row of the first table holds a set's members, padded with -1. The second has, in each member's
    place, the row of the set without it.
    """
    choose = comb(np.arange(n_items)[:, None], np.arange(1, depth + 1)).round().astype(np.int64)
    starts = np.cumsum([0, *(math.comb(n_items, size) for size in range(depth + 1))])

    def row_of(sets: Array) -> Array:
        return starts[sets.shape[1]] + choose[sets, np.arange(sets.shape[1])].sum(axis=1)

    members, without = np.full((2, starts[-1], depth), -1, np.int32)
    for size in range(1, depth + 1):
        sets = np.array(list(combinations(range(n_items), size)))
        rows = row_of(sets)
        members[rows, :size] = sets
        for place in range(size):
            without[rows, place] = row_of(np.delete(sets, place, axis=1))
    return members, without


@jit
def _best_prefix(alone: Array, after: Array, members: Array, without: Array) -> Array:
    """Dynamic programming: the best order of a set ends in one of its members."""
    n_sets, depth = members.shape
    best, last = np.zeros(n_sets), np.zeros(n_sets, np.int32)
    size, winner = 0, -1
    for row in range(1, n_sets):
        if size < depth and members[row, size] >= 0:
            size += 1
        best[row] = -np.inf
        for place in range(size):
            item = members[row, place]
            value = best[without[row, place]] + alone[size - 1, item]
            for other in range(size):
                value += after[size - 1, members[row, other], item] if other != place else 0.0
            if value >= best[row]:
                best[row], last[row] = value, place
        if size == depth and (winner < 0 or best[row] > best[winner]):
            winner = row
    top = np.empty(depth, np.int64)
    for position in range(depth - 1, -1, -1):
        top[position] = members[winner, last[winner]]
        winner = without[winner, last[winner]]
    return top


@jit
def _values(U: Array, g: Array, orders: Array) -> Array:
    values = np.zeros(len(orders))
    for row in range(len(orders)):
        for part in range(len(U)):
            for b in range(orders.shape[1]):
                for a in range(b):
                    values[row] += U[part, a, b] * g[part, orders[row, a], orders[row, b]]
    return values


@jit
def _improve_position(U: Array, g: Array, order: Array, at: int, slack: float) -> bool:
    """Swap the item at this position with another, or move it elsewhere, if that gains."""
    improved = False
    for other in range(at):
        if _swap(U, g, order, at, other) > slack:
            improved = True
        else:
            order[at], order[other] = order[other], order[at]
    for step, end in ((-1, 0), (1, len(order) - 1)):
        gain, most, target = 0.0, slack, at
        for here in range(at, end, step):
            gain += _swap(U, g, order, here, here + step)
            if gain > most:
                most, target, improved = gain, here + step, True
        for here in range(end, target, -step):
            order[here], order[here - step] = order[here - step], order[here]
    return improved


@jit
def _swap(U: Array, g: Array, order: Array, a: int, b: int) -> float:
    """Exchange the items at two positions, and return the gain."""
    i, j, gain = order[a], order[b], 0.0
    for part in range(len(U)):
        gain += (U[part, a, b] - U[part, b, a]) * (g[part, j, i] - g[part, i, j])
        for c in range(len(order)):
            if c != a and c != b:
                k = order[c]
                gain += (U[part, a, c] - U[part, b, c]) * (g[part, j, k] - g[part, i, k])
                gain += (U[part, c, a] - U[part, c, b]) * (g[part, k, j] - g[part, k, i])
    order[a], order[b] = j, i
    return gain
