"""Exact orders for small problems, compiled: split into components, then branch and bound."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_if_long
from permlearn.ordering._insertion import descend, order_loss, quantise
from permlearn.ordering._precision import clip_margins, rounding_error

#: A set of items is one 64-bit word.
MAX_BRANCHED_ITEMS = 62
_MEMO_BITS = 15


def order_rows(pairs: Array, n_items: int, most_nodes: int) -> tuple[Array, Array]:
    """Order each row of pair margins, and say whether that order is proved optimal."""
    orders, sizes = (
        np.empty((len(pairs), n_items), np.int32),
        np.zeros((len(pairs), n_items), np.int32),
    )
    _line_up(pairs, orders, sizes, *np.empty((2, n_items + 1), np.int32))
    proved, cycles = np.ones(len(pairs), bool), np.flatnonzero(sizes)
    if len(cycles):  # Without any, the search is never compiled.
        sizes = sizes.ravel()[cycles].astype(np.int64)
        n_slots = 1 << _MEMO_BITS if sizes.max() > 4 else 0
        memo = np.zeros((n_slots, 2), np.int64), np.empty(n_slots)
        _order_components(
            sizes, *np.divmod(cycles, n_items), pairs, most_nodes, *memo, orders, proved
        )
    return orders, proved


@jit_if_long(lambda pairs, orders, *_: pairs.size + 3 * orders.size)
def _line_up(pairs: Array, orders: Array, sizes: Array, wins: Array, place: Array) -> None:
    """Sort each row's items by majority wins, and note the size of each cycle at its first place.

    That lines up the components of the majority graph, and a component ends wherever the items so
    far have beaten all the others (Landau's condition).
    """
    n_items = orders.shape[1]
    for row in range(len(pairs)):
        for item in range(n_items + 1):
            wins[item] = place[item] = 0
        pair = 0
        for i in range(n_items):
            for j in range(i + 1, n_items):
                ahead = pairs[row, np.uint64(pair)] >= 0
                wins[i] += ahead
                wins[np.uint64(j)] += 1 - ahead
                pair += 1
        for item in range(n_items):
            place[n_items - wins[item]] += 1
        for losses in range(n_items):
            place[losses + 1] += place[losses]
        for item in range(n_items):
            orders[row, place[n_items - 1 - wins[item]]] = item
            place[n_items - 1 - wins[item]] += 1
        first = surplus = 0
        for last in range(n_items):
            surplus += wins[orders[row, last]] - (n_items - 1 - last)
            if surplus == 0:
                sizes[row, first] = last + 1 - first if last > first else 0
                first = last + 1


@jit_if_long(lambda sizes, *_: (2.0 ** np.minimum(sizes, 30) * sizes**2).sum())
def _order_components(
    sizes: Array,
    rows: Array,
    firsts: Array,
    pairs: Array,
    most_nodes: int,
    memo_keys: Array,
    memo_losses: Array,
    orders: Array,
    proved: Array,
) -> None:
    n_items, problem = orders.shape[1], 0
    for number in range(len(sizes)):
        size, row = sizes[number], rows[number]
        items = orders[row, firsts[number] : firsts[number] + size]
        margins, order = np.zeros((size, size)), np.empty(size, np.int32)
        for a in range(size):
            order[a] = a
            for b in range(size):
                i, j = items[a], items[b]
                if i < j:
                    margins[a, b] = pairs[row, i * (2 * n_items - i - 1) // 2 + j - i - 1]
                    margins[b, a] = -margins[a, b]
        while True:
            problem += 1  # What the memo holds is of another problem, or at the old scale.
            descend(quantise(margins), order, size * size)
            slack, is_fine = rounding_error(margins)
            memo = memo_keys, memo_losses, problem
            is_done = size <= MAX_BRANCHED_ITEMS and _branch(
                margins, order, slack, most_nodes, memo
            )
            loss = order_loss(margins, order)
            if not clip_margins(margins, loss, 64.0):
                break
        for a in range(size):
            order[a] = items[order[a]]
        for a in range(size):
            items[a] = order[a]
        proved[row] &= loss == 0 or (is_done and is_fine)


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
    bound = 0.0
    for share in shares:
        bound += share
    if bound >= least - slack:
        return True
    # By depth. For an item still to place, `against` is its loss if it goes next and `net` its net
    # margin over the rest; for a placed item, `net` is its net margin over those placed after it.
    against, net = np.zeros((size + 1, size)), np.zeros((size + 1, size))
    lost, prefix = np.empty(size + 1), np.empty(size + 1, np.int64)
    lost[0], prefix[0] = 0.0, -1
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
