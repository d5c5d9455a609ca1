"""Logs that list each match twice, once from each side."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.io._advice import Offer, ask
from permlearn.io._detect.meaning import find_time
from permlearn.io._detect.pairs import is_one_sided
from permlearn.io._detect.ranks import NEARLY_ALL
from permlearn.io._detect.reading import Reading
from permlearn.io._table.columns import Column, Table, without
from permlearn.io._table.keys import number_lines

_OCCASION = re.compile(r"(match|game|fixture)( (id|no|number))?|date")
_ROUND = re.compile(r"season|year|round|week|matchweek")


class Matches(NamedTuple):
    sides: Array  #: for each line, two places in ``names``; the home side first, if that is known
    names: pd.Index
    tallies: Array  #: the first side's wins, the second's, and the draws
    venues: Array | None  #: -1 where the line was written by the second side


def find_second_listings(table: Table, chosen: Reading, matches: Matches) -> Array:
    """The lines that give another line's match again, from the other side.

    A return match mirrors a line too, and so does a judge who is asked in both orders. It takes
    headers such as ``opponent``, or a mirror image on the same day for every single line.
    """
    is_second = np.zeros(len(table), bool)
    is_log = is_one_sided(chosen.columns)
    if not (is_log or (chosen.outcome and _is_balanced(matches))):
        return is_second
    others = without(table.columns, *chosen.columns, *chosen.outcome)
    occasion = _find_occasion(others)
    if not (is_log or occasion):
        return is_second
    keys = [occasion] if occasion else [c for c in others if _ROUND.fullmatch(c.words)]
    lines = _from_own_side(matches, keys)
    if is_log and occasion:
        _refuse_two_spellings(lines, matches.names)
    is_second = _pair_up(lines)
    share = 2 * is_second.mean()
    is_sure = (occasion or share >= NEARLY_ALL) if is_log else (share == 1 and len(table) >= 10)
    if not (is_sure and is_second.any()):
        return np.zeros(len(table), bool)
    table.note(
        f"{is_second.sum():,} matches are listed from both sides, and each was counted once."
    )
    return is_second


def _is_balanced(matches: Matches) -> bool:
    """Whether each item is as often first as second."""
    first, second = (np.bincount(side, minlength=len(matches.names)) for side in matches.sides.T)
    return np.array_equal(first, second)


def _find_occasion(columns: list[Column]) -> Column | None:
    """The id of the match, or else its date."""
    named = [column for column in columns if _OCCASION.fullmatch(column.words)]
    # Each side may count its own games, so only an id or a date is sure to agree.
    ids = [column for column in named if column.words.endswith("id")]
    return next(iter(ids), None) or find_time(columns) or next(iter(named), None)


def _from_own_side(matches: Matches, keys: list[Column]) -> pd.DataFrame:
    """Each line as its writer put it, with ``lead`` for how it ended for that side."""
    venues = np.zeros(len(matches.sides), int) if matches.venues is None else matches.venues
    is_away = venues < 0
    first, second = matches.sides.T
    tallies = matches.tallies.astype(np.float64)
    return pd.DataFrame(
        {
            "when": number_lines(keys) if keys else 0,
            "team": np.where(is_away, second, first),
            "opponent": np.where(is_away, first, second),
            "lead": (tallies[:, 0] - tallies[:, 1]) * np.where(is_away, -1, 1),
            "venue": venues,
        }
    )


def _mirror(lines: pd.DataFrame) -> pd.DataFrame:
    swapped = lines.rename(columns={"team": "opponent", "opponent": "team"})[lines.columns]
    return swapped.assign(lead=0.0 - lines["lead"], venue=-lines["venue"])


def _pair_up(lines: pd.DataFrame) -> Array:
    """Match the k-th line of a kind with the k-th of its mirror image. The home side's is kept."""
    is_mirrored = lines["team"] > lines["opponent"]
    plain = lines.mask(is_mirrored, _mirror(lines), axis=0)
    plain["k"] = plain.assign(side=is_mirrored).groupby([*plain, "side"]).cumcount()
    home_first = np.argsort(-lines["venue"].to_numpy(), kind="stable")
    return plain.iloc[home_first].duplicated().sort_index().to_numpy()


def _refuse_two_spellings(lines: pd.DataFrame, names: pd.Index) -> None:
    """A name that is only ever a team may be the same club as one that is only ever an opponent."""
    as_team = lines[~lines["team"].isin(lines["opponent"])]
    as_opponent = _mirror(lines[~lines["opponent"].isin(lines["team"])])
    shared = ["when", "opponent", "lead", "venue"]
    both = as_team.drop_duplicates(shared).merge(as_opponent, on=shared, suffixes=("", " too"))
    n_lines = as_opponent["team"].value_counts()
    spellings: dict[str, str] = {}
    for (team, other), n_matches in both.value_counts(["team", "team too"]).items():
        if n_matches >= max(2, n_lines[other] / 4):
            spellings.setdefault(names[other], names[team])
    if spellings:
        fault = (
            f"The matches are listed from both sides, but {listing(spellings.values())} seem to be "
            f"spelt {listing(spellings)} as opponents."
        )
        raise ask(fault, [Offer("If they are the same", {"spellings": spellings})])
