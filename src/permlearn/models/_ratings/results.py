"""What a user gives `Ratings`: rankings with their times, controls and margins."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from permlearn._choice import list_ranked
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.models._ratings.controls import read_entry_controls, read_margins
from permlearn.models._ratings.games import Rows
from permlearn.models._ratings.pooled import count_rows
from permlearn.rankings import (
    Observations,
    RankingData,
    check_positions,
    check_sparse,
    observe,
    read_clock,
)

# A group of related rows is brief if it spans less than this share of the whole time.
_BRIEF = 1 / 4


@dataclass(frozen=True, eq=False)
class Results:
    """Rows that rank fewer than two items have no weight."""

    observed: Observations
    data: RankingData | None
    controls: Any
    margins: Array | None  #: the winner's

    @classmethod
    def read(cls, ranks: Table, controls: Any, margins: Any, **meaning: Any) -> Self:
        """``meaning`` holds the arguments of `observe`."""
        data = ranks if isinstance(ranks, RankingData) else None
        if isinstance(meaning.get("time"), str) and data is None:
            raise InputError(
                option("time") + " names a column, and these rankings have none.",
                "Give a date for each row.",
            )
        observed = observe(ranks, **meaning, check=partial(check_positions, check=check_sparse))
        if controls is not None:  # The items that a list leaves out have controls too.
            observed = replace(observed, table=list_ranked(observed.table))
        weights = observed.weights * (observed.table.n_ranked > 1)
        if not weights.any():
            raise InputError("No row ranks two items, so there is nothing to rate them by.")
        observed = replace(observed, weights=weights)
        if margins is not None:
            margins = read_margins(margins, observed, data)
        return cls(observed, data, controls, margins)

    @property
    def are_lists(self) -> bool | None:
        """Whether a last tie is the end of a top-k list, if the input says."""
        data = self.data
        if data is not None and (data.unranked == "last" or data.scores is not None):
            return data.unranked == "last"
        return None

    def read_times(self) -> tuple[Array, str]:
        """A number for each row, and the clock: ``"dates"``, ``"numbers"`` or ``"none"``."""
        if self.observed.time is None:
            return np.zeros(len(self.observed)), "none"
        return read_clock(self.observed.time)

    def read_sides(self) -> Array:
        """For a model in which the first side has an advantage: where these rows give it that."""
        observed = self.observed
        if observed.table.swapped is None:
            raise InputError(
                "The model gives the first side an advantage, and these rankings have no sides.",
                "Give matches, or fit with " + option("home", False) + ".",
            )
        if observed.sides is not None:
            return observed.sides
        return np.full(len(observed), float(self.data is None))  # Such a file names winners first.

    def to_rows(
        self, times: Array, sides: Array | None, margin_unit: float
    ) -> tuple[Rows, list[Hashable]]:
        """The rows, and the names of their controls. Margins are damped, since routs are noisy."""
        observed = replace(self.observed, table=list_ranked(self.observed.table))
        controls, names = read_entry_controls(observed, self.controls, sides, self.data)
        margins = np.full(len(times), np.nan)
        if self.margins is not None:
            margins = np.arcsinh(self.margins / margin_unit)
        counts = count_rows(observed) * (observed.weights > 0)
        return Rows(observed.table, times, observed.weights, counts, controls, margins), names

    def gather_groups(self, times: Array) -> Array:
        """The times, with each brief group of related rows at its first.

        A judge who votes for a week would otherwise pass for a change in the items.
        """
        groups = self.observed.groups
        for column in () if groups is None else groups.T:
            by_group = pd.Series(times).groupby(column)
            first = by_group.transform("min").to_numpy()
            is_brief = by_group.transform("max").to_numpy() - first < _BRIEF * np.ptp(times)
            times = np.where(is_brief, first, times)
        return times
