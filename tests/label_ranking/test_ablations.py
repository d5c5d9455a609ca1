"""Every part of the default ranker earns its place: on data that call for it, it beats its absence.

Each test fits the ranker twice, the second time with the part switched off. So it fails as well if
the part is removed or stops working, since the two fits are then alike.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from permlearn import LabelRanker, from_scores
from permlearn.label_ranking import _calibration, _repeats
from permlearn.label_ranking.learners import blend, borda, catalogue, linear
from permlearn.label_ranking.learners.base import Learner

N_TEST = 1000


def tau(ranker, X, true):
    return ranker.score(X, true)


def first_place_likelihood(ranker, X, true):
    is_first = true == 1
    return np.mean(np.log(ranker.predict_first(X)[is_first]))


def pair_likelihood(ranker, X, true):
    ahead = ranker.predict_pairwise(X)
    tied = 1 - ahead - ahead.transpose(0, 2, 1)
    signs = np.sign(true[:, None] - true[:, :, None])
    i, j = np.triu_indices(true.shape[1], 1)
    chances = np.choose(signs.astype(int) + 1, [ahead.transpose(0, 2, 1), tied, ahead])
    return np.mean(np.log(chances[:, i, j] + 1e-9))


@pytest.fixture
def gain(monkeypatch):
    """How much better the ranker does on the last rows than it does with a name patched."""

    def measure(make_data, patch, score=tau, regressor="auto", n_seeds=1):
        def mean_score():
            scores = []
            for seed in range(n_seeds):
                X, ranks, true = make_data(np.random.default_rng(seed))
                ranker = LabelRanker(regressor=regressor, effort="low", n_jobs=1, random_state=0)
                ranker.fit(X[:-N_TEST], ranks[:-N_TEST])
                scores.append(score(ranker, X[-N_TEST:], true[-N_TEST:]))
            return np.mean(scores)

        whole = mean_score()
        monkeypatch.setattr(*patch)
        return whole - mean_score()

    return measure


def without(member):
    name = "default_listwise" if " " in member else "default_regressors"
    list_members = getattr(catalogue, name)

    def the_others(task):
        return {key: learner for key, learner in list_members(task).items() if key != member}

    return catalogue, name, the_others


def ranked(X, scores, k=None):
    """The features, the training ranks (cut to top-k lists), and the ranks to score against."""
    ranks = from_scores(scores)
    return X, ranks if k is None else np.minimum(ranks, k + 1), ranks


def features(rng, n_rows, width):
    return rng.normal(size=(n_rows + N_TEST, width))


def planes(rng, n_rows=60, width=15, noise=1):
    X = features(rng, n_rows, width)
    return ranked(X, X @ rng.normal(size=(width, 4)) + noise * rng.normal(size=(len(X), 4)))


def parabolas(rng):
    X = features(rng, 200, 8)
    return ranked(X, (X**2 - 1) @ rng.normal(size=(8, 4)))


def boxes(rng):
    X = features(rng, 200, 12)
    boxes = (X[:, 0] > 0.3) + 2 * (X[:, 1] > -0.4) + 4 * (X[:, 2] > 0.5)
    return ranked(X, rng.normal(size=(8, 4))[boxes])


def waves(rng):
    X = rng.uniform(-1, 1, (500 + N_TEST, 2))
    ripples = np.cos(X @ rng.normal(0, 12, (2, 60)) + rng.uniform(0, 6, 60))
    return ranked(X, ripples @ rng.normal(size=(60, 8)))


def oblique_folds(rng):
    X = features(rng, 600, 10)
    return ranked(X, np.abs(X @ rng.normal(size=(10, 4))))


def nested_clusters(rng):
    """Each far-flung cluster is made of tight ones, which differ in their rankings."""
    outer, inner = rng.integers(8, size=(2, 250 + N_TEST))
    centres = rng.normal(size=(8, 1, 6)) + rng.normal(0, 0.003, (8, 8, 6))
    X = centres[outer, inner] + rng.normal(0, 0.001, (len(outer), 6))
    return ranked(X, rng.normal(size=(8, 8, 4))[outer, inner])


def waves_among_noise(rng):
    X = rng.uniform(-1, 1, (300 + N_TEST, 8))
    return ranked(X, np.sin(X[:, :2] @ rng.normal(0, 3, (2, 4))))


def linear_lists(rng):
    X = features(rng, 150, 20)
    scores = X @ rng.normal(0, 0.7, (20, 12))
    return ranked(X, scores + rng.gumbel(size=scores.shape), k=3)


def curved_duels(rng):
    X = features(rng, 1500, 2)
    X, ranks, true = ranked(X, np.abs(X @ rng.normal(size=(2, 10))))
    return X, np.where(rng.random(ranks.shape).argsort() < 2, ranks, np.nan), true


def boxed_lists(rng):
    X = features(rng, 150, 6)
    return ranked(X, rng.normal(size=(4, 12))[(X[:, 0] > 0.3) + 2 * (X[:, 1] > -0.4)], k=3)


def word_pairs(rng):
    """A document's tag depends on which two words it has together, and on neither alone."""
    words = rng.integers(14, size=(400 + N_TEST, 2)) + np.array([0, 14])
    words = np.column_stack([words, rng.integers(28, 2100, len(words))])
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 3)))
    X.resize(len(words), 2100)
    X, tags, _ = ranked(X, rng.normal(size=(14, 14, 10))[words[:, 0], words[:, 1] - 14], k=1)
    return X, tags, tags


