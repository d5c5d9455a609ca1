import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from twins import all_ranks, completions, random_ranks

from permlearn import consensus, from_orders, unranked_last
from permlearn.exceptions import ApproximationWarning
from permlearn.metrics import hamming_distance, kendall_distance
from permlearn.models import Mallows, Mixture, PlackettLuce
from permlearn.models._mallows.kendall import kendall_tables

CENTER = np.array([3, 1, 5, 2, 4])
LOG_WORTH = np.array([0.2, 1.1, -1.4, 0.6, -0.5])


def planted(model, **parameters):
    model._learn_items([np.arange(len(next(iter(parameters.values())))) + 1], directed=False)
    vars(model).update(parameters)
    return model


def mallows(distance="kendall", center=CENTER, dispersion=0.7):
    return planted(Mallows(distance), center_=center, dispersion_=dispersion)


def luce(log_worth=LOG_WORTH):
    return planted(PlackettLuce(), log_worth_=log_worth)


def mixed():
    mixture = planted(Mixture(), item_names_=np.arange(5), weights_=np.array([0.7, 0.3]))
    mixture.components_ = [luce(2 * LOG_WORTH), luce(-2 * LOG_WORTH)]
    return mixture


@pytest.mark.parametrize("make", [mallows, lambda: mallows("hamming"), luce, mixed])
def test_probabilities_sum_to_one_and_samples_follow_them(make):
    model, every = make(), all_ranks(5)
    chances = np.exp(model.score_samples(every))
    assert chances.sum() == pytest.approx(1)
    counts = (model.sample(40_000, random_state=0)[:, None] == every).all(axis=2).sum(axis=0)
    assert chisquare(counts, 40_000 * chances).pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "distance"), [("kendall", kendall_distance), ("hamming", hamming_distance)]
)
def test_mallows_is_its_formula_and_comes_back(name, distance):
    terms = np.exp(-0.7 * distance(all_ranks(5), CENTER))
    assert_allclose(np.exp(mallows(name).score_samples(all_ranks(5))), terms / terms.sum())
    fit = Mallows(name).fit(all_ranks(5), sample_weight=terms)
    assert_array_equal(fit.center_, CENTER)
    assert (fit.dispersion_, fit.exact_) == (pytest.approx(0.7), True)


def test_the_normaliser_works_in_logs():
    assert kendall_tables(np.log([1, 2]), 200)[0][:, -1] == pytest.approx([863.2320, 137.3874])


def test_mallows_is_exact_on_ties_and_top_k_lists(rng):
    ranks, model = random_ranks(rng, 15, 5, "ties"), mallows()
    sums = [np.exp(model.score_samples(completions(row))).sum() for row in ranks]
    assert_allclose(np.exp(model.score_samples(ranks)), sums)
    every = all_ranks(5)
    fit = Mallows().fit(np.minimum(every, 3), sample_weight=np.exp(model.score_samples(every)))
    assert fit.dispersion_ == pytest.approx(0.7)
    assert_array_equal(fit.center_, CENTER)


def test_mallows_with_gaps_says_it_is_approximate(rng):
    model = mallows()
    ranks = np.where(rng.random((20_000, 5)) < 0.4, np.nan, model.sample(20_000, rng))
    pair, triple = [1, np.nan, 2, np.nan, np.nan], np.full((6, 5), np.nan)
    triple[:, :3] = all_ranks(3)
    with pytest.warns(ApproximationWarning, match="approximate"):
        fit = Mallows().fit(ranks)
        chances = np.exp(model.score_samples([pair, *triple]))
    assert_array_equal(fit.center_, CENTER)
    assert (fit.dispersion_, fit.exact_) == (pytest.approx(0.7, abs=0.03), False)
    assert chances[0] == pytest.approx(
        np.exp(model.score_samples(completions(pair))).sum(), rel=1e-4
    )
    assert chances[1:].sum() == pytest.approx(1)


