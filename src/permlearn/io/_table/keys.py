"""The shape of a table: which columns together are a key, and which follow from others."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._table.columns import Column

# A search tries each set of columns on about so many lines.
_SAMPLE_LINES = 4000


def number_lines(columns: Sequence[Column], lines: Array | slice = slice(None)) -> Array:
    """Give the lines that agree in all the columns one number, counting in order of appearance."""
    numbers = pd.factorize(columns[0].labels[lines])[0]
    for column in columns[1:]:
        numbers = pd.factorize(numbers * column.n_labels + column.labels[lines])[0]
    return numbers


def first_lines(numbers: Array) -> Array:
    """Where each number appears first, given that they count in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def is_constant_within(labels: Array, groups: Array) -> bool:
    one_of_each = np.empty(groups.max() + 1, labels.dtype)
    one_of_each[groups] = labels
    return bool((one_of_each[groups] == labels).all())


def are_aliases(first: Column, second: Column) -> bool:
    """Whether two columns tell the same lines apart, as a driver's name and number do."""
    return first.n_labels == second.n_labels and np.array_equal(first.labels, second.labels)


def are_replicated(columns: Sequence[Column]) -> bool:
    """Whether nearly every combination stands on the same number of lines, and on several."""
    sizes = np.bincount(number_lines(columns))
    return bool(sizes.max() > 1 and np.mean(sizes == sizes.max()) >= 0.8)


def n_combinations(columns: Sequence[Column]) -> int:
    """The most lines that the columns could tell apart."""
    return prod(column.n_labels for column in columns)


class Sampler:
    """Picks a few thousand lines on which to try a set of columns.

    Lines that agree in the columns are picked together or not at all, in whatever order the table
    is sorted. Its first lines alone might all be of one item.
    """

    def __init__(self) -> None:
        self._lines: dict[Column, Array] = {}

    def lines(self, columns: Sequence[Column]) -> Array:
        finest = max(columns, key=lambda column: column.n_labels)
        if finest not in self._lines:
            n_whole = np.searchsorted(np.bincount(finest.labels).cumsum(), _SAMPLE_LINES)
            self._lines[finest] = np.flatnonzero(finest.labels <= max(n_whole, 2))
        return self._lines[finest]

    def share_of_repeats(self, columns: Sequence[Column]) -> float:
        """The share of lines that agree with an earlier one in all the columns. A key has none."""
        numbers = number_lines(columns, self.lines(columns))
        return float(1 - (numbers.max() + 1) / len(numbers))
