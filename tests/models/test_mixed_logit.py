"""The regression with tastes and crossed terms, beside quadrature and plain loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from permlearn import from_scores, load_model, read_rankings, save_model
from permlearn.exceptions import ApproximationWarning
from permlearn.model_selection import cross_validate
from permlearn.models import PlackettLuceRegression

NODES, MASSES = np.polynomial.hermite_e.hermegauss(80)
MASSES /= MASSES.sum()


def shoppers(rng, n_persons=120, n_rows=8, spread=0.08):
    """Prices matter by -0.1 on average, more to some than to others; quality by 0.5 to all."""
    persons = np.arange(n_persons * n_rows) % n_persons
    z = rng.normal([50, 0], [10, 1], (len(persons), 3, 2))
    tastes = rng.normal(-0.1, spread, n_persons)
    chosen = rng.gumbel(tastes[persons, None] * z[..., 0] + 0.5 * z[..., 1]).argmax(axis=1)
    return pd.DataFrame({"who": persons}), 2 - (chosen[:, None] == np.arange(3)), z, tastes


def mixed(**options):
    return PlackettLuceRegression(fit_intercept=False, person_column="who", **options)


def by_node(parameters, X, y, z):
    """The log of each person's likelihood times the mass, at each node of their taste for price."""
    price, quality, spread = parameters
    utilities = (price + spread * NODES[:, None, None]) * z[..., 0] + quality * z[..., 1]
    by_row = log_softmax(utilities, axis=2)[:, y == 1]
    return pd.DataFrame(by_row.T).groupby(X["who"].to_numpy()).sum().to_numpy() + np.log(MASSES)


@pytest.fixture(scope="module")
def fitted():
    X, y, z, tastes = shoppers(np.random.default_rng(0))
    model = mixed(tastes=["z0"]).fit(X, y, item_features=z)
    return model, X, y, z, tastes


def parameters_of(model):
    return np.append(model.item_coef_, model.taste_summary()["spread"])


def test_the_fit_and_its_errors_are_those_of_quadrature(fitted):
    model, X, y, z, _ = fitted

    def loss(parameters):
        return -logsumexp(by_node(parameters, X, y, z), axis=1).sum()

    best = minimize(loss, [-0.1, 0.5, 0.1], method="Nelder-Mead").x
    steps = np.diag([1e-3, 1e-2, 1e-3])
    hessian = [
        [
            loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b)
            for a in steps
        ]
        for b in steps
    ] / (4 * np.outer(steps.diagonal(), steps.diagonal()))
    errors = np.sqrt(np.linalg.inv(hessian).diagonal())
    assert (np.abs(parameters_of(model) - best) < 0.15 * errors).all()
    assert model.log_likelihood_ == pytest.approx(-loss(best), abs=0.2)
    law = model.taste_summary().loc["z0", "(all)"]
    assert_allclose(np.append(model.summary()["std_error"], law["spread_error"]), errors, rtol=0.15)
    assert law["mean_error"] == pytest.approx(model.summary()["std_error"].iloc[0])
    assert (model.summary()["feature_pvalue"] < 1e-6).all()


def test_posteriors_and_predictions_are_those_of_quadrature(fitted):
    model, X, y, z, true = fitted
    price, quality, spread = parameters_of(model)
    posteriors = softmax(by_node((price, quality, spread), X, y, z), axis=1)
    tastes = price + spread * NODES
    means = posteriors @ tastes
    found = model.person_tastes().droplevel(["term", "item"]).rename(int).sort_index()
    assert_allclose(found["mean"], means, atol=0.002)
    assert_allclose(found["std"], np.sqrt(posteriors @ tastes**2 - means**2), rtol=0.1)
    assert ((found["mean"] - true) / found["std"]).std() == pytest.approx(1, abs=0.2)

    new = pd.DataFrame({"who": ["7", "3", "somebody", None]})
    laws = np.vstack([posteriors[[7, 3]], MASSES, MASSES])
    utilities = tastes[:, None, None] * z[:4, :, 0] + quality * z[:4, :, 1]
    first = np.einsum("rn,nri->ri", laws, softmax(utilities, axis=2))
    assert_allclose(model.predict_first(new, z[:4]), first, atol=0.005)
    assert_allclose(model.predict_first(None, z[2:4]), first[2:], atol=0.005)
    assert_allclose(np.exp(model.log_probability(new, y[:4], z[:4])), first[y[:4] == 1], atol=0.005)
    drawn = model.sample(new, z[:4], n_samples=20_000, random_state=0).reshape(4, -1, 3)
    assert_allclose((drawn == 1).mean(axis=1), first, atol=0.015)
    ahead = (drawn[..., None] < drawn[:, :, None]).mean(axis=1)
    assert_allclose(model.predict_pairwise(new, z[:4]), ahead, atol=0.015)
    two = model.predict_first(new, z[:4], among=[True, True, False])
    assert_allclose(two[:, 0], ahead[:, 0, 1], atol=0.015)
    assert_array_equal(
        model.predict(new, z[:4]), from_scores(np.einsum("rn,nri->ri", laws, utilities))
    )


