"""A quick bound: the proximal point method on the linear relaxation, solved in the dual.

On real data the relaxation is usually tight, and this closes the gap in a fraction of the time that
the simplex method takes. Otherwise it hands HiGHS the triples that matter.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint
from permlearn.ordering._problem import Problem
from permlearn.ordering._triples import find_violated, precedence_matrix, reduce_margins

# Stop once this many rounds have closed less than this share of the gap.
_PATIENCE, _LEAST_SHARE = 25, 0.03


def dual_ascent(problem: Problem, deadline: float, *, until_stalled: bool) -> None:
    """Raise the problem's bound, and offer it the rounded solutions."""
    pairs, n_items = problem.pairs, len(problem.items)
    rate = 6 / (np.abs(pairs) + np.abs(pairs[pairs != 0]).mean())
    triples, multipliers = np.empty((0, 3), np.int32), np.empty(0)
    reduced, x = pairs, np.clip(1 + rate * pairs, 0, 1)
    gaps: list[float] = []
    while not problem.closed and now() < deadline:
        checkpoint()
        ahead = precedence_matrix(x, n_items)
        if len(gaps) % (1 + n_items // 200) == 0:
            problem.offer_rounded(ahead, deadline)
        triples = np.concatenate([triples, find_violated(ahead, triples, 1e-4, deadline)])
        if now() > deadline:
            return
        multipliers = np.pad(multipliers, (0, len(triples) - len(multipliers)))
        _take_steps(triples, multipliers, x, x + rate * reduced, rate)
        triples, multipliers = triples[multipliers != 0], multipliers[multipliers != 0]
        reduced, bound = reduce_margins(pairs, triples, multipliers)
        problem.raise_bound(bound)
        problem.triples = triples
        gaps.append(problem.loss - bound)
        may_stop = until_stalled and len(gaps) > 2 * _PATIENCE
        if may_stop and min(gaps) > (1 - _LEAST_SHARE) * min(gaps[:-_PATIENCE]):
            return


@jit
def _take_steps(triples: Array, multipliers: Array, x: Array, aim: Array, rate: Array) -> None:
    """A few proximal steps from x, each by a few sweeps of coordinate ascent over the triples.

    ``aim`` is the step's centre plus ``rate`` times the reduced margins; clipped, it is the new x.
    """
    for _ in range(8):
        for _ in range(4):
            for t in range(len(triples)):
                a, b = np.uint32(triples[t, 0]), np.uint32(triples[t, 1])
                c = np.uint32(triples[t, 2])
                total = min(max(aim[a], 0.0), 1.0) + min(max(aim[b], 0.0), 1.0)
                total -= min(max(aim[c], 0.0), 1.0)
                step, old = 1.5 / (rate[a] + rate[b] + rate[c]), multipliers[t]
                new = max(old + step * (total - 1), 0.0) + min(old + step * total, 0.0)
                multipliers[t] = new
                aim[a] -= rate[a] * (new - old)
                aim[b] -= rate[b] * (new - old)
                aim[c] += rate[c] * (new - old)
        for pair in range(len(x)):
            moved = min(max(aim[pair], 0.0), 1.0)
            aim[pair] += moved - x[pair]
            x[pair] = moved
