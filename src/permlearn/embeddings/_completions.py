"""The full rankings that agree with a row, each named by a Lehmer code.

Take a row's items best first, the unranked ones last. Each may pass the earlier items of its own
tie, or any earlier item if it is unranked, and every set of such choices is one completion.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.embeddings._lehmer import LehmerEmbedding
from permlearn.rankings import Rankings


def count_choices(table: Rankings) -> Array:
    """At each position of each row, the number of choices. Their product counts the completions."""
    start = np.take_along_axis(table.spans.start * (table.levels > 0), table.spans.order, axis=1)
    return np.arange(1, table.n_items + 1) - start


def draw_completions(table: Rankings, uniforms: Array) -> Array:
    """A uniform completion of each row, from as many numbers in [0, 1) as the table has cells."""
    return _decode(table, np.floor(uniforms * count_choices(table)))


def list_completions(table: Rankings) -> tuple[Array, Array]:
    """Every completion of every row: the row that each belongs to, and its ranks."""
    choices = count_choices(table)
    counts = choices.prod(axis=1)
    rows = np.repeat(np.arange(len(table)), counts)
    serial = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    codes = serial[:, None] // (choices.cumprod(axis=1) // choices)[rows] % choices[rows]
    return rows, _decode(table[rows], codes)


def _decode(table: Rankings, codes: Array) -> Array:
    ranks = np.empty(codes.shape, np.int64)
    np.put_along_axis(ranks, table.spans.order, LehmerEmbedding().inverse_transform(codes), axis=1)
    return ranks
