"""A Markov chain on the centre, the dispersion and the judges' hidden rankings.

A sweep moves every hidden ranking, then the centre, then the dispersion. When two items swap places
in the centre they also swap in every hidden ranking that allows it, which leaves that ranking's
distance as it was. Otherwise the completions, which follow the centre, would hold it in place.
"""

import math
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.models._mallows.dispersion import DispersionLaw, draw_dispersion
from permlearn.models._mallows.moves import (
    MOVES,
    swap,
    swap_change,
    tally_change,
    tally_distance,
    total_distance,
)

# The row of a chain's arrays that holds the centre. The hidden rankings come first, and then the
# full ones that have no tally.
CENTER = -1


class Evidence(NamedTuple):
    """What the likelihood of the centre depends on, in the form that the compiled loops take."""

    kind: int
    costs: Array
    tally: Array
    weights: Array  #: of each row but the centre
    ahead: Array
    patterns: Array
    loose: Array  #: the items that many hidden rankings leave free to be anywhere


@jit
def run_sweeps(
    evidence: Evidence,
    law: DispersionLaw,
    orders: Array,
    places: Array,
    dispersion: float,
    thinning: int,
    rng: np.random.Generator,
    dispersions: Array,
    centers: Array,
) -> None:
    """Fill ``dispersions`` and ``centers`` with draws, and leave the state at the last one."""
    n_items, loose = orders.shape[1], evidence.loose
    n_shifts = n_items if evidence.kind == MOVES else 1  # A shift is the Ulam distance's own step.
    scratch = np.empty(n_items, np.int32)
    for draw in range(len(dispersions)):
        for _ in range(thinning):
            _move_hidden(evidence, orders, places, dispersion, rng, scratch)
            _swap_center(evidence, orders, places, dispersion, rng, scratch)
            total = _total(evidence, orders, places, scratch)
            for turn in range(n_shifts + (len(loose) > 0)):
                item, n_sliding = int(rng.random() * n_items), 0
                if turn == n_shifts:
                    item, n_sliding = loose[int(rng.random() * len(loose))], len(evidence.patterns)
                total = _shift_center(
                    evidence, orders, places, dispersion, rng, scratch, item, n_sliding, total
                )
            dispersion = draw_dispersion(law, total, dispersion, rng)
        dispersions[draw] = dispersion
        for item in range(n_items):
            centers[draw, item] = places[CENTER, item] + 1


@jit_inline
def _random_gap(n_items: int, rng: np.random.Generator) -> int:
    """From 1 to n - 1, with every scale as likely."""
    return min(int(n_items ** rng.random()), n_items - 1)


@jit_inline
def _accepts(energy: float, rng: np.random.Generator) -> bool:
    """Barker's rule. Metropolis's would always take a neutral swap, and a scan could then cycle."""
    return rng.random() * (1 + math.exp(energy)) < 1


@jit_inline
def _allows(ahead: Array, pattern: int, orders: Array, row: int, p: int, q: int) -> bool:
    """Whether a hidden ranking still follows its pattern after it swaps its places p < q."""
    a, b = orders[row, p], orders[row, q]
    is_blocked = ahead[pattern, a, b]
    while p + 1 < q and not is_blocked:
        p += 1
        is_blocked = ahead[pattern, a, orders[row, p]] | ahead[pattern, orders[row, p], b]
    return not is_blocked


@jit
def _move_hidden(
    evidence: Evidence,
    orders: Array,
    places: Array,
    dispersion: float,
    rng: np.random.Generator,
    scratch: Array,
) -> None:
    """Scan each hidden ranking, offering to swap the places that are a random gap apart."""
    kind, costs, _, _, ahead, patterns, _ = evidence
    n_items = orders.shape[1]
    for row in range(len(patterns)):
        gap = _random_gap(n_items, rng)
        for p in range(n_items - gap):
            if _allows(ahead, patterns[row], orders, row, p, p + gap):
                change = swap_change(kind, costs, orders, places, row, CENTER, p, p + gap, scratch)
                if _accepts(dispersion * change, rng):
                    swap(orders, places, row, p, p + gap)


