"""The rankings of several populations, as the tests pass them around."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import Message, option
from permlearn._runtime.options import check_choice
from permlearn.exceptions import InputError
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    check_positions,
    check_rankings,
    check_sparse,
    is_sparse,
)
from permlearn.stats._means import Means, estimate_means, mean_positions

# The most memory that a comparison was measured to need for each row and item. Matching the groups'
# gaps and ties doubles it.
_PLAIN_CELL_BYTES = 48
_CELL_BYTES = 96


@dataclass(frozen=True, eq=False, kw_only=True)
class Populations(Observations):
    """Dense rankings of positive weight, each of which belongs to one population."""

    by: Array  #: each row's population, numbered from 0
    strata: Array | None = None  #: each row's pattern, once patterns have been matched
    note: str = ""  #: what was assumed or set aside, in sentences

    def __getitem__(self, rows: slice | Array) -> Self:
        strata = None if self.strata is None else self.strata[rows]
        return replace(super().__getitem__(rows), by=self.by[rows], strata=strata)

    @property
    def members(self) -> list[Array]:
        """The rows of each population."""
        return [np.flatnonzero(self.by == number) for number in range(self.by.max() + 1)]

    @property
    def n_places(self) -> int:
        """The number of items that anyone ranks."""
        return int(self.table.levels.any(axis=0).sum())

    def means(self, values: Array) -> list[Means]:
        """Each population's means of some values of the rows."""
        return [estimate_means(values[rows], self[rows]) for rows in self.members]

    def positions(self) -> list[Means]:
        """Each population's mean positions."""
        n_places = self.n_places
        return [mean_positions(self[rows], n_places) for rows in self.members]

    def noting(self, sentence: str) -> Self:
        return replace(self, note=Message(self.note, " " if self.note else "", sentence))

    def holding(self, levels: Array) -> Self:
        """The same voters with other rankings of the same items."""
        return replace(self, table=replace(Rankings.from_levels(levels), names=self.table.names))


def divide(observed: Observations, by: Array) -> Populations:
    """The rows with weight and a population, which is -1 for none."""
    return Populations(**vars(observed), by=by)[np.flatnonzero((by >= 0) & (observed.weights > 0))]


def check_dense(ranks: Table) -> Rankings:
    return check_positions(ranks, check_rankings)


def check_comparable(ranks: Table) -> Rankings:
    """`check_dense`, unless the arrays of a comparison would not fit beside the table."""
    table = check_positions(ranks, check_sparse if is_sparse(ranks) else check_rankings)
    is_plain = not (table.gapped | table.tied).any()
    check_array_size(
        (len(table), table.n_items),
        "Comparing groups in a table",
        "Keep the leading items or a sample of the rows, as permlearn.report.analyze does.",
        _PLAIN_CELL_BYTES if is_plain else _CELL_BYTES,
    )
    return check_rankings(table)


def choose_unranked(ranks: Table, unranked: str) -> tuple[Table, str]:
    """What the gaps mean: as the argument says, or else as a `RankingData` does."""
    check_choice("unranked", unranked, ("auto", "unknown", "last"))
    if not isinstance(ranks, RankingData):
        return ranks, unranked
    if unranked == "auto":
        return ranks, "auto" if ranks.unranked is None else "unknown"
    if unranked == "unknown" and ranks.unranked == "last":
        raise InputError(
            "These rankings were read with their unlisted items last.",
            "Read them again with " + option("unranked", "unknown") + ".",
        )
    return ranks._with(unranked="unknown"), unranked
