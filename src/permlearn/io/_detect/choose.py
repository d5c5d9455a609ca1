"""Decide which columns hold the rankings and in which layout, or say what would settle it."""

from collections.abc import Sequence

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._advice import advice, joined
from permlearn.io._detect import words
from permlearn.io._detect.best_worst import as_maxdiff, find_best_worst, pool_maxdiff
from permlearn.io._detect.bookkeeping import is_bookkeeping
from permlearn.io._detect.candidates import find_candidates, header_positions, runs
from permlearn.io._detect.doubts import doubt_names, doubt_numbers, read_other_shape
from permlearn.io._detect.long.settle import LongSearch
from permlearn.io._detect.pairs import find_pairs
from permlearn.io._detect.plausible import (
    are_measurements,
    refuse_numbered_headers,
    refuse_rankings_in_columns,
)
from permlearn.io._detect.positions import are_plainly_orders, gather_positions
from permlearn.io._detect.ranks import NEARLY_ALL, rank_evidence
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.transposed import find_transposed
from permlearn.io._detect.weights import is_weight
from permlearn.io._options import Options
from permlearn.io._table.cells import lone_number
from permlearn.io._table.columns import Column, Table, name_list, position_matrix, without

_SEVERAL = "Several sets of columns could be the rankings."
_OF_LONG_TABLES = ("item_column", "value_column", "status_column", "entry_features")


def choose(table: Table, options: Options) -> Reading:
    """The layouts are tried in order of how plainly a table can mark them."""
    if options.transpose:
        return find_transposed(table, options)
    may_be_long = options.layout in (None, "long") and options.ranking is None
    if options.layout not in (None, "long"):
        options.refuse(f"The layout is {options.layout!r} and not 'long'", *_OF_LONG_TABLES)
    search = LongSearch(table, options)
    is_asked = options.layout == "long" or any(getattr(options, name) for name in _OF_LONG_TABLES)
    if is_asked or (may_be_long and search.is_told):
        options.refuse("The layout is 'long'", "result", "wins")
        return search.settle()
    named = None if options.ranking is None else table.select(options.ranking, "ranking")
    if table.ranking and not named and options.layout in (None, table.layout):
        return Reading(table.ranking, table.layout or "")
    picked = _find_picks(table, options, named)
    if picked and not picked.doubt:
        return picked
    if may_be_long and (long := search.find_marked()):
        return long
    try:
        chosen = _find_in_rows(table, options, named, search)
    except ValueError:
        if not picked:
            raise
        chosen = picked
    # A doubt stands unless the rankings are plainly somewhere else.
    if picked and picked.doubt:
        overlaps = not set(picked.columns).isdisjoint(chosen.columns)
        if options.layout or overlaps or not chosen.is_strong or chosen.layout == "long":
            raise picked.doubt
    return chosen


def _find_picks(table: Table, options: Options, named: list[Column] | None) -> Reading | None:
    """The layouts in which some columns name items, and others pick among them."""
    layout = options.layout
    if layout not in (None, "pairs", "best_worst"):
        options.refuse(f"The layout is {layout!r}", "result", "wins")
        return None
    is_told = layout or named or options.result or options.wins
    if not is_told and any(not column.holds_numbers for column in table.matches("ranking")):
        return None
    columns = [c for c in table.columns if not (c.heading.is_bookkeeping or c.is_nested)]
    is_pairs = layout == "pairs" or options.wins
    if not is_pairs and (found := find_best_worst(table, options, columns, named)):
        return found
    return None if layout == "best_worst" else find_pairs(table, options, columns, named)


