"""A small network: two smooth hidden layers beside a linear shortcut, trained by AdamW."""

import math

import numpy as np

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_reassociated
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking.learners.adamw import bias_correction, schedule, update_rows
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.pair_loss import (
    check_outputs,
    count_outputs,
    count_paired,
    loss_gradient,
    pair_table,
    to_targets,
)
from permlearn.label_ranking.learners.task import Task

_WIDTH = 64
_BATCH = 64
_RATE = 0.02
_DECAY = 0.1
# What medium effort affords one network, and the networks of all the folds.
_MOST_STEPS = 10_000
_MOST_TOTAL_STEPS = 16_000
# On this many rows, training is first tried at a sixteenth and a quarter of its length.
_LEAST_PILOTED_ROWS = 2000
# Four times the steps must lower the held-out error by this share, for more to be worth trying.
_LEAST_GAIN = 0.04
# The optimiser takes all the weights as one row. A constant spares compiling an allocation.
_ONLY_ROW = np.zeros(1, np.int64)


@saved_as("part.Network")
class Network(Learner):
    """The mean of one network a fold, each kept as it was when it did best on its held-out rows."""

    _state = {
        "n_items_": int,
        "first_": "f4 k e h",
        "second_": "f4 k h h",
        "last_": "f4 k h o",
        "shortcut_": "f4 k e o",
    }

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        self.n_items_ = count_paired(task)
        X = _with_ones(task.means.X)
        n_repeats = max(1, round(task.effort**0.5 * (1 if len(task.folds) > 1 else 2)))
        folds = task.folds * n_repeats
        rngs = rng.spawn(len(folds))
        share, trained = _choose_length(X, task, rngs[0])
        jobs = list(zip(folds, rngs, strict=True))[len(trained) :]
        trained += map_threads(lambda job: _train(X, task, *job, share)[0], jobs, task.n_jobs)
        stacked = map(np.array, zip(*trained, strict=True))
        self.first_, self.second_, self.last_, self.shortcut_ = stacked

        held_out = np.zeros((task.n_checked, task.means.targets.shape[1]))
        for fold, layers in zip(folds, trained, strict=True):
            held_out[fold] += to_targets(_predict(X[fold], layers), self.n_items_) / n_repeats
        return held_out

    def predict(self, inputs: Inputs) -> Array:
        X = _with_ones(inputs.dense)
        networks = zip(self.first_, self.second_, self.last_, self.shortcut_, strict=True)
        outputs = np.mean([_predict(X, layers) for layers in networks], axis=0, dtype=float)
        return to_targets(outputs, self.n_items_)

    def _check_state(self, lengths: Lengths) -> None:
        require(lengths["e"] == lengths["D"] + 1, "first_ has the wrong shape")
        check_outputs(self.n_items_, lengths)


def _with_ones(X: Array) -> Array:
    return np.ascontiguousarray(np.column_stack([X, np.ones(len(X))]), np.float32)


def _count_steps(task: Task, n_rows: int) -> int:
    most = min(_MOST_STEPS, _MOST_TOTAL_STEPS / len(task.folds))
    return int(task.effort**0.5 * np.clip(100 * n_rows**0.5, 400, most))


def _choose_length(X: Array, task: Task, rng: np.random.Generator) -> tuple[float, list[tuple]]:
    """The share of the full steps that is worth taking, and any network so trained for fold 0.

    Noisy targets are learned in a fraction of the steps that exact ones go on gaining from.
    """
    fold = task.folds[0]
    if len(X) - len(fold) < _LEAST_PILOTED_ROWS:
        return 1.0, []
    short, short_error = _train(X, task, fold, rng, 1 / 16)
    long, long_error = _train(X, task, fold, rng, 1 / 4)
    if short_error <= long_error:
        return 1 / 16, [short]
    if long_error > (1 - _LEAST_GAIN) * short_error:
        return 1 / 4, [long]
    return 1.0, []


