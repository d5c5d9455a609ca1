"""From rankings to entries whose utilities follow from the parameters.

The parameters are the items' log-worths, then the controls' effects, then Davidson's ``log delta``.
Each variant of the model is an ordinary Plackett-Luce model on other rows:

- A draw that counts as half a win each is two rows of half the weight.
- In Davidson's model a pair is a choice among three outcomes, of which the draw has the mean of the
  two utilities plus ``log delta``.
- The items that a top-k list leaves out are one last entry.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn.models._luce.likelihood import EntryLikelihood
from permlearn.models._luce.unlisted import Tails
from permlearn.rankings import Rankings, SparseTable


def to_entries(table: Rankings | SparseTable) -> SparseTable:
    """The rows as entries. A dense table lists all that it ranks, a last tie too."""
    if isinstance(table, SparseTable):
        return table
    items, places = table.spans.order, np.arange(1, table.n_items + 1, dtype=np.int32)
    levels = np.tile(places, (len(table), 1))
    levels[table.tied] = np.take_along_axis(table.levels[table.tied], items[table.tied], axis=1)
    listed = places <= table.n_ranked[:, None] if table.gapped.any() else ...
    indptr, tied_last = np.append(0, table.n_ranked.cumsum()), np.zeros(len(table), bool)
    items, levels = items[listed].ravel(), levels[listed].ravel()
    return SparseTable(indptr, items, levels, tied_last, table.item_names)


def find_draws(table: Rankings | SparseTable) -> Array:
    """Which rows are two items that tie."""
    return (table.n_ranked == 2) & (table.n_levels == 1)


def split_draws(table: SparseTable) -> tuple[SparseTable, Array, Array]:
    """Make each draw a win for each side. Also gives the old number of each new row and entry."""
    draws = np.flatnonzero(find_draws(table))
    first, levels = table.indptr[draws], table.levels.copy()
    levels[first + 1] = 2
    rows = np.append(np.arange(len(table)), draws)
    entries = np.append(np.arange(len(levels)), np.column_stack([first + 1, first]))
    indptr = np.append(table.indptr, len(levels) + 2 * np.arange(1, len(draws) + 1))
    levels = np.append(levels, np.tile(np.array([1, 2], np.int32), len(draws)))
    split = indptr, table.indices[entries], levels, table.tied_last[rows], table.item_names
    return SparseTable(*split), rows, entries


class Block:
    """Some rows, ready to be evaluated at any parameters.

    ``controls`` has a row for each entry, and ``width`` counts the parameters and the `Tails`.
    """

    def __init__(self, table: SparseTable, ties: str, controls: Array, width: int) -> None:
        self.n_rows, self.has_draw_entries = len(table), ties == "davidson"
        #: Each row's share of the weight of a given row, if they are not the same rows.
        self.shares: sparse.csr_array | None = None
        if ties == "half" and (is_draw := find_draws(table)).any():
            table, rows, entries = split_draws(table)
            cells = np.arange(len(rows)), rows
            self.shares = sparse.csr_array((1 - is_draw[rows] / 2, cells))
            controls = controls[entries]
        self.table, self.indptr, self.levels = table, table.indptr, table.levels
        #: The utilities' coefficients, if they are not simply the log-worths of the entries' items.
        self.design: sparse.csr_array | None = None
        if width > table.n_items:
            self._build_design(controls, width)

    def _build_design(self, controls: Array, width: int) -> None:
        table, n_entries = self.table, len(self.levels)
        cells = np.ones(n_entries), table.indices, np.arange(n_entries + 1)
        items = sparse.csr_array(cells, (n_entries, table.n_items))
        listed = sparse.hstack([items, sparse.csr_array(controls)], format="csr")
        n_listed = listed.shape[1]
        listed.resize((n_entries, width))

        is_pair = (table.n_ranked == 2) & self.has_draw_entries
        is_list = table.tied_last & (table.lengths < table.n_items)
        is_draw, gains = is_pair & find_draws(table), is_pair | is_list
        self.indptr = table.indptr + np.append(0, gains.cumsum())
        new = np.where(is_draw, self.indptr[:-1], self.indptr[1:] - 1)
        old = np.delete(np.arange(self.indptr[-1]), new[gains])
        self.lists, self.unlisted = table[is_list], new[is_list]

        self.levels = np.empty(self.indptr[-1], np.int32)
        self.levels[old], self.levels[self.unlisted] = table.levels, table.n_levels[is_list]
        self.levels[self.indptr[:-1][is_pair, None] + np.arange(3)] = [1, 2, 2]
        sides, n_pairs = table.indptr[:-1][is_pair], is_pair.sum()
        delta = np.ones(n_pairs), (np.arange(n_pairs), np.full(n_pairs, n_listed))
        draws = (listed[sides] + listed[sides + 1]) / 2 + sparse.csr_array(delta, (n_pairs, width))
        blank = sparse.csr_array((len(self.unlisted), width))
        order = np.argsort(np.concatenate([old, new[is_pair], self.unlisted]), kind="stable")
        self.design = sparse.vstack([listed, draws, blank], format="csr")[order]

    def weigh(self, weights: Array) -> Array:
        return weights if self.shares is None else self.shares @ weights

    def evaluate(
        self, weights: Array, point: Array, tails: Tails, curvature: bool = True
    ) -> "EntryLikelihood | DesignLikelihood":
        weights = self.weigh(weights)
        if self.design is not None:
            return DesignLikelihood(self, weights, point, tails, curvature)
        return EntryLikelihood(
            self.indptr,
            self.levels,
            point,
            weights,
            columns=self.table.indices,
            curvature=curvature,
        )


class DesignLikelihood:
    """An `EntryLikelihood`, carried over to the parameters by the chain rule."""

    def __init__(
        self, block: Block, weights: Array, point: Array, tails: Tails, curvature: bool
    ) -> None:
        assert block.design is not None
        self._block, self._tails, self._jacobian = block, tails, block.design
        utilities = block.design @ np.append(point, np.zeros(tails.depth))
        if len(block.unlisted):
            utilities[block.unlisted], part = tails.unlisted(block.lists)
            cells = part.data, (block.unlisted[part.row], part.col)
            self._jacobian = block.design + sparse.csr_array(cells, block.design.shape)
        entries = EntryLikelihood(
            block.indptr, block.levels, utilities, weights, curvature=curvature
        )
        self._entries, self.log_probabilities = entries, entries.log_probabilities
        self.value, self.gradient = entries.value, self._pull_back(entries.gradient)
        # The unlisted entry is not linear in the parameters. Its own curvature is a diagonal in
        # the items, less a term that adds to the entry's own.
        self._entry_term = np.zeros(len(utilities))
        self._entry_term[block.unlisted] = entries.gradient[block.unlisted]
        self._item_term = -self._pull_back(self._entry_term)

    def _pull_back(self, by_entry: Array) -> Array:
        return self._tails.reduce(by_entry @ self._jacobian)

    @cached_property
    def diagonal(self) -> Array:
        """Exact for the items, but for the small squares of the unlisted items' shares."""
        design = self._block.design
        assert design is not None
        if self._block.has_draw_entries:
            own = (design * (self._entries.sparse_information() @ design)).sum(axis=0)
        else:
            own = self._entries.diagonal @ design.power(2)
        return own[: len(self.gradient)] + self._item_term

    def product(self, vector: Array) -> Array:
        change = self._jacobian @ self._tails.extend(vector)
        by_entry = self._entries.product(change) + self._entry_term * change
        return self._pull_back(by_entry) + self._item_term * vector

    def row_gradients(self) -> sparse.csr_array:
        """In the parameters and the tails."""
        return self._entries.row_gradients() @ self._jacobian

    def information(self) -> Array | sparse.csr_array:
        by_entry = self._entries.sparse_information() + sparse.diags_array(self._entry_term)
        matrix = self._jacobian.T.tocsr() @ (by_entry @ self._jacobian)
        if not self._tails.depth:
            return matrix
        return self._tails.reduce_matrix(matrix.toarray()) + np.diag(self._item_term)
