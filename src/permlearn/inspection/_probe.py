"""Put made-up rows to a fitted label ranker, in the form in which it takes its features."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.features import as_table, column_names
from permlearn._learning.provenance import were_trained_on
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.label_ranking import RankingsOutput, last_step
from permlearn.rankings import RankingData, Rankings, SparseTable, check_weights

# Past this many items, the probabilities of all pairs cost too much, and positions stand in.
_MOST_PAIRED_ITEMS = 200


class Probe:
    """A ranker, which may be a pipeline or a search, and the table of features that it is asked on.

    Whatever the table's type, the questions are pandas frames with its columns.
    """

    def __init__(self, ranker: Any, X: Table) -> None:
        self.model = getattr(ranker, "best_estimator_", ranker)
        self.ranker = last_step(self.model)[0]
        if not isinstance(self.ranker, RankingsOutput):
            raise InputError(
                "This explains a fitted label ranker, or a pipeline that ends in one, and not "
                f"a {type(self.ranker).__name__}.",
                "If rankings are the input, use pair_importance.",
            )
        check_is_fitted(self.ranker)
        if isinstance(X, RankingData) and hasattr(self.model, "feature_names_in_"):
            X = pd.concat(map(X._column, self.model.feature_names_in_), axis=1)
        self.items = self.ranker.item_names_
        self.table = as_table(X)
        self.columns = getattr(self.table, "columns", pd.RangeIndex(self.table.shape[1]))

    def rows(self, numbers: Array) -> pd.DataFrame:
        """Some rows of the table."""
        if isinstance(self.table, pd.DataFrame):
            return self.table.iloc[numbers].reset_index(drop=True)
        return as_frame(self.table[numbers])

    def was_trained_on(self, rankings: Rankings | SparseTable) -> bool:
        """Whether many rows of the table, with these rankings, are among the training rows."""
        sketch = getattr(self.ranker, "training_sketch_", None)
        features = as_table(last_step(self.model, self.table)[1])
        if column_names(features) and hasattr(self.ranker, "feature_names_in_"):
            features = features.reindex(columns=self.ranker.feature_names_in_)
        return sketch is not None and were_trained_on(sketch, features, rankings)

    def ranks(self, rows: pd.DataFrame) -> Array:
        return np.asarray(self.model.predict(self._restore(rows)))

    def positions(self, rows: pd.DataFrame) -> Array:
        """Each item's expected position, which is smooth if the ranker has probabilities."""
        if not self._has_pairs(rows):
            return self.ranks(rows)
        leads = np.concatenate([lead.sum(axis=2) for lead in self._leads(rows)])
        return (len(self.items) + 1 - leads) / 2

    def chance(self, rows: pd.DataFrame, first: int, second: int) -> Array:
        """The probability that one item is ahead of another. A tie counts half."""
        if not self._has_pairs(rows):
            ranks = self.ranks(rows)
            return (1 + np.sign(ranks[:, second] - ranks[:, first])) / 2
        return np.concatenate([(1 + lead[:, first, second]) / 2 for lead in self._leads(rows)])

    def _leads(self, rows: pd.DataFrame) -> Iterator[Array]:
        for part in blocks(len(rows), 2**22 / len(self.items) ** 2):
            ranker, X = last_step(self.model, self._restore(rows.iloc[part]))
            ahead = ranker.predict_pairwise(X)
            yield ahead - ahead.transpose(0, 2, 1)

    def _has_pairs(self, rows: pd.DataFrame) -> bool:
        if len(self.items) > _MOST_PAIRED_ITEMS or not hasattr(self.ranker, "predict_pairwise"):
            return False
        try:
            next(self._leads(rows.iloc[:1]))
        except ValueError:  # Its embedding has no pairs. If the rows are at fault, predict says so.
            return False
        return True

    def _restore(self, rows: pd.DataFrame) -> Any:
        if isinstance(self.table, pd.DataFrame):
            return rows
        return type(self.table)(rows.to_numpy()) if sparse.issparse(self.table) else rows.to_numpy()


def as_frame(table: Any) -> pd.DataFrame:
    """What `as_table` gives, as a frame."""
    check_array_size(table.shape, "A dense feature table", "Use fewer rows.")
    return pd.DataFrame(table.toarray() if sparse.issparse(table) else table)


def find_name(name: Hashable, names: Any, kind: str) -> int:
    """The number of an item or a feature that is given by name or, failing that, by number."""
    known = list(names)
    if name in known:
        return known.index(name)
    if isinstance(name, int | np.integer) and 0 <= name < len(known):
        return int(name)
    raise InputError(f"There is no {kind} {name!r}.", f"Choose among {listing(known)}.")


def row_weights(X: Table, sample_weight: Any, n_rows: int) -> Array:
    """The given weights, or else those of a `RankingData`."""
    is_own = sample_weight is None and isinstance(X, RankingData)
    return check_weights(X.weights if is_own else sample_weight, n_rows)
