"""Ids of several columns: which complete the key, and which the replicates share."""

from collections.abc import Sequence

import pandas as pd

from permlearn.io._advice import Offer, ask
from permlearn.io._detect import words
from permlearn.io._detect.long.values import (
    names_measure,
)
from permlearn.io._table.columns import Column, Heading, name_list
from permlearn.io._table.keys import number_lines

_MOST_COLUMNS = 60


def with_replicates(
    ids: Sequence[Column], item: Column | None, others: list[Column]
) -> list[Column]:
    """Where an id lists its items again and again, further columns must tell the runs apart."""
    if item is None or _is_key([*ids, item]):
        return list(ids)
    replicates = [c for c in others if words.names_replicates(c.words) and c.n_labels > 1]
    for added in [*([column] for column in replicates), replicates]:
        if _is_key([*ids, *added, item]):
            return [*ids, *added]
    n_ids = number_lines(ids).max() + 1
    for column in others[:_MOST_COLUMNS]:
        wider = [*ids, column]
        is_repeat = n_ids < number_lines(wider).max() + 1 <= len(item.cells) / 2
        if is_repeat and not names_measure(column) and _is_key([*wider, item]):
            names = [own.name for own in wider]
            offer = Offer(f"If {column.name!r} tells the runs apart", {"id_column": names})
            raise ask(f"{item.name!r} repeats within one {name_list(ids)}.", [offer])
    return list(ids)


def _is_key(columns: list[Column]) -> bool:
    numbers = number_lines(columns)
    return bool(numbers[-1] == len(numbers) - 1)


def find_shared(ids: list[Column]) -> Column:
    """The label that an id's replicates share."""
    return _join(_outer_ids(ids))


def _outer_ids(ids: list[Column]) -> list[Column]:
    numbers = number_lines(ids)
    if len(ids) == 1 or numbers.max() + 1 < len(numbers):  # No column counts the replicates.
        return ids
    # The last part counts the repeats of the rest, unless a header says which does.
    outer = [column for column in ids if not words.names_replicates(column.words)]
    return outer if 0 < len(outer) < len(ids) else ids[:-1]


def _join(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    name = " × ".join(column.name for column in columns)
    labels = [" × ".join(row) for row in zip(*(column.texts for column in columns), strict=True)]
    return Column(Heading(name, name), pd.Series(labels, dtype=object), is_in_file=False)
