"""Split a matrix into strongly connected components, and share the time among their searches."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.threads import count_threads
from permlearn.ordering._branch_and_cut import branch_and_cut
from permlearn.ordering._branching import order_rows
from permlearn.ordering._dual_ascent import DualAscent, Pace
from permlearn.ordering._insertion import improve, order_loss, quantise
from permlearn.ordering._memetic import evolve
from permlearn.ordering._problem import Problem

#: About 10 ms of branch and bound, after which the relaxation is the better bet.
MOST_NODES = 30_000
# The searches spend the whole time limit converging; with no limit, they take this long.
_LONGEST_SEARCH = 3600.0
# Past this the later stages overrun the limit just setting up, so the ascent keeps all the time.
_MOST_ITEMS = 600
# If the triples leave a gap of more than this many mean margins, no proof would end in time.
_HOPELESS = 40


def split_components(edges: Array, priority: Array) -> list[Array]:
    """The strongly connected components of a graph, so that no edge leads to an earlier one.

    Where the edges leave a choice, the component with the highest ``priority`` item goes first.
    """
    heads = np.broadcast_to(np.arange(len(edges), dtype=np.int32), edges.shape)[edges]
    indptr = np.append(0, edges.sum(axis=1).cumsum()).astype(np.int32)
    graph = sparse.csr_array((np.ones(len(heads)), heads, indptr), edges.shape)
    count, label = connected_components(graph, connection="strong")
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
    deadline = now() + time_limit
    parts = split_components(margins > 0, margins.sum(axis=1))
    problems: dict[int, Problem] = {}
    unexamined = 0.0
    for number, items in enumerate(parts):
        if len(items) > 1:
            own = margins[np.ix_(items, items)]
            order, proved = _first_order(own, deadline)
            parts[number] = items[order]
            if not proved and now() < deadline:
                problems[number] = Problem(margins, parts[number])
            elif not proved:
                unexamined += order_loss(own, order)
    _share_time(list(problems.values()), deadline)
    for number, problem in problems.items():
        if 0 < problem.gap < 1e-8 * problem.loss:
            _order_small_margins(problem, deadline)
        parts[number] = problem.items[problem.order]
    gap = sum((problem.gap for problem in problems.values()), unexamined)
    return np.concatenate(parts), float(gap)


def branch_and_bound(margins: Array, most_nodes: int) -> tuple[Array, bool]:
    """A locally optimal order at the least, and whether it is proved optimal."""
    pairs = margins[~np.tri(len(margins), dtype=bool)]
    orders, proved = order_rows(pairs[None], len(margins), most_nodes)
    return orders[0], bool(proved[0])


def _first_order(margins: Array, deadline: float) -> tuple[Array, bool]:
    if len(margins) <= _MOST_ITEMS:
        return branch_and_bound(margins, MOST_NODES)
    by_wins = np.argsort((margins < 0).sum(axis=1) - (margins > 0).sum(axis=1), kind="stable")
    return improve(quantise(margins), by_wins, deadline), False


def _order_small_margins(problem: Problem, deadline: float) -> None:
    """Where a huge loss cannot be avoided, give up those pairs, so that the rest can be seen."""
    ranks = np.argsort(problem.order)
    lost = np.where(ranks[:, None] > ranks, problem.margins, 0)
    huge = lost > 1e-3 * lost.max()
    rest = np.where(huge | huge.T, 0.0, problem.margins)
    order = order_matrix(rest, deadline - now())[0].astype(np.int32)
    if order_loss(rest, order) < order_loss(rest, problem.order):
        problem.order = order


def _share_time(problems: list[Problem], deadline: float) -> None:
    """Smallest first, each with an equal share of what is left; spare time goes round again."""
    for _ in range(3):
        problems = sorted((p for p in problems if not p.closed), key=lambda p: len(p.items))
        for number, problem in enumerate(problems):
            share_ends = now() + (deadline - now()) / (len(problems) - number)
            while now() < share_ends:
                _solve(problem, share_ends)
                if not problem.out_of_scale:
                    break
                problem.rescale()


def _solve(problem: Problem, deadline: float) -> None:
    """Work on the proof here, and meanwhile on a better order in the background.

    The proof follows a fixed sequence of steps and never sees the clock-driven searches, whose
    orders are used only if time runs out. So a run that ends early always gives the same answer.
    """
    done, found = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        has_core = count_threads(None) > 1
        search = pool.submit(_search, problem, 1, deadline, done) if has_core else None
        try:
            if _prove(problem, deadline):
                found.append(_search(problem, 2, deadline, done))
        finally:
            done.set()
    if not problem.proved and now() >= deadline:
        for order in found + ([search.result()] if search else []):
            problem.offer(order, deadline)


def _prove(problem: Problem, deadline: float) -> bool:
    """Go as far down the stages as is needed. Says whether the time left should go to a search."""
    n_items, ascent = len(problem.items), DualAscent(problem, deadline)

    def is_open() -> bool:
        return not problem.closed and now() < deadline

    def by_count(generation: int) -> float:
        return 1.0 if now() > deadline else generation / min(60, 1e7 // n_items**2 + 1)

    may_stall = n_items <= _MOST_ITEMS or deadline == np.inf
    ascent.run(Pace(25 if may_stall else np.inf, least_share=0.03, rounds_between_cuts=None))
    if is_open():
        problem.offer(evolve(problem, 24, 0, by_count), deadline)
    if (
        is_open()
        and ascent.gap > _HOPELESS * ascent.mean_margin
        and deadline - now() < _LONGEST_SEARCH
    ):
        return True
    if is_open():
        branch_and_cut(ascent)
    if is_open():
        from permlearn.ordering._highs import prove  # Few problems get this far.

        prove(problem, deadline)
    return False


def _search(problem: Problem, seed: int, deadline: float, done: threading.Event) -> Array:
    """A memetic search that converges just as the time ends."""
    start = now()
    while now() < start + min(0.1, (deadline - start) / 20):
        if done.wait(0.01):  # Most proofs are over by then, and the search is never compiled.
            return problem.order
    duration = max(min(deadline - start, _LONGEST_SEARCH), 1e-9)
    n_children = duration / (2.5e-9 * len(problem.items) ** 2)
    size = int(np.clip(n_children**0.5 / 2.5, 6, 200))
    return evolve(
        problem, size, seed, lambda _: 1.0 if done.is_set() else (now() - start) / duration
    )
