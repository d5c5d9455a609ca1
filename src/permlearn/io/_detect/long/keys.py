"""Find the ways in which a table could have a line for each id and item, from its shape.

An id and an item are together a key. Positions or choices show which part of the key is the id,
since each ranking has one winner. Measurements cannot, so there the headers or the user must.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.io._detect import words
from permlearn.io._detect.ranks import NEARLY_ALL
from permlearn.io._table.cells import is_date
from permlearn.io._table.columns import Column, Table, without
from permlearn.io._table.keys import (
    Sampler,
    are_aliases,
    are_replicated,
    n_combinations,
    number_lines,
)
from permlearn.io._table.picks import is_choice, read_marks

_MOST_KEY_COLUMNS = 10
_MOST_ID_COLUMNS = 4
# A ranking of one line, or an item that is met once, is no evidence of a long table.
_LEAST_MEAN_SIZE = 1.5
# A few lines may repeat a key by mistake. Reading then names them.
_FEW_REPEATS = 0.03
# Voters repeat names more often than that.
_BALLOT_REPEATS = 0.25
#: The share of all ids and items that have a line, in a table that was designed to cross them.
DENSE = 0.5


class Key(NamedTuple):
    """The columns that tell a long table's lines apart."""

    ids: Sequence[Column]
    item: Column | None  #: None where the alternatives have no names
    density: float = 1.0  #: the share of all ids and items that have a line

    @property
    def names_item(self) -> bool:
        return self.item is not None and _names_item(self.item)

    def shares_item(self, other: "Key") -> bool:
        if self.item is None or other.item is None:
            return self.item is other.item
        return are_aliases(self.item, other.item)


class KeySearch:
    """``ids`` and ``item`` are the parts of the key that are already known."""

    def __init__(
        self, table: Table, free: list[Column], ids: Sequence[Column], item: Column | None
    ) -> None:
        self._n_lines = len(table)
        self._free = without(free, *ids, item)
        self._ids = ids
        self._item = item
        self._sampler = Sampler()

    def by_winners(self, value: Column) -> list[Key]:
        """The keys under which each id has one chosen line, or one first place; likeliest first."""
        is_winner = _find_winners(value)
        least_fit = NEARLY_ALL if is_choice(value) else 0.7
        for id_sets in self._id_sets(value):
            fits = [(self._share_with_one_winner(ids, is_winner), ids) for ids in id_sets]
            best_fit = max([least_fit, *(fit for fit, _ in fits)])
            best = [ids for fit, ids in fits if fit >= best_fit]
            if not (is_choice(value) or words.names_positions(value.words)):
                # With no header to say so, numbers are positions only if they seldom tie.
                best = [ids for ids in best if self._sampler.share_of_repeats([*ids, value]) < 0.1]
            if keys := [key for ids in best for key in self._with_items(ids, value)]:
                return sorted(keys, key=_preference)
        return []

    def by_crossing(self, value: Column) -> list[Key]:
        """The keys in which the items recur under many ids; likeliest first."""
        keys = []
        for columns in self._minimal_keys:
            for item in [self._item] if self._item else without(columns, *self._ids):
                if value not in columns and (key := self._crossed(without(columns, item), item)):
                    keys.append(key)
        return sorted(keys or self._without_crossing(value), key=_preference)

    def _without_crossing(self, value: Column) -> list[Key]:
        """Where only the headers can tell: each query has new items, or each plot is repeated."""
        items = [self._item] if self._item else filter(_names_item, without(self._free, value))
        occasions = [[column] for column in self._recurring if names_occasion(column)]
        keys = []
        for item, ids in product(items, [self._ids] if self._ids else occasions):
            is_query = words.names_judges(ids[0].words) or ids[0].words.startswith("q")
            repeats = self._sampler.share_of_repeats([*ids, item])
            if (is_query and repeats <= _FEW_REPEATS) or are_replicated([*ids, item]):
                keys.append(Key(ids, item, density=0.0))
        return keys

    @cached_property
    def _recurring(self) -> list[Column]:
        """The columns that could be part of a key, as their values recur."""
        labelling = sorted(filter(_holds_labels, self._free), key=_is_unnamed_number)
        most_labels = self._n_lines / _LEAST_MEAN_SIZE
        found = [c for c in labelling[: 3 * _MOST_KEY_COLUMNS] if 1 < c.n_labels <= most_labels]
        kept = set(found[:_MOST_KEY_COLUMNS])
        return [column for column in self._free if column in kept]

    def _id_sets(self, value: Column) -> Iterator[list[Sequence[Column]]]:
        """The sets of columns that could be the id, in batches of one size, smallest first."""
        if self._ids:
            yield [self._ids]
            return
        for size in range(1, _MOST_ID_COLUMNS):
            yield list(combinations(without(self._recurring, value), size))

    def _share_with_one_winner(self, ids: Sequence[Column], is_winner: Array) -> float:
        if n_combinations(ids) < np.count_nonzero(is_winner) / 2:
            return 0.0
        lines = self._sampler.lines(ids)
        n_winners = np.bincount(number_lines(ids, lines), is_winner[lines])
        if len(lines) < _LEAST_MEAN_SIZE * len(n_winners):
            return 0.0
        return round(float(np.mean(n_winners == 1)), 2)

    def _with_items(self, ids: Sequence[Column], value: Column) -> list[Key]:
        if self._item:
            return [Key(ids, self._item)]
        n_ids = number_lines(ids).max() + 1
        keys = []
        for item in filter(_could_be_item, without(self._free, *ids, value)):
            if names_occasion(item):
                continue
            key = Key(ids, item, self._n_lines / (n_ids * item.n_labels))
            is_name = key.names_item or not item.holds_numbers
            allowed = _BALLOT_REPEATS if is_name and not is_choice(value) else _FEW_REPEATS
            is_likely = is_name or key.density >= DENSE or _is_id(item)
            if is_likely and self._sampler.share_of_repeats([*ids, item]) <= allowed:
                keys.append(key)
        return keys or ([Key(ids, None)] if is_choice(value) else [])

    @cached_property
    def _minimal_keys(self) -> list[list[Column]]:
        """With the known columns, the sets that are a key and would be none without any one."""
        known = [*self._ids, *filter(None, [self._item])]
        most_added = 1 if self._ids else _MOST_ID_COLUMNS + 1 - len(known)
        found: list[list[Column]] = []
        for size in range(1, most_added + 1):
            for added in combinations(self._recurring, size):
                columns = [*known, *added]
                if len(columns) < 2 or any(set(key) <= set(columns) for key in found):
                    continue
                is_possible = n_combinations(columns) >= NEARLY_ALL * self._n_lines
                if is_possible and self._sampler.share_of_repeats(columns) <= _FEW_REPEATS:
                    found.append(columns)
        return found

    def _crossed(self, ids: list[Column], item: Column) -> Key | None:
        if not (item is self._item or _could_be_item(item)):
            return None
        lines = self._sampler.lines(ids)
        mean_size = len(lines) / (number_lines(ids, lines).max() + 1)
        key = Key(ids, item, mean_size / item.n_labels)
        is_named = key.names_item or item is self._item or any(map(names_occasion, ids))
        is_likely = key.density >= DENSE or (is_named and not _is_unnamed_number(item))
        return key if mean_size >= _LEAST_MEAN_SIZE and is_likely else None


