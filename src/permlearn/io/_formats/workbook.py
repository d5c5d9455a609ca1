"""Workbooks: xlsx, xls and ods."""

import fnmatch
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import zip_longest
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from permlearn._runtime.limits import check_array_size, check_unpacked_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._formats.headers import assemble, read_header
from permlearn.io._formats.source import reading
from permlearn.io._options import Options
from permlearn.io._table.cells import cell_text
from permlearn.io._table.columns import Column, Table
from permlearn.io._table.decimals import guess_decimal

# In xlsx: a cell that holds an error, and one with a formula but no stored value.
_ERROR_CELL = re.compile(
    rb'c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?v>(#[^<]*)<', re.S
)
_BARE_FORMULA = re.compile(
    rb'<c (?![^>]*\bt="str")[^>]*?\br="([A-Z]+)(\d+)"[^>]*><f(?:[^>]*/>|[^<]*</f>)'
    rb"(?:<v ?/>|<v></v>)?</c>"
)
_MERGED = "is merged with another, so it was read as empty. Unmerge it and fill it in"
_UNCOMPUTED = "holds a formula with no stored value, so it was read as empty. Save the file again"

#: The row and the column of a cell, from 0, and what is in it or wrong with it.
_Finding = tuple[int, int, str]


class Sheet(NamedTuple):
    grid: list[list[Any]]
    unknown: list[_Finding]  #: cells that calamine gives as empty, which would pass for unranked


def read_workbook(content: bytes, options: Options) -> dict[str, Sheet]:
    """Each visible sheet that has any cells, or the one that was asked for."""
    with reading("workbook"):
        if archive := zipfile.ZipFile(io.BytesIO(content)) if content[:2] == b"PK" else None:
            _check_extent(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet not in (None, *book.sheet_names):
            missing = option("sheet", options.sheet)
            raise InputError("There is no " + missing + ".", f"Choose from {listing(names)}.")
        # Calamine knows no merged cells in ods. `_hidden_cells` finds those.
        is_ods = archive is not None and "content.xml" in archive.namelist()
        sheets = {}
        for name in names if options.sheet is None else [options.sheet]:
            own = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            if own.height:
                # Past its first cell, one of a merged range is enough to name it by.
                ends = [] if is_ods else [last for _, last in own.merged_cell_ranges]
                grid = own.to_python(skip_empty_area=False)
                sheets[name] = Sheet(grid, [(row, column, _MERGED) for row, column in ends])
        for name, (row, column, what) in _hidden_cells(archive) if archive else ():
            with suppress(KeyError, IndexError):  # Another sheet, or beyond every other cell.
                if what in (_MERGED, _UNCOMPUTED):
                    sheets[name].unknown.append((row, column, what))
                else:
                    sheets[name].grid[row][column] = what
    if not sheets:
        raise InputError("The workbook is empty.", "It needs a header and a row for each ranking.")
    return sheets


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


def _hidden_cells(archive: zipfile.ZipFile) -> Iterator[tuple[str, _Finding]]:
    """What calamine does not report, with the name of its sheet."""
    if "content.xml" in archive.namelist():
        yield from _hidden_ods_cells(archive.read("content.xml"))
    if "xl/workbook.xml" not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        found = _ERROR_CELL.findall(xml) if b't="e"' in xml else []
        found += [(*at, b"") for at in _BARE_FORMULA.findall(xml)] if b"<f" in xml else []
        for letters, row, error in found:
            finding = int(row) - 1, _column_number(letters) - 1, error.decode() or _UNCOMPUTED
            yield sheet.get("name", ""), finding


def _hidden_ods_cells(xml: bytes) -> Iterator[tuple[str, _Finding]]:
    def attribute(element: ElementTree.Element, name: str) -> str:
        return next((value for key, value in element.items() if key.endswith("}" + name)), "")

    if b'"error"' not in xml and b"covered-table-cell" not in xml:
        return
    for sheet in ElementTree.fromstring(xml).iterfind(".//{*}table"):
        row = 0
        for cells in sheet.iterfind(".//{*}table-row"):
            column = 0
            for cell in cells:
                if "error" in cell.attrib.values():
                    yield attribute(sheet, "name"), (row, column, "".join(cell.itertext()) or "#")
                elif cell.tag.endswith("}covered-table-cell"):
                    yield attribute(sheet, "name"), (row, column, _MERGED)
                column += int(attribute(cell, "number-columns-repeated") or 1)
            row += int(attribute(cells, "number-rows-repeated") or 1)


def sheet_table(name: str, sheet: Sheet, options: Options) -> Table:
    grid = sheet.grid
    head = [[cell_text(cell) for cell in row] for row in grid[:200]]
    header = read_header(head, options.header)
    for fault in (_MERGED, _UNCOMPUTED):
        found = sorted(
            at[:2] for at in sheet.unknown if at[2] == fault and at[0] >= header.first_row
        )
        if found:
            more = f" The same goes for {len(found) - 1:,} more." if len(found) > 1 else ""
            from xlsxwriter.utility import xl_rowcol_to_cell  # This is slow to import.

            address = f"Row {found[0][0] + 1} of {name!r}, cell {xl_rowcol_to_cell(*found[0])},"
            header.notes.append(f"{address} {fault}.{more}")
    body = grid[header.first_row :] or [[""] * len(header.headings)]
    texts = [[cell if isinstance(cell, str) else "" for cell in row] for row in body[:200]]
    decimal = options.decimal or guess_decimal(texts, "")
    by_column = zip(header.headings, zip_longest(*body, fillvalue=""), strict=False)
    columns = [Column(own, _to_series(cells, decimal), decimal=decimal) for own, cells in by_column]
    table = Table(columns, lambda row: f"Row {header.first_row + row + 1} of {name!r}")
    return assemble(table, header)


def _to_series(cells: Sequence[Any], decimal: str) -> pd.Series:
    kinds = set(map(type, cells))
    if timedelta in kinds or (time in kinds and _are_durations(cells)):
        cells = [_to_seconds(cell) for cell in cells]
    values = pd.Series([None if cell == "" else cell for cell in cells], dtype=object)
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return values.astype(float)
    if decimal == ",":  # Real numbers beside typed ones must be read by the same rule.
        return values.map(lambda v: cell_text(v).replace(".", ",") if type(v) is float else v)
    return values


def _are_durations(cells: Sequence[Any]) -> bool:
    """A sheet holds a race's ``mm:ss.00`` as a time of day, soon after midnight."""
    times = [cell for cell in cells if isinstance(cell, time)]
    return any(own.microsecond for own in times) or all(own.hour == 0 for own in times)


def _to_seconds(cell: Any) -> Any:
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else cell
