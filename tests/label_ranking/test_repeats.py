"""Inputs that repeat, and rows that are related."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from twins import random_ranks, ranking_task

from permlearn import LabelRanker, from_scores
from permlearn._learning.repeats import STRENGTHS, shrink_repeats
from permlearn._learning.rows import make_folds, merge_equal
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker, NeighborsLabelRanker

BUILT_IN = ["auto", "ridge", "knn", "forest", "neural", "linear"]


def quick(*args, **options):
    return LabelRanker(*args, **{"effort": "low", "random_state": 0} | options)


def near_copies(rng, n_rows=60):
    groups = np.arange(n_rows).repeat(3)
    X = rng.normal(size=(n_rows, 3))[groups] + rng.normal(0, 0.01, (len(groups), 3))
    return X, random_ranks(rng, n_rows, 4)[groups], groups


def test_a_thousand_repeats_are_believed():
    X, ranks = np.array([[0], [1]]), np.array([[1, 2, 3], [3, 2, 1]])
    repeated = quick().fit(np.tile(X, (1000, 1)), np.tile(ranks, (1000, 1)))
    for ranker in (repeated, quick().fit(X, ranks, [1000, 1000])):
        assert_allclose(ranker.predict_pairwise(X)[:, 0, 2], [1, 0], atol=0.002)
    assert_allclose(repeated.predict_pairwise([[0.5]])[0, 0, 2], 0.5, atol=0.1)


@pytest.mark.parametrize(
    "ranker",
    [
        *(quick(regressor=regressor) for regressor in BUILT_IN[1:]),
        quick("hamming", "ridge"),
        quick("lehmer", "forest"),
        NeighborsLabelRanker(),
        NeighborsLabelRanker("mallows", n_neighbors=15),
        LabelwiseRanker(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("groups", [None, np.arange(60) // 2], ids=["alone", "in groups"])
def test_three_countries(ranker, groups):
    X = pd.DataFrame({"country": ["de", "fr", "it"] * 20})
    ranks = np.array([[2, 3, 4, 1], [4, 1, 2, 3], [1, 4, 3, 2]] * 20)
    assert_array_equal(ranker.fit(X, ranks, groups=groups).predict(X), ranks)


@pytest.mark.parametrize("is_counts", [True, False])
def test_shrinkage_leaves_out_one_voter(rng, is_counts):
    inputs = rng.integers(12, size=40)
    weights = rng.integers(0, 3, 40) * (1.0 if is_counts else 0.7)
    targets = rng.normal(size=(12, 2))[inputs] + rng.normal(size=(40, 2))
    targets[rng.random((40, 2)) < 0.2] = np.nan
    first, membership = merge_equal(inputs[:, None], weights, rng)
    prior = np.zeros((12, 2))
    prior[inputs[first]] = held_out = rng.normal(0, 0.3, (len(first), 2))
    found = shrink_repeats(membership, weights, targets, held_out, None)

    rows = np.arange(40).repeat(weights.astype(int)) if is_counts else np.flatnonzero(weights)
    mass = np.ones(40) if is_counts else weights / weights[rows].mean()

    def mean(strength, value, voters):
        voters = voters[inputs[voters] == value]
        total = strength * prior[value] + mass[voters] @ np.nan_to_num(targets[voters])
        return total / (strength + mass[voters] @ ~np.isnan(targets[voters]))

    def error(strength):
        means = [mean(strength, inputs[row], np.delete(rows, at)) for at, row in enumerate(rows)]
        return np.nansum(mass[rows, None] * (means - targets[rows]) ** 2)

    strength = min(STRENGTHS, key=error)
    assert 0.01 < strength < 100
    assert_allclose(found.means, [mean(strength, value, rows) for value in inputs[first]])


@pytest.mark.parametrize("signal", [0, 0.5])
@pytest.mark.parametrize("survey", [False, True])
def test_confidence_is_accuracy_on_categories(rng, signal, survey):
    codes = rng.integers(40, size=3300)
    ranks = from_scores(signal * rng.normal(size=(40, 5))[codes] + rng.normal(size=(3300, 5)))
    X, weights = pd.DataFrame(codes.astype(str)), rng.uniform(900, 1100, 300) if survey else None
    ranker = quick(regressor="ridge").fit(X[:300], ranks[:300], weights)
    i, j = np.triu_indices(5, 1)
    ahead = ranker.predict_pairwise(X[300:])[:, i, j]
    accuracy = np.mean((ahead > 0.5) == (ranks[300:, i] < ranks[300:, j]))
    assert np.maximum(ahead, 1 - ahead).mean() == pytest.approx(accuracy, abs=0.035)


def test_a_table_copied_whole_has_no_more_voters(rng):
    X, ranks = rng.integers(30, size=(90, 1)), random_ranks(rng, 90, 4)
    once, often = (quick(regressor="knn").fit(X, ranks, n).predict_pairwise(X) for n in (1, 4))
    assert_allclose(once, often)


def test_few_rows_of_noise_give_no_confidence(rng):
    confidence = []
    for _ in range(4):
        ranker = quick().fit(rng.normal(size=(30, 3)), random_ranks(rng, 30, 5))
        confidence.append(np.abs(ranker.predict_pairwise(rng.normal(size=(50, 3)))[:, 0, 1:] - 0.5))
    assert np.mean(confidence) < 0.03


def test_copies_say_nothing_of_new_inputs(rng):
    X, ranks = rng.normal(size=(60, 3)), random_ranks(rng, 60, 4)
    once, often = (quick().fit(X, ranks, count).predict_pairwise(X + 0.1) for count in (1, 5))
    assert_allclose(once, often)


@pytest.mark.parametrize("regressor", BUILT_IN)
def test_groups_keep_near_copies_from_vouching_for_each_other(rng, regressor):
    X, ranks, groups = near_copies(rng)
    ranker = quick(regressor=regressor).fit(X, ranks, groups=groups)
    assert not ranker.predict_partial_order(rng.normal(size=(200, 3)), 0.9).any()


@pytest.mark.parametrize("sizes", [[1, 1], [50, 1], [1, 50], [3] * 40, [2500, 2500], [7] * 700])
def test_folds_hold_whole_groups(rng, sizes):
    groups = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    first, _ = merge_equal(rng.random((len(groups), 1)), np.ones(len(groups)), rng, groups)
    for fold in make_folds(len(first), groups=groups[first]):
        inside, outside = groups[first[fold]], np.delete(groups[first], fold)
        assert len(inside) and len(outside) and not set(inside) & set(outside)


def test_two_groups_with_gaps(rng):
    (X, ranks), groups = ranking_task(rng, 40, 3), np.arange(40) % 2
    gapped = np.where((groups[:, None] == 0) & (np.arange(3) == 2), np.nan, ranks)
    assert quick().fit(X, gapped, groups=groups).score(X, ranks) > 0.75


def test_groups_are_routed(rng):
    X, ranks, groups = near_copies(rng, 30)
    ranker, folds = quick(regressor="knn"), GroupKFold(2)
    with config_context(enable_metadata_routing=True):
        options = {"cv": folds, "params": {"groups": groups}, "return_estimator": True}
        fitted = cross_validate(make_pipeline(ranker), X, ranks, **options)["estimator"][0]
    train = next(folds.split(X, groups=groups))[0]
    ranker.fit(X[train], ranks[train], groups=groups[train])
    assert_array_equal(fitted[0].predict_pairwise(X), ranker.predict_pairwise(X))
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=folds)  # It fails without groups.
    for routed in (False, True):
        with config_context(enable_metadata_routing=routed):
            for regressor in (search, make_pipeline(search), Ridge()):
                ConformalRanker(quick(regressor=regressor), 0.5).fit(X, ranks, groups=groups)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], "each of the 3 rows"),
        (["a", None, "b"], "no label in row 1"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        quick().fit([[0], [1], [2]], [[1, 2]] * 3, groups=groups)


@pytest.mark.parametrize("kind", ["copies", "other voters", "groups", "categories"])
def test_intervals_hold_with_related_rows(rng, kind):
    X, ranks = ranking_task(rng, 1400, 5, noise=1.5)
    rows, groups = np.arange(400).repeat(4), None
    if kind == "categories":
        X = np.eye(12)[rng.integers(12, size=1400)]
        ranks = from_scores(2 * X @ rng.normal(size=(12, 5)) + rng.normal(size=(1400, 5)))
        rows = np.arange(400)
    features, training = X[rows], ranks[rows]
    if kind == "groups":
        features, groups = features + rng.normal(0, 1e-3, features.shape), rows
    if kind == "other voters":
        training = from_scores(rng.normal(0, 0.4, training.shape) - training)
    ranker = ConformalRanker(quick(regressor=ExtraTreesRegressor(15)), random_state=0)
    intervals = ranker.fit(features, training, groups=groups).predict_interval(X[400:])
    inside = (intervals[..., 0] <= ranks[400:]) & (ranks[400:] <= intervals[..., 1])
    assert 0.86 < inside.mean() < 0.96


@pytest.mark.parametrize(
    "ranker",
    [
        quick(),
        quick("hamming", "knn"),
        NeighborsLabelRanker(),
        ConformalRanker(quick(regressor="knn"), 0.5, 0),
    ],
    ids=["kemeny", "hamming", "neighbours", "conformal"],
)
def test_the_order_of_named_columns_does_not_matter(rng, ranker):
    X, columns = rng.normal(size=(30, 2)), np.array([3, 0, 4, 1, 2])
    ranks = pd.DataFrame(random_ranks(rng, 30, 5), columns=list("daebc"))

    def answers(ranks):
        ranker.fit(X, ranks)
        return ranker.predict(X + 1), getattr(ranker, "predict_interval", ranker.predict)(X + 1)

    for plain, moved in zip(answers(ranks), answers(ranks.iloc[:, columns]), strict=True):
        assert_array_equal(plain[:, columns], moved)


@pytest.mark.parametrize("embedding", ["kemeny", "hamming"])
def test_no_column_is_favoured(rng, embedding):
    X, ranks = rng.normal(size=(3000, 2)), random_ranks(rng, 3000, 6)
    ranker = quick(embedding, KNeighborsRegressor(2)).fit(X, ranks)
    assert_allclose(ranker.predict(X).mean(axis=0), 3.5, atol=0.15)
