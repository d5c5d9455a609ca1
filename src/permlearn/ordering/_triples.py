"""Find the triples of items on which a fractional order runs in a circle."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit, jit_inline
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.ordering._constraints import Constraints


def find_violated(x: Array, ahead: Array, salt: int, deadline: float) -> Constraints:
    """Triple constraints that x, whose precedence matrix is ``ahead``, violates.

    Every cycle has a step from a later item to an earlier one. The items come in a good order, so
    such steps are few; each gives its worst triple. ``salt`` varies the choice among equals.
    """
    found = []
    for rows in blocks(len(ahead), 2**25 / len(ahead) ** 2):
        checkpoint()
        found.append(_worst_triples(ahead, rows.start, rows.stop, 1e-4, salt))
        if now() > deadline:
            break
    return Constraints.from_triples(np.concatenate(found), x)


@jit_inline
def number_pairs(later: int, earlier: int, third: int, n: int) -> tuple[int, int, int]:
    """The numbers of the pairs ij, jk and ik, where i < j < k are these three of n items."""
    i, k = min(earlier, third), max(later, third)
    j = later + earlier + third - i - k
    from_i = (i * (2 * n - i - 1) >> 1) - i - 1
    return from_i + j, (j * (2 * n - j - 1) >> 1) + k - j - 1, from_i + k


@jit
def _worst_triples(ahead: Array, first: int, stop: int, least: float, salt: int) -> Array:
    n = len(ahead)
    triples = np.empty(((stop - first) * stop, 3), np.int32)
    count = 0
    for a in range(first, stop):
        for b in range(a):
            if ahead[a, b] <= least:
                continue
            # The excess sits above a scrambled item number, which spreads equal choices evenly.
            scramble = np.int32((a * 7919 + b * 104729 + salt) * 2654435761 >> 7 & 8191)
            worst = np.int32(0)
            for c in range(n):
                excess = np.int32((ahead[b, c] - ahead[a, c]) * np.float32(2**17))
                worst = max(worst, np.int32(excess << 13 | c ^ scramble))
            c = int(worst & 8191 ^ scramble)
            if worst >= 8192 and c != a and c != b:
                if ahead[a, b] + ahead[b, c] - ahead[a, c] - 1 <= least:
                    continue
                triples[count, 0], triples[count, 1], triples[count, 2] = number_pairs(a, b, c, n)
                count += 1
    return triples[:count]
