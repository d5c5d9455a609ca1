"""Hold out rows for calibration, so that none of them has a relative among the training rows."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._learning.rows import random_projection
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.rankings import Rankings, group_rows

# An input is common with this many rows, if they are also this share of all rows.
_COMMON_ROWS = 20
_COMMON_SHARE = 0.02
# A column with more fractional values than this is a measurement, and no scale.
_MOST_STEPS = 20


def find_units(X: Any, table: Rankings, weights: Array, groups: Array | None) -> Array:
    """A label for each row, shared by the rows that must stay together.

    Those are the groups, and the rows with equal features. But discrete inputs that will recur in
    new rows belong on both sides of the split: their rows stay together only if their rankings are
    equal too, and the rows of a common input are separate voters even then.
    """
    if sparse.issparse(X):
        X = pd.DataFrame(X @ random_projection(X.shape[1]))
    columns = [column for _, column in pd.DataFrame(X).items()]
    codes = np.column_stack([pd.factorize(_hashable(column))[0] for column in columns])
    units = inputs = group_rows(codes)[1]
    if not any(map(_is_measurement, columns)):
        if math.prod((np.ptp(codes, axis=0) + 1).tolist()) <= len(codes):  # Few combinations.
            units = group_rows(np.column_stack([inputs, table.levels]))[1]
        is_common = np.bincount(inputs)[inputs] >= max(_COMMON_ROWS, _COMMON_SHARE * len(inputs))
        units = pd.factorize(np.where(is_common, -1 - np.arange(len(units)), units))[0]
    if groups is None:
        return units

    # Join the units and the groups that share a row.
    links = sparse.csr_array((weights, (units, len(units) + groups)), (2 * len(units),) * 2)
    joined = connected_components(links > 0, directed=False)[1][len(units) + groups]
    # Repeats that chain most groups together are chance, or a design that asks everyone the same.
    return joined if len(np.unique(joined)) > (groups.max() + 1) / 2 else groups


def split_units(
    units: Array, eligible: Array, share: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The eligible rows of a share of the units; and all the rows of the other units."""
    rows = np.flatnonzero(eligible)
    place, candidates = pd.factorize(units[rows])
    if len(candidates) < 2:
        raise InputError(
            "Calibration needs complete rankings that are unrelated, but these are all repeats of "
            "one row, or share one label in " + option("groups", text="groups") + "."
        )
    turn = np.argsort(rng.permutation(len(candidates)))[place]
    count = max(1, int(share * len(candidates)))
    held = rows[np.argsort(turn, kind="stable")[: np.count_nonzero(turn < count)]]
    return held, np.flatnonzero(~np.isin(units, units[held]))


def _hashable(column: pd.Series) -> pd.Series:
    return column.astype(str) if column.dtype == object else column


def _is_measurement(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column[column != column.round()].nunique() > _MOST_STEPS
