"""A network of one hidden layer, whose steps touch only the features and items of their batch.

A step therefore costs the same however many items there are. The items that a top-k list leaves
out are stood for by those that the rest of its batch lists, and by a sample of the others.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from permlearn._choice import EntryLikelihood
from permlearn._learning.inputs import Inputs
from permlearn._learning.rows import MOST_CROSS_VALIDATED, Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking.learners.adamw import schedule, update_rows
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.list_loss import (
    count_mentions,
    listwise_loss,
    mean_squares,
    total_loss,
)
from permlearn.label_ranking.learners.task import Split, Task
from permlearn.rankings import SparseTable

_BATCH = 128
_SAMPLED_ITEMS = 512
_RATE = 0.01
_DECAY = 0.05
# A rare word or item has small moments, and without this floor would take full steps.
_FLOOR = 1e-4
_EPOCHS = 15
_FINAL_EPOCHS = 3
# Few rows get more epochs than that. Words, which act nearly linearly, need fewer steps.
_LEAST_STEPS = 240
_LEAST_WORD_STEPS = 100
# The share of the sparse features, and of the hidden units, that each row of a batch goes without.
_DROPPED = 0.3
# Training is checked this many times, and stops after this many checks without a gain.
_CHECKS = 12
_PATIENCE = 3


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
class ListwiseNetwork(Learner):
    """The mean of one network a fold, each kept as it was when it did best on held-out rows."""

    output = "utilities"
    _state = {"first_": "f4 d h", "shift_": "f4 1 h", "last_": "f4 N h", "intercept_": "f4 N 1"}

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        n_networks = len(task.folds)
        width = 256 if n_networks == 1 else 64
        if sparse.issparse(task.lists.X):  # Words act nearly linearly, which a unit an item can do.
            width = min(width, 64 * math.ceil(task.n_items / 50))
        shape = task.lists.X.shape[1] + task.n_items, width * n_networks
        check_array_size(shape, "Fitting a network", "Use fewer features or items.", itemsize=20)
        jobs = zip(task.splits, rng.spawn(n_networks), strict=True)
        trainers = map_threads(lambda job: _train(*job, width, task.effort), jobs, task.n_jobs)
        held_out = np.empty((task.n_checked, task.n_items), np.float32)
        for fold, trainer in zip(task.folds, trainers, strict=True):
            held_out[fold] = trainer.layers.utilities(task.inputs.wide[fold].astype(np.float32))

        # A lone network has not seen its fold, and few rows cannot spare one.
        if n_networks == 1 and len(task) <= MOST_CROSS_VALIDATED:
            trainers[0].finish(task.lists)
        trained = [trainer.layers for trainer in trainers]

        # Side by side, the networks are one wider network.
        joined = _Layers(*map(np.hstack, zip(*trained, strict=True)))
        self.first_ = joined.first
        self.shift_ = joined.shift
        self.last_ = joined.last / n_networks
        self.intercept_ = joined.intercept.mean(axis=1, keepdims=True)
        return held_out

    def predictor(self) -> Callable[[Inputs], Array]:
        layers = _Layers(self.first_, self.shift_, self.last_.astype(np.float64), self.intercept_)
        return lambda inputs: layers.utilities(inputs.wide)


def _train(split: Split, rng: np.random.Generator, width: int, effort: float) -> "_Trainer":
    """A trainer whose layers are as they were when they did best on the held-out lists."""
    lists, test = split
    trainer = _Trainer(lists, width, rng)
    least_steps = _LEAST_WORD_STEPS if sparse.issparse(lists.X) else _LEAST_STEPS
    n_steps = np.clip(_EPOCHS * len(lists) / trainer.batch, least_steps, 10_000)
    n_steps = int(effort**0.5 * n_steps)
    trainer.plan(lists, schedule(_RATE * np.clip(_LEAST_STEPS / n_steps, 1, 2), n_steps))

    best = trainer.layers.copy()
    least_loss = total_loss(test, best.utilities(test.X))
    n_misses = 0
    for steps in blocks(n_steps, n_steps / _CHECKS + 1):
        trainer.take_steps(steps)
        loss = total_loss(test, trainer.layers.utilities(test.X))
        n_misses += 1
        if loss < least_loss:
            best = trainer.layers.copy()
            least_loss = loss
            n_misses = 0
        if n_misses > _PATIENCE:
            break
    trainer.layers = best
    return trainer


class _Trainer:
    """A network and the optimiser's memory of it."""

    def __init__(self, lists: Rows, width: int, rng: np.random.Generator) -> None:
        # The first layer is learned in units in which a row of features has length 1.
        length = np.float32(max(mean_squares(lists).sum(), 1e-12) ** 0.5)
        self.rng = rng
        self.layers = _start_layers(lists, width, length, rng)
        self.moments = [np.zeros((2, *layer.shape), np.float32) for layer in self.layers]
        self.paces = (3 / length, 1, 0.3, 1)
        n_entries = max(lists.targets.lengths.mean(), 1)
        self.batch = min(_BATCH, len(lists), max(16, int(2**15 / n_entries)))

    def plan(self, lists: Rows, rates: Array) -> None:
        """Deal the lists into a batch for each of the learning rates."""
        self.lists = lists
        self.rates = rates
        epochs = blocks(len(rates) * self.batch, len(lists))
        self.order = np.concatenate([self.rng.permutation(len(lists)) for _ in epochs])

    def take_steps(self, steps: slice) -> None:
        decays = (_DECAY, _DECAY, _DECAY, 0)
        for step in range(steps.start, steps.stop):
            checkpoint()
            batch = self.lists[self.order[step * self.batch :][: self.batch]]
            for number, (rows, gradient) in enumerate(_gradients(self.layers, batch, self.rng)):
                rate = float(self.rates[step] * self.paces[number])
                decay = float(self.rates[step] * decays[number])
                moments = self.moments[number]
                update_rows(self.layers[number], moments, rows, gradient, rate, decay, _FLOOR)

    def finish(self, lists: Rows) -> None:
        """Go on for a few epochs with these lists, at a falling rate."""
        n_steps = math.ceil(_FINAL_EPOCHS * len(lists) / self.batch)
        self.plan(lists, np.linspace(_RATE, _RATE / 100, n_steps))
        self.take_steps(slice(0, n_steps))


