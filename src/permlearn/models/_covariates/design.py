"""The regression's terms on a common scale, as the choice model takes them."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from permlearn._choice import Choices, DescribedChoices, EntryEffects, RowEffects, Utility
from permlearn._runtime.arrays import Array
from permlearn.rankings import Observations, SparseTable, count_rankers, group_sums


@dataclass(frozen=True, eq=False)
class Design:
    """The parameters are an effect of each term of the rows on each item, and then z's effects."""

    observed: Observations
    x: Array  #: the terms of each row, after any column of ones
    z: Array  #: the terms of each entry
    by_item: Array | None  #: z for each item, if top-k lists leave some items out of the entries
    back: sparse.csr_array  #: from the parameters to the effects in the features' own units

    @classmethod
    def standardise(
        cls, x: Array, z: Array, by_item: Array | None, observed: Observations, has_intercept: bool
    ) -> "Design":
        table = observed.table
        x, x_back = _standardise_rows(x, observed.weights, has_intercept)
        sample = by_item if by_item is not None and table.tied_last.any() else z
        centre = sample.mean(axis=0)
        scale = sample.std(axis=0)
        scale[scale == 0] = 1
        by_item = None if sample is z else (sample - centre) / scale
        blocks = sparse.kron(x_back, sparse.eye_array(table.n_items)), np.diag(1 / scale)
        back = sparse.csr_array(sparse.block_diag(blocks))
        return cls(observed, x, (z - centre) / scale, by_item, back)

    def make_choices(self, table: SparseTable, ties: str) -> Choices:
        """For any table with the same entries."""
        if self.by_item is not None:
            return DescribedChoices(table, self.by_item, ties)
        return Choices(
            table, Utility(RowEffects(self.x, table.n_items), EntryEffects(self.z)), ties
        )

    def count_rankers(self) -> Array | None:
        """How many rows each effect rests on, which are few if a few have outlying features."""
        table = self.observed.table
        weights = self.observed.weights
        if table.lengths.max() == 2 and self.by_item is None:
            return None
        by_row = chain((term**2 for term in self.x.T), (group_sums(table.entry_rows) @ self.z**2).T)
        counts = np.array([(weights @ own) ** 2 / (weights @ own**2 + 1e-300) for own in by_row])
        own, shared = np.split(counts, [self.x.shape[1]])
        return np.append(np.outer(own, count_rankers(table, weights) / weights.sum()), shared)


def _standardise_rows(terms: Array, weights: Array, has_intercept: bool) -> tuple[Array, Array]:
    """Scaled terms after any column of ones, and the map from their effects to the raw ones."""
    shares = weights / weights.sum()
    means = shares @ terms * bool(has_intercept)
    terms -= means
    scales = np.sqrt(np.einsum("i,ij,ij->j", shares, terms, terms))
    scales[scales <= 1e-14 * np.abs(means)] = np.inf  # A constant, but for rounding.
    terms /= scales
    scales[np.isinf(scales)] = 1
    if not has_intercept:
        return np.ascontiguousarray(terms), np.diag(1 / scales)
    back = np.diag(np.append(1, 1 / scales))
    back[0, 1:] = -means / scales
    return np.ascontiguousarray(np.column_stack([np.ones(len(terms)), terms])), back
