"""How many clusters the voters form.

No family of models is exactly right, and with enough voters the BIC buys extra components to mend
the misfit. Such components overlap, and add up to the one peak that the population has. Clusters
that really differ have a peak each, with a valley of less likely rankings between them.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from permlearn._choice import Choices
from permlearn._runtime.arrays import Array
from permlearn.models._em import EM, Run
from permlearn.models._plackett_luce import PlackettLuce
from permlearn.rankings import Rankings, order_to_ranks

# A valley's least depth, as a fall in log-probability.
_MIN_DEPTH = 0.15
# The least product of that depth and the log-likelihood gained for each voter. Among items that
# are liked equally the true density is flat, and a mixture fits it with ripples that gain little.
_MIN_EVIDENCE = 0.02
# Two clusters are compared on the items that set them apart most. Ripples add up over items, and
# the worths of items that few voters list are mostly noise.
_MOST_ITEMS = 12
_PATH_STEPS = 100


def choose_by_bic(em: EM, most: int) -> Run:
    """Add components while the BIC falls."""
    best = em.finish(em.search(1))
    for count in range(2, most + 1):
        run = em.finish(em.search(count))
        if em.bic(run) >= em.bic(best):
            break
        best = run
    return best


def choose_by_peaks(em: EM, most: int) -> Run:
    """The most clusters that the BIC supports and that have a peak each."""
    if isinstance(em.model, PlackettLuce):
        return em.finish(_separate_fits(em, most)[-1])
    # A Mallows component has a sharp peak of its own, even if it only swaps two equal items. So
    # Plackett-Luce components find the clusters, and the BIC says how many of them Mallows needs.
    found = _separate_fits(replace(em, model=PlackettLuce()), most)
    return em.finish(min((em.refine(run.membership) for run in found), key=em.bic))


def _separate_fits(em: EM, most: int) -> list[Run]:
    """Fits with more and more components, in each of which valleys part all the components."""
    fits = [em.search(1)]
    lowest = em.bic(fits[0])
    for count in range(2, most + 1):
        # One component may go to mend the misfit before the next finds a small cluster.
        if count > len(fits[-1]) + 2:
            break
        run = em.search(count)
        if em.bic(run) >= lowest:
            break
        lowest = em.bic(run)
        pair = _find_unparted(em, run, fits[-1])
        while pair and len(run) > len(fits[-1]) + 1:
            run = em.refine(_merge(run.membership, *pair))
            pair = _find_unparted(em, run, fits[-1])
        if not pair and em.bic(run) < em.bic(fits[-1]):
            fits.append(run)
    return fits


def _find_unparted(em: EM, run: Run, simpler: Run) -> list[int] | None:
    """The two components with the shallowest valley between them, unless it parts them."""
    components: list[Any] = run.components
    worths = np.array([component.log_worth_ for component in components])
    votes = em.weights[:, None] * run.membership / run.shares
    profiles = (em.points.T @ votes).T

    def measure(pair: list[int]) -> float:
        items = np.argsort(-np.ptp(profiles[pair], axis=0), kind="stable")[:_MOST_ITEMS]
        return valley_depth(worths[pair][:, items], run.shares[pair])

    depth, pair = min((measure([*pair]), [*pair]) for pair in combinations(range(len(run)), 2))
    gain = (run.value - simpler.value) / run.shares[pair].sum()
    return None if depth >= _MIN_DEPTH and depth * gain >= _MIN_EVIDENCE else pair


def valley_depth(log_worths: Array, shares: Array) -> float:
    """How far the log-probability dips below the lower peak of two Plackett-Luce components.

    The path leads from one's most likely ranking to the other's, as their worths are blended.
    """
    directions = log_worths / (log_worths.std(axis=1, keepdims=True) + 1e-12)
    blends = np.linspace(directions[0], directions[1], _PATH_STEPS + 1)
    path = Choices(Rankings.from_levels(order_to_ranks(np.argsort(-blends)).astype(np.int32)))
    first, second = (path.log_probabilities(np.ascontiguousarray(own)) for own in log_worths)
    heights = np.logaddexp(first + np.log(shares[0]), second + np.log(shares[1]))
    before, after = np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
    return float((np.minimum(before, after) - heights).max())


def _merge(membership: Array, first: int, second: int) -> Array:
    others = np.delete(membership, [first, second], axis=1)
    return np.column_stack([others, membership[:, first] + membership[:, second]])
