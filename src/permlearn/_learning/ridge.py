"""Weighted ridge regression with leave-one-out errors for every penalty, from one decomposition."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, sum_threads

#: For weights of mean 1 and a kernel whose values are about 1.
PENALTIES = np.logspace(4, -5, 19)


class RidgePath:
    """The fits for all penalties. Build one with `from_gram` or `from_features`.

    Targets should be centred; a constant feature absorbs what is left of the mean.
    """

    def __init__(
        self, spectrum: Array, projected: Array, basis: Array, scores: Array, checked: tuple
    ) -> None:
        self._spectrum, self._projected = np.maximum(spectrum, 0), projected
        self._basis, self._scores = basis, scores
        self._targets, self._weights = checked

    @classmethod
    def from_gram(cls, gram: Array, targets: Array, weights: Array) -> "RidgePath":
        """The dual form: one coefficient a row, and every row checked."""
        root = np.sqrt(weights)[:, None]
        spectrum, vectors = np.linalg.eigh(root * (gram + 1) * root.T)
        spectrum = np.maximum(spectrum, 1e-300)
        lengths = np.sqrt(spectrum)
        projected = lengths[:, None] * (vectors.T @ (root * targets))
        basis = root * vectors / lengths
        basis = np.vstack([basis, basis.sum(axis=0)])
        return cls(spectrum, projected, basis, vectors * lengths / root, (targets, weights))

    @classmethod
    def from_features(
        cls,
        features: Callable[[Array], Array],
        targets: Array,
        weights: Array,
        checked: Array,
        n_jobs: int | None = None,
    ) -> "RidgePath":
        """The primal form, in blocks. ``features(rows)`` computes those rows' features."""

        def padded(rows: Array) -> Array:
            return np.column_stack([features(rows), np.ones(len(rows))])

        def moments(rows: Array) -> Array:
            root = np.sqrt(weights[rows])[:, None]
            scaled = padded(rows) * root
            return np.hstack([scaled.T @ scaled, scaled.T @ (targets[rows] * root)])

        used, sample = np.flatnonzero(weights), padded(checked)
        width = sample.shape[1]
        tasks = [used[part] for part in blocks(len(used), min(2**14, 2**22 / width))]
        sums = sum_threads(moments, tasks, n_jobs)
        spectrum, basis = np.linalg.eigh(sums[:, :width])
        projected = basis.T @ sums[:, width:]
        return cls(spectrum, projected, basis, sample @ basis, (targets[checked], weights[checked]))

    def coefficients(self, penalty: float) -> tuple[Array, Array]:
        """The coefficients and the intercept."""
        stacked = self._basis @ (self._projected / (self._spectrum + penalty)[:, None])
        return stacked[:-1], stacked[-1]

    def held_out(self, penalty: float, columns: slice = slice(None)) -> Array:
        """For each checked row, the prediction of the fit without it."""
        scaled = self._scores / (self._spectrum + penalty)
        leverage = self._weights * np.einsum("ij,ij->i", scaled, self._scores)
        residuals = self._targets[:, columns] - scaled @ self._projected[:, columns]
        return self._targets[:, columns] - residuals / np.maximum(1 - leverage, 1e-12)[:, None]

    def errors(self) -> Array:
        """The weighted squared leave-one-out error for each of `PENALTIES`."""
        columns = slice(None, None, self._targets.shape[1] // 128 + 1)
        residuals = (self.held_out(p, columns) - self._targets[:, columns] for p in PENALTIES)
        return np.array([self._weights @ (residual**2).sum(axis=1) for residual in residuals])


def whitening(gram: Array) -> Array:
    """The Nyström map: kernel values against the landmarks, times this, are features."""
    spectrum, vectors = eigh(gram, driver="evd")
    kept = spectrum > 1e-10 * spectrum[-1]
    return vectors[:, kept] / np.sqrt(spectrum[kept])


def local_search(error_at: Callable[[int], float], start: int, low: int, high: int) -> int:
    """Walk from ``start`` to a whole number whose error is no worse than its neighbours'."""
    errors = {start: error_at(start)}
    best = start
    for step in (1, -1):
        while low <= best + step <= high and best + step not in errors:
            errors[best + step] = error_at(best + step)
            if errors[best + step] < errors[best]:
                best += step
    return best
