"""The comparison graph, at the cost of the rankings' entries."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning
from permlearn.rankings._sparse import check_sparse
from permlearn.rankings._sparse_table import SparseTable

_BATCH = 2**22


def listed_pairs(table: SparseTable, weights: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Among the items that a row lists: the weight with i ahead of j, and the weight with both."""
    shape = (table.n_items, table.n_items)
    lengths = table.lengths
    n_pairs = min(int(lengths @ (lengths - 1)), table.n_items**2)
    check_array_size((n_pairs,), "A list of compared pairs", "Use shorter rankings.", itemsize=24)
    wins, ties = sparse.csr_array(shape), sparse.csr_array(shape)
    for rows, entries in table.by_length(_BATCH, power=2):
        items = table.indices[entries]
        levels = table.levels[entries]
        i, j = np.triu_indices(entries.shape[1], 1)
        cells = (items[:, i].ravel(), items[:, j].ravel())
        ahead = levels[:, i] < levels[:, j]
        wins += sparse.csr_array(((weights[rows, None] * ahead).ravel(), cells), shape)
        if not ahead.all():
            ties += sparse.csr_array(((weights[rows, None] * ~ahead).ravel(), cells), shape)
    met = wins + ties
    return wins, sparse.csr_array(met + met.T)


def link_items(ranks: Table, weights: Array, connection: str) -> Array:
    """A label from 0 for each group of items that the rows with weight connect.

    ``"weak"`` links the items that one row ranks, and ``"strong"`` those that chains of strict
    wins join in both directions.
    """
    table = check_sparse(ranks)
    table, n_items = table if weights.all() else table[weights > 0], table.n_items
    if connection == "weak":
        if table.tied_last.any():
            return np.zeros(n_items, np.int64)
        edges = [(table.indices[np.repeat(table.indptr[:-1], table.lengths)], table.indices)]
    else:
        edges = list(_win_edges(table))
    tails, heads = (np.concatenate(ends) for ends in zip(*edges, strict=True))
    n_nodes = max(n_items, tails.max(initial=0) + 1, heads.max(initial=0) + 1)
    graph = sparse.csr_array((np.ones(len(tails), bool), (tails, heads)), (n_nodes, n_nodes))
    labels = connected_components(graph, connection=connection)[1][:n_items]
    return np.unique(labels, return_inverse=True)[1]


def warn_separate_groups(label: Array, names: Array, category: type[Warning] = DataWarning) -> bool:
    """Warn if the items have more than one label, and say whether they do."""
    labels, sizes = np.unique(label, return_counts=True)
    if len(labels) > 1:
        largest = labels[np.argsort(-sizes, kind="stable")[:3]]
        groups = "; ".join(listing(names[label == own].tolist(), 4) for own in largest)
        warn(
            f"The items fall into {len(labels):,} groups that never meet ({groups}"
            f"{'; ...' * (len(labels) > 3)}). Nothing says how items of different groups compare, "
            "so read the order only within a group.",
            category,
        )
    return len(labels) > 1


def _win_edges(table: SparseTable) -> Iterator[tuple[Array, Array]]:
    """Few edges, with a path from one item to another just where wins give one.

    Each place of a row points to the next. A tie gets a node of its own, numbered past the items,
    and one more such node leads to the items that the longest top-k list leaves out.
    """
    start, size = table.spans
    hub = table.n_items
    node = table.indices.copy()
    tied = np.flatnonzero(size > 1)
    node[tied] = hub + np.cumsum(np.diff(_tie_starts(table, tied), prepend=-1) > 0)
    yield table.indices[tied], node[tied]
    later = np.flatnonzero(start > 0)
    yield node[_tie_starts(table, later) - 1], table.indices[later]

    lengths = table.lengths
    lists = np.flatnonzero(table.tied_last & (lengths > 0) & (lengths < table.n_items))
    if len(lists) == 0:
        return
    # Every list beats what the longest leaves out: directly, or through one of its items.
    last = node[table.indptr[lists + 1] - 1]
    longest = table[lists[[lengths[lists].argmax()]]]
    position = np.full(table.n_items, table.n_items)
    position[longest.indices] = np.arange(len(longest.indices))
    left_out = np.flatnonzero(position == table.n_items)
    yield last, np.full(len(last), hub)
    yield np.full(len(left_out), hub), left_out
    # Of the longest list's items, a list of k needs edges only to those in its first k + 1 places.
    tops = table[lists]
    tie_ends = np.add(*longest.spans)
    for rows, entries in tops.by_length(_BATCH / longest.spans[1].max()):
        stop = tie_ends[min(entries.shape[1], len(tie_ends) - 1)]
        beaten = np.ones((len(rows), stop + 1), bool)
        np.put_along_axis(beaten, np.minimum(position[tops.indices[entries]], stop), False, axis=1)
        row, at = np.nonzero(beaten[:, :stop])
        yield last[rows[row]], longest.indices[at]


def _tie_starts(table: SparseTable, entries: Array) -> Array:
    """The first entry of the tie that each of these is in."""
    rows = np.searchsorted(table.indptr, entries, side="right") - 1
    return table.indptr[rows] + table.spans[0][entries]
