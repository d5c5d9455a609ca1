import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from twins import random_ranks

from permlearn.exceptions import ApproximationWarning
from permlearn.models import Mallows, Mixture, PlackettLuce
from permlearn.rankings import check_rankings
from permlearn.stats import goodness_of_fit
from permlearn.stats._patterns import find_patterns, impose


def luce(rng, size, worths=(0, 1, -1, 0.5)):
    return rankdata(-rng.gumbel(worths, size=(size, 4)), axis=1)


def test_simulated_rows_get_the_gaps_and_ties_of_the_real_ones(rng):
    real, drawn = random_ranks(rng, 50, 6, "both"), random_ranks(rng, 50, 6)
    table = check_rankings(real)
    found = impose(find_patterns(table), check_rankings(drawn)).levels
    for levels, ranks, row in zip(table.levels, drawn, found, strict=True):
        listed, twin = np.flatnonzero(levels), np.zeros(6)
        twin[listed[np.argsort(ranks[listed])]] = np.sort(levels[listed])
        assert_array_equal(row, twin)


@pytest.mark.slow
def test_fitting_to_the_same_rows_does_not_flatter_the_model(rng, monkeypatch):
    monkeypatch.setattr("permlearn.stats._goodness._BLOCK_CELLS", 2**10)  # The tables go unread.
    pvalues = []
    for _ in range(40):
        ranks = np.minimum(luce(rng, 60), rng.integers(2, 5, (60, 1)))
        model, options = PlackettLuce().fit(ranks), {"n_simulations": 9, "random_state": rng}
        pvalues.append(goodness_of_fit(model, ranks, **options).pvalue)
    assert np.mean(pvalues) == pytest.approx(0.55, abs=0.13)


def test_the_tables_compare_shares():
    ranks = pd.DataFrame([[2, 3, 1], [1, 1, 2], [1, 2, None]], columns=list("abc"))
    model = PlackettLuce().fit(ranks, sample_weight=[50, 30, 20])
    found = goodness_of_fit(model, ranks[list("cab")], [50, 30, 20], n_simulations=19)
    assert_allclose(found.first_choices["observed"], [0.35, 0.15, 0.5])
    pairs = found.pairs.set_index(["item", "versus"]).sort_index()
    assert_allclose(pairs[["observed", "comparisons"]], [[1, 70], [3 / 8, 80], [3 / 8, 80]])
    assert found.pvalue == 0.05


def test_expected_shares_are_the_models(rng):
    ranks = luce(rng, 100)
    model = PlackettLuce().fit(ranks)
    found, worths = goodness_of_fit(model, ranks, n_simulations=1), np.exp(model.log_worth_)
    assert_allclose(found.first_choices["expected"], worths / worths.sum(), atol=0.007)
    first, second = worths[found.pairs["item"]], worths[found.pairs["versus"]]
    assert_allclose(found.pairs["expected"], first / (first + second), atol=0.007)


def test_two_clusters_need_a_mixture(rng):
    ranks = np.vstack([luce(rng, 150, sign * np.array([0, 2, -2, 1])) for sign in (1, -1)])
    for model in (Mallows(), PlackettLuce()):
        assert goodness_of_fit(model.fit(ranks), ranks, n_simulations=19).pvalue == 0.05
    model = Mixture(n_init=1, tol=1e-4, random_state=0).fit(ranks)
    assert goodness_of_fit(model, ranks, n_simulations=9).pvalue > 0.1


def test_other_rows_test_the_parameters(rng):
    model = PlackettLuce().fit(luce(rng, 5000))
    same = goodness_of_fit(model, luce(rng, 100), refit=False)
    assert same.pvalue > 0.05 and same.n_simulations < 199
    other = luce(rng, 100, (1, 0, -1, 0.5))
    assert goodness_of_fit(model, other, refit=False, n_simulations=19).pvalue == 0.05


def test_limits_and_bad_input(rng):
    ranks = luce(rng, 30)
    model = PlackettLuce().fit(ranks)
    with pytest.warns(ApproximationWarning, match="only 1 of 199"):
        goodness_of_fit(model, ranks, time_limit=0)
    with pytest.raises(ValueError, match="weight_kind='survey'"):
        goodness_of_fit(model, ranks, rng.random(30), weight_kind="count")
    with pytest.raises(ValueError, match="not fitted"):
        goodness_of_fit(PlackettLuce(), ranks)
    with pytest.raises(ValueError, match="nothing to test"):
        goodness_of_fit(model, np.ones((3, 4)))


def test_plackett_luce_overrates_radio(data_dir):
    ranks = pd.read_csv(data_dir / "rank_inputs" / "eurobarometer_55_2.csv").iloc[:, :6]
    found = goodness_of_fit(PlackettLuce().fit(ranks), ranks, n_simulations=1)
    assert_allclose(found.first_choices.loc["radio"], [0.064, 0.148], atol=0.003)


class TwoTastes(BaseEstimator):
    """The plainest regression: a model for each value of one feature."""

    def fit(self, X, ranks, sample_weight=None):
        self.models_ = [PlackettLuce().fit(ranks[np.asarray(X)[:, 0] == x]) for x in (0, 1)]
        self.item_names_ = np.arange(4)
        return self

    def sample(self, X, random_state=None):
        return np.where(X, *(model.sample(len(X), random_state) for model in self.models_[::-1]))


def test_each_simulated_row_has_the_features_of_a_real_one(rng):
    X = pd.DataFrame({"x": np.repeat([0, 1], [200, 50])})
    ranks = np.vstack([luce(rng, 200, (3, 0, 1, 0)), luce(rng, 50, (0, 3, 0, 1))])
    model = TwoTastes().fit(X, ranks)
    found = goodness_of_fit(model, ranks, X=X, n_simulations=9)
    assert found.pvalue > 0.1
    assert_allclose(found.first_choices["observed"], found.first_choices["expected"], atol=0.04)
    assert goodness_of_fit(model, ranks, X=1 - X, n_simulations=9).pvalue == 0.1
