"""Bootstrap intervals for the positions in a consensus."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, listing, warn
from permlearn._runtime.threads import count_threads, map_threads
from permlearn.aggregation import METHODS, apply_rule, tally_votes
from permlearn.exceptions import DataWarning, NotOptimalWarning
from permlearn.ordering import RAISE_TIME_LIMIT, check_time_limit, quantise, walk_plateau
from permlearn.rankings import (
    check_rankings,
    check_voters,
    check_weights,
    merge_rows,
    order_to_ranks,
)

_SWEEPS = 4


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
    """

    lower: Array
    upper: Array
    item_names: Array
    confidence: float


def position_intervals(
    ranks: Table,
    method: str = "kemeny",
    sample_weight: Any = None,
    *,
    weight_kind: str = "count",
    confidence: float = 0.95,
    n_resamples: int = 200,
    time_limit: float | None = 30,
    random_state: Seed = None,
    progress: Callable[[], object] | None = None,
) -> PositionIntervals:
    """How far each item's consensus position would move with another sample of voters.

    These are percentile intervals, one item at a time, so they are rough with few voters. Where a
    resample has several Kemeny optima, one is drawn at random.

    Parameters
    ----------
    ranks : array or frame of shape (rows, n)
        Each row gives the position of each item, with 1 the best and NaN for an unranked item.
    method : str
        The rule that is applied to each resample, as in `consensus`.
    sample_weight : array, optional
        The weight of each row.
    weight_kind : {"count", "survey"}
        Resample the voters that the weights count, or the rows with their survey weights.
    confidence : float
        The share of the resamples that each interval covers.
    n_resamples : int
        How many samples of voters are drawn.
    time_limit : float or None
        Seconds for all the Kemeny searches together.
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
    check_choice("method", method, METHODS)
    tail = (1 - check_number("confidence", confidence, 0, 1, strict=True)) / 2
    generators = make_generator(random_state).spawn(check_count("n_resamples", n_resamples))
    table = check_rankings(ranks, directed=True)
    weights = check_weights(sample_weight, len(table))
    check_voters(weights, weight_kind)
    if weight_kind == "count":
        table, voters = merge_rows(table, weights)
        weights = np.ones(len(table))
    else:
        voters = (weights > 0).astype(np.float64)
    deadline = time.monotonic() + check_time_limit(time_limit)
    n_threads = count_threads(None)

    def resample(number: int) -> tuple[Array, bool]:
        rng = generators[number]
        drawn = weights * rng.multinomial(int(voters.sum()), voters / voters.sum())
        seconds = (deadline - time.monotonic()) * min(1, n_threads / (n_resamples - number))
        # Random names break equal scores fairly; the real ones would always favour one item.
        names = rng.permutation(table.n_items)
        tally = tally_votes(table, drawn, method)
        result = apply_rule(tally, names, method, seconds, (table, drawn), quiet=True)
        order = np.argsort(result.ranks).astype(np.int32)
        if method == "kemeny":  # The solver would always pick the same of several optima.
            walk_plateau(
                quantise(tally.wins - tally.wins.T), order, rng.random((_SWEEPS, len(order)))
            )
        if progress:
            progress()
        return order_to_ranks(order), result.optimal or method != "kemeny"

    positions, proved = zip(*map_threads(resample, range(n_resamples)), strict=True)
    if not all(proved):
        warn(
            f"{proved.count(False)} of {n_resamples} resampled consensus rankings were not proved "
            "optimal. " + RAISE_TIME_LIMIT + ", or use " + option("method", "borda") + ".",
            NotOptimalWarning,
        )
    lower = np.quantile(positions, tail, axis=0, method="lower")
    upper = np.quantile(positions, 1 - tail, axis=0, method="higher")
    if (unseen := ~table.levels[voters > 0].any(axis=0)).any():
        lower[unseen], upper[unseen] = 1, table.n_items
        names = listing(table.item_names[unseen].tolist())
        warn(f"No row ranks {names}, so their places mean nothing.", DataWarning)
    return PositionIntervals(lower, upper, table.item_names, confidence)
