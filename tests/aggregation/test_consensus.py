import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from twins import KINDS, all_ranks, expected, random_ranks

from permlearn import consensus, from_orders
from permlearn.aggregation._consensus import METHODS
from permlearn.exceptions import ApproximationWarning, DataWarning, NotOptimalWarning
from permlearn.metrics import kendall_distance
from permlearn.rankings import pairwise_counts


def orders(*rows, items=None):
    return from_orders([list(row) for row in rows], items)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_costs_bounds_and_weights(rng, kind, method):
    ranks, weights = random_ranks(rng, 25, 5, kind), rng.integers(0, 4, 25)
    result = consensus(ranks, method, weights)
    least = min(weights @ kendall_distance(ranks, row) for row in all_ranks(5))
    assert result.cost == weights @ kendall_distance(ranks, result.ranks)
    assert result.lower_bound <= least <= result.cost
    assert result.optimal == (result.lower_bound == result.cost)
    assert result.optimal or method != "kemeny"
    assert_array_equal(consensus(np.repeat(ranks, weights, axis=0), method).ranks, result.ranks)


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.ApproximationWarning")
@pytest.mark.parametrize("method", METHODS)
def test_unanimity(method):
    assert consensus(orders("bdac", "bdac"), method).order == list("bdac")


def test_several_optima():
    ranks = orders("ABC", "BCA", "CAB")
    result = consensus(ranks, all_optima=True)
    assert (result.cost, result.optimal) == (4, True)
    assert sorted(result.optima.tolist()) == sorted(ranks.to_numpy().tolist())
    assert consensus(ranks, "hodge").cyclic_share == pytest.approx(1)
    for method in set(METHODS) - {"lehmer"}:
        assert consensus(ranks[["C", "A", "B"]], method).order == consensus(ranks, method).order


def test_kemeny_is_not_borda():
    ranks = orders("ABC", "BCA")
    result = consensus(ranks, sample_weight=[3, 2])
    assert (result.order, result.cost) == (list("ABC"), 4)
    assert consensus(ranks, "borda", [3, 2]).order == list("BAC")


def test_an_item_that_nobody_ranked_stays():
    with pytest.warns(DataWarning, match="No row ranks 'C'"):
        assert sorted(consensus(orders("AB", "BA", items="ABC")).order) == list("ABC")


def test_scores_match_their_definitions(rng):
    ranks = random_ranks(rng, 30, 5, "both")
    wins = pairwise_counts(ranks)
    met = np.isfinite(ranks.T) * 1.0 @ np.isfinite(ranks)
    positions = np.mean([expected(lambda full: full, row) for row in ranks], axis=0)
    assert_allclose(consensus(ranks, "borda").scores, 5 - positions)
    duels = (wins > wins.T).sum(axis=1) + ((wins == wins.T).sum(axis=1) - 1) / 2
    assert_allclose(consensus(ranks, "copeland").scores, duels)

    i, j = np.triu_indices(5, 1)
    root = np.sqrt(met[i, j])
    design, flow = root[:, None] * (np.eye(5)[i] - np.eye(5)[j]), (wins - wins.T)[i, j] / root
    scores, hodge = np.linalg.lstsq(design, flow)[0], consensus(ranks, "hodge")
    assert_allclose(hodge.scores, scores)
    assert hodge.cyclic_share == pytest.approx(
        ((flow - design @ scores) ** 2).sum() / (flow @ flow)
    )

    step = (1 + (wins.T - wins) / met) / 2 / 5
    step += np.diag(1 - step.sum(axis=1))
    assert_allclose(
        consensus(ranks, "rank_centrality").scores, np.linalg.matrix_power(step, 999)[0]
    )


def test_a_chain_without_a_stationary_spread_says_so():
    with pytest.warns(ApproximationWarning, match="'A', 'B', 'C', 'D'"):
        assert consensus(orders("AB", "BC", "CD"), "rank_centrality").order[0] == "A"


def test_a_consensus_cut_short_says_so(rng):
    with pytest.warns(NotOptimalWarning, match="at least"):
        result = consensus(random_ranks(rng, 51, 90), time_limit=0.05)
    assert result.lower_bound < result.cost


def test_borda_takes_more_items_than_a_pairwise_method(rng):
    ranks = pd.DataFrame(random_ranks(rng, 3, 6000))
    result = consensus(ranks, "borda")
    assert result.cost == kendall_distance(ranks, result.ranks).sum()
    with pytest.raises(ValueError, match="at most 5,000 items, and got 6,000.*borda"):
        consensus(ranks)
