"""Expectation-maximisation (EM) for a mixture with a given number of components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import clone

from permlearn._choice import find_draws
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint
from permlearn.models._base import Checked, ParametricModel
from permlearn.rankings import Rankings, SparseTable, centred_points

# Every start gets this many steps, and the best one goes on.
_TRIAL_STEPS = 12


@dataclass(eq=False)
class Run:
    """Where one run of EM stands. Its ``value`` is the mean log-likelihood."""

    components: list[ParametricModel]
    membership: Array
    shares: Array
    value: float = -np.inf
    n_iter: int = 0
    converged: bool = False

    def __len__(self) -> int:
        return len(self.components)


@dataclass(eq=False)
class EM:
    """The distinct rankings, the kind of component to fit to them, and the options of the fit."""

    model: ParametricModel
    table: Checked
    weights: Array
    n_init: int
    max_iter: int
    tol: float
    rng: np.random.Generator

    @cached_property
    def rows(self) -> Any:
        return self.model._encode(self.table)

    @cached_property
    def points(self) -> Any:
        return centred_points(self.table)

    def search(self, count: int) -> Run:
        """The best of several starts, continued to a local maximum."""
        starts = (self._start(self._seed(count)) for _ in range(self.n_init if count > 1 else 1))
        trials = (self._advance(run, min(_TRIAL_STEPS, self.max_iter)) for run in starts)
        return self._advance(max(trials, key=lambda run: run.value), self.max_iter)

    def refine(self, membership: Array) -> Run:
        """The local maximum that these memberships lead to."""
        return self._advance(self._start(membership), self.max_iter)

    def finish(self, run: Run) -> Run:
        """Fit each component in full, where the steps before only moved towards its fit."""
        self._step(run, final=True)
        return run

    def fit_draws(self, run: Run) -> None:
        """The steps leave the chance of a draw open. Settle it, and the likelihood with it."""
        if not find_draws(self.table).any():
            return
        for component, shares in zip(run.components, run.membership.T, strict=True):
            component._fit_draws(self.table, self.weights * (shares + 1e-12))
        total = logsumexp(log_joint(run.components, run.shares, self.table), axis=1)
        run.value = float(np.average(total, weights=self.weights))

    def bic(self, run: Run) -> float:
        n_parameters = len(run) * (run.components[0]._count_parameters() + 1) - 1
        n_voters = self.weights.sum()
        return float(n_parameters * np.log(n_voters) - 2 * n_voters * run.value)

    def _seed(self, count: int) -> Array:
        """Seed the clusters far apart, as k-means++ does, and lean each row towards the nearest."""
        points = self.points
        n_rows = len(self.table)
        squares = (points * points).sum(axis=1)
        distances = np.empty((n_rows, 0))
        for _ in range(count):
            chances = self.weights * (distances.min(axis=1) + 1e-9 if distances.size else 1)
            seed = self.rng.choice(n_rows, p=chances / chances.sum())
            overlap = points @ (np.eye(1, n_rows, seed)[0] @ points)
            distances = np.column_stack(
                [distances, (squares + squares[seed] - 2 * overlap).clip(0)]
            )
        return softmax(-2 * distances / (distances.std() + 1e-9), axis=1)

    def _start(self, membership: Array) -> Run:
        components = [clone(self.model) for _ in membership.T]
        for component in components:
            component._learn_items(self.table, directed=False)
        return Run(components, membership, np.full(len(components), 1 / len(components)))

    def _advance(self, run: Run, until: int) -> Run:
        while run.n_iter < until and not run.converged:
            before = run.value
            self._step(run)
            run.n_iter += 1
            run.converged = abs(run.value - before) <= self.tol * abs(run.value)
        return run

    def _step(self, run: Run, *, final: bool = False) -> None:
        checkpoint()
        votes = self.weights[:, None] * (run.membership + 1e-12)
        run.shares = votes.sum(axis=0) / votes.sum()
        for component, own in zip(run.components, np.ascontiguousarray(votes.T), strict=True):
            component._improve(self.rows, own, final=final)
        joint = log_joint(run.components, run.shares, self.rows)
        total = logsumexp(joint, axis=1)
        run.membership = np.exp(joint - total[:, None])
        run.value = float(np.average(total, weights=self.weights))


def log_joint(components: list[ParametricModel], shares: Array, table: Any) -> Array:
    # Encoding the rows once for all components is quicker, but hides which of them are games.
    has_games = isinstance(table, Rankings | SparseTable) and (table.n_ranked == 2).any()
    rows = table if has_games else components[0]._encode(table)
    return np.column_stack([part._log_probability(rows) for part in components]) + np.log(shares)
