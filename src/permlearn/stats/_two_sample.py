"""Do two groups rank differently?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, warn
from permlearn._runtime.threads import blocks, serial_blas, sum_threads
from permlearn.exceptions import DataWarning, InputError
from permlearn.kernels import MallowsKernel, typical_distance
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    check_weights,
    choose_column,
    group_rows,
    number_groups,
    observe,
    settle_gaps,
    share_items,
)
from permlearn.stats._gaps import make_comparable
from permlearn.stats._populations import Populations, check_comparable, choose_unranked, divide
from permlearn.stats._shuffles import (
    Shuffle,
    flip_groups,
    shuffle_rows,
    shuffle_voters,
    shuffle_within,
)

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
    set_aside: str


def two_sample_test(
    ranks_a: Table,
    ranks_b: Table,
    *,
    weights_a: Any = None,
    weights_b: Any = None,
    groups_a: Any = None,
    groups_b: Any = None,
    weight_kind: str | None = None,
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
    ranks_a, ranks_b : RankingData, SparseRankings, arrays or frames
        The rankings of each group. Ties and gaps are allowed.
    weights_a, weights_b : arrays, optional
        The weight of each row of each group.
    groups_a, groups_b : arrays, optional
        A label that related rows share, such as one person's, or a column for each such relation.
        Equal labels are one group, also across the two samples. Whole groups are then shuffled.
    weight_kind : {"count", "survey"}, optional
        By default whole weights are counts, and any others are survey weights.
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
    ranks_a, reading_a = choose_unranked(ranks_a, unranked)
    ranks_b, reading_b = choose_unranked(ranks_b, unranked)
    sample = _pool((ranks_a, ranks_b), (weights_a, weights_b), (groups_a, groups_b), weight_kind)
    unranked = reading_a if reading_a == reading_b else "auto"
    sample = make_comparable(sample, unranked, rng)
    first, ranking = group_rows(sample.table.levels)
    if len(first) > MAX_DISTINCT_RANKINGS:
        raise InputError(
            f"The test takes at most {MAX_DISTINCT_RANKINGS:,} distinct rankings, and got "
            f"{len(first):,}.",
            "Test a random sample of the voters.",
        )
    way_out = "Lower " + option("n_permutations", text="n_permutations") + "."
    check_array_size((n_permutations, len(first)), "A table of shuffles", way_out)
    distinct = sample.table[first]
    weights = sample.weights
    in_a = sample.by == 0
    if gamma is None:
        gamma = 1 / typical_distance(distinct, np.bincount(ranking, weights))
    check_number("gamma", gamma, strict=True)
    pvalue = 0.0
    for shuffle in _choose_shuffles(sample):  # With several relations, the most cautious decides.
        contrasts, scales = shuffle(ranking, weights, in_a, n_permutations, rng)
        values = _quadratic_forms(distinct, gamma, contrasts)
        as_large = values / scales >= values[0] / scales[0] * (1 - 1e-9) - 1e-15
        pvalue = max(pvalue, float(as_large.mean()))
    if sample.note:
        warn(sample.note, DataWarning)
    statistic = max(float(values[0]), 0.0)
    return TwoSampleResult(statistic, pvalue, gamma, n_permutations, str(sample.note))


def _pool(
    ranks: tuple[Table, Table], weights: tuple[Any, Any], groups: tuple[Any, Any], kind: str | None
) -> Populations:
    """Both samples as one set of rows."""
    tables = share_items(*map(settle_gaps, ranks))
    a = check_comparable(tables[0])
    b = check_comparable(tables[1]).align(a.names, a.n_items)
    sides, labels = [], []
    for side, source, table, own, related in zip("ab", ranks, (a, b), weights, groups, strict=True):
        data = source if isinstance(source, RankingData) else None
        if own is not None:
            check_weights(own, len(table), f"weights_{side}")
        sides.append(observe(table, own, weight_kind=kind, groups=related, data=data))
        labels.append(related if data is None else choose_column(data, related, data.groups))
    is_survey = any(side.weight_kind == "survey" for side in sides)
    pooled = np.concatenate(
        [side.weights / (side.used().weights.mean() if is_survey else 1) for side in sides]
    )
    times = [side.time for side in sides if side.time is not None]
    observed = Observations(
        pooled,
        "survey" if is_survey else "count",
        number_groups(_join_labels(labels, [len(a), len(b)]), pooled),
        table=replace(Rankings.concatenate([a, b]), names=a.names),
        rows=np.arange(len(pooled)),
        time=pd.concat(times, ignore_index=True) if len(times) == 2 else None,
    )
    observed.require_whole_counts()
    by = np.repeat([0, 1], [len(a), len(b)])
    return divide(observed.allow_for_drift().apart_from(by), by)


def _join_labels(labels: list[Any], lengths: list[int]) -> Array | None:
    """In a sample without labels, each row is a group of its own."""
    columns = [
        None if own is None or own is False else np.asarray(own, object).reshape(length, -1)
        for own, length in zip(labels, lengths, strict=True)
    ]
    widths = {own.shape[1] for own in columns if own is not None}
    if len(widths) > 1:
        raise InputError("groups_a and groups_b differ in their columns.", "Give both the same.")
    if not widths:
        return None
    width = widths.pop()
    alone = np.array([f"row {row}" for row in range(max(lengths))], object)
    filled = [
        np.tile(alone[:length, None], width) if own is None else own
        for own, length in zip(columns, lengths, strict=True)
    ]
    return np.vstack(filled).astype(str)


def _choose_shuffles(sample: Populations) -> list[Shuffle]:
    if sample.groups is not None:
        strata = np.zeros(len(sample), np.int64) if sample.strata is None else sample.strata
        return [partial(flip_groups, column, strata) for column in sample.groups.T]
    if sample.strata is not None:
        return [partial(shuffle_within, sample.strata)]
    return [shuffle_voters if sample.counts_voters else shuffle_rows]


def _quadratic_forms(table: Rankings, gamma: float, contrasts: Array) -> Array:
    """``c K c`` for each contrast, from the tiles of one half of K."""
    kernel = MallowsKernel(gamma)
    parts = blocks(len(table), 1024)

    def tile(pair: tuple[slice, slice]) -> Array:
        rows, columns = pair
        mixed = contrasts[:, rows] @ kernel._gram(table[rows], table[columns])
        return np.einsum("ij,ij->i", mixed, contrasts[:, columns]) * (1 if rows == columns else 2)

    with serial_blas():
        return sum_threads(tile, [(a, b) for a in parts for b in parts if b.start <= a.start])
