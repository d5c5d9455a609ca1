"""Maximise the regression's likelihood, and name the terms that it cannot determine."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from permlearn._choice import WEAK_PRIOR, ChoiceFit, Choices, Prior, fit_choices, maximise, to_array
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import ApproximationWarning

# A finite maximum is reached in far fewer Newton steps.
_DIVERGED = 30
_MOST_STEPS = 200


def estimate(
    choices: Choices, weights: Array, prior: Prior, describe: Callable[[Array], str]
) -> ChoiceFit:
    """Fit standardised terms. ``describe`` names some of the parameters."""
    if prior.precision.any():
        fit = fit_choices(choices, weights, prior, max_iter=_MOST_STEPS)
    else:
        fit = _fit_without_prior(choices, weights, prior, describe)
    if not fit.converged:
        warn(f"The regression did not converge in {_MOST_STEPS} steps.", ApproximationWarning)
    return fit


def _fit_without_prior(
    choices: Choices, weights: Array, flat: Prior, describe: Callable[[Array], str]
) -> ChoiceFit:
    """The maximum likelihood, or with a warning the fit under a weak prior if there is none."""
    start = np.zeros(choices.n_parameters)
    with serial_blas():
        at_start = choices.evaluate(weights, start)
        is_loose = _undetermined(flat.add_to(to_array(at_start.information)))
    free = None
    if not is_loose.any():
        with suppress(np.linalg.LinAlgError):
            free = maximise(
                lambda point: choices.evaluate(weights, point) if point.any() else at_start,
                start,
                flat,
                _DIVERGED,
            )
    if free is not None and free.converged:
        return free

    weak = replace(flat, precision=np.full(len(start), WEAK_PRIOR))
    fit = fit_choices(choices, weights, weak, max_iter=_MOST_STEPS)
    if is_loose.any():
        fault = (
            f"The rankings cannot determine {describe(is_loose)}: the terms are constant or "
            "collinear, or the items are not compared under them."
        )
    else:
        drift = np.abs(fit.point if free is None else free.point - fit.point)
        fault = (
            f"No finite estimate exists for {describe(drift > 0.6 * drift.max())}: some choices "
            "are predicted perfectly (separation)."
        )
    way_out = "Drop or merge the terms, or set " + option("alpha", text="alpha") + "."
    warn(f"{fault} A weak prior keeps those effects finite.", ApproximationWarning, way_out)
    return fit


def _undetermined(information: Array) -> Array:
    """The parameters that take a large part in a direction along which the likelihood is flat."""
    spectrum, vectors = np.linalg.eigh(information)
    shares = (vectors[:, spectrum <= 1e-11 * spectrum[-1]] ** 2).sum(axis=1)
    return shares > 0.01 * shares.max() if shares.any() else shares > 0
