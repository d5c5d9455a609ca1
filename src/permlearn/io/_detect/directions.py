"""Which way is better, where the rankings are by different measures."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, ask
from permlearn.io._detect import words
from permlearn.io._detect.words import likely_direction, marked_direction
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, plain_words, to_seconds
from permlearn.io._table.columns import Column, Table

#: Whether higher is better: in all the rankings, or in each.
Direction = bool | tuple[bool, ...]

_YES_OR_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WAY = re.compile(r"(?P<higher>max(imi[sz]e|imum)?|higher)|min(imi[sz]e|imum)?|lower")


def find_row_directions(
    table: Table, columns: Sequence[Column], options: Options
) -> Direction | None:
    """The direction of each row, if one of these columns states it or names the row's measure."""
    marks = next(filter(states_directions, columns), None)
    if marks and isinstance(options.higher_is_better, bool | None):
        options.refuse(f"{marks.name!r} says which way is better", "minimize")
        directions = read_directions(marks)
        is_unclear = np.array([direction is None for direction in directions])
        table.refuse(marks, is_unclear, "does not say which way is better.", "Correct it.")
        table.note(f"{marks.name!r} says which way is better in each ranking.")
        return _as_one([bool(direction) for direction in directions])
    measures = find_metrics(columns) or _find_minimized_column(columns, options)
    return settle_directions(measures.texts.tolist(), options) if measures else None


def states_directions(column: Column) -> bool:
    """Whether a column says which way is better, as ``higher_is_better`` or ``goal`` may."""
    if asks_direction(column.name):
        return True
    if not words.names_direction(column.words):
        return False
    return any(_read_direction(column, text) is not None for text in column.examples)


def asks_direction(name: object) -> bool:
    """Whether a header asks if higher, or lower, is better."""
    plain = plain_words(str(name))
    return bool(words.asks_if_higher(plain) or words.asks_if_lower(plain))


def read_directions(column: Column) -> Array:
    """For each row, whether higher is better; None where the cell does not say."""
    codes, texts = column.coded
    return np.array([_read_direction(column, text) for text in texts], object)[codes]


def _read_direction(column: Column, text: str) -> bool | None:
    if asks_direction(column.name):
        answer = _YES_OR_NO.get(fold(text).removesuffix(".0"))
        return None if answer is None else answer == bool(words.asks_if_higher(column.words))
    if way := _WAY.fullmatch(fold(text)):
        return bool(way["higher"])
    return marked_direction(text)


def _find_minimized_column(columns: Sequence[Column], options: Options) -> Column | None:
    """The column that holds the names in ``minimize``, or else the one that ought to."""
    given = {fold(name) for name in _list_minimized(options)}
    if not given:
        return None
    holding = [c for c in columns if not given.isdisjoint(map(fold, c.coded[1]))]
    tasks = [c for c in columns if words.names_occasions(c.words)]
    # A task's number may be a seed's too.
    return next(iter([c for c in holding if c in tasks] or holding or tasks), None)


def _list_minimized(options: Options) -> Sequence[str]:
    return [options.minimize] if isinstance(options.minimize, str) else options.minimize or ()


def find_metrics(columns: Sequence[Column]) -> Column | None:
    """The column that says by which measure each ranking is."""
    for column in columns:
        if column.holds_numbers:
            continue
        is_named = column.words.removesuffix(" name") in ("metric", "measure")
        if is_named or any(marked_direction(text) is not None for text in column.examples):
            return column
    return None


def are_durations(columns: Sequence[Column]) -> bool:
    """Whether every column has times such as ``1:02.45``, of which the lowest wins."""
    return all(not c.is_numeric and any(map(to_seconds, c.examples)) for c in columns)


def propose_directions(measures: Sequence[str]) -> dict[str, Any]:
    """The options for the unmarked measures that speak of an error, a loss or a time."""
    unmarked = [name for name in dict.fromkeys(measures) if marked_direction(name) is None]
    lower = [name for name in unmarked if likely_direction(name) is False]
    if not lower:
        return {}
    return {"higher_is_better": False} if len(lower) == len(set(measures)) else {"minimize": lower}


def settle_directions(measures: Sequence[str], options: Options) -> Direction:
    """``measures`` names that of each ranking. A mark on a name outweighs a general direction."""
    stated = options.higher_is_better
    if not isinstance(stated, bool | None):
        if len(stated) != len(measures):
            raise InputError(
                option("higher_is_better")
                + f" has {len(stated)} directions for the {len(measures)} rankings by "
                f"{listing(measures)}.",
                "Give one for each.",
            )
        return _as_one(list(stated))
    if stated is None and not options.minimize and (proposed := propose_directions(measures)):
        names = listing(proposed.get("minimize", dict.fromkeys(measures)))
        offers = [Offer("If so", proposed), Offer("If not", {"higher_is_better": True})]
        raise ask(f"Lower may be better in {names}.", offers)
    minimized = _find_minimized(measures, options)
    directions = {}
    for name in set(measures):
        marked = False if name in minimized else marked_direction(name)
        directions[name] = stated is not False if marked is None else marked
    return _as_one([directions[name] for name in measures])


def one_direction(options: Options) -> bool | None:
    """The direction that was given, for a table whose rankings are all by one measure."""
    if options.minimize or not isinstance(options.higher_is_better, bool | None):
        raise InputError(
            "A direction for each measure needs a transposed table, or a column that names them.",
            "Here, give just "
            + option("higher_is_better", True)
            + " or "
            + option("higher_is_better", False)
            + ".",
        )
    return options.higher_is_better


def _find_minimized(measures: Sequence[str], options: Options) -> set[str]:
    given = _list_minimized(options)
    spellings = {fold(name): name for name in measures}
    if unknown := [name for name in given if fold(name) not in spellings]:
        known = listing(spellings.values(), 20)
        raise InputError(
            option("minimize") + f" names {listing(unknown)}.", f"Choose from {known}."
        )
    return {spellings[fold(name)] for name in given}


def _as_one(directions: list[bool]) -> Direction:
    return directions[0] if len(set(directions)) == 1 else tuple(directions)
