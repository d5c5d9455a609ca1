"""How each item's position moves with a feature."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import is_categorical, is_time
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count
from permlearn.inspection._items import positions_under
from permlearn.inspection._lines import LineProbe, ranks_lines
from permlearn.inspection._probe import Probe, as_frame, find_name, row_weights
from permlearn.rankings import sample_rows


def feature_effect(
    ranker: Any,
    X: Table,
    feature: Hashable,
    *,
    values: Any = 20,
    sample_weight: Any = None,
    max_rows: int = 500,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Show how each item's position moves with one feature: its partial dependence.

    The feature is set to one value in every row, and the positions are averaged over the rows.
    They are expected positions if the ranker has `predict_pairwise` and at most 200 items, and
    predicted positions otherwise.

    Parameters
    ----------
    ranker : label ranker, ItemRanker or pipeline
        The fitted model. For an `ItemRanker`, a feature of the items is set in one line at a time,
        and the result has a single column unless the items are few and named.
    X : array-like, data frame or sparse matrix of shape (rows, features), or RankingData
        The rows to average over.
    feature : str or int
        The name or the number of a column.
    values : int or array-like
        The values to try, or the most that are taken from X: the commonest categories, or evenly
        spaced quantiles of numbers and dates. If X has missing values there, one is tried last.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    max_rows : int
        If X has more rows than this, a random sample of them is used.
    random_state : int or generator, optional
        Seeds that sample.

    Returns
    -------
    DataFrame
        The mean position, where 1 is best, with a row for each value and a column for each item.

    See Also
    --------
    feature_importance : Whether a feature helps at all.
    permlearn.plot.feature_effect : Draws the result.

    References
    ----------
    Friedman (2001). Greedy function approximation: a gradient boosting machine. The Annals of
    Statistics.

    Examples
    --------
    >>> from permlearn import LabelRanker, from_orders
    >>> X = pd.DataFrame({"season": ["summer", "winter"] * 50})
    >>> ranks = from_orders([["juice", "tea"], ["tea", "juice"]] * 50)
    >>> feature_effect(LabelRanker(regressor="linear").fit(X, ranks), X, "season").round(1)
            juice  tea
    season
    summer    1.0  2.0
    winter    2.0  1.0
    """
    most = check_count("max_rows", max_rows)
    rng = make_generator(random_state)
    if ranks_lines(ranker):
        lines = LineProbe(ranker, X, sample_weight)
        name = lines.features[find_name(feature, lines.features, "feature")]
        grid = _make_grid(values, lines.frame[name], lines.weights)
        return positions_under(lines, name, grid, *sample_rows(lines.weights, most, rng))
    probe = Probe(ranker, X)
    number = find_name(feature, probe.columns, "feature")
    weights = row_weights(X, sample_weight, probe.table.shape[0])
    column = as_frame(getattr(probe.table, "iloc", probe.table)[:, [number]]).iloc[:, 0]
    grid = _make_grid(values, column, weights)
    drawn, shares = sample_rows(weights, most, rng)
    rows = probe.rows(drawn)
    means = []
    for at in range(len(grid)):
        rows[probe.columns[number]] = grid.iloc[[at] * len(rows)].reset_index(drop=True)
        means.append(np.average(probe.positions(rows), axis=0, weights=shares))
    return pd.DataFrame(means, pd.Index(grid, name=probe.columns[number]), probe.items)


def _make_grid(values: Any, column: pd.Series, weights: Array) -> pd.Series:
    if np.ndim(values) == 0:
        used = weights > 0
        count = check_count("values", values, 2)
        values = _choose_values(column[used].reset_index(drop=True), weights[used], count)
    return pd.Series(values)


def _choose_values(column: pd.Series, weights: Array, count: int) -> pd.Series:
    """Cells of the column itself, so that they keep its type."""
    codes, distinct = pd.factorize(column, sort=True)
    known = codes >= 0
    chosen = np.arange(len(distinct))
    if len(distinct) > count and is_categorical(column) and not is_time(column):
        chosen = np.argsort(-np.bincount(codes[known], weights[known]), kind="stable")[:count]
    elif len(distinct) > count:
        levels = (np.arange(count) + 0.5) / count
        chosen = np.quantile(codes[known], levels, weights=weights[known], method="inverted_cdf")
    cells = [np.argmax(codes == code) for code in np.unique(chosen)]
    return column.iloc[[*cells, *np.flatnonzero(~known)[:1]]]
