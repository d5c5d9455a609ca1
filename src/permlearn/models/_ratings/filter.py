"""A Kalman filter for strengths that drift, and its smoother.

An item's strength is its *level*, which is a random walk, plus its *form*, which reverts to 0
(Maystre, Kristof and Grossglauser 2019). The games of one time are a *period*. They are all
forecast before any is learned from. Between periods the items are taken to be independent, so a
game costs the same however many items there are.
"""

from typing import Any, NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.models._ratings.games import Games

#: The columns of an item's state. Its last time is NaN until it has played.
LEVEL, FORM, LEVEL_VARIANCE, COVARIANCE, FORM_VARIANCE, LAST, COUNT = range(7)
#: A *visit* is one item in one period: its state afterwards, and what the smoother needs.
ITEM, DECAY, SURPRISE, PRECISION, LEVEL_GAIN, FORM_GAIN = range(7, 13)
N_STATE_COLUMNS, N_VISIT_COLUMNS = 7, 13

# The field is an average over about this many of the latest visits.
_FIELD_MEMORY = 200
# An item with this many comparisons is half established.
_ESTABLISHED = 10
_MOST_LEAD = 20.0
_MOST_SWEEPS = 10


class Settings(NamedTuple):
    """The laws of the strengths and of the results. By default nothing drifts."""

    spread: float = 1.0  #: the variance of a newcomer's level
    handicap: float = 0.0  #: how far a newcomer starts below an established field
    walk: float = 0.0  #: the variance that a level gains in a unit of time
    form: float = 0.0  #: the variance of the form
    form_time: float = 1.0  #: the time in which the form fades to 1/e
    experience: float = 0.0  #: the level that an item gains over a long career
    experience_count: float = 1.0  #: the comparisons after which it has gained half of that
    absence: float = 0.0  #: the level that it loses for each e-fold of time away
    absence_time: float = 1.0  #: the absence at which that loss sets in
    delta: float = 0.0  #: the odds of a draw against one side's win, between equals
    is_davidson: float = 0.0  #: 1 if a lead gives the odds of a decided game, not the mean score
    margin: float = 0.0  #: the winner's mean margin between equals
    margin_slope: float = 0.0  #: what each unit of the winner's lead adds to that
    margin_noise: float = 1.0  #: the variance of a margin

    @property
    def drifts(self) -> bool:
        return self.walk > 0


class Run(NamedTuple):
    """What a pass over some games leaves."""

    states: Array  #: a row for each item
    field: Array  #: the mean level of the items that played lately, and how established they were
    scores: Array  #: each game's log-likelihood under its forecast
    strengths: Array  #: the mean and the variance of each strength that was asked for
    visits: Array


def filter_games(
    games: Games,
    settings: Settings,
    effects: Array,
    states: Array,
    field: Array,
    asked: tuple[Array, Array] | None = None,
    keep_visits: bool = False,
) -> Run:
    """Go on from a state through some games, which are in the order of their times.

    ``asked`` holds items and times, at which to find the strengths from the earlier games alone.
    """
    items, times = asked or (np.zeros(0, np.int64), np.zeros(0))
    order = np.argsort(times, kind="stable")
    run = Run(
        states=states.copy(),
        field=field.copy(),
        scores=np.empty(len(games.times)),
        strengths=np.empty((len(items), 2)),
        visits=np.empty((2 * len(games.times) * keep_visits, N_VISIT_COLUMNS)),
    )
    fields = games.times, games.items, games.results, games.counts, games.margins
    offsets = games.controls @ effects
    settings = Settings(*map(float, settings))
    n_visits = _filter(*fields, offsets, settings, items, times, order, *run)
    return run._replace(visits=run.visits[:n_visits])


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
def _project(
    states: Array, item: int, time: float, field: Array, settings: Settings
) -> tuple[float, ...]:
    """An item's level, form and their covariance at a later time, and how its form decayed."""
    if np.isnan(states[item, LAST]):
        start = field[0] - settings.handicap * field[1]
        return start, 0.0, settings.spread, 0.0, settings.form, 0.0
    gap = max(time - states[item, LAST], 0.0)
    decay = np.exp(-gap / settings.form_time) if settings.form else 1.0
    rust = settings.absence * np.log(1 + gap / settings.absence_time) if settings.absence else 0.0
    return (
        states[item, LEVEL] - rust,
        states[item, FORM] * decay,
        states[item, LEVEL_VARIANCE] + settings.walk * gap,
        states[item, COVARIANCE] * decay,
        settings.form + (states[item, FORM_VARIANCE] - settings.form) * decay**2,
        decay,
    )


