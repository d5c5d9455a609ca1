"""The Plackett-Luce likelihood in all its forms, against slow twins and published fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from twins import KINDS, completions, random_ranks

from permlearn import SparseRankings, from_orders, load_model, save_model
from permlearn._choice import Choices, EntryEffects, EntryLikelihood, ItemWorths, Utility, to_array
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models import Mixture, PlackettLuce
from permlearn.rankings import Rankings, check_rankings, check_sparse


def luce_twin(row, log_worth):
    """The probability of a row, summed over its tie-breaks."""
    worth, total = np.exp(log_worth)[~np.isnan(row)], 0.0
    for full in completions(row[~np.isnan(row)]) if len(worth) else [[]]:
        ordered = worth[np.argsort(full)]
        total += np.prod(ordered / ordered[::-1].cumsum()[::-1])
    return total


def check_derivatives(choices, weights, point):
    """The matrix, its products and the rows' gradients all agree with finite differences."""
    sums = choices.evaluate(weights, point)
    choices.is_direct = False
    implicit = choices.evaluate(weights, point).information
    for at, unit in enumerate(np.eye(len(point))):
        up, down = (choices.evaluate(weights, point + step * unit) for step in (1e-4, -1e-4))
        assert (up.value - down.value) / 2e-4 == pytest.approx(sums.gradient[at], abs=1e-6)
        assert_allclose((down.gradient - up.gradient) / 2e-4, sums.information[at], atol=1e-6)
        assert_allclose(implicit @ unit, sums.information[at], atol=1e-10)
    changes = 1e-4 * np.eye(len(point))
    scores = [[choices.log_probabilities(point + sign * c) for c in changes] for sign in (1, -1)]
    by_row = weights * np.subtract(*scores) / 2e-4
    found = np.vstack([to_array(part) for _, part in choices.row_gradients(weights, point)])
    assert_allclose(choices.tails(point).reduce(found), by_row.T, atol=1e-6)


def simulate_pairs(rng, log_worth, n_rows, delta=0.0):
    first = rng.integers(len(log_worth), size=n_rows)
    second = (first + rng.integers(1, len(log_worth), n_rows)) % len(log_worth)
    a, b = log_worth[first], log_worth[second]
    utilities = np.array([b, np.log(delta + 1e-300) + (a + b) / 2, a])
    outcome = rng.gumbel(utilities).argmax(axis=0) / 2
    return SparseRankings.from_pairs(first, second, outcome, range(len(log_worth)))


def simulate_lists(rng, log_worth, n_rows):
    """Top-k lists of 0 to 4 items, some with a tie, and some of only the items listed."""
    orders = np.argsort(-rng.gumbel(log_worth, size=(n_rows, len(log_worth))), axis=1)
    ranks = np.minimum(orders.argsort(axis=1) + 1.0, rng.integers(1, 6, (n_rows, 1)))
    ranks[::3] = np.maximum(ranks[::3], 2)
    ranks[::4] = np.where(ranks[::4] == ranks[::4].max(axis=1)[:, None], np.nan, ranks[::4])
    return ranks[np.nan_to_num(ranks).max(axis=1) > 2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1, 8])
def test_the_likelihood_and_its_derivatives(rng, kind, scale):
    ranks, point = random_ranks(rng, 20, 5, kind), scale * np.array([0.2, 1.1, -1.4, 0.6, -0.5])
    choices = Choices(check_rankings(ranks))
    twin = np.log([luce_twin(row, point) for row in ranks])
    assert_allclose(choices.log_probabilities(point), twin, atol=1e-8)
    check_derivatives(choices, rng.random(20), point)


@pytest.mark.parametrize("kind", KINDS)
def test_long_rows_give_one_information_matrix_by_every_route(rng, kind):
    table = check_sparse(np.minimum(random_ranks(rng, 6, 20, kind), 17))
    point, weights = 30 * rng.normal(size=20), rng.random(6)
    by_item = EntryLikelihood(table.indptr, table.levels, point, weights, columns=table.indices)
    offsets = 1e4 * table.entry_rows  # What all of a row's entries share changes nothing.
    by_entry = EntryLikelihood(table.indptr, table.levels, point[table.indices] + offsets, weights)
    items = np.eye(20)[table.indices]
    assert by_entry.value == pytest.approx(by_item.value)
    assert_allclose(by_entry.gradient @ items, by_item.gradient, atol=1e-9)
    assert_allclose(
        items.T @ by_entry.sparse_information() @ items, by_item.information(), atol=1e-9
    )
    assert_allclose(
        [by_item.product(unit) for unit in np.eye(20)], by_item.information(), atol=1e-9
    )


