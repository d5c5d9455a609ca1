"""Numbers out of arrays and frames, and results back into the caller's kind of container."""

from collections.abc import Hashable
from dataclasses import is_dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array, Table
from permlearn.exceptions import InputError
from permlearn.rankings._names import check_names
from permlearn.rankings._sparse_table import SparseTable


class _NotANumberError(ValueError, TypeError):
    """Bad input is a ValueError here, and scikit-learn expects a TypeError for a foreign object."""


def to_pandas(data: Table) -> Table:
    """Any library's frame as a pandas one, with categories as pandas' own; anything else as it is.

    A ``pyarrow.Table`` needs this before its ``columns`` are read, since those are its values.
    """
    if isinstance(data, pd.DataFrame):
        for number, kind in enumerate(data.dtypes.tolist()):
            if isinstance(kind, pd.ArrowDtype) and kind.name.startswith("dictionary"):
                data = data.copy(deep=False)
                data.isetitem(
                    number, pd.Categorical(data.iloc[:, number].to_numpy(object, na_value=None))
                )
        return data
    if not nw.dependencies.is_into_dataframe(data):
        return data
    frame = nw.from_native(data, eager_only=True)
    return pd.DataFrame({name: _to_array(frame[name]) for name in frame.columns})


def _to_array(column: nw.Series) -> Any:
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype == nw.Categorical:  # As numbers, Arrow would fill its gaps with a category.
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def extract_values(data: Table, what: str) -> tuple[Array, tuple[Hashable, ...] | None]:
    """The numbers in ``data``, NaN where missing, and its item names if it has any."""
    if data is None:
        raise InputError(
            f"Expected {what}, got None.", "Pass a row a ranking and a column an item."
        )
    if is_dataclass(data) and "ranks" in dir(data):  # Asking for them could make them dense.
        forms = ".ranks or its .sparse" if "sparse" in dir(data) else ".ranks"
        raise InputError(f"Expected {what}, got a {type(data).__name__}.", f"Pass its {forms}.")
    if sparse.issparse(data):
        raise InputError(
            f"Sparse {what} are not supported: an absent entry could be 0 or unranked.",
            "Pass SparseRankings (from_labels takes a 0/1 matrix of tags), or a dense array "
            "with NaN for unranked items.",
        )
    names = None
    if isinstance(entries := getattr(data, "_table", None), SparseTable):
        names = entries.names
        data = np.asarray(data)
    elif isinstance(data, pd.Series):
        # pandas makes a RangeIndex of any evenly spaced ids, so that only its default is unnamed.
        is_default = data.index.identical(pd.RangeIndex(len(data)))
        names = None if is_default else check_names(data.index)
    elif isinstance(data, pd.DataFrame) or nw.dependencies.is_into_dataframe(data):
        data = to_pandas(data)
        names = check_names(data.columns)
        if any(isinstance(kind, pd.CategoricalDtype) for kind in data.dtypes.tolist()):
            data = data.astype(object)  # Or pandas would cast a gap among integers to an integer.
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(
            f"The rows of {what} differ in length.",
            "Give every item a column, with NaN where it is unranked; for lists of items, best "
            "first, use from_orders.",
        ) from None
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {what} must be real numbers.")
    if values.dtype.kind in "OUS":
        values = _parse_numbers(values, names, what)
    elif values.dtype.kind == "b":
        values = values.astype(np.int64)
    elif values.dtype.kind not in "iuf":
        raise InputError(f"The {what} must be numbers, not {values.dtype}.")
    return values, names


def _parse_numbers(values: Array, names: tuple[Hashable, ...] | None, what: str) -> Array:
    cells = np.where(pd.isna(values), np.nan, values.astype(object))
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError):
        for (*_, row, column), cell in np.ndenumerate(np.atleast_2d(cells)):
            try:
                float(cell)
            except (TypeError, ValueError) as error:
                item = column if names is None else names[column]
                raise _NotANumberError(
                    f"Row {row} of the {what} holds {cell!r} for item {item!r} ({error}). "
                    "For lists of items, best first, use from_orders."
                ) from None
        raise


def wrap_like(values: Array, original: Any) -> Table:
    """Give 2-D ``values`` the container, labels and dimensions of ``original``."""
    if isinstance(original, pd.Series):
        return pd.Series(values[0], index=original.index, name=original.name)
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame(values, index=original.index, columns=original.columns)
    if nw.dependencies.is_into_dataframe(original):
        frame = nw.from_native(original, eager_only=True)
        return nw.from_numpy(values, schema=frame.columns, backend=frame.implementation).to_native()
    return values[0] if np.ndim(original) == 1 else values


def label_columns(values: Table, item_names: Array | None) -> Table:
    """Put an estimator's ``item_names_`` on its output, if they are real names."""
    if item_names is None or item_names.dtype != object or not isinstance(values, np.ndarray):
        return values
    return pd.DataFrame(values, columns=pd.Index(item_names, tupleize_cols=False))


def find_missing(values: Array) -> Array:
    """Which values, of any type, are missing or infinite."""
    return ~np.isfinite(values) if values.dtype.kind == "f" else np.asarray(pd.isna(values))
