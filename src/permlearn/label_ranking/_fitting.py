"""The steps that every built-in learner goes through: its own fit, and then the repeats."""

from typing import NamedTuple

import numpy as np

from permlearn._learning.repeats import Repeats
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import serial_blas
from permlearn.label_ranking._repeats import Shrunk, learn_repeats
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.task import Task


class Fitted(NamedTuple):
    """A learner, and what its fit found out along the way."""

    learner: Learner
    task: Task
    held_out: Array  #: for the task's first inputs, as if they were new
    repeats: Repeats | None

    def for_all_inputs(self) -> Learner:
        """The learner to predict with."""
        if self.repeats is None:
            return self.learner
        return Shrunk().keep(self.learner, self.task, self.repeats)


def fit_learner(learner: Learner, task: Task, rng: np.random.Generator) -> Fitted:
    with serial_blas():
        held_out = learner.fit(task, rng)
        return Fitted(learner, task, held_out, learn_repeats(learner, task, held_out, rng))
