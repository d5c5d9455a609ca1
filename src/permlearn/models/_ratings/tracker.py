"""The filter, with its settings and all the games that it has seen."""

from typing import Self

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as, within
from permlearn.models._ratings.filter import (
    COUNT,
    ITEM,
    LAST,
    LEVEL,
    LEVEL_VARIANCE,
    Run,
    blank_states,
    filter_games,
)
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.outcomes import forecast_games
from permlearn.models._ratings.settings import Settings
from permlearn.models._ratings.smoother import revise_games, smooth


@saved_as("part.RatingTracker")
class Tracker:
    """The present state answers for later times. For earlier ones the games are played again.

    One that has no earlier times to answer for keeps no games.
    """

    _state = {
        "settings_": "f8 14",
        "effects_": "f8 c",
        "states_": "f8? N 7",
        "field_": "f8 2",
        "batches_": list[np.ndarray],  # The games, packed; a list, so that adding some is cheap.
    }

    def restart(self, settings: Settings, effects: Array, games: Games, n_items: int) -> Self:
        """Take these settings, and learn from these games alone."""
        self.settings_ = np.array(settings, np.float64)
        self.effects_ = effects
        run = self._revise(games, n_items)
        self.states_ = run.states
        self.field_ = run.field
        self.batches_: list[Array] = [games.pack()]
        return self

    def adopt(
        self, settings: Settings, effects: Array, strengths: Array, counts: Array, last: Array
    ) -> Self:
        """Go on from the mean and the variance that another fit gives each steady strength."""
        self.settings_ = np.array(settings, np.float64)
        self.effects_ = effects
        self.states_ = blank_states(len(counts))
        self.states_[:, [LEVEL, LEVEL_VARIANCE, COUNT, LAST]] = np.c_[strengths, counts, last]
        self.field_ = np.array([np.average(strengths[:, 0], weights=counts), 0])
        self.batches_ = []
        return self

    @property
    def settings(self) -> Settings:
        return Settings(*self.settings_.tolist())

    @property
    def games(self) -> Games:
        return Games.unpack(np.concatenate(self.batches_))

    @property
    def now(self) -> float:
        """The time of the last game."""
        return float(np.nanmax(self.states_[:, LAST]))

    def learn(self, games: Games, n_items: int) -> None:
        """From games that are no earlier than the last, and may bring new items."""
        run = self._run(games, self._widened(n_items), self.field_)
        self.states_ = run.states
        self.field_ = run.field
        if self.batches_:
            self.batches_ = [*self.batches_, games.pack()]

    def strengths(self, time: float) -> tuple[Array, Array]:
        """Each item's mean and variance from the games up to and at this time, and its state."""
        states = self.states_
        field = self.field_
        if time < self.now:
            games = self.games
            run = self._revise(games.take(games.times <= time), len(states))
            states = run.states
            field = run.field
        asked = np.arange(len(states)), np.full(len(states), time)
        return self._run(self._no_games, states, field, asked).strengths, states

    def forecast(self, fixtures: Games, n_items: int, later: Games | None = None) -> Array:
        """Three chances for each fixture, from the earlier games, which ``later`` adds to.

        A fixture without a time is played now, after all the games.
        """
        later = self._no_games if later is None else later
        items = fixtures.items.ravel()
        times = fixtures.times.repeat(2)
        strengths = np.empty((len(items), 2))
        if (is_past := (times <= self.now) & bool(self.batches_)).any():
            asked = items[is_past], times[is_past]
            start = blank_states(n_items), np.zeros(2)
            strengths[is_past] = self._run(self.games, *start, asked).strengths
        asked = items[~is_past], np.where(np.isnan(times), self.now, times)[~is_past]
        strengths[~is_past] = self._run(later, self._widened(n_items), self.field_, asked).strengths
        means, variances = strengths.T
        leads = means[::2] - means[1::2] + fixtures.controls @ self.effects_
        doubts = variances[::2] + variances[1::2]
        return forecast_games(leads, doubts, self.settings)

    def smooth(self) -> tuple[Array, Array, Array]:
        """For each period of each item: the item, the time, and the strength given all games."""
        run = self._revise(self.games, len(self.states_))
        return run.visits[:, ITEM].astype(np.int64), run.visits[:, LAST], smooth(run)

    @property
    def _no_games(self) -> Games:
        return Games.fixtures(np.zeros(0), np.zeros((0, 2)), np.zeros((0, len(self.effects_))))

    def _widened(self, n_items: int) -> Array:
        return np.vstack([self.states_, blank_states(n_items - len(self.states_))])

    def _revise(self, games: Games, n_items: int) -> Run:
        return revise_games(games, self.settings, self.effects_, n_items)

    def _run(
        self, games: Games, states: Array, field: Array, asked: tuple[Array, Array] | None = None
    ) -> Run:
        return filter_games(games, self.settings, self.effects_, states, field, asked)

    def _check_state(self, lengths: Lengths) -> None:
        require(np.isfinite(self.states_[:, LAST]).any(), "no item has played")
        for batch in self.batches_:
            is_packed = batch.dtype == "f8" and batch.shape[1:] == self._no_games.pack().shape[1:]
            require(is_packed and np.isfinite(batch[:, :3]).all(), "its games are damaged")
            require(within(Games.unpack(batch).items, lengths["N"]), "its games name unknown items")
