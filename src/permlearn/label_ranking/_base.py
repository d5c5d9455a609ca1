"""What the label rankers share: reading X and the rankings, and predicting in blocks."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import (
    FeatureEncoder,
    as_table,
    column_names,
    is_categorical,
    is_time,
)
from permlearn._learning.rows import check_groups
from permlearn._learning.words import SparseEncoder, WordEncoder
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, listing, warn
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import DataWarning
from permlearn.label_ranking._decoding import DECODERS, Decoders
from permlearn.label_ranking._regressors.external import External
from permlearn.label_ranking._regressors.fitting import BUILT_IN, Problem
from permlearn.label_ranking._utilities.scores import centred_positions
from permlearn.metrics import kendall_tau_score
from permlearn.rankings import (
    Rankings,
    SparseTable,
    by_name,
    check_rankings,
    check_weights,
    label_columns,
    link_items,
    outside_largest,
)


class Examples(NamedTuple):
    """Checked training data."""

    X: Any
    table: Any  #: dense, or sparse if the ranker takes that, with its items in ``item_order_``
    weights: Array
    groups: Array | None
    weighted: bool


class RankingsOutput(BaseEstimator):
    """An estimator whose y is a table of ranks."""

    item_names_: Array
    _predict_first: Any  #: a method of the rankers that have probabilities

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

    def predict_top(self, X: Table, k: int = 1) -> Array:
        """Predict the first items of each row's ranking.

        Where the labels are many, no table of rows by labels is ever held.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        k : int
            How many items to give, at most n.

        Returns
        -------
        ndarray of shape (rows, k)
            The names of the items that `predict` puts first, best first. Items without names go
            by the numbers of their columns, from 0.
        """
        check_is_fitted(self)
        if check_count("k", k) > (n_items := len(self.item_names_)):
            raise ValueError(
                option("k", text="k") + f" is {k:,}, but there are only {n_items:,} items."
            )
        return self.item_names_[self._predict_top(X, int(k))]

    @available_if(lambda self: self._predict_first)
    def predict_first(self, X: Table) -> Any:
        """Predict each item's probability of being the best.

        Items that tie for first place, such as the tags of a document, share it evenly. The item
        that is most often first need not be the one that `predict` puts first, which aims at the
        whole order. A ranker that has neither pair nor position probabilities, such as one with the
        Lehmer embedding, lacks this method.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n)
            Rows that add up to 1, as a frame after `set_output`.
        """
        check_is_fitted(self)
        return self._name_items(self._predict_first(X), X)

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
        check_is_fitted(self)
        return self._score(X, y, sample_weight)

    def _score(self, X: Table, y: Table, sample_weight: Any) -> float:
        return self._measure(y, label_columns(self.predict(X), self.item_names_), sample_weight)

    def _measure(self, y_true: Table, y_pred: Table, sample_weight: Any = None) -> float:
        return kendall_tau_score(y_true, y_pred, sample_weight=sample_weight)

    def _fit(self, X: Table, y: Table, sample_weight: Any, groups: Any) -> None:
        raise NotImplementedError

    def _predict(self, X: Table) -> Array:
        raise NotImplementedError

    def _predict_top(self, X: Table, k: int) -> Array:
        """The columns of the first k items."""
        return np.argsort(self._predict(X), axis=1, kind="stable")[:, :k]

    def _check_rankings(self, y: Table) -> Any:
        table = check_rankings(y, directed=True)
        check_item_count(
            table.n_items, MAX_PAIRWISE_ITEMS, type(self).__name__, "Rank fewer items."
        )
        return table

    def _name_items(self, ranks: Array, X: Table) -> Any:
        container = getattr(self, "_sklearn_output_config", {}).get("predict")
        if container == "polars":
            return import_module(container).from_numpy(
                ranks, [*map(str, self.item_names_)], orient="row"
            )
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(ranks, index, self.item_names_) if container == "pandas" else ranks

    def _learn_rankings(self, n_rows: int, y: Table, sample_weight: Any) -> tuple[Any, Array]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = self._check_rankings(y)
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
    encoder_: Any

    _state = {
        "item_groups_": "i8 N",
        "ties_": str,
        "n_features_in_": int,
        "feature_names_in_": ("O F", ABSENT),
        "encoder_": (FeatureEncoder, SparseEncoder, WordEncoder),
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
        examples = self._read(X, y, sample_weight, groups, regressor)
        return self._encode(examples, regressor, effort), examples.table

    def _read(
        self, X: Table, y: Table, sample_weight: Any, groups: Any, regressor: Any
    ) -> Examples:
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
        self.ties_ = "fair"
        if isinstance(table, SparseTable):
            table = table.align_fitted(self.item_names_[self.item_order_])
        else:
            table = table.reorder(self.item_order_)
        return Examples(features, table, weights, groups, sample_weight is not None)

    def _encode(self, examples: Examples, regressor: Any, effort: float) -> Problem:
        features, table, weights, groups, _ = examples
        self.encoder_, training = None, features
        if isinstance(regressor, str) or _needs_encoding(regressor, features):
            self.encoder_ = FeatureEncoder(isinstance(regressor, str))
            features, training = self.encoder_.fit_transform(
                features, weights, groups, partial(centred_positions, table)
            )
        return self._pose(examples, features, training, effort)

    def _pose(self, examples: Examples, encoded: Any, training: Any, effort: float) -> Problem:
        rng, seeded = make_generator(self.random_state), self.random_state is not None
        return Problem(encoded, training, *examples[2:], rng, seeded, effort, self.n_jobs)

    @property
    def _predicts_utilities(self) -> bool:
        """Whether the regressors give a number for each item, and not for each pair or position."""
        return False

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
        width = n_items ** (n_axes if self._predicts_utilities else 2)
        for rows, predictions in self._regress(X, regressors, width):
            result[rows, *columns] = answer(*predictions)
        return result

    def _collect_top(
        self, X: Table, regressor: Any, k: int, order: Callable[[Array], Array]
    ) -> Array:
        """The first k columns of ``order(utilities)``, in memory that does not follow the items."""
        X = self._check_features(X)
        check_array_size((X.shape[0], k), "The result", "Predict fewer rows at a time.")
        found = self._regress(X, [regressor], len(self.item_names_))
        return np.vstack([self.item_order_[order(utilities)[:, :k]] for _, (utilities,) in found])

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
        blank = 0 if isinstance(self.encoder_, SparseEncoder) else np.nan
        predicted = self._predict(pd.DataFrame(np.full((1, lengths["F"]), blank)))
        require(predicted.shape == (1, lengths["N"]), "its predictions do not match its items")


def _link_items(table: Rankings | SparseTable, weights: Array) -> Array:
    """A label for each group of items that the rows connect."""
    if weights[~table.gapped].any():
        return np.zeros(table.n_items, np.int64)
    return link_items(table, weights, "weak").astype(np.int64)


def _needs_encoding(regressor: Any, X: Any) -> bool:
    """A pipeline is trusted with its own columns; for any other, text and dates are encoded."""
    if isinstance(getattr(regressor, "estimator", regressor), Pipeline) or sparse.issparse(X):
        return False
    return isinstance(X, pd.DataFrame) and any(
        is_categorical(column) or is_time(column) for _, column in X.items()
    )
