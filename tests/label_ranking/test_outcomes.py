import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from permlearn import LabelRanker, OutcomeRanker, from_scores, load_model, save_model
from permlearn.inspection import explain, feature_effect, feature_importance
from permlearn.label_ranking import ConformalRanker
from permlearn.label_ranking._views import make_views
from permlearn.metrics import regret, top_k_hit_rate
from permlearn.model_selection import cross_validate


def quick(higher_is_better=False, regressor="forest", **options):
    return OutcomeRanker(higher_is_better, 0, regressor=regressor, effort="low", **options)


def solvers(rng, n_rows):
    """'risky' usually wins, but times out on a fifth of the problems with x0 > 0."""
    X = rng.normal(size=(n_rows, 3))
    seconds = pd.DataFrame([[30, 10, 20]] * n_rows, columns=["slow", "risky", "safe"])
    seconds = seconds * rng.lognormal(0, 0.1, seconds.shape)
    seconds.loc[(X[:, 0] > 0) & (rng.random(n_rows) < 0.2), "risky"] = 300
    return X, seconds


def test_it_avoids_the_rare_timeouts_that_ranks_hide(rng):
    (X, seconds), (new, truth) = solvers(rng, 800), solvers(rng, 2000)
    model = quick(regressor="auto").fit(X, seconds)
    by_ranks = LabelRanker(regressor="linear").fit(X, from_scores(-seconds))
    assert -model.score(new, truth) < 0.4 * regret(-truth, by_ranks.predict(new))
    assert model.view_weights_["ranked"] < 0.05 and sum(model.view_weights_.values()) > 0.999


def test_seen_inputs_get_their_own_least_mean_cost(rng):
    X, seconds = solvers(rng, 600)
    model = quick().fit(pd.DataFrame({"kind": np.where(X[:, 0] > 0, "big", "small")}), seconds)
    picks = model.predict(pd.DataFrame({"kind": ["big", "small"]})).argmin(axis=1)
    assert model.item_names_[picks].tolist() == ["safe", "risky"]


def test_direction_units_column_order_and_threads_do_not_matter(rng):
    X, seconds = solvers(rng, 80)
    seconds = (seconds - 25).mask(rng.random(seconds.shape) < 0.2)
    wanted = quick(n_jobs=1).fit(X, seconds).predict_pairwise(X)
    found = quick(True, n_jobs=2).fit(X, -(2.0**600) * seconds.iloc[:, ::-1]).predict_pairwise(X)
    assert found[:, ::-1, ::-1] == pytest.approx(wanted)


def test_holes_do_not_favour_the_item_that_ran_on_easy_rows(rng):
    X, level = rng.normal(size=(300, 2)), rng.uniform(0, 100, (300, 1))
    costs = level + rng.normal([2, 0, 1], 0.1, (300, 3))
    costs[level[:, 0] > 30, 0] = costs[level[:, 0] < 20, 1] = np.nan
    assert (quick().fit(X, costs).predict(X + 0.1) == [3, 1, 2]).all()


def test_row_levels_are_those_of_least_squares(rng):
    costs, weights = rng.normal(size=(12, 4)), rng.uniform(1, 3, 12)
    costs[np.arange(9), np.arange(9) % 3] = np.nan
    rows, items = np.nonzero(~np.isnan(costs))
    design, root = np.hstack([np.eye(12)[rows], np.eye(4)[items]]), np.sqrt(weights[rows])
    levels = np.linalg.lstsq(design * root[:, None], costs[rows, items] * root)[0][rows]
    raw = make_views(costs, weights)[rows, items]
    assert np.corrcoef(raw, costs[rows, items] - levels)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("signal", [0, 1])
def test_probabilities_are_calibrated_and_agree_with_the_ranks(rng, signal):
    X = rng.normal(size=(1400, 4))
    y = signal * X + rng.normal(size=X.shape)
    model = quick(True).fit(X[:400], y[:400])
    chances, ranks = model.predict_pairwise(X[400:]), model.predict(X[400:])
    favoured = chances > 0.5
    assert (favoured == (ranks[:, :, None] < ranks[:, None])).all()
    won = y[400:, :, None] > y[400:, None]
    assert chances[favoured].mean() == pytest.approx(won[favoured].mean(), abs=0.035)


