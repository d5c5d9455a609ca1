"""Find the groups of columns that could hold the rankings."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.io._blocks import NEARLY_ALL, find_blocks, weigh
from permlearn.io._cells import fold, is_date, worded_position
from permlearn.io._headers import list_items
from permlearn.io._roles import plain_words
from permlearn.io._sheet import Column, name_list


class Candidate(NamedTuple):
    columns: list[Column]
    layout: str
    is_strong: bool = True
    rival: list[Column] | None = None

    def describe(self) -> str:
        first, last = self.columns[0], self.columns[-1]
        if first.heading.question and first.heading.question == last.heading.question:
            labels = ", ".join(column.heading.label for column in self.columns[:3])
            return (
                f"ranking={first.heading.question!r} ({len(self.columns)} columns: {labels}, ...)"
            )
        name = first.name if first is last else f"{first.name}..{last.name}"
        return f"ranking={name!r} ({self.layout})"


def header_position(column: Column) -> int | None:
    """The position that a header names, as ``1st``, ``Rank 1`` and ``Q1[1]`` do."""
    label = column.heading.label
    if column.name.endswith("]") and re.fullmatch(r"[0-9]{1,7}", label):
        return int(label)
    return worded_position(label)


def header_positions(columns: Sequence[Column]) -> list[int] | None:
    """The positions that all the headers name. In ``Year [2019]``, the number is an item."""
    named = [place for place in map(header_position, columns) if place is not None]
    positions = [place + (0 in named) for place in named]
    is_bare = all(column.heading.label.isdigit() for column in columns)
    if len(named) < len(columns) or (is_bare and sorted(positions) != [*range(1, len(named) + 1)]):
        return None
    return positions


def position_matrix(columns: Sequence[Column]) -> Array:
    return np.column_stack([column.sample.positions.values for column in columns])


def holds_numbers(column: Column) -> bool:
    """Mostly positions or numbers; a few stray cells are errors, not a reason to skip it."""
    values, stray = column.sample.positions
    return stray.sum() <= (~np.isnan(values)).sum()


def runs(columns: Sequence[Column], key: Callable[[Column], Any]) -> Iterator[list[Column]]:
    """The runs of two or more adjacent columns that share a key which is not false."""
    for value, group in groupby(columns, key):
        if value and len(run := list(group)) > 1:
            yield run


def find_candidates(columns: Sequence[Column], free: set[Column]) -> list[Candidate]:
    """``columns`` gives the adjacency; only the ``free`` ones can take part."""
    free = set(free)
    found: list[Candidate] = []

    def claim(candidates: Iterator[Candidate]) -> None:
        for candidate in list(candidates):
            found.append(candidate)
            free.difference_update(candidate.columns if candidate.is_strong else ())

    claim(_position_headers(columns, free))
    claim(c for column in columns if column in free for c in _list_column(column))
    claim(_rank_blocks(columns, free))
    claim(_name_blocks(columns, free))
    return sorted(found, key=lambda candidate: columns.index(candidate.columns[0]))


def _position_headers(columns: Sequence[Column], free: set[Column]) -> Iterator[Candidate]:
    def key(column: Column) -> tuple[str] | None:
        if column not in free or header_position(column) is None:
            return None
        texts = [] if column.is_numeric else [text for text in column.sample.texts if text]
        is_item = texts and all(map(worded_position, texts))  # Then the header is an item's name.
        return None if is_item else (column.heading.question,)

    for run in runs(columns, key):
        if header_positions(run):
            yield Candidate(run, "orders")


def _list_column(column: Column) -> Iterator[Candidate]:
    is_named = fold(column.name) in ("ranking", "rankings")
    if column.is_numeric:
        return
    sample = column.sample
    cells = [text for text in sample.texts if text]
    if not cells or (holds_numbers(column) and not is_named) or is_date(cells[0]):
        return
    arrows = [cell for cell in cells if re.search(r"[^\s>]\s*>\s*[^\s>=]", cell)]
    lists = [items for items in map(list_items, cells) if len(items) > 1]
    if len(arrows) >= 0.2 * len(cells) or (is_named and lists):
        yield Candidate([column], "text")
    elif len(lists) >= 0.5 * len(cells) or is_named:
        pairs = {pair for items in lists[:100] for pair in combinations(items[:30], 2)}
        is_shuffled = any((b, a) in pairs for a, b in pairs if a != b)
        mentions = [item for items in lists for item in items]
        if is_named or len(lists) == 1 or len(set(mentions)) <= 0.7 * len(mentions):
            yield Candidate([column], "text", is_shuffled)


def _rank_blocks(columns: Sequence[Column], free: set[Column]) -> Iterator[Candidate]:
    def eligible(width: int) -> Callable[[Column], Any]:
        return lambda c: c in free and _could_be_item(c, width) and (c.heading.question,)

    for wide in runs(columns, eligible(len(columns))):
        for run in runs(wide, eligible(len(wide))):
            values = position_matrix(run)
            if run[0].heading.question:  # The file says where the block ends.
                if weigh(values).is_ranks:
                    yield Candidate(run, "ranks")
                continue
            for block in find_blocks(values):
                rival = run[slice(*block.rival)] if block.rival else None
                yield Candidate(run[block.start : block.stop], "ranks", rival=rival)


def _could_be_item(column: Column, width: int) -> bool:
    values = column.sample.positions.values
    values = values[~np.isnan(values)]
    if len(values) == 0:
        is_remark = re.search(r"comment|note|remark|feedback", plain_words(column.name))
        return holds_numbers(column) and not is_remark
    fitting = (values >= 1) & (values <= width) & (2 * values == np.rint(2 * values))
    return holds_numbers(column) and fitting.mean() >= 0.5 and not is_flag(column)


def is_flag(column: Column) -> bool:
    values = column.sample.positions.values
    return bool((values == 0).any() and np.isin(values[~np.isnan(values)], (0, 1)).all())


def _name_blocks(columns: Sequence[Column], free: set[Column]) -> Iterator[Candidate]:
    """Adjacent columns that draw on the same names, with no name twice in a row."""
    for run in runs(
        columns, lambda c: c in free and not holds_numbers(c) and (c.heading.question,)
    ):
        names = [{fold(text) for text in column.sample.texts if text} for column in run]
        linked = {
            column: any(len(own & other) > 0.2 * len(own) for other in names if other is not own)
            for column, own in zip(run, names, strict=True)
        }
        for block in runs(run, linked.__getitem__):
            rows = zip(*(column.sample.texts for column in block), strict=True)
            listed = [[fold(text) for text in row if text] for row in rows]
            clean = sum(len(set(row)) == len(row) for row in listed) / len(listed)
            if clean >= 0.5 and (len(block) > 2 or clean >= NEARLY_ALL):
                yield Candidate(block, "orders", clean >= NEARLY_ALL and len(block) > 2)


def says_nothing(columns: Sequence[Column]) -> bool:
    """Whether the headers, like ``1, 2, 3`` or ``V1..V5``, could be items or positions."""
    pattern = r"(?:v|x|c|r|p|col|column|var|field|unnamed|q ?\d+)? ?(\d{1,7})"
    found = [re.fullmatch(pattern, plain_words(column.heading.label)) for column in columns]
    numbers = [int(match[1]) for match in found if match]
    consecutive = numbers == list(
        range(min(numbers, default=0), min(numbers, default=0) + len(columns))
    )
    return consecutive and (
        numbers[0] <= 1 or not columns[0].heading.label.isdigit() or numbers[-1] < 2 * len(columns)
    )


def list_candidates(candidates: Sequence[Candidate]) -> str:
    return "; ".join(candidate.describe() for candidate in candidates[:12])


def rival_message(candidate: Candidate) -> str:
    rival = candidate.rival or []
    extra = [column for column in rival if column not in candidate.columns]
    return (
        f"{name_list(extra)} could be items or ordinary columns. Choose with "
        f"{list_candidates([candidate, Candidate(rival, 'ranks')])}."
    )
