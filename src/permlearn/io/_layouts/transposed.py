"""Tables in which each column is a ranking: benchmark results, and lists side by side."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.options import listing
from permlearn.io._detect.plausible import refuse_summary_rows
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.words import marked_direction
from permlearn.io._layouts.mentions import Mentions, Parsed, tabulate
from permlearn.io._layouts.orders import split_ties
from permlearn.io._layouts.results import (
    fail_infinite,
    forget_failures,
    put_last,
    read_results,
    signs,
)
from permlearn.io._options import Options
from permlearn.io._table.columns import Column, Heading, Table


def from_transposed(table: Table, chosen: Reading, options: Options) -> Parsed:
    """The headers become the ids of the rankings."""
    if chosen.item is None:
        parsed = _from_lists(table, chosen.columns)
    else:
        table.refuse_short_rows()
        refuse_summary_rows(table, (), options)
        parsed = _from_numbers(table, chosen.item, chosen)
    names = pd.Series([column.name for column in chosen.columns], dtype=object)
    ids = Column(Heading("column", "column", is_bookkeeping=True), names, is_in_file=False)
    return parsed._replace(table=Table([ids], lambda row: f"Column {names[row]!r}", table.notes))


def _from_lists(table: Table, columns: list[Column]) -> Parsed:
    lines, codes, rows, names = Mentions.from_columns(columns, range(len(columns)))
    mentions = split_ties(table, Mentions(rows, codes, lines + 1, names), len(columns))
    return tabulate(table, mentions, len(columns), lambda at, line: table.at(line - 1, columns[at]))


def _from_numbers(table: Table, item: Column, chosen: Reading) -> Parsed:
    tasks = chosen.columns
    table.refuse(item, item.texts == "", "names no item.", "Fill it in.")
    results, failures = read_results(
        table,
        tasks,
        (column.results for column in tasks),
        are_measured=chosen.higher_is_better is not None,
    )
    values = results.T.astype(np.float64)
    failed = failures.T
    if chosen.higher_is_better is not None:
        factors = np.broadcast_to(signs(chosen.higher_is_better), len(tasks))
        results, failures = fail_infinite(table, tasks, values.T * factors, failures)
        values = results.T
        failed = failures.T
        lower = [column.name for column, sign in zip(tasks, factors, strict=True) if sign > 0]
        if marked := [name for name in lower if marked_direction(name) is False]:
            table.note(f"Lower is better in {listing(marked)}, as marked.")
    codes, names = pd.factorize(item.texts)
    cells = np.arange(values.size)
    mentions = Mentions(cells // len(table), np.tile(codes, len(tasks)), cells, names.tolist())
    parsed = tabulate(
        replace(table, items=mentions.names),
        mentions,
        len(tasks),
        lambda _, cell: table.at(cell % len(table), item),
        put_last(values, failed).ravel(),
    )
    return forget_failures(parsed, failed)._replace(higher_is_better=chosen.higher_is_better)
