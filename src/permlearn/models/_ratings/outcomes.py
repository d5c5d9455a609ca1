"""One game: the chances of its outcomes, and what its result says of the two strengths."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.models._ratings.settings import Settings

_MOST_LEAD = 20.0


@jit_inline
def forecast_game(lead: Any, variance: Any, settings: Settings) -> tuple[Any, ...]:
    """The chances of a win, a draw and a loss, and the slope of the mean score in the lead.

    Doubt about the lead flattens the logistic curve (MacKay 1992). Draws follow Davidson's
    relation, ``P(draw) = delta √(P(win) P(loss))``.
    """
    delta = settings.delta
    steepness = 2 / (2 + delta) if settings.is_davidson else 1.0
    flattening = 1 / np.sqrt(1 + np.pi / 8 * steepness**2 * variance)
    odds = np.exp(np.minimum(np.maximum(flattening * lead, -_MOST_LEAD), _MOST_LEAD))
    if settings.is_davidson:
        loss = 1 / (odds + delta * np.sqrt(odds) + 1)
        win = odds * loss
        draw = delta * np.sqrt(odds) * loss
        return win, draw, loss, flattening * (win * loss + draw * (win + loss) / 4)
    against = 1 / (1 + odds)
    score = odds * against
    product = score * against
    draw = 0 * product
    if delta:  # The root of a quadratic, in the form that does not cancel.
        draw = 4 * delta * product / (delta + np.sqrt(delta**2 + 4 * (4 - delta**2) * product))
    return score - draw / 2, draw, against - draw / 2, flattening * product


def forecast_games(leads: Array, variances: Array | float, settings: Settings) -> Array:
    """A row of three chances for each game. The source of `forecast_game` takes arrays too."""
    chances = forecast_game.interpret(leads, variances, settings)  # type: ignore[attr-defined]
    return np.column_stack(chances[:3]).clip(0)


@jit_inline
def score_game(
    result: tuple[float, ...], lead: float, variance: float, settings: Settings
) -> float:
    """The weighted log-likelihood of a game under its forecast."""
    win, draw, loss, _ = forecast_game(lead, variance, settings)
    wins, draws, losses, margin = result
    total = 0.0
    if wins:
        total += wins * np.log(max(win, 1e-300))
    if draws:
        total += draws * np.log(max(draw, 1e-300))
    if losses:
        total += losses * np.log(max(loss, 1e-300))
    if not np.isnan(margin):
        slope = settings.margin_slope if wins else -settings.margin_slope
        noise = settings.margin_noise
        residual = margin - settings.margin - slope * lead
        total -= (wins + losses) * (residual**2 / noise + np.log(noise)) / 2
    return total


@jit_inline
def _linearise(
    result: tuple[float, ...], lead: float, variance: float, settings: Settings
) -> tuple[float, float]:
    """A game as a normal observation of the lead: its precision, and its gradient at ``lead``.

    This is the regression of the score on the lead, under the lead's present law.
    """
    win, draw, loss, slope = forecast_game(lead, variance, settings)
    wins, draws, losses, margin = result
    weight = wins + draws + losses
    scatter = win * loss + draw * (win + loss) / 4
    gain = slope / max(scatter - slope**2 * variance, scatter / 4)
    precision = weight * gain * slope
    gradient = gain * (wins + draws / 2 - weight * (win + draw / 2))
    # Far out the curve is flat, and a heavy upset would throw the lead far past its mark.
    most = (2 + np.sqrt(variance)) * (precision + 1 / variance)
    gradient = min(max(gradient, -most), most)
    if not np.isnan(margin):
        slope = settings.margin_slope if wins else -settings.margin_slope
        residual = margin - settings.margin - slope * lead
        precision += weight * slope**2 / settings.margin_noise
        gradient += weight * slope * residual / settings.margin_noise
    return precision, gradient


@jit_inline
def add_message(
    means: Array, variances: Array, item: int, messages: Array, game: int, side: int, sign: float
) -> None:
    """Add what a game says of one side to that strength, or with a sign of -1 take it off."""
    variance = 1 / (1 / variances[item] + sign * messages[game, side, 0])
    means[item] = (means[item] / variances[item] + sign * messages[game, side, 1]) * variance
    variances[item] = variance


@jit
def propagate(
    begin: int,
    end: int,
    sides: Array,
    results: Array,
    margins: Array,
    offsets: Array,
    settings: Settings,
    means: Array,
    variances: Array,
    messages: Array,
    is_repeat: bool,
    keeps_messages: bool,
) -> None:
    """One sweep of expectation propagation, which updates the strengths that ``sides`` number."""
    for game in range(begin, end):
        first, second = sides[game, 0], sides[game, 1]
        lead = means[first] - means[second] + offsets[game]
        doubt = variances[first] + variances[second]
        result = results[game, 0], results[game, 1], results[game, 2], margins[game]
        precision, gradient = _linearise(result, lead, doubt, settings)
        if is_repeat:  # Forget what this game said before.
            for side in range(2):
                add_message(means, variances, sides[game, side], messages, game, side, -1.0)
            gradient += precision * (lead - means[first] + means[second] - offsets[game])
            doubt = variances[first] + variances[second]
        share = 1 / (1 + precision * doubt)
        for side in range(2):
            item = sides[game, side]
            mean, variance = means[item], variances[item]
            means[item] += (1 - 2 * side) * variance * gradient * share
            variances[item] *= (1 + precision * (doubt - variance)) * share
            if keeps_messages:
                messages[game, side, 0] = 1 / variances[item] - 1 / variance
                messages[game, side, 1] = means[item] / variances[item] - mean / variance
