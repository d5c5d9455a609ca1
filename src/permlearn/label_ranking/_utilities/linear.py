"""Plackett-Luce regression: each item's utility is linear in the features."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from permlearn._learning.ridge import local_search
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads, sum_threads
from permlearn.label_ranking._utilities.lists import Lists, Split, listwise_loss

# The least penalty on the intercepts, which keeps those of unlisted items finite.
_INTERCEPT_PENALTY = 0.2
# L-BFGS holds this many bytes for each coefficient.
_BYTES = 200


#: The penalties on the coefficients and on the intercepts.
Penalty = tuple[float, float]


@saved_as("part.LinearUtilities")
class LinearUtilities:
    """Penalised by the squared coefficients, as much as the held-out likelihood asks for."""

    _state = {"coef_": "f4 d N", "intercept_": "f4 N"}

    @staticmethod
    def is_affordable(data: Lists, effort: float) -> bool:
        """Whether a hundred passes over every row and item are within the effort."""
        products = data.X.nnz if sparse.issparse(data.X) else data.X.size / 10
        work = (products + 20 * len(data)) * data.n_items
        return work <= 2e8 * effort**0.5 and data.X.shape[1] * data.n_items <= 2**22

    def fit(
        self, data: Lists, splits: list[Split], effort: float, n_jobs: int | None, rng: Any
    ) -> list[Array]:
        """Fit, and give the utilities of each split's checked rows from its other rows."""
        shape = data.X.shape[1] + 1, data.n_items
        way_out = "Use fewer features, or the default regressor."
        check_array_size(shape, "Fitting a table of coefficients", way_out, _BYTES)
        solve = partial(fit_linear, effort=effort, n_jobs=n_jobs)
        if splits:
            penalty, fits = tune_penalty(splits, solve, np.zeros(shape, np.float32), n_jobs)
        else:
            penalty, fits = (_unit_penalty(data), _INTERCEPT_PENALTY), [np.zeros(shape, np.float32)]
        fitted = solve(data, penalty, np.mean(fits, axis=0))
        self.coef_, self.intercept_ = fitted[:-1].copy(), fitted[-1].copy()
        return [_utilities(test.X, fit) for (_, test), fit in zip(splits, fits, strict=False)]

    def predictor(self) -> Callable[[Any], Array]:
        coef = self.coef_.astype(np.float64)
        return lambda X: X @ coef + self.intercept_


def tune_penalty(
    splits: list[Split], solve: Callable[..., Array], start: Array, n_jobs: int | None
) -> tuple[Penalty, list[Array]]:
    """The penalty with the least held-out loss, and ``solve(rows, penalty, start)`` under it."""
    unit = _unit_penalty(splits[0][0])
    best = np.inf, (unit, _INTERCEPT_PENALTY), [start] * len(splits)

    @cache
    def loss_at(*penalty: Any) -> float:
        nonlocal best
        tasks = zip(splits, best[2], strict=True)
        fits = map_threads(lambda task: solve(task[0][0], penalty, task[1]), tasks, n_jobs)
        pairs = zip(splits, fits, strict=True)
        loss = sum(test.loss(_utilities(test.X, fit)) for (_, test), fit in pairs)
        if loss < best[0]:
            best = loss, penalty, fits
        return loss

    local_search(lambda level: loss_at(unit / 4.0**level, _INTERCEPT_PENALTY), 0, -6, 7)
    local_search(lambda level: loss_at(best[1][0], _INTERCEPT_PENALTY * 16**level), 0, 0, 3)
    return best[1:]


def fit_linear(
    data: Lists,
    penalty: Penalty,
    start: Array,
    effort: float,
    n_jobs: int | None,
    centre: Array | float = 0.0,
) -> Array:
    """The coefficients, with the intercepts as a last row, under a normal prior at ``centre``."""
    penalties = np.repeat(penalty, [data.X.shape[1], 1])[:, None]
    squares = np.append(data.squares / data.weights.sum(), 1)
    scale = ((np.outer(squares, data.mentions / 3) + penalties) ** -0.5).astype(np.float32)
    penalties = penalties.astype(np.float32)
    size = max(2**20, start.size) / data.n_items  # So that adding up gradients costs the least.
    parts = [data[rows] for rows in blocks(len(data), size)]

    def objective(flat: Array) -> tuple[float, Array]:
        checkpoint()
        fit, losses = flat.astype(np.float32).reshape(scale.shape) * scale, np.empty(len(parts))

        def gradient_of(number: int) -> Array:
            part = parts[number]
            losses[number], slopes = listwise_loss(
                _utilities(part.X, fit), part.table, part.weights
            )
            return np.vstack([part.X.T @ slopes, slopes.sum(axis=0)])

        pull = penalties * (fit - centre)
        gradient = (sum_threads(gradient_of, range(len(parts)), n_jobs) + pull) * scale
        loss = losses.sum() + (pull * (fit - centre)).sum(dtype=np.float64) / 2
        return loss, gradient.ravel().astype(np.float64)

    options = {"maxiter": int(40 * effort**0.5), "maxcor": 5, "ftol": 1e-4 / effort / 5}
    flat = (start / scale).ravel().astype(np.float64)
    found = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    return found.x.astype(np.float32).reshape(scale.shape) * scale


def _utilities(X: Any, fit: Array) -> Array:
    return X @ fit[:-1] + fit[-1]


def _unit_penalty(data: Lists) -> float:
    """The penalty under whose prior a utility varies by about 1 from row to row."""
    return max(float(data.squares.sum() / data.weights.sum()), 1e-12)
