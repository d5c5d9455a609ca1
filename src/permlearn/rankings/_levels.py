"""Compiled loops on levels: dense ranks from 1, as int32, with 0 for an unranked item."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_if_long
from permlearn._runtime.threads import blocks, map_threads

_BLOCK_CELLS = 2**18


def to_levels(values: Array) -> tuple[Array, Array, Array]:
    """The levels of each row, with its number of levels and of ranked items."""
    n_rows, n_items = values.shape
    levels = np.empty((n_rows, n_items), np.int32)
    n_levels = np.empty(n_rows, np.int32)
    n_ranked = np.empty(n_rows, np.int32)

    def convert(rows: slice) -> None:
        block = np.array(values[rows], dtype=np.float64, order="C")
        results = levels[rows], n_levels[rows], n_ranked[rows]
        if not _level_positions(block, *results):
            # Sort and compare in the caller's own type: float64 merges large integers.
            order = np.argsort(values[rows], axis=1)
            ascending = np.take_along_axis(values[rows], order, axis=1)
            rises = np.ones(order.shape, bool)
            rises[:, 1:] = ascending[:, 1:] > ascending[:, :-1]
            _level_sorted(block, np.ascontiguousarray(order), rises, *results)

    map_threads(convert, blocks(n_rows, _BLOCK_CELLS / n_items))
    return levels, n_levels, n_ranked


@jit_if_long(lambda values, *_: 3 * values.size)
def _level_positions(values: Array, levels: Array, n_levels: Array, n_ranked: Array) -> bool:
    """Level whole numbers from 0 to n without sorting; return False on meeting anything else."""
    n_items = values.shape[1]
    level_of = np.zeros(n_items + 1, np.int32)
    for row in range(len(values)):
        level_of[:] = 0
        ranked = 0
        for item in range(n_items):
            value = values[row, item]
            if not np.isnan(value):
                if value < 0 or value > n_items or value != np.int32(value):
                    return False
                level_of[np.uint32(value)] = 1
                ranked += 1
        level = 0
        for position in range(n_items + 1):
            level += level_of[position]
            level_of[position] = level
        for item in range(n_items):
            value = values[row, item]
            levels[row, item] = 0 if np.isnan(value) else level_of[np.uint32(value)]
        n_levels[row] = level
        n_ranked[row] = ranked
    return True


@jit_if_long(lambda values, *_: 2 * values.size)
def _level_sorted(
    values: Array, order: Array, rises: Array, levels: Array, n_levels: Array, n_ranked: Array
) -> None:
    for row in range(len(values)):
        level = ranked = 0
        for position in range(values.shape[1]):
            item = order[row, position]
            if np.isnan(values[row, item]):
                levels[row, item] = 0
            else:
                level += rises[row, position]
                levels[row, item] = level
                ranked += 1
        n_levels[row] = level
        n_ranked[row] = ranked


@jit_if_long(lambda levels, *_: 4 * levels.size)
def fill_spans(levels: Array, order: Array, start: Array, size: Array) -> None:
    """Counting sort: the items best first, and the positions that each item's tie covers."""
    n_items = levels.shape[1]
    count = np.zeros(n_items + 1, np.int32)
    first = np.zeros(n_items + 1, np.int32)
    for row in range(len(levels)):
        count[:] = 0
        for item in range(n_items):
            count[np.uint32(levels[row, item])] += 1
        position = 0
        for level in range(1, n_items + 1):
            first[np.uint32(level)] = position
            position += count[np.uint32(level)]
        first[0] = position
        for item in range(n_items):
            own = np.uint32(levels[row, item])
            start[row, item], size[row, item] = first[own], count[own]
        for item in range(n_items):
            own = np.uint32(levels[row, item])
            order[row, np.uint32(first[own])] = item
            first[own] += 1
