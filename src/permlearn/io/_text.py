"""The ``text`` layout: a whole ranking in one cell."""

import re

import numpy as np
import pandas as pd

from permlearn.io._cells import tidy
from permlearn.io._mentions import Mentions, tabulate
from permlearn.io._pieces import count_marks
from permlearn.io._sheet import Column, Sheet
from permlearn.io._tokens import END, tokenise

# Private-use characters stand in for escaped marks.
_ESCAPES = {"\\" + mark: chr(0xF8F0 + number) for number, mark in enumerate("\\>=|<;,")}
_JOINING = re.compile("[;,~]")


def escape(name: str) -> str:
    return re.sub(r"[\\>=|<;,]", r"\\\g<0>", name)


def from_text_column(sheet: Sheet, column: Column, is_guess: bool) -> pd.DataFrame:
    """Read ``b > a = c``, or a list such as ``B;A;C;``."""
    text, separator = _settle_marks(_join_cells(column), bool(sheet.items))

    def refuse(at: int, fault: str) -> ValueError:
        row = text.count(END, 0, at)
        return ValueError(f"{sheet.at(row, column)}: {column.texts[row][:60]!r} {fault}")

    if separator == ">" and "|" in text:
        raise refuse(
            text.index("|"), "is a partial order, which ranks cannot hold. Keep one chain."
        )
    if "<" in text and (found := re.search(rf"[^\s>=;,|{END}]\s*<", text)):
        raise refuse(found.start(), "uses '<'. List the items best first, with '>'.")
    bracketed = rf"[({{\[][^)}}\]{END}]*[{separator}][^({{\[{END}]*[)}}\]]"
    if separator != ">" and (found := re.search(bracketed, text)):
        raise refuse(found.start(), "has brackets. Write it as 'b > a = c'.")
    if is_guess and not sheet.items and separator not in text and "=" not in text:
        raise refuse(
            len(text) - len(text.lstrip(END)),
            "has no mark between items, and nor has any other row. Write 'b > a = c'; or, if each "
            "row names just one item, give layout='text'.",
        )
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
    mentions = _drop_numbering(mentions)
    _refuse_other_marks(sheet, column, mentions)
    if "=" not in text and not sheet.items:
        mentions = _split_joined_letters(sheet, mentions)
    if is_guess and separator != ">" and all(name.isdigit() for name in mentions.names):
        sheet.notes.append(f"The numbers in {column.name!r} were read as items, listed best first.")
    restore = {ord(stand_in): escaped[1] for escaped, stand_in in _ESCAPES.items()}
    names = [name.translate(restore) for name in mentions.names]
    return tabulate(sheet, mentions._replace(names=names), lambda level: column)


def _join_cells(column: Column) -> str:
    cells = column.cells.to_numpy(object, na_value="") if not column.is_numeric else column.texts
    try:
        text = END.join(cells) + END
    except TypeError:
        text = END.join(column.texts) + END
    if column.is_protected and "'" in text:
        text = END.join(column.texts) + END
    if count_marks(text, END) != [len(cells)]:
        raise ValueError(f"Column {column.name!r} holds binary data. Remove it.")
    return text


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


def _lists_whole_names(text: str) -> bool:
    """Whether ``;`` alone parts the items, so that ``Commute > 1 hour`` is a name."""
    cells = [cell.strip() for cell in text[:100_000].split(END)[:-1] if cell.strip()]
    names, pieces = (
        [name.strip() for cell in cells for name in re.split(marks, cell) if name.strip()]
        for marks in (";", "[>=]")
    )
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


def _refuse_other_marks(sheet: Sheet, column: Column, mentions: Mentions) -> None:
    """Refuse a name that is really other names, with marks that mean nothing here."""
    known = set(mentions.names)
    for code, name in enumerate(mentions.names):
        parts = [part.strip(" (){}[]") for part in _JOINING.split(name) if part.strip()]
        counted = re.fullmatch(r"[0-9]+ *[:×] *(.+)", name)
        is_joined = parts and _JOINING.search(name) and set(parts) <= known
        if is_joined or re.fullmatch(r"\{.*[;,].*\}", name):
            fault = "joins items with another mark. Use one mark for 'ahead of', and '=' for a tie"
        elif counted and counted[1] in known:
            fault = "starts with a number. Put the counts in a column named 'count'"
        else:
            continue
        row = mentions.rows[np.argmax(mentions.codes == code)]
        raise ValueError(f"{sheet.at(row, column)}: {name!r} {fault}.")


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
