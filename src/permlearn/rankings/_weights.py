"""Row weights, and merging equal rows into one weighted row."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_if_long
from permlearn.exceptions import InputError
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._table import Rankings

Checked = TypeVar("Checked", Rankings, SparseTable)


def check_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> Array:
    """One finite, non-negative float a row, in a new array; ones by default."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.ma.array(sample_weight, np.float64, copy=True).filled(np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, one a row.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"{name} has shape {weights.shape}; give one number a row, {n_rows}.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{name} is {weights[row]} in row {row}.", "Use finite weights of 0 or more."
        )
    if not weights.any():
        raise InputError(
            f"{name} is zero in every row.", "Give at least one row a positive weight."
        )
    return weights


def effective_size(weights: Array) -> float:
    """How many equal rows would estimate a mean as well (Kish)."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / (shares @ shares))


def sample_rows(weights: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most so many rows, with weights that keep every share right (priority sampling).

    Heavy rows are always kept. The lighter ones that are drawn weigh at most 1.
    """
    used = np.flatnonzero(weights)
    if len(used) <= most:
        return used, weights[used]
    priorities = weights[used] / (1 - rng.random(len(used)))
    order = np.argpartition(-priorities, most)
    rows = np.sort(used[order[:most]])
    threshold = priorities[order[most]]
    return rows, np.maximum(weights[rows], threshold) / max(threshold, 1)


def group_rows(rows: Array) -> tuple[Array, Array]:
    """Find equal rows in linear time: each group's first row, and each row's group."""
    if rows.dtype.kind == "f":
        rows = rows + 0.0  # -0.0 and 0.0 differ in their bits alone.
    return _group_words(np.ascontiguousarray(rows).view(np.int32))


def merge_rows(table: Checked, weights: Array) -> tuple[Checked, Array]:
    """The distinct rankings that have weight, and the total weight of each."""
    first, group = find_equal_rows(table)
    totals = np.bincount(group, weights)
    return table[first[totals > 0]], totals[totals > 0]


def find_equal_rows(table: Rankings | SparseTable) -> tuple[Array, Array]:
    """The first row of each distinct ranking, and the number of each row's ranking."""
    return _group_sparse(table) if isinstance(table, SparseTable) else group_rows(table.levels)


def number_keys(keys: Array) -> tuple[Array, Array]:
    """The same for whole numbers."""
    size = len(keys)
    if not size or keys.min() < 0 or keys.max() >= 2 * size:
        # Without a hint, pandas makes room for all to differ, and misses the processor's cache.
        keys = pd.factorize(keys, size_hint=1024)[0]
    places = np.full(int(keys.max(initial=0)) + 1, size)
    np.minimum.at(places, keys, np.arange(size))
    first = np.sort(places[places < size])
    places[keys[first]] = np.arange(len(first))
    return first, places.take(keys)


def _group_sparse(table: SparseTable) -> tuple[Array, Array]:
    if (table.lengths == 2).all() and not table.tied_last.any():  # A pair fits in one number.
        keys = table.indices[::2].astype(np.int64)
        keys *= table.n_items
        keys += table.indices[1::2]
        keys *= 2
        keys += table.levels[1::2]
        return number_keys(keys)
    leader = table.tied_last - 2  # What the empty rows keep.
    for rows, entries in table.by_length():
        words = table.indices[entries], table.levels[entries], table.tied_last[rows]
        first, group = group_rows(np.column_stack(words))
        leader[rows] = rows[first][group]
    return group_rows(leader[:, None])


@jit_if_long(lambda words: words.size + 2 * len(words))
def _group_words(words: Array) -> tuple[Array, Array]:
    n_rows, width = words.shape
    n_slots = 2
    while n_slots < 2 * n_rows:
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int64)
    first = np.empty(n_rows, np.int64)
    digests = np.empty(n_rows, np.int64)
    group = np.empty(n_rows, np.int64)
    n_groups = 0
    for row in range(n_rows):
        digest = np.int64(0)
        for column in range(width):
            digest = (digest ^ words[row, column]) * 0x2545F4914F6CDD1D
            digest ^= digest >> 29
        slot = digest & (n_slots - 1)
        while slots[slot] >= 0:
            if digests[slots[slot]] == digest:
                other = first[slots[slot]]
                column = 0
                while column < width and words[row, column] == words[other, column]:
                    column += 1
                if column == width:
                    break
            slot = (slot + 1) & (n_slots - 1)
        if slots[slot] < 0:
            slots[slot] = n_groups
            first[n_groups] = row
            digests[n_groups] = digest
            n_groups += 1
        group[row] = slots[slot]
    return first[:n_groups], group
