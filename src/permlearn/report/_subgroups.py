"""The subgroups that a tree finds, each with a rule that can be read in one way only."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn.models import PlackettLuceTree
from permlearn.rankings import Observations
from permlearn.report._columns import BOX, Column
from permlearn.report._labels import Labels, in_a_list
from permlearn.report._profiles import Profile, split_profiles
from permlearn.report._subsets import LEVEL, thin

_MOST_ROWS = 100_000
_TREE_DEPTH = 3


class Subgroup(NamedTuple):
    conditions: list[str]  #: one for each column, all of which its rows meet
    profile: Profile

    @property
    def rule(self) -> str:
        if len(self.conditions) > 1:
            return " and ".join(f"({condition})" for condition in self.conditions)
        return self.conditions[0] if self.conditions else "everyone"


def grow_tree(
    modelled: Observations,
    whole: Observations,
    columns: dict[str, Column],
    labels: Labels,
    rng: np.random.Generator,
) -> tuple[PlackettLuceTree, list[Subgroup]]:
    """The tree of the modelled items, and what all the rows of each leaf really chose."""
    X = pd.DataFrame({name: _rounded_up(column.values) for name, column in columns.items()})
    sample = thin(modelled, _MOST_ROWS, "the subgroups", rng)
    tree = PlackettLuceTree(LEVEL, max_depth=_TREE_DEPTH).fit(X.iloc[sample.rows], sample)
    leaves = tree.apply(X)
    rules = [
        [
            f"{labels.quoted(name)} is {_describe(X[name], leaves == leaf, *ends)}"
            for name, ends in bounds.items()
        ]
        for leaf, bounds in enumerate(_find_bounds(tree))
    ]
    found = zip(rules, split_profiles(whole, leaves), strict=True)
    return tree, [Subgroup(*subgroup) for subgroup in found]


def tabulate_subgroups(subgroups: list[Subgroup]) -> pd.DataFrame:
    keys = [(subgroup.rule, subgroup.profile.share) for subgroup in subgroups]
    shares = [subgroup.profile.items["first_choice_share"] for subgroup in subgroups]
    index = pd.MultiIndex.from_tuples(keys, names=["rule", "share"])
    return pd.DataFrame(np.array(shares), index, shares[0].index.rename(None))


def _find_bounds(tree: PlackettLuceTree) -> Iterator[dict[str, tuple[float, float]]]:
    """For each leaf, the columns on the way to it, and for numbers the range that it takes."""
    waiting: list[dict[str, tuple[float, float]]] = [{}]
    for node, feature in enumerate(tree.features_):
        bounds = waiting.pop()
        if feature < 0:
            yield bounds
            continue
        name = tree.columns_[feature]
        low, high = bounds.get(name, (-np.inf, np.inf))
        cut = tree.thresholds_[node]
        right = bounds | {name: (max(low, cut), high)}
        left = bounds | {name: (low, min(high, cut))}
        waiting += [right, left]


def _describe(column: pd.Series, is_member: np.ndarray, low: float, high: float) -> str:
    """The values that a subgroup has in a column."""
    own = column[is_member]
    if column.dtype.kind != "f":
        levels = own.cat.remove_unused_categories().cat.categories
        names = [level if level in BOX else f"“{level}”" for level in levels]
        return in_a_list(names, len(names), "or")
    if own.isna().all():
        return "blank"
    limits = [f"above {low:.12g}"] * bool(low > -np.inf)
    limits += [f"at most {high:.12g}"] * bool(high < np.inf)
    known = " and ".join(limits) or "not blank"
    if own.nunique() == 1 and column.nunique() <= 10:
        known = f"{own.max():.12g}"
    return f"either blank, or {known}" if own.isna().any() else known


def _rounded_up(values: pd.Series) -> pd.Series:
    """Numbers to about a hundredth of their spread, so that a tree's cuts can be read.

    A number is at most a round cut just when it is so after being rounded up.
    """
    if values.dtype.kind != "f" or values.nunique() <= 100:
        return values
    spread = values.drop_duplicates().quantile([0.25, 0.75]).diff().iloc[1]
    scale = 10 ** max(0, 2 - int(np.floor(np.log10(spread))))
    return np.ceil((values * float(scale)).round(6)) / float(scale)
