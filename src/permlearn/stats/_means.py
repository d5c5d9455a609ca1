"""Weighted means of a group's rows, and the standard error of a difference between two groups."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from permlearn._runtime.arrays import Array
from permlearn.rankings import Observations, Rankings, Sampling, group_sums


class Means(NamedTuple):
    """One entry for each column. A column without data has NaN."""

    mean: Array
    variance: Array  #: of the mean, by the sandwich formula
    spread: Array  #: the variance of one voter's value
    size: Array  #: the effective number of voters


def estimate_means(values: Array, sampling: Sampling, precision: Array | None = None) -> Means:
    """``precision`` weighs each value within its column, and is 0 where there is none."""
    precision = np.ones(values.shape) if precision is None else precision
    weights = sampling.weights
    is_present = precision > 0
    present = weights @ is_present
    total = weights @ precision
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weights @ (precision * values) / total
        errors = precision * (values - mean) / total
        size = present**2 / replace(sampling, groups=None).variances(weights[:, None] * is_present)
        n_units = size if sampling.groups is None else count_units(sampling, is_present)
        variance = sampling.variances(weights[:, None] * errors)
        variance *= n_units / np.maximum(n_units - 1, 1)
    return Means(mean, variance, weights @ errors**2 * present, size)


def count_units(sampling: Sampling, is_present: Array) -> Array:
    """For each column, how many groups of equal size the rows that have it are worth."""
    assert sampling.groups is not None
    weights = sampling.weights[:, None] * is_present
    sizes = (group_sums(column) @ weights for column in sampling.groups.T)
    return np.min([own.sum(axis=0) ** 2 / ((own**2).sum(axis=0) + 1e-300) for own in sizes], axis=0)


def mean_positions(observed: Observations, n_places: int) -> Means:
    """Each item's mean position, out of ``n_places``; see `stretched_positions`."""
    positions, comparisons = stretched_positions(observed.table, n_places)
    return estimate_means(positions, observed, comparisons)


def stretched_positions(table: Rankings, n_places: int) -> tuple[Array, Array]:
    """Mid-ranks stretched to run from 1 to ``n_places``, and how many comparisons each rests on.

    If items are skipped at random, a stretched position is unbiased for that in the full ranking.
    """
    rivals = np.maximum(table.n_ranked[:, None] - 1.0, 0)
    ahead = table.spans.start + (table.spans.size - 1) / 2
    return 1 + ahead * (n_places - 1) / np.maximum(rivals, 1), rivals * (table.levels > 0)


def contrast(a: Means, b: Means) -> tuple[Array, Array]:
    """The differences between two groups' means, and their standard errors.

    Welch's error is far too small for a group that happens to be unanimous, which small groups
    often are. So the error is never less than that of shuffling the two groups' voters.
    """
    difference = a.mean - b.mean
    size = a.size + b.size
    scatter = a.size * a.spread + b.size * b.spread + a.size * b.size / size * difference**2
    shuffled = scatter / (size - 1) * (1 / a.size + 1 / b.size)
    # The floor keeps rounding errors from counting where everyone agrees.
    return difference, np.sqrt(np.maximum(a.variance + b.variance, shuffled)).clip(1e-9)


def clearest_difference(a: Means, b: Means) -> float:
    """The largest difference in any column, in standard errors."""
    difference, error = contrast(a, b)
    return float(np.fmax.reduce(np.abs(difference) / error, initial=0))


def bonferroni_bound(level: float, n_tests: int) -> float:
    """The z-score that the largest of so many two-sided tests passes at most this often."""
    return float(-ndtri(level / 2 / n_tests))
