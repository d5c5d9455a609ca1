"""The ``ranks`` and ``scores`` layouts: a column an item."""

import re

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._data import Options, advice
from permlearn.io._detect.candidates import Candidate
from permlearn.io._detect.doubts import refuse_summary_rows, row_labels
from permlearn.io._detect.long import names_items
from permlearn.io._layouts.mentions import Parsed, put_last, read_results
from permlearn.io._table.cells import (
    labelled_number,
    lone_number,
    plain_words,
    scale_end,
    to_position,
    to_score,
)
from permlearn.io._table.columns import Column, Table, name_list
from permlearn.rankings import check_rankings

_SCORED = re.compile(
    r"^(?!.*rank).*\b(scores?|points|ratings?|stars)\b"
    r"|\b(1 *(=|is) *(worst|least|lowest)|([2-9]|[1-9][0-9]) *(=|is) *(best|most|highest))\b"
)
_TRAITS = {"age", "sex", "gender", "year", "wave", "group", "total", "sum", "average", "mean"}


def from_item_columns(table: Table, chosen: Candidate, options: Options) -> Parsed:
    columns, is_ranks = chosen.columns, chosen.layout == "ranks"
    one_question = len({column.heading.question for column in columns}) == 1
    names = [column.heading.label if one_question else column.name for column in columns]
    is_guess, what = options.layout is None, "a position" if is_ranks else "a number"
    read = to_position if is_guess else _to_stated_position if is_ranks else to_score
    values, failed = read_results(table, columns, (c.parse(read) for c in columns), what)
    values = values if is_ranks or options.higher_is_better is False else -values
    for column in columns if is_ranks else ():
        _check_positions(table, column, len(columns), is_guess)
    refuse_summary_rows(table, columns, options)
    if is_guess and (beyond := (values > len(columns)).sum(axis=1) > len(columns) / 2).any():
        fault = f"holds no ranking: its numbers are past the {len(columns)} items"
        raise ValueError(f"{table.place(beyond.argmax())} {fault}. If it is a total, remove it.")
    if is_guess:
        _refuse_reversed_scale(table, columns)
    if is_ranks and options.layout and (values == 0).any():
        table.notes.append("0 was read as first place. If it means unranked, empty its cells.")
    if options.ranking is None and not table.ranking and not columns[0].heading.question:
        _note_odd_items(table, columns, values[:: -(-len(values) // 500)], is_ranks)
    if not is_ranks and (label := row_labels(table)) and names_items(label):
        note = f"Each column was read as an item. If the items are in {label.name!r}, add "
        table.notes.append(note + advice("`transpose=True`."))
    ranks = check_rankings(pd.DataFrame(put_last(values, failed), columns=names, copy=False))
    return Parsed(ranks, table, values=values)


def _to_stated_position(text: str, decimal: str) -> float | None:
    """Once the user has said that the cells are positions, any word may stand by the number."""
    return position if (position := to_position(text, decimal)) is not None else lone_number(text)


def _refuse_reversed_scale(table: Table, columns: list[Column]) -> None:
    question = advice("that larger is better. Give `layout='scores'`, or else `layout='ranks'`.")
    if all(_SCORED.search(column.name.casefold().replace("_", " ")) for column in columns):
        raise ValueError(f"The headers {name_list(columns, 3)} suggest " + question)
    for column in columns:
        for text in [] if column.is_numeric else column.coded[1]:
            number = labelled_number(text)
            if number and (number == 1) != (scale_end(text) > 0):
                table.refuse(column, column.texts == text, "suggests " + question)


def _note_odd_items(table: Table, columns: list[Column], sample: Array, is_ranks: bool) -> None:
    """Point out the columns that are likelier to be features than items."""
    odd = {column for column in columns if not is_ranks and plain_words(column.name) in _TRAITS}
    for edge in (0, -1) if len(sample) >= 8 and len(columns) > 2 else ():
        lead = np.delete(sample, edge, axis=1) - sample[:, [edge]]
        if not np.isnan(sample[:, edge]).any() and not ((lead <= 0).any() and (lead >= 0).any()):
            odd.add(columns[edge])
    if named := name_list([column for column in columns if column in odd]):
        way_out = advice("If that is wrong, name the items in `ranking=`.")
        table.notes.append(f"{named} went in with the items. " + way_out)


def _check_positions(table: Table, column: Column, width: int, is_guess: bool) -> None:
    values = column.positions.values
    odd = values < (1 if is_guess else 0)
    if is_guess and column.cells.dtype.kind != "i":
        odd |= 2 * values > np.floor(2 * values)
    way_out = advice("empty the cell if it means unranked; for scores, give `layout='scores'`.")
    table.refuse(column, odd, "is not a position from 1. Correct it, or " + way_out)
    if is_guess and (beyond := values > width).any():
        fault = f"is past the {width} items; only its order within the row was used."
        table.notes.append(table.quote(column, beyond) + fault)
