"""The rankings that a part of the analysis works on: fewer items, or fewer rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import Rankings, SparseTable, check_rankings

#: The chance of a false finding that each family of tests is held to.
LEVEL = 0.05


class Votes(NamedTuple):
    """Rankings with their weights. Survey weights have the mean 1."""

    table: Rankings
    weights: Array
    weight_kind: str

    def thin(
        self, most: int, purpose: str, rng: np.random.Generator, *, by_row: bool = True
    ) -> tuple[Array, "Votes"]:
        """The rows and votes of a sample of about ``most`` voters, if there are more.

        With ``by_row``, a row counts once towards the limit, however many voters it stands for.
        Voters are drawn and not rows, so the weights remain counts and the tests keep their level.
        """
        weights, is_count = self.weights, self.weight_kind == "count"
        voters = (weights if is_count else weights > 0).astype(np.int64)
        if (np.count_nonzero(voters) if by_row else voters.sum()) > most:
            kept = rng.binomial(voters, most / voters.sum())
            weights = kept.astype(np.float64) if is_count else kept * weights
            message = f"A random sample of {kept.sum():,} rankings was used for {purpose}."
            warn(message, ApproximationWarning)
        rows = np.flatnonzero(weights)
        return rows, Votes(self.table[rows], weights[rows], self.weight_kind)


def leading_items(table: Rankings | SparseTable, ranks: Array, most: int) -> Rankings:
    """The rankings among those items alone that ``ranks`` puts in the first places."""
    if table.n_items <= most:
        return check_rankings(table)
    kept = np.flatnonzero(ranks <= most)
    check_array_size((len(table), most), "A table of the leading items", "Use fewer rows.")
    if isinstance(table, Rankings):
        levels = table.levels[:, kept]
    else:
        levels = np.where(table.tied_last, table.n_items + 1, 0)[:, None].repeat(most, axis=1)
        listed = ranks[table.indices] <= most
        columns = np.searchsorted(kept, table.indices[listed])
        levels[table.entry_rows[listed], columns] = table.levels[listed]
    names = pd.Index(table.item_names[kept].tolist(), dtype=object, tupleize_cols=False)
    return check_rankings(pd.DataFrame(np.where(levels, levels, np.nan), columns=names))
