"""Cuts that the triples miss: the {0, ½}-cuts of Caprara and Fischetti (1996).

Add up some triple constraints, and a bound ``0 ≤ x`` or ``x ≤ 1`` for each pair whose coefficient
is odd. If the limit is then odd, halve the sum and round its limit down. The cut is violated when
the slacks of its parts add up to less than 1. Möbius ladders are cuts of this kind.

To find one, take the fractional pairs as nodes. A triple joins two of its pairs, and its length is
its own slack plus that of the third pair's bound. A short cycle whose limit is odd gives a cut.
"""

from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.ordering._constraints import Constraints
from permlearn.ordering._triples import number_pairs

# A pair is a node if its x is at least this far from 0 and from 1.
_FRACTIONAL = 0.08
_LONGEST_EDGE = 0.4
_LONGEST_CYCLE = 1.2
# Each edge is made longer by up to this, which favours sparse cuts and varies them between rounds.
_JITTER = 0.02
_LEAST_VIOLATION = 0.02
_MOST_EDGES = 2**20
# The edges that one round of searches may look at.
_MOST_STEPS = 2**22


def find_cuts(x: Array, n_items: int, rng: np.random.Generator) -> Constraints:
    """Some cuts that x violates."""
    pairs = rng.permutation(np.flatnonzero(np.minimum(x, 1 - x) > _FRACTIONAL))
    node = np.full(len(x), -1)
    node[pairs] = np.arange(len(pairs))
    firsts, seconds = (side[pairs] for side in np.triu_indices(n_items, 1))
    room = min(2 * n_items * len(pairs), _MOST_EDGES)
    starts, edges = np.zeros(len(pairs) + 1, np.int64), np.empty((room, 4), np.int32)
    lengths = np.empty(room)
    _list_edges(x, n_items, node, firsts, seconds, starts, edges, lengths)
    lengths = lengths[: starts[-1]] + rng.uniform(_JITTER / 10, _JITTER, starts[-1])

    steps, ends = np.empty(64 * len(pairs), np.int64), np.zeros(len(pairs) + 1, np.int64)
    work: list[Any] = [np.empty(2 * len(pairs)), *np.zeros((5, 2 * len(pairs)), np.int64)]
    n_cycles = _search(starts, edges[:, 0].copy(), lengths, steps, ends, *work)
    parts = Constraints.from_triples(edges[steps[: ends[n_cycles]], 1:], x)
    cells = np.ones(len(parts)), np.arange(len(parts)), ends[: n_cycles + 1]
    cuts = _halve(sparse.csr_array(cells, (n_cycles, len(parts))), parts, x)
    return cuts.violated_by(x, _LEAST_VIOLATION)


def _halve(sums: sparse.csr_array, parts: Constraints, x: Array) -> Constraints:
    """Half of each sum of parts, with the nearer bound of each pair that has an odd coefficient."""
    matrix = sums @ parts.matrix
    raised = matrix.copy()
    raised.data = matrix.data % 2 * (x[matrix.indices] > 0.5)
    matrix.data = (matrix.data + raised.data) // 2
    matrix.eliminate_zeros()
    return Constraints(matrix, (sums @ parts.limits + raised.sum(axis=1)) // 2)


@jit
def _list_edges(
    x: Array,
    n_items: int,
    node: Array,
    firsts: Array,
    seconds: Array,
    starts: Array,
    edges: Array,
    lengths: Array,
) -> None:
    """Node by node: twice the other node plus the edge's parity, and then its triple's pairs."""
    count = 0
    for own in range(len(firsts)):
        i, j = firsts[own], seconds[own]
        for k in range(n_items if count + 2 * n_items <= len(edges) else 0):
            if (k == i) | (k == j):
                continue
            a, b, c = number_pairs(j, i, k, n_items)
            other, third = (a, c) if k < i else (a, b) if k < j else (b, c)
            if node[np.uint64(other)] < 0 and node[np.uint64(third)] < 0:
                continue
            total = x[a] + x[b] - x[c]
            for _ in range(2):
                length = max(min(total, 1 - total), 0.0) + min(x[third], 1 - x[third])
                if node[other] >= 0 and length < _LONGEST_EDGE:
                    edges[count, 0] = 2 * node[other] + ((total > 0.5) != (x[third] > 0.5))
                    edges[count, 1], edges[count, 2], edges[count, 3] = a, b, c
                    lengths[count] = length
                    count += 1
                other, third = third, other
        starts[own + 1] = count


@jit
def _search(
    starts: Array,
    heads: Array,
    lengths: Array,
    steps: Array,
    ends: Array,
    distance: Array,
    came_from: Array,
    came_by: Array,
    queue: Array,
    is_queued: Array,
    is_used: Array,
) -> int:
    """List the edges of the shortest odd cycle through each node that none so far has used.

    A state is a node and the parity of the way to it. Two ways that reach a node with different
    parities close an odd cycle, so the search need only go half way round.
    """
    n_states, n_cycles, n_steps = len(distance), 0, 0
    for source in range(0, n_states, 2):
        if is_used[source >> 1] or n_steps > _MOST_STEPS:
            continue
        for state in range(n_states):
            distance[state] = np.inf
        shortest, turn = _LONGEST_CYCLE, -1
        distance[source], queue[0], n_taken, n_queued = 0.0, source, 0, 1
        while n_taken < n_queued:
            state = queue[n_taken % n_states]
            is_queued[state], n_taken, reached = 0, n_taken + 1, distance[state]
            if 2 * reached >= shortest:
                continue
            n_steps += starts[(state >> 1) + 1] - starts[state >> 1]
            for edge in range(np.uint64(starts[state >> 1]), np.uint64(starts[(state >> 1) + 1])):
                head, length = np.uint32(heads[edge] ^ (state & 1)), reached + lengths[edge]
                if length < distance[head]:
                    distance[head], came_from[head], came_by[head] = length, state, edge
                    if length + distance[head ^ 1] < shortest:
                        shortest, turn = length + distance[head ^ 1], heads[edge] ^ (state & 1)
                    if not is_queued[head] and 2 * length < shortest:
                        queue[n_queued % n_states], is_queued[head] = head, 1
                        n_queued += 1
        n_steps += n_states // 8
        if turn >= 0:
            end = ends[n_cycles]
            for state in (turn, turn ^ 1):
                while state != source and end < len(steps):
                    steps[end], is_used[state >> 1] = came_by[state], 1
                    state, end = came_from[state], end + 1
            n_cycles += 1
            ends[n_cycles] = end
    return n_cycles
