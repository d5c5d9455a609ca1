"""The long layout: one line for each judge and item."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice
from permlearn.io._layouts.mentions import Mentions, tabulate
from permlearn.io._table.columns import Column, Table, name_list
from permlearn.rankings import look_like_scores

# Under these names the columns need no options. A position is known to be better when lower.
_USUAL = {
    "id_column": ("row_id", "id", "judge", "voter"),
    "item_column": ("item",),
    "value_column": ("rank", "position"),
}
_COLUMNS = advice("`id_column=`, `item_column=` and `value_column=`")


def _usual(table: Table, role: str) -> Column | None:
    return next((column for name in _USUAL[role] for column in table.matches(name)), None)


def is_long(table: Table, options: Options) -> bool:
    named = [role for role in _USUAL if getattr(options, role) is not None]
    if options.layout not in (None, "long"):
        options.refuse(f"The layout is {options.layout!r} and not 'long'", *_USUAL)
    if options.layout or named or options.ranking is not None:
        return options.layout == "long" or bool(named)
    return all(_usual(table, role) for role in _USUAL)


def read_long(table: Table, options: Options) -> tuple[pd.DataFrame, Table, list[Column]]:
    """Values that are lower when better; a table of one row a judge; and the columns used."""
    judge, item, value = (_find(table, options, role) for role in _USUAL)
    if len({judge, item, value}) < 3:
        raise ValueError(_COLUMNS + " must be three different columns.")
    higher = options.higher_is_better
    choice = advice("`higher_is_better=True` for scores, `higher_is_better=False` for positions.")
    direction = ValueError(f"Say whether a larger {value.name!r} is better: " + choice)
    if higher is None and value is not _usual(table, "value_column"):
        raise direction
    for column in (judge, item):
        table.refuse(column, column.texts == "", "is empty. Fill it in.")
    values = table.require_numbers(value, value.positions)
    rows, (codes, names) = pd.factorize(judge.texts)[0], pd.factorize(item.texts)
    first = np.unique(rows, return_index=True)[1]
    mentions = Mentions(rows, codes, np.arange(len(table)), names.tolist())  # Lines, for levels.
    lines = tabulate(table, mentions, len(first), lambda _, line: table.at(line, item))
    values = np.append(-values if higher else values, np.nan)[lines.fillna(-1).to_numpy(np.int64)]
    if higher is None and look_like_scores(values):
        raise direction

    others = [column for column in table.columns if column not in (item, value)]
    varying = [c for c in others if (c.texts != c.texts[first][rows]).any()]
    if wanted := [c for c in varying if c.name in (*options.features, options.weights)]:
        raise ValueError(f"{name_list(wanted)} must have one value for each {judge.name!r}.")
    if varying:
        table.notes.append(f"Left out {name_list(varying)}, which vary within one {judge.name!r}.")
    judge.heading = judge.heading._replace(is_bookkeeping=True)
    judges = replace(table, columns=[c for c in others if c not in varying]).take(first)
    return pd.DataFrame(values, columns=lines.columns), judges, [judge, item, value]


def _find(table: Table, options: Options, role: str) -> Column:
    name = getattr(options, role)
    if column := _usual(table, role) if name is None else table.find(name, option(role)):
        return column
    way_out = _COLUMNS + f", from {name_list(table.columns, 20)}."
    raise ValueError("The long layout needs " + option(role) + ". Give " + way_out)
