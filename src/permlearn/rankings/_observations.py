"""Checked rankings with what they mean: what every summary, test and fit works on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.rankings._convert import unranked_last
from permlearn.rankings._data import RankingData
from permlearn.rankings._folds import deal_folds, forward_folds
from permlearn.rankings._pairs import pairwise_counts
from permlearn.rankings._positions_or_scores import refuse_scores
from permlearn.rankings._sampling import Sampling, find_weight_kind, number_groups, to_effective
from permlearn.rankings._sparse import check_compact
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._table import Rankings, check_rankings
from permlearn.rankings._time import N_PERIODS, has_drift, number_periods, number_times
from permlearn.rankings._weights import check_weights, find_equal_rows, number_keys

# Gaps of unknown meaning may pass if at most this share of the voters leave any.
_FEW_GAPS = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations(Sampling):
    """Rankings with their weights, groups and time. Rows that rank nothing have no weight."""

    table: Any  #: `Rankings` or a `SparseTable`
    rows: Array  #: each row's number in what the user gave
    time: Any = None  #: as it was given, since only some methods need it to be understood
    sides: Array | None = None  #: for matches, 1 at the first side's home and 0 on neutral ground

    def __getitem__(self, rows: slice | Array) -> Self:
        return replace(
            super().__getitem__(rows),
            table=self.table[rows],
            rows=self.rows[rows],
            time=None if self.time is None else self.time.iloc[rows],
            sides=None if self.sides is None else self.sides[rows],
        )

    def used(self) -> Self:
        """The rows that have weight. A message about one of them still gives its old number."""
        if self.weights.all():
            return self
        kept = self[np.flatnonzero(self.weights)]
        if isinstance(kept.table, SparseTable):
            return kept
        return replace(kept, table=replace(kept.table, row_numbers=kept.rows))

    def dense(self) -> Self:
        """The same, with a column for every item."""
        return replace(self, table=check_rankings(self.table))

    def merged(self) -> Self:
        """Equal rows as one, where their weights count independent voters."""
        if not self.counts_voters:
            return self
        first, group = find_equal_rows(self.table)
        if self.sides is not None:  # Matches are equal only with the same side at home.
            first, group = number_keys(4 * group + 2 * self.table.swapped + (self.sides > 0))
        return replace(self[first], weights=np.bincount(group, self.weights), time=None).used()

    def allow_for_drift(self, n_periods: int = N_PERIODS) -> Self:
        """If the rankings drift, the rows of one period are related too."""
        if self.time is None or not self._drifts():
            return replace(self, time=None)
        periods = number_periods(number_times(self.time), n_periods)
        return replace(self.related_by(periods), time=None)

    def folds(
        self, n_folds: int, rng: np.random.Generator, classes: Array | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """For each fold, the weight of every row in training and in testing.

        Rows that drift are tested period by period, each time from the earlier rows alone.
        """
        if self.time is None or not self._drifts():
            return deal_folds(self, n_folds, rng, classes)
        return forward_folds(self, number_times(self.time), n_folds)

    def _drifts(self) -> bool:
        used = self.used()
        times = number_times(self.time)
        return has_drift(centred_points(used.table), times[self.weights > 0], used.groups)

    def as_if_independent(self) -> Array:
        """Weights under which a likelihood of independent voters is no surer than the rows are."""
        if self.groups is None:
            return self.weights
        points = centred_points(self.table)
        if sparse.issparse(points):
            points = points @ np.random.default_rng(0).normal(size=(points.shape[1], 16))
        return self.weights / self.design_effect(points)


def observe(
    ranks: Table,
    sample_weight: Any = None,
    *,
    weight_kind: str | None = None,
    groups: Any = None,
    time: Any = None,
    check: Callable[[Any], Any] | None = None,
    data: RankingData | None = None,
) -> Observations:
    """Settle what some rankings mean. The arguments override what a `RankingData` says.

    ``check`` makes the table from the ranks. By default it refuses scores, and keeps whichever of
    the dense and the sparse form is cheaper. ``data`` describes ranks that were taken out of it.
    """
    if isinstance(ranks, Observations):  # From one part of permlearn to another.
        table = check(ranks.table) if check else ranks.table
        weights = _without_empty_rows(ranks.weights, table)
        weights = to_effective(weights) if ranks.weight_kind == "survey" else weights
        return replace(ranks, table=table, weights=weights, rows=np.arange(len(table)))
    sides = None
    if isinstance(ranks, RankingData):
        data = ranks
        ranks = settle_gaps(ranks)
    if data is not None:
        sides = data.sides
        weight_kind = _choose_weight_kind(data, sample_weight, weight_kind)
        sample_weight = choose_weights(data, sample_weight)
        groups, time = (
            choose_column(data, groups, data.groups),
            choose_column(data, time, data.time),
        )
    table = (check or check_positions)(ranks)
    weights = _without_empty_rows(check_weights(sample_weight, len(table)), table)
    weight_kind = find_weight_kind(weights, weight_kind)
    if time is not None and time is not False and len(time) != len(table):
        raise InputError(
            f"time has {len(time):,} values for {len(table):,} rows.", "Give one each."
        )
    return Observations(
        to_effective(weights) if weight_kind == "survey" else weights,
        weight_kind,
        number_groups(groups, weights),
        table=table,
        rows=np.arange(len(table)),
        time=None if time is None or time is False else pd.Series(time),
        sides=sides if getattr(table, "swapped", None) is not None else None,
    )


def check_positions(ranks: Table, check: Callable[..., Any] = check_compact) -> Any:
    """Validate ranks for a summary, whose answer would be backwards for scores."""
    return check(ranks, on_scores=refuse_scores)


def choose_column(data: RankingData, given: Any, own: Any) -> Any:
    """An argument that has a value for each row, which may name the data's columns instead."""
    if given is None:
        return own
    if isinstance(given, str):
        return data._column(given)
    if names := named_columns(data, given):
        return pd.concat([data._column(name) for name in names], axis=1)
    return given


