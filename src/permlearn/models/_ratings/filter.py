"""A Kalman filter for strengths that drift.

An item's strength is its *level*, which is a random walk, plus its *form*, which reverts to 0
(Maystre, Kristof and Grossglauser 2019). The games of one time are a *period*. They are all
forecast before any is learned from. Between periods the items are taken to be independent, so a
game costs the same however many items there are.
"""

from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.outcomes import add_message, propagate, score_game
from permlearn.models._ratings.settings import Settings

#: The columns of an item's state. Its last time is NaN until it has played.
LEVEL, FORM, LEVEL_VARIANCE, COVARIANCE, FORM_VARIANCE, LAST, COUNT = range(7)
#: A *visit* is one item in one period: its state afterwards, and what the smoother needs.
ITEM, DECAY, SURPRISE, PRECISION, LEVEL_GAIN, FORM_GAIN, GROWTH = range(7, 14)
N_STATE_COLUMNS, N_VISIT_COLUMNS = 7, 14

# The field is an average over about this many of the latest visits.
_FIELD_MEMORY = 200
# An item with this many comparisons is half established.
_ESTABLISHED = 10
_MOST_SWEEPS = 10


class Run(NamedTuple):
    """What a pass over some games leaves."""

    states: Array  #: a row for each item
    field: Array  #: the mean level of the items that played lately, and how established they were
    scores: Array  #: each game's log-likelihood under its forecast
    strengths: Array  #: the mean and the variance of each strength that was asked for
    visits: Array
    messages: Array  #: what each game told each side: a precision, and that times a mean


def filter_games(
    games: Games,
    settings: Settings,
    effects: Array,
    states: Array,
    field: Array,
    asked: tuple[Array, Array] | None = None,
    keep_visits: bool = False,
    messages: Array | None = None,
) -> Run:
    """Go on from a state through some games, which are in the order of their times.

    ``asked`` holds items and times, at which to find the strengths from the earlier games alone.
    Given the ``messages`` of the games, it learns those instead of working them out.
    """
    items, times = asked or (np.zeros(0, np.int64), np.zeros(0))
    order = np.argsort(times, kind="stable")
    run = Run(
        states=states.copy(),
        field=field.copy(),
        scores=np.empty(len(games.times)),
        strengths=np.empty((len(items), 2)),
        visits=np.empty((2 * len(games.times) * keep_visits, N_VISIT_COLUMNS)),
        messages=np.empty((len(games.times), 2, 2)) if messages is None else messages,
    )
    fields = games.times, games.items, games.results, games.counts, games.margins
    offsets = games.controls @ effects
    settings = Settings(*map(float, settings))
    n_visits = _filter(*fields, offsets, settings, items, times, order, messages is not None, *run)
    return run._replace(visits=run.visits[:n_visits])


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
    are_told: bool,
    states: Array,
    field: Array,
    scores: Array,
    strengths: Array,
    visits: Array,
    messages: Array,
) -> int:
    """The loop of `filter_games`. It fills in the fields of a `Run`, and counts the visits."""
    n_items = len(states)
    present = np.empty(n_items, np.int64)
    period_of = np.full(n_items, -1)
    # For the items of a period: the strength's mean and variance, and the period's own counts.
    means, variances = np.empty(n_items), np.empty(n_items)
    decays, counts = np.empty(n_items), np.empty(n_items)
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
            scores[end] = score_game(result, lead, doubt, settings)
            load += results[end, 0] + results[end, 1] + results[end, 2]
            end += 1

        # 2. Learn from the games by expectation propagation. One sweep will do, unless the items
        # play many times in the period.
        n_sweeps = min(1 + int(np.log2(max(load / n_present, 1.0))), _MOST_SWEEPS)
        if are_told:
            for game in range(begin, end):
                for side in range(2):
                    add_message(means, variances, items[game, side], messages, game, side, 1.0)
        else:
            keeps = n_sweeps > 1 or len(visits) > 0
            for sweep in range(n_sweeps):
                propagate(
                    begin,
                    end,
                    items,
                    results,
                    margins,
                    offsets,
                    settings,
                    means,
                    variances,
                    messages,
                    sweep > 0,
                    keeps,
                )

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
                visits[n_visits, GROWTH] = growth
                visits[n_visits, DECAY] = decays[item]
                visits[n_visits, SURPRISE] = surprise
                visits[n_visits, PRECISION] = precision
                visits[n_visits, LEVEL_GAIN] = with_level * precision
                visits[n_visits, FORM_GAIN] = with_form * precision
            n_visits += 1
        field[0] = (_FIELD_MEMORY * field[0] + total_level) / (_FIELD_MEMORY + n_present)
        field[1] = (_FIELD_MEMORY * field[1] + total_standing) / (_FIELD_MEMORY + n_present)
        begin = end


def blank_states(n_items: int) -> Array:
    states = np.zeros((n_items, N_STATE_COLUMNS))
    states[:, LAST] = np.nan
    return states
