"""Data frames, and the formats that are parsed into one: their cells have types, and may nest."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permlearn.exceptions import InputError
from permlearn.io._formats.headers import plain_headings
from permlearn.io._table.cells import cell_text, escape
from permlearn.io._table.columns import Column, Heading, Table
from permlearn.rankings import to_pandas

_NUMBERS = ("integer", "floating", "mixed-integer-float")
_LISTS = (list, tuple, np.ndarray)
# A nested column with more parts is taken for an embedding or the like, and stays closed.
_MOST_PARTS = 200


def is_frame(source: Any) -> bool:
    return isinstance(source, pd.DataFrame) or nw.dependencies.is_into_dataframe(source)


def read(source: Any) -> Table:
    """Every row is kept, even an empty one, so that the result lines up with the frame."""
    frame = _with_index(to_pandas(source))
    if frame.empty:
        raise InputError("The frame is empty.", "It needs a row for each ranking.")
    return tabulate(frame, lambda row: f"Row {row}")


def tabulate(frame: pd.DataFrame, place: Callable[[int], str]) -> Table:
    """A nested column is opened if it could hold a ranking, and is otherwise left out."""
    table = Table([], place)
    names = [cell_text(name) or f"Unnamed: {at}" for at, name in enumerate(frame.columns)]
    for heading, (_, cells) in zip(plain_headings(names), frame.items(), strict=True):
        if not _is_nested(cells):
            table.columns.append(Column(heading, _plain_cells(cells)))
        elif opened := list(_open_nested(heading, cells)):
            table.columns += opened
        else:
            table.unread.append(heading.name)
    if not table.columns:
        raise InputError("Every column holds lists or records.", "Give each part a column.")
    return table


def _is_nested(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.StringDtype) or cells.dtype.kind != "O":
        return False
    if infer_dtype(cells) == "string":
        return False
    return any(isinstance(cell, (*_LISTS, dict)) for cell in cells)


def _open_nested(heading: Heading, cells: pd.Series) -> Iterator[Column]:
    """Lists of names become one column of text. Numbers get a column for each key or place."""
    known = cells.dropna().tolist()
    are_lists = all(isinstance(cell, _LISTS) for cell in known)
    if are_lists and all(_is_place(entry) for cell in known for entry in cell):
        yield Column(heading, cells.map(_write_order, na_action="ignore"), is_nested=True)
        return
    records = [_as_record(cell) for cell in cells]
    if len(set().union(*records)) > _MOST_PARTS:
        return
    if all(isinstance(value, Real | None) for own in records for value in own.values()):
        for key, values in pd.DataFrame(records).items():
            name = f"{heading.name} [{key}]"
            part = Heading(name, str(key), heading.name, is_item=not are_lists)
            yield Column(part, _plain_cells(values), is_nested=True)


def _as_record(cell: Any) -> dict[Any, Any]:
    if isinstance(cell, _LISTS):
        return dict(enumerate(cell[: _MOST_PARTS + 1], start=1))
    return cell if isinstance(cell, dict) else {}


def _is_place(entry: Any) -> bool:
    """A name, or a list of names that tie."""
    names = entry if isinstance(entry, _LISTS) else [entry]
    return all(isinstance(name, str) for name in names)


def _write_order(order: Any) -> str | None:
    ties = ([entry] if isinstance(entry, str) else entry for entry in order)
    return " > ".join(" = ".join(map(escape, tie)) for tie in ties if len(tie)) or None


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
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    if cells.dtype == object and infer_dtype(cells) in _NUMBERS:
        cells = pd.to_numeric(cells)
    if cells.dtype.kind not in "iuf" or not pd.api.types.is_extension_array_dtype(cells):
        return cells
    return cells.astype("float64" if cells.hasnans or cells.dtype.kind == "f" else "int64")
