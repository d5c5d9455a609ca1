"""Local search: move one item at a time to its best place.

Throughout this package ``margins[i, j] = -margins[j, i]`` is what putting i ahead of j gains over
the reverse, and the *loss* of an order is the total of the positive margins that it goes against.
"""

import math

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint

# The low bits of a running gain hold the distance moved, so that one max() finds both.
_STEP_BITS = 14
_STEP_MASK = 2**_STEP_BITS - 1


@jit
def order_loss(margins: Array, order: Array) -> float:
    loss = 0.0
    for later in range(len(order)):
        row = margins[order[later]]
        for earlier in range(later):
            loss += max(row[np.uint32(order[earlier])], 0)
    return loss


@jit
def quantise(margins: Array) -> Array:
    """Margins as 34-bit whole numbers for `descend`. They guide searches, never proofs."""
    largest = 0.0
    for value in margins.flat:
        largest = max(largest, value)
    shift = 34 - math.frexp(largest)[1]
    scale, rest = 2.0 ** (shift // 2), 2.0 ** (shift - shift // 2)  # One factor could overflow.
    steps = np.empty(margins.shape, np.int64)
    for i in range(len(margins)):
        for j in range(len(margins)):
            steps[i, j] = int(margins[i, j] * scale * rest) << _STEP_BITS
    return steps


@jit
def descend(steps: Array, order: Array, most_sweeps: int) -> tuple[bool, int]:
    """Improve an order in place. Says if it came to where no move helps, and then its net margin.

    A sweep first finds what each item could gain, for all items at once and so in vector steps,
    and then moves those that could gain something.
    """
    n_items, one = len(order), np.uint64(1)
    sums = np.empty((3, n_items), np.int64)
    ahead, best, own = sums[0], sums[1], sums[2]
    for _ in range(most_sweeps):
        for item in range(n_items):
            ahead[item] = best[item] = 0
        # `ahead` is the net margin of the items passed so far over each item, were it to go next.
        net = 0
        for position in range(n_items):
            passed = np.uint32(order[position])
            own[passed] = ahead[passed]
            net += ahead[passed] >> _STEP_BITS
            for item in range(n_items):
                value = ahead[item] + steps[passed, item]
                ahead[item], best[item] = value, value if value > best[item] else best[item]
        settled, position = True, 0
        while position < n_items:
            mover = np.uint32(order[np.uint64(position)])
            if best[mover] == own[mover]:
                position += 1
                continue
            best[mover], settled = own[mover], False
            gain = forward = 0
            for at in range(np.uint64(position + 1), np.uint64(n_items)):
                gain += 1 - steps[mover, np.uint32(order[at])]
                forward = gain if gain > forward else forward
            gain = backward = 0
            for back in range(np.uint64(position)):
                gain += 1 + steps[mover, np.uint32(order[np.uint64(position) - one - back])]
                backward = gain if gain > backward else backward
            if forward > _STEP_MASK and forward >= backward:
                distance = forward & _STEP_MASK
                for at in range(np.uint64(position), np.uint64(position + distance)):
                    order[at] = order[at + one]
                order[position + distance] = mover
            elif backward > _STEP_MASK:
                distance = backward & _STEP_MASK
                for back in range(np.uint64(distance)):
                    slot = np.uint64(position) - back
                    order[slot] = order[slot - one]
                order[position - distance] = mover
        if settled:
            return True, net
    return False, 0


def count_sweeps(n_items: int) -> int:
    """How many sweeps of `descend` to make between two looks at the clock."""
    return max(2, 2**25 // n_items**2)


def improve(steps: Array, order: Array, deadline: float = math.inf) -> Array:
    """The local optimum that an order leads to, or how far it got by the deadline."""
    order = order.astype(np.int32)
    while not descend(steps, order, count_sweeps(len(order)))[0] and now() < deadline:
        checkpoint()
    return order


@jit
def walk_plateau(steps: Array, order: Array, draws: Array) -> None:
    """Move each item to a random place of equal loss, once for each row of uniform ``draws``."""
    n_items = len(order)
    gains = np.zeros(n_items, np.int64)
    for sweep in range(len(draws)):
        for item in range(n_items):
            position = int((order == item).argmax())
            gains[position] = 0
            for at in range(position + 1, n_items):
                gains[at] = gains[at - 1] - steps[item, order[at]]
            for at in range(position - 1, -1, -1):
                gains[at] = gains[at + 1] + steps[item, order[at]]
            equal = np.flatnonzero(gains == 0)
            target = equal[int(draws[sweep, item] * len(equal))]
            step = 1 if target > position else -1
            for at in range(position, target, step):
                order[at] = order[at + step]
            order[target] = item
