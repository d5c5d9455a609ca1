"""Rankings in a form whose likelihood and curvature cost no more than their entries."""

from dataclasses import dataclass

import numpy as np

from permlearn._choice import EntryLikelihood
from permlearn._runtime.arrays import Array
from permlearn.rankings import SparseTable


@dataclass(frozen=True, eq=False)
class StrictLists:
    """Rows without ties, except in last place, where a tie is the rest of a top-k list.

    The exact probability of a tie is an integral, which is too slow for hundreds of passes over
    graded lists. So a row that ties other entries counts half in a random order of each tie, and
    half in the mirror image of that order. A draw thus becomes half a win for each side.
    """

    indptr: Array
    levels: Array
    columns: Array  #: for each entry, the utility that it takes
    owners: Array  #: for each list, the row that it comes from
    shares: Array  #: for each list, its share of that row's weight

    @classmethod
    def from_table(cls, table: SparseTable, columns: Array | None = None) -> "StrictLists":
        """By default, each entry has a utility of its own."""
        rows = table.entry_rows
        columns = np.arange(len(rows)) if columns is None else columns
        start, size = table.spans
        is_rest = (table.levels == table.n_levels[rows]) & (table.lengths[rows] > 2)
        is_broken = (size > 1) & ~is_rest
        is_doubled = np.bincount(rows[is_broken], minlength=len(table)) > 0

        # Shuffle the entries within each tie, and find the place that mirrors each place.
        places = np.arange(len(rows)) - table.indptr[rows]
        tie_starts = table.indptr[rows] + start
        shuffled = np.argsort(tie_starts + np.random.default_rng(0).random(len(rows)) / 2)
        mirrors = tie_starts + (size - 1) - (places - start)
        levels = 1 + np.where(is_broken, places, start)

        again = is_doubled[rows]
        owners = np.append(np.arange(len(table)), np.flatnonzero(is_doubled))
        return cls(
            np.append(0, table.lengths[owners].cumsum()),
            np.append(levels, levels[again]).astype(np.int32),
            columns[np.append(shuffled, shuffled[mirrors[again]])].astype(np.int32),
            owners,
            1 - is_doubled[owners] / 2,
        )

    def likelihood(
        self, utilities: Array, weights: Array, curvature: bool = False
    ) -> EntryLikelihood:
        """``weights`` has one number for each row of the table."""
        return EntryLikelihood(
            self.indptr,
            self.levels,
            np.asarray(utilities, np.float64),
            weights[self.owners] * self.shares,
            columns=self.columns,
            curvature=curvature,
        )

    def loss(self, utilities: Array, weights: Array) -> tuple[float, Array]:
        """Minus the log-likelihood, and its gradient."""
        likelihood = self.likelihood(utilities, weights)
        return -likelihood.value, -likelihood.gradient

    def differentiate(self, utilities: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The loss's first two derivatives in each utility, and each row's unweighted loss."""
        likelihood = self.likelihood(utilities, weights, curvature=True)
        losses = np.bincount(self.owners, -self.shares * likelihood.log_probabilities)
        return -likelihood.gradient, likelihood.diagonal, losses
