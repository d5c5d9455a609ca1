"""The most general weighted Kendall kernel: any kernel on pairs of positions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.limits import check_item_count
from permlearn._runtime.state import saved_as
from permlearn.exceptions import InputError
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import PositionWeights, Spans, finite_array

# W is a table over pairs of pairs of positions: 200 MB at this size, 800 MB with ties.
MAX_POSITION_KERNEL_ITEMS = 100


@saved_as("PositionKernel")
class PositionKernel(PositionWeights):
    """Weights for `WeightedKendallKernel` from any kernel on pairs of positions.

    The two factors of U are replaced by ``W((σ(i), σ(j)), (σ'(i), σ'(j)))`` [1]_, and ``W`` is
    checked to be positive semi-definite. It takes up to 100 items, and each pair of rows costs n².

    Parameters
    ----------
    W : callable or array
        A function ``W((a, b), (c, d))`` of positions counted from 1, fastest if it broadcasts over
        arrays. Or its values: an array of shape (n, n, n, n) or (n², n²), or (P, P) over the pairs
        a < b in the order of ``numpy.triu_indices``.

    See Also
    --------
    PositionMatrix : The case where W is a product of two equal factors.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.

    Examples
    --------
    >>> from permlearn.kernels import WeightedKendallKernel
    >>> alike = PositionKernel(lambda p, q: np.exp(-abs(p[0] - q[0]) - abs(p[1] - q[1])))
    >>> WeightedKendallKernel(alike)([[1, 2, 3]], [[1, 3, 2]]).round(3)
    array([[0.736]])
    """

    _state = {"W": (list, tuple, np.ndarray)}

    def __init__(self, W: Any) -> None:
        self.W = W

    def _plan(self, n_items: int, has_ties: bool) -> Plan:
        way_out = "Use PositionMatrix, or one of the n log n weights."
        check_item_count(n_items, MAX_POSITION_KERNEL_ITEMS, "PositionKernel", way_out)
        table = self._table(n_items)
        _check_semidefinite(table)
        pair = np.zeros((n_items, n_items), np.int64)
        pair[np.triu_indices(n_items, 1)] = np.arange(len(table))
        compare: Callable[..., Array] = _compare_full
        if has_ties:
            compare, table = _compare_tied, _summed_areas(table, n_items)
        return loop_plan(lambda t: t.spans, lambda a, b: compare(a, b, table, pair), n_items**2)

    def _table(self, n_items: int) -> Array:
        a, b = np.triu_indices(n_items, 1)
        values = self.W
        if callable(values):
            values = _tabulate(values, a + 1, b + 1)
        elif np.shape(values) in ((n_items,) * 4, (n_items**2,) * 2):
            values = np.reshape(values, (n_items,) * 4)[a, b][:, a, b]
        return finite_array(values, (len(a), len(a)), "W")


def _tabulate(W: Callable[..., Any], a: Array, b: Array) -> Array:
    try:
        return np.broadcast_to(W((a[:, None], b[:, None]), (a, b)), (len(a), len(a)))
    except (TypeError, ValueError):  # Written for single numbers.
        pairs = list(zip(a.tolist(), b.tolist(), strict=True))
        return np.array([[W(p, q) for q in pairs] for p in pairs])


def _check_semidefinite(table: Array) -> None:
    slack = 1e-9 * np.abs(table).sum(axis=1).max(initial=0) + 1e-300
    if np.abs(table - table.T).max(initial=0) > slack:
        raise InputError("W is not symmetric.", "Give a kernel, with W(p, q) equal to W(q, p).")
    try:
        np.linalg.cholesky(table + slack * np.eye(len(table)))
    except np.linalg.LinAlgError:
        raise InputError(
            "W is not positive semi-definite on the pairs of positions, so the result would be "
            "no kernel.",
            "Use a product or a sum of kernels.",
        ) from None


def _summed_areas(table: Array, n_items: int) -> Array:
    """``S[a, b, c, d]``: the sum of W over all smaller indices, so that any box costs 16 reads."""
    a, b = np.triu_indices(n_items, 1)
    sums = np.zeros((n_items + 1,) * 4)
    sums[a[:, None] + 1, b[:, None] + 1, a + 1, b + 1] = table
    for axis in range(4):
        np.cumsum(sums, axis=axis, out=sums)
    return sums


@jit
def _compare_full(x: Spans, y: Spans, table: Array, pair: Array) -> Array:
    tile = np.zeros((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            moved = y.start[j][x.order[i]]
            for a in range(len(pair)):
                for b in range(a + 1, len(pair)):
                    if moved[a] < moved[b]:
                        tile[i, j] += table[pair[a, b], pair[moved[a], moved[b]]]
    return tile


@jit
def _compare_tied(x: Spans, y: Spans, sums: Array, pair: Array) -> Array:
    tile = np.zeros((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            for p in range(len(pair)):
                for q in range(len(pair)):
                    start = (x.start[i, p], x.start[i, q], y.start[j, p], y.start[j, q])
                    if p != q and start[0] <= start[1] and start[2] <= start[3]:
                        size = (x.size[i, p], x.size[i, q], y.size[j, p], y.size[j, q])
                        tile[i, j] += _box_mean(sums, start, size)
    return tile


@jit
def _box_mean(sums: Array, start: tuple, size: tuple) -> float:
    """The mean of W over the positions that two items can take in two rankings."""
    total = 0.0
    for corner in range(16):
        a, b, c, d = corner & 1, corner >> 1 & 1, corner >> 2 & 1, corner >> 3
        total += (1 - 2 * ((a + b + c + d) & 1)) * sums[
            start[0] + a * size[0],
            start[1] + b * size[1],
            start[2] + c * size[2],
            start[3] + d * size[3],
        ]
    x_ways = size[0] * (size[1] - (start[0] == start[1]))
    y_ways = size[2] * (size[3] - (start[2] == start[3]))
    return total / (x_ways * y_ways)
