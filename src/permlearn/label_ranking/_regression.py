"""What the rankers built on learners share: encoding X, posing tasks, and predicting in blocks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from permlearn._learning.features import is_categorical, is_time
from permlearn._learning.inputs import InputEncoder, Inputs
from permlearn._learning.ranker import RankingsOutput
from permlearn._learning.rows import for_tuning
from permlearn._runtime.arrays import Array, Seed, Table
from permlearn._runtime.options import check_choice, listing, warn
from permlearn._runtime.state import ABSENT, Lengths, require
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import DataWarning
from permlearn.label_ranking._external import External, weights_to_pass
from permlearn.label_ranking._fitting import Fitted, fit_learner
from permlearn.label_ranking.learners.catalogue import (
    NAMES,
    can_tabulate,
    centred_positions,
    choose_regressor,
)
from permlearn.label_ranking.learners.task import EFFORTS, Task
from permlearn.rankings import (
    Observations,
    SparseTable,
    check_rankings,
    link_items,
    outside_largest,
)

# Up to this many, a lower effort saves under a second, and costs accuracy.
_FEW_INPUTS = 1000


class RegressionRanker(RankingsOutput):
    """A label ranker that encodes its features and hands them to learners."""

    n_jobs: int | None
    random_state: Seed
    encoder_: Any
    ties_: str  #: how exact ties between rankings are settled: "fair", or "by column"

    _state = {
        "item_groups_": "i8 N",
        "ties_": str,
        "n_features_in_": int,
        "feature_names_in_": ("O F", ABSENT),
        "encoder_": InputEncoder,
    }

    def _prepare(self, X: Any, observed: Observations, regressor: Any) -> Observations:
        """The observations, with their items in ``item_order_`` and the groups to hold out."""
        if isinstance(regressor, str) or not hasattr(regressor, "fit"):
            check_choice("regressor", regressor, NAMES)
        self._learn_columns(X)
        self._link_items(observed)
        self.ties_ = "fair"

        table = observed.table
        if isinstance(table, SparseTable):
            table = table.align_fitted(self.item_names_[self.item_order_])
        else:
            table = table.reorder(self.item_order_)
        groups = for_tuning(observed)[1]
        return replace(observed, table=table, groups=None if groups is None else groups[:, None])

    def _encode(
        self, X: Any, observed: Observations, regressor: Any, takes_sparse: bool = False
    ) -> Inputs:
        """Fit the encoder, if the regressor needs one."""
        is_built_in = isinstance(regressor, str)
        if not is_built_in and not _needs_encoding(regressor, X):
            self.encoder_ = None
            return Inputs(X, X, X)
        table = observed.table
        # The effects of categories are for the regressors, which may be out of reach anyway.
        is_too_wide = takes_sparse and not can_tabulate(len(table), table.n_items)
        targets = None if is_too_wide else partial(_positions, table)
        self.encoder_ = InputEncoder()
        return self.encoder_.fit_transform(
            X,
            observed.weights,
            observed.held_out_groups,
            targets,
            table.n_items,
            standardise=is_built_in,
            takes_sparse=takes_sparse,
        )

    def _make_task(
        self, observed: Observations, inputs: Inputs, is_useful: Array, rng: np.random.Generator
    ) -> Task:
        effort = EFFORTS[check_choice("effort", getattr(self, "effort", "medium"), EFFORTS)]
        return Task.merge(observed, inputs, is_useful, effort, self.n_jobs, rng)

    def _task_for_targets(
        self,
        observed: Observations,
        inputs: Inputs,
        targets: Array,
        rng: np.random.Generator,
        has_pair_signs: bool = False,
    ) -> Task:
        is_useful: Any = ~np.isnan(targets).all(axis=1)
        task = self._make_task(observed, inputs, is_useful, rng)
        return task.with_targets(targets, has_pair_signs=has_pair_signs)

    def _regress(
        self,
        regressor: Any,
        observed: Observations,
        inputs: Inputs,
        targets: Array,
        rng: np.random.Generator,
        *,
        is_minor: bool = False,
    ) -> Any:
        """Fit a built-in regressor, given by name, or any other. NaN targets are unobserved.

        Minor targets, on which no order depends, get the next lower effort unless rows are few.
        """
        if isinstance(regressor, str):
            task = self._task_for_targets(observed, inputs, targets, rng)
            if is_minor and len(task) > _FEW_INPUTS:
                lower = [effort for effort in EFFORTS.values() if effort < task.effort]
                task = replace(task, effort=max(lower, default=task.effort))
            return fit_regressor(regressor, task, rng).for_all_inputs()
        seed = None if self.random_state is None else int(rng.integers(2**31))
        groups = observed.held_out_groups
        weights = weights_to_pass(observed)
        return External(regressor).fit(inputs.dense, targets, weights, groups, seed, self.n_jobs)

    def _outputs(
        self, X: Any, learners: list[Any], width: int
    ) -> Iterator[tuple[Inputs, list[Array]]]:
        """Block after block, the inputs and each learner's output; ``width`` numbers a row."""
        predictors = [learner.predictor() for learner in learners]
        n_jobs = (self.n_jobs or 1) if isinstance(learners[0], External) else self.n_jobs

        def predict(rows: slice) -> tuple[Inputs, list[Array]]:
            part = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
            if self.encoder_:
                inputs = self.encoder_.transform(part, rows.start)
            else:
                inputs = Inputs(part, part, part)
            return inputs, [predictor(inputs) for predictor in predictors]

        parts = blocks(X.shape[0], min(2048, 2**19 / width))
        for batch in blocks(len(parts), 8):
            with serial_blas():
                results = map_threads(predict, parts[batch], n_jobs)
            yield from results

    def _check_features(self, X: Table) -> Any:
        X = super()._check_features(X)
        if self.encoder_:
            self.encoder_.report_unseen(X)
        return X

    def _link_items(self, observed: Observations) -> None:
        """Label each group of items that the rows connect."""
        table = observed.table
        if observed.weights[~table.gapped].any():
            self.item_groups_ = np.zeros(table.n_items, np.int64)
        else:
            self.item_groups_ = link_items(table, observed.weights, "weak").astype(np.int64)
        if self.item_groups_.any():
            apart = listing(outside_largest(self.item_groups_, self.item_names_))
            warn(
                f"No training row compares {apart} with the other items, so their predicted "
                "places among those mean nothing.",
                DataWarning,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        regressor = getattr(self, "regressor", None)
        theirs = get_tags(regressor).input_tags if isinstance(regressor, BaseEstimator) else None
        tags.input_tags.allow_nan = theirs is None or theirs.allow_nan
        tags.input_tags.sparse = theirs is None or theirs.sparse
        return tags

    def _state_lengths(self) -> Lengths:
        return {"F": self.n_features_in_}

    def _check_state(self, lengths: Lengths) -> None:
        require(self.ties_ in ("fair", "by column"), "ties_ is unknown")
        blank = np.nan if self.encoder_.dense_ else 0  # A sparse matrix has no missing values.
        predicted = self._predict(pd.DataFrame(np.full((1, lengths["F"]), blank)))
        require(predicted.shape == (1, lengths["N"]), "its predictions do not match its items")


def fit_regressor(name: str, task: Task, rng: np.random.Generator) -> Fitted:
    with serial_blas():
        return fit_learner(choose_regressor(name, task), task, rng)


def _positions(table: Any) -> Array:
    return centred_positions(check_rankings(table))


def _needs_encoding(regressor: Any, X: Any) -> bool:
    """A pipeline is trusted with its own columns; for any other, text and dates are encoded."""
    if isinstance(getattr(regressor, "estimator", regressor), Pipeline) or sparse.issparse(X):
        return False
    return isinstance(X, pd.DataFrame) and any(
        is_categorical(column) or is_time(column) for _, column in X.items()
    )
