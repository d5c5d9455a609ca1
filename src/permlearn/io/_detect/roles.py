"""Recognise the columns beside the rankings that hold weights or ids."""

import re
from collections.abc import Sequence

from permlearn._runtime.messages import option
from permlearn.io._data import Options, advice
from permlearn.io._table.cells import is_code, is_date, plain_words
from permlearn.io._table.columns import Column, Table, name_list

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
_SUMMARY = re.compile(r"(grand )?totals?|sum|(average|avg|mean|median)( rank| score)?")
# These are ids only if no value repeats.
_PEOPLE = re.compile(
    r"no|number|seed|(respondent|participant|voter|judge|subject|ballot)( no| number)?"
)


def is_weight(column: Column) -> bool:
    return column.name.casefold() in WEIGHT_NAMES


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
    if found:
        way_out = advice("If it is a feature, name it in `features=`.")
        table.notes.append(f"Column {found[0].name!r} was taken as the weights. " + way_out)
        return found[0]
    for name in [column.name for column in free if _TALLIES.fullmatch(plain_words(column.name))]:
        way_out = f"If {name!r} counts the voters, give " + option("weights", name)
        table.notes.append("Each row counts once. " + way_out + ".")
    return None
