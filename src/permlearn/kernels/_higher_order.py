"""The order-d Kendall kernel: common subsequences of length d."""

import math
from dataclasses import replace

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn._runtime.state import saved_as
from permlearn.exceptions import InputError
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._cells import list_cells
from permlearn.kernels._chains import sum_chains, without_zero_tail
from permlearn.kernels._tiles import Plan, loop_plan
from permlearn.rankings import (
    Multiplicative,
    PositionWeights,
    Rankings,
    Spans,
    TopK,
    add_at,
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
    weights : Multiplicative or TopK, optional
        A weight u for each position. A subset then counts as ``Π u[σ(i)] · u[σ'(i)]`` over its
        items, at the same cost.

    See Also
    --------
    KendallKernel : The kernel on pairs of items.
    permlearn.rank_inputs.WeightedKendallClassifier : Learns the weights from the data.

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

    def __init__(
        self, order: int = 3, normalize: bool = False, weights: PositionWeights | None = None
    ) -> None:
        self.order = order
        self.normalize = normalize
        self.weights = weights

    @property
    def _directed(self) -> bool:  # type: ignore[override]
        return self.weights is not None

    def _refuse(self, table: Rankings) -> None:
        if not isinstance(self.weights, Multiplicative | TopK | None):
            raise InputError(
                option("weights", text="weights")
                + f" must be Multiplicative(u), TopK(k) or None, not {self.weights!r}.",
                "WeightedKendallKernel takes the others, for pairs.",
            )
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
        order = int(self.order)
        u = np.ones(x.n_items) if self.weights is None else self.weights._vector(x.n_items)
        if x.tied.any() or y.tied.any():
            return loop_plan(
                lambda table: (table.spans, _run_factors(table.spans, u, order)),
                lambda a, b: _compare_tied(a[0], a[1], b[0], b[1], order),
                x.n_items * order,
            )
        u = without_zero_tail(u)
        plan = loop_plan(lambda t: t.spans, lambda a, b: sum_chains(a, b, u, order), len(u) * order)
        return replace(plan, row_bytes=16 * x.n_items)


def position_factors(kernel: RankingKernel, n_items: int) -> tuple[Array, int] | None:
    """The weights u and the order, if the kernel is a plain sum over weighted chains of items."""
    weights = getattr(kernel, "weights", None)
    if kernel._normalized:
        return None
    if isinstance(weights, Multiplicative | TopK):
        return weights._vector(n_items), int(getattr(kernel, "order", 2))
    if isinstance(kernel, HigherOrderKendallKernel):
        return np.ones(n_items), int(kernel.order)
    return None


@jit
def _run_factors(spans: Spans, u: Array, order: int) -> Array:
    """At the r-th position of each tie, the factor that a chain's r-th item from that tie brings.

    Over all tie-breaks, r given items of the tie come in a given order with the mean weight
    ``m[r] / r!``, where ``m[r]`` is the mean product of u over r of the tie's positions.
    """
    factors = np.zeros(spans.order.shape)
    means = np.empty(order + 1)
    for row in range(len(factors)):
        first = 0
        while first < len(u):
            size = spans.size[row, spans.order[row, first]]
            longest = min(size, order)
            means[:] = 0
            means[0] = 1
            for seen in range(1, size + 1):
                for run in range(min(seen, order), 0, -1):
                    means[run] += run / seen * (u[first + seen - 1] * means[run - 1] - means[run])
            for run in range(longest, 0, -1):
                if means[run] != 0:
                    if means[run - 1] == 0:  # Weights of both signs cancelled: keep a trace.
                        means[run - 1] = 1e-40 * means[run]
                    factors[row, first + run - 1] = means[run] / means[run - 1] / run
            first += size
    return factors


@jit
def _compare_tied(x: Spans, x_factors: Array, y: Spans, y_factors: Array, order: int) -> Array:
    item_at, count_at = np.empty(x.order.shape[1], np.int32), np.empty(x.order.shape[1], np.int32)
    tile = np.empty((len(x.order), len(y.order)))
    for i in range(len(x.order)):
        for j in range(len(y.order)):
            list_cells(x, i, y, j, item_at, count_at)
            tile[i, j] = _sum_tied_chains(
                x.start[i],
                x_factors[i],
                y.start[j],
                y_factors[j],
                y.size[j],
                item_at,
                count_at,
                order,
            )
    return tile


@jit
def _sum_tied_chains(
    x_start: Array,
    x_factors: Array,
    y_start: Array,
    y_factors: Array,
    y_size: Array,
    item_at: Array,
    count_at: Array,
    order: int,
) -> float:
    """Sum, over sequences of ``order`` items, their weight if both tie-breaks follow them.

    The r-th item in a row from one tie has a factor of its own; without weights, 1/r. So chains are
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
                    chains *= (count - taken + 1) * x_factors[x_start[item] + x_run + taken - 1]
                    chains *= y_factors[slot + y_run + taken - 1]
                    in_x[size + taken, x_run + taken] += chains
                    in_y[slot + y_run + taken, size + taken] += chains
                    ended[position, size + taken] += chains
        position += count
    return ended[:, order].sum()
