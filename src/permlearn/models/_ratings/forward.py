"""How well ratings forecast results that they have not seen."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_number
from permlearn.exceptions import InputError
from permlearn.models._ratings.elo import forecast_by_elo, log_loss
from permlearn.models._ratings.games import merge_games
from permlearn.models._ratings.model import Ratings
from permlearn.models._ratings.names import hash_names
from permlearn.models._ratings.results import Results
from permlearn.rankings import show_times


def evaluate_forecasts(
    ranks: Table,
    sample_weight: Any = None,
    *,
    time: Any = None,
    test_size: float = 0.3,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Score the day-ahead forecasts of `Ratings`, beside those of Elo and of no ratings at all.

    Each is tuned on the earlier rows. Every later day is then forecast, and only then learned from.
    Longer rankings are scored by their pairs.

    Parameters
    ----------
    ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
        The matches or races.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    time : array-like of shape (n_rows,) or False, optional
        The date of each row. Without a time, the rows come in a random order, and related rows
        together.
    test_size : float, default=0.3
        The share of the rows to forecast.
    random_state : int or generator, optional
        The seed of the order of rows without a time.

    Returns
    -------
    DataFrame
        The rows ``"ratings"``, ``"elo"`` and ``"base rates"``, with the ``log_loss`` of win, draw
        and loss, and the ``accuracy`` of the likeliest. ``n_rows`` rows were forecast, which if
        they have a time are those ``since`` it.

    Examples
    --------
    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("aaaaabbbbc") * 20, list("bbbcccccab") * 20)
    >>> scores = evaluate_forecasts(games, time=range(200))
    >>> bool(scores.loc["ratings", "log_loss"] < scores.loc["base rates", "log_loss"])
    True
    """
    check_number("test_size", test_size, 0, 1, strict=True)
    results = Results.read(ranks, None, None, sample_weight=sample_weight, time=time)
    observed = results.observed
    times, clock = results.read_times()
    if clock == "none":
        units = np.arange(len(times)) if observed.groups is None else observed.groups[:, 0]
        times = 1.0 * make_generator(random_state).permutation(units.max() + 1)[units]
    is_used = observed.weights > 0
    periods = np.sort(times[is_used])
    if periods[0] == periods[-1]:
        raise InputError(
            "All the rows are of one time, so none can be forecast from earlier ones.",
            "Give more rows, or " + option("time", False) + ".",
        )
    cut = max(periods[int((1 - test_size) * len(periods))], periods[periods > periods[0]][0])
    observed = replace(observed, time=pd.Series(times))
    earlier = observed[np.flatnonzero(times < cut)]
    model = Ratings().fit(replace(earlier, time=None) if clock == "none" else earlier)

    names = model.item_names_
    controls = model.control_names_.tolist()
    pairs, _ = model.timeline_.read_games(replace(results, observed=observed), names, controls)
    games = merge_games(pairs, hash_names(names))
    n_known = int(np.searchsorted(games.times, cut))
    later = games.take(slice(n_known, None))
    if not later.results.any():
        raise InputError("Every later row is a tie, so there is nothing to forecast.")
    # With every item alike, only the draws and the first side's advantage are left to know.
    alike = games._replace(items=np.zeros_like(games.items))
    forecasts = {
        "ratings": model.timeline_.tracker_.forecast(later, len(names), later),
        "elo": forecast_by_elo(games, len(names), n_known)[n_known:],
        "base rates": forecast_by_elo(alike, 1, n_known)[n_known:],
    }
    scores = {}
    for name, chances in forecasts.items():
        is_pick = chances >= chances.max(axis=1, keepdims=True) - 1e-9
        hits = np.sum(later.results * is_pick / is_pick.sum(axis=1, keepdims=True))
        scores[name] = log_loss(later, chances), hits / later.results.sum()
    table = pd.DataFrame.from_dict(scores, "index", columns=["log_loss", "accuracy"])
    table["n_rows"] = np.count_nonzero(is_used & (times >= cut))
    if clock != "none":
        table["since"] = show_times(np.full(len(table), cut), clock)
    return table.rename_axis("model")
