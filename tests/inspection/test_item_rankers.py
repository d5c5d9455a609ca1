import numpy as np
import pytest
from scipy.special import expit
from shop import linear_choices, searches, visits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from permlearn import ItemRanker, plot
from permlearn.inspection import explain, feature_effect, feature_importance, word_effects


def quick(**options):
    return ItemRanker(effort="low", random_state=0, **options)


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    X, truth = visits(rng, 1300, n_items=12)
    X["noise"] = rng.normal(size=len(X))
    train = X["id"] < 900
    ranker = quick(item_column="item").fit(X[train], truth["chosen"][train])
    return ranker, X[~train], truth["chosen"][~train]


def test_importance_names_the_features_of_items_and_of_sets(shop):
    table = feature_importance(*shop, n_repeats=2, random_state=0)
    assert {"price", "age"} <= set(table.query("lower > 0").index)
    assert table.loc["noise", "lower"] < 0 and "item" in table.index


@pytest.mark.parametrize("wrap", [lambda r: r, lambda r: make_pipeline(FunctionTransformer(), r)])
def test_what_was_only_memorised_is_not_important(rng, wrap):
    X, chosen, _ = linear_choices(rng, 100, (1.5, 0))
    X["tag"] = [f"the tag of line {number}" for number in range(len(X))]
    model = wrap(quick(regressor="linear")).fit(X, chosen)
    last = model[-1] if hasattr(model, "steps") else model
    last.population_.weights_["logit"] *= -1  # Only copies that are fitted anew can score well.
    table = feature_importance(model, X, chosen, n_repeats=2, random_state=0)
    assert table.query("lower > 0").index.tolist() == ["x0"]


def test_a_higher_price_moves_a_line_back(shop):
    ranker, X, _ = shop
    table = feature_effect(ranker, X, "price", values=[6, 24], random_state=0)
    assert table.shape == (2, 12) and (table.loc[24] > table.loc[6] + 0.5).all()
    red = X.loc[X["colour"] == "red", "item"].unique()
    by_age = feature_effect(ranker, X, "age", values=[20, 70], random_state=0)
    assert (by_age.loc[70, red] > by_age.loc[20, red]).all()


def test_the_parts_of_a_lines_lead_add_up(shop):
    ranker, X, _ = shop
    X = X.copy()
    X.iloc[:2, X.columns.get_loc("price")] = [5, 25]
    why = explain(ranker, X, 0, second=X["item"].iloc[1], n_samples=20, random_state=0)
    utilities = ranker.predict_utility(X)
    assert why.first == X["item"].iloc[0] and why.words is None
    assert why.probability == pytest.approx(expit(utilities[0] - utilities[1]))
    assert why.baseline + why.parts["part"].sum() == pytest.approx(why.probability)
    assert why.parts["part"].idxmax() == "price" and why.parts["value"]["price"] == "5 against 25"
    assert plot.explanation(why).get_yticklabels()
    with pytest.raises(ValueError, match="no item in that set 'zebra'"):
        explain(ranker, X, 0, "zebra")


def test_words_are_named(rng):
    X, chosen = searches(rng, 400)
    ranker = quick().fit(X, chosen)
    effects = word_effects(ranker, X, max_words=4, random_state=0)["effect"]["title"]
    assert effects["free"] > 0.5 > abs(effects["the"]) and effects["spam"] < -0.5
    X.loc[0, "title"] = X["query"][0].split()[0] + " one two"
    why = explain(ranker, X, 0, n_samples=4, random_state=0)
    assert why.words["effect"][0].idxmax() == ("title", X["query"][0].split()[0])
