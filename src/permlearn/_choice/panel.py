"""The likelihood of persons who each have tastes of their own: the mixed logit.

An entry's utility is its shared utility plus ``z · factor @ trait``, where z are its features and
each person's trait is a draw from the standard normal law. A person's likelihood is an integral
over the trait. It is estimated by importance sampling around the mode of that person's posterior,
which needs far fewer draws than sampling from the law itself (Pinheiro and Bates 1995).
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from permlearn._choice.likelihood import EntryLikelihood
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.rankings import SparseTable

_BLOCK_ENTRIES = 4096
_BLOCK_CELLS = 2**16
# Persons take turns among this many sets of draws, so that their errors do not add up.
_N_DRAW_SETS = 32
# A posterior has heavier tails than the normal law at its mode, so the draws are spread wider.
_WIDENING = 1.1


class Simulated(NamedTuple):
    """What the draws say of each person."""

    log_likelihoods: Array
    by_entry: Array  #: their derivatives in the entries' shared utilities
    by_factor: Array  #: (persons, d, d): their derivatives in the factor
    traits: Array  #: the posterior means
    roots: Array  #: (persons, d, d): square roots of the covariances at the posteriors' modes


@cache
def normal_draws(n_draws: int, n_dimensions: int) -> Array:
    """Sets of evenly spread draws in opposite pairs, of the shape (sets, dimensions, draws)."""
    points = qmc.Sobol(n_dimensions, seed=0).random(_N_DRAW_SETS * n_draws // 2)
    half = ndtri(points.clip(1e-9)).reshape(_N_DRAW_SETS, n_draws // 2, n_dimensions).mT
    return np.concatenate([half, -half], axis=2)


class Panel:
    """Rows in the order of their persons, who are numbered from 0 and each have a row.

    ``z`` has the features of each entry, and a row's weight counts its repeats within its person.
    """

    def __init__(
        self, table: SparseTable, weights: Array, persons: Array, z: Array, n_jobs: int | None
    ) -> None:
        self.n_jobs = n_jobs
        self.n_tastes = z.shape[1]
        self.entry_persons = persons[table.entry_rows]
        first_rows = np.flatnonzero(np.diff(persons, prepend=-1))
        is_cut = np.diff(table.indptr[first_rows] // _BLOCK_ENTRIES, prepend=-1) > 0
        self._parts = []
        for start, stop in pairwise([*first_rows[is_cut], len(table)]):
            rows = slice(start, stop)
            entries = slice(table.indptr[start], table.indptr[stop])
            block = _Persons(table[rows], weights[rows], persons[rows], z[entries])
            self._parts.append((entries, block))

    def simulate(self, utilities: Array, factor: Array, n_draws: int) -> Simulated:
        """``n_draws`` is a power of 2."""
        results = map_threads(
            lambda part: part[1].simulate(utilities[part[0]], factor, n_draws),
            self._parts,
            self.n_jobs,
        )
        return Simulated(*map(np.concatenate, zip(*results, strict=True)))


class _Persons:
    """A block of whole persons. It keeps their modes, from which the next search starts."""

    def __init__(self, table: SparseTable, weights: Array, persons: Array, z: Array) -> None:
        self._table = table
        self._weights = weights
        self._z = z
        self._draw_sets = np.arange(persons[0], persons[-1] + 1) % _N_DRAW_SETS
        self._first_rows = np.flatnonzero(np.diff(persons, prepend=-1))
        self._entry_persons = (persons - persons[0])[table.entry_rows]
        self._modes = np.zeros((len(self._first_rows), z.shape[1]))

        # From the persons' tastes, laid end to end, to the entries' utilities.
        columns = self._entry_persons[:, None] * z.shape[1] + np.arange(z.shape[1])
        cells = z.ravel(), columns.ravel(), z.shape[1] * np.arange(len(z) + 1)
        self._to_entries = sparse.csr_array(cells, (len(z), self._modes.size))
        self._to_tastes = self._to_entries.T

    def simulate(self, utilities: Array, factor: Array, n_draws: int) -> Simulated:
        roots = np.linalg.inv(np.linalg.cholesky(self._find_modes(utilities, factor))).mT
        noise = normal_draws(n_draws, len(factor))[self._draw_sets]
        traits = self._modes[:, :, None] + _WIDENING * roots @ noise

        # The log-likelihood of each draw, and its gradient in the entries' utilities.
        drawn = self._to_entries @ (factor @ traits).reshape(-1, n_draws) + utilities[:, None]
        log_weights = np.empty((len(traits), n_draws))
        gradients = np.empty_like(drawn)
        for part in blocks(n_draws, _BLOCK_CELLS / len(drawn)):
            checkpoint()
            log_weights[:, part], gradients[:, part] = self._evaluate_draws(drawn[:, part])

        # Each draw weighs its posterior density over the density that it was drawn from.
        log_volumes = np.log(_WIDENING * np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        log_weights += (noise**2 - traits**2).sum(axis=1) / 2 + log_volumes[:, None]
        totals = logsumexp(log_weights, axis=1)
        shares = np.exp(log_weights - totals[:, None])
        weighted = traits * shares[:, None]
        return Simulated(
            log_likelihoods=totals - np.log(n_draws),
            by_entry=np.einsum("er,er->e", gradients, shares[self._entry_persons]),
            by_factor=(self._to_tastes @ gradients).reshape(traits.shape) @ weighted.mT,
            traits=weighted.sum(axis=2),
            roots=roots,
        )

    def _evaluate_draws(self, drawn: Array) -> tuple[Array, Array]:
        """A copy of all the rows for each draw makes one table."""
        n_entries, n_draws = drawn.shape
        starts = self._table.indptr[:-1] + n_entries * np.arange(n_draws)[:, None]
        likelihood = EntryLikelihood(
            np.append(starts, drawn.size),
            np.tile(self._table.levels, n_draws),
            drawn.T.ravel(),
            np.tile(self._weights, n_draws),
            curvature=False,
        )
        by_row = likelihood.log_probabilities.reshape(n_draws, -1) * self._weights
        by_person = np.add.reduceat(by_row, self._first_rows, axis=1)
        return by_person.T, likelihood.gradient.reshape(n_draws, -1).T

    def _find_modes(self, utilities: Array, factor: Array) -> Array:
        """Newton's method for all the persons at once. It gives the posteriors' curvatures."""
        table = self._table
        n_persons, n_tastes = self._modes.shape
        reached = np.full(n_persons, -np.inf)
        steps = np.zeros_like(self._modes)
        for _ in range(100):
            tried = self._modes + steps
            entries = utilities + self._to_entries @ (tried @ factor.T).ravel()
            likelihood = EntryLikelihood(table.indptr, table.levels, entries, self._weights)
            values = np.add.reduceat(self._weights * likelihood.log_probabilities, self._first_rows)
            values -= (tried**2).sum(axis=1) / 2
            gradients = (self._to_tastes @ likelihood.gradient).reshape(
                tried.shape
            ) @ factor - tried
            products = np.column_stack([likelihood.product(column) for column in self._z.T])
            information = (self._to_tastes @ products).reshape(n_persons, n_tastes, n_tastes)
            curvatures = factor.T @ information @ factor + np.eye(n_tastes)

            # A person whose step overshot tries half of it, and the others go on.
            has_risen = values >= reached - 1e-9
            self._modes[has_risen] = tried[has_risen]
            reached[has_risen] = values[has_risen]
            newton = np.linalg.solve(curvatures, gradients[:, :, None])[:, :, 0]
            steps = np.where(has_risen[:, None], newton, steps / 2)
            if has_risen.all() and (newton * gradients).sum(axis=1).max() < 1e-3:
                self._modes += steps
                break
        return curvatures
