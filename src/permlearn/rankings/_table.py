"""Checked rankings: what every public function turns its input into."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.threads import blocks, map_threads
from permlearn.exceptions import InputError
from permlearn.rankings._frames import extract_values
from permlearn.rankings._levels import fill_spans, to_levels
from permlearn.rankings._names import check_width, match_names, name_array
from permlearn.rankings._positions_or_scores import warn_of_scores
from permlearn.rankings._sparse_table import SparseTable

# What a method holds at once for each cell of a dense table: levels, spans, and floats to work in.
_WORKING_BYTES = 64


class Spans(NamedTuple):
    """Where the items of each row stand. Positions count from 0; unranked items come last."""

    order: Array  #: the item at each position, ties in column order
    start: Array  #: for each item, the first position of its tie
    size: Array  #: for each item, how many items share that tie


@dataclass(frozen=True, eq=False)
class Rankings:
    """Rankings as levels (dense ranks from 1, with 0 for unranked), and their item names."""

    levels: Array
    n_levels: Array
    n_ranked: Array
    names: tuple[Hashable, ...] | None = None
    row_numbers: Array | None = None  #: as the user counts the rows, if some have been left out

    @classmethod
    def from_levels(cls, levels: Array) -> "Rankings":
        """For levels that an estimator has kept."""
        return cls(levels, levels.max(axis=1), (levels > 0).sum(axis=1, dtype=np.int32))

    @classmethod
    def from_sparse(cls, table: SparseTable, bytes_a_cell: int = _WORKING_BYTES) -> "Rankings":
        """Refused at once, unless there is also room to work on the table."""
        way_out = "This method needs a column for every item: use fewer rows or items."
        check_array_size(table.shape, "Work on a dense table of ranks", way_out, bytes_a_cell)
        counts = table.n_levels.astype(np.int32), table.n_ranked.astype(np.int32)
        return cls(table.to_levels(), *counts, table.names)

    @classmethod
    def concatenate(cls, tables: Sequence["Rankings"]) -> "Rankings":
        """Stack tables that are already aligned."""
        return cls.from_levels(np.concatenate([table.levels for table in tables]))

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: slice | Array) -> "Rankings":
        levels = np.ascontiguousarray(self.levels[rows])
        return Rankings(levels, self.n_levels[rows], self.n_ranked[rows], self.names)

    @property
    def n_items(self) -> int:
        return self.levels.shape[1]

    @property
    def n_pairs(self) -> int:
        return self.n_items * (self.n_items - 1) // 2

    @property
    def tied(self) -> Array:
        """Which rows hold a tie."""
        return self.n_levels < self.n_ranked

    @property
    def gapped(self) -> Array:
        """Which rows leave an item unranked."""
        return self.n_ranked < self.n_items

    @property
    def item_names(self) -> Array:
        """The names, or the column numbers where there are none."""
        return name_array(self.names, self.n_items)

    @cached_property
    def spans(self) -> Spans:
        spans = Spans(*(np.empty(self.levels.shape, np.int32) for _ in range(3)))
        map_threads(
            lambda rows: fill_spans(self.levels[rows], *(part[rows] for part in spans)),
            blocks(len(self), 2**19 / self.n_items),
        )
        return spans

    def centred(self) -> Array:
        """``(k + 1 - 2r) / (k + 1)`` for an item at mid-rank r of k ranked; 0 if unranked."""
        k = self.n_ranked[:, None].astype(np.float64)
        lead = (k - 2.0 * self.spans.start - self.spans.size) / (k + 1)
        return np.where(self.levels > 0, lead, 0.0)

    def to_ranks(self) -> Array:
        """Dense ranks: integers, or floats with NaN where any item is unranked."""
        has_gaps = self.gapped.any()
        ranks = np.empty(self.levels.shape, np.float64 if has_gaps else np.int64)

        def fill(rows: slice) -> None:
            levels = self.levels[rows]
            ranks[rows] = np.where(levels > 0, levels, np.nan) if has_gaps else levels

        map_threads(fill, blocks(len(self), 2**19 / max(self.n_items, 1)))
        return ranks

    def reorder(self, columns: Array) -> "Rankings":
        """The same rankings with the columns in another order."""
        names = None if self.names is None else tuple(self.names[column] for column in columns)
        levels = np.ascontiguousarray(self.levels[:, columns])
        return Rankings(levels, self.n_levels, self.n_ranked, names)

    def align(self, names: Sequence[Hashable] | None, n_items: int) -> "Rankings":
        """Put the columns in the order of ``names``; without names on both sides, check widths."""
        if names is not None and self.names is not None:
            same = tuple(names) == self.names
            return self if same else self.reorder(match_names(self.names, names))
        check_width(self.n_items, n_items)
        return self

    def align_fitted(self, item_names: Array) -> "Rankings":
        """Align to an estimator's ``item_names_``, which are names only if they are objects."""
        return self.align(list(item_names) if item_names.dtype == object else None, len(item_names))

    def refuse_gaps(self, who: str, way_out: str = "") -> None:
        """Raise ``ValueError`` at the first unranked item."""
        if self.gapped.any():
            row = int(np.argmax(self.gapped))
            item = self.item_names.tolist()[int(np.argmin(self.levels[row]))]
            raise InputError(
                f"{who} needs every item ranked, but row {self._number(row)} leaves item "
                f"{item!r} unranked (NaN).",
                "If unranked means last, use "
                + option("unranked", "last", text="unranked_last")
                + f". {way_out}".rstrip(),
            )

    def refuse_ties(self, who: str, way_out: str) -> None:
        """Raise ``ValueError`` at the first tie."""
        if self.tied.any():
            row = int(np.argmax(self.tied))
            shared = (self[row : row + 1].spans.size[0] > 1) & (self.levels[row] > 0)
            item = self.item_names.tolist()[int(np.argmax(shared))]
            fault = f"{who} takes no ties, but row {self._number(row)} ties item {item!r}."
            raise InputError(f"{fault} {way_out}")

    def _number(self, row: int) -> int:
        return row if self.row_numbers is None else int(self.row_numbers[row])


