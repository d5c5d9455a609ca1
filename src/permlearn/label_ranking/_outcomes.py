"""Choosing among items whose outcomes were measured."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from permlearn._learning.predictions import Prediction, Utilities
from permlearn._learning.ranker import Question
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import serial_blas
from permlearn.exceptions import InputError
from permlearn.label_ranking._fitting import Fitted
from permlearn.label_ranking._regression import RegressionRanker, fit_regressor
from permlearn.label_ranking._views import (
    VIEWS,
    CostWeightedPairs,
    MixedViews,
    make_views,
    mix,
    weigh_views,
)
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.catalogue import NAMES
from permlearn.metrics import regret
from permlearn.rankings import Observations, RankingData, extract_values, from_scores

# Past this many items, the pairs would cost far more than the other views.
_MOST_PAIRED_ITEMS = 30


@saved_as("OutcomeRanker")
class OutcomeRanker(RegressionRanker):
    """Learn from measured outcomes which item to pick, such as the fastest solver for a problem.

    Ranks forget whether a wrong pick costs a second or an hour. This ranker is trained on the
    outcomes themselves, and aims at the least regret: the mean gap between the outcome of its first
    pick and the best one. It learns four views of them, which are the raw, logged and ranked
    outcomes and, for up to 30 items, pairs weighted by their gap. It then mixes the views by their
    held-out regret. Features are treated as `LabelRanker` treats them.

    Parameters
    ----------
    higher_is_better : bool
        True for yields or accuracies, and False for costs or run times.
    random_state : int or generator, optional
        Seeds the folds and the regressors, so that a fit can be repeated.
    regressor : {"auto", "ridge", "knn", "forest", "boosting", "neural", "linear"}
        As in `LabelRanker`. The pairs are learned by a forest, under ``"auto"`` or ``"forest"``.
    effort : {"low", "medium", "high"}
        Trades accuracy for time.
    n_jobs : int, optional
        The number of threads; every core by default. The result does not depend on it.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items, in the order of the predicted columns.
    view_weights_ : dict
        The share of ``"raw"``, ``"logged"``, ``"ranked"`` and ``"pairs"`` in the prediction for
        features that were not seen in training.

    See Also
    --------
    LabelRanker : Learns from ranks, and aims at the whole order.
    permlearn.metrics.regret : The loss that this ranker aims at.

    Notes
    -----
    Each view has its strength. The mean of the raw outcomes, relative to their row, is what regret
    counts. On the logarithmic scale, which also takes zero and negative values, a near miss warns
    of a timeout. Outliers cannot move the ranks, and the pairs attend to the choices that matter.
    The view with the least held-out regret is often just the luckiest, so every view that is not
    clearly worse keeps a share.

    References
    ----------
    Rice (1976). The algorithm selection problem. Advances in Computers.

    Xu, Hutter, Hoos and Leyton-Brown (2012). Evaluating component solver contributions to
    portfolio-based algorithm selectors. SAT.

    Examples
    --------
    The second solver is faster on nine problems in ten, but on the others it is very slow.

    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> seconds = np.tile([[10, 8]] * 9 + [[10, 600]], (30, 1))
    >>> OutcomeRanker(higher_is_better=False, random_state=0).fit(X, seconds).predict([[0, 0]])
    array([[1, 2]])
    """

    _state = {"regressor_": Learner, "view_weights_": dict[str, float]}

    def __init__(
        self,
        higher_is_better: bool = True,
        random_state: Seed = None,
        *,
        regressor: str = "auto",
        effort: str = "medium",
        n_jobs: int | None = None,
        weight_kind: str | None = None,
    ) -> None:
        self.higher_is_better = higher_is_better
        self.random_state = random_state
        self.regressor = regressor
        self.effort = effort
        self.n_jobs = n_jobs
        self.weight_kind = weight_kind

    def fit(
        self,
        X: Table,
        y: Table = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Learn to rank the items from features.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features), or RankingData
            The features, which may be numbers, dates, text or categories, and may be missing. What
            `permlearn.read_rankings` returns for a table of scores brings the other arguments.
        y : array-like or data frame of shape (rows, n)
            Each item's outcome in each row, or NaN where it was not measured. A run that failed or
            timed out is no hole: give it the outcome that a failure is worth to you. Items are
            compared within a row, so a row with one outcome teaches nothing.
        sample_weight : array-like of shape (rows,), optional
            How many times each row counts.
        groups : array-like of shape (rows,), optional
            A label for each row. Related rows, such as problems of one family, share a label and
            are held out together wherever the ranker tunes itself.
        time : array-like of shape (rows,), optional
            When each row happened. If the rankings drift, whole periods are held out instead.

        Returns
        -------
        self
            The fitted ranker.
        """
        return super().fit(X, y, sample_weight, groups, time)

    def _targets_in(self, data: RankingData) -> Table:
        if data.scores is None:
            raise InputError(
                "Outcomes are measured values, and this file was read as rankings.",
                "If it holds such values, give " + option("layout", "scores") + ".",
            )
        if data.higher_is_better != self.higher_is_better:
            raise InputError(
                "The ranker and the data disagree on which way is better.",
                "Give both the same " + option("higher_is_better") + ".",
            )
        if (data.scores.isna() & data.ranks.notna()).any(axis=None):
            raise InputError(
                "Some items have a place but no value, as under "
                + option("unranked", "last")
                + " or after a DNF.",
                "Fill in what a failure is worth, or leave them unranked.",
            )
        return data.scores

    def _fit(self, X: Any, y: Table, observed: Observations) -> None:
        check_choice("regressor", self.regressor, NAMES)
        rng = make_generator(self.random_state)
        observed = self._prepare(X, observed, self.regressor)
        inputs = self._encode(X, observed, self.regressor)
        outcomes = extract_values(y, "outcomes")[0].astype(np.float64)[:, self.item_order_]
        costs = -outcomes if self.higher_is_better else outcomes
        task = self._task_for_targets(observed, inputs, make_views(costs, observed.weights), rng)
        fitted = fit_regressor(self.regressor, task, rng)
        shares, mixed = self._mix_views(fitted, rng)
        self.view_weights_ = dict.fromkeys(VIEWS, 0.0)
        self.view_weights_.update(zip(VIEWS, shares.tolist(), strict=False))

        # Seen inputs mix the views in a way of their own, chosen by leaving out voters.
        repeats = fitted.repeats
        if repeats:
            factors = weigh_views(repeats.held_out, repeats.targets, repeats.weights, None)[1]
            repeats = repeats._replace(means=mix(repeats.means, factors))
        self.regressor_ = fitted._replace(learner=mixed, repeats=repeats).for_all_inputs()

    def predict_pairwise(self, X: Table) -> Array:
        """Predict the probability that each item has a better outcome than each other item.

        It grows with the lead that the ranker gives the item, at a rate that is calibrated on
        held-out rows. So it always agrees with `predict`, even where that prefers a safe item to
        one that usually wins. Equal outcomes are left out of account.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.

        Returns
        -------
        ndarray of shape (rows, n, n)
            ``[row, i, j]`` is the probability that item i beats item j, and the diagonal is 0.
        """
        return super().predict_pairwise(X)

    def score(self, X: Table, y: Table = None, sample_weight: Any = None) -> float:
        """Measure the first picks by minus their mean regret, so that higher is better.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, features)
            The features. A frame's columns are matched to the fitted ones by name.
        y : array-like or data frame of shape (rows, n)
            The outcomes. With holes, the pick is the best predicted among the items measured.
        sample_weight : array-like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        float
            At most 0, in the units of the outcomes.
        """
        return super().score(X, y, sample_weight)

    def _measure(self, y_true: Table, y_pred: Table, sample_weight: Any = None) -> float:
        return -regret(
            y_true, y_pred, higher_is_better=self.higher_is_better, sample_weight=sample_weight
        )

    def _predictions(self, X: Any, question: Question) -> Iterator[Prediction]:
        for _, (utilities,) in self._outputs(X, [self.regressor_], len(self.item_names_) ** 2):
            yield Utilities(utilities)

    def _as_ranks(self, outcomes: Table) -> Table:
        if not isinstance(self.higher_is_better, bool | np.bool_):
            name = option("higher_is_better", text="higher_is_better")
            raise InputError(name + f" must be True or False, not {self.higher_is_better!r}.")
        values, names = extract_values(outcomes, "outcomes")
        if values.ndim != 2 or np.count_nonzero(values == values, axis=1).max(initial=0) < 2:
            raise InputError(
                "No row has two outcomes to compare. y needs a column for each item, and rows in "
                "which several were measured."
            )
        if np.isinf(values).any():
            row, item = np.argwhere(np.isinf(values))[0].tolist()
            raise InputError(
                f"Row {row} of y holds {values[row, item]} for item "
                f"{names[item] if names else item!r}, so that the regret has no bound.",
                "Give a failure a finite outcome, such as ten times the time limit.",
            )
        return from_scores(outcomes, higher_is_better=self.higher_is_better)

    def _mix_views(self, fitted: Fitted, rng: np.random.Generator) -> tuple[Array, Learner]:
        """The views' shares, and the learner of utilities for inputs that were not seen."""
        learners = [fitted.learner]
        held_out = [fitted.held_out]
        task = fitted.task
        if not task.folds:  # Nothing tells the rows apart: go by the mean outcome.
            shares = np.array([1.0, 0, 0])
            return shares, MixedViews().keep(learners, -shares)
        if self.regressor in ("auto", "forest") and task.n_items <= _MOST_PAIRED_ITEMS:
            learners.append(CostWeightedPairs())
            with serial_blas():
                held_out.append(learners[-1].fit(task, rng))
        checked = task.means[: min(map(len, held_out))]
        units = np.arange(len(checked)) if checked.groups is None else checked.groups
        predictions = np.hstack([part[: len(checked)] for part in held_out])
        shares, factors = weigh_views(predictions, checked.targets, checked.weights, units)
        return shares, MixedViews().keep(learners, factors)

    def _state_lengths(self) -> Lengths:
        return {"T": 3 * len(self.item_names_)}


def find_outcome_ranker(estimator: Any) -> OutcomeRanker | None:
    """The `OutcomeRanker` inside any pipelines, searches and conformal rankers, if there is one."""
    while estimator is not None and not isinstance(estimator, OutcomeRanker):
        inner = getattr(estimator, "ranker", getattr(estimator, "estimator", None))
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else inner
    return estimator
