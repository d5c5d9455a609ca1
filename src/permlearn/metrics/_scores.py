"""Means over rows, and scikit-learn scorers made of them."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from permlearn._runtime.arrays import Table
from permlearn.metrics._paired import mean_where_defined
from permlearn.metrics._rowwise import kendall_tau, tau_x
from permlearn.rankings import label_columns


def kendall_tau_score(y_true: Table, y_pred: Table, *, sample_weight: Any = None) -> float:
    """The mean of `kendall_tau`, skipping the rows where it is undefined.

    Examples
    --------
    >>> kendall_tau_score([[1, 2, 3], [2, None, 1], [1, None, None]], [1, 2, 3])
    0.0
    """
    return mean_where_defined(kendall_tau(y_true, y_pred), sample_weight)


def tau_x_score(y_true: Table, y_pred: Table, *, sample_weight: Any = None) -> float:
    """The mean of `tau_x`, skipping the rows where it is undefined.

    Examples
    --------
    >>> tau_x_score([[1, 1], [1, 2]], [[1, 1], [1, 1]])
    0.5
    """
    return mean_where_defined(tau_x(y_true, y_pred), sample_weight)


def make_ranking_scorer(
    metric: Callable[..., Any], *, greater_is_better: bool = True, **options: Any
) -> Callable[..., float]:
    """Make ``metric(y_true, y_pred, sample_weight=..., **options)`` a ``scoring=`` argument.

    Unlike scikit-learn's ``make_scorer``, it aligns a frame of true rankings with the items that
    the ranker was fitted on. A metric without ``sample_weight``, such as `kendall_distance`, gives
    a value for each row, and those are averaged.

    Examples
    --------
    >>> from permlearn.metrics import top_k_hit_rate
    >>> scorer = make_ranking_scorer(top_k_hit_rate, k=2)
    """
    bound = partial(metric, **options)
    parameters = inspect.signature(metric).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        bound = partial(_mean_of, bound)
    return partial(_score, bound, 1 if greater_is_better else -1)


def _mean_of(metric: Callable[..., Any], y_true: Table, y_pred: Table, sample_weight: Any) -> float:
    return mean_where_defined(np.atleast_1d(metric(y_true, y_pred)), sample_weight)


def _score(
    metric: Callable[..., float],
    sign: int,
    estimator: Any,
    X: Table,
    y_true: Table,
    sample_weight: Any = None,
) -> float:
    predicted = estimator.predict(X)
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator.best_estimator_
    predicted = label_columns(predicted, getattr(estimator, "item_names_", None))
    return sign * metric(y_true, predicted, sample_weight=sample_weight)


#: `kendall_tau_score` as a ``scoring=`` argument.
kendall_tau_scorer = make_ranking_scorer(kendall_tau_score)
#: `tau_x_score` as a ``scoring=`` argument.
tau_x_scorer = make_ranking_scorer(tau_x_score)
