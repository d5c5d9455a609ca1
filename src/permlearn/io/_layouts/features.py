"""Read the columns beside the rankings: weights, ids and features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.io._advice import Note, advice
from permlearn.io._detect.weights import names_tallies
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, is_code
from permlearn.io._table.columns import Column, Table
from permlearn.io._table.decimals import doubt_decimal, find_grouped


def read_weights(
    table: Table, column: Column, options: Options, is_empty: Array | bool = False
) -> Array:
    """A row that ranks nothing, as when a respondent was screened out, need have no weight."""
    values = column.numbers.values.astype(np.float64)
    values[is_empty & np.isnan(values) & ~column.numbers.stray] = 0
    way_out = advice("Use a number of 0 or more; or, if it is a feature, name it in `features=`.")
    table.refuse(column, ~((values >= 0) & (values < np.inf)), "is not a weight.", way_out)
    if options.decimal is None and column.as_typed and column.decimal == ".":
        may_be_thousands = column.cells.dtype.kind == "f" and names_tallies(column)
        if may_be_thousands and (grouped := find_grouped(column.coded[1])):
            raise doubt_decimal(grouped[0])
    return values


def read_columns(table: Table, columns: Sequence[Column]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns as numbers or text; and for those of numbers with a stray cell, where that is."""
    refuse_repeated_names(columns)
    faults: dict[str, str] = {}
    features = {column.name: _as_feature(table, column, faults) for column in columns}
    return pd.DataFrame(features, index=pd.RangeIndex(len(table))), faults


def read_ids(table: Table, columns: Sequence[Column]) -> pd.DataFrame:
    refuse_repeated_names(columns)
    ids = {column.name: _as_text(column) for column in columns}
    return pd.DataFrame(ids, index=pd.RangeIndex(len(table)))


def refuse_repeated_names(columns: Sequence[Column]) -> None:
    names = pd.Index([column.name for column in columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}.", "Rename one.")


def _as_text(column: Column) -> Array:
    return np.array([text or None for text in column.coded[1]], dtype=object)[column.coded[0]]


def _as_feature(table: Table, column: Column, faults: dict[str, str]) -> Array:
    texts = [] if column.is_numeric else column.coded[1]
    if column.is_nominal or any(map(is_code, texts)):
        return _as_text(column)
    values, stray = column.numbers
    if not stray.any():
        if unit := next((text for text in texts if set(text) & set("$€£¥%")), None):
            table.note(f"In {column.name!r}, cells such as {unit!r} lost their unit.")
        is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        return values.astype(np.int64) if is_whole else values
    note_spellings(table, column)
    known = values[~np.isnan(values)]
    if len(known) > stray.sum() and (len(np.unique(known)) > 10 or (known != np.rint(known)).any()):
        fault = table.quote(column, stray) + "is not a number."
        faults[column.name] = Note(fault, "Correct or empty it.")
        table.note(fault, "Correct or empty it. Until then the column is text.")
    return _as_text(column)


def note_spellings(table: Table, column: Column) -> None:
    texts = [] if column.is_numeric else column.coded[1]
    spellings: dict[str, str] = {}
    if twin := next((t for t in texts if spellings.setdefault(fold(t), t) != t), None):
        table.note(
            f"Column {column.name!r} holds both {spellings[fold(twin)]!r} and {twin!r}, which "
            "count as different.",
            "If they are the same, spell them alike.",
        )
