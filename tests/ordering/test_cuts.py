"""The stages past the triples, and the local search, against enumeration."""

from itertools import combinations

import numpy as np
import pytest
from twins import all_ranks, ordering_value

from permlearn import consensus, read_rankings
from permlearn.ordering import (
    _batch,
    _branch_and_cut,
    _components,
    _dual_ascent,
    _highs,
    _problem,
    solve_ordering,
    solve_orderings,
)
from permlearn.ordering._constraints import Constraints
from permlearn.ordering._dual_ascent import DualAscent, Pace
from permlearn.ordering._insertion import descend, order_loss, quantise
from permlearn.ordering._memetic import evolve
from permlearn.ordering._odd_cycles import find_cuts
from permlearn.ordering._problem import Problem


def vertices(n_items):
    ranks, (i, j) = all_ranks(n_items), np.triu_indices(n_items, 1)
    return 1.0 * (ranks[:, i] < ranks[:, j])


def test_no_cut_removes_an_order(rng):
    orders, n_cuts = vertices(7), 0
    for _ in range(100):
        x = rng.choice([0, 0.5, 0.5, 1], 21) if rng.random() < 0.5 else rng.beta(0.5, 0.5, 21)
        cuts = find_cuts(x, 7, rng)
        assert (cuts.matrix @ orders.T <= cuts.limits[:, None]).all()
        assert (cuts.matrix @ x > cuts.limits).all()
        n_cuts += len(cuts)
    assert n_cuts > 100


def test_cuts_close_the_gap_of_a_fence(monkeypatch):
    # Three posts up, and six pales down: every order loses 2, where halves would lose 1.5.
    wins = np.zeros((6, 6))
    wins[:3, 3:], wins[3:, :3] = np.eye(3), 1 - np.eye(3)
    monkeypatch.setattr(_problem, "common_unit", lambda _: 0.0)  # Or 1.5 would be a proof.
    bounds = []
    for rounds_between_cuts in (None, 1):
        problem = Problem(np.pi * (wins - wins.T), np.arange(6))
        DualAscent(problem, np.inf).run(Pace(25, 0.01, rounds_between_cuts))
        bounds.append(problem.bound / np.pi)
    assert bounds == pytest.approx([1.5, 2])


@pytest.mark.parametrize("with_cuts", [True, False])
@pytest.mark.parametrize("with_unit", [True, False])
def test_branch_and_cut_finds_and_proves_the_optimum(rng, monkeypatch, with_cuts, with_unit):
    matrices = np.pi * np.triu(rng.choice([-1, 1], (5, 24, 24)), 1)
    if not with_unit:
        monkeypatch.setattr(_problem, "common_unit", lambda _: 0.0)
    monkeypatch.setattr(_batch, "MOST_NODES", 10**9)
    exact = solve_orderings(matrices, time_limit=0).ranks
    monkeypatch.setattr(_components, "MOST_NODES", 0)
    monkeypatch.setattr(_components, "evolve", lambda problem, *_: problem.order)
    monkeypatch.setattr(_highs, "prove", None)
    depths, fixing = [], DualAscent.fixing
    monkeypatch.setattr(DualAscent, "fixing", lambda node, *a: depths.append(1) or fixing(node, *a))
    if not with_cuts:
        monkeypatch.setattr(_dual_ascent, "find_cuts", lambda x, *_: Constraints.none(len(x)))
    for matrix, ranks in zip(matrices, exact, strict=True):
        result = solve_ordering(matrix, time_limit=None)
        assert result.optimal and result.value == pytest.approx(ordering_value(matrix, ranks))
    assert depths or with_cuts


def test_a_bound_that_is_cut_short_holds_for_the_open_branches(rng, monkeypatch):
    wins = np.triu(rng.choice([-1.0, 1.0], (24, 24)), 1)
    margins = wins - wins.T
    least = order_loss(margins, np.argsort(solve_ordering(wins, None).ranks).astype(np.int32))
    monkeypatch.setattr(_dual_ascent, "find_cuts", lambda x, *_: Constraints.none(len(x)))
    monkeypatch.setattr(Problem, "offer", lambda *_: None)  # So that no bound stops at the loss.
    bounds = []
    for n_nodes in (1, 4, 30):
        problem, ticks = Problem(margins, np.arange(24)), iter(range(99))
        problem.loss = least + 3
        monkeypatch.setattr(
            _branch_and_cut, "now", lambda t=ticks, n=n_nodes: 0 if next(t) < n else np.inf
        )
        _branch_and_cut.branch_and_cut(DualAscent(problem, np.inf))
        bounds.append(problem.bound)
    assert least - 8 < min(bounds) <= max(bounds) <= least


@pytest.mark.parametrize("n_items", [2, 5, 40])
def test_a_descent_ends_where_no_move_helps(rng, n_items):
    wins = rng.integers(0, 5, (n_items, n_items)).astype(float)
    margins, order = wins - wins.T, rng.permutation(n_items).astype(np.int32)
    steps = quantise(margins)
    settled, net = descend(steps, order, 1000)
    assert settled and sorted(order) == list(range(n_items))
    assert net == sum(steps[i, j] >> 14 for i, j in combinations(order, 2))
    for source in range(n_items):
        for target in range(n_items):
            moved = np.insert(np.delete(order, source), target, order[source])
            assert order_loss(margins, moved) >= order_loss(margins, order)


def test_the_search_finds_the_optimum_of_a_hard_matrix(rng):
    wins = rng.integers(0, 100, (30, 30)).astype(float)
    problem = Problem(wins - wins.T, np.arange(30))
    order = evolve(problem, 30, 0, lambda generation: generation / 60)
    assert ordering_value(wins, np.argsort(order)) == solve_ordering(wins, None).value


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("mylaps_00049-00000170.soi", 15_244),
        ("university_00046-00000004.soc", 91_565),
        ("cycling_00043-00000085.soi", 81_075),
    ],
)
def test_elections_whose_triples_leave_a_gap(data_dir, name, cost):
    data = read_rankings(data_dir / "preflib" / name, unranked="unknown")
    result = consensus(data, time_limit=None)
    assert (result.cost, result.optimal) == (cost, True)
