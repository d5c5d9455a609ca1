"""Recognise the columns that are neither rankings nor features: ids, timestamps and the like."""

import re

from permlearn.io._table.cells import is_code, is_date, plain_words
from permlearn.io._table.columns import Column

_BOOKKEEPING = re.compile(
    r"(.* )?(id|responseid|uuid|guid|timestamp)|id .*|"
    r"unnamed( \d+)?|index( level \d+)?|row( number)?|nr|"
    r"e ?mail( address)?|((first|last|user|full) ?)name|name|ip( ?addr(ess)?)?|token|"
    r"(start|end|submit|recorded|completion|last modified) ?(date|time)|date( ?(stamp|time))?|"
    r"date (submitted|started|last action)|progress|finished|time taken|"
    r"duration( (in )?(s|sec|seconds))?|(submitted|created|updated|started|completed) (at|on)|"
    r"distribution channel|(user|start) ?language|last ?page|recipient .*|external reference|"
    r"location (latitude|longitude)|custom data( \d+)?|"
)
# These are ids only if no value repeats.
_PEOPLE = re.compile(
    r"no|number|seed|(respondent|participant|person|voter|judge|subject|ballot)( no| number)?"
)


def names_bookkeeping(name: str) -> bool:
    return bool((words := plain_words(name)) and _BOOKKEEPING.fullmatch(words))


def is_bookkeeping(column: Column) -> bool:
    """Whether the name alone marks an id, a timestamp or a survey tool's own column."""
    if column.heading.question or column.heading.is_bookkeeping:
        return column.heading.is_bookkeeping
    is_person = bool(_PEOPLE.fullmatch(column.words)) and column.cells.is_unique
    return (
        is_person
        or column.name == "#"
        or bool(column.words and _BOOKKEEPING.fullmatch(column.words))
    )


def holds_ids(column: Column) -> bool:
    """Whether the cells are dates, or text that never repeats."""
    if column.is_numeric or column.is_nominal:
        return False
    texts = column.examples
    if texts and len([*filter(is_date, texts)]) > 0.9 * len(texts):
        return True
    is_text = column.sample.numbers.stray.mean() > 0.5 or any(map(is_code, texts))
    return len(texts) >= 10 and is_text and column.cells.dropna().is_unique
