"""What the regression and the tree share: reading the rankings, and matching the features."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import as_table, column_names
from permlearn._learning.rows import check_groups
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, listing, warn
from permlearn._runtime.state import ABSENT, Lengths
from permlearn.embeddings import order_by_score
from permlearn.exceptions import DataWarning
from permlearn.models._luce.design import find_draws, split_draws, to_entries
from permlearn.rankings import (
    SparseTable,
    check_rankings,
    check_sparse,
    check_weights,
    effective_size,
    is_sparse,
    order_to_ranks,
)


class Votes(NamedTuple):
    """The rankings that say something, with every item that they rank listed."""

    table: SparseTable
    weights: Array  #: counts, or survey weights that add up to their effective size
    rows: Array  #: where each came from; a draw that counts as two half wins comes twice
    units: Array | None  #: the independent unit of each; None if the weights count such units


class CovariateModel(BaseEstimator):
    """An estimator of rankings from features, through a log-worth for each item in each row."""

    weight_kind: str
    ties: str

    _state: dict[str, Any] = {
        "item_names_": "any N",
        "n_features_in_": int,
        "feature_names_in_": ("O F", ABSENT),
    }
    # scikit-learn takes any argument that is not called X or y for metadata.
    __metadata_request__fit = {"ranks": UNUSED, "groups": True}
    __metadata_request__score = {"ranks": UNUSED}

    def _learn_votes(self, X: Table, ranks: Table, sample_weight: Any, groups: Any) -> Votes:
        check_choice("weight_kind", self.weight_kind, ("count", "survey"))
        check_choice("ties", self.ties, ("unrecorded", "half"))
        if ranks is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = list_ranked(ranks)
        if X is not None and len(X) != len(table):
            raise ValueError(f"X has {len(X):,} rows for {len(table):,} rankings. Give one each.")
        self.item_names_, weights = table.item_names, check_weights(sample_weight, len(table))
        rows, units = np.arange(len(table)), check_groups(groups, weights)
        if self.weight_kind == "survey":
            weights = weights / weights.max()
            weights *= effective_size(weights) / weights.sum()
            units = rows if units is None else units
        elif units is None and (weights % 1).any():
            fault = (
                "The weights are not whole numbers, but the tests take them as counts of voters."
            )
            way_out = " For survey weights, pass " + option("weight_kind", "survey") + "."
            warn(fault + way_out, DataWarning)
        if (is_draw := find_draws(table) & (weights > 0)).any():
            if self.ties == "half":
                table, rows, _ = split_draws(table)
                weights = (weights * (1 - is_draw / 2))[rows]
            else:
                fault = (
                    f"The {is_draw.sum():,} draw(s) told the model nothing. To count them, pass "
                )
                warn(fault + option("ties", "half") + ".", DataWarning)
        if not (says := (weights > 0) & (table.n_levels > 1)).all():
            if not says.any():
                raise ValueError("No row puts one item ahead of another. Give each item a column.")
            table, weights, rows = table[says], weights[says], rows[says]
        return Votes(table, weights, rows, None if units is None else units[rows])

    def _learn_columns(self, X: Table) -> pd.DataFrame | None:
        frame = None if X is None else as_frame(X)
        self.n_features_in_ = 0 if frame is None else frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names := column_names(frame):
            self.feature_names_in_ = np.array(names, dtype=object)
        return frame

    def _match_columns(self, X: Table) -> pd.DataFrame | None:
        check_is_fitted(self)
        frame = None if X is None else as_frame(X)
        if frame is not None and column_names(frame) and hasattr(self, "feature_names_in_"):
            return select_columns(frame, self.feature_names_in_.tolist(), "X")
        if (count := 0 if frame is None else frame.shape[1]) != self.n_features_in_:
            raise ValueError(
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


def list_ranked(ranks: Table) -> SparseTable:
    """The rankings as entries, in which items that tie last are listed too."""
    if is_sparse(ranks) and not (table := check_sparse(ranks)).tied_last.any():
        return replace(table, swapped=None)
    return to_entries(check_rankings(ranks, directed=True))


def as_frame(X: Table) -> pd.DataFrame:
    if sparse.issparse(X):
        raise TypeError("Sparse data are not supported as features here. Pass X.toarray().")
    return pd.DataFrame(as_table(X), copy=False)


def select_columns(frame: pd.DataFrame, names: list[str], what: str) -> pd.DataFrame:
    if odd := sorted(set(names) ^ set(frame.columns), key=str):
        raise ValueError(f"{what} must have the columns that were fitted; {listing(odd)} differ.")
    return frame[names]


def rank_worths(log_worths: Array, names: Array | None = None) -> Array:
    return order_to_ranks(order_by_score(log_worths, names))
