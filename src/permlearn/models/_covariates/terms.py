"""Features as the terms of a regression, each of which keeps a name and its own units."""

from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from permlearn._learning.features import category_labels, is_categorical, to_numbers
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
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

    def select(self, column: str, argument: str, table: str) -> list[int]:
        """The numbers of a column's terms. The other arguments are names for a message."""
        if column not in self.columns_:
            raise InputError(
                option(argument, text=argument) + f" names {column!r}, which {table} lacks.",
                f"Its features are {listing(self.columns_) or 'none'}.",
            )
        return [number for number, (name, _) in enumerate(self.names()) if name == column]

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


def find_crossings(crossed: Any, row_terms: Terms, item_terms: Terms) -> Array:
    """For each product that the option asks for, the numbers of its two terms."""
    if isinstance(crossed, str) and crossed == "all":
        crossed = list(product(row_terms.columns_, item_terms.columns_))
    pairs = crossed or []
    if isinstance(pairs, str) or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise InputError(
            option("crossed", text="crossed") + f" is {crossed!r}.",
            'Give "all", or a list of pairs such as [("income", "price")].',
        )
    found: list[tuple[int, int]] = []
    for of_row, of_item in pairs:
        found += product(
            row_terms.select(of_row, "crossed", "X"),
            item_terms.select(of_item, "crossed", "item_features"),
        )
    return np.array(list(dict.fromkeys(found)), np.int64).reshape(-1, 2)
