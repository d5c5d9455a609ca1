"""Decide which columns hold the rankings and in which layout, or say what would settle it."""

from collections.abc import Sequence

import numpy as np

from permlearn.io._blocks import NEARLY_ALL, judge_rows, weigh
from permlearn.io._candidates import (
    Candidate,
    find_candidates,
    header_positions,
    holds_numbers,
    is_flag,
    list_candidates,
    position_matrix,
    rival_message,
    runs,
    says_nothing,
)
from permlearn.io._cells import fold
from permlearn.io._data import Options
from permlearn.io._orders import gather_positions
from permlearn.io._roles import is_bookkeeping, is_weight
from permlearn.io._sheet import Column, Sheet, name_list


def choose(sheet: Sheet, options: Options, reserved: Sequence[Column]) -> Candidate:
    """``reserved`` are the columns that the options have given another use."""
    layout = options.layout
    if options.ranking is not None:
        columns = _named_columns(sheet, options.ranking)
        chosen = Candidate(columns, layout or _infer_layout(sheet, columns))
    elif sheet.ranking and layout in (None, sheet.layout):
        return Candidate(sheet.ranking, sheet.layout or "")
    else:
        chosen = _search(sheet, layout, reserved)
        if chosen.layout == "orders":
            chosen = chosen._replace(columns=gather_positions(sheet, chosen.columns, reserved))
    if (chosen.layout == "text") != (len(chosen.columns) == 1):
        raise ValueError(
            f"layout={chosen.layout!r} does not fit {name_list(chosen.columns)}: 'text' takes one "
            "column, and the other layouts several."
        )
    if layout is None and chosen.layout == "ranks" and says_nothing(chosen.columns):
        _require_same_readings(chosen.columns)
    return chosen


def _named_columns(sheet: Sheet, ranking: str | Sequence[str]) -> list[Column]:
    if not isinstance(ranking, str):
        columns = [sheet.find(name, "ranking=") for name in ranking]
        if len(set(columns)) < max(len(columns), 1):
            raise ValueError("ranking= must name at least one column, and each only once.")
        return columns
    if sheet.matches(ranking):
        return [sheet.find(ranking, "ranking=")]
    for fits in (str.__eq__, str.startswith):
        asked = [
            c
            for c in sheet.columns
            if c.heading.question and fits(fold(c.heading.question), fold(ranking))
        ]
        if len({column.heading.question for column in asked}) == 1:
            return asked
    first, dots, last = ranking.partition("..")
    if dots:
        a, b = sorted(sheet.columns.index(sheet.find(name, "ranking=")) for name in (first, last))
        return [column for column in sheet.columns[a : b + 1] if not column.heading.is_bookkeeping]
    if "," in ranking:
        return _named_columns(sheet, [name.strip() for name in ranking.split(",")])
    known = list_candidates(find_candidates(sheet.columns, set(sheet.columns)))
    raise ValueError(
        f"ranking= names {ranking!r}, which is no column or question. "
        + (f"Try {known}." if known else f"The columns are {name_list(sheet.columns, 20)}.")
    )


def _infer_layout(sheet: Sheet, columns: list[Column]) -> str:
    if len(columns) == 1:
        if holds_numbers(columns[0]):
            raise ValueError(
                f"Column {columns[0].name!r} holds single numbers, not rankings. Name one column "
                "an item in ranking=, or use layout='long'."
            )
        return "text"
    if header_positions(columns) or not any(map(holds_numbers, columns)):
        return "orders"
    if not weigh(position_matrix(columns)).is_ranks:
        if sum(map(holds_numbers, columns)) <= len(columns) / 2:
            return "orders"
        raise ValueError(_doubt(sheet, columns))
    return "ranks"


def _search(sheet: Sheet, layout: str | None, reserved: Sequence[Column]) -> Candidate:
    # Free-text and weight columns may sit inside a block without breaking it.
    present = [c for c in sheet.columns if not c.heading.is_bookkeeping and c not in reserved]
    free = {column for column in present if not is_bookkeeping(column)}
    _refuse_items_named_otherwise(present, free)
    columns = [column for column in present if not is_weight(column)]
    free &= set(columns)
    found = [] if layout == "scores" else find_candidates(columns, free)
    if layout:
        same = [candidate for candidate in found if candidate.layout == layout]
        numeric = [c for c in found if layout != "text" and all(map(holds_numbers, c.columns))]
        found = same or [candidate._replace(layout=layout) for candidate in numeric]
    found = [candidate for candidate in found if candidate.is_strong] or found
    if len(found) > 1:
        raise ValueError(
            f"Several sets of columns could be the rankings. Choose one: {list_candidates(found)}."
        )
    if found and found[0].rival and not layout:
        raise ValueError(rival_message(found[0]))
    if found and not found[0].rival:
        if not (layout or found[0].is_strong) and found[0].layout == "text" and len(sheet) > 2:
            sheet.notes.append(
                f"The lists in {name_list(found[0].columns)} never change their order, so they "
                "may be ticked boxes rather than rankings."
            )
        return found[0]
    return _fall_back(sheet, layout, columns, free)


