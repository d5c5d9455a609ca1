"""Count the pairs of items on which two rankings agree, in n log n.

Walk the items in the order of x and mark each one's position in y. The marks that lie before an
item's own position are the items that beat it in both rankings.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_if_long
from permlearn._runtime.threads import blocks, map_threads
from permlearn.rankings._algebra import check_paired
from permlearn.rankings._prefix import clear_table, count_and_mark, count_before, mark, new_counter
from permlearn.rankings._table import Rankings, Spans


@jit
def count_concordant(slots: Array, bits: Array, table: Array, base: int) -> int:
    """The concordant pairs of two full rankings, given their `list_slots`."""
    bits[:] = 0
    clear_table(table, base)
    concordant = 0
    for position in range(len(slots)):
        concordant += count_and_mark(bits, table, base, slots[position])
    return concordant


@jit
def classify_pairs(
    x: Spans, i: int, x_ranked: int, y: Spans, j: int, y_ranked: int, counter: tuple, filled: Array
) -> tuple[int, int, int, int, int]:
    """Of the pairs that row i of x and row j of y both rank, count five kinds.

    They are: concordant, discordant, tied in x alone, tied in y alone, and tied in both.
    """
    bits, table, base = counter
    bits[:] = 0
    clear_table(table, base)
    filled[:] = 0  # How many items of each of y's ties are marked.
    order, size, y_start = x.order[i], x.size[i], y.start[j]
    concordant = apart_in_x = tied_y_alone = tied_y = marked = first = 0
    while first < x_ranked:
        item = np.uint32(order[np.uint64(first)])
        if size[item] == 1:  # The usual case, and nearly as fast as on full rankings.
            slot = y_start[item]
            if slot < y_ranked:
                level_with = filled[np.uint32(slot)]
                concordant += count_before(bits, table, base, slot)
                mark(bits, table, base, slot + level_with)
                filled[np.uint32(slot)] = level_with + 1
                tied_y_alone += level_with
                tied_y += level_with
                apart_in_x += marked
                marked += 1
            first += 1
            continue
        stop = first + size[item]
        for position in range(first, stop):
            slot = y_start[order[position]]
            if slot < y_ranked:
                concordant += count_before(bits, table, base, slot)
                tied_y_alone += filled[slot]
                apart_in_x += marked
        for position in range(first, stop):
            slot = y_start[order[position]]
            if slot < y_ranked:
                mark(bits, table, base, slot + filled[slot])
                tied_y += filled[slot]
                filled[slot] += 1
                marked += 1
        first = stop
    tied_both = tied_y - tied_y_alone
    tied_x_alone = marked * (marked - 1) // 2 - apart_in_x - tied_both
    discordant = apart_in_x - concordant - tied_y_alone
    return concordant, discordant, tied_x_alone, tied_y_alone, tied_both


def classify_rows(x: Rankings, y: Rankings) -> Array:
    """`classify_pairs` row by row, as five rows of counts."""
    n_rows = check_paired(x, y)

    def classify(rows: slice) -> Array:
        a, b = (side if len(side) == 1 else side[rows] for side in (x, y))
        return _classify_block(a.spans, a.n_ranked, b.spans, b.n_ranked)

    return np.concatenate(map_threads(classify, blocks(n_rows, 2**17 / x.n_items))).T


@jit_if_long(lambda x, _, y, __: 8 * max(x.order.size, y.order.size))
def _classify_block(x: Spans, x_ranked: Array, y: Spans, y_ranked: Array) -> Array:
    n_items = x.order.shape[1]
    counter, filled = new_counter(n_items), np.zeros(n_items, np.int32)
    counts = np.empty((max(len(x_ranked), len(y_ranked)), 5), np.int64)
    for row in range(len(counts)):
        i, j = row % len(x_ranked), row % len(y_ranked)
        kinds = classify_pairs(x, i, x_ranked[i], y, j, y_ranked[j], counter, filled)
        for kind in range(5):
            counts[row, kind] = kinds[kind]
    return counts


def count_untied_pairs(table: Rankings) -> Array:
    """For each row, the pairs that it puts in a strict order."""
    if not table.tied.any():
        return table.n_ranked.astype(np.int64) * (table.n_ranked - 1) // 2
    return np.where(table.levels > 0, table.spans.start, 0).sum(axis=1, dtype=np.int64)
