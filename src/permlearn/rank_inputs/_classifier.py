"""The task of predicting a class: class weights, the log loss and calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_number, listing
from permlearn._runtime.state import Lengths, require
from permlearn.exceptions import InputError
from permlearn.rank_inputs._supervised import Supervised


class Classifier(ClassifierMixin, Supervised):
    """Outputs are log-odds: one column for two classes, and otherwise one a class."""

    class_weight: str | dict | None

    _state = {"classes_": "any c"}

    def decision_function(self, X: Table) -> Array:
        """Score each ranking for the classes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rows of the kind seen in `fit`. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            The log-odds of the second class or, with more than two, a score for each class.
        """
        outputs = self._evaluate(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, X: Table) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rows of the kind seen in `fit`. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of ``classes_``.
        """
        outputs = self._evaluate(X)
        return expit(outputs * [-1, 1]) if outputs.shape[1] == 1 else softmax(outputs, axis=1)

    def predict(self, X: Table) -> Array:
        """Predict a class for each ranking.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rows of the kind seen in `fit`. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows,)
            The most probable class.
        """
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1]

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Measure how well the predictions agree with the true classes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n), or RankingData
            Rankings of the items seen in `fit`. A `permlearn.io.RankingData` brings its weights.
        y : array-like of shape (rows,), or str
            The true classes, or the name of their column in the data.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row.

        Returns
        -------
        float
            The accuracy.
        """
        return super().score(*self._rows_to_score(X, y, sample_weight))

    def _encode(self, y: Array, weights: Array) -> Array:
        check_classification_targets(y)
        self.classes_ = np.unique(y[weights > 0])
        if len(self.classes_) < 2:
            raise InputError(f"y holds one class, {self.classes_[0]}.", "Give rows of two or more.")
        return (y[:, None] == self.classes_[int(len(self.classes_) == 2) :]).astype(np.float64)

    def _weigh_classes(self, targets: Array, weights: Array) -> Array:
        """The factor of each class."""
        given = self.class_weight
        classes = self.classes_.tolist()
        if given is None:
            return np.ones(len(classes))
        if isinstance(given, Mapping):
            if unknown := [label for label in given if label not in classes]:
                fault = f" names {listing(unknown)}, but the classes are {listing(classes)}."
                raise InputError(option("class_weight", text="class_weight") + fault)
            factors = [given.get(label, 1) for label in classes]
            return np.array([check_number("class_weight", one, strict=True) for one in factors])
        check_choice("class_weight", given, ("balanced",))
        totals = weights @ each_class(targets)
        return totals.mean() / totals

    def _class_factors(self, targets: Array, weights: Array) -> Array:
        factors = self._weigh_classes(targets, weights)
        return np.where(weights > 0, each_class(targets) @ factors, 1)

    def _class_tilt(self, targets: Array, weights: Array) -> Array:
        logs = np.log(self._weigh_classes(targets, weights))
        return np.diff(logs) if len(logs) == 2 else logs - logs.mean()

    def _calibrate(
        self, held_out: Array, data: Rows, least_slope: float = 1.0, n_copies: int = 1
    ) -> tuple[float, Array]:
        """Platt's scaling, where each row is held out so many times.

        A slope of at least a linear model's own keeps few rows from flattening a real signal.
        """
        centre = held_out.mean(axis=0)
        spread = float(held_out.std()) + 1e-3
        scores = (held_out - centre) / spread
        strength = 0.1 * n_copies / len(held_out)

        def objective(point: Array) -> tuple[float, Array]:
            loss, slopes = self._loss(point[0] * scores + point[1:], data)
            gradient = np.append((slopes * scores).sum(), slopes.sum(axis=0))
            return loss + strength * float(point @ point) / 2, gradient + strength * point

        bounds = [(least_slope * spread, None)] + [(None, None)] * len(centre)
        point = minimize(objective, np.ones(len(bounds)), jac=True, bounds=bounds).x
        return float(point[0] / spread), point[1:] - point[0] * centre / spread

    def _to_means(self, outputs: Array) -> Array:
        return expit(outputs) if outputs.shape[1] == 1 else softmax(outputs, axis=1)

    def _to_outputs(self, means: Array) -> Array:
        means = means.clip(1e-12, 1 - 1e-12)
        logs = np.log(means)
        return logit(means) if means.shape[1] == 1 else logs - logs.mean(axis=1, keepdims=True)

    def _loss(self, outputs: Array, data: Rows) -> tuple[float, Array]:
        shares = (data.weights / data.weights.sum())[:, None]
        if outputs.shape[1] == 1:
            losses = np.logaddexp(0, outputs) - data.targets * outputs
            chances = expit(outputs)
        else:
            logs = log_softmax(outputs, axis=1)
            losses = -data.targets * logs
            chances = np.exp(logs)
        return float((shares * losses).sum()), shares * (chances - data.targets)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # The test data's signal is not in each row's order.
        return tags

    def _state_lengths(self) -> Lengths:
        require(len(self.classes_) > 1, "classes_ is too short")
        return {"o": len(self.classes_) if len(self.classes_) > 2 else 1}


def each_class(targets: Array) -> Array:
    """A classifier's targets with a column for every class, even where there are two."""
    return np.hstack([1 - targets, targets]) if targets.shape[1] == 1 else targets
