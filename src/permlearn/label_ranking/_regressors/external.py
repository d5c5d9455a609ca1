"""Any scikit-learn regressor, made to take many targets, masks and weights."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from permlearn._learning.routing import make_fitter
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import map_threads


class External:
    """One fit for all targets where the regressor can, and otherwise one for each."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: Any,
        targets: Array,
        weights: Array | None,
        groups: Array | None,
        seed: int | None,
        n_jobs: int | None,
    ) -> Self:
        template, observed = clone(self.estimator), ~np.isnan(targets)
        if seed is not None:
            seed_unseeded(template, seed)
        fit = make_fitter(template, weights, groups)

        def fit_columns(columns: int | slice) -> Any:
            rows = np.flatnonzero(observed[:, columns].reshape(len(targets), -1)[:, 0])
            return fit(X, targets[rows, columns].astype(float), rows) if len(rows) else None

        width = targets.shape[1]
        together = width > 1 and observed.all() and get_tags(template).target_tags.multi_output
        tasks: list[int | slice] = [slice(None)] if together else [*range(width)]
        # Other people's code may not be safe on threads, so they are used only on request.
        self.estimators_ = map_threads(fit_columns, tasks, n_jobs or 1)
        return self

    def predictor(self) -> Callable[[Any], Array]:
        return lambda X: np.column_stack(
            [np.zeros(X.shape[0]) if fit is None else fit.predict(X) for fit in self.estimators_]
        )


def seed_unseeded(estimator: Any, seed: int) -> Any:
    """Set every ``random_state`` of an estimator that is None."""
    unset = (key for key, value in estimator.get_params().items() if value is None)
    return estimator.set_params(**{key: seed for key in unset if key.endswith("random_state")})
