"""Grow a tree of Plackett-Luce models, one significant split at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from permlearn._runtime.arrays import Array
from permlearn.models._covariates.base import Votes
from permlearn.models._covariates.design import Design
from permlearn.models._covariates.splits import find_candidates
from permlearn.models._luce.choices import Choices
from permlearn.models._luce.newton import WEAK_PRIOR, Prior, maximise
from permlearn.rankings import merge_rows

# So many of the splits with the largest score statistics are compared by their likelihood.
_FINALISTS = 32
# Below so many voters on a side, or twice the items, the chi-squared law is no guide.
_LEAST_UNITS = 20


class Feature(NamedTuple):
    codes: Array  #: for each vote, the number of its value
    n_codes: int
    is_ordered: bool


class Node(NamedTuple):
    votes: Array
    log_worth: Array
    feature: int = -1  #: the one that it splits on; -1 for a leaf
    goes_left: Array = np.zeros(0, bool)  #: for each of that feature's codes
    pvalue: float = 1.0


@dataclass(frozen=True, eq=False)
class Growth:
    votes: Votes
    features: list[Feature]
    significance: float
    least_weight: float

    def grow(self, votes: Array, depth: float) -> Iterator[Node]:
        """The nodes over these votes: a parent, all of its left branch, and then its right."""
        node = Node(votes, self._fit(votes, np.zeros(self.votes.table.n_items))[0])
        yield (node := self._split(node) if depth > 0 else node)
        if node.feature >= 0:
            left = node.goes_left[self.features[node.feature].codes[votes]]
            yield from self.grow(votes[left], depth - 1)
            yield from self.grow(votes[~left], depth - 1)

    def _fit(self, votes: Array, start: Array) -> tuple[Array, float]:
        """The log-worths under the weak prior, and their log-likelihood."""
        table, weights = merge_rows(self.votes.table[votes], self.votes.weights[votes])
        choices, prior = Choices(table), Prior(np.full(len(start), WEAK_PRIOR), len(start))
        point, sums, _ = maximise(lambda at: choices.evaluate(weights, at), start, prior, 100)
        return point, sums.value

    def _split(self, node: Node) -> Node:
        parts = self._whitened_gradients(node)
        least = np.array([self.least_weight, max(_LEAST_UNITS, 2 * (parts.shape[1] - 3))])
        found = (
            find_candidates(one.codes[node.votes], one.n_codes, one.is_ordered, parts, least)
            for one in self.features
            if parts.shape[1] > 3
        )
        tested = {number: one for number, one in enumerate(found) if one}
        if not tested:
            return node
        logs = {number: one.log_pvalue(one.overall) for number, one in tested.items()}
        feature = min(logs, key=logs.__getitem__)
        if (pvalue := len(tested) * np.exp(logs[feature])) > self.significance:  # Bonferroni
            return node
        best, codes = tested[feature], self.features[feature].codes[node.votes]

        def log_likelihood(goes_left: Array) -> float:
            sides = node.votes[goes_left[codes]], node.votes[~goes_left[codes]]
            return sum(self._fit(side, node.log_worth)[1] for side in sides)

        finalists = [best.goes_left(at) for at in np.argsort(-best.statistics)[:_FINALISTS]]
        values = [log_likelihood(goes_left) for goes_left in finalists]
        # Where the sides rank different items, the score test is too eager and this one is not.
        gain = 2 * (max(values) - self._fit(node.votes, node.log_worth)[1])
        if chi2.sf(gain, parts.shape[1] - 3) > self.significance / len(tested) / len(finalists):
            return node
        return Node(node.votes, node.log_worth, feature, finalists[np.argmax(values)], pvalue)

    def _whitened_gradients(self, node: Node) -> Array:
        """The ``parts`` of `find_candidates`."""
        table, weights, rows, units = self.votes
        n_rows, weights = rows.max() + 1, weights[node.votes]
        design = Design(self.votes, np.ones((n_rows, 1)), np.empty((n_rows, table.n_items, 0)))
        gradients = design.scores(node.log_worth, node.votes).toarray()
        gradients -= np.outer(weights / weights.sum(), gradients.sum(axis=0))
        if units is None:
            totals, unit, shares = (
                gradients / np.sqrt(weights)[:, None],
                np.arange(len(weights)),
                np.ones(len(weights)),
            )
        else:
            unit = np.unique(units[node.votes], return_inverse=True)[1]
            totals = (
                sparse.csr_array((np.ones(len(unit)), (unit, np.arange(len(unit))))) @ gradients
            )
            shares = weights / np.bincount(unit, weights)[unit]
        spectrum, vectors = np.linalg.eigh(totals.T @ totals)
        kept = spectrum > 1e-9 * max(spectrum[-1], 1e-6)
        whitening = vectors[:, kept] / np.sqrt(spectrum[kept])
        variances = ((totals @ whitening) ** 2).sum(axis=1)[unit] * shares
        sizes = weights if units is None else shares
        return np.column_stack([weights, sizes, variances, gradients @ whitening])
