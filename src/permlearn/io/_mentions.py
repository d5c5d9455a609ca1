"""Rankings written as names: gather the mentions of items into a table of ranks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing
from permlearn._runtime.threads import blocks, map_threads
from permlearn.io._cells import fold
from permlearn.io._sheet import Column, Sheet
from permlearn.rankings import natural_key


class Mentions(NamedTuple):
    """Row ``rows[k]`` puts ``names[codes[k]]`` at level ``levels[k]``, which counts from 1."""

    rows: Array
    codes: Array
    levels: Array
    names: list[str]

    def expand(self, parts: Sequence[Sequence[str]]) -> "Mentions":
        """Replace each name by any number of names, all at its level."""
        codes, names = pd.factorize(
            np.array([name for part in parts for name in part], dtype=object)
        )
        sizes = np.array([len(part) for part in parts], dtype=np.int64)
        if (sizes <= 1).all():
            lookup = np.full(len(parts), -1, narrowest(len(names)))
            lookup[sizes == 1] = codes
            codes = look_up(lookup, self.codes)
            kept = slice(None) if codes.min(initial=0) >= 0 else codes >= 0
            return Mentions(self.rows[kept], codes[kept], self.levels[kept], names.tolist())
        counts = sizes[self.codes]
        offsets = (np.cumsum(sizes) - sizes)[self.codes] - (np.cumsum(counts) - counts)
        codes = codes[np.repeat(offsets, counts) + np.arange(counts.sum())]
        return Mentions(self.rows.repeat(counts), codes, self.levels.repeat(counts), names.tolist())


def narrowest(largest: int) -> np.dtype:
    """The smallest signed type for numbers up to this one. There are millions of mentions."""
    return np.min_scalar_type(-largest - 1)


def look_up(table: Array, codes: Array) -> Array:
    """``table[codes]``, on threads."""
    found = np.empty(len(codes), table.dtype)
    map_threads(lambda at: np.take(table, codes[at], out=found[at]), blocks(len(codes), 2**17))
    return found


def _unify_spellings(sheet: Sheet, mentions: Mentions) -> Mentions:
    """Typings that differ in case or spacing are one item, unless rows rank them side by side."""
    groups = defaultdict(list)
    for code, name in enumerate(mentions.names):
        groups[fold(name)].append(code)
    declared = {fold(item): item for item in sheet.items or ()}
    names, exact = list(mentions.names), set(sheet.items or ())
    for key, codes in groups.items():
        spelling = declared.get(key, names[codes[0]])
        if len(codes) > 1 and not declared:
            rows = [mentions.rows[mentions.codes == code] for code in codes]
            together = sum(map(len, rows)) - len(np.unique(np.concatenate(rows)))
            if together > 1 and together >= max(map(len, rows)) / 2:
                continue
            spelling = names[codes[np.argmax([len(own) for own in rows])]]
            sheet.notes.append(f"{listing(names[code] for code in codes)} were read as one item.")
        for code in codes:
            names[code] = names[code] if names[code] in exact else spelling
    return mentions if names == mentions.names else mentions.expand([[name] for name in names])


def tabulate(
    sheet: Sheet,
    mentions: Mentions,
    column_at: Callable[[int], Column],
    n_rows: int | None = None,
    source_rows: Array | None = None,
) -> pd.DataFrame:
    """A table of levels. ``source_rows`` says where each mention is, if not in its own row."""
    mentions = _unify_spellings(sheet, mentions)
    items = sheet.items or sorted(mentions.names, key=natural_key)
    if not items:
        raise ValueError("The rankings name no items. Choose other columns with ranking=.")
    shape = (len(sheet) if n_rows is None else n_rows, len(items))
    check_array_size(shape, "A table of ranks", "Check that ranking= names the right column.")
    place = {item: number for number, item in enumerate(items)}
    columns = np.array([place.get(name, -1) for name in mentions.names], np.int64)
    levels = np.zeros(shape, narrowest(int(mentions.levels.max(initial=0))))
    counts = np.zeros(len(items), np.int64)
    at = _scatter(mentions.rows, mentions.codes, mentions.levels, columns, levels, counts)
    if at >= 0:
        row = (mentions.rows if source_rows is None else source_rows)[at]
        fault = (
            "is not declared. Add it to the header"
            if columns[mentions.codes[at]] < 0
            else "is listed twice. Keep one"
        )
        name = mentions.names[mentions.codes[at]]
        raise ValueError(
            f"{sheet.at(row, column_at(int(mentions.levels[at])))}: item {name!r} {fault}."
        )
    common = counts >= 0.8 * shape[0]
    if shape[0] >= 5 and common.sum() > 1 and (common | (counts == 1)).all() and not common.all():
        rare = [item for item, count in zip(items, counts, strict=True) if count == 1]
        sheet.notes.append(f"Only one row names {listing(rare)}. Check for a typing mistake.")
    elif len(ending := np.flatnonzero(levels[-1])) == 1 and counts[ending[0]] == 1 < counts.max():
        sheet.notes.append(
            f"Only the last row names {items[ending[0]]!r}. If that is a remark, remove it."
        )
    values = levels if counts.min() == shape[0] else np.where(levels > 0, levels, np.nan)
    return pd.DataFrame(values, columns=items, copy=False)


@jit
def _scatter(
    rows: Array, codes: Array, levels: Array, columns: Array, table: Array, counts: Array
) -> int:
    """Fill the table. Return the first mention that has no column or is a repeat, or else -1."""
    for at in range(len(rows)):
        column = columns[codes[at]]
        if column < 0 or table[rows[at], column]:
            return at
        table[rows[at], column] = levels[at]
        counts[column] += 1
    return -1