def _find_in_rows(
    table: Table, options: Options, named: list[Column] | None, search: LongSearch
) -> Reading:
    """The layouts in which some columns of a row hold its whole ranking."""
    is_maxdiff = options.layout == "best_worst"
    layout = "ranks" if is_maxdiff else options.layout
    if named:
        chosen = Reading(named, layout or _infer_layout(table, named))
    else:
        chosen = _search(table, layout, options, search)
    if chosen.layout == "long" or chosen.is_transposed or chosen.screens:
        return chosen
    if (chosen.layout == "text") != (len(chosen.columns) == 1):
        fault = f" does not fit {name_list(chosen.columns)}."
        raise InputError(option("layout", chosen.layout) + fault, "Only 'text' takes one column.")
    if chosen.layout == "ranks" and options.layout != "ranks":
        chosen = as_maxdiff(table, chosen, is_maxdiff)
    if layout is None and chosen.layout == "ranks":
        refuse_numbered_headers(chosen.columns)
    if layout is None and chosen.layout == "orders" and are_measurements(table, chosen.columns):
        raise doubt_numbers(table, chosen.columns)
    return chosen


def _infer_layout(table: Table, columns: list[Column]) -> str:
    n_numeric = sum(own.holds_numbers for own in columns)
    if len(columns) == n_numeric == 1:
        way_out = advice("Name a column for each item in `ranking=`, or use `layout='long'`.")
        raise InputError(f"{name_list(columns)} holds single numbers, not rankings.", way_out)
    if not header_positions(columns) and rank_evidence(position_matrix(columns)).is_ranks:
        return "ranks"
    if header_positions(columns) or n_numeric <= len(columns) / 2:
        return "orders" if len(columns) > 1 else "text"
    raise doubt_numbers(table, columns)


def _search(table: Table, layout: str | None, options: Options, search: LongSearch) -> Reading:
    reserved = _reserved(table, options)
    # Free-text and weight columns may sit inside a block without breaking it.
    present = [c for c in without(table.columns, *reserved) if not c.heading.is_bookkeeping]
    free = {column for column in present if not is_bookkeeping(column)}
    _refuse_items_named_otherwise(present, free)
    columns = [column for column in present if not is_weight(column)]
    free &= set(columns)
    found = _find_likeliest(columns, free, layout)
    if options.layout in (None, "best_worst") and (
        pooled := pool_maxdiff(table, found, bool(layout))
    ):
        return pooled
    if not layout and found and all(own.layout == "ranks" for own in found):
        for block in runs(columns, lambda column: column in free and column.holds_numbers):
            if not set(block).isdisjoint(found[0].columns):
                refuse_rankings_in_columns(table, block)
    if not layout and all(map(_could_be_chance, found)):
        blocks = numeric_blocks(columns, free)
        if long := search.find_any()[0] if found else None:
            return long
        if not found or (blocks and not found[0].is_strong and found[0].layout == "text"):
            return read_other_shape(table, options, search, blocks)
    if len(found) > 1:
        raise InputError(_SEVERAL, _choices(found))
    if layout and (not found or found[0].rival):
        return _take_layout(table, layout, columns, free)
    [chosen] = found
    if chosen.rival:
        extra = name_list(without(chosen.rival, *chosen.columns))
        fault = f"{extra} could be items or ordinary columns."
        raise InputError(fault, _choices([chosen, Reading(chosen.rival, "ranks")]))
    if chosen.layout == "orders":
        chosen = chosen._replace(columns=gather_positions(table, chosen.columns, reserved))
        if not (layout or are_plainly_orders(chosen.columns)):
            raise doubt_names(table, chosen.columns, search)
    if not (layout or chosen.is_strong) and chosen.layout == "text" and len(table) > 2:
        doubt = "never change their order, so they may be ticked boxes rather than rankings"
        table.note(f"The lists in {name_list(chosen.columns)} {doubt}.")
    return chosen


def _reserved(table: Table, options: Options) -> list[Column]:
    """The columns to which an option gives another role."""
    reserved = table.find_all(options.features, option("features"))
    if options.weights is not None:
        reserved.append(table.find(options.weights, option("weights")))
    for role in ("id_column", "groups", "time"):
        names = getattr(options, role)
        if names and names is not True:
            reserved += table.select(names, role)
    return reserved


