"""Ratings with intervals, from matches, races or any other rankings."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from permlearn._learning.rows import check_groups
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_number, listing, warn
from permlearn._runtime.threads import blocks
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models import TIES, Census, Choices, find_obstacle, to_entries
from permlearn.rankings import (
    Rankings,
    SparseTable,
    by_name,
    check_sparse,
    check_weights,
    merge_rows,
)
from permlearn.stats._controls import check_controls
from permlearn.stats._ratings import CONTROL_PRIOR, Ratings, count_comparisons, fit_ratings

_ELO = 400 / np.log(10)


def leaderboard(
    ranks: Table,
    sample_weight: Any = None,
    ties: str = "half",
    groups: Any = None,
    controls: Any = None,
    confidence: float = 0.95,
    *,
    scale: str = "log",
) -> pd.DataFrame:
    """Rate the items, and say how sure each rating and each position is.

    The ratings are the log-worths of a Plackett-Luce model, which on pairs is the Bradley-Terry
    model: an item that leads by d wins with the odds ``exp(d)``. An item with fewer than 30
    comparisons is drawn towards the average, so that none tops the table on one lucky game. A
    warning names the items that only win, only lose or never meet the rest.

    Parameters
    ----------
    ranks : SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
        The matches, races or lists.
    sample_weight : array-like of shape (n_rows,), optional
        How many times each row occurred. For sampling weights, also pass the respondents as
        ``groups``.
    ties : {"half", "davidson", "unrecorded"}, default="half"
        What a draw between two items means, as in `permlearn.models.PlackettLuce`.
    groups : array-like of shape (n_rows,), optional
        A label for the rows that are not independent, such as their prompt or their judge. The
        intervals then allow for that.
    controls : array-like, DataFrame or dict, optional
        What else may decide a row. For pairs, give one value for each row and control, which is the
        advantage of the first side: 1 at home and 0 on neutral ground, or the first answer's length
        less the second's. For any rankings, give an array of shape (n_rows, n_items, n_controls).
    confidence : float, default=0.95
        The level of each interval.
    scale : {"log", "elo"}, default="log"
        Log-worths have mean 0. Elo ratings have mean 1,000, and 400 points are odds of 10 to 1.

    Returns
    -------
    DataFrame
        A row for each item, best first. ``rating`` has the interval from ``lower`` to ``upper``.
        ``best`` and ``worst`` bound the item's position, and ``comparisons`` counts the rows that
        rank it with another. With controls, ``attrs["controls"]`` maps each one's name to its
        ``effect`` for each unit, ``standard_error``, ``lower`` and ``upper``.

    See Also
    --------
    permlearn.models.PlackettLuce : The plain maximum likelihood, as an estimator.
    permlearn.plot.leaderboard : A figure of the result.

    References
    ----------
    Bradley and Terry (1952). Rank analysis of incomplete block designs. Biometrika 39.

    Mogstad, Romano, Shaikh and Wilhelm (2024). Inference for ranks with applications to mobility
    across neighbourhoods and academic achievement across countries. Review of Economic Studies 91.

    Examples
    --------
    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("aabbac"), list("bbccca"), [1, 0, 1, 0, 1, 1])
    >>> leaderboard(games, sample_weight=[30, 20, 40, 10, 45, 5]).round(2)
    ... # doctest: +NORMALIZE_WHITESPACE
          rating  lower  upper  best  worst  comparisons
    item
    a       0.83   0.50   1.15     1      2          100
    b       0.34   0.04   0.64     1      2          100
    c      -1.17  -1.54  -0.80     3      3          100
    """
    check_choice("ties", ties, TIES)
    check_choice("scale", scale, ("log", "elo"))
    tail = (1 - check_number("confidence", confidence, 0, 1, strict=True)) / 2
    table = check_sparse(ranks, directed=True)
    weights = check_weights(sample_weight, len(table))
    groups, values = check_groups(groups, weights), None
    if controls is not None:
        if table.tied_last.any():  # The unlisted items have controls too.
            table = to_entries(Rankings.from_sparse(table))
        values, units, names = check_controls(controls, table)
    counts = count_comparisons(table, weights)
    if not counts.any():
        raise ValueError("No row ranks two items, so there is nothing to rate them by.")

    census = Census.take(table, weights)
    census.warn_of_ties(ties)
    if groups is None:
        census.warn_of_fractions("pass each row's respondent in " + option("groups") + ".")
    elif census.is_fractional or census.total > 2**53:  # They are no counts.
        weights = census.to_effective(weights)
    if groups is None and controls is None:
        table, weights = merge_rows(table, weights)
    ties = ties if census.draws else "unrecorded"
    if obstacle := find_obstacle(table, weights, ties):
        message = f"Some ratings rest on shrinkage as well as results: {obstacle}."
        warn(message + _name_one_sided(table, weights, ties), ApproximationWarning)
    ratings = fit_ratings(table, weights, ties, groups, values, is_linked=not obstacle)

    n_items, (unit, origin) = table.n_items, (_ELO, 1000) if scale == "elo" else (1, 0)
    estimates, errors = unit * ratings.estimates, unit * np.sqrt(ratings.variances)
    margins = errors * _quantile(ratings.freedom, tail)
    ends = {"lower": estimates - margins, "upper": estimates + margins}
    columns = {name: v[:n_items] + origin for name, v in ({"rating": estimates} | ends).items()}
    best, worst = _bound_positions(ratings, n_items, tail)
    index = pd.Index(table.item_names.tolist(), name="item", tupleize_cols=False)
    board = pd.DataFrame(columns | {"best": best, "worst": worst, "comparisons": counts}, index)
    if not census.is_fractional and counts.max() < 2**53:
        board["comparisons"] = counts.astype(np.int64)
    order = by_name(table.item_names)
    board = board.iloc[order[np.argsort(-ratings.estimates[order].round(9), kind="stable")]]
    if controls is not None:
        own = slice(n_items, n_items + len(names))
        _warn_of_confounding(ratings.variances[own], names)
        effects = pd.DataFrame({"effect": estimates, "standard_error": errors} | ends).iloc[own]
        board.attrs["controls"] = effects.div(units, axis=0).set_axis(names).to_dict("index")
    return board


def _name_one_sided(table: SparseTable, weights: Array, ties: str) -> str:
    counts = Choices(table, ties.replace("davidson", "half")).count_places(weights)
    wins, loses = counts > 1e-12 * counts.sum(axis=0)
    kinds = {"Only wins": wins & ~loses, "Only losses": loses & ~wins, "No result": ~(wins | loses)}
    found = ((kind, table.item_names[items].tolist()) for kind, items in kinds.items())
    return "".join(f" {kind}: {listing(names)}." for kind, names in found if names)


def _quantile(freedom: Array, tail: float) -> Array:
    """What Student's t exceeds with the chance ``tail``."""
    distinct, which = np.unique(freedom.clip(max=1e9).round(1), return_inverse=True)
    return -stdtrit(distinct, tail)[which]


