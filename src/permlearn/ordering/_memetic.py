"""A memetic search: order-based crossover, insertion moves, and diversity that fades to nothing.

Survivors must keep a distance from each other that shrinks as the run proceeds, so the population
explores at first and converges just as the budget ends.
"""

from collections.abc import Callable

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.ordering._insertion import count_sweeps, descend, order_loss
from permlearn.ordering._problem import Problem


def evolve(problem: Problem, size: int, seed: int, progress: Callable[[int], float]) -> Array:
    """The best order found by the time that ``progress(generation)`` reaches 1."""
    rng = np.random.default_rng(seed)
    n_items = len(problem.items)
    orders = rng.permuted(np.tile(np.arange(n_items, dtype=np.int32), (2 * size, 1)), axis=1)
    losses = np.full(2 * size, np.inf)
    orders[0], losses[0] = problem.order, problem.loss
    generation, spacing, sweeps = 0, 0.0, count_sweeps(n_items)
    while True:
        first = size if generation else 1
        if generation:
            tournaments = rng.integers(size, size=(size, 2, 2))
            _crossover(orders, losses, tournaments, rng.random((size, n_items)) < 0.5)
        for part in blocks(2 * size - first, 2**19 / n_items**2):
            members, settled = (orders[first:][part], losses[first:][part]), False
            while not settled:
                checkpoint()
                if progress(generation) >= 1:
                    return orders[np.argmin(losses)]
                settled = _descend_all(problem.margins, problem.steps, *members, sweeps)
        ranks = np.argsort(orders, axis=1).astype(np.int32)
        if not generation:
            spacing = np.abs(ranks[:size] - ranks[size:]).sum() / (2 * size)
        survivors = _select(ranks, losses, spacing * max(0.0, 1 - progress(generation)))
        orders[:size], losses[:size] = orders[survivors], losses[survivors]
        losses[size:] = np.inf
        generation += 1


@jit
def _crossover(orders: Array, losses: Array, tournaments: Array, chosen: Array) -> None:
    """Each child is one parent with the chosen items put in the other parent's order."""
    for child in range(len(tournaments)):
        a, b = tournaments[child, 0, 0], tournaments[child, 0, 1]
        mother = orders[a if losses[a] < losses[b] else b]
        a, b = tournaments[child, 1, 0], tournaments[child, 1, 1]
        father = orders[a if losses[a] < losses[b] else b]
        taken = 0
        for position in range(len(mother)):
            item = mother[position]
            if chosen[child, item]:
                while not chosen[child, father[taken]]:
                    taken += 1
                item = father[taken]
                taken += 1
            orders[len(tournaments) + child, position] = item


@jit
def _descend_all(margins: Array, steps: Array, orders: Array, losses: Array, sweeps: int) -> bool:
    settled = True
    for member in range(len(orders)):
        settled &= descend(steps, orders[member], sweeps)
        losses[member] = order_loss(margins, orders[member])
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
            distance = 0
            for item in range(ranks.shape[1]):
                distance += abs(ranks[member, item] - ranks[pick, item])
            nearest[member] = min(nearest[member], distance)
        nearest[pick] = -1
    return survivors
