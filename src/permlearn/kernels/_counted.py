"""Inner products of pair signs in n log n, for rankings too long to pack."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import (
    Rankings,
    Spans,
    classify_pairs,
    count_concordant,
    list_slots,
    new_counter,
)

_Block = tuple[Spans, Array, Array]


def counted_plan(n_items: int) -> Plan:
    def prepare(table: Rankings) -> _Block:
        return table.spans, table.n_ranked, table.n_levels

    return loop_plan(prepare, lambda a, b: _compare(*a, *b), n_items)


@jit
def _compare(
    x: Spans, x_ranked: Array, x_levels: Array, y: Spans, y_ranked: Array, y_levels: Array
) -> Array:
    n_items = x.order.shape[1]
    counter, filled = new_counter(n_items), np.zeros(n_items, np.int32)
    bits, table, base = counter
    tile = np.empty((len(x_ranked), len(y_ranked)))
    for i in range(len(x_ranked)):
        for j in range(len(y_ranked)):
            if min(x_levels[i], y_levels[j]) == n_items:
                list_slots(x.order[i], y.start[j], filled)
                concordant = count_concordant(filled, bits, table, base)
                tile[i, j] = 2 * concordant - n_items * (n_items - 1) // 2
                continue
            kinds = classify_pairs(x, i, x_ranked[i], y, j, y_ranked[j], counter, filled)
            tile[i, j] = kinds[0] - kinds[1]
            if min(x_ranked[i], y_ranked[j]) < n_items:
                tile[i, j] += _gap_terms(x, i, x_ranked[i], y, j, y_ranked[j], filled)
    return tile


@jit
def _gap_terms(
    x: Spans, i: int, x_ranked: int, y: Spans, j: int, y_ranked: int, before: Array
) -> float:
    """What the pairs with an unranked item add to the inner product, in linear time.

    Let c be an item's expected sign against an unranked one (0 if it is unranked itself). A pair's
    feature is ``c[i] - c[j]``, except that it is the sign where both are ranked. Expanding the
    product over A, the items that both rows rank, leaves ``nc - nd`` and

        (n + 2 + |A|) Σ c c' - Σ c Σ c' - Σ c' r - Σ c r',

    where r is the number of items of A behind an item less the number ahead of it.
    """
    n_common, x_sum, products, x_cross = _sum_over_common(x, i, x_ranked, y, j, y_ranked, before)
    _, y_sum, _, y_cross = _sum_over_common(y, j, y_ranked, x, i, x_ranked, before)
    return (x.order.shape[1] + 2 + n_common) * products - x_sum * y_sum - x_cross - y_cross


@jit
def _sum_over_common(
    x: Spans, i: int, x_ranked: int, y: Spans, j: int, y_ranked: int, before: Array
) -> tuple[int, float, float, float]:
    """|A|, Σ c, Σ c c' and Σ c' r."""
    n_common = 0
    for position in range(x_ranked):
        before[position] = n_common
        n_common += y.start[j, x.order[i, position]] < y_ranked
    own_sum = products = cross = 0.0
    for item in range(x.order.shape[1]):
        start, stop = x.start[i, item], x.start[i, item] + x.size[i, item]
        if start < x_ranked and y.start[j, item] < y_ranked:
            own = (x_ranked - start - stop) / (x_ranked + 1)
            other = (y_ranked - 2 * y.start[j, item] - y.size[j, item]) / (y_ranked + 1)
            behind = n_common - before[stop] if stop < x_ranked else 0
            own_sum += own
            products += own * other
            cross += other * (behind - before[start])
    return n_common, own_sum, products, cross
