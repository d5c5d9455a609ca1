"""Many small ordering problems at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.options import warn
from permlearn._runtime.threads import blocks, count_threads, map_threads
from permlearn.exceptions import InputError, NotOptimalWarning
from permlearn.ordering._branching import order_rows
from permlearn.ordering._components import MOST_NODES, order_matrix
from permlearn.ordering._precision import subtract
from permlearn.ordering._solve import RAISE_TIME_LIMIT, check_orderable, check_time_limit
from permlearn.rankings import extract_values, order_to_ranks, pair_matrices


@dataclass(frozen=True, eq=False)
class OrderingBatch:
    """The answer of `solve_orderings`.

    Attributes
    ----------
    ranks : ndarray of shape (rows, n)
        The position of each item in each problem's best order, from 1.
    optimal : ndarray of shape (rows,)
        Whether each order is proved to be the best.
    """

    ranks: Array
    optimal: Array


def solve_orderings(
    margins: Any, time_limit: float | None = 30, n_jobs: int | None = None
) -> OrderingBatch:
    """Solve one ordering problem a row, exactly, and warn of any rows that were not proved.

    Parameters
    ----------
    margins : array of shape (rows, n(n - 1)/2) or (rows, n, n)
        For each pair i < j, row by row, what putting i ahead of j gains over the reverse; or
        matrices as in `solve_ordering`.
    time_limit : float or None
        Seconds in all for the rows that a brief branch and bound does not settle.
    n_jobs : int, optional
        The number of threads. By default every core is used.

    Returns
    -------
    OrderingBatch
        The best order found for each row, and whether it is proved.

    See Also
    --------
    solve_ordering : One problem, with its value and a bound.

    Examples
    --------
    >>> solve_orderings([[1.0, -0.2, 0.5], [-1.0, -1.0, 1.0]]).ranks
    array([[1, 2, 3],
           [3, 1, 2]])
    """
    pairs = extract_values(margins, "margins")[0]
    if pairs.ndim == 3 and pairs.shape[1] == pairs.shape[2]:
        i, j = np.triu_indices(pairs.shape[1], 1)
        pairs = subtract(pairs[:, i, j], pairs[:, j, i])
    if pairs.ndim != 2:
        raise InputError(f"margins must have a row a problem, but has shape {pairs.shape}.")
    with BatchSolver(time_limit, n_jobs) as solver:
        return solver.solve(pairs)


class BatchSolver:
    """Solves block after block under one time limit, and on leaving gives one warning for all."""

    def __init__(self, time_limit: float | None, n_jobs: int | None) -> None:
        self.time_left = check_time_limit(time_limit)
        self.n_jobs = n_jobs
        self.n_rows = self.n_unproved = 0

    def solve(self, pairs: Array) -> OrderingBatch:
        n_items = count_items(pairs.shape[1])
        check_orderable(n_items)
        pairs = np.require(pairs, np.float64, ["C", "W"])
        if not -1e290 < pairs.min(initial=0) <= pairs.max(initial=0) < 1e290:
            row, pair = np.argwhere(~(np.abs(pairs) < 1e290))[0]
            raise InputError(
                f"Row {self.n_rows + row} holds {pairs[row, pair]} for pair {pair}.",
                "Use finite numbers, with 0 for a pair of which nothing is known.",
            )
        orders, proved = np.empty((len(pairs), n_items), np.int32), np.empty(len(pairs), bool)

        def solve_block(rows: slice) -> None:
            orders[rows], proved[rows] = order_rows(pairs[rows], n_items, MOST_NODES)

        map_threads(
            solve_block, blocks(len(pairs), min(2**14, max(4, 2**37 / n_items**8))), self.n_jobs
        )

        def retry(row: int, seconds: float) -> None:
            orders[row], gap = order_matrix(pair_matrices(pairs[row], n_items), seconds)
            proved[row] = gap == 0

        self._share_time(retry, np.flatnonzero(~proved))
        self.n_rows += len(pairs)
        self.n_unproved += int((~proved).sum())
        return OrderingBatch(order_to_ranks(orders), proved)

    def _share_time(self, retry: Callable[[int, float], None], rows: Array) -> None:
        if len(rows) == 0 or self.time_left <= 0:
            return
        start, n_threads = now(), count_threads(self.n_jobs)

        def attempt(number: int) -> None:
            # Most rows need far less than an equal share, so each may take several shares.
            if (left := start + self.time_left - now()) > 0:
                retry(rows[number], left * min(1, n_threads / min(len(rows) - number, 20)))

        map_threads(attempt, range(len(rows)), self.n_jobs)
        self.time_left -= now() - start

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self.n_unproved and error is None:
            warn(
                f"{self.n_unproved:,} of {self.n_rows:,} rankings were not proved optimal "
                "within the time limit and the precision of floats; they are the best that "
                "were found.",
                NotOptimalWarning,
                RAISE_TIME_LIMIT + " to go on.",
            )


def count_items(n_pairs: int) -> int:
    n_items = (1 + math.isqrt(1 + 8 * n_pairs)) // 2
    if n_items * (n_items - 1) // 2 != n_pairs:
        raise InputError(f"A row needs one value a pair of items, n(n - 1)/2, and has {n_pairs}.")
    return n_items