def test_the_mallows_centre_is_the_consensus_and_unanimity_warns(rng):
    ranks = random_ranks(rng, 9, 8)
    assert_array_equal(Mallows().fit(ranks).center_, consensus(ranks).ranks)
    with pytest.warns(ApproximationWarning, match="no finite estimate"):
        assert np.isfinite(Mallows().fit([[2, 3, 1]]).score([[1, 2, 3]]))
    with pytest.raises(ValueError, match="row 0 ties"):
        Mallows("hamming").fit([[1, 1, 2]])


def test_a_large_tie_is_still_exact():
    ranks = np.repeat([[1, 2]], [80, 120], axis=1)
    exact = np.log(np.arange(1, 81) / np.arange(121, 201)).sum()
    assert luce(np.zeros(200)).score_samples(ranks)[0] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize(
    "observe",
    [
        lambda ranks, rng: ranks,
        lambda ranks, rng: unranked_last(np.where(ranks <= 2, ranks, np.nan)),
        lambda ranks, rng: (ranks + 1) // 2,
        lambda ranks, rng: np.where(rng.random(ranks.shape).argsort() < 2, ranks, np.nan),
    ],
    ids=["full", "top-2", "tied", "pairwise"],
)
def test_worths_come_back_within_their_standard_errors(rng, observe):
    fits = [PlackettLuce().fit(observe(luce().sample(400, rng), rng)) for _ in range(60)]
    z = np.array([(fit.log_worth_ - LOG_WORTH) / fit.standard_errors_ for fit in fits])
    assert np.abs(z.mean(axis=0)).max() < 0.5
    assert z.std() == pytest.approx(1, abs=0.15)


def test_weights(rng):
    fit = PlackettLuce().fit([[1, 2], [2, 1]], sample_weight=[0.7, 0.3])
    assert_allclose(np.exp(fit.log_worth_) / np.exp(fit.log_worth_).sum(), [0.7, 0.3])
    ranks, weights = luce().sample(300, rng), rng.integers(0, 4, 300)
    weighted = PlackettLuce().fit(ranks, sample_weight=weights)
    repeated = PlackettLuce().fit(ranks.repeat(weights, 0))
    assert_allclose(weighted.log_worth_, repeated.log_worth_)
    assert_allclose(weighted.standard_errors_, repeated.standard_errors_, rtol=1e-5)
    survey = PlackettLuce(weight_kind="survey").fit(ranks, sample_weight=np.full(300, 50))
    assert_allclose(survey.standard_errors_, PlackettLuce().fit(ranks).standard_errors_, rtol=0.15)


def test_no_finite_estimate():
    chain = from_orders([["A", "B"], ["B", "C"], ["C", "D"]])
    with pytest.warns(ApproximationWarning, match="'A', 'B', 'C', 'D'"):
        fit = PlackettLuce().fit(chain)
    assert fit.converged_ and (np.diff(fit.log_worth_) < 0).all()
    with pytest.raises(ValueError, match="positive alpha"):
        PlackettLuce(alpha=0).fit(chain)
    with pytest.warns(ApproximationWarning, match="not link 'C' with"):
        missing = PlackettLuce().fit(from_orders([["A", "B"], ["B", "A"]], "ABC"))
    assert list(missing.item_names_) == list("ABC")


def test_long_unanimous_lists_stay_finite():
    with pytest.warns(ApproximationWarning, match="weak prior"):
        fit = PlackettLuce().fit([np.arange(1, 301)], sample_weight=[1e4])
    assert fit.converged_ and (np.diff(fit.log_worth_) < 0).all()


def test_columns_are_aligned_and_an_unfinished_fit_says_so():
    frame = from_orders([list("bca"), list("abc"), list("cba"), list("bac")])
    for model in (PlackettLuce(), Mallows(), Mixture(random_state=0)):
        assert model.fit(frame).score(frame[list("cab")]) == model.score(frame)
    with pytest.warns(ApproximationWarning, match="did not converge"):
        assert not PlackettLuce(max_iter=1).fit(frame).converged_


