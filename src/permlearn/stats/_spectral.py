"""Diaconis's spectral analysis: the counts of rankings, split into orthogonal orders of effects."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_item_count
from permlearn._runtime.threads import blocks
from permlearn.embeddings import HammingEmbedding, lehmer_codes, list_completions
from permlearn.exceptions import InputError
from permlearn.rankings import (
    Rankings,
    check_rankings,
    group_rows,
    merge_rows,
    observe,
)
from permlearn.stats._fourier import Partition, kostka, squared_norms
from permlearn.stats._populations import check_dense

#: Every order is found up to this many items, and the low orders up to the next.
MAX_ITEMS_ALL_ORDERS = 8
MAX_SPECTRAL_ITEMS = 60


@dataclass(frozen=True, eq=False)
class SpectralAnalysis:
    """What `spectral_analysis` found.

    Attributes
    ----------
    sums_of_squares : dict
        For each partition λ, as a tuple, the squared length of that part of the counts. Past 8
        items only ``(n,)``, ``(n-1, 1)``, ``(n-2, 2)`` and ``(n-2, 1, 1)`` are there.
    noise : dict
        How much of each sum of squares is to be expected from the sampling of voters alone.
    summary : DataFrame
        For single items, unordered pairs, ordered pairs and, up to 8 items, all that lies beyond:
        the ``sum_of_squares``, its ``share`` of all those listed, and ``times_noise``, which is
        about 1 for an order that holds no effect.
    first_order : DataFrame of shape (n_items, n_items)
        How many more voters put each item at each position than an even spread would.
    second_order : DataFrame of shape (n_pairs, n_pairs)
        How many more voters put each pair of items at each pair of positions, in either order,
        than the first order explains.
    first_order_error : float
        The typical standard error of a cell of the first table.
    second_order_error : float
        The same for the second table.
    total_weight : float
        The number of voters, or the effective sample size of survey weights.
    """

    sums_of_squares: dict[Partition, float]
    noise: dict[Partition, float]
    summary: pd.DataFrame
    first_order: pd.DataFrame
    second_order: pd.DataFrame
    first_order_error: float
    second_order_error: float
    total_weight: float


def spectral_analysis(
    ranks: Table, sample_weight: Any = None, *, weight_kind: str | None = None, groups: Any = None
) -> SpectralAnalysis:
    """Find how much of the voters' disagreement lies in single items, in pairs, and beyond.

    The number of voters who chose each ranking is a function on the permutations. As in an
    analysis of variance, it splits into orthogonal parts: the mean, the effects of an item in a
    position, of an unordered pair in two positions, of an ordered pair, and so on. All orders are
    found for up to 8 items, and those four, from marginal counts, for up to 60.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (n_rankings, n_items)
        A row with ties, such as a top-k list, is spread evenly over the rankings that agree with
        it. Gaps are refused.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.
        The noise of every order is then scaled as that of the mean positions is.

    Returns
    -------
    SpectralAnalysis
        The sums of squares, their size against sampling noise, and the tables of effects.

    See Also
    --------
    permlearn.plot.spectral_effects : Draw either table.

    References
    ----------
    P. Diaconis, "A generalization of spectral analysis with application to ranked data", 1989.

    Examples
    --------
    Two blocs keep their own pair of items together, which no single item's position shows.

    >>> ranks = [[1, 2, 3, 4], [2, 1, 4, 3], [3, 4, 1, 2], [4, 3, 2, 1]]
    >>> spectral_analysis(ranks, [25] * 4).summary["share"].round(2).to_dict()
    {'single items': 0.0, 'unordered pairs': 0.8, 'ordered pairs': 0.0, 'beyond': 0.2}
    """
    observed = observe(
        ranks, sample_weight, weight_kind=weight_kind, groups=groups, check=check_dense
    ).used()
    table = observed.table
    weights = observed.weights
    check_item_count(
        table.n_items, MAX_SPECTRAL_ITEMS, "spectral_analysis", "Keep the leading items."
    )
    table.refuse_gaps("spectral_analysis", "If they were not judged, use multiresolution.")
    observed.require_whole_counts()
    n = table.n_items
    total = float(weights.sum())
    n_voters = total  # Survey weights add up to their effective size.
    if n < 3 or n_voters <= 1:
        raise InputError("spectral_analysis needs at least three items and more than one voter.")
    merged, shares = merge_rows(table, weights / total)
    first, unordered, ordered = _low_orders(merged, shares)
    low = {(n - 1, 1): first, (n - 2, 2): unordered, (n - 2, 1, 1): ordered}
    if n <= MAX_ITEMS_ALL_ORDERS:
        rows, full = list_completions(merged)
        codes = lehmer_codes(check_rankings(full)).astype(np.int64)
        norms = squared_norms(codes, (shares / np.bincount(rows))[rows])
    else:
        norms = {(n,): 1.0} | {shape: float((part**2).sum()) for shape, part in low.items()}

    own = weights / total**2 if observed.weight_kind == "count" else (weights / total) ** 2
    alone = _norms_of_single_voters(table, own, list(norms))
    scatter = {at: max(n_voters * alone[at] - norms[at], 0) / (n_voters - 1) for at in norms}
    design_effect = observed.design_effect(table.centred())
    scatter = {at: design_effect * value for at, value in scatter.items()} | {(n,): 0.0}
    scale = {at: total**2 * (kostka(at, (1,) * n) / math.factorial(n)) for at in norms}
    sums, noise = ({at: scale[at] * values[at] for at in norms} for values in (norms, scatter))

    names = table.item_names.tolist()
    positions = range(1, n + 1)
    item_pairs, position_pairs = (
        pd.MultiIndex.from_tuples(combinations(labels, 2)) for labels in (names, positions)
    )
    return SpectralAnalysis(
        sums,
        noise,
        _summarise(sums, noise, list(low)),
        pd.DataFrame(total * first, pd.Index(names, tupleize_cols=False), positions),
        pd.DataFrame(total * unordered, item_pairs, position_pairs),
        total * scatter[n - 1, 1] ** 0.5 / n,
        total * scatter.get((n - 2, 2), 0) ** 0.5 / len(unordered),
        total,
    )


def _low_orders(table: Rankings, shares: Array) -> tuple[Array, Array, Array]:
    """The effects of items, unordered pairs and ordered pairs, each free of the lower orders."""
    n = table.n_items
    first, joint = np.zeros(n * n), np.zeros((n * n, n * n))
    for rows in blocks(len(table), 2**22 / n**2):
        part = table[rows]
        places = HammingEmbedding().transform(part)
        first += shares[rows] @ places
        joint += places.T * shares[rows] @ places
        # Two items of one tie never share a position, so they fill the other cells more often.
        for level in np.unique(part.levels[part.spans.size > 1]):
            size = (in_tie := part.levels == level).sum(axis=1)
            tie = (places * np.repeat(in_tie, n, axis=1))[size > 1]
            joint += tie.T * (shares[rows] / np.maximum(size - 1, 1))[size > 1] @ tie
    i, j = np.triu_indices(n, 1)
    joint = joint.reshape(n, n, n, n)[i, :, j, :]
    alike = joint[:, i, j]
    crossed = joint[:, j, i]
    eye = np.eye(n)
    return (
        first.reshape(n, n) - 1 / n,
        _without(eye[i] + eye[j], alike + crossed),
        _without(eye[i] - eye[j], alike - crossed),
    )


def _without(design: Array, table: Array) -> Array:
    """What is left of a table once the design's columns are regressed out of both its axes."""
    fit = np.linalg.pinv(design, 1e-10)
    table = table - design @ (fit @ table)
    return table - table @ fit.T @ design.T


