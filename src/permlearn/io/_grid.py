"""From columns of cells to a sheet, whatever the kind of file."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._headers import Header
from permlearn.io._sheet import Column, Heading, Sheet


def assemble(
    columns: list[Column], header: Header, place: Callable[[int], str], notes: list[str]
) -> Sheet:
    """Leave out the empty rows, and the columns that have neither a name nor a value."""
    empty = rows_where(columns, lambda cells, _: _is_blank(cells))
    kept = np.delete(np.arange(len(columns[0].cells)), empty)
    if len(kept) == 0:
        raise ValueError("The file has a header but no rows. Add a row for each ranking.")
    if len(empty):
        columns = [_keep_rows(column, kept) for column in columns]
    for number, column in enumerate(columns):
        column.blank_code = -99 if header.kind == "qualtrics" else None
        if not column.name:
            name = f"Unnamed: {number}"
            column.heading = Heading(name, name)
    used = [c for c in columns if not (c.name.startswith("Unnamed: ") and _is_blank(c.cells).all())]
    sheet = Sheet(used, lambda row: place(int(kept[row])), [*notes, *header.notes])
    if header.ranks:
        sheet.ranking, sheet.layout = [columns[number] for number in header.ranks], "ranks"
    return sheet


def rows_where(columns: list[Column], holds: Callable[[pd.Series, str], Array]) -> Array:
    """The rows where ``holds(cells, name)`` in every column. Few get past the first."""
    rows = np.arange(len(columns[0].cells))
    for column in columns:
        cells = column.cells.iloc[rows] if len(rows) < len(column.cells) else column.cells
        if len(rows := rows[holds(cells, column.name)]) == 0:
            break
    return rows


def _is_blank(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iufb":
        return cells.isna().to_numpy()
    if isinstance(cells.dtype, pd.StringDtype):
        return (cells.isna() | cells.str.isspace() | (cells == "")).to_numpy(bool, na_value=True)
    values = cells.to_numpy(object, na_value="")
    return np.fromiter((isinstance(v, str) and not v.strip() for v in values), bool, len(values))


def _keep_rows(column: Column, rows: Array) -> Column:
    as_typed = column.as_typed
    return replace(
        column,
        cells=column.cells.iloc[rows],
        as_typed=None if as_typed is None else lambda: as_typed().iloc[rows],
    )
