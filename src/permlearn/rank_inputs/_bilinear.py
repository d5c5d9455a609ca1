"""Models ``b + ⟨B, features(σ, U)⟩`` that are linear in item weights B and in position weights U.

The objective is the mean loss plus ``alpha · ‖B‖² · mean(U²) / 2``. Only the product has a scale,
so U is kept at a mean square of 1. With either factor fixed the problem is convex.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import spsolve

from permlearn._learning.rows import Rows, make_folds
from permlearn._runtime.arrays import Array, Seed
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, warn
from permlearn._runtime.threads import checkpoint, map_threads
from permlearn.exceptions import ApproximationWarning
from permlearn.rank_inputs._supervised import Supervised
from permlearn.rankings import Rankings

#: A function's value and gradient.
Objective = Callable[[Array], tuple[float, Array]]

# Cross-validation follows each penalty for this many alternations, of this many steps each.
_TRIAL_ROUNDS = 5
_TRIAL_STEPS = 25


class Factors(NamedTuple):
    B: Array  #: (item features, outputs)
    U: Array  #: (position features,)
    intercept: Array
    history: tuple[float, ...]


class _Centred(NamedTuple):
    features: Array
    centre: Array
    variance: float


class Bilinear(Supervised):
    """A subclass says what the features of each factor are, given the other."""

    alpha: float | None
    max_iter: int
    tol: float
    random_state: Seed

    _state = {"alpha_": float, "n_iter_": int, "objective_history_": "f8? h"}

    def _start(self, data: Rows) -> Array:
        """The first U."""
        raise NotImplementedError

    def _item_features(self, table: Rankings, U: Array) -> Array:
        raise NotImplementedError

    def _position_basis(self, data: Rows) -> sparse.csc_array:
        """Columns that span every U."""
        raise NotImplementedError

    def _position_features(self, table: Rankings, B: Array, basis: sparse.csc_array) -> Array:
        """For the item weights of one output, a feature for each column of the basis."""
        raise NotImplementedError

    def _tunes_itself(self) -> bool:
        return self.alpha is None

    def _alternates(self) -> bool:
        return True

    def _minimise_positions(self, objective: Objective, start: Array, n_steps: int) -> Array:
        return quasi_newton(objective, start, n_steps)[0]

    def _fit_factors(self, data: Rows) -> Factors:
        max_iter = check_count("max_iter", self.max_iter)
        tol = check_number("tol", self.tol)
        shape = (len(data), self._cost_of_row(), data.targets.shape[1] + 1)
        check_array_size(shape, "The features", "Use fewer rows, or RankingClassifier.")
        if self.alpha is None:
            self.alpha_, n_rounds = self._cross_validate(data)
        else:
            self.alpha_ = check_number("alpha", self.alpha, strict=True)
            n_rounds = None
        for done, factors in enumerate(self._alternate(data, self._start(data), self.alpha_, 200)):
            self.n_iter_ = max(done, 1)
            history = factors.history
            if done == n_rounds or (done and history[-3] - history[-1] <= tol * history[-1]):
                break
            if done == max_iter:
                message = f"{type(self).__name__} did not converge in {done} rounds. Raise "
                warn(message + option("max_iter", text="max_iter") + ".", ApproximationWarning)
                break
        self.objective_history_ = np.array(history)
        self.intercept_ = factors.intercept
        return factors

    def _cross_validate(self, data: Rows) -> tuple[float, int | None]:
        """The penalty, and the number of rounds if more of them did worse on held-out rows."""
        sample = data.sample(max(1000, 2**23 // self._cost_of_row()))
        n_rows = len(sample.X)
        features = self._item_features(sample.X[:500], self._start(sample))
        variance = features.var(axis=0).sum() or 1.0
        if n_rows < 6:
            return variance / 10, None
        tasks = []
        for fold in make_folds(n_rows, 3, sample.groups):
            train = sample[np.setdiff1d(np.arange(n_rows), fold)]
            tasks.append((train, self._start(train), sample[fold]))
        # Fits of B alone are cheap, and show how far down the penalties are worth alternating.
        alphas = variance * 4.0 ** np.arange(-1, -13, -1)
        paths = [self._try_items(alphas, task) for task in tasks]
        first = _descend(np.sum(map_threads(next, paths), axis=0) for _ in alphas)[0]
        alphas = alphas[max(first - 1, 0) :]
        trials = (np.sum(map_threads(partial(self._try, at), tasks), axis=0) for at in alphas)
        best, losses = _descend(trials)
        alpha = alphas[best]
        n_rounds = int(losses.argmin()) + 1
        alpha *= (n_rows / len(data)) ** 0.5
        return float(alpha), n_rounds if n_rounds < _TRIAL_ROUNDS else None

    def _try_items(self, alphas: Array, task: tuple[Rows, Array, Rows]) -> Iterator[list[float]]:
        """The held-out loss for each penalty in turn, with U left at its start."""
        train, start, test = task
        features = _centred(self._item_features(train.X, start))
        held = self._item_features(test.X, start)
        factors = self._blank(train, start)
        for alpha in alphas:
            factors = self._fit_items(train, features, factors, alpha, _TRIAL_STEPS)
            yield [self._loss(held @ factors.B + factors.intercept, test)[0]]

    def _try(self, alpha: float, task: tuple[Rows, Array, Rows]) -> list[float]:
        """The held-out loss after each round."""
        train, start, test = task
        rounds = self._alternate(train, start, alpha, _TRIAL_STEPS)
        rounds = islice(rounds, self._alternates(), _TRIAL_ROUNDS + 1)
        outputs = (self._item_features(test.X, f.U) @ f.B + f.intercept for f in rounds)
        return [self._loss(output, test)[0] for output in outputs]

    def _alternate(self, data: Rows, U: Array, alpha: float, n_steps: int) -> Iterator[Factors]:
        """Fit B, and then U and B in turn. Every step starts where the last one ended."""
        factors = self._blank(data, U)
        while True:
            features = _centred(self._item_features(data.X, factors.U))
            factors = self._fit_items(data, features, factors, alpha, n_steps)
            del features
            yield factors
            if not self._alternates():
                return
            factors = self._fit_positions(data, factors, alpha, n_steps)

    def _blank(self, data: Rows, U: Array) -> Factors:
        n_outputs = data.targets.shape[1]
        return Factors(np.zeros((self._cost_of_row(), n_outputs)), U, np.zeros(n_outputs), ())

    def _fit_items(
        self, data: Rows, centred: _Centred, old: Factors, alpha: float, n_steps: int
    ) -> Factors:
        features, centre, variance = centred
        # Rescaled so that the intercept has about the curvature of the weights.
        unit = (variance + 4 * alpha) ** 0.5

        def objective(flat: Array) -> tuple[float, Array]:
            point = flat.reshape(len(centre) + 1, -1)
            loss, slopes = self._loss(features @ point[:-1] + unit * point[-1], data)
            gradient = np.vstack(
                [features.T @ slopes + alpha * point[:-1], unit * slopes.sum(axis=0)]
            )
            return loss + alpha * (point[:-1] ** 2).sum() / 2, gradient.ravel()

        start = np.vstack([old.B, (old.intercept + centre @ old.B) / unit])
        found, value = quasi_newton(objective, start.ravel(), n_steps)
        B, shift = np.split(found.reshape(start.shape), [-1])
        return Factors(B, old.U, unit * shift[0] - centre @ B, (*old.history, value))

    def _fit_positions(self, data: Rows, old: Factors, alpha: float, n_steps: int) -> Factors:
        basis = self._position_basis(data)
        overlaps = (basis.T @ basis).tocsc()
        start = np.atleast_1d(spsolve(overlaps, basis.T @ old.U))
        features = [self._position_features(data.X, B, basis) for B in old.B.T]
        centres = np.array([part.mean(axis=0) for part in features])
        for part, centre in zip(features, centres, strict=True):
            part -= centre
        offset = old.intercept + centres @ start
        strength = alpha * (old.B**2).sum() / len(old.U)

        def objective(point: Array) -> tuple[float, Array]:
            outputs = np.column_stack([part @ point for part in features]) + offset
            loss, slopes = self._loss(outputs, data)
            gradient = sum(slope @ part for slope, part in zip(slopes.T, features, strict=True))
            shrinkage = strength * (overlaps @ point)
            return loss + point @ shrinkage / 2, gradient + shrinkage

        found = self._minimise_positions(objective, start, n_steps)
        found = found if found.any() else start
        U = basis @ found
        scale = np.sqrt(np.mean(U**2))
        history = (*old.history, objective(found)[0])
        return Factors(old.B * scale, U / scale, offset - centres @ found, history)


def _centred(features: Array) -> _Centred:
    centre = features.mean(axis=0)
    features -= centre
    return _Centred(features, centre, np.vdot(features, features) / features.size)


def _descend(trials: Iterable[Array]) -> tuple[int, Array]:
    """The number of the trial with the least loss, and its losses. Two misses end the search."""
    seen: list[Array] = []
    least = np.inf
    misses = 0
    for losses in trials:
        seen.append(losses)
        misses = 0 if losses.min() < 0.998 * least - 1e-4 else misses + 1
        least = min(least, losses.min())
        if misses == 2:
            break
    best = int(np.argmin(np.min(seen, axis=1)))
    return best, seen[best]


def quasi_newton(objective: Objective, start: Array, n_steps: int) -> tuple[Array, float]:
    options = {"maxiter": n_steps, "ftol": 1e-8, "gtol": 1e-10}
    found = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        options=options,
        callback=lambda _: checkpoint(),
    )
    return found.x, found.fun
