"""Nearest neighbours, with the number and the weighting chosen by leave-one-out error."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import blocks, map_threads
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.metric import average_scales, squared_distances

_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 80)
_POWERS = (0, 1, 2)


def neighbor_finder(X: Array, count: int) -> Callable[[Array], tuple[Array, Array]]:
    """A function that gives the distances to the nearest rows of X, and those rows."""
    if X.shape[1] <= 12:
        tree = KDTree(X)
        return lambda points: tree.query(points, np.arange(1, count + 1))

    def scan(points: Array) -> tuple[Array, Array]:
        squares = squared_distances(points, X)
        rows = np.argpartition(squares, count - 1, axis=1)[:, :count]
        distances = np.linalg.norm(X[rows] - points[:, None], axis=2)
        order = np.lexsort((rows, distances))
        return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)

    def find(points: Array) -> tuple[Array, Array]:
        parts = [
            scan(points[part])
            for part in blocks(len(points), 2**21 / (len(X) + count * X.shape[1]))
        ]
        return np.concatenate([d for d, _ in parts]), np.concatenate([r for _, r in parts])

    return find


def closeness(distances: Array, power: int) -> Array:
    """Each neighbour's weight, which is 1 for the nearest."""
    return ((distances[:, :1] + 1e-9) / (distances + 1e-9)) ** power


@saved_as("part.Neighbors")
class Neighbors(Regressor):
    """A mean over the ``count_`` nearest rows, weighted by distance to the power ``-power_``.

    ``scales`` holds feature scales for each fold, learned without it; otherwise the held-out
    predictions would flatter the scales. ``count`` fixes the number of neighbours.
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

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        scales = np.ones((len(data.folds), 1)) if self.scales is None else self.scales
        self.scales_ = average_scales(scales)
        self.X_, self.mean_ = data.X * self.scales_, data.mean
        self.targets_, self.weights_ = data.targets, data.weights
        most_held = 1 if data.groups is None else max(map(len, data.folds))
        most = min(self.count or _COUNTS[-1], len(data) - most_held)

        def search(number: int) -> tuple[Array, Array]:
            """The nearest rows but the row itself; with groups, the nearest outside its fold."""
            X, fold = data.X * scales[number], data.folds[number]
            if data.groups is not None:
                outside = np.setdiff1d(np.arange(len(X)), fold)
                distances, rows = neighbor_finder(X[outside], most)(X[fold])
                return distances, outside[rows]
            distances, rows = neighbor_finder(X, most + 1)(X[fold])
            others = np.argsort(rows == fold[:, None], axis=1, kind="stable")[:, :most]
            return np.take_along_axis(distances, others, 1), np.take_along_axis(rows, others, 1)

        found = map_threads(search, range(len(scales)), data.n_jobs)
        distances, rows = (np.concatenate(part) for part in zip(*found, strict=True))

        def held_out(count: int, power: int) -> Array:
            return self._average(distances[:, :count], rows[:, :count], power)

        counts = [most] if self.count else [count for count in _COUNTS if count <= most]
        options = list(product(counts, _POWERS))
        errors = map_threads(lambda option: data.error(held_out(*option)), options, data.n_jobs)
        self.count_, self.power_ = options[np.argmin(errors)]
        predictions = held_out(self.count_, self.power_)
        self.count_ = min(self.count or self.count_, len(data))
        return predictions

    def predictor(self) -> Callable[[Array], Array]:
        find = neighbor_finder(self.X_, self.count_)
        return lambda X: self._average(*find(X * self.scales_), self.power_)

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
