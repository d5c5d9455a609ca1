import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kendalltau
from shop import linear_choices, log_loss, searches, visits
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from permlearn import ItemRanker, LabelRanker, read_rankings
from permlearn.exceptions import DataWarning
from permlearn.label_ranking.items import ranker as ranker_module
from permlearn.label_ranking.items.products import Product
from permlearn.metrics import kendall_tau_scorer, log_loss_scorer, ndcg_scorer
from permlearn.model_selection import cross_validate


def quick(**options):
    return ItemRanker(**{"effort": "low", "random_state": 0} | options)


@pytest.fixture(scope="module")
def shop():
    X, truth = visits(np.random.default_rng(0), 1600, n_persons=100)
    train = (X["id"] < 1200) & (X["person"] != "u7")
    ranker = quick(item_column="item", person_column="person").fit(X[train], truth["chosen"][train])
    return ranker, X[X["id"] >= 1200], truth[X["id"] >= 1200]


def test_the_three_answers_agree_whatever_the_order_of_the_lines(shop, rng):
    ranker, X, _ = shop
    utilities = pd.Series(ranker.predict_utility(X), X.index)
    worths = np.exp(utilities)
    assert_allclose(ranker.predict_first(X), worths / worths.groupby(X["id"]).transform("sum"))
    assert_array_equal(ranker.predict(X), utilities.groupby(X["id"]).rank(ascending=False))
    shuffled = X.sample(frac=1, random_state=0).iloc[:, ::-1].assign(other=1)
    assert_allclose(ranker.predict_utility(shuffled), utilities[shuffled.index], atol=1e-9)
    alone = X[X["id"] == 1300]
    assert_allclose(ranker.predict_utility(alone), utilities[alone.index], atol=1e-9)
    assert_allclose(ranker.predict_utility(pl.DataFrame(X.to_dict("list"))), utilities)
    assert ranker.predict_first(X[:1]) == 1


def test_a_known_person_gets_their_tastes_and_a_stranger_the_populations(shop):
    ranker, X, truth = shop
    as_strangers = log_loss(ranker, X.assign(person="new"), truth["chosen"])
    assert log_loss(ranker, X, truth["chosen"]) < as_strangers - 0.15
    unseen = X[X["person"] == "u7"]
    assert_array_equal(
        ranker.predict_first(unseen), ranker.predict_first(unseen.assign(person=None))
    )


def test_the_chances_are_calibrated(shop):
    ranker, X, truth = shop
    for table in (X, X.assign(person="new")):
        chances = ranker.predict_first(table)
        gaps = (truth["chosen"] - chances).groupby(pd.qcut(chances, 4), observed=True).mean()
        assert gaps.abs().max() < 0.05


def test_persons_without_tastes_are_not_asked_for(rng):
    X, chosen, _ = linear_choices(rng, 600)
    ranker = quick(person_column="who").fit(X.assign(who=X["id"] % 60), chosen)
    assert ranker.personal_weights_ == {}
    assert len(ranker.predict(X)) == len(X)


