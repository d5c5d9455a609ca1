"""One fold of an item ranker's cross-validation, beside a plain logit."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from permlearn._learning.routing import final_estimator
from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError
from permlearn.label_ranking import ItemRanker, Sets, predict_utility
from permlearn.metrics import first_place_loss
from permlearn.model_selection._folds import split_weights


def split_sets(cv: Any, sets: Sets, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """A splitter is given the sets, and a list of folds holds the numbers of lines."""
    if not isinstance(cv, Integral) and not hasattr(cv, "split"):
        cv = [[np.unique(sets.lines.sets[lines]) for lines in fold] for fold in cv]
        for train, test in cv:
            if len(both := np.intersect1d(train, test)):
                name = sets.lines.name_set(sets.lines.first_lines[both[0]])
                raise InputError(f"A fold splits the lines of {name}.", "Keep each id whole.")
    return split_weights(cv, sets.observed, None, rng)


def predict_sets(estimator: Any, sets: Sets, train: Array, test: Array) -> tuple[Array, ...]:
    """The held-out sets and their weights; then their entries' positions, and their chances.

    Each of those comes from the estimator, and then from the logit, which knows no persons.
    """
    ranker = final_estimator(estimator)
    logit = ItemRanker(
        random_state=0, regressor="linear", effort=ranker.effort, weight_kind=ranker.weight_kind
    )
    anonymous = sets
    if sets.keys.person not in (None, *sets.keys.ids):
        anonymous = replace(sets, frame=sets.frame.drop(columns=sets.keys.person))
    is_tested = test[sets.lines.sets] > 0
    entries = sets.order[is_tested[sets.order]]
    positions = []
    chances = []
    for model in (sets.fit_copy(estimator, train), anonymous.fit_copy(logit, train)):
        utilities = np.zeros(len(is_tested))
        utilities[is_tested] = predict_utility(model, sets.frame[is_tested])
        positions.append(sets.lines.positions(utilities)[entries])
        chances.append(sets.lines.chances(utilities)[entries])
    held = np.flatnonzero(test)
    return held, test[held], *positions, *chances


def log_losses(sets: Sets, parts: list[tuple[Array, ...]]) -> dict[str, Any]:
    """Over the folds that `predict_sets` gave."""
    held, weights, _, _, *chances = map(np.concatenate, zip(*parts, strict=True))
    table = sets.observed.table[held]
    own, logit = (first_place_loss(table.entry_rows, table.levels, p, weights) for p in chances)
    return {"log_loss": own, "baseline_log_loss": logit}
