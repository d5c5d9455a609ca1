"""Weighted means of a group's rows, and the standard error of a difference between two groups."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings


class Means(NamedTuple):
    """One entry for each column. A column without data has NaN."""

    mean: Array
    variance: Array  #: of the mean, by the sandwich formula
    spread: Array  #: the variance of one voter's value
    size: Array  #: the effective number of voters


def voter_weights(weights: Array, weight_kind: str) -> Array:
    """The weight of each voter in a row: a count stands for that many voters of weight 1."""
    return np.ones(len(weights)) if weight_kind == "count" else weights


def estimate_means(
    values: Array, weights: Array, weight_kind: str, precision: Array | None = None
) -> Means:
    """``precision`` weighs each value within its column, and is 0 where there is none."""
    precision = np.ones(values.shape) if precision is None else precision
    squares = weights * voter_weights(weights, weight_kind)
    present, total = weights @ (precision > 0), weights @ precision
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weights @ (precision * values) / total
        errors = (precision * (values - mean) / total) ** 2
        size = present**2 / (squares @ (precision > 0))
        variance = squares @ errors * size / np.maximum(size - 1, 1)
    return Means(mean, variance, weights @ errors * present, size)


def mean_positions(table: Rankings, weights: Array, weight_kind: str, n_places: int) -> Means:
    """Each item's mean position, out of ``n_places``; see `stretched_positions`."""
    positions, comparisons = stretched_positions(table, n_places)
    return estimate_means(positions, weights, weight_kind, comparisons)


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
    difference, size = a.mean - b.mean, a.size + b.size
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
