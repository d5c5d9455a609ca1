"""Do two groups rank differently?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, warn
from permlearn._runtime.threads import blocks, serial_blas, sum_threads
from permlearn.exceptions import DataWarning
from permlearn.kernels import MallowsKernel, typical_distance
from permlearn.rankings import (
    Rankings,
    check_rankings,
    check_voters,
    check_weights,
    group_rows,
    share_items,
)
from permlearn.stats._gaps import make_comparable
from permlearn.stats._sample import Sample

#: The work grows with the square of this.
MAX_DISTINCT_RANKINGS = 100_000


@dataclass(frozen=True)
class TwoSampleResult:
    """The answer of `two_sample_test`.

    Attributes
    ----------
    statistic : float
        The squared maximum mean discrepancy between the groups.
    pvalue : float
        How often a discrepancy this large would arise if the groups ranked alike.
    gamma : float
        The decay of the Mallows kernel that was used.
    n_permutations : int
        The number of shuffles behind the p-value.
    set_aside : str
        What was assumed or left out to make the groups comparable. It is empty if nothing was.
    """

    statistic: float
    pvalue: float
    gamma: float
    n_permutations: int
    set_aside: str = ""


def two_sample_test(
    ranks_a: Table,
    ranks_b: Table,
    *,
    weights_a: Any = None,
    weights_b: Any = None,
    weight_kind: str = "count",
    gamma: float | None = None,
    n_permutations: int = 999,
    random_state: Seed = None,
    unranked: str = "auto",
) -> TwoSampleResult:
    """Test whether two groups' rankings come from the same distribution.

    The statistic is the squared distance between the groups' means under the Mallows kernel, which
    can detect any difference between distributions of full rankings. The p-value comes from
    shuffling the voters between the groups. Equal rows are merged first, so the cost is
    ``n_permutations`` times the square of the number of distinct rankings.

    Only what both groups were asked is compared. If they differ in how much they skip, list or tie,
    their rows are reduced to the same patterns of gaps and ties, with a warning, and voters are
    shuffled only among rows of one pattern.

    Parameters
    ----------
    ranks_a, ranks_b : arrays, frames or SparseRankings
        The rankings of each group. Ties and gaps are allowed.
    weights_a, weights_b : arrays, optional
        The weight of each row of each group.
    weight_kind : {"count", "survey"}
        With counts the test is exact. With survey weights, rows are shuffled with their weights and
        the statistic is scaled by the effective group sizes, which is approximate unless both
        groups were weighted alike.
    gamma : float, optional
        By default, one over the typical distance between two voters of the pooled groups.
    n_permutations : int
        The smallest possible p-value is ``1 / (n_permutations + 1)``.
    random_state : int or generator, optional
        The seed of the shuffles, and of the choice of what is set aside.
    unranked : {"auto", "unknown", "last"}
        Whether an item that a row leaves out was skipped, or is below those listed. ``"auto"``
        takes it as skipped unless the group's rows look like top-k lists, and then says so.

    Returns
    -------
    TwoSampleResult
        The statistic and its p-value.

    See Also
    --------
    compare_groups : Says which items differ and by how much, for any number of groups.
    permlearn.kernels.MallowsKernel : The similarity between rankings that the test rests on.

    References
    ----------
    .. [1] A. Gretton, K. M. Borgwardt, M. J. Rasch, B. Schölkopf and A. Smola, "A kernel two-sample
       test", Journal of Machine Learning Research 13, 2012.
    .. [2] H. Mania, A. Ramdas, M. J. Wainwright, M. I. Jordan and B. Recht, "On kernel methods for
       covariates that are rankings", Electronic Journal of Statistics 12(2), 2018.

    Examples
    --------
    >>> two_sample_test([[1, 2, 3]] * 20, [[2, 3, 1]] * 20, random_state=0).pvalue
    0.001
    """
    rng = make_generator(random_state)
    n_permutations = check_count("n_permutations", n_permutations)
    ranks_a, ranks_b = share_items(ranks_a, ranks_b)
    a = check_rankings(ranks_a)
    b = check_rankings(ranks_b).align(a.names, a.n_items)
    sides = []
    for table, given, name in ((a, weights_a, "weights_a"), (b, weights_b, "weights_b")):
        weights = check_weights(given, len(table), name)
        check_voters(weights, weight_kind, name)
        sides.append(weights if weight_kind == "count" else weights / weights[weights > 0].mean())
    weights = np.concatenate(sides)
    used = np.flatnonzero(weights)
    pooled = replace(Rankings.concatenate([a, b])[used], names=a.names)
    sample = Sample(pooled, weights[used], weight_kind, (used >= len(a)).astype(np.int64))
    sample = make_comparable(sample, unranked, rng)
    first, group = group_rows(sample.table.levels)
    if len(first) > MAX_DISTINCT_RANKINGS:
        raise ValueError(
            f"The test takes at most {MAX_DISTINCT_RANKINGS:,} distinct rankings, and got "
            f"{len(first):,}. Test a random sample of the voters."
        )
    way_out = "Lower " + option("n_permutations", text="n_permutations") + "."
    check_array_size((n_permutations, len(first)), "A table of shuffles", way_out)
    distinct, weights, in_a = sample.table[first], sample.weights, sample.groups == 0
    if gamma is None:
        gamma = 1 / typical_distance(distinct, np.bincount(group, weights))
    shuffle = _shuffle_voters if weight_kind == "count" else _shuffle_rows
    if sample.strata is not None:
        shuffle = partial(_shuffle_within, sample.strata)
    contrasts, scales = shuffle(group, weights, in_a, n_permutations, rng)
    values = _quadratic_forms(distinct, check_number("gamma", gamma, strict=True), contrasts)
    as_large = values / scales >= values[0] / scales[0] * (1 - 1e-9) - 1e-15
    if sample.note:
        warn(sample.note, DataWarning)
    statistic, pvalue = max(float(values[0]), 0.0), float(as_large.mean())
    return TwoSampleResult(statistic, pvalue, gamma, n_permutations, str(sample.note))


def _shuffle_voters(
    group: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The difference between the groups' shares of each ranking: as observed, then shuffled."""
    totals = np.bincount(group, weights).astype(np.int64)
    observed = np.bincount(group, weights * in_a)
    size_a, size = int(observed.sum()), int(totals.sum())
    if size >= 10**9:
        raise ValueError(f"The test takes under a billion voters, and the weights count {size:,}.")
    contrasts = np.vstack([observed, rng.multivariate_hypergeometric(totals, size_a, count)])
    contrasts *= 1 / size_a + 1 / (size - size_a)
    contrasts -= totals / (size - size_a)
    return contrasts, np.ones(count + 1)


