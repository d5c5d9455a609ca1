"""The last step and the loss of the linear and neural regressors.

For pair signs, a model gives each item a utility, and the log-odds that i is ahead of j is
``u[i] - u[j]``: the pairwise logistic loss. Other targets are fitted directly, by squared error.
"""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.state import Lengths, require
from permlearn.label_ranking.learners.task import Task

# With more pairs than this, each row is trained on a different regular sample of them.
_MOST_PAIRS = 400


def count_paired(task: Task) -> int:
    """The number of items if the targets are pair signs, and 0 if not."""
    return task.n_items if task.has_pair_signs else 0


def count_outputs(task: Task) -> int:
    return count_paired(task) or task.means.targets.shape[1]


def check_outputs(n_items: int, lengths: Lengths) -> None:
    """For a saved model with ``o`` outputs."""
    fits = n_items in (0, lengths["N"]) and lengths["o"] == (n_items or lengths["T"])
    require(fits, "its outputs have the wrong shape")


def pair_table(n_items: int) -> Array:
    """The two items of each pair; empty where the targets are not pair signs."""
    return np.ascontiguousarray(np.transpose(np.triu_indices(n_items, 1)), np.uint32)


def to_targets(outputs: Array, n_items: int) -> Array:
    """The expected targets, given a model's outputs."""
    if not n_items:
        return outputs
    i, j = np.triu_indices(n_items, 1)
    return np.tanh((outputs[:, i] - outputs[:, j]) / 2)


@jit
def loss_gradient(
    outputs: Array,
    rows: Array,
    targets: Array,
    weights: Array,
    pairs: Array,
    turn: int,
    gradient: Array,
) -> float:
    """The loss of ``outputs`` for these rows, summed over rows and averaged over targets.

    Fills in ``gradient``. A row needs an exponential for each item, and not for each pair; and one
    logarithm for each run of pairs of equal weight.
    """
    n_targets = targets.shape[1]
    n_outputs = outputs.shape[1]
    stride = (n_targets // _MOST_PAIRS) | 1 if len(pairs) else 1
    worths = np.empty(n_outputs)
    loss = 0.0
    run_product = 1.0  # Of the chances of the pairs in the present run.
    run_weight = 0.0
    for at in range(len(rows)):
        row = rows[at]
        for item in range(n_outputs):
            gradient[at, item] = 0
            worths[item] = math.exp(np.float64(outputs[at, item])) if len(pairs) else 0.0
        # Unsigned indices spare the compiled loop its test for negative ones.
        start = np.uint64((row + turn) % stride)
        for column in range(start, np.uint64(n_targets), np.uint64(stride)):
            weight = np.float64(weights[row, column] if weights.shape[1] > 1 else weights[row, 0])
            if weight == 0:
                continue
            weight *= stride / n_targets
            if len(pairs) == 0:
                residual = outputs[at, column] - targets[row, column]
                loss += weight * residual * residual / 2
                gradient[at, column] = weight * residual
                continue
            if weight != run_weight or run_product < 1e-200:
                loss -= run_weight * math.log(run_product)
                run_product = 1.0
                run_weight = weight
            i = pairs[column, 0]
            j = pairs[column, 1]
            log_odds = outputs[at, i] - outputs[at, j]
            share_ahead = (1 + targets[row, column]) / 2
            both = worths[i] + worths[j]
            chance_ahead = worths[i] / both
            if chance_ahead > 1e-100 and both > 1e-200:
                run_product *= chance_ahead
                loss += weight * (1 - share_ahead) * log_odds
            else:  # The worths are out of range.
                chance_ahead = 1 / (1 + math.exp(-log_odds))
                loss += weight * (np.logaddexp(0.0, log_odds) - share_ahead * log_odds)
            derivative = weight * (chance_ahead - share_ahead)
            gradient[at, i] += derivative
            gradient[at, j] -= derivative
    return loss - run_weight * math.log(run_product)
