"""Answers about pairs of items: probabilities, ties and partial orders."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_number, warn
from permlearn.embeddings import (
    KemenyEmbedding,
)
from permlearn.exceptions import NotOptimalWarning
from permlearn.label_ranking import _pairwise
from permlearn.label_ranking._regression import RegressionRanker
from permlearn.label_ranking._regressors.fitting import (
    IsSeen,
)
from permlearn.label_ranking._utilities import sorting
from permlearn.label_ranking._utilities.calibration import pair_chances
from permlearn.ordering import MAX_EXACT_TIED_ITEMS, BatchSolver, tie_rankings
from permlearn.rankings import (
    pair_matrices,
)


class PairAnswers(RegressionRanker):
    """The part of `LabelRanker` that needs the Kemeny embedding, from pair signs or utilities."""

    embedding: Any
    embedding_: Any
    regressor_: Any
    tie_regressor_: Any
    calibration_: Array
    seen_calibration_: Array | None

    def predict_pairwise(self, X: Table) -> Array:
        """Predict the probability that each item is strictly ahead of each other item.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n, n)
            ``[row, i, j]`` is the probability that item i is ahead of item j, and the diagonal is
            0. What ``[i, j]`` and ``[j, i]`` leave of 1 is the probability of a tie, which is 0
            unless the training rankings had ties.
        """
        return self._collect(X, self._pair_regressors(), self._chances, np.float64, 2)

    def predict_with_ties(self, X: Table) -> Any:
        """Predict rankings in which items tie where a tie is the better bet.

        The result is exact while no more than 13 items could tie with each other, and a warning
        counts any other rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n)
            The dense ranks that maximise the expected `tau_x`, as a frame after `set_output`.
        """
        regressors = self._pair_regressors()
        exact: list[bool] = []

        def answer(*predictions: Array) -> Array:
            margins, ties = self._margins(*predictions)
            start = self._order(predictions[0] if self._predicts_utilities else margins, solver)
            ranks, proved = tie_rankings(start, margins, ties, self.n_jobs)
            exact.extend(proved.tolist())
            return ranks

        with self._solver() as solver:
            ranks = self._collect(X, regressors, answer)
        if not all(exact):
            warn(
                f"In {exact.count(False):,} of {len(exact):,} rows more than "
                f"{MAX_EXACT_TIED_ITEMS} items could tie, so their ties come from a local search "
                "and are not proved optimal.",
                NotOptimalWarning,
            )
        return self._name_items(ranks, X)

    def predict_partial_order(self, X: Table, confidence: float = 0.9) -> Array:
        """Predict the pairs that the ranker is sure of, and abstain on the others.

        Each row is a strict partial order that `predict` extends. A confident pair is dropped if
        it would imply one that is not.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        confidence : float
            The least probability, from 0.5 to 1, at which a pair is asserted.

        Returns
        -------
        ndarray of bool, of shape (rows, n, n)
            ``[row, i, j]`` is True where item i is asserted to be ahead of item j.
        """
        level, regressors = check_number("confidence", confidence, 0.5, 1), self._pair_regressors()

        def answer(*predictions: Array) -> Array:
            orders = np.argsort(self._order(predictions[0], solver), axis=1)
            return _pairwise.keep_transitive(self._chances(*predictions) >= level, orders)

        with self._solver() as solver:
            return self._collect(X, regressors, answer, np.bool_, 2)

    def _regress(
        self, X: Any, regressors: list[Any], width: int
    ) -> Iterator[tuple[slice, list[Array]]]:
        """Pairs that no chain of comparisons links are even, whatever a model's utilities say."""
        has_signs = isinstance(self.embedding_, KemenyEmbedding) and not self._predicts_utilities
        for rows, predictions in super()._regress(X, regressors, width):
            if has_signs:
                predictions[0] = self._mask_unlinked(predictions[0])
            yield rows, predictions

    def _mask_unlinked(self, signs: Array) -> Array:
        if not self.item_groups_.any():
            return signs
        labels, (i, j) = (
            self.item_groups_[self.item_order_],
            np.triu_indices(len(self.item_order_), 1),
        )
        return signs * (labels[i] == labels[j])

    def _order(self, predictions: Array, solver: BatchSolver) -> Array:
        if self._predicts_utilities:
            return sorting.to_ranks(predictions)
        return self._decoders.pairs(predictions, solver)

    def _solver(self) -> BatchSolver:
        own = self if isinstance(self.embedding, str) else self.embedding_
        return BatchSolver(own.time_limit, own.n_jobs)

    def _pair_regressors(self) -> list[Any]:
        check_is_fitted(self)
        if not isinstance(self.embedding_, KemenyEmbedding):
            raise ValueError(
                "Predictions about pairs need "
                + option("embedding", "kemeny")
                + ". Refit with that."
            )
        way_out = "Use predict_top or predict_first."
        check_item_count(len(self.item_names_), MAX_PAIRWISE_ITEMS, "A table of pairs", way_out)
        is_seen = None if self.seen_calibration_ is None else IsSeen(self.regressor_.seen_)
        return [part for part in (self.regressor_, is_seen, self.tie_regressor_) if part]

    def _margins(self, signs: Array, *others: Array) -> tuple[Array, Array]:
        """From what `_pair_regressors` predict: P(i ahead) - P(j ahead), and P(tie), for i < j."""
        if self._predicts_utilities:
            margins, chances = pair_chances(signs, self.regressor_.tie_slopes_)
            return self._mask_unlinked(margins), chances
        margins = _pairwise.calibrate(signs, self.calibration_)
        if self.seen_calibration_ is not None:
            margins[others[0]] = _pairwise.calibrate(signs[others[0]], self.seen_calibration_)
        ties = others[-1] if self.tie_regressor_ else 0.0
        return margins, np.clip(ties, 0, 1 - np.abs(margins))

    def _chances(self, *predictions: Array) -> Array:
        margins, ties = self._margins(*predictions)
        n_items = len(self.item_names_)
        return (
            np.clip(pair_matrices(margins, n_items) + pair_matrices(1 - ties, n_items, 1), 0, 2) / 2
        )
