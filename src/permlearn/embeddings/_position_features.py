"""The weighted Kendall feature map for any matrix U, and its transpose.

The feature of the ordered pair (i, j) is ``U[σ(i), σ(j)]`` if i is ahead and 0 if not. With ties
it is the mean of that over the pairs of positions that the two items can take.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.rankings import Rankings


def item_pair_features(table: Rankings, *matrices: Array) -> Array:
    """The n² features of each row for each strictly upper triangular ``U``, side by side."""
    features = np.zeros((len(matrices), len(table), table.n_items, table.n_items))
    for U, part in zip(matrices, features, strict=True):
        _fill_item_pairs(table.levels, table.spans.order, table.n_levels, U, part)
    return features.swapaxes(0, 1).reshape(len(table), -1)


def position_pair_features(table: Rankings, B: Array) -> Array:
    """``(rows, P)``: what multiplies each ``U[a, b]``, a < b, in ``Σ B[i, j] · feature(i, j)``."""
    features = np.empty((len(table), table.n_pairs))
    _fill_position_pairs(table.levels, table.spans.order, table.n_levels, B, features)
    return features


@jit
def _fill_item_pairs(
    levels: Array, order: Array, n_levels: Array, U: Array, features: Array
) -> None:
    n_items = len(U)
    means = np.empty((n_items, n_items))
    for row in range(len(levels)):
        level = levels[row] - 1
        source = U
        if n_levels[row] < n_items:
            _block_means(U, level[order[row]], n_levels[row], means)
            source = means
        for i in range(n_items):
            for j in range(n_items):
                features[row, i, j] = source[np.uint32(level[i]), np.uint32(level[j])]
            features[row, i, i] = 0.0


@jit
def _fill_position_pairs(
    levels: Array, order: Array, n_levels: Array, B: Array, features: Array
) -> None:
    n_items = len(B)
    means = np.empty((n_items, n_items))
    for row in range(len(levels)):
        source, index = B, order[row]
        if n_levels[row] < n_items:
            level = (levels[row] - 1).astype(np.int32)
            _block_means(B, level, n_levels[row], means)
            source, index = means, level[index]
        pair = 0
        for a in range(n_items):
            for b in range(a + 1, n_items):
                features[row, pair] = source[np.uint32(index[a]), np.uint32(index[b])]
                pair += 1


@jit
def _block_means(matrix: Array, block: Array, n_blocks: int, means: Array) -> None:
    """The mean off-diagonal entry for each pair of blocks."""
    sizes = np.zeros(n_blocks)
    means[:n_blocks, :n_blocks] = 0.0
    for i in range(len(block)):
        sizes[block[i]] += 1
        for j in range(len(block)):
            if i != j:
                means[block[i], block[j]] += matrix[i, j]
    for g in range(n_blocks):
        for h in range(n_blocks):
            means[g, h] /= max(sizes[g] * (sizes[h] - (g == h)), 1.0)
