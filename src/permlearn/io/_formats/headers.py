"""Find the header among a table's first rows, and read the survey tools' forms of it."""

import re
from collections import Counter
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._formats import surveys
from permlearn.io._formats.surveys import Rows
from permlearn.io._table.cells import fold, list_items, to_number, to_position, worded_position
from permlearn.io._table.columns import Heading, Table

_KEBI_TYPES = {"DOUBLE", "NUMERIC", "INTEGER", "NOMINAL", "STRING"}


class Header(NamedTuple):
    headings: list[Heading]
    first_row: int  #: where the data begin
    notes: list[str]
    is_qualtrics: bool = False
    ranks: tuple[int, ...] = ()  #: the columns that the format declares to be ranks


def find_header_row(rows: Rows) -> int:
    """The first row that names most of the columns in use; those above it are a title."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("The file is empty.", "It needs a header and a row for each ranking.")
    body = [rows[number] for number in filled[len(filled) // 2 :]]
    used = {column for row in body for column, cell in enumerate(row) if cell}
    if len(used) == 1 and all(sum(map(bool, rows[number])) == 1 for number in filled[1:]):
        return _single_column_header(rows, filled)
    for number in filled[:30]:
        row = rows[number]
        if row[0].startswith("# "):
            continue
        named = sum(bool(cell) or column == 0 for column, cell in enumerate(row) if column in used)
        if surveys.starts_two_rows(rows, number):
            return number
        if named > 0.7 * len(used):
            return number + _is_title_of_ranking(row, rows[number + 1 :])
    return filled[0]


def _is_title_of_ranking(top: list[str], below: Rows) -> bool:
    """Whether it is the next row, and not this one, that calls a column ``ranking``."""
    names_it = [not {"ranking", "rankings"}.isdisjoint(map(fold, r)) for r in (top, *below[:1])]
    return (
        names_it == [False, True]
        and _holds_new_words(below[0], below[1:])
        and not surveys.qualtrics_header([top, *below[:2]])
    )


def _holds_new_words(row: list[str], body: Rows) -> bool:
    """Whether a row is made of words that name no item of the rows below it."""
    cells = [cell for cell in row if cell]
    if len(cells) < 2 or any(">" in cell or to_position(cell, ".") is not None for cell in cells):
        return False
    return _items_of(body).isdisjoint(_items_of([cells]))


def _items_of(rows: Rows) -> set[str]:
    return {item for cell in set(islice(chain(*rows), 20_000)) for item in list_items(cell)}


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


def looks_like_data(row: list[str], body: Rows) -> bool:
    """Whether a supposed header lists the very items that the rows below it do."""
    cells = [cell for cell in row if cell]
    # A header that is repeated further down would vouch for itself.
    body = [other for other in body if other != row and any(other)] or body
    seen = _items_of(body)
    if any(">" in cell and len(set(list_items(cell)) & seen) > 1 for cell in cells):
        return True
    items = [item for cell in cells for item in list_items(cell)]
    if len(cells) > 1 and all(worded_position(c) or to_number(c) is not None for c in cells):
        return False
    return len(items) > 1 and set(items) <= seen and not surveys.names_numbers(row, body)


def read_header(rows: Rows, header: bool | None) -> Header:
    """``rows`` are the first rows, tidied."""
    at = find_header_row(rows)
    top = rows[at]
    below = rows[at + 1 :]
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
    filled = [number for number in range(at, len(rows)) if any(rows[number])]
    if qualtrics := surveys.qualtrics_header([rows[number] for number in filled[:3]]):
        return Header(qualtrics[0], filled[qualtrics[1] - 1] + 1, notes, is_qualtrics=True)
    if surveys.starts_two_rows(rows, at):
        return Header(surveys.survey_monkey(top, below[0]), at + 2, notes)
    headings = plain_headings(top)
    if below and any(below[0]) and set(filter(None, below[0])) <= _KEBI_TYPES:
        pairs = enumerate(map(" ".join, zip(top, below[0], strict=False)))
        ranks = tuple(number for number, pair in pairs if re.fullmatch(r"L\d+ NUMERIC", pair))
        return Header(headings, at + 2, notes, ranks=ranks)
    if header is None and below:
        _refuse_second_header(below[0], below[1:])
    return Header(headings, at + 1, notes)


def _refuse_numbers(top: list[str]) -> None:
    """Rising whole numbers can be names; any other row of numbers is more likely data."""
    values = [to_number(cell) for cell in top if cell]
    numbers = [value for value in values if value is not None and value == value]
    is_shuffled = numbers != sorted(set(numbers)) and max(numbers) <= len(top)
    if len(numbers) >= max(2, len(values)) and (is_shuffled or any(n % 1 for n in numbers)):
        raise InputError(
            f"The first row ({', '.join(top[:6])}) holds only numbers.",
            advice(
                "If it is data, give `header=False`; if those are the columns' names, "
                "`header=True`."
            ),
        )


def _refuse_second_header(row: list[str], body: Rows) -> None:
    if _holds_new_words(row, body) and surveys.names_numbers(row, body):
        raise InputError(
            f"The row under the header ({', '.join(row[:6])}) looks like a second header.",
            advice("Remove one of the two; or, if that row is data, give `header=True`."),
        )


def plain_headings(cells: list[str]) -> list[Heading]:
    """Google Forms and LimeSurvey write ``Question [row]``, with several rows to a question."""
    found = [re.fullmatch(r"(.+?)\s*\[([^\[\]]+)\]", cell, re.S) for cell in cells]
    n_rows = Counter(parts[1] for parts in found if parts)
    headings = []
    for cell, parts in zip(cells, found, strict=True):
        if parts and n_rows[parts[1]] > 1:
            headings.append(Heading(cell, parts[2].strip(), parts[1]))
        else:  # Brackets that stand alone hold a unit or a citation.
            headings.append(Heading(cell, cell))
    return headings


def assemble(table: Table, header: Header) -> Table:
    """Leave out the empty rows, and the columns that have neither a name nor a value."""
    table.notes = header.notes
    if len(empty := table.rows_where(lambda cells, _: _is_blank(cells))) == len(table):
        raise InputError("The file has a header but no rows.", "Add a row for each ranking.")
    table = table.take(np.delete(np.arange(len(table)), empty)) if len(empty) else table
    table = surveys.clean_qualtrics(table) if header.is_qualtrics else table
    if header.ranks:
        table.ranking = [table.columns[number] for number in header.ranks]
        table.layout = "ranks"
    for number, column in enumerate(list(table.columns)):
        if not column.name:
            column.heading = Heading(f"Unnamed: {number}", f"Unnamed: {number}")
        if column.name.startswith("Unnamed: ") and _is_blank(column.cells).all():
            table.columns.remove(column)
    return table


def _is_blank(cells: pd.Series) -> Array:
    if cells.dtype.kind != "O":
        return cells.isna().to_numpy()
    if isinstance(cells.dtype, pd.CategoricalDtype):  # The code of a missing cell is -1.
        return np.append(_is_blank(pd.Series(cells.cat.categories)), True)[cells.cat.codes]
    if isinstance(cells.dtype, pd.StringDtype):
        return (cells.fillna("").str.strip() == "").to_numpy(bool)
    texts = map(str, cells.to_numpy(object, na_value=""))
    return ~np.fromiter(map(str.strip, texts), bool, len(cells))
