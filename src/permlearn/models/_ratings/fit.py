"""The fit behind a leaderboard: Bradley-Terry log-worths, shrunken where the evidence is thin."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from permlearn._choice import (
    WEAK_PRIOR,
    ChoiceFit,
    Choices,
    EntryEffects,
    Inference,
    ItemWorths,
    Prior,
    Utility,
    find_draws,
    fit_choices,
)
from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn.exceptions import ApproximationWarning
from permlearn.models._ratings.stretch import find_stretch
from permlearn.rankings import Observations, SparseTable, count_rankers, effective_size

#: An item with this many comparisons is no longer shrunken.
ENOUGH = 30
#: The prior precision of a control of unit size, which only keeps its effect finite.
CONTROL_PRIOR = 1e-4
# For the intervals, a rarely seen item may lie at least this far from the field, as a variance.
_WIDE_FIELD = 12.0
# The share of the rows that shows ties to be real.
_MANY_TIES = 0.05
# The first side's advantage can be told apart if its standard error is below this.
_MOST_SIDE_ERROR = 0.5


class Estimates(NamedTuple):
    """For each parameter of the fit: the items, the controls, and Davidson's ``log delta``."""

    values: Array
    centres: Array  #: of the intervals, which assume less of a rarely seen item
    variances: Array
    freedom: Array  #: the degrees of freedom of each variance
    covariance: Array | None  #: for few enough items; its diagonal may be less than `variances`
    stretch: Array  #: for the items alone, as `find_stretch` gives it
    curvature: Array  #: the precision that each would have if the others were known


@dataclass(frozen=True, eq=False)
class League:
    """Rows in which every item is compared, and how they are to be read."""

    observed: Observations
    ties: str
    in_pairs: str | None  #: as in `Choices`
    controls: Array  #: a row for each entry, and a column of unit size for each control
    is_linked: bool  #: whether the likelihood has a finite maximum without any prior

    def start(self, near: Array | None = None) -> Inference:
        """The fit under no more prior than keeps it finite."""
        table = self.observed.table
        utility = Utility(ItemWorths(table.n_items), EntryEffects(self.controls))
        choices = Choices(table, utility, self.ties, in_pairs=self.in_pairs)
        precision = np.full(choices.n_parameters, CONTROL_PRIOR)
        precision[: table.n_items] = precision[utility.size :] = 0 if self.is_linked else WEAK_PRIOR
        fit = fit_choices(choices, self.observed.weights, Prior(precision, table.n_items), near)
        return Inference(fit, choices, self.observed)

    def settle_side(self) -> tuple["League", Inference]:
        """Keep the first control, which is the first side's advantage, only if it is needed.

        It is not if the results cannot tell it from the items or the other controls; nor if they
        show none, and the sides are so evenly dealt that it would change no rating.
        """
        found = self.start()
        side = self.observed.table.n_items
        column = found.column(side)
        point = found.fit.point
        error = np.sqrt(column[side])
        alone = 1 / (found.fit.sums.information.diagonal() + found.fit.prior.precision + 1e-300)
        overlaps = np.delete(column**2 / column[side] / alone, side)  # What it adds to a variance.
        is_idle = abs(point[side]) < 2 * error and overlaps.max() < 0.05
        if error <= _MOST_SIDE_ERROR and not is_idle:
            return self, found
        without = replace(self, controls=self.controls[:, 1:])
        return without, without.start(np.delete(point, side))

    def estimate(self, plain: Inference) -> Estimates:
        n_items = self.observed.table.n_items
        counts = count_evidence(self.observed)
        shown = loose = plain.fit
        if counts.min() < ENOUGH:
            # A rarely seen item is expected to be like the field, and one game can move it only so
            # far. Its interval assumes no such thing, since a newcomer may lie well outside.
            worths = plain.fit.point[:n_items]
            spread = np.cov(worths, aweights=counts / counts.max(), ddof=0) + 1e-6
            loose = self._shrink(plain, counts, max(spread, _WIDE_FIELD), plain.fit)
            # An item's lead over the mean is only (n - 1) / n of its lead over the others.
            variance = np.minimum(spread, counts.clip(1)) * (1 - 1 / n_items) ** 2
            shown = self._shrink(plain, counts, variance, loose)
        if not (shown.converged and loose.converged):
            warn("The ratings did not converge, and are only approximate.", ApproximationWarning)
        found = replace(plain, fit=loose)
        variances, freedom, covariance = self._find_errors(found)
        centres = _align(loose.point, shown.point, counts)
        stretch = find_stretch(found, centres[:n_items], variances[:n_items])
        curvature = loose.sums.information.diagonal() + loose.prior.precision
        return Estimates(shown.point, centres, variances, freedom, covariance, stretch, curvature)

    def _shrink(
        self, plain: Inference, counts: Array, variance: Array | float, near: ChoiceFit
    ) -> ChoiceFit:
        precision = plain.fit.prior.precision.copy()
        precision[: len(counts)] += (1 - counts / ENOUGH).clip(0) ** 2 / variance
        prior = Prior(precision, len(counts))
        return fit_choices(plain.choices, self.observed.weights, prior, near.point)

    def _find_errors(self, found: Inference) -> tuple[Array, Array, Array | None]:
        observed = self.observed
        table = self.observed.table
        are_games = observed.counts_voters and table.n_ranked.max() == 2
        variances, covariance = found.errors(sandwich=not are_games)
        information = found.fit.sums.information.diagonal()
        curvature = information + found.fit.prior.precision + 1e-300
        share = 1.0
        if self.ties == "half":
            share = _decisive_share(table, observed.weights, information[: table.n_items])
        if are_games:
            # The prior's part of a variance has nothing to do with draws.
            scale = 1 - (1 - share) * information / curvature
            if covariance is not None and share < 1:
                covariance *= np.sqrt(np.outer(scale, scale))
            return scale * variances, np.full(len(variances), np.inf), covariance
        # A fit to g units leaves them g - 1 degrees of freedom, so the sandwich lacks that share;
        # and it has nothing at all to say of an item that one unit alone has seen.
        n_units = np.full(len(variances), observed.n_units)
        n_units[: table.n_items] = count_units(observed).clip(1)
        lacking = np.maximum(variances / (n_units - 1).clip(1), share / curvature / n_units)
        return variances + lacking, (n_units - 1).clip(2), covariance