def choose_weights(data: RankingData, given: Any) -> Any:
    """The weights that an argument gives or names; by default the data's, and for False none."""
    if isinstance(given, str) and given in data.roles.get("weight", ()):
        return data.weights
    return None if given is False else choose_column(data, given, data.weights)


def with_weights(ranks: Table, sample_weight: Any) -> tuple[Table, Any]:
    """The rankings and their weights, for a mean or a sum, which needs nothing else."""
    if not isinstance(ranks, RankingData):
        return ranks, sample_weight
    return settle_gaps(ranks), choose_weights(ranks, sample_weight)


def labels_are_groups(labels: Any, ranks: Table, groups: Any) -> bool:
    """Whether some labels are the very ones that say which rows are related."""
    if isinstance(ranks, RankingData):
        groups = choose_column(ranks, groups, ranks.groups)
    if labels is None or groups is None or groups is False:
        return False
    columns = np.asarray(groups, object).reshape(len(labels), -1).astype(str)
    return bool((columns == np.asarray(labels, object).astype(str)[:, None]).all(axis=0).any())


def named_columns(data: RankingData, *arguments: Any) -> list[str]:
    """The columns that such arguments name."""
    names = []
    for given in arguments:
        if isinstance(given, str):
            names.append(given)
        elif isinstance(given, list | tuple) and len(given) != len(data.weights):
            names += given
    return names


def settle_gaps(ranks: Any) -> Table:
    """The rankings of a `RankingData`, unless what its gaps mean is unknown and could matter."""
    if not isinstance(data := ranks, RankingData):
        return ranks
    rankings = data._rankings
    if data.unranked is not None:
        return rankings
    table = check_compact(rankings)
    weights = data.weights * (table.n_ranked > 0)
    is_ranked = count_rankers(table, weights) > 0
    share = weights[table.n_ranked < is_ranked.sum()].sum() / (weights.sum() or 1)
    if share <= _FEW_GAPS and table.n_items <= MAX_PAIRWISE_ITEMS:
        as_lists = _majorities(unranked_last(rankings), weights, is_ranked)
        if np.array_equal(_majorities(table, weights, is_ranked), as_lists):
            return rankings
    raise InputError(
        f"{max(share, 0.01):.0%} of the rankings leave items out, and nothing says what that "
        "means.",
        "If those items are worse than the listed ones, as on a ballot, read the file with "
        + option("unranked", "last")
        + ". If they were not offered or not judged, read it with "
        + option("unranked", "unknown")
        + ".",
    )


def count_rankers(table: Rankings | SparseTable, weights: Array) -> Array:
    """For each item, the weight of the rows that rank it."""
    if isinstance(table, Rankings):
        if not table.gapped.any():
            return np.full(table.n_items, weights.sum())
        return np.einsum("i,ij->j", weights, table.levels > 0)
    listed = np.repeat(weights * ~table.tied_last, table.lengths)
    return np.bincount(table.indices, listed, table.n_items) + weights[table.tied_last].sum()


def centred_points(table: Rankings | SparseTable) -> Any:
    """A point for each row, with a coordinate for each item that rises with its place."""
    if isinstance(table, Rankings):
        return table.centred()
    start, size = table.spans
    lengths = table.lengths[table.entry_rows]
    is_list = table.tied_last[table.entry_rows]  # Then the listed items all stand above 0.
    lead = (lengths - 2.0 * start - size) / (lengths + 1) + 2 * is_list
    return sparse.csr_array((lead, table.indices, table.indptr), table.shape, copy=True)


def _without_empty_rows(weights: Array, table: Rankings | SparseTable) -> Array:
    answered = weights * (table.n_ranked > 0)
    return answered if answered.any() else weights  # Then each method has its own complaint.


def _majorities(ranks: Table, weights: Array, items: Array) -> Array:
    wins = pairwise_counts(ranks, weights)[np.ix_(items, items)]
    return np.sign(wins - wins.T)


def _choose_weight_kind(
    data: RankingData, sample_weight: Any, weight_kind: str | None
) -> str | None:
    if sample_weight is not None:  # A survey's rows are single respondents under any weights.
        return weight_kind or ("survey" if data.weight_kind == "survey" else None)
    if weight_kind is None and data.weight_kind is None:
        raise InputError(
            "The errors depend on what the weights mean, and nothing says.",
            "Give "
            + option("weight_kind", "count")
            + " if each counts voters who answered alike, or "
            + option("weight_kind", "survey")
            + " if each is the sampling weight of one respondent.",
        )
    return weight_kind or data.weight_kind
