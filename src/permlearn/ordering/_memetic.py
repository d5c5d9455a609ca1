"""A memetic search: crossover on a run of positions, insertion moves, and fading diversity.

Survivors must keep a distance from each other that shrinks as the run proceeds, so the population
explores at first and converges just as the budget ends.
"""

from collections.abc import Callable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.ordering._insertion import count_sweeps, descend
from permlearn.ordering._problem import Problem


def evolve(problem: Problem, size: int, seed: int, progress: Callable[[int], float]) -> Array:
    """The best order found by the time that ``progress(generation)`` reaches 1."""
    rng = np.random.default_rng(seed)
    n_items = len(problem.items)
    orders = rng.permuted(np.tile(np.arange(n_items, dtype=np.int32), (2 * size, 1)), axis=1)
    ranks, losses = np.empty_like(orders), np.full(2 * size, np.inf)
    orders[0] = problem.order
    generation, spacing, sweeps = 0, 0.0, count_sweeps(n_items)
    while True:
        first = size if generation else 0
        if generation:
            tournaments = rng.integers(size, size=(size, 2, 2))
            lengths = rng.uniform(0.1, 0.5, size) * n_items
            middles = rng.uniform(-lengths / 4, n_items + lengths / 4)
            runs = np.rint([middles - lengths / 2, middles + lengths / 2]).clip(0, n_items)
            _crossover(orders, losses, tournaments, *runs.astype(np.int64))
        for part in blocks(2 * size - first, 2**21 / n_items**2):
            members, settled = (orders[first:][part], losses[first:][part]), False
            while not settled:
                checkpoint()
                if progress(generation) >= 1:
                    return orders[np.argmin(losses)]
                settled = _descend_all(problem.steps, *members, sweeps)
        np.put_along_axis(ranks, orders, np.arange(n_items, dtype=np.int32), axis=1)
        if not generation:
            spacing = np.abs(ranks[:size] - ranks[size:]).sum() / (2 * size)
        survivors = _select(ranks, losses, spacing * max(0.0, 1 - progress(generation)))
        orders[:size], losses[:size] = orders[survivors], losses[survivors]
        losses[size:] = np.inf
        generation += 1


@jit
def _crossover(
    orders: Array, losses: Array, tournaments: Array, starts: Array, stops: Array
) -> None:
    """Each child is one parent, with the items of a run put in the other parent's order."""
    n_items = orders.shape[1]
    chosen_for = np.zeros(n_items, np.int64)
    for number in range(len(tournaments)):
        child = len(tournaments) + number
        a, b = tournaments[number, 0, 0], tournaments[number, 0, 1]
        mother = a if losses[a] < losses[b] else b
        a, b = tournaments[number, 1, 0], tournaments[number, 1, 1]
        father = a if losses[a] < losses[b] else b
        for position in range(n_items):
            orders[child, position] = orders[mother, position]
        for position in range(starts[number], stops[number]):
            chosen_for[orders[mother, position]] = child
        filled = starts[number]
        for position in range(n_items):
            if chosen_for[orders[father, position]] == child:
                orders[child, filled] = orders[father, position]
                filled += 1


@jit
def _descend_all(steps: Array, orders: Array, losses: Array, sweeps: int) -> bool:
    """The losses are those of the rounded margins, up to a constant; inf until a member settles."""
    settled = True
    for member in range(len(orders)):
        if losses[member] == np.inf:
            is_done, net = descend(steps, orders[member], sweeps)
            losses[member] = -net if is_done else np.inf
            settled &= is_done
    return settled


@jit
def _select(ranks: Array, losses: Array, spacing: float) -> Array:
    """Take the best member that is far enough from those taken, or failing that the farthest."""
    survivors = np.empty(len(ranks) // 2, np.int64)
    nearest = np.full(len(ranks), np.inf)
    for number in range(len(survivors)):
        pick = int(nearest.argmax())
        for member in range(len(ranks)):
            if nearest[member] > spacing and losses[member] < losses[pick]:
                pick = member
        survivors[number] = pick
        for member in range(len(ranks)):
            distance = np.int32(0)
            for item in range(ranks.shape[1]):
                distance = np.int32(
                    distance + abs(np.int32(ranks[member, item] - ranks[pick, item]))
                )
            nearest[member] = min(nearest[member], distance)
        nearest[pick] = -1
    return survivors
