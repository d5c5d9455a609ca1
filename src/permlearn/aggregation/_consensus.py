"""The consensus of a set of rankings."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.clock import now
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, warn
from permlearn.aggregation import _caveats
from permlearn.aggregation._comparisons import Comparisons
from permlearn.aggregation._rules import METHODS, Outcome, order_items
from permlearn.aggregation._scores import copeland_scores
from permlearn.aggregation._tally import Tally, Votes, tally_votes
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.ordering import all_optimal_orders, check_time_limit, crossed_boundaries
from permlearn.rankings import (
    RankingData,
    check_positions,
    check_sparse,
    observe,
    order_to_ranks,
    pair_matrices,
    warn_separate_groups,
)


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
        What the rule sorts by, where larger is better. None for ``kemeny``, ``lehmer`` and
        ``footrule``.
    cyclic_share : float or None
        For ``hodge``: the share of the pairwise margins that runs in circles, from 0 to 1.
    optima : ndarray or None
        With ``all_optima``: the ranks of every optimal ranking, a row each.
    unique : bool or None
        Whether the rule has no other answer: no other ranking costs as little, or no two scores
        are equal. None if that was not settled, as after a search that ran out of time.
    swappable : list of lists
        Where ``unique`` is False, runs of neighbouring items that an equally good ranking orders
        differently. A Kemeny consensus may have more such runs than are found.
    first_choice_shares : ndarray
        The share of the voters who put each item first. A tie for first place is shared out.
    mean_positions : ndarray
        Each item's mean position in the rows that rank it, with mid-ranks for ties; NaN if none do.
    condorcet_winner : item or None
        The item that beats every other head to head, if one does.
    max_kemeny_distance : int or None
        No Kemeny consensus differs from this ranking on more pairs of items. This is None for the
        other rules on top-k lists of many items.
    pvalues : ndarray or None
        For ``rra``: a bound on the chance that random lists would put each item so high. It does
        not allow for the number of items.

    Notes
    -----
    On long rankings of more than 5,000 items, ``borda``, ``rrf`` and ``rra`` count no pairs. Then
    ``lower_bound`` is 0, and ``condorcet_winner`` and ``max_kemeny_distance`` are None.
    """

    ranks: Array
    item_names: Array
    cost: float
    lower_bound: float
    optimal: bool
    scores: Array | None
    cyclic_share: float | None
    optima: Array | None
    unique: bool | None
    swappable: list[list[Hashable]]
    first_choice_shares: Array
    mean_positions: Array
    condorcet_winner: Hashable | None
    max_kemeny_distance: int | None
    pvalues: Array | None = None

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
    top-k lists. Items with equal scores are ordered by Borda score and then by name. An item
    that no row ranks comes last.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (rows, n)
        Each row gives the position of each item, with 1 the best and NaN for an unranked item.
    method : str
        ``"kemeny"``: the fewest disagreements, with a proof or a bound. ``"borda"``: mean position.
        ``"copeland"``: majority wins. ``"lehmer"``: the median Lehmer code, which depends on the
        column order. ``"hodge"``: least squares on the margins. ``"rank_centrality"``: the
        stationary distribution of the comparison chain. ``"footrule"``: the least total distance
        between each item's position and those that the voters gave it. ``"rrf"``: reciprocal rank
        fusion, the sum of ``1 / (60 + position)`` over the rows that list an item. ``"rra"``:
        robust rank aggregation, by how unlikely an item's positions would be in random lists.
    sample_weight : array, optional
        How many voters each row stands for.
    time_limit : float or None
        Seconds for the whole call. The votes are always counted; if the time then runs out in the
        Kemeny search, a warning gives the remaining gap.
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
    .. [5] C. Dwork, R. Kumar, M. Naor and D. Sivakumar, "Rank aggregation methods for the Web",
       WWW, 2001.
    .. [6] Y. Jiao, A. Korba and E. Sibony, "Controlling the distance to a Kemeny consensus without
       computing it", ICML, 2016. ``max_kemeny_distance`` is never above their bound.
    .. [7] G. V. Cormack, C. L. A. Clarke and S. Büttcher, "Reciprocal rank fusion outperforms
       Condorcet and individual rank learning methods", SIGIR, 2009.
    .. [8] R. Kolde, S. Laur, P. Adler and J. Vilo, "Robust rank aggregation for gene list
       integration and meta-analysis", Bioinformatics 28(4), 2012.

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
        raise InputError(needs + f", not {method!r}.")
    deadline = now() + check_time_limit(time_limit)
    # Only entries remember that a top-k list left out a single item.
    check = partial(check_positions, check=check_sparse) if method in ("rrf", "rra") else None
    # The order is the same for either kind of weights, and the cost is in their own unit.
    observed = observe(
        ranks, sample_weight, weight_kind="count", groups=False, time=False, check=check
    ).used()
    if method == "rra":
        _check_independent(ranks, observed.weights, has_own_weights=sample_weight is not None)
    table = observed.table
    weights = observed.weights
    tally = tally_votes(table, weights, method)
    optima = None
    if all_optima:
        optima = all_optimal_orders(pair_matrices(Comparisons(tally).margins, table.n_items))
    result = apply_rule(tally, table.item_names, method, deadline - now(), (table, weights))
    if optima is None:
        return result
    runs = _runs(result.item_names[optima[0]], crossed_boundaries(optima[0].argsort()[optima]))
    swappable = [sorted(run, key=result.order.index) for run in runs]
    return replace(result, optima=order_to_ranks(optima), unique=not runs, swappable=swappable)


