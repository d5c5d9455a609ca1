import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from permlearn import SparseRankings, leaderboard
from permlearn._choice.inference import _invert
from permlearn._runtime.threads import run_until
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models import PlackettLuce, Ratings


def simulate(rng, truth, n_rows, lead=0.0, delta=0.0):
    """Games under Davidson's model. ``lead`` may be a function of the two sides."""
    first = rng.integers(len(truth), size=n_rows)
    second = (first + rng.integers(1, len(truth), n_rows)) % len(truth)
    half = (truth[first] - truth[second] + (lead(first, second) if callable(lead) else lead)) / 2
    outcome = rng.gumbel([-half, np.full(n_rows, np.log(delta + 1e-300)), half]).argmax(axis=0) / 2
    return SparseRankings.from_pairs(first, second, outcome, range(len(truth)))


def test_ample_evidence_gives_the_maximum_likelihood(rng):
    games = simulate(rng, np.array([0.0, 2, -2, 0.02]), 1000)
    board, model = leaderboard(games), PlackettLuce().fit(games)
    assert list(board) == ["rating", "lower", "upper", "best", "worst", "comparisons"]
    assert board.rating.is_monotonic_decreasing
    board = board.sort_index()
    assert_allclose(board.rating, model.log_worth_, atol=1e-8)
    assert_allclose(board.upper - board.rating, 1.959964 * model.standard_errors_, rtol=1e-5)
    assert (board.best.tolist(), board.worst.tolist()) == ([2, 1, 4, 2], [3, 1, 4, 3])
    assert board.comparisons.tolist() == games.to_frame().count().tolist()
    pd.testing.assert_frame_equal(leaderboard(games.to_frame()).sort_index(), board)
    elo = leaderboard(games, scale="elo").sort_index()
    assert_allclose(10 ** ((elo.lower - 1000) / 400), np.exp(board.lower))


@pytest.mark.parametrize("wins", [505, 600, 900, 995])
def test_one_lucky_game_does_not_top_the_table(wins):
    games = SparseRankings.from_pairs(list("abx"), list("baa"), items=list("abxy"))
    with pytest.warns(ApproximationWarning, match="Only wins: 'x'. No result: 'y'"):
        board = leaderboard(games, [wins, 1000 - wins, 1])
    assert board.index[0] == "a" and np.isfinite(board.to_numpy()).all()
    assert board.loc["x", "best"] == 1 and board.loc["x", "upper"] > board.loc["x", "rating"] + 1
    with pytest.warns(ApproximationWarning, match="Only wins: 'x'"):
        assert leaderboard(games, [wins, 1000 - wins, 50]).index[0] == "x"


def test_leagues_that_never_meet():
    games = SparseRankings.from_pairs(list("abcd"), list("badc"))
    with pytest.warns(ApproximationWarning) as caught:
        board = leaderboard(games, [900, 100, 600, 400])
    assert "never meet" in str(caught[0].message)
    assert board.loc["a", "worst"] == 3 and board.loc["b", "best"] == 2


@pytest.mark.parametrize(("delta", "n_groups"), [(0, 0), (2, 0), (0, 15)])
def test_intervals_cover_when_all_items_are_equal(rng, delta, n_groups):
    groups, held = np.arange(900) % max(n_groups, 1), []
    for _ in range(80):
        tastes = rng.normal(0, n_groups > 0, (15, 10))
        lead = lambda a, b, tastes=tastes: tastes[groups, a] - tastes[groups, b]  # noqa: E731
        games = simulate(rng, np.zeros(10), 900, lead, delta)
        board = leaderboard(games, groups=groups if n_groups else None)
        held.append([board.lower * board.upper < 0, board.worst - board.best == 9])
    ratings, positions = np.mean(held, axis=(0, 2))
    assert 0.93 < ratings < 0.97 and positions > 0.94


