"""`explain` and `feature_importance` for models whose input is a ranking."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from twins import profiles

from permlearn import from_scores, kernels, plot
from permlearn import rank_inputs as learners
from permlearn.exceptions import InputError
from permlearn.inspection import explain, feature_importance

MARKERS = {f"g{number}" for number in range(0, 24, 4)}
MODELS = [
    learners.RankingClassifier(kernels.KendallKernel()),
    learners.RankingClassifier(kernels.MallowsKernel()),
    learners.RankingClassifier(kernels.SpearmanKernel()),
    learners.RankingClassifier(kernels.HigherOrderKendallKernel(3)),
    learners.WeightedKendallClassifier("spectral", alpha=1),
    learners.SuquanClassifier(alpha=0.1),
    learners.PairSignatureClassifier(3),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_markers_lead_and_the_parts_add_up(rng, model):
    X, y = profiles(rng, 160, 40)
    X = X.round(1)
    model = clone(model).set_params(input="scores").fit(X[:80], y[:80])
    table = feature_importance(model, X[80:], y[80:])
    assert len(set(table.index[:6]) & MARKERS) >= 4 and (table["lower"][:4] > 0).all()
    standard = (y[80:] - y[80:].mean()) / y[80:].std()
    assert table["importance"].sum() == pytest.approx(
        np.mean(standard * model.decision_function(X[80:]))
    )
    why = explain(model, X[:80], X.iloc[90], 1)
    assert why.probability == pytest.approx(model.predict_proba(X[90:91])[0, 1])
    assert why.baseline + why.parts["part"].sum() == pytest.approx(why.probability)
    assert why.parts["error"].max() < 0.01


def test_an_items_part_is_half_of_each_of_its_pairs(rng):
    X, _ = profiles(rng, 30, 22)
    X = X.round(1)
    y = rng.normal(size=30)
    model = learners.RankingRegressor(kernels.KendallKernel(), input="scores").fit(X, y)
    expected = pd.Series(0.0, X.columns)
    for a, b in combinations(X.columns, 2):
        signs = np.sign(X[a] - X[b])
        support = np.sign(
            model.support_[:, X.columns.get_loc(b)] - model.support_[:, X.columns.get_loc(a)]
        )
        slope = model.target_scale_ * (support @ model.coef_)[0] / 231
        expected[[a, b]] += slope * (signs[3] - signs.mean()) / 2
    why = explain(model, X, 3)
    assert_allclose(why.parts["part"][X.columns], expected, atol=1e-10)
    assert why.probability == pytest.approx(model.predict(X)[3])
    assert plot.explanation(why, ax=Figure().add_subplot()).get_xlabel() == "Predicted value"


def test_memorised_noise_is_not_important(rng):
    X, y = profiles(rng, 80, 300, shift=0)
    model = learners.SuquanClassifier(input="scores", alpha=1e-3).fit(X, y)
    assert model.score(X, y) == 1
    judged = feature_importance(model, X, y)
    assert (judged["lower"] > 0).mean() < 0.05
    assert judged["importance"].sum() < feature_importance(model, X)["importance"].sum() / 5


def test_few_items_several_classes_and_a_pipeline(rng):
    X = pd.DataFrame(rng.normal(size=(150, 5)), columns=list("abcde"))
    y = np.where(X["b"] > X["d"], "p", rng.choice(["q", "r"], 150))
    model = make_pipeline(FunctionTransformer(from_scores), learners.RankingClassifier()).fit(X, y)
    assert set(feature_importance(model, X).index[:2]) == {"b", "d"}
    why = explain(model, X, {"a": 0, "b": 2, "c": 1, "d": -2, "e": -1}, "p", "r")
    assert set(why.parts.index[:2]) == {"b", "d"} and why.parts.loc["b", "value"] == 1
    with pytest.raises(InputError, match="no class 's'"):
        explain(model, X, 0, "s")


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_a_row_from_another_platform_is_explained_by_its_own_refit(rng):
    X, y = profiles(rng, 90, 40)
    model = learners.RankingClassifier(input="scores").fit(X[:60], y[:60])
    new = X[60:].copy()
    new.iloc[:5, 15:] = np.nan
    why = explain(model, new, 2, 1)
    assert len(why.parts) == 15
    assert why.probability == pytest.approx(model.predict_proba(new)[2, 1])
