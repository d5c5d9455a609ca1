"""CSV and its relatives. The first rows settle the dialect, and pandas parses the rest."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd

from permlearn._runtime.limits import check_array_size
from permlearn.io._cells import fold, guess_decimal, is_code, tidy, unprotect
from permlearn.io._data import Options
from permlearn.io._grid import assemble
from permlearn.io._headers import Rows, find_header_row, read_header
from permlearn.io._pieces import Body
from permlearn.io._sheet import Column, Sheet

_HEAD_ROWS = 200
# Stands for the separator of a file with one column.
_NO_SEPARATOR = "\x1f"


def read_delimited(text: str, options: Options, notes: list[str]) -> Sheet:
    skipped = 0
    if text.startswith("```"):  # Pasted with its code fence.
        text, skipped = text.partition("\n")[2].rstrip().removesuffix("```"), 1
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.I):
        text, skipped = text[declared.end() :], skipped + 1
    separator = declared[1] if declared else _guess_separator(text)
    if not separator.isascii() or separator == '"':
        raise ValueError(f"Line 1 declares the separator {separator!r}. Use a comma or a tab.")
    records = partial(_records, text, separator, skipped)
    head = list(islice(records(), _HEAD_ROWS))
    rows = [[unprotect(tidy(cell)) for cell in row] for *_, row in head]
    header = read_header(rows, options.header)
    body = rows[header.first_row :]
    if not any(map(any, body)) and len(head) < _HEAD_ROWS:
        raise ValueError("The file has a header but no rows. Add a row for each ranking.")
    decimal = options.decimal or guess_decimal(islice(chain(*body), 10_000), separator)
    width = max([len(header.headings), *map(len, body)])
    table = Body(text, head[header.first_row][1], separator, width, decimal)
    check_array_size((table.n_newlines + 1, width), "A table", "Split the file.")

    def ragged() -> Iterator[tuple[int, list[str]]]:
        for line, _, row in islice(records(), header.first_row, None):
            if any(map(tidy, row)) and len(row) != len(header.headings):
                yield line, row

    def complaint(line: int, row: list[str]) -> str:
        return (
            f"Line {line} has {len(row)} cells, but the header has {len(header.headings)}. Give "
            f"every column a cell, and put quotes around any text that holds {separator!r}."
        )

    short_row = None
    try:
        parsed = table.parse()
    except (pd.errors.ParserError, OverflowError) as error:
        long_rows = (complaint(*found) for found in ragged() if len(found[1]) > width)
        raise ValueError(next(long_rows, f"The table is malformed: {error}")) from None
    if table.n_separators != len(parsed[0]) * (len(header.headings) - 1) or table.has_quotes:
        named = max((n + 1 for n, heading in enumerate(header.headings) if heading.name), default=0)
        if parsed[named - 1].isna().any() or width > len(header.headings):
            for line, row in ragged():
                if any(map(tidy, row[len(header.headings) :])):
                    raise ValueError(complaint(line, row))
                if len(row) < named:
                    short_row = short_row or complaint(line, row)

    typed: list[pd.Series] = []

    def as_typed(number: int) -> pd.Series:
        if number == 0 and not typed:  # Usually an id, and the only column that is needed as text.
            return table.parse(dtype=object, usecols=[0])[0]
        if not typed:
            typed.extend(table.parse(dtype=object))
        return typed[number]

    def column(number: int) -> Column:
        cells = parsed[number]
        has_codes = any(is_code(row[number]) for row in body if number < len(row))
        is_mixed = cells.dtype.kind not in "iuf" and pd.api.types.infer_dtype(cells) != "string"
        if has_codes or is_mixed:
            cells = as_typed(number)
        return Column(header.headings[number], cells, partial(as_typed, number), decimal, True)

    def place(row: int) -> str:
        found = next(islice(records(), header.first_row + row, None), None)
        return f"Line {found[0]}" if found else f"Row {row + 1}"

    sheet = assemble([column(n) for n in range(len(header.headings))], header, place, notes)
    sheet.short_row = short_row
    return sheet


def _records(text: str, separator: str, skipped: int = 0) -> Iterator[tuple[int, int, list[str]]]:
    """Each record with its line number and its offset in the text."""
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        while taken < len(text):
            start, taken = taken, text.find("\n", taken) + 1 or len(text)
            yield text[start:taken]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    while True:
        line, offset = reader.line_num + skipped + 1, taken
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise ValueError(f"Line {line} is malformed ({error}). Check its quotes.") from None
        if row and row[-1].endswith("\n") and taken == len(text) and text.count('"', offset) % 2:
            raise ValueError(f"Line {line} opens a quote that never closes. Close it or remove it.")
        yield line, offset, row


def _guess_separator(text: str) -> str:
    """The separator under which the most rows are as wide as the header."""
    scores: dict[str, tuple[float, int]] = {}
    for separator in ",;\t| ":
        if separator == " " and (scores or re.search(r"[>;,]", text[:10_000])):
            break
        if "\\" in text and text.count(separator) == text.count("\\" + separator):
            continue  # It stands only within names, where a backslash protects it.
        try:
            head = islice(_records(text, separator), _HEAD_ROWS)
            rows = [[cell.strip() for cell in row] for *_, row in head if any(row)]
            if score := _score(rows):
                scores[separator] = score
        except ValueError:
            if separator == "," and "," in text.partition("\n")[0]:
                scores[separator] = (0.0, 0)  # So that the fault is reported in its own terms.
    return max(scores, key=scores.__getitem__, default=_NO_SEPARATOR)


def _score(rows: Rows) -> tuple[float, int] | None:
    at = find_header_row(rows)
    width = len(rows[at])
    widths = np.array([len(row) for row in rows[at:]])
    above = [row[0] for row in rows[:at] if len(row) == 1]
    is_list = above and (">" in above[-1] or _is_list_column(rows[at], rows[at + 1 :]))
    if width < 2 or is_list or (len(widths) > 2 and (widths[1:] == 1).all()):
        return None
    return (widths == width).sum() + ((widths > 1) & (widths != width)).sum() / 2, width


def _is_list_column(first: list[str], others: Rows) -> bool:
    """Under a lone header, is this one column of lists rather than a title and a table?"""
    cells = [cell for cell in first if cell]
    if all(map(str.isdigit, cells)):
        return cells != sorted(cells, key=int)
    below = {fold(cell) for row in others for cell in row}
    return not others or sum(fold(cell) in below for cell in cells) >= len(cells) / 2
