"""What the voters who share an input say about that input.

Every learner is tuned with whole inputs held out. An input that was seen in training then gets
the posterior of its own voters, under a normal prior at its held-out prediction, and holding out
voters chooses how strong that prior is. Under the squared error of target vectors the posterior has
a closed form, which is in `permlearn._learning.repeats`. That of utilities is fitted here.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from permlearn._learning.inputs import Inputs
from permlearn._learning.repeats import Repeats, SeenInputs, count_copies, shrink_repeats
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn.label_ranking.learners.base import Learner, Output
from permlearn.label_ranking.learners.listwise_linear import (
    fit_linear,
    linear_utilities,
    tune_penalty,
)
from permlearn.label_ranking.learners.log_odds import PairSample, fit_slopes
from permlearn.label_ranking.learners.task import Split, Task

_N_FOLDS = 4
# A smaller gain than this in the voters' log-likelihood is no reason to search on.
_LEAST_GAIN = 0.5
# The lists of the inputs that get utilities of their own, times the items, stay within this.
_MOST_CELLS = 2**22
# Inputs with one voter are worth fitting too, once this share of the inputs have several.
_LEAST_REPEATED_SHARE = 0.1


@saved_as("part.Shrunk")
class Shrunk(Learner):
    """A learner for new inputs, and for seen ones an answer that heeds their own voters."""

    _state = {"regressor_": Learner, "seen_": SeenInputs}

    def keep(self, learner: Learner, task: Task, repeats: Repeats) -> Self:
        self.regressor_ = learner
        self.seen_ = SeenInputs().keep(task.inputs.keys[repeats.inputs], repeats.means)
        return self

    @property
    def output(self) -> Output:  # type: ignore[override]
        return self.regressor_.output

    def predictor(self) -> Callable[[Inputs], Array]:
        predict = self.regressor_.predictor()
        return lambda inputs: self.seen_.overwrite(inputs.keys, predict(inputs))


def for_new_inputs(learner: Learner) -> Learner:
    """A fitted learner, without what it keeps about the inputs that it has seen."""
    return learner.regressor_ if isinstance(learner, Shrunk) else learner


def learn_repeats(
    learner: Learner, task: Task, held_out: Array, rng: np.random.Generator
) -> Repeats | None:
    """The predictions for seen inputs; None if no input has several voters."""
    if task.groups is not None or len(held_out) == 0:
        return None  # Groups leave equal inputs apart, so the learner has tuned itself on them.

    def predict(numbers: Array) -> Array:
        return learner.predictor()(task.inputs[numbers])

    if learner.output == "targets":
        return shrink_repeats(
            task.membership, task.observed.weights, task.targets, held_out, predict
        )
    n_voters = _count_voters(task)
    inputs = _choose_inputs(task, n_voters)
    if len(inputs) == 0:
        return None
    is_checked = inputs < len(held_out)
    prior = np.empty((len(inputs), task.n_items))
    prior[is_checked] = held_out[inputs[is_checked]]
    if not is_checked.all():
        prior[~is_checked] = predict(inputs[~is_checked])
    return _shrink_utilities(task, n_voters, inputs, prior, rng)


def _count_voters(task: Task) -> Array:
    """For each of the task's lists. Whole weights count voters; otherwise each row is one."""
    membership = task.list_membership
    if (membership.data % 1).any() or membership.sum() > 2**53:
        return np.diff(membership.indptr)
    counts = membership.sum(axis=1).astype(np.int64)
    return counts // count_copies(np.asarray(task.lists.groups), counts)


def _choose_inputs(task: Task, n_voters: Array) -> Array:
    """The inputs that get utilities of their own. If they are too many, those with most voters."""
    owners = np.asarray(task.lists.groups)
    voters = np.bincount(owners, n_voters)
    cells = np.bincount(owners) * task.n_items
    is_chosen = (voters > 1) & (cells <= _MOST_CELLS)
    if is_chosen.mean() >= _LEAST_REPEATED_SHARE:
        is_chosen[: task.n_checked] |= voters[: task.n_checked] == 1
    order = np.argsort(-voters, kind="stable")
    order = order[is_chosen[order]]
    return np.sort(order[cells[order].cumsum() <= _MOST_CELLS])


def _shrink_utilities(
    task: Task, n_voters: Array, inputs: Array, prior: Array, rng: np.random.Generator
) -> Repeats | None:
    """Plackett-Luce regression on an indicator for each input, centred on its prior."""
    rows = np.flatnonzero(np.isin(np.asarray(task.lists.groups), inputs))
    lists = task.lists[rows]
    n_voters = n_voters[rows]
    indicators = sparse.eye_array(len(inputs), dtype=np.float32, format="csr")
    lists = replace(lists, X=indicators[np.searchsorted(inputs, np.asarray(lists.groups))])
    weight_of_voter = lists.weights / n_voters * n_voters.sum() / lists.weights.sum()

    def with_voters(counts: Array) -> Rows:
        return replace(lists, weights=weight_of_voter * counts)[np.flatnonzero(counts)]

    dealt = rng.multinomial(n_voters, [1 / _N_FOLDS] * _N_FOLDS).T
    dealt = dealt[(dealt.sum(axis=1) > 0) & (dealt.sum(axis=1) < n_voters.sum())]
    if len(dealt) == 0:
        return None
    splits = [Split(with_voters(n_voters - held), with_voters(held)) for held in dealt]
    centre = np.vstack([prior, np.zeros(task.n_items)]).astype(np.float32)
    solve = partial(fit_linear, effort=task.effort, n_jobs=task.n_jobs, centre=centre)
    least_gain = _LEAST_GAIN * float(np.average(weight_of_voter, weights=n_voters))
    penalty, fits = tune_penalty(splits, solve, centre, task.n_jobs, least_gain)
    fitted = solve(with_voters(n_voters), penalty, np.mean(fits, axis=0))

    # The held-out voters say how much these utilities overstate the log-odds.
    tests = [split.test for split in splits]
    held_out = np.vstack(
        [linear_utilities(test.X, fit) for test, fit in zip(tests, fits, strict=True)]
    )
    rankings = lists.targets[np.nonzero(dealt)[1]]
    weights = np.concatenate([test.weights for test in tests])
    slope = fit_slopes(PairSample.draw(rankings, weights, rng), [held_out], np.ones(1))
    utilities = slope * linear_utilities(indicators, fitted)
    return Repeats(inputs, utilities, slope * held_out, rankings, weights)