def _check_independent(ranks: Table, weights: Array, has_own_weights: bool) -> None:
    """The p-values of robust rank aggregation count independent lists."""
    data = ranks if isinstance(ranks, RankingData) else None
    is_survey = data is not None and not has_own_weights and data.weight_kind == "survey"
    if (weights % 1).any() or (is_survey and (weights != 1).any()):
        raise InputError(
            option("method", "rra") + " counts lists, and these weights are no counts.",
            "Use " + option("method", "rrf") + ", which takes any weights.",
        )
    if data is not None and data.groups is not None:
        warn(
            "The rows are related, so the p-values are too small. Use only their order.",
            DataWarning,
        )


def apply_rule(
    tally: Tally,
    names: Array,
    method: str,
    seconds: float,
    votes: tuple[Votes, Array] | None = None,
) -> ConsensusResult:
    """Order the items, assess that order, and warn of what it leaves open.

    The votes are needed by the rules of `NEED_VOTES`, and for the cost if the tally holds no pairs.
    """
    deadline = now() + seconds
    pairs = None if tally.total("wins") is None else Comparisons(tally)
    outcome = order_items(tally, pairs, names, method, deadline, votes)
    _warn_of_votes(tally, pairs, outcome, names, method)
    ranks = order_to_ranks(outcome.order)
    scores = outcome.scores
    unique, crossed = outcome.rivals()
    winner = radius = None
    if pairs:
        cost = pairs.cost(ranks)
        gap = pairs.loss(ranks) if outcome.gap is None else outcome.gap
        radius = 0 if method == "kemeny" and unique else pairs.kemeny_radius(ranks)
        # Against an item that nobody ranks, every item has half a win.
        most = len(names) - 1 - np.count_nonzero(tally.total("ranked") == 0) / 2
        winner = next(iter(names[copeland_scores(pairs).values == most].tolist()), None)
    else:
        cost = gap = _count_disagreements(votes, ranks)
    if outcome.gap:
        _caveats.warn_unproved(cost, gap, is_out_of_time=now() >= deadline or gap > 1e-8 * cost)
    firsts, ranked = tally.total("firsts"), tally.total("ranked")
    return ConsensusResult(
        ranks=ranks,
        item_names=names,
        cost=cost,
        lower_bound=max(cost - gap, 0.0),
        optimal=gap == 0,
        scores=scores.values if scores else None,
        cyclic_share=scores.cyclic_share if scores else None,
        optima=None,
        unique=unique,
        swappable=_runs(names[outcome.order], crossed),
        first_choice_shares=firsts / (firsts.sum() or 1),
        mean_positions=tally.total("positions") / np.where(ranked > 0, ranked, np.nan),
        condorcet_winner=winner,
        max_kemeny_distance=radius,
        pvalues=scores.pvalues if scores else None,
    )


def _warn_of_votes(
    tally: Tally, pairs: Comparisons | None, outcome: Outcome, names: Array, method: str
) -> None:
    ranked = tally.total("ranked")
    is_split = False
    _caveats.warn_unseen(ranked, names)
    if pairs and not tally.total("complete"):
        has_scales = outcome.scores and outcome.scores.label is not None
        category = ApproximationWarning if has_scales else DataWarning
        seen = ranked > 0
        is_split = warn_separate_groups(pairs.groups()[seen], names[seen], category)
    if method == "borda":
        _caveats.warn_uneven(ranked, names)
    if outcome.scores:
        _caveats.warn_loose_scores(outcome.scores, names, method, is_split=is_split)


def _count_disagreements(votes: tuple[Votes, Array] | None, ranks: Array) -> float:
    from permlearn.metrics import kendall_distance  # This loads scikit-learn.

    if votes is None:
        raise InputError(
            "The rankings are too long to count their pairs.", "Use permlearn.consensus."
        )
    return float(votes[1] @ kendall_distance(votes[0], ranks))


def _runs(items: Array, crossed: Array) -> list[list[Hashable]]:
    """The runs of items that are joined across their boundaries."""
    edges = np.flatnonzero(np.diff(crossed, prepend=False, append=False)).reshape(-1, 2)
    return [items[start : stop + 1].tolist() for start, stop in edges.tolist()]
