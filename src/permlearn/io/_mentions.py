"""Rankings written as names: gather the mentions of items into a table of ranks."""

import re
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
from permlearn.io._candidates import header_position
from permlearn.io._cells import fold, tidy
from permlearn.io._pieces import count_marks
from permlearn.io._sheet import Column, Sheet
from permlearn.io._tokens import END, tokenise
from permlearn.rankings._names import natural_key

# Private-use characters stand in for escaped marks.
_ESCAPES = {"\\" + mark: chr(0xF8F0 + number) for number, mark in enumerate("\\>=|<;,")}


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
            lookup = np.full(len(parts), -1, _narrowest(len(names)))
            lookup[sizes == 1] = codes
            codes = _look_up(lookup, self.codes)
            kept = slice(None) if codes.min(initial=0) >= 0 else codes >= 0
            return Mentions(self.rows[kept], codes[kept], self.levels[kept], names.tolist())
        counts = sizes[self.codes]
        offsets = (np.cumsum(sizes) - sizes)[self.codes] - (np.cumsum(counts) - counts)
        codes = codes[np.repeat(offsets, counts) + np.arange(counts.sum())]
        return Mentions(self.rows.repeat(counts), codes, self.levels.repeat(counts), names.tolist())


def _narrowest(largest: int) -> np.dtype:
    """The smallest signed type for numbers up to this one. There are millions of mentions."""
    return np.min_scalar_type(-largest - 1)


def _look_up(table: Array, codes: Array) -> Array:
    """``table[codes]``, on threads."""
    found = np.empty(len(codes), table.dtype)
    map_threads(lambda at: np.take(table, codes[at], out=found[at]), blocks(len(codes), 2**17))
    return found


def escape(name: str) -> str:
    return re.sub(r"[\\>=|<;,]", r"\\\g<0>", name)


def from_position_columns(sheet: Sheet, columns: list[Column]) -> pd.DataFrame:
    """The ``orders`` layout. A cell ``a = b`` is a tie."""
    positions = [header_position(column) or 0 for column in columns]
    if not all(positions):
        positions = list(range(1, len(columns) + 1))
    if len(set(positions)) < len(positions):
        raise ValueError(
            "Two columns name the same position. Pick one set of columns with ranking=."
        )
    # Columns of numbers share one second parse as text, so they take turns.
    coded = map_threads(Column.code, columns, 1 if any(c.is_numeric for c in columns) else None)
    texts = [text for _, own in coded for text in own]
    codes, first = np.empty((len(columns), len(sheet)), _narrowest(len(texts))), 0
    for target, (places, own) in zip(codes, coded, strict=True):
        target[:] = _look_up(np.arange(first, first + len(own), dtype=codes.dtype), places)
        first += len(own)
    rows = np.repeat(np.arange(len(sheet), dtype=np.int32), len(columns))
    levels = np.tile(np.array(positions, _narrowest(max(positions))), len(sheet))
    mentions = Mentions(rows, codes.T.ravel(), levels, texts)
    if all(re.fullmatch(r"([0-9]+(\.0+)?)?", text) for text in texts):  # Codes that became floats.
        texts = [text.partition(".")[0] for text in texts]
    parts = [[tidy(name) for name in text.split(" = ") if name.strip()] for text in texts]
    return tabulate(sheet, mentions.expand(parts), lambda level: columns[positions.index(level)])


