"""The regressors of the pair path, as one member of the blend of utilities."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import blocks
from permlearn.label_ranking._regressors.base import Regressor
from permlearn.label_ranking._regressors.fitting import BUILT_IN, Problem, Tuned
from permlearn.label_ranking._utilities.lists import fingerprints
from permlearn.rankings import Rankings, SparseTable, pair_matrices, pair_signs

#: The most targets, over all rows, at which the default blends these regressors in.
MOST_TARGETS = 2**20


@saved_as("part.BordaScores")
class BordaScores:
    """Each item's expected wins less losses: from the pairs if they fit, or else regressed on."""

    _state = {"regressor_": Regressor, "n_items_": int, "paired_": bool, "width_": int}
    _own_axes = ("D", "T")

    @staticmethod
    def is_affordable(table: SparseTable, n_inputs: int, effort: float) -> bool:
        """Whether the rows are few enough, and rank enough of the items."""
        is_small = len(table) * table.n_items <= 16 * MOST_TARGETS * effort
        is_full = table.n_ranked.mean() >= table.n_items / 4
        return is_small and is_full and n_inputs * table.n_items <= MOST_TARGETS * effort

    def fit(self, problem: Problem, entries: SparseTable, regressor: str, n_dense: int) -> Tuned:
        """Fit a built-in regressor to the first ``n_dense`` features. It holds out scores."""
        way_out = "Use the default regressor, whose cost follows the listed entries."
        check_array_size(entries.shape, "Regressing on a table of positions", way_out, itemsize=64)
        table = Rankings.from_sparse(entries)
        self.n_items_, self.width_ = table.n_items, n_dense + sparse.issparse(problem.X)
        problem = problem._replace(X=(X := self._dense_part(problem.X)), features=X)
        # The pairs of a top-k list are mostly ties, and less worth their cost.
        most = MOST_TARGETS * (1 if entries.tied_last.all() else 4)
        is_small = len(table) * table.n_pairs <= most * problem.effort
        self.paired_ = bool(is_small and (table.n_items <= 40 or not table.gapped.any()))
        if self.paired_:
            targets = pair_signs(table, mask_gaps=True, dtype=np.float32)
        else:
            targets = (-2 * centred_positions(table)).astype(np.float32)
        tuned = problem.tune(BUILT_IN[regressor](), targets, table.n_items * self.paired_)
        self.regressor_ = tuned.regressor
        return tuned._replace(held_out=self._to_scores(tuned.held_out))

    def predictor(self) -> Callable[[Array], Array]:
        predict = self.regressor_.predictor()
        size = MOST_TARGETS / self.n_items_ ** (1 + self.paired_)
        return lambda X: np.vstack(
            [self._to_scores(predict(self._dense_part(X[at]))) for at in blocks(X.shape[0], size)]
        )

    def _dense_part(self, X: Any) -> Array:
        """A trace of the words, too faint to learn from, keeps rows that differ in them apart."""
        if not sparse.issparse(X):
            return X
        return np.hstack([X[:, : self.width_ - 1].toarray(), 1e-20 * fingerprints(X)[:, :1]])

    def _to_scores(self, predictions: Array) -> Array:
        """Scaled to about the size of log-odds."""
        if self.paired_:
            return 4 * pair_matrices(predictions, self.n_items_).mean(axis=2)
        return 4 * predictions

    def _state_lengths(self) -> Lengths:
        n_targets = math.comb(self.n_items_, 2) if self.paired_ else self.n_items_
        return {"N": self.n_items_, "T": n_targets, "D": self.width_}


def centred_positions(table: Rankings) -> Array:
    """Each item's mid-rank among those that its row ranks, from -1/2 to 1/2; 0 if unranked."""
    middles = (table.spans.start + table.spans.size / 2) / np.maximum(table.n_ranked, 1)[:, None]
    return np.where(table.levels > 0, middles - 0.5, 0)
