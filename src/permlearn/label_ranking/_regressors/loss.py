"""The last step and the loss of the linear and neural regressors.

For pair signs, a model gives each item a utility, and the log-odds that i is ahead of j is
``u[i] - u[j]``: the pairwise logistic loss. Other targets are fitted directly, by squared error.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.state import Lengths, require
from permlearn.label_ranking._regressors.base import Training

# With more pairs than this, each row is trained on a different regular sample of them.
_MOST_PAIRS = 400


def count_outputs(data: Training) -> int:
    return data.n_items or data.targets.shape[1]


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
    outputs: Array, rows: Array, targets: Array, weights: Array, pairs: Array, turn: int
) -> tuple[float, Array]:
    """The loss of ``outputs`` for these rows, summed over rows and averaged over targets."""
    n_targets = targets.shape[1]
    stride = (n_targets // _MOST_PAIRS) | 1 if len(pairs) else 1
    gradient = np.zeros_like(outputs)
    loss = 0.0
    for at in range(len(rows)):
        row = rows[at]
        for column in range((row + turn) % stride, n_targets, stride):
            weight = weights[row, column if weights.shape[1] > 1 else 0] * stride / n_targets
            if weight == 0:
                continue
            if len(pairs) == 0:
                residual = outputs[at, column] - targets[row, column]
                loss += weight * residual**2 / 2
                gradient[at, column] = weight * residual
                continue
            i, j = pairs[column, 0], pairs[column, 1]
            odds, chance = outputs[at, i] - outputs[at, j], (1 + targets[row, column]) / 2
            tail = np.exp(-abs(odds)) if abs(odds) < 30 else 0.0
            loss += weight * (max(odds, 0) - chance * odds + np.log(1 + tail))
            derivative = weight * ((1.0 if odds > 0 else tail) / (1 + tail) - chance)
            gradient[at, i] += derivative
            gradient[at, j] -= derivative
    return loss, gradient
