"""The training rows of the utility models, and their listwise loss."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._learning.rows import merge_equal
from permlearn._runtime.arrays import Array
from permlearn.models import EntryLikelihood
from permlearn.rankings import SparseTable

# An item this far behind the best has no share of the worth that single precision could hold.
_FAR = 60


@dataclass(frozen=True, eq=False)
class Lists:
    """Distinct pairs of an input and a ranking, in random order, with an input's rows adjacent."""

    X: Any  #: float32, dense or CSR
    table: SparseTable
    weights: Array  #: of mean 1
    inputs: Array  #: the number of each row's input, rising from 0
    n_voters: Array  #: how many voters each row stands for

    @classmethod
    def merge(
        cls, X: Any, table: SparseTable, weights: Array, summing: Any, rng: np.random.Generator
    ) -> "Lists":
        """``summing`` leads from the rows to their inputs, as `merge_equal` gives it."""
        inputs = np.full(len(table), -1)
        inputs[summing.indices] = np.repeat(np.arange(summing.shape[0]), np.diff(summing.indptr))
        weights = weights * (inputs >= 0)
        words = np.sin((table.indices + 1.0) * np.sqrt(table.levels + np.pi))
        digests = np.bincount(table.entry_rows, words, len(table))
        first, adding = merge_equal(np.c_[inputs, digests, table.tied_last], weights, rng)
        order = np.argsort(inputs[first], kind="stable")
        first, totals = first[order], adding.sum(axis=1)[order]
        n_voters = np.diff(adding.indptr)[order]
        if not (weights % 1).any() and totals.sum() < 2**53:  # Copies of a table add no voters.
            n_voters = totals.astype(np.int64) // np.gcd.reduce(totals.astype(np.int64))
        features = X[first].astype(np.float32)
        return cls(features, table[first], totals / totals.mean(), inputs[first], n_voters)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice | Array) -> "Lists":
        return Lists(
            self.X[rows],
            self.table[rows],
            self.weights[rows],
            self.inputs[rows],
            self.n_voters[rows],
        )

    def weighted(self, weights: Array) -> "Lists":
        """The rows that have weight, under these weights."""
        return replace(self, weights=weights)[np.flatnonzero(weights)]

    @property
    def n_items(self) -> int:
        return self.table.n_items

    @cached_property
    def squares(self) -> Array:
        """The weighted sum of each feature's squares."""
        return self.weights @ (self.X * self.X)

    @cached_property
    def mentions(self) -> Array:
        """The weight of the rows that list each item."""
        return np.bincount(self.table.indices, self.weights[self.table.entry_rows], self.n_items)

    def loss(self, utilities: Array) -> float:
        return listwise_loss(utilities, self.table, self.weights)[0]


#: Rows to train on, and rows to check on.
Split = tuple[Lists, Lists]


def listwise_loss(
    utilities: Array, table: SparseTable, weights: Array, columns: Array | None = None
) -> tuple[float, Array]:
    """Minus the Plackett-Luce log-likelihood of the rows, and its gradient in ``utilities``.

    Those have a column for each item, unless ``columns`` says which one each entry takes. A top-k
    list or a set of tags is ahead of every column that it does not list, and one more entry stands
    for them all.
    """
    cells = table.entry_rows, table.indices if columns is None else columns
    has_rest = table.tied_last & (table.lengths < utilities.shape[1])
    entries, ends = utilities[cells].astype(np.float64), table.indptr[1:][has_rest]
    indptr, levels, gradient = table.indptr, table.levels, np.zeros_like(utilities)
    if len(ends):
        gradient[:] = utilities
        gradient[cells] = np.finfo(utilities.dtype).min / 2
        top = gradient.max(axis=1, keepdims=True)
        gradient -= top
        totals = np.exp(np.maximum(gradient, -_FAR, out=gradient), out=gradient).sum(axis=1)
        entries = np.insert(entries, ends, (top[:, 0] + np.log(totals))[has_rest])
        indptr, levels = indptr + np.append(0, has_rest.cumsum()), np.insert(levels, ends, 0)
    likelihood = EntryLikelihood(indptr, levels, entries, weights, curvature=False)
    lumps = ends + np.arange(len(ends))
    if len(ends):
        pull = np.zeros(len(table), utilities.dtype)
        pull[has_rest] = -likelihood.gradient[lumps] / totals[has_rest]
        gradient *= pull[:, None]
    gradient[cells] = -np.delete(likelihood.gradient, lumps)
    return -likelihood.value, gradient


def fingerprints(X: Any) -> Array:
    """Dense rows that are equal just where these are."""
    if not sparse.issparse(X):
        return X
    return X @ np.sin(np.outer(np.arange(1, X.shape[1] + 1), np.sqrt([2, 3, 5])))
