"""The sums over voters that the consensus rules need. Tallies of parts add up to the whole."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit_if_long
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.threads import blocks
from permlearn.exceptions import InputError
from permlearn.ordering import check_orderable, net_margin
from permlearn.rankings import Rankings, SparseTable, check_rankings, listed_pairs, pairwise_counts

Votes = Rankings | SparseTable


class Sums(NamedTuple):
    """Weighted sums over some rows. The last three are None where they were not counted."""

    voters: float
    complete: float  #: the weight of the rows that rank every item
    lists: float  #: the weight of the top-k lists that `wins` and `met` hold in short
    listed: Array  #: for each item, the weight of those lists that name it
    above: Array  #: its expected places above the middle position; only ``above - below`` counts
    below: Array
    ranked: Array  #: the weight of the rows that rank it
    positions: Array  #: its mid-ranks in those rows
    firsts: Array  #: its first places, of which a tie gives a share
    wins: Any  #: dense or sparse; item i is ahead of item j in ``wins[i, j] + listed[i]``
    met: Any  #: both are ranked in ``met[i, j] + lists``; may leave out ties that no rule needs
    places: Any  #: for the footrule, the weight with which each item holds each position

    def plus(self, other: "Sums") -> "Sums":
        pairs: Iterable[tuple[Any, Any]] = zip(self, other, strict=True)
        return Sums._make(None if a is None or b is None else a + b for a, b in pairs)


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums for each band of weights of like size.

    Kept apart, two heavy rows that oppose each other cancel before they can swamp the light ones.
    """

    bands: dict[int, Sums]

    def __add__(self, other: "Tally") -> "Tally":
        bands = dict(self.bands)
        for band, sums in other.bands.items():
            bands[band] = bands[band].plus(sums) if band in bands else sums
        return Tally(bands)

    def total(self, name: str) -> Any:
        parts = [getattr(sums, name) for sums in self.bands.values()]
        return None if any(part is None for part in parts) else reduce(lambda a, b: a + b, parts)

    def net(self, sides: Callable[[Sums], tuple[Array, Array]]) -> Array:
        """The difference between two sums, taken band by band from the heaviest."""
        parts = (net_margin(*sides(self.bands[band])) for band in sorted(self.bands, reverse=True))
        return reduce(lambda total, part: net_margin(total, -part), parts)


def tally_votes(table: Votes, weights: Array, method: str, *, pairs: bool = True) -> Tally:
    """Sum what a method needs. Without ``pairs``, rules that need no pairwise counts get none."""
    if weights.max() > 1e280 / len(weights) / table.n_items**2:
        raise InputError("The weights are too large to add up.", "Divide them by a constant.")
    if method in ("borda", "rrf", "rra"):
        lengths = table.lengths if isinstance(table, SparseTable) else None
        n_pairs = np.inf if lengths is None else lengths @ (lengths - 1)
        pairs &= min(n_pairs, table.n_items**2) <= MAX_PAIRWISE_ITEMS**2
    pairs |= method not in ("borda", "lehmer", "footrule", "rrf", "rra")
    bands = (np.frexp(weights)[1] + 7) // 24  # Band 0 runs from 1/256 to 65,536.
    used = bands[weights > 0]
    if used.min() == used.max():
        return Tally({int(used[0]): _add_up(table, weights, method, pairs)})
    members = {int(band): (bands == band) & (weights > 0) for band in np.unique(used)}
    return Tally(
        {band: _add_up(table[rows], weights[rows], method, pairs) for band, rows in members.items()}
    )


def _add_up(table: Votes, weights: Array, method: str, pairs: bool) -> Sums:
    complete = float(weights @ ~table.gapped)
    lists = 0.0
    listed = np.zeros(table.n_items)
    wins = None
    met = None
    if pairs and isinstance(table, SparseTable) and method != "kemeny":
        lists, listed, wins, met = _count_sparse_pairs(table, weights)
    elif pairs:
        wins = pairwise_counts(table, weights)
        needs_ties = method in ("hodge", "rank_centrality") or not complete
        met = _count_meetings(table, weights) if needs_ties and table.tied.any() else wins + wins.T
    places = _count_places(table, weights) if method == "footrule" else None
    by_item = _sum_by_item(table, weights)
    return Sums._make([float(weights.sum()), complete, lists, listed, *by_item, wins, met, places])


