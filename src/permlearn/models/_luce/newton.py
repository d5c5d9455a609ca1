"""Newton's method for a likelihood that a shift of all the log-worths leaves unchanged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import LinearOperator, cg

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint, serial_blas
from permlearn.models._luce.choices import Information, Likelihood

#: The precision of the weak prior: log-worths with a standard deviation of 5.
WEAK_PRIOR = 1 / 25


@dataclass(frozen=True, eq=False)
class Prior:
    """Normal priors around 0. The first ``n_items`` parameters are log-worths, with mean 0."""

    precision: Array
    n_items: int

    def centre(self, values: Array) -> Array:
        """Take the log-worths' mean off them, along the first axis."""
        centred = values.copy()
        centred[: self.n_items] -= values[: self.n_items].sum(axis=0) / max(self.n_items, 1)
        return centred

    def add_to(self, information: Array) -> Array:
        """The posterior's curvature, made invertible along the shift of all the log-worths."""
        n, matrix = max(self.n_items, 1), information.copy()
        items = slice(self.n_items)
        matrix.flat[:: len(matrix) + 1] += self.precision
        shift = ((matrix.diagonal()[items].sum() or 1.0) / n - self.precision[items]) / n
        matrix[items, items] += shift
        matrix[items, items] += shift[:, None]
        return matrix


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
    shift = root * (np.arange(len(root)) < prior.n_items)
    shift /= np.linalg.norm(shift) or 1.0
    has_prior = prior.precision.any()

    def multiply(scaled: Array) -> Array:
        change = scaled / root
        product = information @ change
        if has_prior:
            product += prior.centre(prior.precision * prior.centre(change))
        return product / root + shift * (shift @ scaled)

    operator = LinearOperator((len(root),) * 2, multiply, dtype=np.float64)
    return prior.centre(cg(operator, vector / root, rtol=tolerance)[0] / root)


def maximise(
    evaluate: Callable[[Array], Likelihood], start: Array, prior: Prior, max_iter: int
) -> tuple[Array, Likelihood, bool]:
    """Newton's method with step halving: the parameters, the sums there, and if it converged."""
    with serial_blas():
        point = prior.centre(start)
        sums = evaluate(point)
        for _ in range(max_iter):
            checkpoint()
            step = solve(sums.information, prior, sums.gradient - prior.precision * point, 0.01)
            length = np.abs(step).max()
            if length < 1e-6:  # Convergence is fast by now, so this last step needs no check.
                return point + step, sums, True
            step *= min(1, (5 + np.abs(point).max()) / length)
            reached = sums.value - prior.precision @ point**2 / 2
            for _ in range(40):
                del sums  # It can be as large as the data.
                moved = point + step
                sums = evaluate(moved)
                if sums.value - prior.precision @ moved**2 / 2 >= reached - 1e-10 * abs(reached):
                    break
                step /= 2
            else:
                return point, evaluate(point), False
            point = moved
    return point, sums, False
