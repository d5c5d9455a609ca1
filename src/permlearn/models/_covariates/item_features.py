"""Features of the items, as an array of shape (rows or 1, items, terms)."""

from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import column_names
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.models._covariates.base import Votes, as_frame, select_columns
from permlearn.models._covariates.terms import Terms
from permlearn.rankings import check_names


def learn_item_features(
    features: Any, votes: Votes, n_rows: int, has_intercept: bool
) -> tuple[Terms, Array]:
    """The terms and their values. Those of an item that its row leaves unranked may be NaN."""
    table, names = votes.table, votes.table.item_names
    if np.ndim(features) == 3:
        values = _by_row(features, (n_rows, len(names)))
        terms = Terms().fit(pd.DataFrame(np.zeros((1, values.shape[2]))), np.ones(1), "z")
        rows = votes.rows[table.entry_rows]
        if (bad := ~np.isfinite(values[rows, table.indices]).all(axis=1)).any():
            row, item = rows[bad.argmax()], names.tolist()[table.indices[bad.argmax()]]
            raise ValueError(
                f"item_features is not finite for item {item!r} in row {row}, which ranks it."
            )
        is_fixed = (np.fmax.reduce(values) - np.fmin.reduce(values) > 0).sum(axis=0) == 0
    else:
        frame = pd.DataFrame(index=range(len(names))) if features is None else _by_item(features)
        frame = _align(frame, names)
        terms = Terms().fit(frame, np.ones(len(frame)), "z")
        values = terms.transform(frame)[None]
        is_fixed = np.ones(values.shape[2], bool)
    if has_intercept and is_fixed.any():
        fixed = [name for (_, name), same in zip(terms.names(), is_fixed, strict=True) if same]
        raise ValueError(
            f"The item features {listing(fixed)} are the same in every row, so they cannot be told "
            "from each item's own worth. Pass " + option("fit_intercept", False) + "."
        )
    return terms, values


def match_item_features(
    features: Any, terms: Terms, fitted: Array | None, names: Array, has_own_effects: bool
) -> tuple[Array, Array]:
    """The values of the terms, and for each item its number among the fitted ones, or -1."""
    known = np.arange(len(names))
    if features is None:
        if fitted is None:
            raise ValueError("The item features differed by row in training. Pass item_features.")
        return fitted[None], known
    if np.ndim(features) == 3:
        values, is_named = _by_row(features, np.shape(features)[:2]), False
        if not np.isfinite(values).all():
            row, item, _ = np.argwhere(~np.isfinite(values))[0]
            raise ValueError(f"item_features[{row}, {item}] is not finite. Fill it in.")
    else:
        frame = _by_item(features)
        if is_named := _has_names(frame, names):
            frame = _align(frame, names) if set(frame.index) == set(names) else frame
            known = pd.Index(names, tupleize_cols=False).get_indexer(frame.index)
        if column_names(frame):
            frame = select_columns(frame, terms.columns_, "item_features")
        values = (
            terms.transform(frame)[None]
            if frame.shape[1] == len(terms.columns_)
            else np.empty((0, 0, 0))
        )
    if not len(values) or values.shape[2] != len(terms.names()):
        raise ValueError(f"item_features must hold the {len(terms.columns_)} fitted features.")
    if not is_named and values.shape[1] != len(names):
        if has_own_effects:
            raise ValueError(
                f"item_features describes {values.shape[1]} items, and the model has effects for "
                f"{len(names)}. To rank other items, pass a frame whose index names them."
            )
        known = np.full(values.shape[1], -1)
    return values, known


def _by_row(features: Any, shape: tuple[int, ...]) -> Array:
    values = np.ma.filled(np.ma.asarray(features, np.float64), np.nan)
    if values.shape[:2] != shape:
        raise ValueError(f"item_features has shape {values.shape}, but must begin with {shape}.")
    return values


def _by_item(features: Any) -> pd.DataFrame:
    if np.ndim(features) != 2:
        raise ValueError("item_features must have the shape (items, d) or (rows, items, d).")
    return as_frame(features)


def _has_names(frame: pd.DataFrame, names: Array) -> bool:
    return names.dtype == object and not isinstance(frame.index, pd.RangeIndex)


def _align(frame: pd.DataFrame, names: Array) -> pd.DataFrame:
    if _has_names(frame, names):
        check_names(frame.index)
        rows = frame.index.get_indexer(names)
        if (rows < 0).any():
            raise ValueError(f"item_features has no row for {listing(names[rows < 0])}. Add them.")
        return frame.iloc[rows]
    if len(frame) != len(names):
        raise ValueError(
            f"item_features has {len(frame)} rows for {len(names)} items. Give one each."
        )
    return frame
