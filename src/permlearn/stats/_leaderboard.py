"""The summary of `permlearn.models.Ratings`, in one call."""

from typing import Any

import pandas as pd

from permlearn._runtime.arrays import Table
from permlearn._runtime.options import check_choice, check_number
from permlearn.models import Ratings


def leaderboard(
    ranks: Table,
    sample_weight: Any = None,
    ties: str = "half",
    groups: Any = None,
    controls: Any = None,
    confidence: float = 0.95,
    *,
    scale: str = "log",
    home: bool | None = None,
    weight_kind: str | None = None,
    time: Any = None,
    as_of: Any = None,
    margins: Any = None,
) -> pd.DataFrame:
    """Rate the items, and say how sure each rating and each position is.

    An item that leads another by d beats it with the odds ``exp(d)``. This is the summary of
    `permlearn.models.Ratings`, which describes the model and also holds the controls' effects.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
        The matches, races or lists.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    ties : {"half", "davidson", "unrecorded"}, default="half"
        What a draw between two items means, as in `permlearn.models.PlackettLuce`.
    groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
        A label that related rows share, such as their prompt or their judge.
    controls : array-like, DataFrame or dict, optional
        What else may decide a row, as in `permlearn.models.Ratings.fit`.
    confidence : float, default=0.95
        The level of each interval.
    scale : {"log", "elo"}, default="log"
        Log-worths have mean 0. Elo ratings have mean 1,000, and 400 points are odds of 10 to 1.
    home : bool, optional
        Whether the first side of a match has an advantage. By default that is fitted wherever the
        results can tell it apart.
    weight_kind : {"count", "survey"}, optional
        By default whole weights count voters, and any others are survey weights.
    time : array-like of shape (n_rows,) or False, optional
        The date of each row; by default, the time of a `permlearn.io.RankingData`. If the results
        show that strengths drift, the table is that of the last day. False pools all time.
    as_of : date, str or float, optional
        Give the table as it stood at the end of this day, month or year.
    margins : array-like of shape (n_rows,), optional
        For matches, the first side's score less the second's.

    Returns
    -------
    DataFrame
        A row for each item, best first. ``rating`` has the interval from ``lower`` to ``upper``.
        ``best`` and ``worst`` bound the item's position, and ``comparisons`` counts the rows that
        rank it with another. With a time, ``last_played`` and ``active`` follow, and the items
        that have long been inactive come last.

    See Also
    --------
    permlearn.plot.leaderboard : A figure of the result.

    Examples
    --------
    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("abbcac"), list("bacbca"))  # The first side won.
    >>> leaderboard(games, sample_weight=[30, 20, 40, 10, 45, 5]).round(2)
    ... # doctest: +NORMALIZE_WHITESPACE
          rating  lower  upper  best  worst  comparisons
    item
    a       0.83   0.50   1.15     1      2          100
    b       0.34   0.04   0.64     1      2          100
    c      -1.17  -1.54  -0.80     3      3          100
    """
    check_choice("scale", scale, ("log", "elo"))  # Before the fit, not after it.
    check_number("confidence", confidence, 0, 1, strict=True)
    model = Ratings(ties, home=home, weight_kind=weight_kind)
    model.fit(ranks, None, sample_weight, groups, controls, time=time, margins=margins)
    return model.summary(confidence, scale=scale, as_of=as_of)
