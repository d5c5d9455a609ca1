"""A normal posterior of the strengths, from which to choose the next comparisons."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from permlearn._choice import (
    Choices,
    EntryEffects,
    Inference,
    ItemWorths,
    Prior,
    Utility,
    covariance_matrix,
    fit_choices,
    list_ranked,
)
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.models._ratings.controls import find_controls
from permlearn.models._ratings.fit import choose_pairs
from permlearn.models._ratings.results import Results
from permlearn.models._ratings.timeline import Timeline, can_follow
from permlearn.rankings import (
    RankingData,
    SparseRankings,
    check_names,
    check_positions,
    link_items,
    name_array,
)

#: The prior variance of a strength, unless the strengths are seen to spread further.
PRIOR_VARIANCE = 2.0


class Belief(NamedTuple):
    """What is known of the items that may be compared."""

    names: Array
    means: Array
    variances: Array
    covariance: Array | None  #: without one, the items are taken to be independent
    labels: Array  #: equal for the items that results link
    prior_variance: float = PRIOR_VARIANCE
    freedom: float = np.inf  #: of the variances, where they come from groups of rows


def believe(
    ranks: Table | None, items: Iterable[Hashable] | None, most_dense: int, **meaning: Any
) -> Belief:
    """From any results, or none, and further items. ``meaning`` holds arguments of `observe`."""
    if isinstance(items, str):
        raise InputError(option("items") + f" is the one text {items!r}.", "Give a list of names.")
    names, has_results = _find_items(ranks)
    known = set(names)
    names += [name for name in check_names(() if items is None else items) if name not in known]
    all_names = name_array(names, len(names))
    if not has_results:
        variances = np.full(len(names), PRIOR_VARIANCE)
        covariance = np.diag(variances) if len(names) <= most_dense else None
        return Belief(all_names, np.zeros(len(names)), variances, covariance, np.arange(len(names)))
    results = Results.read(ranks, None, None, **meaning)
    table = results.observed.table
    if len(names) > table.n_items:  # A top-k list says nothing of an item that it was not offered.
        table = replace(list_ranked(table), item_names=all_names)
        results = replace(results, observed=replace(results.observed, table=table))
    return _fit_belief(results, most_dense)


def _find_items(ranks: Table | None) -> tuple[list[Hashable], bool]:
    """The items of some rankings, and whether any row compares two of them."""
    if ranks is None:
        return [], False
    if isinstance(ranks, RankingData):
        ranks = ranks._rankings
    if not len(ranks):
        if isinstance(ranks, SparseRankings):
            return ranks.item_names.tolist(), False
        width = np.shape(ranks)[1] if np.ndim(ranks) == 2 else 0
        return list(getattr(ranks, "columns", range(width))), False
    table = check_positions(ranks)
    return table.item_names.tolist(), bool(table.n_ranked.max() > 1)


def _fit_belief(results: Results, most_dense: int) -> Belief:
    """The posterior under a proper prior, with a covariance for up to ``most_dense`` items."""
    table = results.observed.table
    n_items = table.n_items
    labels = link_items(table, results.observed.weights, "weak")
    if can_follow(results):
        timeline = Timeline()
        timeline.fit(results, "half", None)
        if timeline.drifts:
            standing, _ = timeline.stand(table.item_names)
            kept = standing.is_active | (standing.comparisons == 0)
            variances = standing.uncentred_variances()[kept]
            known = standing.names[kept], standing.ratings[kept], variances, None, labels[kept]
            return Belief(*known, freedom=timeline.freedom_)

    observed, controls = find_controls(results.observed, None, None, results.data)
    utility = Utility(ItemWorths(n_items), EntryEffects(controls.values))
    in_pairs = choose_pairs(observed, results.are_lists)
    choices = Choices(observed.table, utility, "half", in_pairs=in_pairs)
    precision = np.full(choices.n_parameters, 1 / PRIOR_VARIANCE)
    fit = fit_choices(choices, observed.weights, Prior(precision, n_items))
    spread = max(float(fit.point[:n_items].var()), PRIOR_VARIANCE)
    if spread > PRIOR_VARIANCE:
        prior = Prior(np.full(len(precision), 1 / spread), n_items)
        fit = fit_choices(choices, observed.weights, prior, fit.point)

    # Rows that are related, or that rank many items, may say less than the likelihood claims.
    freedom = np.inf if observed.groups is None else max(observed.n_units - 1, 1)
    if not observed.counts_voters or in_pairs:
        inflation = Inference(fit, choices, observed).overdispersion() * (1 + 1 / freedom)
        if inflation > 1:
            observed = replace(observed, weights=observed.weights / inflation)
            fit = fit_choices(choices, observed.weights, fit.prior, fit.point)

    covariance = None
    variances = 1 / (fit.sums.information.diagonal() + fit.prior.precision)[:n_items]
    if n_items <= most_dense:
        covariance = covariance_matrix(fit.sums.information, fit.prior)[:n_items, :n_items]
        variances = covariance.diagonal()
    means = fit.point[:n_items]
    return Belief(table.item_names, means, variances, covariance, labels, spread, freedom)
