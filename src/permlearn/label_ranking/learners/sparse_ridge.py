"""Gaussian kernel ridge regression on sparse rows, of whether a list holds each item."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import fit_dual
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
_BLOCK_ROWS = 64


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
        # In reverse, since the last rows are the cheapest to hold out.
        lists = task.lists[np.arange(len(task.lists))[::-1]]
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

        kernel = self._make_kernel(np.float32)
        gram = np.empty((len(lists), len(lists)), np.float32)
        parts = blocks(len(lists), _BLOCK_ROWS)
        map_threads(lambda at: np.copyto(gram[at], kernel(X[at])), parts, task.n_jobs)
        checkpoint()

        # An input is held out with all its lists, and with the rest of its group.
        owners = np.asarray(lists.groups)
        units = owners if task.groups is None else task.groups[owners]
        # However heavy a row is, single precision needs some penalty on it.
        weights = np.clip(lists.weights, 1e-9, 10)
        first_held = int(np.count_nonzero(owners >= task.n_checked))
        fit = fit_dual(
            gram, targets, weights, _PENALTY, units, first_held=first_held, overwrite=True
        )
        self.coef_ = np.ascontiguousarray(fit.coefficients)
        places = np.unique(owners[first_held:], return_index=True)[1]
        return self._to_utilities(fit.held_out[places])

    def predictor(self) -> Callable[[Inputs], Array]:
        kernel = self._make_kernel(np.float64)
        coef = self.coef_.astype(np.float64)

        def predict(inputs: Inputs) -> Array:
            parts = [kernel(inputs.wide[rows]) @ coef for rows in blocks(len(inputs), _BLOCK_ROWS)]
            return self._to_utilities(np.vstack(parts))

        return predict

    def _to_utilities(self, deviations: Array) -> Array:
        return np.log(np.maximum(deviations + self.intercept_, 0) + _FLOOR)

    def _centres(self) -> sparse.csr_array:
        shape = len(self.starts_) - 1, self.n_features_
        return sparse.csr_array((self.values_, self.features_, self.starts_), shape)

    def _make_kernel(self, dtype: type) -> Callable[[Any], Array]:
        columns = self._centres().T.tocsr().astype(dtype)
        centre_norms = columns.power(2).sum(axis=0)

        def kernel(X: Any) -> Array:
            # The product is dense, and far quicker to take with the few columns of X made dense.
            used = np.unique(X.indices)
            block = X[:, used].astype(dtype).T.toarray(order="C")
            squares = -2 * (columns[used].T @ block)
            squares += centre_norms[:, None]
            squares += np.einsum("ij,ij->j", block, block)
            return np.exp(np.maximum(-self.gamma_ * squares, -15)).T

        return kernel

    def _state_lengths(self) -> Lengths:
        return {"m": len(self.starts_) - 1}

    def _check_state(self, lengths: Lengths) -> None:
        self._centres().check_format(full_check=True)
