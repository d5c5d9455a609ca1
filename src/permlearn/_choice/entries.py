"""Rankings as entries, and the simpler rows that some variants of the model read them as."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings, SparseTable

_SHORT_TIE = 12


@dataclass(frozen=True, eq=False)
class Entries:
    """Some rows, and where they stand in the whole table, by which terms look up features."""

    table: SparseTable
    rows: Array  #: for each row, the row of the whole table that it comes from
    numbers: Array  #: the same for each entry
    shares: Array  #: for each row, its share of that row's weight

    @classmethod
    def from_rows(cls, whole: Rankings | SparseTable, rows: slice) -> "Entries":
        table = to_entries(whole if rows.stop - rows.start == len(whole) else whole[rows])
        first = whole.indptr[rows.start] if isinstance(whole, SparseTable) else 0
        numbers = np.arange(first, first + len(table.indices))
        return cls(table, np.arange(rows.start, rows.stop), numbers, np.ones(len(table)))

    @cached_property
    def entry_rows(self) -> Array:
        return self.table.entry_rows

    def take(self, rows: Array) -> "Entries":
        numbers = self.numbers[entries_of(self.table, rows)]
        return Entries(self.table[rows], self.rows[rows], numbers, self.shares[rows])

    def split_draws(self) -> "Entries":
        """Make each draw half a win for each side."""
        table, rows, entries = split_draws(self.table)
        shares = self.shares * (1 - find_draws(self.table) / 2)
        return Entries(table, self.rows[rows], self.numbers[entries], shares[rows])

    def break_into_pairs(self, are_lists: bool) -> "Entries":
        """A row for each two entries of a row, unless both are in the last tie of a top-k list."""
        table = self.table
        rows = [np.zeros(0, np.int64)]
        entries = [np.zeros((0, 2), np.int64)]
        for alike, cells in table.by_length():
            pairs = cells[:, np.transpose(np.triu_indices(cells.shape[1], 1))]
            is_last = table.levels[pairs[:, :, 0]] == table.levels[cells[:, -1:]]
            is_kept = ~(is_last & are_lists) | (cells.shape[1] == 2)
            rows.append(alike.repeat(is_kept.sum(axis=1)))
            entries.append(pairs[is_kept])
        origins, sides = np.concatenate(rows), np.concatenate(entries)
        levels = np.ones(sides.shape, np.int32)
        levels[:, 1] += table.levels[sides[:, 1]] > table.levels[sides[:, 0]]
        broken = SparseTable(
            2 * np.arange(len(sides) + 1),
            table.indices[sides.ravel()],
            levels.ravel(),
            np.zeros(len(sides), bool),
            table.item_names,
        )
        shares = (self.shares * pair_shares(table))[origins]
        return Entries(broken, self.rows[origins], self.numbers[sides.ravel()], shares)


def entries_of(table: SparseTable, rows: Array) -> Array:
    """The numbers that the entries of ``table[rows]`` have in the table."""
    lengths = table.lengths[rows]
    shifts = table.indptr[rows] - (lengths.cumsum() - lengths)
    return np.repeat(shifts, lengths) + np.arange(lengths.sum())


def pair_shares(table: SparseTable) -> Array:
    """The weight of each pair of a row, under which its pairs claim no more than the row knows.

    Among k equal items, one item's wins have the variance ``(k² - 1) / 12``. As independent games
    they would have ``(k - 1) / 4``, and the ratio of the two is the weight.
    """
    return 3 / (table.lengths + 1.0)


def to_entries(table: Rankings | SparseTable) -> SparseTable:
    """The rows as entries. A dense table lists all that it ranks, a last tie too."""
    if isinstance(table, SparseTable):
        return table
    items = table.spans.order
    places = np.arange(1, table.n_items + 1, dtype=np.int32)
    levels = np.tile(places, (len(table), 1))
    levels[table.tied] = np.take_along_axis(table.levels[table.tied], items[table.tied], axis=1)
    if table.gapped.any():
        is_listed = places <= table.n_ranked[:, None]
        items = items[is_listed]
        levels = levels[is_listed]
    indptr = np.append(0, table.n_ranked.cumsum())
    tied_last = np.zeros(len(table), bool)
    return SparseTable(indptr, items.ravel(), levels.ravel(), tied_last, table.item_names)


def list_ranked(table: Rankings | SparseTable) -> SparseTable:
    """The rows as entries, among which are the items that a top-k list ties last."""
    if isinstance(table, SparseTable) and table.tied_last.any():
        table = Rankings.from_sparse(table)
    return to_entries(table)


def count_long_ties(table: SparseTable) -> Array:
    """How many entries of each row tie last, or 0 where they are few enough to take in pairs."""
    if table.lengths.max() <= _SHORT_TIE:
        return np.zeros(len(table), np.int64)
    rows = table.entry_rows
    counts = np.bincount(rows[table.levels == table.n_levels[rows]], minlength=len(table))
    return counts * (counts > _SHORT_TIE)


def find_draws(table: Rankings | SparseTable) -> Array:
    """Which rows are two items that tie."""
    return (table.n_ranked == 2) & (table.n_levels == 1)


def split_draws(table: SparseTable) -> tuple[SparseTable, Array, Array]:
    """Make each draw a win for each side. Also gives the old number of each new row and entry."""
    draws = np.flatnonzero(find_draws(table))
    first = table.indptr[draws]
    rows = np.append(np.arange(len(table)), draws)
    entries = np.append(np.arange(len(table.levels)), np.column_stack([first + 1, first]))
    levels = np.append(table.levels, np.tile(np.array([1, 2], np.int32), len(draws)))
    levels[first + 1] = 2
    split = replace(
        table,
        indptr=np.append(table.indptr, len(table.levels) + 2 * np.arange(1, len(draws) + 1)),
        indices=table.indices[entries],
        levels=levels,
        tied_last=table.tied_last[rows],
        swapped=None,
    )
    return split, rows, entries
