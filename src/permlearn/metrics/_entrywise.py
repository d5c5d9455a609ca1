"""Compare sparse rankings with others, at the cost of their entries.

Each row of the sparse side is cut down to a small dense table of the items that it lists, beside
the other side's places for those same items.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks
from permlearn.rankings import (
    Rankings,
    SparseTable,
    check_rankings,
    classify_rows,
    count_untied_pairs,
)

_BATCH = 2**20
Side = Rankings | SparseTable


class Places(NamedTuple):
    """Where the truth and a prediction put some items; the true last tie may have no columns."""

    levels: Array  #: in the truth, from 1, with 0 for an item that takes no part
    n_levels: Array
    n_ranked: Array
    true: tuple[Array, Array]  #: the first position of each item's tie, from 0, and its size
    predicted: tuple[Array, Array]


def listed_places(x: SparseTable, y: Side) -> Iterator[tuple[Array, Places]]:
    """Some rows of the top-k lists x, and their listed items' places. y has no gaps."""
    for rows, levels, start, size in _listed_items(x, y):
        listed, predicted = check_rankings(levels), (start.astype(np.int64), size.astype(np.int64))
        n_ranked = np.full(len(rows), x.n_items)
        yield rows, Places(levels, listed.n_levels + 1, n_ranked, listed.spans[1:], predicted)


def dense_pieces(x: SparseTable, y: Side) -> Iterator[tuple[Array, Rankings, Rankings]]:
    """Some rows, and dense tables of both sides that hold every item which both rank in them."""
    gaps, complete = np.flatnonzero(~x.tied_last), np.flatnonzero(x.tied_last)
    for rows, own, start, _ in _listed_items(x[gaps], take_rows(y, gaps)):
        yield gaps[rows], check_rankings(own), check_rankings(start)
    for part in blocks(len(complete), _BATCH / x.n_items):
        rows = complete[part]
        yield rows, check_rankings(x[rows]), check_rankings(take_rows(y, rows))


def classify_entries(x: SparseTable, y: Side) -> Array:
    """`classify_rows`, with the pairs of a top-k list's unlisted items counted, not visited."""
    counts = np.zeros((5, len(x)), np.int64)
    n_ranked = np.broadcast_to(y.n_ranked.astype(np.int64), len(x))
    n_rest, tied_in_rest = n_ranked.copy(), _count_tied_pairs(y) + np.zeros_like(n_ranked)
    for rows, own, start, size in _listed_items(x, y):
        counts[:, rows] = among = classify_rows(check_rankings(own), check_rankings(start))
        tied, strict = among[3] + among[4], among[:3].sum(axis=0)
        # Where y puts the other items, against each listed one; less those that are listed too.
        behind = np.nansum(n_ranked[rows, None] - start - size, axis=1).astype(np.int64) - strict
        ahead = np.nansum(start, axis=1).astype(np.int64) - strict
        level = np.nansum(size - 1, axis=1).astype(np.int64) - 2 * tied
        for kind, count in {0: behind, 1: ahead, 3: level}.items():
            counts[kind, rows] += count * x.tied_last[rows]
        n_rest[rows] -= (~np.isnan(start)).sum(axis=1)
        tied_in_rest[rows] -= tied + level
    counts[2] += (n_rest * (n_rest - 1) // 2 - tied_in_rest) * x.tied_last
    counts[4] += tied_in_rest * x.tied_last
    return counts


def take_rows(side: Side, rows: Array) -> Side:
    return side if len(side) == 1 else side[rows]


def _listed_items(x: SparseTable, y: Side) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Rows of x, their levels, and the start and size of those items' ties in y, or NaN."""
    rows = x.entry_rows * (len(y) > 1)
    if isinstance(y, Rankings):
        is_ranked = y.levels[rows, x.indices] > 0
        start, size = y.spans.start[rows, x.indices], y.spans.size[rows, x.indices]
    else:
        cells, wanted = y.entry_rows * y.n_items + y.indices, rows * y.n_items + x.indices
        order = np.append(np.argsort(cells), -1)
        at = order[np.searchsorted(cells[order[:-1]], wanted)]
        is_listed, lengths = np.append(cells, -1)[at] == wanted, y.lengths[rows]
        is_ranked = is_listed | y.tied_last[rows]
        start = np.where(is_listed, np.append(y.spans[0], 0)[at], lengths)
        size = np.where(is_listed, np.append(y.spans[1], 0)[at], y.n_items - lengths)
    for part, entries in x.by_length(_BATCH):
        places = (np.where(is_ranked[entries], span[entries], np.nan) for span in (start, size))
        yield part, x.levels[entries], next(places), next(places)


def _count_tied_pairs(side: Side) -> Array:
    n_ranked = side.n_ranked.astype(np.int64)
    if isinstance(side, Rankings):
        return n_ranked * (n_ranked - 1) // 2 - count_untied_pairs(side)
    n_rest = n_ranked - side.lengths
    among_listed = np.bincount(side.entry_rows, side.spans[1] - 1, len(side)).astype(np.int64)
    return (among_listed + n_rest * (n_rest - 1)) // 2
