"""The rankings that a part of the analysis works on: fewer items, or fewer rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import Observations, Rankings, SparseTable, check_rankings, count_rankers

#: The chance of a false finding that each family of tests is held to.
LEVEL = 0.05


def thin(
    observed: Observations,
    most: int,
    purpose: str,
    rng: np.random.Generator,
    *,
    by_row: bool = True,
) -> Observations:
    """A sample of about ``most`` voters, if there are more.

    With ``by_row``, a row counts once towards the limit, however many voters it stands for. Voters
    are drawn and not rows, so the weights remain counts and the tests keep their level.
    """
    weights = observed.weights
    is_count = observed.weight_kind == "count"
    voters = (weights if is_count else weights > 0).astype(np.int64)
    if (np.count_nonzero(voters) if by_row else voters.sum()) > most:
        kept = rng.binomial(voters, most / voters.sum())
        observed = replace(observed, weights=kept * (1.0 if is_count else weights))
        message = f"A random sample of {kept.sum():,} rankings was used for {purpose}."
        warn(message, ApproximationWarning)
    return observed.used()


def leading_items(observed: Observations, ranks: Array, most: int) -> Observations:
    """The rankings among those items alone that ``ranks`` puts first and that someone ranks."""
    table = observed.table
    is_kept = (ranks <= most) & (count_rankers(table, observed.weights) > 0)
    if is_kept.all():
        return observed.dense()
    shape = len(table), int(is_kept.sum())
    check_array_size(shape, "A table of the leading items", "Use fewer rows.")
    return replace(observed, table=check_rankings(_among(table, is_kept)))


def keep_items(observed: Observations, is_kept: Array) -> Observations:
    """The rankings among some of the items. A match needs both its sides, or else it goes."""
    table = observed.table
    if isinstance(table, Rankings):
        return replace(observed, table=_among(table, is_kept))
    if table.swapped is None:
        among = _among(table, is_kept)
        # A list that names none of them does not say that they are equal.
        among = replace(among, tied_last=among.tied_last & (among.lengths > 0))
        return replace(observed, table=among)
    n_kept = np.bincount(table.entry_rows, is_kept[table.indices], len(table))
    observed = observed[np.flatnonzero(n_kept == 2)]
    among = replace(_among(observed.table, is_kept), swapped=observed.table.swapped)
    return replace(observed, table=among)


def _among(table: Any, is_kept: Array) -> Any:
    names = table.item_names[is_kept].astype(object)
    if isinstance(table, Rankings):
        levels = table.levels[:, is_kept]
        columns = pd.Index(names, dtype=object, tupleize_cols=False)
        return check_rankings(pd.DataFrame(np.where(levels, levels, np.nan), columns=columns))
    listed = is_kept[table.indices]
    items = (is_kept.cumsum() - 1)[table.indices[listed]]
    levels = table.levels[listed].astype(np.float64)
    among = SparseTable.from_entries(table.entry_rows[listed], items, levels, len(table), names)
    return replace(among, tied_last=table.tied_last)
