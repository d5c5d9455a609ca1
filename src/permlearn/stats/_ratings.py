"""The fit behind a leaderboard: Plackett-Luce log-worths, shrunken where the evidence is thin."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.models import (
    WEAK_PRIOR,
    Choices,
    Prior,
    approximate_variances,
    covariance_matrix,
    log_odds,
    maximise,
)
from permlearn.rankings import SparseTable

#: An item with this many comparisons is no longer shrunken.
ENOUGH = 30
#: The prior precision of a control of unit size, which only keeps its effect finite.
CONTROL_PRIOR = 1e-4


@dataclass(frozen=True, eq=False)
class Ratings:
    """The parameters of `Choices`, with their errors."""

    estimates: Array
    variances: Array
    freedom: Array  #: the degrees of freedom of each variance
    covariance: (
        Array | None
    )  #: only for few enough items; its diagonal may be less than `variances`


def count_comparisons(table: SparseTable, weights: Array) -> Array:
    """The weight of the rows that rank each item together with another."""
    weights = weights * (table.n_ranked > 1)
    listed = np.repeat(weights * ~table.tied_last, table.lengths)
    return np.bincount(table.indices, listed, table.n_items) + weights[table.tied_last].sum()


def fit_ratings(
    table: SparseTable,
    weights: Array,
    ties: str,
    groups: Array | None,
    controls: Array | None,
    *,
    is_linked: bool,
) -> Ratings:
    """``is_linked`` says that the likelihood has a finite maximum without any prior."""
    choices, n_items = Choices(table, ties, controls), table.n_items
    evaluate, counts = partial(choices.evaluate, weights), count_comparisons(table, weights)
    weak = np.full(choices.n_parameters, CONTROL_PRIOR)
    weak[:n_items] = 0 if is_linked else WEAK_PRIOR
    if ties == "davidson":
        weak[-1] = weak[0]

    def prior_of(variance: Array | float) -> Prior:
        precision = weak.copy()
        precision[:n_items] += (1 - counts / ENOUGH).clip(0) ** 2 / variance
        return Prior(precision, n_items)

    start = log_odds(choices.count_places(weights), choices.n_parameters)
    prior = prior_of(np.inf)
    point, sums, converged = maximise(evaluate, start, prior, 100)
    if counts.min() < ENOUGH:
        # A rarely seen item is expected to be like the field, and one game can move it only so far.
        # The errors assume no such thing of a narrow field, which a newcomer may well lie outside.
        spread = np.cov(point[:n_items], aweights=counts / counts.max(), ddof=0) + 1e-6
        prior = prior_of(max(spread, 1))
        # An item's lead over the mean is only (n - 1) / n of its lead over the others.
        tight = prior_of(np.minimum(spread, counts.clip(1)) * (1 - 1 / n_items) ** 2)
        point, sums, converged = maximise(evaluate, point, tight, 100)
    if not converged:
        warn("The ratings did not converge, and are only approximate.", ApproximationWarning)

    def errors(groups: Array | None) -> tuple[Array | None, Array]:
        is_sandwich = groups is not None
        if n_items > MAX_PAIRWISE_ITEMS:
            noise = choices.gradients(weights if is_sandwich else np.sqrt(weights), point, groups)
            return None, approximate_variances(sums.information, prior, noise, is_sandwich)
        scatter = choices.gradients(weights, point, groups).scatter() if is_sandwich else None
        covariance = covariance_matrix(sums.information, prior, scatter)
        return covariance, covariance.diagonal().clip(0)

    covariance, variances = errors(groups)
    information = sums.information.diagonal()
    curvature = information + prior.precision + 1e-300
    share = _decisive_share(table, weights, information[:n_items]) if ties == "half" else 1.0
    if groups is None:
        # The prior's part of a variance has nothing to do with draws.
        scale = 1 - (1 - share) * information / curvature
        if covariance is not None and share < 1:
            covariance *= np.sqrt(np.outer(scale, scale))
        return Ratings(point, scale * variances, np.full(len(point), np.inf), covariance)
    # A fit to g groups leaves them g - 1 degrees of freedom, so the sandwich lacks that share; and
    # it has nothing at all to say of an item that one group alone has seen.
    n_groups = _count_groups(table, weights, groups, choices.n_parameters)
    lacking = np.maximum(variances / (n_groups - 1).clip(1), share / curvature / n_groups)
    return Ratings(point, variances + lacking, (n_groups - 1).clip(2), covariance)


def _decisive_share(table: SparseTable, weights: Array, information: Array) -> float:
    """The variance of the results, as a share of what it would be if there were no draws.

    A result of 1, 1/2 or 0 with mean p has the variance ``p (1 - p) - P(draw) / 4``. Eight decisive
    games are added, so that a few draws do not pass for certainty.
    """
    draws, variance = weights[table.tied & (table.n_ranked == 2)].sum(), information.sum() / 2
    return float((max(variance - draws / 4, 0) + 2) / (variance + 2))


def _count_groups(table: SparseTable, weights: Array, groups: Array, n_parameters: int) -> Array:
    """For each parameter, how many groups of equal size its evidence is worth (Kish)."""
    totals, shares = np.bincount(groups, weights / weights.max()), weights / weights.max()
    counts = np.full(n_parameters, totals.sum() ** 2 / (totals @ totals))
    rows = table.entry_rows
    seen = sparse.csr_array(
        (shares[rows], (groups[rows], table.indices)), (len(totals), table.n_items)
    )
    counts[: table.n_items] = seen.sum(axis=0) ** 2 / (seen.power(2).sum(axis=0) + 1e-300)
    return counts.clip(1)
