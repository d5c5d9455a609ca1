import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from twins import all_ranks, expected, random_ranks

from permlearn import kernels
from permlearn import rank_inputs as learners
from permlearn._learning.ridge import RidgePath
from permlearn.embeddings import FourierEmbedding, item_pair_features, position_pair_features
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import inverse
from permlearn.rankings._table import check_rankings

BILINEAR = [
    learners.WeightedKendallClassifier(),
    learners.WeightedKendallClassifier("spectral"),
    learners.SuquanClassifier(),
    learners.SuquanClassifier(monotone=True),
    learners.WeightedKendallRegressor(),
    learners.WeightedKendallRegressor("spectral"),
    learners.SuquanRegressor(monotone=True),
]


def top_three(rng, n_rows, n_items):
    ranks, B = random_ranks(rng, n_rows, n_items), rng.normal(size=(n_items, n_items))
    first, second, third = ranks.argsort(axis=1).T[:3]
    return ranks, B[first, second] + B[first, third] + B[second, third]


@pytest.mark.parametrize("form", ["dual", "primal"])
def test_leave_one_out_equals_refitting(rng, form):
    X, targets, weights = rng.normal(size=(12, 3)), rng.normal(size=(12, 2)), rng.random(12) + 0.1
    if form == "dual":
        path = RidgePath.from_gram(X @ X.T, targets, weights)
    else:
        path = RidgePath.from_features(X.__getitem__, targets, weights, np.arange(12))
    design = np.column_stack([X, np.ones(12)])

    def refit(w):
        return np.linalg.solve(design.T * w @ design + 0.3 * np.eye(4), design.T * w @ targets)

    twin = [design[row] @ refit(weights * (np.arange(12) != row)) for row in range(12)]
    assert_allclose(path.held_out(0.3), twin)
    coef, intercept = path.coefficients(0.3)
    assert_allclose((X @ X.T if form == "dual" else X) @ coef + intercept, design @ refit(weights))


@pytest.mark.parametrize("n_checked", [None, 30, 22])
def test_leaving_out_groups_equals_refitting(rng, n_checked):
    X, targets, weights = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)), rng.random(30) + 0.1
    groups = rng.permutation(np.repeat([0, 2, 3, 4, 5, 6, 7, 9], [1, 1, 2, 2, 3, 3, 7, 11]))
    if n_checked is None:
        path = RidgePath.from_gram(X @ X.T, targets, weights, groups)
    else:
        path = RidgePath.from_features(
            X.__getitem__, targets, weights, np.arange(n_checked), groups=groups
        )
    design = np.column_stack([X, np.ones(30)])

    def refit(w):
        return np.linalg.solve(design.T * w @ design + 0.3 * np.eye(4), design.T * w @ targets)

    twin = [design[row] @ refit(weights * (groups != groups[row])) for row in range(30)]
    assert_allclose(path.held_out(0.3), twin[:n_checked])


