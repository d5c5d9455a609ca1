"""Feature tables as users bring them, turned into the numbers that regressors need."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.extmath import randomized_svd

from permlearn._learning.dates import encode_times, find_cycles, is_time
from permlearn._learning.effects import fit_effects
from permlearn._learning.scaling import fit_scaling
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing, warn
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.rankings import RankingData

# Past this many categories in a column, the rarer ones get effects in place of indicators.
MAX_INDICATORS = 200
MAX_DENSE_COLUMNS = 2000
_PROJECTED_COLUMNS = 300
# Standardised values grow only logarithmically past this, so that outliers keep their order alone.
_TAIL = 4.0


def as_table(X: Table) -> Any:
    """A pandas frame, a 2-D array of numbers, or a CSR matrix."""
    if isinstance(X, RankingData):
        X = X._require_predictors()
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
    if np.ma.isMaskedArray(X) and X.ndim == 2:
        return as_table(pd.DataFrame(X.data).mask(np.ma.getmaskarray(X)))
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(X) if X.dtype.kind in "OUSMm" else X


def column_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else None


def is_categorical(column: pd.Series) -> bool:
    if column.dtype == object:
        return any(isinstance(value, str | bytes) for value in column)
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_string_dtype(column)


@saved_as("part.FeatureEncoder")
class FeatureEncoder:
    """Indicators for categories and numbers for dates.

    With ``standardise``, the numbers are scaled, a missing or stray value moves to a column of its
    own, and `fit_transform` gives effects to the categories that are too many for indicators.
    """

    _state = {
        "categories_": dict[int, list[str]],
        "rare_": dict[int, list[str]],
        "effects_": "f8 r c",
        "cycles_": dict[int, list[int]],
        "axes_": ("f8 F a", None),
        "centre_": "f8 e",
        "scale_": "f8? e",
        "bounds_": "f8? 2 e",
        "flagged_": "i8 k",
    }

    effects_: Array
    n_sparse = 0  #: how many of the encoded columns, at their end, are kept sparse

    def __init__(self, standardise: bool) -> None:
        self.standardise = standardise

    def fit(self, X: Any, weights: Array) -> "FeatureEncoder":
        """Fit without targets, and so with an indicator for as many categories as can have one."""
        return self._fit(X, weights, None)

    def fit_transform(
        self, X: Any, weights: Array, groups: Array | None, targets: Callable[[], Array]
    ) -> tuple[Array, Array]:
        """The encoded rows; and the same to train on, with effects that have not seen their row.

        ``targets`` gives a vector for each row. It is called only for rare categories and dates.
        """
        encoded = self._fit(X, weights, targets).transform(X)
        if not self.rare_:
            return encoded, encoded
        codes, count = self._rare_codes(X), len(self.effects_) - 1
        effects, held_out = fit_effects(encoded, codes, targets(), weights, groups, count)
        # A trace of its number, too faint to learn from, keeps categories with equal effects apart.
        self.effects_ = np.column_stack([effects, 1e-20 * np.sqrt(np.arange(count + 1))])
        seen = self.effects_[codes].sum(axis=1)
        return np.hstack([encoded, seen]), np.column_stack([encoded, held_out, seen[:, -1]])

    @property
    def text_columns(self) -> list[int]:
        """The columns that a file must give as text."""
        return [*self.categories_, *self.cycles_]

    def transform(self, X: Any, first_row: int = 0) -> Array:
        numbers = self._numbers(X, first_row)
        parts = [*(self._scale(numbers) if self.standardise else [numbers]), *self._indicators(X)]
        if self.rare_:
            parts.append(self.effects_[self._rare_codes(X)].sum(axis=1))
        return np.ascontiguousarray(np.hstack(parts))

    def report_unseen(self, X: Any) -> None:
        """Warn of categories that the training rows did not have, in columns that have few."""
        for number, known in self.categories_.items():
            column = pd.DataFrame(X).iloc[:, number]
            unseen = sorted(set(category_labels(column.dropna().drop_duplicates())) - set(known))
            if unseen and len(known) < MAX_INDICATORS and number not in self.rare_:
                warn(
                    f"Column {column.name!r} holds {listing(unseen)}, not seen in training; such "
                    "rows are treated as in none of the known categories.",
                    DataWarning,
                )

    def _fit(self, X: Any, weights: Array, targets: Callable[[], Array] | None) -> "FeatureEncoder":
        used, with_effects = weights > 0, self.standardise and targets is not None
        if not used.all():
            X, weights = X[used], weights[used]
        self.categories_: dict[int, list[str]] = {}
        self.rare_: dict[int, list[str]] = {}
        self.cycles_: dict[int, list[int]] = {}
        self.axes_: Array | None = None
        if isinstance(X, pd.DataFrame):
            for number, (name, column) in enumerate(X.items()):
                if is_time(column):
                    self.cycles_[number] = find_cycles(
                        column, weights, targets()[used] if targets else None
                    )
                elif is_categorical(column):
                    self.categories_[number], rare = _list_categories(
                        name, column, weights, with_effects
                    )
                    self.rare_ |= {number: rare} if rare else {}
        elif sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS and self.standardise:
            self.axes_ = _principal_axes(X)
        self.effects_ = np.zeros((1 + sum(map(len, self.rare_.values())), 0))
        if self.standardise:
            numbers = self._numbers(X)
            self.centre_, self.scale_, self.bounds_ = fit_scaling(
                numbers, weights, together=self.axes_ is not None
            )
            self.flagged_ = np.flatnonzero(np.isnan(numbers).any(axis=0))
        return self

    def _scale(self, numbers: Array) -> list[Array]:
        """The standardised numbers, the marks of missing ones, and the sizes of stray ones."""
        missing, stray = (
            np.isnan(numbers),
            (numbers < self.bounds_[0]) | (numbers > self.bounds_[1]),
        )
        z = np.where(missing, 0, (numbers - self.centre_) / self.scale_)
        bounded = np.isfinite(self.bounds_[0])
        strays = np.where(stray[:, bounded], z[:, bounded], 0)
        z[stray] = 0
        if (far := np.abs(z) > _TAIL).any():
            z[far] = np.sign(z[far]) * (_TAIL + np.log1p(np.abs(z[far]) - _TAIL))
        return [z, missing[:, self.flagged_], np.arcsinh(strays) / _TAIL]

    def _numbers(self, X: Any, first_row: int = 0) -> Array:
        numeric = [number for number in range(X.shape[1]) if number not in self.categories_]
        names = [getattr(X, "columns", range(X.shape[1]))[number] for number in numeric]
        if self.cycles_:
            X = pd.DataFrame(X)
        if isinstance(X, pd.DataFrame):
            X = X.iloc[:, numeric] if self.categories_ else X
            if not self.cycles_ and all(
                isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes
            ):
                X = X.to_numpy(np.float64)
            else:
                parts = [
                    encode_times(column, self.cycles_[number])
                    if number in self.cycles_
                    else to_numbers(name, column)[:, None]
                    for number, (name, column) in zip(numeric, X.items(), strict=True)
                ]
                names = [name for name, part in zip(names, parts, strict=True) for _ in part.T]
                X = np.hstack(parts)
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
            check_array_size(
                (X.shape[0], len(known)), "A table of indicators", "Use fewer categories."
            )
            yield _find(X, number, known)[:, None] == np.arange(len(known))

    def _rare_codes(self, X: Any) -> Array:
        """For each column with rare categories, each row's line of ``effects_``; 0 for none."""
        codes = np.transpose([_find(X, number, known) for number, known in self.rare_.items()])
        starts = np.cumsum([1, *map(len, self.rare_.values())])[:-1]
        return np.where(codes < 0, 0, starts + codes)

    def _state_lengths(self) -> Lengths:
        require(within(self.flagged_, len(self.centre_)), "flagged_ is out of range")
        n_numbers = len(self.centre_) + len(self.flagged_) + int(np.isfinite(self.bounds_[0]).sum())
        n_effects = self.effects_.shape[1] if self.rare_ else 0
        return {
            "D": n_numbers + sum(map(len, self.categories_.values())) + n_effects,
            "r": 1 + sum(map(len, self.rare_.values())),
        }


