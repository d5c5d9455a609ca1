"""Bootstrap intervals for the positions in a consensus."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.clock import now
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, warn
from permlearn._runtime.threads import count_threads, map_threads
from permlearn.aggregation import METHODS, Comparisons, order_items, tally_votes, warn_unseen
from permlearn.exceptions import ApproximationWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT, check_time_limit, quantise, walk_plateau
from permlearn.rankings import (
    Rankings,
    SparseTable,
    count_rankers,
    observe,
    order_to_ranks,
    pair_matrices,
    t_quantile,
)

#: When time cuts the resamples to fewer than this, their range says too little to report.
FEWEST_RESAMPLES = 10
_SWEEPS = 4
# Fewer voters than this agree on a pair by chance too often, and resampling cannot show it.
_FEWEST_UNITS = 5
# However short the limit, resampling gets this long, which is all that a small problem needs.
_LEAST_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class PositionIntervals:
    """The answer of `position_intervals`. Both ends belong to each interval.

    Attributes
    ----------
    lower : ndarray
        The best plausible position of each item, from 1, in the order of the input's columns.
    upper : ndarray
        The worst plausible position of each item.
    item_names : ndarray
        The names of the columns, or their numbers from 0.
    confidence : float
        The share of the resamples that each interval covers.
    n_resamples : int
        How many resamples were made. It is fewer than were asked for if the time ran out.
    """

    lower: Array
    upper: Array
    item_names: Array
    confidence: float
    n_resamples: int


def position_intervals(
    ranks: Table,
    method: str = "kemeny",
    sample_weight: Any = None,
    *,
    weight_kind: str | None = None,
    groups: Any = None,
    confidence: float = 0.95,
    n_resamples: int = 200,
    time_limit: float | None = 30,
    random_state: Seed = None,
    progress: Callable[[], object] | None = None,
) -> PositionIntervals:
    """How far each item's consensus position would move with another sample of voters.

    These are percentile intervals, one item at a time, from resampling the voters or their groups.
    They are widened for few voters as Student's t would be, and with fewer than five they span all
    the positions. Where a resample has several Kemeny optima, one is drawn at random.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array or frame of shape (rows, n)
        Each row gives the position of each item, with 1 the best and NaN for an unranked item.
    method : str
        The rule that is applied to each resample, as in `consensus`.
    sample_weight : array, optional
        The weight of each row.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    groups : array of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as one person's, or a column for each such relation.
    confidence : float
        The share of the resamples that each interval covers.
    n_resamples : int
        How many samples of voters are drawn.
    time_limit : float or None
        Seconds for the whole call. The Kemeny searches share them, and no resample begins once
        they are used up. A warning says what was cut short.
    random_state : int or generator, optional
        The seed of the resamples.
    progress : callable, optional
        Called after each resample.

    Returns
    -------
    PositionIntervals
        The best and the worst plausible position of each item.

    See Also
    --------
    permlearn.consensus : The ranking that the intervals surround.

    References
    ----------
    .. [1] P. Hall and H. Miller, "Using the bootstrap to quantify the authority of an empirical
       ranking", The Annals of Statistics 37(6B), 2009.

    Examples
    --------
    >>> found = position_intervals([[1, 2, 3], [1, 3, 2]], sample_weight=[51, 49], random_state=0)
    >>> found.lower, found.upper
    (array([1, 2, 2]), array([1, 3, 3]))
    """
    start = now()
    seconds = check_time_limit(time_limit)
    check_choice("method", method, METHODS)
    tail = (1 - check_number("confidence", confidence, 0, 1, strict=True)) / 2
    generators = make_generator(random_state).spawn(check_count("n_resamples", n_resamples))
    observed = observe(ranks, sample_weight, weight_kind=weight_kind, groups=groups).used()
    observed.require_whole_counts()
    observed = observed.merged()
    table = observed.table
    n_units = observed.n_units
    ranked = count_rankers(table, observed.weights)
    # The bootstrap's spread is too small by this much (Hesterberg 2015).
    tail = ndtr(-t_quantile(n_units - 1, tail) * np.sqrt(n_units / max(n_units - 1, 1)))
    n_threads = count_threads(None)

    def resample(number: int) -> tuple[Array, bool] | None:
        if number and now() > start + max(seconds, _LEAST_SECONDS):
            return None
        rng = generators[number]
        drawn = observed.resample(rng)
        share = (start + seconds - now()) * min(1, n_threads / (n_resamples - number))
        answer = _draw_consensus(table, drawn, method, share, rng)
        if progress:
            progress()
        return answer

    answers = filter(None, map_threads(resample, range(n_resamples)))
    positions, proved = zip(*answers, strict=True)
    lower = np.quantile(positions, tail, axis=0, method="lower").astype(np.int64)
    upper = np.quantile(positions, 1 - tail, axis=0, method="higher").astype(np.int64)
    is_open = (ranked == 0) | (len(proved) < min(n_resamples, FEWEST_RESAMPLES))
    is_open |= round(n_units) < _FEWEST_UNITS
    lower[is_open] = 1
    upper[is_open] = table.n_items
    _warn_cut_short(len(proved), proved.count(False), n_resamples, method)
    warn_unseen(ranked, table.item_names)
    return PositionIntervals(lower, upper, table.item_names, confidence, len(proved))


def _draw_consensus(
    table: Rankings | SparseTable,
    weights: Array,
    method: str,
    seconds: float,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    """The ranks of one of a rule's equally good answers, and whether the rule was exact."""
    deadline = now() + seconds
    tally = tally_votes(table, weights, method, pairs=False)
    pairs = None if tally.total("wins") is None else Comparisons(tally)
    # Random names break equal scores fairly; the real ones would always favour one item.
    names = rng.permutation(table.n_items)
    outcome = order_items(tally, pairs, names, method, deadline, (table, weights))
    order = outcome.order.astype(np.int32)
    if method == "kemeny" and pairs:  # The solver would always pick the same of several optima.
        steps = quantise(pair_matrices(pairs.margins, len(order)))
        walk_plateau(steps, order, rng.random((_SWEEPS, len(order))))
    is_exact = outcome.scores.converged if outcome.scores else not outcome.gap
    return order_to_ranks(order).astype(np.int32), is_exact


def _warn_cut_short(n_made: int, n_inexact: int, n_resamples: int, method: str) -> None:
    faults = []
    if n_made < n_resamples:
        effect = "are rough" if n_made >= FEWEST_RESAMPLES else "are left at every position"
        faults.append(
            f"The time limit allowed only {n_made} of {n_resamples} resamples, so the intervals "
            f"{effect}."
        )
    if n_inexact:
        fault = "were not proved optimal" if method == "kemeny" else "did not converge"
        faults.append(f"{n_inexact} of {n_made} resampled consensus rankings {fault}.")
    if faults:
        other = "." if method == "borda" else ", or use " + option("method", "borda") + "."
        category = NotOptimalWarning if method == "kemeny" else ApproximationWarning
        warn(" ".join(faults), category, RAISE_TIME_LIMIT + other)
