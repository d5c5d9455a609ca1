"""Chains: sets of items that two full rankings put in the same order.

An item weighs ``u[a] · u[b]`` for its two positions, and a chain the product over its items. A
forward pass of prefix sums adds up the chains that end at each item, and a backward pass those that
start there. Together they give each item's share of the kernel, which is also a gradient in log u.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, map_threads
from permlearn.rankings import (
    Rankings,
    Spans,
    clear_table,
    list_slots,
    new_table,
    sum_and_add,
)


def break_ties(table: Rankings, *, backwards: bool = False) -> Rankings:
    """Full rankings, with ties in the order of the columns or its reverse. Gaps go mid-way."""
    if not table.tied.any() and not table.gapped.any():
        return table
    step = -1 if backwards else 1
    if table.gapped.any():
        order = np.argsort(-table.centred()[:, ::step], axis=1, kind="stable")
    else:
        order = Rankings.from_levels(np.ascontiguousarray(table.levels[:, ::step])).spans.order
    levels = np.empty_like(table.levels)
    np.put_along_axis(levels[:, ::step], order, np.arange(1, table.n_items + 1), axis=1)
    return Rankings.from_levels(levels)


def without_zero_tail(u: Array) -> Array:
    return u[: 1 + np.flatnonzero(u).max(initial=0)]


def weigh_items_in_chains(x: Rankings, y: Rankings, u: Array, order: int, factors: Array) -> Array:
    """For each row of x and each item, the chains through it, summed over y with ``factors``."""
    by_position = _through_positions(x, y, u, order, factors)[0]
    return np.take_along_axis(by_position, x.spans.start, axis=1)


def weigh_positions_in_chains(x: Rankings, u: Array, order: int, factors: Array) -> Array:
    """The gradient in log u of ``Σ factors · gram``, for symmetric factors."""
    one_side = np.tril(factors) + np.tril(factors, -1)
    return _through_positions(x, x, u, order, one_side).sum(axis=(0, 1))


def _through_positions(x: Rankings, y: Rankings, u: Array, order: int, factors: Array) -> Array:
    u = without_zero_tail(u)
    sums = np.zeros((2, len(x), x.n_items))
    x_order, y_start = x.spans.order, y.spans.start
    factors = np.ascontiguousarray(factors, np.float64)

    def add(rows: slice) -> None:
        _add_chains(x_order[rows], y_start, u, order, factors[rows], sums[0, rows], sums[1, rows])

    map_threads(add, blocks(len(x), 2**21 / (len(y) * len(u) * order)))
    return sums


@jit
def _list_shared(
    x_order: Array, y_start: Array, u: Array, places: Array, slots: Array, weights: Array
) -> int:
    """List the items that both rankings have within the length of u, and return their number."""
    depth = len(u)
    list_slots(x_order[:depth], y_start, slots)
    kept = 0
    for position in range(depth):  # No branch: which items stay is unpredictable.
        slot = slots[position]
        slots[np.uint64(kept)] = slot
        places[np.uint64(kept)] = position
        kept += slot < depth
    for number in range(kept):
        weights[number] = u[np.uint32(places[number])] * u[np.uint32(slots[number])]
    return kept


@jit
def sum_chains(x: Spans, y: Spans, u: Array, order: int) -> Array:
    """The kernel. Positions past the end of u weigh 0."""
    depth = len(u)
    table, base = new_table(depth, np.float64)
    places, slots = np.empty(depth, np.int32), np.empty(depth, np.int32)
    weights, ending = np.empty(depth), np.empty(depth)
    tile = np.zeros((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            kept = _list_shared(x.order[i], y.start[j], u, places, slots, weights)
            for number in range(kept):
                ending[number] = weights[number]
            for _ in range(order - 1):
                clear_table(table, base)
                for number in range(kept):
                    before = sum_and_add(table, base, slots[number], ending[number])
                    ending[number] = weights[number] * before
            tile[i, j] = ending[:kept].sum()
    return tile


@jit
def _add_chains(
    x_order: Array, y_start: Array, u: Array, order: int, factors: Array, in_x: Array, in_y: Array
) -> None:
    """Add the chains through each item to its position in x, and to its position in y."""
    depth = len(u)
    table, base = new_table(depth, np.float64)
    places, slots = np.empty(depth, np.int32), np.empty(depth, np.int32)
    ending = np.empty((order, depth))  # Chains that have so many items before this one.
    following = np.ones((order, depth))  # Chains of so many items after this one.
    weights = ending[0]
    for i in range(len(x_order)):
        for j in range(len(y_start)):
            if factors[i, j] == 0:
                continue
            kept = _list_shared(x_order[i], y_start[j], u, places, slots, weights)
            for size in range(1, order):
                clear_table(table, base)
                for number in range(kept):
                    before = sum_and_add(table, base, slots[number], ending[size - 1, number])
                    ending[size, number] = weights[number] * before
                clear_table(table, base)
                for back in range(kept):
                    at = np.uint64(kept - 1 - back)
                    starting = weights[at] * following[size - 1, at]
                    following[size, at] = sum_and_add(table, base, depth - 1 - slots[at], starting)
            for number in range(kept):
                through = 0.0
                for size in range(order):
                    through += ending[size, number] * following[order - 1 - size, number]
                in_x[i, np.uint32(places[number])] += factors[i, j] * through
                in_y[i, np.uint32(slots[number])] += factors[i, j] * through
