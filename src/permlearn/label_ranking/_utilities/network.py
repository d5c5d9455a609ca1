"""A network of one hidden layer, whose steps touch only the features and items of their batch.

A step therefore costs the same however many items there are. The items that a top-k list leaves
out are stood for by those that the rest of its batch lists, and by a sample of the others.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_reassociated
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking._utilities.lists import Lists, Split, listwise_loss
from permlearn.models import EntryLikelihood

_BATCH = 128
_SAMPLED_ITEMS = 512
_RATE = 0.01
_DECAY = 0.05
_EPOCHS = 15
# The share of the sparse features, and of the hidden units, that each row of a batch goes without.
_DROPPED = 0.3
# Training is checked this many times, and stops after this many checks without a gain.
_CHECKS, _PATIENCE = 12, 3


class _Layers(NamedTuple):
    first: Array  #: a row for each feature
    shift: Array  #: one row
    last: Array  #: a row for each item
    intercept: Array  #: one column

    def copy(self) -> "_Layers":
        return _Layers(*(layer.copy() for layer in self))

    def utilities(self, X: Any) -> Array:
        return np.maximum(X @ self.first + self.shift, 0) @ self.last.T + self.intercept.T


@saved_as("part.NetworkUtilities")
class NetworkUtilities:
    """The mean of one network a split, each kept as it was when it did best on held-out rows."""

    _state = {"first_": "f4 d h", "shift_": "f4 1 h", "last_": "f4 N h", "intercept_": "f4 N 1"}

    def fit(
        self,
        data: Lists,
        splits: list[Split],
        effort: float,
        n_jobs: int | None,
        rng: np.random.Generator,
    ) -> list[Array]:
        """Fit, and give the utilities of each split's checked rows from its other rows."""
        width = 256 if len(splits) == 1 else 64
        shape = data.X.shape[1] + data.n_items, width * len(splits)
        check_array_size(shape, "Fitting a network", "Use fewer features or items.", itemsize=20)
        tasks = zip(splits, rng.spawn(len(splits)), strict=True)
        trained = map_threads(lambda task: _train(*task[0], width, effort, task[1]), tasks, n_jobs)
        # Side by side, the networks are one wider network.
        first, shift, last, intercepts = map(np.hstack, zip(*trained, strict=True))
        self.first_, self.shift_, self.last_ = first, shift, last / len(trained)
        self.intercept_ = intercepts.mean(axis=1, keepdims=True)
        return [layers.utilities(test.X) for layers, (_, test) in zip(trained, splits, strict=True)]

    def predictor(self) -> Callable[[Any], Array]:
        last = self.last_.astype(np.float64)
        return _Layers(self.first_, self.shift_, last, self.intercept_).utilities


def _train(
    data: Lists, test: Lists, width: int, effort: float, rng: np.random.Generator
) -> _Layers:
    # The first layer is learned in units in which a row of features has length 1.
    length = np.float32(max(data.squares.sum() / data.weights.sum(), 1e-12) ** 0.5)
    is_sparse = sparse.issparse(data.X)
    spread = 0.1 if is_sparse else 1.0  # A rare word should start near to saying nothing.
    layers = _Layers(
        rng.standard_normal((data.X.shape[1], width), np.float32) * spread / length,
        np.zeros((1, width), np.float32),
        np.zeros((data.n_items, width), np.float32),
        _start_intercepts(data)[:, None].astype(np.float32),
    )
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    paces = (3 / length, 1, 0.3, 1)
    batch = min(_BATCH, len(data), max(16, int(2**15 / data.table.lengths.mean())))
    n_steps = int(effort**0.5 * np.clip(_EPOCHS * len(data) / batch, 240, 10_000))
    rates = _RATE * np.minimum(np.arange(1, n_steps + 1) / 30, np.linspace(1, 0.01, n_steps))
    order = np.concatenate([rng.permutation(len(data)) for _ in blocks(n_steps * batch, len(data))])
    best, misses = (test.loss(layers.utilities(test.X)), layers.copy()), 0
    for steps in blocks(n_steps, n_steps / _CHECKS + 1):
        for step in range(steps.start, steps.stop):
            checkpoint()
            gradients = _gradients(layers, data[order[step * batch :][:batch]], rng)
            for layer, moment, pace, (rows, gradient) in zip(
                layers, moments, paces, gradients, strict=True
            ):
                decay = rates[step] * _DECAY * (layer is not layers.intercept)
                _update_rows(layer, moment, rows, gradient, float(rates[step] * pace), decay)
        loss, misses = test.loss(layers.utilities(test.X)), misses + 1
        if loss < best[0]:
            best, misses = (loss, layers.copy()), 0
        if misses > _PATIENCE:
            break
    return best[1]


