from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from permlearn import LabelRanker, OutcomeRanker, SparseRankings
from permlearn._learning.predictions import PairMargins
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker
from permlearn.models import PlackettLuceRegression, PlackettLuceTree
from permlearn.ordering import BatchSolver
from permlearn.rankings import pair_matrices

NAMES = ["train", "car", "walk", "bus"]
EFFECTS = np.array([[1, -1, 0.5, 0], [0, 1, -1, 0.5]])


def trips(rng, n_rows):
    X = rng.normal(size=(n_rows, 2))
    ranks = (-rng.gumbel(X @ EFFECTS)).argsort().argsort() + 1
    offered = rng.random((n_rows, 4)) < 0.6
    offered[:, [0, 3]] = True
    return X, pd.DataFrame(ranks, columns=NAMES), offered


@pytest.mark.parametrize(
    "ranker",
    [
        LabelRanker(regressor="linear"),
        LabelRanker("hamming", "linear"),
        OutcomeRanker(False, regressor="linear"),
        ConformalRanker(LabelRanker(regressor="linear")),
        LabelwiseRanker(),
        PlackettLuceRegression(),
        PlackettLuceTree(),
    ],
    ids=repr,
)
def test_only_the_items_on_offer_are_ranked(rng, ranker):
    X, ranks, offered = trips(rng, 200)
    ranker.fit(X, ranks)
    predicted = ranker.predict(X, among=offered)
    assert_array_equal(np.isnan(predicted), ~offered)
    assert_array_equal(np.nanmax(predicted, axis=1), offered.sum(axis=1))
    assert_array_equal(
        ranker.predict_top(X, 2, among=offered), np.take(NAMES, predicted.argsort())[:, :2]
    )
    assert_array_equal(ranker.predict(X, among=np.ones(4, bool)), ranker.predict(X))
    by_name = pd.DataFrame(offered, columns=NAMES)[["walk", "train", "bus", "car"]]
    assert_array_equal(ranker.predict(X, among=by_name), predicted)
    assert_array_equal(
        ranker.predict(X, among=["bus", "car"]), ranker.predict(X, among=[0, 1, 0, 1])
    )
    if hasattr(ranker, "predict_first"):
        chances = ranker.predict_first(X, among=offered)
        assert_allclose(chances.sum(axis=1), 1)
        assert not chances[~offered].any()
        assert_allclose(ranker.predict_first(X, among=NAMES), ranker.predict_first(X))


def test_the_order_of_the_offered_items_is_the_best_of_its_own(rng):
    signs = rng.uniform(-1, 1, (40, 15))
    offered = rng.permuted(np.tile(np.arange(6) < 4, (40, 1)), axis=1)
    with BatchSolver(None, 1) as solver:
        found = PairMargins(signs, solver).ranks_among(offered)
    for margins, mask, ranks in zip(pair_matrices(signs, 6), offered, found, strict=True):
        orders = permutations(np.flatnonzero(mask))
        best = max(orders, key=lambda order: np.triu(margins[np.ix_(order, order)]).sum())
        assert tuple(ranks.argsort()[:4]) == best


def test_choices_from_sets_that_are_never_whole_are_calibrated(rng):
    X, ranks, offered = trips(rng, 3000)
    offered[offered.all(axis=1), 1] = False
    shown = ranks.where(offered)
    choices = (shown.gt(shown.min(axis=1), axis=0) + 1).where(offered)
    ranker = LabelRanker(regressor="linear", random_state=0).fit(X, SparseRankings(choices))
    true = softmax(np.where(offered, X @ EFFECTS, -np.inf), axis=1)
    assert np.abs(ranker.predict_first(X, among=offered) - true).mean() < 0.025


@pytest.mark.parametrize(
    ("among", "message"),
    [
        ([[1, 1, 0, 0], [0, 0, 0, 0]], "Row 1 of among offers 0"),
        ([[1, 1, 0, 0], [1, 0, 0, 0]], "Row 1 of among offers 1 .*at least 2"),
        ([[1, 1, 0, 0], [1, 2, 0, 0]], "Row 1 of among holds 2.* 'car'"),
        (np.ones((3, 4)), "shape"),
        (["car", "tram"], "'tram'"),
    ],
)
def test_a_bad_mask_is_named(rng, among, message):
    X, ranks, _ = trips(rng, 30)
    with pytest.raises(ValueError, match=message):
        LabelRanker(regressor="linear").fit(X, ranks).predict_top(X[:2], 2, among=among)
