import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from twins import KINDS, completions, random_ranks

from permlearn import SparseRankings, from_scores
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.models import PlackettLuce, PlackettLuceRegression
from permlearn.stats import goodness_of_fit


def slow_log_probability(utilities, row):
    utilities, row = utilities[~np.isnan(row)], row[~np.isnan(row)]
    if len(row) < 2:
        return 0.0
    ordered = utilities[np.argsort(completions(row), axis=1)]
    return logsumexp((ordered - np.logaddexp.accumulate(ordered[:, ::-1], axis=1)[:, ::-1]).sum(1))


def simulate(rng, n_rows, n_items=4):
    X = rng.normal([30, 0], [10, 1], (n_rows, 2))
    Z, B = rng.normal(size=(n_rows, n_items, 1)), np.zeros((2, n_items))
    B[1, :2] = 0.5, -0.5
    return X, Z, from_scores(rng.gumbel(X @ B + 0.7 * Z[..., 0])).astype(float)


@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_is_the_maximum_and_its_errors_the_curvature(rng, kind):
    X, Z, _ = simulate(rng, 24, 3)
    ranks, weights = random_ranks(rng, 24, 3, kind), rng.integers(1, 4, 24)
    model = PlackettLuceRegression(ties="unrecorded").fit(X[:, :1], ranks, weights, Z)

    def by_row(point):
        own = np.column_stack([point[:4].reshape(2, 2), np.zeros(2)])
        utilities = own[0] + X[:, :1] * own[1] + Z @ point[4:]
        return np.array([*map(slow_log_probability, utilities, ranks)])

    table = model.summary(reference=2)
    point, steps = table["effect"].to_numpy(), np.diag(table["std_error"]) / 1000
    assert_allclose(model.log_probability(X[:, :1], ranks, Z), by_row(point), atol=1e-8)
    assert model.log_likelihood_ == pytest.approx(weights @ by_row(point))

    def slopes(at):
        return np.array([by_row(at + step) - by_row(at - step) for step in steps]) / 2

    assert np.abs(slopes(point) @ weights).max() < 1e-7
    curvature = np.array([(slopes(point - s) - slopes(point + s)) @ weights for s in steps]) / 2
    assert_allclose(np.linalg.inv(curvature).diagonal() ** 0.5, 1000, rtol=1e-3)

    groups = np.arange(24) % 8
    robust = PlackettLuceRegression(ties="unrecorded").fit(X[:, :1], ranks, weights, Z, groups)
    influence = np.linalg.solve(curvature, slopes(point) * weights @ np.eye(8)[groups])
    wanted = np.sqrt((influence**2).sum(axis=1) * robust.n_units_ / (robust.n_units_ - 1))
    assert_allclose(robust.summary(reference=2)["std_error"], wanted * steps.diagonal(), rtol=1e-3)


@pytest.mark.parametrize("ties", ["unrecorded", "half"])
def test_without_features_it_is_plackett_luce(rng, ties):
    first = rng.integers(20, size=900)
    games = SparseRankings.from_pairs(
        first, (first + rng.integers(1, 20, 900)) % 20, rng.choice([0, 0.5, 1], 900)
    )
    ours, plain = (
        PlackettLuceRegression(ties=ties).fit(None, games),
        PlackettLuce(ties=ties).fit(games),
    )
    assert_allclose(ours.intercept_, plain.log_worth_, atol=1e-6)
    assert_allclose(ours.covariance_, plain.covariance_, atol=1e-6)


def test_forms_batches_and_repeats_change_nothing(rng, monkeypatch):
    X, Z, ranks = simulate(rng, 200, 12)
    ranks = np.where(ranks > 3, np.where(np.arange(200)[:, None] % 2, 4, np.nan), ranks)
    counts = rng.integers(3, size=200)
    options = {"item_features": Z, "groups": np.arange(200) % 50}
    model = PlackettLuceRegression(0.5).fit(X, ranks, counts, **options)
    monkeypatch.setattr("permlearn._choice.choices._BLOCK_WORK", 32)
    rows = rng.permutation(np.repeat(np.arange(200), counts))
    options = {name: value[rows] for name, value in options.items()}
    other = PlackettLuceRegression(0.5).fit(X[rows], SparseRankings(ranks[rows]), **options)
    pd.testing.assert_frame_equal(model.summary(), other.summary(), atol=1e-6)


@pytest.mark.parametrize("case", ["plain", "survey", "groups"])
@pytest.mark.slow
def test_intervals_cover_and_a_useless_feature_is_seldom_significant(rng, case):
    covered, pvalues = [], []
    for _ in range(100):
        X, Z, ranks = simulate(rng, 120)
        rows = np.repeat(np.arange(120), 3 if case == "groups" else 1)
        model = PlackettLuceRegression(weight_kind="survey" if case == "survey" else "count")
        weights = 1e-9 * rng.lognormal(0, 0.5, 120) if case == "survey" else None
        model.fit(X[rows], ranks[rows], weights, Z[rows], rows if case == "groups" else None)
        table, true = model.summary().iloc[4:], [0, 0, 0, 0, 0.5, -0.5, 0, 0, 0.7]
        covered.append((table["lower"] <= true) & (table["upper"] >= true))
        pvalues.append(table["feature_pvalue"].iloc[0])
    assert 0.92 <= np.mean(covered) <= 0.97 and np.mean(np.less(pvalues, 0.05)) <= 0.1


