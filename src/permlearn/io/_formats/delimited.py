"""CSV and its relatives. The first rows settle the dialect, and pandas parses the rest."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from permlearn._runtime.limits import check_array_size
from permlearn.exceptions import InputError
from permlearn.io._formats.headers import Header, assemble, find_header_row, read_header
from permlearn.io._formats.surveys import Rows
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, is_code, tidy, to_number, unprotect
from permlearn.io._table.columns import Column, Table
from permlearn.io._table.decimals import guess_decimal

_HEAD_ROWS = 200
# Stands for the separator of a file with one column.
_NO_SEPARATOR = "\x1f"
# From pandas 3.1 this is the default, and the argument is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
_MARKDOWN_RULE = re.compile(r"^[ |]*:?-{2,}:? *(\| *:?-+:? *)+[ |]*$", re.M)
_RULE_WITHIN = 20_000
_Records = Iterator[tuple[int, int, list[str]]]


def read(text: str, options: Options) -> Table:
    text, separator, skipped = _settle_dialect(text, options)

    # The first rows settle the header, the decimal mark and the columns' types.
    records = partial(_records, text, separator, skipped)
    head = list(islice(records(), _HEAD_ROWS))
    rows = [[unprotect(tidy(cell)) for cell in row] for *_, row in head]
    header = read_header(rows, options.header)
    first = rows[header.first_row :]
    decimal = options.decimal or guess_decimal(first, separator)
    width = max([len(header.headings), *map(len, first)])

    # Under a header of the full width, short rows alone still fill every column.
    body = f"{separator.join(map(str, range(width)))}\n".encode()
    body += text[head[header.first_row][1] :].encode() if first else b""
    check_array_size((body.count(b"\n"), width), "A table", "Split the file.")
    # pandas cannot take one mark for both, so such numbers stay text until a column parses them.
    point = "\x1e" if decimal == separator else decimal
    parse = partial(_read_csv, body, separator, width, point)
    check_widths = partial(_check_widths, records(), header, width, separator)
    kinds = enumerate(map(_text_type, zip_longest(*first, fillvalue="")))
    try:
        frame = parse(dtype={number: kind for number, kind in kinds if kind})
    except (pd.errors.ParserError, OverflowError) as error:
        check_widths()
        raise InputError(f"The table is malformed: {error}") from None

    # pandas pads a short row silently. Counting the separators usually rules one out.
    is_even = b'"' not in body and body.count(separator.encode()) == (len(frame) + 1) * (width - 1)
    may_be_short = not is_even and frame[_last_named(header)].isna().any()
    short_row = check_widths() if may_be_short or width > len(header.headings) else None
    typed: dict[int, pd.Series] = {}

    def column(number: int) -> Column:
        def as_typed() -> pd.Series:
            if number not in typed:  # Usually one id is all that is needed as text.
                typed.update(parse(dtype=object, usecols=None if typed else [number]).items())
            return typed[number]

        cells = frame[number]  # pandas also makes truth values and huge integers of text.
        distinct = getattr(cells.dtype, "categories", cells)
        if cells.dtype.kind not in "iuf" and infer_dtype(distinct) != "string":
            cells = as_typed()
        return Column(header.headings[number], cells, as_typed, decimal, is_protected=True)

    def place(row: int) -> str:
        lines = (f"Line {line}" for line, *_ in islice(records(), header.first_row + row, None))
        return next(lines, f"Row {row + 1}")

    columns = [column(number) for number in range(len(header.headings))]
    return assemble(Table(columns, place, short_row=short_row), header)


def _settle_dialect(text: str, options: Options) -> tuple[str, str, int]:
    """The text of the table itself, its separator, and the number of lines taken off its top."""
    skipped = 0
    if "|" in text[:1000]:  # Markdown draws a rule under the header.
        text = _MARKDOWN_RULE.sub("", text[:_RULE_WITHIN], count=1) + text[_RULE_WITHIN:]
    # The csv module refuses a cell of over 131,072 characters, and has only this global switch.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    if declared := re.match(r'\n*"?sep=(.)"?[,;\t]*\n', text, re.I):
        text = text[declared.end() :]
        skipped = declared[0].count("\n")
    separator = options.sep or (declared[1] if declared else _guess_separator(text))
    if not re.fullmatch(r"[\t\x1f !#-/:-~]", separator):
        raise InputError(f"The separator {separator!r} is not one mark, such as a comma or a tab.")
    return text, separator, skipped


def _text_type(cells: tuple[str, ...]) -> str | None:
    """How to hold a column, if its first cells show that it is no column of plain numbers."""
    words = {cell for cell in cells if re.match(r"[^\W\d]", cell) and to_number(cell) is None}
    if words and len(set(cells)) < len(cells) / 2:
        return "category"
    if any(not re.match("inf|nan|true|false", word, re.I) for word in words):
        return None  # It can only be text, which pandas reads far faster unasked.
    return "object" if words or any(map(is_code, cells)) else None


def _read_csv(
    body: bytes, separator: str, width: int, decimal: str, **options: Any
) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(body),
        sep=separator,
        decimal=decimal,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        header=0,
        names=range(width),
        **_EXACT_FLOATS | options,
    )


def _last_named(header: Header) -> int:
    return max((n for n, heading in enumerate(header.headings) if heading.name), default=0)


def _check_widths(records: _Records, header: Header, width: int, separator: str) -> str | None:
    """Refuse a row that is too long, and return the complaint about the first that is too short."""
    short_row = None
    n_cells = len(header.headings)
    last = _last_named(header)
    for line, _, row in islice(records, header.first_row, None):
        is_long = len(row) > width or any(map(tidy, row[n_cells:]))
        if any(map(tidy, row)) and (is_long or (len(row) <= last and not short_row)):
            fault = f"Line {line} has {len(row)} cells, but the header has {n_cells}."
            if is_long:
                raise InputError(fault, f"Put quotes around any text that holds {separator!r}.")
            short_row = fault
    return short_row


def _records(text: str, separator: str, skipped: int = 0) -> _Records:
    """Each record with its line number and its offset in the text."""
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        while taken < len(text):
            start = taken
            taken = text.find("\n", taken) + 1 or len(text)
            yield text[start:taken]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    offset = 0
    try:
        for row in reader:
            runs_out = taken == len(text) and row and row[-1].endswith("\n")
            if runs_out and text.count('"', offset) % 2:
                raise InputError(f"Line {line} opens a quote that never closes.", "Close it.")
            yield line, offset, row
            line = reader.line_num + skipped + 1
            offset = taken
    except csv.Error as error:
        raise InputError(f"Line {line} is malformed ({error}).", "Check its quotes.") from None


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
    width, *below = [len(row) for row in rows[at:]]
    above = [row[0] for row in rows[:at] if len(row) == 1]
    is_list = above and (">" in above[-1] or _is_list_column(rows[at], rows[at + 1 :]))
    if width < 2 or is_list or (len(below) > 1 and set(below) == {1}):
        return None
    return sum(1 if own == width else (own > 1) / 2 for own in below) + 1, width


def _is_list_column(first: list[str], others: Rows) -> bool:
    """Under a lone header, is this one column of lists rather than a title and a table?"""
    if all(map(str.isdigit, cells := [cell for cell in first if cell])):
        return cells != sorted(cells, key=int)
    names = set(map(fold, cells))
    found = [pair for row in others for pair in enumerate(map(fold, row)) if pair[1] in names]
    if len(others) > 2 and len({at for at, _ in found}) == 1:
        return False  # One column names the others, as a column of winners does.
    return not others or len({name for _, name in found}) >= len(names) / 2
