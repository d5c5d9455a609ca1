"""A whole table as blocks of choices, and the sums over them that a fit needs."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.threads import map_threads, sum_threads
from permlearn.models._luce.design import Block, to_entries
from permlearn.models._luce.unlisted import Tails
from permlearn.rankings import Rankings, SparseTable


class Information:
    """The information matrix, held as its blocks of rows. It multiplies as an array does."""

    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    def __add__(self, other: "Information") -> "Information":
        return Information(self._parts + other._parts)

    def __matmul__(self, vector: Array) -> Array:
        n_jobs = 1 if len(self._parts) < 8 else None  # A few take less than starting a thread.
        return sum_threads(lambda part: part.product(vector), self._parts, n_jobs)

    def diagonal(self) -> Array:
        return sum_threads(lambda part: part.diagonal, self._parts)

    def toarray(self) -> Array:
        return to_array(sum_threads(lambda part: part.information(), self._parts))


def to_array(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Sums over rows, which add up over parts of the data."""

    value: float
    gradient: Array
    information: Array | Information

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(*(value + getattr(other, name) for name, value in vars(self).items()))


def log_odds(counts: Array, n_parameters: int) -> Array:
    """Parameters to start from, given two rows: each item's wins and its losses."""
    wins, losses = counts.clip(0) + counts.mean() / 1000 + 1e-305
    return np.append(np.log(wins / losses).clip(-5, 5), np.zeros(n_parameters - len(wins)))


class Choices:
    """Rankings as the Plackett-Luce model sees them.

    ``controls`` has a row for each entry of a sparse table, and a column for each effect.
    """

    def __init__(
        self, table: Rankings | SparseTable, ties: str = "unrecorded", controls: Array | None = None
    ) -> None:
        self.n_items = n_items = table.n_items
        n_controls = 0 if controls is None else controls.shape[1]
        self.n_parameters = n_items + n_controls + (ties == "davidson")
        if isinstance(table, SparseTable) and n_items <= 32 and table.tied_last.any():
            table = Rankings.from_sparse(table)
        lengths, self._depth = table.n_ranked.astype(np.int64), 0
        if isinstance(table, SparseTable):
            lengths = table.lengths
            self._depth = int(lengths[table.tied_last & (lengths < n_items)].max(initial=-1)) + 1
        way_out = "Keep its leading items, and tie the others last."
        check_item_count(
            lengths.max(), MAX_PAIRWISE_ITEMS, "A row of a Plackett-Luce model", way_out
        )
        n_cells = float(lengths @ lengths)
        #: Whether to build the information matrix, rather than only multiply by it.
        self.is_direct = n_items <= np.clip(np.cbrt(100 * n_cells), 400, MAX_PAIRWISE_ITEMS)

        # A block should outweigh the vector of sums that it returns.
        work = np.cumsum(lengths + 1 + (lengths**2 // 64) * (n_items <= MAX_PAIRWISE_ITEMS))
        n_blocks = int(np.ceil(work[-1] / max(2**18, 4 * n_items)))
        cuts = np.searchsorted(work, np.linspace(0, work[-1], n_blocks + 1), side="right")
        self._rows = [slice(*ends) for ends in pairwise(np.unique([0, *cuts]).tolist())]

        def encode(rows: slice) -> Block:
            entries = to_entries(table if len(self._rows) == 1 else table[rows])
            own = np.empty((len(entries.levels), 0))
            if controls is not None and isinstance(table, SparseTable):
                own = controls[table.indptr[rows.start] : table.indptr[rows.stop]]
            return Block(entries, ties, own, self.n_parameters + self._depth)

        self._blocks = list(zip(self._rows, map_threads(encode, self._rows), strict=True))

    def count_places(self, weights: Array) -> Array:
        """Two rows, for `log_odds`: the weighted numbers of places below and above each item."""

        def count(rows: slice, block: Block) -> Array:
            table, own = block.table, block.weigh(weights[rows])
            add_up = partial(np.bincount, table.indices, minlength=self.n_items)
            above = add_up(np.repeat(own, table.lengths) * (table.levels - 1))
            others = own * (table.n_levels - 1)
            below = add_up(np.repeat(others, table.lengths)) - above
            if (last := others * table.tied_last).any():
                above = above + last.sum() - add_up(np.repeat(last, table.lengths))
            return np.array([below, above], float)

        return sum_threads(lambda block: count(*block), self._blocks)

    def evaluate(self, weights: Array, point: Array) -> Likelihood:
        tails = Tails(point, self.n_items, self._depth)

        def add(rows: slice, block: Block) -> Likelihood:
            part = block.evaluate(weights[rows], point, tails)
            information = to_array(part.information()) if self.is_direct else Information([part])
            return Likelihood(part.value, part.gradient, information)

        return sum_threads(lambda block: add(*block), self._blocks)

    def log_probabilities(self, point: Array) -> Array:
        tails = Tails(point, self.n_items, self._depth)

        def score(block: Block) -> Array:
            values = block.evaluate(np.ones(block.n_rows), point, tails, False).log_probabilities
            return values if block.shares is None else values @ block.shares

        return np.concatenate(map_threads(lambda block: score(block[1]), self._blocks))

    def gradients(self, weights: Array, point: Array, groups: Array | None = None) -> "Gradients":
        """The weighted gradient of each row, or of each group of rows."""
        tails, parts = Tails(point, self.n_items, self._depth), []
        for rows, block in self._blocks:
            part = block.evaluate(weights[rows], point, tails, False).row_gradients()
            parts.append(part if block.shares is None else block.shares.sign().T.tocsr() @ part)
        if groups is not None:
            members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
            parts = [members @ sparse.vstack(parts, format="csr")]
        return Gradients(parts, tails)


@dataclass(eq=False)
class Gradients:
    """The gradients of independent rows or groups, in blocks."""

    parts: list[sparse.csr_array]
    tails: Tails

    def scatter(self) -> Array:
        """The sum of each gradient times its transpose."""

        def square(part: sparse.csr_array) -> Any:
            is_full = 8 * part.nnz > part.shape[0] * part.shape[1]
            matrix = part.toarray() if is_full else part
            return matrix.T @ matrix

        return self.tails.reduce_matrix(to_array(sum_threads(square, self.parts, n_jobs=1)))

    @cached_property
    def squares(self) -> Array:
        """The diagonal of `scatter`, but for the small shares of the unlisted items."""
        squares = sum_threads(lambda part: part.power(2).sum(axis=0), self.parts)
        return squares[: self.tails.n_parameters]

    def variance_along(self, direction: Array) -> float:
        return sum(np.sum((part @ self.tails.extend(direction)) ** 2) for part in self.parts)

    def draw(self, rng: np.random.Generator) -> Array:
        """A random vector whose covariance is `scatter`."""
        signs = (rng.choice([-1.0, 1.0], part.shape[0]) @ part for part in self.parts)
        return self.tails.reduce(sum(signs, np.zeros(1)))
