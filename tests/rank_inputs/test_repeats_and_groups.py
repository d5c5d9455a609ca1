import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from twins import all_ranks, random_ranks

from permlearn import load_model, save_model
from permlearn import rank_inputs as learners

FAMILIES = ["Ranking", "WeightedKendall", "Suquan"]
REGRESSORS = [getattr(learners, f"{family}Regressor") for family in FAMILIES]
CLASSIFIERS = [getattr(learners, f"{family}Classifier") for family in FAMILIES]


def own_effects(rng, n_rows):
    """Each ranking of four items has a mean of its own, which explains 80% of the variance."""
    effects, which = rng.normal(size=24), rng.integers(24, size=n_rows)
    means = 2 * (effects[which] - effects.mean()) / effects.std()
    return all_ranks(4)[which], means + rng.normal(size=n_rows)


def jittered_noise(rng, n_items=10):
    groups = np.arange(100).repeat(3)
    scores = rng.normal(size=(100, n_items))[groups] + rng.normal(size=(300, n_items)) / 10
    return scores.argsort().argsort() + 1, rng.normal(size=100)[groups], groups


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_repeats_count(rng, regressor, tmp_path):
    ranks, y = own_effects(rng, 10_000)
    model = regressor().fit(ranks[:5000], y[:5000])
    assert model.score(ranks[5000:], y[5000:]) > 0.77
    save_model(model, tmp_path / "seen.model")
    assert_array_equal(load_model(tmp_path / "seen.model").predict(ranks), model.predict(ranks))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_repeats_give_calibrated_probabilities(rng, classifier, n_classes):
    truth, which = rng.dirichlet(np.full(n_classes, 0.5), 6), rng.integers(6, size=6000)
    y = (rng.random((6000, 1)) > truth[which].cumsum(axis=1)).sum(axis=1)
    model = classifier().fit(all_ranks(3)[which], y)
    assert_allclose(model.predict_proba(all_ranks(3)), truth, atol=0.05)


@pytest.mark.parametrize("regressor", REGRESSORS)
@pytest.mark.parametrize("grouped", [False, True])
def test_whole_weights_are_repeated_rows(rng, regressor, grouped):
    (ranks, y), counts = own_effects(rng, 60), rng.integers(0, 4, 60)
    rows, groups = rng.permutation(np.arange(60).repeat(counts)), np.arange(60) % 7
    weighted = regressor().fit(ranks, y, counts, groups if grouped else None)
    repeated = regressor().fit(ranks[rows], y[rows], None, groups[rows] if grouped else None)
    assert_allclose(weighted.predict(all_ranks(4)), repeated.predict(all_ranks(4)), atol=1e-5)


def test_copies_of_noise_say_nothing_of_new_rankings(rng):
    ranks, noise, new = random_ranks(rng, 80, 9), rng.normal(size=80), random_ranks(rng, 50, 9)
    once = learners.RankingRegressor().fit(ranks, noise)
    copied = learners.RankingRegressor().fit(ranks.repeat(5, axis=0), noise.repeat(5))
    assert_allclose(copied.predict(new), once.predict(new))


def test_neither_a_stray_copy_nor_survey_weights_are_memorised(rng):
    ranks, noise = random_ranks(rng, 200, 9), rng.normal(size=200)
    for weights in (1 + (np.arange(200) == 0), rng.uniform(500, 900, 200)):
        assert learners.RankingRegressor().fit(ranks, noise, weights).seen_ is None


@pytest.mark.parametrize(
    "model",
    [*(regressor() for regressor in REGRESSORS), learners.RankingRegressor(max_support=200)],
    ids=repr,
)
def test_groups_keep_related_rows_from_fooling_the_tuning(rng, model):
    n_items = 60 if isinstance(model, learners.SuquanRegressor) else 10  # Enough to overfit.
    (ranks, y, groups), new = jittered_noise(rng, n_items), random_ranks(rng, 300, n_items)
    fooled = model.fit(ranks, y).predict(new).std()
    assert model.fit(ranks, y, groups=groups).predict(new).std() < min(0.3, 0.6 * fooled)


def test_groups_are_routed_beside_a_splitter(rng):
    (ranks, y, groups), new = jittered_noise(rng), random_ranks(rng, 300, 10)
    direct = learners.RankingClassifier().fit(ranks, y > 0, groups=groups).predict_proba(new)
    assert direct.max(axis=1).mean() < 0.66
    pipeline = make_pipeline(learners.RankingClassifier())
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2)).fit(ranks, y > 0, groups=groups)
    assert_array_equal(search.predict_proba(new), direct)


@pytest.mark.parametrize("max_support", [2000, 10])
def test_two_large_groups_that_share_their_rankings(rng, max_support):
    ranks = random_ranks(rng, 2400, 4)
    model = learners.RankingRegressor(max_support=max_support)
    model.fit(ranks, ranks[:, 0], groups=np.where(np.arange(2400) < 2000, "north", "south"))
    assert model.score(ranks, ranks[:, 0]) > 0.99
