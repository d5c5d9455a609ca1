"""The distances as the compiled loops see them: in whole, and as the change that a swap makes.

Rankings are the rows of two int32 arrays that count from 0: ``orders`` has the item at each place,
and ``places`` the place of each item. A compiled loop cannot take a `Distance`, so it takes its
``kind``, and for `DISPLACEMENTS` the ``costs`` of an item being 0, 1, 2 ... places off.
"""

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.metrics import count_exchanges, count_moves

DISPLACEMENTS, REVERSALS, EXCHANGES, MOVES = range(4)


@jit
def total_distance(
    kind: int, costs: Array, order: Array, places: Array, weights: Array, scratch: Array
) -> float:
    """The weighted sum of the distances from one order to the rows."""
    total = 0.0
    for row in range(len(weights)):
        other, distance = places[row], 0.0
        if kind == DISPLACEMENTS:
            for place in range(len(order)):
                distance += costs[abs(other[order[place]] - place)]
        elif kind == REVERSALS:
            count = 0
            for place in range(len(order)):
                scratch[place] = other[order[place]]
                for earlier in range(place):
                    count += scratch[earlier] > scratch[place]
            distance = count
        elif kind == EXCHANGES:
            distance = count_exchanges(order, other, scratch)
        else:
            distance = count_moves(order, other, scratch)
        total += weights[row] * distance
    return total


@jit_inline
def swap_change(
    kind: int,
    costs: Array,
    orders: Array,
    places: Array,
    row: int,
    other: int,
    p: int,
    q: int,
    scratch: Array,
) -> float:
    """How the distance between two rows would change if the first swapped its places p < q."""
    x, y = places[other, orders[row, p]], places[other, orders[row, q]]
    if kind == DISPLACEMENTS:
        change = costs[abs(x - q)] + costs[abs(y - p)] - costs[abs(x - p)] - costs[abs(y - q)]
    elif kind == REVERSALS:
        change = 1.0 if x < y else -1.0
        for place in range(p + 1, q):
            between = places[other, orders[row, place]]
            change += 2 * (int(between > x) - int(between > y))
    elif kind == EXCHANGES:  # A swap within a cycle splits it, and any other joins two.
        while x != p and x != q:
            x = places[other, orders[row, x]]
        change = 1.0 if x == p else -1.0
    else:
        change = _change_in_moves(orders[row], places[other], p, q, scratch)
    return change


@jit
def _change_in_moves(order: Array, other: Array, p: int, q: int, scratch: Array) -> float:
    before = count_moves(order, other, scratch)
    order[p], order[q] = order[q], order[p]
    after = count_moves(order, other, scratch)
    order[p], order[q] = order[q], order[p]
    return float(after - before)


@jit
def tally_distance(kind: int, tally: Array, order: Array) -> float:
    """The total distance from an order to the rows that `Distance.tally` has summed."""
    total = 0.0
    for place in range(len(tally)):
        if kind == DISPLACEMENTS:
            total += tally[order[place], place]
        else:
            for earlier in range(place):
                total += tally[order[place], order[earlier]]
    return total


@jit
def tally_change(kind: int, tally: Array, order: Array, p: int, q: int) -> float:
    """How that total would change if the order swapped its places p < q."""
    if len(tally) == 0:
        return 0.0
    a, b = order[p], order[q]
    if kind == DISPLACEMENTS:
        return tally[a, q] + tally[b, p] - tally[a, p] - tally[b, q]
    change = tally[a, b] - tally[b, a]
    for item in order[p + 1 : q]:
        change += tally[a, item] - tally[item, a] + tally[item, b] - tally[b, item]
    return change


@jit_inline
def swap(orders: Array, places: Array, row: int, p: int, q: int) -> None:
    a, b = orders[row, p], orders[row, q]
    orders[row, p], orders[row, q], places[row, a], places[row, b] = b, a, q, p
