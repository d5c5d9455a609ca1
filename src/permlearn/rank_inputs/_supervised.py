"""The two tasks, apart from any model: reading the target, the loss, and the answers."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from permlearn._learning.estimator import RankingsInput
from permlearn._learning.repeats import SeenInputs, shrink_repeats
from permlearn._learning.rows import Rows, for_tuning, merge_equal
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.state import Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import InputError
from permlearn.rankings import (
    RankingData,
    Rankings,
    choose_column,
    find_missing,
    observe,
    settle_gaps,
)

#: The most rankings on which a fit is tested.
MOST_CHECKED = 10_000
# The model stands alone unless repeats move its predictions by this mean square,
_LEAST_GAIN = 1e-3
# and by more than chance would. Evidence is about twice a squared z-score.
_LEAST_EVIDENCE = 16


class Supervised(RankingsInput):
    """Combine a subclass that has a model (`_learn`, `_outputs`) with one that has a task."""

    random_state: Seed
    weight_kind: str | None

    _state = {"intercept_": "f8 o", "seen_": (SeenInputs, None)}
    __metadata_request__fit = {"groups": True}

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn to predict y from the rankings X.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n), or RankingData
            Rankings, with one column for each item and 1 for the best. What
            `permlearn.read_rankings` returns brings its weights, groups and time with it.
        y : array-like of shape (rows,), or str
            The class or the number to predict for each row, or the name of a column of the data.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row. Counts are the same as repeated rows; see ``weight_kind``.
        groups : array-like of shape (rows,), optional
            A label that related rows share, such as the samples of one patient. Tuning and
            calibration hold out each group whole, so they aim at groups that were never seen.
        time : array-like of shape (rows,), optional
            When each row happened. If the rankings drift, whole periods are held out instead.

        Returns
        -------
        self
            The fitted estimator.
        """
        source = X if isinstance(X, RankingData) else None
        y = y if source is None else choose_column(source, y, None)
        table = self._learn_items(settle_gaps(X), directed=self._is_directed())
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        if len(y) != len(table):
            raise InputError(
                f"X has {len(table)} rankings but y has {len(y)} values.", "Give one each."
            )
        if (missing := find_missing(y)).any():
            row = int(np.argmax(missing))
            raise InputError(
                f"y is {y[row]} in row {row}: NaN or infinite.", "Drop the row or fill it in."
            )
        options = {"weight_kind": self.weight_kind, "groups": groups, "time": time}
        observed = observe(table, sample_weight, **options, data=source)
        self._refuse(observed.used().table)
        weights, groups = for_tuning(observed)
        targets = self._encode(y, weights)
        if table.n_items < 2:
            raise InputError("X has 1 feature(s), and a ranking needs at least two items.")
        rng = make_generator(self.random_state)
        first, summing = merge_equal(table.levels, weights, rng, groups)
        totals = summing.sum(axis=1)
        means = summing @ targets / totals[:, None]
        own_groups = None if groups is None else groups[first]
        data = Rows(table[first], means, totals / totals.mean(), own_groups)
        with serial_blas():
            self._learn(data)
        self.seen_: SeenInputs | None = None
        has_repeats = len(first) < summing.nnz or weights.max() > 1
        if has_repeats and groups is None and self._tunes_itself():
            self._learn_repeats(data, summing, weights, targets)
        return self

    def _learn_repeats(
        self, data: Rows, summing: sparse.csr_array, weights: Array, targets: Array
    ) -> None:
        """Move each seen ranking's prediction towards the mean of its own voters.

        The model was tuned on whole rankings held out, so it has smoothed away what no other
        ranking shares. Its fit has seen each voter, so the amount errs on the side of the model.
        """

        def predict(rows: slice | Array) -> Array:
            return self._to_means(self._predict_outputs(data.X[rows]))

        fitted = predict(slice(MOST_CHECKED))
        if (repeats := shrink_repeats(summing, weights, targets, fitted, predict)) is None:
            return
        moves = ((repeats.means[: len(fitted)] - fitted) ** 2).mean(axis=1)
        gain = np.average(moves, weights=data.weights[: len(fitted)])
        noise = np.average((repeats.held_out - repeats.targets) ** 2, weights=repeats.weights)
        evidence = gain * repeats.weights[:, 0].sum()
        if gain * fitted.shape[1] > _LEAST_GAIN and evidence > _LEAST_EVIDENCE * (gain + noise):
            outputs = self._to_outputs(repeats.means)
            self.seen_ = SeenInputs().keep(data.X.levels[repeats.inputs], outputs)

    def _check_rows(self, X: Table) -> Rankings:
        check_is_fitted(self)
        table = self._match_items(X, directed=self._is_directed())
        if (is_empty := table.n_ranked == 0).any():
            raise InputError(
                f"Row {is_empty.argmax()} ranks none of the model's items, so there is nothing "
                "to predict from.",
                "Leave it out, or check that its items are named as in training.",
            )
        self._refuse(table)
        return table

    def _rows_to_score(self, X: Table, y: Any, sample_weight: Any) -> tuple[Table, Any, Any]:
        """Of a `RankingData`, the rows that rank something, with their weights."""
        if not isinstance(X, RankingData):
            return X, y, sample_weight
        observed = observe(X, sample_weight, weight_kind="count", groups=False, time=False).used()
        targets = column_or_1d(choose_column(X, y, None))[observed.rows]
        return observed.table, targets, observed.weights

    def _evaluate(self, X: Table) -> Array:
        table = self._check_rows(X)
        outputs = self._predict_outputs(table)
        return self.seen_.overwrite(table.levels, outputs) if self.seen_ else outputs

    def _predict_outputs(self, table: Rankings) -> Array:
        parts = blocks(len(table), 2**21 / self._cost_of_row())
        with serial_blas():
            return np.concatenate(map_threads(lambda rows: self._outputs(table[rows]), parts))

    def _tunes_itself(self) -> bool:
        return True

    def _to_means(self, outputs: Array) -> Array:
        """The expected targets."""
        return outputs

    def _to_outputs(self, means: Array) -> Array:
        return means

    def _is_directed(self) -> bool:
        return True

    def _refuse(self, table: Rankings) -> None:
        table.refuse_gaps(type(self).__name__, "RankingClassifier and RankingRegressor take gaps.")

    def _encode(self, y: Array, weights: Array) -> Array:
        raise NotImplementedError

    def _loss(self, outputs: Array, data: Rows) -> tuple[float, Array]:
        """The weighted mean loss, and its gradient in the outputs."""
        raise NotImplementedError

    def _learn(self, data: Rows) -> None:
        raise NotImplementedError

    def _outputs(self, table: Rankings) -> Array:
        raise NotImplementedError

    def _cost_of_row(self) -> int:
        """How many numbers predicting one row holds at once."""
        raise NotImplementedError

    def _check_state(self, lengths: Lengths) -> None:
        outputs = self._evaluate(np.arange(1, lengths["N"] + 1)[None])
        require(outputs.shape == (1, lengths["o"]), "its outputs do not match")


class Classifier(ClassifierMixin, Supervised):
    """Outputs are log-odds: one column for two classes, and otherwise one a class."""

    _state = {"classes_": "any c"}

    def decision_function(self, X: Table) -> Array:
        """Score each ranking for the classes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings of the items seen in `fit`. A frame's columns are matched by name.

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
            Rankings of the items seen in `fit`. A frame's columns are matched by name.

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
            Rankings of the items seen in `fit`. A frame's columns are matched by name.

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


class Regressor(RegressorMixin, Supervised):
    """Outputs are the target, standardised."""

    _state = {"target_mean_": float, "target_scale_": float}

    def predict(self, X: Table) -> Array:
        """Predict a number for each ranking.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings of the items seen in `fit`. A frame's columns are matched by name.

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
