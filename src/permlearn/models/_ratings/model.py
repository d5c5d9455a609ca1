"""Ratings with intervals, from matches, races or any other rankings."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import TIES, WEAK_PRIOR, Census, Choices, find_obstacle, list_ranked
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_number, listing, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.models._ratings.controls import FIRST_SIDE, Controls, find_controls
from permlearn.models._ratings.fit import CONTROL_PRIOR, Estimates, League, choose_pairs
from permlearn.models._ratings.positions import bound_positions
from permlearn.rankings import (
    Observations,
    RankingData,
    SparseTable,
    by_name,
    check_positions,
    check_sparse,
    count_rankers,
    observe,
    t_quantile,
)

_ELO = 400 / np.log(10)


@saved_as("Ratings")
class Ratings(BaseEstimator):
    """The model behind `permlearn.leaderboard`: an item that leads by d wins with odds ``exp(d)``.

    Matches follow the Bradley-Terry model. A longer ranking is read as its pairs, in which a tie is
    a draw unless it only ends a top-k list, and the errors allow for those pairs coming from one
    row. An item with fewer than 30 comparisons is drawn towards the average, so that none tops the
    table on one lucky game; its interval is not. A warning names the items that only win, only lose
    or never meet the rest.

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
        The log-worth of each item, with mean 0.
    standard_errors_ : ndarray of shape (n_items,)
        The standard error of each. Past 5,000 items it is approximate, with a warning.
    effects_ : DataFrame
        A row for each control, and for the ``"first side"`` if that was fitted: its ``effect`` on
        the log-odds for each unit, its ``std_error``, and a 95% interval from ``lower`` to
        ``upper``.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    PlackettLuce : The plain maximum likelihood, with a probability for each whole ranking.
    permlearn.plot.leaderboard : A figure of the summary.

    References
    ----------
    Bradley and Terry (1952). Rank analysis of incomplete block designs. Biometrika 39.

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

    _state = {
        "item_names_": "any N",
        "ratings_": "f8 N",
        "standard_errors_": "f8 N",
        "centres_": "f8 N",
        "freedom_": "f8? N",
        "covariance_": ("f8 N N", None),
        "comparisons_": "f8 N",
        "control_names_": "O c",
        "control_estimates_": "f8? c 3",  # The effect, its error, and that error's freedom.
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

        Returns
        -------
        self
            The fitted model.
        """
        check_choice("ties", self.ties, TIES)
        check = partial(check_positions, check=check_sparse)
        observed = observe(
            ranks, sample_weight, weight_kind=self.weight_kind, groups=groups, check=check
        )
        if controls is not None:  # The items that a list leaves out have controls too.
            observed = replace(observed, table=list_ranked(observed.table))
        weights = observed.weights * (observed.table.n_ranked > 1)
        if not weights.any():
            raise InputError("No row ranks two items, so there is nothing to rate them by.")
        observed = replace(observed, weights=weights)
        data = ranks if isinstance(ranks, RankingData) else None
        observed, found = find_controls(observed, controls, self.home, data)

        self.item_names_ = observed.table.item_names
        is_counts = observed.weight_kind == "count"
        self.comparisons_ = count_rankers(
            observed.table, observed.weights if is_counts else np.ones(len(observed))
        )
        league = self._make_league(observed, found, _are_lists(ranks))
        if found.names[:1] == [FIRST_SIDE] and self.home is None:
            league, plain = league.settle_side()
        else:
            plain = league.start()
        self._keep(league.estimate(plain), found, league.controls.shape[1])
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

    def summary(self, confidence: float = 0.95, *, scale: str = "log") -> pd.DataFrame:
        """Tabulate the ratings, and say how sure each rating and each position is.

        Parameters
        ----------
        confidence : float, default=0.95
            The level of each interval.
        scale : {"log", "elo"}, default="log"
            Log-worths have mean 0. Elo ratings have mean 1,000, and 400 points are odds of 10 to 1.

        Returns
        -------
        DataFrame
            A row for each item, best first, and last those that have no result. ``rating`` has the
            interval from ``lower`` to ``upper``. ``best`` and ``worst`` bound the item's position,
            and ``comparisons`` counts the rows that rank it with another.
        """
        check_is_fitted(self)
        is_elo = check_choice("scale", scale, ("log", "elo")) == "elo"
        tail = (1 - check_number("confidence", confidence, 0, 1, strict=True)) / 2
        margins = self.standard_errors_ * t_quantile(self.freedom_, tail)
        columns = {
            "rating": self.ratings_,
            "lower": np.minimum(self.centres_ - margins, self.ratings_),
            "upper": np.maximum(self.centres_ + margins, self.ratings_),
        }
        if is_elo:
            columns = {name: 1000 + _ELO * values for name, values in columns.items()}
        order = by_name(self.item_names_)
        standing = np.where(self.comparisons_ > 0, self.ratings_.round(9), -np.inf)
        order = order[np.argsort(-standing[order], kind="stable")]
        columns["best"], columns["worst"] = self._bound_positions(order, tail)
        counts = self.comparisons_
        is_whole = not (counts % 1).any() and counts.max() < 2**53
        columns["comparisons"] = counts.astype(np.int64) if is_whole else counts
        index = pd.Index(self.item_names_.tolist(), name="item", tupleize_cols=False)
        return pd.DataFrame(columns, index).iloc[order]

    def _make_league(
        self, observed: Observations, controls: Controls, are_lists: bool | None
    ) -> League:
        """Say what the rows leave open, and set aside the items that have no result."""
        table = observed.table
        weights = observed.weights
        census = Census.take(table, weights)
        in_pairs = choose_pairs(observed, are_lists)
        if in_pairs != "all" or self.ties == "unrecorded":
            census.warn_of_ties()
        ties = self.ties if table.tied.any() else "unrecorded"
        if ties == "davidson" and not census.draws and table.n_ranked.max() == 2:
            ties = "unrecorded"
        obstacle = find_obstacle(table, weights, ties)
        if obstacle:
            message = f"Some ratings rest on shrinkage as well as results: {obstacle}."
            warn(message + _name_one_sided(table, weights, ties), ApproximationWarning)
        is_seen = self.comparisons_ > 0
        if not is_seen.all():
            numbers = (is_seen.cumsum() - 1).astype(np.int32)
            table = replace(
                table, indices=numbers[table.indices], item_names=table.item_names[is_seen]
            )
            observed = replace(observed, table=table)
            obstacle = find_obstacle(table, weights, ties, is_quiet=True)
        return League(observed, ties, in_pairs, controls.values, not obstacle)

    def _keep(self, found: Estimates, controls: Controls, n_controls: int) -> None:
        seen = np.flatnonzero(self.comparisons_)
        n_items = len(self.item_names_)

        def by_item(values: Array, unseen: float) -> Array:
            result = np.full(n_items, float(unseen))
            result[seen] = values[: len(seen)]
            return result

        errors = np.sqrt(found.variances)
        self.ratings_, self.centres_ = by_item(found.values, 0), by_item(found.centres, 0)
        self.standard_errors_ = by_item(errors, WEAK_PRIOR**-0.5)
        self.freedom_ = by_item(found.freedom, np.inf)
        self.covariance_ = None
        if found.covariance is not None and n_items <= MAX_PAIRWISE_ITEMS:
            self.covariance_ = np.diag(self.standard_errors_**2)
            self.covariance_[np.ix_(seen, seen)] = found.covariance[: len(seen), : len(seen)]

        own, kept = (
            slice(len(seen), len(seen) + n_controls),
            slice(len(controls.names) - n_controls, None),
        )
        self.control_names_ = np.fromiter(controls.names[kept], object, n_controls)
        units = controls.units[kept]
        estimates = found.values[own] / units, errors[own] / units, found.freedom[own]
        self.control_estimates_ = np.column_stack(estimates)
        # A control's variance stays near its prior's if the results cannot pin it down.
        if vague := self.control_names_[found.variances[own] * CONTROL_PRIOR > 0.01].tolist():
            warn(
                f"The results cannot settle the effect of {listing(vague)}: it repeats another "
                "control or the items themselves, or decides every row.",
                DataWarning,
                "Leave it out of " + option("controls", text="controls") + ".",
            )

    def _bound_positions(self, order: Array, tail: float) -> tuple[Array, Array]:
        n_items = len(order)
        best = np.ones(n_items, np.int64)
        worst = np.full(n_items, n_items)
        seen = order[self.comparisons_[order] > 0]
        covariance = None if self.covariance_ is None else self.covariance_[np.ix_(seen, seen)]
        errors = self.centres_[seen], self.standard_errors_[seen], self.freedom_[seen]
        lower, upper = bound_positions(*errors, covariance, tail)
        shown = np.arange(1, len(seen) + 1)
        best[seen] = np.minimum(lower, shown)
        worst[seen] = np.maximum(upper, shown)
        return best, worst

    def _check_state(self, lengths: Lengths) -> None:
        require(np.count_nonzero(self.comparisons_ > 0) > 1, "comparisons_ counts no game")


def _are_lists(ranks: Table) -> bool | None:
    """Whether a last tie is the end of a top-k list, if the input says."""
    if isinstance(ranks, RankingData) and (ranks.unranked == "last" or ranks.scores is not None):
        return ranks.unranked == "last"
    return None


def _name_one_sided(table: SparseTable, weights: Array, ties: str) -> str:
    counts = Choices(table, ties=ties.replace("davidson", "half")).count_places(weights)
    wins, loses = counts > 1e-12 * counts.sum(axis=0)
    kinds = {"Only wins": wins & ~loses, "Only losses": loses & ~wins, "No result": ~(wins | loses)}
    found = ((kind, table.item_names[items].tolist()) for kind, items in kinds.items())
    return "".join(f" {kind}: {listing(names)}." for kind, names in found if names)
