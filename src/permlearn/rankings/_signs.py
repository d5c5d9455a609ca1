"""The pair signs of a ranking: the Kemeny embedding, and the Kendall kernel's feature map."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_if_long
from permlearn._runtime.limits import check_array_size
from permlearn.rankings._table import Rankings


def pair_signs(table: Rankings, *, mask_gaps: bool = False, dtype: Any = np.float64) -> Array:
    """For each pair i < j: +1 if i is ahead, -1 if j is, 0 if tied.

    A pair with an unranked item gets its mean over all completions, or NaN with ``mask_gaps``.
    """
    shape = (len(table), table.n_pairs)
    way_out = "Use fewer rows or items at a time."
    check_array_size(shape, "A table of pair signs", way_out, np.dtype(dtype).itemsize)
    signs = np.empty(shape, dtype)
    if mask_gaps or not table.gapped.any():
        lead = np.full(table.levels.shape, np.nan)
    else:
        lead = table.centred()
    _fill_signs(table.levels, lead, signs)
    return signs


def pair_matrices(pairs: Array, n_items: int, mirror: int = -1) -> Array:
    """Spread one value a pair over n × n matrices, times ``mirror`` below the diagonal."""
    i, j = np.triu_indices(n_items, 1)
    matrices = np.zeros((*pairs.shape[:-1], n_items, n_items))
    matrices[..., i, j] = pairs
    matrices[..., j, i] = mirror * pairs
    return matrices


@jit_if_long(lambda levels, lead, signs: 2 * signs.size)
def _fill_signs(levels: Array, lead: Array, signs: Array) -> None:
    n_items = levels.shape[1]
    for row in range(len(levels)):
        pair = 0
        for i in range(n_items):
            a = levels[row, i]
            for j in range(i + 1, n_items):
                b = levels[row, j]
                observed = (a > 0) & (b > 0)
                signs[row, pair] = np.sign(b - a) if observed else lead[row, i] - lead[row, j]
                pair += 1
