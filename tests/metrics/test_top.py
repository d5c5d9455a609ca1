import numpy as np
import pytest
from sklearn.metrics import ndcg_score
from twins import completions, random_ranks

from permlearn import SparseRankings, from_scores
from permlearn.metrics import ndcg, precision_at_k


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
