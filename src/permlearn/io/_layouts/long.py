"""The ``long`` layout: one line for each judge and item."""

from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._data import Options, advice
from permlearn.io._detect.candidates import Candidate
from permlearn.io._detect.long import names_positions
from permlearn.io._layouts.features import note_spellings, read_others
from permlearn.io._layouts.mentions import (
    Mentions,
    Parsed,
    forget_failures,
    put_last,
    read_results,
    tabulate,
)
from permlearn.io._table.cells import fold
from permlearn.io._table.columns import Table, name_list


def from_long(table: Table, chosen: Candidate, options: Options) -> Parsed:
    """The other columns describe a judge if they are constant for each, and otherwise an entry."""
    judge, item, value = chosen.columns
    for column in (judge, item):
        table.refuse(column, column.texts == "", "is empty. Fill it in.")
    note_spellings(table, judge)
    values, failed = (own[:, 0] for own in read_results(table, [value], [value.positions]))
    higher = options.higher_is_better
    rows, (codes, names) = pd.factorize(judge.texts)[0], pd.factorize(item.texts)
    first = np.unique(rows, return_index=True)[1]
    if higher is None and (not names_positions(value) or _are_scores(rows, values, len(names))):
        choice = advice(
            "`higher_is_better=True` for scores, `higher_is_better=False` for positions."
        )
        raise ValueError(f"Say whether a larger {value.name!r} is better: " + choice)
    mentions = Mentions(rows, codes, np.arange(len(table)), names.tolist())
    values = put_last(-values if higher else values, failed)
    parsed = tabulate(table, mentions, len(first), lambda _, line: table.at(line, item), values)

    parsed = forget_failures(parsed, failed)
    others = [column for column in table.columns if column not in (item, value)]
    varying = [c for c in others if (c.texts != c.texts[first][rows]).any()]
    if wanted := [c for c in varying if c.name in (*options.features, options.weights)]:
        raise ValueError(f"{name_list(wanted)} must have one value for each {judge.name!r}.")
    if varying:
        spelling = {fold(name): name for name in parsed.ranks.item_names}
        spelling |= {name: name for name in parsed.ranks.item_names}
        items = np.array([spelling.get(name) or spelling.get(fold(name)) for name in names], object)
        index = pd.MultiIndex.from_arrays([rows, items[codes]], names=["row", "item"])
        parsed = parsed._replace(
            entry_features=read_others(table, varying, varying)[0].set_axis(index)
        )
        note = f"{name_list(varying)} vary within one {judge.name!r}, and so describe its items."
        table.notes.append(note)
    judges = replace(table, columns=[c for c in others if c not in varying]).take(first)
    judges.find(judge.name, "The id").heading = judge.heading._replace(is_bookkeeping=True)
    return parsed._replace(table=judges)


def _are_scores(rows: Array, values: Array, n_items: int) -> bool:
    """Whether most judges give what no position or mid-rank could be."""
    best = pd.Series(values).groupby(rows).min().dropna()
    is_odd = (best < 0) | (best > n_items) | pd.Series(2 * values % 1 > 0).groupby(rows).any()
    return bool(is_odd.sum() > len(best) / 2)
