"""The ``among`` argument of the predictions: which items each row has on offer."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings import extract_values, match_names


def check_offered(among: Any, item_names: Array, n_rows: int, least: int = 1) -> Array:
    """A table of booleans, in the order of ``item_names``, with so many in each row."""
    n_items = len(item_names)
    values, names = extract_values(_as_table(among, item_names), "among")
    if values.ndim != 2 or len(values) not in (1, n_rows) or values.shape[1] != n_items:
        raise InputError(
            f"among has shape {values.shape}.",
            f"Give True or False for each of the {n_items:,} items, in one row or in {n_rows:,}.",
        )
    if names is not None and item_names.dtype == object:
        values = values[:, match_names(names, item_names.tolist())]
    is_odd = (values != 0) & (values != 1)
    if is_odd.any():
        row, item = np.argwhere(is_odd)[0]
        raise InputError(
            f"Row {row} of among holds {values[row, item]} for item {item_names.tolist()[item]!r}.",
            "Use True for an item on offer, and False for any other.",
        )
    counts = values.sum(axis=1)
    if counts.min() < least:
        raise InputError(
            f"Row {counts.argmin()} of among offers {counts.min():.0f} item(s).",
            f"Offer at least {least}, or leave that row out.",
        )
    return np.broadcast_to(values == 1, (n_rows, n_items))


def _as_table(among: Any, item_names: Array) -> Any:
    """A mask for all rows, or the names of the items that all offer, becomes one row."""
    if sparse.issparse(among):
        return among.toarray()
    if isinstance(among, pd.Series) and among.dtype.kind == "b":
        return among.to_frame().T if among.index.dtype.kind not in "iu" else [among.tolist()]
    if isinstance(among, set) or np.ndim(among) == 1:
        given = list(among)
        is_text = any(isinstance(value, str) for value in given)
        if not is_text and len(given) == len(item_names) and set(given) <= {0, 1}:
            return [given]
        if unknown := set(given) - set(item_names):
            raise InputError(
                f"among names {listing(unknown)}, which the ranker does not know.",
                f"Choose among {listing(item_names.tolist())}, or give a mask of all the items.",
            )
        return [[name in set(given) for name in item_names]]
    return among
