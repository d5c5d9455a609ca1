"""The sums over voters that the consensus rules need. Tallies of parts add up to the whole."""

from dataclasses import dataclass

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.threads import blocks
from permlearn.rankings import Rankings, pairwise_counts


@dataclass(frozen=True, eq=False)
class Tally:
    voters: float
    borda: Array  #: for each item, the total of its expected places ahead of the middle position
    ranked: Array  #: for each item, the weight of the rows that rank it
    wins: Array  #: the pairwise counts; empty for Borda on more items than they can hold
    met: Array  #: the weight of the rows that rank both items; empty unless the rule needs it

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(value + getattr(other, name) for name, value in vars(self).items()))


def tally_votes(table: Rankings, weights: Array, method: str) -> Tally:
    n_items, nothing = table.n_items, np.zeros((0, 0))
    skip_pairs = method == "borda" and n_items > MAX_PAIRWISE_ITEMS
    wins = nothing if skip_pairs else pairwise_counts(table, weights)
    met = np.zeros_like(wins) if method in ("hodge", "rank_centrality") else nothing
    borda, ranked = np.zeros(n_items), np.zeros(n_items)
    for rows in blocks(len(table), 2**18 / n_items):
        is_ranked = (table.levels[rows] > 0).astype(np.float64)
        borda += weights[rows] @ table[rows].centred() * (n_items + 1) / 2
        ranked += weights[rows] @ is_ranked
        if met.size:
            met += is_ranked.T @ (is_ranked * weights[rows, None])
    np.fill_diagonal(met, 0)
    return Tally(float(weights.sum()), borda, ranked, wins, met)