def test_categories_and_missing_values_get_terms(rng):
    X, _, ranks = simulate(rng, 300)
    frame = pd.DataFrame({"age": 1.7e12 + X[:, 0], "town": rng.choice(["t10", "t2", None], 300)})
    frame.loc[::7, "age"] = np.nan
    model = PlackettLuceRegression().fit(frame, ranks)
    terms = model.summary().index.unique("term").tolist()
    assert terms == ["(intercept)", "age", "age[missing]", "town[t10]", "town[missing]"]
    assert_array_equal(model.predict(frame[["town", "age"]]), model.predict(frame))
    with pytest.warns(DataWarning, match="'t3', not seen"):
        model.predict(frame.assign(town="t3"))


def test_it_ranks_items_that_it_never_saw(rng):
    items = pd.DataFrame({"price": [3, 1, 2, 5], "kind": [*"abab"]}, index=[*"wxyz"])
    ranks = pd.DataFrame(from_scores(rng.gumbel(-items["price"], size=(500, 4))), columns=[*"wxyz"])
    with pytest.raises(ValueError, match=r"'price', 'kind\[b\]' are the same.*fit_intercept=False"):
        PlackettLuceRegression().fit(None, ranks, item_features=items)
    model = PlackettLuceRegression(fit_intercept=False).fit(None, ranks, item_features=items[::-1])
    assert_allclose(model.item_coef_, [-1, 0], atol=0.15)
    assert model.predict().tolist() == model.predict(None, items[::-1]).tolist() == [[3, 1, 2, 4]]
    new = pd.DataFrame({"kind": [*"aaa"], "price": [4, 9, 0]}, index=[*"pqr"])
    assert model.predict(None, new).tolist() == [[2, 3, 1]]
    drawn = model.sample(n_samples=4000, random_state=0)
    worths = np.exp(model.predict_log_worth()[0])
    assert_allclose((drawn == 1).mean(axis=0), worths / worths.sum(), atol=0.025)


def test_collinear_and_separating_features_are_named(rng):
    X, _, ranks = simulate(rng, 200)
    frame, ranks = pd.DataFrame(X, columns=["age", "pay"]), pd.DataFrame(ranks, columns=[*"abcd"])
    cases = {
        "cannot determine the effects of 'age'; 'months':": {"months": 12 * frame["age"] + 1},
        "cannot determine the effects of 'wave':": {"wave": 0.1},
        "No finite estimate exists for the effects of 'fan' on 'c':": {"fan": ranks["c"] == 1},
    }
    for message, extra in cases.items():
        with pytest.warns(ApproximationWarning, match=message):
            model = PlackettLuceRegression().fit(frame.assign(**extra), ranks)
        assert model.coef_[1, 0] == pytest.approx(0.5, abs=0.25)
        PlackettLuceRegression(alpha=1).fit(frame.assign(**extra), ranks)


def test_published_fits(data_dir):
    game = pd.read_csv(data_dir / "models/game.csv")
    own = game.filter(like="own.").to_numpy()[:, :, None]
    model = PlackettLuceRegression().fit(game[["hours", "age"]], game.filter(like="ch."), None, own)
    rows = [("z0", "(all)"), ("hours", "ch.GameBoy"), ("age", "ch.Xbox")]
    found = model.summary("ch.PC").loc[rows, ["effect", "std_error"]]
    assert_allclose(found, [[0.96337, 0.1904], [-0.23561, 0.05213], [-0.06666, 0.0752]], atol=1e-4)
    assert model.log_likelihood_ == pytest.approx(-516.552, abs=1e-3)

    acids = pd.read_csv(data_dir / "models/salad_features.csv", index_col=0)
    salads = pd.read_csv(data_dir / "models/salad.csv")
    model = PlackettLuceRegression(fit_intercept=False).fit(None, salads, item_features=acids)
    assert_allclose(model.summary().iloc[:, :2], [[3.274, 0.5765], [0.2739, 0.045]], atol=1e-3)


def test_goodness_of_fit_takes_both_kinds_of_feature(rng):
    X, Z, ranks = simulate(rng, 300)
    model = PlackettLuceRegression().fit(X, ranks, item_features=Z)
    options = {"X": X, "item_features": Z, "n_simulations": 19}
    assert goodness_of_fit(model, ranks, **options).pvalue > 0.05
    divisive = rng.gumbel(Z[..., 0]) + np.outer(rng.choice([-4, 4], 300), [1, 0, 0, 0])
    model.fit(X, from_scores(divisive), item_features=Z)
    assert goodness_of_fit(model, from_scores(divisive), **options).pvalue == 0.05
