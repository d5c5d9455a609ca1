"""Which learners take part in an item ranker, and how their utilities are weighed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn.label_ranking.items.logit import FEATURE_TERMS, ITEM_TERMS, PLAIN_TERMS, Logit
from permlearn.label_ranking.items.offers import FEW_ITEMS, Offers
from permlearn.label_ranking.items.personal import Habits, PersonalTastes, Unchanged
from permlearn.label_ranking.items.task import SetTask
from permlearn.label_ranking.items.trees import LineTrees, WholeSetTrees
from permlearn.label_ranking.learners.base import Learner, affordable
from permlearn.label_ranking.learners.blend import Blend, weigh_by_loss
from permlearn.label_ranking.learners.strict_lists import StrictLists
from permlearn.rankings import SparseTable

#: The values of ``regressor``.
ITEM_REGRESSORS = ("auto", "linear", "boosting")
# The precision of the prior on the weights. The members are alike, so the data alone say little.
_PRIOR_PRECISION = 10.0
# Personal parts that gain less held-out log-likelihood than this may owe it to chance.
_LEAST_PERSONAL_GAIN = 2.0


@saved_as("part.SetBlend")
class SetBlend(Blend):
    """Weighed by the held-out rankings, and scaled so that the chances of first place are right."""

    def _fit_members(self, task: Any, rng: np.random.Generator) -> list[Array]:
        held_out = []
        for number, (name, member) in enumerate(self.members_.items(), start=1):
            task.report(f"{name}, learner {number} of {len(self.members_)}")
            held_out.append(member.fit(task, rng.spawn(1)[0]))
        return held_out

    def _weigh(
        self, held_out: list[Array], task: SetTask, prior: Array, rng: np.random.Generator
    ) -> Array:
        prior = prior / prior.sum()
        if not task.folds:
            return prior
        table, weights = task.checked
        utilities = np.array(held_out)
        loss = partial(StrictLists.from_table(table).loss, weights=weights)
        factors = weigh_by_loss(utilities, loss, prior, _PRIOR_PRECISION)
        factors[factors < 0.01 * factors.sum()] = 0
        first_loss = partial(_first_place_loss, table, weights)
        blended = factors @ utilities
        found = minimize_scalar(
            lambda power: first_loss(power * blended) + (power - 1) ** 2 / 2,
            bounds=(0.01, 8),
            options={"xatol": 1e-3},
        )
        return factors * found.x


@saved_as("part.PersonalBlend")
class PersonalBlend(SetBlend):
    """A blend for the persons that it knows, which leaves a stranger's utilities as they are."""

    _state: dict[str, Any] = {"persons_": "O k"}

    def fit(self, task: Any, rng: np.random.Generator) -> Array:
        persons = task.offers.persons
        self.persons_ = pd.unique(persons[persons != ""])
        return super().fit(task, rng)

    def personalise(self, offers: Offers) -> Array:
        is_known = pd.Index(offers.persons, dtype=object).isin(self.persons_)
        return np.where(is_known[offers.sets], self.predictor()(offers), offers.utilities)


def fit_population(
    regressor: str, task: SetTask, rng: np.random.Generator
) -> tuple[SetBlend, Array]:
    """The learner of a stranger's utilities, and its held-out utilities."""
    terms = FEATURE_TERMS if leaves_out_items(regressor, task) else FEATURE_TERMS + ITEM_TERMS
    logit = Logit(terms if regressor == "auto" else PLAIN_TERMS)
    members: dict[str, Learner] = {"logit": logit}
    if regressor == "boosting" and LineTrees().cost(task) <= 1:
        members = {"trees": LineTrees().after(None)}
    elif regressor == "auto":
        members["boosted logit"] = LineTrees(4).after(logit)
        if task.effort >= 1:
            members["trees"] = LineTrees().after(None)
            members["whole-set trees"] = WholeSetTrees().after(None)
    blend = SetBlend().of(affordable(members, task))
    return blend, blend.fit(task, rng)


def leaves_out_items(regressor: str, task: SetTask) -> bool:
    """Whether the items' own worths wait until the features have explained all that they can.

    Worths would otherwise take the credit for what only trees can find, and new items lack them.
    """
    offers = task.offers
    is_described = offers.varying.any() or offers.words.nnz > 0
    is_many = offers.items.shape[1] > FEW_ITEMS
    return regressor == "auto" and is_described and is_many and bool(task.folds)


def fit_item_worths(task: SetTask, rng: np.random.Generator) -> tuple[SetBlend, Array]:
    """The learner of what known items have beyond their features, and its held-out utilities."""
    blend = SetBlend().of({"features": Unchanged(), "items' own worths": Logit(ITEM_TERMS)})
    return blend, blend.fit(task, rng)


def item_worths_predictor(worths: SetBlend) -> Callable[[Offers], Array]:
    """Beside a known worth, features tell more sharply. A new item has no such gain."""
    sharpening = sum(worths.weights_.values()) - 1
    blended = worths.predictor()

    def predict(offers: Offers) -> Array:
        contrasts = offers.centred(offers.utilities[:, None])[:, 0]
        return blended(offers) - sharpening * contrasts * (offers.item_numbers < 0)

    return predict


def fit_personal(task: SetTask, rng: np.random.Generator) -> PersonalBlend | None:
    """The learner of known persons' utilities, if it predicts their held-out choices better."""
    task = task.within_persons(rng)
    if not task.folds:
        return None
    members = {"stranger": Unchanged(), "tastes": PersonalTastes(), "habits": Habits()}
    blend = PersonalBlend().of(affordable(members, task))
    table, weights = task.checked
    lists = StrictLists.from_table(table)
    as_strangers = task.held_out([task.offers.utilities])
    personal = blend.fit(task, rng)
    # Each is judged at its best scale, or a change of scale alone would pass for a gain.
    losses = [
        minimize_scalar(lambda s, u=u: lists.loss(s * u, weights)[0], bounds=(0, 8)).fun
        for u in (as_strangers, personal)
    ]
    return blend if losses[0] - losses[1] > _LEAST_PERSONAL_GAIN else None


def _first_place_loss(table: SparseTable, weights: Array, utilities: Array) -> float:
    """Lines that tie for first place share it."""
    starts = table.indptr[:-1]
    is_first = table.levels == 1
    winners = np.add.reduceat(utilities * is_first, starts) / table.spans[1][starts]
    return float(weights @ (np.logaddexp.reduceat(utilities, starts) - winners))
