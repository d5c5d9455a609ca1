"""Boosted trees that give each line a utility."""

from typing import Self

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import require, saved_as, within
from permlearn.label_ranking.items.logit import Logit
from permlearn.label_ranking.items.offers import Offers
from permlearn.label_ranking.items.task import SetTask
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.grove import Grove, Growth, boost, can_boost
from permlearn.label_ranking.learners.strict_lists import StrictLists

# What medium effort affords the trees on whole sets: items times their features.
_MOST_SET_COLUMNS = 300
_MOST_SET_ITEMS = 12
# Standardised features are never this low, so a tree can tell that an item is not on offer.
_ABSENT = -1e6
# With this many held-out sets, trees are trusted as much as the logit before they are tested.
_TRUSTED_SETS = 1000


class SetTrees(Learner[SetTask, Offers]):
    """The mean of the folds' groves, which may add to a logit that is fitted before them."""

    output = "utilities"
    _state = {"grove_": Grove, "varying_": "i8 v", "logit_": (Logit, None)}
    depth: int

    def after(self, logit: Logit | None) -> Self:
        self.logit_ = logit
        return self

    def cost(self, task: SetTask) -> float:
        has_features = task.offers.dense.shape[1] + task.offers.indicators.shape[1] > 0
        return 0.0 if task.folds and has_features and can_boost() else np.inf

    def prior_weight(self, task: SetTask) -> float:
        return min(len(task.table) / _TRUSTED_SETS, 1.0)

    def fit(self, task: SetTask, rng: np.random.Generator) -> Array:
        self.varying_ = np.flatnonzero(task.offers.varying)
        X, n_outputs, cells = self._lay_out(task.offers)
        starts = np.zeros((len(task.folds), len(X) * n_outputs))
        if self.logit_ is not None:
            starts[:, cells] = self.logit_._fold_utilities
        # Larger data take longer steps, so that the number of rounds stays about the same.
        rate = 0.12 * max(len(task.table) / 4000, 1) ** 0.25 / task.effort**0.5
        growth = Growth(self.depth, min(rate, 0.4), int(200 * task.effort**0.6))
        groves = boost(
            X,
            StrictLists.from_table(task.table, cells).differentiate,
            task.folds,
            list(starts.reshape(-1, len(X), n_outputs)),
            growth,
            rng,
            task.n_jobs,
        )
        self.grove_ = Grove.average(groves)
        for start, grove, held in zip(starts, groves, task.held_lines, strict=True):
            rows = np.unique(cells[held] // n_outputs)
            start.reshape(-1, n_outputs)[rows] += grove.predict(X[rows], n_outputs)
        return task.held_out(list(starts[:, cells]))

    def predict(self, inputs: Offers) -> Array:
        require(within(self.varying_, inputs.dense.shape[1]), "varying_ is out of range")
        X, n_outputs, cells = self._lay_out(inputs)
        utilities = np.append(self.grove_.predict(X, n_outputs), 0)[cells]
        return utilities if self.logit_ is None else utilities + self.logit_.predict(inputs)

    def _lay_out(self, offers: Offers) -> tuple[Array, int, Array]:
        """The trees' features, their outputs a row, and each line's output; -1 if it has none."""
        raise NotImplementedError


@saved_as("part.LineTrees")
class LineTrees(SetTrees):
    """A row for each line: its features, and how they differ from the mean of its set.

    The differences let an item's appeal depend on its rivals, which Luce's axiom forbids.
    """

    def __init__(self, depth: int = 6) -> None:
        self.depth = depth

    def _lay_out(self, offers: Offers) -> tuple[Array, int, Array]:
        dense = offers.dense.astype(np.float32, copy=False)
        # Summed in double precision, a set's mean is the same in any order of its lines.
        contrasts = offers.centred(dense[:, self.varying_].astype(np.float64)).round(6)
        sizes = offers.sizes[offers.sets, None]
        X = np.hstack([dense, contrasts, offers.indicators, sizes], dtype=np.float32)
        return X, 1, np.arange(len(X))


@saved_as("part.WholeSetTrees")
class WholeSetTrees(SetTrees):
    """For a few items that recur: a row for each set, with all their features side by side."""

    depth = 5

    def cost(self, task: SetTask) -> float:
        n_items = task.offers.items.shape[1]
        if n_items == 0:
            return np.inf
        n_columns = n_items * task.offers.varying.sum()
        own = max(n_items / _MOST_SET_ITEMS, n_columns / (_MOST_SET_COLUMNS * task.effort))
        return max(own, super().cost(task))

    def _lay_out(self, offers: Offers) -> tuple[Array, int, Array]:
        n_items = offers.items.shape[1]
        items = offers.item_numbers
        is_known = items >= 0
        by_item = np.full((len(offers.sizes), n_items, len(self.varying_) + 1), _ABSENT, np.float32)
        own = np.column_stack([offers.dense[:, self.varying_], np.zeros(len(offers))])
        by_item[offers.sets[is_known], items[is_known]] = own[is_known]
        shared = np.delete(offers.dense[offers.indptr[:-1]], self.varying_, axis=1)
        X = np.hstack([shared, by_item.reshape(len(shared), -1)], dtype=np.float32)
        return X, n_items, np.where(is_known, offers.sets * n_items + items, -1)