@pytest.mark.parametrize("ties", ["half", "davidson"])
def test_controls_in_either_form(rng, ties):
    length = rng.normal(0, 300, 3000)
    games = simulate(rng, np.linspace(-1, 1, 5), 3000, 0.5 + length / 500, 0.3 * (ties != "half"))
    model = Ratings(ties).fit(games, controls={"home": np.ones(3000), "length": length})
    board = model.summary()
    assert list(model.effects_.index) == ["home", "length"]
    for name, truth in [("home", 0.5), ("length", 1 / 500)]:
        found = model.effects_.loc[name]
        assert abs(found["effect"] - truth) < 3 * found["std_error"] < truth / 2
    table, by_item = games._table, np.zeros((3000, 5, 2))
    by_item[np.arange(3000), table.indices[2 * np.arange(3000) + table.swapped], 1] = length
    by_item[np.arange(3000), table.indices[2 * np.arange(3000) + table.swapped], 0] = 1
    assert_allclose(leaderboard(games.to_frame(), ties=ties, controls=by_item), board)


def test_controls_that_cannot_be_used(rng):
    games, ones = simulate(rng, np.zeros(3), 200), np.ones(200)
    with pytest.warns(DataWarning, match="effect of 'a', 'b'"):
        leaderboard(games, controls={"a": ones, "b": 2 * ones})
    for ranks, controls, fault in [
        (games, ones[1:], "each of the 200"),
        (games, 0 * ones, "never favours"),
        (games, np.where(np.arange(200) == 7, np.nan, 1), "row 7"),
        (games.to_frame(), ones, "no sides"),
    ]:
        with pytest.raises(ValueError, match=fault):
            leaderboard(ranks, controls=controls)


@pytest.mark.parametrize("groups", [None, np.arange(9000) % 200])
def test_many_items_get_approximate_errors(rng, monkeypatch, groups):
    games = simulate(rng, rng.normal(0, 0.5, 420), 9000, 0.3)
    full = Ratings().fit(games, groups=groups)
    monkeypatch.setattr("permlearn._choice.inference.MAX_PAIRWISE_ITEMS", 100)
    with pytest.warns(ApproximationWarning, match="approximate"):
        rough = Ratings().fit(games, groups=groups)
    board, exact = rough.summary(), full.summary()
    assert_allclose(board.upper - board.lower, exact.upper - exact.lower, rtol=0.08)
    assert_allclose(rough.effects_.loc["first side"], full.effects_.loc["first side"], rtol=1e-3)
    assert (board.best <= exact.best).all() and (board.worst >= exact.worst).all()


def test_the_published_fit_of_the_baseball_season(data_dir):
    series = pd.read_csv(data_dir / "models" / "baseball.csv")
    sides = (series[side].repeat(2) for side in ("home.team", "away.team"))
    games = SparseRankings.from_pairs(*sides, np.tile([1, 0], len(series)))
    weights = series[["home.wins", "away.wins"]].to_numpy().ravel()
    model = Ratings().fit(games, sample_weight=weights)
    board, home = model.summary(), model.effects_.loc["first side"]
    assert_allclose([home["effect"], home["std_error"]], [0.3023, 0.1309], atol=1e-4)
    assert board.rating["Milwaukee"] - board.rating["Baltimore"] == pytest.approx(1.6196, abs=1e-4)


@pytest.mark.parametrize("size", [5, 256, 700])
def test_the_inverse_in_blocks_is_the_inverse(rng, size):
    root = rng.normal(size=(size, size + 3)) * np.geomspace(1e-3, 1e3, size)[:, None]
    matrix = root @ root.T
    expected = np.linalg.inv(matrix)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    np.testing.assert_allclose(_invert(matrix) / scale, expected / scale, atol=1e-7)


def test_a_large_inverse_can_be_stopped_before_it_is_factored():
    matrix = 2 * np.eye(1000)
    assert run_until(lambda: matrix[0, 0] != 2, lambda: _invert(matrix)) is None
    assert matrix[0, 0] != 2 == matrix[-1, -1]
