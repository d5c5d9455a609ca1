"""What the transformers share."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.estimator import RankingsInput
from permlearn._runtime.arrays import Array, Table
from permlearn.exceptions import InputError
from permlearn.rankings import Rankings, extract_values


class Embedding(TransformerMixin, RankingsInput):
    """A map from rankings to vectors. Fitting only records the items, and may be skipped."""

    _reads = "ranks"
    _fit_is_optional = True

    def fit(self, X: Table, y: Any = None) -> Self:
        """Record the items, so that later frames are aligned by name.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings, with one column for each item and 1 for the best.
            For `RankTransformer` they are scores.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._refuse(self._learn_items(X, directed=False, what=self._reads))
        return self

    def transform(self, X: Table) -> Array:
        """Turn each row into a vector.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings, with one column for each item and 1 for the best.
            For `RankTransformer` they are scores.

        Returns
        -------
        ndarray of shape (rows, coordinates)
            The vectors, whose coordinates `get_feature_names_out` names.
        """
        table = self._match_items(X, directed=self._reads == "ranks", what=self._reads)
        self._refuse(table)
        return self._embed(table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the coordinates of the vectors.

        Parameters
        ----------
        input_features : array-like of shape (n,), optional
            Names for the items. By default they are those seen in `fit`.

        Returns
        -------
        ndarray of str
            One name for each coordinate.
        """
        check_is_fitted(self, "item_names_")
        items = self.item_names_ if input_features is None else input_features
        if len(items) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array(self._name_coordinates([str(item) for item in items]), dtype=object)

    def _refuse(self, table: Rankings) -> None:
        if not self._takes_gaps():
            table.refuse_gaps(type(self).__name__, "The Kemeny embedding takes gaps.")

    def _embed(self, table: Rankings) -> Array:
        raise NotImplementedError

    def _name_coordinates(self, items: list[str]) -> list[str]:
        return items

    def _check_vectors(self, vectors: Table) -> Array:
        values = extract_values(vectors, "vectors")[0]
        if values.ndim != 2:
            raise InputError(f"Expected one vector a row, got shape {values.shape}.")
        if hasattr(self, "item_names_") and values.shape[1] != self._width(self.n_features_in_):
            raise InputError(
                f"Expected vectors of length {self._width(self.n_features_in_)} for "
                f"{self.n_features_in_} items, got {values.shape[1]}."
            )
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"Row {row} holds {values[row, column]} in column {column}.", "Use finite numbers."
            )
        return values

    def _width(self, n_items: int) -> int:
        return n_items

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
