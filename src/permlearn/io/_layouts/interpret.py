"""From a table to rankings, with their features and what they mean."""

from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.io._data import Options, advice, joined
from permlearn.io._detect.candidates import Candidate
from permlearn.io._detect.choose import choose
from permlearn.io._detect.doubts import refuse_summary_rows
from permlearn.io._detect.long import names_positions
from permlearn.io._detect.meaning import (
    find_groups,
    find_sides,
    find_time,
    find_unranked,
    label_groups,
)
from permlearn.io._detect.roles import find_weight_kind, find_weights
from permlearn.io._layouts.best_worst import from_best_worst
from permlearn.io._layouts.features import read_others, read_weights
from permlearn.io._layouts.item_columns import from_item_columns
from permlearn.io._layouts.long import from_long
from permlearn.io._layouts.mentions import Parsed
from permlearn.io._layouts.orders import from_position_columns
from permlearn.io._layouts.pairs import from_pairs
from permlearn.io._layouts.text import from_text_column
from permlearn.io._layouts.transposed import read_transposed
from permlearn.io._table.columns import Column, Table
from permlearn.rankings import RankingData, SparseRankings, SparseTable

_READERS = {
    "ranks": from_item_columns,
    "scores": from_item_columns,
    "orders": from_position_columns,
    "text": from_text_column,
    "long": from_long,
    "pairs": from_pairs,
    "best_worst": from_best_worst,
}
_WEIGHTS: dict[str | None, str] = {"count": "counts of voters", "survey": "survey weights"}


def interpret(table: Table, options: Options) -> RankingData:
    if options.header is None and not any(column.is_numeric for column in table.columns):
        repeats = table.rows_where(lambda cells, name: cells.isin([name]).to_numpy())
        if len(repeats):  # As when two exports are pasted together.
            raise ValueError(f"{table.place(repeats[0])} repeats the header. Remove it.")
    if options.transpose:
        return _complete(table, *read_transposed(table, options), options)
    try:
        chosen = choose(table, options)
    except ValueError:  # These are likelier causes.
        table.refuse_short_rows()
        refuse_summary_rows(table, (), options)
        raise
    if options.higher_is_better is not None and chosen.layout not in ("scores", "long", "pairs"):
        raise ValueError(advice("`higher_is_better=` needs `layout='scores'` or `layout='long'`."))
    if chosen.layout != "orders" or chosen.columns[-1] is not table.columns[-1]:
        table.refuse_short_rows()
    return _complete(table, _READERS[chosen.layout](table, chosen, options), chosen, options)


def _complete(lines: Table, parsed: Parsed, chosen: Candidate, options: Options) -> RankingData:
    ranks, table, counts, values, entry_features = parsed
    headings = dict.fromkeys(column.heading for column in (*chosen.columns, *chosen.outcome))
    used = {column for column in table.columns if column.heading in headings}
    kept = [table.find(name, option("features")) for name in options.features]
    # A score may well be a target too.
    if both := [c.name for c in kept if c.heading in {own.heading for own in chosen.columns}]:
        raise ValueError(f"{listing(both)} cannot be part of the ranking and a feature too.")
    weights = find_weights(table, options, [*used, *kept])
    others = [c for c in table.columns if (c in kept or c not in used) and c is not weights]
    features, ids, faults = read_others(table, others, kept)
    if isinstance(ranks, SparseTable):
        is_ranked = np.bincount(ranks.indices, minlength=ranks.n_items) > 0
        rankings = SparseRankings(ranks)
    else:
        is_ranked = np.count_nonzero(ranks.levels, axis=0) > 0
        rankings = pd.DataFrame(ranks.to_ranks(), columns=list(ranks.item_names), copy=False)
    if unranked := ranks.item_names[~is_ranked].tolist():
        table.notes.append(f"No row ranks {listing(unranked)}; kept as unranked items.")
    if len(empty := np.flatnonzero(ranks.n_ranked == 0)):
        table.notes.append(f"{len(empty):,} row(s) rank nothing (first: {table.place(empty[0])}).")
    weight_kind: str | None = options.weight_kind or "count"
    if weights:
        own = read_weights(table, weights)
        counts, weight_kind = counts * own, find_weight_kind(weights, own, options)
    free = [column for column in others if column not in kept]
    groups = _read_groups(lines, table, free, chosen, options)
    data = RankingData(
        rankings,
        features,
        counts * np.ones(len(table)),
        ids,
        chosen.layout,
        tuple(heading.name for heading in headings),
        _faults=faults,
        unranked=find_unranked(table, chosen, features.shape[1] > 0),
        weight_kind=weight_kind,
        groups=groups,
        time=find_time(table, others, options),
        sides=find_sides(table, chosen),
        entry_features=entry_features,
    )
    guesses = {
        "weights": weights and f"{weights.name!r} holds {_WEIGHTS.get(weight_kind, 'weights')}",
        "groups": groups is not None and f"rows are related by {listing(data._group_names)}",
        "time": data.time is not None and f"{data.time.name!r} orders the rows in time",
    }
    guesses = {name: text for name, text in guesses.items() if text and not getattr(options, name)}
    if guesses:
        table.notes.append(_say_concluded(guesses))
    data = data._with(None, *table.notes)
    is_measured = chosen.layout == "long" and not names_positions(chosen.columns[-1])
    if values is None or not (is_measured or chosen.layout == "scores"):
        return data
    higher = options.higher_is_better is not False
    scores = pd.DataFrame(0.0 - values if higher else 1.0 * values, columns=list(ranks.item_names))
    return data._with(scores=scores, higher_is_better=higher)


def _read_groups(
    lines: Table, table: Table, free: list[Column], chosen: Candidate, options: Options
) -> pd.Series | pd.DataFrame | None:
    columns = find_groups(table, free, options)
    if chosen.counts_wins and options.groups is None:  # A line's id repeats in each of its rows.
        once = {c.heading for c in lines.columns if c.cells.dropna().is_unique}
        columns = [column for column in columns if column.heading not in once]
    labels = [label_groups(table, column) for column in columns]
    return pd.concat(labels, axis=1) if len(labels) > 1 else next(iter(labels), None)


def _say_concluded(guesses: dict[str, Any]) -> str:
    """One line, with the option that overrules each guess."""
    undo = {
        "weights": option("features"),
        "groups": option("groups", False),
        "time": option("time", False),
    }
    clauses = [f"{text} (if not, see " + undo[name] + ")" for name, text in guesses.items()]
    return "Concluded that " + joined("; ", clauses) + "."
