"""Kernel ridge regression with a Gaussian kernel."""

from functools import cache

import numpy as np

from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import PENALTIES, RidgePath, local_search, whitening
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.scales import squared_distances
from permlearn.label_ranking.learners.task import Task

# What medium effort affords: rows in an exact fit, and the steps of all the decompositions.
_MOST_EXACT_ROWS = 2500
_MOST_STEPS = 10 * _MOST_EXACT_ROWS**3


@saved_as("part.KernelRidge")
class KernelRidge(Learner):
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

    def cost(self, task: Task) -> float:
        """Many masked targets, each with a decomposition of its own, can cost too much."""
        if _can_fit_exactly(task):
            return 0.0
        n_steps = len(_column_runs(task.means)) * _count_landmarks(task) ** 3
        return 4 * n_steps / (_MOST_STEPS * task.effort**0.75)

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        X = self._rescale(task.means.X)
        level, sample_penalty = _tune_bandwidth(X, task)
        self.gamma_ = 2.0**level / _spread(X)
        if not _can_fit_exactly(task):
            return self._fit_landmarks(X, task)
        # One masked target has too few rows to choose a penalty of its own.
        penalty = sample_penalty if task.means.is_masked else None
        held_out = self._fit_exact(X, task, penalty)
        if self.fold_scales is not None:
            for fold, scales in zip(task.folds, self.fold_scales, strict=True):
                rescaled = task.means.X * scales
                other = KernelRidge(scales)
                other.gamma_ = 2.0**level / _spread(rescaled)
                held_out[fold] = other._fit_exact(rescaled, task, penalty)[fold]
        return held_out

    def predict(self, inputs: Inputs) -> Array:
        Z = self._rescale(inputs.dense)
        parts = blocks(len(Z), 2**20 / len(self.centres_))
        return np.concatenate([self._kernel(Z[at]) @ self.coef_ for at in parts]) + self.intercept_

    def _rescale(self, X: Array) -> Array:
        return X if self.scales is None else X * self.scales

    def _kernel(self, Z: Array) -> Array:
        return np.exp(np.maximum(-self.gamma_ * squared_distances(Z, self.centres_), -100))

    def _start_at_mean(self, centres: Array, task: Task) -> Array:
        """Predict the mean everywhere, and give such held-out predictions for a fit to add to."""
        self.centres_ = centres.copy()
        self.intercept_ = task.means.mean.copy()
        self.coef_ = np.zeros((len(centres), len(self.intercept_)))
        return np.tile(self.intercept_, (task.n_checked, 1))

    def _fit_exact(self, X: Array, task: Task, penalty: float | None) -> Array:
        held_out = self._start_at_mean(X, task)
        gram = self._kernel(X)

        def fit_run(columns: slice) -> None:
            path, rows = _dual_path(gram, task.means, columns)
            chosen = penalty or PENALTIES[path.errors().argmin()]
            self.coef_[rows, columns], shift = path.coefficients(chosen)
            self.intercept_[columns] += shift
            is_checked = rows < len(held_out)
            held_out[rows[is_checked], columns] += path.held_out(chosen)[is_checked]

        map_threads(fit_run, _column_runs(task.means), task.n_jobs)
        return held_out

    def _fit_landmarks(self, X: Array, task: Task) -> Array:
        means = task.means
        held_out = self._start_at_mean(X[means.shuffled[-_count_landmarks(task) :]], task)
        whiten = whitening(self._kernel(self.centres_))
        for columns in _column_runs(means):
            path = RidgePath.from_features(
                lambda rows: self._kernel(X[rows]) @ whiten,
                means.targets[:, columns] - means.mean[columns].astype(np.float32),
                means.weights[:, columns.start].astype(np.float64),
                np.arange(len(held_out)),
                task.n_jobs,
                means.groups,
            )
            penalty = PENALTIES[path.errors().argmin()]
            coefficients, shift = path.coefficients(penalty)
            self.coef_[:, columns] = whiten @ coefficients
            self.intercept_[columns] += shift
            held_out[:, columns] += path.held_out(penalty)
        return held_out


def _tune_bandwidth(X: Array, task: Task) -> tuple[int, float]:
    """The best power of 2 for gamma, in units of the inverse spread, and the penalty to go with it.

    They are chosen on a sample of the rows and targets, since a trial costs the cube of its rows.
    """
    rows = task.means.shuffled[: int(np.clip(len(task) / 2, 500, 1000) * task.effort**0.25)]
    sample = task.means[rows]
    squares = squared_distances(X[rows], X[rows]) / _spread(X)
    runs = _column_runs(sample)
    runs = runs[:: len(runs) // 7 + 1]

    @cache
    def errors(level: int) -> Array:
        gram = np.exp(-(2.0**level) * squares)
        paths = map_threads(lambda at: _dual_path(gram, sample, at)[0], runs, task.n_jobs)
        return np.sum([path.errors() for path in paths], axis=0)

    level = local_search(lambda level: errors(level).min(), 0, -8, 10)
    return level, PENALTIES[errors(level).argmin()]


def _can_fit_exactly(task: Task) -> bool:
    """Each run of targets costs the cube of the rows that observe it."""
    n_rows = np.count_nonzero(task.means.weights, axis=0).astype(np.float64)
    is_small = len(task) <= _MOST_EXACT_ROWS * task.effort ** (1 / 3)
    return is_small and (n_rows**3).sum() <= _MOST_STEPS * task.effort


def _count_landmarks(task: Task) -> int:
    effort_a_run = task.effort / len(_column_runs(task.means))
    return int(np.clip((2e11 * effort_a_run / len(task)) ** 0.5, 16, 1500 * task.effort**0.25))


def _spread(X: Array) -> float:
    """The mean squared distance between rows."""
    return max(2 * X.var(axis=0).sum(), 1e-12)


def _column_runs(means: Rows) -> list[slice]:
    """Runs of targets that share their row weights."""
    return blocks(means.targets.shape[1], 1 if means.is_masked else means.targets.shape[1])


def _dual_path(gram: Array, means: Rows, columns: slice) -> tuple[RidgePath, Array]:
    weights = means.weights[:, columns.start].astype(np.float64)
    rows = np.flatnonzero(weights)
    targets = means.targets[rows, columns] - means.mean[columns]
    groups = None if means.groups is None else means.groups[rows]
    return RidgePath.from_gram(gram[np.ix_(rows, rows)], targets, weights[rows], groups), rows
