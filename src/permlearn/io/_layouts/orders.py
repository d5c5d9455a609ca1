"""The ``orders`` layout: a column a position, holding an item."""

import math
import re

import numpy as np
import pandas as pd

from permlearn.io._data import advice
from permlearn.io._detect.candidates import header_positions
from permlearn.io._detect.positions import column_positions
from permlearn.io._layouts.mentions import Mentions, tabulate
from permlearn.io._table.cells import scale_end, tidy, to_number
from permlearn.io._table.columns import Column, Table, name_list


def from_position_columns(table: Table, columns: list[Column], is_guess: bool) -> pd.DataFrame:
    """A cell ``a = b`` is a tie."""
    positions = column_positions(columns)
    if len(set(positions)) < len(positions):
        raise ValueError(advice("Two columns name the same position. Choose with `ranking=`."))
    mentions = Mentions.from_columns(columns, positions)
    texts = mentions.names
    if is_guess and not header_positions(columns):
        _refuse_worded_places(columns, texts)
    if all(re.fullmatch(r"([0-9]+(\.0+)?)?", text) for text in texts):  # Codes that became floats.
        texts = [text.partition(".")[0] for text in texts]
    parts = [[tidy(name) for name in text.split(" = ") if name.strip()] for text in texts]
    mentions = _drop_fillers(table, mentions.expand(parts))
    at = dict(zip(positions, columns, strict=True))
    return tabulate(table, mentions, len(table), lambda row, level: table.at(row, at[level]))


def _refuse_worded_places(columns: list[Column], texts: list[str]) -> None:
    ends = {scale_end(text): text for text in texts}
    if 1 in ends and -1 in ends and not any(scale_end(c.heading.label) for c in columns):
        raise ValueError(
            f"Under {name_list(columns, 5)}, {ends[1]!r} and {ends[-1]!r} look like places rather "
            + advice("than items. Replace them with 1, 2, 3; or, if items, give `layout='orders'`.")
        )


def _drop_fillers(table: Table, mentions: Mentions) -> Mentions:
    """``-`` may fill the end of a short ranking. ``NA`` is a name, unless a row repeats it."""
    for name in [name for name in mentions.names if math.isnan(to_number(name) or 0)]:
        is_own = mentions.codes == mentions.names.index(name)
        last = np.zeros(len(table), np.int64)
        np.maximum.at(last, mentions.rows[~is_own], mentions.levels[~is_own])
        rows = mentions.rows[is_own]
        if (mentions.levels[is_own] <= last[rows]).any():
            continue
        if len(name) == 1 or len(np.unique(rows)) < len(rows):
            table.notes.append(f"{name!r} was read as an empty cell.")
            mentions = mentions.expand([[] if own == name else [own] for own in mentions.names])
        else:
            table.notes.append(f"{name!r} was read as an item. If it means none, empty its cells.")
    return mentions
