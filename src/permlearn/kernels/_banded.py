"""Sums over concordant pairs, for sixteen rankings at a time.

Each ranking is cut into bands of about n^(1/3) positions, and a pair of items is of one of three
kinds. If it shares a band of x, it is compared directly. If not, but it shares a band of y, it is
compared directly from y's side. The others are summed from the totals of the cells in which the
bands cross. That is n^(4/3) steps where prefix sums take n log n, but nearly all of them are vector
operations, with a lane for each of sixteen rankings, so it is faster at the usual lengths.
"""

from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.lanes import N_LANES, count_less, if_less, load, plus, store, times, zeros
from permlearn.kernels._chains import break_ties
from permlearn.kernels._tiles import Plan
from permlearn.rankings import Rankings, Spans

_LOWEST = -(2**15)  # Positions are held in 16 bits, counted from here.
_MOST_ITEMS_COUNTED = 2**16
_MOST_ITEMS_WEIGHED = 4_000


class _Block(NamedTuple):
    order: Array  #: (rows, n): the items, best first
    places: Array  #: (n, lanes): each item's position in each row
    bands: Array  #: (n, lanes): the number of its band


def suits_bands(x: Rankings, y: Rankings, *, weighted: bool) -> bool:
    """Whether the rankings are short enough, and so many that most lanes are filled."""
    most = _MOST_ITEMS_WEIGHED if weighted else _MOST_ITEMS_COUNTED
    return x.n_items <= most and min(len(x), len(y)) >= 0.75 * N_LANES


def kendall_plan(n_items: int, has_ties: bool) -> Plan:
    """Concordant less discordant pairs.

    Ties are broken by column, forwards in both rankings and then backwards in both. In the mean of
    the two counts, a pair tied in one ranking cancels, and a pair tied in both is concordant.
    """
    width = 4 * round(0.75 * n_items ** (1 / 3) + 1)
    n_pairs = n_items * (n_items - 1) / 2

    def prepare(table: Rankings) -> tuple[Spans, list[_Block]]:
        sides = (False, True) if table.tied.any() else (False,)
        return table.spans, [_cut(break_ties(table, backwards=side), width) for side in sides]

    def compare(first: tuple[Spans, list[_Block]], second: tuple[Spans, list[_Block]]) -> Array:
        x_spans, xs = first
        y_spans, ys = second
        forwards = _count_concordant(xs[0], ys[0], width)
        if len(xs) == len(ys) == 1:
            return 2 * forwards - n_pairs
        backwards = _count_concordant(xs[-1], ys[-1], width)
        return forwards + backwards - n_pairs - _count_tied_in_both(x_spans, y_spans.start)

    return Plan(prepare, compare, N_LANES, 20 * n_items * (1 + 2 * has_ties))


def multiplicative_plan(u: Array) -> Plan:
    """``Σ w[i] w[j]`` over the concordant pairs of full rankings, with ``w = u[x] u[y]``."""
    width = round(1.8 * len(u) ** (1 / 3))

    def prepare(table: Rankings) -> tuple[_Block, Array]:
        return _cut(table, width), _by_lane(u[table.spans.start])

    def compare(first: tuple[_Block, Array], second: tuple[_Block, Array]) -> Array:
        x, x_weights = first
        y, y_weights = second
        tile = _sum_products(x.order, u, y.places, y_weights, y.bands, width)
        return _join(tile, _sum_products(y.order, u, x.bands, x_weights, x.bands[:0], width))

    return Plan(prepare, compare, N_LANES, 28 * len(u))


