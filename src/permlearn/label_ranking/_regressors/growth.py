"""Grow one extremely randomised tree (Geurts, Ernst and Wehenkel 2006).

Each node tries one random threshold on each of some features, and keeps the one that most lowers
the squared error. Only the smaller side of a split is added up, since the other follows from it.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_inline, jit_reassociated

# A leaf with more rows than this is pure, so that keeping more would add nothing.
_MOST_LEAF_ROWS = 64


def grow_tree(
    columns: Array,
    targets: Array,
    weights: Array,
    rows: Array,
    leaf_size: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """The nodes, thresholds and members of a tree on ``rows``, which must be in random order."""
    nodes, thresholds = np.empty((2 * len(rows), 3), np.int32), np.zeros(2 * len(rows))
    members, features = rows.astype(np.uint32), np.arange(len(columns), dtype=np.uint32)
    sides, sums = np.empty((2, len(rows)), np.uint32), np.empty((2, targets.shape[1]), np.float32)
    settings = leaf_size, 30 + len(columns) // 10, int(rng.integers(2**62))
    work = features, sides, sums, np.zeros(len(rows) + 1, np.int32)
    n_nodes, n_kept = _grow(columns, targets, weights, *settings, nodes, thresholds, members, *work)
    return nodes[:n_nodes].copy(), thresholds[:n_nodes].copy(), members[:n_kept].astype(np.int32)


@jit_reassociated
def _grow(
    columns: Array,
    targets: Array,
    weights: Array,
    leaf_size: int,
    most_tries: int,
    state: int,
    nodes: Array,
    thresholds: Array,
    members: Array,
    features: Array,
    sides: Array,
    sums: Array,
    waiting: Array,
) -> tuple[int, int]:
    """Depth first. A node that is still waiting holds its range of members, as a leaf does."""
    nodes[0, 1], nodes[0, 2] = 0, len(members)
    n_nodes, n_waiting, n_kept = 1, 1, 0
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        start, rows = nodes[node, 1], members[nodes[node, 1] : nodes[node, 2]]
        can_split = len(rows) >= 2 * leaf_size and _is_mixed(targets, rows)
        total = _add_up(targets, weights, rows, sums[0]) if can_split else 0.0
        chosen, most, n_varying = -1, -1.0, 0
        for tried in range(len(features) if can_split else 0):
            if n_varying and (len(rows) == 2 or tried >= most_tries):
                break
            state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator.
            pick = tried + ((state >> 40 & 0xFFFFFF) * (len(features) - tried) >> 24)
            features[tried], features[pick] = features[pick], features[tried]
            values = columns[features[tried]]
            low, high = _value_range(values, rows)
            if high - low <= 1e-7:
                continue
            n_varying += 1
            threshold = low + (high - low) * ((state >> 16 & 0xFFFFFF) / 2**24)
            n_left = _part(values, threshold, rows, sides)
            side = sides[0, :n_left] if 2 * n_left < len(rows) else sides[1, : len(rows) - n_left]
            if len(side) >= leaf_size:
                gain = _gain(sums, total, _add_up(targets, weights, side, sums[1]))
                if gain > most:
                    chosen, most, thresholds[node] = features[tried], gain, threshold
        if chosen < 0:
            nodes[node, 0], nodes[node, 1] = -1, n_kept
            for at in range(min(len(rows), _MOST_LEAF_ROWS)):
                members[n_kept] = rows[at]
                n_kept += 1
            nodes[node, 2] = n_kept
            continue
        n_left = _part(columns[chosen], thresholds[node], rows, sides)
        for at in range(len(rows)):
            rows[at] = sides[0, at] if at < n_left else sides[1, at - n_left]
        left, right = n_nodes, n_nodes + 1
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = chosen, left, right
        nodes[left, 1], nodes[left, 2] = start, start + n_left
        nodes[right, 1], nodes[right, 2] = start + n_left, start + len(rows)
        waiting[n_waiting], waiting[n_waiting + 1] = right, left
        n_nodes, n_waiting = n_nodes + 2, n_waiting + 2
    return n_nodes, n_kept


@jit_inline
def _is_mixed(targets: Array, rows: Array) -> bool:
    for at in range(len(rows)):
        for target in range(targets.shape[1]):
            if targets[rows[at], target] != targets[rows[0], target]:
                return True
    return False


@jit_inline
def _add_up(targets: Array, weights: Array, rows: Array, sums: Array) -> float:
    """The weight of these rows. Fills in their weighted sum of targets."""
    for target in range(len(sums)):
        sums[target] = 0
    total = 0.0
    for at in range(len(rows)):
        row = rows[at]
        weight = weights[row]
        total += weight
        for target in range(len(sums)):
            sums[target] += np.float32(weight) * targets[row, target]
    return total


@jit_inline
def _value_range(values: Array, rows: Array) -> tuple[float, float]:
    low = high = values[rows[0]]
    for at in range(len(rows)):
        value = values[rows[at]]
        low, high = value if value < low else low, value if value > high else high
    return np.float64(low), np.float64(high)


@jit_inline
def _part(values: Array, threshold: float, rows: Array, sides: Array) -> int:
    """List the rows on each side, with no branch to mispredict, and count those on the left."""
    n_left = 0
    for at in range(len(rows)):
        sides[0, np.uint64(n_left)] = sides[1, np.uint64(at - n_left)] = row = rows[at]
        n_left += values[row] <= threshold
    return n_left


@jit_inline
def _gain(sums: Array, total: float, mass: float) -> float:
    """The fall in squared error over ``total``, given the sums of the node and of one side."""
    share, squares = np.float32(mass / total), np.float32(0)
    for target in range(sums.shape[1]):
        excess = sums[1, target] - share * sums[0, target]
        squares += excess * excess
    # The small term keeps rounding from winning where one side has nearly all the weight.
    return np.float64(squares) / (mass * (total - mass) + 1e-9 * total * total)
