"""The ``text`` layout: a whole ranking in one cell."""

import csv
import io
import re

import numpy as np
import pandas as pd

from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.reading import Reading
from permlearn.io._layouts.mentions import Mentions, Parsed, tabulate
from permlearn.io._options import Options
from permlearn.io._table.cells import tidy
from permlearn.io._table.columns import Column, Table

# Control characters end a row and a name.
END = "\1"
_BREAK = "\2"
# Private-use characters stand in for escaped marks.
_ESCAPES = {"\\" + mark: chr(0xF8F0 + number) for number, mark in enumerate("\\>=|<;,")}


def from_text_column(table: Table, chosen: Reading, options: Options) -> Parsed:
    """Read ``b > a = c``, or a list such as ``B;A;C;``."""
    [column] = chosen.columns
    is_guess = options.layout is None
    text, separator = _settle_marks(_join_cells(column), bool(table.items))

    def refuse(pattern: str, fault: str, way_out: str) -> None:
        if found := re.search(pattern, text):
            is_row = np.arange(len(table)) == text.count(END, 0, found.start())
            table.refuse(column, is_row, fault, way_out)

    if separator == ">":
        refuse(r"\|", "is a partial order, which ranks cannot hold.", "Keep one chain.")
    elif any(bracket in text for bracket in "({["):
        bracketed = rf"[({{\[][^)}}\]{END}]*[{separator}][^({{\[{END}]*[)}}\]]"
        refuse(bracketed, "has brackets.", "Write it as 'b > a = c'.")
    if "<" in text:
        refuse(rf"[^\s>=;,|{END}]\s*<", "uses '<'.", "List the items best first, with '>'.")
    if is_guess and not table.items and separator not in text and "=" not in text:
        way_out = advice("Write 'b > a = c'; or, if each row names one item, give `layout='text'`.")
        refuse(f"[^{END}]", "has no mark between items, and nor has any other row.", way_out)
    mentions = _split(text, separator)
    names = [tidy(name) for name in mentions.names]
    if "" in names and separator == ">":  # A trailing mark is harmless.
        blank = np.array([not name for name in names])[mentions.codes]
        inner = mentions.rows[:-1][blank[:-1] & (np.diff(mentions.rows) == 0)]
        table.refuse(column, np.bincount(inner) > 0, "is missing an item beside '>' or '='.")
    mentions = mentions.expand([[name] if name else [] for name in names])
    mentions = _drop_numbering(mentions)
    _refuse_other_marks(table, column, mentions)
    if "=" not in text and not table.items:
        mentions = _split_joined_letters(table, mentions)
    if is_guess and separator != ">" and all(name.isdigit() for name in mentions.names):
        table.note(f"The numbers in {column.name!r} were read as items, listed best first.")
    restore = {ord(stand_in): escaped[1] for escaped, stand_in in _ESCAPES.items()}
    mentions = mentions._replace(names=[name.translate(restore) for name in mentions.names])
    return tabulate(table, mentions, len(table), lambda row, _: table.at(row, column))


def _join_cells(column: Column) -> str:
    cells = column.cells.to_numpy(object, na_value="")
    text = END.join(cells) if pd.api.types.infer_dtype(cells) == "string" else "'"
    text = END.join(column.texts) if "'" in text else text  # A quote may be protecting a cell.
    if text.count(END) >= len(cells) or _BREAK in text or "\0" in text:
        raise InputError(f"Column {column.name!r} holds binary data.", "Remove it.")
    return text + END


def _split(text: str, separator: str) -> Mentions:
    """As one categorical column of names, each led by its mark, so that a name is stored once."""
    content = (END + text[:-1]).encode()
    for mark in (END, separator, "="):
        content = content.replace(mark.encode(), (_BREAK + mark).encode())
    plain = {"sep": "\0", "quoting": csv.QUOTE_NONE, "header": None, "dtype": "category"}
    tokens = pd.read_csv(io.BytesIO(content), lineterminator=_BREAK, **plain)[0].array
    marks = np.array([ord(token[0]) for token in tokens.categories], np.int8)[tokens.codes]
    starts = np.flatnonzero(marks == ord(END))
    lengths = np.diff(starts, append=len(marks))
    levels = np.cumsum(marks != ord("="), dtype=np.int32)
    levels -= np.repeat(levels[starts] - 1, lengths)
    rows = np.arange(len(starts), dtype=np.int32).repeat(lengths)
    return Mentions(rows, tokens.codes, levels, [token[1:] for token in tokens.categories])


