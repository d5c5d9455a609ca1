"""The compiled and closed-form parts of the regressors, against slow twins."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import log_expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from twins import random_ranks

from permlearn import LabelRanker, SparseRankings, from_scores
from permlearn._choice import fit_local_worths
from permlearn._learning.inputs import Inputs
from permlearn._learning.ridge import PENALTIES, fit_dual, local_search, whitening
from permlearn._learning.rows import Rows
from permlearn.label_ranking.learners import adamw, forest, listwise_linear, network, ridge, scales
from permlearn.label_ranking.learners.blend import Blend
from permlearn.label_ranking.learners.growth import grow_tree
from permlearn.label_ranking.learners.machines import PairMachines
from permlearn.label_ranking.learners.neighbors import Neighbors
from permlearn.label_ranking.learners.pair_loss import loss_gradient, pair_table
from permlearn.label_ranking.learners.ridge import KernelRidge
from permlearn.label_ranking.learners.sparse_ridge import SparseRidge
from permlearn.label_ranking.learners.task import Task
from permlearn.models import PlackettLuce
from permlearn.rankings import check_rankings, observe


def training(rng, width=3, masked=False):
    X = rng.normal(size=(60, width))
    weights = (rng.random((60, 3)) < 0.7) if masked else np.ones((60, 1))
    targets = np.sign(X[:, :3] + rng.normal(0, 0.5, (60, 3))) * weights
    return Rows(X, targets.astype(np.float32), weights.astype(np.float32))


def as_inputs(X):
    return Inputs(X, X, X, X)


def as_task(means, effort=0.2):
    """The task of learning these signs of three items' pairs, with the rows left in order."""
    observed = observe(np.tile([1, 2, 3], (len(means), 1)))
    membership = sparse.eye_array(len(means), format="csr")
    return Task(
        observed, as_inputs(means.X), membership, None, effort, 1, means.targets, means, True
    )


@pytest.mark.parametrize("width", [3, 20])
def test_neighbours(rng, width):
    data, model, points = training(rng, width), Neighbors(), rng.normal(size=(9, width))
    held_out = model.fit(as_task(data), rng)
    twin = KNeighborsRegressor(model.count_, weights=lambda d: d**-model.power_).fit(
        data.X, data.targets
    )
    assert_allclose(model.predictor()(as_inputs(points)), twin.predict(points), atol=1e-4)
    assert_allclose(held_out, twin.predict(None), atol=1e-4)


def test_masked_ridge_fits_each_target_on_its_own_rows(rng):
    data, model = training(rng, masked=True), KernelRidge()
    model.fit(as_task(data), rng)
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
        assert_allclose(model.predict(as_inputs(data.X))[:, column], expected, atol=1e-6)


@pytest.mark.parametrize("groups", [None, np.sqrt(np.arange(30)).astype(int)])
def test_a_dual_fit_holds_out_each_row_or_group(rng, groups):
    X, targets, weights = rng.normal(size=(30, 5)), rng.normal(size=(30, 2)), rng.random(30)
    gram = X @ X.T
    fit = fit_dual(gram, targets, weights, 0.7, groups)
    units = np.arange(30) if groups is None else groups
    for unit in np.unique(units):
        held = units == unit
        twin = ReferenceRidge(0.7).fit(X[~held], targets[~held], weights[~held])
        assert_allclose(fit.held_out[held], twin.predict(X[held]))
    assert_allclose(fit.coefficients, ReferenceRidge(0.7).fit(X, targets, weights).dual_coef_)
    hat = gram @ np.linalg.inv(gram + np.diag(0.7 / weights))
    assert fit.n_parameters == pytest.approx(np.trace(hat))
    last = fit_dual(gram, targets, weights, 0.7, groups, first_held=16)
    assert_allclose(last.held_out, fit.held_out[16:])
    assert_allclose(last.coefficients, fit.coefficients)


