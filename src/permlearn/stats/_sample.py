"""The rankings of several groups, as the tests pass them around."""

from dataclasses import dataclass, replace

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import Message
from permlearn.rankings import Rankings
from permlearn.stats._means import Means, estimate_means, mean_positions


@dataclass(frozen=True)
class Sample:
    """The rankings of all groups, in rows of positive weight."""

    table: Rankings
    weights: Array
    weight_kind: str
    groups: Array  #: each row's group, numbered from 0
    strata: Array | None = None  #: each row's pattern, once patterns have been matched
    note: str = ""  #: what was assumed or set aside, in sentences

    @property
    def members(self) -> list[Array]:
        """The rows of each group."""
        return [np.flatnonzero(self.groups == group) for group in range(self.groups.max() + 1)]

    @property
    def n_places(self) -> int:
        """The number of items that anyone ranks."""
        return int(self.table.levels.any(axis=0).sum())

    def means(self, values: Array) -> list[Means]:
        """Each group's means of some values of the rows."""
        kind = self.weight_kind
        return [estimate_means(values[rows], self.weights[rows], kind) for rows in self.members]

    def positions(self) -> list[Means]:
        """Each group's mean positions."""
        kind, n_places = self.weight_kind, self.n_places
        return [
            mean_positions(self.table[rows], self.weights[rows], kind, n_places)
            for rows in self.members
        ]

    def noting(self, sentence: str) -> "Sample":
        return replace(self, note=Message(self.note, " " if self.note else "", sentence))

    def holding(self, levels: Array) -> "Sample":
        """The same voters with other rankings of the same items."""
        return replace(self, table=replace(Rankings.from_levels(levels), names=self.table.names))
