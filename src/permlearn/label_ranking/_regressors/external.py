"""Any scikit-learn regressor, made to take many targets, masks and weights."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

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


def make_fitter(
    template: Any, sample_weight: Array | None, groups: Array | None
) -> Callable[[Any, Any, Array], Any]:
    """A function of X, some rows' targets and those rows, which fits a clone to them.

    Under metadata routing, weights and groups go to the steps that ask for them. Otherwise, or if
    no step asks for the weights, they go to the last step: the groups only if it can use them.
    """
    given = {"sample_weight": sample_weight, "groups": groups}
    metadata = {name: value for name, value in given.items() if value is not None}
    routed = get_config()["enable_metadata_routing"]
    routed = routed and (sample_weight is None or _asks_for(template, "sample_weight"))
    step, prefix = template, ""
    while not routed and isinstance(step, Pipeline):
        step, prefix = step[-1], f"{prefix}{step.steps[-1][0]}__"
    if groups is not None and not (has_fit_parameter(step, "groups") or _asks_for(step, "groups")):
        del metadata["groups"]
    if sample_weight is not None:
        _check_takes_weights(step)

    def fit(X: Any, y: Any, rows: Array) -> Any:
        options = {prefix + name: value[rows] for name, value in metadata.items()}
        X = X if len(rows) == X.shape[0] else _safe_indexing(X, rows)
        with config_context(enable_metadata_routing=routed):
            return clone(template).fit(X, y, **options)

    return fit


def _asks_for(estimator: Any, name: str) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", [name]))


def _check_takes_weights(estimator: Any) -> None:
    parameters = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Use a regressor that does, such "
            "as any built-in one, or repeat the rows."
        )
