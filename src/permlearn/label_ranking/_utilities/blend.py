"""The blend of the utility models, calibrated on held-out rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from permlearn._learning.repeats import SeenInputs
from permlearn._learning.rows import make_folds, merge_equal, whole_groups
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn._runtime.threads import serial_blas
from permlearn.label_ranking._first import fit_power, share_first
from permlearn.label_ranking._regressors.base import Regressor
from permlearn.label_ranking._regressors.fitting import Problem
from permlearn.label_ranking._utilities.calibration import (
    Pairs,
    fit_slopes,
    fit_ties,
    weigh_by_likelihood,
)
from permlearn.label_ranking._utilities.linear import LinearUtilities
from permlearn.label_ranking._utilities.lists import Lists, Split, fingerprints
from permlearn.label_ranking._utilities.network import NetworkUtilities
from permlearn.label_ranking._utilities.ridge import RidgeUtilities
from permlearn.label_ranking._utilities.scores import BordaScores
from permlearn.label_ranking._utilities.seen import find_repeated, fit_repeated
from permlearn.rankings import SparseTable

#: The regressors that have a listwise form, and take sparse features as they are.
LISTWISE = ("auto", "linear", "neural")
_NAMES = {
    LinearUtilities: "listwise linear",
    NetworkUtilities: "listwise neural",
    RidgeUtilities: "sparse ridge",
    BordaScores: "pairs",
}
# The held-out rows, times the items, stay within this, unless that leaves too few rows.
_MOST_CELLS, _LEAST_ROWS = 2**22, 200


@saved_as("part.Utilities")
class Utilities(Regressor):
    """Predicts a utility for each item. The difference of two is the log-odds of that pair."""

    _state = {
        "members_": list[LinearUtilities | NetworkUtilities | RidgeUtilities | BordaScores],
        "slopes_": "f8 m",
        "tie_slopes_": ("f8 4", None),
        "first_power_": float,
        "calibrated_": bool,
        "seen_": (SeenInputs, None),
    }

    def tune(self, problem: Problem, table: SparseTable, regressor: str, n_dense: int) -> Self:
        """Fit the members that ``regressor`` names and that the effort affords, and blend them.

        The first ``n_dense`` features are not words, and suit the regressors of the pair path.
        """
        X, rng = problem.X, problem.rng
        problem = problem._replace(weights=problem.weights * (table.n_ranked > 1))
        inputs = fingerprints(X)
        first, summing = merge_equal(inputs, problem.weights, rng, problem.groups)
        most, scores = max(_LEAST_ROWS, _MOST_CELLS // table.n_items), None
        is_dense = regressor == "auto" and n_dense > 0
        if regressor not in LISTWISE or (
            is_dense and BordaScores.is_affordable(table, len(first), problem.effort)
        ):
            tuned = (scores := BordaScores()).fit(problem, table, regressor, n_dense)
            summing, most = tuned.summing, min(most, len(tuned.held_out))  # Its folds are ours.
            first = summing.indices[summing.indptr[:-1]]
        data = Lists.merge(X, table, problem.weights, summing, rng)
        groups = None if problem.groups is None else problem.groups[first]
        splits, checked = _split(data, groups, most, rng)
        with serial_blas():
            self.members_ = _choose_members(data, regressor, problem.effort, bool(splits))
            options = problem.effort, problem.n_jobs, rng
            held_out = [member.fit(data, splits, *options) for member in self.members_]
            if scores:
                self.members_.append(scores)
                held_out.append([tuned.held_out[test.inputs] for _, test in splits])
            blended = self._calibrate(data, checked, held_out, rng)
            self.seen_ = None
            if groups is None and len(repeated := find_repeated(data)):
                prior = self.predictor()(X[first[repeated]])
                known, rows = np.intersect1d(repeated, data.inputs[checked], return_indices=True)[
                    1:
                ]
                prior[known] = blended[rows]
                own = fit_repeated(data, repeated, prior, *options)
                self.seen_ = SeenInputs().keep(inputs[first[repeated]], own)
        return self

    def predictor(self) -> Callable[[Any], Array]:
        predictors = [member.predictor() for member in self.members_]

        def predict(X: Any) -> Array:
            parts = zip(self.slopes_, predictors, strict=True)
            utilities: Any = sum(slope * member(X) for slope, member in parts)
            if self.seen_:
                utilities = self.seen_.overwrite(fingerprints(X), utilities)
            # No two are equal, so that every way to sort them agrees.
            return utilities - 1e-12 * np.arange(utilities.shape[1])

        return predict

    @property
    def shares(self) -> dict[str, float]:
        """Each member's share of the blend."""
        names = [_NAMES[type(member)] for member in self.members_]
        return dict(zip(names, (self.slopes_ / self.slopes_.sum()).tolist(), strict=True))

    def _calibrate(
        self, data: Lists, checked: Array, held_out: list[list[Array]], rng: np.random.Generator
    ) -> Array:
        """Weigh the members, and give the blend's utilities for the checked rows."""
        self.slopes_ = np.full(len(held_out), 1 / len(held_out))
        self.tie_slopes_: Array | None = None
        self.first_power_, self.calibrated_ = 1.0, len(checked) > 0
        if not self.calibrated_:
            return np.empty((0, data.n_items))
        table, weights = data.table[checked], data.weights[checked]
        pairs, parts = Pairs.draw(table, weights, rng), list(map(np.vstack, held_out))
        if table.tied_last.mean() > 0.5:  # Few of a list's pairs are about its top.
            slopes = weigh_by_likelihood(table, weights, parts)
            slopes *= fit_slopes(pairs, [np.tensordot(slopes, parts, 1)], np.ones(1))
        else:
            slopes = fit_slopes(pairs, parts, self.slopes_)
        blended: Any = sum(
            np.float32(slope) * part for slope, part in zip(slopes, parts, strict=True)
        )
        if data.table.tied.any():
            self.tie_slopes_ = fit_ties(pairs, blended)
        self.first_power_ = fit_power(blended, share_first(table.to_levels()) * weights[:, None])
        self.members_ = [m for m, slope in zip(self.members_, slopes, strict=True) if slope]
        self.slopes_ = slopes[slopes > 0]
        return blended

    def _state_lengths(self) -> Lengths:
        require(len(self.members_) > 0, "members_ is empty")
        return {"m": len(self.members_)}


