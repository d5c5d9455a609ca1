"""Decide which columns hold the rankings and in which layout, or say what would settle it."""

from collections.abc import Sequence

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice, joined
from permlearn.io._detect.best_worst import as_maxdiff, find_best_worst
from permlearn.io._detect.candidates import Candidate, find_candidates, header_positions, runs
from permlearn.io._detect.doubts import (
    doubt_names,
    doubt_numbers,
    other_shape,
    refuse_numbered_headers,
)
from permlearn.io._detect.long import is_long, long_columns
from permlearn.io._detect.pairs import find_pairs
from permlearn.io._detect.positions import are_plainly_orders, gather_positions
from permlearn.io._detect.ranks import NEARLY_ALL, rank_evidence
from permlearn.io._detect.roles import is_bookkeeping, is_weight
from permlearn.io._table.cells import lone_number
from permlearn.io._table.columns import Column, Table, name_list, position_matrix

_SEVERAL = "Several sets of columns could be the rankings. Choose one: "


def choose(table: Table, options: Options) -> Candidate:
    if is_long(table, options):
        options.refuse("The layout is 'long'", "result", "wins")
        return Candidate(long_columns(table, options), "long")
    reserved = [table.find(name, option("features")) for name in options.features]
    if options.weights is not None:
        reserved.append(table.find(options.weights, option("weights")))
    named = None if options.ranking is None else table.select(options.ranking, "ranking")
    if table.ranking and not named and options.layout in (None, table.layout):
        return Candidate(table.ranking, table.layout or "")
    picked = _find_picks(table, options, named)
    if picked and not picked.doubt:
        return picked
    try:
        chosen = _find_rankings(table, options, named, reserved)
    except ValueError:
        if not picked:
            raise
        chosen = picked
    # A doubt stands unless the rankings are plainly somewhere else.
    if picked and (options.layout or {*picked.columns} & {*chosen.columns} or not chosen.is_strong):
        raise ValueError(picked.doubt)
    return chosen


def _find_picks(table: Table, options: Options, named: list[Column] | None) -> Candidate | None:
    """The layouts in which some columns name items, and others pick among them."""
    layout, columns = options.layout, [c for c in table.columns if not c.heading.is_bookkeeping]
    if layout not in (None, "pairs", "best_worst"):
        options.refuse(f"The layout is {layout!r}", "result", "wins")
        return None
    is_told = layout or named or options.result or options.wins
    if not is_told and any(not column.holds_numbers for column in table.matches("ranking")):
        return None
    is_pairs = layout == "pairs" or options.wins
    found = None if is_pairs else find_best_worst(table, options, columns, named)
    return found or (None if layout == "best_worst" else find_pairs(table, options, columns, named))


def _find_rankings(
    table: Table, options: Options, named: list[Column] | None, reserved: Sequence[Column]
) -> Candidate:
    """The layouts in which the chosen columns hold the whole ranking."""
    is_maxdiff = options.layout == "best_worst"
    layout = "ranks" if is_maxdiff else options.layout
    if named:
        chosen = Candidate(named, layout or _infer_layout(table, named))
    elif (chosen := _search(table, layout, reserved)).layout == "orders":
        chosen = chosen._replace(columns=gather_positions(table, chosen.columns, reserved))
        if not (layout or are_plainly_orders(chosen.columns)):
            raise ValueError(doubt_names(table, chosen.columns))
    if (chosen.layout == "text") != (len(chosen.columns) == 1):
        fault = f" does not fit {name_list(chosen.columns)}. Only 'text' takes a single column."
        raise ValueError(option("layout", chosen.layout) + fault)
    if chosen.layout == "ranks" and options.layout != "ranks":
        chosen = as_maxdiff(table, chosen, is_maxdiff)
    if layout is None and chosen.layout == "ranks":
        refuse_numbered_headers(chosen.columns)
    return chosen


def _infer_layout(table: Table, columns: list[Column]) -> str:
    n_numeric = sum(own.holds_numbers for own in columns)
    if len(columns) == n_numeric == 1:
        way_out = advice("Name a column for each item in `ranking=`, or use `layout='long'`.")
        raise ValueError(f"{name_list(columns)} holds single numbers, not rankings. " + way_out)
    if not header_positions(columns) and rank_evidence(position_matrix(columns)).is_ranks:
        return "ranks"
    if header_positions(columns) or n_numeric <= len(columns) / 2:
        return "orders" if len(columns) > 1 else "text"
    raise ValueError(doubt_numbers(table, columns))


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
        numeric = [c for c in found if layout != "text" and all(map(_is_numbered, c.columns))]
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


def _is_numbered(column: Column) -> bool:
    return column.holds_numbers or all(map(lone_number, column.examples))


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
    if not layout and (way_out := other_shape(table)):
        raise ValueError(way_out)
    if options:
        raise ValueError(doubt_numbers(table, max(options, key=len)))
    raise ValueError(
        f"No rankings were found among the columns {name_list(table.columns)}. Name them with "
        + advice("`ranking=`, and their form with `layout=` (such as orders, pairs or long).")
    )


def _choices(candidates: Sequence[Candidate]) -> str:
    return joined("; ", [candidate.describe() for candidate in candidates[:12]]) + "."
