"""Pre-images that favour no column where several rankings are equally near.

A solver settles an exact tie by the order in which it meets the items. So each row hands it the
items in an order of its own, which follows from that row's values and the items' names alone.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_if_long
from permlearn._runtime.threads import blocks, map_threads
from permlearn.ordering import BatchSolver, count_items
from permlearn.rankings import by_name, order_to_ranks


def order_by_score(scores: Array, item_names: Array | None = None) -> Array:
    """Each row's columns from the highest score down. A hash of the row settles exact ties."""
    n_items = scores.shape[1]
    columns = np.arange(n_items) if item_names is None else by_name(item_names)
    scores = scores[:, columns]
    numbers = np.arange(1, n_items + 1, dtype=np.uint64)
    digests = coarsen(scores).astype(np.uint64) @ _mix(numbers)
    return columns[np.lexsort((_mix(_mix(digests)[:, None] + numbers), -scores))]


def order_pairs(margins: Array, solver: BatchSolver, item_names: Array | None = None) -> Array:
    """For each row of margins over the pairs i < j, the ranks that gain the most."""
    margins = np.require(margins, np.float64, ["C", "W"])
    n_items = count_items(margins.shape[1])
    orders = np.empty((len(margins), n_items), np.int64)
    shuffled = np.empty_like(margins)

    def shuffle(rows: slice) -> None:
        orders[rows] = order_by_score(_net_margins(coarsen(margins[rows]), n_items), item_names)
        _reorder_pairs(margins[rows], orders[rows], shuffled[rows])

    map_threads(shuffle, blocks(len(margins), 2**18 / n_items**2), solver.n_jobs)
    return restore_columns(solver.solve(shuffled).ranks, orders)


def assign_positions(gains: Array, item_names: Array | None = None) -> Array:
    """For each item × position matrix, the ranks with the largest total gain."""
    ranks = np.empty(gains.shape[:2], np.int64)
    for rows in blocks(len(gains), 2**20 / gains.shape[1] ** 2):
        earliness = coarsen(gains[rows]) @ -np.arange(1, gains.shape[1] + 1)
        orders = order_by_score(earliness, item_names)
        for row, matrix, order in zip(ranks[rows], gains[rows], orders, strict=True):
            row[order] = linear_sum_assignment(matrix[order], maximize=True)[1] + 1
    return ranks


def restore_columns(ranks: Array, orders: Array) -> Array:
    """From the ranks of the items as ``orders`` lists them, their ranks by column."""
    return np.take_along_axis(ranks, order_to_ranks(orders) - 1, axis=1)


def coarsen(values: Array) -> Array:
    """Each row as small whole numbers, whose sums are exact and which rounding errors rarely move.

    The odd factors keep round numbers away from the steps.
    """
    largest = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True, initial=0)
    exponents = np.frexp(0.73 * largest)[1]
    return np.rint(np.ldexp(values, -exponents) * 158.2167).astype(np.int64)


def _mix(words: Array) -> Array:
    """Scramble 64-bit words, so that near words give unrelated results."""
    for _ in range(3):
        words = words * np.uint64(0x2545F4914F6CDD1D)
        words ^= words >> np.uint64(29)
    return words


@jit_if_long(lambda margins, _: margins.size)
def _net_margins(margins: Array, n_items: int) -> Array:
    net = np.zeros((len(margins), n_items), np.int64)
    for row in range(len(margins)):
        pair = 0
        for i in range(n_items):
            for j in range(i + 1, n_items):
                net[row, i] += margins[row, pair]
                net[row, j] -= margins[row, pair]
                pair += 1
    return net


@jit_if_long(lambda margins, *_: 2 * margins.size)
def _reorder_pairs(margins: Array, orders: Array, shuffled: Array) -> None:
    n_items = orders.shape[1]
    for row in range(len(margins)):
        pair = 0
        for a in range(n_items):
            for b in range(a + 1, n_items):
                i = min(orders[row, a], orders[row, b])
                j = max(orders[row, a], orders[row, b])
                margin = margins[row, i * (2 * n_items - i - 1) // 2 + j - i - 1]
                shuffled[row, pair] = margin if i == orders[row, a] else -margin
                pair += 1