def _find(X: Any, number: int, known: list[str]) -> Array:
    return pd.Index(known, dtype=object).get_indexer(
        category_labels(pd.DataFrame(X).iloc[:, number])
    )


def category_labels(column: pd.Series) -> Array:
    """Each value as text, so that 2 and 2.0 agree; a missing one is the empty label."""
    codes, values = pd.factorize(column)
    text = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values]
    return np.array([*text, ""], dtype=object)[codes]


def _list_categories(
    name: Hashable, column: pd.Series, weights: Array, with_effects: bool
) -> tuple[list[str], list[str]]:
    """The categories that get indicators, and those that get effects."""
    totals = pd.Series(weights).groupby(category_labels(column)).sum()
    if with_effects and len(totals) > MAX_INDICATORS:
        is_common = totals > 2 * totals.sum() / MAX_INDICATORS
        return sorted(totals.index[is_common]), sorted(totals.index[~is_common])
    if len(totals) > MAX_DENSE_COLUMNS:
        warn(
            f"Column {name!r} has {len(totals):,} categories, and only the {MAX_DENSE_COLUMNS:,} "
            "most frequent are told apart. If it is an id or free text, drop it.",
            DataWarning,
        )
    return sorted(totals.nlargest(MAX_DENSE_COLUMNS).index), []


def to_numbers(name: Hashable, column: pd.Series) -> Array:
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
