"""Close the gap that the triples leave: add cuts, and then branch on pairs, all by dual ascent."""

import numpy as np

from permlearn._runtime.clock import now
from permlearn.ordering._dual_ascent import DualAscent, Pace

_AT_ROOT = Pace(patience=15, least_share=0.15, rounds_between_cuts=3)
_AT_NODE = Pace(patience=6, least_share=0.15, rounds_between_cuts=6)


def branch_and_cut(root: DualAscent) -> None:
    """Depth first, and first against the best order so far, where a better one would be.

    It gives up where a bound stalls with no pair in doubt. The ascent does that when margins of
    very different sizes matter.
    """
    problem, waiting, cuts, least_closed = root.problem, [root], root.cuts, np.inf
    firsts, seconds = np.triu_indices(len(problem.items), 1)
    while waiting and not problem.closed and now() < root.deadline:
        node = waiting.pop()
        node.cuts = cuts
        node.run(_AT_NODE if node.fixed else _AT_ROOT)
        cuts = node.cuts
        if node.gap < 0:
            least_closed = min(least_closed, node.bound)
        else:
            doubt = np.minimum(node.x, 1 - node.x)
            pair = int(np.argmax(doubt * (node.multipliers @ abs(node.constraints.matrix))))
            if doubt[pair] < 0.02:
                return
            ranks = np.argsort(problem.order)
            known = float(ranks[firsts[pair]] < ranks[seconds[pair]])
            waiting += [node.fixing(pair, known), node.fixing(pair, 1 - known)]
        problem.raise_bound(min([least_closed, *(node.bound for node in waiting)]))
