"""The consensus of a set of rankings."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, listing, warn
from permlearn.aggregation import _rules
from permlearn.aggregation._tally import Tally, tally_votes
from permlearn.exceptions import ApproximationWarning, DataWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT, all_optimal_orders, check_time_limit, order_matrix
from permlearn.rankings import (
    Rankings,
    by_name,
    check_rankings,
    check_weights,
    classify_rows,
    order_to_ranks,
    outside_largest,
)

METHODS = ("kemeny", "borda", "copeland", "lehmer", "hodge", "rank_centrality")


@dataclass(frozen=True, eq=False)
class ConsensusResult:
    """The answer of `consensus`.

    Attributes
    ----------
    ranks : ndarray
        The position of each item, from 1, in the order of the input's columns.
    item_names : ndarray
        The names of those columns, or their numbers from 0.
    cost : float
        The pairs on which a voter disagrees with the consensus, summed over the voters.
    lower_bound : float
        No ranking costs less.
    optimal : bool
        Whether the cost is proved to be the least possible.
    scores : ndarray or None
        What ``borda``, ``copeland``, ``hodge`` and ``rank_centrality`` sort by; larger is better.
    cyclic_share : float or None
        For ``hodge``: the share of the pairwise margins that runs in circles, from 0 to 1.
    optima : ndarray or None
        With ``all_optima``: the ranks of every optimal ranking, a row each.
    """

    ranks: Array
    item_names: Array
    cost: float
    lower_bound: float
    optimal: bool
    scores: Array | None = None
    cyclic_share: float | None = None
    optima: Array | None = None

    @property
    def order(self) -> list[Hashable]:
        """The items, best first."""
        return self.item_names[np.argsort(self.ranks)].tolist()


def consensus(
    ranks: Table,
    method: str = "kemeny",
    sample_weight: Any = None,
    time_limit: float | None = 30,
    *,
    all_optima: bool = False,
) -> ConsensusResult:
    """The full ranking that best stands for all the rows.

    A tied pair, or one with an unranked item, costs nothing either way; apply `unranked_last` to
    top-k lists. Items with equal scores are ordered by Borda score and then by name.

    Parameters
    ----------
    ranks : array or frame of shape (rows, n)
        Each row gives the position of each item, with 1 the best and NaN for an unranked item.
    method : str
        ``"kemeny"``: the fewest disagreements, with a proof or a bound. ``"borda"``: mean position.
        ``"copeland"``: majority wins. ``"lehmer"``: the median Lehmer code, which depends on the
        column order. ``"hodge"``: least squares on the margins. ``"rank_centrality"``: the
        stationary distribution of the comparison chain.
    sample_weight : array, optional
        How many voters each row stands for.
    time_limit : float or None
        Seconds for the Kemeny search. If it runs out, a warning gives the remaining gap.
    all_optima : bool
        Whether to list every Kemeny optimum. This takes any number of items, as long as strict
        majorities split them into groups of at most 22.

    Returns
    -------
    ConsensusResult
        The ranking, its cost in disagreements, and a bound on the cost of every ranking.

    See Also
    --------
    permlearn.stats.position_intervals : How far each position would move with other voters.
    permlearn.ordering.solve_ordering : The Kemeny search, for a matrix of your own.

    References
    ----------
    .. [1] J. G. Kemeny, "Mathematics without numbers", Daedalus 88(4), 1959.
    .. [2] P. Li, A. Mazumdar and O. Milenkovic, "Efficient rank aggregation via Lehmer codes",
       AISTATS, 2017.
    .. [3] X. Jiang, L.-H. Lim, Y. Yao and Y. Ye, "Statistical ranking and combinatorial Hodge
       theory", Mathematical Programming 127, 2011.
    .. [4] S. Negahban, S. Oh and D. Shah, "Rank Centrality: ranking from pairwise comparisons",
       Operations Research 65(1), 2017.

    Examples
    --------
    >>> from permlearn import from_orders
    >>> result = consensus(from_orders([["a", "b", "c"], ["b", "c", "a"]]), sample_weight=[3, 2])
    >>> result.order, result.cost, result.optimal
    (['a', 'b', 'c'], 4.0, True)
    """
    check_choice("method", method, METHODS)
    if all_optima and method != "kemeny":
        needs = option("all_optima", text="all_optima") + " needs " + option("method", "kemeny")
        raise ValueError(needs + f", not {method!r}.")
    seconds = check_time_limit(time_limit)
    table = check_rankings(ranks, directed=True)
    weights = check_weights(sample_weight, len(table))
    tally = tally_votes(table, weights, method)
    optima = order_to_ranks(all_optimal_orders(tally.wins - tally.wins.T)) if all_optima else None
    result = apply_rule(tally, table.item_names, method, seconds, (table, weights))
    return replace(result, optima=optima)


def apply_rule(
    tally: Tally,
    names: Array,
    method: str,
    seconds: float,
    votes: tuple[Rankings, Array] | None = None,
    *,
    quiet: bool = False,
) -> ConsensusResult:
    """Apply a rule to a tally. Only ``lehmer``, and Borda on very many items, need the votes."""
    notes: list[tuple[str, type[Warning]]] = []
    if unseen := names[tally.ranked == 0].tolist():
        notes.append(
            (f"No row ranks {listing(unseen)}, so their places mean nothing.", DataWarning)
        )
    columns = by_name(names)  # Solved in this order, so that the answer ignores the columns' own.
    scores = cyclic_share = gap = None
    if method == "kemeny":
        wins = tally.wins[np.ix_(columns, columns)]
        order, gap = order_matrix(wins - wins.T, seconds)
        ranks = order_to_ranks(columns[order])
    elif method == "lehmer" and votes:
        ranks = _rules.lehmer_median(*votes)
    else:
        scores, cyclic_share, label = _score(tally, method)
        keys = [_round_off(-values)[columns] for values in (tally.borda, scores)]
        ranks = order_to_ranks(columns[np.lexsort(keys)])
        if label.any():
            message = (
                f"Comparisons do not link {listing(outside_largest(label, names))} with the other "
                f"items in both directions, so their {method} scores are not on one firm scale."
            )
            notes.append((message, ApproximationWarning))
    if votes and not tally.wins.size:
        cost = float(votes[1] @ classify_rows(votes[0], check_rankings(ranks[None]))[1])
    else:
        cost = float(tally.wins[ranks[:, None] > ranks].sum())
    if gap is None:  # The minority on each pair is lost by any ranking.
        minorities = float(np.minimum(tally.wins, tally.wins.T).sum() / 2)
        gap = cost - minorities if cost - minorities > 1e-12 * cost else 0.0
    elif gap:
        message = (
            f"The consensus was not proved optimal within the time limit: it costs {cost:,.10g}, "
            f"and the optimum is at least {cost - gap:,.10g}. "
        )
        notes.append((message + RAISE_TIME_LIMIT + " to go on.", NotOptimalWarning))
    for note in [] if quiet else notes:
        warn(*note)
    return ConsensusResult(ranks, names, cost, cost - gap, gap == 0, scores, cyclic_share)


def _score(tally: Tally, method: str) -> tuple[Array, float | None, Array]:
    """The scores, the cyclic share, and a label for each group of items on a common scale."""
    if method == "hodge":
        return *_rules.hodge_scores(tally), _rules.label_components(tally.met, "weak")
    if method == "rank_centrality":
        scores, label = _rules.centrality_scores(tally)
        return scores, None, label
    rule = _rules.borda_scores if method == "borda" else _rules.copeland_scores
    return rule(tally), None, np.zeros(1)


def _round_off(values: Array) -> Array:
    """Round away the noise of summation, so that equal scores compare as equal."""
    return np.round(values / max(np.abs(values).max(), 1e-3), 12)
