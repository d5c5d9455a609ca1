"""Four views of measured costs, and how their predictions are mixed.

Expected raw costs rank the items by regret, and so do pairs weighted by their stakes, but a few
large costs can drown the rest. Logged and ranked costs are steadier, and biased. Which matters
more is left to the held-out regret.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import rankdata

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.forest import Forest
from permlearn.label_ranking.learners.task import Task
from permlearn.rankings import pair_matrices

#: One regressor learns the first three together, and `CostWeightedPairs` the last.
VIEWS = ("raw", "logged", "ranked", "pairs")
# A view whose regret is this many standard errors above the least gets 61% of the weight of that.
_TOLERANCE = 1.5


def make_views(costs: Array, weights: Array) -> Array:
    """Raw, logged and ranked costs side by side, each relative to its row and of unit spread."""
    known = ~np.isnan(costs)
    known &= ((weights > 0) & (known.sum(axis=1) > 1))[:, None]
    cells = weights[:, None] * known
    costs = np.where(known, costs, np.nan)
    costs = costs / (np.nanmax(np.abs(costs)) or 1)
    small = 1.0
    sized = known & (costs != 0)
    if sized.any():
        small = np.quantile(np.abs(costs[sized]), 0.05, weights=cells[sized], method="inverted_cdf")
    logged = np.arcsinh(costs / small)  # A logarithm that takes zero and negative costs too.
    ranked = rankdata(costs, axis=1, nan_policy="omit") / (1 + known.sum(axis=1, keepdims=True))
    views = [_remove_row_levels(view, cells) for view in (costs, logged, ranked)]
    return np.hstack(
        [view / (_mean(view**2, cells).item() ** 0.5 or 1) for view in views], dtype="f4"
    )


def _mean(values: Array, cells: Array, axis: int | None = None) -> Array:
    totals = np.nansum(cells * values, axis, keepdims=True)
    return totals / np.maximum(cells.sum(axis, keepdims=True), 1e-300)


def _remove_row_levels(values: Array, cells: Array) -> Array:
    """With holes, item and row means are fitted in turn, so that no level depends on the holes."""
    relative = values - _mean(values, cells, 1)
    if cells[cells.any(axis=1)].all():
        return relative
    for _ in range(20):
        relative = values - _mean(values - _mean(relative, cells, 0), cells, 1)
    return relative


@saved_as("part.CostWeightedPairs")
class CostWeightedPairs(Learner):
    """A forest votes on each pair, and a row counts by what the wrong choice would cost there."""

    _state = {"n_items_": int, "forest_": Forest}
    _own_axes = ("T",)

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.n_items_ = task.n_items
        means = task.means
        weights = np.broadcast_to(means.weights, means.targets.shape)
        i, j = np.triu_indices(self.n_items_, 1)  # Among the raw costs, which come first.
        excess = means.targets[:, i] - means.targets[:, j]
        stakes = (np.abs(excess) + 1e-6) * np.minimum(weights[:, i], weights[:, j])
        pairs = replace(means, targets=np.sign(excess, order="C"), weights=stakes.copy(order="C"))
        self.forest_ = Forest()
        return self._count_losses(self.forest_.fit(replace(task, means=pairs), rng))

    def predict(self, inputs: Inputs) -> Array:
        return self._count_losses(self.forest_.predict(inputs))

    def _count_losses(self, signs: Array) -> Array:
        return pair_matrices(signs, self.n_items_).sum(axis=2)

    def _state_lengths(self) -> Lengths:
        return {"N": self.n_items_, "T": self.n_items_ * (self.n_items_ - 1) // 2}


@saved_as("part.MixedViews")
class MixedViews(Learner):
    """A utility for each item: the sum of the views' predictions, each times its factor."""

    output = "utilities"
    _state = {"regressors_": list[Learner], "factors_": "f8 v"}

    def keep(self, regressors: list[Learner], factors: Array) -> Self:
        self.regressors_ = regressors
        self.factors_ = factors
        return self

    def predictor(self) -> Callable[[Inputs], Array]:
        parts = [regressor.predictor() for regressor in self.regressors_]
        return lambda inputs: mix(np.hstack([predict(inputs) for predict in parts]), self.factors_)


def mix(predictions: Array, factors: Array) -> Array:
    return factors @ predictions.reshape(len(predictions), len(factors), -1)


def weigh_views(
    held_out: Array, targets: Array, weights: Array, units: Array | None
) -> tuple[Array, Array]:
    """Each view's share; and its factor, such that differences of utility are log-odds.

    The view of least regret is often just the luckiest, so every view that is not clearly worse
    keeps a share. ``units`` labels the independent sets of rows; if None, weights count voters.
    """
    n_items = targets.shape[1] // 3
    weights = np.broadcast_to(weights, targets.shape)[:, :n_items].astype(np.float64)
    row_weights = weights.max(axis=1)
    costs = targets[:, :n_items].astype(np.float64)
    views = held_out.reshape(len(costs), -1, n_items).astype(np.float64)

    # What each view's first picks cost, beyond those of the view with the least regret.
    picks = np.where(weights[:, None] > 0, views, np.inf).argmin(axis=2)
    paid = np.take_along_axis(costs, picks, axis=1)
    excess = paid - paid[:, [np.argmin(row_weights @ paid)]]
    if units is None:
        variances = row_weights @ excess**2
    else:
        variances = np.array([(np.bincount(units, row_weights * e) ** 2).sum() for e in excess.T])
    shares = np.exp(-((row_weights @ excess) ** 2) / (variances + 1e-12) / (2 * _TOLERANCE**2))
    shares /= shares.sum()

    # Views of equal share get an equal say, whatever the spread of their predictions.
    spreads = np.sqrt(np.average(views.var(axis=2), axis=0, weights=row_weights))
    factors = -shares / np.maximum(spreads, 1e-9)
    return shares, factors * _fit_slope(mix(views, factors), costs, weights)


def _fit_slope(utilities: Array, costs: Array, weights: Array) -> float:
    """The log-odds of the lower cost for a unit of utility, from some of each row's pairs."""
    n_items = costs.shape[1]
    i = np.repeat(np.arange(n_items), min(n_items - 1, 5))
    j = (i + 1 + np.arange(len(i)) % (n_items - 1)) % n_items
    signs = np.sign(costs[:, j] - costs[:, i])
    leads = signs * (utilities[:, i] - utilities[:, j])
    counts = np.abs(signs) * np.minimum(weights[:, i], weights[:, j]) / len(i)

    def loss(log_slope: float) -> float:
        slope = np.exp(log_slope)
        return float((counts * np.logaddexp(0, -slope * leads)).sum() + slope**2 / 50)

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 5), method="bounded").x))
