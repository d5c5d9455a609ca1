"""Kernel ridge regression with a Gaussian kernel."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import (
    PENALTIES,
    DualFit,
    RidgePath,
    fit_dual,
    local_search,
    whitening,
)
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.scales import spread, squared_distances
from permlearn.label_ranking.learners.task import Task

# What medium effort affords: rows in an exact fit, and the steps of all the decompositions.
_MOST_EXACT_ROWS = 2500
_MOST_STEPS = 10 * _MOST_EXACT_ROWS**3
_LEAST_LANDMARKS = 256
# Masked targets share one table of the rows' features, if it holds no more than this.
_MOST_KEPT_FEATURES = 2**24


class _Tuning(NamedTuple):
    """What a sample of the rows asks for."""

    level: int  #: gamma is 2 to this power, in units of the inverse spread
    penalty: int  #: a place in `PENALTIES`
    n_landmarks: int  #: more would add nothing to a fit on all the rows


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
        n_steps = len(task.means.runs) * _count_landmarks(task) ** 3
        return 4 * n_steps / (_MOST_STEPS * task.effort**0.75)

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        X = self._rescale(task.means.X)
        tuning = _tune(X, task)
        self.gamma_ = 2.0**tuning.level / spread(X)
        if not _can_fit_exactly(task):
            return self._fit_landmarks(X, task, tuning)
        held_out = self._fit_exact(X, task, tuning.penalty)
        if self.fold_scales is not None:
            for fold, scales in zip(task.folds, self.fold_scales, strict=True):
                rescaled = task.means.X * scales
                other = KernelRidge(scales)
                other.gamma_ = 2.0**tuning.level / spread(rescaled)
                held_out[fold] = other._fit_exact(rescaled, task, tuning.penalty)[fold]
        return held_out

    def predict(self, inputs: Inputs) -> Array:
        Z = self._rescale(inputs.dense)
        parts = blocks(len(Z), 2**20 / len(self.centres_))
        return np.concatenate([self._kernel(Z[at]) @ self.coef_ for at in parts]) + self.intercept_

    def _rescale(self, X: Array) -> Array:
        return X if self.scales is None else X * self.scales

    def _kernel(self, Z: Array, dtype: DTypeLike = np.float64) -> Array:
        exponents = squared_distances(Z, self.centres_).astype(dtype, copy=False)
        exponents *= -self.gamma_
        # Products of smaller values would be subnormal numbers, which are slow.
        least = np.log(np.finfo(exponents.dtype).tiny) / 4
        return np.exp(np.maximum(exponents, least, out=exponents), out=exponents)

    def _start_at_mean(self, centres: Array, task: Task) -> Array:
        """Predict the mean everywhere, and give such held-out predictions for a fit to add to."""
        self.centres_ = centres.copy()
        self.intercept_ = task.means.mean.copy()
        self.coef_ = np.zeros((len(centres), len(self.intercept_)))
        return np.tile(self.intercept_, (task.n_checked, 1))

    def _fit_exact(self, X: Array, task: Task, penalty: int) -> Array:
        held_out = self._start_at_mean(X, task)
        gram = self._kernel(X) + 1  # A constant feature absorbs what is left of the mean.

        def fit_run(columns: Array) -> None:
            fit, rows, _ = _fit_run(gram, task.means, columns, penalty)
            self.coef_[rows[:, None], columns] = fit.coefficients
            self.intercept_[columns] += fit.coefficients.sum(axis=0)
            is_checked = rows < len(held_out)
            held_out[rows[is_checked, None], columns] += fit.held_out[is_checked]

        map_threads(fit_run, task.means.runs, task.n_jobs)
        return held_out

    def _fit_landmarks(self, X: Array, task: Task, tuning: _Tuning) -> Array:
        means = task.means
        n_landmarks = min(tuning.n_landmarks, _count_landmarks(task))
        held_out = self._start_at_mean(X[means.shuffled[-n_landmarks:]], task)
        whiten = whitening(self._kernel(self.centres_))
        # Single precision takes half the time, and a heavy penalty drowns its rounding errors.
        if PENALTIES[tuning.penalty] >= 1e-6 * len(task):
            whiten = whiten.astype(np.float32)

        def compute_features(rows: Array) -> Array:
            return self._kernel(X[rows], whiten.dtype) @ whiten

        features: Callable[[Array], Array] = compute_features
        if len(means.runs) > 1 and len(X) * n_landmarks <= _MOST_KEPT_FEATURES:
            parts = np.array_split(np.arange(len(X)), len(X) // 256 + 1)
            features = np.vstack(map_threads(compute_features, parts, task.n_jobs)).__getitem__
        for columns in means.runs:
            path = RidgePath.from_features(
                features,
                means.targets[:, columns] - means.mean[columns].astype(np.float32),
                _run_weights(means, columns),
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


def _tune(X: Array, task: Task) -> _Tuning:
    """Search on a sample of the rows and targets, since a trial costs the cube of its rows.

    The penalty is the ratio of noise to signal, so that it carries over to more rows.
    """
    rows = task.means.shuffled[: int(np.clip(len(task) / 3, 500, 1000) * task.effort**0.25)]
    sample = task.means[rows]
    squares = squared_distances(X[rows], X[rows]) / spread(X)
    runs = [run[:: len(run) // 128 + 1] for run in task.means.runs]
    share_observed = np.count_nonzero(sample.weights) / sample.weights.size
    n_affordable = int(min(7, max(len(sample), 700) ** 3 / (share_observed * len(sample)) ** 3))
    runs = runs[:: math.ceil(len(runs) / n_affordable)]
    least_error = np.inf
    best = _Tuning(0, len(PENALTIES) // 2, len(task))

    def error_at(level: int) -> float:
        """The least error over the penalties, searched from the best one so far."""
        gram = np.exp(np.maximum(-(2.0**level) * squares, -100)) + 1

        @cache
        def error_with(penalty: int) -> float:
            nonlocal least_error, best
            fits = map_threads(lambda run: _fit_run(gram, sample, run, penalty), runs, task.n_jobs)
            error = sum(error for _, _, error in fits)
            if error < least_error:
                # A few landmarks for each effective parameter lose nothing (Rudi, Camoriano and
                # Rosasco 2015), and those grow more slowly than the rows.
                n_parameters = max(fit.n_parameters for fit, _, _ in fits)
                n_landmarks = int(2 * n_parameters * (len(task) / len(sample)) ** 0.5)
                least_error = error
                best = _Tuning(level, penalty, max(n_landmarks, _LEAST_LANDMARKS))
            return error

        return error_with(local_search(error_with, best.penalty, 0, len(PENALTIES) - 1))

    local_search(error_at, 0, -8, 10)
    return best


def _fit_run(
    gram: Array, means: Rows, columns: Array, penalty: int
) -> tuple[DualFit, Array, float]:
    """The fit to the rows that observe these targets, those rows, and the held-out error."""
    checkpoint()
    weights = _run_weights(means, columns)
    rows = np.flatnonzero(weights)
    targets = means.targets[rows[:, None], columns] - means.mean[columns]
    if len(rows) == 0:
        return DualFit(targets, targets, 0.0), rows, 0.0
    if len(rows) < len(gram):
        gram = gram[np.ix_(rows, rows)]
    groups = None if means.groups is None else means.groups[rows]
    fit = fit_dual(gram, targets, weights[rows], PENALTIES[penalty], groups)
    return fit, rows, float(weights[rows] @ ((fit.held_out - targets) ** 2).sum(axis=1))


def _can_fit_exactly(task: Task) -> bool:
    """Each run of targets costs the cube of the rows that observe it."""
    runs = task.means.runs
    n_rows = np.array([np.count_nonzero(_run_weights(task.means, run)) for run in runs], float)
    is_small = len(task) <= _MOST_EXACT_ROWS * task.effort ** (1 / 3)
    return is_small and (n_rows**3).sum() <= _MOST_STEPS * task.effort


def _count_landmarks(task: Task) -> int:
    effort_a_run = task.effort / len(task.means.runs)
    return int(np.clip((2e11 * effort_a_run / len(task)) ** 0.5, 16, 1500 * task.effort**0.25))


def _run_weights(means: Rows, columns: Array) -> Array:
    return means.weights[:, columns[0] if means.is_masked else 0].astype(np.float64)