def _refuse_items_named_otherwise(columns: list[Column], free: set[Column]) -> None:
    """People also rank things called Weight or Duration. If one completes a ranking, ask."""
    doubtful = [c for c in columns if (is_weight(c) or c not in free) and holds_numbers(c)]
    doubtful = [c for c in doubtful if (position_matrix([c]) <= len(columns)).mean() >= NEARLY_ALL]
    if not doubtful:
        return
    for candidate in find_candidates(columns, free | set(doubtful)):
        inside = [column for column in candidate.columns if column in doubtful]
        rest = [column for column in candidate.columns if column not in doubtful]
        if inside and candidate.layout == "ranks":
            without = weigh(position_matrix(rest)).perfect if rest else 0
            if weigh(position_matrix(candidate.columns)).perfect >= NEARLY_ALL > without:
                raise ValueError(
                    f"{name_list(inside)} is named like a weight or an id, but holds positions "
                    f"like its neighbours. If it is an item, give {candidate.describe()}; if not, "
                    "name the items in ranking=."
                )


def _fall_back(
    sheet: Sheet, layout: str | None, columns: list[Column], free: set[Column]
) -> Candidate:
    """Nothing was recognised: take the user's word for the layout, or explain."""
    numeric = {column for column in free if holds_numbers(column)}
    flags = [column for column in columns if column in numeric and is_flag(column)]
    # A 0/1 column is no item, unless it completes a block of positions or scores counted from 0.
    if (
        flags
        and len(numeric) > len(flags) + 1
        and not weigh(position_matrix([*numeric]) + 1).is_ranks
    ):
        numeric -= set(flags)
        sheet.notes.append(f"Not taken as items, holding only 0 and 1: {name_list(flags)}.")
    texts = [column for column in columns if column in free and not holds_numbers(column)]
    if layout == "text":
        options = [[column] for column in texts or [c for c in columns if c in free]]
    else:
        pool = set(texts) if layout == "orders" and len(texts) > 1 else numeric
        options = list(runs(columns, lambda column: column in pool and (column.heading.question,)))
    if layout and len(options) == 1:
        return Candidate(options[0], layout)
    if layout and options:
        choices = list_candidates([Candidate(option, layout) for option in options])
        raise ValueError(f"Several sets of columns could be the {layout}. Choose one: {choices}.")
    if options:
        raise ValueError(_doubt(sheet, max(options, key=len)))
    raise ValueError(
        f"No rankings were found among the columns {name_list(sheet.columns)}. Name them with "
        "ranking=, and their form with layout= (ranks, orders, text, scores or long)."
    )


def _doubt(sheet: Sheet, columns: list[Column]) -> str:
    for column in columns:
        sheet.require_numbers(column, column.positions, "a number or a position")
    values = np.column_stack([column.positions.values[:1000] for column in columns])
    rows = judge_rows(values)
    row = int(np.argmin(rows["valid"] if not rows["valid"].all() else rows["strict"]))
    shown = ", ".join(f"{value:g}" for value in values[row, :8])
    return (
        f"The columns {name_list(columns, 5)} hold numbers that could be scores or ranks "
        f"({sheet.place(row)} has {shown}). If larger is better, give layout='scores'; if "
        "they are positions with 1 best, layout='ranks'; if they are item codes, layout='orders'. "
        f"{'If 0 means unranked, empty those cells. ' if (values == 0).any() else ''}"
        "ranking= picks the columns, and layout='long' reads one line an item."
    )


def _require_same_readings(columns: list[Column]) -> None:
    """Read as ranks or as orders, a row agrees with itself only if it is its own inverse."""
    values = np.column_stack([column.positions.values for column in columns])
    rows = judge_rows(values)
    if rows["strict"].mean() < 0.5:  # An order cannot repeat an item, so these are ties.
        return
    at = np.clip(np.nan_to_num(values, nan=1), 1, len(columns)).astype(int) - 1
    back = np.take_along_axis(values, at, axis=1)
    if not ((back == np.arange(1, len(columns) + 1)) | np.isnan(values)).all():
        raise ValueError(
            f"The headers {name_list(columns, 5)} do not say what the numbers are. If each column "
            "is an item and holds its position, give layout='ranks'; if each is a position and "
            "holds an item, layout='orders'."
        )
