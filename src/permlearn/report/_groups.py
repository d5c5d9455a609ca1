"""A comparison of groups as a reader sees it: who is in each, and where each puts the items."""

from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn.rankings import Observations
from permlearn.report._columns import Column, corrected
from permlearn.report._profiles import Profile, split_profiles
from permlearn.stats import GroupComparison

# Names that are longer than this, singly or together, do not fit over a phone's columns.
_WIDEST_HEAD = 14
_WIDEST_HEADS = 36


class Breakdown(NamedTuple):
    """One column's groups. The summary and the tables both take their figures from this."""

    profiles: dict[str, Profile]
    positions: pd.DataFrame  #: items by groups, the clearest difference first
    is_adjusted: bool  #: whether those are the test's positions, which differ from the plain means
    differences: pd.DataFrame  #: for each item, the two groups that differ most clearly
    digits: int  #: enough to show the clearest difference

    @property
    def heads(self) -> dict[str, str]:
        """What each group is called over a column: its name if they are all short, or a letter."""
        names = list(self.profiles)
        lengths = [len(name) for name in names]
        are_short = max(lengths) <= _WIDEST_HEAD and sum(sorted(lengths)[-5:]) <= _WIDEST_HEADS
        return dict(zip(names, names if are_short else ascii_uppercase, strict=False))


def break_down(whole: Observations, column: Column, result: GroupComparison) -> Breakdown:
    groups = column.groups.cat.remove_unused_categories()
    found = split_profiles(whole, groups.cat.codes.to_numpy())
    profiles = dict(zip(groups.cat.categories, found, strict=True))
    differences = list_differences(result, result.table)
    is_whole = len(result.positions) == whole.table.n_items and not whole.table.gapped.any()
    is_adjusted = bool(result.set_aside) or not is_whole
    positions = result.positions.reindex(columns=list(profiles))
    if not is_adjusted:  # The test may have had only a sample of the rows.
        means = {name: own.items["mean_position"] for name, own in profiles.items()}
        positions = pd.DataFrame(means)
    digits = 1 if abs(differences["difference"].iloc[0]) >= 0.2 else 2
    digits = digits if differences["is_finding"].any() else 1
    return Breakdown(profiles, positions.loc[differences.index], is_adjusted, differences, digits)


def list_differences(result: GroupComparison, rows: pd.DataFrame) -> pd.DataFrame:
    """Some of a comparison's differences, with both mean positions and corrected p-values."""
    positions = result.positions
    items = positions.index.get_indexer(rows.index)
    own, other = (
        positions.to_numpy()[items, positions.columns.get_indexer(rows[side])]
        for side in ("group", "versus")
    )
    return rows[["group", "versus"]].assign(
        group_position=own,
        versus_position=other,
        **{name: rows[name].to_numpy() for name in ("difference", "lower", "upper")},
        pvalue=corrected(result, rows["pvalue"].to_numpy()),
        is_finding=rows["pvalue"].to_numpy() <= 1 - result.confidence,
    )


def count_members(observed: Observations, column: Column) -> pd.Series:
    """The size of each group, before any survey weights."""
    counts = observed.weights if observed.weight_kind == "count" else np.ones(len(observed))
    return pd.Series(counts).groupby(column.groups, observed=True).sum()
