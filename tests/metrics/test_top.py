import numpy as np
import pytest
from sklearn.metrics import ndcg_score
from twins import KINDS, completions, random_ranks

from permlearn import SparseRankings, from_scores
from permlearn.exceptions import DataWarning
from permlearn.metrics import ndcg, precision_at_k, top_k_hit_rate
from permlearn.rankings import SparseTable


@pytest.mark.parametrize("k", [1, 3, 5])
def test_on_tags_they_are_the_usual_measures(rng, k):
    tags, predicted = rng.random((20, 5)) < 0.4, random_ranks(rng, 20, 5, "ties")
    tags[:, 0], tags[:, 3] = True, False
    true, weights = SparseRankings.from_labels(tags), rng.random(20)
    hits = [
        (row * (completions(ranks) <= k)).sum(axis=1).mean()
        for row, ranks in zip(tags, predicted, strict=True)
    ]
    found = precision_at_k(true, predicted, k=k, sample_weight=weights)
    assert found == pytest.approx(np.average(hits, weights=weights) / k)
    found = ndcg(true, predicted, k=k, sample_weight=weights)
    assert found == pytest.approx(ndcg_score(tags, -predicted, k=k, sample_weight=weights))


@pytest.mark.parametrize("k", [2, 6])
def test_on_full_rankings_the_top_k_is_what_counts(rng, k):
    true, predicted = random_ranks(rng, 20, 6), random_ranks(rng, 20, 6)
    shared = ((true <= k) & (predicted <= k)).sum(axis=1).mean()
    assert precision_at_k(true, predicted, k=k) == pytest.approx(shared / k)
    assert ndcg(true, predicted, k=k) == pytest.approx(ndcg_score(6 - true, -predicted, k=k))


def test_unranked_items_and_rows_without_tags_take_no_part():
    true, predicted = [[np.nan, 2, 1, 3], [1, 1, 1, 1]], from_scores([[9, 5, 7, 0]] * 2)
    assert precision_at_k(true, predicted) == ndcg(true, predicted) == 1


@pytest.mark.parametrize("metric", [precision_at_k, ndcg, top_k_hit_rate])
@pytest.mark.parametrize("kind", KINDS)
def test_short_lists_score_as_their_dense_tables_do(rng, metric, kind):
    lists = [rng.permutation(7)[: rng.integers(8)].tolist() for _ in range(40)]
    lists += [[{1, 4}, 2], [3, {0, 6}]]
    true, weights = SparseRankings.from_orders(lists, range(7), "last"), rng.random(42)
    predicted = np.minimum(random_ranks(rng, 42, 7, kind), rng.integers(2, 9, (42, 1)))
    for k in (1, 3, 9):
        for side in (predicted, SparseRankings(predicted), predicted[:1]):
            twin = metric(np.asarray(true), np.asarray(side), k=k, sample_weight=weights)
            assert metric(true, side, k=k, sample_weight=weights) == pytest.approx(twin)


def test_short_lists_are_never_made_dense(monkeypatch):
    monkeypatch.delattr(SparseTable, "to_levels")
    true = SparseRankings.from_orders([[{"a", "b"}], ["c"]], unranked="last")
    picks = SparseRankings.from_orders([["d", "b"], ["e", "a"]], unranked="last")
    assert precision_at_k(true, picks, k=2) == 0.25
    assert top_k_hit_rate(true, picks, k=3) == pytest.approx((1 + 1 / 3) / 2)
    assert ndcg(true, picks, k=2) == pytest.approx(1 / (1 + np.log2(3)) / 2)


@pytest.mark.parametrize("metric", [precision_at_k, ndcg])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_table_of_tags_is_not_read_backwards_in_silence(metric, dtype):
    with pytest.warns(DataWarning, match="from_labels"):
        metric(np.array([[0, 1, 1, 0], [1, 1, 0, 1]], dtype), [[3, 1, 2, 4]] * 2)
    assert metric([[1, 0]], [[2, 1]]) == 1  # Two positions, counted from 0.


@pytest.mark.parametrize("metric", [precision_at_k, ndcg, top_k_hit_rate])
def test_picks_that_are_not_ranked_ahead_of_the_rest_earn_a_warning(metric):
    tags, picks = SparseRankings.from_labels([[1, 0, 1, 0]]), [[1, 2]]
    with pytest.warns(DataWarning, match="unranked='last'"):
        metric(tags, SparseRankings.from_orders(picks, range(4)))
    assert metric(tags, SparseRankings.from_orders(picks, range(4), "last"), k=1) == 0
