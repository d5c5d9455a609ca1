"""The long layout: one line for each judge and item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn.io._data import Options
from permlearn.io._mentions import Mentions, tabulate
from permlearn.io._sheet import Column, Sheet, name_list
from permlearn.rankings import look_like_scores

# Under these names the columns need no options. A position is known to be better when lower.
_USUAL = {
    "id_column": ("row_id", "id", "judge", "voter"),
    "item_column": ("item",),
    "value_column": ("rank", "position"),
}


def _usual(sheet: Sheet, option: str) -> Column | None:
    return next((column for name in _USUAL[option] for column in sheet.matches(name)), None)


def is_long(sheet: Sheet, options: Options) -> bool:
    named = [option for option in _USUAL if getattr(options, option) is not None]
    if named and options.layout not in (None, "long"):
        raise ValueError(f"{named[0]}= is for layout='long', not {options.layout!r}. Drop one.")
    if options.layout or named or options.ranking is not None:
        return options.layout == "long" or bool(named)
    return all(_usual(sheet, option) for option in _USUAL)


def read_long(sheet: Sheet, options: Options) -> tuple[pd.DataFrame, Sheet, Sequence[Column]]:
    """Values that are lower when better; a sheet of one row a judge; and the columns used."""
    judge, item, value = (_find(sheet, options, option) for option in _USUAL)
    if len({judge, item, value}) < 3:
        raise ValueError(
            "id_column=, item_column= and value_column= must be three different columns."
        )
    higher = options.higher_is_better
    direction = ValueError(
        f"Say whether a larger {value.name!r} is better: higher_is_better=True for scores, or "
        "higher_is_better=False for positions, times and errors."
    )
    if higher is None and value is not _usual(sheet, "value_column"):
        raise direction
    for column in (judge, item):
        if (blank := column.texts == "").any():
            raise ValueError(f"{sheet.at(int(blank.argmax()), column)} is empty. Fill it in.")
    values = sheet.require_numbers(value, value.positions, "a number")
    rows = pd.factorize(judge.texts)[0]
    first = np.unique(rows, return_index=True)[1]
    codes, names = pd.factorize(item.texts)
    lines = np.arange(len(sheet))
    mentions = Mentions(rows, codes, lines + 1, names.tolist())
    found = tabulate(sheet, mentions, lambda _: item, len(first), lines)
    at = found.fillna(0).to_numpy(np.int64) - 1
    table = pd.DataFrame(
        np.append(-values if higher else values, np.nan)[at], columns=found.columns
    )
    if higher is None and look_like_scores(table.to_numpy()):
        raise direction

    others = [column for column in sheet.columns if column not in (item, value)]
    varying = [c for c in others if (c.texts != c.texts[first][rows]).any()]
    needed = {*options.features, options.weights}
    if wanted := [column for column in varying if column.name in needed]:
        raise ValueError(f"{name_list(wanted)} must have one value for each {judge.name!r}.")
    if varying:
        sheet.notes.append(f"Left out {name_list(varying)}, which vary within one {judge.name!r}.")
    judge.heading = judge.heading._replace(is_bookkeeping=True)
    columns = [
        replace(c, cells=pd.Series(c.texts[first]), as_typed=None, is_protected=False)
        for c in others
        if c not in varying
    ]
    return (
        table,
        Sheet(columns, lambda row: sheet.place(first[row]), sheet.notes),
        (judge, item, value),
    )


def _find(sheet: Sheet, options: Options, option: str) -> Column:
    name = getattr(options, option)
    if column := _usual(sheet, option) if name is None else sheet.find(name, f"{option}="):
        return column
    raise ValueError(
        f"layout='long' needs {option}=. Name the judge, the item and the value with id_column=, "
        f"item_column= and value_column=, from {name_list(sheet.columns, 20)}."
    )