def _cut(table: Rankings, width: int) -> _Block:
    start = _by_lane(table.spans.start)
    bands = (start // width).astype(np.int16)
    return _Block(table.spans.order, (start + _LOWEST).astype(np.int16), bands)


def _by_lane(values: Array) -> Array:
    lanes = np.zeros((values.shape[1], N_LANES), values.dtype)
    lanes[:, : len(values)] = values.T
    return lanes


def _join(tile: Array, other: Array) -> Array:
    """The sums from both sides, without the lanes that hold no ranking."""
    return tile[:, : len(other)] + other[:, : len(tile)].T


def _count_concordant(x: _Block, y: _Block, width: int) -> Array:
    tile = _count_in_bands(x.order, y.places, width) + _count_across(x.order, y.bands, width)
    return _join(tile, _count_in_bands(y.order, x.bands, width))


@jit
def _count_tied_in_both(x: Spans, y_start: Array) -> Array:
    """For each tie of x, the pairs of its items that start at the same position in y."""
    n_items = x.order.shape[1]
    tile = np.zeros((len(x.order), len(y_start)), np.int64)
    counts = np.zeros(n_items, np.int32)
    for row in range(len(x.order)):
        first = 0
        while first < n_items:
            tie = x.order[row, first : first + x.size[row, x.order[row, first]]]
            first += len(tie)
            if len(tie) == 1:
                continue
            for other in range(len(y_start)):
                starts = y_start[other]
                n_tied = 0
                for item in tie:
                    start = np.uint32(starts[np.uint32(item)])
                    n_tied += counts[start]
                    counts[start] += 1
                for item in tie:
                    counts[np.uint32(starts[np.uint32(item)])] = 0
                tile[row, other] += n_tied
    return tile


@jit
def _count_in_bands(order: Array, keys: Array, width: int) -> Array:
    """For each order and lane, the pairs within a band whose keys rise. The width is 4 k."""
    tile = np.zeros((len(order), N_LANES), np.int64)
    band = np.empty((width, N_LANES), np.int16)
    counts = np.empty((1, N_LANES), np.int16)
    for row in range(len(order)):
        for first in range(0, order.shape[1], width):
            size = min(width, order.shape[1] - first)
            for at in range(size):
                store(band, at, load(keys, order[row, np.uint64(first + at)]))
            for at in range(size, width):
                for lane in range(N_LANES):
                    band[at, lane] = _LOWEST
            # Four items at a time meet all the earlier ones, so that each load serves four pairs.
            count = zeros(counts)
            for at in range(0, width, 4):
                a, b = load(band, at), load(band, at + 1)
                c, d = load(band, at + 2), load(band, at + 3)
                count = count_less(count_less(count_less(count, a, b), a, c), a, d)
                other = count_less(count_less(count_less(zeros(counts), b, c), b, d), c, d)
                for earlier in range(at):
                    key = load(band, earlier)
                    count = count_less(count_less(count, key, a), key, b)
                    other = count_less(count_less(other, key, c), key, d)
                count = plus(count, other)
            store(counts, 0, count)
            for lane in range(N_LANES):
                tile[row, lane] += counts[0, lane]
    return tile


@jit
def _count_across(order: Array, bands: Array, width: int) -> Array:
    """The same, for the pairs that rise both in their band of the order and in ``bands``."""
    tile = np.zeros((len(order), N_LANES), np.int64)
    cells = np.zeros((order.shape[1] // width + 1, N_LANES), np.int32)
    passed = np.empty_like(cells)
    counts = np.empty((1, N_LANES), np.int32)
    for row in range(len(order)):
        passed[:] = 0
        for first in range(0, order.shape[1], width):
            store(counts, 0, zeros(counts))
            for at in range(first, min(first + width, order.shape[1])):
                item = np.uint32(order[row, np.uint64(at)])
                for lane in range(N_LANES):
                    cells[np.uint16(bands[item, lane]), lane] += 1
            _multiply_cells(cells, passed, counts, 0)
            _pass_cells(cells, passed)
            for lane in range(N_LANES):
                tile[row, lane] += counts[0, lane]
    return tile


@jit
def _multiply_cells(cells: Array, passed: Array, totals: Array, row: int) -> None:
    """Add to that row of totals each of a band's cells times all the passed cells before it."""
    total = load(totals, row)
    before = zeros(totals)
    for cell in range(len(cells)):
        total = plus(total, times(load(cells, cell), before))
        before = plus(before, load(passed, cell))
    store(totals, row, total)


@jit
def _pass_cells(cells: Array, passed: Array) -> None:
    """Move a band's cells into the totals of the bands before it."""
    for cell in range(len(cells)):
        store(passed, cell, plus(load(passed, cell), load(cells, cell)))
        store(cells, cell, zeros(cells))


@jit
def _sum_products(
    order: Array, u: Array, keys: Array, weights: Array, bands: Array, width: int
) -> Array:
    """``Σ w[i] w[j]``, where w is u of the position in the order times the lane's weight.

    The pairs are those within a band whose keys rise and, unless it is empty, across ``bands``.
    """
    tile = np.zeros((len(order), N_LANES))
    band = np.empty((width, N_LANES))
    w = np.empty((width, N_LANES))
    cells = np.zeros((len(u) // width + 1, N_LANES))
    passed = np.zeros((len(u) // width + 1, N_LANES))
    for row in range(len(order)):
        passed[:] = 0
        for first in range(0, len(u), width):
            items = order[row, first : first + width]
            total = load(tile, row)
            for at in range(len(items)):
                store(band, at, load(keys, items[at]))
                store(w, at, times(load(weights, items[at]), u[np.uint64(first + at)]))
            for at in range(len(items)):
                key = load(band, at)
                ahead = zeros(tile)
                for other in range(at):
                    ahead = plus(ahead, if_less(load(band, other), key, load(w, other)))
                total = plus(total, times(load(w, at), ahead))
            store(tile, row, total)
            if len(bands):
                for at in range(len(items)):
                    item = np.uint32(items[at])
                    for lane in range(N_LANES):
                        cells[np.uint16(bands[item, lane]), lane] += w[at, lane]
                _multiply_cells(cells, passed, tile, row)
                _pass_cells(cells, passed)
    return tile
