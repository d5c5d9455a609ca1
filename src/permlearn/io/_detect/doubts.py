"""When no row plainly holds a ranking: read what the headers mark, or offer what would fit."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import Any

import numpy as np

from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, advice, ask
from permlearn.io._detect import words
from permlearn.io._detect.candidates import share_names
from permlearn.io._detect.directions import are_durations, find_metrics, propose_directions
from permlearn.io._detect.long.offers import ask_long
from permlearn.io._detect.long.settle import LongSearch
from permlearn.io._detect.plausible import refuse_unread_forms, row_labels
from permlearn.io._detect.ranks import classify_rows
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.transposed import find_marked_benchmark, offer_transposed
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, says_absent, says_failed
from permlearn.io._table.columns import Column, Numbers, Table, name_list
from permlearn.io._table.picks import item_keys

_MOST_NAME_COLUMNS = 30
_PICK_COLUMNS = advice("`ranking=` picks other columns.")


def read_other_shape(
    table: Table, options: Options, search: LongSearch, blocks: list[list[Column]]
) -> Reading:
    """A long table, a benchmark or a block of scores. ``blocks`` are the runs of numbers."""
    long, long_offers, is_likely_long = search.find_any()
    widest = max(blocks, key=len, default=[])
    if (
        reading := long
        or find_marked_benchmark(table, options)
        or _find_marked_scores(table, blocks)
    ):
        return reading
    if doubt := _doubt_picks(table):
        raise doubt
    if is_likely_long:
        offers = _offer_wide(table, widest, is_named=False)[:1] if len(widest) > 2 else []
        raise ask_long(long_offers + offers)
    refuse_unread_forms(table, widest)
    if doubt := _doubt_lists(table):
        raise doubt
    if widest:
        families = _find_families(blocks)
        columns = families[0] if families else without_counts(widest)
        is_all = blocks == [columns]
        raise doubt_numbers(table, columns, is_named=is_all, more=long_offers[:3])
    if long_offers:
        raise ask_long(long_offers)
    transposed, is_likely = offer_transposed(table)
    raise ask(
        f"No rankings were found among the columns {name_list(table.columns)}.",
        [transposed] if transposed and is_likely else [],
        advice("Name them with `ranking=`, and their form with `layout=`."),
    )


def doubt_names(table: Table, columns: list[Column], search: LongSearch) -> InputError:
    """The question about columns that share their names, under headers that name no position."""
    _, long_offers, is_likely_long = search.find_any()
    orders = Offer("If each row lists them best first", {"layout": "orders"})
    if is_likely_long:
        return ask_long(long_offers)
    return (
        _doubt_lists(table, orders)
        or _doubt_picks(table)
        or ask(
            f"The columns {name_list(columns)} share their names, but no header names a position.",
            [orders],
            advice("If other columns pick the winner, or the best and the worst, name those in ")
            + advice("`result=`."),
        )
    )


def doubt_numbers(
    table: Table, columns: list[Column], is_named: bool = True, more: Sequence[Offer] = ()
) -> InputError:
    """The question about a block of numbers. Unless ``is_named``, the offers must name it."""
    refuse_unread_forms(table, columns)
    for column in columns:
        _require_results(table, column)
    values = np.column_stack([column.results.values[:1000] for column in columns])
    rows = classify_rows(values)
    odd_row = int(np.argmin(rows["strict"] if rows["valid"].all() else rows["valid"]))
    shown = ", ".join(f"{value:g}" for value in values[odd_row, :8])
    fault = (
        f"The columns {name_list(columns, 5)} hold numbers that could be scores or ranks "
        f"({table.place(odd_row)} has {shown})."
    )
    offers = _offer_wide(table, columns, is_named)
    remarks: list[str] = [_PICK_COLUMNS]
    known = values[np.isfinite(values)]
    if not (known % 1).any() and (known >= 0).all():
        named = {key: value for key, value in offers[0].options.items() if key == "ranking"}
        offers.append(Offer("If they are positions, with 1 best", named | {"layout": "ranks"}))
        offers.append(Offer("If they are codes of items", named | {"layout": "orders"}))
        if (known == 0).any():
            remarks.insert(0, "If 0 means unranked, empty those cells.")
    transposed, is_likely = offer_transposed(table)
    if transposed and is_likely:
        offers = [transposed, *_offer_reverse(transposed), offers[0]]
    elif transposed:
        offers.append(transposed)
    return ask(fault, [*offers, *more], *remarks)


def without_counts(columns: list[Column]) -> list[Column]:
    """A data set's size may stand before the methods' scores: whole numbers, above them all."""
    n_whole = len(list(takewhile(lambda own: not (own.example_numbers % 1).any(), columns)))
    counts = [min(column.example_numbers, default=np.inf) for column in columns[:n_whole]]
    scores = [max(column.example_numbers, default=-np.inf) for column in columns[n_whole:]]
    are_counts = counts and len(scores) > 1 and min(counts) > max(scores)
    return columns[n_whole:] if are_counts else columns


def _offer_reverse(offer: Offer) -> list[Offer]:
    """For scores of which no header says which way is better."""
    if offer.options["layout"] != "scores" or {"higher_is_better", "minimize"} & {*offer.options}:
        return []
    return [Offer("For the lowest first", offer.options | {"higher_is_better": False})]


def _require_results(table: Table, column: Column) -> None:
    values, stray = column.results
    if stray.any():
        codes, texts = column.coded
        is_word = [bool(says_failed(text) or says_absent(text)) for text in map(fold, texts)]
        stray = stray & ~np.array(is_word)[codes]
    table.require_numbers(column, Numbers(values, stray), "a number or a position")


def _offer_wide(table: Table, columns: list[Column], is_named: bool) -> list[Offer]:
    """Each column as an item with its scores: in the likelier direction, and then in the other."""
    options: dict[str, Any] = {} if is_named else {"ranking": Reading(columns, "scores").span}
    options["layout"] = "scores"
    condition = f"To rank {name_list(columns, 3)} in each row"
    metrics = find_metrics([*filter(None, [row_labels(table)])])
    proposed = propose_directions(metrics.coded[1][:-1]) if metrics else {}
    highest = Offer(f"{condition}, highest first", options | proposed)
    lowest = Offer(f"{condition}, lowest first", options | {"higher_is_better": False})
    if are_durations(columns) or all(words.likely_direction(c.name) is False for c in columns):
        return [lowest, highest._replace(condition="For the highest first")]
    return [highest, lowest._replace(condition="For the lowest first")]


def _find_families(blocks: list[list[Column]]) -> list[list[Column]]:
    """Adjacent columns such as ``yield_a`` to ``yield_k``, that stand among other numbers.

    Those named for a measure come first, and then the last in the table.
    """
    runs = [list(run) for block in blocks for _, run in groupby(block, _stem)]
    families = [run for run in runs if len(run) > 1 and _stem(run[0])]
    if len(runs) == 1:
        return []
    measured = [run for run in families if words.likely_direction(_stem(run[0])) is not None]
    covers_all = (
        len(families) > 1 and len(runs) - len(families) <= 2 and _is_last(families[-1], blocks)
    )
    return measured[::-1] or (families[::-1] if covers_all else [])


def _is_last(columns: list[Column], blocks: list[list[Column]]) -> bool:
    return columns[-1] is blocks[-1][-1]


def _stem(column: Column) -> str:
    """What precedes the first underscore, point or colon."""
    found = re.match(r"([^\W_]+)[_.:]", column.name)
    return found[1] if found else ""


def _find_marked_scores(table: Table, blocks: list[list[Column]]) -> Reading | None:
    """Features, and after them one measure for each item, under headers such as ``runtime_a``."""
    families = _find_families(blocks)
    if len(families) != 1 or not _is_last(columns := families[0], blocks):
        return None
    stem = _stem(columns[0])
    direction = words.sure_direction(stem)
    are_numbered = all(column.name[len(stem) + 1 :].isdigit() for column in columns)
    n_features = sum(map(len, blocks)) - len(columns)
    if direction is None or are_numbered or min(len(columns), n_features) < 3:
        return None
    has_other_result = any(words.names_choices(column.words) for column in table.columns)
    if has_other_result or any(words.names_items(column.words) for column in table.columns):
        return None
    return Reading(columns, "scores", is_inferred=True, higher_is_better=direction)


def _doubt_lists(table: Table, *more: Offer) -> InputError | None:
    texts = [column for column in table.columns if not column.holds_numbers]
    are_lists = 1 < len(texts) < len(table) and all(c.cells.dropna().is_unique for c in texts)
    if not (are_lists and share_names(texts)):
        return None
    fault = f"The columns {name_list(texts)} share their names, and none repeats one."
    return ask(fault, [Offer("If each column is a list, best first", {"transpose": True}), *more])


def _doubt_picks(table: Table) -> InputError | None:
    """Columns of names, of which the last one or two nearly always repeat one of the others."""
    texts = [column for column in table.columns if column.examples and not column.holds_numbers]
    if not 3 <= len(texts) <= _MOST_NAME_COLUMNS:
        return None
    keys = {column: item_keys(column.sample) for column in texts}
    shown: list[Column] = []
    picks = []
    for column in texts:
        is_repeat = np.any([keys[column] == keys[other] for other in shown], axis=0)
        if np.mean(is_repeat) >= 0.6:
            picks.append(column)
        else:
            shown.append(column)
    shown = [column for column in shown if picks and share_names([column, *picks])]
    if (len(shown), len(picks)) != (2, 1) and not len(shown) > len(picks) == 2:
        return None
    names = [column.name for column in picks]
    options = {"ranking": [column.name for column in shown], "result": names}
    if len(picks) == 1:
        offers = [Offer("If it names the winner", options | {"result": names[0]})]
    else:
        offers = [
            Offer(f"If {names[0]!r} is the best and {names[1]!r} the worst", options),
            Offer("If it is the other way round", options | {"result": names[::-1]}),
        ]
    return ask(f"{name_list(picks)} seem to pick among {name_list(shown)}.", offers)
