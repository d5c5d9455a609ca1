"""Learners that improve on a stranger's utilities for a person whose earlier choices are known."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from permlearn._choice import FIRST_SPREAD, MixedLogit, Panel, Tastes
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks
from permlearn.label_ranking.items.offers import Offers, indicate, principal_axes
from permlearn.label_ranking.items.products import Product, fit_ridges, tune_ridge
from permlearn.label_ranking.items.task import SetTask
from permlearn.label_ranking.learners.base import Learner
from permlearn.rankings import SparseTable

# What medium effort affords: components that tastes are about, and lines to fit their law to.
_MOST_TASTES = 14
_MOST_LAW_LINES = 16_000
_N_FITTING_DRAWS = 16
_N_DRAWS = 64


@saved_as("part.Unchanged")
class Unchanged(Learner[SetTask, Offers]):
    """The utilities of the stage before, unchanged."""

    output = "utilities"

    def fit(self, task: SetTask, rng: np.random.Generator) -> Array:
        return task.held_out([task.offers.utilities] * len(task.folds))

    def predict(self, inputs: Offers) -> Array:
        return inputs.utilities


@saved_as("part.PersonalTastes")
class PersonalTastes(Learner[SetTask, Offers]):
    """A mixed logit on top of the stranger's utilities, with tastes that may go together.

    A person has a taste for each principal component of the features, and one for the stranger's
    utility itself, which says how closely they follow the crowd. A line's utility is the logarithm
    of its chance to be first, averaged over the person's posterior.
    """

    output = "utilities"
    _state = {"axes_": "f8 e d", "shared_": "f8 d", "tastes_": Tastes}

    def fit(self, task: SetTask, rng: np.random.Generator) -> Array:
        offers = task.offers
        self._find_axes(task)
        z = self._project(offers)
        [fold] = task.folds

        # The law is fitted once, to as many persons as the effort affords.
        persons = pd.factorize(offers.persons)[0]
        totals = np.bincount(persons, offers.sizes).cumsum()
        n_persons = max(np.searchsorted(totals, _MOST_LAW_LINES * task.effort**0.5), 10)
        model, _ = _make_model(task, fold.train * (persons < n_persons), z)
        start = np.append(np.zeros(z.shape[1]), FIRST_SPREAD * np.eye(z.shape[1])[model.is_free])
        point, _ = model.maximise(start, 0.3 / task.effort)
        self.shared_, factor = model.split(point)

        def learn_persons(weights: Array) -> None:
            model, names = _make_model(task, weights, z)
            self.tastes_ = Tastes.from_posteriors(names, model.simulate(point, _N_DRAWS), factor)

        learn_persons(fold.train)
        held_out = task.held_out([self.predict(offers)])
        learn_persons(task.weights)
        return held_out

    def predict(self, inputs: Offers) -> Array:
        z = self._project(inputs)
        shared = inputs.utilities + z @ self.shared_
        persons = self.tastes_.find(inputs.persons)[inputs.sets]
        utilities = np.empty(len(inputs))
        for sets in blocks(len(inputs.sizes), 4096 / inputs.sizes.mean()):
            indptr = inputs.indptr[sets.start : sets.stop + 1]
            at = slice(indptr[0], indptr[-1])
            drawn = shared[at, None] + self.tastes_.draw_utilities(z[at], persons[at], _N_DRAWS)
            totals = np.logaddexp.reduceat(drawn, indptr[:-1] - indptr[0])
            utilities[at] = logsumexp(drawn - totals.repeat(np.diff(indptr), axis=0), axis=1)
        return utilities

    def _find_axes(self, task: SetTask) -> None:
        """Each axis varies by 1 within a set. The first is the stranger's utility."""
        columns = self._columns(task.offers)
        most = int(_MOST_TASTES * task.effort**0.25)
        axes = principal_axes(columns[:, 1:])[:, :most]
        axes = np.block([[1, np.zeros(axes.shape[1])], [np.zeros((len(axes), 1)), axes]])
        self.axes_ = axes / np.maximum((columns @ axes).std(axis=0), 1e-3)

    def _columns(self, offers: Offers) -> Array:
        columns = np.column_stack([offers.utilities, offers.plain, offers.indicators])
        return offers.centred(columns)

    def _project(self, offers: Offers) -> Array:
        return self._columns(offers) @ self.axes_


def _make_model(task: SetTask, weights: Array, z: Array) -> tuple[MixedLogit, Array]:
    """The mixed logit of the named persons' sets that have weight, and those persons."""
    lists = task.lists
    persons, names = pd.factorize(task.offers.persons[lists.owners])
    weights = weights[lists.owners] * lists.shares * (names != "")[persons]
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(persons[rows], kind="stable")]
    present, persons = np.unique(persons[rows], return_inverse=True)
    whole = SparseTable(
        lists.indptr, lists.columns, lists.levels, np.zeros(len(weights), bool), np.arange(len(z))
    )
    table = whole[rows]
    own = z[table.indices]

    n_tastes = z.shape[1]
    is_free = np.tri(n_tastes, dtype=bool)
    # Tastes go together only as far as the choices show it.
    precision = np.append(np.ones(n_tastes), np.where(np.eye(n_tastes), 1, n_tastes)[is_free])
    model = MixedLogit(
        Panel(table, weights[rows], persons, own, task.n_jobs),
        design=own,
        is_free=is_free,
        weights=np.ones(len(present)),
        precision=precision,
        n_draws=_N_FITTING_DRAWS,
        offset=task.offers.utilities[table.indices],
    )
    return model, names[present]


@saved_as("part.Habits")
class Habits(Learner[SetTask, Offers]):
    """A shrunken effect for each person and item that have met, where features do not tell."""

    output = "utilities"
    _state = {"persons_": "O k", "pairs_": "i8 p", "effects_": "f4 p"}

    def cost(self, task: SetTask) -> float:
        """A few items are among the features that tastes are about."""
        return 0.0 if task.offers.items.shape[1] > _MOST_TASTES else np.inf

    def fit(self, task: SetTask, rng: np.random.Generator) -> Array:
        offers = task.offers
        self.persons_ = pd.unique(offers.persons[offers.persons != ""])
        pairs = self._number_pairs(offers)
        self.pairs_ = np.unique(pairs[pairs >= 0])
        term = Product.linear(indicate(pd.Index(self.pairs_).get_indexer(pairs), len(self.pairs_)))
        tuned = tune_ridge(task, task.folds, [offers.utilities], term, -1)
        [fit] = tuned.fits
        effects = fit_ridges(task, task.weights, [tuned.ridge], fit, offers.utilities)
        self.effects_ = effects.astype(np.float32)
        return task.held_out([offers.utilities + term.utilities(fit)])

    def predict(self, inputs: Offers) -> Array:
        pairs = self._number_pairs(inputs)
        at = np.searchsorted(self.pairs_, pairs).clip(max=len(self.pairs_) - 1)
        return inputs.utilities + np.where(self.pairs_[at] == pairs, self.effects_[at], 0)

    def _number_pairs(self, offers: Offers) -> Array:
        """A number for each line's person and item, or -1 if either is new."""
        persons = pd.Index(self.persons_, dtype=object).get_indexer(offers.persons)[offers.sets]
        items = offers.item_numbers
        return np.where((persons < 0) | (items < 0), -1, persons * offers.items.shape[1] + items)