def _bound_positions(ratings: Ratings, n_items: int, tail: float) -> tuple[Array, Array]:
    """Count the items that are surely better and surely worse than each one.

    Bonferroni's correction over an item's n - 1 comparisons keeps the level for its position.
    """
    rating, variance = ratings.estimates[:n_items], ratings.variances[:n_items]
    critical = _quantile(ratings.freedom[:n_items], tail / (n_items - 1))
    if ratings.covariance is None:  # A difference has at most the sum of the two errors.
        lower, upper = (rating + sign * critical * np.sqrt(variance) for sign in (-1, 1))
        n_better = n_items - np.searchsorted(np.sort(lower), upper, side="right")
        return 1 + n_better, n_items - np.searchsorted(np.sort(upper), lower)
    n_better, n_worse = np.zeros((2, n_items), np.int64)
    for rows in blocks(n_items, 2**20 / n_items):
        spread = variance[rows, None] + variance - 2 * ratings.covariance[rows, :n_items]
        margin = np.maximum(critical[rows, None], critical) * np.sqrt(spread.clip(0))
        is_ahead = rating[rows, None] - rating > margin
        n_better += is_ahead.sum(axis=0)
        n_worse[rows] = is_ahead.sum(axis=1)
    return 1 + n_better, n_items - n_worse


def _warn_of_confounding(variances: Array, names: list[Any]) -> None:
    """A control's variance stays near its prior's if the results cannot pin it down."""
    if vague := [
        name for name, v in zip(names, variances, strict=True) if v * CONTROL_PRIOR > 0.01
    ]:
        warn(
            f"The results cannot settle the effect of {listing(vague)}: it repeats another control "
            "or the items themselves, or decides every row. Leave it out of "
            + option("controls", text="controls")
            + ".",
            DataWarning,
        )
