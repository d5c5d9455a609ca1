"""The linear relaxation: one ``x`` from 0 to 1 a pair, under constraints that every order meets.

Pairs i < j are numbered row by row. Any multipliers of at least 0 on any such constraints give a
valid bound, so a bound never depends on a solver's tolerance or on its having finished.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Constraints:
    """``matrix @ x ≤ limits``, in whole numbers."""

    matrix: sparse.csr_array
    limits: Array

    @classmethod
    def none(cls, n_pairs: int) -> "Constraints":
        return cls(sparse.csr_array((0, n_pairs)), np.zeros(0))

    @classmethod
    def from_triples(cls, triples: Array, x: Array) -> "Constraints":
        """For the pairs ij, jk and ik, the side of ``0 ≤ x_ij + x_jk - x_ik ≤ 1`` nearer to x."""
        signs = np.array([1.0, 1.0, -1.0])
        is_upper = x[triples] @ signs > 0.5
        values, starts = (
            np.outer(2 * is_upper - 1, signs),
            3 * np.arange(len(triples) + 1, dtype=np.int32),
        )
        matrix = sparse.csr_array((values.ravel(), triples.ravel(), starts), (len(triples), len(x)))
        return cls(matrix, 1.0 * is_upper)

    def __len__(self) -> int:
        return len(self.limits)

    def __getitem__(self, rows: Array | slice) -> "Constraints":
        return Constraints(self.matrix[rows], self.limits[rows])

    def __add__(self, other: "Constraints") -> "Constraints":
        matrix = sparse.vstack([self.matrix, other.matrix], format="csr")
        return Constraints(matrix, np.append(self.limits, other.limits))

    def violated_by(self, x: Array, least: float) -> "Constraints":
        return self[np.flatnonzero(self.matrix @ x > self.limits + least)]

    def without(self, known: "Constraints") -> "Constraints":
        """Each of these once, unless it is known."""
        is_repeat = pd.Series(np.append(known.digests, self.digests)).duplicated().to_numpy()
        return self[np.flatnonzero(~is_repeat[len(known) :])]

    @cached_property
    def digests(self) -> Array:
        """A hash of each row. A collision would only weaken the bound."""
        words = self.matrix.indices.astype(np.int64) * 0x2545F4914F6CDD1D
        words = (words ^ words >> 29) * 0x2545F4914F6CDD1D
        words = (words ^ words >> 32 | 1) * self.matrix.data.astype(np.int64)
        return np.diff(np.append(0, words.cumsum())[self.matrix.indptr])

    def reduce(self, margins: Array, multipliers: Array) -> tuple[Array, float]:
        """The reduced margin of each pair, and the least loss that any order can have."""
        shifts = multipliers @ self.matrix
        # max(margins, 0) - max(reduced, 0), in a form whose rounding is that of the multipliers.
        gained = np.minimum(shifts - np.minimum(margins, 0), np.maximum(margins, 0))
        sizes = np.repeat(multipliers, np.diff(self.matrix.indptr)) * np.abs(self.matrix.data)
        bound = gained.sum() - (multipliers * self.limits).sum() - 4e-15 * sizes.sum()
        return margins - shifts, float(bound)


def precedence_matrix(x: Array, n_items: int) -> Array:
    """The matrix of how far each item is ahead of each other."""
    upper = ~np.tri(n_items, dtype=bool)
    ahead = np.full((n_items, n_items), 0.5, np.float32)
    ahead[upper] = x
    ahead.T[upper] = 1 - x
    return ahead
