"""Intervals hold and tests keep their level, also on data that break the model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from sklearn.neighbors import KNeighborsRegressor

from permlearn import LabelRanker, SparseRankings, consensus, from_scores, leaderboard
from permlearn.inspection import feature_importance
from permlearn.models import Mallows, Mixture, PlackettLuce, PlackettLuceRegression
from permlearn.models._mallows.kendall import Kendall
from permlearn.rankings import observe
from permlearn.report import analyze
from permlearn.stats import compare_groups, goodness_of_fit, position_intervals, two_sample_test


def races(rng, n_races):
    scores = np.linspace(1.5, -1.5, 20) + rng.gumbel(size=(n_races, 20))
    has_crashed = rng.random(scores.shape) < 0.1
    return from_scores(np.where(has_crashed, rng.random(scores.shape) - 99, scores))


def test_intervals_hold_on_races_with_crashes(rng):
    many = races(rng, 20_000)
    ratings, worths = leaderboard(many).sort_index()["rating"], PlackettLuce().fit(many).log_worth_
    of_board, of_model = [], []
    for _ in range(100):
        season = races(rng, 36)
        board, model = leaderboard(season).sort_index(), PlackettLuce().fit(season)
        of_board.append(ratings.between(board["lower"], board["upper"]))
        of_model.append(np.abs(model.log_worth_ - worths) < 1.96 * model.standard_errors_)
    for held in (of_board, of_model):
        assert 0.93 < np.mean(held) < 0.98 and np.mean(held, axis=0).min() > 0.8


@pytest.mark.parametrize("kind", ["strict", "lists", "ratings", "skipped"])
def test_a_rating_is_the_fit_to_the_pairs_with_each_row_as_a_group(rng, kind):
    scores = np.linspace(1, -1, 6) + rng.gumbel(size=(90, 6))
    ranks = rankdata(-(scores.round() if kind == "ratings" else scores), "dense", axis=1).astype(
        float
    )
    if kind == "lists":
        ranks = ranks.clip(max=4)
    if kind == "skipped":
        ranks[np.arange(90), rng.integers(6, size=90)] = np.nan
    row, first, second = np.nonzero(np.triu(np.isfinite(ranks[:, :, None] - ranks[:, None]), 1))
    outcome = (1 + np.sign(ranks[row, second] - ranks[row, first])) / 2
    kept = (outcome != 0.5) | (kind == "ratings")
    games = SparseRankings.from_pairs(first[kept], second[kept], outcome[kept])
    twin = leaderboard(games, groups=row[kept], home=False).sort_index()
    board = leaderboard(ranks).sort_index()
    assert_allclose(board["rating"], twin["rating"], atol=1e-7)
    assert_allclose(board["upper"] - board["lower"], twin["upper"] - twin["lower"], rtol=0.02)
    # A control makes a row for each pair. Its effect is 0 if each row also comes with its opposite.
    twice, noise = np.vstack([ranks, ranks]), rng.normal(size=(90, 6, 1))
    listed = leaderboard(twice, controls=np.vstack([noise, -noise]))
    assert_allclose(listed, leaderboard(twice), atol=1e-7)


def test_the_solver_that_beats_every_other_is_near_the_top(data_dir):
    costs = pd.read_csv(data_dir / "outcomes/SAT11-HAND.csv").filter(like="par10_")
    ranks = from_scores(costs, higher_is_better=False)
    assert leaderboard(ranks).index[2] == consensus(ranks).condorcet_winner


def test_short_lists_of_many_items_are_not_expanded(rng, monkeypatch):
    monkeypatch.delattr("permlearn._choice.entries.Entries.break_into_pairs")
    monkeypatch.delattr("permlearn._choice.choices.CountedPairs")
    worths = np.linspace(1, -1, 60)
    orders = np.argsort(-rng.gumbel(worths, size=(4000, 60)))[:, :3]
    board = leaderboard(SparseRankings.from_orders(orders.tolist(), unranked="last")).sort_index()
    assert np.mean((board["lower"] < worths) & (worths < board["upper"])) > 0.88


@pytest.mark.slow
def test_a_useless_feature_of_long_rankings_is_seldom_significant(rng):
    def pvalue(effect):
        x = rng.normal(size=(100, 1))
        scores = rng.normal(size=(100, 20)) + np.linspace(1, -1, 20) + effect * x * np.eye(1, 20)
        return PlackettLuceRegression().fit(x, from_scores(scores)).feature_pvalues_[-1]

    assert np.mean([pvalue(0) < 0.05 for _ in range(80)]) <= 0.08
    assert np.mean([pvalue(1.5) < 0.05 for _ in range(10)]) > 0.7


@pytest.mark.parametrize(("shape", "dispersion"), [((50, 10), 0), ((100, 3), 0), ((5, 10), 0.15)])
def test_the_dispersion_s_interval_allows_for_the_fitted_centre(rng, shape, dispersion):
    models = [Mallows().fit(Kendall().sample(dispersion, shape, rng)) for _ in range(40)]
    lower, upper = np.transpose([model.dispersion_interval_ for model in models])
    assert np.mean([model.dispersion_ for model in models]) > dispersion + 0.05
    assert np.mean((lower <= dispersion) & (dispersion <= upper)) >= 0.92 and upper.mean() < 0.7


def test_a_clear_dispersion_has_a_narrow_interval(rng):
    model = Mallows().fit(Kendall().sample(0.5, (400, 6), rng))
    assert np.ptp(model.dispersion_interval_) == pytest.approx(3.92 * model.standard_error_, 0.1)


@pytest.mark.filterwarnings("ignore:Some ratings")
@pytest.mark.parametrize("n_games", [5, 10])
@pytest.mark.slow
def test_a_newcomer_s_interval_holds(rng, n_games):
    held = []
    for _ in range(150):
        truth = np.append(rng.normal(0, 0.3, 20), 2)
        first = np.append(rng.integers(20, size=1500), [20] * n_games)
        second = (first + rng.integers(1, 20, len(first))) % 20
        won = rng.logistic(size=len(first)) < truth[first] - truth[second]
        board = leaderboard(SparseRankings.from_pairs(first, second, won)).sort_index()
        held.append(pd.Series(truth - truth.mean()).between(board["lower"], board["upper"]))
    assert np.mean(held, axis=0)[-1] > 0.9 and np.mean(held) > 0.93


def test_a_mixture_s_errors_allow_for_unknown_members(rng):
    worths, held = np.array([[1.5, 0.5, -0.5, -1.5], [-1, 0, 0, 1]]), []
    for _ in range(25):
        ranks = from_scores(rng.gumbel(worths[np.arange(1000) % 2]))
        found = sorted(Mixture(n_init=2).fit(ranks).components_, key=lambda c: -c.log_worth_[0])
        held.append(
            [
                abs(c.log_worth_ - w) < 1.96 * c.standard_errors_
                for c, w in zip(found, worths, strict=True)
            ]
        )
    assert np.mean(held) > 0.9


@pytest.mark.slow
def test_one_population_with_weights_or_repeats_is_one_cluster(rng):
    ranks = from_scores(rng.gumbel(size=(40, 5)))
    people = np.arange(40).repeat(30)
    assert (
        len(Mixture(None, "auto").fit(ranks, None, 1000 * rng.lognormal(0, 0.5, 40)).weights_) == 1
    )
    assert len(Mixture(None, "auto").fit(ranks[people], groups=people).weights_) == 1
    assert len(Mixture(None, "auto").fit(ranks[people]).weights_) > 1


def test_positions_from_few_voters_or_few_groups_are_wide():
    for found in (
        position_intervals([[1, 2, 3]]),
        position_intervals([[1, 2, 3]] * 3),
        position_intervals([[1, 2, 3]] * 300, groups=np.arange(300) % 3),
    ):
        assert found.lower.tolist() == [1, 1, 1] and found.upper.tolist() == [3, 3, 3]
    assert position_intervals([[1, 2, 3]] * 300).upper.tolist() == [1, 2, 3]


@pytest.mark.slow
def test_tests_of_related_rows_keep_their_level_and_have_power(rng):
    people = np.arange(200) // 5
    is_a = people < 20

    def pvalues(effect, groups):
        scores = rng.gumbel(size=(40, 4))[people] + effect * np.outer(is_a, [1, 0, 0, 0])
        ranks = from_scores(np.where(rng.random((200, 4)) < 0.8, scores, rng.gumbel(size=(200, 4))))
        sides = {} if groups is None else {"groups_a": groups[is_a], "groups_b": groups[~is_a]}
        return (
            compare_groups(ranks, is_a, groups=groups).pvalue,
            two_sample_test(ranks[is_a], ranks[~is_a], n_permutations=99, **sides).pvalue,
        )

    def rejected(effect, groups, n_runs):
        return np.mean(np.less([pvalues(effect, groups) for _ in range(n_runs)], 0.051), axis=0)

    assert (rejected(0, people, 80) <= 0.1).all() and (rejected(0, None, 10) >= 0.4).all()
    assert (rejected(3, people, 10) >= 0.8).all()


def test_repeated_answers_are_no_misfit(rng):
    people = np.arange(300) // 10
    ranks = from_scores(rng.gumbel(size=(30, 4)))[people]
    model = PlackettLuce().fit(ranks)
    related, unrelated = (
        goodness_of_fit(model, ranks, groups=own, n_simulations=39) for own in (people, None)
    )
    assert related.pvalue > 0.05 > unrelated.pvalue


def test_importance_on_the_training_rows_is_cross_fitted(rng):
    X = pd.DataFrame(rng.normal(size=(150, 9))).add_prefix("x")
    ranks = from_scores(2 * X[["x0"]].to_numpy() * [1, 0, -1] + rng.gumbel(size=(150, 3)))
    ranker = LabelRanker(regressor=KNeighborsRegressor(1)).fit(X, ranks)

    def found(rows):
        table = feature_importance(ranker, X.iloc[rows, ::-1], ranks[rows], n_repeats=2)
        return table.index[table["lower"] > 0].tolist()

    for rows in (np.arange(150), rng.permutation(150)[:100]):
        assert found(rows)[0] == "x0" and len(found(rows)) <= 2
    del ranker.training_sketch_
    assert len(found(np.arange(150))) > 4


def test_subgroups_show_the_shares_that_were_observed(rng):
    side = np.arange(600) % 2
    scores = rng.gumbel(size=(600, 4)) + np.outer(side, [0, 2, 0, 0])
    scores[:, 0] = np.where(rng.random(600) < 0.3, 99, -99)  # Which Plackett-Luce cannot fit.
    ranks = pd.DataFrame(from_scores(scores), columns=[*"abcd"])
    analysis = analyze(ranks, pd.DataFrame({"side": side}))
    assert_allclose(analysis.subgroups, (ranks == 1).groupby(side).mean())
    assert_allclose(
        analysis.tables()["subgroups"]["first_choice_share"], analysis.subgroups.stack()
    )
    assert np.abs(analysis.tree.summary().to_numpy() - analysis.subgroups.to_numpy()).max() > 0.1


def test_the_variance_under_two_relations_is_that_of_cameron_gelbach_and_miller(rng):
    judge, prompt = rng.integers(12, size=300), rng.integers(20, size=300)
    terms = rng.normal(size=12)[judge] + rng.normal(size=20)[prompt] + rng.normal(size=300)
    terms -= terms.mean()
    are_related = (judge[:, None] == judge) | (prompt[:, None] == prompt)
    observed = observe(np.tile([1, 2], (300, 1)), groups=np.column_stack([judge, prompt]))
    assert observed.variances(terms[:, None])[0] == pytest.approx(terms @ are_related @ terms)
