"""Grow a tree of Plackett-Luce models, one significant split at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from permlearn._choice import WEAK_PRIOR, ChoiceFit, Choices, Prior, fit_choices, to_array
from permlearn._runtime.arrays import Array
from permlearn.models._covariates.splits import Candidates, LeastSide, Tally, find_candidates
from permlearn.rankings import Observations, gram_matrix, group_sums, merge_rows

# So many of the splits with the largest score statistics are compared by their likelihood.
_FINALISTS = 32
# Below so many voters on a side, or twice the items, the chi-squared law is no guide.
_LEAST_UNITS = 20


class Feature(NamedTuple):
    codes: Array  #: for each row, the number of its value
    n_codes: int
    is_ordered: bool


class Node(NamedTuple):
    rows: Array
    log_worth: Array
    feature: int = -1  #: the one that it splits on; -1 for a leaf
    goes_left: Array = np.zeros(0, bool)  #: for each of that feature's codes
    pvalue: float = 1.0


@dataclass(frozen=True, eq=False)
class Growth:
    observed: Observations
    ties: str
    features: list[Feature]
    significance: float
    least_weight: float

    def grow(self, rows: Array, depth: float) -> Iterator[Node]:
        """The nodes over these rows: a parent, all of its left branch, and then its right."""
        node = Node(rows, self._fit(rows, np.zeros(self.observed.table.n_items)).point)
        if depth > 0:
            node = self._split(node)
        yield node
        if node.feature >= 0:
            left = node.goes_left[self.features[node.feature].codes[rows]]
            yield from self.grow(rows[left], depth - 1)
            yield from self.grow(rows[~left], depth - 1)

    def _fit(self, rows: Array, start: Array) -> ChoiceFit:
        """The log-worths of these rows, under the weak prior."""
        table, weights = merge_rows(self.observed.table[rows], self.observed.weights[rows])
        prior = Prior(np.full(len(start), WEAK_PRIOR), len(start))
        return fit_choices(Choices(table, ties=self.ties), weights, prior, start)

    def _split(self, node: Node) -> Node:
        """The node with its best split, or as it is if chance explains every feature."""
        tally = self._tally_rows(node)
        degrees = tally.gradient.shape[1]
        tested = self._test_features(node, tally) if degrees else {}
        if not tested:
            return node
        feature = min(tested, key=lambda number: tested[number].log_pvalue)
        best = tested[feature]
        pvalue = len(tested) * np.exp(best.log_pvalue)  # Bonferroni's correction.
        if pvalue > self.significance:
            return node

        finalists = [best.goes_left(at) for at in np.argsort(-best.statistics)[:_FINALISTS]]
        codes = self.features[feature].codes[node.rows]
        values = [self._split_log_likelihood(node, goes_left[codes]) for goes_left in finalists]
        # Where the sides rank different items, the score test is too eager and this one is not.
        gain = 2 * (max(values) - self._fit(node.rows, node.log_worth).sums.value)
        if chi2.sf(gain, degrees) > self.significance / len(tested) / len(finalists):
            return node
        return Node(node.rows, node.log_worth, feature, finalists[np.argmax(values)], pvalue)

    def _test_features(self, node: Node, tally: Tally) -> dict[int, Candidates]:
        """The splits of each feature that has any."""
        least = LeastSide(self.least_weight, max(_LEAST_UNITS, 2 * tally.gradient.shape[1]))
        tested = {}
        for number, (codes, n_codes, is_ordered) in enumerate(self.features):
            if found := find_candidates(codes[node.rows], n_codes, is_ordered, tally, least):
                tested[number] = found
        return tested

    def _split_log_likelihood(self, node: Node, is_left: Array) -> float:
        sides = node.rows[is_left], node.rows[~is_left]
        return sum(self._fit(side, node.log_worth).sums.value for side in sides)

    def _tally_rows(self, node: Node) -> Tally:
        observed = self.observed[node.rows]
        weights = observed.weights
        choices = Choices(observed.table, ties=self.ties)
        blocks = choices.row_gradients(weights, node.log_worth)
        gradients = np.vstack([to_array(part) for _, part in blocks])
        # The prior leaves their sum a little off 0.
        gradients -= np.outer(weights / weights.sum(), gradients.sum(axis=0))

        covariance = observed.over_units(lambda units: gram_matrix(units @ gradients))
        spectrum, vectors = np.linalg.eigh(covariance)
        kept = spectrum > 1e-9 * max(spectrum[-1], 1e-6)
        whitened = gradients @ (vectors[:, kept] / np.sqrt(spectrum[kept]))

        # Each row takes its share of its unit, and of that unit's part of the variance.
        if observed.counts_voters:
            sizes = weights
            variances = (whitened**2).sum(axis=1) / weights
        else:
            units = np.arange(len(weights)) if observed.groups is None else observed.groups[:, 0]
            sizes = weights / np.bincount(units, weights)[units]
            variances = ((group_sums(units) @ whitened) ** 2).sum(axis=1)[units] * sizes
        return Tally(weights, sizes, variances, whitened)
