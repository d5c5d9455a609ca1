"""The order-d Kendall kernel: common subsequences of length d."""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn._runtime.state import saved_as
from permlearn.exceptions import InputError
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._cells import list_cells
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import (
    Rankings,
    Spans,
    add_at,
    clear_table,
    sum_and_add,
    sum_before,
    table_shape,
)


@saved_as("HigherOrderKendallKernel")
class HigherOrderKendallKernel(RankingKernel):
    """The number of subsets of ``order`` items that both rankings put in the same order.

    Each pair of rows costs ``order`` · n log n [1]_. Ties are averaged exactly over their
    tie-breaks, for a further ``order``² · n, and unranked items are refused. The counts are
    floats, which are exact up to 2⁵³.

    Parameters
    ----------
    order : int
        The size of the subsets. 2 counts the concordant pairs.
    normalize : bool
        Divide by ``sqrt(k(x, x) k(y, y))``.

    See Also
    --------
    KendallKernel : The kernel on pairs of items.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.

    Examples
    --------
    >>> HigherOrderKendallKernel(3)([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]])
    array([[2.]])
    """

    _takes_gaps = False

    def __init__(self, order: int = 3, normalize: bool = False) -> None:
        self.order = order
        self.normalize = normalize

    def _refuse(self, table: Rankings) -> None:
        super()._refuse(table)
        order, n = check_count("order", self.order), table.n_items
        if order > n:
            raise InputError(option("order", order) + f" is more than the {n} items.", "Lower it.")
        d = min(order, n // 2)  # Shorter subsequences are counted on the way.
        if math.lgamma(n + 1) - math.lgamma(d + 1) - math.lgamma(n - d + 1) > 700:
            raise InputError(
                option("order", order) + f" makes the counts on {n:,} items overflow.", "Lower it."
            )

    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        compare = _compare_tied if x.tied.any() or y.tied.any() else _compare_full
        order = int(self.order)
        return loop_plan(lambda t: t.spans, lambda a, b: compare(a, b, order), x.n_items * order)


@jit
def _compare_full(x: Spans, y: Spans, order: int) -> Array:
    n_items = x.order.shape[1]
    base, length = table_shape(n_items)
    table, ending = np.zeros(length), np.empty(n_items)
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            ending[:] = 1.0  # The common subsequences of the current length that end at each item.
            for _ in range(order - 1):
                clear_table(table, base)
                for position in range(n_items):
                    slot = y.start[j, np.uint32(x.order[i, position])]
                    longer = sum_and_add(table, base, slot, ending[position])
                    ending[position] = longer
            tile[i, j] = ending.sum()
    return tile


@jit
def _compare_tied(x: Spans, y: Spans, order: int) -> Array:
    item_at, count_at = np.empty(x.order.shape[1], np.int32), np.empty(x.order.shape[1], np.int32)
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            list_cells(x, i, y, j, item_at, count_at)
            tile[i, j] = _sum_chains(x.start[i], y.start[j], y.size[j], item_at, count_at, order)
    return tile


@jit
def _sum_chains(
    x_start: Array, y_start: Array, y_size: Array, item_at: Array, count_at: Array, order: int
) -> float:
    """Sum, over sequences of ``order`` items, the chance that both tie-breaks follow them.

    The r-th item in a row from one tie has chance 1/r of coming after the others. So chains are
    kept by their length and by their last run within a tie: ``in_x`` for x's current tie, and
    ``in_y`` for each of y's (at its start plus the run). ``tables`` has those that x has passed.
    """
    n_items = len(item_at)
    base, length = table_shape(n_items)
    tables = np.zeros((order + 1, length))
    in_x, in_y = np.zeros((order + 1, order + 1)), np.zeros((n_items + 1, order + 1))
    entering, ended = np.zeros((2, order + 1, order + 1)), np.zeros((n_items, order + 1))
    position = passed = 0
    while position < n_items:
        item, count = item_at[position], count_at[position]
        slot, y_runs = y_start[item], min(y_size[item], order)
        if x_start[item] == position:
            in_x[:] = 0
            while passed < position:
                for size in range(1, order):
                    add_at(tables[size], base, y_start[item_at[passed]], ended[passed, size])
                passed += count_at[passed]
        x_runs = min(position - x_start[item], order)
        for size in range(order):  # What can precede this cell: level in x, or else not.
            entering[1, size, 0] = sum_before(tables[size], base, slot) if size else 1.0
            for run in range(1, x_runs + 1):
                entering[0, size, run] = in_x[size, run]
            for run in range(1, y_runs + 1):
                entering[1, size, run] = in_y[slot + run, size]
        for size in range(order):
            for run in range(-min(x_runs, size), min(y_size[item] - count, size) + 1):
                x_run, y_run = max(-run, 0), max(run, 0)
                chains = entering[int(run >= 0), size, abs(run)]
                for taken in range(1, min(count, order - size) + 1):
                    chains *= (count - taken + 1) / ((x_run + taken) * (y_run + taken))
                    in_x[size + taken, x_run + taken] += chains
                    in_y[slot + y_run + taken, size + taken] += chains
                    ended[position, size + taken] += chains
        position += count
    return ended[:, order].sum()
