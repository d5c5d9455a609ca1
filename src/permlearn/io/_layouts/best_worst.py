"""The ``best_worst`` layout: the other items shown tie between the best and the worst."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.io._data import Options
from permlearn.io._detect.candidates import Candidate
from permlearn.io._layouts.mentions import Mentions, Parsed, tabulate
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Column, Table
from permlearn.io._table.picks import read_choices
from permlearn.rankings import SparseTable, name_array

_BEST, _BETWEEN, _WORST = 1, 2, 3


def from_best_worst(table: Table, chosen: Candidate, options: Options) -> Parsed:
    if len(chosen.outcome) < 2:
        return Parsed(_from_marks(table, chosen), table)
    shown, places = chosen.columns, np.arange(len(chosen.columns))
    levels = np.full((len(table), len(shown)), float(_BETWEEN))
    picks = []
    for column, level in zip(chosen.outcome, (_BEST, _WORST), strict=True):
        picked, stray = read_choices(column, shown)
        is_picked = picked[:, None] == places
        is_empty = np.any(
            [own & (c.texts == "") for own, c in zip(is_picked.T, shown, strict=True)], 0
        )
        table.refuse(
            column, stray | is_empty, "is none of the items shown. Correct it or empty it."
        )
        levels[is_picked] = level
        picks.append(picked)
    if (is_same := picks[0] == picks[1]).any():
        fault = f"is both best and worst. The {is_same.sum():,} such row(s) rank nothing."
        table.notes.append(table.quote(chosen.outcome[0], is_same) + fault)
    levels[is_same | (levels == _BETWEEN).all(axis=1)] = np.nan
    mentions = Mentions.from_columns(shown, places)._replace(levels=np.arange(levels.size))
    mentions = mentions.expand([[name] if name else [] for name in mentions.names])

    def place(row: int, cell: int) -> str:
        return table.at(row, shown[cell % len(shown)])

    return tabulate(table, mentions, len(table), place, levels.ravel())


def _from_marks(table: Table, chosen: Candidate) -> SparseTable:
    """Each column is an item, marked 1 if best and 2 if worst."""
    columns = chosen.columns
    levels = _displayed(table, chosen.outcome[0], columns) if chosen.outcome else None
    levels = np.full((len(table), len(columns)), float(_BETWEEN)) if levels is None else levels
    for own, column in zip(levels.T, columns, strict=True):
        marks = table.require_numbers(column, column.numbers)
        table.refuse(column, (marks > 0) & (marks != 1) & (marks != 2), "is neither 1 nor 2.")
        own[marks == 1], own[marks == 2] = _BEST, _WORST
    is_answered = np.isin(levels, (_BEST, _WORST)).any(axis=1, keepdims=True)
    rows, items = np.nonzero(is_answered & ~np.isnan(levels))
    shown = f"those in {chosen.outcome[0].name!r}" if chosen.outcome else "the other items"
    table.notes.append(f"1 was read as the best and 2 as the worst, with {shown} tied between.")
    names = name_array([column.heading.label for column in columns], len(columns))
    return SparseTable.from_entries(rows, items, levels[rows, items], len(table), names)


def _displayed(table: Table, order: Column, columns: list[Column]) -> Array:
    """Qualtrics lists the items shown as ``3|1|2``, by their numbers or their labels."""
    number = {column.name.rpartition("_")[2]: at for at, column in enumerate(columns)}
    number |= {fold(column.heading.label): at for at, column in enumerate(columns)}
    codes, texts = order.coded
    levels = np.full((len(texts), len(columns)), np.nan)
    for own, text in zip(levels, texts, strict=True):
        items = [number.get(fold(item), -1) for item in text.split("|") if item]
        if -1 in items:
            table.refuse(order, order.texts == text, "lists an item that has no column.")
        own[items] = _BETWEEN
    return levels[codes]
