"""The columns of a long table that only say again how each line fared, or whose it is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._advice import Offer, ask
from permlearn.io._detect import words
from permlearn.io._detect.bookkeeping import holds_ids
from permlearn.io._options import Options
from permlearn.io._table.cells import fold, says_absent, says_failed, scale_end
from permlearn.io._table.columns import Column, Table, without
from permlearn.io._table.keys import are_aliases, first_lines, is_constant_within, number_lines
from permlearn.io._table.picks import is_choice, read_marks

_says_finished = re.compile(
    r"|ok|success(ful)?|solved|optimal|(un)?sat|finished|completed?|done|pass(ed)?|converged"
).fullmatch
# The algorithm-selection library has these beside its timeouts and crashes.
_OTHER_FAILURES = ("other", "not_applicable", "unknown")
# A column follows the result if it goes against it in at most this share of comparisons.
_EXCEPTIONS = 0.02
_LEAST_COMPARISONS = 10


class Status(NamedTuple):
    failed: Array
    absent: Array


def read_status(column: Column) -> Status:
    """Any word that does not say that a run finished, or never began, marks a failure."""
    if is_choice(column):
        marks = read_marks(column).values
        return Status(marks == bool(says_failed(column.words)), np.zeros(len(marks), bool))
    codes, texts = column.coded
    folded = [fold(text) for text in texts]
    absent = np.array([bool(says_absent(text)) for text in folded])
    finished = np.array([bool(_says_finished(text)) for text in folded])
    return Status(~(finished | absent)[codes], absent[codes])


def find_status(
    table: Table, others: Sequence[Column], value: Column, options: Options
) -> Column | None:
    """The column that says which runs failed. Positions and choices already allow for that."""
    if options.status_column is not None:
        named = table.find(options.status_column, option("status_column"))
        if read_status(named).failed.all():
            fault = f"No cell of {named.name!r} says that a run finished."
            raise InputError(fault, "Write 'ok' for those that did, or leave them empty.")
        return named
    column, unknown = guess_status(table, others, value, options)
    if column and unknown:
        offers = [
            Offer("If such runs failed, and so come last", {"status_column": column.name}),
            Offer("If their values stand", {"entry_features": column.name}),
        ]
        raise ask(f"Column {column.name!r} says {unknown!r} of some runs.", offers)
    return column


def guess_status(
    table: Table, others: Sequence[Column], value: Column, options: Options
) -> tuple[Column | None, str]:
    """A column that looks like a status, with any word of it that is not understood."""
    kept = table.select(options.entry_features, "entry_features") if options.entry_features else []
    is_placed = words.names_positions(value.words) and not np.isnan(value.results.values).any()
    if is_placed or is_choice(value):
        return None, ""
    for column in without(others, *kept):
        is_flag_name = _says_finished(column.words) or says_failed(column.words)
        if is_flag_name and is_choice(column):
            return column, ""
        if column.holds_numbers:
            continue
        texts = {fold(text): text for text in column.coded[1] if text}
        finished = set(filter(_says_finished, texts))
        failures = {text for text in texts if says_failed(text) or says_absent(text)}
        known = {*finished, *failures, *_OTHER_FAILURES}
        unknown = [texts[text] for text in texts if text not in known]
        if failures and not unknown and not read_status(column).failed.all():
            return column, ""
        n_signs = bool(finished) + bool(failures) + bool(words.names_status(column.words))
        if unknown and n_signs >= 2 and not read_status(column).failed.all():
            return column, unknown[0]
    return None, ""


def follows_result(column: Column, value: Column, rows: Array) -> bool:
    """Whether a column orders the lines of each ranking as the value does, or in reverse.

    Points do that, and a flag for the winner. A price that merely sways the choice does not.
    """
    result = _numbers(value)
    own = _numbers(column)
    # Each line is compared with the first line of the next lower value in its ranking.
    order = np.lexsort((result, rows))
    result = result[order]
    own = own[order]
    rows = rows[order]
    is_new = np.append(True, (np.diff(result) != 0) | (np.diff(rows) != 0))
    if is_choice(value):  # There, each line is compared with the one that was chosen.
        other = np.searchsorted(rows, rows, side="right") - 1
    else:
        other = np.flatnonzero(is_new)[np.maximum(np.cumsum(is_new) - 2, 0)]
    is_compared = (rows == rows[other]) & (np.abs(result - result[other]) > 0)
    steps = (own - own[other])[is_compared]
    n_up = np.count_nonzero(steps > 0)
    n_down = np.count_nonzero(steps < 0)
    is_named = words.likely_direction(column.name) or words.names_choices(column.words)
    least = max(1 if is_named else _LEAST_COMPARISONS, (rows[-1] + 1) / 2)
    return bool(n_up + n_down >= least and min(n_up, n_down) <= _EXCEPTIONS * (n_up + n_down))


def restates_result(column: Column, value: Column, item: Column | None, rows: Array) -> bool:
    """Whether a column that varies within a ranking is an outcome, and so can predict nothing."""
    is_other_end = scale_end(value.name) > 0 and scale_end(column.name) < 0
    if is_other_end or words.names_status(column.words):
        return True
    # What is fixed for an item was known before, however well it foretells the result.
    if item and item.n_labels <= len(rows) / 2 and is_constant_within(column.labels, item.labels):
        return False
    if not is_choice(value):
        # Beside a position, a time or a cost may describe the item. Beside a measure it is another.
        direction = words.likely_direction(column.name)
        is_placed = words.names_positions(value.words)
        is_outcome = words.names_positions(column.words) or words.names_choices(column.words)
        if is_outcome or words.sure_direction(column.name) is not None:
            return True
        if direction is not None and not is_placed and column.words != "cost":
            return True
    if column.holds_results or is_choice(column):
        return follows_result(column, value, rows)
    has_evidence = len(rows) >= value.n_labels + _LEAST_COMPARISONS
    return has_evidence and is_constant_within(column.labels, value.labels)


def restates_item(column: Column, item: Column | None) -> bool:
    """Whether a column that varies within a ranking only identifies the item, or the line."""
    is_id = words.names_ids(column.words)
    if item is not None and are_aliases(column, item):
        if is_id or not column.holds_numbers or words.names_items(column.words):
            return True
        # A number for each item describes it, unless the numbers merely count the items.
        numbers = column.numbers.values[first_lines(number_lines([column]))]
        return item.n_labels > 2 and sorted(numbers - numbers.min()) == list(range(item.n_labels))
    is_unique = column.n_labels == len(column.cells)
    if is_unique and column.is_numeric:
        counts_lines = (column.cells.diff().iloc[1:] == 1).all() and len(column.cells) >= 10
        return bool(is_id or counts_lines)
    if is_id and (is_unique or column.holds_numbers):
        return True
    is_prose = any(" " in text for text in column.examples)
    return holds_ids(column) and not is_prose


def _numbers(column: Column) -> Array:
    parsed = read_marks(column) if is_choice(column) else column.results
    return np.where(np.isinf(parsed.values), np.nan, parsed.values)
