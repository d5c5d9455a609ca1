"""The public solver for one matrix."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.clock import now
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_number
from permlearn.exceptions import InputError
from permlearn.ordering._components import order_matrix
from permlearn.ordering._precision import subtract
from permlearn.rankings import extract_values, match_names, name_array, order_to_ranks


@dataclass(frozen=True, eq=False)
class OrderingResult:
    """The answer of `solve_ordering`.

    Attributes
    ----------
    ranks : ndarray
        The position of each item, from 1.
    order : list
        The items, best first: a frame's column names, or else column numbers from 0.
    value : float
        The sum of ``matrix[i, j]`` over the pairs with i ahead of j.
    upper_bound : float
        No order has a higher value.
    optimal : bool
        Whether the order is proved to be the best.
    """

    ranks: Array
    order: list[Hashable]
    value: float
    upper_bound: float
    optimal: bool


def solve_ordering(matrix: Table, time_limit: float | None = 30) -> OrderingResult:
    """Order the items to maximise the sum above the diagonal, with a proof or a bound.

    The problem is NP-hard, but real matrices of hundreds of items are usually proved at once. A run
    that ends before the limit gives the same answer every time.

    The *loss* of an order is what it gives up against having every pair its better way round. With
    whole numbers that add up to less than 2⁵² a proof is exact; otherwise no order's loss is lower
    by more than a relative 1e-9. To require that i precede j, give ``matrix[j, i]`` a large
    penalty: its size does no harm. If huge penalties contradict each other, the other entries may
    be too small to prove anything about, and ``optimal`` is then False.

    Parameters
    ----------
    matrix : array or frame of shape (n, n)
        ``matrix[i, j]`` is gained when i is ahead of j. The diagonal is ignored.
    time_limit : float or None
        Seconds of search, after which the best order and bound so far are returned.

    Returns
    -------
    OrderingResult
        The best order found, its value, and a bound on the value of every order.

    See Also
    --------
    solve_orderings : Many small problems at once.
    permlearn.consensus : The same problem, posed by a table of rankings.

    References
    ----------
    .. [1] M. Grötschel, M. Jünger and G. Reinelt, "A cutting plane algorithm for the linear
       ordering problem", Operations Research 32(6), 1984.

    Examples
    --------
    >>> result = solve_ordering([[0, 1, 4], [3, 0, 0], [0, 2, 0]])
    >>> result.ranks, result.value, result.optimal
    (array([2, 1, 3]), 7.0, True)
    """
    deadline = now() + check_time_limit(time_limit)
    values, names = extract_values(matrix, "matrix")
    if values.ndim != 2 or values.shape[0] != values.shape[1] or len(values) == 0:
        raise InputError(f"The matrix must be square and not empty, but has shape {values.shape}.")
    check_orderable(len(values))
    if isinstance(matrix, pd.DataFrame) and set(matrix.index) == set(matrix.columns):
        values = values[match_names(list(matrix.index), list(matrix.columns))]
    values = np.where(np.eye(len(values), dtype=bool), 0, values)
    if not (usable := np.abs(values, dtype=np.float64) < 1e290).all():
        i, j = np.argwhere(~usable)[0]
        raise InputError(f"matrix[{i}, {j}] is {values[i, j]}.", "Use finite numbers below 1e290.")
    order, gap = order_matrix(subtract(values, values.T), deadline - now())
    ranks = order_to_ranks(order)
    value = float(values[ranks[:, None] < ranks].sum(dtype=np.float64))
    items = name_array(names, len(order))[order].tolist()
    return OrderingResult(ranks, items, value, value + gap, gap == 0)


#: What to do about a search that ran out of time.
RAISE_TIME_LIMIT = "Raise " + option("time_limit", text="time_limit")


def check_time_limit(time_limit: float | None) -> float:
    return math.inf if time_limit in (None, math.inf) else check_number("time_limit", time_limit)


def check_orderable(n_items: int) -> None:
    borda = option("method", "borda", text="consensus(method='borda')")
    way_out = "Use " + borda + ", or keep the leading items."
    check_item_count(n_items, MAX_PAIRWISE_ITEMS, "An exact ordering", way_out)
