from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score
from twins import profiles, random_ranks

from permlearn import plot
from permlearn.exceptions import InputError
from permlearn.rank_inputs import PairSignatureClassifier, _pair_search
from permlearn.rankings import check_rankings


def test_the_search_is_the_greedy_choice_of_disjoint_pairs(rng, monkeypatch):
    monkeypatch.setattr(_pair_search, "_LUCK", 0.0)
    ranks, y, weights = random_ranks(rng, 50, 9, "both"), rng.random(50) < 0.4, rng.random(50)
    members = weights[:, None] * np.column_stack([~y, y])

    def score(pair):
        signs = np.nan_to_num(np.sign(ranks[:, pair[1]] - ranks[:, pair[0]]))
        return np.diff(signs @ members / members.sum(axis=0))[0]

    free = set(range(9))
    for pair in (
        _pair_search.PairSearch(check_rankings(ranks), members).choose(np.ones(50), 4).items
    ):
        assert tuple(pair) == max(permutations(free, 2), key=score)
        free -= set(pair)


def test_one_perfect_rule_is_found_among_many_items_and_needs_no_other(rng):
    X = pd.DataFrame(rng.normal(size=(120, 900))).add_prefix("g")
    y = np.where(X["g7"] > X["g300"], "tumour", "normal")
    model = PairSignatureClassifier(input="scores").fit(X, y)
    rule = {"first": "g7", "second": "g300", "class": "tumour", "frequency": 1}
    assert model.pairs_[list(rule)].to_dict("records") == [rule]
    assert model.pairs_[["rate_normal", "rate_tumour"]].iloc[0].tolist() == pytest.approx([0, 1])
    assay = pd.DataFrame({"g300": [1.5, 2.5, 1.5], "g7": [2.5, 1.5, np.nan]})
    up, down, unknown = model.decision_function(assay)
    assert up - down == pytest.approx(model.pairs_["effect"][0])
    assert down < -2 < unknown < 2 < up


def test_the_table_describes_the_training_rows_and_the_figure_the_table(rng):
    X, y = profiles(rng, 100, 300)
    rules = PairSignatureClassifier(8, "scores").fit(X, y).pairs_
    assert len({*rules["first"], *rules["second"]}) == 16
    holds = X[rules["first"]].to_numpy() > X[rules["second"]].to_numpy()
    assert_allclose(rules["rate_1"], holds[y == 1].mean(axis=0))
    assert rules["frequency"][0] > 2 * rules["frequency"][6:].max()
    ax = plot.signature(rules, ax=Figure().add_subplot())
    assert ax.get_yticklabels()[0].get_text() == " > ".join(rules.loc[0, ["first", "second"]])
    assert_array_equal(ax.collections[2].get_offsets()[:, 0], rules["rate_1"])


def test_every_class_gets_pairs_and_the_probabilities_are_calibrated(rng):
    y = rng.integers(3, size=2200)
    X = rng.normal(size=(2200, 60)) + np.pad(np.eye(3)[y].repeat(4, axis=1), ((0, 0), (0, 48)))
    model = PairSignatureClassifier(input="scores").fit(X[:200], y[:200])
    assert set(model.pairs_["class"][:3]) == {0, 1, 2}
    accuracy = model.score(X[200:], y[200:])
    assert accuracy > 0.6
    assert model.predict_proba(X[200:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_noise_gives_no_confidence_even_from_related_rows(rng):
    groups = np.arange(40).repeat(3)
    X = rng.normal(size=(40, 500))[groups] + rng.normal(size=(120, 500)) / 10
    new, truth = rng.normal(size=(500, 500)), np.arange(500) % 2
    model = PairSignatureClassifier(input="scores")
    assert log_loss(truth, model.fit(X, groups % 2).predict_proba(new)) > 1
    assert log_loss(truth, model.fit(X, groups % 2, groups=groups).predict_proba(new)) < 0.76
    assert model.pairs_["frequency"].max() < 0.5


def test_few_rows_and_bad_sizes():
    ranks = [[1, 2, 3], [2, 1, 3], [1, 3, 2], [3, 1, 2]]
    assert PairSignatureClassifier().fit(ranks, list("abab")).score(ranks, list("abab")) == 1
    with pytest.raises(InputError, match="too many for 3 items"):
        PairSignatureClassifier(2).fit(ranks, list("abab"))
    with pytest.raises(InputError, match="n_pairs must be"):
        PairSignatureClassifier("many").fit(ranks, list("abab"))


def test_a_signature_carries_over_to_another_study(data_dir):
    train, test = (pd.read_csv(data_dir / f"genes/er_{name}.csv.gz") for name in ("vdxs", "expos"))
    model = PairSignatureClassifier(9, "scores").fit(train.drop(columns="label"), train["label"])
    assert roc_auc_score(test.pop("label"), model.decision_function(test)) > 0.88
    assert {"g2625", "g9", "g771"} <= set(model.pairs_["first"])  # GATA3, NAT1 and CA12.


def test_a_small_platform_gets_as_many_pairs_as_it_can_hold(rng):
    X, y = profiles(rng, 60, 30)
    model = PairSignatureClassifier(9, "scores").fit(X, y)
    assert (model.restrict(X.columns[:7]).n_pairs_, model.n_pairs) == (3, 9)