def test_habits_for_items_that_no_feature_tells_apart(rng):
    items = np.concatenate([rng.choice(20, 6, replace=False) for _ in range(2000)])
    X = pd.DataFrame({"id": np.arange(len(items)) // 6, "item": items})
    X["who"] = X["id"] % 40
    drawn = rng.gumbel(rng.normal(0, 2, (40, 20))[X["who"], items]).reshape(-1, 6)
    chosen = (drawn == drawn.max(axis=1, keepdims=True)).ravel()
    ranker = quick(item_column="item", person_column="who").fit(X[:9000], chosen[:9000])
    assert ranker.personal_weights_["habits"] > 0.3
    assert log_loss(ranker, X[9000:], chosen[9000:]) < 1.35


def test_new_items_are_ranked_by_their_features_and_by_who_asks(rng):
    X, truth = visits(rng, 1500)
    is_new = X["item"].str[1:].astype(int) >= 45
    ranker = quick(item_column="item", higher_is_better=False).fit(
        X[~is_new], truth["rank"][~is_new]
    )
    best = ranker.score(X[is_new], -truth["utility"][is_new])
    plain = quick(item_column="item", higher_is_better=False, regressor="linear")
    plain.fit(X[~is_new], truth["rank"][~is_new])
    assert best > 0.8 and best > plain.score(X[is_new], -truth["utility"][is_new]) + 0.1


@pytest.mark.parametrize("n_features, least", [(12, 0.8), (75, 0.5)])
def test_features_do_not_learn_the_items_by_heart(rng, n_features, least):
    """The features, or their products, are about as many as the 80 items."""
    z = rng.normal(size=(1080, n_features))
    explained = z @ rng.normal(size=n_features) / n_features**0.5
    items = np.concatenate([rng.choice(80, 8, replace=False) for _ in range(500)])
    X = pd.DataFrame(z[items]).add_prefix("z").assign(id=np.arange(4000) // 8, item=items)
    grades = rng.gumbel(rng.normal(explained, 0.7)[items])
    ranker = quick(item_column="item").fit(X, grades)
    new = pd.DataFrame(z[80:]).add_prefix("z").assign(id=0, item=np.arange(80, 1080))
    assert np.corrcoef(ranker.predict_utility(new), explained[80:])[0, 1] > least


def test_trees_find_what_no_product_of_features_can(rng):
    X = linear_choices(rng, 1500)[0]
    drawn = rng.gumbel(3.0 * (np.sin(3 * X["x0"]) > 0)).reshape(-1, 4)
    chosen = (drawn == drawn.max(axis=1, keepdims=True)).ravel()
    losses = {
        name: log_loss(quick(regressor=name).fit(X[:4000], chosen[:4000]), X[4000:], chosen[4000:])
        for name in ("auto", "boosting", "linear")
    }
    assert max(losses["auto"], losses["boosting"]) < 1.1 < 1.3 < losses["linear"]


def test_words_count_by_themselves_and_by_matching_the_query(rng):
    X, chosen = searches(rng, 700)
    ranker = quick().fit(X[:2000], chosen[:2000])
    without_query = quick().fit(X[:2000].drop(columns="query"), chosen[:2000])
    losses = [log_loss(model, X[2000:], chosen[2000:]) for model in (ranker, without_query)]
    assert losses[0] + 0.2 < losses[1] < np.log(4) - 0.1
    results = pd.DataFrame({"title": ["free one two", "yak one two", "spam one two", "one two a"]})
    positions = ranker.predict(results.assign(id=0, query="yak"))
    assert positions.tolist() == [2, 1, 4, 3]


def test_the_fit_ignores_the_order_of_the_lines_and_the_threads(rng):
    X, truth = visits(rng, 150)
    grades = np.ceil(truth["rank"] / 2)
    order = rng.permutation(len(X))
    one = ItemRanker(item_column="item", random_state=0, n_jobs=1).fit(X, -grades)
    two = ItemRanker(item_column="item", random_state=0, n_jobs=2).fit(
        X.iloc[order], -grades.iloc[order]
    )
    assert_array_equal(one.predict_utility(X), two.predict_utility(X))


def test_a_count_is_a_repeat_and_a_zero_drops_its_set(rng):
    X, chosen, _ = linear_choices(rng, 120)
    counts = rng.integers(3, size=120)[X["id"]]
    copies = X.assign(y=chosen).loc[X.index.repeat(counts)]
    copies["copy"] = copies.groupby(level=0).cumcount()
    repeated = quick(id_column=["id", "copy"]).fit(copies, "y")
    weighted = quick().fit(X, chosen, counts)
    assert_allclose(repeated.predict_first(X.assign(copy=0)), weighted.predict_first(X))


def test_one_offer_with_many_voters_gives_their_shares():
    X = pd.DataFrame({"id": np.arange(9) // 3, "item": list("abc") * 3})
    ranker = ItemRanker(item_column="item", random_state=0)
    ranker.fit(X, np.eye(3).ravel(), np.repeat([600, 300, 100], 3))
    assert_allclose(ranker.predict_first(X[:3]), [0.6, 0.3, 0.1], atol=0.02)


def test_blanks_are_last_beside_positions_and_unknown_beside_grades(rng):
    X, truth = visits(rng, 150)
    X = X.drop(columns="item")
    top = truth["rank"].where(truth["rank"] <= 2)
    as_list = quick(higher_is_better=False, regressor="linear").fit(X, top)
    as_ties = quick(higher_is_better=False, regressor="linear").fit(X, top.fillna(9))
    assert_allclose(as_list.predict_first(X), as_ties.predict_first(X))
    graded = quick(regressor="linear").fit(X, (3 - top).rename("grade"))
    judged = quick(regressor="linear").fit(X[top.notna()], (3 - top).dropna().rename("grade"))
    assert_allclose(graded.predict_first(X), judged.predict_first(X))


@pytest.mark.parametrize("n_sets", [1, 2, 7])
def test_very_few_sets_with_missing_values(rng, n_sets):
    X, truth = visits(rng, n_sets)
    X.loc[0, ["price", "colour"]] = None
    ranker = ItemRanker(item_column="item").fit(X.assign(person=1), truth["chosen"])
    assert np.isfinite(ranker.predict_utility(X.assign(person=1))).all()


def test_equal_lines_do_not_give_away_their_order():
    X = pd.DataFrame({"id": np.arange(4000) // 4, "x": 1.0})
    chosen = np.arange(4000) % 4 == 0
    assert abs(quick().fit(X, chosen).score(X, chosen)) < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("slopes", [(1.0, -0.7, 0.4, 0, 0), (0,) * 5], ids=["linear", "noise"])
def test_few_choices_cost_little_beside_the_right_model(rng, slopes):
    X, _, chances = linear_choices(rng, 3000, slopes)
    excess = []
    for seed in range(6):
        ranker = ItemRanker(random_state=seed).fit(*linear_choices(rng, 200, slopes)[:2])
        excess.append(chances @ np.log(chances / ranker.predict_first(X)) / 3000)
    # The plain logit's own five coefficients cost 5 / 400.
    assert np.mean(excess) < 0.01 + 5 / 400 * any(slopes)


def test_a_product_is_its_written_out_columns(rng):
    left, right = rng.normal(size=(7, 3)), rng.normal(size=(7, 2))
    columns = np.array([np.kron(a, b) for a, b in zip(left, right, strict=True)])
    point, by_line = rng.normal(size=6), rng.normal(size=7)
    assert_allclose(Product(left, right).utilities(point), columns @ point)
    assert_allclose(Product(left, right).gradient(by_line), by_line @ columns)


def test_the_scorers_are_means_over_the_ids(shop):
    ranker, X, truth = shop
    grades = truth["rank"].groupby(X["id"]).transform("max") - truth["rank"]
    weights = 1.0 + X["id"] % 3
    lines = X.assign(grade=grades.rename("grade"), utility=ranker.predict_utility(X), w=weights)
    sets = [own for _, own in lines.groupby("id")]
    by_set = [own["w"].iloc[0] for own in sets]
    taus = [kendalltau(own["grade"], own["utility"])[0] for own in sets]
    gains = [ndcg_score([own["grade"]], [own["utility"]]) for own in sets]
    y = grades.to_numpy()
    assert kendall_tau_scorer(ranker, X, y, weights) == pytest.approx(
        np.average(taus, weights=by_set)
    )
    assert ranker.score(X, y) == pytest.approx(np.mean(taus))
    assert ndcg_scorer(ranker, X, y) == pytest.approx(np.mean(gains))
    assert log_loss_scorer(ranker, X, y) == pytest.approx(-log_loss(ranker, X, truth["chosen"]))


def test_the_log_loss_of_a_label_ranker_is_among_a_rows_own_items(rng):
    X = rng.normal(size=(60, 2))
    ranker = LabelRanker(regressor="linear").fit(X, rng.random((60, 3)).argsort() + 1)
    whole = ranker.predict_first(X[:1])[0, 1]
    part = ranker.predict_first(X[1:2], among=[True, False, True])[0, 2]
    found = log_loss_scorer(ranker, X[:3], [[2, 1, 3], [2, None, 1], [1, 1, 1]])
    assert found == pytest.approx(np.log(whole * part) / 2)


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_pipeline_in_a_search(rng, is_routed):
    X, chosen, _ = linear_choices(rng, 90)
    scale = make_column_transformer(
        (StandardScaler(), ["x0"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scale.set_output(transform="pandas"), quick())
    scoring = {"loss": log_loss_scorer, "ndcg": ndcg_scorer}
    grid = {"itemranker__higher_is_better": [True], "itemranker__regressor": ["linear", "auto"]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit="loss", cv=GroupKFold(3))
    with config_context(enable_metadata_routing=is_routed):
        search.fit(X, chosen, groups=X["id"])
    assert -1.25 < search.best_score_ < -0.7
    assert kendall_tau_scorer(search, X, chosen) == search.best_estimator_.score(X, chosen) > 0.3


def test_an_array_names_its_id_by_number(rng):
    X, chosen, _ = linear_choices(rng, 50)
    from_array = quick(id_column=5).fit(X.to_numpy(), chosen)
    assert_allclose(from_array.predict_first(X.to_numpy()), quick().fit(X, chosen).predict_first(X))


def test_the_readers_data_bring_their_columns(rng):
    X, truth = visits(rng, 200)
    X = X.rename(columns={"id": "visit_id", "item": "product"})
    with pytest.warns(DataWarning):
        data = read_rankings(X.assign(rank=truth["rank"]))
    from_data = quick(regressor="linear").fit(data)
    from_table = ItemRanker("visit_id", "product", None, False, 0, regressor="linear", effort="low")
    from_table.fit(X, truth["rank"])
    assert_allclose(from_data.predict_first(X), from_table.predict_first(X), atol=0.03)
    assert_allclose(from_data.predict_first(data), from_data.predict_first(X))
    assert from_data.score(data) == pytest.approx(from_table.score(X, truth["rank"]), abs=0.02)


def test_cross_validation_holds_out_persons_unless_told_not_to(rng):
    X, truth = visits(rng, 600, n_persons=30)
    ranker = quick(item_column="item", person_column="person", regressor="linear")
    strangers = cross_validate(ranker, X, truth["chosen"], cv=2, random_state=0)
    known = cross_validate(ranker, X, truth["chosen"], cv=2, groups=False, random_state=0)
    assert strangers.log_loss == pytest.approx(strangers.baseline_log_loss, abs=0.02)
    assert known.log_loss < known.baseline_log_loss - 0.1 and known.score > known.baseline
    with pytest.raises(ValueError, match="splits the lines of id 0"):
        cross_validate(ranker, X, truth["chosen"], cv=[([0], [1])])


def test_a_long_fit_reports_its_steps(rng, monkeypatch, caplog, capsys):
    X, chosen, _ = linear_choices(rng, 30)
    with caplog.at_level(logging.INFO, "permlearn"):
        monkeypatch.setattr(ranker_module, "_QUIET_SECONDS", 0)
        quick().fit(X, chosen)
    assert "boosted logit, learner 2 of 2" in caplog.text
    quick(verbose=True).fit(X, chosen)
    assert "logit, learner 1 of 2" in capsys.readouterr().err


TABLE = pd.DataFrame({"id": list("ppqq"), "item": list("abab"), "who": [1, 1, 2, 2], "x": range(4)})


@pytest.mark.parametrize(
    ("table", "y", "options", "message"),
    [
        (TABLE.assign(item=list("abbb")), [1, 0, 0, 1], {}, "'b' is listed twice under id 'q'"),
        (TABLE.assign(id=["p", "p", None, "q"]), [1, 0, 0, 1], {}, "'id' has no value in row 2"),
        (TABLE.assign(item=["a", "", "a", "b"]), [1, 0, 0, 1], {}, "'item' has no value in row 1"),
        (TABLE.drop(columns="id"), [1, 0, 0, 1], {}, "no id column 'id'.*id_column="),
        (TABLE.assign(who=range(4)), [1, 0, 0, 1], {}, "'who' differs between the lines of id 'p'"),
        (TABLE, [1, 0, 0, 1], {"sample_weight": [1, 1, 1, 2]}, "sample_weight differs.* id 'q'"),
        (TABLE, [1, 0, 0], {}, "table has 4 lines"),
        (TABLE, [1, 0, np.inf, 0], {}, "inf in row 2, under id 'q'"),
        (TABLE, [1, 1, 1, 1], {}, "No id has one line ahead"),
        (TABLE, "chosen", {}, "no column 'chosen'"),
    ],
)
def test_bad_input_is_named(table, y, options, message):
    with pytest.raises(ValueError, match=message):
        ItemRanker("id", "item", "who").fit(table, y, **options)


def test_a_column_that_is_absent_at_prediction_is_named(shop):
    ranker, X, _ = shop
    with pytest.raises(ValueError, match="lacks the fitted features 'price'"):
        ranker.predict(X.drop(columns="price"))
    with pytest.raises(ValueError, match="no person column 'person'"):
        ranker.predict(X.drop(columns="person"))


def test_targets_that_would_be_misread(rng):
    X, truth = visits(rng, 30, sizes=(5, 6))
    with pytest.warns(DataWarning, match="'rank' looks like positions"):
        quick().fit(X, truth["rank"])
    with pytest.raises(ValueError, match="If 0 means unranked"):
        quick(higher_is_better=False).fit(X, truth["rank"].where(truth["rank"] < 3, 0))
    leaky = X.assign(chosen=truth["chosen"])
    assert "chosen" not in quick().fit(leaky, leaky["chosen"]).features_
    with pytest.warns(DataWarning, match="'chosen' equals y"):
        assert "chosen" not in quick().fit(leaky, leaky["chosen"].to_numpy()).features_


def test_known_items_keep_a_worth_that_their_features_do_not_explain(rng):
    X = visits(rng, 1200)[0]
    appeal = rng.normal(0, 1.5, 60)[X["item"].str[1:].astype(int)]
    X = X[["id", "item", "price"]]
    drawn = pd.Series(rng.gumbel(appeal - 0.15 * X["price"]))
    chosen = drawn == drawn.groupby(X["id"]).transform("max")
    is_old = X["id"] < 900
    ranker = quick(item_column="item").fit(X[is_old], chosen[is_old])
    renamed = X.assign(item="new " + X["item"])
    known, new = (log_loss(ranker, table[~is_old], chosen[~is_old]) for table in (X, renamed))
    blind = quick().fit(X[is_old].drop(columns="item"), chosen[is_old])
    assert known + 0.25 < new < log_loss(blind, X[~is_old], chosen[~is_old]) + 0.03
