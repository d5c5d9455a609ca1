"""How good the top of a predicted list is."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_count
from permlearn.metrics._entrywise import Places
from permlearn.metrics._paired import mean_where_defined, pair_up, ratio
from permlearn.rankings import position_weights, with_weights


def precision_at_k(y_true: Table, y_pred: Table, *, k: int = 1, sample_weight: Any = None) -> float:
    """The mean share of the first ``k`` predicted items that truly belong among the first ``k``.

    An item belongs there if fewer than ``k`` are truly ahead of it. In a row with ties the last
    place never belongs, so for a set of tags this is the share of the picks that are tags.
    Predicted ties are averaged over their tie-breaks. Only the items that both sides rank take
    part, and a row that ties them all is skipped.

    Parameters
    ----------
    y_true, y_pred : array, frame or SparseRankings of shape (n_rankings, n_items)
        The true and the predicted ranks. Convert a 0/1 table of tags with
        `SparseRankings.from_labels` first.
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
    ndcg : Also rewards the order of the picks.
    top_k_hit_rate : Whether any pick is a best item.

    Examples
    --------
    >>> from permlearn import SparseRankings
    >>> tags = SparseRankings.from_labels([[0, 1, 0, 1]])
    >>> precision_at_k(tags, [[2, 1, 4, 3]], k=2)
    0.5
    """
    k = check_count("k", k)

    def precision(places: Places) -> Array:
        levels, n_levels, n_ranked, true, predicted = places
        is_rest = (levels == n_levels[:, None]) & (n_levels < n_ranked)[:, None]
        belongs = (levels > 0) & (true[0] < k) & ~is_rest
        hits = (belongs * _mean_over_tie(*predicted, is_picked)).sum(axis=1)
        return ratio(hits, np.minimum(k, n_ranked) * (n_levels > 1))

    y_true, sample_weight = with_weights(y_true, sample_weight)
    pair = pair_up(y_true, y_pred, directed=True)
    is_picked = np.arange(pair.x.n_items) < k
    values = pair.on_places(precision)
    return mean_where_defined(values, sample_weight)


def ndcg(y_true: Table, y_pred: Table, *, k: int | None = None, sample_weight: Any = None) -> float:
    """The mean normalised discounted cumulative gain.

    An item's gain is the number of places below it in the true ranking, with a tie as one place:
    1 for a tag and 0 for the rest, or n - 1 down to 0 in a full ranking. At predicted position a it
    counts ``1 / log2(1 + a)``, and the sum is divided by the most that any order could reach. Ties
    and gaps are treated as in `precision_at_k`.

    Parameters
    ----------
    y_true, y_pred : array, frame or SparseRankings of shape (n_rankings, n_items)
        The true and the predicted ranks. Convert a 0/1 table of tags with
        `SparseRankings.from_labels` first.
    k : int, optional
        Count only the first ``k`` predicted positions.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row in the mean.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    precision_at_k : Ignores the order of the picks.

    References
    ----------
    K. Järvelin and J. Kekäläinen, "Cumulated gain-based evaluation of IR techniques", 2002.

    Examples
    --------
    >>> round(ndcg([[2, 3, 1]], [[1, 3, 2]]), 2)
    0.86
    """
    depth = np.inf if k is None else check_count("k", k)

    def normalised_gain(places: Places) -> Array:
        levels, n_levels, _, true, predicted = places
        gains = (n_levels[:, None] - levels) * (levels > 0)
        reached, best = (gains * _mean_over_tie(*side, discounts) for side in (predicted, true))
        return ratio(reached.sum(axis=1), best.sum(axis=1))

    y_true, sample_weight = with_weights(y_true, sample_weight)
    pair = pair_up(y_true, y_pred, directed=True)
    discounts = position_weights("log", pair.x.n_items) * (np.arange(pair.x.n_items) < depth)
    values = pair.on_places(normalised_gain)
    return mean_where_defined(values, sample_weight)


def _mean_over_tie(start: Array, size: Array, by_position: Array) -> Array:
    """For each item, the mean of some values over the positions that its tie covers."""
    totals = np.append(0, by_position.cumsum())
    return (totals[start + size] - totals[start]) / size
