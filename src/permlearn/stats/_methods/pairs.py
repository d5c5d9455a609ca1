"""Signed-rank tests of all the pairs at once, and the sets of methods that they do not separate."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.rankings import group_sums
from permlearn.stats._methods.ranks import DIGITS
from permlearn.stats._methods.tasks import Tasks

#: With up to 15 tasks, this many flips are all that there are.
N_FLIPS = 2**14


def signed_rank_terms(leads: Array, tasks: Tasks) -> Array:
    """Each independent task's part of each pair's statistic, whose variance is scaled to 1."""
    sizes = np.abs(np.where(leads == 0, np.nan, leads))  # Wilcoxon's test leaves the ties out.
    largest = np.max(sizes, axis=0, where=np.isfinite(sizes), initial=1e-300)
    ranks = rankdata(np.round(sizes / largest, DIGITS - 2), axis=0, nan_policy="omit")
    terms = np.nan_to_num(np.sign(leads) * ranks)
    terms = group_sums(tasks.groups) @ (tasks.weights[:, None] * terms)
    return terms / np.linalg.norm(terms, axis=0).clip(1e-300)


def step_down(terms: Array, rng: np.random.Generator) -> Array:
    """Westfall and Young's p-values, from flipping the signs of whole tasks.

    Each pair is set against the largest statistic among itself and the less clear pairs.
    """
    observed = np.abs(terms.sum(axis=0))
    rising = np.argsort(observed, kind="stable")
    by_pair = terms.T[rising]
    bounds = observed[rising, None] - 1e-9
    reached = np.zeros(len(rising))
    n_flips = 0
    for signs in _flips(len(terms), len(rising), rng):
        checkpoint()
        largest = np.abs(by_pair @ signs)
        for before, own in pairwise(largest):  # NumPy's own accumulation is several times slower.
            np.maximum(before, own, out=own)
        reached += np.count_nonzero(largest >= bounds, axis=1)
        n_flips += signs.shape[1]
    # No pair gets a smaller p-value than a clearer one has.
    pvalues = np.maximum.accumulate(reached[::-1] / n_flips)[::-1]
    return pvalues[np.argsort(rising)]


def _flips(n_tasks: int, n_pairs: int, rng: np.random.Generator) -> Iterator[Array]:
    """Blocks of signs, a column for each flip. The first flips nothing, so no p-value is 0."""
    is_exact = n_tasks - 1 <= np.log2(N_FLIPS)  # Flipping all the tasks changes no statistic.
    numbers = np.arange(2 ** (n_tasks - 1) if is_exact else N_FLIPS, dtype=np.int16)
    for block in blocks(len(numbers), min(1024, 2**23 // max(n_tasks, n_pairs) + 1)):
        own = numbers[block]
        if is_exact:
            flipped = (own & 2 ** np.arange(n_tasks, dtype=np.int16)[:, None]) > 0
        else:
            flipped = rng.integers(2, size=(n_tasks, len(own)), dtype=bool) & (own > 0)
        yield 1.0 - 2.0 * flipped


def find_cliques(alike: Array) -> list[list[int]]:
    """Sets in which all are ``alike``, such that every two methods that are alike share a set.

    The methods are in order of rank. Runs of neighbours come first, as they are easiest to read.
    """
    n_methods = len(alike)
    cliques = []
    uncovered = alike & ~np.eye(n_methods, dtype=bool)
    stop = 0
    for start in range(n_methods):
        before = stop
        stop = max(stop, start + 1)
        while stop < n_methods and alike[stop, start:stop].all():
            stop += 1
        if stop > max(before, start + 1):
            cliques.append(list(range(start, stop)))
            uncovered[start:stop, start:stop] = False

    # The other pairs need sets that skip a method. Each grows by whoever covers the most of them.
    while uncovered.any():
        members = np.argwhere(uncovered)[0].tolist()
        while True:
            fits = np.asarray(alike[:, members].all(axis=1))
            fits[members] = False
            if not fits.any():
                break
            gains = np.where(fits, uncovered[:, members].sum(axis=1), -1)
            members.append(int(gains.argmax()))
        uncovered[np.ix_(members, members)] = False
        cliques.append(sorted(members))

    # A set goes if the others cover all of its pairs.
    covers = np.zeros(alike.shape, np.int64)
    for members in cliques:
        covers[np.ix_(members, members)] += 1
    kept = []
    for members in sorted(cliques, key=len):
        cells = np.ix_(members, members)
        if (covers[cells] > 1).all():
            covers[cells] -= 1
        else:
            kept.append(members)
    return sorted(kept)
