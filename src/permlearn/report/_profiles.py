"""What was observed in some of the rankings. Every share on a page comes from here."""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint
from permlearn.aggregation import tally_votes
from permlearn.rankings import (
    Observations,
    Rankings,
    SparseTable,
    effective_size,
    t_quantile,
)
from permlearn.report._subsets import LEVEL


class Profile(NamedTuple):
    """Some rankings: all of them, a group's, a subgroup's or a cluster's."""

    size: int  #: how many they are, before any survey weights
    effective_size: float  #: how many independent rankings of equal weight would say as much
    share: float  #: their part of the whole, by weight
    share_margin: float
    #: For each item, its ``first_choice_share``, ``first_choice_margin`` and ``mean_position``.
    items: pd.DataFrame

    @property
    def favourites(self) -> pd.DataFrame:
        """The items that anyone put first, the most chosen at the top."""
        chosen = self.items[self.items["first_choice_share"] > 0]
        return chosen.sort_values("first_choice_share", ascending=False, kind="stable")


class Shares(NamedTuple):
    values: Array
    margins: Array  #: at 95%


def count_rankings(observed: Observations) -> int:
    return round(observed.weights.sum()) if observed.weight_kind == "count" else len(observed)


def make_profile(observed: Observations, share: float = 1.0, margin: float = 0.0) -> Profile:
    tally = tally_votes(observed.table, observed.weights, "borda", pairs=False)
    firsts = tally.total("firsts")
    ranked = tally.total("ranked")
    columns = {
        "first_choice_share": firsts / firsts.sum(),
        "first_choice_margin": find_margins(observed, _mark_firsts(observed.table)),
        "mean_position": tally.total("positions") / np.where(ranked > 0, ranked, np.nan),
    }
    index = pd.Index(observed.table.item_names.tolist(), name="item", tupleize_cols=False)
    design_effect = observed.weights.sum() / observed.as_if_independent().sum()
    size = _size_if_unrelated(observed) / design_effect
    return Profile(count_rankings(observed), size, share, margin, pd.DataFrame(columns, index))


def split_profiles(observed: Observations, codes: Array) -> list[Profile]:
    """A profile for each code that occurs, in their order."""
    numbers = np.unique(codes, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), numbers)))
    shares, margins = find_shares(observed, members)
    return [
        make_profile(observed[np.flatnonzero(numbers == number)], shares[number], margins[number])
        for number in range(len(shares))
    ]


def find_shares(observed: Observations, marks: sparse.csr_array) -> Shares:
    """The weighted mean of each column, whose cells are from 0 to 1, with its margin."""
    return Shares(observed.weights @ marks / observed.weights.sum(), find_margins(observed, marks))


def find_margins(observed: Observations, marks: sparse.csr_array) -> Array:
    """The 95% margin of each column's mean, where the cells are from 0 to 1.

    It is the longer arm of Wilson's interval, for as many independent rankings as would make that
    share vary as much as it does. Weights and related rows can only lower that number.
    """
    weights = observed.weights / observed.weights.sum()
    shares = (weights @ marks).clip(0, 1)

    def squares(units: sparse.csr_array) -> Array:
        """Those of the units' sums of ``weights * (marks - shares)``, which would be dense."""
        sums = units @ sparse.diags_array(weights) @ marks
        totals = units @ weights
        return (sums**2).sum(axis=0) - 2 * shares * (totals @ sums) + shares**2 * (totals @ totals)

    spread = shares * (1 - shares)
    n_units = observed.n_units
    sizes = np.full(len(shares), _size_if_unrelated(observed))
    if not observed.counts_voters:
        variances = observed.over_units(squares) * n_units / max(n_units - 1, 1e-9)
        sizes = np.minimum(sizes, spread / variances.clip(1e-300))
        sizes = np.where((spread > 1e-12) & (n_units > 1.5), sizes, n_units)
    freedom = np.inf if observed.groups is None else n_units - 1
    k = t_quantile(freedom, LEVEL / 2) ** 2 / sizes
    return (k * np.abs(shares - 0.5) + np.sqrt(k * spread + k**2 / 4)) / (1 + k)


def mark_listed(table: Rankings | SparseTable) -> sparse.csr_array:
    """1 where a row gave an item a position."""
    if isinstance(table, Rankings):
        return sparse.csr_array(table.levels > 0, dtype=np.float64)
    cells = table.entry_rows, table.indices
    return sparse.csr_array((np.ones(len(table.indices)), cells), table.shape)


def share_positions(observed: Observations, items: Array, n_columns: int) -> Shares:
    """For some items, the share of the rankings that give each position; the last takes the rest.

    A tie is spread over its positions, and an item that was not ranked has none.
    """
    table = observed.table
    edges = np.append(np.arange(n_columns), table.n_items)
    found = []
    for item in items:
        checkpoint()
        if isinstance(table, Rankings):
            rows = np.flatnonzero(table.levels[:, item])
            start = table.spans.start[rows, item]
            size = table.spans.size[rows, item]
        else:
            entries = np.flatnonzero(table.indices == item)
            rows = table.entry_rows[entries]
            start, size = (part[entries] for part in table.spans)
        above = ((edges - start[:, None]) / size[:, None]).clip(0, 1)
        parts = np.diff(above)
        at, columns = np.nonzero(parts)
        marks = sparse.csr_array((parts[at, columns], (rows[at], columns)), (len(table), n_columns))
        found.append(find_shares(observed, marks))
    return Shares(*np.swapaxes(found, 0, 1))


def share_wins(observed: Observations) -> Shares:
    """How often each item is ahead of each other one, of the times that either is."""
    levels = observed.table.levels
    n_items = observed.table.n_items
    shares, margins = np.full((2, n_items, n_items), np.nan)
    for a, b in combinations(range(n_items), 2):
        checkpoint()
        first = levels[:, a]
        second = levels[:, b]
        rows = np.flatnonzero((first > 0) & (second > 0) & (first != second))
        if len(rows):
            wins = sparse.csr_array((first < second)[rows, None], dtype=np.float64)
            [share], [margin] = find_shares(observed[rows], wins)
            shares[[a, b], [b, a]] = share, 1 - share
            margins[[a, b], [b, a]] = margin
    return Shares(shares, margins)


def _size_if_unrelated(observed: Observations) -> float:
    is_count = replace(observed, groups=None).counts_voters
    return float(observed.weights.sum()) if is_count else effective_size(observed.weights)


def _mark_firsts(table: Rankings | SparseTable) -> Any:
    """Each row's one first place, which a tie shares."""
    if isinstance(table, Rankings):
        rows, items = np.nonzero(table.levels == 1)
    else:
        rows = table.entry_rows[table.levels == 1]
        items = table.indices[table.levels == 1]
    return sparse.csr_array(
        (1 / np.bincount(rows)[rows], (rows, items)), (len(table), table.n_items)
    )
