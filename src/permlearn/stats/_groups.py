"""Which items do several groups place differently, and by how much?"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.options import check_number, warn
from permlearn._runtime.threads import blocks
from permlearn.exceptions import DataWarning, InputError
from permlearn.rankings import (
    RankingData,
    choose_column,
    labels_are_groups,
    natural_key,
    observe,
    sample_rows,
)
from permlearn.stats._gaps import has_harmless_gaps, make_comparable
from permlearn.stats._means import (
    Means,
    bonferroni_bound,
    contrast,
    count_units,
    stretched_positions,
)
from permlearn.stats._populations import Populations, check_comparable, choose_unranked, divide

#: The work grows with the square of this.
MAX_GROUPS = 50
_N_DRAWS = 10_000
# The correlations between items are estimated from this many rows.
_MOST_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """The answer of `compare_groups`. Its p-values and intervals allow for all the comparisons.

    Attributes
    ----------
    pvalue : float
        How often some item would differ so clearly between some two groups, if all ranked alike.
    table : DataFrame
        A row for each item, the clearest difference first. It holds each group's mean position, as
        ``position_<group>``, and the row of ``differences`` for the two groups that differ most
        clearly on that item.
    positions : DataFrame of shape (n_items, n_groups)
        The mean position of each item in each group, 1 being best. It is NaN if the group never
        compares the item with another.
    differences : DataFrame
        A row for each item and pair of groups, indexed by item. ``difference`` is the mean position
        in ``group`` less that in ``versus``, so it is negative if ``group`` likes the item more.
        ``lower`` and ``upper`` bound it, and ``pvalue`` tests it against 0.
    groups : DataFrame
        A row for each group. ``share`` is its part of the total weight. ``differs_from`` lists the
        groups that it differs from at the given confidence. ``pvalue`` is small only if it differs
        from every other group.
    confidence : float
        The chance that all the intervals hold at once.
    set_aside : str
        What was assumed or left out to make the groups comparable. It is empty if nothing was.
    tested : bool
        False if the groups have nothing in common, or too few independent voters, to be compared.
        The p-value is then 1, and says nothing.
    """

    pvalue: float
    table: pd.DataFrame
    positions: pd.DataFrame
    differences: pd.DataFrame
    groups: pd.DataFrame
    confidence: float
    set_aside: str
    tested: bool


def compare_groups(
    ranks: Table,
    by: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    weight_kind: str | None = None,
    unranked: str = "auto",
    confidence: float = 0.95,
    random_state: Seed = None,
) -> GroupComparison:
    """Test whether groups place the items differently, and estimate each difference.

    Each item's mean position is compared between every two groups. The largest of these differences
    in standard errors is the test statistic, and its distribution gives the p-values and intervals,
    as in Tukey's method [1]_. So ``pvalue`` is below ``1 - confidence`` just when some interval
    excludes 0. The normal approximation behind this is cautious for groups of a few voters.

    Tied items share the mean of their positions, and a row with gaps is stretched over all the
    positions, which is all that skipping at random calls for. If the groups differ in which items
    they skip, or in how much they list or tie, their rows are first reduced to what all groups
    gave, with a warning. The positions are then those of the reduced rows.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (n_rows, n_items)
        The rankings, which may have ties and gaps.
    by : array of shape (n_rows,), or str
        The population of each row, such as its region, or the name of such a column of the data.
        There may be 2 to 50. Rows without a label are set aside.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.
    time : array of shape (n_rows,), optional
        When each row happened. If the rankings drift, the rows of one period count as related.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    unranked : {"auto", "unknown", "last"}, default="auto"
        Whether an item that a row leaves out was skipped, or is below those listed. ``"auto"``
        takes it as skipped unless the group's rows look like top-k lists, and then says so. A
        `permlearn.io.RankingData` brings its own answer.
    confidence : float, default=0.95
        The chance that all the intervals hold at once.
    random_state : int, generator or None
        Seeds the simulation of the statistic, and the choice of what is set aside.

    Returns
    -------
    GroupComparison
        The p-value, and tables of the items and of the groups.

    See Also
    --------
    two_sample_test : Also finds differences between two groups that leave mean positions equal.
    permlearn.plot.group_differences : Draws the differences with their intervals.

    References
    ----------
    .. [1] T. Hothorn, F. Bretz and P. Westfall, "Simultaneous inference in general parametric
       models", Biometrical Journal 50(3), 2008.

    Examples
    --------
    >>> ranks = pd.DataFrame([[1, 2, 3], [2, 1, 3]] * 2, columns=["tea", "coffee", "milk"])
    >>> result = compare_groups(ranks, ["old", "old", "young", "young"], [80, 20, 30, 70])
    >>> result.pvalue < 0.001
    True
    >>> result.table.loc["tea", ["position_old", "position_young", "difference"]].tolist()
    [1.2, 1.7, -0.5]
    """
    rng = make_generator(random_state)
    level = 1 - check_number("confidence", confidence, 0, 1, strict=True)
    if isinstance(ranks, RankingData):
        by = choose_column(ranks, by, None)
    ranks, unranked = choose_unranked(ranks, unranked)
    observed = observe(
        ranks,
        sample_weight,
        weight_kind=weight_kind,
        groups=groups,
        time=time,
        check=check_comparable,
    )
    observed.require_whole_counts()
    table = observed.table
    weights = observed.weights
    check_item_count(table.n_items, MAX_PAIRWISE_ITEMS, "compare_groups", "Keep the leading items.")
    codes, labels = _number_populations(by, weights)
    related = observed.allow_for_drift()
    # Two judges may be compared with each other, but show nothing of the two sexes that they have.
    if observed.apart_from(codes) is observed or labels_are_groups(by, ranks, groups):
        related = related.apart_from(codes)
    sample = divide(related, codes)
    shares = np.bincount(sample.by, sample.weights) / sample.weights.sum()
    if unlabelled := np.count_nonzero(weights[codes < 0]):
        sample = sample.noting(f"{unlabelled:,} row(s) belong to no group, and were set aside.")
    if not has_harmless_gaps(sample, unranked):
        sample = make_comparable(sample, unranked, rng)
    if sample.note:
        warn(sample.note, DataWarning)

    items = pd.Index(table.item_names, name="item", tupleize_cols=False)
    means = sample.positions()
    positions = pd.DataFrame(np.column_stack([own.mean for own in means]), items, labels)
    differences = _test_differences(sample, means, level, rng)
    summary = _summarise_groups(differences, labels, level)
    summary.insert(0, "share", shares)
    differences[["group", "versus"]] = labels.to_numpy()[differences[["group", "versus"]]]
    clearest = differences.sort_values("z", ascending=False, kind="stable").drop_duplicates("item")
    differences, clearest = (
        part.drop(columns=["item", "z"]).set_index(items[part["item"]])
        for part in (differences, clearest)
    )
    by_item = positions.add_prefix("position_").loc[clearest.index].join(clearest)
    pvalue = float(np.fmin.reduce(differences["pvalue"].to_numpy(), initial=1))
    is_tested = bool(differences["pvalue"].notna().any() and (sample.table.n_levels > 1).any())
    return GroupComparison(
        pvalue, by_item, positions, differences, summary, confidence, str(sample.note), is_tested
    )


def _number_populations(by: Any, weights: Array) -> tuple[Array, pd.Index]:
    """Each row's population, or -1 without a label or a weight; and the labels, in order."""
    if isinstance(by, str):
        raise InputError("by must hold a label a row.", f"Pass the column {by!r} itself.")
    if np.shape(by) != weights.shape:
        raise InputError(f"by has shape {np.shape(by)}; give one label a row, {len(weights)}.")
    column = pd.Series(by)
    labels: list[Hashable] = column[weights > 0].dropna().unique().tolist()
    if not 2 <= len(labels) <= MAX_GROUPS:
        raise InputError(
            f"The labels make {len(labels):,} group(s), and 2 to {MAX_GROUPS} can be compared.",
            "Choose another column, or merge its values.",
        )
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    labels.sort(key=column.cat.categories.get_loc if is_categorical else natural_key)
    index = pd.Index(labels, dtype=object, tupleize_cols=False)
    return np.where(weights > 0, index.get_indexer(column.astype(object)), -1), index


