"""The rankings that a part of the analysis works on: fewer items, or fewer rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import Observations, Rankings, check_rankings, count_rankers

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
    kept = np.flatnonzero(is_kept)
    check_array_size((len(table), len(kept)), "A table of the leading items", "Use fewer rows.")
    if isinstance(table, Rankings):
        levels = table.levels[:, kept]
    else:
        levels = np.where(table.tied_last, table.n_items + 1, 0)[:, None].repeat(len(kept), axis=1)
        listed = is_kept[table.indices]
        columns = np.searchsorted(kept, table.indices[listed])
        levels[table.entry_rows[listed], columns] = table.levels[listed]
    names = pd.Index(table.item_names[kept].tolist(), dtype=object, tupleize_cols=False)
    frame = pd.DataFrame(np.where(levels, levels, np.nan), columns=names)
    return replace(observed, table=check_rankings(frame))
