"""Recognise a model's own training rows, on which whatever it memorised looks like skill.

Each distinct input gets a digest of itself and of all the rankings that came with it. A model keeps
only the smallest digests, which are a fair sample of them all.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks
from permlearn.rankings import Rankings, SparseTable

_MOST_KEPT = 512
# New rows of a few discrete features match by chance too, but not this often.
_LEAST_OVERLAP = 0.4


def sketch_rows(X: Any, table: Rankings | SparseTable) -> Array:
    """What a model keeps of its training rows. ``X`` is from `as_table`."""
    return keep_sketch(_digest_rows(X, table))


def keep_sketch(digests: Array) -> Array:
    """From the sorted digests of all the rows."""
    return digests[:_MOST_KEPT].copy()


def were_trained_on(sketch: Array, X: Any, table: Rankings | SparseTable) -> bool:
    """Whether a good part of these rows are among those that were sketched."""
    return match_sketch(sketch, _digest_rows(X, table))


def match_sketch(sketch: Array, digests: Array) -> bool:
    if len(sketch) == _MOST_KEPT:
        digests = digests[digests <= sketch[-1]]
    return len(digests) > 0 and bool(np.isin(digests, sketch).mean() >= _LEAST_OVERLAP)


def _digest_rows(X: Any, table: Rankings | SparseTable) -> Array:
    """Sorted. All the sums wrap around, and so are exact in any order."""
    inputs, distinct = pd.factorize(digest_features(X))
    np.add.at(distinct, inputs, _mix(_digest_rankings(table)))
    return np.sort(_mix(distinct).view(np.int64))


def digest_features(X: Any) -> Array:
    """A 64-bit number for each row, which equal rows share."""
    keys = _mix(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(X):
        return _sum_runs(_bits(X.data) * keys[X.indices], X.indptr)
    digests = np.zeros(len(X), np.uint64)
    if isinstance(X, pd.DataFrame):
        is_number = np.array([kind.kind in "biuf" for kind in X.dtypes], bool)
        for number in np.flatnonzero(~is_number):
            digests += (
                pd.util.hash_array(X.iloc[:, number].astype(str).to_numpy(object)) * keys[number]
            )
        keys = keys[is_number]
        numbers = X if is_number.all() else X.iloc[:, is_number]
        X = numbers.to_numpy(np.float64, na_value=np.nan)
    for rows in blocks(len(X), 2**20 / max(len(keys), 1)):
        digests[rows] += _bits(X[rows]) @ keys
    return digests


def _digest_rankings(table: Rankings | SparseTable) -> Array:
    """The last place is left out, since a sparse table may not list it."""
    keys = _keys(table.item_names)
    if isinstance(table, Rankings):
        return (table.levels * (table.levels < table.n_levels[:, None])).astype(np.uint64) @ keys
    levels = table.levels * (table.levels < table.n_levels[table.entry_rows])
    return _sum_runs(levels.astype(np.uint64) * keys[table.indices], table.indptr)


def _sum_runs(values: Array, indptr: Array) -> Array:
    return np.diff(np.append(np.uint64(0), values.cumsum())[indptr])


def _bits(values: Array) -> Array:
    """In single precision, so that writing the numbers to a file and back changes nothing."""
    with np.errstate(over="ignore"):
        single = np.nan_to_num(values + 0.0, nan=-1e38).astype(np.float32)
    return single.view(np.uint32).astype(np.uint64)


def _keys(names: Any) -> Array:
    return pd.util.hash_array(np.array([*map(str, names)], object), categorize=False) | np.uint64(1)


def _mix(words: Array) -> Array:
    return pd.util.hash_array(words)
