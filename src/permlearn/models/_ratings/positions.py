"""From the errors of the ratings to the positions that each item could hold."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks
from permlearn.rankings import t_quantile


def bound_positions(
    centres: Array, errors: Array, freedom: Array, covariance: Array | None, tail: float
) -> tuple[Array, Array]:
    """Count the items that are surely better and surely worse than each one.

    Bonferroni's correction over an item's n - 1 comparisons keeps the level for its position.
    """
    n_items = len(centres)
    critical = t_quantile(freedom, tail / (n_items - 1))
    if covariance is None:  # A difference has at most the sum of the two errors.
        lower = centres - critical * errors
        upper = centres + critical * errors
        n_better = n_items - np.searchsorted(np.sort(lower), upper, side="right")
        return 1 + n_better, n_items - np.searchsorted(np.sort(upper), lower)
    n_better, n_worse = np.zeros((2, n_items), np.int64)
    for rows in blocks(n_items, 2**20 / n_items):
        variances = errors[rows, None] ** 2 + errors**2 - 2 * covariance[rows]
        margins = np.maximum(critical[rows, None], critical) * np.sqrt(variances.clip(0))
        is_ahead = centres[rows, None] - centres > margins
        n_better += is_ahead.sum(axis=0)
        n_worse[rows] = is_ahead.sum(axis=1)
    return 1 + n_better, n_items - n_worse
