"""Recognise the columns beside the rankings that hold weights or ids."""

import re
from collections.abc import Sequence

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice
from permlearn.io._table.cells import is_code, is_date, plain_words
from permlearn.io._table.columns import Column, Table, name_list

WEIGHT_NAMES = ("count", "counts", "weight", "weights")
_TALLIES = re.compile(r"counts?|n|freq(uency)?|((n|no|num|number)( of)? )?(votes|voters|ballots)")
_SURVEY_WEIGHTS = re.compile(r"(survey|sample|sampling) weights?")
_BOOKKEEPING = re.compile(
    r"(.* )?(id|uuid|guid|timestamp)|id .*|unnamed( \d+)?|index( level \d+)?|row( number)?|nr|"
    r"e ?mail( address)?|((first|last|user|full) ?)name|name|ip( ?addr(ess)?)?|token|"
    r"(start|end|submit|recorded|completion|last modified) ?(date|time)|date( ?(stamp|time))?|"
    r"date (submitted|started|last action)|progress|finished|time taken|"
    r"duration( (in )?(s|sec|seconds))?|(submitted|created|updated|started|completed) (at|on)|"
    r"distribution channel|(user|start) ?language|last ?page|recipient .*|external reference|"
    r"location (latitude|longitude)|custom data( \d+)?|"
)
_SUMMARY = re.compile(r"(grand )?totals?|sum|(average|avg|mean|median)( rank| score)?")
# These are ids only if no value repeats.
_PEOPLE = re.compile(
    r"no|number|seed|(respondent|participant|voter|judge|subject|ballot)( no| number)?"
)


def is_weight(column: Column) -> bool:
    is_survey = _SURVEY_WEIGHTS.fullmatch(plain_words(column.name))
    return column.name.casefold() in WEIGHT_NAMES or bool(is_survey)


def names_bookkeeping(name: str) -> bool:
    return bool((words := plain_words(name)) and _BOOKKEEPING.fullmatch(words))


def names_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(plain_words(name)))


def is_bookkeeping(column: Column) -> bool:
    """Whether the name alone marks an id, a timestamp or a survey tool's own column."""
    if column.heading.question or column.heading.is_bookkeeping:
        return column.heading.is_bookkeeping
    words = plain_words(column.name)
    is_person = bool(_PEOPLE.fullmatch(words)) and column.cells.is_unique
    return is_person or column.name == "#" or names_bookkeeping(column.name)


def holds_ids(column: Column) -> bool:
    """Whether the cells are dates, or text that never repeats."""
    if column.is_numeric or column.is_nominal:
        return False
    texts = column.examples
    if texts and len([*filter(is_date, texts)]) > 0.9 * len(texts):
        return True
    is_text = column.sample.numbers.stray.mean() > 0.5 or any(map(is_code, texts))
    return len(texts) >= 10 and is_text and column.cells.dropna().is_unique


def find_weights(table: Table, options: Options, taken: Sequence[Column]) -> Column | None:
    if options.weights is not None:
        if (column := table.find(options.weights, option("weights"))) in taken:
            raise ValueError(f"Column {column.name!r} cannot be the weights and have another use.")
        return column
    free = [column for column in table.columns if column not in taken]
    if len(found := list(filter(is_weight, free))) > 1:
        way_out = advice("Choose one with `weights=`.")
        raise ValueError(f"{name_list(found)} could each be the weights. " + way_out)
    tallies = [column for column in free if _names_tallies(column) and column.holds_numbers]
    if found or (tallies and all(c in tallies[:1] or is_bookkeeping(c) for c in free)):
        return (found or tallies)[0]
    for column in tallies:
        way_out = f"If {column.name!r} counts the voters, give " + option("weights", column.name)
        table.notes.append("Each row counts once. " + way_out + ".")
    return None


def find_weight_kind(column: Column, weights: Array, options: Options) -> str | None:
    """Whether weights count voters or are survey weights; None if nothing tells."""
    if options.weight_kind is not None:
        return options.weight_kind
    if _names_tallies(column):
        return "count"
    if _SURVEY_WEIGHTS.fullmatch(plain_words(column.name)) or abs(weights.mean() - 1) <= 0.05:
        return "survey"
    if options.weights is not None:
        return "survey" if (weights % 1).any() else None
    raise ValueError(
        f"Column {column.name!r} runs from {weights.min():g} to {weights.max():g}. "
        + advice("If it counts voters who answered alike, give `weight_kind='count'`; if it holds ")
        + advice("survey weights, `weight_kind='survey'`; if it is a feature, such as a body's ")
        + "weight, "
        + option("features", column.name)
        + "."
    )


def _names_tallies(column: Column) -> bool:
    return bool(_TALLIES.fullmatch(plain_words(column.name)))
