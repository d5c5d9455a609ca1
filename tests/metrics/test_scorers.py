import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

from permlearn import SparseRankings
from permlearn.metrics import kendall_tau_scorer, make_ranking_scorer, tau_x_scorer


class Echo(BaseEstimator):
    """Predicts its features, as the ranks of a, b and c."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y, sample_weight=None):
        self.item_names_ = np.array(list("abc"), dtype=object)
        return self

    def predict(self, X):
        return np.asarray(X)


X = np.tile([2, 3, 1], (8, 1))
# Right in the rows of weight 3 and reversed in the others: tau is 0.5 with weights, 0 without.
Y, WEIGHTS = pd.DataFrame([[2, 3, 1], [2, 1, 3]] * 4, columns=list("abc")), np.tile([3, 1], 4)
SCORERS = {"tau": kendall_tau_scorer, "tau_x": tau_x_scorer}


@pytest.mark.parametrize("scoring", [kendall_tau_scorer, SCORERS])
def test_routed_weights_reach_the_scorers(scoring):
    with config_context(enable_metadata_routing=True):
        model, params = Echo().set_fit_request(sample_weight=True), {"sample_weight": WEIGHTS}
        found = cross_validate(model, X, Y, scoring=scoring, cv=KFold(2), params=params)
    assert {*np.concatenate([found[key] for key in found if key.startswith("test_")])} == {0.5}


def test_a_scorer_can_decline_or_rename_the_weights():
    def score(request, name):
        scorer = make_ranking_scorer(lambda a, b: (a == b).all(axis=1))
        scorer.set_score_request(sample_weight=request)
        model, params = Echo().set_fit_request(sample_weight=name), {name: WEIGHTS}
        return cross_validate(model, X, Y, scoring=scorer, cv=2, params=params)["test_score"][0]

    with config_context(enable_metadata_routing=True):
        assert (score(False, "votes"), score("votes", "votes")) == (0.5, 0.75)


def test_a_search_with_several_scorers_takes_weights_without_routing():
    def best(scoring, refit):
        search = GridSearchCV(Echo(), {"unused": [0]}, scoring=scoring, refit=refit, cv=2)
        return search.fit(X, Y, sample_weight=WEIGHTS).best_score_

    # Older releases of scikit-learn give no scorer the weights unless they are routed.
    passes_weights = hasattr(GridSearchCV, "_check_scorers_accept_sample_weight")
    assert best(SCORERS, "tau") == best(kendall_tau_scorer, True) == (0.5 if passes_weights else 0)


@pytest.mark.parametrize("frame", [lambda y: y.set_axis(range(8, 0, -1)), pl.from_pandas])
@pytest.mark.parametrize("convert", [np.asarray, lambda table: table])
def test_a_users_loss_gets_tables_that_line_up(frame, convert):
    def loss(y_true, y_pred, sample_weight=None):
        return np.abs(np.asarray(convert(y_true) - convert(y_pred))).sum()

    scorer, model = make_ranking_scorer(loss, greater_is_better=False), Echo().fit(X, Y)
    assert scorer(model, Y, frame(Y[list("cab")])) == 0
    assert scorer(model, X, frame(Y[list("cab")])) == -16
    with pytest.raises(ValueError, match="missing 'c'"):
        scorer(model, X, frame(Y[list("ab")]))


def test_a_users_loss_gets_sparse_rankings_that_line_up():
    scorer = make_ranking_scorer(lambda a, b: np.abs(np.asarray(a) - np.asarray(b)).sum(axis=1))
    assert scorer(Echo().fit(X, Y), Y, SparseRankings(Y[list("cab")])) == 0
