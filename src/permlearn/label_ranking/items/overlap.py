"""How many of a set's words, such as a query's, each of its lines has.

A weight for each word cannot say this, and it carries over to words that were never seen.
"""

from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from permlearn._learning.features import category_labels, is_categorical, non_numeric_columns
from permlearn._learning.words import split_words
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.label_ranking.items.lines import Lines

_N_COMMON_WORDS = 2000
# Two columns are compared if they share a word in this share of a sample of the lines.
_LEAST_MATCHES = 0.01
_SAMPLE = 20_000


@saved_as("part.Overlap")
class Overlap:
    """Each word of the set's text counts by how rare it is among the lines' texts."""

    _state = {"pairs_": list[tuple[int, int]], "shares_": dict[int, dict[str, float]]}

    def fit(self, lines: Lines, used: Array) -> Self:
        """Find the pairs of a set's column and a line's column, from the ``used`` lines."""
        varies = {
            number: lines.varies(column.name)
            for number, column in non_numeric_columns(lines.features)
            if is_categorical(column)
        }
        asking = [number for number in varies if not varies[number]]
        answering = [number for number in varies if varies[number] and asking]
        sample = lines.features.iloc[used[:_SAMPLE]]
        self.shares_ = {number: _common_words(sample.iloc[:, number]) for number in answering}
        self.pairs_ = [
            pair
            for pair in product(asking, answering)
            if (self._compare(sample, *pair) > 0).mean() >= _LEAST_MATCHES
        ]
        self.shares_ = {number: self.shares_[number] for _, number in self.pairs_}
        return self

    def transform(self, features: pd.DataFrame) -> pd.DataFrame:
        """The features, with a further column for each pair."""
        added = {
            f"{features.columns[first]} in {features.columns[second]} (share of words)": (
                self._compare(features, first, second)
            )
            for first, second in self.pairs_
        }
        return features.assign(**added)

    def _compare(self, features: pd.DataFrame, first: int, second: int) -> Array:
        query_of_line, queries = pd.factorize(category_labels(features.iloc[:, first]))
        text_of_line, texts = pd.factorize(category_labels(features.iloc[:, second]))
        words = sorted({word for query in queries for word in split_words(query)})
        if not words:
            return np.zeros(len(features))
        counter = CountVectorizer(analyzer=split_words, vocabulary=words, binary=True)
        shares = self.shares_[second]
        rarest = min(shares.values(), default=1.0) / 2
        rarities = -np.log([shares.get(word, rarest) for word in words])
        asked = counter.transform(queries)[query_of_line]
        found = asked.multiply(counter.transform(texts)[text_of_line])
        return (found @ rarities) / np.maximum(asked @ rarities, 1e-9)

    def _check_state(self, lengths: Lengths) -> None:
        is_inside = all(0 <= number < lengths["F"] for pair in self.pairs_ for number in pair)
        are_known = all(second in self.shares_ for _, second in self.pairs_)
        require(is_inside and are_known, "pairs_ is out of range")


def _common_words(column: pd.Series) -> dict[str, float]:
    """The share of the distinct texts that each of the commonest words is in."""
    texts = sorted(set(category_labels(column)))
    words = pd.Series([word for text in texts for word in sorted(set(split_words(text)))])
    return (words.value_counts().head(_N_COMMON_WORDS) / (len(texts) + 1)).to_dict()
