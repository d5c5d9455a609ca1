"""Elo's ratings at their best settings, as the baseline of a forecast."""

import numpy as np
from scipy.optimize import minimize

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.outcomes import forecast_games
from permlearn.models._ratings.settings import Settings


def forecast_by_elo(games: Games, n_items: int, n_known: int) -> Array:
    """Three chances for each game, from the earlier periods.

    The step K, the odds of a draw and the controls' effects are tuned on the first games.
    """

    def forecast(games: Games, point: Array) -> Array:
        step, delta = np.exp(point[:2])
        leads = games.controls @ point[2:]
        _add_leads(games.times, games.items, games.results, step, np.zeros(n_items), leads)
        return forecast_games(leads, 0, Settings(delta=delta * has_draws))

    known = games.take(slice(n_known))
    has_draws = known.results[:, 1].any()
    # A step that suits single games would make the ratings swing if items play many in a period.
    load = 2 * known.results.sum() / len(np.unique(known.times)) / n_items
    start = np.append([-2 - np.log(max(load, 1)), -1], np.zeros(games.controls.shape[1]))
    bounds = [(start[0] - 10, 5)] + [(-12, 5)] * (len(start) - 1)
    tuned = minimize(
        lambda at: log_loss(known, forecast(known, at)), start, bounds=bounds, tol=1e-7
    )
    return forecast(games, tuned.x)


def log_loss(games: Games, chances: Array) -> float:
    """An outcome that was thought impossible costs as much as one in a billion."""
    return float(-np.sum(games.results * np.log(chances.clip(1e-9))) / games.results.sum())


@jit
def _add_leads(
    times: Array, items: Array, results: Array, step: float, ratings: Array, leads: Array
) -> None:
    """Add the first side's lead in rating, as it stood before each game's period."""
    begin = 0
    while begin < len(times):
        end = begin
        while end < len(times) and times[end] == times[begin]:
            leads[end] += ratings[items[end, 0]] - ratings[items[end, 1]]
            end += 1
        for game in range(begin, end):
            wins, draws, losses = results[game, 0], results[game, 1], results[game, 2]
            expected = (wins + draws + losses) / (1 + np.exp(-leads[game]))
            change = step * (wins + draws / 2 - expected)
            ratings[items[game, 0]] += change
            ratings[items[game, 1]] -= change
        begin = end
