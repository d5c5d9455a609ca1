"""The side of `Ratings` that follows results through time: how they are read, and the tracker."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from permlearn._choice import list_ranked, warn_never_meet
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.models._ratings.controls import FIRST_SIDE, choose_sides
from permlearn.models._ratings.filter import COUNT, LAST
from permlearn.models._ratings.fit import ENOUGH, are_top_lists
from permlearn.models._ratings.games import (
    Games,
    Rows,
    break_into_games,
    merge_games,
)
from permlearn.models._ratings.names import hash_names, hash_used, number_names
from permlearn.models._ratings.outcomes import forecast_games
from permlearn.models._ratings.pooled import Pooled, shrink_to_field, warn_of_vague
from permlearn.models._ratings.results import Results
from permlearn.models._ratings.settings import Settings
from permlearn.models._ratings.standing import Standing, centre_strengths
from permlearn.models._ratings.tracker import Tracker
from permlearn.models._ratings.tuning import Tuned, Tuner, find_horizon
from permlearn.rankings import Observations, sample_rows, show_times

# Top-k lists are followed through time only if they rank at most so many entries in all.
_MOST_LIST_CELLS = 2**22
# Without a time, the rows are dealt into so many periods to find out what their margins say.
_N_PERIODS = 50
# The odds of a draw are matched on rows with about so many pairs.
_DRAW_PAIRS = 50_000
# A control is vague if its effect on a typical row has a larger standard error than this.
_VAGUE = 3.0


def can_follow(results: Results) -> bool:
    """Whether the filter has anything to add to the pooled ratings."""
    table = results.observed.table
    if results.observed.time is None:
        return results.margins is not None
    if table.tied_last.any() and table.n_ranked.sum() > _MOST_LIST_CELLS:
        warn(
            "These lists leave out too many items to be followed through time, so the ratings "
            "pool all time.",
            ApproximationWarning,
            "To say so yourself, give " + option("time", False) + ".",
        )
        return False
    return True


@saved_as("part.RatingTimeline")
class Timeline:
    """Pooled ratings have one too, from which they forecast and learn more."""

    _state = {
        "tracker_": Tracker,
        "pooled_": (Tracker, None),  # Carries a pooled table on, which is not shrunken.
        "clock_": str,  # As `Results.read_times` names it.
        "horizon_": float,
        "are_lists_": bool,
        "has_draws_": bool,
        "margin_unit_": float,  # 0 without margins.
        "inflation_": float,  # Of every variance, because rows are related.
        "freedom_": float,
        "n_tuned_": float,  # The comparisons on which the settings were chosen.
        "is_filtered_": bool,  # Whether the present ratings are the tracker's.
    }

    def __init__(self) -> None:
        self.tracker_ = Tracker()
        self.pooled_: Tracker | None = None
        self.clock_ = "none"
        self.horizon_ = self.freedom_ = self.n_tuned_ = np.inf
        self.are_lists_ = self.is_filtered_ = False
        self.has_draws_ = True
        self.margin_unit_ = 0.0
        self.inflation_ = 1.0

    @property
    def drifts(self) -> bool:
        return self.tracker_.settings.drifts

    def fit(self, results: Results, ties: str, home: bool | None) -> tuple[list[Hashable], Array]:
        """Tune the tracker and run it. Gives the controls' names and their estimates."""
        observed = results.observed
        n_items = observed.table.n_items
        self._learn_ties(results, ties)
        times, self.clock_ = results.read_times()
        if results.margins is not None:
            sizes = np.abs(results.margins[np.nan_to_num(results.margins) != 0])
            self.margin_unit_ = float(np.median(sizes)) if len(sizes) else 1.0
        sides = choose_sides(observed, results.controls, home)
        rows, names = results.to_rows(times, sides, self.margin_unit_)
        hashes = hash_names(observed.table.item_names)
        pairs, origins = self._break(rows, hashes)
        if sides is not None and home is None and _repeats_others(pairs.controls):
            rows, names = results.to_rows(times, None, self.margin_unit_)
            pairs, origins = self._break(rows, hashes)
        games = merge_games(pairs, hashes)
        if not games.results.any():
            raise InputError("Every row is a tie, so there is nothing to rate the items by.")

        if self.clock_ == "none":
            dealt = np.random.default_rng(0).integers(_N_PERIODS, size=len(times))
            tuned_on = merge_games(pairs._replace(times=1.0 * dealt[origins]), hashes)
        elif observed.groups is not None:
            gathered = results.gather_groups(times)
            tuned_on = merge_games(pairs._replace(times=gathered[origins]), hashes)
        else:
            tuned_on = games
            self.n_tuned_ = float(2 * games.counts.sum())
        tuner = Tuner(tuned_on, n_items)
        tuned = tuner.tune(ties == "davidson", may_drift=self.clock_ != "none")
        self._restart(tuned, games, n_items)
        if not self.drifts and results.margins is None:  # The pooled fit will take over.
            return names, np.zeros((0, 3))

        warn_never_meet(observed.table, observed.weights)
        if observed.groups is not None:
            self._allow_for_groups(observed, pairs, origins)
        estimates = self._estimate_effects(tuner, tuned)
        warn_of_vague(names, estimates[:, 1] * tuner.units > _VAGUE)
        return names, estimates

    def adopt(self, pooled: Pooled, results: Results, ties: str) -> None:
        """Take the table from the pooled ratings, which are exact where nothing drifts."""
        standing = pooled.standing
        tracker = self.tracker_
        counts = standing.comparisons
        effects = pooled.control_estimates[:, 0].copy()
        if self.clock_ == "none":
            self._learn_ties(results, ties)
            strengths, spread = shrink_to_field(pooled)
            settings = Settings(spread, is_davidson=ties == "davidson")
            if self.has_draws_ and results.observed.table.tied.any():
                delta = self._match_draws(strengths[:, 0], results, settings)
                settings = settings._replace(delta=delta)
            tracker.adopt(settings, effects, strengths, counts, np.where(counts > 0, 0, np.nan))
        elif len(tracker.effects_) == len(effects):
            tracker.effects_ = effects
        else:  # The pooled fit has dropped the first side's advantage, or kept it after all.
            games = self.read_games(results, standing.names, pooled.control_names)[0]
            games = merge_games(games, hash_names(standing.names))
            tracker.restart(tracker.settings, effects, games, len(counts))

        spread = np.mean(standing.ratings[counts > 0] ** 2) + 0.1
        variances = standing.uncentred_variances()
        variances[counts < ENOUGH] = np.minimum(variances[counts < ENOUGH], spread)
        strengths = np.column_stack([standing.ratings, variances.clip(1e-12)])
        settings = tracker.settings._replace(spread=spread)
        last = tracker.states_[:, LAST]
        self.pooled_ = Tracker().adopt(settings, effects, strengths, counts, last)
        self.is_filtered_ = False

    def extend(self, results: Results, names: Array, controls: list[Hashable]) -> Array | None:
        """Learn from later rows. If the settings are chosen anew, gives the controls' estimates."""
        tracker = self.tracker_
        if self.clock_ == "none":
            results = replace(results, observed=replace(results.observed, time=None))
        games = self.read_games(results, names, controls, are_later=True)[0]
        games = merge_games(games, hash_used(names, games.items))
        tracker.learn(games, len(names))
        if self.pooled_ is not None:
            self.pooled_.learn(games, len(names))
        self.is_filtered_ = True
        if tracker.states_[:, COUNT].sum() <= 2 * self.n_tuned_:
            return None
        games = tracker.games
        tuner = Tuner(games, len(names))
        tuned = tuner.tune(bool(tracker.settings.is_davidson), may_drift=True)
        self._restart(tuned, games, len(names))
        self.n_tuned_ = float(2 * games.counts.sum())
        return self._estimate_effects(tuner, tuned)

    def backtest(
        self, results: Results, names: Array, controls: list[Hashable]
    ) -> tuple[Games, Array, Array]:
        """Every pair of the rows, with its sides as they were given; its row; and its forecast."""
        table = results.observed.table
        games, origins = self.read_games(results, names, controls, are_later=True)
        later = merge_games(games, hash_used(names, games.items))
        if table.n_ranked.max() > 2:
            games, origins = self.read_games(results, names, controls, all_pairs=True)
        numbers = number_names(names, table.item_names)[0]
        if table.swapped is not None:
            first = numbers[table.indices[table.indptr[:-1] + table.swapped]]
            games = games.turn(games.items[:, 0] != first[origins])
        else:
            columns = np.zeros(len(names), np.int64)
            columns[numbers] = np.arange(len(numbers))
            games = games.turn(columns[games.items[:, 0]] > columns[games.items[:, 1]])
            order = np.lexsort((*columns[games.items.T[::-1]], origins))
            games = games.take(order)
            origins = origins[order]
        return games, origins, self.tracker_.forecast(games, len(names), later)

    def stand(self, names: Array, time: float | None = None) -> tuple[Standing, Array]:
        """The tracker's ratings at a time, by default now, and when each item had last played."""
        tracker = self.pooled_ if time is None and self.pooled_ is not None else self.tracker_
        strengths, states = tracker.strengths(tracker.now if time is None else time)
        if np.isnan(states[:, LAST]).all():
            first = self._show(self.tracker_.games.times[0])
            raise InputError(option("as_of") + f" is before the first result, of {first}.")
        is_active = self.find_active(states[:, LAST])
        is_counted = is_active if self.drifts else states[:, COUNT] > 0
        ratings, variances = centre_strengths(strengths, is_counted)
        standing = Standing(
            names=names,
            ratings=ratings,
            centres=ratings,
            errors=np.sqrt(self.inflation_ * variances),
            stretch=np.zeros(len(names)),
            freedom=np.full(len(names), self.freedom_),
            covariance=None,
            comparisons=states[:, COUNT].copy(),
            is_active=is_active,
            are_independent=True,
        )
        return standing, states[:, LAST]

    def find_active(self, last: Array) -> Array:
        """Which items played within the horizon before the latest of these times."""
        return last + self.horizon_ >= np.nanmax(last)

    def _learn_ties(self, results: Results, ties: str) -> None:
        self.are_lists_ = are_top_lists(results.observed, results.are_lists)
        self.has_draws_ = ties != "unrecorded"

    def _break(self, rows: Rows, hashes: Array, all_pairs: bool = False) -> tuple[Games, Array]:
        options = {"are_lists": self.are_lists_, "has_draws": self.has_draws_}
        return break_into_games(rows, hashes, **options, all_pairs=all_pairs)

    def _restart(self, tuned: Tuned, games: Games, n_items: int) -> None:
        self.tracker_.restart(tuned.settings, tuned.effects, games, n_items)
        if self.drifts:
            self.pooled_ = None
        self.is_filtered_ = True
        if self.clock_ == "none":
            self.tracker_.batches_ = []
        else:
            self.horizon_ = find_horizon(games, self.clock_ == "dates")

    def read_games(
        self,
        results: Results,
        names: Array,
        controls: list[Hashable],
        *,
        are_later: bool = False,
        all_pairs: bool = False,
    ) -> tuple[Games, Array]:
        """The pairs of some rows, with the model's items and controls; and the row of each."""
        observed = results.observed
        times, clock = results.read_times()
        if self.clock_ != "none":
            self.check_clock(clock)
            if are_later and times.min() < self.tracker_.now:
                raise InputError(
                    f"Row {times.argmin()} is of {self._show(times.min())}, and the model has "
                    f"already seen results of {self._show(self.tracker_.now)}.",
                    "Give only later rows, or fit all the rows anew.",
                )
        if results.margins is not None and not self.margin_unit_:
            fault = " was given, but the model was fitted without any."
            raise InputError(option("margins", text="margins") + fault, "Give them to fit too.")
        sides = results.read_sides() if FIRST_SIDE in controls else None
        rows, found = results.to_rows(times, sides, self.margin_unit_)
        if set(found) == set(controls):
            rows = rows._replace(controls=rows.controls[:, [*map(found.index, controls)]])
        elif len(found) != len(controls) or (_are_named(found) and _are_named(controls)):
            raise InputError(
                f"The model's controls are {listing(controls) or 'none'}, and these rows have "
                f"{listing(found) or 'none'}.",
                "Give the same " + option("controls", text="controls") + " as to fit.",
            )
        own = observed.table.item_names
        games, origins = self._break(rows, hash_used(own, rows.table.indices), all_pairs)
        return games._replace(items=number_names(names, own)[0][games.items]), origins

    def check_clock(self, clock: str) -> None:
        if clock != self.clock_:
            raise InputError(
                f"The model's times are {self.clock_}, and these rows have {clock}.",
                f"Give {self.clock_} in " + option("time") + ".",
            )

    def _show(self, time: float) -> str:
        if self.clock_ == "dates":
            return str(show_times(np.array(time), "dates").astype("datetime64[D]"))
        return f"{time:.12g}"

    def _estimate_effects(self, tuner: Tuner, tuned: Tuned) -> Array:
        errors = tuner.find_effect_errors(tuned) * np.sqrt(self.inflation_)
        return np.column_stack([tuned.effects, errors, np.full(len(errors), self.freedom_)])

    def _allow_for_groups(self, observed: Observations, pairs: Games, origins: Array) -> None:
        """Widen every interval by as much as the forecasts' errors agree within a group."""
        n_items = observed.table.n_items
        chances = self.tracker_.forecast(pairs, n_items)
        excess = pairs.results - pairs.results.sum(axis=1, keepdims=True) * chances
        surprises = excess[:, 0] - excess[:, 2]
        cells = np.outer(surprises, [1, -1]).ravel(), (origins.repeat(2), pairs.items.ravel())
        terms = sparse.csr_array(cells, (len(observed), n_items))
        unrelated = replace(observed, groups=None).variances(terms).sum()
        self.freedom_ = max(observed.n_units - 1, 2)
        related = observed.variances(terms).sum() * (1 + 1 / self.freedom_)
        self.inflation_ = float(max(related / unrelated, 1))

    def _match_draws(self, ratings: Array, results: Results, settings: Settings) -> float:
        """The delta under which a sample of the rows would hold as many draws as it does."""
        observed = results.observed
        most = max(2 * _DRAW_PAIRS // min(int(observed.table.n_ranked.max()) ** 2, 20_000), 5)
        chosen, weights = sample_rows(observed.weights, most, np.random.default_rng(0))
        table = list_ranked(observed.table[chosen])
        zeros = np.zeros(len(chosen))
        rows = Rows(table, zeros, weights, weights, np.zeros((len(table.indices), 0)), zeros)
        games, _ = self._break(rows, np.arange(table.n_items, dtype=np.uint64))
        leads = ratings[games.items] @ [1, -1]
        totals = games.results.sum(axis=1)
        n_draws = games.results[:, 1].sum()

        def excess(log_delta: float) -> float:
            trial = settings._replace(delta=np.exp(log_delta))
            return totals @ forecast_games(leads, 0, trial)[:, 1] - n_draws

        if excess(-12) >= 0:
            return 0.0
        return float(np.exp(12 if excess(12) <= 0 else brentq(excess, -12, 12, xtol=1e-4)))

    def _check_state(self, lengths: Lengths) -> None:
        require(self.clock_ in ("none", "dates", "numbers"), "its clock is unknown")
        require(bool(self.tracker_.batches_) == (self.clock_ != "none"), "its games are missing")


def _repeats_others(controls: Array) -> bool:
    """Whether the first control, which is the first side, is made up of the others."""
    side = controls[:, 0]
    others = controls[:, 1:]
    residuals = side - others @ np.linalg.lstsq(others, side, rcond=None)[0]
    return bool(residuals @ residuals < 1e-6 * (side @ side))


def _are_named(controls: list[Hashable]) -> bool:
    return not any(isinstance(name, int) for name in controls)
