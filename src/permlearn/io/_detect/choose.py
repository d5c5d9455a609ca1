"""Decide which columns hold the rankings and in which layout, or say what would settle it."""

import re
from collections.abc import Sequence

import numpy as np

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice, joined
from permlearn.io._detect.candidates import Candidate, find_candidates, header_positions, runs
from permlearn.io._detect.positions import gather_positions
from permlearn.io._detect.ranks import NEARLY_ALL, classify_rows, rank_evidence
from permlearn.io._detect.roles import is_bookkeeping, is_weight
from permlearn.io._table.cells import fold, plain_words
from permlearn.io._table.columns import Column, Table, name_list, position_matrix

_RANKING = option("ranking")
_SEVERAL = "Several sets of columns could be the rankings. Choose one: "


def choose(table: Table, options: Options, reserved: Sequence[Column]) -> Candidate:
    """``reserved`` are the columns that the options have given another use."""
    layout = options.layout
    if options.ranking is not None:
        columns = _named_columns(table, options.ranking)
        chosen = Candidate(columns, layout or _infer_layout(table, columns))
    elif table.ranking and layout in (None, table.layout):
        return Candidate(table.ranking, table.layout or "")
    else:
        chosen = _search(table, layout, reserved)
        if chosen.layout == "orders":
            chosen = chosen._replace(columns=gather_positions(table, chosen.columns, reserved))
    if (chosen.layout == "text") != (len(chosen.columns) == 1):
        fault = f" does not fit {name_list(chosen.columns)}. Only 'text' takes a single column."
        raise ValueError(option("layout", chosen.layout) + fault)
    if layout is None and chosen.layout == "ranks" and _says_nothing(chosen.columns):
        _require_same_readings(chosen.columns)
    return chosen


def _named_columns(table: Table, ranking: str | Sequence[str]) -> list[Column]:
    if not isinstance(ranking, str):
        columns = [table.find(name, _RANKING) for name in ranking]
        if len(set(columns)) < max(len(columns), 1):
            raise ValueError(_RANKING + " must name at least one column, and each only once.")
        return columns
    if table.matches(ranking):
        return [table.find(ranking, _RANKING)]
    for fits in (str.__eq__, str.startswith):
        asked = [c for c in table.columns if fits(fold(c.heading.question), fold(ranking))]
        if len({column.heading.question for column in asked}) == 1 and ranking.strip():
            return asked
    if len(ends := ranking.split("..", 1)) == 2:
        a, b = sorted(table.columns.index(table.find(name, _RANKING)) for name in ends)
        return [column for column in table.columns[a : b + 1] if not column.heading.is_bookkeeping]
    if "," in ranking:
        return _named_columns(table, [name.strip() for name in ranking.split(",")])
    known, names = find_candidates(table.columns, set(table.columns)), name_list(table.columns, 20)
    way_out = "Try " + _choices(known) if known else f"The columns are {names}."
    raise ValueError(_RANKING + f" names {ranking!r}, which is no column or question. " + way_out)


def _infer_layout(table: Table, columns: list[Column]) -> str:
    n_numeric = sum(own.holds_numbers for own in columns)
    if len(columns) == n_numeric == 1:
        way_out = advice("Name a column for each item in `ranking=`, or use `layout='long'`.")
        raise ValueError(f"{name_list(columns)} holds single numbers, not rankings. " + way_out)
    if not header_positions(columns) and rank_evidence(position_matrix(columns)).is_ranks:
        return "ranks"
    if header_positions(columns) or n_numeric <= len(columns) / 2:
        return "orders" if len(columns) > 1 else "text"
    raise ValueError(_doubt(table, columns))


def _search(table: Table, layout: str | None, reserved: Sequence[Column]) -> Candidate:
    # Free-text and weight columns may sit inside a block without breaking it.
    present = [c for c in table.columns if not c.heading.is_bookkeeping and c not in reserved]
    free = {column for column in present if not is_bookkeeping(column)}
    _refuse_items_named_otherwise(present, free)
    columns = [column for column in present if not is_weight(column)]
    free &= set(columns)
    found = [] if layout == "scores" else find_candidates(columns, free)
    if layout:
        same = [candidate for candidate in found if candidate.layout == layout]
        numeric = [
            c for c in found if layout != "text" and all(own.holds_numbers for own in c.columns)
        ]
        found = same or [candidate._replace(layout=layout) for candidate in numeric]
    found = [candidate for candidate in found if candidate.is_strong] or found
    if len(found) > 1:
        raise ValueError(_SEVERAL + _choices(found))
    if not found or (found[0].rival and layout):
        return _fall_back(table, layout or "", columns, free)
    [chosen] = found
    if chosen.rival:
        extra = name_list([column for column in chosen.rival if column not in chosen.columns])
        fault = f"{extra} could be items or ordinary columns. Choose with "
        raise ValueError(fault + _choices([chosen, Candidate(chosen.rival, "ranks")]))
    if not (layout or chosen.is_strong) and chosen.layout == "text" and len(table) > 2:
        doubt = "never change their order, so they may be ticked boxes rather than rankings"
        table.notes.append(f"The lists in {name_list(chosen.columns)} {doubt}.")
    return chosen


