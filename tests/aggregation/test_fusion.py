import numpy as np
import pytest
from scipy.stats import beta

from permlearn import SparseRankings, consensus, from_orders
from permlearn.exceptions import InputError
from permlearn.stats import position_intervals


@pytest.fixture
def lists(rng):
    orders = [rng.permutation(12)[: rng.integers(3, 11)].tolist() for _ in range(7)]
    return [*orders, rng.permutation(12).tolist()], rng.integers(1, 4, 8)


@pytest.mark.parametrize("unranked", ["unknown", "last"])
@pytest.mark.parametrize("make", [from_orders, SparseRankings.from_orders])
def test_both_rules_follow_their_definitions(lists, make, unranked):
    orders, counts = lists
    ranks = make(orders, unranked=unranked)
    repeated = [order for order, count in zip(orders, counts, strict=True) for _ in range(count)]
    fused = consensus(ranks, "rrf", counts)
    robust = consensus(ranks, "rra", counts)
    for at, item in enumerate(fused.item_names):
        own = [(order.index(item) + 1, len(order)) for order in repeated if item in order]
        assert fused.scores[at] == pytest.approx(sum(1 / (60 + place) for place, _ in own))
        n = len(repeated) if unranked == "last" else len(own)
        shares = sorted(place / (12 if unranked == "last" else size) for place, size in own)
        least = min(beta.cdf(share, k, n - k + 1) for k, share in enumerate(shares, 1))
        assert robust.pvalues[at] == pytest.approx(min(1, n * least))
    assert (np.diff(fused.scores[fused.ranks.argsort()]) <= 0).all() and fused.pvalues is None
    assert (np.diff(robust.pvalues[robust.ranks.argsort()]) >= -1e-12).all()


def test_a_tie_shares_its_terms_and_a_single_unlisted_item_gets_none():
    ranks = SparseRankings.from_orders([["a", {"b", "c"}], ["d"]], unranked="last")
    tied = (1 / 62 + 1 / 63) / 2
    assert consensus(ranks, "rrf").scores == pytest.approx([1 / 61, tied, tied, 1 / 61])


def test_random_lists_give_few_small_pvalues_and_a_planted_gene_stands_out(rng):
    ranks = rng.random((8, 6000))
    ranks[:4, 17] = rng.random(4) / 200
    result = consensus(ranks.argsort().argsort() + 1, "rra")
    assert result.order[0] == 17 and result.pvalues[17] < 0.05 / 6000
    assert 0.02 < np.mean(result.pvalues <= 0.05) < 0.055


def test_the_rules_have_intervals_and_rra_counts_its_lists():
    for method in "rrf", "rra":
        found = position_intervals([[2, 3, 1], [3, 2, 1]], method, [20, 20], n_resamples=30)
        assert (found.lower[2], found.upper[2]) == (1, 1)
    with pytest.raises(InputError, match="no counts"):
        consensus([[1, 2], [2, 1]], "rra", [0.5, 2])