def _test_differences(
    sample: Populations, means: list[Means], level: float, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each item and pair of groups, which are given by their numbers."""
    pairs = np.array(list(combinations(range(len(means)), 2)))
    difference, error = np.hstack([contrast(means[a], means[b]) for a, b in pairs])
    freedom = np.full(len(error), np.inf)
    if sample.groups is not None:
        related, freedom = np.hstack([_related_errors(sample, means, *pair) for pair in pairs])
        error = np.where(freedom > 0.5, np.maximum(error, related), np.nan)
    # Student's t, as the z-score that is just as rare.
    z = np.abs(difference) / error
    z = np.where(np.isinf(freedom), z, -ndtri(stdtr(freedom.clip(1), -z).clip(1e-300)))
    largest = _simulate_largest(sample, means, rng)
    n_tests = max(int((error > 1e-9).sum()), 1)
    # Bonferroni's bound takes over in the far tail, which the simulation does not reach.
    simulated = (_N_DRAWS - np.searchsorted(largest, z) + 1) / (_N_DRAWS + 1)
    reach = bonferroni_bound(level, n_tests)
    if passing := int(level * (_N_DRAWS + 1)):
        reach = min(reach, largest[-passing])
    margins = error * np.where(np.isinf(freedom), reach, -stdtrit(freedom.clip(1), ndtr(-reach)))
    n_items = sample.table.n_items
    return pd.DataFrame(
        {
            "item": np.tile(np.arange(n_items), len(pairs)),
            "group": pairs[:, 0].repeat(n_items),
            "versus": pairs[:, 1].repeat(n_items),
            "difference": difference,
            "lower": difference - margins,
            "upper": difference + margins,
            "pvalue": np.minimum(simulated, 2 * n_tests * ndtr(-z)),
            "z": z,
        }
    )


def _related_errors(sample: Populations, means: list[Means], a: int, b: int) -> tuple[Array, Array]:
    """The standard errors of two populations' differences over the groups, and their freedom.

    A group may have rows in both populations.
    """
    both = sample[np.flatnonzero((sample.by == a) | (sample.by == b))]
    positions, comparisons = stretched_positions(both.table, sample.n_places)
    terms = both.weights[:, None] * comparisons
    n_units = []
    for number, sign in ((a, 1), (b, -1)):
        rows = np.flatnonzero(both.by == number)
        shares = terms[rows] / (terms[rows].sum(axis=0) + 1e-300)
        terms[rows] = sign * shares * (positions[rows] - np.nan_to_num(means[number].mean))
        n_units.append(count_units(both[rows], comparisons[rows] > 0))
    fewest = np.min(n_units, axis=0)
    return np.sqrt(both.variances(terms) * fewest / (fewest - 1).clip(0.5)), fewest - 1


def _simulate_largest(sample: Populations, means: list[Means], rng: np.random.Generator) -> Array:
    """Sorted draws of the largest z-score among groups that rank alike."""
    rows, weights = sample_rows(sample.weights, _MOST_ROWS, rng)
    positions, comparisons = stretched_positions(sample.table[rows], sample.n_places)
    centres = np.nan_to_num([own.mean for own in means])[sample.by[rows]]
    residuals = np.sqrt(weights)[:, None] * comparisons * (positions - centres)
    # Items on which every group is unanimous have no residuals, and count as independent.
    ridge = 1e-6 * np.eye(sample.table.n_items)
    root = np.asarray(np.linalg.qr(np.vstack([residuals, ridge]), mode="r"))
    root /= np.linalg.norm(root, axis=0)
    variances = 1 / np.nan_to_num([own.size for own in means], nan=1e-9)
    largest = np.zeros(_N_DRAWS)
    for part in blocks(_N_DRAWS, 2**21 / variances.size):
        draws = rng.standard_normal((len(means), len(largest[part]), len(root))) @ root
        draws *= np.sqrt(variances)[:, None]
        for a, b in combinations(range(len(means)), 2):
            compared = ~np.isnan(means[a].mean + means[b].mean)
            z = np.abs(draws[a] - draws[b]) * (compared / np.sqrt(variances[a] + variances[b]))
            largest[part] = np.maximum(largest[part], z.max(axis=1))
    return np.sort(largest)


def _summarise_groups(differences: pd.DataFrame, labels: pd.Index, level: float) -> pd.DataFrame:
    pvalues = np.ones((len(labels), len(labels)))
    pairs = differences["group"].to_numpy(), differences["versus"].to_numpy()
    np.fmin.at(pvalues, pairs, differences["pvalue"].to_numpy())
    pvalues = np.minimum(pvalues, pvalues.T)
    differs_from = [labels[row <= level].tolist() for row in pvalues]
    np.fill_diagonal(pvalues, 0)
    columns = {"differs_from": differs_from, "pvalue": pvalues.max(axis=1)}
    return pd.DataFrame(columns, labels.rename("group"))
