"""Data frames, which are read as the file that they could have come from."""

from typing import Any

import narwhals as nw
import pandas as pd

from permlearn.io._formats.headers import plain_heading
from permlearn.io._table.cells import cell_text
from permlearn.io._table.columns import Column, Table


def is_frame(source: Any) -> bool:
    return isinstance(source, pd.DataFrame) or nw.dependencies.is_into_dataframe(source)


def read(source: Any) -> Table:
    """Every row is kept, even an empty one, so that the result lines up with the frame."""
    if isinstance(source, pd.DataFrame):
        frame = _with_index(source)
    else:
        other = nw.from_native(source, eager_only=True)
        frame = pd.DataFrame({name: other[name].to_numpy() for name in other.columns})
    if frame.empty:
        raise ValueError("The frame is empty. It needs a row for each ranking.")
    columns = [
        Column(plain_heading(cell_text(name)), _plain_cells(cells)) for name, cells in frame.items()
    ]
    return Table(columns, lambda row: f"Row {row}")


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index becomes a column if it has a name, or holds more than numbers."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("date")
    says_more = any(frame.index.names) or frame.index.dtype.kind not in "iuf"
    is_repeated = any(name in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=is_repeated or not says_more)


def _plain_cells(cells: pd.Series) -> pd.Series:
    """Numbers as NumPy holds them, with NaN for a missing one."""
    cells = cells.infer_objects()
    if cells.dtype.kind not in "iuf" or not pd.api.types.is_extension_array_dtype(cells):
        return cells
    return cells.astype("float64" if cells.hasnans or cells.dtype.kind == "f" else "int64")
