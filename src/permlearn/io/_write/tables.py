"""A table as the bytes of a CSV, TSV, xlsx or Parquet file. Text never becomes a formula."""

import gzip
import io
from pathlib import Path
from typing import Any

import pandas as pd

from permlearn._runtime.files import atomic_write
from permlearn._runtime.options import listing, require_extra
from permlearn.exceptions import InputError
from permlearn.io._table.cells import protect

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def format_table(frame: pd.DataFrame, suffix: str) -> bytes:
    """``suffix`` is one of `TABLE_SUFFIXES`."""
    if repeated := listing(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"Two columns would be named {repeated}.", "Rename one, or change layout.")
    if suffix == ".parquet":
        require_extra("Parquet", "parquet", "pyarrow")
        return frame.to_parquet(index=False)
    if suffix == ".xlsx":
        return format_workbook({"Rankings": frame})
    guarded = frame.rename(columns=protect)
    for name in [name for name, cells in guarded.items() if cells.dtype.kind not in "iufbM"]:
        guarded[name] = guarded[name].map(lambda cell: protect(str(cell)), na_action="ignore")
    text = guarded.to_csv(index=False, sep="," if suffix == ".csv" else "\t", lineterminator="\r\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark.


def format_workbook(sheets: dict[str, pd.DataFrame]) -> bytes:
    """An Excel file with a sheet for each table."""
    stream = io.BytesIO()
    import xlsxwriter  # This is slow to import.

    with xlsxwriter.Workbook(stream, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, frame in sheets.items():
            _fill_sheet(book.add_worksheet(name), frame, book.add_format({"num_format": "@"}))
    return stream.getvalue()


def _fill_sheet(sheet: Any, frame: pd.DataFrame, as_text: Any) -> None:
    if len(frame) >= 2**20 or frame.shape[1] > 2**14:
        size = f"1,048,575 rows and 16,384 columns, not {len(frame):,} and {frame.shape[1]:,}"
        raise InputError(f"A sheet holds {size}.", "Use .csv or .parquet.")
    for column, (name, cells) in enumerate(frame.items()):
        for row, cell in pd.Series([name, *cells], dtype=object).dropna().items():
            if row and cells.dtype.kind in "iuf":
                sheet.write_number(row, column, cell)
            elif sheet.write_string(row, column, str(cell), as_text):
                raise InputError(f"Row {row} of {name[:40]!r} overfills a cell.", "Use .csv.")


def write_content(content: bytes, path: Path) -> None:
    with atomic_write(path) as stream:
        stream.write(gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)
