"""Position weights for many items: learned curves, and the default's choice of the top."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from twins import profiles, random_ranks, top_matters

from permlearn import kernels, load_model, save_model
from permlearn._learning.rows import Rows
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.rank_inputs import (
    RankingClassifier,
    WeightedKendallClassifier,
    WeightedKendallRegressor,
    _curve,
)
from permlearn.rankings import check_rankings


@pytest.mark.parametrize("order", [2, 3])
def test_the_backward_pass_gives_the_gradient(rng, order):
    ranks = random_ranks(rng, 30, 9)
    targets = (ranks[:, :1] < ranks[:, 1:2]) + rng.normal(size=(30, 1)) / 4
    data = Rows(check_rankings(ranks), targets, rng.uniform(0.5, 1.5, 30))
    logs = np.append(-rng.random(7), [-9, -9])
    slopes = approx_fprime(logs, lambda at: _curve.curve_objective(at, order, data)[0], 1e-6)
    assert np.abs(slopes).max() > 0.1
    assert_allclose(_curve.curve_objective(logs, order, data)[1], slopes, atol=1e-3)


@pytest.mark.parametrize(("order", "sign"), [(2, 1), (3, 1), (2, -1)])
def test_a_curve_finds_the_end_that_matters(rng, order, sign, tmp_path):
    X, y = top_matters(rng, 400, 300)
    X = sign * X.round(2)
    plain = RankingClassifier(kernels.KendallKernel(), input="scores").fit(X[:150], y[:150])
    model = WeightedKendallClassifier(order=order, input="scores").fit(X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > plain.score(X[150:], y[150:]) + 0.2
    weights = model.position_weights_[::sign]
    assert weights[:12].sum() > 3 * weights[30:].sum()
    save_model(model, tmp_path / "model")
    assert_array_equal(load_model(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("sign", [1, -1])
def test_costly_windows_are_chosen_on_some_of_the_rows(rng, monkeypatch, sign):
    monkeypatch.setattr(_curve, "_SCAN_STEPS", 0)
    X, y = top_matters(rng, 400, 300)
    model = WeightedKendallClassifier(input="scores").fit(sign * X[:200], y[:200])
    assert model.score(sign * X[200:], y[200:]) > 0.85
    assert not model.position_weights_[::sign][200:].any()


def test_a_curve_may_favour_both_ends(rng):
    y = rng.normal(size=400)
    X = rng.normal(size=(400, 150))
    X[:, :12] += np.repeat([6, -6], 6) + np.outer(y, (-1) ** np.arange(12)) / 2
    weights = WeightedKendallRegressor(input="scores").fit(X[:200], y[:200]).position_weights_
    assert min(weights[:6].mean(), weights[-6:].mean()) > 4 * weights[30:-30].mean()
    with pytest.warns(ApproximationWarning, match="did not converge"):
        WeightedKendallRegressor(input="scores", max_iter=1).fit(X[:60], y[:60])


def test_weights_stay_equal_without_a_reason(rng):
    for _ in range(4):
        X, y = profiles(rng, 80, 120, shift=0)
        assert (WeightedKendallClassifier(input="scores").fit(X, y).position_weights_ == 1).all()
        assert not hasattr(RankingClassifier(input="scores").fit(X, y).kernel_, "weights")
    with pytest.raises(InputError, match="weighs pairs alone"):
        WeightedKendallClassifier("spectral", order=3, input="scores").fit(X, y)


def test_the_default_takes_the_top_where_it_wins_and_still_takes_gaps(rng, tmp_path):
    X, y = top_matters(rng, 400, 300)
    save_model(RankingClassifier(input="scores").fit(X[:150], y[:150]), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.kernel_.weights.k < 40
    assert model.score(X[150:], y[150:]) > 0.85
    whole = model.predict_proba(X[:4])
    X[0, 50] = np.nan
    assert_allclose(model.predict_proba(X[:4])[1:], whole[1:])
    assert model.predict(X[:4])[0] == y[0]
