"""The additive kernel on full rankings.

It is ``Σ (a[i] + a[j]) (b[i] + b[j])`` over concordant pairs, with ``a = u[x]`` and ``b = u[y]``.
That is ``Σ a[i] Σ (b[i] + b[j])`` over each item's concordant partners j. They are those ahead in
both rankings twice over, plus those behind in y, less those ahead in x. The last two sums are inner
products. The first needs the partners' number and their sum, and one word holds both: its low bits
count, and its high bits add up u in fixed point, which loses about as little as floats would.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import Rankings, Spans, add_after, clear_table, list_slots, new_table


class _Block(NamedTuple):
    spans: Spans
    weights: Array  #: (rows, n): u of each item's position
    ahead: Array  #: the factor of its weight in y, from the pairs that x orders
    behind: Array  #: the factor of its weight in x, from the items behind it in y


def additive_plan(u: Array) -> Plan:
    count_bits = len(u).bit_length()
    exponent = math.frexp(np.abs(u).sum())[1] + count_bits - 61
    wholes = np.rint(np.ldexp(u, -exponent)).astype(np.int64)
    words = (wholes << count_bits) + 1
    levels = (0,) * math.ceil((len(u) - 1).bit_length() / 3)
    weights = wholes.astype(np.float64)
    n_ahead = np.arange(len(u))
    later = wholes.sum() - wholes.cumsum()
    ahead = weights * n_ahead + later
    behind = weights * n_ahead[::-1] + later

    def prepare(table: Rankings) -> _Block:
        start = table.spans.start
        return _Block(table.spans, weights[start], ahead[start], behind[start])

    def compare(x: _Block, y: _Block) -> Array:
        tile = 2 * _add_partners_ahead(x.spans, y.spans, weights, words, count_bits, levels)
        return np.ldexp(tile + x.weights @ y.behind.T - x.ahead @ y.weights.T, 2 * exponent)

    return replace(loop_plan(prepare, compare, len(u)), uses_blas=True)


@jit
def _add_partners_ahead(
    x: Spans, y: Spans, u: Array, words: Array, count_bits: int, levels: tuple
) -> Array:
    """``levels`` has an entry for each level of the table, so that the walk can be unrolled."""
    n_items = x.order.shape[1]
    table, base = new_table(n_items, np.int64)
    slots = np.empty(n_items, np.int32)
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            clear_table(table, base)
            list_slots(x.order[i], y.start[j], slots)
            total = 0.0
            for position in range(n_items):
                slot = np.uint32(slots[position])
                word = words[slot]
                node = base + int(slot)
                ahead = 0
                for _ in range(len(levels)):
                    ahead += table[np.uint64(node)]
                    add_after(table, node, word)
                    node >>= 3
                n_ahead = ahead & ((1 << count_bits) - 1)
                total += u[position] * (u[slot] * n_ahead + (ahead >> count_bits))
            tile[i, j] = total
    return tile