@jit
def _swap_center(
    evidence: Evidence,
    orders: Array,
    places: Array,
    dispersion: float,
    rng: np.random.Generator,
    scratch: Array,
) -> None:
    """Offer each place of the centre a swap with a later one."""
    kind, costs, tally, weights, ahead, patterns, _ = evidence
    n_items, follows = orders.shape[1], np.zeros(len(weights), np.bool_)
    for p in range(n_items - 1):
        q = p + (1 if rng.random() < 0.5 else _random_gap(n_items - p, rng))
        a, b = orders[CENTER, p], orders[CENTER, q]
        change = tally_change(kind, tally, orders[CENTER], p, q)
        for row in range(len(weights)):
            if row < len(patterns):
                x, y = places[row, a], places[row, b]
                follows[row] = _allows(ahead, patterns[row], orders, row, min(x, y), max(x, y))
            if not follows[row]:
                own = swap_change(kind, costs, orders, places, CENTER, row, p, q, scratch)
                change += weights[row] * own
        if _accepts(dispersion * change, rng):
            swap(orders, places, CENTER, p, q)
            for row in range(len(patterns)):
                if follows[row]:
                    swap(orders, places, row, places[row, a], places[row, b])


@jit
def _total(evidence: Evidence, orders: Array, places: Array, scratch: Array) -> float:
    kind, costs, tally, weights, _, _, _ = evidence
    listed = total_distance(kind, costs, orders[CENTER], places, weights, scratch)
    return listed + tally_distance(kind, tally, orders[CENTER])


@jit
def _shift_center(
    evidence: Evidence,
    orders: Array,
    places: Array,
    dispersion: float,
    rng: np.random.Generator,
    scratch: Array,
    item: int,
    n_sliding: int,
    total: float,
) -> float:
    """Offer an item a random place in the centre, and give the total distance afterwards.

    Its places in the first ``n_sliding`` hidden rankings are summed out, and drawn afresh.
    """
    change, old = _slide(evidence, orders, places, dispersion, rng, scratch, item, n_sliding)
    source, before = places[CENTER, item], places[:n_sliding, item].copy()
    _move(orders, places, CENTER, item, int(rng.random() * len(scratch)))
    new = _slide(evidence, orders, places, dispersion, rng, scratch, item, n_sliding)[1]
    proposed = _total(evidence, orders, places, scratch)
    if _accepts(dispersion * (proposed - total - change) + new - old, rng):
        return proposed
    _move(orders, places, CENTER, item, source)
    for row in range(n_sliding):
        _move(orders, places, row, item, before[row])
    return total + change


@jit
def _slide(
    evidence: Evidence,
    orders: Array,
    places: Array,
    dispersion: float,
    rng: np.random.Generator,
    scratch: Array,
    item: int,
    n_rows: int,
) -> tuple[float, float]:
    """Draw an item's place in each row; give the change in distance, and the draws' log-chance."""
    kind, costs, _, _, ahead, patterns, _ = evidence
    total_change = log_chance = 0.0
    for row in range(n_rows):
        start = first = last = places[row, item]
        while first > 0 and not ahead[patterns[row], orders[row, first - 1], item]:
            first -= 1
        while last + 1 < len(scratch) and not ahead[patterns[row], item, orders[row, last + 1]]:
            last += 1
        _move(orders, places, row, item, first)
        chosen, distance, at_start, at_chosen, log_sum = first, 0.0, 0.0, 0.0, 0.0
        for p in range(first + 1, last + 1):  # Distances count from that at the first place.
            distance += swap_change(kind, costs, orders, places, row, CENTER, p - 1, p, scratch)
            swap(orders, places, row, p - 1, p)
            log_sum = np.logaddexp(log_sum, -dispersion * distance)
            if rng.random() < math.exp(-dispersion * distance - log_sum):
                chosen, at_chosen = p, distance
            if p == start:
                at_start = distance
        _move(orders, places, row, item, chosen)
        total_change += at_chosen - at_start
        log_chance -= dispersion * at_chosen + log_sum
    return total_change, log_chance


@jit_inline
def _move(orders: Array, places: Array, row: int, item: int, target: int) -> None:
    while places[row, item] != target:
        p = places[row, item] - (places[row, item] > target)
        swap(orders, places, row, p, p + 1)
