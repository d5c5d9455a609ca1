import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from twins import all_ranks, best_ordering_value, ordering_value, signs, weak_orders

from permlearn.exceptions import NotOptimalWarning
from permlearn.ordering import _batch, _components, _weak_orders, solve_ordering, solve_orderings
from permlearn.ordering._optima import all_optimal_orders
from permlearn.rankings._algebra import order_to_ranks

DRAWS = {
    "real": lambda rng, shape: rng.normal(size=shape),
    "whole": lambda rng, shape: rng.integers(0, 9, shape),
    "shares": lambda rng, shape: rng.integers(0, 9, shape) / 7,
    "sparse": lambda rng, shape: rng.integers(0, 2, shape) * rng.integers(0, 2, shape),
    "uneven": lambda rng, shape: np.round(10 ** rng.uniform(0, 9, shape)),
    "tiny": lambda rng, shape: rng.random(shape) * 1e-200,
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("n_items", [1, 2, 3, 4, 6, 9])
def test_batches_are_optimal(rng, draw, n_items):
    matrices = DRAWS[draw](rng, (25, n_items, n_items))
    result = solve_orderings(matrices)
    assert result.optimal.all()
    for matrix, ranks in zip(matrices, result.ranks, strict=True):
        assert sorted(ranks) == list(range(1, n_items + 1))
        best = best_ordering_value(matrix)
        assert ordering_value(matrix, ranks) == pytest.approx(best, rel=1e-12, abs=0)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("route", ["ascent", "highs"])
def test_the_relaxation_agrees_with_branch_and_bound(rng, monkeypatch, draw, route):
    matrices = DRAWS[draw](rng, (6, 20, 20))
    monkeypatch.setattr(_batch, "MOST_NODES", 10**9)
    exact = solve_orderings(matrices, time_limit=0).ranks
    monkeypatch.setattr(_components, "MOST_NODES", 0)
    if route == "highs":  # With no heuristics, HiGHS must find the order as well as prove it.
        monkeypatch.setattr(_components.DualAscent, "run", lambda *_: None)
        monkeypatch.setattr(_components, "branch_and_cut", lambda _: None)
        monkeypatch.setattr(_components, "_HOPELESS", np.inf)
        monkeypatch.setattr(_components, "evolve", lambda problem, *_: problem.order)
    for matrix, ranks in zip(matrices, exact, strict=True):
        result = solve_ordering(matrix)
        assert result.optimal
        assert result.value == result.upper_bound == ordering_value(matrix * 1.0, result.ranks)
        assert result.value == pytest.approx(ordering_value(matrix, ranks), rel=1e-12, abs=0)


@pytest.mark.parametrize("scale", [1, np.pi])
def test_branching_closes_a_gap_that_triples_leave(monkeypatch, scale):
    # In the Paley tournament on 11 items, x = 2/3 on every edge satisfies all triples.
    squares = np.arange(1, 11) ** 2 % 11
    matrix = scale * np.isin(np.subtract.outer(np.arange(11), np.arange(11)) % 11, squares)
    monkeypatch.setattr(_components, "MOST_NODES", 0)
    result = solve_ordering(matrix, time_limit=None)
    assert result.optimal
    assert result.value == pytest.approx(best_ordering_value(matrix))
    assert result.value < scale * 55 * 2 / 3 - 1


def test_a_short_run_gives_a_valid_bound(rng):
    matrix = rng.integers(0, 100, (70, 70))
    brief, longer = solve_ordering(matrix, time_limit=0), solve_ordering(matrix, time_limit=0.7)
    assert not longer.optimal
    assert brief.value <= longer.value < longer.upper_bound < brief.upper_bound
    assert longer.value == ordering_value(matrix, longer.ranks)


def test_an_unproved_result_holds_plain_numbers(rng):
    result = solve_ordering(rng.random((70, 70)), time_limit=0.3)
    assert result.optimal is False
    assert type(result.upper_bound) is float


def test_finished_runs_repeat(rng, monkeypatch):
    monkeypatch.setattr(_components, "MOST_NODES", 0)
    matrix = np.triu(rng.choice([-1, 1], (22, 22)))
    first, real_clock = solve_ordering(matrix), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() / 50)
    assert first.optimal
    assert_array_equal(solve_ordering(matrix, time_limit=None).ranks, first.ranks)


def test_unproved_rows_are_counted(rng):
    margins = rng.normal(size=(3, 70 * 69 // 2))
    margins[1] = 1
    with pytest.warns(NotOptimalWarning, match="2 of 3 rankings"):
        assert solve_orderings(margins, time_limit=0.05).optimal.tolist() == [False, True, False]


def test_frames_are_aligned_by_name():
    frame = pd.DataFrame([[5, 0], [0, 1]], index=["b", "a"], columns=["a", "b"])
    assert solve_ordering(frame).order == ["b", "a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve_ordering([[1, 2]]), "square"),
        (lambda: solve_ordering([[0, np.nan], [1, 0]]), r"matrix\[0, 1\] is nan"),
        (lambda: solve_ordering([[0]], time_limit=-1), "time_limit"),
        (lambda: solve_orderings([[1, 2]]), "one value a pair"),
        (lambda: solve_orderings([[1], [np.nan]]), "Row 1 holds nan"),
        (lambda: all_optimal_orders(np.zeros((12, 12))), "more than 100,000"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_all_optima(rng):
    every = all_ranks(6)
    for matrix in DRAWS["sparse"](rng, (10, 6, 6)):
        values = np.array([ordering_value(matrix, ranks) for ranks in every])
        found = order_to_ranks(all_optimal_orders(1.0 * matrix - matrix.T))
        assert sorted(found.tolist()) == every[values == values.max()].tolist()


def test_orders_with_ties(rng, monkeypatch):
    margins, rewards = rng.normal(0.5, 1, (80, 10)), rng.random((80, 10)) * rng.random((80, 1)) * 2
    strict = solve_orderings(margins).ranks

    def values(ranks):
        pattern = np.array([signs(row) for row in ranks])
        return margins @ pattern.T + rewards @ (pattern == 0).T

    best = values(weak_orders(5)).max(axis=1)
    ranks, exact = _weak_orders.tie_rankings(strict, margins, rewards, None)
    assert exact.all()
    assert values(ranks).diagonal() == pytest.approx(best)
    monkeypatch.setattr(_weak_orders, "MAX_EXACT_TIED_ITEMS", 2)
    ranks, exact = _weak_orders.tie_rankings(strict, margins, rewards, None)
    assert not exact.all()
    assert (values(ranks).diagonal() >= values(strict).diagonal() - 1e-12).all()
    assert np.isclose(values(ranks).diagonal(), best).mean() > 0.9


@pytest.mark.parametrize("name", ["N-be75eec.txt", "N-stabu70.txt", "N-usa79.txt", "N-r100a2.txt"])
def test_lolib(data_dir, name):
    numbers = np.array((data_dir / "lolib" / name).read_text().split(), dtype=int)
    known = pd.read_csv(data_dir / "lolib" / "best_known.csv", index_col="file")["value"][name]
    result = solve_ordering(numbers[1:].reshape(numbers[0], -1), time_limit=None)
    assert (result.value, result.optimal) == (known, True)
