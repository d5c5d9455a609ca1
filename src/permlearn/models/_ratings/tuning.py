"""The filter's settings, chosen so that each period is forecast best from the earlier ones."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint, map_threads, serial_blas
from permlearn.models._ratings.filter import blank_states, filter_games
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.settings import Settings

_STEADY = ("spread", "handicap")
_MARGINS = ("margin", "margin_slope", "margin_noise")
_DRIFTING = ("form", "form_time", "experience", "experience_count", "absence", "absence_time")
#: The settings that may be negative, each with the standard deviation of its prior around 0. The
#: others are tuned by their logarithms, with a prior around where they start.
_SIGNED = {"handicap": 1.0, "experience": 1.0, "absence": 0.1, "margin": 10.0, "margin_slope": 1.0}
_LOG_DEVIATION = 2.0
_CONTROL_DEVIATION = 10.0
# The gains in log-likelihood that show drift: by a random walk alone, and by all its kinds.
# Steady strengths reach one of them about once in 50 tries.
_WALK_EVIDENCE, _ANY_EVIDENCE = 3.0, 7.0
# A form lasts at least this many of the usual gaps between an item's games. A briefer one would be
# mere noise in the results, which would stretch the scale of the ratings.
_BRIEFEST_FORM = 3
_RECENT = 1 / 3  # Of the games.
_DIFFERENCE = 1e-5
_MOST_STEPS = 30
_MANY_GAMES = 100_000


class Tuned(NamedTuple):
    """Some settings, and how well they forecast."""

    settings: Settings
    effects: Array  #: of the controls
    scores: Array  #: each game's log-likelihood


class Tuner:
    """Tunes the filter on some games."""

    def __init__(self, games: Games, n_items: int) -> None:
        self._games = games
        self._n_items = n_items
        self._n_unscored = 0  # The first games may be learned from, but not scored.
        self._weights = games.results.sum(axis=1)
        self.units = np.sqrt(np.average(games.controls**2, axis=0, weights=self._weights))
        self.units[self.units == 0] = 1
        gaps = find_gaps(games)
        self._gap = float(np.median(gaps) if len(gaps) else np.ptp(games.times))

    def tune(self, is_davidson: bool, may_drift: bool) -> Tuned:
        """The best settings, in which nothing drifts unless the forecasts clearly gain by it."""
        games = self._games
        drawn = games.results[:, 1].sum() / self._weights.sum()
        start = Settings(delta=2 * drawn / (1.001 - drawn), is_davidson=float(is_davidson))
        names = [*_STEADY, *["delta"] * bool(drawn)]
        if (has_margin := ~np.isnan(games.margins)).any():
            margins = games.margins[has_margin]
            start = start._replace(margin=margins.mean(), margin_noise=margins.var() + 0.01)
            names += _MARGINS
        steady = self._climb(self._try(start, np.zeros(len(self.units))), names)
        span = games.times[-1] - games.times[0]
        if not (span and may_drift):
            return steady

        # Try walks and forms of every plausible speed, since the gain is flat far from the best.
        gap = self._gap
        times = np.geomspace(30 * span, min(10 * gap, span), 5)
        base = steady.settings
        walks = [base._replace(walk=(base.spread + 0.3) / time) for time in times]
        forms = [base._replace(form=0.1, form_time=time) for time in (5 * gap, 25 * gap)]
        walk = self._try_all(walks, steady.effects)
        if max(_gain(walk, steady), _gain(self._try_all(forms, steady.effects), steady)) < 0.5:
            return steady
        walk = self._climb(walk, [*names, "walk"], most_steps=2)
        start = walk.settings._replace(
            form=0.02,
            form_time=10 * gap,
            experience_count=max(games.counts.sum() / self._n_items, 1),
            absence_time=5 * gap,
        )
        full = self._climb(self._try(start, walk.effects), [*names, "walk", *_DRIFTING])
        if (
            _gain(full, walk) > _ANY_EVIDENCE - _WALK_EVIDENCE
            and _gain(full, steady) > _ANY_EVIDENCE
        ):
            return self._bring_up_to_date(full)
        walk = self._climb(walk, [*names, "walk"])
        return self._bring_up_to_date(walk) if _gain(walk, steady) > _WALK_EVIDENCE else steady

    def _bring_up_to_date(self, tuned: Tuned) -> Tuned:
        """Take the odds of a draw and the effects from the recent games, if they have changed."""
        names = ["delta"] * bool(tuned.settings.delta)
        if not names and not len(self.units):
            return tuned
        totals = self._weights.cumsum()
        self._n_unscored = int(np.searchsorted(totals, (1 - _RECENT) * totals[-1]))
        before = self._try(tuned.settings, tuned.effects)
        recent = self._climb(before, names)
        if _gain(recent, before) > _WALK_EVIDENCE + len(self.units):
            return recent
        self._n_unscored = 0
        return tuned

    def find_effect_errors(self, tuned: Tuned) -> Array:
        """The standard errors of the controls' effects: a sandwich whose units are the periods."""
        steps = 0.01 * np.diag(1 / self.units)

        def slopes(effects: Array) -> Array:
            moved = [self._try(tuned.settings, effects + step).scores for step in steps / 1000]
            return (moved - self._try(tuned.settings, effects).scores) * 1e5

        if not len(steps):
            return np.zeros(0)
        here = slopes(tuned.effects)
        curvature = [100 * (here - slopes(tuned.effects + step)).sum(axis=1) for step in steps]
        prior = np.eye(len(steps)) / _CONTROL_DEVIATION**2
        inverse = np.linalg.pinv(np.add(curvature, np.transpose(curvature)) / 2 + prior)
        scatter = ((inverse @ self._sum_periods(here)) ** 2).sum(axis=1)
        return np.sqrt(np.maximum(scatter, np.abs(inverse.diagonal()))) / self.units

    def _try(self, settings: Settings, effects: Array) -> Tuned:
        checkpoint()
        run = filter_games(self._games, settings, effects, blank_states(self._n_items), np.zeros(2))
        run.scores[: self._n_unscored] = 0
        return Tuned(settings, effects, run.scores)

    def _try_all(self, candidates: Iterable[Settings], effects: Array) -> Tuned:
        tried = map_threads(lambda settings: self._try(settings, effects), candidates)
        return max(tried, key=lambda tuned: tuned.scores.sum())

    def _sum_periods(self, values: Array) -> Array:
        starts = np.flatnonzero(np.diff(self._games.times, prepend=-np.inf))
        return np.add.reduceat(values, starts, axis=-1)

    def _climb(self, start: Tuned, names: list[str], most_steps: int = _MOST_STEPS) -> Tuned:
        """Tune these settings and the effects, by the method of Berndt, Hall, Hall and Hausman."""
        is_log = np.array([name not in _SIGNED for name in names], bool)
        point = np.array([getattr(start.settings, name) for name in names], np.float64)
        floors = _BRIEFEST_FORM * self._gap * np.array([name == "form_time" for name in names])
        point[is_log] = np.log((point - floors)[is_log])
        centre = np.append(point * is_log, np.zeros(len(self.units)))
        point = np.append(point, start.effects * self.units)
        deviations = [_SIGNED.get(name, _LOG_DEVIATION) for name in names]
        precision = np.append(deviations, np.full(len(self.units), _CONTROL_DEVIATION)) ** -2.0

        def evaluate(point: Array) -> Tuned:
            values, effects = np.split(point, [len(names)])
            values = np.where(is_log, floors + np.exp(values), values)
            settings = start.settings._replace(**dict(zip(names, values, strict=True)))
            return self._try(settings, effects / self.units)

        def height(point: Array, tuned: Tuned) -> float:
            return tuned.scores.sum() - precision @ (point - centre) ** 2 / 2

        best = start
        # A step that gains less than this is the last. Many games make a step dear.
        total = self._weights.sum()
        enough = 0.05 + 1e-5 * total + 1e-4 * max(min(total, len(self._weights)) - _MANY_GAMES, 0)
        for _ in range(most_steps):
            nudged = point + _DIFFERENCE * np.eye(len(point))
            slopes = np.array(map_threads(lambda near: evaluate(near).scores, nudged))
            slopes -= best.scores
            gradient = slopes.sum(axis=1) / _DIFFERENCE - precision * (point - centre)
            # A game of weight w < 1 has w² times the squared slope, but w times the curvature.
            slopes /= _DIFFERENCE * np.sqrt(self._weights.clip(1e-12, 1))
            with serial_blas():
                step = np.linalg.solve(slopes @ slopes.T + np.diag(precision), gradient)
            step /= max(np.abs(step).max() / 1.5, 1)

            # Halve a step that overshoots, and double one for as long as that gains.
            reached = height(point, best)
            found = evaluate(point + step)
            for _ in range(8):
                if height(point + step, found) > reached:
                    break
                step /= 2
                found = evaluate(point + step)
            else:
                break
            while np.abs(step).max() < 1.5:
                further = evaluate(point + 2 * step)
                if not height(point + 2 * step, further) > height(point + step, found):
                    break
                step *= 2
                found = further
            point = point + step
            best = found
            if height(point, best) - reached < enough:
                break
        return best


def find_gaps(games: Games) -> Array:
    """The times from each period in which an item played to its next."""
    items = games.items.ravel()
    order = np.argsort(items, kind="stable")
    gaps = np.diff(games.times[order // 2])[np.diff(items[order]) == 0]
    return gaps[gaps > 0]


def _gain(new: Tuned, old: Tuned) -> float:
    return float(new.scores.sum() - old.scores.sum())


def find_horizon(games: Games, are_dates: bool) -> float:
    """The absence after which an item is inactive: far longer than those that items return from.

    A year is always allowed, for the break between seasons, unless it is much of the whole time.
    """
    gaps = find_gaps(games)
    span = float(np.ptp(games.times))
    if not len(gaps):
        return np.inf
    usual, long = np.quantile(gaps, [0.9, 0.99])
    return float(max(4 * usual, 1.2 * long, min(366, span / 4) * are_dates))
