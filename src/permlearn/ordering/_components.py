"""Split a matrix into strongly connected components, and share the time among their searches."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import count_threads
from permlearn.ordering._branching import order_rows
from permlearn.ordering._dual_ascent import dual_ascent
from permlearn.ordering._highs import prove
from permlearn.ordering._memetic import evolve
from permlearn.ordering._problem import Problem

#: About 10 ms of branch and bound, after which the relaxation is the better bet.
MOST_NODES = 30_000
# The searches spend the whole time limit converging; with no limit, they take this long.
_LONGEST_SEARCH = 3600.0
# Past this HiGHS overruns its limit just setting up, so the ascent keeps all the time.
_MOST_ITEMS = 600


def split_components(edges: Array, priority: Array) -> list[Array]:
    """The strongly connected components of a graph, so that no edge leads to an earlier one.

    Where the edges leave a choice, the component with the highest ``priority`` item goes first.
    """
    count, label = connected_components(sparse.csr_array(edges), connection="strong")
    waiting = (edges & (label[:, None] != label)).sum(axis=0)
    placed = np.zeros(count, bool)
    components = []
    for _ in range(count):
        free = ~placed & (np.bincount(label, waiting) == 0)
        chosen = label[np.argmax(np.where(free[label], priority, -np.inf))]
        components.append(np.flatnonzero(label == chosen))
        waiting -= edges[components[-1]].sum(axis=0)
        placed[chosen] = True
    return components


def order_matrix(margins: Array, time_limit: float) -> tuple[Array, float]:
    """The best order found, and how much better than it the optimum could be."""
    parts = split_components(margins > 0, margins.sum(axis=1))
    if len(parts) < len(margins):  # Without a cycle there is nothing to compile.
        _compile_branching()
    start = time.monotonic()
    problems: dict[int, Problem] = {}
    for number, items in enumerate(parts):
        if len(items) > 1:
            order, proved = _branch(margins[np.ix_(items, items)])
            parts[number] = items[order]
            if not proved:
                problems[number] = Problem(margins, parts[number])
    if problems:
        left = time_limit - (time.monotonic() - start)
        compile_searches()
        _share_time(list(problems.values()), time.monotonic() + left)
    for number, problem in problems.items():
        parts[number] = problem.items[problem.order]
    return np.concatenate(parts), sum((problem.gap for problem in problems.values()), 0.0)


def _branch(margins: Array) -> tuple[Array, bool]:
    order, proved = np.empty((1, len(margins)), np.int32), np.empty(1, bool)
    order_rows(margins[~np.tri(len(margins), dtype=bool)][None], MOST_NODES, order, proved)
    return order[0], bool(proved[0])


@cache
def _compile_branching() -> None:
    _branch(np.array([[0.0, 1], [-1, 0]]))


def _share_time(problems: list[Problem], deadline: float) -> None:
    """Smallest first, each with an equal share of what is left; spare time goes round again."""
    for _ in range(3):
        problems = sorted((p for p in problems if not p.proved), key=lambda p: len(p.items))
        for number, problem in enumerate(problems):
            if (left := deadline - time.monotonic()) > 0:
                _solve(problem, time.monotonic() + left / (len(problems) - number))


def _solve(problem: Problem, deadline: float) -> None:
    """Work on the proof here, and meanwhile on a better order in the background.

    The proof follows a fixed sequence of steps and never sees the clock-driven search, whose order
    is used only if time runs out. So a run that ends early always gives the same answer.
    """
    start, done = time.monotonic(), threading.Event()
    duration = max(min(deadline - start, _LONGEST_SEARCH), 1e-9)
    n_items = len(problem.items)

    def by_clock(generation: int) -> float:
        return 1.0 if done.is_set() else (time.monotonic() - start) / duration

    def by_count(generation: int) -> float:
        return 1.0 if time.monotonic() > deadline else generation / min(60, 3e6 // n_items**2 + 1)

    with ThreadPoolExecutor(1) as pool:
        # The population that has time to converge, at about 10 ns a pair of items for each child.
        size = int(np.clip((duration * 1e8 / n_items**2) ** 0.5 / 5, 6, 100))
        search = (
            pool.submit(evolve, problem, size, 1, by_clock) if count_threads(None) > 1 else None
        )
        try:
            dual_ascent(
                problem, deadline, until_stalled=n_items <= _MOST_ITEMS or deadline == np.inf
            )
            if not problem.proved:
                problem.offer(evolve(problem, 16, 0, by_count))
            if not problem.proved and time.monotonic() < deadline:
                prove(problem, deadline)
        finally:
            done.set()
    if search is not None and not problem.proved:
        problem.offer(search.result())


@cache
def compile_searches() -> None:
    """Run each compiled loop once, so that compiling does not count against a time limit."""
    problem = Problem(np.array([[0.0, 1, -1], [-1, 0, 1], [1, -1, 0]]), np.arange(3))
    evolve(problem, 2, 0, lambda generation: generation / 2)
    dual_ascent(problem, np.inf, until_stalled=True)
