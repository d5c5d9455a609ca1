"""Exact orders for small problems, compiled: split into components, then branch and bound."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.ordering._insertion import descend, order_loss, quantise
from permlearn.ordering._precision import clip_margins, rounding_error

#: A set of items is one 64-bit word.
MAX_BRANCHED_ITEMS = 62
_MEMO_BITS = 15


@jit
def order_rows(pairs: Array, most_nodes: int, orders: Array, proved: Array) -> None:
    """Order each row of pair margins, and say whether that order is proved optimal.

    Sorting by majority wins lines up the components of the majority graph, and a component ends
    wherever the items so far have beaten all the others (Landau's condition).
    """
    n_items = orders.shape[1]
    wins, place = np.empty(n_items, np.int32), np.empty(n_items + 1, np.int32)
    memo_keys, memo_losses = np.empty((0, 2), np.int64), np.empty(0)
    problem = 0
    for row in range(len(pairs)):
        order, margins = orders[row], pairs[row]
        wins[:] = 0
        pair = 0
        for i in range(n_items):
            for j in range(i + 1, n_items):
                ahead = margins[np.uint64(pair)] >= 0
                wins[i] += ahead
                wins[np.uint64(j)] += 1 - ahead
                pair += 1
        place[:] = 0
        for item in range(n_items):
            place[n_items - wins[item]] += 1
        for losses in range(n_items):
            place[losses + 1] += place[losses]
        for item in range(n_items):
            order[place[n_items - 1 - wins[item]]] = item
            place[n_items - 1 - wins[item]] += 1
        proved[row] = True
        first = surplus = 0
        for last in range(n_items):
            surplus += wins[order[last]] - (n_items - 1 - last)
            if surplus == 0:
                if last > first:
                    if last - first > 3 and len(memo_losses) == 0:
                        memo_keys = np.zeros((1 << _MEMO_BITS, 2), np.int64)
                        memo_losses = np.empty(1 << _MEMO_BITS)
                    problem += 1
                    items = order[first : last + 1]
                    memo = (memo_keys, memo_losses, problem)
                    proved[row] &= _order_component(margins, n_items, items, most_nodes, memo)
                first = last + 1


@jit
def _order_component(
    pairs: Array, n_items: int, items: Array, most_nodes: int, memo: tuple
) -> bool:
    size = len(items)
    margins, order = np.zeros((size, size)), np.empty(size, np.int32)
    for a in range(size):
        order[a] = a
        for b in range(size):
            i, j = items[a], items[b]
            if i < j:
                margins[a, b] = pairs[i * (2 * n_items - i - 1) // 2 + j - i - 1]
                margins[b, a] = -margins[a, b]
    while True:
        descend(quantise(margins), order, size * size)
        slack, is_fine = rounding_error(margins)
        proved = size <= MAX_BRANCHED_ITEMS and _branch(margins, order, slack, most_nodes, memo)
        loss = order_loss(margins, order)
        if not clip_margins(margins, loss, 64.0):
            break
        memo = (memo[0], memo[1], memo[2] + (1 << 40))  # What it holds is at the old scale.
    for a in range(size):
        order[a] = items[order[a]]
    for a in range(size):
        items[a] = order[a]
    return loss == 0 or (proved and is_fine)


@jit
def _pack_triangles(margins: Array, order: Array) -> tuple[Array, Array]:
    """Share out the margins among 3-cycles, greedily. Any order loses each cycle's share."""
    size = len(order)
    left = margins.copy()
    members, shares = np.empty(size * size // 2, np.int64), np.empty(size * size // 2)
    count = 0
    for span in range(1, size):
        for start in range(size - span):
            i, k = order[start], order[start + span]
            for j in range(size):
                share = min(left[k, i], left[i, j], left[j, k])
                if share > 0:
                    left[k, i] -= share
                    left[i, j] -= share
                    left[j, k] -= share
                    members[count], shares[count] = 1 << i | 1 << j | 1 << k, share
                    count += 1
    return members[:count], shares[:count]


@jit
def _branch(margins: Array, best: Array, slack: float, most_nodes: int, memo: tuple) -> bool:
    """Depth-first search over prefixes; improves ``best`` in place, and says if it finished.

    A prefix is dropped if one move would improve it, if the cycles among the remaining items lose
    too much, or if the same items were already placed at no more loss (the subset recursion).
    Losses within ``slack`` of each other count as equal.
    """
    size = len(best)
    memo_keys, memo_losses, problem = memo
    least = order_loss(margins, best)
    members, shares = _pack_triangles(margins, best)
    if shares.sum() >= least - slack:
        return True
    # By depth. For an item still to place, `against` is its loss if it goes next and `net` its net
    # margin over the rest; for a placed item, `net` is its net margin over those placed after it.
    against, net = np.zeros((size + 1, size)), np.zeros((size + 1, size))
    lost, prefix = np.zeros(size + 1), np.full(size + 1, -1, np.int32)
    for i in range(size):
        for j in range(size):
            against[0, i] += max(margins[j, i], 0.0)
            net[0, i] += margins[i, j]
    rest, depth = (1 << size) - 1, 0
    while depth >= 0:
        prefix[depth] += 1
        item = prefix[depth]
        if item == size:
            depth -= 1
            rest |= 1 << prefix[max(depth, 0)]
            continue
        loss = lost[depth] + against[depth, item]
        if not rest >> item & 1 or net[depth, item] < -slack or loss >= least - slack:
            continue
        gain, improvable = 0.0, False
        for at in range(depth - 1, -1, -1):
            gain += margins[item, prefix[at]]
            if gain > slack or net[depth, prefix[at]] + margins[prefix[at], item] < -slack:
                improvable = True
                break
        if improvable:
            continue
        after = rest ^ (1 << item)
        if after == 0:
            least = loss
            for at in range(size):
                best[at] = prefix[at]
            continue
        if len(memo_losses):
            slot = (after * 0x2545F4914F6CDD1D >> (64 - _MEMO_BITS)) & ((1 << _MEMO_BITS) - 1)
            known = memo_keys[slot, 0] == after and memo_keys[slot, 1] == problem
            if known and memo_losses[slot] <= loss:
                continue
            memo_keys[slot, 0], memo_keys[slot, 1], memo_losses[slot] = after, problem, loss
        most_nodes -= 1
        if most_nodes < 0:
            return False
        bound = loss
        for cycle in range(len(shares)):
            bound += shares[cycle] if members[cycle] & after == members[cycle] else 0.0
        if bound >= least - slack:
            continue
        for other in range(size):
            margin = margins[item, other]
            against[depth + 1, other] = against[depth, other] - max(margin, 0.0)
            net[depth + 1, other] = net[depth, other] + (margin if rest >> other & 1 else -margin)
        rest, depth = after, depth + 1
        net[depth, item], lost[depth], prefix[depth] = 0.0, loss, -1
    return True