def test_groups_keep_near_copies_of_noise_from_seeming_learnable(rng):
    groups = np.repeat(np.arange(80), 3)
    X = rng.normal(size=(80, 3))[groups] + rng.normal(0, 0.01, (240, 3))
    y, new = rng.normal(size=(80, 4))[groups], rng.normal(size=(100, 3))
    assert quick().fit(X, y).predict_pairwise(new).max() > 0.95
    assert quick().fit(X, y, groups=groups).predict_pairwise(new).max() < 0.75


@pytest.mark.parametrize(
    ("X", "y", "wanted"),
    [
        ([[0]], [[5, -1, 0]], [3, 1, 2]),
        ([[0], [1]], [[5, -1, 0], [6, 0, 2]], [3, 1, 2]),
        ([[0]] * 3, [[1, 2], [1, 2], [9, 2]], [2, 1]),
        ([[0], [1], [2]], [[0, 0], [7, 7], [3, 1]], [2, 1]),
        ([[0], [1], [2]], [[2, 1], [np.nan, 900], [np.nan, np.nan]], [2, 1]),
        ([[0], [1], [2]], np.tile(np.arange(40), (3, 1)), list(range(1, 41))),
    ],
)
def test_few_rows(X, y, wanted, tmp_path):
    save_model(quick(regressor="auto").fit(X, y), tmp_path / "m")
    assert load_model(tmp_path / "m").predict([[1.9]])[0].tolist() == wanted


def test_equal_outcomes_give_even_chances(rng):
    X = rng.normal(size=(20, 2))
    assert quick().fit(X, np.zeros((20, 3))).predict_pairwise(X).max() == 0.5


def test_bad_input_is_named():
    for message, model, y in [
        ("Row 1 .* 'b'.* finite outcome", quick(), pd.DataFrame({"a": [1, 2], "b": [3, np.inf]})),
        ("No row has two outcomes", quick(), [[1, np.nan], [np.nan, 2]]),
        ("No row has two outcomes", quick(), [1, 2]),
        ("True or False", quick("lower"), [[1, 2], [2, 1]]),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit([[0], [1]], y)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: ConformalRanker(m, 0.8, 0)])
def test_wrappers_and_explanations_treat_y_as_outcomes(rng, wrap):
    X = rng.normal(size=(300, 3))
    y = 100 * np.outer(X[:, 1], [0, 1, -1]) + rng.normal(size=(300, 3))
    model = wrap(make_pipeline(StandardScaler(), quick(True, "linear"))).fit(X[:200], y[:200])
    assert -1 < model.score(X[200:], y[200:]) <= 0
    table = feature_importance(model, X[200:], y[200:], n_repeats=2)
    assert table.query("lower > 1").index.tolist() == [1] and table.loc[1, "importance"] > 50
    assert feature_effect(model, X, 1, values=[-2, 2])[1].tolist() == pytest.approx([3, 1], abs=0.1)
    assert explain(model, X, [0, 2, 0], 1, 2).parts.loc[1, "part"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
def test_outcomes_of_pure_noise_are_given_no_explanation(rng):
    X, y = rng.normal(size=(500, 3)), rng.lognormal(size=(500, 4))
    model = quick().fit(X[:300], y[:300])
    # An interval lies above 0 one time in 40, so 3 of these 120 are expected.
    tests = ((rng.normal(size=(200, 3)), rng.lognormal(size=(200, 4))) for _ in range(40))
    assert (
        sum((feature_importance(model, *test, n_repeats=2)["lower"] > 0).sum() for test in tests)
        <= 7
    )
    assert np.ptp(feature_effect(model, X, 0, values=5), axis=0).max() < 0.15
    assert explain(model, X, 0, n_samples=20).parts["part"].abs().max() < 0.05


def test_cross_validation_sets_it_beside_the_single_best_item(rng):
    X, seconds = solvers(rng, 300)
    result = cross_validate(
        make_pipeline(StandardScaler(), quick(regressor="knn")), X, seconds, cv=2
    )
    assert -result.baseline == pytest.approx((seconds["safe"] - seconds.min(axis=1)).mean())
    hits = result.rescore(top_k_hit_rate, from_scores(-seconds))
    assert hits.baseline == pytest.approx((seconds.idxmin(axis=1) == "safe").mean())
    with pytest.raises(ValueError, match="shape"):
        result.rescore(top_k_hit_rate, seconds[1:])
