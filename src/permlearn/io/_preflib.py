"""PrefLib's ordinal formats: reads the current and the legacy form, and writes the current one."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_ITEMS, check_array_size, check_item_count
from permlearn._runtime.options import listing
from permlearn.io._cells import tidy
from permlearn.io._data import RankingData
from permlearn.rankings import Rankings, check_rankings, group_rows, to_orders

SUFFIXES = (".soc", ".soi", ".toc", ".toi")

_ID = r"\s*[0-9]{1,18}\s*"
_ENTRY = re.compile(rf"(?:({_ID})|\s*\{{((?:{_ID},)*(?:{_ID})?)\s*\}}\s*|\s*)(?:,|$)")
_Line = tuple[int, str]


def is_preflib(text: str) -> bool:
    return bool(
        re.search(r"^#\s*(?:NUMBER ALTERNATIVES|ALTERNATIVE NAME \d+)\s*:", text[:5000], re.M)
    )


def read_preflib(text: str, notes: list[str]) -> RankingData:
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if not lines:
        raise ValueError("The file is empty. It needs a header and a line for each order.")
    is_current = lines[0][1].startswith("#")
    names, votes, claimed = _current_header(lines) if is_current else _legacy_header(lines)
    if not votes or not names:
        raise ValueError("The file has a header but no orders. Add a line such as '3: 1,2'.")
    check_array_size((len(votes), len(names)), "A table of ranks", "Split the file.")
    column = {item: number for number, item in enumerate(names)}
    ranks, weights = np.full((len(votes), len(names)), np.nan), np.empty(len(votes))
    for row, (number, line) in enumerate(votes):
        count, mark, order = line.partition(":" if is_current else ",")
        if not re.fullmatch(_ID, count) or (is_current and not mark):
            raise ValueError(
                f"Line {number}, column 1: expected a count of voters, got {line[:30]!r}."
            )
        weights[row], seen = int(count), {}
        for level, item, at in _parse_order(order, number, len(count) + 2):
            if item in seen or item not in column:
                fault = (
                    f"({names[item]!r}) is in the order twice" if item in seen else "is undeclared"
                )
                raise ValueError(
                    f"Line {number}, column {at}: item {item} {fault}. Correct the line."
                )
            seen[item] = level
        ranks[row, [column[item] for item in seen]] = list(seen.values())
    if claimed not in (None, weights.sum()):
        notes.append(
            f"The header counts {claimed:,} voters, but the orders add up to {weights.sum():,.0f}."
        )
    frame = pd.DataFrame(check_rankings(ranks).to_ranks(), columns=_distinct(names, notes))
    nothing = pd.DataFrame(index=frame.index)
    return RankingData(frame, nothing, weights, nothing.copy(), "preflib", (), tuple(notes))


def _parse_order(order: str, line: int, offset: int) -> Iterator[tuple[int, int, int]]:
    """Each item's level, its id, and its column in the line."""
    at = level = 0
    while at < len(order):
        if not (found := _ENTRY.match(order, at)):
            raise ValueError(
                f"Line {line}, column {offset + at}: expected an id or a tie such as {{3,4}}, got "
                f"{order[at : at + 20]!r}."
            )
        level += 1
        for item in (found[1] or found[2] or "").replace(",", " ").split():
            yield level, int(item), offset + at
        at = found.end()


def _check_count(line: _Line, count: str) -> int:
    if not re.fullmatch(_ID, count):
        raise ValueError(f"Line {line[0]} should give the number of items, not {count[:30]!r}.")
    check_item_count(int(count), MAX_ITEMS, f"Line {line[0]}: a file", "Correct the header.")
    return int(count)


def _declare(declarations: list[tuple[int, str, str]], votes: list[_Line]) -> dict[int, str]:
    """The name of each id, from (line, id, name)."""
    for number, item, _ in declarations:
        if not re.fullmatch(_ID, item):
            raise ValueError(f"Line {number} should declare an id and its name, not {item[:30]!r}.")
    names = {int(item): tidy(name) or item.strip() for _, item, name in declarations}
    seen = set()
    for number, item, _ in declarations:
        if int(item) in seen:
            uses = (
                (at, used) for at, line in votes for used in re.findall("[0-9]{1,18}", line)[1:]
            )
            lost = (
                f", and line {at} uses the undeclared id {used}"
                for at, used in uses
                if int(used) not in names
            )
            raise ValueError(
                f"Line {number} declares id {int(item)} again{next(lost, '')}. Give each item its "
                "own id."
            )
        seen.add(int(item))
    return names


