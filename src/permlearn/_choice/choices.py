"""A whole table as blocks of choices, and the sums over them that a fit needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from permlearn._choice.blocks import Block, to_array
from permlearn._choice.counted_pairs import CountedPairs
from permlearn._choice.entries import Entries, count_long_ties, list_ranked, to_entries
from permlearn._choice.terms import ItemWorths, RowEffects, Utility
from permlearn._choice.unlisted import Tails
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_array_size, check_item_count
from permlearn._runtime.threads import checkpoint, map_threads, sum_threads
from permlearn.rankings import Rankings, SparseTable

_BLOCK_WORK = 2**18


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
    """Rankings as the Plackett-Luce model sees them. By default only the items have parameters.

    The parameters are the utility's, and then Davidson's ``log delta`` if ``ties`` asks for it. A
    utility with features of the entries needs a table from `list_ranked`, which numbers them. With
    ``in_pairs``, the likelihood is that of each row's pairs, as if they were games. It takes
    ``"all"`` of them, or for ``"lists"`` all but those within the last tie of a longer row.
    """

    def __init__(
        self,
        table: Rankings | SparseTable,
        utility: Utility | None = None,
        ties: str = "unrecorded",
        *,
        in_pairs: str | None = None,
    ) -> None:
        self.n_items = n_items = table.n_items
        self.utility = utility = utility or Utility(ItemWorths(n_items))
        self.n_parameters = utility.size + (ties == "davidson")
        is_plain = utility.is_items_only and ties != "davidson"

        # One last entry can stand for the unlisted items only if each has just its worth.
        if in_pairs or not is_plain:
            table = list_ranked(table)
        elif isinstance(table, SparseTable) and n_items <= 32 and table.tied_last.any():
            table = Rankings.from_sparse(table)
        lengths = table.n_ranked.astype(np.int64)
        self._depth = 0
        if isinstance(table, SparseTable):
            lengths = table.lengths
            self._depth = int(lengths[table.tied_last & (lengths < n_items)].max(initial=-1)) + 1
        way_out = "Keep its leading items, and tie the others last."
        longest = int(lengths.max())
        check_item_count(longest, MAX_PAIRWISE_ITEMS, "A row of a choice model", way_out)

        n_cells = float(lengths @ lengths)
        is_small = n_items <= np.clip(np.cbrt(100 * n_cells), 400, MAX_PAIRWISE_ITEMS)
        #: Whether to build the information matrix, rather than only multiply by it.
        self.is_direct = is_small or not isinstance(utility.terms[0], ItemWorths)
        if isinstance(utility.terms[0], RowEffects):
            self.is_direct = n_cells <= 20 * lengths.sum() and utility.size <= 1000

        self._blocks: list[tuple[slice, Any]]
        if in_pairs and is_plain and n_items**2 <= min(16 * n_cells, MAX_PAIRWISE_ITEMS**2):
            self._blocks = [
                (slice(0, len(table)), CountedPairs(to_entries(table), ties, in_pairs == "lists"))
            ]
            return
        if in_pairs:
            check_array_size((int(n_cells) // 2,), "A list of pairs", "Use shorter rows.", 100)
        parts = _cut_into_blocks(table, lengths, utility)
        blocks = map_threads(
            lambda rows: Block(Entries.from_rows(table, rows), utility, ties, in_pairs), parts
        )
        self._blocks = list(zip(parts, blocks, strict=True))

    def count_places(self, weights: Array) -> Array:
        """Two rows, for `log_odds`: the weighted numbers of places below and above each item."""

        def count(rows: slice, block: Block) -> Array:
            table = block.table
            own = block.weigh(weights[rows])
            add_up = partial(np.bincount, table.indices, minlength=self.n_items)
            above = add_up(np.repeat(own, table.lengths) * (table.levels - 1))
            others = own * (table.n_levels - 1)
            below = add_up(np.repeat(others, table.lengths)) - above
            unlisted = others * table.tied_last
            if unlisted.any():
                above = above + unlisted.sum() - add_up(np.repeat(unlisted, table.lengths))
            return np.array([below, above], float)

        return sum_threads(lambda block: count(*block), self._blocks)

    def evaluate(self, weights: Array, point: Array) -> Likelihood:
        tails = self.tails(point)

        def add(rows: slice, block: Block) -> Likelihood:
            part = block.evaluate(weights[rows], point, tails)
            information = to_array(part.information()) if self.is_direct else Information([part])
            return Likelihood(part.value, part.gradient, information)

        return sum_threads(lambda block: add(*block), self._blocks)

    def log_probabilities(self, point: Array) -> Array:
        tails = self.tails(point)
        values = map_threads(lambda block: block[1].log_probabilities(point, tails), self._blocks)
        return np.concatenate(values)

    def row_gradients(self, weights: Array, point: Array) -> Iterator[tuple[slice, Any]]:
        """Each block's rows, and the weighted gradient of each, in the parameters and the tails."""
        tails = self.tails(point)
        for rows, block in self._blocks:
            checkpoint()
            yield rows, block.row_gradients(weights[rows], point, tails)

    def tails(self, point: Array) -> Tails:
        return Tails(point, self.n_items, self._depth)


def _cut_into_blocks(
    table: Rankings | SparseTable, lengths: Array, utility: Utility
) -> list[slice]:
    """Runs of rows that fit the processor's cache, but outweigh the sums that they return."""
    n_items = table.n_items
    if utility.is_items_only:
        work = lengths + 1 + (lengths**2 // 64) * (n_items <= MAX_PAIRWISE_ITEMS)
        most = max(_BLOCK_WORK, 4 * n_items)
    else:
        n_sets = utility.terms[0].n_item_sets
        n_others = utility.size - n_sets * n_items
        n_edges = (lengths - count_long_ties(to_entries(table))) ** 2 // 2
        work = n_edges // 4 + n_sets**2 // 2 + lengths * (1 + n_sets + n_others) + 1
        most = max(2 * _BLOCK_WORK, min(utility.size, MAX_PAIRWISE_ITEMS) ** 2)
    totals = np.cumsum(work)
    n_blocks = int(np.ceil(totals[-1] / most))
    cuts = np.searchsorted(totals, np.linspace(0, totals[-1], n_blocks + 1), side="right")
    return [slice(*ends) for ends in pairwise(np.unique([0, *cuts]).tolist())]
