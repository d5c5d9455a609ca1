"""What the regression and the tree share: reading the rankings, and matching the features."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import find_draws, list_ranked, to_entries
from permlearn._learning.features import as_table
from permlearn._learning.predictions import Utilities
from permlearn._learning.provenance import sketch_rows
from permlearn._learning.ranker import Question, RankingsOutput
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice, listing
from permlearn._runtime.state import ABSENT, Lengths
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.rankings import (
    Observations,
    RankingData,
    SparseTable,
    check_rankings,
    check_sparse,
    is_sparse,
    observe,
    settle_gaps,
)


class CovariateModel(RankingsOutput):
    """A ranker with a log-worth for each item in each row, from which all its answers follow."""

    ties: str

    _state: dict[str, Any] = {"n_features_in_": int, "feature_names_in_": ("O F", ABSENT)}

    def _observe(
        self,
        X: Table,
        y: Table,
        sample_weight: Any,
        groups: Any,
        time: Any,
        keep_lists: bool = False,
    ) -> tuple[pd.DataFrame | None, Observations]:
        """The features of all rows; and the rankings that say something, with all their entries.

        With ``keep_lists`` and no features, a top-k list keeps only the entries that it lists.
        """
        check_choice("ties", self.ties, ("half", "unrecorded"))
        data = X if isinstance(X, RankingData) else None
        frame = self._features_in(X)
        self._learn_columns(pd.DataFrame() if frame is None else frame)
        if data is None and y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        options = {"weight_kind": self.weight_kind, "groups": groups, "time": time, "data": data}
        check = partial(check_entries, keep_lists=keep_lists and frame is None)
        observed = observe(data if y is None else y, sample_weight, **options, check=check)
        table = observed.table
        if frame is not None and len(frame) != len(table):
            raise InputError(
                f"X has {len(frame):,} rows for {len(table):,} rankings.", "Give one each."
            )
        says_something = (table.n_levels > 1) | (find_draws(table) & (self.ties == "half"))
        observed = replace(observed, weights=observed.weights * says_something)
        if not observed.weights.any():
            raise InputError("No row puts one item ahead of another.", "Give each item a column.")
        self._learn_items(observed)
        self.__dict__.pop("training_sketch_", None)
        if frame is not None:
            self.training_sketch_ = sketch_rows(frame, table)
        return frame, observed.used().allow_for_drift()

    def _features_in(self, X: Table) -> pd.DataFrame | None:
        if isinstance(X, RankingData):
            X = X._predictors()
            return X if X.shape[1] else None
        return None if X is None else as_frame(X)

    def _check_features(self, X: Table) -> pd.DataFrame:
        """Without features, there is one row of no columns."""
        check_is_fitted(self)
        frame = self._features_in(X)
        if frame is not None:
            return super()._check_features(frame)
        if self.n_features_in_:
            fault = (
                f"X has 0 features, but {type(self).__name__} is expecting {self.n_features_in_}."
            )
            raise InputError(fault, "Give the features that it was fitted with.")
        return pd.DataFrame(index=range(len(X.weights) if isinstance(X, RankingData) else 1))

    def _predictions(self, X: Any, question: Question) -> Iterator[Utilities]:
        log_worths = self._predict_log_worths(X)[:, self.item_order_]
        width = log_worths.shape[1] ** (2 if question == "pairs" else 1)
        return (Utilities(log_worths[rows]) for rows in blocks(len(log_worths), 2**22 / width))

    def _predict_log_worths(self, X: pd.DataFrame) -> Array:
        """For checked features, with the items in the order of ``item_names_``."""
        raise NotImplementedError

    def _state_lengths(self) -> Lengths:
        return {"F": self.n_features_in_}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def check_entries(ranks: Table, keep_lists: bool = False) -> SparseTable:
    """The rankings as entries, in which items that tie last are listed too."""
    ranks = settle_gaps(ranks)
    table = check_sparse(ranks) if is_sparse(ranks) else check_rankings(ranks, directed=True)
    return replace(to_entries(table) if keep_lists else list_ranked(table), swapped=None)


def as_frame(X: Table) -> pd.DataFrame:
    if sparse.issparse(X):
        raise TypeError("Sparse data are not supported as features here. Pass X.toarray().")
    return pd.DataFrame(as_table(X), copy=False)


def select_columns(frame: pd.DataFrame, names: list[str], what: str) -> pd.DataFrame:
    if odd := sorted(set(names) ^ set(frame.columns), key=str):
        raise InputError(f"{what} must have the columns that were fitted; {listing(odd)} differ.")
    return frame[names]


def rank_worths(log_worths: Array) -> Array:
    """Ranks, in which an item without a log-worth is unranked."""
    is_absent = np.isnan(log_worths)
    ranks = as_prediction(log_worths).ranks()
    return np.where(is_absent, np.nan, ranks) if is_absent.any() else ranks


def as_prediction(log_worths: Array) -> Utilities:
    """An item without a log-worth is not on offer, and has no chance."""
    return Utilities(np.nan_to_num(log_worths, nan=np.nanmin(log_worths) - 1000))
