"""Linear utilities, and utilities that are a sum of one parabola a feature."""

import numpy as np
from scipy.optimize import minimize

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import checkpoint
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.pair_loss import (
    check_outputs,
    count_outputs,
    count_paired,
    loss_gradient,
    pair_table,
    to_targets,
)
from permlearn.label_ranking.learners.task import Task

# On very few rows, a blend trusts the plain linear model this much more than another member.
_TINY_PRIOR = 10.0
# The penalty is tuned on as many folds as it takes to hold out this many inputs.
_TUNING_ROWS = 400


@saved_as("part.Linear")
class Linear(Learner):
    """Penalised by the squared coefficients, as much as cross-validation asks for."""

    _state = {
        "n_items_": int,
        "penalty_": float,
        "centre_": "f8 e",
        "coef_": "f8 e o",
        "intercept_": "f8 o",
    }

    def __init__(self, squares: bool = False) -> None:
        self.squares = squares

    def prior_weight(self, task: Task) -> float:
        return _TINY_PRIOR if task.is_tiny and not self.squares else 1.0

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.n_items_ = count_paired(task)
        X = task.means.X
        # The principal axes leave the penalty as it is, and make a diagonal preconditioner good.
        sample = self._expand(X[:5000])
        self.centre_ = sample.mean(axis=0)
        axes = np.linalg.svd(sample - self.centre_, full_matrices=False)[2]
        if len(axes) < min(len(X), sample.shape[1]):
            axes = np.eye(sample.shape[1])
        design = np.column_stack([(self._expand(X) - self.centre_) @ axes.T, np.ones(len(X))])

        enough = np.arange(min(len(X), task.n_checked + int(10_000 * task.effort)))
        training_rows = [np.setdiff1d(enough, fold) for fold in task.folds]
        self.penalty_, held_out, start = _tune_penalty(design, task, training_rows)

        # The loss is a mean, so the same prior is a lighter penalty on more rows.
        final = _Solver(design, task, [np.arange(len(X))], start)
        coefficients = final.solve(self.penalty_ * len(training_rows[0]) / len(X))[0]
        self.coef_ = axes.T @ coefficients[:-1]
        self.intercept_ = coefficients[-1]
        return held_out

    def predict(self, inputs: Inputs) -> Array:
        outputs = (self._expand(inputs.dense) - self.centre_) @ self.coef_ + self.intercept_
        return to_targets(outputs, self.n_items_)

    def _expand(self, X: Array) -> Array:
        return np.hstack([X, X**2 / 2]) if self.squares else X

    def _check_state(self, lengths: Lengths) -> None:
        check_outputs(self.n_items_, lengths)


def _tune_penalty(
    design: Array, task: Task, training_rows: list[Array]
) -> tuple[float, Array, Array]:
    """Lighten the penalty until it stops helping: the best, its predictions, and its mean fit."""
    heaviest = 1.0
    if task.is_tiny:  # Chance often favours a penalty that leaves only the intercept's noise.
        heaviest = min(1, task.means.X.shape[1] / 2 / len(task))
    sizes = np.cumsum([len(fold) for fold in task.folds])
    n_tuned = 1 + int(np.searchsorted(sizes[:-1], _TUNING_ROWS * task.effort**0.5))

    def predict(fits: Array) -> Array:
        outputs = [design[fold] @ fit for fold, fit in zip(task.folds, fits, strict=False)]
        return to_targets(np.concatenate(outputs), count_paired(task))

    solver = _Solver(design, task, training_rows[:n_tuned])
    least_error = np.inf
    n_misses = 0
    for penalty in heaviest * 10.0 ** np.arange(0, -9, -0.75) / count_outputs(task):
        fits = solver.solve(penalty)
        error = task.means.error(predict(fits))
        n_misses = 0 if error < 0.995 * least_error else n_misses + 1
        if error < least_error:
            least_error = error
            best = penalty, fits
        if n_misses == 2:
            break
    penalty, fits = best
    if n_tuned < len(task.folds):  # These start afresh, since the other fits have seen their rows.
        others = _Solver(design, task, training_rows[n_tuned:])
        others.solve(30 * penalty)
        fits = np.concatenate([fits, others.solve(penalty)])
    return penalty, predict(fits), np.mean(fits, axis=0)


class _Solver:
    """Fits each of some sets of rows, each time starting from its last answers.

    The fits are one problem to the optimiser, whose steps cost more than the loss of a small table.
    """

    def __init__(
        self, design: Array, task: Task, row_sets: list[Array], start: Array | None = None
    ) -> None:
        self.task = task
        self.pairs = pair_table(count_paired(task))
        self.parts = [(design[rows], rows) for rows in row_sets]
        shape = len(row_sets), design.shape[1], count_outputs(task)
        self.coefficients = np.zeros(shape) if start is None else start[None]

    def solve(self, penalty: float) -> Array:
        shape = self.coefficients.shape
        penalties = np.append(np.full(shape[1] - 1, penalty), penalty / 100)[:, None]
        # The optimiser works in units in which the curvature is about 1.
        squares = np.array([np.einsum("ij,ij->j", Z, Z) / len(Z) for Z, _ in self.parts])
        scale = (0.02 / shape[2] * squares[:, :, None] + penalties) ** -0.5

        def objective(flat: Array) -> tuple[float, Array]:
            checkpoint()
            fits = flat.reshape(shape) * scale
            losses, gradients = zip(*map(self._differentiate, self.parts, fits), strict=True)
            shrinkage = penalties * fits
            loss = sum(losses) + np.vdot(shrinkage, fits) / 2
            return loss, ((gradients + shrinkage) * scale).ravel()

        options = {"maxiter": int(50 * self.task.effort**0.5), "ftol": 1e-7, "gtol": 1e-8}
        start = (self.coefficients / scale).ravel()
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self.coefficients = found.x.reshape(shape) * scale
        return self.coefficients

    def _differentiate(self, part: tuple[Array, Array], fit: Array) -> tuple[float, Array]:
        design, rows = part
        means = self.task.means
        by_output = np.empty((len(rows), fit.shape[1]))
        outputs = design @ fit
        loss = loss_gradient(outputs, rows, means.targets, means.weights, self.pairs, 0, by_output)
        return loss / len(rows), design.T @ by_output / len(rows)
