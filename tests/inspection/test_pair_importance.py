import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.svm import SVC
from twins import random_ranks

from permlearn import kernels, plot
from permlearn.inspection import _pairs, pair_importance
from permlearn.rank_inputs import RankingClassifier, RankingRegressor, WeightedKendallClassifier


def leaders(table, count=1):
    return set(zip(table["first"][:count], table["second"][:count], strict=True))


@pytest.mark.parametrize(
    ("kernel", "max_support", "solver"),
    [
        (kernels.KendallKernel(), 2000, "exact"),
        (kernels.KendallKernel(), 50, "features"),
        (kernels.MallowsKernel(), 200, "nystroem"),
    ],
)
def test_effects_mean_the_same_under_every_solver(rng, kernel, max_support, solver, monkeypatch):
    ranks = pd.DataFrame(random_ranks(rng, 300, 7), columns=list("abcdefg"))
    y = 3 * (ranks["b"] < ranks["e"]) - 2 * (ranks["c"] < ranks["g"])
    model = RankingRegressor(kernel, max_support=max_support).fit(ranks, y)
    assert model.solver_ == solver
    swapped = pair_importance(model, ranks[list("gfedcba")])
    monkeypatch.setattr(_pairs, "_FEWEST_ITEMS_DIFFERENTIATED", 0)
    for table in (swapped, pair_importance(model, ranks)):
        assert leaders(table, 2) == {("b", "e"), ("c", "g")}
        assert_allclose(
            table["effect"], [3, -2] + [0] * 19, atol=0.2 if solver == "nystroem" else 1e-3
        )


def test_pairs_that_only_act_together_are_found(rng):
    ranks = random_ranks(rng, 400, 6)
    y = (ranks[:, 0] < ranks[:, 1]) ^ (ranks[:, 2] < ranks[:, 5])
    table = pair_importance(RankingClassifier().fit(ranks, y), ranks)
    assert leaders(table, 2) == {(0, 1), (2, 5)}
    assert (table["effect"][:2].abs() < table["importance"][:2] / 3).all()


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel=kernels.MallowsKernel()),
        RankingClassifier(kernels.WeightedKendallKernel(kernels.Additive())),
        WeightedKendallClassifier(alpha=0.01),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_model_shows_a_planted_pair(rng, model):
    ranks = random_ranks(rng, 200, 6)
    table = pair_importance(model.fit(ranks, ranks[:, 4] < ranks[:, 1]), ranks)
    assert leaders(table) == {(1, 4)}
    assert table["effect"][0] < 0


@pytest.mark.parametrize("n_items", [8, 120])
def test_classes_gaps_and_many_items(rng, n_items):
    scores = rng.normal(size=(400, n_items)) + 3 * np.arange(n_items)
    scores[:, 5] = scores[:, 2] + rng.normal(size=400)
    y = np.where(scores[:, 2] < scores[:, 5], "p", rng.choice(["q", "r"], 400))
    ranks = np.where(rng.random(scores.shape) < 0.002, np.nan, scores.argsort().argsort() + 1)
    table = pair_importance(RankingClassifier().fit(ranks, y), ranks)
    assert leaders(table) == {(2, 5)}
    assert table["effect_p"][0] > 0 > table["effect_q"][0]


def test_too_many_items_for_swapping_are_refused(rng):
    ranks = random_ranks(rng, 10, 101)
    model = RankingRegressor(kernels.SpearmanKernel()).fit(ranks, ranks[:, 0])
    with pytest.raises(ValueError, match="at most 100 items"):
        pair_importance(model, ranks)


def test_the_figure_names_each_pair_in_the_order_that_raises_the_output():
    table = pd.DataFrame(
        {"first": list("aab"), "second": list("bcc"), "importance": [3, 2, 1], "effect": [-3, 2, 0]}
    )
    ax = plot.pair_importance(table, 2, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b ahead of a", "a ahead of c"]
    assert [bar.get_width() for bar in ax.patches] == [3, 2]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.KendallKernel(),
        kernels.MallowsKernel(),
        kernels.WeightedKendallKernel(kernels.TopK(20)),
    ],
    ids=repr,
)
def test_the_leading_pairs_are_those_of_the_whole_table(rng, kernel, n_classes):
    ranks = random_ranks(rng, 60, 90)
    model = RankingClassifier(kernel).fit(ranks, ranks[:, 7] * n_classes // 91)
    pd.testing.assert_frame_equal(
        pair_importance(model, ranks, top=25), pair_importance(model, ranks)[:25]
    )
