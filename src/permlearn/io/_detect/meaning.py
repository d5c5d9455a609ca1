"""What a table says of its rankings: unlisted items, related rows, time and sides.

Each answer rests on positive evidence. Where there is none, the answer is None.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._detect.pairs import describe_sides, is_one_sided, names_winner_first
from permlearn.io._detect.reading import Reading
from permlearn.io._detect.words import names_judges, names_positions
from permlearn.io._table.cells import fold, is_date, plain_words
from permlearn.io._table.columns import Column, Table, without
from permlearn.rankings import read_dates

_CHOICES = re.compile(
    r"\b(choices?|pref(s|er|erred|erences?)?|favou?rites?|picks?|priority|priorities|ballots?"
    r"|wahl|choix|scelta|keuze)\b|\btop [0-9]+ \D"
)
_NUMBER = r"( (id|no|nr|number|code|name))?"
_BALLOTS = re.compile(rf"(ballot|precinct){_NUMBER}|cast vote record")
_CONTESTS = re.compile(rf"(race|heat|match|game){_NUMBER}")
# These may as well name a trait, such as a household's size, so they need many values or a suffix.
_HOLDERS = r"household|family|subject|patient|customer|consumer|student|question|query|session"
_MANY_VALUES = 10
_TRUTH = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0, "": 0}
_VENUES = {"home": 1, "h": 1, "away": -1, "a": -1, "neutral": 0, "n": 0}
_DATES = re.compile(r"(.* )?(date|datetime|timestamp|tstamp)( .*)?")
_PERIODS = re.compile(r"time|t|day|week|month|year|period")
_SUBMITTED = re.compile(r"timestamp|(start|end|submi|record|complet|last).*")


def find_unranked(table: Table, chosen: Reading, has_features: bool) -> str | None:
    """What it means that a row leaves an item out."""
    if chosen.layout == "long":
        is_ranked = names_positions(chosen.columns[0].words)
        are_ballots = any(column.words.startswith("ballot") for column in chosen.ids)
        return "last" if table.holds_ballots or (is_ranked and are_ballots) else "unknown"
    if chosen.layout in ("pairs", "best_worst", "scores") or table.ranking:
        return "unknown"
    others = without(table.columns, *chosen.columns)
    headers = [plain_words(re.sub(r"(?<=\D)(?=[0-9])", " ", c.name)) for c in chosen.columns]
    if table.holds_ballots or all(map(_CHOICES.search, headers)) or _named(others, _BALLOTS):
        return "last"
    is_label_ranking = has_features and headers == ["ranking"]
    are_races = any(column.cells.is_unique for column in _named(others, _CONTESTS))
    return "unknown" if is_label_ranking or are_races else None


def find_repeating_ids(free: Sequence[Column]) -> list[Column]:
    """The columns whose equal values mark related rows, such as a respondent's or a prompt's."""
    ids = list(filter(_is_repeating_id, free))
    return without(ids, *describe_sides(free)) if ids else []


def label_groups(table: Table, column: Column) -> pd.Series:
    """A row without a label is related to no other."""
    # Whole numbers are spelt out here, which saves parsing the file again as text.
    if column.cells.dtype.kind == "i":
        column = replace(column, as_typed=None)
    codes, texts = column.coded
    labels = pd.Series(texts, name=column.name).take(codes).reset_index(drop=True)
    blank = np.flatnonzero((np.array(texts, dtype=object) == "")[codes])
    if len(blank):
        labels.iloc[blank] = [f"(row {row + 1})" for row in blank]
        note = f"{len(blank):,} row(s) have no {column.name!r}, and count as unrelated to the rest."
        table.note(note)
    return labels


def find_time(free: Sequence[Column]) -> Column | None:
    """The column that says when each row happened."""
    dated = [column for column in free if _holds_times(column)]
    for column in sorted(dated, key=lambda own: not _DATES.fullmatch(own.words)):
        # Whether a survey's rows were sent in one order or another is not worth a question.
        is_optional = _SUBMITTED.fullmatch(column.words)
        if not (is_optional and pd.api.types.infer_dtype(read_time(column)) == "string"):
            return column
    return None


def find_venues(table: Table, chosen: Reading) -> Array | None:
    """In one side's record of its matches: 1 at its home, -1 away, and 0 on neutral ground."""
    if not is_one_sided(chosen.columns):
        return None
    for column in without(table.columns, *chosen.columns, *chosen.outcome):
        is_flag = column.words in ("home", "is home", "at home")
        meanings = {word: 2 * truth - 1 for word, truth in _TRUTH.items()} if is_flag else _VENUES
        seen = set(map(fold, column.examples))
        if len(seen) > 1 and seen <= meanings.keys():
            codes, texts = column.coded
            return np.array([meanings.get(fold(text), 0) for text in texts])[codes]
    return None


