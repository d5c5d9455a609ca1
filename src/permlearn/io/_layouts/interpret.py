"""From a table to rankings, with their features and what they mean."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import advice, joined
from permlearn.io._detect.benchmark import settle_benchmark
from permlearn.io._detect.choose import choose
from permlearn.io._detect.meaning import find_sides, find_unranked, label_groups, read_time
from permlearn.io._detect.plausible import refuse_summary_rows
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.roles import Entries, Roles, assign_roles
from permlearn.io._detect.weights import find_weight_kind
from permlearn.io._formats.surveys import find_question
from permlearn.io._layouts.best_worst import from_best_worst
from permlearn.io._layouts.features import (
    read_columns,
    read_ids,
    read_weights,
    refuse_repeated_names,
)
from permlearn.io._layouts.item_columns import from_item_columns
from permlearn.io._layouts.long import from_long
from permlearn.io._layouts.mentions import Parsed
from permlearn.io._layouts.orders import from_position_columns
from permlearn.io._layouts.pairs import from_pairs
from permlearn.io._layouts.results import signs
from permlearn.io._layouts.text import from_text_column
from permlearn.io._layouts.transposed import from_transposed
from permlearn.io._options import Options
from permlearn.io._table.columns import Table, name_list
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
    """Choose the layout, read the rankings, and give the other columns their roles."""
    _refuse_repeated_header(table, options)
    if options.spellings:
        table = _respell(table, options.spellings)
    if options.layout == "benchmark":
        options = settle_benchmark(table, options)
    try:
        chosen = choose(table, options)
    except ValueError:  # These are likelier causes.
        if not options.transpose:
            table.refuse_short_rows()
        refuse_summary_rows(table, (), options)
        raise
    _check_fit(table, chosen, options)
    read = from_transposed if chosen.is_transposed else _READERS[chosen.layout]
    parsed = read(table, chosen, options)
    roles = assign_roles(table, parsed.table, chosen, parsed.entries, options)
    return _complete(parsed, chosen, roles, options)


def _refuse_repeated_header(table: Table, options: Options) -> None:
    """As when two exports are pasted together."""
    if options.header is None and not any(column.is_numeric for column in table.columns):
        repeats = table.rows_where(lambda cells, name: cells.isin([name]).to_numpy())
        if len(repeats):
            raise InputError(f"{table.place(repeats[0])} repeats the header.", "Remove it.")


def _respell(table: Table, spellings: Mapping[str, str]) -> Table:
    columns = []
    unseen = set(spellings)
    for column in table.columns:
        if not column.is_numeric and not spellings.keys().isdisjoint(column.coded[1]):
            codes, texts = column.coded
            unseen -= set(texts)
            cells = np.array([spellings.get(text, text) or None for text in texts], object)[codes]
            column = replace(column, cells=pd.Series(cells), as_typed=None, is_protected=False)
        columns.append(column)
    if unseen:
        raise InputError(option("spellings") + f" names {listing(unseen)}, which no cell holds.")
    return replace(table, columns=columns)


def _check_fit(table: Table, chosen: Reading, options: Options) -> None:
    """Refuse the options and the rows that the chosen layout has no use for."""
    has_direction = options.higher_is_better is not None or options.minimize
    if has_direction and chosen.layout not in ("scores", "long", "pairs"):
        raise InputError(advice("A direction needs `layout='scores'` or `layout='long'`."))
    may_stop_early = chosen.is_transposed or chosen.columns[-1] is table.columns[-1]
    if not (chosen.layout == "orders" and may_stop_early):
        table.refuse_short_rows()


def _complete(parsed: Parsed, chosen: Reading, roles: Roles, options: Options) -> RankingData:
    table = parsed.table
    refuse_repeated_names([*roles.id, *roles.feature])
    features, faults = read_columns(table, roles.feature)
    rankings = _read_rankings(parsed)
    weights = parsed.counts * np.ones(len(table))
    weight_kind: str | None = options.weight_kind or "count"
    for column in roles.weight:
        own = read_weights(table, column, options, parsed.ranks.n_ranked == 0)
        weights *= own
        weight_kind = find_weight_kind(column, own, options)
    groups = [label_groups(table, column) for column in roles.group]
    source = [*chosen.ids, *filter(None, [chosen.item])] if chosen.layout == "long" else []
    is_survey = chosen.layout not in ("long", "pairs") and not chosen.is_transposed
    data = RankingData(
        rankings,
        features,
        weights,
        read_ids(table, roles.id),
        chosen.layout,
        tuple(column.name for column in (*source, *chosen.columns, *chosen.outcome)),
        _faults=faults,
        unranked=find_unranked(table, chosen, features.shape[1] > 0),
        weight_kind=weight_kind,
        groups=pd.concat(groups, axis=1) if len(groups) > 1 else next(iter(groups), None),
        time=read_time(roles.time[0], options.day_first) if roles.time else None,
        sides=find_sides(table, chosen),
        entry_features=_read_entry_features(parsed.entries, roles),
        roles=roles.names(),
        question=find_question(chosen.columns) if is_survey else "",
        wording={c.name: c.heading.text for c in (*roles.id, *roles.feature) if c.heading.text},
        **_read_scores(parsed),
    )
    _note_conclusions(table, chosen, roles, weight_kind, options)
    return data._with(None, *table.notes)


def _read_rankings(parsed: Parsed) -> Any:
    ranks = parsed.ranks
    table = parsed.table
    if isinstance(ranks, SparseTable):
        is_ranked = np.bincount(ranks.indices, minlength=ranks.n_items) > 0
        rankings = SparseRankings(ranks)
    else:
        is_ranked = np.count_nonzero(ranks.levels, axis=0) > 0
        rankings = pd.DataFrame(ranks.to_ranks(), columns=list(ranks.item_names), copy=False)
    if unranked := ranks.item_names[~is_ranked].tolist():
        table.note(f"No row ranks {listing(unranked)}; kept as unranked items.")
    if len(empty := np.flatnonzero(ranks.n_ranked == 0)):
        table.note(f"{len(empty):,} row(s) rank nothing (first: {table.place(empty[0])}).")
    return rankings


def _read_scores(parsed: Parsed) -> dict[str, Any]:
    """The values as they were measured, and their direction."""
    if parsed.values is None or parsed.higher_is_better is None:
        return {}
    measured = parsed.values * signs(parsed.higher_is_better)[:, None] + 0.0  # -0.0 becomes 0.0.
    scores = pd.DataFrame(measured, columns=list(parsed.ranks.item_names), copy=False)
    return {"scores": scores, "higher_is_better": parsed.higher_is_better}


def _read_entry_features(entries: Entries | None, roles: Roles) -> pd.DataFrame | None:
    if entries is None or not roles.entry_feature:
        return None
    features, _ = read_columns(entries.table, roles.entry_feature)
    index = pd.MultiIndex.from_arrays([entries.rows, entries.items], names=["row", "item"])
    return features.set_axis(index)


def _note_conclusions(
    table: Table, chosen: Reading, roles: Roles, weight_kind: str | None, options: Options
) -> None:
    """One line, with the option that overrules each guess."""
    guesses = []
    if chosen.is_inferred:
        guesses.append((_describe_values(chosen), option("id_column" if chosen.ids else "layout")))
    if roles.weight and not options.weights:
        text = f"{name_list(roles.weight)} holds {_WEIGHTS.get(weight_kind, 'weights')}"
        guesses.append((text, option("features")))
    if roles.group and not options.groups:
        guesses.append((f"rows are related by {name_list(roles.group)}", option("groups", False)))
    if roles.time and not options.time:
        guesses.append((f"{name_list(roles.time)} orders the rows in time", option("time", False)))
    if guesses:
        clauses = [f"{text} (if not, see " + undo + ")" for text, undo in guesses]
        table.note("Concluded that " + joined("; ", clauses) + ".")


def _describe_values(chosen: Reading) -> str:
    values = name_list(chosen.columns, 3)
    items = name_list([chosen.item]) if chosen.item else "its lines"
    directions: dict[Any, str] = {True: ", highest first", False: ", lowest first"}
    direction = directions.get(chosen.higher_is_better, "")
    if chosen.layout == "long":
        return f"each {name_list(chosen.ids)} ranks {items} by {values}{direction}"
    if chosen.is_transposed:
        return f"each of {values} ranks {items}"
    return f"each row ranks {values}{direction}"
