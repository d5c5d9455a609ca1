"""The columns beside the rankings: weights, ids and features."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.io._cells import fold, is_code, is_date
from permlearn.io._data import Options
from permlearn.io._sheet import Column, Sheet, name_list

WEIGHT_NAMES = ("count", "counts", "weight", "weights")
_TALLIES = re.compile(r"n|freq(uency)?|((n|no|num|number)( of)? )?(votes|voters|ballots)")
_BOOKKEEPING = re.compile(
    r"(.* )?(id|uuid|guid|timestamp)|id .*|unnamed( \d+)?|index( level \d+)?|row( number)?|nr|"
    r"e ?mail( address)?|((first|last|user|full) ?)name|name|ip( ?addr(ess)?)?|token|"
    r"(start|end|submit|recorded|completion|last modified) ?(date|time)|date( ?(stamp|time))?|"
    r"date (submitted|started|last action)|progress|finished|time taken|"
    r"duration( (in )?(s|sec|seconds))?|(submitted|created|updated|started|completed) (at|on)|"
    r"distribution channel|(user|start) ?language|last ?page|recipient .*|external reference|"
    r"location (latitude|longitude)|custom data( \d+)?|"
)
# These are ids only if no value repeats.
_PEOPLE = re.compile(
    r"no|number|seed|(respondent|participant|voter|judge|subject|ballot)( no| number)?"
)


def plain_words(name: str) -> str:
    """``ResponseId`` and ``response_id`` both become ``response id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def is_weight(column: Column) -> bool:
    return column.name.casefold() in WEIGHT_NAMES


def names_bookkeeping(name: str) -> bool:
    return bool((words := plain_words(name)) and _BOOKKEEPING.fullmatch(words))


def is_bookkeeping(column: Column) -> bool:
    """Whether the name alone marks an id, a timestamp or a survey tool's own column."""
    if column.heading.question or column.heading.is_bookkeeping:
        return column.heading.is_bookkeeping
    words = plain_words(column.name)
    if not words:
        return column.name == "#"
    if words == "status":
        return column.blank_code is not None  # Qualtrics' own.
    is_person = bool(_PEOPLE.fullmatch(words)) and column.cells.is_unique
    return is_person or names_bookkeeping(column.name)


def _holds_ids(column: Column) -> bool:
    """Whether the cells are dates, or text that never repeats."""
    if column.is_numeric or column.is_nominal:
        return False
    sample = column.sample
    texts = [text for text in sample.texts if text]
    if texts and sum(map(is_date, texts)) > 0.9 * len(texts):
        return True
    is_text = sample.numbers.stray.mean() > 0.5 or any(map(is_code, texts))
    return len(texts) >= 10 and is_text and column.cells.dropna().is_unique


def find_weights(sheet: Sheet, options: Options, taken: Sequence[Column]) -> Column | None:
    if options.weights is not None:
        column = sheet.find(options.weights, "weights=")
        if column in taken:
            raise ValueError(
                f"Column {column.name!r} cannot be the weights and have another use too."
            )
        return column
    found = [column for column in sheet.columns if is_weight(column) and column not in taken]
    if len(found) > 1:
        raise ValueError(f"{name_list(found)} could each be the weights. Choose one with weights=.")
    if found:
        sheet.notes.append(
            f"Column {found[0].name!r} was taken as the weights. If it is a feature, name it in "
            "features=."
        )
        return found[0]
    for column in sheet.columns:
        if column not in taken and _TALLIES.fullmatch(plain_words(column.name)):
            sheet.notes.append(
                f"Each row counts once. If {column.name!r} counts the voters, give "
                f"weights={column.name!r}."
            )
    return None


def read_weights(sheet: Sheet, column: Column | None) -> Array:
    if column is None:
        return np.ones(len(sheet))
    values = column.numbers.values
    if (bad := ~((values >= 0) & (values < np.inf))).any():
        row = int(np.argmax(bad))
        raise ValueError(
            f"{sheet.at(row, column)}: {column.texts[row]!r} is not a weight. Use a number of 0 or "
            "more; or, if the column is a feature, name it in features=."
        )
    return np.array(values)


def read_others(
    sheet: Sheet, columns: Sequence[Column], kept: Sequence[Column]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """The features, the ids, and the faults in columns of numbers. ``kept`` are never ids."""
    aside = [c for c in columns if c not in kept and (is_bookkeeping(c) or _holds_ids(c))]
    if aside:
        sheet.notes.append(
            f"Not taken as features, being ids, timestamps or bookkeeping: {name_list(aside, 12)}. "
            "To keep one, name it in features=."
        )
    features, ids, faults = {}, {}, {}
    for column in columns:
        name = column.name
        if name in features or name in ids:
            raise ValueError(f"Two columns are named {name!r}. Rename one.")
        if column in aside:
            ids[name] = _as_text(column)
            continue
        features[name], fault = _as_feature(sheet, column)
        if fault:
            faults[name] = fault
            sheet.notes.append(f"{fault} Until then the column is text.")
    index = pd.RangeIndex(len(sheet))
    return pd.DataFrame(features, index=index), pd.DataFrame(ids, index=index), faults


def _as_text(column: Column) -> Array:
    codes, texts = column.coded
    return np.array([text or None for text in texts], dtype=object)[codes]


def _as_feature(sheet: Sheet, column: Column) -> tuple[Array, str | None]:
    texts = [] if column.is_numeric else column.coded[1]
    if column.is_nominal or any(map(is_code, texts)):
        return _as_text(column), None
    values, stray = column.numbers
    if not stray.any():
        if unit := next((text for text in texts if set(text) & set("$€£¥%")), None):
            sheet.notes.append(f"In {column.name!r}, cells such as {unit!r} lost their unit.")
        is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        return values.astype(np.int64) if is_whole else values, None
    spellings: dict[str, str] = {}
    if twin := next((t for t in texts if spellings.setdefault(fold(t), t) != t), None):
        sheet.notes.append(
            f"Column {column.name!r} holds both {spellings[fold(twin)]!r} and {twin!r}, which "
            "count as different. If they are the same, spell them alike."
        )
    known = values[~np.isnan(values)]
    if len(known) <= stray.sum() or (
        len(np.unique(known)) <= 10 and (known == np.rint(known)).all()
    ):
        return _as_text(column), None
    row = int(np.argmax(stray))
    fault = (
        f"{sheet.at(row, column)}: {column.texts[row]!r} is not a number. Correct it or empty it."
    )
    return _as_text(column), fault
