"""A table as the bytes of a file. Text never becomes a formula, or markup."""

import gzip
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from permlearn._runtime.files import atomic_write
from permlearn._runtime.options import check_choice, listing, require_extra
from permlearn.exceptions import InputError
from permlearn.io._formats.source import file_suffix
from permlearn.io._table.cells import protect
from permlearn.io._write.documents import DOCUMENT_SUFFIXES, format_document

#: The formats that can be read back, and all the formats.
DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
TABLE_SUFFIXES = (*DATA_SUFFIXES, *DOCUMENT_SUFFIXES)


def write_table(
    table: pd.DataFrame | Mapping[str, pd.DataFrame], path: str | os.PathLike[str]
) -> None:
    """Write a table of results, in the format that the file's extension names.

    Names and other text stay text: in a spreadsheet they are never formulas, and in Markdown and
    LaTeX they are escaped. Those two formats are for reading, and round to about three decimals.

    Parameters
    ----------
    table : DataFrame, or dict of DataFrame
        An index that has a name or holds labels is written as the first columns. Several tables get
        a sheet each in a workbook, and a heading each in Markdown and LaTeX. In the other formats
        they stand one below another, with their names in a column ``table``.
    path : str or path
        A file that ends in ``.csv``, ``.tsv``, ``.xlsx``, ``.parquet``, ``.md`` or ``.tex``. An
        existing file is replaced only once the new one is complete.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(pd.DataFrame({"item": ["a*b"], "score": [2 / 3]}), Path(folder, "t.md"))
    ...     print(Path(folder, "t.md").read_text())
    | item   |   score |
    |:-------|--------:|
    | a\\*b   |   0.667 |
    """
    path = Path(path)
    suffix = check_choice("The file's extension", file_suffix(path), TABLE_SUFFIXES)
    if isinstance(table, Mapping):
        content = _format_several({name: _flatten(own) for name, own in table.items()}, suffix)
    else:
        content = format_table(_flatten(table), suffix)
    write_content(content, path)


def _flatten(table: pd.DataFrame) -> pd.DataFrame:
    frame = pd.DataFrame(table)
    is_numbering = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    return frame.reset_index(drop=is_numbering)


def _format_several(tables: dict[str, pd.DataFrame], suffix: str) -> bytes:
    if suffix == ".xlsx":
        return format_workbook(tables)
    if suffix in DOCUMENT_SUFFIXES:
        return format_document(tables, suffix)
    stacked = pd.concat({n: t.convert_dtypes() for n, t in tables.items()}, names=["table"])
    return format_table(stacked.reset_index("table"), suffix)


def format_table(frame: pd.DataFrame, suffix: str) -> bytes:
    """``suffix`` is one of `TABLE_SUFFIXES`."""
    if suffix in DOCUMENT_SUFFIXES:
        return format_document({"": frame}, suffix)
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
