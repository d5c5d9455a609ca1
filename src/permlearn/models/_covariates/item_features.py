"""Features of the items, from the three forms that users hold to a row of terms for each entry.

They are fixed for each item, in a frame or a matrix; or they differ by ranking, in an array of
shape (rows, items, d) or in a long frame whose index holds the row and the item.
"""

from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import column_names
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.models._covariates.base import as_frame, select_columns
from permlearn.models._covariates.terms import Terms
from permlearn.rankings import check_names, name_array


class ItemFeatures:
    """Any of those forms, for the items ``names``."""

    def __init__(self, features: Any, names: Array) -> None:
        self.names = names
        self._array: Array | None = None
        if np.ndim(features) == 3:
            self._array = np.ma.filled(np.ma.asarray(features, np.float64), np.nan)
            self._frame = pd.DataFrame(np.zeros((1, self._array.shape[2])))
        elif features is None:
            self._frame = pd.DataFrame(index=range(len(names)))
        elif np.ndim(features) == 2:
            self._frame = as_frame(features)
        else:
            raise InputError("item_features must have the shape (items, d) or (rows, items, d).")
        # A matrix has no index, even if the items happen to be called 0, 1, 2...
        self._has_index = isinstance(features, pd.DataFrame)
        self._is_long = self._frame.index.nlevels == 2 and not isinstance(names[0], tuple)
        if self._has_index:
            self._frame = _name_like(self._frame, names, self._is_long)

    @property
    def is_fixed(self) -> bool:
        return self._array is None and not self._is_long

    @property
    def n_rows(self) -> int | None:
        """The number of rankings, if the features differ by ranking."""
        if self._is_long:
            return int(self._frame.index.get_level_values(0).max()) + 1
        return None if self._array is None else len(self._array)

    def fit_terms(self) -> Terms:
        frame = self._frame.iloc[self._item_rows()] if self.is_fixed else self._frame
        return Terms().fit(frame, np.ones(len(frame)), "z")

    def described_items(self, has_own_effects: bool) -> tuple[Array, Array]:
        """The items that are described, and each one's number among ``names``, or -1 if new."""
        n_items = len(self.names)
        known = pd.Index(self.names, tupleize_cols=False)
        if self._is_long or self._has_names():
            labels = self._frame.index.get_level_values(-1) if self._is_long else self._frame.index
            labels = labels.unique() if self._is_long else labels
            numbers = known.get_indexer(labels)
            if (numbers < 0).any() or (len(labels) != n_items and not self._is_long):
                return name_array(check_names(labels), len(labels)), numbers
            return self.names, np.arange(n_items)
        count = len(self._frame) if self._array is None else self._array.shape[1]
        if count == n_items:
            return self.names, np.arange(n_items)
        if has_own_effects:
            raise InputError(
                f"item_features describes {count} items, and the model has effects for {n_items}.",
                "To rank other items, pass a frame whose index names them.",
            )
        return np.arange(count), np.full(count, -1)

    def by_item(self, terms: Terms) -> Array:
        """The terms of each item, if they are fixed."""
        return self._transform(self._frame.iloc[self._item_rows()], terms)

    def by_entry(self, terms: Terms, rows: Array, items: Array, *, may_lack: bool = False) -> Array:
        """The terms of these entries. With ``may_lack``, one that a long frame lacks has NaN."""
        if self.is_fixed:
            return self.by_item(terms)[items]
        if self._array is not None:
            if self._array.shape[1:] != (len(self.names), len(terms.columns_)):
                raise InputError(
                    f"item_features has shape {self._array.shape}, but must hold the "
                    f"{len(terms.columns_)} fitted features of {len(self.names)} items."
                )
            values = self._array[rows, items]
        else:
            if self._frame.index.has_duplicates:
                row, item = self._frame.index[self._frame.index.duplicated()][0]
                raise InputError(
                    f"item_features has item {item!r} twice in row {row}.", "Keep one."
                )
            lines = self._frame.index.get_indexer(
                pd.MultiIndex.from_arrays([rows, self.names[items]])
            )
            values = self._transform(self._frame, terms)[lines]
            values[lines < 0] = np.nan
            if may_lack:
                return values
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            item = self.names.tolist()[items[bad.argmax()]]
            raise InputError(
                f"item_features is not finite for item {item!r} in row {rows[bad.argmax()]}.",
                "Fill it in.",
            )
        return values

    def _transform(self, frame: pd.DataFrame, terms: Terms) -> Array:
        if column_names(frame):
            frame = select_columns(frame, terms.columns_, "item_features")
        if frame.shape[1] != len(terms.columns_):
            raise InputError(f"item_features must hold the {len(terms.columns_)} fitted features.")
        return terms.transform(frame)

    def _has_names(self) -> bool:
        """An index of 0, 1, 2... names the items too, if those are their names."""
        if self.names.dtype != object or not self._has_index:
            return False
        index = self._frame.index
        is_range = isinstance(index, pd.RangeIndex) and index.start == 0
        return not is_range or set(self.names) <= set(index)

    def _item_rows(self) -> Array:
        if not self._has_names():
            if len(self._frame) != len(self.names):
                raise InputError(
                    f"item_features has {len(self._frame)} rows for {len(self.names)} items.",
                    "Give one each.",
                )
            return np.arange(len(self.names))
        check_names(self._frame.index)
        rows = self._frame.index.get_indexer(self.names)
        if (rows < 0).any():
            raise InputError(
                f"item_features has no row for {listing(self.names[rows < 0])}.", "Add them."
            )
        return rows


def _name_like(frame: pd.DataFrame, names: Array, is_long: bool) -> pd.DataFrame:
    """The reader gives every item a name of text, which a frame may still hold as a number."""
    labels = frame.index.get_level_values(-1)
    if labels.dtype.kind not in "iu" or not set(labels.unique().astype(str)) & set(names):
        return frame
    return frame.rename(index=str, level=1 if is_long else None)


def refuse_fixed_terms(terms: Terms, values: Array, items: Array) -> None:
    """Beside each item's own worth, a term must differ between the entries of some item."""
    example = np.zeros((items.max() + 1, values.shape[1]))
    example[items] = values
    is_fixed = (values == example[items]).all(axis=0)
    if fixed := [name for (_, name), same in zip(terms.names(), is_fixed, strict=True) if same]:
        raise InputError(
            f"The item features {listing(fixed)} are the same in every row, so they cannot be "
            "told from each item's own worth.",
            "Pass " + option("fit_intercept", False) + ".",
        )


def differ_by_row(features: Any) -> bool:
    return np.ndim(features) == 3 or getattr(getattr(features, "index", None), "nlevels", 1) == 2


def take_item_features(features: Any, rows: Array) -> Any:
    """The item features of these rankings, which are numbered anew."""
    if not differ_by_row(features):
        return features
    if np.ndim(features) == 3:
        return np.asarray(features)[rows]
    lines = pd.DataFrame({"old": features.index.get_level_values(0), "line": range(len(features))})
    taken = pd.DataFrame({"old": rows, "new": range(len(rows))}).merge(lines, on="old")
    items = features.index.get_level_values(1)[taken["line"]]
    return features.iloc[taken["line"]].set_axis(pd.MultiIndex.from_arrays([taken["new"], items]))
