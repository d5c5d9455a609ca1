"""What the label rankers share: reading X and the rankings, and predicting in blocks."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import (
    FeatureEncoder,
    as_table,
    column_names,
    is_categorical,
    is_time,
)
from permlearn._learning.rows import check_groups
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.options import check_choice, listing, warn
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.aggregation import label_components
from permlearn.exceptions import DataWarning
from permlearn.label_ranking._decoding import DECODERS, Decoders
from permlearn.label_ranking._regressors.external import External
from permlearn.label_ranking._regressors.fitting import BUILT_IN, Problem
from permlearn.metrics import kendall_tau_score
from permlearn.rankings import (
    Rankings,
    by_name,
    check_rankings,
    check_weights,
    label_columns,
    outside_largest,
)


class RankingsOutput(BaseEstimator):
    """An estimator whose y is a table of ranks."""

    item_names_: Array

    _state: dict[str, Any] = {
        "item_names_": "any N",
        "item_order_": "i8 N",
        "_sklearn_output_config": (dict[str, str], ABSENT),
    }

    __metadata_request__fit = {"groups": True}  # As scikit-learn's splitters ask for them.

    def fit(self, X: Table, y: Table, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn to predict rankings from features.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features, which may be numbers, dates, text or categories, and may be missing.
        y : array-like or data frame of shape (rows, n)
            Each item's position in each row: 1 is best, equal values tie, and NaN is unranked.
        sample_weight : array-like of shape (rows,), optional
            How many times each row counts. Whole weights are the same as repeated rows. If any
            weight is fractional, each row is taken to be one voter, as in a survey.
        groups : array-like of shape (rows,), optional
            A label for each row. Related rows, such as those of one person, share a label and are
            held out together wherever the ranker tunes or calibrates itself.

        Returns
        -------
        self
            The fitted ranker.
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def predict(self, X: Table) -> Any:
        """Predict a ranking for each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n)
            Each item's position, from 1. The columns are ``item_names_``, and `set_output` makes
            the result a frame that bears those names.
        """
        check_is_fitted(self)
        return self._name_items(self._predict(X), X)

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
        if (container := predict or transform) is not None:
            check_choice("The output", container, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"predict": container}  # The name that `clone` copies.
        return self

    def score(self, X: Table, y: Table, sample_weight: Any = None) -> float:
        """Measure how well the predictions agree with the true rankings.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        y : array-like or data frame of shape (rows, n)
            The true ranks. A frame's columns are matched to the items by name.
        sample_weight : array-like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        float
            The mean Kendall tau-b, over the pairs that the true rankings observe.
        """
        return self._measure(y, label_columns(self.predict(X), self.item_names_), sample_weight)

    def _measure(self, y_true: Table, y_pred: Table, sample_weight: Any = None) -> float:
        return kendall_tau_score(y_true, y_pred, sample_weight=sample_weight)

    def _fit(self, X: Table, y: Table, sample_weight: Any, groups: Any) -> None:
        raise NotImplementedError

    def _predict(self, X: Table) -> Array:
        raise NotImplementedError

    def _name_items(self, ranks: Array, X: Table) -> Any:
        container = getattr(self, "_sklearn_output_config", {}).get("predict")
        if container == "polars":
            return import_module(container).from_numpy(
                ranks, [*map(str, self.item_names_)], orient="row"
            )
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(ranks, index, self.item_names_) if container == "pandas" else ranks

    def _learn_rankings(self, n_rows: int, y: Table, sample_weight: Any) -> tuple[Rankings, Array]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = check_rankings(y, directed=True)
        check_item_count(table.n_items, MAX_PAIRWISE_ITEMS, "A label ranker", "Rank fewer items.")
        if len(table) != n_rows:
            raise ValueError(
                f"X has {n_rows} rows but y has {len(table)} rankings. Give one for each row."
            )
        weights = check_weights(sample_weight, n_rows)
        if not weights[table.n_ranked > 1].any():
            raise ValueError(
                "No row ranks two items. y needs a column for each item, holding its position."
            )
        self.item_names_ = table.item_names
        self.item_order_ = self._order_items().astype(np.int64)
        return table, weights

    def _order_items(self) -> Array:
        """The order in which the items are worked on, so that their columns do not matter."""
        return by_name(self.item_names_)

    def _state_lengths(self) -> Lengths:
        is_order = np.array_equal(np.sort(self.item_order_), range(len(self.item_order_)))
        require(is_order, "item_order_ is out of range")
        return {}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


class RegressionRanker(RankingsOutput):
    """A label ranker that encodes its features and hands them to regressors."""

    n_jobs: int | None
    random_state: Seed

    _state = {
        "item_groups_": "i8 N",
        "ties_": str,
        "n_features_in_": int,
        "feature_names_in_": ("O F", ABSENT),
        "encoder_": FeatureEncoder,
    }

    def _start(
        self,
        X: Table,
        y: Table,
        sample_weight: Any,
        groups: Any,
        regressor: Any,
        effort: float = 1.0,
    ) -> tuple[Problem, Rankings]:
        """Check the data and encode the features. The table's columns are in ``item_order_``."""
        if isinstance(regressor, str) or not hasattr(regressor, "fit"):
            check_choice("regressor", regressor, BUILT_IN)
        features = as_table(X)
        table, weights = self._learn_rankings(features.shape[0], y, sample_weight)
        groups = check_groups(groups, weights)
        self.item_groups_ = _link_items(table, weights)
        if self.item_groups_.any():
            apart = listing(outside_largest(self.item_groups_, self.item_names_))
            warn(
                f"No training row compares {apart} with the other items, so their predicted "
                "places among those mean nothing.",
                DataWarning,
            )
        self.n_features_in_ = features.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names := column_names(features):
            self.feature_names_in_ = np.array(names, dtype=object)
        table, self.ties_ = table.reorder(self.item_order_), "fair"
        self.encoder_, training = None, features
        if isinstance(regressor, str) or _needs_encoding(regressor, features):
            self.encoder_ = FeatureEncoder(isinstance(regressor, str))
            features, training = self.encoder_.fit_transform(
                features, weights, groups, partial(_centred_positions, table)
            )
        rng, seeded = make_generator(self.random_state), self.random_state is not None
        weighted = sample_weight is not None
        return Problem(
            features, training, weights, groups, weighted, rng, seeded, effort, self.n_jobs
        ), table

    @property
    def _decoders(self) -> Decoders:
        return DECODERS[self.ties_]

    def _check_features(self, X: Table) -> Any:
        check_is_fitted(self)
        X = as_table(X)
        if (names := column_names(X)) and hasattr(self, "feature_names_in_"):
            wanted = self.feature_names_in_.tolist()
            if set(names) != set(wanted):
                raise ValueError(
                    "X must have the columns that were fitted. Missing: "
                    f"{listing(sorted(set(wanted) - set(names))) or 'none'}; unexpected: "
                    f"{listing(sorted(set(names) - set(wanted))) or 'none'}."
                )
            X = X if names == wanted else X[wanted]
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if self.encoder_:
            self.encoder_.report_unseen(X)
        return X

    def _regress(
        self, X: Any, regressors: list[Any], width: int
    ) -> Iterator[tuple[slice, list[Array]]]:
        """Each regressor's predictions, block after block. ``width`` is the numbers in a row."""
        predictors = [regressor.predictor() for regressor in regressors]
        n_jobs = (self.n_jobs or 1) if isinstance(regressors[0], External) else self.n_jobs

        def predict(rows: slice) -> list[Array]:
            part = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
            part = self.encoder_.transform(part, rows.start) if self.encoder_ else part
            return [predictor(part) for predictor in predictors]

        parts = blocks(X.shape[0], min(2048, 2**19 / width))
        for batch in blocks(len(parts), 8):
            with serial_blas():
                results = map_threads(predict, parts[batch], n_jobs)
            rows = slice(parts[batch][0].start, parts[batch][-1].stop)
            yield rows, [np.concatenate(pieces) for pieces in zip(*results, strict=True)]

    def _collect(
        self,
        X: Table,
        regressors: list[Any],
        answer: Callable[..., Array],
        dtype: type = np.int64,
        n_axes: int = 1,
    ) -> Array:
        """Fill a result of one or two item axes with ``answer(*predictions)``."""
        X, n_items = self._check_features(X), len(self.item_names_)
        shape = (X.shape[0], *[n_items] * n_axes)
        check_array_size(
            shape, "The result", "Predict fewer rows at a time.", np.dtype(dtype).itemsize
        )
        result: Array = np.empty(shape, dtype)
        columns: Any = np.ix_(*[self.item_order_] * n_axes)
        for rows, predictions in self._regress(X, regressors, n_items**2):
            result[rows, *columns] = answer(*predictions)
        return result

    def __sklearn_tags__(self) -> Any:
        tags, regressor = super().__sklearn_tags__(), getattr(self, "regressor", "knn")
        theirs = get_tags(regressor).input_tags if isinstance(regressor, BaseEstimator) else None
        tags.input_tags.allow_nan = theirs is None or theirs.allow_nan
        tags.input_tags.sparse = theirs is None or theirs.sparse
        return tags

    def _state_lengths(self) -> Lengths:
        return {"F": self.n_features_in_}

    def _check_state(self, lengths: Lengths) -> None:
        require(self.ties_ in DECODERS, "ties_ is unknown")
        predicted = self._predict(pd.DataFrame(np.full((1, lengths["F"]), np.nan)))
        require(predicted.shape == (1, lengths["N"]), "its predictions do not match its items")


def _link_items(table: Rankings, weights: Array) -> Array:
    """A label for each group of items that the rows connect."""
    if weights[~table.gapped].any():
        return np.zeros(table.n_items, np.int64)
    ranked = sparse.csr_array(table.levels[weights > 0] > 0)
    return label_components(ranked.T @ ranked, "weak").astype(np.int64)


def _centred_positions(table: Rankings) -> Array:
    """Each item's mid-rank among those that its row ranks, from -1/2 to 1/2; 0 if unranked."""
    middles = (table.spans.start + table.spans.size / 2) / np.maximum(table.n_ranked, 1)[:, None]
    return np.where(table.levels > 0, middles - 0.5, 0)


def _needs_encoding(regressor: Any, X: Any) -> bool:
    """A pipeline is trusted with its own columns; for any other, text and dates are encoded."""
    if isinstance(getattr(regressor, "estimator", regressor), Pipeline) or sparse.issparse(X):
        return False
    return isinstance(X, pd.DataFrame) and any(
        is_categorical(column) or is_time(column) for _, column in X.items()
    )
