"""What the layouts that write names share: gather the mentions of items into rankings."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.directions import Direction
from permlearn.io._detect.roles import Entries
from permlearn.io._table.cells import fold, is_ballot_mark
from permlearn.io._table.columns import Column, Table
from permlearn.rankings import (
    Rankings,
    SparseTable,
    check_names,
    check_rankings,
    name_array,
    natural_key,
)

# A code for an item, which a column with gaps may have turned into a float.
_CODE = re.compile(r"([0-9]+(\.0+)?)?")


class Parsed(NamedTuple):
    """What a layout makes of a table."""

    ranks: Rankings | SparseTable
    table: Table  #: a row for each ranking, with the columns that may be features
    counts: Array | float = 1.0  #: how many rankings each row stands for
    values: Array | None = None  #: the numbers behind dense ranks, lower when better
    higher_is_better: Direction | None = None  #: the direction of the values, if they are scores
    entries: Entries | None = None


class Mentions(NamedTuple):
    """Row ``rows[k]`` puts ``names[codes[k]]`` at level ``levels[k]``, which counts from 1."""

    rows: Array
    codes: Array
    levels: Array
    names: list[str]

    @classmethod
    def from_columns(cls, columns: Sequence[Column], levels: Any) -> "Mentions":
        """Each cell is a mention at its column's level. A name may repeat, or be blank."""
        names: list[str] = []
        codes = np.empty((len(columns), len(columns[0].cells)), np.int32)
        for target, (own, texts) in zip(codes, (c.coded for c in columns), strict=True):
            target[:] = np.arange(len(names), len(names) + len(texts), dtype=np.int32)[own]
            names += texts
        if all(_CODE.fullmatch(name) or is_ballot_mark(fold(name)) for name in names):
            names = [name.partition(".")[0] for name in names]
        n_rows = codes.shape[1]
        rows = np.arange(n_rows, dtype=np.int32).repeat(len(columns))
        return cls(rows, codes.T.ravel(), np.tile(np.array(levels, np.int32), n_rows), names)

    def expand(self, parts: Sequence[Sequence[str]]) -> "Mentions":
        """Replace each name by any number of names, all at its level."""
        codes, names = pd.factorize(np.array([name for part in parts for name in part], object))
        sizes = np.array([len(part) for part in parts], dtype=np.int32)
        if sizes.max(initial=0) <= 1:  # The usual case needs no array of offsets.
            lookup = np.full(len(parts), -1, np.int32)
            lookup[sizes == 1] = codes
            codes = lookup[self.codes]
            kept = slice(None) if codes.min(initial=0) >= 0 else codes >= 0
            return Mentions(self.rows[kept], codes[kept], self.levels[kept], names.tolist())
        counts = sizes[self.codes]
        at = (np.cumsum(sizes) - sizes)[self.codes]
        codes = codes[np.repeat(at - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
        return Mentions(self.rows.repeat(counts), codes, self.levels.repeat(counts), names.tolist())


def unify_spellings(table: Table, mentions: Mentions) -> Mentions:
    """Typings that differ in case or spacing are one item, unless rows rank them side by side."""
    groups = defaultdict(list)
    for code, name in enumerate(mentions.names):
        groups[fold(name)].append(code)
    declared = {fold(item): item for item in table.items or ()}
    names = list(mentions.names)
    exact = set(table.items or ())
    for key, codes in groups.items():
        spelling = declared.get(key, names[codes[0]])
        if len(codes) > 1 and not declared:
            uses = [np.flatnonzero(mentions.codes == code) for code in codes]
            rows = [pd.unique(mentions.rows[at]) for at in uses]  # A ballot may repeat a name.
            together = pd.Index(np.concatenate(rows)).duplicated().sum()
            if together > 1 and together >= max(map(len, rows)) / 2:
                continue
            spelling = names[mentions.codes[min(uses, key=lambda at: (-len(at), at[0]))[0]]]
            table.note(f"{listing(names[code] for code in codes)} were read as one item.")
        for code in codes:
            names[code] = names[code] if names[code] in exact else spelling
    return mentions if names == mentions.names else mentions.expand([[name] for name in names])


def tabulate(
    table: Table,
    mentions: Mentions,
    n_rows: int,
    place: Callable[[int, int], str],
    values: Array | None = None,
) -> Parsed:
    """The rankings, which are dense only if the rows list a good share of the items.

    ``place(row, level)`` says where a mention is in the file. With ``values``, a level is a place
    in that array, where lower is better and NaN is unranked.
    """
    mentions = unify_spellings(table, mentions)
    if not table.items:
        mentions = _drop_ballot_marks(table, mentions, values)
    rows, codes, levels, names = mentions
    if not (items := table.items or sorted(names, key=natural_key)):
        raise InputError("The rankings name no items.", advice("Choose others with `ranking=`."))
    item_names = name_array(check_names(items), len(items))
    columns = pd.Index(item_names).get_indexer(names).astype(np.int32)[codes]
    cells: Array = rows * (np.int32 if n_rows * len(items) < 2**31 else np.int64)(len(items))
    cells += columns
    is_dense = len(cells) >= n_rows * len(items) / 4
    if columns.min(initial=0) < 0 or _has_repeats(cells, n_rows * len(items) if is_dense else 0):
        at = np.argmax((columns < 0) | pd.Index(cells).duplicated())
        item = f"{place(rows[at], levels[at])}: item {names[codes[at]]!r}"
        if columns[at] < 0:
            raise InputError(f"{item} is not declared.", "Add it to the header.")
        raise InputError(f"{item} is listed twice.", "Keep one.")
    _note_rare_items(table, items, columns, columns[rows == n_rows - 1], n_rows)
    levels = levels if values is None else values[levels]
    if not is_dense:
        return Parsed(SparseTable.from_entries(rows, columns, levels, n_rows, item_names), table)
    dense = np.full((n_rows, len(items)), np.nan, np.float32 if values is None else float)
    dense.reshape(-1)[cells] = levels
    return Parsed(replace(check_rankings(dense), names=tuple(items)), table, values=dense)


def _has_repeats(cells: Array, n_cells: int) -> bool:
    """By ticking them off, if the number of all cells is given; or else by sorting."""
    if not n_cells:
        return not np.diff(np.sort(cells)).all()
    is_seen = np.zeros(n_cells, bool)
    is_seen[cells] = True
    return bool(np.count_nonzero(is_seen) < len(cells))


def _drop_ballot_marks(table: Table, mentions: Mentions, values: Array | None) -> Mentions:
    """Marks such as ``undervote`` show a cast vote record, where voters also repeat names."""
    marks = [name for name in mentions.names if is_ballot_mark(fold(name))]
    marks += _find_overvotes(mentions.names, bool(marks))
    if not marks:
        return mentions
    table.holds_ballots = True
    parts = [[] if name in marks else [name] for name in mentions.names]
    rows, codes, levels, names = mentions.expand(parts)
    n_marks = len(mentions.rows) - len(rows)
    table.note(f"Passed over {n_marks:,} mark(s) that name no one candidate: {listing(marks)}.")
    return drop_repeats(table, Mentions(rows, codes, levels, names), values)


def _find_overvotes(names: list[str], has_marks: bool) -> list[str]:
    """The cells that join several candidates by a bar or a new line."""
    known = set(names)
    joined = {name: re.split(r"\s*[|\n]\s*", name) for name in names if "|" in name or "\n" in name}
    is_enough = any if has_marks else all
    return [name for name, parts in joined.items() if is_enough(part in known for part in parts)]


def drop_repeats(table: Table, mentions: Mentions, values: Array | None) -> Mentions:
    """Keep the best place of a name that a row lists twice."""
    rows, codes, levels, names = mentions
    order = np.argsort(levels if values is None else values[levels], kind="stable")
    kept = order[~pd.Index((rows * np.int64(len(names)) + codes)[order]).duplicated()]
    if n_repeats := len(rows) - len(kept):
        table.note(f"Passed over {n_repeats:,} repeat(s); a name keeps its first place.")
    return Mentions(rows[kept], codes[kept], levels[kept], names)


def _note_rare_items(
    table: Table, items: list[str], named: Array, last: Array, n_rows: int
) -> None:
    """``named`` is the item of every mention, and ``last`` of those in the last row."""
    parts = blocks(len(named), max(2**18, len(items)))  # Or all would be copied as int64.
    counts = np.sum([np.bincount(named[part], minlength=len(items)) for part in parts], axis=0)
    common = counts >= 0.8 * n_rows
    if n_rows >= 5 and common.sum() > 1 and (common | (counts == 1)).all() and not common.all():
        rare = listing(items[item] for item in np.flatnonzero(counts == 1))
        table.note(f"Only one row names {rare}.", "Check for a typing mistake.")
    elif len(last) == 1 and counts[last[0]] == 1 < counts.max():
        remark = items[last[0]]
        table.note(f"Only the last row names {remark!r}.", "If that is a remark, remove it.")
