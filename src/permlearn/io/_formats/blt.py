"""BLT, the ballot file of counting programs for the single transferable vote."""

import re
from typing import NamedTuple

from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._formats.preflib import Vote, count_votes
from permlearn.io._table.cells import tidy, to_number
from permlearn.rankings import RankingData

_START = re.compile(r"(?:\s|#.*\n)*+\d+[ \t]+\d+[ \t]*(?:#.*)?\n")
_END = re.compile(r"^[ \t]*0[ \t]*(?:#.*)?$", re.M)
_BALLOT_ID = re.compile(r"\s*\(.*?\)")
_PLACE = re.compile(r"-|[0-9]{1,9}(=[0-9]{1,9})*")
_QUOTED = re.compile(r'"((?:[^"\n]|"")*)"')
_NUMBERED_COMMENT = re.compile(r"#\s*(?:alternative name|candidate)\s*[0-9]+\s*:\s*(.*)", re.I)


class _Line(NamedTuple):
    number: int
    fields: list[str]
    has_id: bool


def is_blt(text: str, suffix: str) -> bool:
    return suffix == ".blt" or bool(_START.match(text) and '"' in text and _END.search(text))


def read(text: str, notes: list[str]) -> RankingData:
    start = _START.match(text)
    end = _END.search(text, start.end()) if start else None
    if not end:
        raise InputError(
            "A BLT file starts with the numbers of candidates and seats, and ends its ballots "
            "with a line '0'.",
            "Add what is missing.",
        )
    sizes, *lines = _split_lines(text[: end.start()])
    names = _read_names(text[end.end() :], int(sizes.fields[0]))
    withdrawn = set()
    if lines and all(re.fullmatch(r"-[0-9]{1,9}", field) for field in lines[0].fields):
        withdrawn = {-int(field) for field in lines.pop(0).fields} & set(names)
    if _ids_replace_weights(lines, len(names)):
        lines = [line._replace(fields=["1", *line.fields]) for line in lines]
    if withdrawn:
        left_out = listing(names.pop(item) for item in sorted(withdrawn))
        notes.append(f"Left out {left_out}, who withdrew.")
    return count_votes(names, (_read_ballot(line, withdrawn) for line in lines), "blt", notes)


def _split_lines(text: str) -> list[_Line]:
    lines = []
    for number, line in enumerate(text.split("\n"), start=1):
        ballot_id = _BALLOT_ID.match(line)
        rest = line[ballot_id.end() :] if ballot_id else line
        if fields := rest.partition("#")[0].split():
            lines.append(_Line(number, fields, bool(ballot_id)))
    return lines


def _ids_replace_weights(lines: list[_Line], n_items: int) -> bool:
    """Some programs write a ballot's id in the place of its weight, and others before it.

    A weight gives itself away as no candidate's number, or as one that its ballot also lists.
    """
    for line in lines:
        numbers = [int(n) for n in re.findall("[0-9]{1,9}", " ".join(line.fields)) if int(n)]
        could_be_order = len(set(numbers)) == len(numbers) and max(numbers, default=0) <= n_items
        if not (line.has_id and could_be_order and _PLACE.fullmatch(line.fields[0])):
            return False
    return True


def _read_ballot(line: _Line, withdrawn: set[int]) -> Vote:
    """A weight, then the candidates, with ``=`` for a tie and ``-`` or 0 for a skipped place."""
    weight = to_number(line.fields[0])
    places = line.fields[1:]
    if weight is None or not 0 <= weight < float("inf") or not all(map(_PLACE.fullmatch, places)):
        raise InputError(f"Line {line.number} should be a weight, the candidates' numbers and 0.")
    entries = []
    column = len(line.fields[0]) + 2
    for level, place in enumerate(places, start=1):
        for item in map(int, re.findall("[0-9]+", place)):
            if item and item not in withdrawn:
                entries.append((level, item, column))
        column += len(place) + 1
    return Vote(line.number, weight, entries)


def _read_names(text: str, n_items: int) -> dict[int, str]:
    """The candidates by number. The title and any remarks follow them."""
    filled = [line for line in map(tidy, text.split("\n")) if line]
    comments = [line for line in filled if line.startswith("#")]
    names = _list_names([line for line in filled if not line.startswith("#")], n_items)
    if len(names) < n_items and len(comments) >= n_items:
        numbered = [found[1] for found in map(_NUMBERED_COMMENT.fullmatch, comments) if found]
        names = _list_names(numbered or [line.lstrip("# ") for line in comments], n_items)
    if len(names) < n_items:
        raise InputError(
            f"The file counts {n_items} candidates, but names {len(names)}.", "Add them."
        )
    return {at + 1: tidy(names[at].replace('""', '"')) or str(at + 1) for at in range(n_items)}


def _list_names(lines: list[str], n_items: int) -> list[str]:
    """A name on each line, perhaps before its party; or several names on a line."""
    quoted = [_QUOTED.findall(line) for line in lines]
    flowing = [name for own in quoted for name in own]
    has_parties = len(lines) > n_items and len(quoted[0]) == 2 and len(flowing) > n_items + 1
    if n_items == 2 and has_parties:  # Then only the second line can tell.
        has_parties = len(quoted[1]) == 2
    shares_lines = any(len(own) > 1 for own in quoted) and len(flowing) >= n_items
    is_even = len(lines) >= n_items and len(set(map(len, quoted[:n_items]))) == 1
    if shares_lines and not (has_parties or is_even):
        return flowing
    if len(lines) == 1 and not flowing:  # Single words need no quotes.
        return lines[0].split()
    starts = map(_QUOTED.match, lines)
    return [found[1] if found else line for found, line in zip(starts, lines, strict=True)]
