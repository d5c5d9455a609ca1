"""Maximise the regression's likelihood, and name the terms that it cannot determine."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import linalg

from permlearn._choice import WEAK_PRIOR, ChoiceFit, Choices, Prior, fit_choices, to_array
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import SparseTable

# A finite maximum is reached in far fewer Newton steps.
_DIVERGED = 30
_MOST_STEPS = 200


def estimate(
    make_choices: Callable[[SparseTable], Choices],
    table: SparseTable,
    weights: Array,
    prior: Prior,
    describe: Callable[[Array], str],
) -> tuple[Choices, ChoiceFit]:
    """Fit standardised terms. ``describe`` names some of the parameters."""
    choices = make_choices(table)
    if prior.precision.any():
        fit = fit_choices(choices, weights, prior, max_iter=_MOST_STEPS)
    else:
        is_loose = _undetermined(make_choices(_as_first_choices(table)), weights, prior)
        fit = _fit_without_prior(choices, weights, prior, is_loose, describe)
    if not fit.converged:
        warn(f"The regression did not converge in {_MOST_STEPS} steps.", ApproximationWarning)
    return choices, fit


def _fit_without_prior(
    choices: Choices, weights: Array, flat: Prior, is_loose: Array, describe: Callable[[Array], str]
) -> ChoiceFit:
    """The maximum likelihood, or with a warning the fit under a weak prior if there is none."""
    start = np.zeros(choices.n_parameters)
    free = None
    if not is_loose.any():
        with suppress(np.linalg.LinAlgError):
            free = fit_choices(choices, weights, flat, start, _DIVERGED)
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


def _as_first_choices(table: SparseTable) -> SparseTable:
    """Rows that determine the same parameters, and whose information is quick to build."""
    levels = np.full_like(table.levels, 2)
    levels[table.indptr[:-1]] = 1
    return replace(table, levels=levels)


def _undetermined(choices: Choices, weights: Array, flat: Prior) -> Array:
    """The parameters that take a large part in a direction along which the likelihood is flat.

    Two steps of inverse iteration leave only such directions in a few random vectors.
    """
    with serial_blas():
        sums = choices.evaluate(weights, np.zeros(choices.n_parameters))
        matrix = flat.add_to(to_array(sums.information))
        floor = 1e-11 * matrix.diagonal().max() or 1.0
        matrix.flat[:: len(matrix) + 1] += floor
        factor = linalg.cho_factor(matrix.T, overwrite_a=True)
        probes = np.random.default_rng(0).normal(size=(len(matrix), 32))
        for _ in range(2):
            probes = floor * linalg.cho_solve(factor, probes)
    shares = (probes**2).mean(axis=1)
    return (shares > 0.01 * shares.max()) & (shares.sum() > 0.05)
