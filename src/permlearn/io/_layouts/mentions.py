"""What the layouts that write names share: gather the mentions of items into rankings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing
from permlearn.io._data import advice
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Column, Table
from permlearn.rankings import natural_key


class Mentions(NamedTuple):
    """Row ``rows[k]`` puts ``names[codes[k]]`` at level ``levels[k]``, which counts from 1."""

    rows: Array
    codes: Array
    levels: Array
    names: list[str]

    @classmethod
    def from_columns(cls, columns: Sequence[Column], levels: Sequence[int]) -> "Mentions":
        """Each cell is a mention at its column's level. A name may repeat, or be blank."""
        names: list[str] = []
        codes = np.empty((len(columns[0].cells), len(columns)), np.int32)
        for target, (own, texts) in zip(codes.T, (c.coded for c in columns), strict=True):
            target[:] = np.arange(len(names), len(names) + len(texts))[own]
            names += texts
        rows = np.arange(len(codes), dtype=np.int32).repeat(len(columns))
        return cls(rows, codes.ravel(), np.tile(np.array(levels, np.int32), len(codes)), names)

    def expand(self, parts: Sequence[Sequence[str]]) -> "Mentions":
        """Replace each name by any number of names, all at its level."""
        codes, names = pd.factorize(np.array([name for part in parts for name in part], object))
        sizes = np.array([len(part) for part in parts], dtype=np.int32)
        counts, at = sizes[self.codes], (np.cumsum(sizes) - sizes)[self.codes]
        if (counts == 1).all():
            return self._replace(codes=codes[at], names=names.tolist())
        codes = codes[np.repeat(at - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
        return Mentions(self.rows.repeat(counts), codes, self.levels.repeat(counts), names.tolist())


def _unify_spellings(table: Table, mentions: Mentions) -> Mentions:
    """Typings that differ in case or spacing are one item, unless rows rank them side by side."""
    groups = defaultdict(list)
    for code, name in enumerate(mentions.names):
        groups[fold(name)].append(code)
    declared = {fold(item): item for item in table.items or ()}
    names, exact = list(mentions.names), set(table.items or ())
    for key, codes in groups.items():
        spelling = declared.get(key, names[codes[0]])
        if len(codes) > 1 and not declared:
            uses = [np.flatnonzero(mentions.codes == code) for code in codes]
            together = pd.Index(mentions.rows[np.concatenate(uses)]).duplicated().sum()
            if together > 1 and together >= max(map(len, uses)) / 2:
                continue
            spelling = names[mentions.codes[min(uses, key=lambda at: (-len(at), at[0]))[0]]]
            table.notes.append(f"{listing(names[code] for code in codes)} were read as one item.")
        for code in codes:
            names[code] = names[code] if names[code] in exact else spelling
    return mentions if names == mentions.names else mentions.expand([[name] for name in names])


def tabulate(
    table: Table, mentions: Mentions, n_rows: int, place: Callable[[int, int], str]
) -> pd.DataFrame:
    """A table of levels. ``place(row, level)`` says where a mention is in the file."""
    rows, codes, levels, names = _unify_spellings(table, mentions)
    if not (items := table.items or sorted(names, key=natural_key)):
        raise ValueError("The rankings name no items. " + advice("Choose others with `ranking=`."))
    way_out = advice("Check that `ranking=` names the right column.")
    check_array_size((n_rows, len(items)), "A table of ranks", way_out)
    columns = pd.Index(list(dict.fromkeys(items))).get_indexer(names)[codes]
    values = np.full((n_rows, len(items)), np.nan)
    values[rows, columns] = levels
    if (columns < 0).any() or np.isfinite(values).sum() < len(rows):
        at = np.argmax((columns < 0) | pd.Index(rows * np.int64(len(items)) + columns).duplicated())
        twice, unknown = "is listed twice. Keep one", "is not declared. Add it to the header"
        fault = unknown if columns[at] < 0 else twice
        raise ValueError(f"{place(rows[at], levels[at])}: item {names[codes[at]]!r} {fault}.")
    counts, ending = np.bincount(columns, minlength=len(items)), columns[rows == n_rows - 1]
    common = counts >= 0.8 * n_rows
    if n_rows >= 5 and common.sum() > 1 and (common | (counts == 1)).all() and not common.all():
        rare = listing(items[item] for item in np.flatnonzero(counts == 1))
        table.notes.append(f"Only one row names {rare}. Check for a typing mistake.")
    elif len(ending) == 1 and counts[ending[0]] == 1 < counts.max():
        remark = items[ending[0]]
        table.notes.append(f"Only the last row names {remark!r}. If that is a remark, remove it.")
    return pd.DataFrame(values, columns=items, copy=False)
