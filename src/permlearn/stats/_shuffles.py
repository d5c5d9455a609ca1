"""What the difference between two samples would be, if both came from one population.

Each function takes the number of each row's ranking, the rows' weights, which rows are in the first
sample, and how many shuffles to make. It returns the difference between the samples' shares of each
ranking, first as observed and then for each shuffle; and a scale to divide each squared one by.
"""

from collections.abc import Callable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError

Shuffle = Callable[[Array, Array, Array, int, np.random.Generator], tuple[Array, Array]]


def shuffle_voters(
    ranking: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Deal out again the voters whom the weights count."""
    totals = np.bincount(ranking, weights).astype(np.int64)
    observed = np.bincount(ranking, weights * in_a)
    size_a, size = int(observed.sum()), int(totals.sum())
    if size >= 10**9:
        raise InputError(f"The test takes under a billion voters, and the weights count {size:,}.")
    contrasts = np.vstack([observed, rng.multivariate_hypergeometric(totals, size_a, count)])
    contrasts *= 1 / size_a + 1 / (size - size_a)
    contrasts -= totals / (size - size_a)
    return contrasts, np.ones(count + 1)


def shuffle_rows(
    ranking: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    contrasts, scales = np.empty((count + 1, ranking.max() + 1)), np.empty(count + 1)
    for number in range(count + 1):
        shares = _signed_shares(weights, in_a)
        contrasts[number] = np.bincount(ranking, shares)
        scales[number] = shares @ shares
        in_a = rng.permutation(in_a)
    return contrasts, scales


def shuffle_within(
    strata: Array, ranking: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Deal the rankings of each stratum out again, so that both samples keep their patterns."""
    order = np.argsort(strata, kind="stable")
    strata = strata[order]
    ranking = ranking[order]
    shares = _signed_shares(weights, in_a)[order]
    contrasts = np.empty((count + 1, ranking.max() + 1))
    for number in range(count + 1):
        contrasts[number] = np.bincount(ranking, shares)
        shares = shares[np.argsort(strata + rng.random(len(strata)) / 2)]
    return contrasts, np.ones(count + 1)


def flip_groups(
    groups: Array,
    strata: Array,
    ranking: Array,
    weights: Array,
    in_a: Array,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Reverse at random the sign of each group's part of the difference: a wild bootstrap.

    A group may have rows in both samples. Its part is taken around the mean of each stratum.
    """
    shares = _signed_shares(weights, in_a)
    within_stratum = np.abs(shares) / np.bincount(strata, np.abs(shares))[strata]
    contrasts, scales = np.empty((count + 1, ranking.max() + 1)), np.empty(count + 1)
    signs = np.ones(groups.max() + 1)
    for number in range(count + 1):
        flipped = shares * signs[groups]
        flipped -= within_stratum * np.bincount(strata, flipped)[strata]
        contrasts[number] = np.bincount(ranking, flipped)
        scales[number] = flipped @ flipped
        signs = rng.choice([-1.0, 1.0], len(signs))
    return contrasts, scales.clip(1e-12 * (shares @ shares))


def _signed_shares(weights: Array, in_a: Array) -> Array:
    return np.where(in_a, weights / weights[in_a].sum(), -weights / weights[~in_a].sum())
