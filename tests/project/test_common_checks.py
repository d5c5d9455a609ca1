"""scikit-learn's common checks. Every exception is listed here with its reason."""

import sys

import numpy as np
import pytest
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from permlearn import embeddings, label_ranking, models, rank_inputs
from permlearn.metrics import kendall_tau_score

# The checks' random floats look like scores, and their tiny data sets earn warnings too.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def as_ranks(y):
    """The checks pass one number a row. Make each a ranking of three items."""
    if y is None:
        return None
    y = np.asarray(y)
    y = (y if y.ndim == 1 else y[:, 0]).real.astype(float)[:, None]
    ranks = (np.floor(np.nan_to_num(y, posinf=0)) + np.arange(3)) % 3 + 1
    return np.where(np.isfinite(y), ranks, np.inf)


class OneColumnTargets:
    """Takes and predicts one column: the position of the first item."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_ranks(y), sample_weight)

    def predict(self, X):
        return super().predict(X)[:, :1]

    def score(self, X, y):
        return kendall_tau_score(as_ranks(y), super().predict(X))


class LabelRanker(OneColumnTargets, label_ranking.LabelRanker): ...


class NeighborsLabelRanker(OneColumnTargets, label_ranking.NeighborsLabelRanker): ...


class LabelwiseRanker(OneColumnTargets, label_ranking.LabelwiseRanker): ...


class OutcomeRanker(OneColumnTargets, label_ranking.OutcomeRanker): ...


class ConformalRanker(OneColumnTargets, label_ranking.ConformalRanker): ...


class PlackettLuceRegression(OneColumnTargets, models.PlackettLuceRegression): ...


class PlackettLuceTree(OneColumnTargets, models.PlackettLuceTree): ...


ESTIMATORS = [
    LabelRanker(effort="low"),
    NeighborsLabelRanker(),
    LabelwiseRanker(),
    OutcomeRanker(False, regressor="knn", effort="low"),
    ConformalRanker(label_ranking.LabelRanker(regressor="knn")),
    models.Mallows(),
    models.BayesianMallows(n_draws=8, n_chains=1, thinning=1),
    models.PlackettLuce(),
    models.Mixture(n_init=2, tol=1e-3),
    models.RankingDensity(),
    PlackettLuceRegression(alpha=1),
    PlackettLuceTree(),
    *(getattr(rank_inputs, name)() for name in ("RankingClassifier", "RankingRegressor")),
    *(
        getattr(rank_inputs, name)(alpha=0.1)
        for name in rank_inputs.__all__
        if name.startswith(("Suquan", "Weighted"))
    ),
    rank_inputs.PairSignatureClassifier(1),
    rank_inputs.RankingClassifier(input="scores"),
    *(getattr(embeddings, name)() for name in embeddings.__all__),
]


def exceptions(estimator):
    if not isinstance(estimator, ConformalRanker):
        return {}
    reason = "Rows are held out at random, and a weighted row is not split as its repeats would be."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_common_checks(estimator, check, monkeypatch, request):
    monkeypatch.setitem(sys.modules, __name__, request.module)  # So that pickle finds the classes.
    is_sparse = "check_sample_weight_equivalence_on_sparse_data" in request.node.name
    if is_sparse and not get_tags(estimator).input_tags.sparse:
        pytest.skip("scikit-learn 1.6 runs this check even where sparse input is refused")
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_cloneable",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
    ],
)
def test_the_item_ranker_passes_the_checks_that_fit_nothing(name):
    """The others take rows to be independent, where its lines make up sets."""
    getattr(estimator_checks, name)("ItemRanker", label_ranking.ItemRanker())
