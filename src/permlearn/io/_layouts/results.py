"""Columns of results, in which a word such as ``DNF`` or ``OOM`` may stand for a number."""

from collections.abc import Iterable, Sequence

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.io._detect.directions import Direction
from permlearn.io._layouts.mentions import Parsed
from permlearn.io._table.cells import fold, says_absent, says_failed
from permlearn.io._table.columns import Column, Numbers, Table

_INFINITIES = {"inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


def read_results(
    table: Table,
    columns: Sequence[Column],
    parsed: Iterable[Numbers],
    what: str = "a number",
    *,
    are_measured: bool = False,
) -> tuple[Array, Array]:
    """A column of numbers for each, with NaN for a word; and where that word is a failure.

    Measurements may be infinite, which `fail_infinite` settles once their direction is known.
    """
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
        if are_measured:
            numbers = _with_infinities(column, Numbers(numbers, stray))
            is_infinite = np.isinf(numbers)
            table.require_numbers(
                column, Numbers(np.zeros(len(numbers)), stray & ~is_infinite), what
            )
        else:
            table.require_numbers(column, Numbers(numbers, stray), what)
        values.append(numbers)
        failed.append(has_failed)
    for is_last, meaning in ((True, "last in its ranking"), (False, "unranked")):
        if found := [word for word, fails in is_failure.items() if fails == is_last]:
            table.note(f"An item marked {listing(found)} is {meaning}.")
    return np.array(values).T, np.array(failed).T


def _with_infinities(column: Column, parsed: Numbers) -> Array:
    if not parsed.stray.any():
        return parsed.values
    spelt = column.parse_texts(lambda text, _: _INFINITIES.get(text.casefold()))
    return np.where(spelt.stray, parsed.values, spelt.values)


def fail_infinite(
    table: Table, columns: Sequence[Column], values: Array, failed: Array
) -> tuple[Array, Array]:
    """Where lower is better, an infinite value is a failure, as that of a run that diverged."""
    is_infinite = np.isinf(values)
    if not is_infinite.any():
        return values, failed
    for column, own in zip(columns, values.reshape(len(table), -1).T, strict=True):
        fault = "would be an infinitely good result."
        table.refuse(column, own == -np.inf, fault, "If the run failed, write 'failed'.")
    table.note(f"{is_infinite.sum():,} infinitely bad result(s) come last.")
    return np.where(is_infinite, np.nan, values), failed | is_infinite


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
