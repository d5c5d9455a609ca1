"""A block of rows, and its likelihood in the parameters.

Each variant of the model is an ordinary Plackett-Luce model on other rows:

- A draw that counts as half a win each is two rows of half the weight.
- A ranking that is read as its pairs is a row for each pair.
- The items that a top-k list leaves out are one last entry.

Whatever `Block.evaluate` returns has a ``value``, the rows' ``log_probabilities``, a ``gradient``
and the ``row_gradients``; and the information as a matrix, a diagonal and a product.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._choice.davidson import DavidsonLikelihood
from permlearn._choice.entries import Entries, count_long_ties, find_draws
from permlearn._choice.likelihood import EntryLikelihood
from permlearn._choice.terms import Utility
from permlearn._choice.unlisted import ListLikelihood, Tails
from permlearn._runtime.arrays import Array


def to_array(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class Block:
    """Some consecutive rows, ready to be evaluated at any parameters."""

    def __init__(self, entries: Entries, utility: Utility, ties: str, in_pairs: str | None) -> None:
        self.n_rows = len(entries.rows)
        first_row = entries.rows[0]
        given = entries
        if in_pairs:
            entries = entries.break_into_pairs(are_lists=in_pairs == "lists")
        if ties == "half" and find_draws(entries.table).any():
            entries = entries.split_draws()
        self.table = entries.table
        self._utility = utility
        self._ties = ties
        # Items alone need no look-up of features, and so none of its memory.
        self._entries = None if utility.is_items_only and ties != "davidson" else entries
        #: What each row takes of the weight of a given row, if they are not the same rows.
        self._shares: sparse.csr_array | None = None
        if entries is not given:
            cells = np.arange(len(entries.rows)), entries.rows - first_row
            shape = len(entries.rows), self.n_rows
            self._shares = sparse.csr_array((entries.shares, cells), shape)

    def weigh(self, weights: Array) -> Array:
        return weights if self._shares is None else self._shares @ weights

    def evaluate(self, weights: Array, point: Array, tails: Tails, curvature: bool = True) -> Any:
        table = self.table
        weights = self.weigh(weights)
        if self._entries is not None:
            options = {"has_draws": self._ties == "davidson", "curvature": curvature}
            return UtilityLikelihood(self._utility, self._entries, weights, point, **options)
        if tails.depth:
            return ListLikelihood(table, weights, point, tails, curvature=curvature)
        return EntryLikelihood(
            table.indptr, table.levels, point, weights, columns=table.indices, curvature=curvature
        )

    def log_probabilities(self, point: Array, tails: Tails) -> Array:
        values = self.evaluate(np.ones(self.n_rows), point, tails, False).log_probabilities
        return values if self._shares is None else values @ self._shares

    def row_gradients(self, weights: Array, point: Array, tails: Tails) -> Any:
        gradients = self.evaluate(weights, point, tails, False).row_gradients()
        return gradients if self._shares is None else self._shares.sign().T.tocsr() @ gradients


class UtilityLikelihood:
    """The likelihood of the entries' utilities, carried to the parameters by the chain rule.

    With ``has_draws``, Davidson's ``log delta`` is a last parameter, which no term knows of.
    """

    def __init__(
        self,
        utility: Utility,
        entries: Entries,
        weights: Array,
        point: Array,
        *,
        has_draws: bool,
        curvature: bool,
    ) -> None:
        self._utility = utility
        self._entries = entries
        self._n_entries = len(entries.numbers)
        table = entries.table
        utilities = self._to_entries(point)
        self._inner: EntryLikelihood | DavidsonLikelihood
        if has_draws:
            self._inner = DavidsonLikelihood(table, utilities, weights, curvature=curvature)
        else:
            self._inner = EntryLikelihood(
                table.indptr, table.levels, utilities, weights, curvature=curvature
            )
        self.value = self._inner.value
        self.log_probabilities = self._inner.log_probabilities

    @cached_property
    def gradient(self) -> Array:
        return self._to_parameters(self._inner.gradient)

    @cached_property
    def diagonal(self) -> Array:
        by_entry, others = np.split(self._inner.diagonal, [self._n_entries])
        return np.append(self._utility.diagonal(self._entries, by_entry), others)

    def product(self, vector: Array) -> Array:
        return self._to_parameters(self._inner.product(self._to_entries(vector)))

    def row_gradients(self) -> Any:
        by_entry = self._inner.gradient[: self._n_entries]
        parts = [term.row_gradients(self._entries, by_entry) for term in self._utility.terms]
        if isinstance(self._inner, DavidsonLikelihood):
            parts.append(self._inner.draw_gradients[:, None])
        if len(parts) == 1:
            return parts[0]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack([*map(sparse.csr_array, parts)], format="csr")
        return np.hstack(parts)

    def information(self) -> Array:
        """The first term, if it is a large one, has its own way. The others go by products."""
        first = self._utility.terms[0]
        size = len(self.gradient)
        matrix = np.zeros((size, size))
        is_large = first.n_item_sets or first.size * len(self._entries.rows) > self._n_entries
        n_own = first.size if is_large else 0
        if n_own:
            n_tied = count_long_ties(self._entries.table)
            if isinstance(self._inner, EntryLikelihood) and n_tied.any():
                edges = self._inner.edges(n_tied)
                tied = first.tie_information(self._entries, *self._inner.tie_edges(n_tied))
                matrix[:n_own, :n_own] = to_array(tied)
            else:
                edges = self._inner.edges()
            matrix[:n_own, :n_own] += to_array(first.information(self._entries, edges))
        for column in range(n_own, size):
            matrix[column] = matrix[:, column] = self.product(np.eye(1, size, column)[0])
        return matrix

    def _to_entries(self, parameters: Array) -> Array:
        utilities = self._utility.utilities(self._entries, parameters)
        return np.append(utilities, parameters[self._utility.size :])

    def _to_parameters(self, derivatives: Array) -> Array:
        by_entry, others = np.split(derivatives, [self._n_entries])
        return np.append(self._utility.gradient(self._entries, by_entry), others)
