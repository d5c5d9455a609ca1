"""Put made-up sets to a fitted item ranker."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.routing import final_estimator
from permlearn._runtime.arrays import Array, Table
from permlearn.label_ranking import (
    ItemRanker,
    Lines,
    as_long_frame,
    last_step,
    predict_utility,
    to_long_form,
)
from permlearn.rankings import RankingData, check_weights, choose_weights


def ranks_lines(ranker: Any) -> bool:
    """Whether this is an item ranker, or a pipeline or a search that ends in one."""
    return isinstance(final_estimator(ranker), ItemRanker)


class LineProbe:
    """The ranker, and the long table that it is asked on."""

    def __init__(self, ranker: Any, X: Table, sample_weight: Any = None) -> None:
        self.model = getattr(ranker, "best_estimator_", ranker)
        self.ranker = last_step(self.model)[0]
        check_is_fitted(self.ranker)
        self.keys = keys = self.ranker._keys
        if isinstance(X, RankingData):
            form = to_long_form(X, keys.person)
            frame = form.as_fitted(keys)
            sample_weight = check_weights(choose_weights(X, sample_weight), len(X.weights))[
                form.rows
            ]
        else:
            frame = self.ranker._as_fitted(X) if self.model is self.ranker else as_long_frame(X)
        self.features = self.ranker.features_
        if self.model is not self.ranker:  # A pipeline's first step takes the user's columns.
            known = getattr(self.model, "feature_names_in_", frame.columns)
            self.features = [name for name in known if name not in keys.names]
        self.lines = Lines.read(frame, keys, self.features)
        self.frame = frame.reset_index(drop=True)
        self.weights = check_weights(sample_weight, len(frame))  #: of the lines
        self._order = np.argsort(self.lines.sets, kind="stable")
        self.sizes = np.bincount(self.lines.sets)
        self._starts = self.sizes.cumsum() - self.sizes

    @property
    def columns(self) -> list[Hashable]:
        """What a prediction depends on: the features, and any names of items and persons."""
        keys = self.keys
        names = (name for name in (keys.item, keys.person) if name is not None)
        return list(dict.fromkeys([*self.features, *names]))

    @property
    def text_columns(self) -> list[Hashable]:
        """The features that the ranker reads as words."""
        encoder = self.ranker.encoder_.inputs_
        names = [self.ranker.features_[number] for number in (encoder.skipped_ if encoder else [])]
        return [name for name in names if name in self.features]

    def lines_of(self, sets: Array, places: Array) -> Array:
        """The line at each place of each set. Places past the end start again."""
        return self._order[self._starts[sets] + places % self.sizes[sets]]

    def copy_sets(self, sets: Array) -> tuple[pd.DataFrame, Array, Array]:
        """A table with these sets under new ids; and each of its lines' new id and old number."""
        sizes = self.sizes[sets]
        copies = np.repeat(np.arange(len(sets)), sizes)
        places = np.arange(len(copies)) - (sizes.cumsum() - sizes)[copies]
        sources = self.lines_of(sets[copies], places)
        table = self.frame.iloc[sources].reset_index(drop=True)
        table[self.keys.ids[0]] = copies
        return table, copies, sources

    def utilities(self, table: pd.DataFrame) -> Array:
        return predict_utility(self.model, table)

    def describes_items(self, name: Hashable) -> bool:
        return name == self.keys.item or (name in self.features and self.lines.varies(name))
