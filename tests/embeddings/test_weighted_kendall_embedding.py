from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from twins import all_ranks, random_ranks

from permlearn import LabelRanker, load_model, save_model
from permlearn import kernels as k
from permlearn.embeddings import WeightedKendallEmbedding, _weighted_search
from permlearn.exceptions import NotOptimalWarning

MATRIX = k.PositionMatrix(np.sin(np.arange(36.0)).reshape(6, 6))
WEIGHTS = [k.TopK(2), k.TopK(4), k.TopK(9), k.Additive(), k.Multiplicative(), k.Average(), MATRIX]
each_weights = pytest.mark.parametrize("weights", WEIGHTS, ids=lambda w: repr(w)[:14])


def gains(embedding, points):
    return (points * embedding.transform(embedding.inverse_transform(points))).sum(axis=1)


@each_weights
def test_inner_products_are_the_kernel(rng, weights):
    ranks = np.vstack([random_ranks(rng, 6, 6), random_ranks(rng, 6, 6, "ties")])
    embedding = WeightedKendallEmbedding(weights).fit(ranks)
    vectors = embedding.transform(ranks)
    assert_allclose(vectors @ vectors.T, k.WeightedKendallKernel(weights)(ranks), atol=1e-12)
    assert len(set(embedding.get_feature_names_out())) == vectors.shape[1]


@each_weights
def test_the_pre_image_is_the_nearest_ranking(rng, weights):
    embedding = WeightedKendallEmbedding(weights)
    vectors = embedding.transform(all_ranks(6))
    points = rng.normal(size=(40, vectors.shape[1]))
    assert_allclose(gains(embedding, points), (points @ vectors.T).max(axis=1))


def test_a_short_top_is_exact_among_many_items(rng):
    g = rng.normal(size=(3, 70, 70))
    a, b, c = np.array(list(permutations(range(70), 3))).T
    best = (g[:, a, b] + g[:, a, c] + g[:, b, c]).max(axis=1)
    assert_allclose(gains(WeightedKendallEmbedding(k.TopK(3)), g.reshape(3, -1)), best)


@pytest.mark.parametrize("weights", [k.TopK(4), k.Additive(), k.Average()], ids=repr)
def test_the_search_warns_and_is_nearly_always_optimal(rng, weights, monkeypatch):
    embedding = WeightedKendallEmbedding(weights)
    points = embedding.transform(random_ranks(rng, 150, 10)).reshape(30, 5, -1).mean(axis=1)
    best = gains(embedding, points)
    monkeypatch.setattr(_weighted_search, "MAX_SUBSETS", 0)
    with pytest.warns(NotOptimalWarning, match="local search"):
        found = gains(embedding, points)
    assert (found <= best + 1e-9).all()
    assert np.isclose(found, best).mean() >= 0.9


@pytest.mark.parametrize("weights", [k.TopK(2), k.Additive(), k.Multiplicative()], ids=repr)
def test_excess_risk_is_bounded_by_the_regression_error(rng, weights):
    every, embedding = all_ranks(4), WeightedKendallEmbedding(weights)
    vectors = embedding.transform(every)
    laws = rng.dirichlet(np.full(24, 0.1), 1500)
    risks = laws @ ((vectors[:, None] - vectors) ** 2).sum(axis=2)
    errors = rng.normal(size=(1500, 16)) * rng.random((1500, 1))

    def excess(points):
        chosen = (embedding.inverse_transform(points)[:, None] == every).all(axis=2)
        return risks[chosen] - risks.min(axis=1)

    bound = 8**0.5 * np.linalg.norm(vectors[0]) * np.linalg.norm(errors, axis=1)
    assert 0.25 < (excess(laws @ vectors + errors) / bound).max() <= 1
    assert_allclose(excess(laws @ vectors), 0, atol=1e-12)


@each_weights
def test_exact_ties_do_not_follow_the_columns(rng, weights):
    votes = pd.DataFrame(random_ranks(rng, 80, 6), columns=list("abcdef"))

    def decode(columns):
        fitted = WeightedKendallEmbedding(weights).fit(votes[columns])
        ranks = fitted.inverse_transform(fitted.transform(votes).reshape(40, 2, -1).sum(axis=1))
        return pd.DataFrame(ranks, columns=columns)[list("abcdef")]

    assert_array_equal(decode(list("dafbce")), decode(list("abcdef")))


def test_a_ranker_learns_the_top_and_is_saved(rng, tmp_path):
    X = rng.normal(size=(300, 5))
    ranks = (-X).argsort(axis=1).argsort(axis=1) + 1
    ranker = LabelRanker(WeightedKendallEmbedding(k.Additive()), "ridge", random_state=0)
    predicted = ranker.fit(X[:200], ranks[:200]).predict(X[200:])
    assert np.mean(predicted.argmin(axis=1) == ranks[200:].argmin(axis=1)) > 0.8
    save_model(ranker, tmp_path / "top.model")
    assert_array_equal(load_model(tmp_path / "top.model").predict(X[200:]), predicted)


def test_refusals():
    with pytest.raises(ValueError, match="weights must be TopK"):
        WeightedKendallEmbedding(k.PositionKernel(np.eye(3))).fit_transform([[1, 2, 3]])
    with pytest.raises(ValueError, match="unranked"):
        WeightedKendallEmbedding().fit([[1, 2, np.nan]])
    with pytest.raises(ValueError, match="but has 5"):
        WeightedKendallEmbedding().inverse_transform(np.zeros((1, 5)))
