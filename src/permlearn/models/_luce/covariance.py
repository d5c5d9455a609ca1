"""How sure the fitted parameters are."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.options import warn
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import ApproximationWarning
from permlearn.models._luce.choices import Gradients, Information, to_array
from permlearn.models._luce.newton import Prior, solve

_N_DRAWS = 16


def covariance_matrix(
    information: Array | Information, prior: Prior, scatter: Array | None = None
) -> Array:
    """The inverse of the curvature or, given the gradients' ``scatter``, the sandwich estimate."""
    with serial_blas():
        inverse = np.linalg.inv(prior.add_to(to_array(information)))
        inverse = prior.centre(prior.centre(inverse).T)
        if scatter is not None:
            inverse = inverse @ (scatter + np.diag(prior.precision)) @ inverse
    return (inverse + inverse.T) / 2


def approximate_variances(
    information: Array | Information, prior: Prior, gradients: Gradients, is_sandwich: bool
) -> Array:
    """The diagonal of `covariance_matrix`, without the matrix.

    Most of an item's variance is what it would have if the other parameters were known. What their
    errors add is averaged over a few simulated fits (Sidén, Lindgren, Bolin and Villani 2018). The
    scatter of ``gradients`` must estimate the variance of the likelihood's gradient.
    """
    warn(
        f"With more than {MAX_PAIRWISE_ITEMS:,} items, the standard errors are approximate.",
        ApproximationWarning,
    )
    rng, diagonal = np.random.default_rng(0), information.diagonal() + prior.precision
    variances = ((gradients.squares + prior.precision) / diagonal if is_sandwich else 1) / diagonal
    with serial_blas():
        for _ in range(_N_DRAWS):
            noise = gradients.draw(rng) + rng.normal(0, np.sqrt(prior.precision))
            error = solve(information, prior, noise, 0.01)
            variances += (error - noise / diagonal) ** 2 / _N_DRAWS
        for effect in range(prior.n_items, len(diagonal)):  # These are few, and get exact ones.
            column = solve(information, prior, np.eye(1, len(diagonal), effect)[0], 1e-4)
            robust = gradients.variance_along(column) + prior.precision @ column**2
            variances[effect] = robust if is_sandwich else column[effect]
    return variances
