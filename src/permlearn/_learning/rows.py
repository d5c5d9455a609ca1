"""Training rows for self-tuning: neither equal rows nor related ones leak from fold to fold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.rankings import N_PERIODS, Observations, group_rows

MOST_CROSS_VALIDATED = 4000


@dataclass(frozen=True, eq=False)
class Rows:
    """What a model is fitted to: distinct rows in random order, as `merge_equal` lists them."""

    X: Any  #: features, dense or sparse, or the rankings that stand for them
    targets: Any  #: each row's mean vector, with 0 where unobserved; or its ranking
    weights: Array  #: of mean about 1. For vectors it may have one column, or one for each target
    groups: Array | None = None  #: rows that are held out together, which are adjacent

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        return Rows(self.X[rows], self.targets[rows], self.weights[rows], groups)

    def sample(self, count: int) -> "Rows":
        """At most so many random rows, spread over the groups."""
        if self.groups is None or count >= len(self):
            return self[:count]
        return self[np.linspace(0, len(self) - 1, count).astype(np.int64)]

    @cached_property
    def shuffled(self) -> Array:
        """The rows' numbers in an order of which any run is a random sample, even with groups."""
        if self.groups is None:
            return np.arange(len(self))
        return np.random.default_rng(0).permutation(len(self))

    @property
    def is_masked(self) -> bool:
        """Whether each target has weights of its own, because some are unobserved."""
        return self.weights.shape[1] > 1

    @cached_property
    def runs(self) -> list[Array]:
        """The sets of targets that share their row weights, and so can be fitted together."""
        if not self.is_masked:
            return [np.arange(self.targets.shape[1])]
        run_of_target = group_rows(np.ascontiguousarray(self.weights.T))[1]
        order = np.argsort(run_of_target, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(run_of_target[order])) + 1)

    @cached_property
    def mean(self) -> Array:
        """The weighted mean of each target."""
        totals = np.einsum("ij,ij->j", self.weights, self.targets, dtype=np.float64)
        return totals / np.maximum(self.weights.sum(axis=0, dtype=np.float64), 1e-30)

    def error(self, predictions: Array, rows: Array | None = None) -> float:
        """The weighted squared error on some rows; by default the first."""
        at = slice(len(predictions)) if rows is None else rows
        return float((self.weights[at] * (predictions - self.targets[at]) ** 2).sum(dtype=float))


def for_tuning(observed: Observations, n_periods: int = N_PERIODS) -> tuple[Array, Array | None]:
    """The weights, and the groups to hold out: related rows, or the periods of rows that drift."""
    return observed.weights, observed.allow_for_drift(n_periods).held_out_groups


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
    # Sorting before the shuffle is what makes the order of the input immaterial.
    order = _sort_distinct(rows[used[first]])[rng.permutation(len(first))]
    if groups is not None:
        present, group = np.unique(groups[used[first[order]]], return_inverse=True)
        order = order[np.argsort(rng.permutation(len(present))[group], kind="stable")]
    place = np.argsort(order)
    membership = sparse.csr_array((weights[used], (place[merged], used)), (len(first), len(rows)))
    return used[first[order]], membership


def _sort_distinct(rows: Array) -> Array:
    """The order by the last column, then the one before, and so on. A few usually settle it."""
    last = rows[:, -32:]
    is_settled = rows.shape[1] > 32 and len(group_rows(last)[0]) == len(rows)
    return np.lexsort((last if is_settled else rows).T)


def random_projection(n_columns: int) -> Array:
    """A matrix that maps sparse rows to short dense ones, for `merge_equal` to compare.

    Equal rows stay equal, and rows that differ have no chance of meeting in all three coordinates.
    """
    return np.random.default_rng(0).standard_normal((n_columns, 3))


def whole_groups(count: int, groups: Array | None) -> int:
    """Move a cut among merged rows on to the start of a group; the last group's, at the latest."""
    if groups is None or count >= len(groups):
        return count
    starts = np.flatnonzero(np.diff(groups)) + 1
    return int(starts[np.searchsorted(starts[:-1], count)])


def make_folds(
    n_rows: int, n_folds: int = 5, groups: Array | None = None, most: int = MOST_CROSS_VALIDATED
) -> list[Array]:
    """The held-out rows of each fold: all rows in turn, or past ``most`` rows about a tenth.

    ``groups`` are those of merged rows, two or more, and no fold splits one.
    """
    if n_rows > most:
        n_held = max(min(n_rows // 10, 10_000), min(n_rows // 5, 200))
        return [np.arange(whole_groups(n_held, groups))]
    even = np.array_split(np.arange(n_rows), min(n_folds, n_rows))
    cuts = {whole_groups(int(fold[0]), groups) for fold in even[1:]}
    return np.split(np.arange(n_rows), sorted(cuts))
