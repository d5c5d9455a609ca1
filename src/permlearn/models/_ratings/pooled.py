"""From the rows to the ratings that pool them all, with what those rows leave open."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from permlearn._choice import WEAK_PRIOR, Census, Choices, find_obstacle
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models._ratings.controls import FIRST_SIDE, Controls
from permlearn.models._ratings.fit import CONTROL_PRIOR, Estimates, League, choose_pairs
from permlearn.models._ratings.standing import Standing
from permlearn.rankings import Observations, SparseTable, count_rankers

# The prior of the logarithm of the field's variance is normal around 0.
_LOG_SPREAD_DEVIATION = 2.0


class Pooled(NamedTuple):
    """Ratings that hold for all time."""

    standing: Standing
    control_names: list[Hashable]
    control_estimates: Array  #: a row for each: the effect, its error, and that error's freedom
    curvature: Array  #: as in `Estimates`, for the items that have a result


def pool_ratings(
    observed: Observations, controls: Controls, ties: str, home: bool | None, are_lists: bool | None
) -> Pooled:
    """Rate the items from what `find_controls` gives."""
    comparisons = count_rankers(observed.table, count_rows(observed))
    league = _make_league(observed, controls, ties, are_lists, comparisons > 0)
    if controls.names[:1] == [FIRST_SIDE] and home is None:
        league, plain = league.settle_side()
    else:
        plain = league.start()
    found = league.estimate(plain)

    n_seen = np.count_nonzero(comparisons)
    own = slice(n_seen, n_seen + league.controls.shape[1])
    kept = slice(len(controls.names) - league.controls.shape[1], None)
    names = controls.names[kept]
    effects = found.values[own] / controls.units[kept]
    errors = np.sqrt(found.variances[own]) / controls.units[kept]
    # A control's variance stays near its prior's if the results cannot pin it down.
    warn_of_vague(names, found.variances[own] * CONTROL_PRIOR > 0.01)
    standing = _with_unseen(found, observed.table.item_names, comparisons)
    estimates = np.column_stack([effects, errors, found.freedom[own]])
    return Pooled(standing, names, estimates, found.curvature[:n_seen])


def shrink_to_field(pooled: Pooled) -> tuple[Array, float]:
    """The mean and the variance of each strength by empirical Bayes, and the field's variance.

    The ratings spread further than the strengths, by their errors. Forecasts from them would be too
    sure, and among equal items worse than a coin.
    """
    standing = pooled.standing
    is_seen = standing.comparisons > 0
    centres = standing.centres[is_seen]
    noise = 1 / pooled.curvature.clip(1e-12)

    def find_middle(spread: float) -> float:
        return float(np.average(centres, weights=1 / (spread + noise)))

    def deviance(log_spread: float) -> float:
        spread = np.exp(log_spread)
        misfit = (centres - find_middle(spread)) ** 2 / (spread + noise)
        return np.sum(misfit + np.log(spread + noise)) + (log_spread / _LOG_SPREAD_DEVIATION) ** 2

    spread = float(np.exp(minimize_scalar(deviance, bounds=(-12, 12), options={"xatol": 0.01}).x))
    middle = find_middle(spread)
    strengths = np.tile([middle, spread], (len(is_seen), 1))
    strengths[is_seen, 0] += (centres - middle) * spread / (spread + noise)
    variances = standing.uncentred_variances()[is_seen]
    strengths[is_seen, 1] = 1 / (1 / spread + 1 / variances.clip(1e-12))
    return strengths, spread


def count_rows(observed: Observations) -> Array:
    """How many comparisons each row is: a heavy respondent is still only one."""
    return observed.weights if observed.weight_kind == "count" else np.ones(len(observed))


def warn_of_vague(names: list[Hashable], is_vague: Array) -> None:
    if vague := [name for name, own in zip(names, is_vague, strict=True) if own]:
        warn(
            f"The results cannot settle the effect of {listing(vague)}: it repeats another "
            "control or the items themselves, or decides every row.",
            DataWarning,
            "Leave it out of " + option("controls", text="controls") + ".",
        )


def _make_league(
    observed: Observations, controls: Controls, ties: str, are_lists: bool | None, is_seen: Array
) -> League:
    """Say what the rows leave open, and set aside the items that have no result."""
    table = observed.table
    weights = observed.weights
    census = Census.take(table, weights)
    in_pairs = choose_pairs(observed, are_lists)
    if in_pairs != "all" or ties == "unrecorded":
        census.warn_of_ties()
    ties = ties if table.tied.any() else "unrecorded"
    if ties == "davidson" and not census.draws and table.n_ranked.max() == 2:
        ties = "unrecorded"
    obstacle = find_obstacle(table, weights, ties)
    if obstacle:
        message = f"Some ratings rest on shrinkage as well as results: {obstacle}."
        warn(message + _name_one_sided(table, weights, ties), ApproximationWarning)
    if not is_seen.all():
        numbers = (is_seen.cumsum() - 1).astype(np.int32)
        table = replace(table, indices=numbers[table.indices], item_names=table.item_names[is_seen])
        observed = replace(observed, table=table)
        obstacle = find_obstacle(table, weights, ties, is_quiet=True)
    return League(observed, ties, in_pairs, controls.values, not obstacle)


def _with_unseen(found: Estimates, names: Array, comparisons: Array) -> Standing:
    seen = np.flatnonzero(comparisons)

    def by_item(values: Array, unseen: float) -> Array:
        result = np.full(len(names), float(unseen))
        result[seen] = values[: len(seen)]
        return result

    errors = by_item(np.sqrt(found.variances), WEAK_PRIOR**-0.5)
    covariance = None
    if found.covariance is not None and len(names) <= MAX_PAIRWISE_ITEMS:
        covariance = np.diag(errors**2)
        covariance[np.ix_(seen, seen)] = found.covariance[: len(seen), : len(seen)]
    return Standing(
        names=names,
        ratings=by_item(found.values, 0),
        centres=by_item(found.centres, 0),
        errors=errors,
        stretch=by_item(found.stretch, 0),
        freedom=by_item(found.freedom, np.inf),
        covariance=covariance,
        comparisons=comparisons,
        is_active=comparisons > 0,
    )


def _name_one_sided(table: SparseTable, weights: Array, ties: str) -> str:
    counts = Choices(table, ties=ties.replace("davidson", "half")).count_places(weights)
    wins, loses = counts > 1e-12 * counts.sum(axis=0)
    kinds = {"Only wins": wins & ~loses, "Only losses": loses & ~wins, "No result": ~(wins | loses)}
    found = ((kind, table.item_names[items].tolist()) for kind, items in kinds.items())
    return "".join(f" {kind}: {listing(names)}." for kind, names in found if names)
