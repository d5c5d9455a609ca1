"""Feature tables as users bring them, turned into the numbers that regressors need."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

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
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.rankings import RankingData, to_pandas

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
    X = to_pandas(_from_records(X))
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape or X.columns.has_duplicates:
            raise InputError(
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


def _from_records(X: Table) -> Table:
    """A frame from one row of named values, from a list of such rows, or from named columns."""
    if isinstance(X, pd.Series) and X.index.inferred_type == "string":
        return pd.DataFrame([X.to_dict()])
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame(list(map(dict, X)))
    if not isinstance(X, Mapping) or sparse.issparse(X):  # A DOK matrix is a dict.
        return X
    lengths = {name: len(values) for name, values in X.items() if np.ndim(values)}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The columns of X differ in length: {lengths}.", "Give each every row.")
    return pd.DataFrame(dict(X) if lengths else [dict(X)])


def column_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else None


def is_categorical(column: pd.Series) -> bool:
    if column.dtype == object:
        return any(isinstance(value, str | bytes) for value in column)
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_string_dtype(column)


def non_numeric_columns(frame: pd.DataFrame) -> Iterator[tuple[int, pd.Series]]:
    """The columns that may hold dates, categories or text, with their numbers."""
    for number, kind in enumerate(frame.dtypes):
        if kind.kind not in "biuf":
            yield number, frame.iloc[:, number]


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

    def __init__(self, standardise: bool) -> None:
        self.standardise = standardise

    def fit_transform(
        self, X: Any, weights: Array, groups: Array | None, targets: Callable[[], Array] | None
    ) -> tuple[Array, Array]:
        """The encoded rows; and the same to train on, with effects that have not seen their row.

        ``targets`` gives a vector for each row. It is called only for rare categories and dates.
        Without it, the effects have no columns, and dates keep every cycle that they span.
        """
        self._sort_columns(X, weights, targets)
        numbers = self._numbers(X)
        if self.standardise:
            self._fit_scaling(numbers, weights)
        encoded = self._assemble(X, numbers)
        if not self.rare_ or targets is None:
            return encoded, encoded
        codes = self._rare_codes(X)
        n_rare = len(self.effects_) - 1
        self.effects_, held_out = fit_effects(encoded, codes, targets(), weights, groups, n_rare)
        effects = self.effects_[codes].sum(axis=1)
        return np.hstack([encoded, effects]), np.hstack([encoded, held_out])

    @property
    def text_columns(self) -> list[int]:
        """The columns that a file must give as text."""
        return [*self.categories_, *self.cycles_]

    def transform(self, X: Any, first_row: int = 0) -> Array:
        return self._assemble(X, self._numbers(X, first_row))

    def _assemble(self, X: Any, numbers: Array) -> Array:
        """The numbers, then the indicators, then the effects."""
        parts = self._scale(numbers) if self.standardise else [numbers]
        parts += self._indicators(X)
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

    def _sort_columns(self, X: Any, weights: Array, targets: Callable[[], Array] | None) -> None:
        """Find the dates and the categories, from the rows that have weight."""
        used = weights > 0
        if not used.all():
            X = X[used]
            weights = weights[used]
        self.categories_: dict[int, list[str]] = {}
        self.rare_: dict[int, list[str]] = {}
        self.cycles_: dict[int, list[int]] = {}
        self.axes_: Array | None = None
        if isinstance(X, pd.DataFrame):
            for number, column in non_numeric_columns(X):
                if is_time(column):
                    vectors = targets()[used] if targets else None
                    self.cycles_[number] = find_cycles(column, weights, vectors)
                elif is_categorical(column):
                    common, rare = _list_categories(column, weights, self.standardise)
                    self.categories_[number] = common
                    if rare:
                        self.rare_[number] = rare
        elif sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS and self.standardise:
            self.axes_ = _principal_axes(X)
        self.effects_ = np.zeros((1 + sum(map(len, self.rare_.values())), 0))

    def _fit_scaling(self, numbers: Array, weights: Array) -> None:
        used = weights > 0
        if not used.all():
            numbers = numbers[used]
        self.centre_, self.scale_, self.bounds_ = fit_scaling(
            numbers, weights[used], together=self.axes_ is not None
        )
        self.flagged_ = np.flatnonzero(np.isnan(numbers).any(axis=0))

    def _scale(self, numbers: Array) -> list[Array]:
        """The standardised numbers, the marks of missing ones, and the sizes of stray ones."""
        missing = np.isnan(numbers)
        z = np.where(missing, 0, (numbers - self.centre_) / self.scale_)
        stray = (numbers < self.bounds_[0]) | (numbers > self.bounds_[1])
        bounded = np.isfinite(self.bounds_[0])
        strays = np.where(stray[:, bounded], z[:, bounded], 0)
        z[stray] = 0
        far = np.abs(z) > _TAIL
        z[far] = np.sign(z[far]) * (_TAIL + np.log1p(np.abs(z[far]) - _TAIL))
        return [z, missing[:, self.flagged_], np.arcsinh(strays) / _TAIL]

    def _numbers(self, X: Any, first_row: int = 0) -> Array:
        """The columns that are no categories, as floats."""
        numeric = [number for number in range(X.shape[1]) if number not in self.categories_]
        names = [getattr(X, "columns", range(X.shape[1]))[number] for number in numeric]
        if self.cycles_ or isinstance(X, pd.DataFrame):
            X, names = self._convert_columns(X, numeric, names)
        elif self.categories_:
            X = X[:, numeric]
        if self.axes_ is not None:
            X = X @ self.axes_
            names = ["(sparse)"] * X.shape[1]
        check_array_size(X.shape, "A dense feature table", "Use fewer rows or columns.")
        numbers = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
        is_huge = np.abs(numbers) > 1e150
        if is_huge.any():
            row, column = np.argwhere(is_huge)[0]
            raise InputError(
                f"Row {first_row + row} of X holds {numbers[row, column]} in column "
                f"{names[column]!r}.",
                "Use finite numbers, or NaN for a missing value.",
            )
        return numbers

    def _convert_columns(
        self, X: Any, numeric: list[int], names: list[Hashable]
    ) -> tuple[Array, list[Hashable]]:
        """Some columns of a frame as floats, and the name behind each, since a date has several."""
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        if self.categories_:
            frame = frame.iloc[:, numeric]
        is_plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)
        if is_plain and not self.cycles_:
            return frame.to_numpy(np.float64), names
        parts = []
        sources = []
        for number, (name, column) in zip(numeric, frame.items(), strict=True):
            if number in self.cycles_:
                parts.append(encode_times(column, self.cycles_[number]))
            else:
                parts.append(to_numbers(name, column)[:, None])
            sources += [name] * parts[-1].shape[1]
        return np.hstack(parts), sources

    def _indicators(self, X: Any) -> Iterator[Array]:
        for number, known in self.categories_.items():
            check_array_size(
                (X.shape[0], len(known)), "A table of indicators", "Use fewer categories."
            )
            yield _find(X, number, known)[:, None] == np.arange(len(known))

    def _rare_codes(self, X: Any) -> Array:
        """For each column with rare categories, each row's line of ``effects_``; 0 for none."""
        codes = np.empty((X.shape[0], len(self.rare_)), np.int64)
        start = 1
        for column, (number, known) in zip(codes.T, self.rare_.items(), strict=True):
            found = _find(X, number, known)
            column[:] = np.where(found < 0, 0, start + found)
            start += len(known)
        return codes

    def _state_lengths(self) -> Lengths:
        require(within(self.flagged_, len(self.centre_)), "flagged_ is out of range")
        n_numbers = len(self.centre_) + len(self.flagged_) + int(np.isfinite(self.bounds_[0]).sum())
        return {
            "D": n_numbers + sum(map(len, self.categories_.values())) + self.effects_.shape[1],
            "r": 1 + sum(map(len, self.rare_.values())),
        }


