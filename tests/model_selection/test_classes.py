"""AUC, balanced accuracy, and a second study as the test."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut
from twins import profiles

from permlearn import read_rankings
from permlearn.model_selection import cross_validate, external_validate
from permlearn.rank_inputs import RankingRegressor


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_fold_has_the_usual_scores(rng, n_classes):
    y = rng.integers(n_classes, size=200)
    X = rng.normal(size=(200, 3)) + np.eye(3)[y]
    weights = rng.uniform(0.2, 2, 200)
    train, test = np.arange(120), np.arange(120, 200)
    result = cross_validate(LogisticRegression(), X, y, sample_weight=weights, cv=[(train, test)])
    model = LogisticRegression().fit(X[train], y[train], weights[train])
    chances = model.predict_proba(X[test])
    areas = [
        roc_auc_score(y[test] == c, chances[:, c], sample_weight=weights[test])
        for c in range(n_classes)
    ]
    assert result.auc == pytest.approx(np.mean(areas))
    balanced = balanced_accuracy_score(y[test], model.predict(X[test]), sample_weight=weights[test])
    assert result.balanced_accuracy == pytest.approx(balanced)


def test_rows_are_compared_within_their_folds_where_they_can_be(rng):
    y = np.arange(23) % 3 == 0
    X = rng.normal(size=(23, 1)) + 9 * y[:, None]
    assert cross_validate(DummyClassifier(), X, y).auc == 0.5
    assert cross_validate(LogisticRegression(), X, y, cv=LeaveOneOut()).auc == 1


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_a_test_study_brings_its_weights(rng):
    X, y = profiles(rng, 100, 12)
    frame = X.assign(dose=y + rng.normal(size=100) / 4, count=rng.integers(0, 4, 100))
    options = {"layout": "scores", "ranking": list(X), "weights": "count", "weight_kind": "count"}
    first, second = (read_rankings(part, **options) for part in (frame[:60], frame[60:]))
    model = RankingRegressor(input="scores")
    result = external_validate(model, first, "dose", second)
    predicted = model.fit(first, "dose").predict(X[60:])
    assert result.score == pytest.approx(
        r2_score(frame["dose"][60:], predicted, sample_weight=frame["count"][60:])
    )
    assert result.baseline <= 0 and result.auc is None