def _train(
    X: Array, task: Task, fold: Array, rng: np.random.Generator, share: float
) -> tuple[tuple, float]:
    """The layers at their best on the fold, and their error there."""
    n_inputs = X.shape[1]
    n_outputs = count_outputs(task)
    shapes = [(n_inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, n_outputs), (n_inputs, n_outputs)]
    state, layers, gradients = _allocate(shapes)
    for layer, spread in zip(layers, (1, 1, 0.1, 0), strict=True):
        layer[:] = rng.normal(size=layer.shape) * spread / len(layer) ** 0.5

    rows = np.setdiff1d(np.arange(len(X)), fold)
    batch = min(len(rows), _BATCH * (1 if len(rows) < 4000 else 4))
    n_steps = int(share * _count_steps(task, len(rows)))
    rates = schedule(_RATE, n_steps)
    known = task.means.targets, task.means.weights, pair_table(count_paired(task))
    room = np.empty((batch, n_inputs), np.float32), *_make_room(batch, layers)

    best = layers
    least_error = np.inf
    for steps in blocks(n_steps, min(n_steps / 20, 200)):
        checkpoint()
        count = (steps.stop - steps.start) * batch
        epochs = rng.permuted(np.tile(rows, (count // len(rows) + 1, 1)), axis=1)
        batches = epochs.ravel()[:count].reshape(-1, batch)
        _take_steps(X, batches, *known, state, layers, gradients, *room, rates, steps.start)
        error = task.means.error(to_targets(_predict(X[fold], layers), count_paired(task)), fold)
        if error <= least_error:
            least_error = error
            best = tuple(layer.copy() for layer in layers)
    return best, least_error


def _allocate(shapes: list[tuple[int, int]]) -> tuple[Array, tuple, tuple]:
    """The weights, their gradient and its two moments, each as one row; the first two by layer."""
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    state = np.zeros((4, 1, ends[-1]), np.float32)

    def by_layer(flat: Array) -> tuple:
        return tuple(map(np.reshape, np.split(flat, ends[:-1]), shapes))

    return state, by_layer(state[0, 0]), by_layer(state[1, 0])


def _make_room(n_rows: int, layers: tuple) -> tuple[Array, Array]:
    """Each hidden layer's values, their derivatives and the loss's gradient; and two outputs."""
    n_units, n_outputs = layers[2].shape
    hidden = np.empty((2, 3, n_rows, n_units), np.float32)
    return hidden, np.empty((2, n_rows, n_outputs), np.float32)


def _predict(X: Array, layers: tuple) -> Array:
    hidden, outputs = _make_room(len(X), layers)
    _forward(X, tuple(map(np.ascontiguousarray, layers)), hidden, outputs)
    return outputs[0]


@jit_reassociated
def _activate(values: Array, derivatives: Array) -> None:
    """Apply ``x (1 + x / sqrt(1 + x²)) / 2`` in place. Unit 0 is a bias."""
    one = np.float32(1)
    half = np.float32(0.5)
    for row in range(len(values)):
        for unit in range(values.shape[1]):
            x = values[row, unit]
            inverse = one / math.sqrt(one + x * x)
            gate = half + half * x * inverse
            values[row, unit] = x * gate
            derivatives[row, unit] = gate + half * x * inverse * inverse * inverse
        values[row, 0] = 1
        derivatives[row, 0] = 0


@jit
def _forward(X: Array, layers: tuple, hidden: Array, outputs: Array) -> None:
    inputs = X
    for depth in range(2):
        np.dot(inputs, layers[depth], hidden[depth, 0])
        _activate(hidden[depth, 0], hidden[depth, 1])
        inputs = hidden[depth, 0]
    np.dot(inputs, layers[2], outputs[0])
    np.dot(X, layers[3], outputs[1])
    for row in range(len(X)):
        for output in range(outputs.shape[2]):
            outputs[0, row, output] += outputs[1, row, output]


@jit
def _take_steps(
    X: Array,
    batches: Array,
    targets: Array,
    weights: Array,
    pairs: Array,
    state: Array,
    layers: tuple,
    gradients: tuple,
    inputs: Array,
    hidden: Array,
    outputs: Array,
    rates: Array,
    first_step: int,
) -> None:
    for number in range(len(batches)):
        rows = batches[number]
        step = first_step + number
        for at in range(len(rows)):
            for feature in range(X.shape[1]):
                inputs[at, feature] = X[rows[at], feature]
        _forward(inputs, layers, hidden, outputs)

        # Backward. `above` is the gradient in the values of the layer above.
        above = outputs[1]
        loss_gradient(outputs[0], rows, targets, weights, pairs, step, above)
        np.dot(inputs.T, above, gradients[3])
        for depth in range(1, -1, -1):
            np.dot(hidden[depth, 0].T, above, gradients[depth + 1])
            np.dot(above, layers[depth + 1].T, hidden[depth, 2])
            above = hidden[depth, 2]
            for at in range(len(rows)):
                for unit in range(above.shape[1]):
                    above[at, unit] *= hidden[depth, 1, at, unit]
        np.dot(inputs.T, above, gradients[0])

        rate = rates[step] * bias_correction(step)
        update_rows(state[0], state[2:], _ONLY_ROW, state[1], rate, rates[step] * _DECAY, 1e-12)
