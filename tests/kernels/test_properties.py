"""What holds for all kernels, and their use in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from twins import random_ranks

from permlearn import kernels as k
from permlearn.exceptions import DataWarning
from permlearn.rankings._table import check_rankings

weighted = k.WeightedKendallKernel
KERNELS = [
    k.KendallKernel(),
    k.KendallKernel(normalize=True),
    k.MallowsKernel(0.1),
    weighted(k.TopK(4)),
    weighted(k.Additive("log"), normalize=True),
    weighted(k.Multiplicative("hyperbolic")),
    weighted(k.Average()),
    weighted(k.PositionMatrix(np.cos(np.arange(36)).reshape(6, 6))),
    weighted(k.PositionKernel(lambda p, q: np.minimum(p[1], q[1]))),
    k.HigherOrderKendallKernel(3, normalize=True),
    k.SpearmanKernel(),
    k.DiffusionKernel(0.3),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_kernel_laws(rng, kernel):
    ranks = random_ranks(rng, 40, 6)
    if not isinstance(kernel, k.DiffusionKernel):
        ranks = np.vstack([ranks, random_ranks(rng, 20, 6, "ties"), np.full(6, 2)])
    ranks.setflags(write=False)
    gram = kernel(ranks)
    assert_array_equal(gram, gram.T)
    assert np.linalg.eigvalsh(gram).min() > -1e-9
    assert_allclose(kernel.diag(ranks), gram.diagonal(), atol=1e-12)
    assert_allclose(kernel(ranks[:, [3, 0, 4, 5, 2, 1]]), gram, atol=1e-10)
    frame = pd.DataFrame(ranks, columns=list("abcdef"))
    assert_allclose(kernel(frame, frame[list("cabfde")]), gram, atol=1e-10)
    assert clone(kernel) == kernel
    if np.isfinite(kernel._n_features(6)):
        features = kernel._features(check_rankings(ranks))
        assert_allclose(features @ features.T, gram, atol=1e-10)


@pytest.mark.parametrize("kernel", [k.KendallKernel(), k.MallowsKernel(), weighted(k.Average())])
def test_scikit_learn_takes_them(rng, kernel):
    ranks = random_ranks(rng, 90, 4)
    y = (ranks[:, 0] < ranks[:, 2]).astype(int)
    gram = kernel(ranks)
    assert SVC(kernel=kernel, C=50).fit(ranks, y).score(ranks, y) == 1
    assert GaussianProcessClassifier(kernel, optimizer=None).fit(ranks, y).score(ranks, y) > 0.85
    ridge = KernelRidge(kernel=kernel).fit(ranks, y).predict(ranks)
    assert_allclose(ridge, gram @ np.linalg.solve(gram + np.eye(90), y), atol=1e-10)
    spectrum = KernelPCA(2, kernel=kernel).fit(ranks).eigenvalues_
    assert_allclose(spectrum, KernelPCA(2, kernel="precomputed").fit(gram).eigenvalues_)
    features = Nystroem(kernel, n_components=90).fit_transform(ranks)
    assert_allclose(features @ features.T, gram, atol=1e-5)


def test_gamma_has_a_gradient_and_is_learned(rng):
    ranks, kernel = random_ranks(rng, 60, 5, "ties"), k.MallowsKernel(0.2)
    gram, gradient = kernel(ranks, eval_gradient=True)
    moved = kernel.clone_with_theta(kernel.theta + 1e-7)(ranks)
    assert_allclose(gradient[:, :, 0], (moved - gram) / 1e-7, atol=1e-6)
    assert k.MallowsKernel(0.2, "fixed")(ranks, eval_gradient=True)[1].shape == (60, 60, 0)
    y = rng.multivariate_normal(np.zeros(60), gram + 0.01 * np.eye(60))
    process = GaussianProcessRegressor(k.MallowsKernel(2.0) + WhiteKernel(0.01, "fixed"))
    assert process.fit(ranks, y).kernel_.k1.gamma == pytest.approx(0.2, rel=0.5)


def test_weights_can_be_searched(rng):
    ranks = random_ranks(rng, 300, 6)
    y = (ranks[:, :3] <= 2).sum(axis=1) == 1
    search = GridSearchCV(SVC(kernel=weighted(k.TopK(6))), {"kernel__weights__k": [6, 2]}, cv=3)
    assert search.fit(ranks, y).best_params_ == {"kernel__weights__k": 2}


@pytest.mark.parametrize("weights", [k.Additive(), k.Multiplicative(), k.TopK(2)])
def test_the_top_weighs_more(weights):
    top, bottom = weighted(weights)([[1, 2, 3, 4]], [[2, 1, 3, 4], [1, 2, 4, 3]])[0]
    assert top < bottom


@pytest.mark.parametrize(
    ("kernel", "ranks", "message"),
    [
        (weighted(k.TopK(2)), [[1, 2], [1, np.nan]], "row 1 leaves item 1 unranked"),
        (weighted("top"), [[1, 2]], "weights must be TopK"),
        (weighted(k.TopK(0)), [[1, 2]], "k must be a whole number"),
        (weighted(k.Additive([1, 2, 3])), [[1, 2]], r"u has shape \(3,\)"),
        (weighted(k.PositionKernel(-np.eye(3))), [[1, 2, 3]], "not positive semi-definite"),
        (k.MallowsKernel(-1), [[1, 2]], "gamma must be"),
        (k.HigherOrderKendallKernel(3), [[1, 2]], "more than the 2 items"),
        (k.DiffusionKernel(), [np.arange(33)], "at most 32 items, and got 33"),
        (k.DiffusionKernel(), [[1, 1, 2]], "row 0 ties item 0"),
    ],
)
def test_refusals(kernel, ranks, message):
    with pytest.raises(ValueError, match=message):
        kernel(ranks)


def test_only_directed_kernels_warn_of_scores(rng):
    scores = rng.random((3, 5))
    assert_allclose(k.KendallKernel()(scores), k.KendallKernel()(-scores))
    with pytest.warns(DataWarning, match="from_scores"):
        weighted(k.TopK(2))(scores)


def test_position_weights_are_cloned_and_searched_like_estimators():
    kernel = weighted(k.TopK(2))
    changed = clone(kernel).set_params(weights__k=3)
    assert (kernel.weights, changed.weights.get_params()) == (k.TopK(2), {"k": 3})
    assert repr([changed.weights, clone(k.Average())]) == "[TopK(k=3), Average()]"
    with pytest.raises(ValueError, match="must be one of 'k', not 'u'"):
        kernel.set_params(weights__u="log")
