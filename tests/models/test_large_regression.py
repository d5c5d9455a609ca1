"""The regression's ways with many items, beside the plain ones."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from permlearn import SparseRankings, from_scores
from permlearn._choice import (
    Choices,
    EntryEffects,
    RowEffects,
    Utility,
    inference,
    list_ranked,
    to_array,
)
from permlearn.exceptions import ApproximationWarning
from permlearn.models import PlackettLuceRegression
from permlearn.rankings import check_rankings


@pytest.mark.parametrize("n_terms", [0, 2])
@pytest.mark.parametrize("share_shown", [1, 0.7, 0.1])
def test_the_information_of_long_ties_is_the_change_in_the_gradient(rng, n_terms, share_shown):
    ranks = from_scores(rng.normal(size=(12, 40))).clip(max=rng.integers(2, 40, (12, 1))) // 2
    ranks = np.where(rng.random(ranks.shape) < share_shown, ranks + 1, np.nan)
    ranks[:, :2] = 1, 2
    table = list_ranked(check_rankings(ranks))
    z = rng.normal(size=(len(table.indices), 3))
    choices = Choices(
        table, Utility(RowEffects(rng.normal(size=(12, n_terms)), 40), EntryEffects(z))
    )
    weights = rng.uniform(1, 3, 12)
    point = rng.normal(0, 0.5, choices.n_parameters)
    changes = [
        choices.evaluate(weights, point - step).gradient
        - choices.evaluate(weights, point + step).gradient
        for step in 1e-5 * np.eye(len(point))
    ]
    information = to_array(choices.evaluate(weights, point).information)
    assert_allclose(information, np.array(changes) / 2e-5, atol=1e-4)


def test_long_rows_reach_the_maximum(rng):
    X = rng.normal(size=(150, 2))
    ranks = from_scores(rng.gumbel(X @ rng.normal(0, 0.5, (2, 30))))
    model = PlackettLuceRegression().fit(X, ranks)
    best = model.log_probability(X, ranks).sum()
    assert model.log_likelihood_ == pytest.approx(best)
    fitted = model.coef_
    for step in rng.normal(0, 1e-4, (10, *fitted.shape)):
        model.coef_ = fitted + step
        assert model.log_probability(X, ranks).sum() < best


def test_long_rows_name_their_collinear_terms(rng):
    X = rng.normal(size=(100, 3))
    X[:, 2] = 2 * X[:, 0]
    with pytest.warns(ApproximationWarning, match="determine the effects of 'x0'; 'x2':"):
        PlackettLuceRegression().fit(X, from_scores(rng.normal(size=(100, 30))))


def top_lists(rng, n_rows, n_items):
    z = rng.normal(size=(n_items, 3))
    worths = np.exp(z @ [1, -0.5, 0])
    tops = [rng.choice(n_items, 3, False, worths / worths.sum()) for _ in range(n_rows)]
    return SparseRankings.from_orders(tops, items=range(n_items), unranked="last"), z


def test_top_lists_of_described_items_are_fitted_as_their_whole_rows_are(rng):
    lists, z = top_lists(rng, 200, 50)
    weights = rng.uniform(1, 2, 200)
    model = PlackettLuceRegression(fit_intercept=False).fit(None, lists, weights, z)
    whole = PlackettLuceRegression(fit_intercept=False)
    whole.fit(None, lists, weights, np.tile(z, (200, 1, 1)))
    columns = ["effect", "std_error", "feature_pvalue"]
    assert_allclose(model.summary()[columns], whole.summary()[columns], rtol=1e-4)
    assert model.log_likelihood_ == pytest.approx(whole.log_likelihood_)
    assert_allclose(model.log_probability(None, lists), whole.log_probability(None, lists, z), 1e-5)


def test_top_lists_of_many_described_items_take_little_memory(rng):
    lists, z = top_lists(rng, 300, 30_000)
    model = PlackettLuceRegression(fit_intercept=False)
    model.fit(None, lists, item_features=z).summary()  # It compiles the loops.
    tracemalloc.start()
    effects = model.fit(None, lists, item_features=z).summary()["effect"]
    assert model.log_probability(None, lists).sum() == pytest.approx(model.log_likelihood_)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert_allclose(effects, [1, -0.5, 0], atol=0.12)


def test_a_test_of_many_effects_is_the_same_from_sparse_gradients(rng, monkeypatch):
    X = rng.normal(size=(900, 1))
    ranks = SparseRankings.from_orders([rng.choice(30, 4, False) for _ in X])
    plain = PlackettLuceRegression().fit(X, ranks, groups=np.arange(900) // 3).summary()
    monkeypatch.setattr(inference, "_MOST_DENSE_DIRECTIONS", 5)
    monkeypatch.setattr(inference, "_BLOCK_COLUMNS", 7)
    wide = PlackettLuceRegression().fit(X, ranks, groups=np.arange(900) // 3).summary()
    columns = ["std_error", "feature_pvalue"]
    assert_allclose(wide[columns], plain[columns], rtol=1e-8)
    assert 0.001 < plain["feature_pvalue"].min() < 0.999
