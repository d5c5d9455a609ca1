"""Rare categories as shrunken effects on the targets, in place of an indicator for each."""

from functools import cache

import numpy as np
from sklearn.linear_model import Ridge

from permlearn._learning.ridge import local_search
from permlearn._learning.rows import merge_equal
from permlearn._runtime.arrays import Array

_MOST_DIMENSIONS = 32
_N_FOLDS = 10


def fit_effects(
    others: Array, codes: Array, targets: Array, weights: Array, groups: Array | None, count: int
) -> tuple[Array, Array]:
    """Each category's effect; and each row's total, from effects fitted without its fold.

    ``codes`` has a column for each categorical feature, which numbers the categories of all from 1
    to ``count``, with 0 for none. An effect is a ridge coefficient for what the ``others`` features
    leave unexplained, under the penalty that cross-validates best.
    """
    rows = np.hstack([others, codes])
    first, membership = merge_equal(rows, weights, np.random.default_rng(0), groups)
    codes = codes[first]
    totals = membership.sum(axis=1)
    weights = totals / totals.mean()
    means = _principal_components(membership @ targets / totals[:, None], weights)
    design = np.column_stack([others[first], np.ones(len(first))])
    residuals = means - Ridge().fit(design, means, weights).predict(design).reshape(means.shape)

    # Deal out the distinct rows, or their whole groups, which are adjacent.
    units = np.arange(len(first))
    if groups is not None:
        units = np.cumsum(np.diff(groups[first], prepend=-1) != 0)
    folds = units % _N_FOLDS

    def backfit(weights: Array, level: int) -> Array:
        """Fit one column's effects at a time to what the others leave, under a penalty 2**level."""
        effects = np.zeros((count + 1, means.shape[1]))
        unexplained = residuals.copy()
        n_rounds = 1 if codes.shape[1] == 1 else 4
        for column in [*codes.T] * n_rounds:
            used = weights * (column > 0)
            unexplained += effects[column]
            sums = [np.bincount(column, used * part, count + 1) for part in unexplained.T]
            shrunk = np.transpose(sums / (np.bincount(column, used, count + 1) + 2.0**level))
            effects[column] = shrunk[column]
            unexplained -= effects[column]
        return effects

    @cache
    def cross_fit(level: int) -> Array:
        held_out = np.zeros_like(means)
        for fold in range(_N_FOLDS):
            effects = backfit(weights * (folds != fold), level)
            held_out[folds == fold] = effects[codes[folds == fold]].sum(axis=1)
        return held_out

    def error(level: int) -> float:
        # Where nothing tells the penalties apart, as for an id, the heavier wins.
        return float(weights @ ((cross_fit(level) - residuals) ** 2).sum(axis=1) - 1e-6 * level)

    level = local_search(error, 0, -5, 10)
    return backfit(weights, level), (membership.T > 0) @ cross_fit(level)


def _principal_components(targets: Array, weights: Array) -> Array:
    """The targets in few dimensions, with a mean variance of 1."""
    centred = targets - np.average(targets, axis=0, weights=weights)
    if centred.shape[1] > _MOST_DIMENSIONS:
        axes = np.linalg.svd(centred[:2000], full_matrices=False)[2]
        centred = centred @ axes[:_MOST_DIMENSIONS].T
    return centred / (np.sqrt(np.mean(weights @ centred**2) / len(weights)) or 1)
