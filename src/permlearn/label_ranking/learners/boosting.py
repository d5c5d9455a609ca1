"""Boosted trees as a learner of target vectors."""

from functools import partial

import numpy as np

from permlearn._choice import list_ranked
from permlearn._learning.inputs import Inputs
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.grove import Grove, Growth, boost, can_boost
from permlearn.label_ranking.learners.strict_lists import StrictLists
from permlearn.label_ranking.learners.task import Task

# What medium effort affords: binned features that one round reads, over all outputs and folds.
_MOST_CELLS = 2e7
# Growing a tree costs at least as much as reading this many cells.
_CELLS_A_TREE = 1e5


@saved_as("part.Boosting")
class Boosting(Learner):
    """The mean of the folds' groves.

    For the signs of the pairs, the trees give each item a utility under the Plackett-Luce loss,
    which takes a tree a round for each item rather than for each pair. Any other target has trees
    of its own, under squared error.
    """

    _state = {"grove_": Grove, "start_": "f8 o", "paired_": bool}

    def cost(self, task: Task) -> float:
        n_outputs = task.n_items if task.has_pair_signs else task.means.targets.shape[1]
        n_cells = (task.means.X.size + _CELLS_A_TREE) * n_outputs * len(task.folds)
        share = n_cells / (_MOST_CELLS * task.effort)
        return share if share > 1 or can_boost() else np.inf

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.paired_ = task.has_pair_signs
        X = task.means.X.astype(np.float32)
        if self.paired_:
            table = list_ranked(task.lists.targets)
            owners = np.asarray(task.lists.groups)
            cells = owners[table.entry_rows] * task.n_items + table.indices
            objective = StrictLists.from_table(table, cells).differentiate
            weights = task.lists.weights
            self.start_ = np.zeros(task.n_items)
        else:
            objective = partial(_squared_error, task.means)  # type: ignore[assignment]
            owners = np.arange(len(task))
            weights = np.ones(len(task))
            self.start_ = task.means.mean

        held = [np.isin(owners, fold) for fold in task.folds]
        folds = [(weights * ~is_held, weights * is_held) for is_held in held]
        starts = [np.tile(self.start_, (len(X), 1))] * len(folds)
        growth = Growth(5, 0.12 / task.effort**0.5, int(300 * task.effort**0.5))
        groves = boost(X, objective, folds, starts, growth, rng, task.n_jobs)
        self.grove_ = Grove.average(groves)
        parts = zip(groves, task.folds, strict=True)
        return np.vstack([self._targets(grove, X[fold]) for grove, fold in parts])

    def predict(self, inputs: Inputs) -> Array:
        return self._targets(self.grove_, inputs.dense)

    def _targets(self, grove: Grove, X: Array) -> Array:
        outputs = self.start_ + grove.predict(X, len(self.start_))
        if not self.paired_:
            return outputs
        i, j = np.triu_indices(outputs.shape[1], 1)
        return np.tanh((outputs[:, i] - outputs[:, j]) / 2)

    def _check_state(self, lengths: Lengths) -> None:
        n_outputs = lengths["o"]
        n_targets = n_outputs * (n_outputs - 1) // 2 if self.paired_ else n_outputs
        require(n_targets == lengths["T"], "start_ has the wrong shape")


def _squared_error(means: Rows, outputs: Array, weights: Array) -> tuple[Array, Array, Array]:
    errors = outputs.reshape(means.targets.shape) - means.targets
    curvatures = np.broadcast_to(weights[:, None] * means.weights, errors.shape)
    return curvatures * errors, curvatures, (means.weights * errors**2).sum(axis=1) / 2
