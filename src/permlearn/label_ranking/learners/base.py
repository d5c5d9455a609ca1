"""What a learner is: it states its cost, fits a `Task`, and predicts for new inputs."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn.label_ranking.learners.task import Task

#: A learner predicts the task's target vectors, such as pair signs, or a utility for each item.
Output = Literal["targets", "utilities"]

Given = TypeVar("Given")
Asked = TypeVar("Asked")


class Learner(Generic[Given, Asked]):
    """A model that tunes itself, and whose fitted state is plain arrays.

    A label ranker's learner is given a `Task` and asked about `Inputs`. An item ranker's is given a
    `SetTask` and asked about `Offers`.
    """

    output: Output = "targets"

    def cost(self, task: Given) -> float:
        """The work of a fit, as a share of what the task's effort affords.

        A blend leaves out a learner whose cost is above 1. The default suits one that bounds its
        own work, by sampling rows or limiting steps.
        """
        return 0.0

    def prior_weight(self, task: Given) -> float:
        """How much a blend trusts this learner, beside the others, before it sees their errors."""
        return 1.0

    def fit(self, task: Given, rng: np.random.Generator) -> Array:
        """Fit, and predict each input of ``task.folds`` without having seen it or its group."""
        raise NotImplementedError

    def predict(self, inputs: Asked) -> Array:
        raise NotImplementedError

    def predictor(self) -> Callable[[Asked], Array]:
        """`predict`, after any set-up that many blocks of rows can share."""
        return self.predict


def affordable(members: dict[str, Learner], task: Any) -> dict[str, Learner]:
    return {name: member for name, member in members.items() if member.cost(task) <= 1}


@saved_as("part.Constant")
class Constant(Learner):
    """For a task that can hold nothing out: its inputs are all the same, or all of one group."""

    _state = {"mean_": "f8 T"}

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.mean_ = task.means.mean
        return np.empty((0, len(self.mean_)))

    def predict(self, inputs: Inputs) -> Array:
        return np.tile(self.mean_, (len(inputs), 1))
