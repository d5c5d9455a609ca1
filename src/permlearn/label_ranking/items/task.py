"""What the item ranker's learners are given: distinct sets in random order, dealt into folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._choice import entries_of
from permlearn._learning.rows import merge_equal
from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.label_ranking.items.offers import OfferEncoder, Offers
from permlearn.label_ranking.items.sets import Sets
from permlearn.label_ranking.learners.base import Learner
from permlearn.label_ranking.learners.strict_lists import StrictLists
from permlearn.rankings import Sampling, SparseTable, deal_folds

# What medium effort affords: lines, over all the folds that are fitted.
_MOST_FOLD_LINES = 300_000
# With fewer distinct offers than this, they will come again, and their voters are held out.
_LEAST_OFFERS = 50


class Fold(NamedTuple):
    """The weight of every set in training and in testing."""

    train: Array
    test: Array


@dataclass(frozen=True, eq=False)
class SetTask:
    """The entries of the table are the lines of the offers."""

    offers: Offers
    table: SparseTable
    weights: Array
    folds: list[Fold]  #: they need not cover all the sets, and there may be none
    effort: float
    n_jobs: int | None
    report: Callable[[str], None] = lambda step: None  #: is told of each step as it begins

    @classmethod
    def merge(
        cls,
        sets: Sets,
        encoder: OfferEncoder,
        effort: float,
        n_jobs: int | None,
        rng: np.random.Generator,
    ) -> "SetTask":
        lines = sets.lines
        observed = sets.observed.allow_for_drift()
        table = observed.table
        weights = observed.weights * (table.n_levels > 1)
        if not weights.any():
            raise InputError(
                "No id has one line ahead of another.",
                "Give each id a line for each item on offer, and not only the chosen one.",
            )

        # Equal sets become one, in an order that does not depend on that of the lines.
        answered = sets.digests(with_answers=True)
        if lines.persons is not None:
            answered += pd.util.hash_array(lines.persons[lines.first_lines])
        groups = observed.held_out_groups
        first, membership = merge_equal(answered[:, None], weights, rng, groups)
        weights = membership.sum(axis=1)
        order = sets.order[entries_of(table, first)]
        table = table[first]

        # Related sets are held out together, and so are those that offer the same lines.
        units = pd.factorize(
            (sets.digests(with_answers=False) if groups is None else groups)[first]
        )[0]
        sampling = Sampling(weights / weights.mean(), groups=units[:, None])
        if units.max() == 0 or (groups is None and units.max() < _LEAST_OFFERS):
            units = np.arange(len(first))
            sampling = Sampling(weights, observed.weight_kind)
        offers = encoder.fit_transform(lines, order, table, sampling.weights, units)
        folds = _make_folds(sampling, len(order), effort, rng)
        return cls(offers, table, sampling.weights, folds, effort, n_jobs)

    @cached_property
    def lists(self) -> StrictLists:
        return StrictLists.from_table(self.table)

    @cached_property
    def held_lines(self) -> list[Array]:
        """For each fold, the lines that it tests on."""
        return [np.flatnonzero(fold.test[self.offers.sets]) for fold in self.folds]

    @cached_property
    def checked(self) -> tuple[SparseTable, Array]:
        """The sets that the folds test on, one fold after the other, and their weights."""
        tested = np.array([fold.test for fold in self.folds]).reshape(-1, len(self.table))
        folds, sets = np.nonzero(tested)
        return self.table[sets], tested[folds, sets]

    def held_out(self, utilities: list[Array]) -> Array:
        """From each fold's utilities of all the lines, those of the `checked` sets."""
        parts = [own[held] for own, held in zip(utilities, self.held_lines, strict=True)]
        return np.concatenate([np.zeros(0), *parts])

    def after(self, learner: Learner, held_out: Array) -> "SetTask":
        """The task of improving on a learner, with its held-out utilities wherever it has them."""
        tested = np.concatenate(self.held_lines)
        utilities = np.zeros(len(self.offers))
        if len(np.unique(tested)) < len(utilities):
            utilities = learner.predictor()(self.offers)
        utilities[tested] = held_out
        return replace(self, offers=replace(self.offers, utilities=utilities))

    def within_persons(self, rng: np.random.Generator) -> "SetTask":
        """The task of improving on a stranger's utilities, which holds out part of each person.

        Only persons whose utilities come from a model that did not see them are tested.
        """
        persons = pd.factorize(self.offers.persons)[0]
        order = np.lexsort((rng.random(len(persons)), persons))
        is_held = np.zeros(len(persons), bool)
        is_held[order[::4]] = True
        is_held &= (np.bincount(persons)[persons] > 1) & (self.offers.persons != "")
        is_held &= np.any([fold.test > 0 for fold in self.folds], axis=0)
        folds = [Fold(self.weights * ~is_held, self.weights * is_held)] if is_held.any() else []
        return replace(self, folds=folds)


def _make_folds(
    sampling: Sampling, n_lines: int, effort: float, rng: np.random.Generator
) -> list[Fold]:
    """Five folds, or as many of them as the effort affords. Large data hold out a tenth."""
    n_used = int(np.clip(_MOST_FOLD_LINES * effort**2 / n_lines, 1, 5))
    n_folds = 10 if n_lines > _MOST_FOLD_LINES * max(effort, 1) else 5
    folds = islice(deal_folds(sampling, n_folds, rng), n_used)
    return [Fold(train, test) for train, test in folds if train.any() and test.any()]