def _find_likeliest(columns: list[Column], free: set[Column], layout: str | None) -> list[Reading]:
    found = [] if layout == "scores" else find_candidates(columns, free)
    if layout:
        same = [own for own in found if own.layout == layout]
        numeric = [own for own in found if layout != "text" and all(map(_is_numbered, own.columns))]
        found = same or [own._replace(layout=layout) for own in numeric]
    strong = [own for own in found if own.is_strong]
    return [own for own in strong if not own.columns[0].is_nested] or strong or found


def _could_be_chance(found: Reading) -> bool:
    """In a long table, two columns that count the seeds and the folds may pass for ranks."""
    is_pair = found.layout == "ranks" and len(found.columns) == 2
    return is_pair or not found.is_strong or found.columns[0].is_nested


def _is_numbered(column: Column) -> bool:
    return column.holds_numbers or all(map(lone_number, column.examples))


def _refuse_items_named_otherwise(columns: list[Column], free: set[Column]) -> None:
    """People also rank things called Weight or Duration. If one completes a ranking, ask."""
    named = [c for c in columns if (is_weight(c) or c not in free) and c.holds_numbers]
    doubtful = [c for c in named if (position_matrix([c]) <= len(columns)).mean() >= NEARLY_ALL]
    for found in find_candidates(columns, free | set(doubtful)) if doubtful else ():
        inside = [column for column in found.columns if column in doubtful]
        if not inside or found.layout != "ranks":
            continue
        rest = without(found.columns, *doubtful)
        fit_without = rank_evidence(position_matrix(rest)).perfect if rest else 0
        if rank_evidence(position_matrix(found.columns)).perfect >= NEARLY_ALL > fit_without:
            fault = f"{name_list(inside)} is named like a weight or an id, but holds positions."
            way_out = found.describe() + advice("; if not, name the items in `ranking=`.")
            raise InputError(fault, "If it is an item, give " + way_out)


def _find_flags(numeric: set[Column]) -> set[Column]:
    """A 0/1 column is no item, unless it completes a block of positions counted from 0."""
    flags = {column for column in numeric if column.is_flag}
    is_mixed = 0 < len(flags) < len(numeric) - 1
    if is_mixed and not rank_evidence(position_matrix([*numeric]) + 1).is_ranks:
        return flags
    return set()


def numeric_blocks(
    columns: list[Column], free: set[Column], with_flags: bool = False
) -> list[list[Column]]:
    """The runs of columns that could each be an item."""
    numeric = {c for c in free if c.holds_numbers and not _describes_row(c)}
    if not with_flags:
        numeric -= _find_flags(numeric)
    blocks = list(runs(columns, numeric.__contains__))
    return [block for block in blocks if not block[0].is_nested] or blocks


def _describes_row(column: Column) -> bool:
    return bool(words.names_summary(column.words) or column.words in ("seed", "fold", "rep"))


def _take_layout(table: Table, layout: str, columns: list[Column], free: set[Column]) -> Reading:
    """Nothing was recognised, so take the user's word for the layout."""
    texts = [column for column in columns if column in free and not column.holds_numbers]
    if layout == "text":
        blocks = [[column] for column in texts or [c for c in columns if c in free]]
    elif layout == "orders" and len(texts) > 1:
        blocks = list(runs(columns, set(texts).__contains__))
    else:
        blocks = numeric_blocks(columns, free)
    if len(blocks) > 1:
        raise InputError(_SEVERAL, _choices([Reading(block, layout) for block in blocks]))
    if not blocks:
        fault = f"None of the columns {name_list(table.columns)} fit "
        raise InputError(fault + option("layout", layout) + ".", advice("Name them in `ranking=`."))
    passed_over = [c for c in without(columns, *blocks[0]) if c in free and c.holds_numbers]
    if passed_over and blocks[0][0].holds_numbers:
        note = f"Not taken as items: {name_list(passed_over)}."
        table.note(note, advice("`ranking=` picks the columns."))
    return Reading(blocks[0], layout)


def _choices(readings: Sequence[Reading]) -> str:
    return "Choose one: " + joined("; ", [reading.describe() for reading in readings[:12]]) + "."