@pytest.mark.parametrize("scale", [1, 40])
@pytest.mark.parametrize("ties", ["unrecorded", "davidson"])
def test_unlisted_items_need_no_entries(rng, scale, ties):
    point = scale * rng.normal(size=33)
    table = check_sparse(simulate_lists(rng, point, 30))
    point, weights = np.append(point, [-0.3][: ties == "davidson"]), rng.random(len(table))
    lists, full = Choices(table, ties=ties), Choices(Rankings.from_sparse(table), ties=ties)
    for name, value in vars(full.evaluate(weights, point)).items():
        assert_allclose(getattr(lists.evaluate(weights, point), name), value, atol=1e-9)
    if scale == 1:
        check_derivatives(lists, weights, point)


@pytest.mark.parametrize("ties", ["half", "davidson"])
def test_draws_and_controls_follow_their_formulas(rng, ties):
    table = check_sparse(simulate_pairs(rng, np.zeros(4), 30, delta=1))
    controls, point = rng.normal(size=(60, 1)), rng.normal(size=5 + (ties == "davidson"))
    a, b = np.exp(point[table.indices] + controls[:, 0] * point[4]).reshape(-1, 2).T
    draw = np.sqrt(a * b) * (np.exp(point[-1]) if ties == "davidson" else 1)
    twin = np.where(table.tied, draw, a) / (a + b + draw * (ties == "davidson"))
    choices = Choices(table, Utility(ItemWorths(4), EntryEffects(controls)), ties)
    assert_allclose(np.exp(choices.log_probabilities(point)), twin)
    check_derivatives(choices, rng.random(30), point)


def test_the_three_readings_of_a_draw():
    ranks, counts = [[1, 2], [2, 1], [1, 1]], [3, 1, 96]
    model = PlackettLuce(ties="unrecorded").fit(ranks, sample_weight=counts)
    assert model.log_worth_[0] == pytest.approx(np.log(3) / 2)
    model.set_params(ties="half").fit(ranks, sample_weight=counts)
    assert model.log_worth_[0] == pytest.approx(np.log(51 / 49) / 2)
    model.set_params(ties="davidson").fit(ranks, sample_weight=counts)
    assert_allclose(np.exp(model.score_samples(ranks)), [0.03, 0.01, 0.96])
    assert model.fit(ranks[:2]).delta_ == 0
    with pytest.warns(ApproximationWarning, match="No finite estimate"):
        assert np.isfinite(model.fit(ranks[::2]).delta_)
    with pytest.warns(DataWarning, match="all items tie"):
        model.fit([[1, 2, 3], [3, 2, 1], [1, 1, 1]])


def test_groups_that_never_meet_are_named():
    ranks = from_orders(map(list, ["AB", "BA", "CD", "DC"]))
    for model in (PlackettLuce(alpha=1), Mixture(None, 1)):
        with pytest.warns(ApproximationWarning, match="never meet .'A', 'B'; 'C', 'D'"):
            model.fit(ranks)


@pytest.mark.parametrize("alpha", [None, 2])
def test_survey_errors_do_not_depend_on_the_scale_of_the_weights(rng, alpha):
    ranks, weights = random_ranks(rng, 60, 4), rng.uniform(0.2, 3, 60)
    model = PlackettLuce(alpha, "survey")
    errors = model.fit(ranks, sample_weight=weights).standard_errors_
    for scale in (1e-300, 1e300):
        assert_allclose(model.fit(ranks, sample_weight=scale * weights).standard_errors_, errors)
        mixture = Mixture(model, 1).fit(ranks, sample_weight=scale * weights)
        assert_allclose(mixture.components_[0].standard_errors_, errors, rtol=0.3)


