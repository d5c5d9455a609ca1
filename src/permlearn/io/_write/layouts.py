"""Lay rankings out as a table, with the options that read it back."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._options import Options
from permlearn.io._table.cells import escape
from permlearn.rankings import Rankings, SparseTable, check_rankings

_WEIGHT_COLUMNS = {"count": "count", "survey": "survey_weight", None: "weight"}
LAYOUTS = ("ranks", "orders", "text", "scores", "long", "pairs")
# The largest table with a column for every item that sparse rankings become unasked.
_MOST_CELLS = 10_000_000


def list_entries(table: Rankings | SparseTable) -> SparseTable:
    """With an entry for every ranked item, as no file has a way to say that the rest tie last."""
    if isinstance(table, SparseTable) and not table.tied_last.any():
        return table
    dense = check_rankings(table)
    order = dense.spans.order
    is_ranked = np.arange(dense.n_items) < dense.n_ranked[:, None]
    levels = np.take_along_axis(dense.levels, order, axis=1)[is_ranked]
    indptr = np.append(0, dense.n_ranked.cumsum())
    tied_last = np.zeros(len(dense), bool)
    return SparseTable(indptr, order[is_ranked], levels, tied_last, dense.item_names)


def default_layout(entries: SparseTable) -> str:
    n_cells = len(entries) * entries.n_items
    if entries.swapped is not None:
        return "pairs"
    return "long" if n_cells > max(_MOST_CELLS, 8 * len(entries.indices)) else "ranks"


def spell_orders(entries: SparseTable, texts: list[str], tie: str) -> Iterator[list[str]]:
    """For each row its places, best first, with ``tie`` between the items of one place."""
    names = np.array(texts, dtype=object)[entries.indices].tolist()
    levels = entries.levels.tolist()
    for start, stop in pairwise(entries.indptr.tolist()):
        if start == stop or levels[stop - 1] == stop - start:
            yield names[start:stop]
        else:
            places = groupby(range(start, stop), levels.__getitem__)
            yield [tie.join(names[at] for at in place) for _, place in places]


def lay_out(
    entries: SparseTable,
    names: list[str],
    weights: Array,
    weight_kind: str | None,
    others: pd.DataFrame,
    layout: str,
) -> tuple[pd.DataFrame, Options]:
    unranked = np.flatnonzero(np.bincount(entries.indices, minlength=len(names)) == 0)
    if layout in ("text", "orders", "pairs") and len(unranked):
        fault = f"cannot hold {listing(names[item] for item in unranked)}, which no row ranks."
        raise InputError(f"The {layout} layout {fault}", advice("Use `layout='ranks'`."))
    own = pd.DataFrame() if layout == "long" else _ranking_columns(entries, names, layout)
    taken = {name.casefold() for name in [*others, *own]}
    kept = list(others)
    others = others.copy()

    def unused(name: str) -> str:
        return unused(f"row_{name}") if name in taken else name

    if weight := unused(_WEIGHT_COLUMNS[weight_kind]) if (weights != 1).any() else None:
        is_whole = (weights % 1 == 0).all() and weights.max() < 2**53
        others[weight] = weights.astype(np.int64) if is_whole else weights
    judge = unused("id")
    is_empty = entries.lengths == 0
    if layout == "long" or (others.isna().all(axis=1).to_numpy() & is_empty).any():
        # A wholly empty row would be skipped.
        others.insert(0, judge, np.arange(1, len(entries) + 1))
    options = Options(list(own), layout, weight, kept, header=True, decimal=".")
    options = replace(options, weight_kind=weight and weight_kind)
    if layout == "pairs":
        options = replace(options, ranking=list(own)[:2], result="winner")
    if layout != "long":
        return pd.concat([others, own], axis=1), options
    # A line with no position keeps a row that ranks nothing, or an item that no row ranks.
    blank_rows = np.flatnonzero(is_empty & (np.arange(len(entries)) > 0 if len(unranked) else True))
    rows = np.concatenate([entries.entry_rows, blank_rows, np.zeros_like(unranked)])
    items = np.concatenate([entries.indices, np.zeros_like(blank_rows), unranked])
    positions = np.append(entries.spans[0] + 1, np.full(len(blank_rows) + len(unranked), np.nan))
    order = np.lexsort((items, rows))
    item = unused("item")
    value = unused("rank")
    lines = others.iloc[rows[order]].reset_index(drop=True)
    lines[item] = np.array(names, dtype=object)[items[order]]
    lines[value] = pd.array(positions[order], dtype="Int64")
    options = replace(options, id_column=judge, item_column=item, value_column=value)
    return lines, replace(options, ranking=None, higher_is_better=False)


def add_entry_features(
    lines: pd.DataFrame, features: pd.DataFrame, options: Options
) -> pd.DataFrame:
    """``lines`` is the long layout, whose ids count the rows from 1."""
    entries = pd.MultiIndex.from_arrays([lines[options.id_column] - 1, lines[options.item_column]])
    own = features[~features.index.duplicated()].reindex(entries)
    return pd.concat([lines, own.reset_index(drop=True)], axis=1)


def _ranking_columns(entries: SparseTable, names: list[str], layout: str) -> pd.DataFrame:
    if layout in ("ranks", "scores"):
        table = check_rankings(entries)
        _, start, size = table.spans
        # A tie takes its best position (1, 1, 3), and a score counts the items beaten from 0, so
        # that neither can be taken for the other.
        values = start + 1 if layout == "ranks" else table.n_ranked[:, None] - start - size
        return pd.DataFrame(values, columns=names, dtype="Int64").mask(table.levels == 0)
    if layout == "pairs":
        return _pair_columns(entries, names)
    if layout == "text":
        rows = spell_orders(entries, [escape(name) for name in names], " = ")
        return pd.DataFrame({"ranking": [" > ".join(row) or None for row in rows]})
    header = [f"Rank {position + 1}" for position in range(max(2, entries.n_levels.max()))]
    padded = [
        [*row, *[None] * (len(header) - len(row))] for row in spell_orders(entries, names, " = ")
    ]
    return pd.DataFrame(padded, columns=header, dtype=object)


def _pair_columns(entries: SparseTable, names: list[str]) -> pd.DataFrame:
    if (odd := entries.lengths != 2).any():
        fault = f"Row {odd.argmax()} ranks {entries.lengths[odd][0]} items, and a pair has 2."
        raise InputError(fault, advice("Use `layout='long'`."))
    swapped = np.zeros(len(entries), bool) if entries.swapped is None else entries.swapped
    sides = np.array(names, dtype=object)[entries.indices].reshape(-1, 2)
    sides[swapped] = sides[swapped, ::-1]
    winner = np.array(["left", "right", "tie"], dtype=object)[np.where(entries.tied, 2, swapped)]
    return pd.DataFrame({"left": sides[:, 0], "right": sides[:, 1], "winner": winner}, dtype=object)
