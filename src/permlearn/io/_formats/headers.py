"""Find the header among a table's first rows, and read the survey tools' forms of it."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, groupby, islice, takewhile, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._data import advice
from permlearn.io._table.cells import list_items, to_number, worded_position
from permlearn.io._table.columns import Column, Heading, Table

Rows = list[list[str]]

_KEBI_TYPES = {"DOUBLE", "NUMERIC", "INTEGER", "NOMINAL", "STRING"}


class Header(NamedTuple):
    headings: list[Heading]
    first_row: int  #: where the data begin
    notes: list[str]
    blank_code: int | None = None  #: a number that stands for no answer
    ranks: tuple[int, ...] = ()  #: the columns that the format declares to be ranks


def find_header_row(rows: Rows) -> int:
    """The first row that names most of the columns in use; those above it are a title."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError("The file is empty. It needs a header and a row for each ranking.")
    body = [rows[number] for number in filled[len(filled) // 2 :]]
    used = {column for row in body for column, cell in enumerate(row) if cell}
    if len(used) == 1 and all(sum(map(bool, rows[number])) == 1 for number in filled[1:]):
        return _single_column_header(rows, filled)
    for number in filled[:30]:
        row = rows[number]
        if row[0].startswith("# "):
            continue
        named = sum(bool(cell) or column == 0 for column, cell in enumerate(row) if column in used)
        if named > 0.7 * len(used) or _starts_two_rows(rows, number):
            return number
    return filled[0]


def _single_column_header(rows: Rows, filled: list[int]) -> int:
    """The last line before the first that lists items."""
    lines = [list_items("".join(rows[number])[:2000]) for number in filled]
    seen = Counter(item for line in lines for item in set(line))
    for number, line in enumerate(lines[:30]):
        if line == ["ranking"]:
            return filled[number]
        if any(seen[item] > 1 for item in line) or ">" in "".join(rows[filled[number]]):
            return filled[max(number - 1, 0)]
    return filled[0]


def _starts_two_rows(rows: Rows, number: int) -> bool:
    """SurveyMonkey: a question over its first column only, and the items in the row below."""
    if number + 1 >= len(rows) or len(rows[number]) != len(rows[number + 1]):
        return False
    top, below, *data = rows[number:]
    while len(top) > 1 and not (top[-1] or below[-1]):  # Trailing separators.
        top, below = top[:-1], below[:-1]
    return (
        bool(top[0])
        and sum(map(bool, top)) > 1
        and any(b and not a for a, b in zip(top, below, strict=True))
        and (not below[0] or not all(top))
        and all(a or b for a, b in zip(top, below, strict=True))
        and not all(below)
        and all(to_number(cell) is None for cell in below if cell)
        and (_names_numbers(top, below, data) or not {*filter(None, below)} & {*chain(*data)})
    )


def _names_numbers(top: list[str], below: list[str], data: Rows) -> bool:
    """Whether the second row alone names a column of numbers, as no row of data would."""
    columns = ([*filter(None, cells)] for cells in zip_longest(*data))
    return any(
        name and not question and cells and all(to_number(cell) is not None for cell in cells)
        for question, name, cells in zip(top, below, columns, strict=False)
    )


def looks_like_data(row: list[str], body: Rows) -> bool:
    """Whether a supposed header lists the very items that the rows below it do."""
    cells = [cell for cell in row if cell]
    # A header that is repeated further down would vouch for itself.
    body = [other for other in body if other != row and any(other)] or body
    seen = {item for cell in set(islice(chain(*body), 20_000)) for item in list_items(cell)}
    if any(">" in cell and len(set(list_items(cell)) & seen) > 1 for cell in cells):
        return True
    items = [item for cell in cells for item in list_items(cell)]
    if len(cells) > 1 and all(worded_position(c) or to_number(c) is not None for c in cells):
        return False
    return len(items) > 1 and set(items) <= seen


def read_header(rows: Rows, header: bool | None) -> Header:
    """``rows`` are the first rows, tidied."""
    at = find_header_row(rows)
    top, below = rows[at], rows[at + 1 :]
    titles = [" ".join(filter(None, row)) for row in rows[:at] if any(row)]
    notes = [
        f"Skipped {len(titles)} line(s) above the header, from {t[:60]!r}." for t in titles[:1]
    ]
    if header is False or (header is None and looks_like_data(top, below)):
        if header is None:
            notes.append("The first row is a ranking, so the file was read as having no header.")
        names = [str(number + 1) for number in range(max(map(len, rows[at:])))]
        return Header([Heading(name, name) for name in names], at, notes)
    if header is None:
        _refuse_numbers(top)
    has_ids = len(below) > 1 and any('"ImportId"' in cell for cell in below[1])
    if has_ids or (below and top[:1] + below[0][:1] == ["StartDate", "Start Date"]):
        return Header(_qualtrics(top, below[0]), at + 2 + has_ids, notes, blank_code=-99)
    if _starts_two_rows(rows, at):
        return Header(_survey_monkey(top, below[0]), at + 2, notes)
    headings = [plain_heading(cell) for cell in top]
    if below and any(below[0]) and set(filter(None, below[0])) <= _KEBI_TYPES:
        pairs = enumerate(map(" ".join, zip(top, below[0], strict=False)))
        ranks = tuple(number for number, pair in pairs if re.fullmatch(r"L\d+ NUMERIC", pair))
        return Header(headings, at + 2, notes, ranks=ranks)
    return Header(headings, at + 1, notes)


def _refuse_numbers(top: list[str]) -> None:
    """Rising whole numbers can be names; any other row of numbers is more likely data."""
    values = [to_number(cell) for cell in top if cell]
    numbers = [value for value in values if value is not None and value == value]
    is_shuffled = numbers != sorted(set(numbers)) and max(numbers) <= len(top)
    if len(numbers) >= max(2, len(values)) and (is_shuffled or any(n % 1 for n in numbers)):
        raise ValueError(
            f"The first row ({', '.join(top[:6])}) holds only numbers. If it is data, give "
            + advice("`header=False`; if those are the columns' names, `header=True`.")
        )


def plain_heading(cell: str) -> Heading:
    """Google Forms and LimeSurvey write ``Question [row]``."""
    if found := re.fullmatch(r"(.+?)\s*\[([^\[\]]+)\]", cell, re.S):
        return Heading(cell, found[2].strip(), found[1])
    return Heading(cell, cell)


def _qualtrics(keys: list[str], texts: list[str]) -> list[Heading]:
    def question(pair: tuple[str, str]) -> str:
        return found[1] if (found := re.fullmatch(r"(.+)_\d+(?:_TEXT|_RANK)?", pair[0])) else ""

    headings = []
    for name, group in groupby(zip(keys, [*texts, *[""] * len(keys)], strict=False), question):
        pairs = list(group)
        parts = [text.split(" - ")[:-1] for key, text in pairs if not key.endswith("_TEXT")]
        shared = takewhile(lambda same: len(set(same)) == 1, zip(*parts, strict=False))
        start = sum(len(same[0]) + 3 for same in shared)  # Past the question that all begin with.
        for key, text in pairs:
            is_aside = bool(re.search(r"_TEXT$|_DO(_|$)|^Status$", key))
            label = text[start:].strip() if name else ""
            headings.append(Heading(key, label or key, "" if is_aside else name, is_aside))
    return headings


def _survey_monkey(questions: list[str], items: list[str]) -> list[Heading]:
    headings, question = [], ""
    for number, (top, item) in enumerate(zip(questions, items, strict=True)):
        question = top or question
        goes_on = any(items[number + 1 : number + 2]) and not questions[number + 1]
        if (top and not goes_on) or not (top or item):
            headings.append(Heading(top, top))
        else:
            headings.append(Heading(f"{question} [{item}]", item, question))
    return headings


def assemble(columns: list[Column], header: Header, place: Callable[[int], str]) -> Table:
    """Leave out the empty rows, and the columns that have neither a name nor a value."""
    table = Table(columns, place, header.notes)
    if len(empty := table.rows_where(lambda cells, _: _is_blank(cells))) == len(table):
        raise ValueError("The file has a header but no rows. Add a row for each ranking.")
    table = table.take(np.delete(np.arange(len(table)), empty)) if len(empty) else table
    if code := header.blank_code:
        blanks = [code, str(code)]
        table.columns = [c.transform(lambda v: v.mask(v.isin(blanks))) for c in table.columns]
    if header.ranks:
        table.ranking, table.layout = [table.columns[number] for number in header.ranks], "ranks"
    for number, column in enumerate(list(table.columns)):
        column.heading = column.heading if column.name else plain_heading(f"Unnamed: {number}")
        if column.name.startswith("Unnamed: ") and _is_blank(column.cells).all():
            table.columns.remove(column)
    return table


def _is_blank(cells: pd.Series) -> Array:
    is_text = cells.dtype.kind == "O"
    return np.asarray(cells.isna() | (is_text and cells.astype(str).str.strip() == ""), bool)
