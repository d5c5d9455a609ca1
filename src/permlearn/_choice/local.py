"""Many small Plackett-Luce fits at once, as one likelihood in which each has its own items."""

import numpy as np
from scipy import sparse

from permlearn._choice.entries import to_entries
from permlearn._choice.likelihood import EntryLikelihood
from permlearn._choice.prior import WEAK_PRIOR
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint
from permlearn.rankings import Rankings


def fit_local_worths(table: Rankings, weights: sparse.csr_array) -> Array:
    """For each row of weights on the rankings, the log-worths under the weak prior."""
    rows = to_entries(table[weights.indices])
    shape = (weights.shape[0], table.n_items)
    fit_of_row = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(weights.indptr))
    columns = np.repeat(fit_of_row * table.n_items, rows.lengths) + rows.indices

    def evaluate(points: Array) -> tuple[EntryLikelihood, Array]:
        sums = EntryLikelihood(
            rows.indptr, rows.levels, points.ravel(), weights.data, columns=columns
        )
        values = np.bincount(fit_of_row, weights.data * sums.log_probabilities, shape[0])
        return sums, values - WEAK_PRIOR / 2 * (points**2).sum(axis=1)

    points = np.zeros(shape)
    is_open = np.ones(shape[0], bool)
    sums, reached = evaluate(points)
    for _ in range(100):
        checkpoint()
        curvature = sums.blocks(table.n_items)[is_open] + WEAK_PRIOR * np.eye(table.n_items)
        gradient = (sums.gradient.reshape(shape) - WEAK_PRIOR * points)[is_open, :, None]
        steps = np.zeros(shape)
        steps[is_open] = np.linalg.solve(curvature, gradient)[:, :, 0]
        lengths = np.abs(steps).max(axis=1)
        is_open &= lengths > 1e-6  # Convergence is fast by then, so the last step needs no check.
        steps *= 5 / np.maximum(lengths, 5)[:, None]
        if not is_open.any():
            return points + steps
        for _ in range(40):  # Halve the steps that overshoot.
            sums, values = evaluate(points + steps)
            is_worse = is_open & (values < reached - 1e-10 * np.abs(reached))
            if not is_worse.any():
                break
            steps[is_worse] /= 2
        points += steps
        reached = values
    return points
