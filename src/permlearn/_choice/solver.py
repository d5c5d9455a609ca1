"""Newton's method for a likelihood that a shift of the log-worths leaves unchanged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import LinearOperator, cg

from permlearn._choice.choices import Choices, Information, Likelihood, log_odds
from permlearn._choice.prior import Prior
from permlearn._choice.terms import ItemWorths
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint, serial_blas


class ChoiceFit(NamedTuple):
    """The mode of the posterior."""

    point: Array
    sums: Likelihood  #: the likelihood there
    prior: Prior
    converged: bool


def fit_choices(
    choices: Choices, weights: Array, prior: Prior, start: Array | None = None, max_iter: int = 100
) -> ChoiceFit:
    """Fit the parameters. A ``start`` from a similar fit saves most of the steps."""
    if start is None and isinstance(choices.utility.terms[0], ItemWorths):
        start = log_odds(choices.count_places(weights), choices.n_parameters)
    elif start is None:
        start = np.zeros(choices.n_parameters)
    return maximise(partial(choices.evaluate, weights), start, prior, max_iter)


def solve(information: Array | Information, prior: Prior, vector: Array, tolerance: float) -> Array:
    """The inverse of the posterior's curvature times a vector, with centred log-worths.

    Without a matrix this uses conjugate gradients, until the residual has fallen by ``tolerance``.
    """
    vector = prior.centre(vector)
    if isinstance(information, np.ndarray):
        matrix = prior.add_to(information)
        _, solution, has_failed = dposv(matrix.T, vector, lower=True)
        return prior.centre(np.linalg.solve(matrix, vector) if has_failed else solution)
    root = np.sqrt(information.diagonal().clip(1e-300) + prior.precision)
    shifts = np.zeros((prior.n_item_sets, len(root)))
    for shift, items in zip(shifts, prior.item_sets, strict=True):
        shift[items] = root[items] / np.linalg.norm(root[items])
    has_prior = prior.precision.any()

    def multiply(scaled: Array) -> Array:
        change = scaled / root
        product = information @ change
        if has_prior:
            product += prior.centre(prior @ prior.centre(change))
        return product / root + (shifts @ scaled) @ shifts

    operator = LinearOperator((len(root),) * 2, multiply, dtype=np.float64)
    return prior.centre(cg(operator, vector / root, rtol=tolerance)[0] / root)


def maximise(
    evaluate: Callable[[Array], Likelihood], start: Array, prior: Prior, max_iter: int
) -> ChoiceFit:
    """Newton's method with step halving."""
    with serial_blas():
        point = prior.centre(start)
        sums = evaluate(point)
        for _ in range(max_iter):
            checkpoint()
            step = solve(sums.information, prior, sums.gradient - prior @ point, 0.01)
            length = np.abs(step).max()
            if length < 1e-6:  # Convergence is fast by now, so this last step needs no check.
                return ChoiceFit(point + step, sums, prior, True)
            # Far from the mode the likelihood is nearly linear, and Newton's step overshoots.
            step *= min(1, (5 + np.abs(point).max()) / length)
            reached = sums.value - prior.penalty(point)
            for _ in range(40):
                del sums  # It can be as large as the data.
                moved = point + step
                sums = evaluate(moved)
                if sums.value - prior.penalty(moved) >= reached - 1e-10 * abs(reached):
                    break
                step /= 2
            else:
                return ChoiceFit(point, evaluate(point), prior, False)
            point = moved
    return ChoiceFit(point, sums, prior, False)
