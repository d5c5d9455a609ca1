import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare
from twins import all_ranks, completions, random_ranks

from permlearn import consensus, metrics
from permlearn.exceptions import ApproximationWarning, NotOptimalWarning
from permlearn.models import Mallows, Mixture
from permlearn.models._mallows import spearman, ulam
from permlearn.models._mallows.model import DISTANCES

CENTER = np.array([3, 1, 5, 2, 4])
every_distance = pytest.mark.parametrize("name", DISTANCES)


def measure(name, x, y):
    return getattr(metrics, f"{name}_distance")(x, y)


@every_distance
def test_the_model_is_its_formula_and_its_samples_follow_it(name):
    every, dispersion = all_ranks(5), 0.15 if name == "spearman" else 0.45
    distances = measure(name, every, CENTER)
    chances = softmax(-dispersion * distances)
    model = Mallows(name, weight_kind="count").fit(every, sample_weight=200 * chances)
    assert_array_equal(model.center_, CENTER)
    assert (model.dispersion_, model.exact_) == (pytest.approx(dispersion), True)
    variance = chances @ distances**2 - (chances @ distances) ** 2
    assert model.standard_error_ == pytest.approx((200 * variance) ** -0.5, rel=1e-5)
    assert_allclose(np.exp(model.score_samples(every)), chances)
    counts = (model.sample(40_000, random_state=0)[:, None] == every).all(axis=2).sum(axis=0)
    assert chisquare(counts, 40_000 * chances).pvalue > 0.001


@every_distance
@pytest.mark.parametrize("n_items", [1, 2, 3, 7])
def test_the_normaliser_is_the_sum_over_all_rankings(name, n_items):
    distances = measure(name, all_ranks(n_items), np.arange(n_items))
    for dispersion in (0, 0.3, 4, 30):
        twin = logsumexp(-dispersion * distances), softmax(-dispersion * distances) @ distances
        assert_allclose(DISTANCES[name].normaliser(dispersion, n_items), twin, atol=1e-12)


@every_distance
def test_the_centre_is_the_best_of_all_rankings(rng, name):
    ranks, weights = random_ranks(rng, 8, 6), rng.random(8) + 1
    least = min(weights @ measure(name, ranks, center) for center in all_ranks(6))
    model = Mallows(name).fit(ranks, sample_weight=weights)
    assert weights @ measure(name, ranks, model.center_) == pytest.approx(least)


def test_the_footrule_centre_is_the_consensus(rng):
    ranks = random_ranks(rng, 6, 9)
    assert_array_equal(Mallows("footrule").fit(ranks).center_, consensus(ranks, "footrule").ranks)


@pytest.mark.parametrize(("name", "dispersion"), [("cayley", 2), ("ulam", 2.5)])
def test_a_searched_centre_comes_back_and_says_it_is_unproved(rng, name, dispersion):
    center = rng.permutation(14) + 1
    ranks = DISTANCES[name].sample(dispersion, (60, 14), rng)[:, center - 1]
    with pytest.warns(NotOptimalWarning, match="local search"):
        model = Mallows(name).fit(ranks)
    assert_array_equal(model.center_, center)
    assert not model.exact_ and abs(model.dispersion_ - dispersion) < 3 * model.standard_error_
    assert Mallows(name).fit(ranks[:3], sample_weight=[1, 3, 2]).exact_


def test_the_estimated_spearman_model_is_close_to_the_exact_one(rng):
    costs = np.arange(15.0) ** 2
    for dispersion in (0.002, 0.03, 0.4, 3):
        totals, mean = spearman._sum_subsets(np.exp(-dispersion * costs))
        log_z, estimate = DISTANCES["spearman"].normaliser(dispersion, 15)
        assert log_z == pytest.approx(np.log(totals[-1]), abs=0.05)
        assert estimate == pytest.approx(mean, rel=0.02)
        ranks = DISTANCES["spearman"].sample(dispersion, (1000, 15), rng)
        distances = metrics.spearman_distance(ranks, np.arange(15))
        assert abs(distances.mean() - mean) < 4 * distances.std() / 1000**0.5
    with pytest.warns(ApproximationWarning, match="Past 14 items"):
        assert not Mallows("spearman").fit(ranks).exact_


def test_the_estimated_ulam_model_is_close_to_the_exact_one(rng):
    exact, estimate = (make(30).by_distance(30) for make in (ulam.all_shapes, ulam.random_shapes))
    assert logsumexp(exact) == pytest.approx(np.log(np.arange(1, 31)).sum())
    assert_allclose(estimate[:23], exact[:23], atol=0.03)
    distances = metrics.ulam_distance(DISTANCES["ulam"].sample(2, (500, 60), rng), np.arange(60))
    mean = DISTANCES["ulam"].normaliser(2, 60)[1]
    assert abs(distances.mean() - mean) < 4 * distances.std() / 500**0.5


def test_the_standard_error_on_ties_is_the_curvature_of_the_likelihood(rng):
    ranks = np.minimum(DISTANCES["kendall"].sample(0.6, (30, 5), rng), 3)
    model = Mallows().fit(ranks)
    at = model.dispersion_ + np.array([-1e-3, 0, 1e-3])

    def log_total(rows):
        return logsumexp(-at[:, None] * metrics.kendall_distance(rows, model.center_), axis=1)

    likelihood = sum(log_total(completions(row)) - log_total(all_ranks(5)) for row in ranks)
    assert model.standard_error_ == pytest.approx(1e-3 / np.sqrt(-np.diff(likelihood, 2)[0]), 1e-4)
    with pytest.warns(ApproximationWarning, match="no finite estimate"):
        assert np.isnan(Mallows("ulam").fit([[2, 3, 1]]).standard_error_)


@pytest.mark.parametrize("name", ["footrule", "spearman", "cayley", "ulam"])
def test_a_mixture_finds_two_centres(rng, name):
    centers = np.array([CENTER, (CENTER + 1) % 5 + 1])
    noise = DISTANCES[name].sample(0.5 if name in ("footrule", "spearman") else 2, (400, 5), rng)
    ranks = np.vstack([noise[:280, centers[0] - 1], noise[280:, centers[1] - 1]])
    mixture = Mixture(Mallows(name), n_init=2, tol=1e-4, random_state=0).fit(ranks)
    assert_array_equal([part.center_ for part in mixture.components_], centers)
    assert mixture.weights_[0] == pytest.approx(0.7, abs=0.06)


def test_the_published_cayley_fit(data_dir):
    model = Mallows("cayley").fit(pd.read_csv(data_dir / "models/permallows_data3.csv"))
    assert_array_equal(model.center_, np.arange(1, 7))
    assert (model.dispersion_, model.exact_) == (pytest.approx(0.8364089, abs=1e-4), True)
