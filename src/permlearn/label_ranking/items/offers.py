"""Sets of lines with their features encoded, as the learners take them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._learning.inputs import InputEncoder, Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn.label_ranking.items.lines import Lines
from permlearn.label_ranking.items.overlap import Overlap
from permlearn.rankings import SparseTable

#: Up to this many named items, each is also a column of the dense features.
FEW_ITEMS = 30
# Predictions take double precision, so that they do not depend on how the lines are batched.
_TRAINING_TYPE = np.float32


@dataclass(frozen=True, eq=False)
class Offers:
    """The lines of each set are adjacent. In training, the best comes first."""

    indptr: Array  #: where each set's lines begin
    dense: Array  #: numbers and indicators, and then the effects of rare categories
    n_plain: int  #: how many of those columns are no effects
    words: sparse.csr_array  #: words and rare categories
    items: sparse.csr_array  #: an indicator for each item that was seen in training
    persons: Any = None  #: each set's person, as text
    utilities: Any = None  #: each line's utility, as far as the earlier stages of a ranker tell

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def plain(self) -> Array:
        return self.dense[:, : self.n_plain]

    @property
    def sizes(self) -> Array:
        return np.diff(self.indptr)

    @cached_property
    def sets(self) -> Array:
        """The set of each line."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def item_numbers(self) -> Array:
        """Each line's item, or -1 for one that has no name or is new."""
        numbers = np.full(len(self), -1)
        numbers[np.diff(self.items.indptr) > 0] = self.items.indices
        return numbers

    @cached_property
    def indicators(self) -> Array:
        """The items' indicators as dense columns, if they are few."""
        return (self.items if self.items.shape[1] <= FEW_ITEMS else self.items[:, :0]).toarray()

    @cached_property
    def varying(self) -> Array:
        """Which dense columns differ within some set, and so describe its items."""
        starts = self.indptr[:-1]
        highest = np.maximum.reduceat(self.dense, starts)
        return np.count_nonzero(highest > np.minimum.reduceat(self.dense, starts), axis=0) > 0

    @cached_property
    def fixed(self) -> Array:
        """Which plain columns describe the items, and hardly differ among the lines of any one."""
        is_fixed = self.varying[: self.n_plain] & (self.items.shape[1] > 0)
        n_lines = self.items.sum(axis=0)
        for column in np.flatnonzero(is_fixed):
            values = self.plain[:, column].astype(np.float64)
            means = self.items.T @ values / n_lines
            is_fixed[column] = np.var(values - self.items @ means) < 0.01 * np.var(values)
        return is_fixed

    def set_means(self, values: Array) -> Array:
        return np.add.reduceat(values, self.indptr[:-1]) / self.sizes[:, None].astype(values.dtype)

    def centred(self, values: Array) -> Array:
        """Each line's columns, less their means over its set."""
        return values - self.set_means(values)[self.sets]


@saved_as("part.OfferEncoder")
class OfferEncoder:
    """The features go through the encoder of all rankers, and the items get their numbers."""

    _state = {
        "overlap_": Overlap,
        "inputs_": (InputEncoder, None),
        "items_": "O n",
        "n_columns_": int,
    }
    _own_axes = ("F",)

    def fit_transform(
        self, lines: Lines, order: Array, table: SparseTable, weights: Array, units: Array
    ) -> Offers:
        """``order`` has the line of each of the table's entries. Units are held out together."""
        self.overlap_ = Overlap().fit(lines, order)
        self.items_ = (
            np.zeros(0, object)
            if lines.items is None
            else table.item_names[np.unique(table.indices)]
        )
        features = self._features(lines, order)
        self.n_columns_ = features.shape[1]
        self.inputs_ = InputEncoder() if self.n_columns_ else None
        inputs = None
        if self.inputs_:
            rows = table.entry_rows
            start, size = table.spans
            inputs = self.inputs_.fit_transform(
                features,
                weights[rows],
                units[rows],
                lambda: ((start + size / 2) / table.lengths[rows] - 0.5)[:, None],
                1,
                standardise=True,
                takes_sparse=True,
            )
        return self._assemble(lines, order, table.indptr, inputs, _TRAINING_TYPE)

    def transform(self, lines: Lines, order: Array, indptr: Array) -> Offers:
        inputs = self.inputs_.transform(self._features(lines, order)) if self.inputs_ else None
        return self._assemble(lines, order, indptr, inputs, np.float64)

    def check(self, lines: Lines) -> None:
        """Warn of new categories. New items and words are to be expected."""
        if self.inputs_:
            self.inputs_.report_unseen(lines.features)

    def _features(self, lines: Lines, order: Array) -> pd.DataFrame:
        return self.overlap_.transform(lines.features.iloc[order])

    def _assemble(
        self, lines: Lines, order: Array, indptr: Array, inputs: Inputs | None, dtype: type
    ) -> Offers:
        dense: Array = np.zeros((len(order), 0), dtype)
        words = sparse.csr_array(dense)
        n_plain = 0
        if self.inputs_ and self.inputs_.dense_ and inputs is not None:
            dense = inputs.dense if inputs.cross_fitted is None else inputs.cross_fitted
            n_plain = dense.shape[1] - self.inputs_.dense_.effects_.shape[1]
        if inputs is not None and sparse.issparse(inputs.wide):
            words = inputs.wide[:, n_plain:]
        numbers = np.full(len(order), -1)
        if lines.items is not None:
            numbers = self._item_index.get_indexer(lines.items[order])
        persons = None if lines.persons is None else lines.persons[order[indptr[:-1]]]
        items = indicate(numbers, len(self.items_))
        return Offers(indptr, dense.astype(dtype, copy=False), n_plain, words, items, persons)

    @cached_property
    def _item_index(self) -> pd.Index:
        return pd.Index(self.items_, dtype=object)

    def _state_lengths(self) -> Lengths:
        return {"F": self.n_columns_}


def indicate(numbers: Array, count: int) -> sparse.csr_array:
    """A row of indicators for each number. That of -1 is empty."""
    is_known = numbers >= 0
    cells = np.ones(is_known.sum(), np.float32), numbers[is_known], np.append(0, is_known.cumsum())
    return sparse.csr_array(cells, (len(numbers), count))


def principal_axes(values: Array) -> Array:
    """The directions in which centred columns vary, the widest first."""
    sample = values[:: len(values) // 100_000 + 1].astype(np.float64)
    spectrum, vectors = np.linalg.eigh(sample.T @ sample / len(sample))
    return vectors[:, spectrum > 1e-9][:, ::-1]
