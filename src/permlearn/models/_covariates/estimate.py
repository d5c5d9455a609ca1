"""Maximise the regression's likelihood, and name the terms that it cannot determine."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import ApproximationWarning
from permlearn.models._covariates.design import Design
from permlearn.models._luce.choices import Likelihood
from permlearn.models._luce.newton import WEAK_PRIOR, Prior, maximise
from permlearn.rankings import effective_size

# A finite maximum is reached in far fewer Newton steps.
_DIVERGED = 30
_MOST_STEPS = 200


class Estimate(NamedTuple):
    point: Array
    covariance: Array  #: the inverse curvature for counted voters, and otherwise the sandwich
    alternative: Array  #: the other of the two
    log_likelihood: float
    n_units: float  #: how many independent units the covariance was estimated from


def estimate(design: Design, precision: Array, describe: Callable[[Array], str]) -> Estimate:
    """Fit standardised terms under normal priors. ``describe`` names some of the parameters."""
    n_items, n_terms, size = design.Z.shape[1], design.X.shape[1], design.n_parameters
    # Adding a constant to one term's effect on every item changes nothing, so that is pinned at 0.
    shifts = np.zeros((size, size))
    shifts[: n_terms * n_items, : n_terms * n_items] = np.kron(
        np.eye(n_terms), np.full((n_items, n_items), 1 / n_items)
    )
    pin, start = shifts * design.votes.weights.sum() / n_items, np.zeros(size)
    at_start = design.evaluate(start)

    def evaluate(point: Array) -> Likelihood:
        sums = design.evaluate(point) if point.any() else at_start
        return replace(sums, information=sums.information + pin)

    with serial_blas():
        fault, found = None, None
        if not precision.any():
            if (loose := _undetermined(np.asarray(evaluate(start).information))).any():
                fault = (
                    f"The rankings cannot determine {describe(loose)}: the terms are constant or "
                    "collinear, or the items are not compared under them."
                )
            else:
                with suppress(np.linalg.LinAlgError):
                    found = maximise(evaluate, start, Prior(precision, 0), _DIVERGED)
        if found is None or not found[2]:
            precision = precision if (is_asked := precision.any()) else np.full(size, WEAK_PRIOR)
            free, found = found, maximise(evaluate, start, Prior(precision, 0), _MOST_STEPS)
            if not fault and not is_asked:
                drift = np.abs(found[0] if free is None else free[0] - found[0])
                fault = (
                    f"No finite estimate exists for {describe(drift > 0.6 * drift.max())}: some "
                    "choices are predicted perfectly (separation)."
                )
        point, sums, converged = found
        if fault:
            way_out = " A weak prior keeps those effects finite. Drop or merge the terms, or set "
            warn(fault + way_out + option("alpha", text="alpha") + ".", ApproximationWarning)
        if not converged:
            warn(f"The regression did not converge in {_MOST_STEPS} steps.", ApproximationWarning)
        centring = np.eye(size) - shifts
        covariance = centring @ np.linalg.solve(sums.information + np.diag(precision), centring)
        weights, units = design.votes.weights, design.votes.units
        if units is None:
            n_units, scatter = np.inf, design.scatter_of_voters(point)
        else:
            n_units = effective_size(np.bincount(units, weights))
            scatter = design.scatter(point, units) * n_units / max(n_units - 1, 1e-9)
        both = [covariance, covariance @ (scatter + np.diag(precision)) @ covariance]
    first, second = ((matrix + matrix.T) / 2 for matrix in both[:: 1 if units is None else -1])
    return Estimate(point, first, second, sums.value, n_units)


def _undetermined(information: Array) -> Array:
    """The parameters that take a large part in a direction along which the likelihood is flat."""
    spectrum, vectors = np.linalg.eigh(information)
    shares = (vectors[:, spectrum <= 1e-11 * spectrum[-1]] ** 2).sum(axis=1)
    return shares > 0.01 * shares.max() if shares.any() else shares > 0