@pytest.mark.parametrize("rank", [0, 4, 12])
def test_landmark_features_give_back_the_kernel(rng, rank):
    X = rng.normal(size=(12, rank))
    features = X @ X.T @ whitening(X @ X.T)
    assert features.shape == X.shape
    assert_allclose(features @ features.T, X @ X.T, atol=1e-8)


def test_single_precision_leaves_a_noisy_landmark_fit_as_it_is(rng):
    task = as_task(training(rng))
    model = KernelRidge()
    model.gamma_ = 0.2
    fits = []
    for penalty in (8, len(PENALTIES) - 1):  # The tuned penalty only chooses the precision.
        held_out = model._fit_landmarks(task.means.X, task, ridge._Tuning(0, penalty, 40))
        fits.append(np.vstack([held_out, model.predict(task.inputs)]))
    assert 0 < np.abs(fits[0] - fits[1]).max() < 1e-3


def test_a_wide_linear_fit_is_the_same_in_the_span_of_its_rows(rng, monkeypatch):
    X = sparse.random_array((90, 300), density=0.1, format="csr", random_state=0)
    tags = from_scores(X @ rng.normal(size=(300, 5)) + X[:, :5].toarray() * 9) <= 2
    observed = observe(SparseRankings.from_labels(tags[:60]))
    inputs = Inputs(None, X, X @ rng.normal(size=(300, 3)))
    task = Task.merge(observed, inputs[:60], np.ones(60, bool), 25.0, 1, rng)

    def utilities():
        model = listwise_linear.ListwiseLinear()
        return np.vstack([model.fit(task, rng), model.predictor()(inputs[60:])])

    spanned = utilities()
    monkeypatch.setattr(listwise_linear, "_MOST_SPANNED_ROWS", 0)
    assert 0 < np.abs(spanned - utilities()).max() < 0.05 * spanned.std()


def two_clouds(rng, gap):
    X = rng.normal(size=(120, 4))
    signs = np.sign(rng.normal(size=(120, 3)))
    X[:, :3] += gap * signs
    weights = rng.uniform(0.5, 2, (120, 3)) * (rng.random((120, 3)) < 0.8)
    return as_task(Rows(X, (signs * (weights > 0)).astype("f4"), weights.astype("f4")))


def test_each_pair_has_the_machine_of_the_rows_that_observe_it(rng):
    task = two_clouds(rng, gap=3)
    model = PairMachines()
    held_out = model.fit(task, rng)
    X, fold = task.means.X, task.folds[0]
    log_odds = np.arctanh(np.vstack([model.predict(task.inputs), held_out[fold]]))
    margins = []
    for signs, weights in zip(task.means.targets.T, task.means.weights.T, strict=True):
        rows = np.flatnonzero(weights)
        whole, rest = (
            SVC(gamma=1 / X.var(axis=0).sum()).fit(X[part], signs[part], weights[part])
            for part in (rows, np.setdiff1d(rows, fold))
        )
        margins.append(np.append(whole.decision_function(X), rest.decision_function(X[fold])))
    scale = log_odds.std() / np.std(margins)
    assert_allclose(log_odds.T / scale, margins, atol=0.01)
    assert model.prior_weight(task) == 1


@pytest.mark.parametrize(("gap", "takes_part"), [(0.5, False), (3, True)])
def test_the_machines_take_part_only_where_the_rows_nearly_separate(rng, gap, takes_part):
    blend = Blend().of({"svm": PairMachines(), "knn": Neighbors()})
    blend.fit(two_clouds(rng, gap), rng)
    assert ("svm" in blend.members_) == takes_part


def test_the_ridge_takes_heavy_rows_that_all_but_coincide(rng):
    X = np.repeat(rng.normal(size=(20, 2)), 10, axis=0) + rng.normal(0, 1e-7, (200, 2))
    ranks = np.where(X[:, :1] > 0, [2, 3, 1], [1, 2, 3])
    ranker = LabelRanker(regressor="ridge").fit(X.astype("f4"), ranks, 10 ** rng.uniform(0, 9, 200))
    assert ranker.score(X, ranks) > 0.9


