"""Encoded features, in the forms that different learners take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._learning.features import MAX_DENSE_COLUMNS, FeatureEncoder, non_numeric_columns
from permlearn._learning.rows import random_projection
from permlearn._learning.words import SparseEncoder, WordEncoder, has_many_categories, is_text
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as

# A sparse matrix is made dense while its columns, times the items, are no more than this.
_MOST_DENSE_COEFFICIENTS = 2**13


@dataclass(frozen=True, eq=False)
class Inputs:
    """The features of some rows."""

    #: Numbers, indicators and the effects of rare categories. None if all features are sparse.
    dense: Any
    #: The same numbers and indicators, then any words and rare categories, which make it sparse.
    wide: Any
    #: Dense rows that are equal just where the features are.
    keys: Any
    #: For training rows: ``dense`` with effects that were fitted without the row.
    cross_fitted: Any = None

    def __len__(self) -> int:
        return self.keys.shape[0]

    def __getitem__(self, rows: slice | Array) -> "Inputs":
        # The forms are often one and the same array, which is then copied once.
        forms = [self.dense, self.wide, self.keys, self.cross_fitted]
        distinct = {id(form): form for form in forms if form is not None}
        taken = {key: form[rows] for key, form in distinct.items()}
        return Inputs(*(taken.get(id(form)) for form in forms))


@saved_as("part.InputEncoder")
class InputEncoder:
    """Gives each column of a table to the dense encoder, to a sparse one, or to both."""

    _state = {
        "dense_": (FeatureEncoder, None),
        "skipped_": list[int],
        "sparse_": (SparseEncoder, WordEncoder, None),
        "projection_": ("f8 w 3", None),
    }

    def fit_transform(
        self,
        X: Any,
        weights: Array,
        groups: Array | None,
        targets: Callable[[], Array] | None,
        n_items: int,
        *,
        standardise: bool,
        takes_sparse: bool,
    ) -> Inputs:
        """``takes_sparse`` says whether some learner will read `Inputs.wide`.

        ``targets`` is as for `FeatureEncoder.fit_transform`.
        """
        self.skipped_: list[int] = []  # The columns that the dense encoder does not get.
        self.sparse_: SparseEncoder | WordEncoder | None = None
        if takes_sparse and _stays_sparse(X, n_items):
            self.sparse_ = SparseEncoder().fit(X, weights)
        elif standardise and isinstance(X, pd.DataFrame):
            self._fit_words(X if weights.all() else X[weights > 0], takes_sparse)

        self.dense_: FeatureEncoder | None = None
        dense = cross_fitted = None
        if len(self.skipped_) < X.shape[1] and not isinstance(self.sparse_, SparseEncoder):
            self.dense_ = FeatureEncoder(standardise)
            columns = self._dense_columns(X)
            dense, cross_fitted = self.dense_.fit_transform(columns, weights, groups, targets)

        wide = self._widen(X, dense, 0)
        self.projection_ = random_projection(wide.shape[1]) if self.sparse_ else None
        return Inputs(dense, wide, self._keys(dense, wide), cross_fitted)

    def transform(self, X: Any, first_row: int = 0) -> Inputs:
        dense = self.dense_.transform(self._dense_columns(X), first_row) if self.dense_ else None
        wide = self._widen(X, dense, first_row)
        return Inputs(dense, wide, self._keys(dense, wide))

    def report_unseen(self, X: Any) -> None:
        """Warn of new categories. New words are to be expected."""
        if self.dense_:
            self.dense_.report_unseen(self._dense_columns(X))

    @property
    def text_columns(self) -> list[int]:
        """The columns that a file must give as text."""
        inner = self.dense_.text_columns if self.dense_ else []
        numbers = range(max(inner, default=0) + len(self.skipped_) + 1)
        dense_columns = [number for number in numbers if number not in self.skipped_]
        return [*self.skipped_, *(dense_columns[number] for number in inner)]

    def _fit_words(self, frame: pd.DataFrame, reads_text: bool) -> None:
        """Rare categories are listed for every learner, since their effects may be equal."""
        categories = []
        for number, column in non_numeric_columns(frame):
            if reads_text and is_text(column):
                self.skipped_.append(number)
            elif has_many_categories(column):
                categories.append(number)
        if self.skipped_ or categories:
            self.sparse_ = WordEncoder().fit(frame, self.skipped_, categories)

    def _dense_columns(self, X: Any) -> Any:
        if not self.skipped_:
            return X
        kept = [number for number in range(X.shape[1]) if number not in self.skipped_]
        return pd.DataFrame(X).iloc[:, kept]

    def _widen(self, X: Any, dense: Any, first_row: int) -> Any:
        """Effects are left out: a learner that takes the categories themselves needs none."""
        plain = dense
        if self.dense_ and self.dense_.effects_.size:
            plain = dense[:, : -self.dense_.effects_.shape[1]]
        if self.sparse_ is None:
            return plain
        words = self.sparse_.transform(X, first_row)
        if plain is None:
            return words.astype(np.float32)
        return sparse.hstack([sparse.csr_array(plain), words], format="csr", dtype=np.float32)

    def _keys(self, dense: Any, wide: Any) -> Array:
        return dense if self.projection_ is None else wide @ self.projection_

    def _check_state(self, lengths: Lengths) -> None:
        """The trees index the dense features unchecked, so those must be as many as declared."""
        if self.dense_:
            blank = pd.DataFrame(np.full((1, lengths["F"]), np.nan))
            dense = self.dense_.transform(self._dense_columns(blank))
            require(dense.shape[1] == lengths["D"], "skipped_ does not match the features")


def _stays_sparse(X: Any, n_items: int) -> bool:
    """Whether X is a sparse matrix that would be too costly as a dense one."""
    if not sparse.issparse(X):
        return False
    if X.shape[1] > MAX_DENSE_COLUMNS:
        return True
    needs_dense = X.nnz > X.shape[0] * X.shape[1] / 3 or np.isnan(X.data).any()
    return not needs_dense and X.shape[1] * n_items > _MOST_DENSE_COEFFICIENTS