@pytest.mark.parametrize(
    ("kernel", "max_support", "solver"),
    [
        (None, 2000, "exact"),
        (kernels.KendallKernel(), 50, "features"),
        (kernels.MallowsKernel(), 200, "nystroem"),
    ],
)
def test_machines_learn_from_ties_and_gaps(rng, kernel, max_support, solver):
    full = random_ranks(rng, 900, 7)
    ranks = np.where(rng.random(full.shape) < 0.05, np.nan, np.minimum(full, 6))
    y = full[:, 0] - full[:, 3]
    regressor = learners.RankingRegressor(kernel, max_support=max_support).fit(ranks[:600], y[:600])
    assert regressor.solver_ == solver
    assert regressor.score(ranks[600:], y[600:]) > 0.8
    labels = np.array(["low", "middle", "top"])[np.digitize(y, [-1.5, 1.5])]
    model = learners.RankingClassifier(kernel, max_support=max_support).fit(
        ranks[:600], labels[:600]
    )
    accuracy = model.score(ranks[600:], labels[600:])
    assert accuracy > 0.7
    assert model.predict_proba(ranks[600:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_the_machine_picks_the_kernel_that_can_see_the_signal(rng):
    ranks = random_ranks(rng, 300, 5)
    y = (ranks[:, 0] < ranks[:, 1]) ^ (ranks[:, 2] < ranks[:, 3])
    model = learners.RankingClassifier().fit(ranks, y)
    assert isinstance(model.kernel_, kernels.MallowsKernel)
    assert model.score(ranks, y) == 1
    fixed = learners.RankingClassifier(kernels.MallowsKernel(0.123, "fixed")).fit(ranks, y)
    assert fixed.kernel_.gamma == 0.123


@pytest.mark.parametrize("kernel", [None, kernels.MallowsKernel()])
def test_rows_too_few_to_show_a_signal_still_split_new_rows(rng, kernel):
    y = np.arange(210) % 2
    for _ in range(10):
        X = rng.normal(size=(210, 100)) + 2 * rng.normal(size=100)
        model = learners.RankingClassifier(kernel, input="scores").fit(X[:10], y[:10])
        assert 0.15 < model.predict(X[10:]).mean() < 0.85


def test_swapping_the_factors_inverts_the_ranking(rng):
    ranks = random_ranks(rng, 20, 6)
    B = np.triu(rng.normal(size=(6, 6)), 1)
    U = np.triu(rng.normal(size=(6, 6)), 1)
    forward = item_pair_features(check_rankings(ranks), U) @ B.ravel()
    assert_allclose(forward, item_pair_features(check_rankings(inverse(ranks)), B) @ U.ravel())


def test_both_feature_maps_give_the_expected_model_value(rng):
    ranks = random_ranks(rng, 20, 5, "ties")
    B = rng.normal(size=(5, 5))
    U = np.triu(rng.normal(size=(5, 5)), 1)
    twin = [expected(lambda full: (B * U[full[:, None] - 1, full - 1]).sum(), row) for row in ranks]
    table = check_rankings(ranks)
    assert_allclose(item_pair_features(table, U) @ B.ravel(), twin)
    assert_allclose(position_pair_features(table, B) @ U[np.triu_indices(5, 1)], twin)


@pytest.mark.parametrize("model", BILINEAR, ids=repr)
def test_the_objective_never_rises(rng, model):
    ranks = np.vstack([random_ranks(rng, 150, 6), random_ranks(rng, 50, 6, "ties")])
    y = check_rankings(ranks).centred()[:, :3].argmax(axis=1)
    frame = pd.DataFrame(ranks, columns=list("abcdef"))
    model = type(model)(**model.get_params() | {"alpha": 0.01}).fit(
        frame, y, rng.integers(1, 4, 200)
    )
    assert (np.diff(model.objective_history_) <= 1e-12).all()
    assert len(model.objective_history_) > 2 or model.method == "spectral"
    assert model.score(frame[list("fedcba")], y) == model.score(frame, y) > 0.5
    if getattr(model, "monotone", False):
        assert (np.diff(model.quantiles_) <= 0).all()


@pytest.mark.parametrize("method", ["alternating", "spectral"])
def test_planted_positions_are_recovered(rng, method):
    ranks, score = top_three(rng, 2400, 7)
    distinct = np.sort(np.unique(ranks, axis=0, return_index=True)[1])  # So that recall is no help.
    ranks, y = ranks[distinct], (score > np.median(score))[distinct]
    model = learners.WeightedKendallClassifier(method).fit(ranks[:1200], y[:1200])
    plain = learners.RankingClassifier(kernels.KendallKernel()).fit(ranks[:1200], y[:1200])
    to_beat = plain.score(ranks[1200:], y[1200:]) + (0.25 if method == "alternating" else 0.1)
    assert model.score(ranks[1200:], y[1200:]) > to_beat
    U = model.position_weights_
    assert (U[:3] ** 2).sum() > 0.95 * (U**2).sum()
    reused = learners.RankingClassifier(kernels.WeightedKendallKernel(kernels.PositionMatrix(U)))
    assert reused.fit(ranks[:1200], y[:1200]).score(ranks[1200:], y[1200:]) > to_beat


@pytest.mark.parametrize(
    ("order", "learner"), [(1, learners.SuquanClassifier), (2, learners.WeightedKendallClassifier)]
)
def test_the_models_are_linear_in_fourier_features(rng, order, learner):
    ranks, signal = top_three(rng, 400, 5)
    new = random_ranks(rng, 400, 5)
    log_odds = learner(alpha=0.1).fit(ranks, signal > np.median(signal)).decision_function(new)
    features = FourierEmbedding(order).fit_transform(new)
    assert LinearRegression().fit(features, log_odds).score(features, log_odds) > 0.999999


def test_the_spectral_weights_are_the_leading_singular_vector(rng):
    ranks, y = all_ranks(4), rng.random(24) < 0.4
    matrices = np.eye(4)[ranks - 1]
    tensors = np.array([np.kron(matrix, matrix) for matrix in matrices])
    upper = np.triu(np.ones((4, 4), bool), 1)
    vector = np.linalg.svd((tensors[y].mean(axis=0) - tensors[~y].mean(axis=0))[:, upper.ravel()])[
        2
    ][0]
    U = learners.WeightedKendallClassifier("spectral", alpha=1).fit(ranks, y).position_weights_
    assert abs(U[upper] @ vector) == pytest.approx(6**0.5)


def test_suquan_learns_its_quantiles(rng):
    ranks, quantiles = random_ranks(rng, 500, 8).astype(int), np.array([3, 1, 1, 0, 0, 0, -1, -4.0])
    model = learners.SuquanRegressor(monotone=True).fit(
        ranks, quantiles[ranks - 1] @ rng.normal(size=8)
    )
    assert np.corrcoef(model.quantiles_, quantiles)[0, 1] > 0.999
    assert_array_equal(model.transform(ranks), model.quantiles_[ranks - 1])
    assert model.transform([[1, 1, 3, 4, 5, 6, 7, 8]])[0, 0] == pytest.approx(
        model.quantiles_[:2].mean()
    )


def test_suquan_does_not_fit_noise_with_more_positions_than_rows(rng):
    y = np.arange(560) % 2
    ranks = (
        (rng.normal(size=(560, 600)) + np.outer(y, rng.normal(size=600) / 4)).argsort().argsort()
    )
    model = learners.SuquanClassifier().fit(ranks[:60], y[:60])
    assert model.score(ranks[60:], y[60:]) > 0.93
    assert np.abs(np.diff(model.quantiles_)).mean() < 0.05


def test_refusals_and_unfinished_fits(rng):
    ranks, y = top_three(rng, 100, 5)
    with pytest.warns(ApproximationWarning, match="did not converge"):
        learners.WeightedKendallRegressor(alpha=0.01, max_iter=1).fit(ranks, y)
    with pytest.raises(ValueError, match="kernel must be"):
        learners.RankingRegressor("rbf").fit(ranks, y)
    with pytest.raises(ValueError, match="in row 3"):
        learners.RankingRegressor().fit(ranks, np.where(np.arange(100) == 3, np.nan, y))
    ranks[7, 2] = np.nan
    with pytest.raises(ValueError, match="row 7 leaves item 2"):
        learners.SuquanRegressor().fit(ranks, y)
