"""Read the columns beside the rankings: weights, ids and features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._data import advice
from permlearn.io._detect.roles import holds_ids, is_bookkeeping
from permlearn.io._table.cells import fold, is_code
from permlearn.io._table.columns import Column, Table, name_list


def read_weights(table: Table, column: Column) -> Array:
    values = column.numbers.values.astype(np.float64)
    way_out = advice("Use a number of 0 or more; or, if it is a feature, name it in `features=`.")
    table.refuse(column, ~((values >= 0) & (values < np.inf)), "is not a weight. " + way_out)
    return values


def read_others(
    table: Table, columns: Sequence[Column], kept: Sequence[Column]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """The features, the ids, and the faults in columns of numbers. ``kept`` are never ids."""
    aside = [c for c in columns if c not in kept and (is_bookkeeping(c) or holds_ids(c))]
    if any(column.is_in_file for column in aside):
        table.notes.append(
            f"Not taken as features, being ids, timestamps or bookkeeping: {name_list(aside, 12)}. "
            + advice("To keep one, name it in `features=`.")
        )
    if (names := pd.Index([column.name for column in columns])).has_duplicates:
        raise ValueError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    faults: dict[str, str] = {}
    features = {c.name: _as_feature(table, c, faults) for c in columns if c not in aside}
    ids, index = {column.name: _as_text(column) for column in aside}, pd.RangeIndex(len(table))
    return pd.DataFrame(features, index=index), pd.DataFrame(ids, index=index), faults


def _as_text(column: Column) -> Array:
    return np.array([text or None for text in column.coded[1]], dtype=object)[column.coded[0]]


def _as_feature(table: Table, column: Column, faults: dict[str, str]) -> Array:
    texts = [] if column.is_numeric else column.coded[1]
    if column.is_nominal or any(map(is_code, texts)):
        return _as_text(column)
    values, stray = column.numbers
    if not stray.any():
        if unit := next((text for text in texts if set(text) & set("$€£¥%")), None):
            table.notes.append(f"In {column.name!r}, cells such as {unit!r} lost their unit.")
        is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        return values.astype(np.int64) if is_whole else values
    note_spellings(table, column)
    known = values[~np.isnan(values)]
    if len(known) > stray.sum() and (len(np.unique(known)) > 10 or (known != np.rint(known)).any()):
        faults[column.name] = table.quote(column, stray) + "is not a number. Correct or empty it."
        table.notes.append(f"{faults[column.name]} Until then the column is text.")
    return _as_text(column)


def note_spellings(table: Table, column: Column) -> None:
    texts = [] if column.is_numeric else column.coded[1]
    spellings: dict[str, str] = {}
    if twin := next((t for t in texts if spellings.setdefault(fold(t), t) != t), None):
        table.notes.append(
            f"Column {column.name!r} holds both {spellings[fold(twin)]!r} and {twin!r}, which "
            "count as different. If they are the same, spell them alike."
        )
