"""The label rankers among scikit-learn's tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context, get_config
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from twins import ranking_task

from permlearn import LabelRanker, load_model, save_model
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker, NeighborsLabelRanker


def explicit_routing():
    """From scikit-learn 1.10 on, its own steps otherwise ask for the weights unbidden."""
    unbidden = {name: False for name in get_config() if name == "enable_metadata_auto_requests"}
    return config_context(enable_metadata_routing=True, **unbidden)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_pipeline_regressor_gets_its_weights_under_routing(rng, n_jobs):
    (X, ranks), weights = ranking_task(rng, 60, noise=1), rng.integers(1, 9, 60)
    ranks = np.where(rng.random(ranks.shape) < 0.1, np.nan, ranks)

    def chances(scaler, ridge, X=X, ranks=ranks, weights=weights, at=X):
        ranker = LabelRanker(regressor=make_pipeline(scaler, ridge), n_jobs=n_jobs)
        return ranker.fit(X, ranks, weights).predict_pairwise(at)

    plain = chances(StandardScaler(), Ridge(50))
    repeated = chances(
        StandardScaler(), Ridge(50), X.repeat(weights, 0), ranks.repeat(weights, 0), None
    )
    with explicit_routing():
        assert_allclose(chances(StandardScaler(), Ridge(50)), plain)
        steps = (step.set_fit_request(sample_weight=True) for step in (StandardScaler(), Ridge(50)))
        assert_allclose(chances(*steps), repeated)
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        assert_allclose(chances(scaler, Ridge(50)), repeated)


def test_a_pipeline_inside_the_conformal_ranker(rng):
    (X, ranks), weights = ranking_task(rng, 120, noise=1), rng.integers(1, 4, 120)
    model = ConformalRanker(make_pipeline(StandardScaler(), LabelRanker(regressor="knn")), 0.8, 0)
    plain = model.fit(X, ranks, weights).predict_pairwise(X)
    assert_array_equal(plain, model.ranker_[1].predict_pairwise(model.ranker_[0].transform(X)))
    with explicit_routing():
        assert_array_equal(model.fit(X, ranks, weights).predict_pairwise(X), plain)
    with config_context(enable_metadata_routing=True):
        model.ranker[0].set_fit_request(sample_weight=True)
        assert_allclose(model.fit(X, ranks, weights).predict_pairwise(X), plain, atol=1e-6)
    assert not hasattr(ConformalRanker(LabelwiseRanker()), "predict_pairwise")


@pytest.mark.parametrize(
    "ranker",
    [
        LabelRanker(regressor="knn", random_state=0),
        NeighborsLabelRanker(),
        ConformalRanker(LabelwiseRanker(), 0.5, 0),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_named_output(rng, ranker, tmp_path):
    X, ranks = ranking_task(rng, 40)
    X, ranks = pd.DataFrame(X, index=range(5, 45)), pd.DataFrame(ranks, columns=list("dbca"))
    expected = pd.DataFrame(ranker.fit(X, ranks).predict(X), X.index, list("dbca"))
    named = clone(clone(ranker).set_output(predict="pandas")).fit(X, ranks)
    save_model(named, tmp_path / "named.model")
    assert load_model(tmp_path / "named.model").predict(X).equals(expected)
    assert named.score(X, ranks[list("abcd")]) == ranker.score(X, ranks)
    pipeline = make_pipeline("passthrough", named.set_output(transform="polars"))
    assert clone(pipeline).fit(X, ranks).predict(X).equals(pl.DataFrame(expected.to_dict("list")))
    with pytest.raises(ValueError, match="'pandas', 'polars'"):
        named.set_output(predict="frame")
