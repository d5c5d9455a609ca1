"""Choose comparisons one at a time, each for how much it will teach about a goal.

A comparison of i and j observes the lead ``d = strength[i] - strength[j]`` with the information
``I = p (1 - p)``. Whatever its result, it takes ``Cov(c, d)² / (1 / I + Var(d))`` off the variance
of any contrast c. A goal gives weights to the contrasts that are in doubt and matter to it, which
make a matrix W. With the covariance C, the *stakes* ``C W C`` then hold every pair's gain.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_ndtr, ndtr, ndtri, stdtr

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.models import Belief

# Without a covariance, a pair is sought for each of so many of the items with most at stake.
_N_ANCHORS = 4


class Design:
    """The covariance as it will be once the comparisons chosen so far have been made."""

    def __init__(self, belief: Belief, top: int | None, rng: np.random.Generator) -> None:
        """``top`` is how many leading items are to be found, or None for the whole order."""
        self._means = belief.means
        self._labels = belief.labels.copy()
        self._variances = belief.variances.copy()
        self._covariance = None if belief.covariance is None else belief.covariance.copy()
        self._top = top
        self._rng = rng
        # Equal gains, as there are before any result, are told apart at random.
        self._jitter = 1 + 1e-6 * rng.random(len(belief.means))

    def choose(self, size: int) -> list[int]:
        """The best pair, and then whichever item adds most to the set, until it is full."""
        checkpoint()
        stakes = self._find_stakes()
        anchors = np.arange(len(self._means))
        if self._covariance is None:
            anchors = np.argsort(-stakes * self._jitter)[:_N_ANCHORS]
        gains = self._find_gains(stakes, anchors)
        is_apart = self._labels[anchors, None] != self._labels
        if is_apart.any():  # Groups that never met come first.
            gains[~is_apart] = -np.inf
        anchor, partner = np.unravel_index(gains.argmax(), gains.shape)
        chosen = [int(anchors[anchor]), int(partner)]
        while len(chosen) < size:
            gains = self._find_gains(stakes, np.array(chosen)).sum(axis=0)
            is_apart = ~self._find_linked(np.array(chosen))
            chosen.append(int(np.where(is_apart | ~is_apart.any(), gains, -np.inf).argmax()))
        self._expect(np.array(chosen))
        return chosen

    def _find_stakes(self) -> Array:
        """A matrix; or without a covariance, its diagonal."""
        covariance = self._covariance
        variances = self._variances.clip(1e-300)
        if self._top is None and covariance is not None:
            # Each pair counts by how fast its chance of being in the wrong order falls.
            doubts = self._lead_variances(np.arange(len(variances))).clip(1e-300)
            exponents = -((self._means[:, None] - self._means) ** 2) / (2 * doubts)
            np.fill_diagonal(exponents, -np.inf)
            edges = np.exp(exponents - exponents.max()) / doubts
            return covariance @ (np.diag(edges.sum(axis=1)) - edges) @ covariance
        weights = 1 / variances
        if self._top is not None:  # Each item counts by its doubt about the side of the cut.
            exponents = -((self._means - self._find_cut(self._top)) ** 2) / (2 * variances)
            weights *= np.exp((exponents - np.partition(exponents, -2)[-2]).clip(-200, 0))
        if covariance is None:
            return weights * variances**2
        shared = covariance @ weights
        return (covariance * weights) @ covariance - np.outer(shared, shared) / weights.sum()

    def _find_cut(self, top: int) -> float:
        """The strength over which as many items are expected to rise as fall below it."""
        deviations = np.sqrt(self._variances.clip(1e-300))
        inside, outside = np.split(np.argpartition(-self._means, top), [top])

        def excess(cut: float) -> float:
            """The logarithm of the items expected to rise over the cut, to those that fall."""
            z = (self._means - cut) / deviations
            rising = np.logaddexp.reduce(log_ndtr(z[outside]))
            return rising - np.logaddexp.reduce(log_ndtr(-z[inside]))

        reach = 10 * deviations.max()
        return brentq(excess, self._means.min() - reach, self._means.max() + reach, xtol=1e-4)

    def _find_gains(self, stakes: Array, anchors: Array) -> Array:
        """The gain of each of these items against each item."""
        if stakes.ndim == 1:
            at_stake = stakes[anchors, None] + stakes
        else:
            at_stake = stakes.diagonal()[anchors, None] + stakes.diagonal() - 2 * stakes[anchors]
        doubts = self._lead_variances(anchors)
        information = _find_information(self._means[anchors, None] - self._means)
        gains = at_stake * information / (1 + information * doubts)
        gains *= self._jitter[anchors, None] * self._jitter
        gains[np.arange(len(anchors)), anchors] = -np.inf
        return gains

    def _lead_variances(self, anchors: Array) -> Array:
        variances = self._variances[anchors, None] + self._variances
        return variances if self._covariance is None else variances - 2 * self._covariance[anchors]

    def _find_linked(self, items: Array) -> Array:
        return (self._labels[items, None] == self._labels).any(axis=0)

    def _expect(self, items: Array) -> None:
        """Count a ranking of these items as made. Its pairs share its weight, as in the fit."""
        self._labels[self._find_linked(items)] = self._labels[items[0]]
        leads = self._means[items, None] - self._means[items]
        edges = _find_information(leads) * 3 / (len(items) + 1)
        laplacian = np.diag(edges.sum(axis=1)) - edges
        if self._covariance is None:
            precision = np.diag(1 / self._variances[items]) + laplacian
            self._variances[items] = np.linalg.inv(precision).diagonal()
            return
        columns = self._covariance[:, items]
        inner = np.linalg.solve(np.eye(len(items)) + laplacian @ columns[items], laplacian)
        self._covariance -= columns @ inner @ columns.T
        self._variances = self._covariance.diagonal()


def _find_information(leads: Array) -> Array:
    chances = expit(np.abs(leads).clip(max=30))
    return chances * (1 - chances)


def measure_doubt(belief: Belief, top: int | None) -> float:
    """A bound on the chance that the goal, as the means now answer it, is wrong.

    Each lead on which the answer rests has a Bayes factor against no lead at all. That is a
    martingale, so its inverse is a p-value however often one looks, and whichever comparisons were
    chosen (Ville's inequality). The doubt is the sum of these p-values.
    """
    if np.ptp(belief.labels):
        return 1.0
    order = np.argsort(-belief.means)
    if top is None:
        return min(_sum_pvalues(belief, order[:-1], order[1:]), 1.0)
    total = 0.0
    for rows in blocks(top, 2**16 / (len(order) - top)):
        total += _sum_pvalues(belief, order[:top][::-1][rows, None], order[top:])
        if total >= 1:
            return 1.0
    return total


def _sum_pvalues(belief: Belief, ahead: Array, behind: Array) -> float:
    variances = belief.variances[ahead] + belief.variances[behind]
    if belief.covariance is not None:
        variances = variances - 2 * belief.covariance[ahead, behind]
    variances = variances.clip(1e-300)
    z = (belief.means[ahead] - belief.means[behind]) / np.sqrt(variances)
    if np.isfinite(belief.freedom):
        z = -ndtri(stdtr(belief.freedom, -z).clip(1e-300))
    # The Savage-Dickey ratio, for a prior on positive leads alone.
    narrowing = np.sqrt(2 * belief.prior_variance / variances)
    return float(np.sum(narrowing * np.exp(-(z**2) / 2) / (2 * ndtr(z))))
