"""Raw scores in, class weights, and data from another platform."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import recall_score
from twins import all_ranks, profiles

from permlearn import from_scores, load_model, read_rankings, save_model
from permlearn import rank_inputs as learners
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError

MODELS = [
    learners.RankingClassifier(input="scores", class_weight="balanced"),
    learners.RankingRegressor(input="scores"),
    learners.SuquanClassifier(input="scores", alpha=0.1),
    learners.WeightedKendallClassifier("curve", input="scores"),
    learners.WeightedKendallRegressor("spectral", input="scores", alpha=1),
    learners.PairSignatureClassifier(3, input="scores"),
]


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_scores_are_ranked_within_each_row(rng, model, tmp_path):
    X, y = profiles(rng, 60, 30)
    ranked = clone(model).set_params(input="ranks").fit(from_scores(X), y)
    save_model(clone(model).fit(X, y), tmp_path / "model")
    rescaled = np.exp(X * rng.uniform(0.5, 2, (60, 1))).iloc[:, ::-1]
    loaded = load_model(tmp_path / "model")
    assert_array_equal(answer(loaded, rescaled), answer(ranked, from_scores(X)))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_another_platform_gets_the_answers_of_a_refit(rng, model, tmp_path):
    X, y = profiles(rng, 80, 30)
    train, test, groups = X[:60], X[60:], np.arange(60) // 2
    save_model(clone(model).fit(train, y[:60], groups=groups), tmp_path / "model")
    fitted = load_model(tmp_path / "model")
    before = answer(fitted, test)
    with pytest.warns(DataWarning, match="30 of the model's 30 items matched; 2 other"):
        assert_array_equal(answer(fitted, test.assign(new=9.0, site="Leiden")), before)

    shared = X.columns[::3]
    refitted = answer(clone(model).fit(train[shared], y[:60], groups=groups), test[shared])
    for other in (test[shared[::-1]], test[shared].reindex(columns=X.columns)):
        with pytest.warns(DataWarning, match="10 of the model's 30 items matched, so it was refit"):
            assert_allclose(answer(fitted, other), refitted, atol=1e-8)
    assert_allclose(answer(fitted.restrict(shared), test[shared]), refitted, atol=1e-8)
    assert_array_equal(answer(fitted, test), before)
    for few in (test.iloc[:, :2], test.add_prefix("probe ")):
        with pytest.raises(InputError, match=r"Only [02] of the model's 30 items matched"):
            fitted.predict(few)


def test_positions_are_not_read_backwards(rng):
    X, y = profiles(rng, 40, 30)
    model = learners.RankingClassifier(input="scores").fit(X, y)
    with pytest.raises(InputError, match="read backwards"):
        model.predict(from_scores(X))
    with pytest.warns(DataWarning, match="look like positions"):
        assert_array_equal(model.predict_proba(X.rank(axis=1)), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_data_that_were_read_carry_their_direction(rng):
    X, y = profiles(rng, 40, 30)
    options = {"layout": "scores", "ranking": list(X)}
    data = read_rankings(X.assign(label=y), **options)
    model = learners.SuquanClassifier(input="scores", alpha=0.1)
    assert_allclose(model.fit(data, "label").predict_proba(X), model.fit(X, y).predict_proba(data))
    with pytest.raises(InputError, match="highest value first"):
        model.fit(read_rankings(X, higher_is_better=False, **options), y)


def test_a_model_of_ranks_keeps_no_rows_and_stays_strict(rng):
    X, y = profiles(rng, 40, 30)
    model = learners.SuquanClassifier(alpha=0.1).fit(from_scores(X), y)
    with pytest.raises(InputError, match="items do not match"):
        model.predict(from_scores(X.assign(new=1.0)))
    with pytest.raises(InputError, match="input='scores'"):
        model.restrict(X.columns[:9])


@pytest.mark.parametrize("name", [name for name in learners.__all__ if "Classifier" in name])
def test_balanced_classes_find_the_rare_one(rng, name):
    X, y = profiles(rng, 900, 12, shift=0.4, share=0.1)
    recalls = []
    for class_weight in (None, "balanced", {1: 9}):
        model = getattr(learners, name)(input="scores", class_weight=class_weight)
        recalls.append(recall_score(y[300:], model.fit(X[:300], y[:300]).predict(X[300:])))
    assert recalls[0] + 0.25 < min(recalls[1:])
    with pytest.raises(InputError, match="names 'rare', but the classes are 0, 1"):
        model.set_params(class_weight={"rare": 2}).fit(X, y)


def test_class_weights_tilt_repeats_and_are_not_taken_for_them(rng):
    truth, which = rng.uniform(0.05, 0.5, 6), rng.integers(6, size=6000)
    model = learners.RankingClassifier(class_weight={True: 4})
    model.fit(all_ranks(3)[which], rng.random(6000) < truth[which])
    assert_allclose(model.predict_proba(all_ranks(3))[:, 1], 4 * truth / (1 + 3 * truth), atol=0.05)
    noise = from_scores(pd.DataFrame(rng.random((100, 12))))
    assert model.fit(noise, rng.random(100) < 0.3).seen_ is None


def test_two_platforms_in_one_table_each_get_their_own_refit(rng):
    X, y = profiles(rng, 100, 40)
    model = learners.RankingClassifier(input="scores").fit(X[:60], y[:60])
    shared = X.columns[::4]
    with pytest.warns(DataWarning, match=r"10 of the model's 40 items matched in 20 row"):
        mixed = model.predict_proba(pd.concat([X[60:80], X[80:][shared]]))
    assert_allclose(mixed[:20], model.predict_proba(X[60:80]))
    assert_allclose(mixed[20:], model.restrict(shared).predict_proba(X[80:][shared]))
    with pytest.raises(InputError, match="Only 3 of the model's 40 items matched in row 20"):
        model.predict(pd.concat([X[60:80], X.iloc[80:, :3]]))
    with pytest.warns((DataWarning, ApproximationWarning)) as notes:
        model.predict(X[60:].mask(rng.random((40, 40)) < 0.5))
    assert "30 rows" in str(notes.pop(ApproximationWarning).message)