def _current_header(lines: list[_Line]) -> tuple[dict[int, str], list[_Line], int | None]:
    declarations = []
    votes = [line for line in lines if not line[1].startswith("#")]
    n_items, claimed = 0, None
    for line in lines:
        key, _, value = line[1].partition(":")
        key = " ".join(key[1:].upper().split()) if key.startswith("#") else ""
        if key.startswith("ALTERNATIVE NAME "):
            declarations.append((line[0], key.removeprefix("ALTERNATIVE NAME "), value))
        elif key == "NUMBER ALTERNATIVES":
            n_items = _check_count(line, value)
        elif key == "NUMBER VOTERS" and re.fullmatch(_ID, value):
            claimed = int(value)
        elif key == "DATA TYPE" and value.strip().lower() in ("cat", "wmd"):
            raise ValueError(
                f"Line {line[0]}: {value.strip()} data are not orders. Use {listing(SUFFIXES)}."
            )
    names = _declare(declarations, votes)
    if not names:
        check_array_size((len(votes) + 32, n_items), "A table of ranks", "Correct the header.")
    return names or {item: str(item) for item in range(1, n_items + 1)}, votes, claimed


def _legacy_header(lines: list[_Line]) -> tuple[dict[int, str], list[_Line], int | None]:
    n_items = _check_count(lines[0], lines[0][1].rstrip(","))
    votes = lines[n_items + 2 :]
    names = _declare([(n, *line.partition(",")[::2]) for n, line in lines[1 : n_items + 1]], votes)
    number, totals = lines[min(n_items + 1, len(lines) - 1)]
    if len(lines) < n_items + 2 or not re.fullmatch(rf"{_ID},{_ID},{_ID},*", totals):
        raise ValueError(
            f"Line {number} should be 'voters,sum,unique' after {n_items} items, and is "
            f"{totals[:30]!r}. Check the item count on line {lines[0][0]}."
        )
    return names, votes, int(totals.split(",")[1])


def _distinct(names: dict[int, str], notes: list[str]) -> list[str]:
    shared = {name for name, count in Counter(names.values()).items() if count > 1}
    if shared:
        notes.append(f"Several items are named {listing(sorted(shared))}, so their ids were added.")
    return [f"{name} ({item})" if name in shared else name for item, name in names.items()]


def merge_orders(table: Rankings, weights: Array) -> tuple[Rankings, Array]:
    """The format lists each order once."""
    first, group = group_rows(table.levels)
    return table[first], np.bincount(group, weights)


def check_holds(table: Rankings, weights: Array, suffix: str) -> None:
    for rows, letter, what in ((table.tied, "s", "a tie"), (table.gapped, "c", "a gap")):
        if rows.any() and letter in suffix:
            raise ValueError(f"{suffix} cannot hold {what}, as in row {rows.argmax()}. Use .toi.")
    if (fractional := weights % 1 > 0).any():
        row = int(fractional.argmax())
        raise ValueError(
            f"PrefLib counts are whole numbers, but row {row} weighs {weights[row]:g}. Use .csv."
        )


def format_preflib(table: Rankings, weights: Array, names: list[str], suffix: str) -> str:
    lines = [
        f"# DATA TYPE: {suffix[1:]}",
        f"# NUMBER ALTERNATIVES: {len(names)}",
        f"# NUMBER VOTERS: {weights.sum():.0f}",
        f"# NUMBER UNIQUE ORDERS: {len(table)}",
        *(f"# ALTERNATIVE NAME {item}: {name}" for item, name in enumerate(names, start=1)),
    ]
    orders = to_orders(Rankings.from_levels(table.levels), range(1, len(names) + 1))
    for weight, order in zip(weights, orders, strict=True):
        entries = (
            "{" + ",".join(map(str, sorted(e))) + "}" if isinstance(e, set) else str(e)
            for e in order
        )
        lines.append(f"{weight:.0f}: {','.join(entries)}")
    return "\n".join(lines) + "\n"
