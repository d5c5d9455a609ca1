"""From a table to rankings, features and weights."""

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.io._data import Options, RankingData, advice
from permlearn.io._detect.choose import choose
from permlearn.io._detect.roles import find_weights
from permlearn.io._layouts.features import read_others, read_weights
from permlearn.io._layouts.item_columns import from_item_columns
from permlearn.io._layouts.long import is_long, read_long
from permlearn.io._layouts.orders import from_position_columns
from permlearn.io._layouts.text import from_text_column
from permlearn.io._table.columns import Column, Table
from permlearn.rankings import check_rankings


def interpret(table: Table, options: Options) -> RankingData:
    if options.header is None and not any(column.is_numeric for column in table.columns):
        repeats = table.rows_where(lambda cells, name: cells.isin([name]).to_numpy())
        if len(repeats):  # As when two exports are pasted together.
            raise ValueError(f"{table.place(repeats[0])} repeats the header. Remove it.")
    if is_long(table, options):
        table.refuse_short_rows()
        values, judges, used = read_long(table, options)
        return _complete(judges, options, values, "long", used)
    reserved = [table.find(name, option("features")) for name in options.features]
    if options.weights is not None:
        reserved.append(table.find(options.weights, option("weights")))
    try:
        chosen = choose(table, options, reserved)
    except ValueError:
        table.refuse_short_rows()  # The likelier cause.
        raise
    if options.higher_is_better is not None and chosen.layout != "scores":
        raise ValueError(advice("`higher_is_better=` needs `layout='scores'` or `layout='long'`."))
    if chosen.layout != "orders" or chosen.columns[-1] is not table.columns[-1]:
        table.refuse_short_rows()
    if chosen.layout == "text":
        values = from_text_column(table, chosen.columns[0], options.layout is None)
    elif chosen.layout == "orders":
        values = from_position_columns(table, chosen.columns, options.layout is None)
    else:
        values = from_item_columns(table, chosen, options)
    return _complete(table, options, values, chosen.layout, chosen.columns)


def _complete(
    table: Table, options: Options, values: pd.DataFrame, layout: str, used: list[Column]
) -> RankingData:
    ranks, taken = check_rankings(values), set(used)
    kept = [table.find(name, option("features")) for name in options.features]
    if both := [column.name for column in kept if column in taken]:
        raise ValueError(f"{listing(both)} cannot be part of the ranking and a feature too.")
    weights = find_weights(table, options, [*used, *kept])
    others = [column for column in table.columns if column not in taken and column is not weights]
    features, ids, faults = read_others(table, others, kept)
    if unranked := ranks.item_names[~ranks.levels.any(axis=0)].tolist():
        table.notes.append(f"No row ranks {listing(unranked)}; kept as unranked items.")
    if len(empty := np.flatnonzero(ranks.n_ranked == 0)):
        table.notes.append(f"{len(empty):,} row(s) rank nothing (first: {table.place(empty[0])}).")
    frame = pd.DataFrame(ranks.to_ranks(), columns=values.columns, copy=False)
    counts = read_weights(table, weights) if weights else np.ones(len(table))
    names = tuple(column.name for column in used)
    return RankingData(frame, features, counts, ids, layout, names, tuple(table.notes), faults)