def _start_layers(lists: Rows, width: int, length: Any, rng: np.random.Generator) -> _Layers:
    spread = 0.1 if sparse.issparse(lists.X) else 1.0  # A rare word should start by saying little.
    return _Layers(
        rng.standard_normal((lists.X.shape[1], width), np.float32) * spread / length,
        np.zeros((1, width), np.float32),
        np.zeros((lists.targets.n_items, width), np.float32),
        _start_intercepts(lists)[:, None].astype(np.float32),
    )


def _start_intercepts(lists: Rows) -> Array:
    """Roughly the utilities that ignore the features, which rare items would be slow to learn."""
    table = lists.targets
    mentions = count_mentions(lists)
    if table.tied_last.mean() > 0.5:
        return np.log1p(mentions)
    intercepts = np.zeros(table.n_items)
    curvature = 1 + mentions * min(1, table.lengths.mean() / 6)
    for _ in range(20):  # Gradient ascent, under a standard normal prior.
        rows = table.indptr, table.levels, intercepts, lists.weights
        likelihood = EntryLikelihood(*rows, columns=table.indices, curvature=False)
        intercepts += (likelihood.gradient - intercepts) / curvature
    return intercepts


def _gradients(layers: _Layers, batch: Rows, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """For each layer, the rows of it that the batch touches, and their gradient."""
    X = batch.X
    features = np.arange(X.shape[1])
    hidden_dropped = _DROPPED / 3
    if sparse.issparse(X):
        features, places = np.unique(X.indices.astype(np.int64), return_inverse=True)
        values = X.data * _dropout(X.data.shape, _DROPPED, rng)
        X = sparse.csr_array((values, places, X.indptr), (len(batch), len(features)))
        hidden_dropped = _DROPPED
    items, columns, log_counts = _choose_items(batch.targets, rng)

    # Forward.
    hidden = X @ layers.first[features] + layers.shift
    gates = (hidden > 0) * _dropout(hidden.shape, hidden_dropped, rng)
    hidden *= gates
    last = layers.last[items]
    utilities = hidden @ last.T + (layers.intercept[items, 0] + log_counts)

    # Backward.
    by_utility = listwise_loss(utilities, batch.targets, batch.weights, columns)[1]
    by_hidden = (by_utility @ last) * gates
    return [
        (features, X.T @ by_hidden),
        (np.arange(1), by_hidden.sum(axis=0)[None]),
        (items, by_utility.T @ hidden),
        (items, by_utility.sum(axis=0)[:, None]),
    ]


def _choose_items(table: SparseTable, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """A step's items, each entry's place among them, and the log of how many each stands for."""
    listed, columns = np.unique(table.indices.astype(np.int64), return_inverse=True)
    log_counts = np.zeros(len(listed), np.float32)
    n_others = table.n_items - len(listed)
    if n_others == 0 or not table.tied_last.any():
        return listed, columns, log_counts
    drawn = rng.choice(n_others, min(n_others, _SAMPLED_ITEMS), replace=False)
    # From places among the other items to numbers among all.
    drawn += np.searchsorted(listed - np.arange(len(listed)), drawn, side="right")
    drawn_counts = np.full(len(drawn), np.log(n_others / len(drawn)), np.float32)
    return np.append(listed, drawn), columns, np.append(log_counts, drawn_counts)


def _dropout(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Array:
    return (rng.random(shape, np.float32) >= share) / np.float32(1 - share)
