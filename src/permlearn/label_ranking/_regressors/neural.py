"""A small network: two smooth hidden layers beside a linear shortcut, trained by AdamW."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_reassociated
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.loss import (
    check_outputs,
    count_outputs,
    loss_gradient,
    pair_table,
    to_targets,
)

_WIDTH = 64
_BATCH = 64
_RATE = 0.02
_DECAY = 0.1


@saved_as("part.Network")
class Network(Regressor):
    """The mean of one network a fold, each kept as it was when it did best on its held-out rows."""

    _state = {
        "n_items_": int,
        "first_": "f4 k e h",
        "second_": "f4 k h h",
        "last_": "f4 k h o",
        "shortcut_": "f4 k e o",
    }

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        self.n_items_ = data.n_items
        X = _with_ones(data.X)
        n_repeats = max(1, round(data.effort**0.5 * (1 if len(data.folds) > 1 else 2)))
        folds = data.folds * n_repeats
        tasks = list(zip(folds, rng.spawn(len(folds)), strict=True))
        trained = map_threads(lambda task: _train(X, data, *task), tasks, data.n_jobs)
        self.first_, self.second_, self.last_, self.shortcut_ = map(
            np.array, zip(*trained, strict=True)
        )
        held_out = np.zeros((data.n_checked, data.targets.shape[1]))
        for fold, layers in zip(folds, trained, strict=True):
            held_out[fold] += to_targets(_forward(X[fold], layers)[0], data.n_items) / n_repeats
        return held_out

    def predict(self, X: Array) -> Array:
        X = _with_ones(X)
        networks = zip(self.first_, self.second_, self.last_, self.shortcut_, strict=True)
        outputs = np.mean([_forward(X, layers)[0] for layers in networks], axis=0, dtype=float)
        return to_targets(outputs, self.n_items_)

    def _check_state(self, lengths: Lengths) -> None:
        require(lengths["e"] == lengths["D"] + 1, "first_ has the wrong shape")
        check_outputs(self.n_items_, lengths)


def _with_ones(X: Array) -> Array:
    return np.ascontiguousarray(np.column_stack([X, np.ones(len(X))]), np.float32)


def _train(X: Array, data: Training, fold: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    n_inputs, n_outputs = X.shape[1], count_outputs(data)
    shapes = [(n_inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, n_outputs), (n_inputs, n_outputs)]
    layers = tuple(
        (rng.normal(size=shape) * spread / shape[0] ** 0.5).astype(np.float32)
        for shape, spread in zip(shapes, (1, 1, 0.1, 0), strict=True)
    )
    moments = tuple(np.zeros((2, layer.size), np.float32) for layer in layers)
    rows = np.setdiff1d(np.arange(len(X)), fold)
    batch = min(len(rows), _BATCH * (1 if len(rows) < 4000 else 4))
    n_steps = int(data.effort**0.5 * np.clip(100 * len(rows) ** 0.5, 400, 10_000))
    rates = _RATE * np.minimum(np.arange(1, n_steps + 1) / 30, np.linspace(1, 0.01, n_steps))
    pairs, best = pair_table(data.n_items), (np.inf, layers)
    for steps in blocks(n_steps, min(n_steps / 20, 200)):
        checkpoint()
        count = (steps.stop - steps.start) * batch
        drawn = [rng.permutation(rows) for _ in range(count // len(rows) + 1)]
        batches = np.concatenate(drawn)[:count].reshape(-1, batch)
        _adam_steps(
            X, batches, data.targets, data.weights, pairs, layers, moments, rates, steps.start
        )
        error = data.error(to_targets(_forward(X[fold], layers)[0], data.n_items), fold)
        if error <= best[0]:
            best = (error, tuple(layer.copy() for layer in layers))
    return best[1]


@jit_reassociated
def _activate(values: Array) -> Array:
    """Apply ``x (1 + x / sqrt(1 + x²)) / 2`` in place; return its derivatives. Unit 0 is a bias."""
    derivatives = np.empty_like(values)
    one, half = np.float32(1), np.float32(0.5)
    for row in range(len(values)):
        for unit in range(values.shape[1]):
            x = values[row, unit]
            inverse = one / np.sqrt(one + x * x)
            gate = half + half * x * inverse
            values[row, unit] = x * gate
            derivatives[row, unit] = gate + half * x * inverse * inverse * inverse
        values[row, 0], derivatives[row, 0] = 1, 0
    return derivatives


@jit
def _forward(X: Array, layers: tuple) -> tuple[Array, Array, Array, Array, Array]:
    first = X @ layers[0]
    first_derivatives = _activate(first)
    second = first @ layers[1]
    second_derivatives = _activate(second)
    return second @ layers[2] + X @ layers[3], first, first_derivatives, second, second_derivatives


@jit
def _adam_steps(
    X: Array,
    batches: Array,
    targets: Array,
    weights: Array,
    pairs: Array,
    layers: tuple,
    moments: tuple,
    rates: Array,
    first_step: int,
) -> None:
    for number in range(len(batches)):
        rows, step = batches[number], first_step + number
        inputs = X[rows]
        outputs, first, first_derivatives, second, second_derivatives = _forward(inputs, layers)
        at_outputs = loss_gradient(outputs, rows, targets, weights, pairs, step)[1]
        at_second = (at_outputs @ layers[2].T) * second_derivatives
        at_first = (at_second @ layers[1].T) * first_derivatives
        gradients = (
            inputs.T @ at_first,
            first.T @ at_second,
            second.T @ at_outputs,
            inputs.T @ at_outputs,
        )
        for at in range(4):
            _update(layers[at].ravel(), gradients[at].ravel(), moments[at], rates[step], step)


@jit_reassociated
def _update(values: Array, gradient: Array, moments: Array, rate: float, step: int) -> None:
    size = np.float32(rate * np.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1)))
    keep, tiny = np.float32(1 - rate * _DECAY), np.float32(1e-12)
    for at in range(len(values)):
        derivative = (
            gradient[at] + tiny
        )  # Keeps the moments of idle weights out of the slow subnormals.
        moments[0, at] += np.float32(0.1) * (derivative - moments[0, at])
        moments[1, at] += np.float32(0.01) * (derivative * derivative - moments[1, at])
        values[at] = keep * values[at] - size * moments[0, at] / np.sqrt(moments[1, at] + tiny)
