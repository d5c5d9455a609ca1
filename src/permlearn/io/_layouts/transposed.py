"""Tables in which each column is a ranking: benchmark results, and lists side by side."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice
from permlearn.io._detect.candidates import Candidate, share_names
from permlearn.io._detect.doubts import refuse_summary_rows
from permlearn.io._detect.long import names_items, names_positions
from permlearn.io._detect.ranks import rank_evidence
from permlearn.io._detect.roles import names_bookkeeping, names_summary
from permlearn.io._layouts.mentions import (
    Mentions,
    Parsed,
    forget_failures,
    put_last,
    read_results,
    tabulate,
)
from permlearn.io._layouts.orders import split_ties
from permlearn.io._table.columns import Column, Heading, Table, name_list


def read_transposed(table: Table, options: Options) -> tuple[Parsed, Candidate]:
    """The headers become the ids of the rankings."""
    options.refuse(
        "The table is transposed", "weights", "id_column", "value_column", "result", "wins"
    )
    if options.layout not in (None, "ranks", "scores", "orders"):
        raise ValueError(advice("`transpose=True` is for ranks, scores and orders. See `layout=`."))
    named = options.ranking and table.select(options.ranking, "ranking")
    free = named or [column for column in table.columns if not _is_aside(column)]
    numeric = [column for column in free if column.holds_numbers]
    texts = [column for column in free if not column.holds_numbers]
    are_lists = not options.layout and texts and (not numeric or share_names(texts))
    if are_lists or options.layout == "orders":
        options.refuse("The columns are lists", "item_column", "higher_is_better")
        used = texts if are_lists else free
        chosen, parsed = Candidate(used, "orders"), _from_lists(table, used)
    else:
        label = _item_column(table, options)
        columns = [column for column in named or numeric if column is not label]
        chosen, used = Candidate(columns, options.layout or "ranks"), [label, *columns]
        parsed = _from_numbers(table, label, columns, options)
    if not named and (others := name_list([c for c in table.columns if c not in used])):
        table.notes.append(f"Left out {others}. " + advice("`ranking=` picks the columns."))
    names = pd.Series([column.name for column in chosen.columns], dtype=object)
    ids = [Column(Heading("column", "column", is_bookkeeping=True), names, is_in_file=False)]
    headers = Table(ids, lambda row: f"Column {names[row]!r}", table.notes)
    return parsed._replace(table=headers), chosen


def _is_aside(column: Column) -> bool:
    """An id, an average, or the numbers that count the rows."""
    if not column.holds_numbers:
        return False
    counts_rows = (np.diff(column.positions.values) >= 0).all() and names_positions(column)
    is_id = column.name == "#" or names_bookkeeping(column.name)
    return bool(counts_rows) or is_id or names_summary(column.name)


def _item_column(table: Table, options: Options) -> Column:
    if options.item_column is not None:
        return table.find(options.item_column, option("item_column"))
    texts = [c for c in table.columns if not c.holds_numbers]
    if found := [*filter(names_items, table.columns)] or texts:
        return found[0]
    raise ValueError(advice("No column of text names the items. Choose one with `item_column=`."))


def _from_lists(table: Table, columns: list[Column]) -> Parsed:
    _require_some(columns)
    lines, codes, rows, names = Mentions.from_columns(columns, range(len(columns)))
    mentions = split_ties(table, Mentions(rows, codes, lines + 1, names), len(columns))
    return tabulate(table, mentions, len(columns), lambda at, line: table.at(line - 1, columns[at]))


def _from_numbers(table: Table, label: Column, columns: list[Column], options: Options) -> Parsed:
    _require_some(columns)
    table.refuse_short_rows()
    refuse_summary_rows(table, (), options)
    table.refuse(label, label.texts == "", "names no item. Fill it in.")
    values, failed = (own.T for own in read_results(table, columns, (c.positions for c in columns)))
    values = values.astype(np.float64)
    if options.layout is None and not rank_evidence(values).is_ranks:
        raise ValueError(
            f"The columns {name_list(columns, 5)} hold numbers that could be scores or ranks. "
            + advice("If larger is better, add `layout='scores'`; if smaller, `layout='ranks'`.")
        )
    if options.layout != "scores":
        options.refuse("The numbers are ranks", "higher_is_better")
    elif options.higher_is_better is not False:
        values = -values
    codes, names = pd.factorize(label.texts)
    cells = np.arange(values.size)
    mentions = Mentions(cells // len(table), np.tile(codes, len(columns)), cells, names.tolist())
    declared = replace(table, items=mentions.names)
    parsed = tabulate(
        declared,
        mentions,
        len(columns),
        lambda _, at: table.at(at % len(table), label),
        put_last(values, failed).ravel(),
    )
    return forget_failures(parsed, failed)


def _require_some(columns: list[Column]) -> None:
    if not columns:
        raise ValueError(advice("No column holds a ranking. Name them in `ranking=`."))
