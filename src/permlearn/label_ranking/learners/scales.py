"""Learn how much each feature should count in a distance."""

import numpy as np
from scipy.optimize import minimize

from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint, map_threads
from permlearn.label_ranking.learners.task import Task


def squared_distances(A: Array, B: Array) -> Array:
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return np.maximum(squares, 0, out=squares)


def learn_scales(task: Task) -> Array:
    """For each fold, feature scales that were learned without that fold's rows."""
    rows = task.means.shuffled[: task.n_checked + int(8000 * task.effort**0.5)]
    pools = [task.means[rows[~np.isin(rows, fold)]] for fold in task.folds]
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
    n_probes = min(len(pool), int((1000 if len(pool) > 3500 else 400) * effort**0.5))
    # The first rows are probes, each predicted from all the rows that it is not related to.
    related = np.flatnonzero(groups[:n_probes, None] == groups)
    columns = slice(None, None, pool.targets.shape[1] // 64 + 1)
    weights = np.broadcast_to(pool.weights, pool.targets.shape)[:, columns].copy()
    centred = (pool.targets - pool.mean).astype(np.float32)[:, columns]
    sums = weights * centred
    X = pool.X.astype(np.float32)
    stacked = np.hstack([sums, weights]).T
    unit = 0.5 * float((sums * centred).sum()) / len(pool) + 1e-6

    def objective(log_scales: Array) -> tuple[float, Array]:
        checkpoint()
        Z = X * np.exp(log_scales).astype(np.float32)
        probes = Z[:n_probes]

        # The kernel, relative to each probe's nearest row. The table is large, so work in place.
        squares = squared_distances(probes, Z)
        squares.put(related, np.inf)
        np.subtract(squares.min(axis=1, keepdims=True), squares, out=squares)
        kernel = np.exp(np.maximum(squares, -30, out=squares), out=squares)
        kernel.put(related, 0)

        mass = kernel @ weights + 1e-9
        predicted = kernel @ sums / mass
        residual = weights[:n_probes] * (predicted - centred[:n_probes])
        error = float((residual * (predicted - centred[:n_probes])).sum(dtype=float))

        # The chain rule, through each squared distance and then each feature's share of it.
        by_distance = np.hstack([residual / mass, -residual * predicted / mass]) @ stacked
        by_distance *= kernel
        by_norms = by_distance.sum(axis=1) @ probes**2 + by_distance.sum(axis=0) @ Z**2
        gradient = -4 * (by_norms - 2 * (probes * (by_distance @ Z)).sum(axis=0))
        uneven = log_scales - log_scales.mean()
        return error / unit + 0.5 * uneven @ uneven, gradient / unit + uneven

    start = np.full(X.shape[1], 0.5 * np.log(10 / X.shape[1]))
    bounds = [(-8.0, 5.0)] * len(start)
    options = {"maxfun": 20, "ftol": 1e-4}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.exp(found.x)
