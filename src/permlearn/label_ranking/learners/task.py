"""What every learner is given: the observations, merged by input and dealt into folds.

An *input* is a distinct row of features, or with groups a distinct row within its group. All the
voters of an input are held out together, which is the right test for an input that is new.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from permlearn._learning.inputs import Inputs
from permlearn._learning.rows import (
    MOST_CROSS_VALIDATED,
    Rows,
    make_folds,
    merge_equal,
    random_projection,
    whole_groups,
)
from permlearn._runtime.arrays import Array
from permlearn.rankings import Observations, check_sparse

EFFORTS = {"low": 0.2, "medium": 1.0, "high": 5.0}
# Held-out predictions stay within this many numbers, unless that leaves too few rows.
_MOST_CHECKED_CELLS = 2**22
_LEAST_CHECKED_ROWS = 200


class Split(NamedTuple):
    """The lists outside a fold, and some of those inside it."""

    train: Rows
    test: Rows


@dataclass(frozen=True, eq=False)
class Task:
    """Learners of target vectors read `means`, and learners of utilities read `lists`."""

    observed: Observations  #: the rows as they came, with one column of groups at most
    inputs: Inputs  #: in random order, with each group's adjacent
    membership: sparse.csr_array  #: the weight of each row in each input, 1 an input on average
    groups: Array | None  #: of the inputs
    effort: float
    n_jobs: int | None
    targets: Any = None  #: a vector for each row, with NaN where unobserved
    means: Any = None  #: `Rows` with each input's dense features and mean target
    has_pair_signs: bool = False  #: whether the targets are the signs of the pairs of items
    most_cross_validated: int = MOST_CROSS_VALIDATED  #: of more inputs, one fold is held out

    @classmethod
    def merge(
        cls,
        observed: Observations,
        inputs: Inputs,
        is_useful: Array,
        effort: float,
        n_jobs: int | None,
        rng: np.random.Generator,
    ) -> "Task":
        """From an input for each row. Only the useful rows count, if there are any."""
        weights = observed.weights * is_useful
        if not weights.any():
            weights = observed.weights
        groups = observed.held_out_groups
        first, membership = merge_equal(inputs.keys, weights, rng, groups)
        membership = membership / (weights.sum() / len(first))
        groups = None if groups is None else groups[first]
        return cls(observed, inputs[first], membership, groups, effort, n_jobs)

    def with_targets(self, targets: Array, *, has_pair_signs: bool = False) -> "Task":
        """The task of regressing on a vector for each row."""
        is_observed = ~np.isnan(targets)
        membership = self.membership.astype(np.float32)
        if is_observed[membership.indices].all():
            weights = membership @ np.ones((len(targets), 1), np.float32)
        else:
            weights = membership @ is_observed.astype(np.float32)
        means = membership @ (targets if is_observed.all() else np.nan_to_num(targets))
        means /= np.maximum(weights, np.float32(1e-30))
        rows = Rows(self.inputs.cross_fitted, means, weights, self.groups)
        return replace(self, targets=targets, means=rows, has_pair_signs=has_pair_signs)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def n_items(self) -> int:
        return self.observed.table.n_items

    @property
    def is_tiny(self) -> bool:
        """Whether the inputs are so few that held-out errors say less than a sensible default."""
        return len(self) <= 100

    @cached_property
    def folds(self) -> list[Array]:
        """The held-out inputs, which together are the first `n_checked`. There may be none."""
        if len(self) == 1 or (self.groups is not None and np.ptp(self.groups) == 0):
            return []
        width = self.n_items if self.means is None else self.means.targets.shape[1]
        most = whole_groups(_most_checked(width), self.groups)
        folds = make_folds(len(self), groups=self.groups, most=self.most_cross_validated)
        return [fold[fold < most] for fold in folds if fold[0] < most]

    @property
    def n_checked(self) -> int:
        return sum(map(len, self.folds))

    @cached_property
    def input_of_row(self) -> Array:
        """The number of each row's input, or -1 for a row that does not count."""
        numbers = np.full(len(self.observed), -1)
        numbers[self.membership.indices] = self.membership.tocoo().row
        return numbers

    @cached_property
    def list_membership(self) -> sparse.csr_array:
        """The weight of each row in each of `lists`."""
        table = check_sparse(self.observed.table)
        levels = sparse.csr_array((table.levels, table.indices, table.indptr), table.shape)
        owners = self.input_of_row
        weights = self.observed.weights * (owners >= 0)
        keys = np.column_stack([levels @ random_projection(self.n_items), table.tied_last, owners])
        first, membership = merge_equal(keys, weights, np.random.default_rng(0))
        return membership[np.argsort(owners[first], kind="stable")]

    @cached_property
    def lists(self) -> Rows:
        """The distinct pairs of an input and a ranking. Their ``groups`` are those inputs."""
        membership = self.list_membership
        first = membership.indices[membership.indptr[:-1]]
        owners = self.input_of_row[first]
        X = self.inputs.wide[owners].astype(np.float32)
        weights = membership.sum(axis=1)
        table = check_sparse(self.observed.table[first])
        return Rows(X, table, weights / weights.mean(), owners)

    @cached_property
    def checked_lists(self) -> Rows:
        """The lists of the held-out inputs, or a sample where those have very many voters."""
        n_lists = np.searchsorted(np.asarray(self.lists.groups), self.n_checked)
        return self.lists[:n_lists].sample(_most_checked(self.n_items))

    @cached_property
    def splits(self) -> list[Split]:
        """For each fold, the lists to train on and those to test on."""
        splits = []
        for fold in self.folds:
            outside = np.flatnonzero(~np.isin(np.asarray(self.lists.groups), fold))
            inside = np.flatnonzero(np.isin(np.asarray(self.checked_lists.groups), fold))
            splits.append(Split(self.lists[outside], self.checked_lists[inside]))
        return splits


def _most_checked(width: int) -> int:
    return max(_LEAST_CHECKED_ROWS, _MOST_CHECKED_CELLS // width)
