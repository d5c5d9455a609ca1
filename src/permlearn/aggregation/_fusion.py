"""The rules that merge lists by where each names an item: search runs, or lists of genes."""

import numpy as np
from scipy.special import betainc, digamma

from permlearn._runtime.arrays import Array
from permlearn.aggregation._scores import Scores
from permlearn.aggregation._tally import Votes
from permlearn.rankings import check_sparse

#: What reciprocal rank fusion adds to each position, so that no one list decides.
DAMPING = 60


def reciprocal_rank_scores(votes: Votes, weights: Array) -> Scores:
    """The sum of ``1 / (60 + position)`` over the lists that name an item."""
    table = check_sparse(votes)  # The items that tie for last place have no entries.
    start, size = table.spans
    # A tie shares the terms of its positions, whose sum is a difference of harmonic numbers.
    shared = (digamma(DAMPING + 1.0 + start + size) - digamma(DAMPING + 1.0 + start)) / size
    terms = np.where(size > 1, shared, 1 / (DAMPING + 1.0 + start))
    return Scores(np.bincount(table.indices, weights[table.entry_rows] * terms, table.n_items))


def robust_rank_scores(votes: Votes, weights: Array) -> Scores:
    """How unlikely an item's positions would be in random lists, as minus a logarithm to base 10.

    In n random lists, the k-th best of an item's relative positions has a beta distribution. The
    least of those n probabilities, times n, bounds the p-value.
    """
    table = check_sparse(votes)
    rows = table.entry_rows
    start, size = table.spans
    relative = (start + size) / table.n_ranked[rows]  # A tie takes its last position.
    # A top-k list ranks every item, and gives those that it leaves out the relative position 1.
    n_lists = np.bincount(table.indices, (weights * ~table.tied_last)[rows], table.n_items)
    n_lists = (n_lists + weights @ table.tied_last).clip(1)

    # For each entry, how many lists put its item at least as high.
    order = np.lexsort((relative, table.indices))
    items = table.indices[order]
    running = np.append(0, weights[rows[order]].cumsum())
    n_above = running[1:] - running[np.searchsorted(items, items)]
    chances = betainc(n_above.clip(1e-9), (n_lists[items] - n_above).clip(0) + 1, relative[order])
    least = np.ones(table.n_items)
    np.minimum.at(least, items, chances)
    bounds = (least * n_lists).clip(1e-300)
    return Scores(-np.log10(bounds), pvalues=bounds.clip(max=1))
