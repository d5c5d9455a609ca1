"""The tables that only a page shows, ready for its template."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn.aggregation import swaps_in_words
from permlearn.rankings import Rankings, SparseTable
from permlearn.report._analyze import MOST_MODELLED
from permlearn.report._columns import BOX, corrected
from permlearn.report._groups import count_members
from permlearn.report._labels import Labels
from permlearn.report._profiles import (
    Shares,
    find_margins,
    mark_listed,
    share_positions,
    share_wins,
)
from permlearn.report._result import Analysis
from permlearn.report._subsets import leading_items

# So many columns of shares fit a phone.
_MOST_COLUMNS = 8
_MOST_ROWS = 15


class Grids(NamedTuple):
    """Shares of the rankings, with a row for each of the leading items."""

    positions: Shares | None
    wins: Shares


class Test(NamedTuple):
    name: str
    stem: str  #: the wording that its label leaves out
    sizes: pd.Series
    pvalue: float


def make_grids(analysis: Analysis) -> Grids:
    observed = analysis._source.observed
    names = pd.Index(observed.table.item_names.tolist(), tupleize_cols=False)
    order = analysis.items.index
    positions = None
    if analysis.consensus is not None:
        leading = names.get_indexer(order[:_MOST_ROWS])
        positions = share_positions(observed, leading, min(len(names), _MOST_COLUMNS))
    met = leading_items(observed, order.get_indexer(names) + 1, _MOST_COLUMNS)
    kept = pd.Index(met.table.item_names.tolist(), tupleize_cols=False)
    shown = order[:_MOST_COLUMNS]
    wins = (
        pd.DataFrame(part, kept, kept).reindex(index=shown, columns=shown).to_numpy()
        for part in share_wins(met)
    )
    return Grids(positions, Shares(*wins))


def find_unranked_margins(analysis: Analysis) -> dict[Any, float]:
    """For each item, the margin of the share of the rankings that leave it out, if any do."""
    if analysis.consensus is None or not analysis.items["not_ranked_share"].any():
        return {}
    observed = analysis._source.observed
    margins = find_margins(observed, mark_listed(observed.table))
    return dict(zip(observed.table.item_names.tolist(), margins, strict=True))


def compare_subgroups(analysis: Analysis) -> pd.DataFrame | None:
    """The mean positions of items by subgroups. The items on which those differ most are first."""
    profiles = [subgroup.profile for subgroup in analysis._subgroups]
    if len(profiles) < 2:
        return None
    means = {number: own.items["mean_position"] for number, own in enumerate(profiles, 1)}
    positions = pd.DataFrame(means).loc[analysis.items.index[:MOST_MODELLED]]
    gaps = positions.sub(analysis.items["mean_position"].loc[positions.index], axis=0)
    spreads = gaps.fillna(0).to_numpy() ** 2 @ [own.share for own in profiles]
    return positions.iloc[np.argsort(-spreads, kind="stable")[:_MOST_ROWS]]


def list_tests(analysis: Analysis) -> list[Test]:
    """Every column that was tried, in the file's order, with the sizes of its groups."""
    source = analysis._source
    return [
        Test(
            name,
            source.labels.stem(name),
            count_members(source.observed, source.columns[name]),
            corrected(result, result.pvalue if result.tested else np.nan),
        )
        for name in source.columns
        if (result := analysis.comparisons.get(name))
    ]


def describe_swaps(analysis: Analysis) -> str:
    if analysis.consensus is None or not analysis.consensus.swappable:
        return ""
    label = analysis._source.labels.named
    runs: list[list[Any]] = [list(map(label, run)) for run in analysis.consensus.swappable]
    return swaps_in_words(runs)


def has_top_lists(table: Rankings | SparseTable) -> bool:
    """Whether some row leaves items out, which then count as last."""
    if isinstance(table, Rankings):
        return False
    return bool((table.tied_last & (table.lengths < table.n_items)).any())


def list_movers(analysis: Analysis) -> list[tuple[Any, pd.DataFrame]]:
    """For each item that something moves, the clearest effect of each column, as odds."""
    if analysis.effects is None or not analysis.effects["is_finding"].any():
        return []
    found = analysis.effects[analysis.effects["is_finding"]].reset_index()
    found = found.iloc[np.argsort(-(found["effect"] / found["std_error"]).abs(), kind="stable")]
    found = found.drop_duplicates(["item", "feature"])
    source = analysis._source
    found = _as_odds(
        found, {name: own.values for name, own in source.columns.items()}, source.labels
    )
    rows = ((item, found[found["item"] == item]) for item in analysis.items.index[:MOST_MODELLED])
    return [(item, own) for item, own in rows if len(own)]


def list_item_effects(analysis: Analysis) -> pd.DataFrame | None:
    """The effects of the items' own features that are beyond chance, as odds."""
    effects = analysis.item_effects
    source = analysis._source
    if effects is None or source.described is None or not effects["is_finding"].any():
        return None
    found = effects[effects["is_finding"]].reset_index()
    return _as_odds(found, source.described, source.labels)


def _as_odds(found: pd.DataFrame, values: Any, labels: Labels) -> pd.DataFrame:
    """Each effect is that of a ``change`` of a size that is usual in its column of ``values``."""
    changes = []
    steps = []
    for row in found.itertuples():
        level = row.term[len(row.feature) + 1 : -1]
        change, step = _name_change(level, values[row.feature])
        changes.append(f"{labels.quoted(row.feature)} is {change}")
        steps.append(step)
    odds = np.exp(found[["effect", "lower", "upper"]].mul(steps, axis=0))
    return found.assign(
        change=changes,
        effect=odds["effect"],
        lower=odds[["lower", "upper"]].min(axis=1),
        upper=odds[["lower", "upper"]].max(axis=1),
    )


def _name_change(level: str, values: pd.Series) -> tuple[str, float]:
    """What a term compares, in words, and how many of its units that is."""
    if values.dtype.kind != "f":
        first = values.cat.categories[0]
        if (first, level) == BOX:
            return BOX[0], -1
        return f"“{level}” rather than “{first}”", 1
    if level:
        return "blank", 1
    if values.nunique() == 2:
        return f"{values.max():.12g} rather than {values.min():.12g}", values.max() - values.min()
    step = float(f"{values.std():.1g}")
    return f"{step:,.12g} higher", step
