"""PrefLib's ordinal formats, in the current and the legacy form."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.limits import MAX_ITEMS, check_array_size, check_item_count
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._table.cells import tidy
from permlearn.rankings import RankingData, SparseRankings, SparseTable, name_array

SUFFIXES = (".soc", ".soi", ".toc", ".toi")

_ID = r"\s*[0-9]{1,18}\s*"
_ENTRY = re.compile(rf"(?:({_ID})|\s*\{{((?:{_ID},)*(?:{_ID})?)\s*\}}\s*|\s*)(?:,|$)")
_Line = tuple[int, str]
_HEADER = re.compile(r"^#\s*(?:NUMBER ALTERNATIVES|ALTERNATIVE NAME \d+)\s*:", re.M)


class Vote(NamedTuple):
    line: int
    weight: float
    entries: Iterable[tuple[int, int, int]]  #: each item's level, its id and its column in the line


def is_preflib(text: str, suffix: str) -> bool:
    return suffix in SUFFIXES or bool(_HEADER.search(text[:5000]))


def read(text: str, notes: list[str]) -> RankingData:
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if not lines:
        raise InputError("The file is empty.", "It needs a header and a line for each order.")
    is_current = lines[0][1].startswith("#")
    names, votes, claimed = _current_header(lines) if is_current else _legacy_header(lines)
    data = count_votes(names, (_vote(*line, is_current) for line in votes), "preflib", notes)
    if claimed not in (None, total := data.weights.sum()):
        note = f"The header counts {claimed:,} voters, but the orders sum to {total:,.0f}."
        return data._with(data.sparse, note)
    return data


def _vote(number: int, line: str, is_current: bool) -> Vote:
    count, mark, order = line.partition(":" if is_current else ",")
    if not re.fullmatch(_ID, count) or (is_current and not mark):
        raise _fault(number, 1, f"expected a count of voters, got {line[:30]!r}.")
    return Vote(number, int(count), _parse_order(order, number, len(count) + 2))


def count_votes(
    names: dict[int, str], votes: Iterable[Vote], layout: str, notes: list[str]
) -> RankingData:
    """Gather orders of the ids that ``names`` declares."""
    column = {item: number for number, item in enumerate(names)}
    weights = []
    lengths = []
    items = []
    levels = []
    for line, weight, entries in votes:
        seen = set()
        for level, item, at in entries:
            if item not in column:
                raise _fault(line, at, f"item {item} is undeclared.", "Correct the line.")
            if item in seen:
                raise _fault(line, at, f"item {item} ({names[item]!r}) is in the order twice.")
            seen.add(item)
            items.append(column[item])
            levels.append(level)
        weights.append(weight)
        lengths.append(len(seen))
    if not weights or not names:
        raise InputError("The file has a header but no orders.", "Add a line for each.")
    rows = np.arange(len(weights)).repeat(lengths)
    labels = _distinct(names, notes)
    table = SparseTable.from_entries(
        rows, np.array(items, int), np.array(levels), len(weights), name_array(labels, len(names))
    )
    nothing = pd.DataFrame(index=range(len(table)))
    counts = np.array(weights, float)
    return RankingData(
        SparseRankings(table),
        nothing,
        counts,
        nothing.copy(),
        layout,
        (),
        (*notes,),
        unranked="last" if layout == "blt" else None,
    )


def _fault(line: int, column: int, fault: str, advice: str = "") -> InputError:
    return InputError(f"Line {line}, column {column}: {fault}", advice)


def _parse_order(order: str, line: int, offset: int) -> Iterator[tuple[int, int, int]]:
    at = level = 0
    while at < len(order):
        if not (found := _ENTRY.match(order, at)):
            raise _fault(line, offset + at, f"expected an id or a tie, got {order[at:][:20]!r}.")
        level += 1
        for item in (found[1] or found[2] or "").replace(",", " ").split():
            yield level, int(item), offset + at
        at = found.end()


def _check_count(line: _Line, count: str) -> int:
    if not re.fullmatch(_ID, count):
        raise InputError(f"Line {line[0]} should give the number of items, not {count[:30]!r}.")
    check_item_count(int(count), MAX_ITEMS, f"Line {line[0]}: a file", "Correct the header.")
    return int(count)


def _declare(declarations: list[tuple[int, str, str]], votes: list[_Line]) -> dict[int, str]:
    """The name of each id, from (line, id, name)."""
    for number, item, _ in declarations:
        if not re.fullmatch(_ID, item):
            raise InputError(f"Line {number} should declare an id and its name, not {item[:30]!r}.")
    names = {int(item): tidy(name) or item.strip() for _, item, name in declarations}
    if len(names) < len(declarations):
        ids = pd.Index([int(item) for _, item, _ in declarations])
        number, item, _ = declarations[ids.duplicated().argmax()]
        uses = ((at, int(n)) for at, line in votes for n in re.findall("[0-9]{1,18}", line)[1:])
        lost = (f", and line {at} uses the undeclared id {n}" for at, n in uses if n not in names)
        fault = f"Line {number} declares id {int(item)} again{next(lost, '')}."
        raise InputError(fault, "Give each item its own id.")
    return names


def _current_header(lines: list[_Line]) -> tuple[dict[int, str], list[_Line], int | None]:
    declarations = []
    n_items = 0
    claimed = None
    votes = [line for line in lines if not line[1].startswith("#")]
    for line in [line for line in lines if line[1].startswith("#")]:
        key, _, value = line[1][1:].partition(":")
        if (key := " ".join(key.upper().split())).startswith("ALTERNATIVE NAME "):
            declarations.append((line[0], key.removeprefix("ALTERNATIVE NAME "), value))
        elif key == "NUMBER ALTERNATIVES":
            n_items = _check_count(line, value)
        elif key == "NUMBER VOTERS" and re.fullmatch(_ID, value):
            claimed = int(value)
        elif key == "DATA TYPE" and value.strip().lower() in ("cat", "wmd"):
            raise InputError(f"Line {line[0]}:{value} data are not orders.", "Use a .toi file.")
    names = _declare(declarations, votes)
    if not names:
        check_array_size((n_items,), "A list of names", "Correct the header.", itemsize=256)
    return names or {item: str(item) for item in range(1, n_items + 1)}, votes, claimed


def _legacy_header(lines: list[_Line]) -> tuple[dict[int, str], list[_Line], int | None]:
    n_items = _check_count(lines[0], lines[0][1].rstrip(","))
    votes = lines[n_items + 2 :]
    names = _declare([(n, *line.partition(",")[::2]) for n, line in lines[1 : n_items + 1]], votes)
    number, totals = lines[min(n_items + 1, len(lines) - 1)]
    if len(lines) < n_items + 2 or not re.fullmatch(rf"{_ID},{_ID},{_ID},*", totals):
        fault = f"should be 'voters,sum,unique' after {n_items} items, and is {totals[:30]!r}"
        raise InputError(f"Line {number} {fault}.", f"Check the item count on line {lines[0][0]}.")
    return names, votes, int(totals.split(",")[1])


def _distinct(names: dict[int, str], notes: list[str]) -> list[str]:
    if shared := {name for name, count in Counter(names.values()).items() if count > 1}:
        notes.append(f"Several items are named {listing(sorted(shared))}, so their ids were added.")
    return [f"{name} ({item})" if name in shared else name for item, name in names.items()]
