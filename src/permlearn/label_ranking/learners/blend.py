"""A non-negative sum of learners, weighted by the loss of their held-out predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize, nnls

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import count_threads, map_threads
from permlearn.label_ranking.learners.base import Learner, Output
from permlearn.label_ranking.learners.list_loss import listwise_loss
from permlearn.label_ranking.learners.log_odds import PairSample, fit_slopes, slope_bounds
from permlearn.label_ranking.learners.task import Task

# How hard the weights are pulled to the prior, counted in rows that the best member gets wrong.
_SHRINKAGE = 12.0


@saved_as("part.Blend")
class Blend(Learner):
    """The members all have the same `output`. Those whose weight is 0 are dropped after the fit.

    The weights of target vectors add up to 1. Those of utilities are such that a difference of
    two utilities is the log-odds of their pair.
    """

    _state: dict[str, Any] = {"weights_": dict[str, float], "members_": dict[str, Learner]}

    def of(self, members: dict[str, Learner]) -> Self:
        self.members_ = members
        return self

    @property
    def output(self) -> Output:  # type: ignore[override]
        return next(iter(self.members_.values())).output

    @property
    def shares(self) -> dict[str, float]:
        """The weights, scaled to add up to 1."""
        total = sum(self.weights_.values())
        return {name: weight / total for name, weight in self.weights_.items()}

    def fit(self, task: Any, rng: np.random.Generator) -> Array:
        held_out = self._fit_members(task, rng)
        prior = np.array([member.prior_weight(task) for member in self.members_.values()])
        weights = self._weigh(held_out, task, prior, rng)
        self.weights_ = dict(zip(self.members_, weights.tolist(), strict=True))
        self.members_ = {name: m for name, m in self.members_.items() if self.weights_[name] > 0}
        return np.tensordot(weights, held_out, 1)

    def predictor(self) -> Callable[[Any], Array]:
        parts = [(self.weights_[name], m.predictor()) for name, m in self.members_.items()]

        def predict(inputs: Any) -> Array:
            total: Array = np.zeros(1)
            for weight, member in parts:
                total = total + np.float64(weight) * member(inputs)
            return total

        return predict

    def _weigh(
        self, held_out: list[Array], task: Any, prior: Array, rng: np.random.Generator
    ) -> Array:
        if task.n_checked == 0:
            return prior / prior.sum()
        if self.output == "utilities":
            return weigh_by_likelihood(held_out, task, prior, rng)
        return weigh_by_squared_error(held_out, task, prior)

    def _fit_members(self, task: Task, rng: np.random.Generator) -> list[Array]:
        jobs = list(zip(self.members_.values(), rng.spawn(len(self.members_)), strict=True))
        if self.output == "utilities":  # Each may hold large tables, so they take turns.
            return [member.fit(task, own) for member, own in jobs]
        # Side by side, a member that holds the GIL overlaps with one that does not.
        shared = replace(task, n_jobs=max(1, count_threads(task.n_jobs) // 2))
        return map_threads(lambda job: job[0].fit(shared, job[1]), jobs, task.n_jobs)

    def _check_state(self, lengths: Lengths) -> None:
        weighted = {name for name, weight in self.weights_.items() if 0 < weight < np.inf}
        require(weighted and weighted == set(self.members_), "weights_ do not match members_")
        require(len({m.output for m in self.members_.values()}) == 1, "members_ are of two kinds")


def weigh_by_squared_error(held_out: list[Array], task: Task, prior: Array) -> Array:
    """Non-negative least squares, with weights that add up to 1 and are pulled to the prior."""
    checked = task.means[: task.n_checked]
    root = np.sqrt(checked.weights)
    errors = np.array([(root * (part - checked.targets)).ravel() for part in held_out])
    products = errors @ errors.T
    products /= products.diagonal().min() + 1e-9 * products.diagonal().max() + 1e-300

    # An accurate member errs on few rows, and only those say anything about the weights.
    best = products.diagonal().argmin()
    by_unit = (errors[best] ** 2).reshape(len(checked), -1).sum(axis=1)
    if checked.groups is not None:
        by_unit = np.bincount(checked.groups, by_unit)
    n_effective = max(1.0, by_unit.sum() ** 2 / (by_unit @ by_unit + 1e-300))
    products += np.diag(_SHRINKAGE / n_effective / prior)

    # Minimising w' P w with sum(w) = 1 is, up to scale, minimising w' P w - 2 sum(w).
    factor = np.linalg.cholesky(products)
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(prior))))[0]
    weights[weights < 0.01 * weights.sum()] = 0
    return weights / weights.sum()


def weigh_by_likelihood(
    held_out: list[Array], task: Task, prior: Array, rng: np.random.Generator
) -> Array:
    """The weights under which the held-out pairs, or whole top-k lists, are the most likely."""
    lists = task.checked_lists
    utilities = np.array([part[lists.groups] for part in held_out], np.float32)
    pairs = PairSample.draw(lists.targets, lists.weights, rng)
    prior = prior / prior.sum()
    if len(prior) == 1 or lists.targets.tied_last.mean() <= 0.5:
        return fit_slopes(pairs, utilities, prior)

    # Few of a list's pairs are about its top, so the pairs only set the scale of these weights.
    loss = partial(listwise_loss, table=lists.targets, weights=lists.weights)
    weights = weigh_by_loss(utilities, loss, prior)
    return weights * fit_slopes(pairs, [np.tensordot(weights, utilities, 1)], np.ones(1))


def weigh_by_loss(
    utilities: Array,
    loss: Callable[[Array], tuple[float, Array]],
    prior: Array,
    precision: float = 1,
) -> Array:
    """The factors under which the members' utilities have the least loss, which gives its gradient.

    They have a normal prior at ``prior``, of the given precision.
    """

    def objective(weights: Array) -> tuple[float, Array]:
        value, gradient = loss(np.tensordot(weights.astype(utilities.dtype), utilities, 1))
        shift = weights - prior
        by_weight = np.tensordot(utilities, gradient, gradient.ndim)
        return value + precision * shift @ shift / 2, by_weight + precision * shift

    options = {"ftol": 1e-6, "maxiter": 20}
    return minimize(objective, prior, jac=True, bounds=slope_bounds(len(prior)), options=options).x
