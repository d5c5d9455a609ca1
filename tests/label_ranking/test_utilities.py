"""Many labels, short lists and words: one utility an item."""

import tracemalloc
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

from permlearn import LabelRanker, SparseRankings, load_model, save_model
from permlearn.exceptions import DataWarning
from permlearn.label_ranking import ConformalRanker
from permlearn.label_ranking.learners.list_loss import listwise_loss
from permlearn.metrics import kendall_tau_score, precision_at_k
from permlearn.model_selection import cross_validate
from permlearn.rankings import check_sparse


def simulate(n_rows, n_items, seed=0, signal=1.0, n_features=4):
    """Features, true utilities, and full orders from a linear Plackett-Luce model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    utilities = signal * X @ rng.normal(size=(n_features, n_items))
    return X, utilities, np.argsort(-utilities - rng.gumbel(size=utilities.shape), axis=1)


def top_lists(orders, k, names=None):
    names = np.arange(orders.shape[1]) if names is None else np.array(names)
    return SparseRankings.from_orders(names[orders[:, :k]].tolist(), names.tolist(), "last")


def quick(regressor="linear"):
    return LabelRanker(regressor=regressor, effort="low", n_jobs=1, random_state=0)


@pytest.fixture(scope="module")
def lists():
    X, utilities, orders = simulate(1500, 30)
    y = top_lists(orders, 5, [f"item {7 * i % 30}" for i in range(30)])
    return quick().fit(X[:1000], y[:1000]), X[1000:], y[1000:], utilities[1000:]


def test_the_loss_is_the_sum_over_every_agreeing_order():
    ranks = np.array([[2, 3, 1, 3, 3], [2, 1, 2, 1, 2], [np.nan, 2, 1, np.nan, 2], [4, 1, 2, 5, 3]])
    utilities, weights = np.random.default_rng(0).normal(size=(4, 5)), np.array([1, 2, 0.5, 1])

    def slow(utilities):
        total = 0
        for row, own, weight in zip(ranks, np.exp(utilities), weights, strict=True):
            orders = map(list, permutations(np.flatnonzero(row == row)))
            worths = [own[order] for order in orders if (np.diff(row[order]) >= 0).all()]
            total -= weight * np.log(sum(np.prod(w / w[::-1].cumsum()[::-1]) for w in worths))
        return total

    loss, gradient = listwise_loss(utilities, check_sparse(ranks), weights)
    assert loss == pytest.approx(slow(utilities))
    step = 1e-6 * np.random.default_rng(1).normal(size=(4, 5))
    assert np.vdot(gradient, step) == pytest.approx(slow(utilities + step) - loss, rel=1e-4)


def test_top_lists_teach_the_whole_order(lists):
    ranker, X, _, utilities = lists
    assert kendall_tau_score((-utilities).argsort().argsort() + 1, ranker.predict(X)) > 0.85


def test_the_answers_agree_with_each_other(lists):
    ranker, X, y, _ = lists
    ranks = ranker.predict(X)
    assert (ranker.predict_top(X, 4) == ranker.item_names_[ranks.argsort()[:, :4]]).all()
    assert ranker.score(X, y) == pytest.approx(kendall_tau_score(y, ranks))
    assert ranker.score(X, y.to_frame().iloc[:, ::-1]) == pytest.approx(ranker.score(X, y))
    ahead = ranks[:9, :, None] < ranks[:9, None]
    assert (ranker.predict_partial_order(X[:9], 0.6) <= ahead).all()
    assert (ranker.embedding_.inverse_transform(ranker.predict_embedding(X[:9])) == ranks[:9]).all()


def test_probabilities_are_calibrated_with_ties(lists):
    ranker, X, y, utilities = lists
    assert np.abs(ranker.predict_first(X) - softmax(utilities, axis=1)).sum(axis=1).mean() < 0.25
    ranks, chances = np.asarray(y), ranker.predict_pairwise(X)
    happened, bins = ranks[:, :, None] < ranks[:, None], (chances * 5).astype(int)
    for level in range(5):
        assert happened[bins == level].mean() == pytest.approx(
            chances[bins == level].mean(), abs=0.05
        )


@pytest.mark.parametrize("regressor", ["linear", "neural"])
def test_one_comparison_a_row(regressor):
    X, utilities, orders = simulate(5000, 12, n_features=2)
    pairs = np.sort(np.random.default_rng(1).random((5000, 12)).argsort()[:, :2])
    winners = np.take_along_axis(orders, pairs, axis=1)
    y = SparseRankings.from_pairs(*winners.T)
    ranker = quick(regressor).fit(X, y)
    assert kendall_tau_score((-utilities).argsort().argsort() + 1, ranker.predict(X)) > 0.7
    assert ranker.score(X, y) == pytest.approx(kendall_tau_score(y, ranker.predict(X)))


@pytest.mark.slow
def test_sparse_features_and_many_labels_stay_sparse():
    rng, n_rows, n_items = np.random.default_rng(0), 1500, 8000
    topics = rng.integers(20, size=n_rows)
    words = np.c_[topics, rng.integers(20, 3000, n_rows)].ravel()
    X = sparse.csr_array((np.ones(2 * n_rows), words, 2 * np.arange(n_rows + 1)), (n_rows, 3000))
    y = SparseRankings.from_orders((topics[:, None] * 399).tolist(), range(n_items), "last")
    ranker = quick("neural").fit(X, y)
    tracemalloc.start()
    top = ranker.predict_top(X[np.arange(8 * n_rows) % n_rows], 1)[:n_rows]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (top[:, 0] == topics * 399).all()
    assert peak < 2 * (8 * n_rows) * n_items


def documents(n_rows):
    rng, subjects = np.random.default_rng(0), np.array(["tax", "goal", "atom", "poem"])
    first, second = rng.integers(4, size=(2, n_rows))
    filler = [" ".join(f"w{word}" for word in row) for row in rng.integers(50, size=(n_rows, 4))]
    texts = [
        f"{subjects[a].title()}, {w} {subjects[b]}."
        for a, b, w in zip(first, second, filler, strict=True)
    ]
    tags = pd.DataFrame(np.eye(4)[first] + np.eye(4)[second] > 0, columns=subjects)
    return pd.DataFrame({"text": texts, "kind": rng.choice(["a", "b"], n_rows)}), tags


def test_a_text_column_is_read_as_words_and_saved(tmp_path):
    X, tags = documents(200)
    X.loc[3, "text"] = None
    ranker = quick("auto").fit(X, SparseRankings.from_labels(tags))
    new = pd.DataFrame({"kind": ["a", "b"], "text": ["A POEM, unheard of", "one atom"]})
    assert ranker.predict_top(new, 1).tolist() == [["poem"], ["atom"]]
    save_model(ranker, tmp_path / "model")
    assert (load_model(tmp_path / "model").predict_first(X) == ranker.predict_first(X)).all()


def test_the_default_blends_in_the_pairs_where_they_fit():
    X, _, orders = simulate(60, 42, n_features=1)
    ranks = np.where(np.abs(X) < 0.6, orders[0], orders[1]) + 1
    ranker = quick("auto").fit(X, ranks)
    assert ranker.blend_weights_["pairs"] > 0.3
    assert ranker.score(X, ranks) > 0.9


def test_weights_are_repeats_and_no_order_matters():
    X, _, orders = simulate(60, 45)
    y, rng = top_lists(orders, 3, [f"t{i}" for i in range(45)]).to_frame(), np.random.default_rng(0)
    counts = rng.integers(3, size=60)
    rows = rng.permutation(np.repeat(np.arange(60), counts))
    weighted = quick().fit(X, y, sample_weight=counts)
    repeated = quick().fit(X[rows], y.iloc[rows, ::-1])
    assert (weighted.predict_top(X, 5) == repeated.predict_top(X, 5)).all()


def test_voters_count_for_their_input_and_not_for_new_ones():
    rng = np.random.default_rng(0)
    inputs, tastes = rng.normal(size=(40, 3)), 2 * rng.normal(size=(40, 45))
    owner = np.repeat(np.arange(40), 20)
    y = top_lists(np.argsort(-tastes[owner] - rng.gumbel(size=(800, 45)), axis=1), 5)
    ranker = quick().fit(inputs[owner], y)
    assert (ranker.predict_top(inputs)[:, 0] == tastes.argmax(axis=1)).mean() > 0.6
    assert ranker.predict_first(rng.normal(size=(50, 3))).max(axis=1).mean() < 0.1


def test_groups_keep_near_copies_from_looking_like_signal():
    X, _, orders = simulate(40, 45, signal=0, n_features=30)
    groups = np.repeat(np.arange(40), 5)
    near = X[groups] + np.random.default_rng(1).normal(0, 0.01, (200, 30))
    new, y = simulate(50, 45, seed=2, n_features=30)[0], top_lists(orders[groups], 3)
    sure = [
        quick().fit(near, y, groups=g).predict_first(new).max(axis=1).mean() for g in (groups, None)
    ]
    assert sure[0] < 0.1 < 0.3 < sure[1]


def test_items_that_never_meet_are_even():
    first = np.random.default_rng(0).integers(5, size=100) * 2
    y = SparseRankings.from_pairs(first, first + 1, items=range(10))
    with pytest.warns(DataWarning, match="No training row compares"):
        ranker = quick().fit(np.zeros((100, 1)), y)
    chances = ranker.predict_pairwise([[0]])[0]
    assert chances[0, 1] > 0.7
    assert chances[0, 3] == 0.5


def test_limits_are_refused_before_the_work(monkeypatch):
    X = np.zeros((2, 1))
    with pytest.raises(ValueError, match="at most 100,000 items"):
        quick().fit(X, SparseRankings.from_pairs([0, 1], [1, 2], items=range(100_001)))
    monkeypatch.setenv("PERMLEARN_MAX_GIB", "1")
    with pytest.raises(ValueError, match="The default embedding"):
        LabelRanker("hamming").fit(X, np.tile(np.arange(1, 4001), (2, 1)))


@pytest.mark.parametrize("unranked", ["unknown", "last"])
def test_cross_validation_scores_sparse_rankings_as_dense_ones(unranked, monkeypatch):
    monkeypatch.setattr("permlearn.model_selection._entries._CELLS", 500)
    X, _, orders = simulate(80, 24, signal=0.3)
    y = SparseRankings.from_orders(orders[:, :4].tolist(), range(24), unranked)
    own, dense = (cross_validate(quick(), X, form, cv=2) for form in (y, y.to_frame()))
    assert (own.score, own.baseline) == pytest.approx((dense.score, dense.baseline))
    assert own.rescore(precision_at_k).score == pytest.approx(dense.rescore(precision_at_k).score)


def test_a_conformal_ranker_passes_the_answers_on():
    X, _, orders = simulate(80, 210)
    ranker = ConformalRanker(quick(), random_state=0).fit(X, orders.argsort() + 1)
    assert (ranker.predict_top(X, 2) == ranker.predict(X).argsort()[:, :2]).all()
    assert (ranker.predict_first(X) == ranker.ranker_.predict_first(X)).all()
    assert ranker.predict_interval(X).shape == (80, 210, 2)


@pytest.mark.parametrize("regressor", ["auto", "linear", "neural"])
@pytest.mark.parametrize("n_tags", [0, 1])
def test_rows_without_any_tag(rng, regressor, n_tags):
    tags = np.zeros((40, 50), int)
    tags[:n_tags, 7] = 1
    for X in (rng.normal(size=(40, 3)), sparse.csr_array(rng.random((40, 1000)) < 0.01)):
        ranker = LabelRanker(regressor=regressor, effort="low")
        chances = ranker.fit(X, SparseRankings.from_labels(tags)).predict_first(X)
        assert np.allclose(chances, 1 / 50) == (n_tags == 0)
        assert n_tags == 0 or chances.mean(axis=0).argmax() == 7


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
def test_rows_without_any_tag_favour_no_label(rng, as_matrix):
    X = as_matrix(rng.random((40, 300)) * (rng.random((40, 300)) < 0.05))
    ranker = quick("auto").fit(X, SparseRankings.from_labels(np.zeros((40, 50), int)))
    assert np.allclose(ranker.predict_first(X), 1 / 50)
