"""Harmonic analysis of incomplete rankings: what each small set of items adds to its subsets."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number, listing, warn
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.rankings import (
    Observations,
    RankingData,
    SparseTable,
    check_names,
    group_rows,
    observe,
)
from permlearn.stats._wavelets import basis, embed, encode, spread_codes, transform

#: The most items in a set that is tested, and in one whose effects or law are asked for.
MAX_TESTED_SIZE = 5
MAX_SET_SIZE = 6
# By default sets of 3 and 4 are tested while the rows' terms for them are no more than this.
_MOST_TERMS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Multiresolution:
    """What `multiresolution` found.

    Attributes
    ----------
    sets : DataFrame
        A row for each set that some ranking holds, the clearest effect first: its ``items``, its
        ``size``, the ``weight`` of the rows that rank it, the ``norm`` of its effects, their
        ``pvalue``, that ``adjusted`` for all the sets by Holm's method, and whether it is
        ``significant``.
    summary : DataFrame
        For each size: how many ``sets`` were seen, how many are ``significant``, and
        ``times_noise``, their test statistics against what chance gives, which is about 1 or less
        where that size holds no effect.
    max_size : int
        The size of the largest sets in those tables.
    """

    sets: pd.DataFrame
    summary: pd.DataFrame
    max_size: int
    _levels: sparse.csc_array = field(repr=False)
    _weights: Array = field(repr=False)
    _items: pd.Index = field(repr=False)

    def effects(self, items: Sequence[Hashable]) -> Array:
        """Give what a set of items adds to the chance of each of its orders, beyond its subsets.

        Parameters
        ----------
        items : sequence of item names
            From two to six items, whatever ``max_size`` is.

        Returns
        -------
        ndarray of shape (k!,)
            One value for each order, as ``itertools.permutations(items)`` lists them. For a pair it
            is the chance of that order less a half. It is 0, with a warning, if no row ranks all.
        """
        columns = self._find(items)
        effects = self._effects(columns)
        if effects is None:
            fault = f"No row ranks all of {listing(items)}, so their effects are taken as 0."
            warn(fault, ApproximationWarning)
            return np.zeros(math.factorial(len(columns)))
        return effects

    def law(self, items: Sequence[Hashable], max_size: int | None = None) -> Array:
        """Estimate the chance of each order of some items, even if no row ranks them all.

        Each subset's effects come from all the rows that rank it. The estimate is unbiased if
        every subset was seen. Otherwise the unseen count as 0, with a warning.

        Parameters
        ----------
        items : sequence of item names
            From two to six items.
        max_size : int, optional
            Leave out the effects of larger subsets, which are the noisiest where rows are few.

        Returns
        -------
        ndarray of shape (k!,)
            One value for each order, as ``itertools.permutations(items)`` lists them. They add up
            to 1, but some may be negative, which a warning then says.
        """
        columns = self._find(items)
        size = len(columns)
        largest = size if max_size is None else min(size, check_count("max_size", max_size, 2))
        law = np.full(math.factorial(size), 1 / math.factorial(size))
        n_unseen = 0
        for length in range(2, largest + 1):
            for subset in combinations(range(size), length):
                effects = self._effects(columns[list(subset)])
                if effects is None:
                    n_unseen += 1
                else:
                    law += embed(effects, size, subset)
        law[np.abs(law) < 1e-14] = 0
        doubts = []
        if n_unseen:
            doubts.append(f"no row ranks {n_unseen} of the subsets, whose effects are taken as 0")
        if law.min() < 0:
            doubts.append(f"it goes below zero, to {law.min():.2g}")
        if doubts:
            warn(f"This law is approximate: {', and '.join(doubts)}.", ApproximationWarning)
        return law

    def _find(self, items: Sequence[Hashable]) -> Array:
        names = check_names(items)
        if not 2 <= len(names) <= MAX_SET_SIZE:
            raise InputError(f"Give from 2 to {MAX_SET_SIZE} items, not {len(names)}.")
        if unknown := [name for name in names if name not in self._items]:
            raise InputError(
                f"There is no item {listing(unknown)}.", f"Choose among {listing(self._items)}."
            )
        return np.array([self._items.get_loc(name) for name in names])

    def _effects(self, columns: Array) -> Array | None:
        """From the rows that rank all these items, if there are any."""
        size = len(columns)
        own = self._levels[:, columns]
        rows, counts = np.unique(own.indices, return_counts=True)
        if not len(rows := rows[counts == size]):
            return None
        codes, which = np.unique(encode(own[rows].toarray()), return_inverse=True)
        shares = np.bincount(which, self._weights[rows]) / self._weights[rows].sum()
        return shares @ spread_codes(codes, size) @ transform(size)

    def __repr__(self) -> str:
        return f"<Multiresolution of sets of up to {self.max_size} items>\n{self.summary}"


def multiresolution(
    ranks: Table,
    sample_weight: Any = None,
    *,
    max_size: int | None = None,
    confidence: float = 0.95,
    weight_kind: str | None = None,
    groups: Any = None,
) -> Multiresolution:
    """Find the effects of pairs, triples and small sets in rankings that leave items out.

    The law of the rankings splits, in one way only, into a part for each set of items. A set's part
    depends on the order of those items alone, and changes the order of none of its subsets. So it
    is estimated from every row that ranks the set, provided that who ranks what does not depend on
    preference. A row of m items costs its subsets of up to ``max_size``, and never n!.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (n_rankings, n_items)
        NaN is an item that was not judged. A tie is spread evenly over its orders. Top-k lists are
        refused, since what they list depends on preference.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row.
    max_size : int, optional
        The size of the largest sets to list and test, from 2 to 5. The default is 4, or less if
        the rows are so long that this would take more than seconds.
    confidence : float
        The chance that no set without an effect is called significant.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.

    Returns
    -------
    Multiresolution
        A score test of each set's effects, with methods for the effects and the law of any set.

    See Also
    --------
    spectral_analysis : Splits complete rankings by positions, and takes top-k lists.

    References
    ----------
    E. Sibony, S. Clémençon and J. Jakubowicz, "MRA-based statistical learning from incomplete
    rankings", ICML, 2015.

    Examples
    --------
    Every pair splits evenly, and yet item 1 is always in the middle.

    >>> result = multiresolution([[1, 2, 3], [3, 2, 1]], [20, 20])
    >>> result.sets.query("significant")["items"].tolist()
    [(0, 1, 2)]
    >>> (6 * result.effects([0, 1, 2])).round().tolist()
    [2.0, -1.0, -1.0, -1.0, -1.0, 2.0]
    """
    level = 1 - check_number("confidence", confidence, 0, 1, strict=True)
    observed = observe(ranks, sample_weight, weight_kind=weight_kind, groups=groups).used()
    _refuse_lists(ranks, observed.table)
    observed = observed.merged()
    table = _list_entries(observed.table)
    if table.lengths.max() < 2:
        raise InputError("No row ranks two items.", "Give rankings of at least a pair.")
    largest = _choose_size(table, max_size)
    sets = pd.concat([_test_sets(table, observed, size) for size in range(2, largest + 1)])
    sets = sets.sort_values(["pvalue", "statistic"], ascending=[True, False], ignore_index=True)
    sets["adjusted"] = np.maximum.accumulate(sets["pvalue"] * np.arange(len(sets), 0, -1)).clip(
        0, 1
    )
    sets["significant"] = sets["adjusted"] <= level

    by_size = sets.groupby("size")
    summary = pd.DataFrame({"sets": by_size.size(), "significant": by_size["significant"].sum()})
    summary["times_noise"] = by_size["statistic"].sum() / by_size["freedom"].sum()
    levels = sparse.csr_array((table.levels, table.indices, table.indptr), table.shape).tocsc()
    items = pd.Index(table.item_names, tupleize_cols=False)
    sets = sets.drop(columns=["statistic", "freedom"])
    return Multiresolution(sets, summary, largest, levels, observed.weights, items)


def _refuse_lists(ranks: Table, table: Any) -> None:
    """A list that leaves out only one item is a complete ranking."""
    if isinstance(table, SparseTable):
        has_lists = bool((table.tied_last & (table.lengths < table.n_items - 1)).any())
    else:
        entries = getattr(ranks, "_table", None)  # Sparse lists may have been made dense.
        is_listed = isinstance(entries, SparseTable) and bool(entries.tied_last.any())
        is_marked = isinstance(ranks, RankingData) and ranks.unranked == "last"
        n_last = (table.levels == table.n_levels[:, None]).sum(axis=1)
        has_lists = (is_listed or is_marked) and n_last.max() > 1
    if has_lists:
        raise InputError(
            "These are top-k lists, so which items a row lists depends on preference, and the "
            "effects would be biased.",
            "Use spectral_analysis.",
        )


def _list_entries(table: Any) -> SparseTable:
    """The rows with every item that they rank."""
    if isinstance(table, SparseTable) and not table.tied_last.any():
        return table
    levels = table.to_levels() if isinstance(table, SparseTable) else table.levels
    rows, items = np.nonzero(levels)
    return SparseTable.from_entries(rows, items, levels[rows, items], len(table), table.item_names)


def _choose_size(table: SparseTable, max_size: int | None) -> int:
    n_rows = np.bincount(table.lengths).tolist()

    def count(size: int) -> int:
        return sum(math.comb(length, size) * many for length, many in enumerate(n_rows))

    if max_size is None:
        cheap = [size for size in (3, 4) if count(size) * basis(size).shape[1] <= _MOST_TERMS]
        max_size = max(cheap, default=2)
    if check_count("max_size", max_size, 2) > MAX_TESTED_SIZE:
        raise InputError(option("max_size", text="max_size") + f" is at most {MAX_TESTED_SIZE}.")
    largest = min(max_size, len(n_rows) - 1)
    for size in range(2, largest + 1):
        way_out = "Keep fewer items, or lower " + option("max_size", text="max_size") + "."
        width = basis(size).shape[1]
        check_array_size((count(size), 16 + 2 * width), f"The sets of {size} items", way_out)
        n_sets = min(count(size), math.comb(table.n_items, size))
        check_array_size((n_sets, 4, width, width), "The covariances of the sets", way_out)
    return largest


def _list_subsets(table: SparseTable, size: int) -> tuple[Array, Array, Array]:
    """For each subset of each row: the row, its items in column order, and their coded ranking."""
    parts = []
    for rows, entries in table.by_length(2**20, size):
        if entries.shape[1] >= size:
            entries = np.take_along_axis(entries, table.indices[entries].argsort(axis=1), axis=1)
            choices = np.fromiter(combinations(range(entries.shape[1]), size), (np.int32, size))
            subsets = entries[:, choices].reshape(-1, size)
            codes = encode(table.levels[subsets])
            parts.append((rows.repeat(len(choices)), table.indices[subsets], codes))
    rows, items, codes = (np.concatenate(part) for part in zip(*parts, strict=True))
    return rows, items, codes


def _test_sets(table: SparseTable, observed: Observations, size: int) -> pd.DataFrame:
    """Each set's sum of terms, against their covariance about 0 over the independent units."""
    rows, items, codes = _list_subsets(table, size)
    first, which = group_rows(items)
    n_sets = len(first)
    patterns, distinct = pd.factorize(codes)
    terms = spread_codes(distinct, size) @ transform(size) @ basis(size)
    terms[np.abs(terms) < 1e-12] = 0
    weights = observed.weights[rows]
    width = terms.shape[1]

    def squares(units: sparse.csr_array) -> Array:
        unit_of = units.tocsc()  # Each row is in one unit.
        cell_of, cells = pd.factorize(unit_of.indices[rows].astype(np.int64) * n_sets + which)
        sums = (sparse.csr_array((weights * unit_of.data[rows], (cell_of, patterns))) @ terms).T
        sums = np.ascontiguousarray(sums)
        sets = cells % n_sets
        products = np.empty((n_sets, width, width))
        for a, b in combinations_with_replacement(range(width), 2):
            products[:, a, b] = products[:, b, a] = np.bincount(sets, sums[a] * sums[b])
        return products

    totals = sparse.csr_array((weights, (which, patterns))) @ terms
    variances, axes = np.linalg.eigh(observed.over_units(squares))
    is_real = variances > 1e-10 * variances[:, -1:]
    projections = np.einsum("si,sij->sj", totals, axes)
    statistics = (projections**2 / np.where(is_real, variances, np.inf)).sum(axis=1)
    freedom = is_real.sum(axis=1)
    seen = np.bincount(which, weights)
    return pd.DataFrame(
        {
            "items": list(map(tuple, table.item_names[items[first]].tolist())),
            "size": size,
            "weight": seen,
            "norm": np.linalg.norm(totals, axis=1) / seen,
            "pvalue": chdtrc(freedom.clip(1), statistics),
            "statistic": statistics,
            "freedom": freedom,
        }
    )
