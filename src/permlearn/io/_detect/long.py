"""Recognise a table that has a line for each judge and item."""

import re
from itertools import permutations

import pandas as pd

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice, joined
from permlearn.io._table.cells import plain_words
from permlearn.io._table.columns import Column, Table, name_list

# Under these names the columns need no options.
_USUAL = {
    "id_column": ("row_id", "id", "judge", "voter"),
    "item_column": ("item",),
    "value_column": ("rank", "position"),
}
_ROLES = advice("`id_column=`, `item_column=` and `value_column=`")
_ITEM = re.compile(
    r"(item|algorithm|model|system|method|solver|candidate|choice|driver|rider|horse|runner|"
    r"athlete|player|team|option|alternative|product|variety)( name| id)?"
)
_POSITION = re.compile(r"((final|finish|finishing) )?(rank|ranking|position|pos|place)|finish")
_LOWER = re.compile(r"(.* )?((run)?time|seconds|error|loss|cost|rmse|mse|mae|par10)")
_HIGHER = re.compile(r"(.* )?(score|points|rating|accuracy|auc|f1|yield)")


def _usual(table: Table, role: str) -> Column | None:
    return next((column for name in _USUAL[role] for column in table.matches(name)), None)


def _is_named(column: Column, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(plain_words(column.name)))


def names_items(column: Column) -> bool:
    return _is_named(column, _ITEM)


def names_positions(column: Column) -> bool:
    return _is_named(column, _POSITION)


def is_long(table: Table, options: Options) -> bool:
    if options.layout not in (None, "long"):
        options.refuse(f"The layout is {options.layout!r} and not 'long'", *_USUAL)
    named = any(getattr(options, role) is not None for role in _USUAL)
    if options.layout or named or options.ranking is not None:
        return options.layout == "long" or named
    return all(_usual(table, role) for role in _USUAL)


def long_columns(table: Table, options: Options) -> list[Column]:
    """The judge, the item and the value."""
    columns = []
    for role in _USUAL:
        name = getattr(options, role)
        if not (column := _usual(table, role) if name is None else table.find(name, option(role))):
            way_out = (
                suggest_long(table) or "Give " + _ROLES + f", from {name_list(table.columns, 20)}."
            )
            raise ValueError("The long layout needs " + option(role) + ". " + way_out)
        columns.append(column)
    if len(set(columns)) < 3:
        raise ValueError(_ROLES + " must be three different columns.")
    return columns


def suggest_long(table: Table) -> str | None:
    """The options to give, if the headers and the first lines have the marks of a long table."""
    numeric = [column for column in table.columns if column.holds_numbers]
    values = [c for kind in (_POSITION, _LOWER, _HIGHER) for c in numeric if _is_named(c, kind)]
    if not (value := next(iter(values or numeric[::-1]), None)) or len(table.columns) > 30:
        return None
    head = pd.DataFrame({at: c.cells.to_numpy()[:2000] for at, c in enumerate(table.columns)})
    number = table.columns.index
    keys = [c for c in table.columns if 1 < head[number(c)].nunique() <= 0.75 * len(head)]

    def repeats(judge: Column, item: Column) -> float:
        """A judge gives an item one line, and seldom gives one position twice."""
        once = (item, value) if names_positions(value) else (item,)
        return max(head.duplicated([number(judge), number(column)]).mean() for column in once)

    found = [
        ((not names_items(item), item.holds_numbers, share, judge.holds_numbers), judge, item)
        for judge, item in permutations([column for column in keys if column is not value], 2)
        if names_items(item) or names_positions(value) or len(table.columns) == 3
        if (share := repeats(judge, item)) <= 0.25
    ]
    if not found:
        return None
    _, judge, item = min(found, key=lambda own: own[0])
    named = [option(role, c.name) for role, c in zip(_USUAL, (judge, item, value), strict=True)]
    way_out = "If each line gives one item's result, give " + joined(", ", named) + ", "
    if names_positions(value) or _is_named(value, _LOWER):
        return way_out + option("higher_is_better", False) + "."
    way_out += option("higher_is_better", True)
    if not _is_named(value, _HIGHER):
        way_out += " (or " + option("higher_is_better", False) + ", if lower is better)"
    return way_out + "."
