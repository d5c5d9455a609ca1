from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from twins import ranking_task

from permlearn import LabelRanker, from_scores, plot
from permlearn.inspection import explain, feature_effect, feature_importance
from permlearn.label_ranking import ConformalRanker
from permlearn.metrics import top_k_hit_rate


def cafe(n_rows=400, signal=1.0, seed=0):
    """Coffee rises with age, juice with warmth and soup with the date; the rest is noise."""
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 300, n_rows)
    X = pd.DataFrame(
        {
            "luck": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "age": rng.integers(18, 80, n_rows),
            "site": pd.Categorical(rng.choice(["x", "$y^$", None], n_rows)),
            "weather": rng.choice(["cold", "warm"], n_rows),
            "day": pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(days, "D"),
        }
    )
    liking = pd.DataFrame(
        {
            "tea": 0,
            "juice": 3 * (X["weather"] == "warm") - 1.5,
            "soup": (days - 150) / 80,
            "coffee": (X["age"] - 49) / 15,
        }
    )
    scores = signal * liking + rng.normal(0, 0.4, liking.shape)
    return X.set_axis(np.arange(n_rows)[::-1] // 2), scores


def linear(**options):
    return LabelRanker(regressor="linear", random_state=0, effort="low", **options)


def in_pipeline():
    dates = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["weather", "site"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    return make_pipeline(dates.set_output(transform="pandas"), linear())


MODELS = {
    "plain": lambda: linear().set_output(predict="polars"),
    "hamming": lambda: linear(embedding="hamming"),
    "pipeline": in_pipeline,
    "conformal": lambda: ConformalRanker(in_pipeline(), random_state=0),
    "search": lambda: GridSearchCV(linear(), {"effort": ["low"]}, cv=2),
}


@pytest.fixture(scope="module")
def fitted():
    X, scores = cafe()
    return linear().fit(X, from_scores(scores)), X


@pytest.mark.parametrize("name", MODELS)
def test_each_tool_recovers_the_planted_causes(name):
    X, scores = cafe()
    y = from_scores(scores)
    model = MODELS[name]().fit(X.iloc[:250], y.iloc[:250])
    table = feature_importance(model, X.iloc[250:], y.iloc[250:, ::-1], n_repeats=2)
    assert (
        set(table.index[:3]) == set(table.query("lower > 0.02").index) == {"age", "weather", "day"}
    )

    for feature, item in [("age", "coffee"), ("weather", "juice"), ("day", "soup")]:
        effect = feature_effect(model, X, feature, values=3, max_rows=60)
        rise = effect.iloc[0] - effect.iloc[-1]
        assert rise.idxmax() == item and rise[item] > 1
        assert np.allclose(effect.sum(axis=1), 10) and effect.index.dtype == X[feature].dtype

    row = dict(X.iloc[0]) | {"age": 20, "weather": "warm"}
    for pair, cause in [(("juice", "tea"), "weather"), (("tea", "coffee"), "age")]:
        why = explain(model, X, row, *pair, n_samples=30)
        assert why.baseline + why.parts["part"].sum() == pytest.approx(why.probability)
        assert why.parts.index[0] == cause and why.parts.loc[cause, "part"] > 0.3
        assert why.parts.loc["age", "value"] == 20


def test_noise_explains_nothing():
    X, scores = cafe(600, signal=0)
    y = from_scores(scores)
    model = linear().fit(X.iloc[:400], y.iloc[:400])
    assert np.ptp(feature_effect(model, X, "age"), axis=0).max() < 0.1
    assert explain(model, X, 0).parts["part"].abs().max() < 0.03


@pytest.mark.parametrize("copies", [1, 5])
def test_importance_intervals_hold_for_a_model_that_learned_noise(rng, copies):
    X, y = rng.normal(size=(160, 40)), rng.random((160, 4)).argsort(axis=1) + 1
    model = LabelRanker(regressor=Ridge()).fit(X[:60], y[:60])
    rows = np.repeat(np.arange(60, 160), copies)
    table = feature_importance(model, X[rows], y[rows], groups=rows, n_repeats=1)
    assert table["importance"].abs().max() > 0.01
    assert ((table["lower"] > 0) | (table["upper"] < 0)).sum() <= 5


def test_parts_are_the_shapley_values(rng):
    X = rng.normal(size=(200, 3))
    y = from_scores(np.column_stack([X.prod(axis=1), X[:, 0], 0.3 * X[:, 1]]))
    model, weights = LabelRanker(regressor="knn", random_state=0).fit(X, y), [1, 2, 0, 5]
    typical, row = rng.normal(size=(4, 3)), np.array([1.0, -1.5, -1.0])

    def worth(taken):
        mixed = np.where(np.isin(range(3), taken), row, typical)
        return np.average(model.predict_pairwise(mixed)[:, 0, 2], weights=weights)

    exact = np.zeros(3)
    for order in permutations(range(3)):
        exact[list(order)] += np.diff([worth(order[:count]) for count in range(4)]) / 6
    why = explain(model, typical, row, 0, 2, sample_weight=weights, n_samples=1500)
    assert why.parts["part"].sort_index().to_numpy() == pytest.approx(exact, abs=0.01)
    assert (why.baseline, why.probability) == pytest.approx((worth([]), worth([0, 1, 2])))


def test_every_kind_of_table_and_row_gives_one_answer(rng):
    polars = pytest.importorskip("polars")
    X, y = ranking_task(rng, 60)
    model = linear().fit(X, y)
    answers = [
        (
            feature_importance(model, table, y, n_repeats=1, metric=top_k_hit_rate),
            feature_effect(model, table, 1, values=2),
            explain(model, table, row).parts,
        )
        for table, row in [
            (X, 3),
            (X.tolist(), X[3].tolist()),
            (sparse.csr_matrix(X), sparse.csr_matrix(X[3:4])),
            (polars.from_numpy(X), polars.from_numpy(X)[3]),
        ]
    ]
    for answer in answers[1:]:
        for found, wanted in zip(answer, answers[0], strict=True):
            assert np.allclose(found.to_numpy(float), wanted.to_numpy(float))


def test_the_default_pair_is_the_winner_and_the_runner_up(fitted):
    model, X = fitted
    order = model.item_names_[model.predict(X.iloc[[7]])[0].argsort()].tolist()
    why = explain(model, X, X.iloc[7], n_samples=2)
    assert [why.first, why.second] == order[:2]
    assert explain(model, X, 7, second=order[0], n_samples=2).first == order[1]


def test_a_missing_value_is_tried_last_and_unweighted_rows_not_at_all(fitted):
    model, X = fitted
    assert feature_effect(model, X, "luck", values=2).index.isna().tolist() == [False, False, True]
    assert feature_effect(model, X, "age", sample_weight=X["age"] < 21).index.max() == 20


def test_bad_questions_are_named(fitted):
    model, X = fitted
    for message, ask in {
        "no feature 'height'": lambda: feature_effect(model, X, "height"),
        "no item 'milk'": lambda: explain(model, X, 0, "milk"),
        "two different items": lambda: explain(model, X, 0, "tea", "tea"),
        "no row 400": lambda: explain(model, X, 400),
        "one row with the columns": lambda: explain(model, X, {"age": 3}),
        "400 rows but y has 1": lambda: feature_importance(model, X, [[1, 2, 3, 4]]),
        "not a Ridge": lambda: explain(Ridge(), X, 0),
        "not fitted": lambda: explain(linear(), X, 0),
    }.items():
        with pytest.raises(ValueError, match=message):
            ask()


def test_the_figures_show_the_numbers(fitted):
    model, X = fitted
    axes = iter(Figure().subplots(5))
    table = feature_importance(model, X, from_scores(cafe()[1]), n_repeats=1)
    bars = plot.feature_importance(table, top=2, ax=next(axes)).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(table["importance"][:2].tolist())
    for feature in ("luck", "site", "day"):
        effect = feature_effect(model, X, feature, values=2)
        line = plot.feature_effect(effect, ax=next(axes)).lines[0]
        assert line.get_ydata()[:2] == pytest.approx(effect["tea"].to_numpy()[:2])
    why = explain(model, X, 0, n_samples=10)
    last = plot.explanation(why, top=2, ax=next(axes)).patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(why.probability)
    last.figure.draw_without_rendering()
