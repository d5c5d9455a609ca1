"""From a sheet to rankings, features and weights."""

from collections.abc import Sequence

import pandas as pd

from permlearn._runtime.options import listing
from permlearn.io._choose import choose
from permlearn.io._data import Options, RankingData
from permlearn.io._grid import rows_where
from permlearn.io._item_columns import from_item_columns
from permlearn.io._long import is_long, read_long
from permlearn.io._orders import from_position_columns
from permlearn.io._roles import find_weights, read_others, read_weights
from permlearn.io._sheet import Column, Sheet
from permlearn.io._text import from_text_column
from permlearn.rankings import check_rankings


def interpret(sheet: Sheet, options: Options) -> RankingData:
    _refuse_repeated_header(sheet, options)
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
        values = from_text_column(sheet, chosen.columns[0], options.layout is None)
    elif chosen.layout == "orders":
        values = from_position_columns(sheet, chosen.columns, options.layout is None)
    else:
        values = from_item_columns(sheet, chosen, options)
    return _complete(sheet, options, values, chosen.layout, chosen.columns)


def refuse_short_rows(sheet: Sheet) -> None:
    if sheet.short_row:
        raise ValueError(sheet.short_row) from None


def _refuse_repeated_header(sheet: Sheet, options: Options) -> None:
    """As when two exports are pasted together."""
    if options.header is not None or any(column.is_numeric for column in sheet.columns):
        return
    rows = rows_where(
        sheet.columns, lambda cells, name: (cells == name).to_numpy(bool, na_value=False)
    )
    if len(rows):
        raise ValueError(f"{sheet.place(int(rows[0]))} repeats the header. Remove it.")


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
