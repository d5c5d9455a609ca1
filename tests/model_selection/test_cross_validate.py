from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from twins import ranking_task

from permlearn import LabelRanker
from permlearn.model_selection import cross_validate
from permlearn.model_selection._folds import split_weights
from permlearn.rank_inputs import RankingRegressor
from permlearn.rankings import observe


def test_scores_match_scikit_learn(rng):
    X, weights, cv = rng.normal(size=(40, 3)), rng.random(40), KFold(4)
    y = X[:, 0] + rng.normal(size=40)
    result = cross_validate(Ridge(), X, y, sample_weight=weights, cv=cv)
    for model, score in ((Ridge(), result.score), (DummyRegressor(), result.baseline)):
        predicted = cross_val_predict(model, X, y, cv=cv, params={"sample_weight": weights})
        assert score == pytest.approx(r2_score(y, predicted, sample_weight=weights))
    model = KNeighborsRegressor()  # Its fit takes no weights.
    errors = cross_validate(model, X, y, cv=list(cv.split(X)), metric=mean_absolute_error)
    expected = -cross_val_score(model, X, y, cv=cv, scoring="neg_mean_absolute_error")
    assert_allclose(errors.fold_scores, expected)


def test_rankings_score_alike_in_every_container(rng):
    X, ranks = ranking_task(rng, 60)
    index, ranker = rng.permutation(60), LabelRanker(regressor="linear", random_state=0)
    results = [
        cross_validate(ranker, wrap(X), wrap(ranks), cv=3)
        for wrap in (np.array, np.ndarray.tolist, lambda a: pd.DataFrame(a, index), pl.DataFrame)
    ]
    assert len({(result.score, result.baseline) for result in results}) == 1
    assert results[0].score > 0.8 > 0.3 > results[0].baseline


def test_groups_reach_the_fit(rng):
    (X, ranks), groups = ranking_task(rng, 30, noise=1), np.arange(90) // 3
    X, ranks, cv = X[groups] + rng.normal(0, 0.01, (90, 3)), ranks[groups], KFold(2)
    ranker = LabelRanker(regressor="knn", random_state=0)
    found = cross_validate(ranker, X, ranks, groups=groups, cv=list(cv.split(X))).fold_scores
    assert_allclose(found, cross_val_score(ranker, X, ranks, cv=cv, params={"groups": groups}))
    assert not np.allclose(found, cross_val_score(ranker, X, ranks, cv=cv))


def test_classes_are_stratified_and_the_baseline_is_the_commonest():
    y = ["rare"] * 4 + ["usual"] * 12
    result = cross_validate(DummyClassifier(), np.zeros((16, 1)), y, cv=4)
    assert result.fold_baselines.tolist() == result.fold_scores.tolist() == [0.75] * 4


def test_folds_keep_groups_together_and_deal_out_voters(rng):
    weights = np.array([7.0, 1, 0, 2, 5, 1])

    def held_out(n_folds, kind, groups=None):
        observed = replace(observe([[1, 2]] * 6, weights, groups=groups), weight_kind=kind)
        folds = np.array(list(split_weights(n_folds, observed, None, rng)))
        assert (folds.sum(axis=1) == weights).all() and (folds[:, 1].sum(axis=0) == weights).all()
        return folds[:, 1]

    assert set(held_out(4, "count").sum(axis=1)) == {4}
    assert held_out(4, "survey").max(axis=0).tolist() == weights.tolist()
    grouped = held_out(2, "count", ["a", "a", "b", "b", "c", "c"]) > 0
    assert (grouped[:, [0, 4]] == grouped[:, [1, 5]]).all() and grouped.sum() == 5


def test_an_error_counts_rows_in_the_whole_table(rng):
    _, ranks = ranking_task(rng, 30)
    y = np.where(np.arange(30) == 27, np.nan, ranks[:, 0])
    with pytest.raises(ValueError, match="row 27"):
        cross_validate(RankingRegressor(), ranks, y)
    with pytest.raises(ValueError, match="groups has shape"):
        cross_validate(RankingRegressor(), ranks, y, groups=[1, 2])
