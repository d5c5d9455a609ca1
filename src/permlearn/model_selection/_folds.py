"""Folds as weights, so that the voters whom one row counts can fall into different folds."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, check_cv

from permlearn._runtime.arrays import Array, Seed, make_generator
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, warn
from permlearn.exceptions import DataWarning


def split_weights(
    cv: Any,
    weights: Array,
    weight_kind: str,
    classes: Array | None,
    groups: Any,
    seed: Seed,
) -> Iterator[tuple[Array, Array]]:
    """For each fold, the weight of every row in training and in testing."""
    rows, rng = np.arange(len(weights)), make_generator(seed)
    if groups is not None:
        groups = pd.factorize(pd.Series(groups), use_na_sentinel=False)[0]
    if isinstance(cv, Integral):
        n_folds = check_count("cv", cv, 2)
        if groups is None:
            yield from _deal(n_folds, weights, weight_kind, classes, rng)
            return
        rows, groups = rows[weights > 0], groups[weights > 0]
        _check_enough(len(np.unique(groups)), "groups", n_folds)
        number = seed if isinstance(seed, Integral) else rng.integers(2**32)
        cv, classes = GroupKFold(n_folds, shuffle=True, random_state=number), None
    for train, test in check_cv(cv).split(rows, classes, groups):
        train, test = (np.bincount(rows[part], minlength=len(weights)) for part in (train, test))
        yield weights * train, weights * test


def _deal(
    n_folds: int, weights: Array, weight_kind: str, classes: Array | None, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Deal the voters to the folds like cards, or the rows if the weights count no voters."""
    is_counts = weight_kind == "count" and not (weights % 1).any()
    if is_counts and weights.max() > 1:
        warn(
            "The weights are taken to count voters, so copies of one row are both trained and "
            "tested on. If a row is one respondent, that flatters the score: give "
            + option("weight_kind", "survey")
            + ".",
            DataWarning,
        )
    counts = (weights if is_counts else weights > 0).astype(np.int64)
    _check_enough(counts.sum(), "rows", n_folds)
    order = rng.permutation(len(weights))
    if classes is not None:  # Dealing class by class stratifies the folds.
        order = order[np.argsort(classes[order], kind="stable")]
    ends = np.empty_like(counts)
    ends[order] = counts[order].cumsum()
    for fold in range(n_folds):
        dealt = (ends + fold) // n_folds - (ends - counts + fold) // n_folds
        test = dealt * (1.0 if is_counts else weights)
        yield weights - test, test


def _check_enough(count: int, unit: str, n_folds: int) -> None:
    if count < n_folds:
        advice = "Lower " + option("cv", text="cv") + ", or give more."
        raise ValueError(f"{count} {unit} cannot fill {n_folds} folds. " + advice)
