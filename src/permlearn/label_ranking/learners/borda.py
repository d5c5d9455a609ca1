"""A learner of pair signs or of positions, as a learner of utilities."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.task import Task
from permlearn.rankings import pair_matrices

# Signs are shrunk by this much, so that a pair which looks sure has finite log-odds.
_CERTAINTY = 0.95


@saved_as("part.Borda")
class Borda(Learner):
    """An item's utility is its mean lead over the others.

    A lead is the log-odds that an expected sign stands for, once the sign is shrunk by
    ``certainty_``. If that is 0, it is the sign itself, which gives Borda's count.
    """

    output = "utilities"
    _state = {"learner_": Learner, "n_items_": int, "paired_": bool, "certainty_": float}
    _own_axes = ("T",)

    def of(self, learner: Learner) -> Self:
        self.learner_ = learner
        return self

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.n_items_ = task.n_items
        self.paired_ = task.has_pair_signs
        self.certainty_ = _CERTAINTY
        return self._to_utilities(self.learner_.fit(task, rng))

    def predictor(self) -> Callable[[Inputs], Array]:
        predict_targets = self.learner_.predictor()
        n_targets = self.n_items_**2 if self.paired_ else self.n_items_

        def predict(inputs: Inputs) -> Array:
            parts = blocks(len(inputs), 2**20 / n_targets)
            return np.vstack([self._to_utilities(predict_targets(inputs[at])) for at in parts])

        return predict

    def _to_utilities(self, signs: Array) -> Array:
        """An item's centred position is its mean sign, so the two kinds of target are alike."""
        if self.certainty_ > 0:
            leads = 2 * np.arctanh(self.certainty_ * np.clip(signs, -1, 1))
        else:
            leads = 4 * signs  # About the size of log-odds.
        return pair_matrices(leads, self.n_items_).mean(axis=2) if self.paired_ else leads

    def _state_lengths(self) -> Lengths:
        require(0 <= self.certainty_ < 1, "certainty_ is out of range")
        n_targets = math.comb(self.n_items_, 2) if self.paired_ else self.n_items_
        return {"N": self.n_items_, "T": n_targets}
