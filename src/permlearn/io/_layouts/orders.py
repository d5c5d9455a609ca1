"""The ``orders`` layout: a column a position, holding an item."""

import math

import numpy as np

from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.candidates import header_positions
from permlearn.io._detect.positions import column_positions
from permlearn.io._detect.reading import Reading
from permlearn.io._layouts.mentions import Mentions, Parsed, tabulate
from permlearn.io._options import Options
from permlearn.io._table.cells import lone_number, scale_end, tidy, to_number
from permlearn.io._table.columns import Column, Table, name_list


def from_position_columns(table: Table, chosen: Reading, options: Options) -> Parsed:
    columns = chosen.columns
    positions = column_positions(chosen.columns)
    if len(set(positions)) < len(positions):
        raise InputError("Two columns name the same position.", advice("Choose with `ranking=`."))
    mentions = Mentions.from_columns(columns, positions)
    if options.layout is None and not header_positions(columns):
        _refuse_worded_places(columns, [text for text in mentions.names if text])
    mentions = split_ties(table, mentions, len(table))
    at = dict(zip(positions, columns, strict=True))
    return tabulate(table, mentions, len(table), lambda row, level: table.at(row, at[level]))


def split_ties(table: Table, mentions: Mentions, n_rows: int) -> Mentions:
    """A cell ``a = b`` is a tie, and a blank one names nothing."""
    parts = [[tidy(name) for name in text.split(" = ") if name.strip()] for text in mentions.names]
    return _drop_fillers(table, mentions.expand(parts), n_rows)


def _refuse_worded_places(columns: list[Column], texts: list[str]) -> None:
    is_counted = {*map(lone_number, texts)} <= {*range(1, len(columns) + 1)}
    is_unsaid = not any(scale_end(column.heading.label) for column in columns)
    if is_counted and is_unsaid and columns[0].heading.question:
        raise InputError(
            f"Under {name_list(columns, 5)}, {texts[0]!r} could be a position or an item.",
            advice("Give `layout='ranks'` if it is a position, or else `layout='orders'`."),
        )
    ends = {scale_end(text): text for text in texts}
    if 1 in ends and -1 in ends and is_unsaid:
        raise InputError(
            f"Under {name_list(columns, 5)}, {ends[1]!r} and {ends[-1]!r} look like places "
            "rather " + "than items.",
            advice("Replace them with 1, 2, 3; or, if items, give `layout='orders'`."),
        )


def _drop_fillers(table: Table, mentions: Mentions, n_rows: int) -> Mentions:
    """``-`` may fill the end of a short ranking. ``NA`` is a name, unless a row repeats it."""
    for name in [name for name in mentions.names if math.isnan(to_number(name) or 0)]:
        is_own = mentions.codes == mentions.names.index(name)
        last = np.zeros(n_rows, np.int64)
        np.maximum.at(last, mentions.rows[~is_own], mentions.levels[~is_own])
        rows = mentions.rows[is_own]
        if (mentions.levels[is_own] <= last[rows]).any():
            continue
        if len(name) == 1 or len(np.unique(rows)) < len(rows):
            table.note(f"{name!r} was read as an empty cell.")
            mentions = mentions.expand([[] if own == name else [own] for own in mentions.names])
        else:
            table.note(f"{name!r} was read as an item.", "If it means none, empty its cells.")
    return mentions