@jit_inline
def _score_game(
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


@jit
def _filter(
    times: Array,
    items: Array,
    results: Array,
    comparisons: Array,
    margins: Array,
    offsets: Array,
    settings: Settings,
    asked_items: Array,
    asked_times: Array,
    asked_order: Array,
    states: Array,
    field: Array,
    scores: Array,
    strengths: Array,
    visits: Array,
) -> int:
    """The loop of `filter_games`. It fills in the fields of a `Run`, and counts the visits."""
    n_items = len(states)
    present = np.empty(n_items, np.int64)
    period_of = np.full(n_items, -1)
    # For the items of a period: the strength's mean and variance, and the period's own counts.
    means, variances = np.empty(n_items), np.empty(n_items)
    decays, counts = np.empty(n_items), np.empty(n_items)
    # What each game last told each of its sides: a precision, and that times a mean.
    messages = np.empty((len(times), 2, 2))
    n_visits = n_answered = begin = 0
    while True:
        # 0. Answer what is asked of the time up to this period.
        time = times[begin] if begin < len(times) else np.inf
        while n_answered < len(asked_order) and asked_times[asked_order[n_answered]] <= time:
            at = asked_order[n_answered]
            own = _project(states, asked_items[at], asked_times[at], field, settings)
            strengths[at, 0] = own[0] + own[1]
            strengths[at, 1] = own[2] + 2 * own[3] + own[4]
            n_answered += 1
        if begin == len(times):
            return n_visits

        # 1. Bring the period's items up to its time, and forecast its games.
        n_present = 0
        load = 0.0
        end = begin
        while end < len(times) and times[end] == time:
            for side in range(2):
                item = items[end, side]
                if period_of[item] != begin:
                    period_of[item] = begin
                    present[n_present] = item
                    n_present += 1
                    level, form, a, b, c, decay = _project(states, item, time, field, settings)
                    states[item, LEVEL] = level
                    states[item, FORM] = form
                    states[item, LEVEL_VARIANCE] = a
                    states[item, COVARIANCE] = b
                    states[item, FORM_VARIANCE] = c
                    means[item] = level + form
                    variances[item] = a + 2 * b + c
                    decays[item] = decay
                    counts[item] = 0.0
                counts[item] += comparisons[end]
            first, second = items[end, 0], items[end, 1]
            lead = means[first] - means[second] + offsets[end]
            doubt = variances[first] + variances[second]
            result = results[end, 0], results[end, 1], results[end, 2], margins[end]
            scores[end] = _score_game(result, lead, doubt, settings)
            load += results[end, 0] + results[end, 1] + results[end, 2]
            end += 1

        # 2. Learn from the games by expectation propagation. One sweep will do, unless the items
        # play many times in the period.
        n_sweeps = min(1 + int(np.log2(max(load / n_present, 1.0))), _MOST_SWEEPS)
        for sweep in range(n_sweeps):
            for game in range(begin, end):
                first, second = items[game, 0], items[game, 1]
                lead = means[first] - means[second] + offsets[game]
                doubt = variances[first] + variances[second]
                result = results[game, 0], results[game, 1], results[game, 2], margins[game]
                precision, gradient = _linearise(result, lead, doubt, settings)
                if sweep:  # Forget what this game said before.
                    for side in range(2):
                        item = items[game, side]
                        others = 1 / (1 / variances[item] - messages[game, side, 0])
                        means[item] = (
                            means[item] / variances[item] - messages[game, side, 1]
                        ) * others
                        variances[item] = others
                    gradient += precision * (lead - means[first] + means[second] - offsets[game])
                    doubt = variances[first] + variances[second]
                share = 1 / (1 + precision * doubt)
                for side in range(2):
                    item = items[game, side]
                    mean, variance = means[item], variances[item]
                    means[item] += (1 - 2 * side) * variance * gradient * share
                    variances[item] *= (1 + precision * (doubt - variance)) * share
                    if n_sweeps > 1:
                        messages[game, side, 0] = 1 / variances[item] - 1 / variance
                        messages[game, side, 1] = means[item] / variances[item] - mean / variance

        # 3. Share what was learned of each strength between the level and the form.
        total_level = total_standing = 0.0
        for at in range(n_present):
            item = present[at]
            with_level = states[item, LEVEL_VARIANCE] + states[item, COVARIANCE]
            with_form = states[item, FORM_VARIANCE] + states[item, COVARIANCE]
            inverse = 1 / (with_level + with_form)
            surprise = (means[item] - states[item, LEVEL] - states[item, FORM]) * inverse
            precision = (1 - variances[item] * inverse) * inverse
            before = states[item, COUNT]
            after = before + counts[item]
            half = settings.experience_count
            growth = settings.experience * half * counts[item] / ((before + half) * (after + half))
            states[item, LEVEL] += with_level * surprise + growth
            states[item, FORM] += with_form * surprise
            states[item, LEVEL_VARIANCE] -= with_level**2 * precision
            states[item, COVARIANCE] -= with_level * with_form * precision
            states[item, FORM_VARIANCE] -= with_form**2 * precision
            states[item, LAST] = time
            states[item, COUNT] = after
            total_level += states[item, LEVEL]
            total_standing += before / (before + _ESTABLISHED)
            if n_visits < len(visits):
                for column in range(N_STATE_COLUMNS):
                    visits[n_visits, column] = states[item, column]
                visits[n_visits, ITEM] = item
                visits[n_visits, DECAY] = decays[item]
                visits[n_visits, SURPRISE] = surprise
                visits[n_visits, PRECISION] = precision
                visits[n_visits, LEVEL_GAIN] = with_level * precision
                visits[n_visits, FORM_GAIN] = with_form * precision
            n_visits += 1
        field[0] = (_FIELD_MEMORY * field[0] + total_level) / (_FIELD_MEMORY + n_present)
        field[1] = (_FIELD_MEMORY * field[1] + total_standing) / (_FIELD_MEMORY + n_present)
        begin = end


@jit
def smooth_visits(visits: Array, n_items: int, found: Array) -> None:
    """Fill in the mean and the variance of the strength at each visit, given the later games too.

    This is the Bryson-Frazier smoother, which inverts nothing. For each item it carries back the
    gradient (x, y) and the curvature (p, q; q, r) of the later games in its level and form.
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


def blank_states(n_items: int) -> Array:
    states = np.zeros((n_items, N_STATE_COLUMNS))
    states[:, LAST] = np.nan
    return states