def _align(loose: Array, shown: Array, counts: Array) -> Array:
    """The loose fit, with the well-known items near where the shown one has them.

    Each has mean 0. Many weak items with few games stray far down in the loose one, which lifts all
    the others. Only the shift that a few true outliers could cause is left in.
    """
    n_items = len(counts)
    centres = loose.copy()
    moves = (loose - shown)[:n_items]
    shift = np.average(moves, weights=counts)
    allowed = 3 * np.abs(moves - shift).max() / n_items
    centres[:n_items] -= shift - np.clip(shift, -allowed, allowed)
    return centres


def count_evidence(observed: Observations) -> Array:
    """How many comparisons each item has had. A heavy respondent is still only one."""
    return count_units(replace(observed, groups=None))


def count_units(observed: Observations) -> Array:
    """For each item, how many units of equal size its rows are worth (Kish)."""
    table = observed.table
    weights = observed.weights
    if observed.counts_voters:
        return count_rankers(table, weights)
    if observed.groups is None:
        return count_rankers(table, weights) ** 2 / (count_rankers(table, weights**2) + 1e-300)
    counts = []
    shares = weights / weights.max()
    rows = table.entry_rows
    for groups in observed.groups.T:
        if table.tied_last.any():  # Such a row ranks every item.
            counts.append(np.full(table.n_items, effective_size(np.bincount(groups, shares))))
            continue
        shape = groups.max() + 1, table.n_items
        seen = sparse.csr_array((shares[rows], (groups[rows], table.indices)), shape)
        counts.append(seen.sum(axis=0) ** 2 / (seen.power(2).sum(axis=0) + 1e-300))
    return np.min(counts, axis=0)


def choose_pairs(observed: Observations, are_lists: bool | None) -> str | None:
    """Which pairs of the rows count as games; None to take the rows whole."""
    table = observed.table
    if table.n_ranked.max() == 2:
        return None
    # Short lists of many items would have far more pairs than entries. Nearly all of those set a
    # listed item against an unlisted one, where the Plackett-Luce odds are those of the pair.
    if table.tied_last.any() and 8 * len(table.indices) <= len(table) * table.n_items:
        return None
    return "lists" if are_top_lists(observed, are_lists) else "all"


def are_top_lists(observed: Observations, are_lists: bool | None) -> bool:
    """Whether a last tie only ends a list, or is real, as between two failures.

    If the data do not say, it is real where other rows tie items in places that no list would.
    """
    table = observed.table
    weights = observed.weights
    if are_lists is not None or table.n_ranked.max() == 2:
        return bool(are_lists)
    is_above = table.levels < table.n_levels[table.entry_rows]
    n_above = np.bincount(table.entry_rows, is_above, len(table))
    ties_elsewhere = (n_above >= table.n_levels) | ((table.n_levels == 1) & (table.n_ranked > 2))
    return bool(weights @ ties_elsewhere < _MANY_TIES * weights.sum())


def _decisive_share(table: SparseTable, weights: Array, information: Array) -> float:
    """The variance of the results, as a share of what it would be if there were no draws.

    A result of 1, 1/2 or 0 with mean p has the variance ``p (1 - p) - P(draw) / 4``. Eight decisive
    games are added, so that a few draws do not pass for certainty.
    """
    draws = weights[find_draws(table)].sum()
    variance = information.sum() / 2
    return float((max(variance - draws / 4, 0) + 2) / (variance + 2))
