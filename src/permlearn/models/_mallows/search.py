"""The centre under the Cayley and Ulam distances, for which no fast exact method is known."""

import math
from itertools import permutations

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit
from permlearn._runtime.options import warn
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.embeddings import assign_positions
from permlearn.exceptions import NotOptimalWarning
from permlearn.models._mallows.distance import Distance, count_positions
from permlearn.models._mallows.moves import total_distance
from permlearn.rankings import Rankings, merge_rows, order_to_ranks

# Every centre is tried if there are at most so many items, and so many pairs of a centre and a row.
_MAX_LISTED_ITEMS, _MAX_COMPARISONS = 8, 3e7
# The commonest rows that a local search starts from, after the two consensus rankings.
_N_STARTS = 8


class EditDistance(Distance):
    """A count of edits. Small problems are enumerated, and the others searched locally."""

    def center(self, table: Rankings, weights: Array, seconds: float) -> tuple[Array, bool]:
        deadline = now() + seconds
        table, weights = merge_rows(table, weights)
        n_items, common = table.n_items, np.argsort(-weights, kind="stable")[:_N_STARTS]
        if 2 * weights[common[0]] >= weights.sum():  # The triangle inequality proves it.
            return table.levels[common[0]].astype(np.int64), True
        if (
            n_items <= _MAX_LISTED_ITEMS
            and math.factorial(n_items) * len(table) <= _MAX_COMPARISONS
        ):
            orders = np.array(list(permutations(range(n_items))), np.int32)
            return order_to_ranks(orders[self._totals(orders, table, weights).argmin()]), True
        starts = [*_consensus_orders(table, weights), *table[common].spans.order]
        orders = np.array([self._descend(start, table, weights, deadline) for start in starts])
        warn(
            f"The {type(self).__name__} centre of {len(table):,} distinct rankings of {n_items} "
            "items is the best that a local search found, and is not proved to be the likeliest.",
            NotOptimalWarning,
        )
        return order_to_ranks(orders[self._totals(orders, table, weights).argmin()]), False

    def improve_center(self, table: Rankings, weights: Array, start: Array | None) -> Array:
        orders = _consensus_orders(table, weights)
        if start is not None:
            orders = np.vstack([np.argsort(start), orders], dtype=np.int32)
        best = orders[self._totals(orders, table, weights).argmin()]
        return order_to_ranks(self._descend(best, table, weights, np.inf))

    def _descend(self, order: Array, table: Rankings, weights: Array, deadline: float) -> Array:
        """Make the best swap or shift at each place in turn, until none lowers the total."""
        place = n_idle = 0
        while n_idle < len(order) and now() < deadline:
            orders = _neighbours(order, place)
            totals = self._totals(orders, table, weights)
            n_idle += 1
            if totals.min() < totals[place] * (1 - 1e-12):
                order, n_idle = orders[totals.argmin()], 0
            place = (place + 1) % len(order)
        return order

    def _totals(self, orders: Array, table: Rankings, weights: Array) -> Array:
        totals = np.empty(len(orders))
        for part in blocks(len(orders), 2**24 / table.levels.size):
            checkpoint()
            totals[part] = _total_distances(self.kind, orders[part], table.spans.start, weights)
        return totals


def _consensus_orders(table: Rankings, weights: Array) -> Array:
    """By mean position, and by the commonest positions."""
    assigned = assign_positions(count_positions(table, weights)[None])[0]
    return np.argsort([weights @ table.levels, assigned], kind="stable").astype(np.int32)


@jit
def _neighbours(order: Array, place: int) -> Array:
    """The order with one item swapped with each other, and then with it shifted to each place."""
    n_items = len(order)
    orders = np.empty((2 * n_items, n_items), np.int32)
    for target in range(n_items):
        for at in range(n_items):
            orders[target, at] = orders[n_items + target, at] = order[at]
        orders[target, place], orders[target, target] = order[target], order[place]
        step = 1 if target > place else -1
        for at in range(place, target, step):
            orders[n_items + target, at] = order[at + step]
        orders[n_items + target, target] = order[place]
    return orders


@jit
def _total_distances(kind: int, orders: Array, places: Array, weights: Array) -> Array:
    totals, scratch = np.empty(len(orders)), np.empty(orders.shape[1], np.int32)
    no_costs = np.empty(0)
    for number in range(len(orders)):
        totals[number] = total_distance(kind, no_costs, orders[number], places, weights, scratch)
    return totals
