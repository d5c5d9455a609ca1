"""Features that stay sparse: the columns of a sparse matrix, and the words of a text column."""

import re
from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from permlearn._learning.features import (
    MAX_DENSE_COLUMNS,
    MAX_INDICATORS,
    FeatureEncoder,
    category_labels,
    is_categorical,
    is_time,
)
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as

#: The most frequent words of a column that are kept.
MAX_WORDS = 100_000
# A column is text if it has more distinct values than this, of this many words on average.
_MOST_PHRASES, _LEAST_WORDS = 20, 3.5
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


def is_wide(X: Any) -> bool:
    """Whether a dense table would lose much of what these features say."""
    if isinstance(X, pd.DataFrame):
        return any(is_text(column) for _, column in X.items())
    return sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS


def fit_sparse_encoder(X: Any, weights: Array) -> Any:
    """The encoder for a model that takes sparse rows as readily as dense ones."""
    if sparse.issparse(X):
        is_full = X.nnz > X.shape[0] * X.shape[1] / 3 or np.isnan(X.data).any()
        if is_wide(X) or not is_full:
            return SparseEncoder().fit(X, weights)
    elif isinstance(X, pd.DataFrame):
        columns = [number for number, (_, column) in enumerate(X.items()) if _has_words(column)]
        if columns:
            return WordEncoder().fit(X, weights, columns)
    return FeatureEncoder(True).fit(X, weights)


@saved_as("part.SparseEncoder")
class SparseEncoder:
    """Brings the columns that pass ±1 within it, and leaves the others, such as tf-idf, alone."""

    _state = {"scale_": "f8 F"}
    text_columns = ()

    def fit(self, X: Any, weights: Array) -> Self:
        self.scale_ = np.ones(X.shape[1])
        used = _finite_rows(X)[weights > 0]
        np.maximum.at(self.scale_, used.indices, np.abs(used.data))
        return self

    @property
    def n_sparse(self) -> int:
        return len(self.scale_)

    def transform(self, X: Any, first_row: int = 0) -> sparse.csr_array:
        rows = _finite_rows(X, first_row)
        rows.data /= self.scale_[rows.indices]
        return rows.astype(np.float32)

    def report_unseen(self, X: Any) -> None:
        """A sparse matrix has no categories to report."""

    def _check_state(self, lengths: Lengths) -> None:
        require((self.scale_ >= 1).all(), "scale_ is out of range")


@saved_as("part.WordEncoder")
class WordEncoder:
    """Tf-idf for the text columns, and an indicator for each value of a column with very many.

    The other columns come first, as a `FeatureEncoder` gives them. Each column of words weighs as
    much as all of those together.
    """

    _state = {
        "others_": (FeatureEncoder, None),
        "vocabularies_": dict[int, list[str]],
        "split_": list[int],
        "idf_": "f8 w",
    }
    _own_axes = ("D", "F")

    def fit(self, X: pd.DataFrame, weights: Array, columns: list[int]) -> Self:
        self.split_ = [number for number in columns if is_text(X.iloc[:, number])]
        self.vocabularies_: dict[int, list[str]] = {}
        idf = []
        for number in columns:
            texts = set(category_labels(X.iloc[weights > 0, number]))
            counts = Counter(word for text in texts for word in set(self._words(number, text)))
            # A word of one text alone says nothing of another, unless the texts are few.
            least = 2 if number in self.split_ and len(texts) > 1000 else 1
            words = sorted(word for word, count in counts.items() if count >= least)
            self.vocabularies_[number] = words = sorted(words, key=lambda w: -counts[w])[:MAX_WORDS]
            idf += [1 + np.log((1 + len(texts)) / (1 + counts[word])) for word in words]
        self.idf_, others = np.array(idf, np.float64), self._others(X)
        self.others_ = FeatureEncoder(True).fit(X.iloc[:, others], weights) if others else None
        return self

    @property
    def n_sparse(self) -> int:
        return len(self.idf_)

    @property
    def text_columns(self) -> list[int]:
        """The columns that a file must give as text."""
        inner = self.others_.text_columns if self.others_ else []
        numbers = range(max(inner, default=0) + len(self.vocabularies_) + 1)
        others = [number for number in numbers if number not in self.vocabularies_]
        return [*self.vocabularies_, *(others[number] for number in inner)]

    def transform(self, X: Any, first_row: int = 0) -> sparse.csr_array:
        X, parts, start, size = pd.DataFrame(X), [], 0, 1.0
        if self.others_:
            dense = self.others_.transform(X.iloc[:, self._others(X)], first_row)
            parts, size = [sparse.csr_array(dense)], len(self._others(X)) ** 0.5
        for number, known in self.vocabularies_.items():
            counts = self._count(number, X.iloc[:, number])
            counts.data = (1 + np.log(counts.data)) * self.idf_[start + counts.indices]
            parts.append(normalize(counts) * size if known else counts)
            start += len(known)
        return sparse.csr_array(sparse.hstack(parts, format="csr", dtype=np.float32))

    def report_unseen(self, X: Any) -> None:
        """Warn of new categories in the other columns. New words are to be expected."""
        if self.others_:
            self.others_.report_unseen(pd.DataFrame(X).iloc[:, self._others(X)])

    def _others(self, X: Any) -> list[int]:
        return [number for number in range(X.shape[1]) if number not in self.vocabularies_]

    def _words(self, number: int, text: str) -> list[str]:
        return _WORD.findall(text.casefold()) if number in self.split_ else [text]

    def _count(self, number: int, column: pd.Series) -> sparse.csr_array:
        place = {word: at for at, word in enumerate(self.vocabularies_[number])}
        rows, texts = pd.factorize(category_labels(column))
        found = [[place[w] for w in self._words(number, text) if w in place] for text in texts]
        words = np.fromiter((word for text in found for word in text), np.int64)
        cells = np.repeat(np.arange(len(found)), list(map(len, found))), words
        return sparse.csr_array((np.ones(len(words)), cells), (len(found), len(place)))[rows]

    def _state_lengths(self) -> Lengths:
        return {"w": sum(map(len, self.vocabularies_.values()))}


def _is_label(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf" and not is_time(column) and is_categorical(column)


def _has_words(column: pd.Series) -> bool:
    return is_text(column) or (_is_label(column) and column.nunique() > MAX_INDICATORS)


def _finite_rows(X: Any, first_row: int = 0) -> sparse.csr_array:
    rows = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X), dtype=np.float64, copy=True)
    rows.sum_duplicates()
    if not (is_finite := np.isfinite(rows.data)).all():
        row = first_row + np.searchsorted(rows.indptr, is_finite.argmin(), side="right") - 1
        raise ValueError(
            f"A sparse X must hold finite numbers, and row {row} does not. Fill in NaN and inf."
        )
    return rows
