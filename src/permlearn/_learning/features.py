"""Feature tables as users bring them, turned into the numbers that regressors need."""

from collections.abc import Hashable, Iterator
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.extmath import randomized_svd

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing, warn
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn.exceptions import ApproximationWarning, DataWarning

MAX_CATEGORIES = 200
MAX_DENSE_COLUMNS = 2000
_PROJECTED_COLUMNS = 300
# Standardised values grow only logarithmically past this, so that outliers keep their order alone.
_TAIL = 4.0


def as_table(X: Table) -> Any:
    """A pandas frame, a 2-D array of numbers, or a CSR matrix."""
    if nw.dependencies.is_into_dataframe(X) and not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X, eager_only=True)
        X = pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape or X.columns.has_duplicates:
            raise ValueError(
                f"X needs rows, and columns with distinct names; it has shape {X.shape} and the "
                f"columns {listing(X.columns)}."
            )
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # Or the numbers would become text too.
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(X) if X.dtype.kind in "OUS" else X


def column_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else None


def is_categorical(column: pd.Series) -> bool:
    if column.dtype == object:
        return any(isinstance(value, str | bytes) for value in column)
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_string_dtype(column)


@saved_as("part.FeatureEncoder")
class FeatureEncoder:
    """One indicator a category; with ``standardise``, scaled numbers and no missing values."""

    _state = {
        "categories_": dict[int, list[str]],
        "axes_": ("f8 F a", None),
        "centre_": "f8 e",
        "scale_": "f8? e",
        "flagged_": "i8 k",
    }

    def __init__(self, standardise: bool) -> None:
        self.standardise = standardise

    def fit(self, X: Any, weights: Array) -> "FeatureEncoder":
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
        self.categories_: dict[int, list[str]] = {}
        self.axes_: Array | None = None
        if isinstance(X, pd.DataFrame):
            for number, (name, column) in enumerate(X.items()):
                if is_categorical(column):
                    self.categories_[number] = _list_categories(name, column, weights)
        elif sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS and self.standardise:
            self.axes_ = _principal_axes(X)
        if self.standardise:
            self._fit_scaling(self._numbers(X), weights)
        return self

    def transform(self, X: Any, first_row: int = 0) -> Array:
        numbers = self._numbers(X, first_row)
        if self.standardise:
            missing = np.isnan(numbers)
            z = np.where(missing, 0, (numbers - self.centre_) / self.scale_)
            if (far := np.abs(z) > _TAIL).any():
                z[far] = np.sign(z[far]) * (_TAIL + np.log1p(np.abs(z[far]) - _TAIL))
            numbers = np.hstack([z, missing[:, self.flagged_]])
        return np.ascontiguousarray(np.hstack([numbers, *self._indicators(X)]))

    def report_unseen(self, X: Any) -> None:
        """Warn of categories that the training rows did not have."""
        for number, known in self.categories_.items():
            column = pd.DataFrame(X).iloc[:, number]
            unseen = sorted(set(_labels(column.dropna().drop_duplicates())) - set(known))
            if unseen and len(known) < MAX_CATEGORIES:
                warn(
                    f"Column {column.name!r} holds {listing(unseen)}, not seen in training; such "
                    "rows are treated as in none of the known categories.",
                    DataWarning,
                )

    def _fit_scaling(self, numbers: Array, weights: Array) -> None:
        known = ~np.isnan(numbers)
        mass = np.maximum(weights @ known, 1e-300)
        centre = weights @ np.where(known, numbers, 0) / mass
        scale = np.sqrt(weights @ np.where(known, numbers - centre, 0) ** 2 / mass)
        if self.axes_ is not None:  # Principal components keep their relative sizes.
            scale[:] = np.sqrt(np.mean(scale**2))
        scale[scale <= 1e-12 * np.abs(centre)] = np.inf
        # Rounded, so that the order of summation cannot reach the trees and the networks.
        fraction, exponent = np.frexp(scale)
        self.scale_ = np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)
        grain = np.where(np.isfinite(scale), self.scale_ / 2**20, 1)
        self.centre_ = np.round(centre / grain) * grain
        self.flagged_ = np.flatnonzero(~known.all(axis=0))

    def _numbers(self, X: Any, first_row: int = 0) -> Array:
        numeric = [number for number in range(X.shape[1]) if number not in self.categories_]
        names = [getattr(X, "columns", range(X.shape[1]))[number] for number in numeric]
        if isinstance(X, pd.DataFrame):
            X = X.iloc[:, numeric] if self.categories_ else X
            if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes):
                X = X.to_numpy(np.float64)
            else:
                X = np.column_stack([_to_numbers(*column) for column in X.items()])
        elif self.categories_:
            X = X[:, numeric]
        if self.axes_ is not None:
            X, names = X @ self.axes_, ["(sparse)"] * self.axes_.shape[1]
        check_array_size(X.shape, "A dense feature table", "Use fewer rows or columns.")
        numbers = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
        if (huge := np.abs(numbers) > 1e150).any():
            row, column = np.argwhere(huge)[0]
            raise ValueError(
                f"Row {first_row + row} of X holds {numbers[row, column]} in column "
                f"{names[column]!r}. Use finite numbers, or NaN for a missing value."
            )
        return numbers

    def _indicators(self, X: Any) -> Iterator[Array]:
        for number, known in self.categories_.items():
            codes = pd.Index(known).get_indexer(_labels(pd.DataFrame(X).iloc[:, number]))
            yield codes[:, None] == np.arange(len(known))

    def _state_lengths(self) -> Lengths:
        n_numbers = len(self.centre_)
        require(within(self.flagged_, n_numbers), "flagged_ is out of range")
        return {"D": n_numbers + len(self.flagged_) + sum(map(len, self.categories_.values()))}


def _labels(column: pd.Series) -> Array:
    """Each value as text, so that 2 and 2.0 agree; a missing one is the empty label."""
    codes, values = pd.factorize(column)
    text = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values]
    return np.array([*text, ""], dtype=object)[codes]


def _list_categories(name: Hashable, column: pd.Series, weights: Array) -> list[str]:
    totals = pd.Series(weights).groupby(_labels(column)).sum()
    if len(totals) > MAX_CATEGORIES:
        warn(
            f"Column {name!r} has {len(totals):,} categories, and only the {MAX_CATEGORIES} most "
            "frequent are told apart. If it is an id or free text, drop it.",
            DataWarning,
        )
    return sorted(totals.nlargest(MAX_CATEGORIES).index)


def _to_numbers(name: Hashable, column: pd.Series) -> Array:
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith(("date", "time", "period", "complex")):
        raise ValueError(f"Column {name!r} holds {kind} values. Convert it to real numbers first.")
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise ValueError(f"Column {name!r} must hold numbers, as in training: {error}.") from None


def _principal_axes(X: Any) -> Array:
    if not np.isfinite(X.data).all():
        raise ValueError("A wide sparse X must hold finite numbers. Fill in NaN and inf first.")
    if X.shape[0] > _PROJECTED_COLUMNS:
        warn(
            f"The {X.shape[1]:,} sparse columns are reduced to {_PROJECTED_COLUMNS} principal "
            "components. To use them all, pass a scikit-learn regressor that takes sparse input.",
            ApproximationWarning,
        )
    count = min(_PROJECTED_COLUMNS, X.shape[0])
    return randomized_svd(X.astype(np.float64), count, random_state=0)[2].T
