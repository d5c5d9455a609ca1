"""Utilities: from parameters to one number for each entry, and gradients back.

Entry e, which is item i in row r, has a sum of terms such as

    worth[i]  +  x[r] · effects[:, i]  +  z[e] · coefficients.

A new term needs only its ``size`` and its `Term.jacobian`. The other methods have defaults, which a
term overrides where its structure makes them faster.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from permlearn._choice.entries import Entries
from permlearn._runtime.arrays import Array


class Edges(NamedTuple):
    """The information on the entries' utilities, which is the Laplacian of this graph."""

    first: Array
    second: Array
    weights: Array


class Term:
    """A part of each entry's utility that is linear in its parameters."""

    size: int  #: the number of parameters
    #: If the parameters are sets of one value an item, how many sets. Only differences within a
    #: set matter, so each has mean 0. Such a term comes first.
    n_item_sets = 0

    def jacobian(self, entries: Entries) -> Any:
        """A dense or sparse matrix, with a row for each entry and a column for each parameter."""
        raise NotImplementedError

    def utilities(self, entries: Entries, parameters: Array) -> Array:
        return self.jacobian(entries) @ parameters

    def gradient(self, entries: Entries, by_entry: Array) -> Array:
        """From derivatives in the entries' utilities to derivatives in the parameters."""
        return by_entry @ self.jacobian(entries)

    def row_gradients(self, entries: Entries, by_entry: Array) -> Any:
        """The same for each row."""
        indptr = entries.table.indptr
        cells = by_entry, np.arange(len(by_entry)), indptr
        return sparse.csr_array(cells, (len(indptr) - 1, len(by_entry))) @ self.jacobian(entries)

    def diagonal(self, entries: Entries, by_entry: Array) -> Array:
        """The information's diagonal, from that of the entries; exact if each has its own."""
        return by_entry @ self.jacobian(entries) ** 2

    def information(self, entries: Entries, edges: Edges) -> Any:
        jacobian = self.jacobian(entries)
        contrasts = jacobian[edges.first] - jacobian[edges.second]
        return contrasts.T @ (sparse.diags_array(edges.weights) @ contrasts)

    def tie_information(self, entries: Entries, u: Array, v: Array) -> Any:
        """The same for the edges of `EntryLikelihood.tie_edges`, which need not be listed."""
        rows = entries.entry_rows
        degrees = u * np.bincount(rows, v)[rows] + v * np.bincount(rows, u)[rows]
        jacobian = self.jacobian(entries)
        crossed = self.row_gradients(entries, u).T @ self.row_gradients(entries, v)
        return jacobian.T @ (sparse.diags_array(degrees) @ jacobian) - crossed - crossed.T


@dataclass(frozen=True, eq=False)
class ItemWorths(Term):
    """A log-worth for each item."""

    size: int
    n_item_sets = 1

    def jacobian(self, entries: Entries) -> sparse.csr_array:
        items = entries.table.indices
        cells = np.ones(len(items)), items, np.arange(len(items) + 1)
        return sparse.csr_array(cells, (len(items), self.size))

    def utilities(self, entries: Entries, parameters: Array) -> Array:
        return parameters[entries.table.indices]

    def gradient(self, entries: Entries, by_entry: Array) -> Array:
        return np.bincount(entries.table.indices, by_entry, self.size)

    def diagonal(self, entries: Entries, by_entry: Array) -> Array:
        return self.gradient(entries, by_entry)


@dataclass(frozen=True, eq=False)
class EntryEffects(Term):
    """A coefficient for each feature of the entries, such as a price or playing at home."""

    values: Array  #: a row for each entry of the whole table

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.values.shape[1]

    def jacobian(self, entries: Entries) -> Array:
        return self.values.take(entries.numbers, axis=0)


