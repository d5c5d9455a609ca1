"""Workbooks and Parquet files."""

import fnmatch
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from permlearn._runtime.limits import check_array_size, check_file_size, check_unpacked_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, require_extra
from permlearn.io._data import Options
from permlearn.io._formats.headers import Header, assemble, plain_heading, read_header
from permlearn.io._table.cells import cell_text, guess_decimal
from permlearn.io._table.columns import Column, Table

_ERROR_CELL = re.compile(
    rb'c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?v>(#[^<]*)<', re.S
)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """The parsers raise many types for a damaged file, a Rust panic among them."""
    try:
        yield
    except BaseException as error:
        if type(error) is ValueError or isinstance(error, KeyboardInterrupt | MemoryError):
            raise
        raise ValueError(f"The {kind} is damaged or locked ({error}). Save it again.") from None


def read_workbook(content: bytes, options: Options) -> dict[str, list[list[Any]]]:
    """The cells of each visible sheet that has any, or of the one that was asked for."""
    with _reading("workbook"):
        if archive := zipfile.ZipFile(io.BytesIO(content)) if content[:2] == b"PK" else None:
            _check_extent(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet not in (None, *book.sheet_names):
            missing = option("sheet", options.sheet)
            raise ValueError("There is no " + missing + f". Choose from {listing(names)}.")
        names = names if options.sheet is None else [options.sheet]
        sheets = {name: book.get_sheet_by_name(name) for name in names}
        grids = {n: s.to_python(skip_empty_area=False) for n, s in sheets.items() if s.height}
        if archive and "xl/workbook.xml" in archive.namelist():
            _restore_errors(archive, grids)
    if not grids:
        raise ValueError("The workbook is empty. It needs a header and a row for each ranking.")
    return grids


def _check_extent(archive: zipfile.ZipFile) -> None:
    """A sheet is held as a full rectangle, so one far cell can make a small file huge."""
    check_unpacked_size(archive)
    for xml in map(archive.read, fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml")):
        letters = set(re.findall(rb'c [^>]*?\br="([A-Za-z]{1,7})\d', xml)) or {b"A"}
        width = max(map(_column_number, letters))
        height = max(map(int, set(re.findall(rb' r="[A-Za-z]*(\d{1,12})"', xml))), default=1)
        check_array_size((height, width), "A sheet", "Delete its stray far cells.", itemsize=64)


def _column_number(letters: bytes) -> int:
    return sum((letter & 31) * 26**place for place, letter in enumerate(letters[::-1]))


def _restore_errors(archive: zipfile.ZipFile, grids: dict[str, list[list[Any]]]) -> None:
    """calamine gives a cell such as ``#DIV/0!`` as empty, which would pass for unranked."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if grid := grids.get(sheet.get("name", "")):
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
            for letters, row, error in _ERROR_CELL.findall(xml) if b't="e"' in xml else ():
                with suppress(IndexError):  # Beyond every cell that holds anything else.
                    grid[int(row) - 1][_column_number(letters) - 1] = error.decode()


def sheet_table(name: str, grid: list[list[Any]], options: Options) -> Table:
    head = [[cell_text(cell) for cell in row] for row in grid[:200]]
    header = read_header(head, options.header)
    body = grid[header.first_row :] or [[""] * len(header.headings)]
    texts = (cell for row in body[:200] for cell in row if isinstance(cell, str))
    decimal = options.decimal or guess_decimal(texts, "")
    columns = []
    for heading, cells in zip(header.headings, zip_longest(*body, fillvalue=""), strict=False):
        values = pd.Series([None if cell == "" else cell for cell in cells], dtype=object)
        if all(type(cell) in (int, float) or cell == "" for cell in cells):
            values = values.astype(float)
        elif decimal == ",":  # Real numbers beside typed ones must be read by the same rule.
            values = values.map(lambda v: cell_text(v).replace(".", ",") if type(v) is float else v)
        columns.append(Column(heading, values, decimal=decimal))
    return assemble(columns, header, lambda row: f"Row {header.first_row + row + 1} of {name!r}")


def read_parquet(content: bytes) -> Table:
    require_extra("Parquet", "parquet", "pyarrow")
    import pyarrow.parquet

    with _reading("Parquet file"):
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        meta = file.metadata
        sizes = (meta.row_group(number).total_byte_size for number in range(meta.num_row_groups))
        check_file_size(max(sum(sizes), meta.num_rows * meta.num_columns), "The file unpacks to")
        check_array_size((meta.num_rows, meta.num_columns), "A table", "Use permlearn.distributed.")
        table = file.read()
        table.validate(full=True)
        frame = table.to_pandas(ignore_metadata=True)
    if frame.empty:
        raise ValueError("The file is empty. It needs a row for each ranking.")
    if nested := [field.name for field in table.schema if pyarrow.types.is_nested(field.type)]:
        raise ValueError(f"Column {nested[0]!r} holds lists or records. Give each part a column.")
    columns = [Column(plain_heading(cell_text(name)), cells) for name, cells in frame.items()]
    return assemble(columns, Header([], 0, []), lambda row: f"Row {row + 1}")
