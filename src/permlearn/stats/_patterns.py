"""The pattern of a ranking: which items it lists and where it ties, whatever their order."""

from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings, check_rankings, group_rows


class Patterns(NamedTuple):
    """Two masks of shape (n_rows, n_items)."""

    listed: Array  #: for each item, whether the row ranks it
    opens: Array  #: for each position among the listed items, whether a new level begins there


def find_patterns(table: Rankings) -> Patterns:
    listed, opens = table.levels > 0, np.zeros(table.levels.shape, bool)
    opens[np.nonzero(listed)[0], table.spans.start[listed]] = True
    return Patterns(listed, opens)


def number_patterns(table: Rankings) -> Array:
    """A number for each row, which rows of the same pattern share."""
    return group_rows(np.hstack(find_patterns(table)).astype(np.int32))[1]


def keep_items(table: Rankings, listed: Array) -> Rankings:
    """The same rows, had they skipped the items that are not ``listed``."""
    if listed.all():
        return table
    return check_rankings(np.where(listed & (table.levels > 0), table.levels, np.nan))


def tie_positions(table: Rankings, opens: Array) -> Rankings:
    """The same rows, with each position tied to the one before unless a level ``opens`` there."""
    levels = np.take_along_axis(opens.cumsum(axis=1, dtype=np.int32), table.spans.start, axis=1)
    return Rankings.from_levels(levels * (table.levels > 0))


def impose(patterns: Patterns, table: Rankings) -> Rankings:
    """What would have been recorded of these full rankings."""
    return tie_positions(keep_items(table, patterns.listed), patterns.opens)
