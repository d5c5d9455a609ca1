"""`explain` and `feature_importance` for models whose input is a ranking. They answer by item."""

import logging
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, column_or_1d

from permlearn._learning.routing import final_estimator
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.inspection._item_parts import item_parts
from permlearn.inspection._probe import find_name
from permlearn.rank_inputs import Supervised
from permlearn.rankings import (
    Observations,
    RankingData,
    Rankings,
    choose_column,
    extract_values,
    find_missing,
    sample_rows,
    t_quantile,
)

_MOST_ROWS = 500
_N_FOLDS = 5


def takes_rankings(model: Any) -> bool:
    """Whether it is one of `permlearn.rank_inputs`, by itself or within pipelines and searches."""
    return isinstance(final_estimator(model), Supervised)


def _unwrap(model: Any, X: Table) -> tuple[Any, Table]:
    """The fitted model of rankings, and the table that reaches it."""
    check_is_fitted(model)
    if isinstance(model, Pipeline):
        return _unwrap(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return (model, X) if isinstance(model, Supervised) else _unwrap(model.best_estimator_, X)


def explain_by_item(
    model: Any,
    X: Table,
    row: Any,
    classes: tuple[Hashable | None, Hashable | None],
    sample_weight: Any,
    n_samples: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The fields of an `Explanation`."""
    if not isinstance(row, int | np.integer):
        row = _unwrap(model, _as_table(row))[1]
    model, X = _unwrap(model, X)
    model, observed = model._observe(X, sample_weight, groups=False)
    model, table, others = model._narrow(_take_row(model, X, observed, row), observed.table)
    positions = table.spans.start[0] + (table.spans.size[0] + 1) / 2
    values = np.where(table.levels[0] > 0, positions, np.nan)
    drawn, weights = sample_rows(observed.weights, n_samples, rng)
    typical = others[drawn]
    parts, errors = item_parts(model, table, typical, weights / weights.sum(), n_samples, rng)
    outputs = model._answer(table)[0]
    if is_classifier(model):
        pair = _choose_classes(model, outputs, classes)
        first, second = model.classes_[pair].tolist()
        contrast = np.subtract(*np.eye(max(len(outputs), 2))[pair])[-len(outputs) :]
        log_odds = outputs @ contrast
        move = (parts[0] @ contrast).sum()
        answer = expit(log_odds)
        baseline = expit(log_odds - move)
        # The parts add up in log-odds, and each gets its proportion of the change in probability.
        contrast *= (answer - baseline) / move if abs(move) > 1e-9 else answer * (1 - answer)
    else:
        if classes != (None, None):
            raise InputError(
                "A regressor has no classes to compare.", "Leave out first and second."
            )
        first = second = None
        contrast = np.array([model.target_scale_])
        answer = outputs @ contrast + model.target_mean_
        baseline = answer - (parts[0] @ contrast).sum()
    frame = pd.DataFrame(
        {"value": values, "part": parts[0] @ contrast, "error": errors[0] @ np.abs(contrast)},
        pd.Index(model.item_names_, name="item", tupleize_cols=False),
    )
    return {
        "first": first,
        "second": second,
        "probability": float(answer),
        "baseline": float(baseline),
        "parts": frame.sort_values("part", key=np.abs, ascending=False, kind="stable"),
    }


def _as_table(row: Any) -> Table:
    if isinstance(row, Mapping | pd.Series):
        return pd.DataFrame([row])
    return extract_values(row, "row")[0][None] if np.ndim(row) == 1 else row


def _take_row(model: Supervised, X: Table, observed: Observations, row: Any) -> Rankings:
    if isinstance(row, int | np.integer):
        n_rows = len(X.weights if isinstance(X, RankingData) else X)
        if not -n_rows <= row < n_rows:
            raise InputError(f"X has no row {row}.", f"Give a position from 0 to {n_rows - 1}.")
        if not len(found := np.flatnonzero(observed.rows == row % n_rows)):
            raise InputError(f"Row {row} has no weight, or ranks nothing.", "Choose another.")
        table = observed.table[found]
    else:
        own, table = model._check_rows(row)
        if len(table) != 1 or own is not model:
            raise InputError("row must be one row, with the items of X.")
    return table


def _choose_classes(model: Any, outputs: Array, names: tuple[Hashable | None, ...]) -> list[int]:
    labels = model.classes_.tolist()
    given = [None if name is None else _find_class(name, labels) for name in names]
    scores = np.append(0, outputs) if len(outputs) == 1 else outputs
    others = (number for number in np.argsort(-scores, kind="stable") if number not in given)
    pair = [next(others) if number is None else number for number in given]
    if pair[0] == pair[1]:
        raise InputError(f"Both classes are {names[0]!r}. Compare two different classes.")
    return pair


def _find_class(name: Hashable, labels: list[Any]) -> int:
    if name in labels:
        return labels.index(name)
    return find_name(str(name), map(str, labels), "class")  # As the command line spells it.


def importance_by_item(
    model: Any,
    X: Table,
    y: Any,
    sample_weight: Any,
    groups: Any,
    n_walks: int,
    tail: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The covariance of each item's part with the target, in standard deviations of the target."""
    model, X = _unwrap(model, X)
    model, observed = model._observe(X, sample_weight, groups)
    judges: Any = [(model, observed.weights)]
    if y is None:
        targets = model._to_means(model._answer(observed.table))
    else:
        y = _check_target(X, y)[observed.rows]
        targets = _encode(model, y)
        if model._was_trained_on(observed.table):
            judges = _cross_fit(model, y, observed, rng)
    drawn, weights = sample_rows(observed.weights, _MOST_ROWS, rng)
    if len(drawn) < 2:
        raise InputError("Importance needs two rows or more.", "Give more rows.")
    sample = observed[drawn]
    if len(drawn) < len(observed):
        sample = replace(sample, weights=weights, weight_kind="survey")
    shares = weights / weights.sum()
    targets = targets[drawn] - shares @ targets[drawn]
    targets /= np.sqrt(shares @ (targets**2).sum(axis=1)) or 1

    # Each row's term of the covariance, from a model that has not seen the row.
    products = np.zeros((len(drawn), observed.table.n_items))
    for judge, held in judges:
        portions = held[drawn] / observed.weights[drawn]
        if not len(rows := np.flatnonzero(portions)):
            continue
        table = sample.table[rows]
        own_shares = weights[rows] / weights[rows].sum()
        parts, _ = item_parts(judge, table, table, own_shares, n_walks, rng)
        parts *= getattr(judge, "target_scale_", 1.0)
        products[rows] += portions[rows, None] * np.einsum("rio,ro->ri", parts, targets[rows])
    importance = shares @ products
    variances = sample.variances(shares[:, None] * (products - importance))
    freedom = max(sample.n_units - 1, 1)
    margin = t_quantile(freedom, tail) * np.sqrt(variances * (freedom + 1) / freedom)
    frame = pd.DataFrame(
        {"importance": importance, "lower": importance - margin, "upper": importance + margin},
        pd.Index(model.item_names_, name="item", tupleize_cols=False),
    )
    return frame.sort_values("importance", ascending=False, kind="stable")


def _check_target(X: Table, y: Any) -> Array:
    is_data = isinstance(X, RankingData)
    y = column_or_1d(choose_column(X, y, None) if is_data else y)
    if len(y) != (n_rows := len(X.weights if is_data else X)):
        raise InputError(f"X has {n_rows} rows but y has {len(y)}.", "Give one for each row.")
    if (missing := find_missing(y)).any():
        raise InputError(f"y is missing in row {missing.argmax()}.", "Drop the row or fill it in.")
    return y


def _encode(model: Any, y: Array) -> Array:
    """A column for each of the model's outputs."""
    if not is_classifier(model):
        return y.astype(np.float64)[:, None]
    indicators = y[:, None] == model.classes_
    if not (is_known := indicators.any(axis=1)).all():
        raise InputError(
            f"y holds {listing(np.unique(y[~is_known]).tolist())}, but the model's classes are "
            f"{listing(model.classes_.tolist())}."
        )
    return indicators[:, -len(model.intercept_) :].astype(np.float64)


def _cross_fit(
    model: Any, y: Array, observed: Observations, rng: np.random.Generator
) -> Iterator[tuple[Supervised, Array]]:
    """Copies of the model, each with the weights of the rows that it was not fitted to."""
    logging.getLogger("permlearn").info(
        "The model was trained on these rows, so each is judged by a copy fitted without it."
    )
    groups = observed.held_out_groups
    units = replace(observed, groups=None if groups is None else groups[:, None], time=None)
    classes = np.unique(y, return_inverse=True)[1] if is_classifier(model) else None
    for train, test in units.folds(_N_FOLDS, rng, classes):
        copy = clone(model).set_params(weight_kind=observed.weight_kind)
        copy.fit(observed.table, y, train, groups)
        if len(getattr(copy, "classes_", ())) != len(getattr(model, "classes_", ())):
            raise InputError(
                "A class has too few training rows for any to be held out.",
                "Give rows that the model has not seen, or leave out y.",
            )
        yield copy, test
