"""The likelihood of the regression, from the shared one of a utility for each entry.

The parameters are a matrix with a row for each term of the ranker and a column for each item, laid
flat, and then one effect for each term of the items.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, sum_threads
from permlearn.models._covariates.base import Votes
from permlearn.models._luce.choices import Likelihood
from permlearn.models._luce.likelihood import EntryLikelihood

_BATCH_CELLS = 2**19


class _Batch(NamedTuple):
    """Some m rankings that each list k items."""

    votes: Array  #: their numbers
    items: Array  #: (m, k)
    X: Array  #: (m, terms of the ranker)
    Z: Array  #: (m, k, terms of the items)
    entries: EntryLikelihood


@dataclass(frozen=True, eq=False)
class Design:
    """Votes with their features, which are indexed by ``votes.rows``."""

    votes: Votes
    X: Array  #: (rows, terms), with a column of ones if there are intercepts
    Z: Array  #: (rows, items, terms), perhaps broadcast over the rows

    @property
    def n_parameters(self) -> int:
        return self.X.shape[1] * self.Z.shape[1] + self.Z.shape[2]

    def evaluate(self, point: Array) -> Likelihood:
        """The log-likelihood, its gradient and the information matrix."""

        def add(part: tuple[Array, Array]) -> Likelihood:
            batch = self._batch(point, *part)
            gradient = batch.entries.gradient.reshape(batch.items.shape)
            information = self._pull_back_matrix(
                batch, lambda v: batch.entries.product(v.ravel()).reshape(v.shape)
            )
            return Likelihood(batch.entries.value, self._pull_back(batch, gradient), information)

        return sum_threads(add, self._parts(np.arange(len(self.votes.rows))))

    def scatter_of_voters(self, point: Array) -> Array:
        """`scatter`, where each vote's weight counts independent voters."""

        def add(part: tuple[Array, Array]) -> Array:
            batch = self._batch(point, *part)
            root = np.sqrt(self.votes.weights[batch.votes, None])
            gradient = batch.entries.gradient.reshape(batch.items.shape) / root
            return self._pull_back_matrix(
                batch, lambda v: gradient * np.einsum("mk,mk->m", gradient, v)[:, None]
            )

        return sum_threads(add, self._parts(np.arange(len(self.votes.rows))))

    def log_probabilities(self, point: Array) -> Array:
        values = np.zeros(len(self.votes.rows))
        for votes, entries in self._parts(np.arange(len(values))):
            values[votes] = self._batch(point, votes, entries).entries.log_probabilities
        return values

    def scores(self, point: Array, votes: Array) -> sparse.csr_array:
        """The weighted gradient of each of these votes."""
        (_, n_items, n_shared), n_terms = self.Z.shape, self.X.shape[1]
        pieces, order = [], []
        for part in self._parts(votes):
            batch = self._batch(point, *part)
            gradient, count = batch.entries.gradient.reshape(batch.items.shape), len(batch.votes)
            own = (batch.X[:, :, None] * gradient[:, None]).reshape(count, -1)
            columns = (np.arange(n_terms)[:, None] * n_items + batch.items[:, None]).reshape(
                count, -1
            )
            shared = np.broadcast_to(n_terms * n_items + np.arange(n_shared), (count, n_shared))
            values = np.hstack([own, np.einsum("mk,mkd->md", gradient, batch.Z)])
            pieces.append(_to_rows(values, np.hstack([columns, shared]), self.n_parameters))
            order.append(batch.votes)
        sorter = np.argsort(found := np.concatenate(order))
        return sparse.vstack(pieces, format="csr")[sorter[np.searchsorted(found[sorter], votes)]]

    def scatter(self, point: Array, units: Array) -> Array:
        """The sum of each unit's total gradient times its transpose."""
        total = np.zeros((self.n_parameters,) * 2)
        for votes, numbers in _whole_units(units, 8 * _BATCH_CELLS * len(units) / self._cells()):
            adding = sparse.csr_array((np.ones(len(votes)), (numbers, np.arange(len(votes)))))
            sums = _densified(adding @ self.scores(point, votes))
            total += sums.T @ sums
        return total

    def _cells(self) -> int:
        return len(self.votes.table.indices) * (self.X.shape[1] + self.Z.shape[2])

    def _parts(self, votes: Array) -> list[tuple[Array, Array]]:
        """Batches of votes of one length, each with where its entries begin."""
        table, parts = self.votes.table, []
        starts = table.indptr[votes]
        lengths = table.indptr[votes + 1] - starts
        for length in np.unique(lengths[lengths > 0]).tolist():
            alike = np.flatnonzero(lengths == length)
            width = (length**2 if self.X.shape[1] else 0) + self.X.shape[1] ** 2 // 2
            size = max(_BATCH_CELLS, self.n_parameters**2) / (
                width + length * (1 + self.Z.shape[2])
            )
            parts += [(votes[alike[at]], starts[alike[at]]) for at in blocks(len(alike), size)]
        return parts

    def _batch(self, point: Array, votes: Array, starts: Array) -> _Batch:
        table, rows = self.votes.table, self.votes.rows[votes]
        length = table.indptr[votes[0] + 1] - starts[0]
        entries = starts[:, None] + np.arange(length)
        items, X = table.indices[entries], self.X[rows]
        own, shared = np.split(point, [X.shape[1] * table.n_items])
        own, Z = own.reshape(X.shape[1], table.n_items), self.Z[rows[:, None], items]
        if table.n_items <= 4 * length:
            utilities = np.take_along_axis(X @ own, items, axis=1)
        else:
            utilities = np.einsum("mf,mkf->mk", X, own.T[items])
        likelihood = EntryLikelihood(
            length * np.arange(len(votes) + 1),
            table.levels[entries].ravel(),
            (utilities + Z @ shared).ravel(),
            self.votes.weights[votes],
        )
        return _Batch(votes, items, X, Z, likelihood)

    def _pull_back(self, batch: _Batch, by_entry: Array) -> Array:
        """From derivatives in the entries' utilities to derivatives in the parameters."""
        own = batch.X.T @ _densified(_to_rows(by_entry, batch.items, self.Z.shape[1]))
        return np.append(own, np.einsum("mk,mkd->d", by_entry, batch.Z))

    def _pull_back_matrix(self, batch: _Batch, times: Callable[[Array], Array]) -> Array:
        """The same for a matrix on each vote's entries, which is known by its products."""
        (count, length), n_items, n_terms = batch.items.shape, self.Z.shape[1], self.X.shape[1]
        matrix, n_own = np.empty((self.n_parameters,) * 2), n_terms * n_items

        for term in range(batch.Z.shape[2]):
            column = self._pull_back(batch, times(batch.Z[:, :, term]))
            matrix[n_own + term] = matrix[:, n_own + term] = column
        if n_terms:
            # Each ranking's own matrix, by pair of items, times each product of two of its terms.
            curvature = np.hstack([times(np.tile(unit, (count, 1))) for unit in np.eye(length)])
            pairs = (batch.items[:, :, None] * n_items + batch.items[:, None]).reshape(count, -1)
            f, g = np.triu_indices(n_terms)
            terms = np.ascontiguousarray(batch.X.T)
            sums = (terms[f] * terms[g]) @ _densified(_to_rows(curvature, pairs, n_items**2))
            own = np.empty((n_terms, n_items, n_terms, n_items))
            own[f, :, g, :] = own[g, :, f, :] = sums.reshape(-1, n_items, n_items)
            matrix[:n_own, :n_own] = own.reshape(n_own, n_own)
        return matrix


def _to_rows(values: Array, columns: Array, width: int) -> sparse.csr_array:
    indptr = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), indptr), (len(values), width))


def _densified(matrix: sparse.csr_array) -> Array | sparse.csr_array:
    """Whichever form multiplies faster."""
    return matrix.toarray() if 8 * matrix.nnz > matrix.shape[0] * matrix.shape[1] else matrix


def _whole_units(units: Array, size: float) -> Iterator[tuple[Array, Array]]:
    """Runs of about so many votes that split no unit, and each vote's unit within its run."""
    order = np.argsort(units, kind="stable")
    ordered = units[order]
    cuts = np.unique(np.searchsorted(ordered, ordered[:: max(1, int(size))]))[1:]
    for votes in np.split(order, cuts):
        yield votes, np.unique(units[votes], return_inverse=True)[1]
