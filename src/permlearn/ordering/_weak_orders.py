"""Orders with ties: a pair gains its margin when apart, and its own reward when tied."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, map_threads
from permlearn.rankings import check_rankings, pair_matrices

#: The exact recursion costs 3ⁿ.
MAX_EXACT_TIED_ITEMS = 13


def tie_rankings(
    ranks: Array, margins: Array, rewards: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """The best ranks with ties, given the best without; and which rows are proved so.

    Margins and rewards are on the scale of probabilities: gains below 1e-12 count as none.
    """
    n_items = ranks.shape[1]
    levels, exact = np.empty(ranks.shape), np.empty(len(ranks), bool)

    def solve(rows: slice) -> None:
        apart = pair_matrices(margins[rows], n_items)
        tied = pair_matrices(rewards[rows], n_items, 1)
        _tie_rows(
            np.argsort(ranks[rows], axis=1),
            apart,
            tied,
            MAX_EXACT_TIED_ITEMS,
            levels[rows],
            exact[rows],
        )

    map_threads(solve, blocks(len(ranks), 2**24 / 3 ** min(n_items, MAX_EXACT_TIED_ITEMS)), n_jobs)
    return check_rankings(levels).to_ranks(), exact


@jit
def _tie_rows(
    orders: Array, apart: Array, tied: Array, most: int, levels: Array, exact: Array
) -> None:
    """Cut each order wherever every pair across the cut is best left as it is; solve the pieces."""
    n_items = orders.shape[1]
    for row in range(len(orders)):
        order, exact[row] = orders[row], True
        first = reach = 0
        for last in range(n_items):
            for later in range(max(reach, last) + 1, n_items):
                i, j = order[last], order[later]
                if apart[row, i, j] < max(tied[row, i, j], 0.0):
                    reach = later
            if reach > last:
                continue
            items = order[first : last + 1]
            margins, rewards = apart[row][items][:, items], tied[row][items][:, items]
            if rewards.max() <= 0:
                found = np.arange(len(items))
            elif len(items) <= most:
                found = _best_groups(margins, rewards)
            else:
                found, exact[row] = _good_groups(margins, rewards), False
            for number in range(len(items)):
                levels[row, items[number]] = first + found[number]
            first = last + 1


@jit
def _best_groups(margins: Array, rewards: Array) -> Array:
    """For each set of items, try every subset as its leading tie."""
    size = len(margins)
    within, across, best = np.zeros(1 << size), np.zeros(1 << size), np.zeros(1 << size)
    leaders = np.zeros(1 << size, np.int64)
    for items in range(1, 1 << size):
        best[items] = -np.inf
        for item in range(size):
            if items >> item & 1:
                net = reward = 0.0
                for other in range(size):
                    if items >> other & 1:
                        net += margins[item, other]
                        reward += rewards[item, other]
                across[1 << item] = net  # Margins within a group cancel, so these add up.
                within[items] = within[items ^ (1 << item)] + reward
        group = items & -items
        while group:
            lowest = group & -group
            if group != lowest:
                across[group] = across[lowest] + across[group ^ lowest]
            value = within[group] + across[group] + best[items ^ group]
            if value > best[items] + 1e-12:
                best[items], leaders[items] = value, group
            group = (group - items) & items
    levels, items = np.zeros(size, np.int64), (1 << size) - 1
    while items:
        items ^= leaders[items]
        for item in range(size):
            levels[item] += items >> item & 1
    return levels


@jit
def _good_groups(margins: Array, rewards: Array) -> Array:
    """The best cuts of the given order, then single items moved while that helps."""
    size = len(margins)
    best, cut, joined = np.zeros(size + 1), np.zeros(size + 1, np.int64), np.zeros(size)
    for stop in range(1, size + 1):
        best[stop], added = -np.inf, 0.0
        for start in range(stop - 1, -1, -1):
            added += rewards[start, stop - 1] - margins[start, stop - 1]
            joined[start] += added
            if best[start] + joined[start] > best[stop]:
                best[stop], cut[stop] = best[start] + joined[start], start
    levels, stop = np.empty(size, np.int64), size
    while stop:
        levels[cut[stop] : stop] = cut[stop]
        stop = cut[stop]
    item = idle = 0
    while idle < size:
        idle = 0 if _move(item, levels, margins[item], rewards[item]) else idle + 1
        item = (item + 1) % size
    return levels


@jit
def _move(item: int, levels: Array, margins: Array, rewards: Array) -> bool:
    """Put an item in its best tie or gap. Level g is slot 2g + 1; the even slots lie between."""
    size = len(levels)
    gains = np.zeros(2 * size + 1)
    for other in range(size):
        gains[2 * levels[other] + 1] += rewards[other] - margins[other]
        gains[2 * levels[other] + 2] -= rewards[other] + margins[other]
    gains = np.cumsum(gains)
    if gains.max() <= gains[2 * levels[item] + 1] + 1e-9:
        return False
    slots = 2 * levels + 1
    slots[item] = gains.argmax()
    for other in range(size):
        levels[other] = (slots < slots[other]).sum()
    return True
