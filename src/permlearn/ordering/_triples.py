"""The linear relaxation: one ``x`` from 0 to 1 a pair, and ``0 ≤ x_ij + x_jk - x_ik ≤ 1`` a triple.

Pairs i < j are numbered row by row. Any multipliers on any triples give a valid bound, so a bound
never depends on a solver's tolerance or on its having finished.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.clock import now
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.rankings import group_rows

SIGNS = np.array([1.0, 1.0, -1.0])


def reduce_margins(margins: Array, triples: Array, multipliers: Array) -> tuple[Array, float]:
    """The reduced margin of each pair, and the least loss that any order can have."""
    shifts = np.bincount(triples.ravel(), np.outer(multipliers, SIGNS).ravel(), len(margins))
    # max(margins, 0) - max(reduced, 0), in a form whose rounding is that of the multipliers alone.
    gained = np.minimum(shifts - np.minimum(margins, 0), np.maximum(margins, 0))
    rounding = 1e-14 * np.abs(multipliers).sum()
    return margins - shifts, float(gained.sum() - np.maximum(multipliers, 0).sum() - rounding)


def precedence_matrix(x: Array, n_items: int) -> Array:
    """The matrix of how far each item is ahead of each other."""
    upper = ~np.tri(n_items, dtype=bool)
    ahead = np.full((n_items, n_items), 0.5, np.float32)
    ahead[upper] = x
    ahead.T[upper] = 1 - x
    return ahead


def find_violated(ahead: Array, known: Array, least: float, deadline: float) -> Array:
    """New triples, as three pair numbers each, that are violated by more than ``least``.

    Every cycle has a step from a later item to an earlier one. The items come in a good order, so
    such steps are few; each gives its worst triple.
    """
    found = [known]
    for rows in blocks(len(ahead), 2**25 / len(ahead) ** 2):
        checkpoint()
        found.append(_worst_triples(ahead, rows.start, rows.stop, least, len(known)))
        if now() > deadline:
            break
    triples = np.concatenate(found)
    first = group_rows(triples)[0]
    return triples[first[first >= len(known)]]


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
                i, k = min(b, c), max(a, c)
                j = a + b + c - i - k
                triples[count, 0] = i * (2 * n - i - 1) // 2 + j - i - 1
                triples[count, 1] = j * (2 * n - j - 1) // 2 + k - j - 1
                triples[count, 2] = i * (2 * n - i - 1) // 2 + k - i - 1
                count += 1
    return triples[:count]
