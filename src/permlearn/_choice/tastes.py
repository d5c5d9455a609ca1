"""Fit the law of the persons' tastes, and keep each person's posterior."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._choice.panel import Panel, Simulated, normal_draws
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as

#: Where the search for a spread starts, for a feature of standard deviation 1. At 0 it would stay.
FIRST_SPREAD = 0.5
_MOST_STEPS = 200


@saved_as("part.Tastes")
@dataclass(frozen=True, eq=False)
class Tastes:
    """Normal laws for how each person departs from the mean tastes. The last is a stranger's."""

    persons: Array  #: their labels, as text
    means: Array
    roots: Array  #: square roots of the covariances

    _state = {"persons": "O k", "means": "f8 m R", "roots": "f4 m R R"}

    @classmethod
    def from_posteriors(cls, persons: Array, found: Simulated, factor: Array) -> "Tastes":
        """Any posteriors beyond those of these persons are left out."""
        named = slice(len(persons))
        means = np.vstack([found.traits[named] @ factor.T, np.zeros(len(factor))])
        roots = np.vstack([factor @ found.roots[named], [factor]], dtype=np.float32)
        return cls(persons, means, roots)

    def find(self, labels: Array) -> Array:
        """Each label's number, which is -1 for a stranger."""
        return pd.Index(self.persons, dtype=object).get_indexer(labels)

    def draw_utilities(self, z: Array, persons: Array, n_draws: int) -> Array:
        """What each draw of its person's tastes adds to the utility of each entry."""
        noise = normal_draws(n_draws, z.shape[1])[0]
        loadings = np.einsum("ed,edk->ek", z, self.roots[persons])
        return np.einsum("ed,ed->e", z, self.means[persons])[:, None] + loadings @ noise

    def _check_state(self, lengths: Lengths) -> None:
        require(lengths["m"] == lengths["k"] + 1, "the tastes do not match the persons")


class Slope(NamedTuple):
    """The log-posterior at some point, its gradient, and each person's weighted part of that."""

    value: float
    gradient: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class MixedLogit:
    """A model whose parameters are the shared coefficients, and then the factor's free cells."""

    panel: Panel
    design: Any  #: from the shared coefficients to the entries' utilities; dense or sparse
    is_free: Array  #: (d, d): which cells of the factor are not held at 0
    weights: Array  #: of the persons
    precision: Array  #: of a normal prior on each parameter, around 0
    n_draws: int
    offset: Array | float = 0.0  #: a known part of the entries' utilities

    def split(self, point: Array) -> tuple[Array, Array]:
        """The shared coefficients and the factor."""
        shared, cells = np.split(point, [self.design.shape[1]])
        factor = np.zeros(self.is_free.shape)
        factor[self.is_free] = cells
        return shared, factor

    def simulate(self, point: Array, n_draws: int) -> Simulated:
        shared, factor = self.split(point)
        return self.panel.simulate(self.offset + self.design @ shared, factor, n_draws)

    def slope(self, point: Array) -> Slope:
        found = self.simulate(point, self.n_draws)
        persons = self.panel.entry_persons
        by_person = sparse.csr_array((found.by_entry, (persons, np.arange(len(persons)))))
        shared = by_person @ self.design
        shared = shared.toarray() if sparse.issparse(shared) else shared
        scores = self.weights[:, None] * np.hstack([shared, found.by_factor[:, self.is_free]])
        value = self.weights @ found.log_likelihoods - self.precision @ point**2 / 2
        return Slope(value, scores.sum(axis=0) - self.precision * point, scores)

    def maximise(self, point: Array, tolerance: float) -> tuple[Array, bool]:
        """The mode, and whether a further step would gain less than ``tolerance``.

        This is BFGS from the persons' outer products. The draws follow the parameters, so the
        gradient is not exactly that of the value, and a library's line search would stall.
        """
        here = self.slope(point)
        inverse = np.linalg.inv(here.scores.T @ here.scores + np.diag(self.precision + 1))
        for _ in range(_MOST_STEPS):
            step = inverse @ here.gradient
            if step @ here.gradient < 2 * tolerance:
                return point, True
            step /= max(1, np.abs(step).max())
            for _ in range(20):
                there = self.slope(point + step)
                # The gradients tell the gain of a short step better than the values do.
                gain = step @ (here.gradient + there.gradient) / 2
                if gain > 0 and there.value > here.value - 1:
                    break
                step /= 2
            else:
                break
            change = here.gradient - there.gradient
            if step @ change > 0:
                mixing = np.eye(len(step)) - np.outer(step, change) / (step @ change)
                inverse = mixing @ inverse @ mixing.T + np.outer(step, step) / (step @ change)
            point = point + step
            here = there
        return point, False

    def information(self, point: Array) -> tuple[Array, Array]:
        """Minus the log-likelihood's Hessian, by differences; and the persons' scores."""
        here = self.slope(point)
        steps = 0.3 / np.sqrt((here.scores**2).sum(axis=0) + 100)
        rows = [here.gradient - self.slope(point + step).gradient for step in np.diag(steps)]
        matrix = np.array(rows) / steps[:, None] - np.diag(self.precision)
        return (matrix + matrix.T) / 2, here.scores
