"""Any scikit-learn regressor, made to take many targets, masks and weights."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import map_threads


class External:
    """One fit for all targets where the regressor can, and otherwise one for each."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(
        self, X: Any, targets: Array, weights: Array | None, seed: int | None, n_jobs: int | None
    ) -> None:
        template, observed = clone(self.estimator), ~np.isnan(targets)
        if seed is not None:
            seed_unseeded(template, seed)
        keyword = None if weights is None else weight_keyword(template)

        def fit_columns(columns: int | slice) -> Any:
            rows = np.flatnonzero(observed[:, columns].reshape(len(targets), -1)[:, 0])
            if len(rows) == 0:
                return None
            options = {} if weights is None or keyword is None else {keyword: weights[rows]}
            inputs = X if len(rows) == len(targets) else _safe_indexing(X, rows)
            return clone(template).fit(inputs, targets[rows, columns].astype(float), **options)

        width = targets.shape[1]
        together = width > 1 and observed.all() and get_tags(template).target_tags.multi_output
        tasks: list[int | slice] = [slice(None)] if together else [*range(width)]
        # Other people's code may not be safe on threads, so they are used only on request.
        self.estimators_ = map_threads(fit_columns, tasks, n_jobs or 1)

    def predictor(self) -> Callable[[Any], Array]:
        return lambda X: np.column_stack(
            [np.zeros(X.shape[0]) if fit is None else fit.predict(X) for fit in self.estimators_]
        )


def seed_unseeded(estimator: Any, seed: int) -> Any:
    """Set every ``random_state`` of an estimator that is None."""
    unset = (key for key, value in estimator.get_params().items() if value is None)
    return estimator.set_params(**{key: seed for key in unset if key.endswith("random_state")})


def weight_keyword(estimator: Any) -> str:
    """The name under which an estimator's ``fit`` takes weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    parameters = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Use a regressor that does, such "
            "as any built-in one, or repeat the rows."
        )
    return "sample_weight"
