"""Long rankings read as their pairs, without a row for each pair.

Where only the items have parameters, the likelihood of all the pairs depends on the rows through
one matrix, which holds what each item scored against each other one.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from permlearn._choice.entries import pair_shares
from permlearn._choice.likelihood import to_worth
from permlearn._choice.unlisted import Tails
from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.rankings import SparseTable


class CountedPairs:
    """Stands in for a `Block` of all the rows, broken into pairs, to be fitted."""

    def __init__(self, table: SparseTable, ties: str, are_lists: bool) -> None:
        self.table = table
        self._draw_score = 0.5 if ties == "half" else 0.0
        #: For each row, the level of the tie whose pairs are left out, or 0.
        self._left_out = table.n_levels * (table.lengths > 2) * are_lists
        self._counted: tuple[Array, Array] | None = None  # A fit keeps the same weights.

    def weigh(self, weights: Array) -> Array:
        return weights * pair_shares(self.table)

    def evaluate(self, weights: Array, point: Array, tails: Tails) -> "PairLikelihood":
        if self._counted is None or not np.array_equal(self._counted[0], weights):
            table = self.table
            scores = np.zeros((len(point), len(point)))
            rows = table.indptr, table.indices, table.levels, self._left_out, self.weigh(weights)
            _count_scores(*rows, self._draw_score, scores)
            self._counted = weights.copy(), scores
        return PairLikelihood(self._counted[1], point)

    def row_gradients(self, weights: Array, point: Array, tails: Tails) -> sparse.csr_array:
        table = self.table
        by_entry = np.zeros(len(self.table.indices))
        worths = to_worth(point)[0][table.indices]
        rows = table.indptr, worths, table.levels, self._left_out, self.weigh(weights)
        _sum_residuals(*rows, self._draw_score, by_entry)
        return sparse.csr_array((by_entry, table.indices, table.indptr), table.shape, copy=True)


class PairLikelihood:
    """The Bradley-Terry likelihood, where item i scored ``scores[i, j]`` against item j."""

    def __init__(self, scores: Array, log_worths: Array) -> None:
        self._scores = scores
        self._chances = expit(log_worths[:, None] - log_worths)
        self.value = float(np.vdot(scores, np.log(self._chances + 1e-300)))
        surprises = scores * self._chances.T
        self.gradient = surprises.sum(axis=1) - surprises.sum(axis=0)

    def information(self) -> Array:
        return self._laplacian

    @property
    def diagonal(self) -> Array:
        return self._laplacian.diagonal()

    def product(self, vector: Array) -> Array:
        return self._laplacian @ vector

    @cached_property
    def _laplacian(self) -> Array:
        matrix = -(self._scores + self._scores.T) * self._chances * self._chances.T
        np.fill_diagonal(matrix, -matrix.sum(axis=1))
        return matrix


@jit
def _count_scores(
    indptr: Array,
    items: Array,
    levels: Array,
    left_out: Array,
    weights: Array,
    draw_score: float,
    scores: Array,
) -> None:
    for row in range(len(weights)):
        begin, end = indptr[row], indptr[row + 1]
        for a in range(begin, end):
            if levels[a] == left_out[row]:
                break
            for b in range(a + 1, end):
                if levels[a] < levels[b]:
                    scores[items[a], items[b]] += weights[row]
                else:
                    scores[items[a], items[b]] += weights[row] * draw_score
                    scores[items[b], items[a]] += weights[row] * draw_score


@jit
def _sum_residuals(
    indptr: Array,
    worths: Array,
    levels: Array,
    left_out: Array,
    weights: Array,
    draw_score: float,
    sums: Array,
) -> None:
    """For each entry, its scores in its row less those that were expected."""
    for row in range(len(weights)):
        begin, end = indptr[row], indptr[row + 1]
        for a in range(begin, end):
            if levels[a] == left_out[row]:
                break
            for b in range(a + 1, end):
                loss = worths[b] / (worths[a] + worths[b])
                residual = loss if levels[a] < levels[b] else draw_score * (2 * loss - 1)
                sums[a] += weights[row] * residual
                sums[b] -= weights[row] * residual