@dataclass(frozen=True, eq=False)
class RowEffects(Term):
    """An effect of each feature of the rows on each item, laid out feature by feature."""

    values: Array  #: a row for each row of the whole table
    n_items: int

    @property
    def n_item_sets(self) -> int:  # type: ignore[override]
        return self.values.shape[1]

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.n_item_sets * self.n_items

    def jacobian(self, entries: Entries) -> sparse.csr_array:
        values = self.values[entries.rows[entries.entry_rows]]
        columns = entries.table.indices[:, None] + self.n_items * np.arange(self.n_item_sets)
        indptr = self.n_item_sets * np.arange(len(values) + 1)
        return sparse.csr_array((values.ravel(), columns.ravel(), indptr), (len(values), self.size))

    def utilities(self, entries: Entries, parameters: Array) -> Array:
        if not self._is_full(entries):
            return super().utilities(entries, parameters)
        by_item = self.values[entries.rows] @ parameters.reshape(-1, self.n_items)
        return by_item.take(entries.entry_rows * self.n_items + entries.table.indices)

    def gradient(self, entries: Entries, by_entry: Array) -> Array:
        return (self.values[entries.rows].T @ self._by_item(entries, by_entry)).ravel()

    def row_gradients(self, entries: Entries, by_entry: Array) -> Any:
        if not self._is_full(entries):
            return super().row_gradients(entries, by_entry)
        products = self.values[entries.rows, :, None] * self._by_item(entries, by_entry)[:, None]
        return products.reshape(len(entries.rows), self.size)

    def diagonal(self, entries: Entries, by_entry: Array) -> Array:
        return (self.values[entries.rows].T ** 2 @ self._by_item(entries, by_entry)).ravel()

    def information(self, entries: Entries, edges: Edges) -> Any:
        """For each product of two features, the Laplacian of the edges that it weighs."""
        n_items = self.n_items
        if 4 * len(edges.weights) < n_items**2:
            return super().information(entries, edges)
        n_features = self.n_item_sets
        i, j = np.triu_indices(n_items, 1)
        pair_numbers = np.zeros((n_items, n_items), np.int64)
        pair_numbers[i, j] = pair_numbers[j, i] = np.arange(len(i))
        items = entries.table.indices
        pairs = pair_numbers[items[edges.first], items[edges.second]]
        rows = entries.entry_rows[edges.first]
        shape = (len(entries.rows), len(i))
        by_pair: Any
        if 8 * len(pairs) > shape[0] * shape[1]:
            by_pair = np.zeros(shape)
            by_pair[rows, pairs] = edges.weights
        else:
            by_pair = sparse.csr_array((edges.weights, (rows, pairs)), shape)
        f, g = np.triu_indices(n_features)
        features = np.ascontiguousarray(self.values[entries.rows].T)
        laplacians = np.zeros((len(f), n_items, n_items))
        laplacians[:, i, j] = laplacians[:, j, i] = -((features[f] * features[g]) @ by_pair)
        laplacians[:, range(n_items), range(n_items)] = -laplacians.sum(axis=2)
        matrix = np.empty((n_features, n_items, n_features, n_items))
        matrix[f, :, g, :] = matrix[g, :, f, :] = laplacians
        return matrix.reshape(self.size, self.size)

    def _is_full(self, entries: Entries) -> bool:
        """Whether a table of rows by items costs little more than the entries."""
        return 4 * len(entries.numbers) >= len(entries.rows) * self.n_items

    def _by_item(self, entries: Entries, by_entry: Array) -> Any:
        table = entries.table
        matrix = sparse.csr_array((by_entry, table.indices, table.indptr), table.shape, copy=True)
        return matrix.toarray() if self._is_full(entries) else matrix


class Utility:
    """A sum of terms, whose parameters follow each other."""

    def __init__(self, *terms: Term) -> None:
        self.terms = [term for term in terms if term.size]
        ends = np.cumsum([term.size for term in self.terms]).tolist()
        self.size: int = ends[-1]
        self._parts = [
            slice(end - term.size, end) for term, end in zip(self.terms, ends, strict=True)
        ]

    @property
    def is_items_only(self) -> bool:
        return len(self.terms) == 1 and isinstance(self.terms[0], ItemWorths)

    def utilities(self, entries: Entries, parameters: Array) -> Array:
        total = np.zeros(len(entries.numbers))
        for term, part in zip(self.terms, self._parts, strict=True):
            if parameters[part].any():
                total += term.utilities(entries, parameters[part])
        return total

    def gradient(self, entries: Entries, by_entry: Array) -> Array:
        return np.concatenate([term.gradient(entries, by_entry) for term in self.terms])

    def diagonal(self, entries: Entries, by_entry: Array) -> Array:
        return np.concatenate([term.diagonal(entries, by_entry) for term in self.terms])