@pytest.mark.parametrize("related", ["copies", "groups"])
def test_the_sparse_ridge_learns_nothing_from_related_rows(rng, related):
    """The tags are noise, but each document is there three times: exactly, or nearly."""
    words = sparse.random_array((80, 3000), density=0.01, format="csr", random_state=0)
    rows = np.arange(80).repeat(3)
    tags = np.eye(20, dtype=int)[rng.integers(20, size=80)][rows]
    tags[np.arange(240), rng.integers(20, size=240)] = 1
    X, groups = words[rows], None
    if related == "groups":
        X.data *= rng.uniform(0.9, 1.1, X.nnz)
        groups = rows
    observed = observe(SparseRankings.from_labels(tags), groups=groups)
    inputs = Inputs(None, X, X @ rng.normal(size=(3000, 3)))
    task = Task.merge(observed, inputs, np.ones(240, bool), 1.0, 1, rng)
    model = SparseRidge()
    held_out = model.fit(task, rng)

    def hit_rate(utilities):
        return tags[np.arange(240), utilities.argmax(axis=1)[task.input_of_row]].mean()

    assert hit_rate(held_out) < 0.3 < 0.9 < hit_rate(model.predictor()(task.inputs))


def test_the_sparse_ridge_holds_out_one_fold_as_it_does_all(rng):
    X = sparse.random_array((60, 300), density=0.05, format="csr", random_state=0)[[*range(60)] * 2]
    observed = observe(SparseRankings.from_labels(random_ranks(rng, 120, 6) <= 2))
    inputs = Inputs(None, X, X @ rng.normal(size=(300, 3)))
    task = Task.merge(observed, inputs, np.ones(120, bool), 1.0, 1, rng)
    one_fold = SparseRidge().fit(replace(task, most_cross_validated=10), rng)
    assert_allclose(one_fold, SparseRidge().fit(task, rng)[:12], atol=1e-4)


def test_a_search_stops_where_the_gain_is_too_small():
    assert local_search(lambda level: 2.0**-level, 0, -5, 9) == 9
    assert local_search(lambda level: 2.0**-level, 0, -5, 9, least_gain=0.1) == 3


@pytest.mark.parametrize("masked", [False, True])
def test_the_gradient_of_the_feature_scales(rng, masked, monkeypatch):
    real_minimize, objectives = scales.minimize, []

    def spy(objective, start, **options):
        objectives.append(objective)
        return real_minimize(objective, start, **options)

    monkeypatch.setattr(scales, "minimize", spy)
    monkeypatch.setattr(scales, "_BLOCK_CELLS", 1000)
    scales._learn_scales(training(rng, masked=masked), 1.0)
    point = rng.normal(0, 0.3, 3)
    differences = [
        (objectives[0](point + step)[0] - objectives[0](point - step)[0]) / 0.02
        for step in 0.01 * np.eye(3)
    ]
    assert_allclose(objectives[0](point)[1], differences, rtol=0.02, atol=0.05)


@pytest.mark.parametrize(("noise", "is_short"), [(0, False), (3, True)])
def test_only_noisy_targets_cut_the_networks_training_short(rng, noise, is_short):
    X = rng.normal(size=(2600, 4))
    utilities = np.sin(X @ rng.normal(size=(4, 3))) + rng.normal(0, noise, (2600, 3))
    signs = np.sign(utilities[:, [0, 0, 1]] - utilities[:, [1, 2, 2]]).astype(np.float32)
    task = as_task(Rows(X, signs, np.ones((2600, 1), np.float32)))
    assert (network._choose_length(network._with_ones(X), task, rng)[0] < 1) == is_short


def walk(nodes, thresholds, X, rows, node=0):
    """Each node of a tree, with the rows that reach it."""
    yield node, rows
    feature, left, right = nodes[node]
    if feature >= 0:
        is_left = X[rows, feature] <= thresholds[node]
        yield from walk(nodes, thresholds, X, rows[is_left], left)
        yield from walk(nodes, thresholds, X, rows[~is_left], right)


