import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from twins import KINDS, all_ranks, expected, random_ranks

from permlearn import consensus, from_orders
from permlearn.aggregation import METHODS, swaps_in_words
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


# The rules that merge lists favour the top, so for them a ranking and its reverse do not cancel.
@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("rrf", "rra")])
@pytest.mark.parametrize("heavy, light", [(1e18, 1), (1e30, 0.1), (0.1, 1e-25)])
def test_heavy_rows_that_cancel_leave_the_light_ones_to_decide(method, heavy, light):
    ranks = orders("ABCD", "CADB", "DCBA")
    result = consensus(ranks, method, [heavy, light, heavy])
    assert result.optimal == (result.order == list("CADB"))
    assert result.optimal or method in ("lehmer", "footrule")


def test_a_dead_heat_survives_rounding():
    ranks = orders("BA", "BA", "AB")
    for scale in (1, 1e-200, 1e9):
        result = consensus(ranks, sample_weight=np.array([0.1, 0.2, 0.3]) * scale, all_optima=True)
        assert (len(result.optima), result.unique, result.condorcet_winner) == (2, False, None)
    assert consensus(ranks, sample_weight=[0.1, 0.2, 0.3]).unique is False
    assert consensus(ranks, sample_weight=[1e15, 1, 1e15]).unique is True


@pytest.mark.parametrize("method", ["kemeny", "borda", "copeland", "hodge", "footrule"])
def test_the_items_that_could_swap_are_named(method):
    result = consensus(orders("ABCDE", "ACBDE"), method)
    assert (result.cost, result.unique, result.swappable) == (1, False, [["B", "C"]])
    assert swaps_in_words(result.swappable).endswith(": B and C could swap.")
    result = consensus(orders("ABCDE", "ACBDE"), method, [1, 2])
    assert (result.unique, result.swappable) == (True, [])


@pytest.mark.parametrize("kind", KINDS)
def test_uniqueness_the_winner_and_the_certificate_against_enumeration(rng, kind):
    every = all_ranks(5)
    for _ in range(15):
        ranks = np.vstack([random_ranks(rng, 6, 5, kind), *[rng.permutation(5) + 1] * 3])
        wins = pairwise_counts(ranks)
        costs = (wins * (every[:, :, None] > every[:, None, :])).sum(axis=(1, 2))
        optima = every[costs == costs.min()]
        listed = consensus(ranks, all_optima=True)
        assert consensus(ranks).unique is listed.unique is (len(optima) == 1)
        winners = np.flatnonzero((wins > wins.T).sum(axis=1) == 4).tolist()
        assert [listed.condorcet_winner] == (winners or [None])
        for method in ("kemeny", "borda", "copeland"):
            result = consensus(ranks, method)
            agreement = (wins - wins.T)[result.ranks[:, None] < result.ranks]
            by_angle = 10 - max(agreement.sum(), 0) ** 2 / (agreement @ agreement)
            farthest = kendall_distance(optima, result.ranks).max()
            assert farthest <= result.max_kemeny_distance <= by_angle + 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_the_footrule_optimum_and_the_item_summaries(rng, kind):
    ranks, weights = random_ranks(rng, 12, 5, kind), rng.random(12)
    middle = rankdata(ranks, axis=1, nan_policy="omit")
    stretched = middle * 6 / (np.isfinite(middle).sum(axis=1, keepdims=True) + 1)

    def distance(row):
        return weights @ np.nansum(np.abs(stretched - row), axis=1)

    result = consensus(ranks, "footrule", weights)
    assert distance(result.ranks) == pytest.approx(min(map(distance, all_ranks(5))))
    means = np.ma.average(np.ma.masked_invalid(middle), axis=0, weights=weights)
    assert_allclose(result.mean_positions, means)
    is_first = middle == np.fmin.reduce(middle, axis=1, keepdims=True)
    firsts = weights @ (is_first / np.maximum(is_first.sum(axis=1, keepdims=True), 1))
    assert_allclose(result.first_choice_shares, firsts / firsts.sum())


@pytest.mark.parametrize("method", METHODS)
def test_groups_that_never_meet_are_named(method):
    ranks = orders("AB", "AB", "BA", "CD", "CD", "DC")
    with pytest.warns(UserWarning, match=r"2 groups that never meet \('A', 'B'; 'C', 'D'\)"):
        consensus(ranks, method)


def test_a_tie_is_a_meeting():
    assert consensus(from_orders([["A", "B"], [{"B", "C"}], ["C", "D"]])).unique is False


def test_borda_warns_of_unevenly_seen_items():
    with pytest.warns(DataWarning, match=r"from 2 \('C'\) to 42 \('A'\).*method='hodge'"):
        consensus(orders("AB", "CA"), "borda", [40, 2])
    assert consensus(orders("AB", "CA"), "hodge", [40, 2]).order == list("CAB")


def test_zeros_that_look_like_unranked(rng):
    for ranks in ([[1, 2, 3, 0], [1, 2, 0, 0], [0, 1, 2, 3]], [[1, 1, 2], [2, 0, 1]]):
        with pytest.raises(ValueError, match="If 0 means unranked"):
            consensus(ranks)
    for kind in ("full", "ties"):  # Positions that count from 0.
        ranks = rankdata(random_ranks(rng, 30, 5, kind), "dense", axis=1)
        assert_array_equal(consensus(ranks - 1).ranks, consensus(ranks).ranks)
