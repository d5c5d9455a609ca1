"""Pair signs as bits: concordant less discordant pairs by XOR and popcount, 64 pairs a word.

A ranking with ties is packed twice, with every tie broken one way and then the opposite way. Its
pair signs are the mean of the two, so the same loops serve.
"""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.intrinsics import (
    count_block,
    count_differences,
    has_vector_popcount,
    popcount,
)
from permlearn.kernels._tiles import Plan
from permlearn.rankings import Rankings, Spans

# Long rows are compared this many words at a time, so that a tile's share stays in cache.
_CACHED_WORDS = 512


def packed_plan(n_items: int, n_rows: int, has_ties: bool) -> Plan:
    """For rankings without gaps."""
    n_pairs = n_items * (n_items - 1) // 2
    n_words = n_pairs // 64 + 1
    in_eights = n_words > 2 and has_vector_popcount()
    is_long = n_words > 24 and not in_eights
    width = (n_words + 16) // 16 * 16 if is_long else n_words + 1

    def prepare(table: Rankings) -> tuple[Array, int]:
        """Words by plane, group of rows, word and row within the group; and the number of rows."""
        lanes = 8 if in_eights else 1 if is_long else len(table)
        planes = _aligned_zeros((1 + int(table.tied.any()), -(-len(table) // lanes), width, lanes))
        _pack(table.spans, planes)
        if is_long:
            halves = planes.reshape(-1, 2, 4)
            halves[:, 1] ^= halves[:, 0]  # The form that count_differences reads.
        return planes, len(table)

    def compare(x: tuple[Array, int], y: tuple[Array, int]) -> Array:
        loop = _compare_eights if in_eights else _compare_long if is_long else _compare_short
        return np.ascontiguousarray(loop(x[0], y[0], n_pairs)[: x[1], : y[1]])

    # Tiles on the diagonal are computed whole, so costly rows go in small blocks.
    block_rows = min(256, max(32, n_rows // 128 * 8)) if n_words > 2 else 256
    return Plan(prepare, compare, block_rows, 8 * width * (1 + has_ties), mirror=n_words > 2)


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Words that start on a cache line, so that no vector load straddles two."""
    words = np.zeros(math.prod(shape) + 7, np.int64)
    return words[-words.ctypes.data // 8 % 8 :][: math.prod(shape)].reshape(shape)


@jit
def _pack(spans: Spans, planes: Array) -> None:
    """Bit ``i (i - 1) / 2 + j`` says whether item j < i is ahead of item i."""
    n_items, lanes = spans.order.shape[1], planes.shape[3]
    ahead = np.zeros(n_items // 64 + 1, np.int64)
    for plane in range(len(planes)):
        for row in range(len(spans.order)):
            order, target = spans.order[row], planes[plane, row // lanes, :, row % lanes]
            ahead[:] = 0
            for position in range(n_items):
                item = order[position]
                if plane:
                    item = order[2 * spans.start[row, item] + spans.size[row, item] - 1 - position]
                offset, last = item * (item - 1) // 2, item >> 6
                at, shift, carry = offset >> 6, offset & 63, 0
                for word in range(last + 1):
                    bits = ahead[word] if word < last else ahead[word] & ((1 << (item & 63)) - 1)
                    target[np.uint64(at + word)] |= bits << shift | carry
                    carry = (bits >> 1 >> (63 - shift)) & ((1 << shift) - 1)
                target[np.uint64(at + last + 1)] |= carry
                ahead[np.uint64(last)] |= 1 << (item & 63)


@jit
def _compare_short(x: Array, y: Array, n_pairs: int) -> Array:
    """Rankings lie along the last axis, so that the inner loop is one long vector."""
    tile = np.empty((x.shape[3], y.shape[3]))
    discordant = np.empty(y.shape[3], np.int32)
    for i in range(len(tile)):
        discordant[:] = 0
        for word in range(x.shape[2] - 1):
            for a in range(len(x)):
                for b in range(len(y)):
                    bits = x[a, 0, word, i]
                    for j in range(len(discordant)):
                        discordant[j] += popcount(bits ^ y[b, 0, word, j])
        for j in range(len(discordant)):
            tile[i, j] = n_pairs - 2 / (len(x) * len(y)) * discordant[j]
    return tile


@jit
def _compare_eights(x: Array, y: Array, n_pairs: int) -> Array:
    """Eight rankings against eight, for processors that count the bits of a whole vector."""
    counts = np.zeros((x.shape[1], y.shape[1], 8, 8), np.int64)
    for first in range(0, x.shape[2], _CACHED_WORDS):
        stop = first + _CACHED_WORDS
        for a in range(len(x)):
            for b in range(len(y)):
                for i in range(x.shape[1]):
                    for j in range(y.shape[1]):
                        count_block(x[a, i, first:stop], y[b, j, first:stop], counts[i, j])
    tile, step = np.empty((8 * x.shape[1], 8 * y.shape[1])), 2 / (len(x) * len(y))
    for i in range(len(tile)):
        for j in range(y.shape[1]):
            for lane in range(8):
                tile[i, 8 * j + lane] = n_pairs - step * counts[i // 8, j, i % 8, lane]
    return tile


@jit
def _compare_long(x: Array, y: Array, n_pairs: int) -> Array:
    """One ranking against another, with adders in place of most popcounts."""
    n_x, n_y, width = x.shape[1], y.shape[1], x.shape[2]
    tile = np.full((n_x, n_y), float(n_pairs))
    for first in range(0, width, _CACHED_WORDS):
        n_groups = min(_CACHED_WORDS, width - first) // 16
        for a in range(len(x)):
            for b in range(len(y)):
                for i in range(n_x):
                    x_at, y_at = (a * n_x + i) * width + first, b * n_y * width + first
                    for j in range(n_y):
                        discordant = count_differences(x, x_at, y, y_at + j * width, n_groups)
                        tile[i, j] -= 2 / (len(x) * len(y)) * discordant
    return tile
