"""Which way is better, where the rankings are by different measures."""

from collections.abc import Sequence
from typing import Any

from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, ask
from permlearn.io._detect.words import likely_direction, marked_direction
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, to_seconds
from permlearn.io._table.columns import Column

#: Whether higher is better: in all the rankings, or in each.
Direction = bool | tuple[bool, ...]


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
            "A direction for each measure needs a transposed table, or a column named 'metric'.",
            "Here, give just " + option("higher_is_better", True) + " or False.",
        )
    return options.higher_is_better


def _find_minimized(measures: Sequence[str], options: Options) -> set[str]:
    given = [options.minimize] if isinstance(options.minimize, str) else options.minimize or ()
    spellings = {fold(name): name for name in measures}
    if unknown := [name for name in given if fold(name) not in spellings]:
        known = listing(spellings.values(), 20)
        raise InputError(
            option("minimize") + f" names {listing(unknown)}.", f"Choose from {known}."
        )
    return {spellings[fold(name)] for name in given}


def _as_one(directions: list[bool]) -> Direction:
    return directions[0] if len(set(directions)) == 1 else tuple(directions)