def grow(X, targets, weights, leaf_size, rng):
    columns, rows = np.ascontiguousarray(X.T, np.float32), rng.permutation(len(X))
    return grow_tree(columns, targets.astype(np.float32), weights, rows, leaf_size, rng)


@pytest.mark.parametrize("leaf_size", [1, 3, 8])
def test_a_tree_predicts_the_weighted_mean_of_its_leaf(rng, leaf_size):
    data, model, weights = training(rng), forest.Forest(), rng.uniform(0.1, 3, 60)
    model.targets_, model.mean_ = data.targets, data.mean
    model.weights_, X = weights[:, None].astype(np.float32), data.X.astype(np.float32)
    trees = [grow(X, data.targets, weights, leaf_size, rng) for _ in range(3)]
    model.trees_ = forest._join([forest.Trees(np.zeros(0), *tree) for tree in trees])
    expected = np.zeros((60, 3))
    for nodes, thresholds, members in trees:
        for node, rows in walk(nodes, thresholds, X, np.arange(60)):
            if nodes[node, 0] < 0:
                assert sorted(members[slice(*nodes[node, 1:])]) == list(rows)
                assert len(rows) >= leaf_size
                assert leaf_size > 1 or np.ptp(data.targets[rows], axis=0).max() == 0
                expected[rows] += np.average(data.targets[rows], 0, weights[rows]) / 3
    assert_allclose(model.predict(as_inputs(X)), expected, atol=1e-5)


def test_a_large_node_finds_a_split_that_its_sample_hides(rng):
    X = np.zeros((5000, 1))
    X[rng.integers(5000)] = 1
    for _ in range(3):
        nodes, _, _ = grow(X, X, np.ones(5000), 1, rng)
        assert len(nodes) == 3


def test_on_flags_each_node_takes_the_best_split(rng):
    # Any threshold on a flag gives the same two sides, so nothing is left to chance.
    X, weights = rng.integers(2, size=(200, 8)).astype(float), rng.uniform(0.1, 3, 200)
    targets = X @ rng.normal(size=(8, 5)) + rng.normal(size=(200, 5))

    def error(rows):
        return weights[rows] @ (targets[rows] - np.average(targets[rows], 0, weights[rows])) ** 2

    nodes, thresholds, _ = grow(X, targets, weights, 2, rng)
    for node, rows in walk(nodes, thresholds, X, np.arange(200)):
        sides = {f: (rows[X[rows, f] == 0], rows[X[rows, f] == 1]) for f in range(8)}
        errors = {
            f: sum(map(error, two)).sum() for f, two in sides.items() if min(map(len, two)) > 1
        }
        assert errors.get(nodes[node, 0], -1) == pytest.approx(min(errors.values(), default=-1))


@pytest.mark.parametrize("width", [4, 60])
def test_trees_are_as_accurate_as_scikit_learns(rng, width):
    X = rng.normal(size=(1300, width)).astype(np.float32)
    targets = np.sign(X[:, :3] + X[:, 1:4] ** 2 - 1)
    data = Rows(X[:300], targets[:300], np.ones((300, 1), np.float32))
    model = forest.Forest()
    model.fit(as_task(data, effort=1.0), rng)
    twin = ExtraTreesRegressor(
        200, min_samples_leaf=model.leaf_size_, max_features=min(width, 36), random_state=0
    ).fit(X[:300], targets[:300])
    predictions = model.predict(as_inputs(X[300:])), twin.predict(X[300:])
    ours, theirs = (np.mean((found - targets[300:]) ** 2) for found in predictions)
    assert ours < 1.08 * theirs  # Each of ours sees 85% of the rows.


def test_a_large_pure_leaf_keeps_a_sample_of_its_rows(rng):
    X = np.repeat([[0.0], [1.0]], 500, axis=0)
    nodes, _, members = grow(X, X, np.ones(1000), 1, rng)
    assert nodes.tolist() == [[0, 1, 2], [-1, 0, 64], [-1, 64, 128]]
    assert X[members, 0].tolist() == [0] * 64 + [1] * 64


