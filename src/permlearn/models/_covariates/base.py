"""What the regression and the tree share: reading the rankings, and matching the features."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import find_draws, list_ranked
from permlearn._learning.features import as_table, column_names
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice, listing
from permlearn._runtime.state import ABSENT, Lengths
from permlearn.embeddings import order_by_score
from permlearn.exceptions import InputError
from permlearn.rankings import (
    Observations,
    RankingData,
    SparseTable,
    check_rankings,
    check_sparse,
    is_sparse,
    observe,
    order_to_ranks,
    settle_gaps,
)


class CovariateModel(BaseEstimator):
    """An estimator of rankings from features, through a log-worth for each item in each row."""

    weight_kind: str | None
    ties: str

    _state: dict[str, Any] = {
        "item_names_": "any N",
        "n_features_in_": int,
        "feature_names_in_": ("O F", ABSENT),
    }
    __metadata_request__fit = {"groups": True}

    def _observe(
        self, X: Table, y: Table, sample_weight: Any, groups: Any, time: Any
    ) -> tuple[pd.DataFrame | None, Observations]:
        """The features of all rows; and the rankings that say something, with all their entries."""
        check_choice("ties", self.ties, ("half", "unrecorded"))
        data = X if isinstance(X, RankingData) else None
        frame = self._learn_columns(X)
        if data is None and y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        options = {"weight_kind": self.weight_kind, "groups": groups, "time": time, "data": data}
        observed = observe(data if y is None else y, sample_weight, **options, check=check_entries)
        table = observed.table
        if frame is not None and len(frame) != len(table):
            raise InputError(
                f"X has {len(frame):,} rows for {len(table):,} rankings.", "Give one each."
            )
        self.item_names_ = table.item_names
        says_something = (table.n_levels > 1) | (find_draws(table) & (self.ties == "half"))
        observed = replace(observed, weights=observed.weights * says_something)
        if not observed.weights.any():
            raise InputError("No row puts one item ahead of another.", "Give each item a column.")
        return frame, observed.used().allow_for_drift()

    def _learn_columns(self, X: Table) -> pd.DataFrame | None:
        frame = _features_in(X)
        self.n_features_in_ = 0 if frame is None else frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names := column_names(frame):
            self.feature_names_in_ = np.array(names, dtype=object)
        return frame

    def _match_columns(self, X: Table) -> pd.DataFrame | None:
        check_is_fitted(self)
        frame = _features_in(X)
        if frame is not None and column_names(frame) and hasattr(self, "feature_names_in_"):
            return select_columns(frame, self.feature_names_in_.tolist(), "X")
        if (count := 0 if frame is None else frame.shape[1]) != self.n_features_in_:
            raise InputError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame

    def _state_lengths(self) -> Lengths:
        return {"F": self.n_features_in_}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output, tags.input_tags.allow_nan = False, True
        return tags


def check_entries(ranks: Table) -> SparseTable:
    """The rankings as entries, in which items that tie last are listed too."""
    ranks = settle_gaps(ranks)
    table = check_sparse(ranks) if is_sparse(ranks) else check_rankings(ranks, directed=True)
    return replace(list_ranked(table), swapped=None)


def _features_in(X: Table) -> pd.DataFrame | None:
    if isinstance(X, RankingData):
        X = X._predictors()
        return X if X.shape[1] else None
    return None if X is None else as_frame(X)


def as_frame(X: Table) -> pd.DataFrame:
    if sparse.issparse(X):
        raise TypeError("Sparse data are not supported as features here. Pass X.toarray().")
    return pd.DataFrame(as_table(X), copy=False)


def select_columns(frame: pd.DataFrame, names: list[str], what: str) -> pd.DataFrame:
    if odd := sorted(set(names) ^ set(frame.columns), key=str):
        raise InputError(f"{what} must have the columns that were fitted; {listing(odd)} differ.")
    return frame[names]


def rank_worths(log_worths: Array, names: Array | None = None) -> Array:
    """Ranks, in which an item without a log-worth is unranked."""
    is_absent = np.isnan(log_worths)
    ranks = order_to_ranks(order_by_score(np.where(is_absent, -1e300, log_worths), names))
    return np.where(is_absent, np.nan, ranks) if is_absent.any() else ranks