def _settle_marks(text: str, is_declared: bool) -> tuple[str, str]:
    """The text with stand-ins for the marks that belong to names, and the mark between items."""
    if "\\" in text:
        text = re.sub(r"\\[\\>=|<;,]", lambda found: _ESCAPES[found[0]], text)
    if not is_declared and ";" in text and _lists_whole_names(text):
        for mark in ">=|<,":
            text = text.replace(mark, _ESCAPES["\\" + mark])
        return text, ";"
    if "-" in text and text.count("->") == text.count(">"):
        text = text.replace("->", ">")
    if ">" not in text and not re.search("[;|,]", text):
        text = text.replace("≻", ">").replace("→", ">")
    separator = next((mark for mark in ">;|," if mark in text), ">")
    if is_declared or (separator != ">" and text.count("=") > text.count(separator)):
        separator = ">"
    return text, separator


def _parts(marks: str, text: str) -> list[str]:
    return [part.strip() for part in re.split(marks, text) if part.strip()]


def _lists_whole_names(text: str) -> bool:
    """Whether ``;`` alone parts the items, so that ``Commute > 1 hour`` is a name."""
    cells = _parts(END, text[:100_000].rpartition(END)[0])
    names = _parts(";", ";".join(cells))
    pieces = _parts("[>=]", ">".join(cells))
    distinct = set(names)
    marked = [name for name in distinct if re.search("[>=|<]", name)]
    parts = {part.strip() for name in marked for part in re.split("[>=|<]", name)}
    if not marked or len(marked) == len(distinct) or parts & distinct:
        return False
    repeats_more = len(distinct) * len(pieces) < len(set(pieces)) * len(names)
    return all(cell.endswith(";") for cell in cells) or (repeats_more and ">" in "".join(marked))


def _drop_numbering(mentions: Mentions) -> Mentions:
    """In ``1. tea, 2. coffee`` the numbers count the places, and are no part of the names."""
    found = [re.fullmatch(r"([0-9]{1,7}) *[.):] *(\D.*)", name) for name in mentions.names]
    numbers, names = ([match[group] for match in found if match] for group in (1, 2))
    if not all(found) or len(set(names)) == len(names):
        return mentions
    is_counted = (np.array(numbers, np.int64)[mentions.codes] == mentions.levels).all()
    return mentions.expand([[name] for name in names]) if is_counted else mentions


def _refuse_other_marks(table: Table, column: Column, mentions: Mentions) -> None:
    """Refuse a name that is really other names, with marks that mean nothing here."""
    known = set(mentions.names)
    for code, name in enumerate(mentions.names):
        parts = [part.strip(" (){}[]") for part in _parts("[;,~]", name)]
        counted = re.fullmatch(r"[0-9]+ *[:×] *(.+)", name)
        is_joined = parts and re.search("[;,~]", name) and set(parts) <= known
        if is_joined or re.fullmatch(r"\{.*[;,].*\}", name):
            fault = "joins items with another mark."
            way_out = "Use one mark for 'ahead of', and '=' for a tie."
        elif counted and counted[1] in known:
            fault = "starts with a number."
            way_out = "Put the counts in a column named 'count'."
        else:
            continue
        table.refuse(column, np.bincount(mentions.rows[mentions.codes == code]) > 0, fault, way_out)


def _split_joined_letters(table: Table, mentions: Mentions) -> Mentions:
    """``e>f>abcdg`` ties five items, in a file whose items are single letters."""
    names = [name.casefold() for name in mentions.names]
    singles = {name for name in names if len(name) == 1}
    joined = set(names) - singles
    if not (singles and joined and all(n.isalpha() and len(set(n)) == len(n) for n in names)):
        return mentions
    split = mentions.expand([list(name) for name in mentions.names])
    letters = split.expand([[name.casefold()] for name in split.names])
    keys = letters.rows.astype(np.int64) * len(letters.names) + letters.codes
    is_complete = len(keys) == len(np.unique(letters.rows)) * len(letters.names)
    overlapping = sum(map(len, set(names))) > len(letters.names)
    are_items = set("".join(joined)) <= singles or (is_complete and overlapping)
    if len(np.unique(keys)) < len(keys) or not are_items:
        return mentions
    table.note(f"Joined letters, such as {min(joined)!r}, were read as ties.")
    return split
