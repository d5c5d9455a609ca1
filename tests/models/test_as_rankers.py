"""The regression and the tree do all that a label ranker does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from permlearn import from_scores, inspection, read_rankings
from permlearn.exceptions import DataWarning
from permlearn.model_selection import cross_validate
from permlearn.models import PlackettLuceRegression, PlackettLuceTree

MODELS = [PlackettLuceRegression, PlackettLuceTree]
ITEMS = ["tv", "radio", "web", "paper"]


@pytest.fixture
def survey(rng):
    X = pd.DataFrame({"is_young": rng.choice(["no", "yes"], 400), "luck": rng.normal(size=400)})
    liking = np.where(X[["is_young"]] == "yes", [1, -1, 2, 0], [0, 2, -1, 1])
    return X, from_scores(pd.DataFrame(rng.gumbel(liking), columns=ITEMS))


@pytest.mark.parametrize("kind", MODELS)
def test_every_answer_follows_from_the_log_worths(survey, kind):
    X, ranks = survey
    model = kind().fit(X=X, y=ranks)
    is_tree = kind is PlackettLuceTree
    worths = model.log_worth_[model.apply(X)] if is_tree else model.predict_log_worth(X)
    order = np.argsort(-worths, axis=1)
    assert_array_equal(model.predict(X), order.argsort(axis=1) + 1)
    assert_array_equal(model.predict_top(X, 2), np.array(ITEMS)[order[:, :2]])
    assert_allclose(model.predict_first(X), softmax(worths, axis=1))
    i, j = np.nonzero(~np.eye(4, dtype=bool))
    assert_allclose(model.predict_pairwise(X)[:, i, j], expit(worths[:, i] - worths[:, j]))


@pytest.mark.parametrize("kind", MODELS)
def test_they_are_cross_validated_and_inspected(survey, kind):
    X, ranks = survey
    result = cross_validate(kind(), X, ranks)
    assert result.score > result.baseline + 0.3
    model = kind().fit(X[:200], ranks[:200])
    importance = inspection.feature_importance(model, X[200:], ranks[200:])
    assert importance.query("lower > 0.05").index.tolist() == ["is_young"]
    why = inspection.explain(model, X, {"is_young": "yes", "luck": 0}, "web", "radio")
    assert why.probability > 0.9 and why.parts["part"].idxmax() == "is_young"


def test_it_scores_new_items(rng):
    def market(names):
        prices = pd.DataFrame({"price": rng.permutation(len(names))}, index=names)
        scores = rng.gumbel(-4.0 * prices["price"], size=(200, len(names)))
        return prices, from_scores(pd.DataFrame(scores, columns=names))

    old_prices, old_ranks = market(list("abcd"))
    model = PlackettLuceRegression(fit_intercept=False).fit(None, old_ranks, None, old_prices)
    prices, ranks = market(list("vwxyz"))
    assert model.score(None, ranks.iloc[:, ::-1], item_features=prices) > 0.95
    assert model.predict_top(None, 1, prices).item() == prices["price"].idxmin()


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_entry_features_keep_their_names_and_match_the_array(rng):
    price = rng.normal(size=(150, 4))
    ranks = from_scores(rng.gumbel(-1.5 * price))
    long = pd.DataFrame({"id": np.repeat(range(150), 4), "item": ITEMS * 150})
    long = long.assign(rank=ranks.ravel(), price=price.ravel())
    data = read_rankings(long.sample(frac=1, random_state=0))
    table = PlackettLuceRegression().fit(data).summary()
    by_array = PlackettLuceRegression().fit(None, ranks, item_features=price[..., None])
    assert table.loc[("price", "(all)"), "effect"] == pytest.approx(by_array.item_coef_[0])
    assert cross_validate(PlackettLuceRegression(), data).score > 0.4


def test_an_unseen_level_gets_the_mean_effect_whichever_level_is_first(survey):
    X, ranks = survey
    model = PlackettLuceRegression().fit(X[["is_young"]], ranks)
    with pytest.warns(DataWarning, match="'maybe', not seen"):
        no, yes, new = model.predict_log_worth(pd.DataFrame({"is_young": ["no", "yes", "maybe"]}))
    assert_allclose(new, (no + yes) / 2)


def test_a_column_named_as_groups_or_weights_is_no_feature(survey, monkeypatch):
    X, ranks = survey
    extra = X.assign(site=list("vwxyz") * 80, size=1.5)
    data, seen = read_rankings(pd.concat([ranks, extra], axis=1), "tv..paper"), set()
    fit = PlackettLuceTree.fit

    def spy(self, X, y=None, sample_weight=None, groups=None, time=None):
        seen.update(X.columns)
        return fit(self, X, y, sample_weight, groups, time)

    monkeypatch.setattr(PlackettLuceTree, "fit", spy)
    cross_validate(PlackettLuceTree(), data, groups="site", sample_weight="size", n_jobs=1)
    assert seen == {"is_young", "luck"}
