"""The strengths in the light of all the games, the later ones too.

The filter judges a win by what was then known of the loser. If the loser's league later proves
weak, the winner keeps too much credit. So the games are judged again by the smoothed strengths, and
filtered again, until little moves. This is expectation propagation over the whole history.
"""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import checkpoint
from permlearn.models._ratings.filter import (
    COVARIANCE,
    DECAY,
    FORM,
    FORM_GAIN,
    FORM_VARIANCE,
    GROWTH,
    ITEM,
    LEVEL,
    LEVEL_GAIN,
    LEVEL_VARIANCE,
    PRECISION,
    SURPRISE,
    Run,
    blank_states,
    filter_games,
)
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.outcomes import propagate
from permlearn.models._ratings.settings import Settings
from permlearn.rankings import group_rows

_MOST_ROUNDS = 10
# A round is the last if it moves the levels by less than this, as a standard deviation.
_LITTLE = 0.005


def revise_games(games: Games, settings: Settings, effects: Array, n_items: int) -> Run:
    """A pass of the filter from the start, in which each game is judged with hindsight."""
    start = games, settings, effects, blank_states(n_items), np.zeros(2)
    run = filter_games(*start, keep_visits=True)
    if not len(games.times):
        return run
    periods = np.cumsum(np.diff(games.times, prepend=games.times[0]) > 0)
    # The filter numbers the visits as they first occur.
    keys = n_items * periods[:, None] + games.items
    sides = group_rows(keys.reshape(-1, 1))[1].reshape(-1, 2)
    played = sides, games.results, games.margins, games.controls @ effects, settings
    is_seen = np.bincount(games.items.ravel(), minlength=n_items) > 0
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        means, variances = smooth(run).T.copy()
        means -= run.visits[:, GROWTH]  # That came after the games.
        propagate(0, len(sides), *played, means, variances, run.messages, True, True)
        levels = run.states[is_seen, LEVEL]
        run = filter_games(*start, keep_visits=True, messages=run.messages)
        if np.std(run.states[is_seen, LEVEL] - levels) < _LITTLE:
            break
    return run


def smooth(run: Run) -> Array:
    """The mean and the variance of the strength at each visit."""
    strengths = np.empty((len(run.visits), 2))
    _smooth_visits(run.visits, len(run.states), strengths)
    return strengths


@jit
def _smooth_visits(visits: Array, n_items: int, found: Array) -> None:
    """The Bryson-Frazier smoother, which inverts nothing.

    For each item it carries back the gradient (x, y) and the curvature (p, q; q, r) of the later
    games in its level and form.
    """
    later = np.zeros((n_items, 5))
    for at in range(len(visits) - 1, -1, -1):
        visit = visits[at]
        own = later[int(visit[ITEM])]
        x, y, p, q, r = own[0], own[1], own[2], own[3], own[4]
        u = visit[LEVEL_VARIANCE] + visit[COVARIANCE]
        v = visit[FORM_VARIANCE] + visit[COVARIANCE]
        found[at, 0] = visit[LEVEL] + visit[FORM] + u * x + v * y
        found[at, 1] = u + v - (p * u * u + 2 * q * u * v + r * v * v)
        # Back through this period's games, and then through the time before them.
        k, m, decay = visit[LEVEL_GAIN], visit[FORM_GAIN], visit[DECAY]
        shift = visit[SURPRISE] - k * x - m * y
        by_level = p * k + q * m
        by_form = q * k + r * m
        both = visit[PRECISION] + k * by_level + m * by_form
        own[0] = x + shift
        own[1] = (y + shift) * decay
        own[2] = p - 2 * by_level + both
        own[3] = (q - by_level - by_form + both) * decay
        own[4] = (r - 2 * by_form + both) * decay**2