def test_a_saved_model_knows_its_persons(fitted, tmp_path):
    model, X, _, z, _ = fitted
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict_first(X[:9], z[:9]), model.predict_first(X[:9], z[:9]))
    assert loaded.person_tastes().equals(model.person_tastes())


def test_without_differences_the_spreads_are_small_and_the_effects_plain(rng):
    X, y, z, _ = shoppers(rng, spread=0)
    model = mixed().fit(X, y, item_features=z)
    plain = PlackettLuceRegression(fit_intercept=False).fit(None, y, item_features=z)
    law = model.taste_summary()
    assert (law["spread"] < 2.5 * law["spread_error"]).all()
    assert_allclose(model.item_coef_, plain.item_coef_, rtol=0.07)


def test_counts_repeat_rows_and_survey_weights_repeat_persons(rng):
    X, y, z, _ = shoppers(rng, 60, 5)
    counts = rng.integers(0, 3, len(X))
    rows = rng.permutation(np.repeat(np.arange(len(X)), counts))
    counted = mixed().fit(X, y, counts, z).taste_summary()
    assert_allclose(
        counted, mixed().fit(X.iloc[rows], y[rows], None, z[rows]).taste_summary(), 1e-3
    )

    is_double = X["who"].to_numpy() < 30
    weighted = mixed(tastes="z0").fit(X, y, 0.3 + 0.3 * is_double, z)
    copies = pd.concat([X, X[is_double] + 100]), np.vstack([y, y[is_double]])
    copied = mixed(tastes="z0").fit(*copies, item_features=np.vstack([z, z[is_double]]))
    assert_allclose(parameters_of(weighted), parameters_of(copied), rtol=0.03)
    assert (weighted.summary()["std_error"] > 1.1 * copied.summary()["std_error"]).all()


