"""Learn how much each feature should count in a distance."""

import numpy as np
from scipy.optimize import minimize

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking.learners.task import Task

# What medium effort affords, over all the folds.
_MOST_POOLED_ROWS = 8000
# The kernel is worked on in blocks that stay in the processor's cache.
_BLOCK_CELLS = 2**17


def squared_distances(A: Array, B: Array) -> Array:
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return np.maximum(squares, 0, out=squares)


def spread(X: Array) -> float:
    """The mean squared distance between two rows."""
    return max(2 * float(X.var(axis=0).sum()), 1e-12)


def learn_scales(task: Task) -> Array:
    """For each fold, feature scales that were learned without that fold's rows."""
    most = int(_MOST_POOLED_ROWS * task.effort**0.5 / len(task.folds))
    rows = task.means.shuffled
    pools = [task.means[rows[~np.isin(rows, fold)][:most]] for fold in task.folds]
    return np.array(map_threads(lambda pool: _learn_scales(pool, task.effort), pools, task.n_jobs))


def average_scales(scales: Array) -> Array:
    return np.exp(np.log(scales).mean(axis=0))


def _learn_scales(pool: Rows, effort: float) -> Array:
    """A factor for each feature, to minimise the held-out error of a Gaussian-weighted mean.

    A weak penalty towards equal factors keeps many features from fitting the noise of few rows.
    """
    groups = np.arange(len(pool)) if pool.groups is None else pool.groups
    if len(pool) < 3 or np.ptp(groups) == 0:
        return np.ones(pool.X.shape[1])
    n_probes = min(len(pool), int(np.clip(len(pool) / 6, 400 * effort**0.5, 1000 * effort**0.5)))
    # The first rows are probes, each predicted from all the rows that it is not related to.
    parts = blocks(n_probes, max(16, _BLOCK_CELLS / len(pool)))
    related = [np.flatnonzero(groups[part, None] == groups) for part in parts]
    columns = slice(None, None, pool.targets.shape[1] // 64 + 1)
    weights = pool.weights[:, columns]
    centred = (pool.targets - pool.mean).astype(np.float32)[:, columns]
    sums = weights * centred
    stacked = np.hstack([sums, weights])
    X = pool.X.astype(np.float32)
    unit = 0.5 * float((sums * centred).sum()) / len(pool) + 1e-6

    def differentiate(Z: Array, padded: Array, part: slice, hidden: Array) -> tuple[float, Array]:
        """The error of some probes, and half its gradient in minus their squared distances."""
        probes = Z[part]

        # The kernel, relative to each probe's nearest row. So the probe's own norm drops out.
        exponents = np.hstack([2 * probes, np.full((len(probes), 1), -1, np.float32)]) @ padded
        exponents.put(hidden, -np.inf)
        exponents -= exponents.max(axis=1, keepdims=True)
        kernel = np.exp(np.maximum(exponents, -30, out=exponents), out=exponents)
        kernel.put(hidden, 0)

        totals, mass = np.hsplit(kernel @ stacked, [sums.shape[1]])
        mass += 1e-9
        predicted = totals / mass
        residual = weights[part] * (predicted - centred[part])
        error = float((residual * (predicted - centred[part])).sum(dtype=float))

        by_mass = -residual * predicted / mass
        if not pool.is_masked:
            by_mass = by_mass.sum(axis=1, keepdims=True)
        by_distance = np.hstack([residual / mass, by_mass]) @ stacked.T
        by_distance *= kernel
        return error, by_distance

    def objective(log_scales: Array) -> tuple[float, Array]:
        checkpoint()
        Z = X * np.exp(log_scales).astype(np.float32)
        squares = Z**2
        padded = np.vstack([Z.T, squares.sum(axis=1)])
        error = 0.0
        gradient = np.zeros(X.shape[1])
        by_row = np.zeros(len(X), np.float32)
        for part, hidden in zip(parts, related, strict=True):
            own_error, by_distance = differentiate(Z, padded, part, hidden)
            error += own_error
            # The chain rule, through each feature's share of each squared distance.
            by_row += by_distance.sum(axis=0)
            by_row[part] += by_distance.sum(axis=1)
            gradient += 8 * (Z[part] * (by_distance @ Z)).sum(axis=0)
        gradient -= 4 * by_row @ squares
        uneven = log_scales - log_scales.mean()
        return error / unit + float(uneven @ uneven) / 2, gradient / unit + uneven

    start = np.full(X.shape[1], 0.5 * np.log(10 / X.shape[1]))
    bounds = [(-8.0, 5.0)] * len(start)
    options = {"maxfun": 20, "ftol": 1e-4}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.exp(found.x)
