"""An interval for the dispersion that allows for the centre having been fitted.

The dispersion makes the expected distance from the centre equal to the observed one. The voters lie
nearer to a centre that was fitted to them than to the true one, and further from a centre that was
fitted to other voters. So the fit itself gives the upper end, and held-out voters give the lower.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from permlearn._runtime.arrays import Array
from permlearn.models._mallows.distance import MAX_DISPERSION, Distance
from permlearn.rankings import Observations, count_untied_pairs, deal_folds, t_quantile

_N_FOLDS = 5
_TAIL = 0.025
#: The expected total distance less the observed one, which falls as the dispersion rises.
Excess = Callable[[float], float]


def solve_dispersion(excess: Excess, value: float = 0.0) -> float:
    """The dispersion at which the excess has this value, or the end of its range."""
    if excess(0) <= value:
        return 0.0
    if excess(MAX_DISPERSION) >= value:
        return MAX_DISPERSION
    return float(brentq(lambda at: excess(at) - value, 0, MAX_DISPERSION, xtol=1e-15))


def information(excess: Excess, dispersion: float, n_items: int) -> float:
    """The excess is the slope of the log-likelihood, so its own fall is the information."""
    step = 1e-4 * (dispersion + 1 / n_items**2)
    low = max(dispersion - step, 0)
    high = dispersion + step
    return max((excess(low) - excess(high)) / (high - low), 0.0)


def _residuals(distance: Distance, observed: Observations, center: Array, shares: Array) -> Array:
    """Each row's weighted part of the excess, if rows err in proportion to their pairs."""
    distances = distance.measure(observed.table, center)
    pairs = count_untied_pairs(observed.table)
    weights = observed.weights * shares
    return weights * (pairs * (weights @ distances) / (weights @ pairs or 1) - distances)


def bound_dispersion(
    distance: Distance,
    observed: Observations,
    center: Array,
    shares: Array,
    least_variance: float,
) -> tuple[float, tuple[float, float]]:
    """The standard error around the given centre, and a 95% interval.

    In a mixture, ``shares`` is each row's chance of belonging to this component, and
    ``least_variance`` is that of the dispersion when the members are not known.
    """
    table = observed.table
    excess = distance.excess(table, observed.weights * shares, center)
    dispersion = solve_dispersion(excess)
    curvature = information(excess, dispersion, table.n_items)
    n_units = replace(observed, weights=observed.weights * shares).n_units
    scatter = observed.variances(_residuals(distance, observed, center, shares)[:, None])[0]
    scatter *= n_units / max(n_units - 1, 1e-9)
    is_finite = curvature > 0 and dispersion < MAX_DISPERSION
    inflation = max(least_variance * curvature**2 / max(scatter, curvature, 1e-300), 1)
    variance = curvature if observed.counts_voters else max(scatter, curvature)
    error = np.sqrt(max(variance / curvature**2, least_variance)) if is_finite else np.nan
    if n_units < 1.5:
        return float(error), (0.0, MAX_DISPERSION)

    # The model's own variance is the least that is trusted, since few rows can agree by chance.
    by_rows = t_quantile(n_units - 1, _TAIL) * np.sqrt(scatter / curvature if is_finite else 0)
    critical = max(t_quantile(np.inf, _TAIL), by_rows)

    def reach(at: float) -> float:
        """How far chance moves the excess at this dispersion."""
        return critical * np.sqrt(inflation * information(excess, at, table.n_items))

    held_out, is_settled = _cross_fit(distance, observed, center, shares)
    # Folds that choose their centres by chance agree with each other, which can double a variance.
    factor = 1 if is_settled and excess(0) > 3 * reach(0) else np.sqrt(2)
    lower = solve_dispersion(lambda at: held_out(at) - factor * reach(at))
    upper = solve_dispersion(lambda at: excess(at) + reach(at))
    return float(error), (min(lower, dispersion), upper)


def _cross_fit(
    distance: Distance, observed: Observations, center: Array, shares: Array
) -> tuple[Excess, bool]:
    """The excess around centres that were fitted to the other folds, and whether all are this."""
    table = observed.table
    parts = []
    is_settled = True
    if observed.groups is not None:  # So that every row is tested.
        observed = replace(observed, groups=observed.groups[:, :1])
    for train, test in deal_folds(observed, _N_FOLDS, np.random.default_rng(0)):
        own = distance.improve_center(table, train * shares, None)
        rows = np.flatnonzero(test)
        parts.append(distance.excess(table[rows], (test * shares)[rows], own))
        is_settled &= np.array_equal(own, center)
    return lambda at: sum(part(at) for part in parts), is_settled
