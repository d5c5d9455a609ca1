"""The first items, their probabilities, and the predicted embedding."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from permlearn import LabelRanker, OutcomeRanker
from permlearn._learning.predictions import PositionLaws, couple_pairs
from permlearn.embeddings import HammingEmbedding, KemenyEmbedding, LehmerEmbedding
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker

NAMES = ["d", "a", "c", "b"]


def simulate(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    utilities = X @ rng.normal(size=(2, 4)) + [1, 0, -1, 0.5]
    ranks = (-utilities - rng.gumbel(size=utilities.shape)).argsort().argsort() + 1
    return X, pd.DataFrame(ranks, columns=NAMES), softmax(utilities, axis=1)


def linear(embedding="kemeny"):
    return LabelRanker(embedding, "linear", random_state=0)


@pytest.mark.parametrize(
    "ranker",
    [linear(), linear("lehmer"), LabelwiseRanker(), OutcomeRanker(False, 0, regressor="linear")],
)
def test_the_top_is_the_head_of_the_prediction(ranker):
    X, ranks, _ = simulate(60)
    ranker.fit(X, ranks)
    assert (ranker.predict_top(X, 3) == np.array(NAMES)[ranker.predict(X).argsort()[:, :3]]).all()
    with pytest.raises(ValueError, match="only 4 items"):
        ranker.predict_top(X, 5)
    with pytest.raises(ValueError, match="at least 1"):
        ranker.predict_top(X, 0)


@pytest.mark.parametrize(
    "ranker",
    [
        linear(),
        LabelRanker("hamming", "ridge", random_state=0),
        ConformalRanker(linear(), random_state=0),
        OutcomeRanker(False, 0, regressor="linear"),
    ],
)
def test_first_probabilities_are_near_the_truth(ranker):
    X, ranks, true = simulate(500)
    chances = ranker.fit(X, ranks).predict_first(X)
    assert chances.min() >= 0
    assert chances.sum(axis=1) == pytest.approx(1)
    assert np.abs(chances - true).mean() < 0.04


def test_a_ranker_without_probabilities_lacks_the_method():
    for ranker in linear("lehmer"), LabelwiseRanker(), ConformalRanker(linear("lehmer")):
        assert not hasattr(ranker, "predict_first")


def test_coupling_is_exact_under_plackett_luce():
    utilities, (i, j) = np.random.default_rng(0).normal(size=(3, 5)), np.triu_indices(5, 1)
    margins = np.tanh((utilities[:, i] - utilities[:, j]) / 2)
    assert np.exp(couple_pairs(margins)) == pytest.approx(softmax(utilities, axis=1))


@pytest.mark.parametrize(
    ("name", "embedding"),
    [("kemeny", KemenyEmbedding), ("hamming", HammingEmbedding), ("lehmer", LehmerEmbedding)],
)
def test_the_embedding_is_in_the_order_of_the_columns(name, embedding):
    X, ranks, _ = simulate(200)
    ranker = linear(name).fit(X, ranks)
    decoded = embedding().fit(ranks).inverse_transform(ranker.predict_embedding(X))
    assert (decoded == ranker.predict(X)).all()


def test_position_laws_are_the_nearest_probabilities():
    gains = np.random.default_rng(0).normal(0.2, 0.3, size=(30, 5, 5))
    laws = PositionLaws(gains).laws()
    assert laws.min() == 0
    assert np.r_[laws.sum(axis=1), laws.sum(axis=2)] == pytest.approx(1)
    for law, rest in zip(laws, gains - laws, strict=True):  # No corner of the polytope is nearer.
        assert rest[linear_sum_assignment(rest, maximize=True)].sum() <= np.vdot(rest, law) + 1e-6