def _count_sparse_pairs(table: SparseTable, weights: Array) -> tuple[float, Array, Any, Any]:
    """A top-k list puts each item that it names ahead of all items, less those that it names."""
    is_list = table.tied_last
    if not is_list.any():
        return 0.0, np.zeros(table.n_items), *listed_pairs(table, weights)
    lists = table[is_list]
    weight = weights[is_list]
    wins, met = listed_pairs(table[~is_list], weights[~is_list])
    among, together = listed_pairs(lists, weight)
    listed = np.bincount(lists.indices, weight[lists.entry_rows], table.n_items)
    return float(weight.sum()), listed, wins + among - together, met


def _count_meetings(table: Votes, weights: Array) -> Array:
    if isinstance(table, SparseTable):
        lists, _, _, met = _count_sparse_pairs(table, weights)
        return met.toarray() + lists
    met = np.zeros((table.n_items, table.n_items))
    for rows in blocks(len(table), max(256, 2**18 / table.n_items)):
        is_ranked = (table.levels[rows] > 0).astype(np.float64)
        met += is_ranked.T @ (is_ranked * weights[rows, None])
    return met


def _count_places(table: Votes, weights: Array) -> Array:
    """A position between two whole ones is split between them, which keeps its distances."""
    n_items = table.n_items
    check_orderable(n_items)
    places = np.zeros(n_items**2 + 1)
    for rows in blocks(len(table), max(n_items, 2**18 / n_items)):
        part = check_rankings(table[rows])
        row, item = np.nonzero(part.levels)
        middle = part.spans.start[row, item] + (part.spans.size[row, item] + 1) / 2
        share, place = np.modf(middle * (n_items + 1) / (part.n_ranked[row] + 1) - 1)
        cells = item * n_items + place.astype(np.int64)
        weight = weights[rows][row]
        places += np.bincount(cells, weight * (1 - share), len(places))
        places += np.bincount(cells + 1, weight * share, len(places))
    return places[:-1].reshape(n_items, n_items)


def _sum_by_item(table: Votes, weights: Array) -> Array:
    """The five sums from ``above`` to ``firsts``."""
    n_items = table.n_items
    n_ranked = table.n_ranked.astype(np.int64)
    sums = np.zeros((n_items, 5))
    if isinstance(table, SparseTable):
        _add_entries(table.indptr, table.indices, *table.spans, n_ranked, weights, sums)
        return sums.T
    for rows in blocks(len(table), 2**18 / n_items):
        _, start, size = table[rows].spans
        indptr = np.arange(len(start) + 1) * n_items
        items = np.tile(np.arange(n_items, dtype=np.int32), len(start))
        part = np.zeros_like(sums)  # Adding up block by block loses fewer digits.
        _add_entries(
            indptr, items, start.ravel(), size.ravel(), n_ranked[rows], weights[rows], part
        )
        sums += part
    return sums.T


@jit_if_long(lambda indptr, items, *_: 5 * len(items))
def _add_entries(
    indptr: Array,
    items: Array,
    start: Array,
    size: Array,
    n_ranked: Array,
    weights: Array,
    sums: Array,
) -> None:
    """What a list gives its unlisted items goes to every item, and is taken off the listed ones."""
    n_items = len(sums)
    lists = list_positions = blank_firsts = 0.0
    for row in range(len(weights)):
        weight = weights[row]
        k = n_ranked[row]
        length = indptr[row + 1] - indptr[row]
        stretch = (n_items + 1) / (k + 1) / 2
        is_list = k > length
        last = (length + 1 + k) / 2 if is_list else 0.0
        lists += weight * is_list
        list_positions += weight * last
        blank_firsts += weight / n_items * (is_list and length == 0)
        for entry in range(indptr[row], indptr[row + 1]):
            if start[entry] < k:
                item = items[entry]
                ahead = k - 2 * start[entry] - size[entry]
                sums[item, 0] += weight * (max(ahead, 0) + length * is_list) * stretch
                sums[item, 1] += weight * max(-ahead, 0) * stretch
                sums[item, 2] += weight * (not is_list)
                sums[item, 3] += weight * (start[entry] + (size[entry] + 1) / 2 - last)
                sums[item, 4] += weight / size[entry] if start[entry] == 0 else 0.0
    for item in range(n_items):
        sums[item, 1] += list_positions - lists * (n_items + 1) / 2
        sums[item, 2] += lists
        sums[item, 3] += list_positions
        sums[item, 4] += blank_firsts
