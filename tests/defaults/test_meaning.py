"""What the data mean is settled where they enter, and every method then heeds it."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

from permlearn import (
    LabelRanker,
    SparseRankings,
    consensus,
    from_scores,
    leaderboard,
    read_rankings,
    unranked_last,
    write_rankings,
)
from permlearn.cli._commands import app
from permlearn.exceptions import InputError
from permlearn.model_selection import cross_validate
from permlearn.models import (
    Mallows,
    Mixture,
    PlackettLuce,
    PlackettLuceRegression,
    PlackettLuceTree,
    Ratings,
)
from permlearn.rank_inputs import RankingClassifier
from permlearn.report import analyze
from permlearn.stats import compare_groups, position_intervals, spectral_analysis, two_sample_test

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")

ITEMS = list("abcde")


def as_text(scores):
    return [" > ".join(ITEMS[item] for item in np.argsort(-row)) for row in scores]


def as_ranks(scores):
    return from_scores(pd.DataFrame(scores, columns=ITEMS[: scores.shape[1]]))


def run(frame, tmp_path, command):
    frame.to_csv(tmp_path / "file.csv", index=False)
    name, *options = command.split()
    return CliRunner().invoke(app, [name, str(tmp_path / "file.csv"), *options, "--json"])


def gain(frame, tmp_path, options=""):
    """How far ``evaluate`` is above its baseline."""
    found = json.loads(run(frame, tmp_path, f"evaluate --regressor knn {options}").stdout)
    return found["kendall_tau"] - found["baseline"]


def top_three(rng, headers):
    """A tenth of the voters love 'e', and the others never list it."""
    scores = rng.gumbel(size=(1000, 5)) + np.array([2, 1, 0, 0, -50])
    scores[::10, 4] = 50
    return pd.DataFrame(np.array(ITEMS)[np.argsort(-scores)[:, :3]], columns=headers)


@pytest.mark.parametrize(
    "headers",
    [
        ["1st choice", "2nd choice", "3rd choice"],
        ["pref1", "pref2", "pref3"],
        ["Mayor Choice 1", "Mayor Choice 2", "Mayor Choice 3"],
    ],
)
def test_a_ballot_puts_its_unlisted_items_last(rng, headers):
    data = read_rankings(top_three(rng, headers))
    assert data.unranked == "last" and "unranked='last'" in repr(data)
    assert consensus(data).order[::4] == leaderboard(data).index[::4].tolist() == ["a", "e"]


def test_bare_positions_are_asked_about_and_the_answer_is_followed(rng, tmp_path):
    frame = top_three(rng, ["1st", "2nd", "3rd"])
    data = read_rankings(frame)
    assert data.unranked is None and data.ranks.isna().any(axis=None)
    for method in (consensus, leaderboard, analyze, position_intervals, PlackettLuce().fit):
        with pytest.raises(InputError, match="leave items out") as caught:
            method(data)
        assert "unranked='last'" in caught.value.advice
    assert "--unranked last" in run(frame, tmp_path, "consensus").stderr
    assert json.loads(run(frame, tmp_path, "consensus --unranked last").stdout)["order"][0] == "a"
    assert consensus(read_rankings(frame, unranked="unknown")).order[0] == "e"
    assert read_rankings(frame.assign(race=range(1000))).unranked == "unknown"
    assert read_rankings(frame.assign(race=np.arange(1000) % 3)).unranked is None


def test_a_few_gaps_pass_only_if_they_change_nothing(rng):
    ranks = as_ranks(rng.gumbel(size=(200, 4)) + np.array([3, 2, 1, 0]))
    ranks.iloc[:6] = [1, 2, np.nan, np.nan]
    assert consensus(read_rankings(ranks)).order == list("abcd")
    close = pd.DataFrame(
        [[1, 2, 3]] * 50 + [[2, 1, 3]] * 48 + [[np.nan, 1, 2]] * 5, columns=[*"abc"]
    )
    with pytest.raises(InputError, match="5% of the rankings"):
        consensus(read_rankings(close))


def test_a_weight_column_is_asked_about_unless_it_averages_1(rng, tmp_path):
    frame = pd.DataFrame({"x": rng.normal(size=300), "ranking": as_text(rng.random((300, 5)))})
    kilos = frame.assign(weight=rng.integers(50, 110, 300))
    asked = run(kilos, tmp_path, "evaluate").stderr
    assert "--weight-kind count" in asked and "--features weight" in asked
    assert abs(gain(kilos, tmp_path, "--features weight")) < 0.15
    assert abs(gain(kilos, tmp_path, "--weight-kind survey")) < 0.15
    assert read_rankings(frame.assign(weight=kilos.weight / 80)).weight_kind == "survey"
    assert read_rankings(frame.assign(count=kilos.weight)).weight_kind == "count"
    named = read_rankings(frame.assign(w=kilos.weight), weights="w")
    assert named.weight_kind is None and consensus(named).optimal
    with pytest.raises(InputError, match="weight_kind='survey'"):
        leaderboard(named)


@pytest.mark.parametrize("weights", [[30, 1, 12], [0.5, 2.25, 9]])
def test_the_kind_of_the_weights_survives_a_file(tmp_path, weights):
    write_rankings([[1, 2, 3], [2, 3, 1], [3, 1, 2]], tmp_path / "a.csv", weights=weights)
    data = read_rankings(tmp_path / "a.csv")
    assert data.weights.tolist() == weights
    assert data.weight_kind == ("count" if weights[0] == 30 else "survey")


def test_the_scale_of_survey_weights_changes_nothing(rng):
    ranks, weights = as_ranks(rng.gumbel(size=(80, 4))), rng.lognormal(0, 0.5, 80)
    by, whole = np.arange(80) % 2, np.round(2000 * weights)
    answers = [
        lambda w, **kind: leaderboard(ranks, w, **kind).to_numpy(float),
        lambda w, **kind: PlackettLuce(**kind).fit(ranks, None, w).standard_errors_,
        lambda w, **kind: Mallows(**kind).fit(ranks, None, w).dispersion_interval_,
        lambda w, **kind: Mixture(None, "auto", **kind).fit(ranks, None, w).bic_,
        lambda w, **kind: compare_groups(ranks, by, w, **kind).differences["upper"],
        lambda w, **kind: spectral_analysis(ranks, w, **kind).first_order_error,
        lambda w, **kind: PlackettLuceRegression(**kind).fit(by[:, None], ranks, w).covariance_,
    ]
    for answer in answers:
        assert_allclose(answer(1000 * weights), answer(weights), rtol=1e-6, atol=1e-12)
        assert_allclose(answer(whole, weight_kind="survey"), answer(weights), rtol=0.01, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Some ratings")
def test_a_heavy_newcomer_is_still_one_game(rng):
    games = SparseRankings.from_pairs([*"ab" * 30, *"a" * 40, "x"], [*"ba" * 30, *"b" * 40, "a"])
    weights = 1000 * np.append(rng.uniform(0.5, 1.5, 100), 3.3)
    assert leaderboard(games, weights).index[0] == "a"


def repeated_answers(rng):
    people = np.arange(500) // 5
    scores = rng.normal(size=(100, 5))[people] + 0.3 * rng.normal(size=(500, 5))
    frame = pd.DataFrame(rng.normal(size=(100, 3))[people]).add_prefix("x")
    return frame.assign(respondent_id=people, side=people % 2, ranking=as_text(scores))


def test_an_id_that_repeats_is_the_groups(rng, tmp_path):
    frame = repeated_answers(rng)
    data = read_rankings(frame)
    assert data.groups.name == "respondent_id" and data.groups.nunique() == 100
    assert abs(gain(frame, tmp_path)) < 0.15 < 0.4 < gain(frame, tmp_path, "--no-group")
    by_hand = compare_groups(data.ranks, frame["side"], groups=frame["respondent_id"])
    assert compare_groups(data, "side").pvalue == by_hand.pvalue > 0.05
    assert compare_groups(data, "side", groups=False).pvalue < by_hand.pvalue / 10
    related, unrelated = (PlackettLuce().fit(own).standard_errors_ for own in (data, data.ranks))
    assert (related > 1.7 * unrelated).all()
    assert not analyze(data).differing and len(PlackettLuceTree().fit(data).shares_) == 1


@pytest.mark.parametrize(
    ("name", "values", "is_group"),
    [
        ("judge", np.arange(60) % 3, True),
        ("Household ID", np.arange(60) // 2, True),
        ("school_id", np.arange(60) % 12, True),
        ("gender_id", np.arange(60) % 2, False),
        ("household", np.arange(60) % 5 + 1, False),
        ("voter", ["yes", "no"] * 30, False),
        ("prompt", np.zeros(60, int), False),
        ("respondent", np.arange(60), False),
    ],
)
def test_which_columns_relate_rows(rng, name, values, is_group):
    frame = pd.DataFrame({name: values, "ranking": as_text(rng.random((60, 5)))})
    assert (read_rankings(frame).groups is not None) == is_group


def test_few_groups_and_one(rng):
    X, ranks = rng.normal(size=(60, 2)), as_ranks(rng.gumbel(size=(60, 3)))
    ranker = LabelRanker(regressor="linear")
    assert len(cross_validate(ranker, X, ranks, groups=np.arange(60) % 3).fold_scores) == 3
    assert (
        cross_validate(ranker, X, ranks, groups=[7] * 60).score
        == cross_validate(ranker, X, ranks).score
    )
    pd.testing.assert_frame_equal(leaderboard(ranks, groups=[7] * 60), leaderboard(ranks))
    table = PlackettLuceRegression().fit(X, ranks, groups=np.arange(60) % 4).summary()
    assert_allclose((table["upper"] - table["effect"]) / table["std_error"], 3.182446, rtol=1e-3)


def test_no_test_row_shares_any_group_with_a_training_row(rng):
    groups = rng.integers(20, size=(400, 2))
    seen = []

    class Spy(LabelRanker):
        def fit(self, X, y, groups):
            self.rows = X[:, 0].astype(int)
            return self

        def predict(self, X):
            seen.append((groups[self.rows], groups[X[:, 0].astype(int)]))
            return np.tile([1, 2], (len(X), 1))

    cross_validate(Spy(), np.arange(400.0)[:, None], [[1, 2], [2, 1]] * 200, groups=groups)
    assert len(seen) == 5
    assert not any(
        np.isin(test[:, at], train[:, at]).any() for train, test in seen for at in (0, 1)
    )


def test_halves_of_the_crowd_votes_agree(rng, data_dir):
    votes, apart = pd.read_csv(data_dir / "comparisons/llmfao.csv"), []
    assert list(read_rankings(votes).groups) == ["prompt", "worker"]
    for _ in range(5):
        is_first = votes["prompt"].isin(rng.permutation(votes["prompt"].unique())[:6])
        a, b = (leaderboard(read_rankings(votes[rows])) for rows in (is_first, ~is_first))
        margins = np.hypot(a["upper"] - a["lower"], b["upper"] - b["lower"]) / 2
        apart.append(((a["rating"] - b["rating"]).abs() / margins > 1).mean())
    assert np.mean(apart) < 0.08


def drifting(rng, n_columns):
    values = rng.normal(size=(500, n_columns))
    return pd.DataFrame(values).ewm(alpha=0.05).mean().to_numpy() * 6


def test_dated_rows_are_predicted_forwards(rng, tmp_path):
    frame = pd.DataFrame(drifting(rng, 4)).add_prefix("x").assign(ranking=as_text(drifting(rng, 5)))
    frame = frame.assign(date=pd.date_range("2024-01-01", periods=500)).sample(
        frac=1, random_state=0
    )
    assert abs(gain(frame, tmp_path)) < 0.15 < 0.4 < gain(frame, tmp_path, "--no-time")
    data, blind = read_rankings(frame), read_rankings(frame, time=False)
    new = rng.normal(size=(200, 4))
    models = (LabelRanker(regressor="ridge").fit(own) for own in (data, blind))
    careful, careless = (
        np.abs(model.predict_pairwise(new)[:, 0, 1:] - 0.5).mean() for model in models
    )
    assert careful < careless / 1.5
    assert len(analyze(data).differing) < 2 < len(analyze(blind).differing)


def test_the_times_of_a_survey_cost_nothing(rng):
    X = rng.normal(size=(150, 5))
    frame = pd.DataFrame(X).add_prefix("x").assign(ranking=as_text(X + rng.normal(size=X.shape)))
    data = read_rankings(frame.assign(Timestamp=pd.date_range("2024-01-01", periods=150, freq="h")))
    ranker = LabelRanker(regressor="linear")
    assert data.time is not None
    assert cross_validate(ranker, data).score == cross_validate(ranker, read_rankings(frame)).score


def test_dates_whose_order_is_in_doubt_are_asked_about_only_when_used(rng):
    dates = [f"{day}/{month}/2024" for day, month in rng.integers(1, 13, (40, 2))]
    frame = pd.DataFrame({"date": dates, "x": range(40), "ranking": as_text(rng.random((40, 5)))})
    assert consensus(read_rankings(frame)).optimal
    with pytest.raises(InputError, match="day and month could swap"):
        LabelRanker().fit(read_rankings(frame))
    frame.loc[0, "date"] = "13/2/2024"
    assert read_rankings(frame).time[0] == pd.Timestamp("2024-02-13")


def alphabetical(rng, bias=0.3):
    left, right = np.sort(rng.random((1500, 6)).argsort(axis=1)[:, :2], axis=1).T
    return SparseRankings.from_pairs(left, right, rng.logistic(size=1500) < bias)


def test_the_first_side_is_no_merit_of_an_item(rng):
    boards = [
        [leaderboard(alphabetical(rng), home=home) for _ in range(30)] for home in (None, False)
    ]
    fitted, ignored = (np.mean([b["lower"] * b["upper"] < 0 for b in own]) for own in boards)
    assert fitted > 0.9 and ignored < 0.6


def test_neutral_ground_and_sides_that_the_result_set(rng):
    home, away = rng.random((4000, 4)).argsort(axis=1)[:, :2].T
    is_neutral = rng.random(4000) < 0.5
    won = rng.logistic(size=4000) < 0.8 * ~is_neutral
    sides = {"home_team": np.array(ITEMS)[home], "away_team": np.array(ITEMS)[away]}
    frame = pd.DataFrame(
        sides | {"home_score": 1 * won, "away_score": 1 * ~won, "neutral": is_neutral}
    )
    assert Ratings().fit(read_rankings(frame)).effects_["effect"].item() == pytest.approx(
        0.8, abs=0.15
    )
    ordered = np.where(won, [*sides.values()], [*sides.values()][::-1])
    assert (
        Ratings()
        .fit(read_rankings(pd.DataFrame(ordered.T, columns=["winner", "loser"])))
        .effects_.empty
    )
    assert (
        Ratings().fit(SparseRankings.from_pairs(*ordered, rng.random(4000) < 0.97)).effects_.empty
    )
    chain = SparseRankings.from_pairs(list("aabb"), list("bbcc"), [1, 0, 1, 0])
    assert Ratings().fit(chain, sample_weight=[60, 40, 70, 30]).effects_.empty


def test_draws_count():
    ranks, counts = [[1, 2], [2, 1], [1, 1]], [9, 1, 90]
    model = PlackettLuce().fit(ranks, sample_weight=counts)
    assert_allclose(np.exp(model.score_samples(ranks)), [0.09, 0.01, 0.9], rtol=1e-6)
    davidson = PlackettLuce(ties="davidson").fit(ranks, sample_weight=counts)
    assert model.bic(ranks, None, counts) == pytest.approx(davidson.bic(ranks, None, counts))
    for ranker in (PlackettLuceRegression(1e-9), PlackettLuceTree()):
        chances = ranker.fit(np.zeros((3, 1)), ranks, counts).predict_first([[0]])
        assert chances[0, 0] == pytest.approx(0.54, abs=1e-3)


@pytest.mark.parametrize(
    ("values", "conversion"),
    [
        ([[0.9, 0.2, 0.4], [1, 2, 3], [1, 2, 3]], "from_scores"),
        ([[3, -1, 2], [1, 2, 3], [1, 2, 3]], "from_scores"),
        ([[1, 2, 0], [1, 0, 0], [2, 1, 3]], "NaN"),
        ([[1, 0, 0], [0, 1, 1], [0, 0, 1]], "from_labels"),
    ],
)
def test_summaries_refuse_what_cannot_be_positions(values, conversion):
    for summary in (
        consensus,
        leaderboard,
        analyze,
        position_intervals,
        spectral_analysis,
        lambda ranks: compare_groups(ranks, [0, 1, 1]),
        lambda ranks: two_sample_test(ranks, ranks),
    ):
        with pytest.raises(InputError, match=conversion):
            summary(values)
    assert consensus([[1.5, 1.5, 3], [0, 1, 2], [4, 9, 11]]).order == [0, 1, 2]


def test_estimators_refuse_another_kind_of_input(rng):
    scores, labels = rng.normal(size=(40, 6)), np.arange(40) % 2
    ranks = from_scores(scores)
    for fitted, other in (
        (ranks, scores),
        (ranks, rng.integers(500, size=(5, 6))),
        (scores, ranks),
    ):
        with pytest.raises(InputError, match="from_scores"):
            RankingClassifier().fit(fitted, labels).predict(other)
    with pytest.raises(InputError, match="Row 1 ranks none"):
        RankingClassifier().fit(ranks, labels).predict([ranks[0], [np.nan] * 6])


def test_y_is_no_weight():
    ranks, labels = [[1, 2]] * 3 + [[2, 1]], [0, 0, 1, 9]
    assert make_pipeline(PlackettLuce()).fit(ranks, labels)[-1].log_worth_[0] > 0


@pytest.mark.filterwarnings("ignore:No finite estimate")
def test_empty_rows_change_nothing():
    ranks = pd.DataFrame(
        [[1.0, 2, 3]] * 100 + [[3, 2, 1]] * 90 + [[2, 1, 3]] * 10, columns=[*"abc"]
    )
    X = pd.DataFrame({"side": ["p"] * 100 + ["q"] * 100})
    clean, padded = analyze(ranks, X), analyze(ranks.reindex(range(210)), X.reindex(range(210)))
    assert padded.findings == clean.findings and padded.differing == ["side"]
    pd.testing.assert_frame_equal(padded.items, clean.items)
    assert "10 row(s) rank nothing" in padded.notes[0] and padded.membership[200:].isna().all(
        axis=None
    )
    blanks = ranks.reindex(range(210))
    for answer in (
        lambda own: consensus(unranked_last(own)).first_choice_shares,
        lambda own: leaderboard(own).to_numpy(),
        lambda own: Mallows("footrule").fit(own).score(own),
        lambda own: PlackettLuce().fit(own).bic(own),
        lambda own: spectral_analysis(own).first_order,
        lambda own: two_sample_test(own[:95], own[95:]).statistic,
    ):
        assert_array_equal(answer(blanks), answer(ranks))


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.ApproximationWarning")
def test_what_cannot_be_tested_is_called_untested():
    ranks = np.full((80, 6), np.nan)
    ranks[:40, :3] = ranks[40:, 3:] = [[1, 2, 3], [3, 1, 2]] * 20
    analysis = analyze(ranks, pd.DataFrame({"form": np.arange(80) // 40}))
    assert analysis.untested == ["form"] and "form are untested" in analysis.findings[1]
    assert not any("No clear difference" in sentence for sentence in analysis.findings)


@pytest.mark.filterwarnings("ignore:Some ratings")
@pytest.mark.parametrize("name", ["0 Other", "other"])
def test_an_option_that_nobody_ranks_leaves_the_leader_alone(rng, name):
    ranks = as_ranks(rng.gumbel(size=(200, 4)) + np.array([4, 1, 0.5, 0]))
    data = read_rankings(ranks.assign(**{name: np.nan}))
    plain, wider = analyze(ranks), analyze(data)
    assert wider.leader == "a" and wider.findings[0] == plain.findings[0]
    assert consensus(data).order == [*plain.consensus.order, name]
    assert consensus(data).condorcet_winner == "a"
    pd.testing.assert_frame_equal(leaderboard(data).drop(name), leaderboard(ranks))


@pytest.mark.parametrize("is_long", [True, False])
def test_not_finishing_is_last_and_not_starting_is_unknown(is_long):
    def season(word):
        wins, fails = ["1", "2", "3"], [word, "1", "2"]
        wide = pd.DataFrame([wins] * 24 + [fails] * 36, columns=["ace", "bo", "cy"])
        lines = (
            wide.rename_axis("id").reset_index().melt("id", var_name="item", value_name="position")
        )
        return read_rankings(lines if is_long else wide, unranked="unknown")

    assert consensus(season("DNF")).order == ["bo", "cy", "ace"]
    for word in ("DNS", "DNQ", "WD"):
        assert consensus(season(word)).order == ["ace", "bo", "cy"]
