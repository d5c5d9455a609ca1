"""The chances of a win, a draw and a loss, where draws were fitted as half a win each.

Such a fit gives only a side's expected score, ``P(win) + P(draw) / 2``. Davidson's relation,
``P(draw) = delta √(P(win) P(loss))``, then settles all three chances.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_softmax

from permlearn._choice.entries import list_ranked
from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings, SparseTable

_REACH = 12  # Of log delta.


def fit_draw_odds(table: Rankings | SparseTable, weights: Array, log_worths: Array) -> float:
    """The delta under which the rows of two items would hold as many draws as they do."""
    is_game = table.n_ranked == 2
    games = list_ranked(table[is_game])
    weights = weights[is_game]
    leads = _leads(games, log_worths)
    n_draws = weights[games.tied].sum()

    def excess(log_delta: float) -> float:
        return weights @ np.exp(_log_chances(leads, np.exp(log_delta))[1]) - n_draws

    if excess(_REACH) <= 0 or excess(-_REACH) >= 0:
        return float(np.exp(np.copysign(_REACH, -excess(0))))
    return float(np.exp(brentq(excess, -_REACH, _REACH, xtol=1e-10)))


def score_games(table: Rankings | SparseTable, log_worths: Array, delta: float) -> Array:
    """The log-probability of each row of two items."""
    games = list_ranked(table)
    wins, draws, _ = _log_chances(_leads(games, log_worths), delta)
    return np.where(games.tied, draws, wins)


def _leads(games: SparseTable, log_worths: Array) -> Array:
    return log_worths[games.indices[::2]] - log_worths[games.indices[1::2]]


def _log_chances(leads: Array, delta: float) -> Array:
    """Of a win, a draw and a loss, which are as ``exp(h) : delta : exp(-h)`` for some h.

    The expected scores are as ``exp(lead) : 1`` just if
    ``sinh(h - lead/2) = delta sinh(lead/2) / 2``.
    """
    if not len(leads):
        return np.zeros((3, 0))
    h = leads / 2 + np.arcsinh(delta * np.sinh(leads.clip(-600, 600) / 2) / 2)
    return log_softmax([h, np.full(len(h), np.log(delta)), -h], axis=0)
