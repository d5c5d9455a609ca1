"""How good the first picks are."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_ITEMS
from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.metrics._entrywise import Places
from permlearn.metrics._paired import common_items, mean_where_defined, pair_up, ratio
from permlearn.rankings import (
    RankingData,
    check_rankings,
    choose_weights,
    extract_values,
    share_items,
    with_weights,
)


def top_k_hit_rate(y_true: Table, y_pred: Table, *, k: int = 1, sample_weight: Any = None) -> float:
    """The share of rows in which the first ``k`` predicted items include a truly best one.

    Picks are made among the items that both sides rank, and rows with fewer than two such items are
    skipped. Predicted ties are averaged over their tie-breaks.

    Parameters
    ----------
    y_true, y_pred : array, frame or SparseRankings of shape (n_rankings, n_items)
        The true and the predicted ranks. Frames are aligned by item name.
    k : int
        How many of the first predicted items are picked.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row in the mean.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    regret : How much a miss costs, where outcomes were measured.

    Examples
    --------
    >>> top_k_hit_rate([[1, 2, 3], [3, 1, 2]], [[1, 3, 2], [1, 2, 3]])
    0.5
    """
    k = min(check_count("k", k), MAX_ITEMS)

    def missed(places: Places) -> Array:
        is_best, (start, size) = places.levels == 1, places.predicted
        # The earliest predicted tie that holds a best item settles it.
        earliest = np.where(is_best, start, np.inf).argmin(axis=1, keepdims=True)
        first, n_tied = (np.take_along_axis(span, earliest, axis=1)[:, 0] for span in (start, size))
        n_best = (is_best & (start == first[:, None])).sum(axis=1)
        chance = (k <= first) * 1.0
        cut = (first < k) & (k < first + n_tied)
        chance[cut] = hypergeom.pmf(0, n_tied[cut], n_best[cut], k - first[cut])
        return np.where(places.n_ranked > 1, chance, np.nan)

    y_true, sample_weight = with_weights(y_true, sample_weight)
    misses = pair_up(y_true, y_pred, directed=True).on_places(missed)
    return 1 - mean_where_defined(misses, sample_weight)


def regret(
    scores: Table,
    y_pred: Table,
    *,
    k: int = 1,
    higher_is_better: bool = True,
    sample_weight: Any = None,
) -> float:
    """The mean gap between the best score and the best among the first ``k`` predicted items.

    Gaps and ties are treated as in `top_k_hit_rate`.

    Parameters
    ----------
    scores : array or frame of shape (n_rankings, n_items)
        The measured outcomes, such as yields, with NaN where unknown.
    y_pred : array or frame of shape (n_rankings, n_items)
        The predicted ranks.
    k : int
        How many of the first predicted items are picked.
    higher_is_better : bool
        False for costs, such as run times.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row in the mean.

    Returns
    -------
    float
        In the units of the scores; 0 if a best item is always picked.

    See Also
    --------
    top_k_hit_rate : How often a best item is picked.

    Examples
    --------
    >>> regret([[42, 48, 47]], [[2, 3, 1]])
    1.0
    """
    if isinstance(data := scores, RankingData):
        if not isinstance(data.higher_is_better, bool) or data.scores is None:
            raise InputError("Regret needs scores with one direction.", "Read the file as such.")
        scores = data.scores
        higher_is_better = data.higher_is_better
        sample_weight = choose_weights(data, sample_weight)
    values = np.atleast_2d(extract_values(scores, "scores")[0]).astype(np.float64)
    predicted = check_rankings(share_items(scores, y_pred)[1], directed=True, allow_single=True)
    pair = pair_up(check_rankings(scores, allow_single=True), predicted)
    levels = common_items(check_rankings(pair.x), check_rankings(pair.y))[1].levels
    values = np.where(levels > 0, values if higher_is_better else -values, np.nan)
    return mean_where_defined(_shortfall(values, levels, check_count("k", k)), sample_weight)


def first_place_loss(rows: Array, levels: Array, chances: Array, weights: Array) -> float:
    """The mean log loss of first place, from each entry's row, level and chance.

    The choice is among a row's entries. Those that tie for first place share it, and a row that
    ties them all is skipped.
    """
    add_up = partial(np.bincount, rows, minlength=len(weights))
    chances = np.maximum(chances, 1e-15)
    is_first = levels == 1
    surprises = np.log(add_up(chances)[rows] / chances)
    losses = ratio(add_up(surprises * is_first), add_up(is_first) * (add_up(~is_first) > 0))
    return mean_where_defined(losses, weights)


def _shortfall(values: Array, levels: Array, k: int) -> Array:
    """Each row's best value, less the expected best of its first k picks."""
    table = check_rankings(np.where(levels > 0, levels, np.nan))
    _, start, size = table.spans
    sure = (levels > 0) & (start + size <= k)
    picked = np.max(values, axis=1, where=sure, initial=-np.inf)
    on_edge = (levels > 0) & (start < k) & ~sure
    for row in np.flatnonzero(on_edge.any(axis=1)):
        tied = np.sort(values[row, on_edge[row]])[::-1]
        n_drawn = k - sure[row].sum()
        none_of_first = hypergeom.pmf(0, len(tied), np.arange(len(tied) + 1), n_drawn)
        picked[row] = -np.diff(none_of_first) @ np.maximum(tied, picked[row])
    return np.where(table.n_ranked > 1, np.fmax.reduce(values, axis=1) - picked, np.nan)