def _shuffle_rows(
    group: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    contrasts, scales = np.empty((count + 1, group.max() + 1)), np.empty(count + 1)
    for number in range(count + 1):
        shares = _signed_shares(weights, in_a)
        contrasts[number], scales[number] = np.bincount(group, shares), shares @ shares
        in_a = rng.permutation(in_a)
    return contrasts, scales


def _shuffle_within(
    strata: Array, group: Array, weights: Array, in_a: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Deal the rankings of each stratum out again, so that both groups keep their patterns."""
    order = np.argsort(strata, kind="stable")
    strata, group, shares = strata[order], group[order], _signed_shares(weights, in_a)[order]
    contrasts = np.empty((count + 1, group.max() + 1))
    for number in range(count + 1):
        contrasts[number] = np.bincount(group, shares)
        shares = shares[np.argsort(strata + rng.random(len(strata)) / 2)]
    return contrasts, np.ones(count + 1)


def _signed_shares(weights: Array, in_a: Array) -> Array:
    return np.where(in_a, weights / weights[in_a].sum(), -weights / weights[~in_a].sum())


def _quadratic_forms(table: Rankings, gamma: float, contrasts: Array) -> Array:
    """``c K c`` for each contrast, from the tiles of one half of K."""
    kernel, parts = MallowsKernel(gamma), blocks(len(table), 1024)

    def tile(pair: tuple[slice, slice]) -> Array:
        rows, columns = pair
        mixed = contrasts[:, rows] @ kernel._gram(table[rows], table[columns])
        return np.einsum("ij,ij->i", mixed, contrasts[:, columns]) * (1 if rows == columns else 2)

    with serial_blas():
        return sum_threads(tile, [(a, b) for a in parts for b in parts if b.start <= a.start])
