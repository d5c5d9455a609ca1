"""Any scikit-learn regressor, made to take many targets, masks and weights."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from permlearn._learning.inputs import Inputs
from permlearn._learning.routing import make_fitter
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import map_threads
from permlearn.rankings import Observations


class External:
    """One fit for all targets where the regressor can, and otherwise one for each."""

    output = "targets"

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
        template = clone(self.estimator)
        observed = ~np.isnan(targets)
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

    def predictor(self) -> Callable[[Inputs], Array]:
        return self.predict

    def predict(self, inputs: Inputs) -> Array:
        unobserved = np.zeros(len(inputs))
        fits = self.estimators_
        return np.column_stack([unobserved if f is None else f.predict(inputs.dense) for f in fits])


def weights_to_pass(observed: Observations) -> Array | None:
    """The weights, unless they say nothing, since not every estimator takes any."""
    is_plain = observed.weights[observed.table.n_ranked > 0] == 1
    return None if is_plain.all() else observed.weights


def seed_unseeded(estimator: Any, seed: int) -> Any:
    """Set every ``random_state`` of an estimator that is None."""
    unset = (key for key, value in estimator.get_params().items() if value is None)
    return estimator.set_params(**{key: seed for key in unset if key.endswith("random_state")})
