"""The ``best_worst`` layout: the other items shown tie between the best and the worst."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._detect.reading import Reading
from permlearn.io._layouts.mentions import Mentions, Parsed, drop_repeats, tabulate
from permlearn.io._options import Options
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Column, Heading, Table
from permlearn.io._table.picks import item_keys, read_choices

_BEST = 1
_BETWEEN = 2
_WORST = 3
_UNANSWERED = 4


def from_best_worst(table: Table, chosen: Reading, options: Options) -> Parsed:
    """Each screen that a row answered is a ranking."""
    screens = chosen.screens or [chosen]
    is_marked = len(screens[0].outcome) < 2
    read = _read_marks if is_marked else _read_picks
    parts = [read(table, screen) for screen in screens]
    items = None
    if is_marked:
        items = list(dict.fromkeys(column.heading.label for column in chosen.columns))
        order = screens[0].outcome
        shown = f"those in {order[0].name!r}" if order else "the other items"
        table.note(f"1 was read as the best and 2 as the worst, with {shown} tied between.")
    mentions = parts[0]
    if chosen.screens:
        mentions, table = _pool(table, parts)
    mentions = drop_repeats(
        table, mentions.expand([[n] if n else [] for n in mentions.names]), None
    )
    # The value of each level. An unanswered screen names its items, but ranks none.
    values = np.array([np.nan, _BEST, _BETWEEN, _WORST, np.nan])
    declared = replace(table, items=items)
    parsed = tabulate(declared, mentions, len(table), lambda row, _: table.place(row), values)
    return parsed._replace(table=table)


def _pool(table: Table, parts: list[Mentions]) -> tuple[Mentions, Table]:
    """A row for each answered screen, with a last column that says whose it is."""
    offsets = np.cumsum([0] + [len(part.names) for part in parts])
    screens = np.concatenate([part.rows * len(parts) + at for at, part in enumerate(parts)])
    codes = np.concatenate([part.codes + offsets[at] for at, part in enumerate(parts)])
    levels = np.concatenate([part.levels for part in parts])
    names = [name for part in parts for name in part.names]
    is_kept = levels != _UNANSWERED
    if not is_kept.any():
        raise InputError("No screen has a best or a worst.")
    answered, rows = np.unique(screens[is_kept], return_inverse=True)
    lines = answered // len(parts)
    pooled = table.take(lines)
    heading = Heading("respondent row", "respondent row", is_bookkeeping=True)
    pooled.columns.append(Column(heading, pd.Series(lines + 1), is_in_file=False))
    table.note(
        f"Pooled {len(parts)} screens: {len(lines):,} answers from {len(set(lines)):,} of the "
        f"{len(table):,} rows."
    )
    return Mentions(rows, codes[is_kept], levels[is_kept], names), pooled


def _read_picks(table: Table, screen: Reading) -> Mentions:
    """Some columns hold the items shown, and two more pick among them."""
    shown = screen.columns
    places = np.arange(len(shown))
    is_empty = np.column_stack([column.texts == "" for column in shown])
    levels = np.full((len(table), len(shown)), _BETWEEN)
    picks = []
    for column, level in zip(screen.outcome, (_BEST, _WORST), strict=True):
        picked, stray = read_choices(column, shown)
        is_picked = picked[:, None] == places
        is_wrong = stray | (is_picked & is_empty).any(axis=1)
        table.refuse(column, is_wrong, "is none of the items shown.", "Correct it or empty it.")
        levels[is_picked] = level
        picks.append(picked)
    if (is_same := picks[0] == picks[1]).any():
        fault = f"is both best and worst. The {is_same.sum():,} such row(s) rank nothing."
        table.note(table.quote(screen.outcome[0], is_same) + fault)
    is_unanswered = is_same | (levels == _BETWEEN).all(axis=1)
    # An item that is shown twice is the worst if either of its places is.
    keys = np.column_stack([item_keys(column) for column in shown])
    worst = np.take_along_axis(keys, levels.argmax(axis=1)[:, None], axis=1)
    levels[(keys == worst) & (levels == _BETWEEN) & ~np.isnan(picks[1])[:, None]] = _WORST
    levels[is_unanswered] = _UNANSWERED
    return Mentions.from_columns(shown, places)._replace(levels=levels.ravel())


def _read_marks(table: Table, screen: Reading) -> Mentions:
    """Each column is an item, marked 1 if best and 2 if worst."""
    columns = screen.columns
    if screen.outcome:
        levels = _displayed(table, screen.outcome[0], columns)
    else:
        levels = np.full((len(table), len(columns)), float(_BETWEEN))
    for own, column in zip(levels.T, columns, strict=True):
        marks = table.require_numbers(column, column.numbers)
        table.refuse(column, (marks > 0) & (marks != 1) & (marks != 2), "is neither 1 nor 2.")
        own[marks == 1] = _BEST
        own[marks == 2] = _WORST
    is_answered = np.isin(levels, (_BEST, _WORST)).any(axis=1, keepdims=True)
    rows, items = np.nonzero(is_answered & ~np.isnan(levels))
    names = [column.heading.label for column in columns]
    return Mentions(rows, items, levels[rows, items].astype(np.int64), names)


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
