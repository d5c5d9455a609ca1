"""Columns of results, in which a word such as ``DNF`` or ``OOM`` may stand for a number."""

from collections.abc import Iterable, Sequence

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.io._detect.directions import Direction
from permlearn.io._layouts.mentions import Parsed
from permlearn.io._table.cells import fold, says_absent, says_failed
from permlearn.io._table.columns import Column, Numbers, Table


def read_results(
    table: Table, columns: Sequence[Column], parsed: Iterable[Numbers], what: str = "a number"
) -> tuple[Array, Array]:
    """A column of numbers for each, with NaN for a word; and where that word is a failure."""
    values = []
    failed = []
    is_failure: dict[str, bool] = {}
    for column, (numbers, stray) in zip(columns, parsed, strict=True):
        has_failed = np.zeros(len(numbers), bool)
        if stray.any():
            codes, texts = column.coded
            fails = np.array([bool(says_failed(fold(text))) for text in texts])
            is_word = fails | [bool(says_absent(fold(text))) for text in texts]
            is_failure |= {texts[at]: fails[at] for at in np.flatnonzero(is_word)}
            has_failed = fails[codes]
            stray = stray & ~is_word[codes]
        values.append(table.require_numbers(column, Numbers(numbers, stray), what))
        failed.append(has_failed)
    for is_last, meaning in ((True, "last in its ranking"), (False, "unranked")):
        if found := [word for word, fails in is_failure.items() if fails == is_last]:
            table.note(f"An item marked {listing(found)} is {meaning}.")
    return np.array(values).T, np.array(failed).T


def signs(higher_is_better: Direction) -> Array:
    """The factor that makes lower better: one for all the rankings, or one for each."""
    return np.where(np.atleast_1d(higher_is_better), -1, 1)


def put_last(values: Array, failed: Array) -> Array:
    """Where lower is better, give the failures a value that is worse than any other."""
    if not failed.any():
        return values
    return np.where(failed, 2 * np.nanmax(np.abs(values), initial=0) + 1, values)


def forget_failures(parsed: Parsed, failed: Array) -> Parsed:
    """After `put_last`: a failure has a place, but no measured value."""
    if parsed.values is None or not failed.any():
        return parsed
    is_failure = parsed.values == np.nanmax(parsed.values)
    return parsed._replace(values=np.where(is_failure, np.nan, parsed.values))
