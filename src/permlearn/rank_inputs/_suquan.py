"""Supervised quantile normalisation (Le Morvan and Vert 2017)."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from permlearn._runtime.arrays import Array, Seed, Table
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint
from permlearn.rank_inputs._bilinear import Bilinear, Objective
from permlearn.rank_inputs._supervised import Classifier, Examples, Regressor
from permlearn.rankings._table import Rankings


class _Suquan(OneToOneFeatureMixin, TransformerMixin, Bilinear):
    def __init__(
        self,
        monotone: bool = False,
        *,
        alpha: float | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = 0,
    ) -> None:
        self.monotone = monotone
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def transform(self, X: Table) -> Array:
        """Replace each rank by its learned quantile; a tie gets the mean of those it covers."""
        return self._item_features(self._check_rows(X), self.quantiles_)

    def _learn(self, data: Examples) -> None:
        factors = self._fit_factors(data)
        self.quantiles_ = factors.U
        self.item_weights_ = factors.B[:, 0] if factors.B.shape[1] == 1 else factors.B.T

    def _outputs(self, table: Rankings) -> Array:
        weights = np.atleast_2d(self.item_weights_).T
        return self._item_features(table, self.quantiles_) @ weights + self.intercept_

    def _cost_of_row(self) -> int:
        return self.n_features_in_

    def _start(self, data: Examples) -> Array:
        quantiles = -ndtri((np.arange(data.table.n_items) + 0.5) / data.table.n_items)
        return quantiles / quantiles.std()

    def _item_features(self, table: Rankings, U: Array) -> Array:
        return _carry(U.copy(), table.spans.order, table.spans.size, True)

    def _position_features(self, table: Rankings, B: Array) -> Array:
        return _carry(B.copy(), table.spans.order, table.spans.size, False)

    def _minimise_positions(self, objective: Objective, start: Array, n_steps: int) -> Array:
        solve: Any = _descend_monotone if self.monotone else super()._minimise_positions
        return solve(objective, start, n_steps)


@jit
def _carry(values: Array, order: Array, size: Array, to_items: bool) -> Array:
    """Carry one value a position to the items of each row, or the reverse, averaging over ties."""
    features = np.empty(order.shape)
    for row in range(len(order)):
        first = 0
        while first < order.shape[1]:
            stop, total = first + size[row, order[row, first]], 0.0
            for position in range(first, stop):
                total += values[position if to_items else order[row, position]]
            for position in range(first, stop):
                features[row, order[row, position] if to_items else position] = total / (
                    stop - first
                )
            first = stop
    return features


def _descend_monotone(objective: Objective, start: Array, n_steps: int) -> Array:
    """Accelerated projected gradient over falling sequences. Unhelpful steps are undone."""
    best, (least, gradient) = start, objective(start)
    rate = 10 * np.linalg.norm(start) / (np.linalg.norm(gradient) + 1e-30)
    point, value, streak = best, least, 0
    for _ in range(n_steps):
        checkpoint()
        for _ in range(60):
            trial = isotonic_regression(point - rate * gradient, increasing=False).x
            step, reached = trial - point, objective(trial)[0]
            if reached <= value + gradient @ step + step @ step / (2 * rate):
                break
            rate /= 2
        if reached < least * (1 - 1e-8):
            point, streak = trial + streak / (streak + 3) * (trial - best), streak + 1
            best, least = trial, reached
        elif streak == 0:
            break
        else:
            point, streak = best, 0
        value, gradient = objective(point)
    return best


class SuquanClassifier(Classifier, _Suquan):
    """``f(σ) = b + Σ beta[i] · w[σ(i)]``: a logistic model after a learned quantile normalisation.

    It starts from normal quantiles. Time and memory grow as rows × n, so it suits expression
    profiles of many thousand genes; rank those with `from_scores`. Ties are averaged; unranked
    items are refused.

    Parameters
    ----------
    monotone : bool
        Keep the quantiles falling from the best position to the worst.
    alpha, max_iter, tol, random_state
        As in `WeightedKendallClassifier`.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n,)
        w, best position first, with a mean square of 1.
    item_weights_ : ndarray of shape (n,), or (classes, n) for more than two
        beta.
    objective_history_, alpha_, n_iter_, classes_, item_names_
        As in `WeightedKendallClassifier`.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> model = SuquanClassifier(monotone=True).fit(ranks, ranks[:, 0] <= 2)
    >>> int(np.diff(model.quantiles_).argmin()) + 1  # The step comes after position 2.
    2
    """


class SuquanRegressor(Regressor, _Suquan):
    """The model of `SuquanClassifier` under squared error, with the same parameters.

    ``item_weights_`` is in standard deviations of the target.

    Examples
    --------
    >>> ranks = np.random.default_rng(0).random((300, 5)).argsort(axis=1) + 1
    >>> y = 1 / ranks[:, 0] - 2 / ranks[:, 1]
    >>> SuquanRegressor().fit(ranks, y).score(ranks, y) > 0.99
    True
    """
