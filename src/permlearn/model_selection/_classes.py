"""The scores of a classifier that do not depend on how common each class is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from permlearn._runtime.arrays import Array, Table


def predict_classes(model: Any, X: Table) -> tuple[Array, pd.DataFrame | None]:
    """Each row's class, and a score for each class if the model has one."""
    predicted = np.asarray(model.predict(X))
    # With two classes the log-odds still order the rows where probabilities round to 1.
    if len(model.classes_) == 2 and hasattr(model, "decision_function"):
        scores = np.outer(model.decision_function(X), [-1, 1])
    elif hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(X)
    else:
        return predicted, None
    if np.shape(scores) != (len(predicted), len(model.classes_)):
        return predicted, None
    return predicted, pd.DataFrame(np.asarray(scores), columns=model.classes_)


def score_classes(true: Array, parts: list[Any]) -> dict[str, Any]:
    """From each fold's rows, weights, predictions, constant answers and scores."""
    rows, weights, predicted = (np.concatenate([part[at] for part in parts]) for at in range(3))
    labels = pd.unique(true[rows])
    recalls = [
        np.average(predicted == label, weights=weights * (true[rows] == label)) for label in labels
    ]
    found: dict[str, Any] = {"balanced_accuracy": float(np.mean(recalls))}
    if all(part[4] is not None for part in parts):
        folds = [(true[part[0]], part[1], part[4]) for part in parts]
        areas = [area for label in labels if (area := _area(label, folds)) is not None]
        found["auc"] = float(np.mean(areas)) if areas else np.nan
    return found


def _area(label: Any, folds: list[tuple[Array, Array, pd.DataFrame]]) -> float | None:
    """The chance that a row of this class outscores another row of the same fold.

    Rows of different folds are scored by different models, and comparing them biases the area
    downwards. So that is done only if no fold has both kinds of row.
    """
    columns: list[Any] = [
        (true == label, weights, scores.get(label, np.zeros(len(true))))
        for true, weights, scores in folds
    ]
    mixed = [fold for fold in columns if 0 < fold[0].mean() < 1]
    mixed = mixed or [tuple(map(np.concatenate, zip(*columns, strict=True)))]
    if mixed[0][0].all():
        return None
    areas = [roc_auc_score(is_own, scores, sample_weight=w) for is_own, w, scores in mixed]
    n_pairs = [w[is_own].sum() * w[~is_own].sum() for is_own, w, _ in mixed]
    return float(np.average(areas, weights=n_pairs))
