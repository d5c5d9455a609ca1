"""Pair signs as bits: concordant less discordant pairs by XOR and popcount, 64 pairs a word.

A ranking with ties is packed twice, with every tie broken one way and then the opposite way. Its
pair signs are the mean of the two, so the same loops serve.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.intrinsics import count_differences, popcount
from permlearn.kernels._tiles import Plan
from permlearn.rankings._table import Rankings, Spans

# Long rows are compared this many words at a time, so that a tile's share stays in cache.
_CACHED_WORDS = 512


def packed_plan(n_items: int, n_rows: int, has_ties: bool) -> Plan:
    """For rankings without gaps."""
    n_pairs = n_items * (n_items - 1) // 2
    n_words = n_pairs // 64 + 1
    is_long = n_words > 24
    width = (n_words + 16) // 16 * 16 if is_long else n_words + 1

    def prepare(table: Rankings) -> Array:
        planes = np.zeros((1 + table.tied.any(), len(table), width), np.int64)
        _pack(table.spans, planes)
        if not is_long:
            return np.ascontiguousarray(planes[:, :, :n_words].transpose(0, 2, 1))
        planes = planes.reshape(len(planes), len(table), -1, 2, 4)
        planes[:, :, :, 1] ^= planes[:, :, :, 0]  # The form that count_differences reads.
        return planes.reshape(len(planes), len(table), -1)

    def compare(x: Array, y: Array) -> Array:
        return (_compare_long if is_long else _compare_short)(x, y, n_pairs)

    # Tiles on the diagonal are computed whole, so costly rows go in small blocks.
    block_rows = min(256, max(32, n_rows // 16)) if n_words > 2 else 256
    return Plan(prepare, compare, block_rows, 8 * width * (1 + has_ties), mirror=n_words > 2)


@jit
def _pack(spans: Spans, planes: Array) -> None:
    """Bit ``i (i - 1) / 2 + j`` says whether item j < i is ahead of item i."""
    n_items = spans.order.shape[1]
    ahead = np.zeros(n_items // 64 + 1, np.int64)
    for plane in range(len(planes)):
        for row in range(len(spans.order)):
            order, target = spans.order[row], planes[plane, row]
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
    tile = np.empty((x.shape[2], y.shape[2]))
    discordant = np.empty(y.shape[2], np.int32)
    for i in range(len(tile)):
        discordant[:] = 0
        for word in range(x.shape[1]):
            for a in range(len(x)):
                for b in range(len(y)):
                    bits = x[a, word, i]
                    for j in range(len(discordant)):
                        discordant[j] += popcount(bits ^ y[b, word, j])
        for j in range(len(discordant)):
            tile[i, j] = n_pairs - 2 / (len(x) * len(y)) * discordant[j]
    return tile


@jit
def _compare_long(x: Array, y: Array, n_pairs: int) -> Array:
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
