"""Find the groups of columns that could hold the rankings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, groupby
from typing import Any

import numpy as np

from permlearn.io._detect.ranks import NEARLY_ALL, find_blocks, rank_evidence
from permlearn.io._detect.reading import Reading
from permlearn.io._table.cells import (
    fold,
    is_ballot_mark,
    is_date,
    list_items,
    mentioned_position,
    without_positions,
    worded_position,
)
from permlearn.io._table.columns import Column, position_matrix

_ARROW = re.compile(r"[^\s>]\s*>\s*[^\s>=]")
# A tag, a remark in brackets and an amount such as $20,000 hold marks that part no items.
_NO_LIST = re.compile(
    r"<[^<>]*>|(?<=\w) ?\([^()]*\)|[$€£¥][0-9,]+|\b[0-9]{1,3}(,(000|999|500|499|001))+\b"
)


def header_position(column: Column) -> int | None:
    """The position that a header names, as ``1st``, ``Rank 1`` and ``Q1[1]`` do."""
    label = column.heading.label
    if column.heading.is_item and column.holds_numbers:
        return None
    if column.name.endswith("]") and re.fullmatch(r"[0-9]{1,7}", label):
        # LimeSurvey's code has no space. In "Designs [1]" over numbers, 1 may be an item.
        return None if " [" in column.name and column.holds_numbers else int(label)
    return worded_position(label)


def header_positions(columns: Sequence[Column]) -> list[int] | None:
    """The positions that all the headers name. In ``Year [2019]``, the number is an item."""
    named = [place for place in map(header_position, columns) if place is not None]
    positions = [place + (0 in named) for place in named]
    is_bare = all(column.heading.label.isdigit() for column in columns)
    has_gaps = is_bare and sorted(positions) != [*range(1, len(named) + 1)]
    return None if len(named) < len(columns) or has_gaps else positions


def runs(columns: Sequence[Column], holds: Callable[[Column], Any]) -> Iterator[list[Column]]:
    """The runs of two or more adjacent columns of one question, for which ``holds`` is true."""
    groups = groupby(columns, lambda column: (bool(holds(column)), column.heading.question))
    return (run for (is_in, _), group in groups if is_in and len(run := list(group)) > 1)


def find_candidates(columns: Sequence[Column], free: set[Column]) -> list[Reading]:
    """``columns`` gives the adjacency; only the ``free`` ones can take part."""
    found: list[Reading] = []
    for finder in (_position_headers, _contests, _list_columns, _rank_blocks, name_blocks):
        found += finder(columns, free)
        free = free.difference(*(candidate.columns for candidate in found if candidate.is_strong))
    place = {column: at for at, column in enumerate(columns)}
    return sorted(found, key=lambda candidate: place[candidate.columns[0]])


def _position_headers(columns: Sequence[Column], free: set[Column]) -> Iterator[Reading]:
    def is_position(column: Column) -> bool:
        # Over cells such as "2nd", the header is an item's name.
        cells = [] if column.is_numeric or header_position(column) is None else column.examples
        is_item = cells and all(map(worded_position, cells))
        return column in free and header_position(column) is not None and not is_item

    return (Reading(run, "orders") for run in runs(columns, is_position) if header_positions(run))


def _contests(columns: Sequence[Column], free: set[Column]) -> Iterator[Reading]:
    """Names under headers such as ``Mayor Choice 1 (12)``, which differ only in their numbers."""

    def contest(column: Column) -> str | None:
        is_choice = column in free and mentioned_position(column.name)
        return without_positions(column.name) if is_choice else None

    for name, group in groupby(columns, contest):
        run = list(group)
        positions = [] if name is None else sorted(mentioned_position(c.name) or 0 for c in run)
        is_whole = positions == [*range(1, len(run) + 1)]
        if is_whole and not _holds_places(run) and share_names(run):
            yield Reading(run, "orders")


def _holds_places(columns: list[Column]) -> bool:
    """Whether numbers could be positions or scores, and so need not be codes of candidates."""
    if not columns[0].holds_numbers:
        return False
    has_marks = any(is_ballot_mark(fold(text)) for column in columns for text in column.examples)
    numbers = np.concatenate([column.example_numbers for column in columns])
    are_codes = (numbers > 100).all() and len(np.unique(numbers)) <= len(numbers) / 2
    return not (has_marks or are_codes)


def share_names(columns: Sequence[Column]) -> bool:
    """Whether the first column holds many of the names that the others do."""
    first, *others = ({*map(fold, column.examples)} for column in columns)
    return len(first & set().union(*others)) > 0.2 * len(first)


def _list_columns(columns: Sequence[Column], free: set[Column]) -> Iterator[Reading]:
    for column in columns:
        if column not in free or column.is_numeric or not column.examples:
            continue
        is_named = fold(column.name) in ("ranking", "rankings")
        if (column.holds_numbers and not is_named) or is_date(column.examples[0]):
            continue
        cells = column.examples if is_named else [_NO_LIST.sub("", c) for c in column.examples]
        lists = [items for items in map(list_items, cells) if len(items) > 1]
        mentions = [item for items in lists for item in items]
        n_items = len(set(mentions))
        n_arrows = sum(bool(_ARROW.search(cell)) for cell in cells)
        has_arrows = n_arrows >= 0.2 * len(cells) and not _are_thresholds(lists)
        # Where no name ever recurs, a mark in a few cells is part of their text.
        is_usual = n_items < len(mentions) or n_arrows == len(cells)
        items_recur = len(lists) == 1 or n_items <= 0.7 * len(mentions)
        if (has_arrows and is_usual) or (is_named and lists):
            yield Reading([column], "text")
        elif is_named or (len(lists) >= 0.5 * len(cells) and items_recur):
            pairs = {pair for items in lists[:100] for pair in combinations(items[:30], 2)}
            order_varies = any((b, a) in pairs for a, b in pairs if a != b)
            yield Reading([column], "text", is_strong=order_varies)


def _are_thresholds(lists: list[list[str]]) -> bool:
    """``Age > 65`` puts no item ahead of another."""
    return all(len(own) == 2 and own[1][:1].isdigit() and own[0][:1].isalpha() for own in lists)


def _rank_blocks(columns: Sequence[Column], free: set[Column]) -> Iterator[Reading]:
    def eligible(width: int) -> Callable[[Column], Any]:
        return lambda c: c in free and _could_be_item(c, width)

    for wide in runs(columns, eligible(len(columns))):
        for run in runs(wide, eligible(len(wide))):
            values = position_matrix(run)
            if not run[0].heading.question:
                for block, rival in find_blocks(values):
                    yield Reading(run[block], "ranks", rival=rival and run[rival])
            elif rank_evidence(values).is_ranks:  # The file says where the block ends.
                yield Reading(run, "ranks")


def _could_be_item(column: Column, width: int) -> bool:
    if len(values := column.example_numbers) == 0:
        is_remark = re.search(r"comment|note|remark|feedback", column.words)
        return column.holds_numbers and not is_remark
    fitting = (values >= 1) & (values <= width) & (2 * values == np.rint(2 * values))
    return column.holds_numbers and fitting.mean() >= 0.5 and not column.is_flag


def name_blocks(columns: Sequence[Column], free: set[Column]) -> Iterator[Reading]:
    """Adjacent columns that draw on the same names, with no name twice in a row."""
    for run in runs(columns, lambda column: column in free and not column.holds_numbers):
        names = [set(map(fold, column.examples)) for column in run]
        n_columns = Counter(chain(*names))
        linked = {
            column: sum(n_columns[name] > 1 for name in own) > 0.2 * len(own)
            for column, own in zip(run, names, strict=True)
        }
        for block in runs(run, linked.__getitem__):
            rows = zip(*(column.sample.texts for column in block), strict=True)
            listed = [[fold(text) for text in row if text] for row in rows]
            clean = sum(len(set(row)) == len(row) for row in listed) / len(listed)
            if clean >= 0.5 and (len(block) > 2 or clean >= NEARLY_ALL):
                yield Reading(block, "orders", is_strong=clean >= NEARLY_ALL and len(block) > 2)
