"""Train on one study, and score on another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import column_or_1d

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.model_selection._classes import predict_classes, score_classes
from permlearn.model_selection._validation import TARGETS, CrossValidationResult, score_folds
from permlearn.rank_inputs import Supervised
from permlearn.rankings import (
    Observations,
    RankingData,
    check_rankings,
    choose_column,
    find_missing,
    observe,
)


def external_validate(
    estimator: Any,
    X: Table,
    y: Any,
    X_test: Table,
    y_test: Any = None,
    *,
    metric: Callable[..., float] | None = None,
) -> CrossValidationResult:
    """Fit a model of rankings to one study and score it on another, beside a constant answer.

    Parameters
    ----------
    estimator : classifier or regressor from `permlearn.rank_inputs`
        It is cloned and fitted. Under ``input="scores"`` the studies may measure different items.
    X : array or frame of shape (n_rows, n_items), or RankingData
        The training study. What `permlearn.read_rankings` returns brings its weights and groups.
    y : array of shape (n_rows,), or str
        Its classes or numbers, or the name of their column in the data.
    X_test : array or frame, or RankingData
        The test study. A warning says if many of its rows are training rows.
    y_test : array or str, optional
        Its classes or numbers. By default they are in the column that y names.
    metric : callable, optional
        It is called as ``metric(y_true, y_pred, sample_weight=...)``. The default is accuracy for
        a classifier, and R² otherwise.

    Returns
    -------
    CrossValidationResult
        The scores, with the test study as the only fold.

    See Also
    --------
    cross_validate : Holds out parts of one study.

    Examples
    --------
    >>> from permlearn.rank_inputs import RankingClassifier
    >>> first, second = np.random.default_rng(0).normal(size=(2, 80, 4))
    >>> y, y_test = (study[:, 0] > study[:, 1] for study in (first, second))
    >>> external_validate(RankingClassifier(input="scores"), first, y, np.exp(second), y_test).auc
    1.0
    """
    if not isinstance(estimator, Supervised):
        raise InputError(
            f"{type(estimator).__name__} is not a model from permlearn.rank_inputs.",
            "Fit it, and call its score on the test study.",
        )
    if y_test is None and not (isinstance(y, str) and isinstance(X_test, RankingData)):
        raise InputError("The test study has no target.", "Give y_test.")
    fitted: Any = clone(estimator).fit(X, y)
    trained = _weigh_rows(X, fitted._match_rows(X)[1])
    model, table = fitted._match_rows(X_test)
    tested = _weigh_rows(X_test, table)
    if model._was_trained_on(table):
        warn("Many test rows are also training rows, so the scores are too high.", DataWarning)
    true = _read_target(X_test, y if y_test is None else y_test, len(table))
    has_classes = is_classifier(model)
    if has_classes and (unknown := set(true[tested.rows].tolist()) - set(model.classes_.tolist())):
        raise InputError(
            f"The test study has the classes {listing(sorted(unknown, key=str))}, but the model's "
            f"are {listing(model.classes_.tolist())}.",
            "Label both studies alike.",
        )

    default, baseline = TARGETS["classes" if has_classes else "numbers"]
    targets = _read_target(X, y, None)[trained.rows]
    constant = np.array([baseline(targets, trained.weights)] * len(tested))
    if not has_classes:
        part = tested.rows, tested.weights, model.predict(tested.table), constant
        return score_folds(metric or default, true, [part])
    predicted, scores = predict_classes(model, tested.table)
    part = tested.rows, tested.weights, predicted, constant
    result = score_folds(metric or default, true, [part])
    return replace(result, **score_classes(true, [(*part, scores)]))


def _weigh_rows(X: Table, table: Any) -> Observations:
    """The rows that count. They are never split, so the kind of their weights is immaterial."""
    data = X if isinstance(X, RankingData) else None
    options: dict[str, Any] = {
        "weight_kind": "survey",
        "groups": False,
        "time": False,
        "data": data,
    }
    return observe(table, **options, check=check_rankings).used()


def _read_target(X: Table, y: Any, n_rows: int | None) -> Array:
    y = column_or_1d(choose_column(X, y, None) if isinstance(X, RankingData) else y)
    if n_rows not in (None, len(y)):
        raise InputError(f"X_test has {n_rows} rows but y_test has {len(y)}.", "Give one for each.")
    if (missing := find_missing(y)).any():
        raise InputError(
            f"y_test is missing in row {missing.argmax()}.", "Drop the row or fill it in."
        )
    return y
