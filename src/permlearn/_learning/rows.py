"""Training rows for self-tuning: equal rows become one, so that no fold can leak into another."""

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.rankings import group_rows


def merge_equal(
    rows: Array, weights: Array, rng: np.random.Generator
) -> tuple[Array, sparse.csr_array]:
    """One representative for each distinct row with weight, and the matrix that sums into them.

    The result is shuffled, so any run of it is a random sample. It does not depend on the order of
    the input, so repeating a row is exactly the same as weighting it.
    """
    used = np.flatnonzero(weights)
    first, group = group_rows(rows[used])
    order = np.lexsort(rows[used[first]].T)[rng.permutation(len(first))]
    place = np.argsort(order)
    summing = sparse.csr_array((weights[used], (place[group], used)), (len(first), len(rows)))
    return used[first[order]], summing


def make_folds(n_rows: int, n_folds: int = 5) -> list[Array]:
    """The held-out rows of each fold: all rows in turn, or for many rows one tenth of them."""
    if n_rows > 4000:
        return [np.arange(min(n_rows // 10, 10_000))]
    return np.array_split(np.arange(n_rows), min(n_folds, n_rows))
