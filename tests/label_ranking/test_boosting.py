from itertools import permutations

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from permlearn import LabelRanker, OutcomeRanker
from permlearn._choice import list_ranked
from permlearn.label_ranking.learners import catalogue
from permlearn.label_ranking.learners.base import affordable
from permlearn.label_ranking.learners.grove import _export
from permlearn.label_ranking.learners.strict_lists import StrictLists
from permlearn.rankings import check_sparse


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_grove_predicts_what_xgboost_does(rng, n_outputs):
    X = rng.normal(size=(300, 4)).round(1)
    y = np.sin(X[:, :n_outputs] * 2) * X[:, 3:]
    settings = {"max_depth": 4, "base_score": 0, "min_child_weight": 25, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(X, y), 9)
    expected = booster.predict(xgboost.DMatrix(X), iteration_range=(0, 7)).reshape(y.shape)
    grove = _export(booster, 7 * n_outputs, 4)
    assert_allclose(grove.predict(X, n_outputs), expected, atol=1e-6)
    with pytest.raises(ValueError, match="tree index"):
        grove.predict(X[:, :2], n_outputs)


def order_loss(utilities, order, n_stages):
    return sum(logsumexp(utilities[list(order[k:])]) - utilities[order[k]] for k in range(n_stages))


def test_a_tie_counts_in_an_order_and_its_mirror_image(rng):
    table = list_ranked(check_sparse([[2, 1, 2, 2, 3, 3], [1, *[2] * 5], [1, 1, *[None] * 4]]))
    utilities = rng.normal(size=6)
    lists = StrictLists.from_table(table, table.indices)
    gradient, curvature, losses = lists.differentiate(utilities, np.array([1, 2, 3.0]))
    candidates = [
        np.mean([order_loss(utilities, (1, *way, 4, 5), 4) for way in (tie, tie[::-1])])
        for tie in permutations([0, 2, 3])
    ]
    assert np.isclose(losses[0], candidates).any()
    assert np.isclose(losses[1], order_loss(utilities, range(6), 1))
    assert np.isclose(losses[2], logsumexp(utilities[:2]) - utilities[:2].mean())
    for item, step in enumerate(np.eye(6) * 1e-4):
        below, here, above = (
            lists.loss(utilities + sign * step, np.array([1, 2, 3.0]))[0] for sign in (-1, 0, 1)
        )
        assert gradient[item] == pytest.approx((above - below) / 2e-4, abs=1e-6)
        assert curvature[item] == pytest.approx((above - 2 * here + below) / 1e-8, abs=1e-4)


def stepped(rng, n_rows=500):
    X = rng.normal(size=(n_rows, 6))
    scores = np.column_stack([np.abs(X[:, 0]) > 0.7, X[:, 1] * X[:, 2] > 0, np.full(n_rows, 0.5)])
    return X, 3 * scores + 0.3 * rng.normal(size=scores.shape)


def test_boosting_learns_rankings_with_gaps_that_no_line_can(rng):
    X, scores = stepped(rng, 1200)
    ranks = (-scores).argsort().argsort() + 1.0
    seen = np.where(rng.random((900, 3)) < 0.2, np.nan, ranks[:900])
    boosted, linear = (
        LabelRanker(regressor=name, effort="low", random_state=0).fit(X[:900], seen)
        for name in ("boosting", "linear")
    )
    assert boosted.score(X[900:], ranks[900:]) > 0.55 > 0.2 > linear.score(X[900:], ranks[900:])


def test_boosting_learns_outcomes_whatever_the_threads(rng):
    X, scores = stepped(rng)
    one, two = (
        OutcomeRanker(True, 0, regressor="boosting", effort="low", n_jobs=n).fit(X, scores)
        for n in (1, 2)
    )
    assert (one.predict_first(X) == two.predict_first(X)).all()
    assert one.score(*stepped(rng)) > -0.35


@pytest.mark.parametrize("kind", [LabelRanker, OutcomeRanker])
def test_the_blend_boosts_only_at_high_effort_on_many_rows(rng, monkeypatch, kind):
    monkeypatch.setattr(catalogue, "_LEAST_BOOSTED_ROWS", 50)
    chosen = []

    def keep_the_quick(members, task):
        chosen.append("boosting" in affordable(members, task))
        return {name: members[name] for name in ("knn", "boosting") if name in members}

    monkeypatch.setattr(catalogue, "affordable", keep_the_quick)
    X = rng.normal(size=(50, 2))
    ranks = X.argsort() + 1
    for effort, n_rows in [("medium", 50), ("high", 49), ("high", 50)]:
        assert kind(effort=effort).fit(X[:n_rows], ranks[:n_rows]).predict(X).shape == (50, 2)
    assert chosen == [False, False, True]
