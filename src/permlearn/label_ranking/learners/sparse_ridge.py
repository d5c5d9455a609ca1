"""Gaussian kernel ridge regression on sparse rows, of whether a list holds each item."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from permlearn._learning.inputs import Inputs
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.list_loss import count_mentions, mean_squares
from permlearn.label_ranking.learners.task import Task

_PENALTY = 0.5
# Added to a predicted probability before its logarithm is taken, since small ones are mostly noise.
_FLOOR = 0.02
# What medium effort affords: rows in an exact fit, and coefficients.
_MOST_ROWS = 8000
_MOST_COEFFICIENTS = 2**24


@saved_as("part.RidgeUtilities")
class SparseRidge(Learner):
    """The kernel is ``exp(-d² / mean d²)``. Nothing is tuned, since the blend weighs it."""

    output = "utilities"
    _state = {
        "values_": "f4 e",
        "features_": "i4 e",
        "starts_": "i4 s",
        "n_features_": int,
        "gamma_": float,
        "coef_": "f4 m N",
        "intercept_": "f4 N",
    }

    def cost(self, task: Task) -> float:
        lists = task.lists
        if not sparse.issparse(lists.X) or not lists.targets.tied_last.all():
            return np.inf
        by_time = (len(lists) / _MOST_ROWS) ** 3 / task.effort
        return max(by_time, len(lists) * task.n_items / _MOST_COEFFICIENTS)

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        held_out = np.empty((task.n_checked, task.n_items), np.float32)
        for fold, split in zip(task.folds, task.splits, strict=True):
            without_fold = SparseRidge()._solve(split.train, task.n_jobs)
            held_out[fold] = without_fold.predictor()(task.inputs[fold])
        self._solve(task.lists, task.n_jobs)
        return held_out

    def predictor(self) -> Callable[[Inputs], Array]:
        kernel = self._make_kernel()
        coef = self.coef_.astype(np.float64)

        def predict(inputs: Inputs) -> Array:
            parts = [kernel(inputs.wide[rows]) @ coef for rows in blocks(len(inputs), 512)]
            return np.log(np.maximum(np.vstack(parts) + self.intercept_, 0) + _FLOOR)

        return predict

    def _solve(self, lists: Rows, n_jobs: int | None) -> Self:
        X = lists.X
        self.values_ = X.data
        self.features_ = X.indices.astype(np.int32)
        self.starts_ = X.indptr.astype(np.int32)
        self.n_features_ = X.shape[1]
        mean = lists.weights @ X / lists.weights.sum()
        mean_distance = 2 * (mean_squares(lists).sum() - mean @ mean)
        self.gamma_ = 1 / max(float(mean_distance), 1e-3)

        self.intercept_ = (count_mentions(lists) / lists.weights.sum()).astype(np.float32)
        targets = np.tile(-self.intercept_, (len(lists), 1))
        targets[lists.targets.entry_rows, lists.targets.indices] += 1

        kernel = self._make_kernel()
        gram = np.empty((len(lists), len(lists)), np.float32)
        map_threads(lambda at: np.copyto(gram[at], kernel(X[at])), blocks(len(lists), 256), n_jobs)
        # However heavy a row is, single precision needs some penalty on it.
        gram.flat[:: len(lists) + 1] += _PENALTY / np.clip(lists.weights, 1e-9, 10)
        checkpoint()
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self.coef_ = np.ascontiguousarray(cho_solve(factor, targets, check_finite=False))
        return self

    def _centres(self) -> sparse.csr_array:
        shape = len(self.starts_) - 1, self.n_features_
        return sparse.csr_array((self.values_, self.features_, self.starts_), shape)

    def _make_kernel(self) -> Callable[[Any], Array]:
        columns = self._centres().T.tocsr().astype(np.float64)
        centre_norms = columns.power(2).sum(axis=0)

        def kernel(X: Any) -> Array:
            norms = X.astype(np.float64).power(2).sum(axis=1)[:, None]
            squares = norms + centre_norms - 2 * (X @ columns).toarray()
            return np.exp(-np.minimum(self.gamma_ * squares, 15))

        return kernel

    def _state_lengths(self) -> Lengths:
        return {"m": len(self.starts_) - 1}

    def _check_state(self, lengths: Lengths) -> None:
        self._centres().check_format(full_check=True)