def _find(X: Any, number: int, known: list[str]) -> Array:
    """Each row's place among a column's known categories, or -1."""
    labels = category_labels(pd.DataFrame(X).iloc[:, number])
    return pd.Index(known, dtype=object).get_indexer(labels)


def category_labels(column: pd.Series) -> Array:
    """Each value as text, so that 2 and 2.0 agree; a missing one is the empty label."""
    codes, values = pd.factorize(column)
    text = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values]
    return np.array([*text, ""], dtype=object)[codes]


def _list_categories(
    column: pd.Series, weights: Array, with_effects: bool
) -> tuple[list[str], list[str]]:
    """The categories that get indicators, and those that get effects."""
    totals = pd.Series(weights).groupby(category_labels(column)).sum()
    if with_effects and len(totals) > MAX_INDICATORS:
        is_common = totals > 2 * totals.sum() / MAX_INDICATORS
        return sorted(totals.index[is_common]), sorted(totals.index[~is_common])
    if len(totals) > MAX_DENSE_COLUMNS:
        warn(
            f"Column {column.name!r} has {len(totals):,} categories, and only the "
            f"{MAX_DENSE_COLUMNS:,} most frequent are told apart.",
            DataWarning,
            "If it is an id or free text, drop it.",
        )
    return sorted(totals.nlargest(MAX_DENSE_COLUMNS).index), []


def to_numbers(name: Hashable, column: pd.Series) -> Array:
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith(("date", "time", "period", "complex")):
        raise InputError(
            f"Column {name!r} holds {kind} values.", "Convert it to real numbers first."
        )
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise InputError(f"Column {name!r} must hold numbers, as in training: {error}.") from None


def _principal_axes(X: Any) -> Array:
    if not np.isfinite(X.data).all():
        raise InputError("A wide sparse X must hold finite numbers.", "Fill in NaN and inf first.")
    if X.shape[0] > _PROJECTED_COLUMNS:
        warn(
            f"The {X.shape[1]:,} sparse columns are reduced to {_PROJECTED_COLUMNS} principal "
            "components.",
            ApproximationWarning,
            "To use them all, pass a scikit-learn regressor that takes sparse input.",
        )
    count = min(_PROJECTED_COLUMNS, X.shape[0])
    return randomized_svd(X.astype(np.float64), count, random_state=0)[2].T