def test_without_item_features_the_worths_differ(rng):
    X = pd.DataFrame({"who": np.arange(1200) // 6, "age": rng.normal(size=200).repeat(6)})
    liking = rng.normal([1, 0, -1, 0], [0.1, 1.5, 0.1, 0.1], (200, 4))[X["who"]]
    liking[:, 0] += X["age"]
    ranks = from_scores(pd.DataFrame(rng.gumbel(liking), columns=[*"dcba"])).clip(upper=3)
    model = PlackettLuceRegression(person_column="who").fit(X, ranks)
    law = model.taste_summary().loc["(intercept)"]
    assert law["spread"]["c"] == pytest.approx(1.5, abs=0.3) and law["spread"].drop("c").max() < 0.5
    assert_allclose(law["mean"], [1, 0, -1, 0], atol=0.25)
    assert model.summary("a")["effect"]["age", "d"] == pytest.approx(1, abs=0.2)
    assert model.score(X, ranks) > model.score(X.assign(who="new"), ranks) + 0.08
    assert_array_equal(model.predict(X[["age", "who"]]), from_scores(model.predict_log_worth(X)))


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_a_long_file_brings_its_persons(rng, tmp_path):
    X, y, z, _ = shoppers(rng, 40, 6)
    table = pd.DataFrame(z.reshape(-1, 2), columns=["price", "quality"])
    table = table.assign(id=table.index // 3, item=[*"abc"] * 240, chosen=2 - y.ravel())
    table.assign(person=X["who"].to_numpy().repeat(3)).to_csv(tmp_path / "long.csv", index=False)
    data = read_rankings(tmp_path / "long.csv")
    model = PlackettLuceRegression(fit_intercept=False, person_column="person").fit(data)
    expected = mixed().fit(X, y, item_features=z)
    assert_allclose(model.predict_first(data), expected.predict_first(X, z), atol=1e-6)
    result = cross_validate(model, data, cv=2)
    assert result.score > result.baseline + 0.15


def test_groups_that_divide_a_person_are_not_passed_over(rng):
    X, y, z, _ = shoppers(rng, 30, 4)
    with pytest.warns(ApproximationWarning, match="divide a person"):
        mixed().fit(X, y, item_features=z, groups=np.arange(120) // 10)


def test_crossed_terms_are_products_that_one_could_make_by_hand(rng):
    X = pd.DataFrame({"income": rng.normal(size=400), "age": rng.normal(size=400)})
    X["kind"] = rng.choice([*"abc"], 400)
    z = rng.normal(size=(400, 3, 2))
    ranks = from_scores(rng.gumbel(z[..., 0] * (X[["income"]].to_numpy() - 1) + z[..., 1]))
    model = PlackettLuceRegression(crossed=[("income", "z0"), ("kind", "z1")]).fit(
        X, ranks, None, z
    )
    factors = np.column_stack([X["income"], X["kind"] == "b", X["kind"] == "c"])
    products = np.dstack([z, factors[:, None] * z[..., [0, 1, 1]]])
    twin = PlackettLuceRegression().fit(X[["age"]], ranks, None, products)
    table = model.summary()
    assert table.index.get_level_values("term")[-3:].tolist() == [
        "income:z0",
        "kind[b]:z1",
        "kind[c]:z1",
    ]
    assert_allclose(table[["effect", "std_error"]], twin.summary()[["effect", "std_error"]], 1e-6)
    assert_allclose(model.predict_first(X, z), twin.predict_first(X[["age"]], products), 1e-6)
    assert_allclose(
        model.log_probability(X, ranks, z), twin.log_probability(X[["age"]], ranks, products), 1e-6
    )


def test_crossed_terms_rank_new_items_by_who_asks(rng):
    X = pd.DataFrame({"income": rng.normal(size=300)})
    items = pd.DataFrame({"price": [1.0, 3, 2, 0]}, [*"abcd"])
    ranks = from_scores(
        pd.DataFrame(rng.gumbel(X.to_numpy() @ items.T.to_numpy()), columns=items.index)
    )
    model = PlackettLuceRegression(fit_intercept=False, crossed="all").fit(X, ranks, None, items)
    new = pd.DataFrame({"price": [2, 5, 1]}, [*"xyz"])
    assert model.predict(pd.DataFrame({"income": [2, -2]}), new).tolist() == [[2, 1, 3], [2, 3, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"person_column": "name"}, "'name'.* no column of X"),
        ({"person_column": "who", "tastes": ["size"]}, "'size', which item_features lacks"),
        ({"person_column": "who", "tastes": []}, "0 tastes"),
        ({"tastes": ["z0"]}, "person_column"),
        ({"crossed": [("age", "z0")]}, "'age', which X lacks"),
        ({"crossed": ["who", "z0"]}, "list of pairs"),
    ],
)
def test_a_bad_option_is_named(rng, options, message):
    X, y, z, _ = shoppers(rng, 10, 3)
    with pytest.raises(ValueError, match=message):
        PlackettLuceRegression(**options).fit(X, y, item_features=z)


@pytest.mark.slow
def test_the_intervals_cover(rng):
    covered = []
    for _ in range(100):
        X, y, z, _ = shoppers(rng, 100, 6)
        law = mixed(tastes="z0").fit(X, y, item_features=z).taste_summary().iloc[0]
        misses = (
            abs(law["mean"] + 0.1) / law["mean_error"],
            abs(law["spread"] - 0.08) / law["spread_error"],
        )
        covered.append(np.less(misses, 1.96))
    assert (np.mean(covered, axis=0) >= 0.9).all()
