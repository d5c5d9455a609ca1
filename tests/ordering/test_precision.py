"""Proofs against exact arithmetic, where margins differ by many orders of magnitude."""

from fractions import Fraction

import numpy as np
import pytest
from twins import all_ranks, signs, weak_orders

from permlearn.ordering import (
    _components,
    all_optimal_orders,
    find_rivals,
    solve_ordering,
    solve_orderings,
    tie_rankings,
)
from permlearn.ordering._precision import common_unit
from permlearn.rankings import order_to_ranks


def exact_wins(matrix):
    """The positive margins, as whole numbers of 2⁻²⁰⁰."""
    whole = np.array([[int(Fraction(x) * 2**200) for x in row] for row in matrix.tolist()], object)
    return np.maximum(whole - whole.T, 0)


def loss(wins, ranks):
    return wins[ranks[:, None] > ranks].sum()


def least_loss(wins):
    least = [0]
    for items in range(1, 2 ** len(wins)):
        members = [i for i in range(len(wins)) if items >> i & 1]
        against = wins[members].sum(axis=0)
        least.append(min(against[i] + least[items ^ 1 << i] for i in members))
    return least[-1]


def wide(rng, n_items):
    return 10 ** rng.uniform(-10, 10, (n_items, n_items))


def wide_whole(rng, n_items):
    return np.round(10 ** rng.uniform(-2, 18, (n_items, n_items))).astype(np.int64)


def penalised(rng, n_items):
    """Ordinary entries, and penalties of any size that may contradict each other."""
    matrix = rng.random((n_items, n_items))
    matrix[tuple(rng.integers(n_items, size=(2, 2 * n_items)))] = -(10 ** rng.uniform(3, 20))
    return matrix


@pytest.mark.parametrize("draw", [wide, wide_whole, penalised])
@pytest.mark.parametrize("route", ["branching", "ascent", "highs"])
def test_no_false_proof_over_twenty_orders_of_magnitude(rng, monkeypatch, draw, route):
    if route != "branching":
        monkeypatch.setattr(_components, "_first_order", lambda m, _: (np.arange(len(m)), False))
    if route == "highs":
        monkeypatch.setattr(_components.DualAscent, "run", lambda *_: None)
        monkeypatch.setattr(_components, "branch_and_cut", lambda _: None)
        monkeypatch.setattr(_components, "_HOPELESS", np.inf)
        monkeypatch.setattr(_components, "evolve", lambda problem, *_: problem.order)
    n_proved = 0
    for matrix in [draw(rng, 8) for _ in range(20)]:
        result, wins = solve_ordering(matrix, time_limit=None), exact_wins(matrix)
        least = least_loss(wins)
        excess = loss(wins, result.ranks) - least
        assert excess <= least // 10**9
        if not result.optimal:
            allowed = result.upper_bound - result.value + np.spacing(abs(result.value))
            assert excess <= Fraction(allowed) * 2**200
        n_proved += result.optimal
    assert n_proved >= (10 if draw is penalised else 15)


@pytest.mark.parametrize("draw", [wide, wide_whole])
def test_batches_and_all_optima_over_twenty_orders_of_magnitude(rng, draw):
    matrices, every = np.array([draw(rng, 5) for _ in range(40)]), all_ranks(5)
    batch = solve_orderings(matrices)
    assert batch.optimal.all()
    for matrix, ranks in zip(matrices, batch.ranks, strict=True):
        wins = exact_wins(matrix)
        losses = np.array([loss(wins, row) for row in every], object)
        assert loss(wins, ranks) - losses.min() <= losses.min() // 10**12
        found = order_to_ranks(all_optimal_orders((matrix - matrix.T) * 1.0))
        assert sorted(found.tolist()) == every[losses == losses.min()].tolist()


@pytest.mark.parametrize("penalty", [1e9, 1e15, 1e200])
def test_the_size_of_a_penalty_does_not_matter(penalty):
    matrix = np.random.default_rng(0).random((30, 30))
    matrix[0, 1], matrix[1, 0] = 0, -penalty
    assert solve_ordering(matrix, time_limit=0.2).upper_bound > 259.9089  # An order has this value.
    result = solve_ordering(matrix[:20, :20])
    matrix[1, 0] = -50
    assert result.optimal
    assert result.order == solve_ordering(matrix[:20, :20]).order


def test_penalties_that_contradict_each_other_leave_a_good_order_and_no_proof(rng):
    matrix, cycle = rng.random((12, 12)), ([1, 2, 0], [0, 1, 2])
    matrix[cycle] = -1e18
    result = solve_ordering(matrix, time_limit=None)
    assert not result.optimal
    is_ahead = result.ranks[:, None] < result.ranks
    assert is_ahead[cycle].sum() == 1
    matrix[cycle] = np.where(is_ahead[cycle], 100, -100)
    assert solve_ordering(matrix).order == result.order


def test_integers_keep_all_their_digits():
    assert solve_ordering([[0, 10**18], [10**18 + 1, 0]]).order == [1, 0]
    assert solve_orderings([[[0, 10**18], [10**18 + 1, 0]]]).ranks.tolist() == [[2, 1]]


def test_ties_over_twenty_orders_of_magnitude(rng):
    margins, rewards = 10 ** rng.uniform(-20, 0, (2, 200, 6))
    margins *= rng.choice([-1, 1], margins.shape)

    def values(ranks):
        pattern = np.array([signs(row) for row in ranks])
        return margins @ pattern.T + rewards @ (pattern == 0).T

    ranks, exact = tie_rankings(solve_orderings(margins).ranks, margins, rewards, None)
    assert exact.all()
    assert values(ranks).diagonal() == pytest.approx(values(weak_orders(4)).max(axis=1), abs=1e-11)


@pytest.mark.parametrize("scale", [1, 0.1, 1e17])
def test_uniqueness_agrees_with_enumeration(rng, scale):
    verdicts = []
    for matrix in rng.integers(0, 7, (150, 7, 7)):
        optima = all_optimal_orders(1.0 * matrix - matrix.T)
        unique, crossed = find_rivals(scale * (matrix - matrix.T), optima[0], np.inf)
        assert unique is (len(optima) == 1)
        for boundary in np.flatnonzero(crossed):
            assert len({frozenset(order[: boundary + 1]) for order in optima}) > 1
        verdicts.append(unique)
    assert 20 < sum(verdicts) < 130


@pytest.mark.parametrize("share", [1, 1 / 7, np.pi, 1e-200, 1e30])
@pytest.mark.parametrize("n_pairs", [3, 50, 30_000])
def test_shares_have_the_common_divisor_of_their_counts(rng, share, n_pairs):
    counts, behind = 6 * rng.integers(5, 300, n_pairs), rng.integers(0, 100, n_pairs)
    sizes = share * (counts + behind) - share * behind
    expected = share * np.gcd.reduce(counts)
    assert common_unit(1.0 * sizes) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("stray", [1e-15, 1 / 7 + 1e-8, 0.1 * np.pi])
@pytest.mark.parametrize("place", [0, 1])
def test_one_stray_margin_leaves_no_common_divisor(rng, stray, place):
    sizes = rng.integers(1, 9, 30_000) / 7
    sizes[place] = stray
    assert common_unit(sizes) == 0
