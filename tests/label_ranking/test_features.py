"""Features as they come."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from twins import ranking_task

from permlearn import LabelRanker, from_scores, load_model, save_model
from permlearn._learning.effects import fit_effects


def quick(regressor="linear"):
    return LabelRanker(regressor=regressor, effort="low", random_state=0)


def score(X, ranks, regressor="linear"):
    half = len(ranks) // 2
    return quick(regressor).fit(X[:half], ranks[:half]).score(X[half:], ranks[half:])


@pytest.mark.parametrize("regressor", ["linear", "ridge"])
def test_stray_values_and_offsets_cost_little(rng, regressor):
    X, ranks = ranking_task(rng, 400)
    clean, wild, missing = score(X, ranks, regressor), X.copy(), rng.random(X.shape) < 0.2
    wild[0, 0] = 999_999_999
    assert score(wild, ranks, regressor) > clean - 0.02
    assert score(X + 1.7e12, ranks, regressor) == pytest.approx(clean, abs=0.005)
    coded, blank = (score(np.where(missing, code, X), ranks, regressor) for code in (-999, np.nan))
    assert coded == pytest.approx(blank, abs=0.02)


def test_a_masked_value_is_missing(rng):
    (X, ranks), mask = ranking_task(rng, 60), rng.random((60, 3)) < 0.2
    masked, blank = (
        np.ma.array(np.round(9 * X).astype(int), mask=mask),
        np.where(mask, np.nan, np.round(9 * X)),
    )
    answers = (quick().fit(table, ranks).predict_pairwise(table) for table in (masked, blank))
    assert_array_equal(*answers)


def test_rare_categories_are_kept(rng, tmp_path):
    codes, x = rng.integers(300, size=2400), rng.normal(size=2400)
    scores = rng.normal(size=(300, 4))[codes] + np.outer(x, [1, 0, -1, 0])
    X, ranks = pd.DataFrame({"shop": codes.astype(str), "x": x}), from_scores(scores)
    plain = score(X, ranks, Ridge())
    assert plain > 0.65 and score(X, ranks) > plain - 0.01
    save_model(ranker := quick().fit(X, ranks), tmp_path / "shops.model")
    assert_array_equal(load_model(tmp_path / "shops.model").predict(X), ranker.predict(X))


def test_an_id_has_no_effect(rng):
    X, ranks = ranking_task(rng, 600, noise=0.5)
    with_ids = pd.DataFrame(X).assign(id=np.arange(600).astype(str))
    assert score(with_ids, ranks) == pytest.approx(score(X, ranks), abs=0.01)


def test_effects_are_fitted_without_their_group(rng):
    groups = np.arange(300) // 3
    codes, others = 1 + groups[:, None], rng.normal(size=(300, 1))
    targets = rng.normal(size=(100, 2))[groups]
    effects, held_out = fit_effects(others, codes, targets, np.ones(300), None, 100)
    assert np.corrcoef(held_out[:, 0], targets[:, 0])[0, 1] > 0.9 and not effects[0].any()
    assert not fit_effects(others, codes, targets, np.ones(300), groups, 100)[1].any()


def test_dates_in_any_form(rng):
    days = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(300, size=200), "D"))
    late, weekend = days > "2023-06-01", days.dt.day_of_week > 4
    ranks = from_scores(np.column_stack([2 * late, np.ones(200), 4 * weekend - 1]))
    days[0] = pd.NaT
    assert score(days.to_frame(), ranks, "forest") > 0.95
    ranker = quick().fit(days.to_frame("day"), ranks)
    expected = ranker.predict_pairwise(days.to_frame("day"))
    forms = (
        days.dt.strftime("%Y-%m-%d"),
        days.dt.date,
        days.dt.to_period("D"),
        days.dt.tz_localize("UTC"),
    )
    tables = [form.to_frame("day") for form in forms]
    for table in (*tables, days.to_numpy()[:, None], pl.DataFrame({"day": days.to_numpy()})):
        assert_allclose(ranker.predict_pairwise(table), expected)
        assert_allclose(quick().fit(table, ranks).predict_pairwise(table), expected)
    assert score((days - days.min()).to_frame()[1:], ranks[1:], Ridge()) > 0.5
    with pytest.raises(ValueError, match="'day' must hold dates, as in training, but holds 'soon'"):
        ranker.predict(pd.DataFrame({"day": ["soon"]}))