@pytest.mark.parametrize("ties", ["half", "davidson"])
@pytest.mark.parametrize("weight_kind", ["count", "survey"])
def test_many_items_need_no_matrix(rng, monkeypatch, ties, weight_kind):
    truth = rng.normal(0, 0.5, 450)
    games = simulate_pairs(rng, truth, 9000, delta=0.5)
    model = PlackettLuce(weight_kind=weight_kind, ties=ties).fit(games)
    choices, point = Choices(check_sparse(games), ties=ties), model._get_parameters()
    assert not choices.is_direct
    assert_allclose(choices.evaluate(np.ones(9000), point).gradient, 0, atol=1e-6)
    errors = pickle.loads(pickle.dumps(model)).standard_errors_
    monkeypatch.setattr("permlearn._choice.inference.MAX_PAIRWISE_ITEMS", 100)
    with pytest.warns(ApproximationWarning, match="approximate"):
        assert_allclose(model.fit(games).standard_errors_, errors, rtol=0.06)
    assert not hasattr(model, "covariance_")


def test_the_covariance_is_saved_and_follows_a_refit(rng, tmp_path):
    model = PlackettLuce(ties="davidson").fit(simulate_pairs(rng, np.zeros(3), 50, delta=1))
    assert_allclose(model.covariance_.diagonal(), model.standard_errors_**2)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.covariance_ == model.covariance_).all() and loaded.delta_ == model.delta_
    # The log-odds of 30 wins and 10 losses have the variance 1/30 + 1/10.
    covariance = loaded.fit([[1, 2], [2, 1]], sample_weight=[30, 10]).covariance_
    assert [1, -1] @ covariance @ [1, -1] == pytest.approx(1 / 30 + 1 / 10)


def test_a_mixture_of_short_lists(rng):
    tastes = 2 * rng.normal(size=(2, 80))
    orders = np.argsort(-rng.gumbel(tastes.repeat([200, 100], axis=0)), axis=1)[:, :4]
    lists = SparseRankings.from_orders(orders, range(80), unranked="last")
    model = Mixture(n_init=2, tol=1e-4, random_state=0).fit(lists)
    assert (model.predict(lists) == np.repeat([0, 1], [200, 100])).mean() > 0.97
    assert model.bic(lists.to_frame()) == pytest.approx(model.bic_)
    assert model.bic_ == pytest.approx(model.fit(lists[::-1]).bic_)


def test_the_published_fit_of_the_puddings(data_dir):
    tastings = pd.read_csv(data_dir / "models" / "pudding.csv")
    outcomes, counts = np.tile([1, 0, 0.5], len(tastings)), tastings[["w_ij", "w_ji", "t_ij"]]
    games = SparseRankings.from_pairs(tastings.i.repeat(3), tastings.j.repeat(3), outcomes)
    weights = counts.to_numpy().ravel()
    model = PlackettLuce(ties="davidson").fit(games, sample_weight=weights)
    assert model.delta_ == pytest.approx(0.747, abs=0.01)
    assert -2 * weights @ model.score_samples(games) == pytest.approx(1619.4, abs=0.06)


def test_the_published_fit_of_the_nascar_season(data_dir):
    lines = pd.read_csv(data_dir / "comparisons" / "nascar2002.csv").query("driver_id < 84")
    model = PlackettLuce().fit(SparseRankings.from_long(lines.race, lines.driver, lines.position))
    worth = pd.Series(model.log_worth_, model.item_names_)
    leads = worth[["PJ Jones", "Scott Pruett", "Mark Martin"]] - worth["Austin Cameron"]
    assert_allclose(leads, [4.15, 3.62, 2.08], atol=0.005)


def test_new_games_may_name_only_some_of_the_items():
    model = PlackettLuce().fit(SparseRankings.from_pairs(list("abca"), list("bcac")))
    chance = np.exp(model.score(SparseRankings.from_pairs(["c"], ["a"])))
    assert chance == pytest.approx(1 / (1 + np.exp(model.log_worth_[0] - model.log_worth_[2])))


@pytest.mark.parametrize(("n_items", "n_rows"), [(40, 900), (5001, 60_000)])
def test_the_dask_fit_takes_sparse_rankings(rng, n_items, n_rows):
    from permlearn import distributed

    games = simulate_pairs(rng, np.zeros(n_items), n_rows, delta=0.5)
    found = distributed.plackett_luce(games, PlackettLuce(alpha=1, ties="half"))
    assert_allclose(found.log_worth_, PlackettLuce(alpha=1, ties="half").fit(games).log_worth_)