def _start_intercepts(data: Lists) -> Array:
    """Roughly the utilities that ignore the features, which rare items would be slow to learn."""
    table, intercepts = data.table, np.zeros(data.n_items)
    if table.tied_last.mean() > 0.5:
        return np.log1p(data.mentions)
    curvature = 1 + data.mentions * min(1, table.lengths.mean() / 6)
    for _ in range(20):  # Gradient ascent, under a standard normal prior.
        rows = table.indptr, table.levels, intercepts, data.weights
        likelihood = EntryLikelihood(*rows, columns=table.indices, curvature=False)
        intercepts += (likelihood.gradient - intercepts) / curvature
    return intercepts


def _gradients(
    layers: _Layers, batch: Lists, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """For each layer, the rows of it that the batch touches, and their gradient."""
    X, features = batch.X, np.arange(batch.X.shape[1])
    if is_sparse := sparse.issparse(X):
        features, places = np.unique(X.indices.astype(np.int64), return_inverse=True)
        values = X.data * _dropout(X.data.shape, _DROPPED, rng)
        X = sparse.csr_array((values, places, X.indptr), (len(batch), len(features)))
    items, columns, boosts = _choose_items(batch, rng)
    hidden, last = X @ layers.first[features] + layers.shift, layers.last[items]
    gates = (hidden > 0) * _dropout(hidden.shape, _DROPPED if is_sparse else _DROPPED / 3, rng)
    hidden *= gates
    utilities = hidden @ last.T + (layers.intercept[items, 0] + boosts)
    slopes = listwise_loss(utilities, batch.table, batch.weights, columns)[1]
    back = (slopes @ last) * gates
    return [
        (features, X.T @ back),
        (np.arange(1), back.sum(axis=0)[None]),
        (items, slopes.T @ hidden),
        (items, slopes.sum(axis=0)[:, None]),
    ]


def _choose_items(batch: Lists, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """A step's items, each entry's place among them, and the log of how many each stands for."""
    items, columns = np.unique(batch.table.indices.astype(np.int64), return_inverse=True)
    boosts = np.zeros(len(items), np.float32)
    if batch.table.tied_last.any() and (n_others := batch.n_items - len(items)):
        drawn = rng.choice(n_others, min(n_others, _SAMPLED_ITEMS), replace=False)
        drawn += np.searchsorted(items - np.arange(len(items)), drawn, side="right")
        boost = np.full(len(drawn), np.log(n_others / len(drawn)), np.float32)
        items, boosts = np.append(items, drawn), np.append(boosts, boost)
    return items, columns, boosts


def _dropout(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Array:
    return (rng.random(shape, np.float32) >= share) / np.float32(1 - share)


@jit_reassociated
def _update_rows(
    values: Array, moments: Array, rows: Array, gradient: Array, rate: float, decay: float
) -> None:
    """A step of AdamW on these rows alone."""
    size, keep = np.float32(rate), np.float32(1 - decay)
    tiny, floor = np.float32(1e-12), np.float32(1e-4)
    for at in range(len(rows)):
        own, mean, square = values[rows[at]], moments[0, rows[at]], moments[1, rows[at]]
        for unit in range(len(own)):
            derivative = gradient[at, unit] + tiny  # Keeps idle moments out of the subnormals.
            mean[unit] += np.float32(0.1) * (derivative - mean[unit])
            square[unit] += np.float32(0.01) * (derivative * derivative - square[unit])
            own[unit] = keep * own[unit] - size * mean[unit] / np.sqrt(square[unit] + floor)
