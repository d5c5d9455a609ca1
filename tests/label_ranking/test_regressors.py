"""The compiled and closed-form parts of the regressors, against slow twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import log_expit
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from permlearn._learning.ridge import PENALTIES
from permlearn.label_ranking._regressors import forest, neural
from permlearn.label_ranking._regressors.base import Training
from permlearn.label_ranking._regressors.loss import loss_gradient, pair_table
from permlearn.label_ranking._regressors.neighbors import Neighbors
from permlearn.label_ranking._regressors.ridge import KernelRidge


def training(rng, width=3, masked=False):
    X = rng.normal(size=(60, width))
    weights = (rng.random((60, 3)) < 0.7) if masked else np.ones((60, 1))
    targets = np.sign(X[:, :3] + rng.normal(0, 0.5, (60, 3))) * weights
    return Training(X, targets.astype(np.float32), weights.astype(np.float32), 3, 0.2, 1)


@pytest.mark.parametrize("width", [3, 20])
def test_neighbours(rng, width):
    data, model, points = training(rng, width), Neighbors(), rng.normal(size=(9, width))
    held_out = model.fit(data, rng)
    twin = KNeighborsRegressor(model.count_, weights=lambda d: d**-model.power_).fit(
        data.X, data.targets
    )
    assert_allclose(model.predictor()(points), twin.predict(points), atol=1e-4)
    assert_allclose(held_out, twin.predict(None), atol=1e-4)


def test_masked_ridge_fits_each_target_on_its_own_rows(rng):
    data, model = training(rng, masked=True), KernelRidge()
    model.fit(data, rng)
    gram = np.exp(-model.gamma_ * ((data.X[:, None] - data.X) ** 2).sum(axis=2)) + 1

    def twin(penalty, column, rows, at):
        ridge = ReferenceRidge(penalty, kernel="precomputed")
        ridge.fit(gram[np.ix_(rows, rows)], data.targets[rows, column] - data.mean[column])
        return ridge.predict(gram[np.ix_(at, rows)]) + data.mean[column]

    def leave_one_out(penalty):
        error = 0
        for column in range(3):
            rows = np.flatnonzero(data.weights[:, column])
            hat = np.linalg.inv(gram[np.ix_(rows, rows)] + penalty * np.eye(len(rows)))
            error += np.sum(
                (hat @ (data.targets[rows, column] - data.mean[column]) / hat.diagonal()) ** 2
            )
        return error

    penalty = min(PENALTIES, key=leave_one_out)
    assert PENALTIES[-1] < penalty < PENALTIES[0]
    for column in range(3):
        expected = twin(penalty, column, np.flatnonzero(data.weights[:, column]), range(60))
        assert_allclose(model.predict(data.X)[:, column], expected, atol=1e-6)


def test_stored_trees_predict_as_scikit_learns_do(rng):
    data, model = training(rng), forest.Forest()
    X, points = data.X.astype(np.float32), rng.normal(size=(30, 3))
    model.targets_, model.weights_, model.mean_ = data.targets, data.weights, data.mean
    model.trees_ = forest._join(
        [forest._grow(X, data.targets, np.ones(60), 3, seed) for seed in (1, 2)]
    )
    options = {"splitter": "random", "min_samples_leaf": 3, "min_impurity_decrease": 1e-14}
    twins = [
        DecisionTreeRegressor(random_state=seed, **options).fit(X, data.targets) for seed in (1, 2)
    ]
    assert_allclose(
        model.predict(points), np.mean([t.predict(points) for t in twins], axis=0), atol=1e-5
    )


def logistic_twin(outputs, data):
    i, j = np.triu_indices(3, 1)
    return -(data.weights * log_expit(data.targets * (outputs[:, i] - outputs[:, j]))).sum() / 3


def test_the_pairwise_logistic_loss(rng):
    data, outputs = training(rng, masked=True), rng.normal(size=(60, 3))
    loss, gradient = loss_gradient(
        outputs, np.arange(60), data.targets, data.weights, pair_table(3), 0
    )
    assert loss == pytest.approx(logistic_twin(outputs, data))
    slopes = approx_fprime(outputs.ravel(), lambda flat: logistic_twin(flat.reshape(60, 3), data))
    assert_allclose(gradient.ravel(), slopes, atol=1e-5)


def test_backpropagation(rng):
    data, shapes = training(rng), [(3, 4), (4, 4), (4, 3), (3, 3)]
    layers = tuple(rng.normal(size=shape).astype(np.float32) for shape in shapes)

    def activate(x):
        return np.where(np.arange(4) == 0, 1, x * (1 + x / np.sqrt(1 + x**2)) / 2)

    def loss(flat):
        a, b, c, d = map(np.reshape, np.split(flat, [12, 28, 40]), shapes)
        return logistic_twin(activate(activate(data.X @ a) @ b) @ c + data.X @ d, data)

    slopes = approx_fprime(np.concatenate([layer.ravel() for layer in layers], dtype=float), loss)
    moments = tuple(np.zeros((2, layer.size), np.float32) for layer in layers)
    batch = data.X.astype(np.float32), np.arange(60)[None], data.targets, data.weights
    neural._adam_steps(*batch, pair_table(3), layers, moments, np.zeros(1), 0)
    assert_allclose(10 * np.concatenate([moment[0] for moment in moments]), slopes, atol=1e-3)
