"""The interface that every ranker has, and the answers that follow from its predictions."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import as_table, column_names
from permlearn._learning.offered import check_offered
from permlearn._learning.predictions import Prediction
from permlearn._learning.provenance import sketch_rows
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, listing
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn.exceptions import InputError
from permlearn.metrics import kendall_tau_score
from permlearn.rankings import (
    Observations,
    RankingData,
    by_name,
    check_rankings,
    choose_weights,
    label_columns,
    observe,
    settle_gaps,
)

#: What will be asked of a prediction, so that a ranker can leave out the work for the rest.
Question = Literal["ranks", "first", "pairs"]


class RankingsOutput(BaseEstimator):
    """An estimator whose y is a table of ranks.

    A subclass writes `_fit` and `_predictions`, from which all the predicting methods follow.
    """

    item_names_: Array
    item_order_: Array  #: the columns, in the order in which their items are worked on
    n_features_in_: int
    feature_names_in_: Array
    weight_kind: str | None

    _state: dict[str, Any] = {
        "item_names_": "any N",
        "item_order_": "i8 N",
        "training_sketch_": ("i8 z", ABSENT),
        "_sklearn_output_config": (dict[str, str], ABSENT),
    }

    __metadata_request__fit = {"groups": True}  # As scikit-learn's splitters ask for them.

    def fit(
        self,
        X: Table,
        y: Table = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Learn to predict rankings from features.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features), or RankingData
            The features, which may be numbers, dates, text or categories, and may be missing. What
            `permlearn.read_rankings` returns brings the other arguments with it.
        y : array-like or data frame of shape (rows, n)
            Each item's position in each row: 1 is best, equal values tie, and NaN is unranked.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row. Counts are the same as repeated rows; see ``weight_kind``.
        groups : array-like of shape (rows,), optional
            A label for each row. Related rows, such as those of one person, share a label and are
            held out together wherever the ranker tunes or calibrates itself.
        time : array-like of shape (rows,), optional
            When each row happened. If the rankings drift, whole periods are held out instead.

        Returns
        -------
        self
            The fitted ranker.
        """
        refuse_data_as_target(y)
        data = X if isinstance(X, RankingData) else None
        if data is not None:
            X = data._require_predictors()
            if y is None:
                y = self._targets_in(data)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        features = as_table(X)
        table = self._check_rankings(self._as_ranks(y))
        if len(table) != features.shape[0]:
            raise InputError(
                f"X has {features.shape[0]} rows but y has {len(table)} rankings.",
                "Give one for each row.",
            )
        observed = observe(
            table,
            sample_weight,
            weight_kind=self.weight_kind,
            groups=groups,
            time=time,
            check=lambda checked: checked,
            data=data,
        )
        self._learn_items(observed)
        self._fit(features, y, observed)
        self.training_sketch_ = sketch_rows(features, table)
        return self

    def predict(self, X: Table, *, among: Any = None) -> Any:
        """Predict a ranking for each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        among : array-like or data frame of bool, of shape (rows, n) or (n,), optional
            Which items each row has on offer. A frame's columns are matched to the items by name.
            A list of names offers those items in every row.

        Returns
        -------
        ndarray of shape (rows, n)
            Each item's position, from 1, or NaN if it is not on offer. The columns are
            ``item_names_``, and `set_output` makes the result a frame that bears those names.
        """
        check_is_fitted(self)
        return self._name_items(self._predict(X, among), X)

    def predict_top(self, X: Table, k: int = 1, *, among: Any = None) -> Array:
        """Predict the first items of each row's ranking.

        Where the labels are many, no table of rows by labels is ever held.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        k : int
            How many items to give, at most n.
        among : array-like or data frame of bool, optional
            The items on offer, as in `predict`. Each row must offer at least k.

        Returns
        -------
        ndarray of shape (rows, k)
            The names of the items that `predict` puts first, best first. Items without names go
            by the numbers of their columns, from 0.
        """
        check_is_fitted(self)
        n_items = len(self.item_names_)
        if check_count("k", k) > n_items:
            raise InputError(
                option("k", text="k") + f" is {k:,}, but there are only {n_items:,} items."
            )
        return self.item_names_[self._predict_top(X, int(k), among)]

    @available_if(lambda self: self._answers("first"))
    def predict_first(self, X: Table, *, among: Any = None) -> Any:
        """Predict each item's probability of being the best.

        Items that tie for first place, such as the tags of a document, share it evenly. The item
        that is most often first need not be the one that `predict` puts first, which aims at the
        whole order. A ranker that has neither pair nor position probabilities, such as one with the
        Lehmer embedding, lacks this method.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        among : array-like or data frame of bool, optional
            The items on offer, as in `predict`. The others have no chance.

        Returns
        -------
        ndarray of shape (rows, n)
            Rows that add up to 1, as a frame after `set_output`.
        """
        check_is_fitted(self)
        return self._name_items(self._predict_first(X, among), X)

    @available_if(lambda self: self._answers("pairs"))
    def predict_pairwise(self, X: Table) -> Array:
        """Predict the probability that each item is strictly ahead of each other item.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n, n)
            ``[row, i, j]`` is the probability that item i is ahead of item j, and the diagonal is
            0. What ``[i, j]`` and ``[j, i]`` leave of 1 is the probability of a tie, which is 0
            unless the ranker has learned ties.
        """
        check_is_fitted(self)
        return self._predict_pairwise(X)

    def set_output(self, *, predict: str | None = None, transform: str | None = None) -> Self:
        """Choose the container in which predicted rankings are returned.

        The choice survives cloning and saving. A pipeline's own ``set_output`` reaches only its
        transformers, so call this on the ranker.

        Parameters
        ----------
        predict : {"default", "pandas", "polars"}, optional
            An array, or a frame whose columns are the items. A pandas frame keeps the index of X.
        transform : {"default", "pandas", "polars"}, optional
            The same option, under the name that scikit-learn's transformers give it.

        Returns
        -------
        self
            The ranker.
        """
        container = predict or transform
        if container is not None:
            check_choice("The output", container, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"predict": container}  # The name that `clone` copies.
        return self

    def score(self, X: Table, y: Table = None, sample_weight: Any = None) -> float:
        """Measure how well the predictions agree with the true rankings.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        y : array-like or data frame of shape (rows, n)
            The true ranks. A frame's columns are matched to the items by name. If X is a
            `permlearn.io.RankingData`, they and the weights are its own by default.
        sample_weight : array-like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        float
            The mean Kendall tau-b, over the pairs that the true rankings observe.
        """
        check_is_fitted(self)
        return self._score(X, *self._truth_in(X, y, sample_weight))

    def _truth_in(self, X: Table, y: Table, sample_weight: Any) -> tuple[Table, Any]:
        if not isinstance(X, RankingData):
            return y, sample_weight
        return self._targets_in(X) if y is None else y, choose_weights(X, sample_weight)

    def _score(self, X: Table, y: Table, sample_weight: Any) -> float:
        return self._measure(y, label_columns(self.predict(X), self.item_names_), sample_weight)

    def _measure(self, y_true: Table, y_pred: Table, sample_weight: Any = None) -> float:
        return kendall_tau_score(y_true, y_pred, sample_weight=sample_weight)

    def _targets_in(self, data: RankingData) -> Table:
        return settle_gaps(data)

    def _as_ranks(self, y: Table) -> Table:
        return y

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        """``X`` is from `as_table`, and the table in ``observed`` from `_check_rankings`."""
        raise NotImplementedError

    def _predictions(self, X: Any, question: Question) -> Iterator[Prediction]:
        """For block after block of checked features, with the items in ``item_order_``."""
        raise NotImplementedError

    def _answers(self, question: Question) -> bool:
        """Whether the ranker has the method for this question, even before it is fitted."""
        return True

    def _predict(self, X: Table, among: Any = None) -> Array:
        if among is None:
            return self._collect(X, "ranks", lambda found: found.ranks(), np.int64)
        return self._collect(X, "ranks", lambda found, own: found.ranks_among(own), among=among)

    def _predict_first(self, X: Table, among: Any = None) -> Array:
        if among is None:
            return self._collect(X, "first", lambda found: found.first())
        return self._collect(X, "first", lambda found, own: found.first_among(own), among=among)

    def _predict_pairwise(self, X: Table) -> Array:
        return self._collect(X, "pairs", lambda found: found.pairwise(), n_axes=2)

    def _predict_top(self, X: Table, k: int, among: Any = None) -> Array:
        """The columns of the first k items, in memory that does not grow with the items."""
        X = self._check_features(X)
        check_array_size((X.shape[0], k), "The result", "Predict fewer rows at a time.")
        if among is None:
            tops = [found.top(k) for found in self._predictions(X, "ranks")]
        else:
            parts = self._with_offered(X, "ranks", among, least=k)
            tops = [found.ranks_among(own).argsort(axis=1)[:, :k].copy() for found, own in parts]
        return self.item_order_[np.vstack(tops)]

    def _with_offered(
        self, X: Any, question: Question, among: Any, least: int = 1
    ) -> Iterator[tuple[Any, ...]]:
        """Each block's prediction; with ``among``, followed by the items that its rows offer."""
        if among is None:
            yield from zip(self._predictions(X, question))
            return
        offered = check_offered(among, self.item_names_, X.shape[0], least)
        for prediction in self._predictions(X, question):
            yield prediction, offered[: len(prediction), self.item_order_]
            offered = offered[len(prediction) :]

    def _collect(
        self,
        X: Table,
        question: Question,
        answer: Callable[..., Array],
        dtype: type = np.float64,
        n_axes: int = 1,
        among: Any = None,
    ) -> Array:
        """Each block's answer, with one or two axes of items, put back in the order of y."""
        X = self._check_features(X)
        n_items = len(self.item_names_)
        if question == "pairs":
            way_out = "Use predict_top or predict_first."
            check_item_count(n_items, MAX_PAIRWISE_ITEMS, "A table of pairs", way_out)
        shape = (X.shape[0], *[n_items] * n_axes)
        itemsize = np.dtype(dtype).itemsize
        check_array_size(shape, "The result", "Predict fewer rows at a time.", itemsize)
        result: Array = np.empty(shape, dtype)
        columns: Any = np.ix_(*[self.item_order_] * n_axes)
        start = 0
        for arguments in self._with_offered(X, question, among):
            block = answer(*arguments)
            result[start : start + len(block), *columns] = block
            start += len(block)
        return result

    def _check_rankings(self, y: Table) -> Any:
        table = check_rankings(y, directed=True)
        check_item_count(
            table.n_items, MAX_PAIRWISE_ITEMS, type(self).__name__, "Rank fewer items."
        )
        return table

    def _learn_columns(self, X: Any) -> None:
        """Remember the features, for `_check_features`."""
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        names = column_names(X)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _check_features(self, X: Table) -> Any:
        """The table of features, with its columns as they were fitted."""
        check_is_fitted(self)
        X = as_table(X)
        names = column_names(X)
        if names and hasattr(self, "feature_names_in_"):
            fitted = self.feature_names_in_.tolist()
            if set(names) != set(fitted):
                raise InputError(
                    "X must have the columns that were fitted. Missing: "
                    f"{listing(sorted(set(fitted) - set(names))) or 'none'}; unexpected: "
                    f"{listing(sorted(set(names) - set(fitted))) or 'none'}."
                )
            if names != fitted:
                X = X[fitted]
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def _name_items(self, values: Array, X: Table) -> Any:
        container = getattr(self, "_sklearn_output_config", {}).get("predict")
        if container == "polars":
            names = [str(name) for name in self.item_names_]
            return import_module(container).from_numpy(values, names, orient="row")
        if container == "pandas":
            index = X.index if isinstance(X, pd.DataFrame) else None
            return pd.DataFrame(values, index, self.item_names_)
        return values

    def _learn_items(self, observed: Observations) -> None:
        if not observed.weights[observed.table.n_ranked > 1].any():
            raise InputError(
                "No row ranks two items. y needs a column for each item, holding its position."
            )
        self.item_names_ = observed.table.item_names
        self.item_order_ = self._order_items().astype(np.int64)

    def _order_items(self) -> Array:
        """The order in which the items are worked on, so that their columns do not matter."""
        return by_name(self.item_names_)

    def _state_lengths(self) -> Lengths:
        is_order = np.array_equal(np.sort(self.item_order_), range(len(self.item_order_)))
        require(is_order, "item_order_ is out of range")
        return {}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def refuse_data_as_target(y: Any) -> None:
    if isinstance(y, RankingData):
        raise InputError("y is a RankingData.", "Pass it in the place of X, and leave y out.")
