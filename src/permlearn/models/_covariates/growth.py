"""Grow a tree of Plackett-Luce models, one significant split at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from permlearn._choice import WEAK_PRIOR, ChoiceFit, Choices, Prior, fit_choices, to_array
from permlearn._runtime.arrays import Array
from permlearn.models._covariates.splits import find_candidates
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
        parts = self._whitened_gradients(node)
        least = np.array([self.least_weight, max(_LEAST_UNITS, 2 * (parts.shape[1] - 3))])
        found = (
            find_candidates(one.codes[node.rows], one.n_codes, one.is_ordered, parts, least)
            for one in self.features
            if parts.shape[1] > 3
        )
        tested = {number: one for number, one in enumerate(found) if one}
        if not tested:
            return node
        logs = {number: one.log_pvalue(one.overall) for number, one in tested.items()}
        feature = min(logs, key=logs.__getitem__)
        pvalue = len(tested) * np.exp(logs[feature])  # Bonferroni's correction.
        if pvalue > self.significance:
            return node
        best, codes = tested[feature], self.features[feature].codes[node.rows]

        def log_likelihood(goes_left: Array) -> float:
            sides = node.rows[goes_left[codes]], node.rows[~goes_left[codes]]
            return sum(self._fit(side, node.log_worth).sums.value for side in sides)

        finalists = [best.goes_left(at) for at in np.argsort(-best.statistics)[:_FINALISTS]]
        values = [log_likelihood(goes_left) for goes_left in finalists]
        # Where the sides rank different items, the score test is too eager and this one is not.
        gain = 2 * (max(values) - self._fit(node.rows, node.log_worth).sums.value)
        if chi2.sf(gain, parts.shape[1] - 3) > self.significance / len(tested) / len(finalists):
            return node
        return Node(node.rows, node.log_worth, feature, finalists[np.argmax(values)], pvalue)

    def _whitened_gradients(self, node: Node) -> Array:
        """The ``parts`` of `find_candidates`."""
        observed = self.observed[node.rows]
        weights, choices = observed.weights, Choices(observed.table, ties=self.ties)
        blocks = choices.row_gradients(weights, node.log_worth)
        gradients = np.vstack([to_array(part) for _, part in blocks])
        gradients -= np.outer(weights / weights.sum(), gradients.sum(axis=0))

        covariance = observed.over_units(lambda units: gram_matrix(units @ gradients))
        spectrum, vectors = np.linalg.eigh(covariance)
        kept = spectrum > 1e-9 * max(spectrum[-1], 1e-6)
        whitened = gradients @ (vectors[:, kept] / np.sqrt(spectrum[kept]))

        # Each row takes its share of its unit, and of that unit's part of the variance.
        if observed.counts_voters:
            sizes, variances = weights, (whitened**2).sum(axis=1) / weights
        else:
            units = np.arange(len(weights)) if observed.groups is None else observed.groups[:, 0]
            sizes = weights / np.bincount(units, weights)[units]
            variances = ((group_sums(units) @ whitened) ** 2).sum(axis=1)[units] * sizes
        return np.column_stack([weights, sizes, variances, whitened])
