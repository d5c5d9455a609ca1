import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from twins import ranking_task, weak_orders

from permlearn import LabelRanker, from_scores
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.label_ranking import ConformalRanker, NeighborsLabelRanker
from permlearn.label_ranking._partial_orders import keep_transitive
from permlearn.metrics import tau_x_score


@pytest.mark.parametrize("regressor", ["auto", "ridge", "forest"])
def test_pairwise_probabilities_are_calibrated(rng, regressor):
    X, ranks = ranking_task(rng, 3500, noise=0.8)
    ranker = LabelRanker(regressor=regressor, effort="low", random_state=0).fit(
        X[:500], ranks[:500]
    )
    chances = ranker.predict_pairwise(X[500:])
    assert_allclose(
        chances + chances.transpose(0, 2, 1), np.broadcast_to(1 - np.eye(4), chances.shape)
    )
    bins = (chances * 4.999).astype(int)
    errors = chances - (ranks[500:, :, None] < ranks[500:, None])
    assert (
        np.abs(np.bincount(bins.ravel(), errors.ravel()) / np.bincount(bins.ravel())).max() < 0.05
    )


def test_ties_maximise_the_expected_tau_x(rng):
    X = rng.normal(size=(500, 4))
    ranks = from_scores(np.maximum(X + rng.normal(0, 0.3, X.shape), 0))
    ranker = LabelRanker(regressor="forest", effort="low", random_state=0).fit(X[:400], ranks[:400])
    tied = ranker.predict_with_ties(X[400:])
    assert tau_x_score(ranks[400:], tied) > tau_x_score(ranks[400:], ranker.predict(X[400:])) + 0.1
    # The expected a[i, j] of the truth is 1 - 2 P(j strictly ahead of i).
    truth = 1 - 2 * ranker.predict_pairwise(X[400:]).transpose(0, 2, 1)

    def expected(rows):
        return np.einsum("rij,cij->rc", truth, np.where(rows[:, :, None] <= rows[:, None], 1, -1))

    assert_allclose(expected(tied).diagonal(), expected(weak_orders(4)).max(axis=1))


def test_abstention_is_a_confident_partial_order(rng):
    X, ranks = ranking_task(rng, 700, 6, noise=0.7)
    ranker = LabelRanker(regressor="knn", random_state=0).fit(X[:400], ranks[:400])
    X, ranks = X[400:], ranks[400:]
    ahead, predicted = ranker.predict_partial_order(X, 0.85), ranker.predict(X)
    confident = ranker.predict_pairwise(X) >= 0.85
    assert (ahead <= confident).all() and ahead.sum() > 0.95 * confident.sum()
    assert (ahead @ ahead <= ahead).all()
    assert (ahead <= (predicted[:, :, None] < predicted[:, None])).all()
    assert (ranks[:, :, None] < ranks[:, None])[ahead].mean() > 0.85
    anything = keep_transitive(rng.random((200, 6, 6)) < 0.7, np.argsort(ranks[:200]))
    assert anything.any() and (anything @ anything <= anything).all()
    with pytest.raises(ValueError, match="embedding='kemeny'"):
        LabelRanker("lehmer", "knn").fit(X, ranks).predict_pairwise(X)


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(
    "ranker",
    [
        make_pipeline(StandardScaler(), LabelRanker(regressor="linear")),
        NeighborsLabelRanker("mallows"),
    ],
    ids=["probabilities", "ranks alone"],
)
def test_intervals_hold_at_the_stated_rate(rng, ranker, joint):
    X, ranks = ranking_task(rng, 7000, 6, noise=0.6)
    model = ConformalRanker(ranker, 0.9, 0, joint=joint, calibration_size=0.5).fit(
        X[:3000], ranks[:3000]
    )
    lower, upper = model.predict_interval(X[3000:]).transpose(2, 0, 1)
    inside, predicted = (lower <= ranks[3000:]) & (ranks[3000:] <= upper), model.predict(X[3000:])
    assert (inside.all(axis=1).mean() if joint else inside.mean(axis=0)) == pytest.approx(
        0.9, abs=0.03
    )
    assert ((lower >= 1) & (lower <= predicted) & (predicted <= upper) & (upper <= 6)).all()
    assert (upper - lower).mean() < 3.5


def test_too_few_rows_for_the_rate(rng):
    X, ranks = ranking_task(rng, 20)
    with pytest.warns(ApproximationWarning, match="needs 9 calibration rows"):
        model = ConformalRanker(LabelRanker(regressor="knn")).fit(X, ranks)
    assert_array_equal(model.predict_interval(X[:1]), [[[1, 4]] * 4])
    with pytest.raises(ValueError, match="complete rankings"):
        ConformalRanker().fit(X, np.where(ranks == 4, np.nan, ranks))


@pytest.mark.parametrize("regressor", ["auto", "linear"])
def test_nothing_is_claimed_of_an_item_that_no_row_ranks(rng, regressor):
    X, ranks = ranking_task(rng, 80)
    ranks = np.column_stack([ranks, np.full(80, np.nan)])
    with pytest.warns(DataWarning, match="No training row compares 4 "):
        ranker = LabelRanker(regressor=regressor, effort="low", random_state=0).fit(X, ranks)
    assert (ranker.predict_pairwise(X)[:, 4, :4] == 0.5).all()
    sure = ranker.predict_partial_order(X, 0.6)
    assert sure[:, :4, :4].any() and not sure[:, 4].any() and not sure[:, :, 4].any()


def test_one_heavy_row_cannot_calibrate_intervals(rng):
    X, ranks = ranking_task(rng, 80)
    ranker = ConformalRanker(LabelRanker(regressor="knn"), random_state=0)
    with pytest.warns(ApproximationWarning, match="there are in effect [1-5],"):
        ranker.fit(X, ranks, 1.5 ** np.arange(80))