def names_occasion(column: Column) -> bool:
    return bool(words.names_occasions(column.words) or words.names_replicates(column.words))


def _names_item(column: Column) -> bool:
    return bool(words.names_items(column.words))


def _find_winners(value: Column) -> Array:
    if is_choice(value):
        return read_marks(value).values == 1
    positions = value.results.values
    counts_from_zero = (positions == 0).any()
    return (positions == 0) if counts_from_zero else (positions >= 1) & (positions < 2)


def _holds_labels(column: Column) -> bool:
    """Names, whole numbers or the few levels of a dose, and so no measurements."""
    if not column.examples:
        return False
    if not column.holds_numbers:
        return True
    if words.likely_direction(column.name) is not None:
        return False
    numbers = column.example_numbers
    return not (numbers % 1).any() or len(set(numbers)) <= min(12, len(numbers) / 4)


def _could_be_item(column: Column) -> bool:
    is_other = words.names_replicates(column.words) or words.names_positions(column.words)
    if is_other or words.names_status(column.words) or column.words.startswith("unnamed"):
        return False
    if not _holds_labels(column) or is_date(column.examples[0]):
        return False
    if column.holds_numbers and (column.example_numbers % 1).any():
        return False
    return _names_item(column) or not is_choice(column)


def _is_id(column: Column) -> bool:
    return bool(words.names_ids(column.words))


def _is_unnamed_number(column: Column) -> bool:
    is_named = words.names_items(column.words) or names_occasion(column) or _is_id(column)
    return column.holds_numbers and not is_named


def _preference(key: Key) -> tuple[float, ...]:
    """Sorts the likeliest key first: by its headers, then by its shape."""
    # A ranking's lines usually stand together.
    n_breaks = np.count_nonzero(np.diff(number_lines(key.ids, slice(1000))))
    return (
        not key.names_item,
        key.item is not None and names_occasion(key.item),
        # A horse's number is its place in one race's list, and its id is its own.
        key.item is not None and key.item.words.endswith((" no", " number")),
        sum(not (names_occasion(column) or _is_id(column)) for column in key.ids) > 0,
        sum(map(_is_unnamed_number, key.ids)) > 1,
        -round(key.density, 1),
        len(key.ids),
        key.item is None or key.item.holds_numbers,
        int(n_breaks),
        any(is_date(column.examples[0]) for column in key.ids if column.examples),
    )
