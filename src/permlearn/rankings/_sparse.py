"""Rankings that list few of many items, and the choice between the sparse and the dense form."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array, Table
from permlearn.exceptions import InputError
from permlearn.rankings import _entries
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._table import Rankings, check_rankings

# A table is worked on sparsely if it lists at most this share of its cells, and densely from twice
# as much; in between it stays as it came.
_SPARSE_SHARE = 1 / 8


class SparseRankings:
    """Rankings in which each row lists few of the items: matches, races, short lists and tags.

    Memory follows the listed entries, also when the unlisted items are tied last. Build one with
    `from_pairs`, `from_long`, `from_orders` or `from_labels`, or take the ``sparse`` attribute of
    what `read_rankings` returns. It goes wherever a table of ranks does, and ``rankings[rows]``
    selects rows by slice, number or mask, so scikit-learn's splitters take it.

    Parameters
    ----------
    ranks : array or frame of shape (n_rankings, n_items)
        Dense ranks to compress.

    Examples
    --------
    >>> games = SparseRankings.from_pairs(["a", "b", "c"], ["b", "c", "a"], [1, 0.5, 0])
    >>> games
    <SparseRankings: 3 rankings of 3 items, 6 entries>
    >>> games[1:].to_frame()
         a    b    c
    0  NaN  1.0  1.0
    1  1.0  NaN  2.0
    """

    def __init__(self, ranks: Table) -> None:
        self._table = ranks if isinstance(ranks, SparseTable) else check_sparse(ranks)

    @classmethod
    def from_pairs(
        cls, first: Any, second: Any, outcome: Any = None, items: Iterable[Hashable] | None = None
    ) -> "SparseRankings":
        """One row for each match or comparison of two items.

        Parameters
        ----------
        first, second : sequence of shape (n_rankings,)
            The names of the two sides.
        outcome : sequence of shape (n_rankings,), optional
            1 where the first side won, 0 where the second did, and 0.5 for a draw. By default the
            first side always won.
        items : sequence, optional
            All the items, in column order. By default, those that occur, sorted naturally.

        Returns
        -------
        SparseRankings
            Each row ranks two items, and says nothing of the others.
        """
        return cls(_entries.pairs_table(first, second, outcome, items))

    @classmethod
    def from_long(
        cls, ids: Any, items: Any, values: Any, higher_is_better: bool = False
    ) -> "SparseRankings":
        """One row for each judge or race, from a table with a line for each of its items.

        Parameters
        ----------
        ids : sequence of shape (n_entries,)
            The judge or race of each line.
        items : sequence of shape (n_entries,)
            The item of each line.
        values : sequence of shape (n_entries,)
            Its position or score. Equal values tie, and NaN leaves the item unranked.
        higher_is_better : bool
            True for scores; False for positions and costs.

        Returns
        -------
        SparseRankings
            The rows are in the order in which the ids first occur.
        """
        return cls(_entries.long_table(ids, items, values, higher_is_better))

    @classmethod
    def from_orders(
        cls,
        orders: Iterable[Any],
        items: Iterable[Hashable] | None = None,
        unranked: str = "unknown",
    ) -> "SparseRankings":
        """One row for each list of items, best first.

        Parameters
        ----------
        orders : iterable of sequences, or a frame with one column for each position
            A set within an order is a tie. None and NaN are padding.
        items : sequence, optional
            All the items, in column order. By default, those that occur, sorted naturally.
        unranked : {"unknown", "last"}
            Whether nothing is known of the items that a list leaves out, or they tie last.

        Returns
        -------
        SparseRankings
            The lists, in their order.
        """
        return cls(_entries.orders_table(orders, items, unranked))

    @classmethod
    def from_labels(cls, indicator: Table) -> "SparseRankings":
        """One row for each set of tags: the tagged items tie first, and the rest tie last.

        Parameters
        ----------
        indicator : array, frame or sparse matrix of shape (n_rankings, n_items)
            1 where a row has the tag, and 0 where not. A frame's columns name the items.

        Returns
        -------
        SparseRankings
            Only the tags are stored.
        """
        return cls(_entries.labels_table(indicator))

    @property
    def item_names(self) -> Array:
        """The names of the items, or their numbers from 0 if they have none."""
        return self._table.item_names.copy()

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rankings and of items."""
        return self._table.shape

    @property
    def ndim(self) -> int:
        """Always 2, as for a table of ranks."""
        return 2

    def to_frame(self) -> pd.DataFrame:
        """Make the rankings dense. Past the memory limit, this is refused.

        Returns
        -------
        DataFrame of shape (n_rankings, n_items)
            A column for each item, holding its position from 1, or NaN where it is unranked.
        """
        columns = pd.Index(self._table.item_names.tolist(), tupleize_cols=False)
        return pd.DataFrame(np.asarray(self), columns=columns, copy=False)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, rows: Any) -> "SparseRankings":
        if isinstance(rows, tuple):  # As scikit-learn indexes arrays.
            if len(rows) != 2 or not (
                rows[1] is ... or (type(rows[1]), rows[1]) == (slice, slice(None))
            ):
                raise InputError(
                    "SparseRankings selects rows alone.", "For columns, use to_frame()."
                )
            rows = rows[0]
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
        return SparseRankings(self._table[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(Rankings.from_sparse(self._table, bytes_a_cell=12).to_ranks(), dtype)

    def __repr__(self) -> str:
        table = self._table
        rest = ", the others tied last" if table.tied_last.any() else ""
        size = f"{len(table):,} rankings of {table.n_items:,} items"
        return f"<SparseRankings: {size}, {len(table.indices):,} entries{rest}>"


def is_sparse(ranks: Table) -> bool:
    return isinstance(ranks, SparseRankings | SparseTable)


def check_sparse(ranks: Table, **options: Any) -> SparseTable:
    """Validate ranks of either form, and keep only their entries; see `check_rankings`."""
    if is_sparse(ranks):
        if 0 in ranks.shape:
            raise InputError(f"The ranks have shape {ranks.shape}.", "Pass at least one ranking.")
        return ranks._table if isinstance(ranks, SparseRankings) else ranks
    table = check_rankings(ranks, **options)
    listed, tied_last = _listed(table)
    rows, items = np.nonzero(listed)
    levels = table.levels[rows, items]
    order = np.lexsort((levels, rows))
    indptr = np.append(0, listed.sum(axis=1).cumsum())
    indices = items[order].astype(np.int32)
    return SparseTable(indptr, indices, levels[order], tied_last, table.item_names)


def check_compact(ranks: Table, **options: Any) -> Rankings | SparseTable:
    """Validate ranks of either form, and give the form that is cheaper to work on."""
    if is_sparse(ranks):
        entries = check_sparse(ranks)
        is_full = len(entries.indices) >= 2 * _SPARSE_SHARE * len(entries) * entries.n_items
        return Rankings.from_sparse(entries) if is_full else entries
    table = check_rankings(ranks, **options)
    most = _SPARSE_SHARE * table.levels.size
    # A row lists at least one item fewer than it has levels, which spares most tables the count.
    if table.n_items < 16 or table.n_levels.sum() - len(table) > most:
        return table
    return check_sparse(table) if np.count_nonzero(_listed(table)[0]) <= most else table


def share_items(x: Table, y: Table) -> tuple[Table, Table]:
    """Sparse rankings need not name the items that they never list: give them the other side's."""
    return _widen(x, y), _widen(y, x)


def _widen(ranks: Table, other: Table) -> Table:
    if not is_sparse(ranks):
        return ranks
    table = check_sparse(ranks)
    names = (check_sparse if is_sparse(other) else check_rankings)(other, allow_single=True).names
    # With no item in common, the names are likelier to be spelled in two ways.
    if table.names is None or names is None or set(names).isdisjoint(table.names):
        return table
    union = list(dict.fromkeys(table.names + names))
    return table.align(union, len(union))


def _listed(table: Rankings) -> tuple[Array, Array]:
    """The cells that need an entry, and the rows whose last tie needs none."""
    in_last = table.levels == table.n_levels[:, None]
    tied_last = ~table.gapped & (table.n_levels > 1) & (in_last.sum(axis=1) > 1)
    return (table.levels > 0) & ~(in_last & tied_last[:, None]), tied_last