def _norms_of_single_voters(
    table: Rankings, squared_shares: Array, shapes: list[Partition]
) -> dict[Partition, float]:
    """What the squared norms would be if no two voters' terms overlapped."""
    sizes = np.sort(table.spans.size, axis=1)
    first, group = group_rows(sizes)
    norms = dict.fromkeys(shapes, 0.0)
    for row, share in zip(first, np.bincount(group, squared_shares), strict=True):
        counts = enumerate(np.bincount(sizes[row]).tolist())
        ties = tuple(size for size, count in counts if count for _ in range(count // size))
        for shape in shapes:
            norms[shape] += float(share) * kostka(shape, ties)
    return norms


def _summarise(
    sums: dict[Partition, float], noise: dict[Partition, float], low: list[Partition]
) -> pd.DataFrame:
    names = dict(zip(low, ("single items", "unordered pairs", "ordered pairs"), strict=True))
    parts = [(names.get(at, "beyond"), sums[at], noise[at]) for at in sums if len(at) > 1]
    frame = pd.DataFrame(parts, columns=["order", "sum_of_squares", "noise"])
    frame = frame.groupby("order", sort=False).sum()
    frame = frame.reindex([name for name in (*names.values(), "beyond") if name in frame.index])
    frame["share"] = frame["sum_of_squares"] / frame["sum_of_squares"].sum()
    frame["times_noise"] = frame["sum_of_squares"] / frame.pop("noise")
    return frame
