"""The ``orders`` layout: a column a position, holding an item."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.threads import map_threads
from permlearn.io._blocks import NEARLY_ALL
from permlearn.io._candidates import header_position, header_positions, holds_numbers
from permlearn.io._cells import fold, mentioned_position, scale_end, tidy, to_number
from permlearn.io._mentions import Mentions, look_up, narrowest, tabulate
from permlearn.io._sheet import Column, Sheet, name_list


def gather_positions(sheet: Sheet, found: list[Column], reserved: Sequence[Column]) -> list[Column]:
    """Add to the columns that were found any that continue them; ask if their order is in doubt."""
    others = [column for column in sheet.columns if column not in found and column not in reserved]
    rows = [set(map(fold, row)) for row in zip(*(c.sample.texts for c in found), strict=True)]
    added = [column for column in others if _continues(found, rows, column)]
    n_items = len({fold(text) for c in [*found, *added] for text in c.sample.texts if text})
    # After a top-k list, such a column may as well answer another question.
    if len(found) + len(added) < n_items and header_position(found[0]) in (None, 1):
        if doubtful := [column for column in added if not _position(column)]:
            sheet.notes.append(
                f"{name_list(doubtful)} names items too. If it is a position, list all the "
                "positions in ranking=."
            )
        added = [column for column in added if _position(column)]
    chosen = {*found, *added}
    columns = [column for column in sheet.columns if column in chosen]
    named, positions = [_position(column) for column in columns], _positions(columns)
    span = sheet.columns[sheet.columns.index(columns[0]) : sheet.columns.index(columns[-1])]
    is_scattered = added and any(c not in chosen and not c.heading.is_bookkeeping for c in span)
    ends = [scale_end(column.heading.label) for column in columns]
    if header_positions(columns) or named == positions:
        is_clear = min(positions) == 1
    else:
        agrees = all(own in (None, at) for own, at in zip(named, positions, strict=True))
        is_clear = agrees and not is_scattered and ends[0] >= 0 and 1 not in ends[-1:]
    if not is_clear:
        raise ValueError(
            f"The headers {name_list(columns)} do not run plainly from first place to last. List "
            "the columns best first in ranking=."
        )
    return columns


def _continues(found: list[Column], rows: list[set[str]], column: Column) -> bool:
    """Whether a column draws on the same items, and repeats none of the sampled ``rows``."""
    place = header_position(column)
    if place in map(header_position, found) and place is not None:
        return False
    same_question = column.heading.question == found[0].heading.question
    if column.heading.is_bookkeeping or not same_question or (holds_numbers(column) and not place):
        return False
    items = set().union(*rows)
    cells = [(fold(text), row) for text, row in zip(column.sample.texts, rows, strict=True) if text]
    n_known = sum(text in items for text, _ in cells)
    n_new = sum(text not in row for text, row in cells)
    return n_known > 0.2 * len(cells) and n_new >= NEARLY_ALL * len(cells)


def _position(column: Column) -> int | None:
    return header_position(column) or mentioned_position(column.heading.label)


def _positions(columns: list[Column]) -> list[int]:
    """Those that the headers name, or else the order of the columns."""
    mentioned = [mentioned_position(column.heading.label) or 0 for column in columns]
    is_whole = sorted(mentioned) == (plain := list(range(1, len(columns) + 1)))
    return header_positions(columns) or (mentioned if is_whole else plain)


def from_position_columns(sheet: Sheet, columns: list[Column], is_guess: bool) -> pd.DataFrame:
    """A cell ``a = b`` is a tie."""
    positions = _positions(columns)
    if len(set(positions)) < len(positions):
        raise ValueError(
            "Two columns name the same position. Pick one set of columns with ranking=."
        )
    # Columns of numbers share one second parse as text, so they take turns.
    coded = map_threads(Column.code, columns, 1 if any(c.is_numeric for c in columns) else None)
    texts = [text for _, own in coded for text in own]
    if is_guess and not header_positions(columns):
        _refuse_worded_places(columns, texts)
    codes, first = np.empty((len(columns), len(sheet)), narrowest(len(texts))), 0
    for target, (places, own) in zip(codes, coded, strict=True):
        target[:] = look_up(np.arange(first, first + len(own), dtype=codes.dtype), places)
        first += len(own)
    rows = np.repeat(np.arange(len(sheet), dtype=np.int32), len(columns))
    levels = np.tile(np.array(positions, narrowest(max(positions))), len(sheet))
    mentions = Mentions(rows, codes.T.ravel(), levels, texts)
    if all(re.fullmatch(r"([0-9]+(\.0+)?)?", text) for text in texts):  # Codes that became floats.
        texts = [text.partition(".")[0] for text in texts]
    parts = [[tidy(name) for name in text.split(" = ") if name.strip()] for text in texts]
    mentions = _drop_fillers(sheet, mentions.expand(parts))
    return tabulate(sheet, mentions, lambda level: columns[positions.index(level)])


def _refuse_worded_places(columns: list[Column], texts: list[str]) -> None:
    ends = {scale_end(text): text for text in texts}
    if 1 in ends and -1 in ends and not any(scale_end(c.heading.label) for c in columns):
        raise ValueError(
            f"Under {name_list(columns, 5)}, {ends[1]!r} and {ends[-1]!r} look like places rather "
            "than items. Replace them with 1, 2, 3; or, if they are items, give layout='orders'."
        )


def _drop_fillers(sheet: Sheet, mentions: Mentions) -> Mentions:
    """``-`` may fill the end of a short ranking. ``NA`` is a name, unless a row repeats it."""
    for name in [name for name in mentions.names if math.isnan(to_number(name) or 0)]:
        is_own = mentions.codes == mentions.names.index(name)
        last = np.zeros(len(sheet), np.int64)
        np.maximum.at(last, mentions.rows[~is_own], mentions.levels[~is_own])
        rows = mentions.rows[is_own]
        if (mentions.levels[is_own] <= last[rows]).any():
            continue
        if len(name) == 1 or len(np.unique(rows)) < len(rows):
            sheet.notes.append(f"{name!r} was read as an empty cell.")
            mentions = mentions.expand([[] if own == name else [own] for own in mentions.names])
        else:
            sheet.notes.append(f"{name!r} was read as an item. If it means none, empty its cells.")
    return mentions
