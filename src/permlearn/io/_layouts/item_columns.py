"""The ``ranks`` and ``scores`` layouts: a column an item."""

import re

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.directions import (
    Direction,
    find_row_directions,
    one_direction,
)
from permlearn.io._detect.plausible import refuse_summary_rows, row_labels
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.words import names_items
from permlearn.io._layouts.mentions import Parsed
from permlearn.io._layouts.results import fail_infinite, put_last, read_results, signs
from permlearn.io._options import Options
from permlearn.io._table.cells import (
    labelled_number,
    lone_number,
    scale_end,
    to_position,
    to_result,
    to_score,
    to_seconds,
)
from permlearn.io._table.columns import Column, Table, name_list, without
from permlearn.rankings import check_rankings

_SCORED = re.compile(
    r"^(?!.*rank).*\b(scores?|points|ratings?|stars)\b"
    r"|\b(1 *(=|is) *(worst|least|lowest)|([2-9]|[1-9][0-9]) *(=|is) *(best|most|highest))\b"
)
_TRAITS = {"age", "sex", "gender", "year", "wave", "group", "total", "sum", "average", "mean"}


def from_item_columns(table: Table, chosen: Reading, options: Options) -> Parsed:
    columns = chosen.columns
    is_ranks = chosen.layout == "ranks"
    is_guess = is_ranks and options.layout is None
    if is_ranks:
        read = to_position if is_guess else _to_stated_position
        values, failed = read_results(
            table, columns, (c.parse(read) for c in columns), "a position"
        )
        for column in columns:
            _check_positions(table, column, len(columns), is_guess)
        direction = None
    else:
        values, failed = read_results(
            table, columns, (c.parse(_to_score) for c in columns), are_measured=True
        )
        direction = _find_direction(table, chosen, options)
        values, failed = fail_infinite(table, columns, values * signs(direction)[:, None], failed)
    refuse_summary_rows(table, columns, options)
    if is_guess:
        _refuse_totals(table, values)
        _refuse_reversed_scale(table, columns)
    if is_ranks and options.layout and (values == 0).any():
        table.note("0 was read as first place.", "If it means unranked, empty its cells.")
    if options.ranking is None and not table.ranking and not columns[0].heading.question:
        _note_odd_items(table, columns, values[:: -(-len(values) // 500)], is_ranks)
    if not is_ranks and (label := row_labels(table)) and names_items(label.words):
        way_out = f"If the items are in {label.name!r}, add " + advice("`transpose=True`.")
        table.note("Each column was read as an item.", way_out)
    one_question = len({column.heading.question for column in columns}) == 1
    names = [column.heading.label if one_question else column.name for column in columns]
    ranks = check_rankings(pd.DataFrame(put_last(values, failed), columns=names, copy=False))
    return Parsed(ranks, table, values=values, higher_is_better=direction)


def _find_direction(table: Table, chosen: Reading, options: Options) -> Direction:
    """One for the table; or, where each row is by another measure, one for each row."""
    by_row = find_row_directions(table, without(table.columns, *chosen.columns), options)
    if by_row is not None:
        return by_row
    stated = one_direction(options)
    return chosen.higher_is_better is not False if stated is None else stated


def _to_score(text: str, decimal: str) -> float | None:
    score = to_score(text, decimal)
    return to_seconds(text) if score is None else score


def _refuse_totals(table: Table, values: Array) -> None:
    width = values.shape[1]
    is_beyond = (values > width).sum(axis=1) > width / 2
    if is_beyond.any():
        fault = f"holds no ranking: its numbers are past the {width} items"
        raise InputError(
            f"{table.place(is_beyond.argmax())} {fault}.", "If it is a total, remove it."
        )


def _to_stated_position(text: str, decimal: str) -> float | None:
    """Once the user has said that the cells are positions, any word may stand by the number."""
    position = to_result(text, decimal)
    return lone_number(text) if position is None else position


def _refuse_reversed_scale(table: Table, columns: list[Column]) -> None:
    question = advice("Give `layout='scores'`, or else `layout='ranks'`.")
    if all(_SCORED.search(column.name.casefold().replace("_", " ")) for column in columns):
        raise InputError(
            f"The headers {name_list(columns, 3)} suggest that larger is better.", question
        )
    for column in columns:
        for text in [] if column.is_numeric else column.coded[1]:
            number = labelled_number(text)
            if number and (number == 1) != (scale_end(text) > 0):
                table.refuse(
                    column, column.texts == text, "suggests that larger is better.", question
                )


def _note_odd_items(table: Table, columns: list[Column], sample: Array, is_ranks: bool) -> None:
    """Point out the columns that are likelier to be features than items."""
    odd = {column for column in columns if not is_ranks and column.words in _TRAITS}
    for edge in (0, -1) if len(sample) >= 8 and len(columns) > 2 else ():
        lead = np.delete(sample, edge, axis=1) - sample[:, [edge]]
        if not np.isnan(sample[:, edge]).any() and not ((lead <= 0).any() and (lead >= 0).any()):
            odd.add(columns[edge])
    if named := name_list([column for column in columns if column in odd]):
        way_out = advice("If that is wrong, name the items in `ranking=`.")
        table.note(f"{named} went in with the items.", way_out)


def _check_positions(table: Table, column: Column, width: int, is_guess: bool) -> None:
    values = column.positions.values
    odd = values < (1 if is_guess else 0)
    if is_guess and column.cells.dtype.kind != "i":
        odd |= 2 * values > np.floor(2 * values)
    way_out = advice("empty the cell if it means unranked; for scores, give `layout='scores'`.")
    table.refuse(column, odd, "is not a position from 1.", "Correct it, or " + way_out)
    if is_guess and (beyond := values > width).any():
        fault = f"is past the {width} items; only its order within the row was used."
        table.note(table.quote(column, beyond) + fault)
