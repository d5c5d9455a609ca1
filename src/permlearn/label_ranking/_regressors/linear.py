"""Linear utilities, and utilities that are a sum of one parabola a feature."""

import numpy as np
from scipy.optimize import minimize

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import checkpoint
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.loss import (
    check_outputs,
    count_outputs,
    loss_gradient,
    pair_table,
    to_targets,
)


@saved_as("part.Linear")
class Linear(Regressor):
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

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        self.n_items_ = data.n_items
        # The principal axes leave the penalty as it is, and make a diagonal preconditioner good.
        sample = self._expand(data.X[:5000])
        self.centre_ = sample.mean(axis=0)
        axes = np.linalg.svd(sample - self.centre_, full_matrices=False)[2]
        if len(axes) < min(len(data), sample.shape[1]):
            axes = np.eye(sample.shape[1])
        Z = np.column_stack([(self._expand(data.X) - self.centre_) @ axes.T, np.ones(len(data))])

        enough = np.arange(min(len(data), data.n_checked + int(10_000 * data.effort)))
        sets = [np.setdiff1d(enough, fold) for fold in data.folds]
        solver = _Solver(Z, data, sets)
        best, misses = (np.inf, 0.0, np.empty(0), np.empty(0)), 0
        # On few rows, chance often favours a penalty that leaves nothing but the intercept's noise.
        heaviest = min(1, data.X.shape[1] / 2 / len(data)) if data.is_tiny else 1
        for penalty in heaviest * 10.0 ** np.arange(0, -9, -0.75) / count_outputs(data):
            fits = solver.solve(penalty)
            outputs = [Z[fold] @ fit for fold, fit in zip(data.folds, fits, strict=True)]
            held_out = to_targets(np.concatenate(outputs), data.n_items)
            error = data.error(held_out)
            misses = 0 if error < 0.995 * best[0] else misses + 1
            if error < best[0]:
                best = (error, penalty, held_out, np.mean(fits, axis=0))
            if misses == 2:
                break
        _, self.penalty_, held_out, start = best
        final = _Solver(Z, data, [np.arange(len(data))], start)
        coefficients = final.solve(self.penalty_ * len(sets[0]) / len(data))[0]
        self.coef_, self.intercept_ = axes.T @ coefficients[:-1], coefficients[-1]
        return held_out

    def predict(self, X: Array) -> Array:
        outputs = (self._expand(X) - self.centre_) @ self.coef_ + self.intercept_
        return to_targets(outputs, self.n_items_)

    def _expand(self, X: Array) -> Array:
        return np.hstack([X, X**2 / 2]) if self.squares else X

    def _check_state(self, lengths: Lengths) -> None:
        check_outputs(self.n_items_, lengths)


class _Solver:
    """Fits each of some sets of rows, each time starting from its last answers.

    The fits are one problem to the optimiser, whose steps cost more than the loss of a small table.
    """

    def __init__(
        self, Z: Array, data: Training, sets: list[Array], start: Array | None = None
    ) -> None:
        self.parts, self.data = [(Z[rows], rows) for rows in sets], data
        shape = len(sets), Z.shape[1], count_outputs(data)
        self.coefficients = np.zeros(shape) if start is None else start[None]

    def solve(self, penalty: float) -> Array:
        data, pairs, shape = self.data, pair_table(self.data.n_items), self.coefficients.shape
        penalties = np.append(np.full(shape[1] - 1, penalty), penalty / 100)[:, None]
        squares = np.array([np.einsum("ij,ij->j", Z, Z) / len(Z) for Z, _ in self.parts])
        scale = (0.02 / count_outputs(data) * squares[:, :, None] + penalties) ** -0.5

        def differentiate(part: tuple[Array, Array], B: Array) -> tuple[float, Array]:
            Z, rows = part
            derivatives = np.empty((len(Z), shape[2]))
            loss = loss_gradient(Z @ B, rows, data.targets, data.weights, pairs, 0, derivatives)
            return loss / len(Z), Z.T @ derivatives / len(Z)

        def objective(flat: Array) -> tuple[float, Array]:
            checkpoint()
            B = flat.reshape(shape) * scale
            losses, gradients = zip(*map(differentiate, self.parts, B), strict=True)
            shrinkage = penalties * B
            return sum(losses) + np.vdot(shrinkage, B) / 2, (
                (gradients + shrinkage) * scale
            ).ravel()

        options = {"maxiter": int(50 * data.effort**0.5), "ftol": 1e-7, "gtol": 1e-8}
        start = (self.coefficients / scale).ravel()
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self.coefficients = found.x.reshape(shape) * scale
        return self.coefficients
