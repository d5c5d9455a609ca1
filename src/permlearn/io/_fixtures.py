"""Read a table of matches that are yet to be played."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._detect.meaning import find_neutral, find_time, find_venues, read_time
from permlearn.io._detect.reading import Reading
from permlearn.io._layouts.features import read_columns
from permlearn.io._open import use_table
from permlearn.io._options import Options
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Column, Table, name_list, without
from permlearn.rankings import RankingData


class Fixtures(NamedTuple):
    """Each field has a row for each match."""

    sides: pd.DataFrame  #: two columns of names, spelt as in the results
    time: pd.Series | None
    venues: Array  #: 1 where the first side is at home, -1 where it is away, and 0 if neither is
    controls: pd.DataFrame


def read_fixtures(
    path: str | os.PathLike[str], results: RankingData, controls: Sequence[str], options: Options
) -> Fixtures:
    """The sides are in the same columns as in the results, or in the two that name their items."""
    items = results.sparse.item_names.tolist()
    spellings = {fold(str(item)): item for item in items}
    exact = {str(item): item for item in items}

    def respell(text: str) -> object:
        text = (options.spellings or {}).get(text, text)
        return exact.get(text, spellings.get(fold(text), text))

    def extract(table: Table) -> Fixtures:
        table.refuse_short_rows()
        sides = _find_sides(table, results, set(spellings))
        names = {}
        for column in sides:
            codes, texts = column.coded
            table.refuse(column, np.array(texts)[codes] == "", "names no side.", "Fill it in.")
            names[column.name] = np.array([*map(respell, texts)], object)[codes]
        others = without(table.columns, *sides)
        time = None
        if results.time is not None:
            own = table.matches(str(results.time.name)) or table.matches("date")
            if column_of_time := own[0] if own else find_time(others):
                time = read_time(column_of_time, options.day_first)
        venues = find_venues(table, Reading(sides, "pairs"))
        venues = (1 if venues is None else venues) * (1 - find_neutral(table))
        values, _ = read_columns(table, table.find_all(controls, option("controls")))
        return Fixtures(pd.DataFrame(names), time, venues, values.set_axis(controls, axis=1))

    return use_table(path, options, extract)


def _find_sides(table: Table, results: RankingData, items: set[str]) -> list[Column]:
    named = [found for name in results.roles.get("ranking", ()) for found in table.matches(name)]
    if results.layout == "pairs" and len(named) == 2:
        return named
    if len(table.columns) == 2:
        return list(table.columns)
    naming = []
    for column in table.columns:
        codes, texts = column.coded
        if np.array([fold(text) in items for text in texts])[codes].mean() >= 0.5:
            naming.append(column)
    if len(naming) != 2:
        raise InputError(
            f"Two columns must name the sides, and those that name items of the results are: "
            f"{name_list(naming) or 'none'}.",
            f"Keep just two, with names such as {listing(results.sparse.item_names.tolist(), 3)}.",
        )
    return naming
