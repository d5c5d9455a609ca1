"""Checked rankings that store only the items which each row lists."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_ITEMS, check_array_size, check_item_count
from permlearn._runtime.options import check_choice
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.rankings._names import check_width, match_names, name_array


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Rows end to end, as in a CSR matrix. An *entry* is one item in one row."""

    indptr: Array  #: int64: where each row's entries begin, and where the last row's end
    indices: Array  #: int32: each entry's item, best first, and within a tie in column order
    levels: Array  #: int32: each entry's dense rank, from 1
    tied_last: Array  #: for each row, whether its unlisted items tie last, or are unknown
    item_names: Array  #: objects, or column numbers where there are no names
    #: For matches: whether each row stores its second side first. Home ground needs to know.
    swapped: Array | None = None

    @classmethod
    def from_entries(
        cls,
        rows: Array,
        items: Array,
        values: Array,
        n_rows: int,
        item_names: Array,
        unranked: str = "unknown",
    ) -> "SparseTable":
        """From row and item numbers in any order. A smaller value is better, and NaN unlisted."""
        is_last = check_choice("unranked", unranked, ("unknown", "last")) == "last"
        n_items = len(item_names)
        check_item_count(n_items, MAX_ITEMS, "A ranking", "Keep the items that matter.")
        if (unlisted := np.isnan(values)).any():
            rows = rows[~unlisted]
            items = items[~unlisted]
            values = values[~unlisted]
        cells = rows.astype(np.int64) * n_items + items
        order = np.argsort(cells, kind="stable")
        if len(twice := order[1:][np.diff(cells[order]) == 0]):
            item = item_names.tolist()[items[twice[0]]]
            raise InputError(
                f"Row {rows[twice[0]]} lists item {item!r} twice.", "Keep one of them."
            )
        order = order[np.lexsort((values[order], rows[order]))]
        lengths = np.bincount(rows, minlength=n_rows)
        indptr = np.append(0, lengths.cumsum())
        values = values[order]
        rises = np.append(0, np.cumsum(values[1:] != values[:-1]))
        levels = rises[: len(order)] - rises[np.repeat(indptr[:-1], lengths)] + 1
        indices = items[order].astype(np.int32)
        tied_last = np.full(n_rows, is_last)
        return cls(indptr, indices, levels.astype(np.int32), tied_last, item_names)

    def __len__(self) -> int:
        return len(self.tied_last)

    def __getitem__(self, rows: slice | Array) -> "SparseTable":
        first = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - first
        indptr = np.append(0, lengths.cumsum())
        at = np.repeat(first - indptr[:-1], lengths) + np.arange(indptr[-1])
        tied_last = np.array(self.tied_last[rows])
        swapped = None if self.swapped is None else self.swapped[rows]
        return SparseTable(
            indptr, self.indices[at], self.levels[at], tied_last, self.item_names, swapped
        )

    @property
    def n_items(self) -> int:
        return len(self.item_names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_items

    @cached_property
    def names(self) -> tuple[Hashable, ...] | None:
        return tuple(self.item_names) if self.item_names.dtype == object else None

    @property
    def lengths(self) -> Array:
        """How many items each row lists."""
        return np.diff(self.indptr)

    @property
    def entry_rows(self) -> Array:
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def n_ranked(self) -> Array:
        return np.where(self.tied_last, self.n_items, self.lengths)

    @property
    def n_levels(self) -> Array:
        """How many places each row has, counting a tie as one."""
        lengths = self.lengths
        listed = np.append(0, self.levels)[self.indptr[1:]] * (lengths > 0)
        return listed + (self.tied_last & (lengths < self.n_items))

    @property
    def tied(self) -> Array:
        """Which rows hold a tie."""
        return self.n_levels < self.n_ranked

    @property
    def gapped(self) -> Array:
        """Which rows leave an item unranked."""
        return self.n_ranked < self.n_items

    @cached_property
    def spans(self) -> tuple[Array, Array]:
        """For each entry, the first position of its tie, from 0, and how many items share it."""
        row_starts = np.repeat(self.indptr[:-1], self.lengths)
        opens = np.diff(self.levels, prepend=0) != 0
        opens[row_starts] = True
        first = np.flatnonzero(opens)
        sizes = np.diff(first, append=len(opens)).astype(np.int32)
        return (np.repeat(first, sizes) - row_starts).astype(np.int32), np.repeat(sizes, sizes)

    def by_length(self, most: float = np.inf, power: int = 1) -> Iterator[tuple[Array, Array]]:
        """Rows of one length k, and their entries as a (rows, k) array; empty rows are left out.

        A batch holds about ``most / k**power`` rows.
        """
        lengths = self.lengths
        order = np.argsort(lengths, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            if len(rows) and (length := int(lengths[rows[0]])):
                for part in blocks(len(rows), min(len(rows), most / length**power)):
                    yield rows[part], self.indptr[rows[part], None] + np.arange(length)

    def to_levels(self) -> Array:
        """A column for every item, with 0 where it is unranked."""
        way_out = "This method needs a column for every item: use fewer rows or items."
        check_array_size(self.shape, "A dense table of ranks", way_out)
        levels = np.zeros(self.shape, np.int32)
        levels[self.tied_last] = self.n_levels[self.tied_last, None]
        levels[self.entry_rows, self.indices] = self.levels
        return levels

    def align(self, names: Sequence[Hashable] | None, n_items: int) -> "SparseTable":
        """Number the items as in ``names``, which may hold more: no row lists those."""
        if names is None or self.names is None:
            check_width(self.n_items, n_items)
            return self
        if tuple(names) == self.names:
            return self
        own = set(self.names)
        columns = match_names([*self.names, *(name for name in names if name not in own)], names)
        items = np.argsort(columns)[self.indices].astype(np.int32)
        order = np.lexsort((items, self.levels, self.entry_rows))
        swapped = None if self.swapped is None else self.swapped ^ (order[::2] % 2 == 1)
        return replace(
            self, indices=items[order], item_names=name_array(names, n_items), swapped=swapped
        )

    def align_fitted(self, item_names: Array) -> "SparseTable":
        """Align to an estimator's ``item_names_``, which are names only if they are objects."""
        if item_names is self.item_names:
            return self
        return self.align(list(item_names) if item_names.dtype == object else None, len(item_names))
