"""The task of predicting a number: a standardised target and the squared loss."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.state import Lengths
from permlearn.exceptions import InputError
from permlearn.rank_inputs._supervised import Supervised


class Regressor(RegressorMixin, Supervised):
    """Outputs are the target, standardised."""

    _state = {"target_mean_": float, "target_scale_": float}

    def predict(self, X: Table) -> Array:
        """Predict a number for each ranking.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rows of the kind seen in `fit`. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows,)
            The expected target.
        """
        return self._evaluate(X)[:, 0] * self.target_scale_ + self.target_mean_

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Measure how well the predictions agree with the true numbers.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n), or RankingData
            Rankings of the items seen in `fit`. A `permlearn.io.RankingData` brings its weights.
        y : array-like of shape (rows,), or str
            The true numbers, or the name of their column in the data.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row.

        Returns
        -------
        float
            The coefficient of determination, R².
        """
        return super().score(*self._rows_to_score(X, y, sample_weight))

    def _encode(self, y: Array, weights: Array) -> Array:
        try:
            y = y.astype(np.float64)
        except ValueError as error:
            raise InputError(
                f"y must hold numbers ({error}).", "For labels use a classifier."
            ) from None
        self.target_mean_ = float(np.average(y, weights=weights))
        self.target_scale_ = float(np.average((y - self.target_mean_) ** 2, weights=weights)) ** 0.5
        return (y - self.target_mean_)[:, None] / (self.target_scale_ or 1)

    def _loss(self, outputs: Array, data: Rows) -> tuple[float, Array]:
        slopes = (data.weights / data.weights.sum())[:, None] * (outputs - data.targets)
        return float((slopes * (outputs - data.targets)).sum() / 2), slopes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def _state_lengths(self) -> Lengths:
        return {"o": 1}