@pytest.mark.parametrize("kind", [PlackettLuce(), Mallows(), Mallows("hamming")], ids=repr)
def test_mixtures_find_the_clusters(rng, kind):
    clusters = mixed().components_
    if isinstance(kind, Mallows):
        clusters = [mallows(kind.distance, center, 1.8) for center in (CENTER, CENTER % 5 + 1)]
    ranks = np.vstack([clusters[0].sample(700, rng), clusters[1].sample(300, rng)])
    fit = Mixture(kind, "auto", n_init=4, random_state=0).fit(ranks)
    assert fit.weights_ == pytest.approx([0.7, 0.3], abs=0.04)
    assert (fit.predict(ranks) == np.repeat([0, 1], [700, 300])).mean() > 0.9
    assert_allclose(fit.predict_proba(ranks).sum(axis=1), 1)
    assert fit.bic(ranks) == pytest.approx(fit.bic_)
    assert fit.bic_ < kind.fit(ranks).bic(ranks)


def test_survey_weights_make_no_clusters_of_noise(rng):
    ranks, weights = random_ranks(rng, 200, 4), rng.uniform(500, 1500, 200)
    model = PlackettLuce(weight_kind="survey")
    (cluster,) = (
        Mixture(model, "auto", random_state=0).fit(ranks, sample_weight=weights).components_
    )
    assert_allclose(
        cluster.standard_errors_,
        model.fit(ranks, sample_weight=weights).standard_errors_,
        rtol=0.15,
    )


def test_the_number_of_clusters_can_be_capped(rng):
    ranks = mixed().sample(300, rng)
    assert len(Mixture(None, "auto", max_components=1).fit(ranks).weights_) == 1


@pytest.mark.parametrize("model", [PlackettLuce(), Mallows(), Mixture(None, 1)], ids=repr)
def test_weights_and_targets_in_a_pipeline(rng, model):
    ranks, (weights, y) = luce().sample(40, rng), rng.integers(1, 5, (2, 40))
    right = model.fit(ranks=ranks, sample_weight=weights).score(ranks=ranks, sample_weight=weights)
    pipeline = make_pipeline(clone(model))
    pipeline.fit(ranks, y, **{f"{pipeline.steps[0][0]}__sample_weight": weights})
    assert pipeline.score(ranks, y, sample_weight=weights) == right
    with config_context(enable_metadata_routing=True):
        pipeline[0].set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        assert pipeline.fit(ranks, sample_weight=weights).score(ranks, None, weights) == right
    assert make_pipeline(clone(model)).fit(ranks, y).score(ranks, y) == model.fit(ranks).score(
        ranks
    )
    assert model.fit(ranks, y=y).score(ranks, y=y) == model.fit(ranks).score(ranks)


@pytest.mark.filterwarnings("ignore:With unranked items")
@pytest.mark.parametrize("tie", [lambda r: (r + 1) // 2, lambda r: np.minimum(r, 3)])
def test_mallows_is_unbiased_with_both_ties_and_gaps(tie):
    every = all_ranks(5)
    chances = np.exp(mallows().score_samples(every)).repeat(32)
    is_ranked = np.tile(np.arange(32)[:, None] >> np.arange(5) & 1, (120, 1))
    gapped = np.where(is_ranked, every.repeat(32, axis=0), np.nan)
    closed_up = np.where(is_ranked, gapped.argsort().argsort() + 1, np.nan)
    for ranks, n_voters, error in [
        (gapped, 1e6, 1e-6),
        (closed_up, 1e6, 1e-6),
        (closed_up, 9, 0.02),
    ]:
        fit = Mallows(weight_kind="count").fit(tie(ranks), sample_weight=n_voters * chances)
        assert fit.dispersion_ == pytest.approx(0.7, abs=error)


@pytest.mark.parametrize(
    ("model", "name"), [(PlackettLuce(), "standard_errors_"), (Mallows(), "dispersion_interval_")]
)
def test_errors_that_wait_are_the_last_fit_s_and_no_pickle_holds_the_rows(rng, model, name):
    few, many = (rng.gumbel([2, 0, 1, 3], size=(n, 4)).argsort().argsort() + 1 for n in (30, 5000))
    wanted = getattr(clone(model).fit(many), name)
    assert not np.allclose(getattr(model.fit(few), name), wanted)
    pickled = pickle.dumps(model.fit(many))
    assert len(pickled) < 2000 and np.array_equal(getattr(pickle.loads(pickled), name), wanted)
