"""The ``ranks`` and ``scores`` layouts: a column an item."""

import re

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._candidates import Candidate
from permlearn.io._cells import fold, labelled_number, scale_end
from permlearn.io._data import Options
from permlearn.io._roles import plain_words
from permlearn.io._sheet import Column, Sheet, name_list

_SUMMARY = re.compile(r"(grand )?totals?|sum|(average|avg|mean|median)( rank| score)?")
_SCORED = re.compile(
    r"^(?!.*rank).*\b(scores?|points|ratings?|stars)\b"
    r"|\b(1 *(=|is) *(worst|least|lowest)|([2-9]|[1-9][0-9]) *(=|is) *(best|most|highest))\b"
)
_TRAITS = {"age", "sex", "gender", "year", "wave", "group", "total", "sum", "average", "mean"}


def from_item_columns(sheet: Sheet, chosen: Candidate, options: Options) -> pd.DataFrame:
    """Values that are lower when better."""
    columns, is_ranks = chosen.columns, chosen.layout == "ranks"
    one_question = len({column.heading.question for column in columns}) == 1
    names = [column.heading.label if one_question else column.name for column in columns]
    is_whole = [column.cells.dtype.kind == "i" and column.blank_code is None for column in columns]
    kinds = {column.cells.dtype for column in columns} if is_ranks and all(is_whole) else {float}
    values = np.empty((len(columns), len(sheet)), np.result_type(*kinds))
    for column, own, whole in zip(columns, values, is_whole, strict=True):
        if whole:
            own[:] = column.cells.to_numpy()  # Nothing to parse or check, and so no copy to keep.
        else:
            parsed = column.positions if is_ranks else column.scores
            own[:] = sheet.require_numbers(column, parsed, "a position" if is_ranks else "a number")
        if is_ranks:
            _check_positions(sheet, column, own, len(columns), options.layout is None)
    values = values.T if is_ranks or options.higher_is_better is False else -values.T
    if is_ranks and options.layout is None and np.fmax.reduce(values, axis=None) > len(columns):
        _refuse_totals(sheet, values)
    _refuse_summary_rows(sheet, columns, options)
    if is_ranks and options.layout is None:
        _refuse_reversed_scale(sheet, columns)
    if is_ranks and options.layout and (values == 0).any():
        sheet.notes.append("0 was read as first place. If it means unranked, empty its cells.")
    if options.ranking is None and not sheet.ranking and not columns[0].heading.question:
        _note_odd_items(sheet, columns, values[:: -(-len(values) // 500)], is_ranks)
    return pd.DataFrame(values, columns=names, copy=False)


def _refuse_summary_rows(sheet: Sheet, columns: list[Column], options: Options) -> None:
    """A row labelled ``Average`` at the foot of a column of labels is no voter."""
    first = sheet.columns[0]
    if first.is_numeric or first in columns or len(sheet) < 3:
        return
    if fold(first.name) in map(fold, options.features):
        return
    for row in range(max(2, len(sheet) - 3), len(sheet)):
        label = str(first.cells.iloc[row])
        if _SUMMARY.fullmatch(plain_words(label)) and first.cells.dropna().is_unique:
            raise ValueError(
                f"{sheet.at(row, first)}: {label!r} looks like a summary of the rows above. Remove "
                f"it; or, if it is a row like the others, name {first.name!r} in features=."
            )


def _refuse_reversed_scale(sheet: Sheet, columns: list[Column]) -> None:
    question = "that larger is better. If so, give layout='scores'; if not, layout='ranks'."
    if all(_SCORED.search(column.name.casefold().replace("_", " ")) for column in columns):
        raise ValueError(f"The headers {name_list(columns, 3)} suggest {question}")
    for column in columns:
        for text in [] if column.is_numeric else column.coded[1]:
            number = labelled_number(text)
            if number and (number == 1) != (scale_end(text) > 0):
                row = int(np.argmax(column.texts == text))
                raise ValueError(f"{sheet.at(row, column)}: {text!r} suggests {question}")


def _note_odd_items(sheet: Sheet, columns: list[Column], sample: Array, is_ranks: bool) -> None:
    """Point out the columns that are likelier to be features than items."""
    odd = {column for column in columns if not is_ranks and plain_words(column.name) in _TRAITS}
    for edge in (0, -1) if len(sample) >= 8 and len(columns) > 2 else ():
        lead = np.delete(sample, edge, axis=1) - sample[:, [edge]]
        if not np.isnan(sample[:, edge]).any() and not ((lead <= 0).any() and (lead >= 0).any()):
            odd.add(columns[edge])
    if odd:
        sheet.notes.append(
            f"{name_list([column for column in columns if column in odd])} went in with the items. "
            "If that is wrong, name the items in ranking=."
        )


def _refuse_totals(sheet: Sheet, values: Array) -> None:
    if (beyond := (values > values.shape[1]).sum(axis=1) > values.shape[1] / 2).any():
        raise ValueError(
            f"{sheet.place(int(beyond.argmax()))} holds no ranking: its numbers are past the "
            f"{values.shape[1]} items. If it is a total, remove it."
        )


def _check_positions(
    sheet: Sheet, column: Column, values: Array, width: int, is_guess: bool
) -> None:
    odd = values < (1 if is_guess else 0)
    if is_guess and column.cells.dtype.kind != "i":
        odd |= 2 * values > np.floor(2 * values)
    if odd.any():
        row = int(odd.argmax())
        raise ValueError(
            f"{sheet.at(row, column)}: {values[row]:g} is not a position from 1. Correct it, or "
            "empty the cell if it means unranked; for scores, give layout='scores'."
        )
    if is_guess and (beyond := values > width).any():
        row = int(beyond.argmax())
        sheet.notes.append(
            f"{sheet.at(row, column)}: position {values[row]:g} is past the {width} items; only "
            "its order within the row was used."
        )
