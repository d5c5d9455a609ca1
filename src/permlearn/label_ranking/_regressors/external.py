"""Any scikit-learn regressor, made to take many targets, masks and weights."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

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
        fit = make_fitter(template, sample_weight=weights)

        def fit_columns(columns: int | slice) -> Any:
            rows = np.flatnonzero(observed[:, columns].reshape(len(targets), -1)[:, 0])
            return fit(X, targets[rows, columns].astype(float), rows) if len(rows) else None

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


def make_fitter(template: Any, sample_weight: Array | None) -> Callable[[Any, Any, Array], Any]:
    """A function of X, some rows' targets and those rows, which fits a clone to them.

    Under metadata routing the weights go to the steps that ask for them. If none does, they go to
    the last step, as they do without routing.
    """
    routed = get_config()["enable_metadata_routing"]
    keyword = "sample_weight"
    if sample_weight is not None and not (
        routed and get_routing_for_object(template).consumes("fit", [keyword])
    ):
        routed, keyword = False, _weight_keyword(template)

    def fit(X: Any, y: Any, rows: Array) -> Any:
        options = {} if sample_weight is None else {keyword: sample_weight[rows]}
        with config_context(enable_metadata_routing=routed):
            return clone(template).fit(
                X if len(rows) == X.shape[0] else _safe_indexing(X, rows), y, **options
            )

    return fit


def _weight_keyword(estimator: Any) -> str:
    """The name under which an estimator's ``fit`` takes weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    parameters = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Use a regressor that does, such "
            "as any built-in one, or repeat the rows."
        )
    return "sample_weight"
