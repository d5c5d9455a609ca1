"""A support vector machine for each pair of items.

Where few rows all but separate, the widest margin places a boundary better than a fit to every
row does, and the hinge loss keeps an odd row from bending it.
"""

import numpy as np
from sklearn.svm import SVC

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import checkpoint
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.log_odds import fit_logistic, slope_bounds
from permlearn.label_ranking.learners.scales import spread, squared_distances
from permlearn.label_ranking.learners.task import Task

# What medium effort affords: the pairs of a small task. At so many rows, a pair costs double.
_MOST_PAIRS = 40
_DOUBLING_ROWS = 300
# The rows nearly separate if at most this share of the held-out pairs fall on the wrong side.
_MOST_WRONG = 0.05
# Before any evidence, the log-odds of a pair at the edge of its margin.
_LOG_ODDS_A_MARGIN = 3.0


@saved_as("part.PairMachines")
class PairMachines(Learner):
    """The kernel is Gaussian and C is 1. Held-out rows set one scale for all pairs (Platt 1999).

    Where the rows do not nearly separate, the fit stops early and asks a blend for no weight.
    """

    _state = {"gamma_": float, "centres_": "f8 m D", "coef_": "f8 m T", "intercept_": "f8 T"}

    def cost(self, task: Task) -> float:
        # So few rows cannot show that they separate.
        if not task.has_pair_signs or task.is_tiny:
            return np.inf
        n_pairs = task.means.targets.shape[1]
        return n_pairs * (1 + (len(task) / _DOUBLING_ROWS) ** 2) / (_MOST_PAIRS * task.effort)

    def prior_weight(self, task: Task) -> float:
        return 1.0 if self.coef_.any() else 1e-9

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        means = task.means
        self.centres_ = means.X.astype(np.float64)
        self.gamma_ = 2 / spread(self.centres_)
        self.coef_ = np.zeros(means.targets.shape)
        self.intercept_ = np.zeros(means.targets.shape[1])
        gram = self._kernel(self.centres_)
        weights = np.broadcast_to(means.weights, means.targets.shape).astype(np.float64)
        margins = _hold_out(gram, task, weights)
        if margins is None:
            return np.zeros((task.n_checked, len(self.intercept_)))

        terms = _LOG_ODDS_A_MARGIN * margins.reshape(-1, 1)
        shares_ahead = (1 + means.targets[: len(margins)].ravel()) / 2
        evidence = weights[: len(margins)].ravel()
        slope = fit_logistic(terms, shares_ahead, evidence, np.ones(1), slope_bounds(1))[0]
        scale = _LOG_ODDS_A_MARGIN * slope / 2
        coef, intercept = fit_machines(gram, means.targets, weights)
        self.coef_ = scale * coef
        self.intercept_ = scale * intercept
        return np.tanh(scale * margins)

    def predict(self, inputs: Inputs) -> Array:
        return np.tanh(self._kernel(inputs.dense) @ self.coef_ + self.intercept_)

    def _kernel(self, X: Array) -> Array:
        return np.exp(-self.gamma_ * squared_distances(X, self.centres_))


def _hold_out(gram: Array, task: Task, weights: Array) -> Array | None:
    """Each fold's margins from the other folds, or None once too many have the wrong sign."""
    signs = task.means.targets
    margins = np.empty((task.n_checked, signs.shape[1]))
    allowance = _MOST_WRONG * weights[: len(margins)].sum()
    for fold in task.folds:
        outside = weights.copy()
        outside[fold] = 0
        coef, intercept = fit_machines(gram, signs, outside)
        margins[fold] = gram[fold] @ coef + intercept
        allowance -= (weights[fold] * (1 - np.sign(margins[fold]) * signs[fold]) / 2).sum()
        if allowance < 0:
            return None
    return margins


def fit_machines(gram: Array, signs: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's dual coefficients and intercept. A mean sign is shared by both sides."""
    coef = np.zeros(signs.shape)
    intercept = np.zeros(signs.shape[1])
    for pair in range(signs.shape[1]):
        checkpoint()
        by_side = weights[:, pair] * (1 + np.outer([-1, 1], signs[:, pair])) / 2
        sides, rows = np.nonzero(by_side > 1e-6)
        if len(np.unique(sides)) < 2:
            intercept[pair] = np.sign(by_side[1].sum() - by_side[0].sum())
            continue
        machine = SVC(kernel="precomputed", random_state=0)
        machine.fit(gram[np.ix_(rows, rows)], sides, by_side[sides, rows])
        coef[:, pair] = np.bincount(rows[machine.support_], machine.dual_coef_[0], len(gram))
        intercept[pair] = machine.intercept_[0]
    return coef, intercept
