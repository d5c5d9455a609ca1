"""Nearest neighbours, with the number and the weighting chosen by leave-one-out error."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from permlearn._learning.inputs import Inputs
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.scales import average_scales
from permlearn.label_ranking.learners.task import Task

_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 80)
_POWERS = (0, 1, 2)


def neighbor_finder(X: Array, count: int) -> Callable[[Array], tuple[Array, Array]]:
    """A function that gives the distances to the nearest rows of X, and those rows."""
    if X.shape[1] <= 12:
        tree = KDTree(X, balanced_tree=False)
        return lambda points: tree.query(points, np.arange(1, count + 1))

    norms = np.einsum("ij,ij->i", X, X)

    def find(points: Array) -> tuple[Array, Array]:
        points = np.ascontiguousarray(points)
        distances = np.empty((len(points), count))
        rows = np.empty((len(points), count), np.int64)
        for at in blocks(len(points), max(32, 2**17 / len(X))):
            _pick_nearest(X, norms, points[at], points[at] @ X.T, distances[at], rows[at])
        return distances, rows

    return find


@jit
def _pick_nearest(
    X: Array, norms: Array, points: Array, products: Array, distances: Array, rows: Array
) -> None:
    """Pick by the inner products, then measure the picks exactly, since small distances matter."""
    count = rows.shape[1]
    for point in range(len(points)):
        keys = distances[point]
        picks = rows[point]
        for row in range(len(X)):
            key = norms[row] - 2 * products[point, row]
            if row < count or key < keys[count - 1]:
                _insert(keys, picks, min(row, count - 1), key, row)
        for place in range(count):
            row = picks[place]
            square = 0.0
            for feature in range(X.shape[1]):
                square += (X[row, feature] - points[point, feature]) ** 2
            _insert(keys, picks, place, math.sqrt(square), row)


@jit
def _insert(keys: Array, picks: Array, place: int, key: float, row: int) -> None:
    """Overwrite one place, and move it up among the sorted places before it."""
    while place > 0 and keys[place - 1] > key:
        keys[place] = keys[place - 1]
        picks[place] = picks[place - 1]
        place -= 1
    keys[place] = key
    picks[place] = row


def closeness(distances: Array, power: int) -> Array:
    """Each neighbour's weight, which is 1 for the nearest."""
    return ((distances[:, :1] + 1e-9) / (distances + 1e-9)) ** power


@saved_as("part.Neighbors")
class Neighbors(Learner):
    """A mean over the ``count_`` nearest rows, weighted by distance to the power ``-power_``.

    ``scales`` holds feature scales for each fold, learned without it; otherwise the held-out
    predictions would flatter the scales. With a ``count``, nothing is tuned or held out.
    """

    _state = {
        "targets_": "f4 m T",
        "weights_": ("f4 m 1", "f4 m T"),
        "mean_": "f8 T",
        "X_": "f8 m D",
        "scales_": ("f8 1", "f8 D"),
        "count_": int,
        "power_": int,
    }

    def __init__(self, scales: Array | None = None, count: int | None = None) -> None:
        self.scales = scales
        self.count = count

    def fit(self, task: Task, rng: np.random.Generator) -> Array:
        means = task.means
        scales = np.ones((len(task.folds), 1)) if self.scales is None else self.scales
        self.scales_ = average_scales(scales)
        self.X_ = means.X * self.scales_
        self.mean_ = means.mean
        self.targets_ = means.targets
        self.weights_ = means.weights
        if self.count:
            self.count_ = min(self.count, len(task))
            self.power_ = 2
            return np.empty((0, len(self.mean_)))
        most_held = 1 if task.groups is None else max(map(len, task.folds))
        most = min(_COUNTS[-1], len(task) - most_held)

        def search(number: int) -> tuple[Array, Array]:
            """The nearest rows but the row itself; with groups, the nearest outside its fold."""
            X = means.X * scales[number]
            fold = task.folds[number]
            if task.groups is not None:
                outside = np.setdiff1d(np.arange(len(X)), fold)
                distances, rows = neighbor_finder(X[outside], most)(X[fold])
                return distances, outside[rows]
            distances, rows = neighbor_finder(X, most + 1)(X[fold])
            others = np.argsort(rows == fold[:, None], axis=1, kind="stable")[:, :most]
            return np.take_along_axis(distances, others, 1), np.take_along_axis(rows, others, 1)

        found = map_threads(search, range(len(scales)), task.n_jobs)
        distances, rows = map(np.concatenate, zip(*found, strict=True))

        def held_out(count: int, power: int) -> Array:
            return self._average(distances[:, :count], rows[:, :count], power)

        options = list(product([count for count in _COUNTS if count <= most], _POWERS))
        errors = map_threads(lambda option: means.error(held_out(*option)), options, task.n_jobs)
        self.count_, self.power_ = options[np.argmin(errors)]
        return held_out(self.count_, self.power_)

    def predictor(self) -> Callable[[Inputs], Array]:
        find = neighbor_finder(self.X_, self.count_)
        return lambda inputs: self._average(*find(inputs.dense * self.scales_), self.power_)

    def _average(self, distances: Array, rows: Array, power: int) -> Array:
        used, columns = np.unique(rows.ravel(), return_inverse=True)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        mixing = sparse.csr_array(
            (closeness(distances, power).ravel(), columns, starts), (len(rows), len(used))
        )
        weights = self.weights_[used]
        # A trace of the overall mean settles the pairs that no neighbour observed.
        totals = mixing @ (weights * self.targets_[used]) + 1e-6 * self.mean_
        return totals / (mixing @ weights + 1e-6)

    def _check_state(self, lengths: Lengths) -> None:
        require(1 <= self.count_ <= lengths["m"], "count_ is out of range")
