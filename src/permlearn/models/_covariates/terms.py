"""Features as the terms of a regression, each of which keeps a name and its own units."""

from typing import Self

import numpy as np
import pandas as pd

from permlearn._learning.features import category_labels, is_categorical, to_numbers
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.exceptions import DataWarning, InputError
from permlearn.rankings import natural_key


@saved_as("part.Terms")
class Terms:
    """A number is one term, and a category has an indicator for each level but the first.

    Being missing is a level of a category. A missing number takes the column's mean, and gets an
    indicator.
    """

    _state = {
        "columns_": list[str],
        "levels_": dict[int, list[str]],
        "means_": "f8 c",
        "incomplete_": list[int],
    }

    def fit(self, frame: pd.DataFrame, weights: Array, prefix: str) -> Self:
        """``prefix`` names the columns that have only numbers for names."""
        self.columns_ = [name if isinstance(name, str) else f"{prefix}{name}" for name in frame]
        self.levels_: dict[int, list[str]] = {}
        self.incomplete_: list[int] = []
        self.means_ = np.zeros(frame.shape[1])
        used = weights > 0
        for number, (name, column) in enumerate(frame.items()):
            if is_categorical(column):
                self.levels_[number] = list_levels(column[used])
                continue
            values = finite_numbers(name, column)
            known = weights * ~np.isnan(values)
            self.means_[number] = known @ np.nan_to_num(values) / (known.sum() or 1)
            if np.isnan(values[used]).any():
                self.incomplete_.append(number)
        return self

    def names(self) -> list[tuple[str, str]]:
        """The column that each term comes from, and the term's own name."""
        names = []
        for number, name in enumerate(self.columns_):
            if number in self.levels_:
                levels = self.levels_[number][1:]
                names += [(name, f"{name}[{level or 'missing'}]") for level in levels]
                continue
            names.append((name, name))
            if number in self.incomplete_:
                names.append((name, f"{name}[missing]"))
        return names

    def transform(self, frame: pd.DataFrame) -> Array:
        shape = (len(frame), len(self.names()))
        check_array_size(shape, "A table of features", "Drop the columns with many categories.")
        terms = np.zeros(shape, order="F")
        start = 0
        for number, (_, column) in enumerate(frame.items()):
            encode = self._encode_category if number in self.levels_ else self._encode_number
            block = encode(number, column)
            terms[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return terms

    def _encode_category(self, number: int, column: pd.Series) -> Array:
        levels = self.levels_[number]
        labels = category_labels(column)
        codes = pd.Index(levels, dtype=object).get_indexer(labels)
        indicators = codes[:, None] == np.arange(1, len(levels))
        is_unseen = codes < 0
        if not is_unseen.any():
            return indicators
        unseen = listing(sorted(set(labels[is_unseen])))
        fault = f"Column {column.name!r} holds {unseen}, not seen in training"
        warn(f"{fault}; such rows get the mean effect of its levels.", DataWarning)
        return np.where(is_unseen[:, None], 1 / len(levels), indicators)

    def _encode_number(self, number: int, column: pd.Series) -> Array:
        values = finite_numbers(column.name, column)
        is_missing = np.isnan(values)
        filled = np.where(is_missing, self.means_[number], values)
        if number in self.incomplete_:
            return np.column_stack([filled, is_missing])
        if is_missing.any():
            warn(f"Column {column.name!r} has missing values, which take its mean.", DataWarning)
        return filled[:, None]

    def _check_state(self, lengths: Lengths) -> None:
        require(len(self.columns_) == lengths["c"], "means_ has the wrong shape")


def list_levels(column: pd.Series) -> list[str]:
    """In a categorical's own order or else the natural one, with "" for missing last."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return category_labels(column.drop_duplicates().sort_values()).tolist()
    return sorted(set(category_labels(column)), key=lambda level: (not level, natural_key(level)))


def finite_numbers(name: object, column: pd.Series) -> Array:
    values = to_numbers(name, column)
    if (huge := np.abs(values) > 1e150).any():
        raise InputError(
            f"Row {huge.argmax()} holds {values[huge.argmax()]} in column {name!r}.",
            "Use finite numbers, or NaN for a missing value.",
        )
    return values


def standardise(terms: Array, weights: Array, has_intercept: bool) -> tuple[Array, Array]:
    """Scaled terms after any column of ones, and the map from their effects to the raw ones."""
    shares = weights / weights.sum()
    means = shares @ terms * bool(has_intercept)
    terms -= means
    scales = np.sqrt(np.einsum("i,ij,ij->j", shares, terms, terms))
    scales[scales <= 1e-14 * np.abs(means)] = np.inf  # A constant, but for rounding.
    terms /= scales
    scales[np.isinf(scales)] = 1
    if not has_intercept:
        return np.ascontiguousarray(terms), np.diag(1 / scales)
    back = np.diag(np.append(1, 1 / scales))
    back[0, 1:] = -means / scales
    return np.ascontiguousarray(np.column_stack([np.ones(len(terms)), terms])), back
