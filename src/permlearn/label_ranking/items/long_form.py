"""What `permlearn.read_rankings` returns, as the long table that an item ranker takes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._choice import list_ranked
from permlearn._learning.words import is_text
from permlearn._runtime.arrays import Array
from permlearn.label_ranking.items.lines import Keys
from permlearn.rankings import RankingData, check_sparse, settle_gaps


class LongForm(NamedTuple):
    """A line for each entry. The data's ids and groups are among the columns, but no features."""

    table: pd.DataFrame
    keys: Keys
    features: list[Any]
    rows: Array  #: the row of the data that each line comes from
    positions: Array  #: each line's dense rank, or NaN if it has none

    def as_fitted(self, fitted: Keys) -> pd.DataFrame:
        """The table, with its ids and items in the columns that a fitted ranker looks in."""
        table = self.table.copy(deep=False)
        if self.keys.ids != fitted.ids:
            for name in fitted.ids:
                table[name] = self.rows
        if fitted.item is not None and self.keys.item is not None:
            table[fitted.item] = self.table[self.keys.item]
        return table


def to_long_form(data: RankingData, person: Any, unused: Any = ()) -> LongForm:
    """The lines are those of ``entry_features``, in its order, if the data have any."""
    ranked = list_ranked(check_sparse(settle_gaps(data)))
    entries = pd.MultiIndex.from_arrays([ranked.entry_rows, ranked.item_names[ranked.indices]])
    own = pd.DataFrame(index=entries) if data.entry_features is None else data.entry_features
    rows = own.index.get_level_values(0).to_numpy()
    positions = np.append(ranked.levels, np.nan)[entries.get_indexer(own.index)]

    shared = data._predictors(person, *unused)
    table = pd.concat([data.ids, data.features], axis=1).iloc[rows].reset_index(drop=True)
    table = pd.concat([table, own.reset_index(drop=True)], axis=1)

    # The lines of a long file are told apart as they were in it, and any others by their row.
    ids = [name for name in data.columns if name in data.roles.get("id", ())]
    if not ids or pd.concat(map(data._column, ids), axis=1).duplicated().any():
        ids = [_free_name("id", table)]
        table[ids[0]] = rows
    item = None
    if data.layout != "long" or "item" in data.roles:
        item = _free_name(data.roles.get("item", ["item"])[0], table)
        table[item] = own.index.get_level_values(1).to_numpy()
    features = [name for name in (*shared, *own) if name not in ids]
    if item is not None and is_text(table[item]):
        features.append(item)
    return LongForm(table, Keys(list(ids), item, person), features, rows, positions)


def _free_name(name: str, table: pd.DataFrame) -> str:
    return _free_name(f"{name}_", table) if name in table else name
