import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from permlearn import SparseRankings, from_scores, plot
from permlearn.exceptions import DataWarning
from permlearn.models import PlackettLuce, PlackettLuceTree


def people(rng, n_rows):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "pay": np.where(rng.random(n_rows) < 0.2, np.nan, rng.lognormal(size=n_rows)),
            "region": rng.choice([*"nesw"], n_rows),
            "town": rng.integers(15, size=n_rows).astype(str),
        }
    )


def test_it_finds_planted_subgroups(rng):
    X = people(rng, 1500)
    leaf = np.where(X["age"] <= 40, 0, np.where(X["region"].isin(["n", "w"]), 2, 1))
    worths = np.array([[2, 0, -1, -1], [-1, 0, 2, -1], [-1, -1, 1, 1]])
    ranks = from_scores(rng.gumbel(worths[leaf]))
    tree = PlackettLuceTree().fit(X, ranks)
    assert sorted(tree.summary().index.get_level_values("rule")) == [
        "age <= 40",
        "age > 40 and region is e or s",
        "age > 40 and region is n or w",
    ]
    for number in range(3):
        own = PlackettLuce(alpha=1 / 25).fit(ranks[tree.apply(X) == number])
        assert_allclose(tree.log_worth_[number], own.log_worth_, atol=1e-6)
    assert_array_equal(
        tree.predict(X[X.columns[::-1]]).argmin(axis=1)[leaf < 2], 2 * leaf[leaf < 2]
    )
    with pytest.warns(DataWarning, match="'x', which a split never saw"):
        tree.predict(X.assign(region="x"))
    ax = plot.subgroups(tree, ax=Figure().add_subplot())
    assert {"age <= 40", "region is n or w"} < {text.get_text() for text in ax.texts}
    assert len(PlackettLuceTree(max_depth=1).fit(X, ranks).shares_) == 2


@pytest.mark.parametrize("rule", ["pay is missing", "pay <= 1 or missing", "pay > 1 or missing"])
def test_missing_numbers_go_where_they_fit(rng, rule):
    pay = rng.choice([0, 1, 2, 3, np.nan], 600)
    chosen = np.isnan(pay) | (pay <= 1 if "<=" in rule else pay > 1 if ">" in rule else False)
    X = pd.DataFrame({"pay": pay})
    tree = PlackettLuceTree(0.001).fit(X, from_scores(rng.gumbel(np.outer(chosen, [2, 0, -2]))))
    assert_array_equal(tree.summary().index.get_level_values("rule")[tree.apply(X)] == rule, chosen)


@pytest.mark.parametrize("case", ["gaussian", "top two", "survey", "groups"])
def test_noise_seldom_grows_a_branch(rng, case):
    def grows():
        X, options = people(rng, 300), {}
        ranks = from_scores(rng.normal([1, 0, 0.5, -1, 0], size=(300, 5)))
        if case == "groups":
            rows = options["groups"] = np.arange(300) % 100
            X, ranks = X.iloc[rows], ranks[rows]
        options["sample_weight"] = rng.lognormal(size=300) if case == "survey" else None
        tree = PlackettLuceTree(weight_kind="survey" if case == "survey" else "count", max_depth=1)
        return (
            len(tree.fit(X, np.minimum(ranks, 3 if case == "top two" else 5), **options).shares_)
            > 1
        )

    assert np.mean([grows() for _ in range(40)]) <= 0.1


def test_the_published_tree_of_beans(data_dir):
    beans = pd.read_csv(data_dir / "models/beans.csv")
    orders = []
    for _, farm in beans.iterrows():
        varieties = {letter: farm[f"variety_{letter.lower()}"] for letter in "ABC"}
        (middle,) = set("ABC") - {farm["best"], farm["worst"]}
        orders.append([varieties[letter] for letter in (farm["best"], middle, farm["worst"])])
        for letter, variety in varieties.items():
            orders.append(
                [variety, "Local"][:: 1 if farm[f"var_{letter.lower()}"] == "Better" else -1]
            )
    farmer, X = np.repeat(beans.index, 4), beans[["season", "year", "maxTN"]]
    tree = PlackettLuceTree().fit(X.iloc[farmer], SparseRankings.from_orders(orders), groups=farmer)
    assert sorted(np.bincount(tree.apply(X))) == [47, 306, 489]
    assert tree.thresholds_[0] == pytest.approx(18.718, abs=1e-3)
    assert "season is Pr - 16 (" in tree.to_text()


def test_a_rule_leaves_out_the_conditions_that_later_ones_imply():
    X = pd.DataFrame({"age": np.repeat([20, 30, 40, 50], 2)})
    weights = [950, 50, 700, 300, 300, 700, 50, 950]
    tree = PlackettLuceTree().fit(X, [[1, 2], [2, 1]] * 4, sample_weight=weights)
    assert tree.summary().index.get_level_values("rule").tolist() == [
        "age <= 20",
        "age <= 30 and age > 20",
        "age > 30 and age <= 40",
        "age > 40",
    ]
