"""The columns that could be a long table's value: a choice, a position or a measurement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn.io._detect import words
from permlearn.io._detect.candidates import share_names
from permlearn.io._detect.long.keys import Key, names_occasion
from permlearn.io._table.cells import scale_end
from permlearn.io._table.columns import Column, without
from permlearn.io._table.keys import is_constant_within, number_lines
from permlearn.io._table.picks import is_choice, read_marks

#: So many unnamed columns of each kind are tried, and so many other values offered.
MOST_GUESSES = 3


class Long(NamedTuple):
    """A value, with the keys that fit it, likeliest first."""

    value: Column
    keys: list[Key]
    has_winners: bool = False  #: whether each id has one chosen line or one first place

    @property
    def is_marked(self) -> bool:
        """Whether the value's header and its cells agree that it is a choice or a position."""
        return self.has_winners and names_outcome(self.value)

    @property
    def likely_direction(self) -> bool | None:
        if is_choice(self.value):
            return True
        if self.has_winners or words.names_positions(self.value.words):
            return False
        return words.likely_direction(self.value.name)

    @property
    def sure_direction(self) -> bool | None:
        if is_choice(self.value) and not names_measure(self.value):
            return True
        if words.names_positions(self.value.words):
            return False
        return words.sure_direction(self.value.name)


def likely_values(free: list[Column]) -> list[Column]:
    """Those with a telling header, the flags, and the last few columns of other numbers."""
    columns = list(filter(holds_values, free))
    named = list(filter(names_value, columns))
    others = without(columns, *named)
    flags = list(filter(is_choice, others))
    last_first = without(others, *flags)[::-1]
    numbers = sorted(last_first, key=holds_whole_numbers)
    return named[: 3 * MOST_GUESSES] + flags[:MOST_GUESSES] + numbers[:MOST_GUESSES]


def in_order(found: list[Long]) -> list[Long]:
    """The values that have a key, likeliest first."""
    found = [own for own in found if own.keys]
    places = [own for own in found if own.has_winners and not is_choice(own.value)]
    found = [own for own in found if not any(_flags_first(own, other) for other in places)]
    return sorted(found, key=_preference)


def as_flag(choice: Column, items: Sequence[Column]) -> Column:
    """A column that names the chosen item on every line stands for a flag on that item's."""
    if choice.holds_numbers or is_choice(choice):
        return choice
    for item in items:
        if item.holds_numbers or not share_names([choice, item]):
            continue
        is_chosen = item.texts == choice.texts
        if is_chosen.any():
            return Column(choice.heading, pd.Series(is_chosen.astype(np.int64)))
    return choice


def join_best_and_worst(columns: list[Column]) -> list[Column]:
    """Two flags become one column, with 1 for the best and -1 for the worst."""
    best, worst = ([c for c in columns if scale_end(c.name) == end] for end in (1, -1))
    if not (len(best) == len(worst) == 1 and is_choice(best[0]) and is_choice(worst[0])):
        return columns
    marks = read_marks(best[0]).values - np.abs(read_marks(worst[0]).values)
    joined = Column(best[0].heading, pd.Series(marks))
    return [joined if column is best[0] else column for column in without(columns, *worst)]


def names_outcome(column: Column) -> bool:
    """Whether the header says that the column holds choices or positions."""
    if words.names_choices(column.words):
        return is_choice(column)
    return bool(words.names_positions(column.words))


def names_measure(column: Column) -> bool:
    return words.likely_direction(column.name) is not None


def names_value(column: Column) -> bool:
    is_result = words.names_results(column.words)
    return bool(is_result) or names_outcome(column) or names_measure(column)


def varies_within(value: Column, key: Key) -> bool:
    return not is_constant_within(value.labels, number_lines(key.ids))


def _flags_first(flag: Long, places: Long) -> bool:
    """Whether a column such as ``won`` only repeats who came first."""
    if not (is_choice(flag.value) and names_value(places.value)):
        return False
    return np.array_equal(read_marks(flag.value).values == 1, places.value.results.values == 1)


def holds_values(column: Column) -> bool:
    if names_occasion(column) or words.names_items(column.words) or words.names_ids(column.words):
        return False
    return bool(column.examples) and (is_choice(column) or column.holds_results)


def holds_whole_numbers(column: Column) -> bool:
    return not (np.nan_to_num(column.sample.results.values) % 1).any()


def marks_item(value: Column, key: Key) -> bool:
    """A dummy for one item, or an item's number, has one 1 in each id too."""
    if key.item is None or names_outcome(value):
        return False
    items_recur = key.item.n_labels < len(value.labels) / 2
    return items_recur and is_constant_within(value.labels, key.item.labels)


def is_convincing(found: Long) -> bool:
    """In a few lines, a flag may have one 1 in each group by chance."""
    key = found.keys[0]
    has_names = key.names_item or (key.item and not key.item.holds_numbers)
    return bool(has_names or number_lines(key.ids).max() >= 9)


def _preference(found: Long) -> tuple[bool, ...]:
    """Sorts the likeliest value first."""
    value = found.value
    is_placed = names_outcome(value) and not is_choice(value)
    return (
        # Choices and positions come before measurements, and those with gaps after the rest.
        not found.is_marked,
        not (found.has_winners and is_choice(value)),
        not names_outcome(value),
        is_placed and bool(np.isnan(value.results.values).any()),
        # An accuracy comes before a score, and a score before a time.
        words.sure_direction(value.name) is None and not words.names_results(value.words),
        not names_value(value),
        not found.keys[0].names_item,
        holds_whole_numbers(value) and not names_measure(value),
        found.likely_direction is False and names_measure(value),
    )