def from_text_column(sheet: Sheet, column: Column) -> pd.DataFrame:
    """The ``text`` layout: ``b > a = c``, or a list such as ``B;A;C;``."""
    cells = column.cells.to_numpy(object, na_value="") if not column.is_numeric else column.texts
    try:
        text = END.join(cells) + END
    except TypeError:
        text = END.join(column.texts) + END
    if column.is_protected and "'" in text:
        text = END.join(column.texts) + END
    if count_marks(text, END) != [len(sheet)]:
        raise ValueError(f"Column {column.name!r} holds binary data. Remove it.")
    if "\\" in text:
        text = re.sub(r"\\[\\>=|<;,]", lambda found: _ESCAPES[found[0]], text)
    if "-" in text and text.count("->") == text.count(">"):
        text = text.replace("->", ">")
    separator = next((mark for mark in ">;|," if mark in text), ">")
    if sheet.items or (
        separator != ">" and "=" in text and text.count("=") > text.count(separator)
    ):
        separator = ">"

    def refuse(at: int, fault: str) -> ValueError:
        row = text.count(END, 0, at)
        return ValueError(f"{sheet.at(row, column)}: {column.texts[row][:60]!r} {fault}")

    if separator == ">" and "|" in text:
        raise refuse(
            text.index("|"), "is a partial order, which ranks cannot hold. Keep one chain."
        )
    if "<" in text and (found := re.search(rf"[^\s>=;,|{END}]\s*<", text)):
        raise refuse(found.start(), "uses '<'. List the items best first, with '>'.")
    if separator != ">" and (found := re.search(rf"[{{\[][^}}\]{END}]*[;|,]", text)):
        raise refuse(found.start(), "has brackets. Write it as 'b > a = c'.")
    mentions = Mentions(*tokenise(text, separator))
    names = [tidy(name) for name in mentions.names]
    if "" in names:  # A trailing separator is harmless; an item missing between two is not.
        blank = np.array([not name for name in names])[mentions.codes]
        if (
            inner := blank[:-1] & (mentions.rows[:-1] == mentions.rows[1:])
        ).any() and separator == ">":
            row = mentions.rows[np.argmax(inner)]
            raise ValueError(
                f"{sheet.at(row, column)}: an item is missing beside '>' or '='. Add it."
            )
    mentions = mentions.expand([[name] if name else [] for name in names])
    _refuse_other_separators(sheet, column, mentions)
    if "=" not in text and not sheet.items:
        mentions = _split_joined_letters(sheet, mentions)
    restore = {ord(stand_in): escaped[1] for escaped, stand_in in _ESCAPES.items()}
    names = [name.translate(restore) for name in mentions.names]
    return tabulate(sheet, mentions._replace(names=names), lambda level: column)


def _refuse_other_separators(sheet: Sheet, column: Column, mentions: Mentions) -> None:
    known = set(mentions.names)
    for code, name in enumerate(mentions.names):
        parts = [part.strip() for part in re.split(r"[;,~]", name) if part.strip()]
        if parts != [name] and parts and set(parts) <= known:
            row = mentions.rows[np.argmax(mentions.codes == code)]
            raise ValueError(
                f"{sheet.at(row, column)}: {name!r} joins items with another mark than the other "
                "rows. Use one mark for 'ahead of', and '=' for a tie."
            )


def _split_joined_letters(sheet: Sheet, mentions: Mentions) -> Mentions:
    """``e>f>abcdg`` ties five items, in a file whose items are single letters."""
    names = [name.casefold() for name in mentions.names]
    singles, joined = (
        {name for name in names if (len(name) == 1) == kind} for kind in (True, False)
    )
    if not (singles and joined and all(n.isalpha() and len(set(n)) == len(n) for n in names)):
        return mentions
    split = mentions.expand([list(name) for name in mentions.names])
    letters = split.expand([[name.casefold()] for name in split.names])
    keys = letters.rows.astype(np.int64) * len(letters.names) + letters.codes
    is_complete = len(keys) == len(np.unique(letters.rows)) * len(letters.names)
    overlapping = sum(map(len, set(names))) > len(letters.names)
    if len(np.unique(keys)) < len(keys) or not (
        set("".join(joined)) <= singles or (is_complete and overlapping)
    ):
        return mentions
    sheet.notes.append(f"Joined letters, such as {min(joined)!r}, were read as ties.")
    return split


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
    levels = np.zeros(shape, _narrowest(int(mentions.levels.max(initial=0))))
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
