"""What a `RankingData` holds reaches each method, and an argument overrides only itself."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from permlearn import (
    SparseRankings,
    from_scores,
    leaderboard,
    metrics,
    plot,
    read_rankings,
    stats,
    write_rankings,
)
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.label_ranking import NeighborsLabelRanker
from permlearn.model_selection import cross_validate
from permlearn.models import Mallows, Mixture, PlackettLuce, PlackettLuceRegression
from permlearn.rank_inputs import RankingRegressor
from permlearn.rankings import pairwise_counts
from permlearn.report import analyze

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


def noise(rng, n_rows=200, **columns):
    ranks = from_scores(pd.DataFrame(rng.gumbel(size=(n_rows, 4)), columns=list("ABCD")))
    return read_rankings(ranks.assign(x=rng.normal(size=n_rows), **columns), "A..D")


def test_means_and_sums_use_the_weights(rng):
    data = noise(rng, count=rng.integers(1, 50, 200))
    ranks, weights, guess = data.ranks, data.weights, data.ranks.iloc[::-1]
    for metric in metrics.kendall_tau_score, metrics.ndcg, metrics.top_k_hit_rate:
        assert metric(data, guess) == metric(ranks, guess, sample_weight=weights)
        assert metric(data, guess, sample_weight=False) == metric(ranks, guess)
    assert_array_equal(pairwise_counts(data, "count"), pairwise_counts(ranks, weights))
    for draw in plot.pairwise_heatmap, plot.position_distribution:
        found, wanted = (
            draw(*given, ax=Figure().subplots()) for given in ([data], [ranks, weights])
        )
        assert_array_equal(found.images[0].get_array(), wanted.images[0].get_array())
    for model in NeighborsLabelRanker(), PlackettLuceRegression():
        assert model.fit(data).score(data) == model.score(data.features, ranks, weights)
    model = RankingRegressor().fit(data, "x")
    assert model.score(data, "x") == model.score(ranks, data.features["x"], weights)


def test_a_survey_s_rows_are_never_split_across_folds(rng):
    data = noise(rng, survey_weight=rng.integers(500, 3000, 200))
    memory = NeighborsLabelRanker(n_neighbors=1)
    assert cross_validate(memory, data, sample_weight=data.weights).score < 0.15
    assert_allclose(leaderboard(data, data.weights), leaderboard(data))
    told = make_pipeline(memory.set_params(weight_kind="survey"))
    assert cross_validate(told, data.features, data.ranks, sample_weight=data.weights).score < 0.15


def test_empty_rows_change_no_fold(rng):
    data = noise(rng)
    X, ranks = (part.reindex(range(250)) for part in (data.features, data.ranks))
    wanted = cross_validate(PlackettLuceRegression(), data).score
    assert cross_validate(PlackettLuceRegression(), X.fillna(0), ranks).score == pytest.approx(
        wanted
    )


def test_numbered_items_keep_their_features_after_reading(rng):
    prices = pd.DataFrame({"price": rng.normal(size=12)})
    scores = pd.DataFrame(rng.gumbel(-prices["price"], size=(200, 12)))
    data = read_rankings(from_scores(scores)[rng.permutation(12)], layout="ranks")
    model = PlackettLuceRegression(fit_intercept=False).fit(data, item_features=prices)
    assert model.item_coef_[0] == pytest.approx(-1, abs=0.15)


def test_a_leaderboard_takes_entry_features_as_controls_and_lists_the_unrated_last(rng):
    price = rng.normal(size=(100, 3))
    ranks = from_scores(rng.gumbel(-price))
    long = pd.DataFrame({"id": np.repeat(range(100), 3), "item": list("abc") * 100})
    data = read_rankings(long.assign(rank=ranks.ravel(), price=price.ravel()))
    wanted = leaderboard(pd.DataFrame(ranks, columns=list("abc")), controls=price[..., None])
    assert_allclose(leaderboard(data, controls="price"), wanted)
    with pytest.warns(ApproximationWarning, match="No result: 'Other'"):
        assert leaderboard(data.ranks.assign(Other=np.nan)).index[-1] == "Other"


@pytest.mark.parametrize("model", [Mallows(), Mixture(PlackettLuce(), 1), Mixture(Mallows(), 2)])
def test_a_win_a_loss_and_a_draw_have_probabilities_that_add_up(model):
    games = SparseRankings.from_pairs(["a"] * 3, ["b"] * 3, [1, 0, 0.5])
    model.fit(games, sample_weight=[9, 1, 90])
    assert_allclose(np.exp(model.score_samples(games)), [0.09, 0.01, 0.9], atol=0.01)
    if isinstance(model, Mixture):
        assert model.bic_ == pytest.approx(model.bic(games, sample_weight=[9, 1, 90]))


def test_two_judges_show_nothing_of_the_two_sexes(rng):
    tastes = np.repeat([[2, 1, 0, -1], [-1, 0, 2, 1]], 50, axis=0)
    ranks = from_scores(pd.DataFrame(rng.gumbel(tastes), columns=list("ABCD")))
    who = {"judge_id": np.repeat(["j1", "j2"], 50), "sex": np.repeat(["f", "m"], 50)}
    data = read_rankings(ranks.assign(**who), "A..D")
    assert not stats.compare_groups(data, "sex").tested
    assert stats.compare_groups(data, "judge_id").pvalue < 0.001
    assert analyze(data, time_limit=None).untested == ["sex"]
    assert analyze(data, by="judge_id", time_limit=None).differing == ["judge_id"]


def test_tests_between_periods_allow_for_drift(rng):
    tastes = rng.normal(0, 1.5, (20, 4)).repeat(20, axis=0)
    ranks = from_scores(pd.DataFrame(rng.gumbel(tastes), columns=list("ABCD")))
    frame = ranks.assign(date=pd.date_range("2020-01-01", periods=400))
    early, late = (read_rankings(part, "A..D") for part in (frame[:200], frame[200:]))
    assert stats.two_sample_test(early.ranks, late.ranks).pvalue < 0.01
    assert stats.two_sample_test(early, late).pvalue > 0.05
    data, is_late = read_rankings(frame, "A..D"), np.arange(400) >= 200
    assert stats.compare_groups(data, is_late, time=False).pvalue < 0.01
    assert stats.compare_groups(data, is_late).pvalue > 0.05


def test_writing_loses_neither_the_weights_kind_nor_the_groups(rng, tmp_path):
    data = noise(rng, survey_weight=rng.integers(500, 3000, 200), site=list("vwxyz") * 40)
    with pytest.raises(InputError, match="cannot hold survey weights"):
        write_rankings(data, tmp_path / "votes.soc")
    write_rankings(data, tmp_path / "votes.csv")
    grouped = read_rankings(tmp_path / "votes.csv", groups="site")
    with pytest.warns(DataWarning, match=r"read again.csv back the same.*groups=\['site'\]"):
        write_rankings(grouped, tmp_path / "again.csv")
