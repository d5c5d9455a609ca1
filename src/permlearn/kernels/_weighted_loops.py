"""Weighted Kendall kernels in n log n: walk the order of x, with prefix sums indexed by y.

Positions count from 0. A prepared block is its spans and, for each item, ``mean`` (the mean of u
over the item's tie) and ``within`` (the expected feature of an ordered pair inside that tie).
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.kernels._cells import list_cells
from permlearn.rankings import (
    Spans,
    add_at,
    clear_table,
    count_and_mark,
    list_slots,
    new_counter,
    new_table,
    sum_and_add,
    sum_before,
    table_shape,
)

MULTIPLICATIVE, ADDITIVE, AVERAGE = range(3)


@jit
def multiplicative_full(x: Spans, y: Spans, u: Array) -> Array:
    """``Σ w[i] w[j]`` over concordant pairs, ``w = u[x] u[y]``. Positions past ``u`` weigh 0."""
    depth = len(u)
    table, base = new_table(depth, np.float64)
    slots = np.empty(depth, np.int32)
    weights = u.copy()
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            list_slots(x.order[i, :depth], y.start[j], slots)
            kept = depth
            if depth < x.order.shape[1]:
                kept = 0
                for position in range(depth):  # No branch: which items stay is unpredictable.
                    slot = slots[position]
                    slots[np.uint64(kept)], weights[np.uint64(kept)] = slot, u[position]
                    kept += slot < depth
            clear_table(table, base)
            total = 0.0
            for number in range(kept):
                slot = slots[number]
                weight = weights[number] * u[np.uint32(slot)]
                total += weight * sum_and_add(table, base, slot, weight)
            tile[i, j] = total
    return tile


@jit
def average_full(x: Spans, y: Spans, u: Array) -> Array:
    """A concordant pair is in both top-k lists for each k past its later item's worse position."""
    n_items = x.order.shape[1]
    bits, table, base = new_counter(n_items)
    slots = np.empty(n_items, np.int32)
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            bits[:] = 0
            clear_table(table, base)
            list_slots(x.order[i], y.start[j], slots)
            total = 0.0
            for position in range(n_items):
                slot = slots[position]
                total += count_and_mark(bits, table, base, slot) * (n_items - max(position, slot))
            tile[i, j] = total / n_items
    return tile


@jit
def any_tied(
    x: Spans,
    x_mean: Array,
    x_within: Array,
    y: Spans,
    y_mean: Array,
    y_within: Array,
    kind: int,
    depth: int,
) -> Array:
    """Any of the three kinds on rankings with ties.

    A cell meets four sorts of earlier items: ahead in both rankings, level in x alone, level in y
    alone, and its own. Over the first it needs the sums of 1, ``a b``, ``a`` and ``b``. Ties
    of x that begin past ``depth`` add nothing.
    """
    n_items = x.order.shape[1]
    base, length = table_shape(n_items)
    tables = np.zeros((4, length))
    ones, products, a_sums, b_sums = tables[0], tables[1], tables[2], tables[3]
    item_at, count_at = np.empty(n_items, np.int32), np.empty(n_items, np.int32)
    in_y = np.zeros((n_items, 2))  # For each of y's ties: the items met so far, and their Σ a.
    tile = np.zeros((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            list_cells(x, i, y, j, item_at, count_at)
            for number in range(4):
                clear_table(tables[number], base)
            in_y[:] = 0
            position = passed = 0
            total = b_in_x = 0.0
            while position < n_items and x.start[i, item_at[position]] < depth:
                item, count = item_at[position], count_at[position]
                first, slot = x.start[i, item], y.start[j, item]
                while passed < first:
                    other, many = item_at[passed], count_at[passed]
                    at, a, b = y.start[j, other], x_mean[i, other], y_mean[j, other]
                    if kind != MULTIPLICATIVE:
                        add_at(ones, base, at, many)
                    if kind != AVERAGE:
                        add_at(products, base, at, many * a * b)
                    if kind == ADDITIVE:
                        add_at(a_sums, base, at, many * a)
                        add_at(b_sums, base, at, many * b)
                    passed += many
                    b_in_x = 0.0
                a, b = x_mean[i, item], y_mean[j, item]
                a_tie, b_tie = x_within[i, item], y_within[j, item]
                n_in_x, n_in_y, a_in_y = position - first, in_y[slot, 0], in_y[slot, 1]
                if kind == MULTIPLICATIVE:
                    value = a * b * sum_before(products, base, slot)
                    value += a_tie * b * b_in_x + b_tie * a * a_in_y + (count - 1) * a_tie * b_tie
                elif kind == ADDITIVE:
                    value = a * b * sum_before(ones, base, slot) + sum_before(products, base, slot)
                    value += a * sum_before(b_sums, base, slot) + b * sum_before(a_sums, base, slot)
                    value += a_tie * (b * n_in_x + b_in_x) + b_tie * (a * n_in_y + a_in_y)
                    value += (count - 1) * a_tie * b_tie
                else:
                    met = (sum_before(ones, base, slot), float(n_in_x), n_in_y, count - 1.0)
                    value = _mean_over_k(
                        met, first, x.size[i, item], slot, y.size[j, item], n_items
                    )
                total += count * value
                b_in_x += count * b
                in_y[slot, 0] += count
                in_y[slot, 1] += count * a
                position += count
            tile[i, j] = total
    return tile


@jit
def _mean_over_k(
    met: tuple, x_start: int, x_size: int, y_start: int, y_size: int, n_items: int
) -> float:
    """The mean over k of one item's top-k terms, in constant time.

    Between the ends of its two ties the term is a polynomial in k of degree 4 at most, which the
    three-point Gauss rule for sums over whole numbers adds up exactly.
    """
    low = max(x_start, y_start)
    ends = (min(x_start + x_size, y_start + y_size), max(x_start + x_size, y_start + y_size))
    total = (n_items - ends[1]) * (met[0] + (met[1] + met[2]) / 2 + met[3] / 4)
    for high in ends:
        span = high - low
        if span > 0:
            middle = (low + 1 + high) / 2
            centre = _top_k_term(met, middle - x_start, x_size, middle - y_start, y_size)
            total += span * centre
            if span > 1:
                reach = (3.0 * span * span - 7) / 20
                for k in (middle - reach**0.5, middle + reach**0.5):
                    side = _top_k_term(met, k - x_start, x_size, k - y_start, y_size)
                    total += span * (span * span - 1.0) / (24 * reach) * (side - centre)
            low = high
    return total / n_items


@jit_inline
def _top_k_term(met: tuple, x_depth: float, x_size: int, y_depth: float, y_size: int) -> float:
    x_in, y_in = min(x_depth / x_size, 1.0), min(y_depth / y_size, 1.0)
    x_pair = x_in * min((x_depth - 1) / max(x_size - 1, 1), 1.0) / 2
    y_pair = y_in * min((y_depth - 1) / max(y_size - 1, 1), 1.0) / 2
    return x_in * (met[0] * y_in + met[2] * y_pair) + x_pair * (met[1] * y_in + met[3] * y_pair)
