"""Ratings that drift."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from permlearn import SparseRankings, leaderboard, load_model, read_rankings, save_model
from permlearn.exceptions import DataWarning, InputError
from permlearn.models import Ratings, evaluate_forecasts
from permlearn.models._ratings import filter as kalman
from permlearn.models._ratings.games import Games
from permlearn.models._ratings.settings import Settings
from permlearn.models._ratings.smoother import smooth


def simulate(rng, n_rows=3000, n_items=12, walk=4.0, home=0.0, draws=0.0):
    """Matches over 500 days, and each day's strengths. The scores' difference is logistic."""
    steps = rng.normal(0, np.sqrt(walk / 500), (500, n_items))
    truth = rng.normal(0, 0.8, n_items) + steps.cumsum(axis=0)
    day = np.sort(rng.integers(500, size=n_rows))
    a, b = rng.random((n_rows, n_items)).argsort()[:, :2].T
    margin = rng.logistic(truth[day, a] - truth[day, b] + home)
    margin[np.abs(margin) < draws] = 0
    games = pd.DataFrame({"day": day, "a": a, "b": b, "margin": margin})
    return games.assign(won=np.sign(margin) / 2 + 0.5), truth - truth.mean(axis=1, keepdims=True)


def pairs(games):
    return SparseRankings.from_pairs(games.a, games.b, games.won)


def fit(games, **arguments):
    return Ratings().fit(pairs(games), time=games.day, **arguments)


def log_loss(chances, games):
    return -np.log(chances[np.arange(len(games)), (2 - 2 * games.won).astype(int)]).mean()


@pytest.fixture(scope="module")
def season():
    """The earlier games, the later ones, the truth, and a model of the earlier games."""
    games, truth = simulate(np.random.default_rng(0), home=0.4, draws=0.4)
    earlier, later = games[games.day < 400], games[games.day >= 400]
    return earlier, later, truth, fit(earlier)


def test_the_filter_and_the_smoother_are_those_of_a_gaussian_process(rng):
    """Given what each period told an item, its path is a regression with a known kernel."""
    settings = Settings(spread=0.7, walk=0.02, form=0.3, form_time=6.0)
    times = np.cumsum(rng.integers(1, 5, 30)).astype(float)
    games = Games.fixtures(times, np.tile([0, 1], (30, 1)), np.zeros((30, 0)))
    games = games._replace(results=np.eye(3)[rng.choice([0, 2], 30)], counts=np.ones(30))
    start = kalman.blank_states(2), np.zeros(2)
    asked = np.zeros(30, np.int64), times
    run = kalman.filter_games(games, settings, np.zeros(0), *start, asked, keep_visits=True)
    smoothed = smooth(run)

    own = run.visits[::2]
    before, doubt_before = run.strengths.T
    after = own[:, kalman.LEVEL] + own[:, kalman.FORM]
    doubt = own[:, [kalman.LEVEL_VARIANCE, kalman.COVARIANCE, kalman.FORM_VARIANCE]] @ [1, 2, 1]
    noise = 1 / (1 / doubt - 1 / doubt_before)
    seen = noise * (after / doubt - before / doubt_before)
    kernel = 0.7 + 0.02 * (np.minimum.outer(times, times) - times[0])
    kernel += 0.3 * np.exp(-np.abs(times[:, None] - times) / 6)

    def regress(n_seen):
        gain = kernel[:, :n_seen] @ np.linalg.inv((kernel + np.diag(noise))[:n_seen, :n_seen])
        return np.column_stack([gain @ seen[:n_seen], (kernel - gain @ kernel[:n_seen]).diagonal()])

    np.testing.assert_allclose(smoothed[::2], regress(30), atol=1e-9)
    np.testing.assert_allclose(run.strengths, [regress(at)[at] for at in range(30)], atol=1e-9)


def test_drifting_ratings_beat_pooled_ones(season):
    earlier, later, truth, model = season
    pooled = Ratings().fit(pairs(earlier))
    errors = [np.std(own.summary().rating.sort_index() - truth[399]) for own in (model, pooled)]
    assert model.drifts_ and errors[0] < 0.7 * errors[1]
    assert model.effects_.lower.item() < 0.4 < model.effects_.upper.item()
    chances = model.backtest(pairs(later), time=later.day)
    assert log_loss(chances, later) < log_loss(pooled.predict_proba(later.a, later.b), later) - 0.05
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, 1].mean() == pytest.approx((later.won == 0.5).mean(), abs=0.03)


def test_two_leagues_are_levelled_by_the_few_teams_that_cross(rng):
    """Only the last games link them, so the teams that stay at home must follow their rivals."""
    games, _ = simulate(rng, n_rows=4000, n_items=6, walk=1)
    games[["a", "b"]] += 6 * (games[["day"]].to_numpy() % 2)
    crossing = pd.DataFrame({"day": 500, "a": 0, "b": 6, "won": [1.0] * 29 + [0.0]})
    before = fit(pd.concat([games, crossing.assign(won=[1.0, 0.0] * 15)])).summary().rating
    model = fit(pd.concat([games, crossing]))
    gains = (model.summary().rating - before).sort_index()
    assert model.drifts_ and gains[1:6].mean() - gains[7:].mean() > 0.5


def test_no_path_jumps_while_the_first_items_come_in(season):
    paths = season[-1].history().query("time < 10")
    assert paths.groupby("item").rating.agg(np.ptp).max() < 0.3


def test_steady_strengths_get_the_pooled_answer(rng):
    games, _ = simulate(rng, walk=0)
    model, pooled = fit(games), leaderboard(pairs(games))
    assert not model.drifts_
    pd.testing.assert_frame_equal(model.summary()[pooled.columns], pooled)


@pytest.mark.parametrize("is_dated", [False, True])
def test_forecasts_of_equal_items_are_nearly_even(rng, is_dated):
    games, _ = simulate(rng, n_rows=1500, n_items=30)
    games["won"] = rng.integers(2, size=len(games))
    model = Ratings().fit(pairs(games), time=games.day if is_dated else None)
    by_table = expit(model.ratings_[games.a] - model.ratings_[games.b])
    assert model.predict_proba(games.a, games.b)[:, 0].std() < 0.5 * by_table.std()


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_pooled_table_goes_on_as_a_new_fit_would(rng, tmp_path, is_dated):
    games, _ = simulate(rng, n_rows=1200, walk=0)
    earlier, later = games[games.day < 400], games[games.day >= 400]
    model = Ratings().fit(pairs(earlier), time=earlier.day if is_dated else None)
    save_model(model, tmp_path / "ratings.model")
    model = load_model(tmp_path / "ratings.model").partial_fit(pairs(later), time=later.day)
    np.testing.assert_allclose(model.ratings_, Ratings().fit(pairs(games)).ratings_, atol=0.03)


def test_elo_is_a_fair_baseline_for_heavy_rows(rng):
    games, _ = simulate(rng, walk=0)
    losses = evaluate_forecasts(pairs(games), np.full(len(games), 1000), time=games.day).log_loss
    assert losses["elo"] < losses["base rates"] - 0.03


def test_no_forecast_sees_its_own_day(season):
    _, later, _, model = season
    board = model.summary()
    changed = later.assign(won=later.won.where(later.day != 450, 1 - later.won))
    one, other = (model.backtest(pairs(own), time=own.day) for own in (later, changed))
    np.testing.assert_allclose(one[later.day <= 450], other[later.day <= 450], atol=1e-12)
    assert np.abs(one - other)[later.day > 450].max() > 0.01
    pd.testing.assert_frame_equal(model.summary(), board)


def test_the_hours_of_a_day_do_not_order_its_games(season):
    earlier, _, _, model = season
    stamps = pd.to_datetime(earlier.day, unit="D") + pd.to_timedelta(earlier.index % 24, unit="h")
    dated = Ratings().fit(pairs(earlier), time=stamps)
    np.testing.assert_allclose(dated.ratings_, model.ratings_, atol=1e-4)


def test_neither_the_order_of_the_rows_nor_their_merging_matters(season):
    earlier, _, _, model = season
    counted = earlier.groupby(["a", "b", "won", "day"], as_index=False).size()
    assert counted["size"].max() > 1
    merged = fit(counted, sample_weight=counted["size"])
    pd.testing.assert_frame_equal(merged.summary(), model.summary(), atol=1e-4)


def test_a_saved_model_learns_more_as_the_backtest_does(season, tmp_path):
    _, later, _, model = season
    save_model(model, tmp_path / "ratings.model")
    loaded = load_model(tmp_path / "ratings.model")
    pd.testing.assert_frame_equal(loaded.history(), model.history())
    past, last = later[later.day < 499], later[later.day == 499]
    loaded.partial_fit(pairs(past), time=past.day)
    expected = model.backtest(pairs(later), time=later.day)[later.day == 499]
    np.testing.assert_allclose(loaded.predict_proba(last.a, last.b, last.day), expected)
    pd.testing.assert_frame_equal(loaded.summary(as_of=399), model.summary())
    with pytest.raises(InputError, match="already seen"):
        loaded.partial_fit(pairs(past), time=past.day)


def test_a_newcomer_is_forecast_with_a_warning_and_can_join(season):
    earlier, *_ = season
    model = fit(earlier)
    with pytest.warns(DataWarning, match="newcomer"):
        before = model.predict_proba("new", 0)
    model.partial_fit(SparseRankings.from_pairs(["new"] * 5, [0] * 5), time=[400] * 5)
    assert model.predict_proba("new", 0)[0, 0] > before[0, 0]


def test_margins_sharpen_the_forecasts(season):
    earlier, later, _, model = season
    sharper = fit(earlier, margins=earlier.margin)
    chances = sharper.backtest(pairs(later), time=later.day, margins=later.margin)
    assert log_loss(chances, later) < log_loss(model.backtest(pairs(later), time=later.day), later)
    with pytest.raises(InputError, match="favours the loser"):
        fit(earlier, margins=-earlier.margin)


def test_races_are_followed(rng):
    truth = np.linspace([2, 1, 0, -1, -2], [-2, 1, 0, -1, 2], 200)
    ranks = pd.DataFrame(-rng.gumbel(truth), columns=list("abcde")).rank(axis=1)
    model = Ratings().fit(ranks[:190], time=range(190))
    assert model.summary().index[0] == "e" and model.summary(as_of=20).index[0] == "a"
    chances = model.backtest(ranks[190:], time=range(190, 200))
    assert len(chances) == 100 and chances.loc[(0, "a", "e"), "second_wins"] > 0.8


def test_a_retired_champion_is_set_apart(rng):
    games, _ = simulate(rng)
    games = games[(games.day < 150) | ((games.a != 0) & (games.b != 0))]
    games.loc[(games.a == 0) & (games.index % 10 > 0), "won"] = 1
    games.loc[(games.b == 0) & (games.index % 10 > 0), "won"] = 0
    model = fit(games)
    assert model.summary().active.tolist() == [True] * 11 + [False]
    assert model.summary().index[-1] == 0 == model.summary(as_of=140).index[0]


def test_items_with_one_game_leave_the_leaders_range_alone(rng):
    a, b = rng.random((4000, 10)).argsort()[:, :2].T
    won = 1.0 * (rng.random(4000) < expit((b - a) / 2))
    extra = np.arange(10, 210), rng.integers(3, 10, 200), rng.integers(2, size=200)
    crowded = SparseRankings.from_pairs(*map(np.append, (a, b, won), extra))
    with pytest.warns(UserWarning, match="shrinkage"):
        board = leaderboard(crowded)
    assert board.index[0] == 0 and board.worst.iloc[0] <= 2
    assert (board.worst - board.best)[board.comparisons == 1].min() > 100


def test_the_direct_test_of_two_items_is_walds():
    games = SparseRankings.from_pairs(["a", "b"], ["b", "a"])
    found = Ratings().fit(games, sample_weight=[70, 30]).compare("a", "b")
    assert found.difference == pytest.approx(np.log(70 / 30))
    assert found.std_error == pytest.approx(np.sqrt(1 / 70 + 1 / 30))
    assert found.pvalue == pytest.approx(1.03e-4, rel=0.01)


def test_the_evaluation_beats_elo_and_finds_nothing_in_noise(rng):
    games, _ = simulate(rng)
    losses = evaluate_forecasts(pairs(games), time=games.day).log_loss
    assert losses["ratings"] < losses["elo"] + 0.003 < losses["base rates"] - 0.1
    noise = games.assign(won=rng.integers(2, size=len(games)))
    losses = evaluate_forecasts(pairs(noise), time=games.day).log_loss
    np.testing.assert_allclose(losses, np.log(2), atol=0.006)


@pytest.mark.slow
@pytest.mark.parametrize("walk", [0, 3])
def test_intervals_cover(rng, walk):
    held = []
    for _ in range(30):
        games, truth = simulate(rng, n_items=20, walk=walk)
        model = fit(games)
        board, paths = model.summary(), model.history()
        now = pd.Series(truth[games.day.max()][board.index], board.index)
        then = pd.Series(truth[paths.time.astype(int), paths["item"].astype(int)])
        held.append([now.between(board.lower, board.upper), then.between(paths.lower, paths.upper)])
    for own in zip(*held, strict=True):
        assert 0.92 < pd.concat(own).mean() < 0.98


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "most"), [("football", 0.877), ("atp", 0.604)])
def test_public_results_are_forecast_better_than_by_elo(data_dir, name, most):
    losses = evaluate_forecasts(read_rankings(data_dir / f"comparisons/{name}.csv")).log_loss
    assert losses["ratings"] < most < losses["elo"]
