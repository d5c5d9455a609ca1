"""Features that stay sparse: the columns of a sparse matrix, and the words of a text column."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from permlearn._learning.features import MAX_INDICATORS, category_labels, is_categorical, is_time
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.exceptions import InputError

#: The most frequent words of a column that are kept.
MAX_WORDS = 100_000
# A column is text if it has more distinct values than this, of this many words on average.
_MOST_PHRASES = 20
_LEAST_WORDS = 3.5
# A column with more distinct values than this share of its rows is an id.
_ID_SHARE = 0.9
# Scripts without spaces are read a character at a time.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    f"[{_UNSPACED}]|(?:[^\\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])+"
)


def is_text(column: pd.Series) -> bool:
    """Whether a column holds many different phrases, and is not declared to be categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype) or not _is_label(column):
        return False
    values = column.dropna().unique()
    lengths = [len(_WORD.findall(str(value))) for value in values[:: len(values) // 1000 + 1]]
    return len(values) > _MOST_PHRASES and sum(lengths) >= _LEAST_WORDS * len(lengths)


def has_many_categories(column: pd.Series) -> bool:
    """Whether a column has too many categories for dense indicators, and they recur."""
    return _is_label(column) and MAX_INDICATORS < column.nunique() < _ID_SHARE * len(column)


@saved_as("part.SparseEncoder")
class SparseEncoder:
    """Brings the columns that pass ±1 within it, and leaves the others, such as tf-idf, alone."""

    _state = {"scale_": "f8 F"}

    def fit(self, X: Any, weights: Array) -> Self:
        self.scale_ = np.ones(X.shape[1])
        used = _finite_rows(X)[weights > 0]
        np.maximum.at(self.scale_, used.indices, np.abs(used.data))
        return self

    def transform(self, X: Any, first_row: int = 0) -> sparse.csr_array:
        rows = _finite_rows(X, first_row)
        rows.data /= self.scale_[rows.indices]
        return rows

    def _check_state(self, lengths: Lengths) -> None:
        require((self.scale_ >= 1).all(), "scale_ is out of range")


@saved_as("part.Words")
class WordEncoder:
    """Tf-idf for the columns in ``split_``, and in its other columns an indicator for each value.

    Each of these columns weighs as much as all the table's remaining columns together.
    """

    _state = {"vocabularies_": dict[int, list[str]], "split_": list[int], "idf_": "f8 w"}

    def fit(self, X: pd.DataFrame, texts: list[int], categories: list[int]) -> Self:
        self.split_ = texts
        self.vocabularies_: dict[int, list[str]] = {}
        idf = []
        for number in sorted(texts + categories):
            documents = sorted(set(category_labels(X.iloc[:, number])))
            vectoriser = self._make_vectoriser(number).set_params(max_features=MAX_WORDS)
            # A word of one text alone says nothing of another, unless the texts are few.
            if number in texts and len(documents) > 1000:
                vectoriser.set_params(min_df=2)
            try:
                vectoriser.fit(documents)
            except ValueError:  # No word is in two texts.
                vectoriser.set_params(min_df=1, max_features=1).fit(documents)
            self.vocabularies_[number] = vectoriser.get_feature_names_out().tolist()
            idf.append(vectoriser.idf_)
        self.idf_ = np.concatenate(idf)
        return self

    def transform(self, X: Any, first_row: int = 0) -> sparse.csr_array:
        frame = pd.DataFrame(X)
        n_others = frame.shape[1] - len(self.vocabularies_)
        parts = []
        start = 0
        for number, words in self.vocabularies_.items():
            if not words:
                parts.append(sparse.csr_array((len(frame), 0)))
                continue
            vectoriser = self._make_vectoriser(number).set_params(vocabulary=words)
            vectoriser.idf_ = self.idf_[start : start + len(words)]
            rows, documents = pd.factorize(category_labels(frame.iloc[:, number]))
            parts.append(vectoriser.transform(documents)[rows] * max(n_others, 1) ** 0.5)
            start += len(words)
        return sparse.csr_array(sparse.hstack(parts, format="csr"))

    def _make_vectoriser(self, number: int) -> TfidfVectorizer:
        analyzer = split_words if number in self.split_ else _as_one_word
        return TfidfVectorizer(analyzer=analyzer, sublinear_tf=True)

    def _state_lengths(self) -> Lengths:
        return {"w": sum(map(len, self.vocabularies_.values()))}


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _as_one_word(text: str) -> list[str]:
    return [text]


def _is_label(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf" and not is_time(column) and is_categorical(column)


def _finite_rows(X: Any, first_row: int = 0) -> sparse.csr_array:
    rows = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X), dtype=np.float64, copy=True)
    rows.sum_duplicates()
    is_finite = np.isfinite(rows.data)
    if not is_finite.all():
        row = first_row + np.searchsorted(rows.indptr, is_finite.argmin(), side="right") - 1
        raise InputError(
            f"A sparse X must hold finite numbers, and row {row} does not.", "Fill in NaN and inf."
        )
    return rows
