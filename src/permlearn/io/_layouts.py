"""From a sheet to rankings, features and weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.io._candidates import Candidate
from permlearn.io._choose import choose
from permlearn.io._data import Options, RankingData
from permlearn.io._long import is_long, read_long
from permlearn.io._mentions import from_position_columns, from_text_column
from permlearn.io._roles import find_weights, read_others, read_weights
from permlearn.io._sheet import Column, Sheet
from permlearn.rankings._table import check_rankings


def interpret(sheet: Sheet, options: Options) -> RankingData:
    if is_long(sheet, options):
        refuse_short_rows(sheet)
        values, judges, used = read_long(sheet, options)
        return _complete(judges, options, values, "long", used)
    reserved = [sheet.find(name, "features=") for name in options.features]
    if options.weights is not None:
        reserved.append(sheet.find(options.weights, "weights="))
    try:
        chosen = choose(sheet, options, reserved)
    except ValueError:
        refuse_short_rows(sheet)  # The likelier cause.
        raise
    if options.higher_is_better is not None and chosen.layout != "scores":
        raise ValueError("higher_is_better= is for layout='scores' or layout='long'. Give one.")
    if chosen.layout != "orders" or chosen.columns[-1] is not sheet.columns[-1]:
        refuse_short_rows(sheet)
    if chosen.layout == "text":
        values = from_text_column(sheet, chosen.columns[0])
    elif chosen.layout == "orders":
        values = from_position_columns(sheet, chosen.columns)
    else:
        values = _from_item_columns(sheet, chosen, options)
    return _complete(sheet, options, values, chosen.layout, chosen.columns)


def refuse_short_rows(sheet: Sheet) -> None:
    if sheet.short_row:
        raise ValueError(sheet.short_row) from None


def _from_item_columns(sheet: Sheet, chosen: Candidate, options: Options) -> pd.DataFrame:
    """The ``ranks`` and ``scores`` layouts, as values that are lower when better."""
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
            parsed = column.positions if is_ranks else column.numbers
            own[:] = sheet.require_numbers(column, parsed, "a position" if is_ranks else "a number")
        if is_ranks:
            _check_positions(sheet, column, own, len(columns), options.layout is None)
    values = values.T if is_ranks or options.higher_is_better is False else -values.T
    if is_ranks and options.layout is None and np.fmax.reduce(values, axis=None) > len(columns):
        _refuse_totals(sheet, values)
    return pd.DataFrame(values, columns=names, copy=False)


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


def _complete(
    sheet: Sheet, options: Options, values: pd.DataFrame, layout: str, used: Sequence[Column]
) -> RankingData:
    table, taken = check_rankings(values), set(used)
    kept = [sheet.find(name, "features=") for name in options.features]
    if both := [column.name for column in kept if column in taken]:
        raise ValueError(f"{listing(both)} cannot be part of the ranking and a feature too.")
    weights = find_weights(sheet, options, [*used, *kept])
    others = [column for column in sheet.columns if column not in taken and column is not weights]
    features, ids, faults = read_others(sheet, others, kept)
    if table.gapped.any():
        if unranked := table.item_names[~table.levels.any(axis=0)].tolist():
            sheet.notes.append(f"No row ranks {listing(unranked)}; kept as unranked items.")
        if (empty := table.n_ranked == 0).any():
            where = sheet.place(int(empty.argmax()))
            sheet.notes.append(f"{empty.sum():,} row(s) rank nothing ({where} is the first).")
    return RankingData(
        pd.DataFrame(table.to_ranks(), columns=values.columns, copy=False),
        features,
        read_weights(sheet, weights),
        ids,
        layout,
        tuple(column.name for column in used),
        tuple(sheet.notes),
        faults,
    )
