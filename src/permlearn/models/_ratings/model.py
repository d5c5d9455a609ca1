"""Ratings with intervals, from matches, races or any other rankings."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import TIES
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.exceptions import InputError
from permlearn.models._ratings.controls import FIRST_SIDE, find_controls
from permlearn.models._ratings.filter import LAST
from permlearn.models._ratings.fixtures import read_advantages, read_sides, read_times
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.history import trace_history
from permlearn.models._ratings.names import as_list, find_names, number_names
from permlearn.models._ratings.pooled import pool_ratings
from permlearn.models._ratings.results import Results
from permlearn.models._ratings.standing import Standing
from permlearn.models._ratings.timeline import Timeline, can_follow
from permlearn.rankings import RankingData, read_moment, show_times, t_quantile

#: The names of the columns of a forecast.
OUTCOMES = ["first_wins", "draw", "second_wins"]


@saved_as("Ratings")
class Ratings(BaseEstimator):
    """The model behind `permlearn.leaderboard`: an item that leads by d wins with odds ``exp(d)``.

    Matches follow the Bradley-Terry model. A longer ranking is read as its pairs, in which a tie is
    a draw unless it only ends a top-k list, and the errors allow for those pairs coming from one
    row. An item with fewer than 30 comparisons is drawn towards the average, so that none tops the
    table on one lucky game; its interval is not. A warning names the items that only win, only lose
    or never meet the rest.

    Given ``time``, the strengths may drift. Each is then a level that wanders and a form that
    fades, with a lower start for newcomers, a gain with experience and a change with absence. The
    rates of all these are the ones under which each day is forecast best from the days before it.
    Unless that clearly beats steady strengths, the ratings are the pooled ones.

    Parameters
    ----------
    ties : {"half", "davidson", "unrecorded"}, default="half"
        What a draw between two items means, as in `PlackettLuce`.
    home : bool, optional
        Whether the first side of a match has an advantage, such as playing at home or being shown
        on the left. By default it is fitted wherever the results can tell it apart, unless the
        first side wins or loses four games in five, as when the winner is listed first.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    ratings_ : ndarray of shape (n_items,)
        The log-worth of each item, with mean 0. If they drift, it is that after the last game, and
        the mean is over the active items.
    standard_errors_ : ndarray of shape (n_items,)
        The standard error of each. Past 5,000 items it is approximate, with a warning.
    effects_ : DataFrame
        A row for each control, and for the ``"first side"`` if that was fitted: its ``effect`` on
        the log-odds for each unit, its ``std_error``, and a 95% interval from ``lower`` to
        ``upper``.
    drifts_ : bool
        Whether the results showed that the strengths change.
    horizon_ : float
        The absence after which an item is inactive, in days or in the units of ``time``.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns, and then those that `partial_fit` added.

    See Also
    --------
    PlackettLuce : The plain maximum likelihood, with a probability for each whole ranking.
    permlearn.plot.leaderboard : A figure of the summary.

    References
    ----------
    Bradley and Terry (1952). Rank analysis of incomplete block designs. Biometrika 39.

    Maystre, Kristof and Grossglauser (2019). Pairwise comparisons with flexible time-dynamics. KDD.

    Mogstad, Romano, Shaikh and Wilhelm (2024). Inference for ranks with applications to mobility
    across neighbourhoods and academic achievement across countries. Review of Economic Studies 91.

    Examples
    --------
    Two equal teams, of which the host wins three games in four.

    >>> from permlearn import SparseRankings
    >>> games = SparseRankings.from_pairs(list("aabb"), list("bbaa"), [1, 0, 1, 0])
    >>> model = Ratings().fit(games, sample_weight=[75, 25, 75, 25])
    >>> model.effects_.round(2)
                effect  std_error  lower  upper
    control
    first side     1.1       0.16   0.78   1.42
    """

    __metadata_request__fit = {"ranks": UNUSED, "groups": True}
    __metadata_request__partial_fit = {"ranks": UNUSED}
    __metadata_request__predict_proba = {"first": UNUSED, "second": UNUSED}

    _state = {
        "item_names_": "any N",
        "ratings_": "f8 N",
        "standard_errors_": "f8 N",
        "centres_": "f8 N",
        "stretch_": "f8 N",
        "freedom_": "f8? N",
        "covariance_": ("f8 N N", None),
        "comparisons_": "f8 N",
        "control_names_": "O c",
        "control_estimates_": "f8? c 3",  # The effect, its error, and that error's freedom.
        "timeline_": Timeline,
    }

    def __init__(
        self, ties: str = "half", *, home: bool | None = None, weight_kind: str | None = None
    ) -> None:
        self.ties = ties
        self.home = home
        self.weight_kind = weight_kind

    def fit(
        self,
        ranks: Table,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        controls: Any = None,
        *,
        time: Any = None,
        margins: Any = None,
    ) -> Self:
        """Rate the items.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The matches, races or lists.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
            A label that related rows share, such as their prompt or their judge, or a column for
            each such relation. The intervals then allow for that.
        controls : array-like, DataFrame or dict, optional
            What else may decide a row. For pairs, give one value for each row and control, which is
            the advantage of the first side, such as the first answer's length less the second's.
            For any rankings, give an array of shape (n_rows, n_items, n_controls). Beside a
            `permlearn.io.RankingData`, names of its columns will do, with ``"a,b"`` for a less b.
        time : array-like of shape (n_rows,) or False, optional
            The date of each row, or any number that counts time. The rows of one day are
            simultaneous, and may come in any order. By default it is the time of a
            `permlearn.io.RankingData`; False pools all time.
        margins : array-like of shape (n_rows,), optional
            For matches, the first side's score less the second's, or NaN where that is unknown.
            The model finds out how much they say. Columns are named as for ``controls``.

        Returns
        -------
        self
            The fitted model.
        """
        check_choice("ties", self.ties, TIES)
        meaning = {"sample_weight": sample_weight, "weight_kind": self.weight_kind}
        results = Results.read(ranks, controls, margins, **meaning, groups=groups, time=time)
        names = results.observed.table.item_names
        observed, found = find_controls(results.observed, controls, self.home, results.data)
        timeline = Timeline()
        is_pooled = True
        if can_follow(results):
            control_names, estimates = timeline.fit(results, self.ties, self.home)
            is_pooled = not timeline.drifts and margins is None
        if is_pooled:
            pooled = pool_ratings(observed, found, self.ties, self.home, results.are_lists)
            standing, control_names, estimates, _ = pooled
            timeline.adopt(pooled, results, self.ties)
        else:
            standing, _ = timeline.stand(names)
        self.timeline_ = timeline
        self.control_names_ = np.fromiter(control_names, object, len(control_names))
        self.control_estimates_ = estimates
        self._keep(standing)
        return self

    def partial_fit(
        self,
        ranks: Table,
        y: Any = None,
        sample_weight: Any = None,
        controls: Any = None,
        *,
        time: Any = None,
        margins: Any = None,
    ) -> Self:
        """Learn from more results, which may bring new items, at the cost of those rows alone.

        The rates of drift and the controls' effects stay as they are, until the dated games have
        more than doubled since they were chosen. If the rows had groups, they stay for good.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The new matches, races or lists. Their items are matched by name.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        controls : array-like, DataFrame or dict, optional
            The same controls as in `fit`.
        time : array-like of shape (n_rows,), optional
            The date of each row. None may be earlier than the last that the model has seen.
        margins : array-like of shape (n_rows,), optional
            The first side's score less the second's, if `fit` was given such margins.

        Returns
        -------
        self
            The updated model.
        """
        if not hasattr(self, "timeline_"):
            return self.fit(ranks, None, sample_weight, None, controls, time=time, margins=margins)
        results = self._read_more(ranks, sample_weight, controls, time, margins)
        _, names = number_names(self.item_names_, results.observed.table.item_names)
        estimates = self.timeline_.extend(results, names, self.control_names_.tolist())
        if estimates is not None:
            self.control_estimates_ = estimates
        self._keep(self.timeline_.stand(names)[0])
        return self

    @property
    def effects_(self) -> pd.DataFrame:
        """The effects of the controls, with their errors."""
        effects, errors, freedom = self.control_estimates_.T
        margins = errors * t_quantile(freedom, 0.025)
        columns = {"effect": effects, "std_error": errors}
        columns |= {"lower": effects - margins, "upper": effects + margins}
        index = pd.Index(self.control_names_.tolist(), name="control", tupleize_cols=False)
        return pd.DataFrame(columns, index)

    @property
    def drifts_(self) -> bool:
        """Whether the strengths change."""
        return self.timeline_.drifts

    @property
    def horizon_(self) -> float:
        """The absence after which an item is inactive."""
        return self.timeline_.horizon_

    def summary(
        self, confidence: float = 0.95, *, scale: str = "log", as_of: Any = None
    ) -> pd.DataFrame:
        """Tabulate the ratings, and say how sure each rating and each position is.

        Parameters
        ----------
        confidence : float, default=0.95
            The level of each interval.
        scale : {"log", "elo"}, default="log"
            Log-worths have mean 0. Elo ratings have mean 1,000, and 400 points are odds of 10 to 1.
        as_of : date, str or float, optional
            Give the table as it stood at the end of this day, month or year, without the later
            results or the items that had not yet played. By default, that of the last result.

        Returns
        -------
        DataFrame
            A row for each item, best first; then those that are inactive or have no result.
            ``rating`` has the interval from ``lower`` to ``upper``. ``best`` and ``worst`` bound
            the item's position, and ``comparisons`` counts the rows that rank it with another.
            With a time, ``last_played`` follows, and whether the item is ``active``. Positions are
            then among the active items.
        """
        standing, last = self._stand(as_of)
        board, order = standing.tabulate(confidence, scale)
        clock = self.timeline_.clock_
        if clock != "none":
            board = board.assign(last_played=show_times(last, clock), active=standing.is_active)
        if as_of is not None:
            order = order[standing.comparisons[order] > 0]
        return board.iloc[order]

    def compare(
        self,
        first: Hashable,
        second: Hashable,
        confidence: float = 0.95,
        *,
        scale: str = "log",
        as_of: Any = None,
    ) -> pd.Series:
        """Test one item against another. This is sharper than comparing their intervals.

        Parameters
        ----------
        first, second : hashable
            The names of the two items.
        confidence : float, default=0.95
            The level of the interval.
        scale : {"log", "elo"}, default="log"
            As in `summary`.
        as_of : date, str or float, optional
            As in `summary`.

        Returns
        -------
        Series
            The ``difference`` of the first's rating less the second's, its ``std_error``, an
            interval from ``lower`` to ``upper``, and the two-sided ``pvalue`` that they are equal.
        """
        standing, _ = self._stand(as_of)
        one, other = find_names(self.item_names_, [first, second])
        if one == other:
            raise InputError(f"{first!r} is on both sides.", "Name two items.")
        return standing.compare(one, other, confidence, scale)

    def history(
        self, items: Any = None, confidence: float = 0.95, *, scale: str = "log"
    ) -> pd.DataFrame:
        """Trace the ratings through time, in the light of all the results, the later ones too.

        Parameters
        ----------
        items : hashable or list, optional
            The names of the items. By default, all.
        confidence : float, default=0.95
            The level of each interval.
        scale : {"log", "elo"}, default="log"
            As in `summary`.

        Returns
        -------
        DataFrame
            A row for each ``item`` and each ``time`` at which it played, with its ``rating`` and
            the interval from ``lower`` to ``upper``. A rating is the lead over the mean of the
            items that were active then. If nothing drifts, each path is level.
        """
        timeline = self._require_time("history")
        wanted = None if items is None else find_names(self.item_names_, as_list(items))
        return trace_history(timeline, self._stand(None)[0], wanted, confidence, scale)

    def predict_proba(
        self,
        first: Any,
        second: Any,
        time: Any = None,
        controls: Any = None,
        *,
        neutral: Any = False,
    ) -> Array:
        """Forecast some matches, allowing for the doubt about each rating.

        Pooled ratings are first drawn towards the field, by as much as they are in doubt.

        Parameters
        ----------
        first, second : hashable or sequence of shape (n_matches,)
            The names of the two sides. One that the model does not know is a newcomer.
        time : date, float or array-like of shape (n_matches,), optional
            When they are played. Only results of earlier days are used. By default they are played
            just after the last result.
        controls : array-like, DataFrame or dict, optional
            The first side's advantages, as in `fit`. By default, it has none of them.
        neutral : bool or array-like of shape (n_matches,), default=False
            Whether the ground is neutral. If not, the first side has the advantage that was fitted.

        Returns
        -------
        ndarray of shape (n_matches, 3)
            The chances that the first side wins, of a draw, and that the second side wins.
        """
        check_is_fitted(self)
        items, n_items = read_sides(first, second, self.item_names_)
        advantages = read_advantages(controls, neutral, len(items), self.control_names_.tolist())
        times = read_times(time, len(items), self.timeline_)
        return self.timeline_.tracker_.forecast(Games.fixtures(times, items, advantages), n_items)

    def backtest(
        self,
        ranks: Table,
        sample_weight: Any = None,
        controls: Any = None,
        *,
        time: Any = None,
        margins: Any = None,
    ) -> Array | pd.DataFrame:
        """Forecast later results, each from the earlier days alone. The model does not change.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The later matches or races.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, once it is learned from.
        controls : array-like, DataFrame or dict, optional
            The same controls as in `fit`.
        time : array-like of shape (n_rows,), optional
            The date of each row. None may be earlier than the last that the model has seen.
        margins : array-like of shape (n_rows,), optional
            The first side's score less the second's, if `fit` was given such margins.

        Returns
        -------
        ndarray of shape (n_rows, 3), or DataFrame
            For matches, the chances as in `predict_proba`. For longer rankings, a frame with those
            three columns, whose index holds each ``row`` and each ``first`` and ``second`` item of
            it, in the order of the columns.
        """
        check_is_fitted(self)
        results = self._read_more(ranks, sample_weight, controls, time, margins)
        _, names = number_names(self.item_names_, results.observed.table.item_names)
        fixtures, rows, chances = self.timeline_.backtest(
            results, names, self.control_names_.tolist()
        )
        if (results.observed.table.n_ranked == 2).all():
            return chances
        keys = [rows, *names[fixtures.items.T]]
        index = pd.MultiIndex.from_arrays(keys, names=["row", "first", "second"])
        return pd.DataFrame(chances, index, OUTCOMES)

    def _keep(self, standing: Standing) -> None:
        self.item_names_ = standing.names
        self.ratings_ = standing.ratings
        self.centres_ = standing.centres
        self.standard_errors_ = standing.errors
        self.stretch_ = standing.stretch
        self.freedom_ = standing.freedom
        self.covariance_ = standing.covariance
        self.comparisons_ = standing.comparisons

    def _stand(self, as_of: Any) -> tuple[Standing, Array]:
        """The ratings at a time, and when each item had last played."""
        check_is_fitted(self)
        timeline = self.timeline_
        if as_of is not None:
            time = read_moment(as_of, self._require_time(option("as_of")).clock_, "as_of")
            if self.drifts_ or time < timeline.tracker_.now:
                return timeline.stand(self.item_names_, time)
        last = timeline.tracker_.states_[:, LAST]
        standing = Standing(
            names=self.item_names_,
            ratings=self.ratings_,
            centres=self.centres_,
            errors=self.standard_errors_,
            stretch=self.stretch_,
            freedom=self.freedom_,
            covariance=self.covariance_,
            comparisons=self.comparisons_,
            is_active=timeline.find_active(last),
            are_independent=timeline.is_filtered_,
        )
        return standing, last

    def _require_time(self, what: str) -> Timeline:
        check_is_fitted(self)
        if self.timeline_.clock_ == "none":
            advice = "Name their dates in " + option("time") + "."
            raise InputError(what + " needs results that have a time.", advice)
        return self.timeline_

    def _read_more(
        self, ranks: Table, sample_weight: Any, controls: Any, time: Any, margins: Any
    ) -> Results:
        if controls is None and isinstance(ranks, RankingData):  # Its columns have the same names.
            controls = [name for name in self.control_names_ if name != FIRST_SIDE] or None
            if controls and not all(isinstance(name, str) for name in controls):
                controls = None
        meaning = {"sample_weight": sample_weight, "weight_kind": self.weight_kind}
        return Results.read(ranks, controls, margins, **meaning, groups=False, time=time)

    def _check_state(self, lengths: Lengths) -> None:
        require(np.count_nonzero(self.comparisons_ > 0) > 1, "comparisons_ counts no game")
        require(len(self.timeline_.tracker_.effects_) == lengths["c"], "its controls differ")
