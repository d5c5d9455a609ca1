"""The folds of a cross-validation, as a weight for every row in training and in testing."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn.exceptions import InputError
from permlearn.rankings import Observations


def split_weights(
    cv: Any, observed: Observations, classes: Array | None, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    weights = observed.weights
    if not isinstance(cv, Integral):
        groups = observed.held_out_groups
        for parts in check_cv(cv).split(observed.rows, classes, groups):
            train, test = (np.bincount(rows, minlength=len(weights)) for rows in parts)
            yield weights * train, weights * test
        return
    n_folds = check_count("cv", cv, 2)
    n_rows = int(weights.sum()) if observed.counts_voters else np.count_nonzero(weights)
    if max(n_rows, np.count_nonzero(weights)) < n_folds:
        advice = "Lower " + option("cv", text="cv") + ", or give more."
        raise InputError(f"{n_rows} rows cannot fill {n_folds} folds.", advice)
    yield from observed.folds(n_folds, rng, classes)
