"""Find the column of weights, and what they count."""

import re
from collections.abc import Sequence

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._advice import advice
from permlearn.io._detect.bookkeeping import is_bookkeeping
from permlearn.io._options import Options
from permlearn.io._table.columns import Column, Table, name_list, without

WEIGHT_NAMES = ("count", "counts", "weight", "weights")
_TALLIES = re.compile(r"counts?|n|freq(uency)?|((n|no|num|number)( of)? )?(votes|voters|ballots)")
_SURVEY_WEIGHTS = re.compile(r"(survey|sample|sampling) weights?")


def is_weight(column: Column) -> bool:
    is_survey = _SURVEY_WEIGHTS.fullmatch(column.words)
    return column.name.casefold() in WEIGHT_NAMES or bool(is_survey)


def find_weights(table: Table, options: Options, taken: Sequence[Column]) -> Column | None:
    if options.weights is not None:
        if (column := table.find(options.weights, option("weights"))) in taken:
            raise InputError(f"Column {column.name!r} cannot be the weights and have another use.")
        return column
    free = without(table.columns, *taken)
    if len(found := list(filter(is_weight, free))) > 1:
        way_out = advice("Choose one with `weights=`.")
        raise InputError(f"{name_list(found)} could each be the weights.", way_out)
    tallies = [column for column in free if names_tallies(column) and column.holds_numbers]
    if found or (tallies and all(c in tallies[:1] or is_bookkeeping(c) for c in free)):
        return (found or tallies)[0]
    for column in tallies:
        way_out = f"If {column.name!r} counts the voters, give " + option("weights", column.name)
        table.note("Each row counts once.", way_out + ".")
    return None


def find_weight_kind(column: Column, weights: Array, options: Options) -> str | None:
    """Whether weights count voters or are survey weights; None if nothing tells."""
    if options.weight_kind is not None:
        return options.weight_kind
    if names_tallies(column):
        return "count"
    # Survey weights average 1, over all the rows or over those that were not screened out.
    is_scaled = abs(weights.mean() - 1) <= 0.05
    if (weights % 1).any():
        is_scaled |= abs(weights[weights > 0].mean() - 1) <= 0.05
    if _SURVEY_WEIGHTS.fullmatch(column.words) or is_scaled:
        return "survey"
    if options.weights is not None:
        return "survey" if (weights % 1).any() else None
    raise InputError(
        f"Column {column.name!r} runs from {weights.min():g} to {weights.max():g}.",
        advice(
            "If it counts voters who answered alike, give `weight_kind='count'`; if it holds "
            "survey weights, `weight_kind='survey'`; if it is a feature, such as a body's "
            "weight, "
        )
        + option("features", column.name)
        + ".",
    )


def names_tallies(column: Column) -> bool:
    return bool(_TALLIES.fullmatch(column.words))
