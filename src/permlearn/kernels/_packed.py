"""Pair signs as bits: concordant less discordant pairs by XOR and popcount, 64 pairs a word."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.intrinsics import popcount
from permlearn.kernels._tiles import Plan
from permlearn.rankings._table import Rankings, Spans

# This many words of a block stay in the fastest cache while every row of the other passes by.
_CACHED_WORDS = 3072


def packed_plan(n_items: int, n_rows: int, has_ties: bool) -> Plan:
    """For rankings without gaps. Ties take a second plane of bits, which marks the tied pairs."""
    n_pairs = n_items * (n_items - 1) // 2
    n_words = n_pairs // 64 + 1
    compare = _compare_tied if has_ties else _compare_full

    def prepare(table: Rankings) -> Array:
        planes = np.zeros((1 + has_ties, len(table), n_words + 1), np.int64)
        _pack(table.spans, planes)
        return np.ascontiguousarray(planes[:, :, :n_words].transpose(0, 2, 1))

    # Tiles on the diagonal are computed whole, so costly rows go in small blocks.
    block_rows = 256 if n_words < 16 else min(256, max(32, n_rows // 256 * 32))
    row_bytes = 8 * n_words * (1 + has_ties)
    return Plan(prepare, lambda a, b: compare(a, b, n_pairs), block_rows, row_bytes)


@jit
def _pack(spans: Spans, planes: Array) -> None:
    """Bit ``i (i - 1) / 2 + j`` says whether item j < i is ahead of i, or tied with it."""
    n_items = spans.order.shape[1]
    ahead = np.zeros(n_items // 64 + 1, np.int64)
    level = np.zeros(n_items // 64 + 1, np.int64)
    for row in range(len(spans.order)):
        order, ahead_bits, tie_bits = spans.order[row], planes[0, row], planes[-1, row]
        ahead[:] = 0
        first = 0
        while first < n_items:
            stop = first + spans.size[row, order[first]]
            for position in range(first, stop):  # A tie is listed in column order.
                item = order[position]
                _copy_bits(ahead, item, ahead_bits)
                if position > first:
                    _copy_bits(level, item, tie_bits)
                level[item >> 6] |= 1 << (item & 63)
            for position in range(first, stop):
                word = order[position] >> 6
                ahead[word] |= level[word]
                level[word] = 0
            first = stop


@jit
def _copy_bits(source: Array, item: int, target: Array) -> None:
    """Copy the first ``item`` bits of the source to the item's place in the target."""
    offset = item * (item - 1) // 2
    at, shift = offset >> 6, offset & 63
    for word in range((item + 63) >> 6):
        bits = source[word]
        if word == item >> 6:
            bits &= (1 << (item & 63)) - 1
        target[at + word] |= bits << shift
        target[at + word + 1] |= (bits >> 1 >> (63 - shift)) & ((1 << shift) - 1)


@jit
def _compare_full(x: Array, y: Array, n_pairs: int) -> Array:
    """``P - 2 nd``. Rows lie along the last axis, so that the inner loop is one long vector."""
    n_words, n_x, n_y = x.shape[1], x.shape[2], y.shape[2]
    discordant = np.zeros((n_x, n_y), np.int64)
    step = _CACHED_WORDS // n_y // 4 * 4
    for first in range(0, n_words, step):
        stop = min(first + step, n_words)
        fours = first + (stop - first) // 4 * 4
        for i in range(n_x):
            for word in range(first, fours, 4):
                w = np.uint64(word)
                w1, w2, w3 = w + np.uint64(1), w + np.uint64(2), w + np.uint64(3)
                a, b, c, d = x[0, w, i], x[0, w1, i], x[0, w2, i], x[0, w3, i]
                for j in range(n_y):
                    discordant[i, j] += (
                        popcount(a ^ y[0, w, j])
                        + popcount(b ^ y[0, w1, j])
                        + popcount(c ^ y[0, w2, j])
                        + popcount(d ^ y[0, w3, j])
                    )
            for word in range(fours, stop):
                a = x[0, word, i]
                for j in range(n_y):
                    discordant[i, j] += popcount(a ^ y[0, word, j])
    return _subtract_from(n_pairs, 2, discordant)


@jit
def _compare_tied(x: Array, y: Array, n_pairs: int) -> Array:
    """``P - (pairs tied on either side) - 2 nd``."""
    n_words, n_x, n_y = x.shape[1], x.shape[2], y.shape[2]
    lost = np.zeros((n_x, n_y), np.int64)
    step = _CACHED_WORDS // (2 * n_y)
    for first in range(0, n_words, step):
        for i in range(n_x):
            for word in range(first, min(first + step, n_words)):
                w = np.uint64(word)
                ahead, tied = x[0, w, i], x[1, w, i]
                for j in range(n_y):
                    either = tied | y[1, w, j]
                    lost[i, j] += popcount(either) + 2 * popcount((ahead ^ y[0, w, j]) & ~either)
    return _subtract_from(n_pairs, 1, lost)


@jit
def _subtract_from(total: int, times: int, counts: Array) -> Array:
    """``total - times · counts`` as floats, in the same memory. Packed totals fit 32 bits."""
    result = counts.view(np.float64)
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            result[i, j] = total - times * np.float64(np.int32(counts[i, j]))
    return result