def _refuse_items_named_otherwise(columns: list[Column], free: set[Column]) -> None:
    """People also rank things called Weight or Duration. If one completes a ranking, ask."""
    doubtful = [c for c in columns if (is_weight(c) or c not in free) and c.holds_numbers]
    doubtful = [c for c in doubtful if (position_matrix([c]) <= len(columns)).mean() >= NEARLY_ALL]
    for candidate in find_candidates(columns, free | set(doubtful)) if doubtful else ():
        inside = [column for column in candidate.columns if column in doubtful]
        rest = [column for column in candidate.columns if column not in doubtful]
        if not inside or candidate.layout != "ranks":
            continue
        without = rank_evidence(position_matrix(rest)).perfect if rest else 0
        if rank_evidence(position_matrix(candidate.columns)).perfect >= NEARLY_ALL > without:
            fault = f"{name_list(inside)} is named like a weight or an id, but holds positions. "
            way_out = candidate.describe() + advice("; if not, name the items in `ranking=`.")
            raise ValueError(fault + "If it is an item, give " + way_out)


def _fall_back(table: Table, layout: str, columns: list[Column], free: set[Column]) -> Candidate:
    """Nothing was recognised: take the user's word for the layout, or explain."""
    numeric = {column for column in free if column.holds_numbers}
    flags = [column for column in columns if column in numeric and column.is_flag]
    # A 0/1 column is no item, unless it completes a block of positions or scores counted from 0.
    is_mixed = 0 < len(flags) < len(numeric) - 1
    if is_mixed and not rank_evidence(position_matrix([*numeric]) + 1).is_ranks:
        numeric -= set(flags)
        table.notes.append(f"Not taken as items, holding only 0 and 1: {name_list(flags)}.")
    texts = [column for column in columns if column in free and not column.holds_numbers]
    if layout == "text":
        options = [[column] for column in texts or [c for c in columns if c in free]]
    else:
        pool = set(texts) if layout == "orders" and len(texts) > 1 else numeric
        options = list(runs(columns, pool.__contains__))
    if layout and len(options) == 1:
        return Candidate(options[0], layout)
    if layout and options:
        raise ValueError(_SEVERAL + _choices([Candidate(columns, layout) for columns in options]))
    if options:
        raise ValueError(_doubt(table, max(options, key=len)))
    raise ValueError(
        f"No rankings were found among the columns {name_list(table.columns)}. Name them with "
        + advice("`ranking=`, and their form with `layout=` (ranks, orders, text, scores or long).")
    )


def _doubt(table: Table, columns: list[Column]) -> str:
    for column in columns:
        table.require_numbers(column, column.positions, "a number or a position")
    values = np.column_stack([column.positions.values[:1000] for column in columns])
    rows = classify_rows(values)
    row = int(np.argmin(rows["valid"] if not rows["valid"].all() else rows["strict"]))
    shown = ", ".join(f"{value:g}" for value in values[row, :8])
    return (
        f"The columns {name_list(columns, 5)} hold numbers that could be scores or ranks "
        f"({table.place(row)} has {shown}). "
        + advice("If larger is better, give `layout='scores'`; if they are positions with 1 best, ")
        + advice("`layout='ranks'`; if they are item codes, `layout='orders'`. ")
        + ("If 0 means unranked, empty those cells. " if (values == 0).any() else "")
        + advice("`ranking=` picks the columns, and `layout='long'` reads a line for each item.")
    )


def _require_same_readings(columns: list[Column]) -> None:
    """Read as ranks or as orders, a row agrees with itself only if it is its own inverse."""
    values = np.column_stack([column.positions.values for column in columns])
    has_ties = classify_rows(values)["strict"].mean() < 0.5  # And no order repeats an item.
    at = np.clip(np.nan_to_num(values, nan=1), 1, len(columns)).astype(int) - 1
    back = np.take_along_axis(values, at, axis=1)
    if not has_ties and not ((back == np.arange(1, len(columns) + 1)) | np.isnan(values)).all():
        raise ValueError(
            f"The headers {name_list(columns, 5)} do not say what the numbers are. If each column "
            + advice("is an item and holds its position, give `layout='ranks'`; if each is a ")
            + advice("position and holds an item, `layout='orders'`.")
        )


def _says_nothing(columns: Sequence[Column]) -> bool:
    """Whether the headers, like ``1, 2, 3`` or ``V1..V5``, could be items or positions."""
    pattern = r"(?:v|x|c|r|p|col|column|var|field|unnamed|q ?\d+)? ?(\d{1,7})"
    found = [re.fullmatch(pattern, plain_words(column.heading.label)) for column in columns]
    numbers = [int(match[1]) for match in found if match]
    if not numbers or numbers != [*range(numbers[0], numbers[0] + len(columns))]:
        return False
    return not columns[0].heading.label.isdigit() or numbers[-1] < 2 * len(columns)


def _choices(candidates: Sequence[Candidate]) -> str:
    return joined("; ", [candidate.describe() for candidate in candidates[:12]]) + "."
