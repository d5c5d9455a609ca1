"""Grow one extremely randomised tree (Geurts, Ernst and Wehenkel 2006).

Each node tries one random threshold on each of some features, and keeps the one that most lowers
the squared error. Only the smaller side of a split is added up, since the other follows from it.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_inline, jit_reassociated

# A leaf with more rows than this is pure, so that keeping more would add nothing.
_MOST_LEAF_ROWS = 64
# A large node compares its splits on its first so many rows, which are a random sample.
_MOST_JUDGED_ROWS = 400


def grow_tree(
    columns: Array,
    targets: Array,
    weights: Array,
    rows: Array,
    leaf_size: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """The nodes, thresholds and members of a tree on ``rows``, which must be in random order."""
    nodes = np.empty((2 * len(rows), 3), np.int32)
    thresholds = np.zeros(2 * len(rows))
    members = rows.astype(np.uint32)
    most_tries = 30 + len(columns) // 10
    seed = int(rng.integers(2**62))
    # The loop's scratch space, which is quicker to compile when it is allocated here.
    features = np.arange(len(columns), dtype=np.uint32)
    sides = np.empty((2, len(rows)), np.uint32)
    sums = np.empty((2, targets.shape[1]), np.float32)
    waiting = np.zeros(len(rows) + 1, np.int32)

    tree = nodes, thresholds, members
    scratch = features, sides, sums, waiting
    n_nodes, n_kept = _grow(columns, targets, weights, leaf_size, most_tries, seed, *tree, *scratch)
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
    _set_node(nodes, 0, -1, 0, len(members))
    n_nodes = 1
    n_waiting = 1
    n_kept = 0
    is_retry = False
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        start = nodes[node, 1]
        rows = members[start : nodes[node, 2]]
        can_split = len(rows) >= 2 * leaf_size and _is_mixed(targets, rows)
        judged = rows if is_retry else rows[:_MOST_JUDGED_ROWS]
        total = _add_up(targets, weights, judged, sums[0]) if can_split else 0.0

        # Try a random threshold on each of some features, drawn without replacement.
        best_feature = -1
        best_gain = -1.0
        has_varied = False
        for tried in range(len(features)):
            if not can_split or (has_varied and (len(rows) == 2 or tried >= most_tries)):
                break
            # Knuth's linear congruential generator. One step gives two draws of 24 bits.
            state = state * 6364136223846793005 + 1442695040888963407
            pick = tried + ((state >> 40 & 0xFFFFFF) * (len(features) - tried) >> 24)
            features[tried], features[pick] = features[pick], features[tried]
            values = columns[features[tried]]
            low, high = _value_range(values, judged)
            if high - low <= 1e-7:
                continue
            has_varied = True
            threshold = low + (high - low) * ((state >> 16 & 0xFFFFFF) / 2**24)
            n_left = _part(values, threshold, judged, sides)
            n_right = len(judged) - n_left
            side = sides[0, :n_left] if n_left < n_right else sides[1, :n_right]
            if len(side) >= leaf_size:
                gain = _gain(sums, total, _add_up(targets, weights, side, sums[1]))
                if gain > best_gain:
                    best_feature = features[tried]
                    best_gain = gain
                    thresholds[node] = threshold

        # If the sample shows no split that gains, the node is tried again on all its rows.
        is_retry = can_split and best_gain <= 0 and len(judged) < len(rows)
        if is_retry:
            n_waiting += 1
            continue

        # A leaf moves the members that it keeps up to those of the earlier leaves.
        if best_feature < 0:
            n_members = min(len(rows), _MOST_LEAF_ROWS)
            for at in range(n_members):
                members[n_kept + at] = rows[at]
            _set_node(nodes, node, -1, n_kept, n_kept + n_members)
            n_kept += n_members
            continue

        # A split sorts its rows by side, and its two children wait, the left one on top.
        n_left = _part(columns[best_feature], thresholds[node], rows, sides)
        for at in range(len(rows)):
            rows[at] = sides[0, at] if at < n_left else sides[1, at - n_left]
        left = n_nodes
        right = n_nodes + 1
        _set_node(nodes, node, best_feature, left, right)
        _set_node(nodes, left, -1, start, start + n_left)
        _set_node(nodes, right, -1, start + n_left, start + len(rows))
        waiting[n_waiting] = right
        waiting[n_waiting + 1] = left
        n_nodes += 2
        n_waiting += 2
    return n_nodes, n_kept


@jit_inline
def _set_node(nodes: Array, node: int, feature: int, low: int, high: int) -> None:
    nodes[node, 0] = feature
    nodes[node, 1] = low
    nodes[node, 2] = high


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
        low = value if value < low else low
        high = value if value > high else high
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
    share = np.float32(mass / total)
    squares = np.float32(0)
    for target in range(sums.shape[1]):
        excess = sums[1, target] - share * sums[0, target]
        squares += excess * excess
    # The small term keeps rounding from winning where one side has nearly all the weight.
    return np.float64(squares) / (mass * (total - mass) + 1e-9 * total * total)