def find_sides(table: Table, chosen: Reading) -> Array | None:
    """For matches, whether the first side of each could have an advantage."""
    if chosen.layout != "pairs" or names_winner_first(chosen):
        return None
    venues = find_venues(table, chosen)
    sides = np.ones(len(table)) if venues is None else np.abs(venues).astype(np.float64)
    return sides * (1 - find_neutral(table))


def find_neutral(table: Table) -> Array:
    """1 for each match that a column puts on neutral ground, and 0 for the others."""
    found = np.zeros(len(table))
    for column in _named(table.columns, re.compile(r"(is )?neutral( (ground|venue|site|field))?")):
        neutral = pd.Series(column.texts).str.casefold().map(_TRUTH).to_numpy(np.float64)
        table.refuse(column, np.isnan(neutral), "is neither true nor false.", "Correct it.")
        found = np.maximum(found, neutral)
    return found


def _named(columns: Sequence[Column], pattern: re.Pattern[str]) -> list[Column]:
    return [column for column in columns if pattern.fullmatch(column.words)]


def _is_repeating_id(column: Column) -> bool:
    words = column.words
    is_sure = names_judges(words) or re.fullmatch(rf"({_HOLDERS}) (id|no|number)", words)
    if not (is_sure or re.fullmatch(rf"{_HOLDERS}|.* id|(u|p|hh|resp|subj)id|e ?mail", words)):
        return False
    is_answer = {text.casefold() for text in column.examples} <= _TRUTH.keys()
    if is_answer and not words.endswith("id"):  # As in a column "voter" of yes and no.
        return False
    n_values = column.cells.nunique()
    return (2 if is_sure else _MANY_VALUES) <= n_values < column.cells.count()


def _holds_times(column: Column) -> bool:
    words = column.words
    if re.search(r"birth|\b(dob|born)\b", words) or column.is_nominal:
        return False
    if column.is_numeric:
        # A number of days may be a duration, unless the rows come in its order.
        is_counter = _PERIODS.fullmatch(words) and column.cells.is_monotonic_increasing
        return (
            bool(_DATES.fullmatch(words) or is_counter) and column.cells.nunique() >= _MANY_VALUES
        )
    dates = [text for text in column.examples if is_date(text) and text[:3].count(":") == 0]
    return len(dates) > 0.9 * len(column.examples) and len(set(dates)) > 1


def read_time(column: Column, day_first: bool | None = None) -> pd.Series:
    """As dates or numbers, or as text if their order is in doubt."""
    if column.is_numeric and not column.cells.dropna().between(18000101, 22001231).all():
        return pd.Series(column.numbers.values, name=column.name)
    codes, texts = column.coded
    cells = pd.Series(texts, dtype=object, name=column.name).mask(lambda own: own == "")
    readings = [own.iloc[codes].reset_index(drop=True) for own in read_dates(cells, day_first)]
    if day_first is not None and not readings and read_dates(cells):
        fault = f"The dates of {column.name!r} do not fit "
        raise InputError(fault + option("day_first", day_first) + ".", "Drop it.")
    if len(readings) > 1:  # A file that is sorted under one reading alone is written in that.
        readings = [own for own in readings if own.dropna().is_monotonic_increasing]
    if len(readings) == 1:
        return readings[0]
    if not column.numbers.stray.any():
        return pd.Series(column.numbers.values, name=column.name)
    return cells.iloc[codes].reset_index(drop=True)
