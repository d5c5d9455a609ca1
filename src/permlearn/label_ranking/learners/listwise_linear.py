"""Plackett-Luce regression: each item's utility is linear in the features."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.utils.extmath import safe_sparse_dot

from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import local_search
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads, sum_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.list_loss import (
    count_mentions,
    listwise_loss,
    mean_squares,
    total_loss,
)
from permlearn.label_ranking.learners.task import Split, Task

# The least penalty on the intercepts, which keeps those of unlisted items finite.
_INTERCEPT_PENALTY = 0.2
# L-BFGS holds this many bytes for each coefficient.
_BYTES = 200
# What medium effort affords: steps in one pass over the rows and items, and coefficients.
_MOST_STEPS = 2e8
_MOST_COEFFICIENTS = 2**22
# Up to this many rows, a dense square table of them costs less than more features than that.
_MOST_SPANNED_ROWS = 700


class Penalty(NamedTuple):
    """The precisions of a normal prior."""

    coefficients: float
    intercepts: float


@saved_as("part.LinearUtilities")
class ListwiseLinear(Learner):
    """Penalised by the squared coefficients, as much as the held-out likelihood asks for."""

    output = "utilities"
    _state = {"coef_": "f4 d N", "intercept_": "f4 N"}

    def cost(self, task: Task) -> float:
        X = task.lists.X
        n_products = X.nnz if sparse.issparse(X) else X.size / 10
        n_steps = (n_products + 20 * X.shape[0]) * task.n_items
        by_time = n_steps / (_MOST_STEPS * task.effort**0.5)
        return max(by_time, X.shape[1] * task.n_items / _MOST_COEFFICIENTS)

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        shape = task.lists.X.shape[1] + 1, task.n_items
        way_out = "Use fewer features, or the default regressor."
        check_array_size(shape, "Fitting a table of coefficients", way_out, _BYTES)
        if len(task) < min(task.inputs.wide.shape[1], _MOST_SPANNED_ROWS):
            # The best coefficients are a sum of rows, so only the axes that those span matter.
            # Principal axes, unlike `whitening`'s, suit the solver's scaling of each coefficient.
            X = task.inputs.wide.astype(np.float64)
            spectrum, vectors = np.linalg.eigh(safe_sparse_dot(X, X.T, dense_output=True))
            kept = spectrum > 1e-10 * spectrum[-1]
            lengths = np.sqrt(spectrum[kept])
            spanned = replace(task.inputs, wide=vectors[:, kept] * lengths)
            fitted, held_out = _fit_tuned(replace(task, inputs=spanned))
            coef = X.T @ (vectors[:, kept] / lengths @ fitted[:-1])
        else:
            fitted, held_out = _fit_tuned(task)
            coef = fitted[:-1]
        self.coef_ = coef.astype(np.float32)
        self.intercept_ = fitted[-1].copy()
        return held_out

    def predictor(self) -> Callable[[Inputs], Array]:
        coef = self.coef_.astype(np.float64)
        return lambda inputs: inputs.wide @ coef + self.intercept_


def _fit_tuned(task: Task) -> tuple[Array, Array]:
    """The fit to all the lists under the best penalty, and the held-out utilities."""
    solve = partial(fit_linear, effort=task.effort, n_jobs=task.n_jobs)
    start = np.zeros((task.lists.X.shape[1] + 1, task.n_items), np.float32)
    penalty = Penalty(_unit_penalty(task.lists), _INTERCEPT_PENALTY)
    held_out = np.empty((task.n_checked, task.n_items), np.float32)
    if task.folds:
        penalty, fits = tune_penalty(task.splits, solve, start, task.n_jobs)
        for fold, fit in zip(task.folds, fits, strict=True):
            held_out[fold] = linear_utilities(task.inputs.wide[fold], fit)
        start = np.mean(fits, axis=0)
    return solve(task.lists, penalty, start), held_out


def tune_penalty(
    splits: list[Split],
    solve: Callable[..., Array],
    start: Array,
    n_jobs: int | None,
    least_gain: float = 0.0,
) -> tuple[Penalty, list[Array]]:
    """The penalty with the least held-out loss, and each split's fit under it.

    ``solve`` takes the rows, a penalty and a start. Each trial starts from the best fits so far.
    The search ends where a step lowers the loss by no more than ``least_gain``.
    """
    unit = _unit_penalty(splits[0].train)
    least_loss = np.inf
    best = Penalty(unit, _INTERCEPT_PENALTY)
    best_fits = [start] * len(splits)

    @cache
    def loss_at(penalty: Penalty) -> float:
        nonlocal least_loss, best, best_fits
        jobs = zip(splits, best_fits, strict=True)
        fits = map_threads(lambda job: solve(job[0].train, penalty, job[1]), jobs, n_jobs)
        loss = 0.0
        for split, fit in zip(splits, fits, strict=True):
            loss += total_loss(split.test, linear_utilities(split.test.X, fit))
        if loss < least_loss:
            least_loss = loss
            best = penalty
            best_fits = fits
        return loss

    def by_coefficients(level: int) -> float:
        return loss_at(Penalty(unit / 4.0**level, _INTERCEPT_PENALTY))

    def by_intercepts(level: int) -> float:
        return loss_at(best._replace(intercepts=_INTERCEPT_PENALTY * 16**level))

    local_search(by_coefficients, 0, -6, 7, least_gain)
    local_search(by_intercepts, 0, 0, 3, least_gain)
    return best, best_fits


def fit_linear(
    lists: Rows,
    penalty: Penalty,
    start: Array,
    effort: float,
    n_jobs: int | None,
    centre: Array | float = 0.0,
) -> Array:
    """The coefficients, with the intercepts as a last row, under a normal prior at ``centre``."""
    precisions = np.repeat(penalty, [lists.X.shape[1], 1])[:, None]
    # The optimiser works in units in which the curvature is about 1.
    curvatures = np.outer(np.append(mean_squares(lists), 1), count_mentions(lists) / 3)
    scale = ((curvatures + precisions) ** -0.5).astype(np.float32)
    precisions = precisions.astype(np.float32)
    block_size = max(2**20, start.size) / start.shape[1]  # Then adding up gradients costs little.
    parts = [lists[rows] for rows in blocks(len(lists), block_size)]

    def objective(flat: Array) -> tuple[float, Array]:
        checkpoint()
        fit = flat.astype(np.float32).reshape(scale.shape) * scale
        losses = np.empty(len(parts))

        def gradient_of(number: int) -> Array:
            part = parts[number]
            utilities = linear_utilities(part.X, fit)
            losses[number], derivatives = listwise_loss(utilities, part.targets, part.weights)
            return np.vstack([part.X.T @ derivatives, derivatives.sum(axis=0)])

        shift = fit - centre
        gradient = sum_threads(gradient_of, range(len(parts)), n_jobs) + precisions * shift
        loss = losses.sum() + (precisions * shift * shift).sum(dtype=np.float64) / 2
        return loss, (gradient * scale).ravel().astype(np.float64)

    options = {"maxiter": int(40 * effort**0.5), "maxcor": 5, "ftol": 2e-5 / effort}
    flat = (start / scale).ravel().astype(np.float64)
    found = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    return found.x.astype(np.float32).reshape(scale.shape) * scale


def linear_utilities(X: Any, fit: Array) -> Array:
    return X @ fit[:-1] + fit[-1]


def _unit_penalty(lists: Rows) -> float:
    """The penalty under whose prior a utility varies by about 1 from row to row."""
    return max(float(mean_squares(lists).sum()), 1e-12)
