"""Rank the lines of a long table by their features."""

import logging
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import ABSENT, Lengths, require, saved_as
from permlearn._runtime.threads import map_threads, serial_blas
from permlearn.exceptions import InputError
from permlearn.label_ranking.items.blend import (
    ITEM_REGRESSORS,
    PersonalBlend,
    SetBlend,
    fit_item_worths,
    fit_personal,
    fit_population,
    item_worths_predictor,
    leaves_out_items,
)
from permlearn.label_ranking.items.lines import Keys, Lines, as_long_frame
from permlearn.label_ranking.items.long_form import to_long_form
from permlearn.label_ranking.items.offers import OfferEncoder
from permlearn.label_ranking.items.sets import Sets, observe_sets
from permlearn.label_ranking.items.task import SetTask
from permlearn.label_ranking.learners.task import EFFORTS
from permlearn.metrics import kendall_tau_score
from permlearn.rankings import RankingData

_BLOCK_LINES = 16_384
_QUIET_SECONDS = 10


@saved_as("ItemRanker")
class ItemRanker(BaseEstimator):
    """Rank items by their own features, among a different set each time.

    The table is long: it has a line for each id and item, in any order. The lines of one id are a
    *set*, such as the results of a query or the ways to make one trip. Features may describe the
    item or the whole set, and may be numbers, dates, categories or text, or missing. The ranker
    gives each line a utility, so it can rank items that it has never seen.

    It blends a logit, with whichever products of features help, and boosted trees, all under the
    Plackett-Luce likelihood. It tunes and calibrates them on folds that hold out whole persons or
    groups. The trees also see a line's rivals, so a utility holds only within its set.

    Parameters
    ----------
    id_column : str or list of str
        The column that the lines of a set share, or several that together name it. For an array,
        give the column's number.
    item_column : str, optional
        The column that names the items. An item that recurs then gets a worth of its own. Names
        that are phrases, such as titles, are also read as words.
    person_column : str, optional
        The column that says who chose. A known person's earlier choices then shape their
        predictions. A stranger, or a line without a person, gets those of the population.
    higher_is_better : bool
        True if y holds choices or grades, and False if it holds positions or costs.
    random_state : int or generator, optional
        Seeds the folds and the trees, so that a fit can be repeated.
    regressor : {"auto", "linear", "boosting"}
        The blend, a plain logit, or boosted trees alone.
    effort : {"low", "medium", "high"}
        Trades accuracy for time.
    unranked : {"unknown", "last"}, optional
        What NaN in y means. By default a line without a position or a tick is behind all that have
        one, as in a top-k list, and a line without a grade was not judged.
    n_jobs : int, optional
        The number of threads; every core by default. The result does not depend on it.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    verbose : bool
        Print each step of the fit. Otherwise those of a long fit go to the ``permlearn`` logger.

    Attributes
    ----------
    features_ : list
        The columns that the ranker predicts from, beside the id, the item and the person.
    item_names_ : ndarray of shape (n,)
        The items that were seen in training, as text. It is empty without ``item_column``.
    blend_weights_ : dict
        The share of each member in a stranger's utilities.
    personal_weights_ : dict
        The share of ``"tastes"`` for features, ``"habits"`` for items and ``"stranger"`` in a known
        person's utilities. It is empty if knowing the person did not help on held-out choices.

    See Also
    --------
    LabelRanker : Ranks a fixed list of items from features of the row alone.
    permlearn.models.PlackettLuceRegression : Effects and tastes with their errors.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame({"id": np.arange(600) // 3, "price": rng.uniform(1, 9, 600)})
    >>> chosen = table["price"] == table.groupby("id")["price"].transform("min")
    >>> ranker = ItemRanker(effort="low", random_state=0).fit(table, chosen)
    >>> ranker.predict(pd.DataFrame({"id": ["a", "a", "b", "b"], "price": [7, 2, 3, 8]}))
    array([2, 1, 1, 2])
    """

    _state = {
        "id_columns_": list,
        "item_column_": (str, int, None),
        "person_column_": (str, int, None),
        "features_": list,
        "n_features_in_": int,
        "feature_names_in_": ("O f", ABSENT),
        "encoder_": OfferEncoder,
        "population_": SetBlend,
        "worths_": (SetBlend, None),
        "personal_": (PersonalBlend, None),
        "training_sketch_": "i8 z",
    }

    __metadata_request__fit = {"groups": True}  # As scikit-learn's splitters ask for them.

    def __init__(
        self,
        id_column: Any = "id",
        item_column: Any = None,
        person_column: Any = None,
        higher_is_better: bool = True,
        random_state: Seed = None,
        *,
        regressor: str = "auto",
        effort: str = "medium",
        unranked: str | None = None,
        n_jobs: int | None = None,
        weight_kind: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.id_column = id_column
        self.item_column = item_column
        self.person_column = person_column
        self.higher_is_better = higher_is_better
        self.random_state = random_state
        self.regressor = regressor
        self.effort = effort
        self.unranked = unranked
        self.n_jobs = n_jobs
        self.weight_kind = weight_kind
        self.verbose = verbose

    @property
    def item_names_(self) -> Array:
        """The items that were seen in training."""
        return self.encoder_.items_

    @property
    def blend_weights_(self) -> dict[str, float]:
        """The share of each member in a stranger's utilities."""
        return self.population_.shares

    @property
    def personal_weights_(self) -> dict[str, float]:
        """The share of each member in a known person's utilities."""
        return {} if self.personal_ is None else self.personal_.shares

    def fit(
        self,
        X: Table,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Learn to rank the lines of each id.

        Parameters
        ----------
        X : data frame or array-like of shape (lines, columns), or RankingData
            The long table. Every column but the id, the item, the person and y is a feature. What
            `permlearn.read_rankings` returns brings its own id and item columns, and the other
            arguments.
        y : array-like of shape (lines,), or str
            Each line's choice as 1 or 0, its grade or its position; or the column that holds it.
            Only the order within a set counts, and equal values tie.
        sample_weight : array-like of shape (lines,), optional
            The weight of each line's set.
        groups : array-like of shape (lines,), optional
            Sets that share a label are held out together wherever the ranker tunes itself. By
            default those of one person are.
        time : array-like of shape (lines,), optional
            When each line's set was ranked. If the rankings drift, whole periods are held out.

        Returns
        -------
        self
            The fitted ranker.
        """
        check_choice("regressor", self.regressor, ITEM_REGRESSORS)
        effort = EFFORTS[check_choice("effort", self.effort, EFFORTS)]
        rng = make_generator(self.random_state)
        report = partial(_report, perf_counter(), self.verbose)
        sets = observe_sets(self, X, y, sample_weight, groups, time)
        self.id_columns_, self.item_column_, self.person_column_ = sets.keys
        self.features_ = list(sets.lines.features)
        self._learn_columns(sets.frame)
        self.encoder_ = OfferEncoder()
        with serial_blas():
            task = SetTask.merge(sets, self.encoder_, effort, self.n_jobs, rng)
            task = replace(task, report=report)
            self._fit_stages(task, rng)
        self.training_sketch_ = sets.sketch()
        return self

    def _fit_stages(self, task: SetTask, rng: np.random.Generator) -> None:
        """Each stage starts from the utilities of the one before."""
        last, held_out = fit_population(self.regressor, task, rng)
        self.population_ = last
        self.worths_ = self.personal_ = None
        if leaves_out_items(self.regressor, task):
            task = task.after(last, held_out)
            last, held_out = fit_item_worths(task, rng)
            self.worths_ = last
        if task.offers.persons is not None and task.folds:
            self.personal_ = fit_personal(task.after(last, held_out), rng)

    def predict(self, X: Table) -> Array:
        """Predict each line's position among the lines of its id.

        Parameters
        ----------
        X : data frame or array-like of shape (lines, columns), or RankingData
            A long table. Its columns are matched by name, and any others are ignored.

        Returns
        -------
        ndarray of shape (lines,)
            Positions from 1, in the order of the lines. Those of a `RankingData` are the lines of
            its ``entry_features``.
        """
        lines = self._read(X)
        return lines.positions(self._utilities(lines))

    def predict_first(self, X: Table) -> Array:
        """Predict each line's probability of being chosen, or of being the best of its id.

        Parameters
        ----------
        X : data frame or array-like of shape (lines, columns), or RankingData
            A long table, as in `predict`.

        Returns
        -------
        ndarray of shape (lines,)
            They add up to 1 within each id. Lines that tie for first place share it evenly.
        """
        lines = self._read(X)
        return lines.chances(self._utilities(lines))

    def predict_utility(self, X: Table) -> Array:
        """Predict each line's utility, of which only the differences within an id matter.

        Parameters
        ----------
        X : data frame or array-like of shape (lines, columns), or RankingData
            A long table, as in `predict`.

        Returns
        -------
        ndarray of shape (lines,)
            Higher is better, and their softmax within an id is `predict_first`.
        """
        return self._utilities(self._read(X))

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """Measure how well the predictions agree with the true rankings.

        Parameters
        ----------
        X : data frame or array-like of shape (lines, columns), or RankingData
            A long table, as in `predict`.
        y : array-like of shape (lines,), or str
            The true targets, as in `fit`.
        sample_weight : array-like of shape (lines,), optional
            The weight of each line's set.

        Returns
        -------
        float
            The mean of Kendall's tau-b over the sets.
        """
        true, predicted, _, weights = self._judge(X, y, sample_weight)
        return kendall_tau_score(true, predicted, sample_weight=weights)

    def _judge(self, X: Table, y: Any, sample_weight: Any) -> tuple[Any, Any, Array, Array]:
        """For a scorer: the true and the predicted rankings, the entries' chances, the weights."""
        sets = self._observe(X, y, sample_weight)
        utilities = self._utilities(sets.lines)
        return *sets.compare(utilities), sets.observed.weights

    def _observe(self, X: Table, y: Any, sample_weight: Any, groups: Any = None) -> Sets:
        """Rankings to test on."""
        check_is_fitted(self)
        return observe_sets(self, X, y, sample_weight, groups, None, (self._keys, self.features_))

    @property
    def _keys(self) -> Keys:
        """A person is asked for only if knowing them helps."""
        person = None if self.personal_ is None else self.person_column_
        return Keys(self.id_columns_, self.item_column_, person)

    @property
    def _text_columns(self) -> list[Any]:
        """The columns that a file must give as text."""
        numbers = self.encoder_.inputs_.text_columns if self.encoder_.inputs_ else []
        return [*self._keys.names, *(self.features_[number] for number in numbers)]

    def _read(self, X: Table) -> Lines:
        check_is_fitted(self)
        return Lines.read(self._as_fitted(X), self._keys, self.features_)

    def _as_fitted(self, X: Table) -> pd.DataFrame:
        """A table without names has the fitted columns, in their order."""
        if isinstance(X, RankingData):
            return to_long_form(X, None).as_fitted(self._keys)
        frame = as_long_frame(X)
        if hasattr(X, "columns"):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but ItemRanker is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(getattr(self, "feature_names_in_", frame.columns), axis=1)

    def _learn_columns(self, frame: pd.DataFrame) -> None:
        self.n_features_in_ = frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in frame):
            self.feature_names_in_ = np.array(frame.columns, dtype=object)

    def _utilities(self, lines: Lines) -> Array:
        """Block after block of whole sets."""
        self.encoder_.check(lines)
        order = np.lexsort((lines.digests, lines.sets))
        indptr = np.append(0, np.bincount(lines.sets).cumsum())
        cuts = np.flatnonzero(np.diff(indptr[:-1] // _BLOCK_LINES, prepend=-1))
        stages = [self.population_.predictor()]
        if self.worths_ is not None:
            stages.append(item_worths_predictor(self.worths_))
        if self.personal_ is not None:
            stages.append(self.personal_.personalise)
        utilities = np.empty(len(lines))

        def predict(ends: tuple[int, int]) -> None:
            own = indptr[ends[0] : ends[1] + 1]
            at = order[own[0] : own[-1]]
            offers = self.encoder_.transform(lines, at, own - own[0])
            for stage in stages:
                offers = replace(offers, utilities=stage(offers))
            utilities[at] = offers.utilities

        with serial_blas():
            map_threads(predict, pairwise([*cuts, len(indptr) - 1]), self.n_jobs)
        return utilities

    def _check_state(self, lengths: Lengths) -> None:
        keys = self._keys
        blank = pd.DataFrame(np.nan, [0], self.features_)
        for name in keys.names:
            blank[name] = "?"
        require(np.isfinite(self.predict_utility(blank)).all(), "its predictions are not finite")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _report(start: float, verbose: bool, step: str) -> None:
    seconds = perf_counter() - start
    message = f"After {seconds:.0f} s: {step}."
    if verbose:
        print(message, file=sys.stderr)
    elif seconds > _QUIET_SECONDS:
        logging.getLogger("permlearn").info(message)
