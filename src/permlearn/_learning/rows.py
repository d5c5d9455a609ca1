"""Training rows for self-tuning: neither equal rows nor related ones leak from fold to fold."""

from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.rankings import N_PERIODS, Observations, group_rows, number_groups


def check_groups(groups: Any, weights: Array) -> Array | None:
    """The number of each row's group, where whole groups are to be held out.

    Of several columns of groups, that with the fewest is taken, as it holds out the most.
    """
    codes = number_groups(groups, weights)
    return None if codes is None else codes[:, 0]


def for_tuning(observed: Observations, n_periods: int = N_PERIODS) -> tuple[Array, Array | None]:
    """The weights, and the groups to hold out: related rows, or the periods of rows that drift."""
    groups = observed.allow_for_drift(n_periods).groups
    return observed.weights, None if groups is None else groups[:, 0]


def merge_equal(
    rows: Array, weights: Array, rng: np.random.Generator, groups: Array | None = None
) -> tuple[Array, sparse.csr_array]:
    """One representative for each distinct row with weight, and the matrix that sums into them.

    The result is shuffled, so any run of it is a random sample. It does not depend on the order of
    the input, so repeating a row is exactly the same as weighting it. With ``groups``, rows merge
    only within a group, and the groups are shuffled whole.
    """
    used = np.flatnonzero(weights)
    if groups is not None:
        rows = np.column_stack([rows, groups.astype(rows.dtype)])
    first, merged = group_rows(rows[used])
    order = np.lexsort(rows[used[first]].T)[rng.permutation(len(first))]
    if groups is not None:
        present, group = np.unique(groups[used[first[order]]], return_inverse=True)
        order = order[np.argsort(rng.permutation(len(present))[group], kind="stable")]
    place = np.argsort(order)
    summing = sparse.csr_array((weights[used], (place[merged], used)), (len(first), len(rows)))
    return used[first[order]], summing


def whole_groups(count: int, groups: Array | None) -> int:
    """Move a cut among merged rows on to the start of a group; the last group's, at the latest."""
    if groups is None or count >= len(groups):
        return count
    starts = np.flatnonzero(np.diff(groups)) + 1
    return int(starts[np.searchsorted(starts[:-1], count)])


def make_folds(n_rows: int, n_folds: int = 5, groups: Array | None = None) -> list[Array]:
    """The held-out rows of each fold: all rows in turn, or for many rows one tenth of them.

    ``groups`` are those of merged rows, two or more, and no fold splits one.
    """
    if n_rows > 4000:
        return [np.arange(whole_groups(min(n_rows // 10, 10_000), groups))]
    even = np.array_split(np.arange(n_rows), min(n_folds, n_rows))
    cuts = {whole_groups(int(fold[0]), groups) for fold in even[1:]}
    return np.split(np.arange(n_rows), sorted(cuts))
