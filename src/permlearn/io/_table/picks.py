"""What a cell says when it picks one of a row's items: a winner, or the best or the worst."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.io._table.cells import cell_text, fold, header_words, to_number
from permlearn.io._table.columns import Column, Numbers

DRAW = 0.5
is_draw = re.compile(
    r"(is )?(ties?|tied|draws?|drawn|equal|same|both|bothbad|neither|no preference|inconclusive"
    r"|undecided)([\W_].*)?|[dtx=]"
    r"|(1[/⁄]2|0\.5)( ?- ?(1[/⁄]2|0\.5))?"
).fullmatch
_is_unfinished = re.compile(r"\*|no (result|contest)|postponed|abandoned|cancell?ed").fullmatch
# Unless the headers give them another meaning, these speak for the first side or for the second.
_FIRST = "1 a first left w win won true yes"
_SECOND = "2 b second right l loss lose lost false no"
_POINTS = dict.fromkeys(_FIRST.split(), 1.0) | dict.fromkeys(_SECOND.split(), 0.0)
_TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_MARKS = _TRUTH | {"1": 1.0, "0": 0.0, "-1": -1.0, "best": 1.0, "worst": -1.0}
# A judge's verdict, such as "A>>B" or "[[B>A]]".
_VERDICT = re.compile(r"\W*?(\w+) ?(>+|<+|=|~) ?(\w+)\W*")
_LEAGUE_POINTS = {"3": 1.0, "1": DRAW, "0": 0.0}


def is_choice(column: Column) -> bool:
    """Whether the cells mark what was chosen: 1 or true, beside 0, and perhaps -1 for the worst."""
    # The sample rules out most columns at little cost.
    return _marks_in(column.sample) <= {1, 0, -1} and {1} < _marks_in(column) <= {1, 0, -1}


def _marks_in(column: Column) -> set[float | None]:
    if column.is_numeric:
        return set(column.cells.dropna().unique())
    return {_to_mark(text, column.decimal) for text in column.coded[1] if not _is_blank(text)}


def read_marks(column: Column) -> Numbers:
    """Truth values as 1 and 0."""
    return column.parse(_to_mark)


def _to_mark(text: str, decimal: str) -> float | None:
    number = to_number(text, decimal)
    return _MARKS.get(fold(text)) if number is None else number


def is_league_points(column: Column) -> bool:
    """3 for a win, 1 for a draw and 0 for a loss."""
    numbers = set(column.example_numbers)
    return 3 in numbers and numbers <= {0, 1, 3}


def read_winners(column: Column, sides: Sequence[Column]) -> Numbers:
    """1 where the first side won, 0 where the second did, and `DRAW`."""
    first, second = (set(header_words(side.name)) for side in sides)
    header = set(header_words(column.name))
    numbers = column.example_numbers
    are_margins = (numbers < 0).any()
    if is_draw(" ".join(header_words(column.name))):  # A flag beside a winner and a loser.
        flags = {word: DRAW if mark else 1.0 for word, mark in _MARKS.items() if mark >= 0}
        return _read_words(column, flags.get, blank=1.0)
    words = _POINTS | ({} if 2 in numbers else {"0": 0.0}) | _side_words(sides, (1.0, 0.0))
    if is_league_points(column):
        words |= _LEAGUE_POINTS

    def read(text: str) -> float | None:
        if _is_unfinished(text):
            return math.nan
        number = to_number(text, column.decimal)
        if number is not None and are_margins:
            return float(np.sign(number) + 1) / 2
        if number is not None:
            return DRAW if number == DRAW else words.get(cell_text(number))
        if score := re.fullmatch(r"(\d{1,4}) ?[-–:] ?(\d{1,4})", text):
            return float(np.sign(int(score[1]) - int(score[2])) + 1) / 2
        if verdict := _VERDICT.fullmatch(text):
            return _read_verdict(verdict, words)
        plain = re.sub(r" (wins?|won|(is )?better)$", "", " ".join(header_words(text)))
        return DRAW if is_draw(text.replace(",", ".")) else words.get(plain)

    values, stray = _read_picks(column, sides, (1.0, 0.0), read)
    speaks_of_second = header & (second - first) and not header & (first - second)
    return Numbers(1 - values if speaks_of_second or "loser" in header else values, stray)


def _read_verdict(verdict: re.Match[str], words: dict[str, float]) -> float | None:
    left, right = (words.get(" ".join(header_words(verdict[at]))) for at in (1, 3))
    if {left, right} != {0.0, 1.0}:
        return None
    return {">": left, "<": right}.get(verdict[2][0], DRAW)


def read_own_results(columns: Sequence[Column]) -> Numbers:
    """As `read_winners`, from each side's own word: "win" beside "resigned", or the same twice."""
    first, second = map(item_keys, columns)
    first_won, second_won = (np.isin(own, ("w", "win", "won")) for own in (first, second))
    points = np.select([first == second, first_won, second_won], [DRAW, 1.0, 0.0], np.nan)
    is_blank = (first == "") & (second == "")
    stray = np.isnan(points) | (first_won & second_won)
    return Numbers(np.where(is_blank | stray, np.nan, points), stray)


def read_choices(column: Column, shown: Sequence[Column]) -> Numbers:
    """Which of the ``shown`` columns each cell picks, from 0: by name, letter, number or header."""
    places = range(len(shown))
    words = {word: float(at) for at in places for word in (chr(97 + at), str(at + 1))}
    words |= _side_words(shown, places)
    return _read_picks(column, shown, places, lambda text: words.get(" ".join(header_words(text))))


def _side_words(shown: Sequence[Column], values: Sequence[float]) -> dict[str, float]:
    """``home_team`` is also called ``home`` and ``H``."""
    headers = [header_words(column.name) for column in shown]
    marks = [
        " ".join(w for w in own if not all(w in other for other in headers)) for own in headers
    ]
    words: dict[str, float] = {}
    for names in ([mark[:1] for mark in marks], marks, [" ".join(own) for own in headers]):
        if len(set(names)) == len(shown):
            words |= dict(zip(names, values, strict=True))
    return words


def _read_picks(
    column: Column,
    shown: Sequence[Column],
    values: Sequence[float],
    read: Callable[[str], float | None],
) -> Numbers:
    """A whole column goes by name or by word, since an item may be called ``A`` or ``1``."""
    by_word = _read_words(column, read)
    by_name = np.full(len(column.cells), np.nan)
    picked = item_keys(column)
    for side, value in zip(shown, values, strict=True):
        by_name[(picked == item_keys(side)) & (picked != "")] = value
    is_named = ~np.isnan(by_name)
    is_side = np.isin(by_word.values, values)
    if is_named.sum() < is_side.sum():
        return by_word
    stray = ~is_named & (by_word.stray | is_side)
    return Numbers(np.where(is_named | stray, by_name, by_word.values), stray)


def _read_words(
    column: Column, read: Callable[[str], float | None], blank: float = math.nan
) -> Numbers:
    def parse(text: str, decimal: str) -> float | None:
        return blank if _is_blank(text) else read(_key(text))

    return column.parse_texts(parse)


def _is_blank(text: str) -> bool:
    return math.isnan(to_number(text) or 0)


def item_keys(column: Column) -> Array:
    """For each row, the form in which two typings of one item agree."""
    codes, texts = column.coded
    return np.array([*map(_key, texts)], dtype=object)[codes]


def _key(text: str) -> str:
    return fold(text).removesuffix(".0")
