"""Rankings as games between two items, in the order in which the filter takes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn.rankings import SparseTable

# In a long row, an item meets at most twice this many others. It meets fewer if the rows would
# otherwise give more than so many games.
_MOST_REACH = 16
_MOST_GAMES = 2**21
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Games(NamedTuple):
    """Each field has a row for each game."""

    times: Array
    items: Array  #: the first side and the second
    results: Array  #: the weight of the first side's wins, of the draws, and of its losses
    counts: Array  #: how many comparisons it is for each side; a race is one in all
    controls: Array  #: the first side's advantages
    margins: Array  #: by how much the winner won, or NaN

    @staticmethod
    def fixtures(times: Array, items: Array, controls: Array) -> "Games":
        """Games that are yet to be played."""
        zeros = np.zeros(len(times))
        results = np.zeros((len(times), 3))
        return Games(times, items.astype(np.int64), results, zeros, controls, zeros + np.nan)

    def take(self, rows: slice | Array) -> "Games":
        return Games(*(field[rows] for field in self))

    def turn(self, is_turned: Array) -> "Games":
        """Exchange the sides of some games."""
        mask = is_turned[:, None]
        return self._replace(
            items=np.where(mask, self.items[:, ::-1], self.items),
            results=np.where(mask, self.results[:, ::-1], self.results),
            controls=np.where(mask, -self.controls, self.controls),
        )

    def pack(self) -> Array:
        """The fields side by side, to be stored."""
        return np.column_stack(self)

    @staticmethod
    def unpack(packed: Array) -> "Games":
        items = packed[:, 1:3].astype(np.int64)
        fields = packed[:, 0], items, packed[:, 3:6], packed[:, 6], packed[:, 7:-1], packed[:, -1]
        return Games(*map(np.ascontiguousarray, fields))


class Rows(NamedTuple):
    """Rankings that list every item that they rank, with what else is known of each."""

    table: SparseTable
    times: Array
    weights: Array
    counts: Array  #: how many comparisons each row is
    controls: Array  #: a row for each entry
    margins: Array  #: the winner's, or NaN


def break_into_games(
    rows: Rows, hashes: Array, *, are_lists: bool, has_draws: bool, all_pairs: bool = False
) -> tuple[Games, Array]:
    """The pairs of each row as games, and the row of each game.

    The pairs of a longer row share its weight, as in `pair_shares`. A tie has no weight if it only
    ends a list, or if draws say nothing.
    """
    table = rows.table
    reach = int(np.clip(_MOST_GAMES // len(table.indices), 2, _MOST_REACH))
    if all_pairs:
        reach = table.n_items
        n_pairs = int(table.lengths @ table.lengths) // 2
        check_array_size((n_pairs,), "A list of pairs", "Use fewer rows at a time.", 200)
    origins, entries, n_partners = _choose_pairs(table, rows.times, hashes, reach)
    levels = table.levels[entries]
    endings = 1 + np.sign(levels[:, 0] - levels[:, 1])
    lengths = table.lengths[origins]
    weights = rows.weights[origins] * 3 * (lengths - 1) / ((lengths + 1) * n_partners)
    if not has_draws:
        weights[endings == 1] = 0
    elif are_lists:
        weights[(endings == 1) & (lengths > 2) & (levels[:, 0] == table.n_levels[origins])] = 0
    games = Games(
        times=rows.times[origins],
        items=table.indices[entries].astype(np.int64),
        results=weights[:, None] * (endings[:, None] == np.arange(3)),
        counts=rows.counts[origins] / n_partners,
        controls=rows.controls[entries[:, 0]] - rows.controls[entries[:, 1]],
        margins=np.where(endings == 1, np.nan, rows.margins[origins]),
    )
    return games, origins


def merge_games(games: Games, hashes: Array) -> Games:
    """Sort by time, and add up the games of a period that differ only in their results.

    Within a period the order follows the names' hashes, so that the order of the rows is of no
    account, and a weight of 2 is the same as two rows.
    """
    games = games.take(games.counts > 0)
    pairs = hashes[games.items[:, 0]] * _ODD_MULTIPLIER ^ hashes[games.items[:, 1]]
    keys = [*games.controls.T, pairs, games.times]
    if (has_margin := ~np.isnan(games.margins)).any():
        keys = [np.nan_to_num(games.margins), has_margin * (1 + (games.results[:, 0] > 0)), *keys]
    order = np.lexsort(keys)
    is_new = np.zeros(len(order), bool)
    is_new[:1] = True
    for key in (*keys, *games.items.T):
        is_new[1:] |= key[order[1:]] != key[order[:-1]]
    starts = np.flatnonzero(is_new)
    return games.take(order[starts])._replace(
        results=np.add.reduceat(games.results[order], starts),
        counts=np.add.reduceat(games.counts[order], starts),
    )


def _choose_pairs(
    table: SparseTable, times: Array, hashes: Array, reach: int
) -> tuple[Array, Array, Array]:
    """For each pair: its row, its two entries, and how many pairs each entry of that row is in."""
    origins, entries, n_partners = [], [], []
    for rows, cells in table.by_length():
        length = cells.shape[1]
        if length < 2:
            continue
        if length <= 2 * reach + 1:
            places = np.transpose(np.triu_indices(length, 1))
        else:
            # Seat the items round a table, anew in each period, and pair each with its neighbours.
            salts = pd.util.hash_array(times[rows])[:, None]
            seats = ((hashes[table.indices[cells]] ^ salts) * _ODD_MULTIPLIER).argsort(axis=1)
            cells = np.take_along_axis(cells, seats, axis=1)
            own, steps = np.divmod(np.arange(length * reach), reach)
            places = np.column_stack([own, (own + steps + 1) % length])
        origins.append(rows.repeat(len(places)))
        entries.append(cells[:, places].reshape(-1, 2))
        n_partners.append(np.full(len(origins[-1]), 2 * len(places) / length))
    pairs = np.concatenate(entries)
    is_reversed = hashes[table.indices[pairs[:, 0]]] > hashes[table.indices[pairs[:, 1]]]
    pairs[is_reversed] = pairs[is_reversed, ::-1]
    return np.concatenate(origins), pairs, np.concatenate(n_partners)