@pytest.mark.parametrize(
    ("member", "make_data"),
    [
        ("linear", planes),
        ("quadratic", parabolas),
        ("forest", boxes),
        ("ridge", waves),
        ("neural", oblique_folds),
        ("knn", nested_clusters),
        ("listwise linear", linear_lists),
        ("listwise neural", curved_duels),
        ("sparse ridge", word_pairs),
    ],
)
def test_each_member(gain, member, make_data):
    assert gain(make_data, without(member)) > 0.01


def test_the_regressors_beside_the_listwise_learners(gain):
    patch = catalogue, "_suits_regressors", lambda task: False
    assert gain(boxed_lists, patch, first_place_likelihood) > 0.01


def test_the_learned_feature_scales(gain):
    def equal_scales(task):
        return np.ones((len(task.folds), task.means.X.shape[1]))

    assert gain(waves_among_noise, (catalogue, "learn_scales", equal_scales)) > 0.01


def test_the_weights_of_the_regressors(gain):
    patch = blend, "weigh_by_squared_error", lambda held_out, task, prior: prior / prior.sum()
    assert gain(parabolas, patch) > 0.01


def few_noisy_rows(rng):
    return planes(rng, n_rows=25, width=3, noise=1.5)


def test_the_pull_towards_the_prior_weights(gain):
    assert gain(few_noisy_rows, (blend, "_SHRINKAGE", 1e-6), n_seeds=4) > 0.005


def test_the_lean_to_the_linear_model_on_few_rows(gain):
    assert gain(few_noisy_rows, (linear, "_TINY_PRIOR", 1.0), n_seeds=4) > 0.01


class Columns(Learner):
    """Takes some of the features for its utilities."""

    output = "utilities"

    def __init__(self, columns):
        self.columns = columns

    def fit(self, task, rng):
        return self.predict(task.inputs[: task.n_checked])

    def predict(self, inputs):
        return inputs.wide[:, self.columns]


def test_lists_weigh_the_members_by_their_likelihood(gain, monkeypatch):
    members = {"top": Columns(slice(100)), "bulk": Columns(slice(100, None))}
    monkeypatch.setattr(catalogue, "_choose_listwise", lambda name, task: members)

    def by_pairs(utilities, loss, prior):
        table, weights = loss.keywords["table"], loss.keywords["weights"]
        pairs = blend.PairSample.draw(table, weights, np.random.default_rng(0))
        return blend.fit_slopes(pairs, utilities, prior)

    def make_data(rng):
        """One member knows the order of the leading items, and the other which items lead."""
        scores = features(rng, 400, 100)
        leads = scores > 1
        top = np.where(leads, scores, rng.normal(size=scores.shape))
        return ranked(np.hstack([top, leads]), 6 * scores + rng.gumbel(size=scores.shape), k=3)

    assert (
        gain(make_data, (blend, "weigh_by_loss", by_pairs), first_place_likelihood, "linear") > 0.01
    )


def test_the_log_odds_in_the_borda_scores(gain):
    def make_data(rng):
        X = features(rng, 100, 2)
        scores = X @ rng.normal(size=(2, 41))
        return ranked(X, scores + 0.5 * rng.gumbel(size=scores.shape))

    assert gain(make_data, (borda, "_CERTAINTY", 0.0), first_place_likelihood, "linear") > 0.01


@pytest.mark.parametrize("n_items", [8, 41], ids=["margins", "utilities"])
def test_the_calibration_of_first_place(gain, n_items):
    def make_data(rng):
        """The winner is a lottery, though the rest of the order is nearly sure."""
        X = features(rng, 200, 2)
        scores = X @ rng.normal(size=(2, n_items))
        scores[np.arange(len(X)), rng.integers(n_items, size=len(X))] = 99
        return ranked(X, scores)

    patch = _calibration, "_fit_first_power", lambda log_worths, task: 1.0
    assert gain(make_data, patch, first_place_likelihood, "linear") > 0.01


def test_the_calibration_of_pair_signs(gain):
    patch = _calibration, "_fit_sign_slopes", lambda held_out, true: np.array([1.0, 0])
    assert gain(lambda rng: planes(rng, 200), patch, pair_likelihood, "knn") > 0.005


def test_the_calibration_of_ties_between_utilities(gain):
    def make_data(rng):
        X, lists, _ = linear_lists(rng)
        return X, lists, lists

    patch = _calibration, "_fit_tie_slopes", lambda *_: np.array([0.0, 0, 0, 0])
    assert gain(make_data, patch, pair_likelihood, "linear") > 0.01


def test_a_category_with_one_voter_is_heard(gain):
    def make_data(rng):
        codes = rng.integers(250, size=500 + N_TEST)
        scores = rng.normal(size=(250, 5))[codes] + rng.normal(0, 0.5, (len(codes), 5))
        return ranked(pd.DataFrame({"shop": codes.astype(str)}), scores)

    assert gain(make_data, (_repeats, "_LEAST_REPEATED_SHARE", 2), regressor="linear") > 0.01