def _choose_members(data: Lists, regressor: str, effort: float, can_check: bool) -> list[Any]:
    if regressor not in LISTWISE:
        return []
    if regressor == "linear" or not can_check:
        return [LinearUtilities()]
    if regressor == "neural":
        return [NetworkUtilities()]
    ridge = [RidgeUtilities()] if RidgeUtilities.is_affordable(data, effort) else []
    # Beside the ridge, the linear model adds little.
    is_cheap = LinearUtilities.is_affordable(data, effort / 50 if ridge else effort)
    return [*ridge, *([LinearUtilities()] if is_cheap else []), NetworkUtilities()]


def _split(
    data: Lists, groups: Array | None, most: int, rng: np.random.Generator
) -> tuple[list[Split], Array]:
    """Hold out whole inputs or groups, about ``most`` rows in all; and list the checked rows."""
    n_inputs = data.inputs[-1] + 1
    if n_inputs == 1 or most == 0 or (groups is not None and np.ptp(groups) == 0):
        return [], np.empty(0, np.int64)
    head, *others = make_folds(n_inputs, groups=groups)
    folds = [head[: whole_groups(most, groups)], *(fold for fold in others if fold[-1] < most)]
    splits, checked = [], []
    for fold in folds:
        is_held = np.isin(data.inputs, fold)
        rows = np.flatnonzero(is_held & (data.inputs < most))
        checked.append(
            rng.permutation(rows)[: max(most, _MOST_CELLS // data.n_items) // len(folds)]
        )
        splits.append((data[np.flatnonzero(~is_held)], data[checked[-1]]))
    return splits, np.concatenate(checked)
