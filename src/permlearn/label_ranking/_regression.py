"""What the rankers built on regressors share: encoding X, and predicting in blocks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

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
from permlearn._learning.words import SparseEncoder, WordEncoder
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import check_choice, listing, warn
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import DataWarning
from permlearn.label_ranking._base import RankingsOutput
from permlearn.label_ranking._decoding import DECODERS, Decoders
from permlearn.label_ranking._regressors.external import External
from permlearn.label_ranking._regressors.fitting import BUILT_IN, Problem
from permlearn.label_ranking._utilities.scores import centred_positions
from permlearn.rankings import (
    Rankings,
    SparseTable,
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
