"""BLT, the ballot file of counting programs for the single transferable vote."""

import re

from permlearn._runtime.options import listing
from permlearn.io._formats.preflib import Vote, count_votes
from permlearn.io._table.cells import tidy, to_number
from permlearn.rankings import RankingData

_START = re.compile(r"(?:\s|#.*\n)*+\d+[ \t]+\d+[ \t]*(?:#.*)?\n")
_END = re.compile(r"^[ \t]*0[ \t]*(?:#.*)?$", re.M)


def is_blt(text: str, suffix: str) -> bool:
    return suffix == ".blt" or bool(_START.match(text) and '"' in text and _END.search(text))


def read(text: str, notes: list[str]) -> RankingData:
    if not ((start := _START.match(text)) and (end := _END.search(text, start.end()))):
        raise ValueError(
            "A BLT file starts with the numbers of candidates and seats, and ends its ballots with "
            "a line '0'. Add what is missing."
        )
    (_, (n_items, _)), *lines = (
        (number, fields)
        for number, line in enumerate(text[: end.start()].split("\n"), start=1)
        if (fields := re.sub(r"#.*|^\s*\(.*?\)", "", line).split())  # Comments, and ballots' ids.
    )
    names = _names(text[end.end() :], int(n_items))
    withdrawn = set()
    if lines and all(re.fullmatch(r"-[0-9]{1,9}", field) for field in lines[0][1]):
        withdrawn = {-int(field) for field in lines.pop(0)[1]} & set(names)
        left_out = listing(names.pop(item) for item in sorted(withdrawn))
        notes.append(f"Left out {left_out}, who withdrew.")
    return count_votes(names, (_ballot(*line, withdrawn) for line in lines), "blt", notes)


def _ballot(line: int, fields: list[str], withdrawn: set[int]) -> Vote:
    """A weight, the candidates with ``=`` for a tie and ``-`` for a skipped place, and 0."""
    weight, places = to_number(fields[0]), fields[1:-1]
    is_sound = all(re.fullmatch(r"-|[0-9]{1,9}(=[0-9]{1,9})*", place) for place in places)
    if weight is None or not 0 <= weight < float("inf") or fields[1:][-1:] != ["0"] or not is_sound:
        raise ValueError(f"Line {line} should be a weight, the candidates' numbers and 0.")
    entries = [
        (level, int(item), len(" ".join(fields[:level])) + 2)
        for level, place in enumerate(places, start=1)
        for item in re.findall("[0-9]+", place)
    ]
    return Vote(line, weight, [entry for entry in entries if entry[1] not in withdrawn])


def _names(text: str, n_items: int) -> dict[int, str]:
    """A name on each line, perhaps before a party; or all on one. The title follows them."""
    lines = [line for line in map(tidy, text.split("\n")) if line and not line.startswith("#")]
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    names = [found[1] if (found := quoted.match(line)) else line for line in lines]
    names = names if len(names) >= n_items else quoted.findall(text)
    if len(names) < n_items:
        raise ValueError(f"The file counts {n_items} candidates, but names {len(names)}. Add them.")
    return {at + 1: tidy(names[at].replace('""', '"')) or str(at + 1) for at in range(n_items)}
