"""The one pipeline: what takes part as a problem grows, draws, and the forms of a prediction."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_expit, softmax
from twins import ranking_task

from permlearn import LabelRanker, SparseRankings, from_scores
from permlearn._learning.predictions import PairMargins, PositionLaws, Utilities
from permlearn._learning.words import WordEncoder
from permlearn._runtime import state
from permlearn.label_ranking.learners import catalogue
from permlearn.label_ranking.learners.forest import Forest
from permlearn.label_ranking.learners.list_loss import listwise_loss
from permlearn.metrics import kendall_tau_score
from permlearn.ordering import BatchSolver
from permlearn.rankings import check_sparse


def quick(regressor="auto"):
    return LabelRanker(regressor=regressor, effort="low", n_jobs=1, random_state=0)


@pytest.mark.parametrize("columns", [["x"], ["x", "shop"], ["shop"]], ids=" and ".join)
@pytest.mark.slow
def test_a_41st_item_leaves_the_other_40_as_they_were(rng, columns):
    x, shops = rng.normal(size=1200), rng.integers(300, size=1200)
    X = pd.DataFrame({"x": x, "shop": shops.astype(str)})[columns]
    scores = rng.normal(0, 0.5, (1200, 41))
    scores += ("x" in columns) * np.outer(np.tanh(x), rng.normal(size=41))
    scores += ("shop" in columns) * rng.normal(size=(300, 41))[shops]
    taus = []
    for n_items in (40, 41):
        ranker = quick().fit(X[:600], from_scores(scores[:600, :n_items]))
        predicted = from_scores(-ranker.predict(X[600:])[:, :40])
        taus.append(kendall_tau_score(from_scores(scores[600:, :40]), predicted))
    assert taus[0] > 0.4
    assert taus[1] == pytest.approx(taus[0], abs=0.01)


def test_a_learner_that_costs_too_much_is_left_out(rng, monkeypatch):
    X, ranks = ranking_task(rng, 60)
    everyone = set(quick().fit(X, ranks).blend_weights_)
    monkeypatch.setattr(Forest, "cost", lambda self, task: 1.01)
    assert everyone - set(quick().fit(X, ranks).blend_weights_) == {"forest"}


def test_the_regressors_give_way_by_steps(rng, monkeypatch):
    X, ranks = ranking_task(rng, 400, 36, noise=0.5)
    taus = []
    for budget, has_regressors in [(None, 1), ("_MOST_PAIRS", 1), ("_MOST_POSITIONS", 0)]:
        if budget:
            monkeypatch.setattr(catalogue, budget, 1)
        ranker = quick().fit(X[:150], ranks[:150])
        assert len({"pairs", "forest"} & set(ranker.blend_weights_)) == has_regressors
        taus.append(ranker.score(X[150:], ranks[150:]))
    assert np.abs(np.diff(taus)).max() < 0.01


def test_positions_with_gaps_are_masked_not_filled(rng, monkeypatch):
    # The rare rows that rank item 0 put it first. Filling in would pull it to the middle.
    monkeypatch.setattr(catalogue, "_MOST_PAIRS", 1)
    ranks = np.tile(np.arange(1.0, 31), (100, 1))
    ranks[10:, 0] = np.nan
    assert quick("forest").fit(rng.normal(size=(100, 2)), ranks).predict([[0, 0]])[0, 0] == 1


def test_the_learner_in_the_architecture_page_joins_the_blend(rng, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    names = {}
    monkeypatch.setattr(state, "CLASSES", {})
    monkeypatch.setattr(state, "TAGS", {})
    exec(re.search(r"```py\n(.*?class LeastSquares.*?)```", page, re.DOTALL)[1], names)
    members = {"forest": Forest(), "least squares": names["LeastSquares"]()}
    monkeypatch.setattr(catalogue, "default_regressors", lambda task: members)
    X, ranks = ranking_task(rng, 260, noise=1)
    ranker = quick().fit(X[:60], ranks[:60])
    assert ranker.blend_weights_["least squares"] > 0.4
    assert ranker.score(X[60:], ranks[60:]) > 0.4


def comparisons(rng, n_items, are_close, n_rows=800):
    """Features, true utilities, one comparison for each of the first rows, and which are draws."""
    X = rng.normal(size=(n_rows + 500, 4))
    utilities = X @ rng.normal(0, 0.7, (4, n_items))
    first, second = rng.random((n_rows, n_items)).argsort()[:, :2].T
    rows = np.arange(n_rows)
    leads = utilities[rows, first] - utilities[rows, second] + rng.logistic(size=n_rows)
    is_draw = np.abs(leads) < 1.5 if are_close else rng.random(n_rows) < 0.5
    outcomes = np.where(is_draw, 0.5, leads > 0)
    y = SparseRankings.from_pairs(first, second, outcomes, items=range(n_items))
    return X, utilities, y, is_draw


@pytest.mark.parametrize("n_items", [4, 12], ids=["margins", "utilities"])
def test_draws_of_close_items_teach_the_order(n_items):
    gains = []
    for seed in range(3):
        X, utilities, y, is_draw = comparisons(np.random.default_rng(seed), n_items, True)
        new, true = X[len(y) :], from_scores(utilities[len(y) :])
        decided = np.flatnonzero(~is_draw)
        without = quick("linear").fit(X[decided], y[decided])
        gains.append(
            quick("linear").fit(X[: len(y)], y).score(new, true) - without.score(new, true)
        )
    assert np.mean(gains) > 0.01


@pytest.mark.parametrize("n_items", [4, 12], ids=["margins", "utilities"])
def test_idle_draws_change_no_ranking_and_are_still_predicted(rng, n_items):
    X, _, y, is_draw = comparisons(rng, n_items, False)
    decided = np.flatnonzero(~is_draw)
    ranker = quick().fit(X[: len(y)], y)
    assert_array_equal(ranker.predict(X), quick().fit(X[decided], y[decided]).predict(X))
    ahead = ranker.predict_pairwise(X)
    tied = (1 - ahead - ahead.transpose(0, 2, 1))[:, *np.triu_indices(n_items, 1)]
    assert tied.mean() == pytest.approx(is_draw.mean(), abs=0.03)


def test_a_draw_is_half_a_win_for_each_side(rng):
    table = check_sparse(np.array([[1, 1, np.nan], [np.nan, 1, 1], [2, np.nan, 1]]))
    utilities, weights = rng.normal(size=(3, 3)), np.array([1, 2.0, 3])

    def slow(u):
        leads = np.array([u[0, 0] - u[0, 1], u[1, 1] - u[1, 2], u[2, 0] - u[2, 2]])
        wins = np.array([0.5, 0.5, 0])
        return -weights @ (wins * log_expit(leads) + (1 - wins) * log_expit(-leads))

    loss, gradient = listwise_loss(utilities, table, weights)
    assert loss == pytest.approx(slow(utilities))
    step = 1e-6 * rng.normal(size=(3, 3))
    assert np.vdot(gradient, step) == pytest.approx(slow(utilities + step) - loss, rel=1e-4)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_rows_without_any_tag_give_even_chances(rng, is_sparse):
    X = sparse.random(40, 300, 0.05, "csr", random_state=0) if is_sparse else rng.random((40, 2))
    ranker = quick().fit(X, SparseRankings.from_labels(np.zeros((40, 50))))
    assert_allclose(ranker.predict_first(X), 1 / 50, atol=1e-3)


def test_the_three_forms_agree_on_one_plackett_luce_model(rng):
    utilities = rng.normal(0, 2, (1, 4))
    worths = np.exp(utilities[0])
    laws, ahead = np.zeros((4, 4)), np.zeros((4, 4))
    for order in map(list, permutations(range(4))):
        chance = np.prod(worths[order] / worths[order][::-1].cumsum()[::-1])
        laws[order, range(4)] += chance
        ahead += chance * (np.argsort(order)[:, None] < np.argsort(order))
    signs = (ahead - ahead.T)[None, *np.triu_indices(4, 1)]
    forms = [
        (Utilities(utilities), 1e-9),
        (Utilities(utilities, fair=False), 1e-9),
        (PairMargins(signs, BatchSolver(None, 1)), 0.002),
        (PositionLaws(laws[None]), 0.05),  # The laws alone do not fix the pairs.
    ]
    for prediction, tolerance in forms:
        assert_array_equal(prediction.ranks(), from_scores(utilities))
        assert_array_equal(prediction.top(2), np.argsort(-utilities)[:, :2])
        assert_allclose(prediction.first(), softmax(utilities, axis=1), atol=0.002)
        assert_allclose(prediction.pairwise()[0], ahead, atol=tolerance)


def test_words_are_weighed_by_tf_idf():
    frame = pd.DataFrame({"text": ["Straße a A", "strasse 猫犬", None], "kind": ["a b", "c", "c"]})
    encoder = WordEncoder().fit(frame, [0], [1])
    assert encoder.vocabularies_ == {0: ["a", "strasse", "犬", "猫"], 1: ["a b", "c"]}
    counts = np.array([[2, 1, 0, 0], [0, 1, 1, 1]])
    expected = np.where(counts, 1 + np.log(counts.clip(1)), 0)
    expected *= 1 + np.log(4 / (1 + (counts > 0).sum(axis=0)))
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = encoder.transform(frame).toarray()
    assert_allclose(found[:, :4], [*expected, [0] * 4])
    assert_array_equal(found[:, 4:], [[1, 0], [0, 1], [0, 1]])


def test_texts_that_share_no_word():
    frame = pd.DataFrame({"text": [f"a{row} b{row}" for row in range(1001)]})
    assert WordEncoder().fit(frame, [0], []).transform(frame).shape == (1001, 1)


def test_categories_with_equal_effects_stay_apart(rng):
    """Held out whole, a category says nothing, so its effect is 0; its voters must still count."""
    ranks = from_scores(rng.normal(size=(250, 4))).repeat(2, axis=0)
    X = pd.DataFrame({"shop": np.arange(250).repeat(2).astype(str)})
    assert_array_equal(quick("ridge").fit(X, ranks).predict(X), ranks)