def check_rankings(
    ranks: Table,
    *,
    directed: bool = False,
    on_scores: Callable[[Array], None] | None = None,
    allow_single: bool = False,
    what: str = "ranks",
) -> Rankings:
    """Validate ranks and reduce them to levels.

    ``directed`` says that the caller's result would be backwards for scores, which earns a warning
    if the values look like scores; ``on_scores`` is shown the values instead, and may refuse them.
    ``allow_single`` takes a 1-D array as one ranking.
    """
    if isinstance(ranks, Rankings):
        return ranks
    if isinstance(entries := getattr(ranks, "_table", ranks), SparseTable) and all(entries.shape):
        return Rankings.from_sparse(entries)
    values, names = extract_values(ranks, what)
    if values.ndim == 1 and allow_single:
        values = values[None, :]
    if values.ndim != 2:
        raise InputError(
            f"Expected a 2D array of {what}, a row a ranking and a column an item, got shape "
            f"{values.shape}.",
            "Reshape your data: a single ranking is [[1, 3, 2]].",
        )
    if len(values) == 0:
        raise InputError(f"The {what} have no rows (shape={values.shape}).", "Pass at least one.")
    if values.shape[1] == 0:
        raise InputError(
            f"The {what} have no items: found 0 feature(s) (shape={values.shape}) while a minimum "
            "of 1 is required."
        )
    check_item_count(values.shape[1], MAX_ITEMS, "A ranking", "Keep the items that matter.")
    check_array_size(values.shape, "A table of ranks", "Use permlearn.distributed.", itemsize=4)
    if values.dtype.kind == "f" and np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0].tolist()
        raise InputError(
            f"Row {row} of the {what} holds inf for item {names[column] if names else column!r}.",
            "Use a finite number, or NaN for an unranked item.",
        )
    if on_scores:
        on_scores(values)
    elif directed:
        warn_of_scores(values)
    return Rankings(*to_levels(values), names)


def check_levels(levels: Array) -> Rankings:
    """For levels from a saved model, which the compiled loops use as indices."""
    table = check_rankings(np.where(levels, levels, np.nan))
    if not np.array_equal(table.levels, levels):
        raise InputError("its stored rankings are not dense ranks")
    return table
