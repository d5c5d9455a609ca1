"""Kernel ridge regression with a Gaussian kernel."""

from functools import cache

import numpy as np

from permlearn._learning.ridge import PENALTIES, RidgePath, local_search, whitening
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.metric import squared_distances


@saved_as("part.KernelRidge")
class KernelRidge(Regressor):
    """The bandwidth and the penalty minimise the leave-one-out error.

    Exact up to a few thousand rows, and through Nyström features beyond. A target that is observed
    on some rows alone is fitted on those rows alone. With ``fold_scales``, an exact fit predicts
    each fold under scales that were learned without it.
    """

    _state = {
        "scales": ("f8 D", None),
        "gamma_": float,
        "centres_": "f8 m D",
        "coef_": "f8 m T",
        "intercept_": "f8 T",
    }

    def __init__(self, scales: Array | None = None, fold_scales: Array | None = None) -> None:
        self.scales = scales
        self.fold_scales = fold_scales

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        X = self._rescale(data.X)
        spread = _spread(X)
        # The bandwidth is chosen on a sample, since each trial costs the cube of its rows.
        rows = data.shuffled[: int(np.clip(len(data) / 2, 500, 1000) * data.effort**0.25)]
        sample, squares = data.take(rows), squared_distances(X[rows], X[rows]) / spread
        runs = _column_runs(sample)
        runs = runs[:: len(runs) // 7 + 1]

        @cache
        def errors(level: int) -> Array:
            gram = np.exp(-(2.0**level) * squares)
            paths = map_threads(lambda at: _dual_path(gram, sample, at)[0], runs, data.n_jobs)
            return np.sum([path.errors() for path in paths], axis=0)

        level = local_search(lambda level: errors(level).min(), 0, -8, 10)
        self.gamma_ = 2.0**level / spread
        # Each masked target is a problem of its own, which leaves less for each.
        share = data.effort / len(_column_runs(data))
        if len(data) <= 2500 * min(data.effort, 10 * share) ** (1 / 3):
            penalty = PENALTIES[errors(level).argmin()] if data.is_masked else None
            held_out = self._fit_exact(X, data, penalty)
            if self.fold_scales is not None:
                for fold, scales in zip(data.folds, self.fold_scales, strict=True):
                    other = KernelRidge(scales)
                    other.gamma_ = 2.0**level / _spread(data.X * scales)
                    held_out[fold] = other._fit_exact(data.X * scales, data, penalty)[fold]
            return held_out
        n_landmarks = int(np.clip((2e11 * share / len(data)) ** 0.5, 16, 1500 * data.effort**0.25))
        return self._fit_landmarks(X, data, n_landmarks)

    def predict(self, X: Array) -> Array:
        Z = self._rescale(X)
        parts = blocks(len(Z), 2**20 / len(self.centres_))
        return np.concatenate([self._kernel(Z[at]) @ self.coef_ for at in parts]) + self.intercept_

    def _rescale(self, X: Array) -> Array:
        return X if self.scales is None else X * self.scales

    def _kernel(self, Z: Array) -> Array:
        return np.exp(np.maximum(-self.gamma_ * squared_distances(Z, self.centres_), -100))

    def _start(self, centres: Array, data: Training) -> Array:
        self.centres_, self.intercept_ = centres.copy(), data.mean.copy()
        self.coef_ = np.zeros((len(centres), data.targets.shape[1]))
        return np.tile(data.mean, (data.n_checked, 1))

    def _fit_exact(self, X: Array, data: Training, penalty: float | None) -> Array:
        held_out = self._start(X, data)
        gram = self._kernel(X)

        def fit_run(columns: slice) -> None:
            path, rows = _dual_path(gram, data, columns)
            chosen = penalty or PENALTIES[path.errors().argmin()]
            self.coef_[rows, columns], shift = path.coefficients(chosen)
            self.intercept_[columns] += shift
            checked = rows < len(held_out)
            held_out[rows[checked], columns] += path.held_out(chosen)[checked]

        map_threads(fit_run, _column_runs(data), data.n_jobs)
        return held_out

    def _fit_landmarks(self, X: Array, data: Training, n_landmarks: int) -> Array:
        held_out = self._start(X[data.shuffled[-n_landmarks:]], data)
        whiten = whitening(self._kernel(self.centres_))
        for columns in _column_runs(data):
            path = RidgePath.from_features(
                lambda rows: self._kernel(X[rows]) @ whiten,
                data.targets[:, columns] - data.mean[columns].astype(np.float32),
                data.weights[:, columns.start].astype(np.float64),
                np.arange(len(held_out)),
                data.n_jobs,
                data.groups,
            )
            penalty = PENALTIES[path.errors().argmin()]
            coefficients, shift = path.coefficients(penalty)
            self.coef_[:, columns] = whiten @ coefficients
            self.intercept_[columns] += shift
            held_out[:, columns] += path.held_out(penalty)
        return held_out


def _spread(X: Array) -> float:
    """The mean squared distance between rows."""
    return max(2 * X.var(axis=0).sum(), 1e-12)


def _column_runs(data: Training) -> list[slice]:
    """Runs of targets that share their row weights."""
    return blocks(data.targets.shape[1], 1 if data.is_masked else data.targets.shape[1])


def _dual_path(gram: Array, data: Training, columns: slice) -> tuple[RidgePath, Array]:
    weights = data.weights[:, columns.start].astype(np.float64)
    rows = np.flatnonzero(weights)
    targets = data.targets[rows, columns] - data.mean[columns]
    groups = None if data.groups is None else data.groups[rows]
    return RidgePath.from_gram(gram[np.ix_(rows, rows)], targets, weights[rows], groups), rows