def logistic_twin(outputs, data):
    i, j = np.triu_indices(3, 1)
    return -(data.weights * log_expit(data.targets * (outputs[:, i] - outputs[:, j]))).sum() / 3


@pytest.mark.parametrize("spread", [1, 100, 1000])
def test_the_pairwise_logistic_loss(rng, spread):
    data, outputs = training(rng, masked=True), rng.normal(0, spread, size=(60, 3))
    gradient = np.empty((60, 3))
    loss = loss_gradient(
        outputs, np.arange(60), data.targets, data.weights, pair_table(3), 0, gradient
    )
    assert loss == pytest.approx(logistic_twin(outputs, data))
    slopes = approx_fprime(
        outputs.ravel(), lambda flat: logistic_twin(flat.reshape(60, 3), data), 1e-5
    )
    assert_allclose(gradient.ravel(), slopes, atol=1e-5)


def test_backpropagation(rng):
    data, shapes = training(rng), [(3, 4), (4, 4), (4, 3), (3, 3)]
    state, layers, gradients = network._allocate(shapes)
    state[0] = rng.normal(size=state.shape[2])

    def activate(x):
        return np.where(np.arange(4) == 0, 1, x * (1 + x / np.sqrt(1 + x**2)) / 2)

    def loss(flat):
        a, b, c, d = map(np.reshape, np.split(flat, [12, 28, 40]), shapes)
        return logistic_twin(activate(activate(data.X @ a) @ b) @ c + data.X @ d, data)

    slopes = approx_fprime(state[0, 0].astype(float), loss)
    batch = data.X.astype(np.float32), np.arange(60)[None], data.targets, data.weights
    work = np.empty((60, 3), np.float32), *network._make_room(60, layers)
    network._take_steps(*batch, pair_table(3), state, layers, gradients, *work, np.zeros(1), 0)
    assert_allclose(state[1, 0], slopes, atol=1e-3)


def test_the_optimiser_is_adamw_on_the_given_rows(rng):
    values = rng.normal(size=(5, 4)).astype(np.float32)
    moments, rows = np.zeros((2, 5, 4), np.float32), np.array([3, 1])
    twin, mean, square = values.astype(float), 0, 0
    for step in range(10):
        gradient = rng.normal(size=(2, 4)).astype(np.float32)
        rate = 0.05 * adamw.bias_correction(step)
        adamw.update_rows(values, moments, rows, gradient, rate, 0.01, 1e-12)
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.99 * square + 0.01 * gradient**2
        direction = mean / (1 - 0.9 ** (step + 1)) / np.sqrt(square / (1 - 0.99 ** (step + 1)))
        twin[rows] = 0.99 * twin[rows] - 0.05 * direction
    assert_allclose(values, twin, atol=1e-5)


@pytest.mark.parametrize("width", [3, 20])
def test_a_given_number_of_neighbours_is_weighted_by_inverse_squares(rng, width):
    data, model, points = training(rng, width), Neighbors(count=7), rng.normal(size=(90, width))
    model.fit(as_task(data), rng)
    twin = KNeighborsRegressor(7, weights=lambda d: d**-2.0).fit(data.X, data.targets)
    assert_allclose(model.predictor()(as_inputs(points)), twin.predict(points), atol=1e-4)


@pytest.mark.parametrize("kind", ["full", "ties", "gaps"])
@pytest.mark.parametrize("n_items", [2, 5, 20])
def test_local_worths_are_those_of_separate_fits(rng, kind, n_items):
    ranks = random_ranks(rng, 30, n_items, kind)
    weights = (rng.random((8, 30)) < 0.2) * 10 ** rng.uniform(-3, 3, (8, 30))
    weights[:, 0] += 1
    found = fit_local_worths(check_rankings(ranks), sparse.csr_array(weights))
    with warnings.catch_warnings(action="ignore"):
        twin = PlackettLuce(alpha=1 / 25, ties="unrecorded", weight_kind="count")
        expected = [twin.fit(ranks, sample_weight=own).log_worth_ for own in weights]
    assert_allclose(found, expected, atol=1e-7)
