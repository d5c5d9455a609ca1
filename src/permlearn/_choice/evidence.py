"""What the rankings can and cannot tell a Plackett-Luce model, before it is fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from permlearn._choice.entries import find_draws, split_draws, to_entries
from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.rankings import (
    Rankings,
    SparseTable,
    link_items,
    outside_largest,
    pairwise_counts,
    warn_separate_groups,
)


@dataclass(frozen=True)
class Census:
    """Totals of the rows' weights, which add up over parts of the data."""

    total: float
    norm: float
    is_fractional: bool
    draws: float
    longer: float  #: of the rows that rank more than two items
    all_tied: float  #: of those that are one tie

    @classmethod
    def take(cls, table: Rankings | SparseTable, weights: Array) -> "Census":
        is_tie = table.n_levels == 1
        is_longer = table.n_ranked > 2
        return cls(
            total=weights.sum(),
            norm=linalg.norm(weights),
            is_fractional=bool((weights != np.floor(weights)).any()),
            draws=weights[find_draws(table)].sum(),
            longer=weights[is_longer].sum(),
            all_tied=weights[is_tie & is_longer].sum(),
        )

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.total + other.total,
            np.hypot(self.norm, other.norm),
            self.is_fractional or other.is_fractional,
            self.draws + other.draws,
            self.longer + other.longer,
            self.all_tied + other.all_tied,
        )

    def to_effective(self, weights: Array) -> Array:
        """Survey weights, scaled to add up to their effective sample size."""
        return weights / self.norm * (self.total / self.norm)

    def warn_of_ties(self) -> None:
        if self.all_tied:
            rows = f"The {self.all_tied:,.10g} ranking(s) in which all items tie"
            warn(f"{rows} told the model nothing.", DataWarning)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The wins and draws between items, which link them just as the rows do, and add up."""

    wins: sparse.csr_array
    draws: sparse.csr_array

    @classmethod
    def count(cls, table: Rankings | SparseTable, weights: Array) -> "Pairs":
        is_draw = find_draws(table)
        ends = to_entries(table[is_draw]).indices.reshape(-1, 2).T
        draws = sparse.csr_array((weights[is_draw], ends), (table.n_items,) * 2)
        return cls(sparse.csr_array(pairwise_counts(table, weights)), draws)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.wins + other.wins, self.draws + other.draws)

    def to_rows(self, item_names: Array) -> tuple[SparseTable, Array]:
        """A weighted row for each pair and outcome."""
        wins = self.wins.tocoo()
        draws = self.draws.tocoo()
        indices = np.hstack([wins.coords, draws.coords]).T.ravel().astype(np.int32)
        levels = np.repeat(np.array([[1, 2], [1, 1]], np.int32), [wins.nnz, draws.nnz], axis=0)
        indptr = 2 * np.arange(len(levels) + 1)
        tied_last = np.zeros(len(levels), bool)
        table = SparseTable(indptr, indices, levels.ravel(), tied_last, item_names)
        return table, np.append(wins.data, draws.data)


def find_obstacle(
    table: Rankings | SparseTable, weights: Array, ties: str, *, is_quiet: bool = False
) -> str | None:
    """Say why the likelihood has no finite maximum, if so. Warns of groups that never meet."""
    labels = link_by_wins(table, weights, ties != "unrecorded")
    if labels.any():
        if not is_quiet:
            warn_never_meet(table, weights)
        apart = listing(outside_largest(labels, table.item_names))
        return f"chains of wins do not link {apart} with the other items in both directions"
    if ties == "davidson" and link_by_wins(table, weights, False).max() + 1 == len(labels):
        return "no chain of wins leads back to its start, so the draws could explain any gap"
    return None


def link_by_wins(table: Rankings | SparseTable, weights: Array, count_draws: bool) -> Array:
    """Label the groups in which a chain of wins leads from every item to every other.

    A finite maximum of the likelihood exists just when there is one group (Ford 1957).
    """

    def label(part: Rankings | SparseTable, weights: Array) -> Array:
        entries = to_entries(part)
        if count_draws:
            entries, rows, _ = split_draws(entries)
            weights = weights[rows]
        return link_items(entries, weights, "strong") if weights.any() else np.arange(part.n_items)

    # Some dozens of entries for each item are usually enough to show that there is one group.
    step = min(table.levels.size // (64 * table.n_items), len(table) // 32)
    if step > 4 and not (labels := label(table[::step], weights[::step])).any():
        return labels
    if isinstance(table, Rankings) and len(table) > table.n_items:
        return label(*Pairs.count(table, weights).to_rows(table.item_names))
    return label(table, weights)


def warn_never_meet(table: Rankings | SparseTable, weights: Array) -> None:
    """Warn if the rows leave the items that they rank in separate groups."""
    if weights.any() and table.gapped[weights > 0].all():
        entries = to_entries(table[weights > 0])
        is_seen = np.bincount(entries.indices, minlength=table.n_items) > 0
        labels = link_items(entries, np.ones(len(entries)), "weak")
        warn_separate_groups(labels[is_seen], table.item_names[is_seen], ApproximationWarning)
