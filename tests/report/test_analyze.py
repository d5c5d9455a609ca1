import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from twins import random_ranks

from permlearn import SparseRankings, report
from permlearn._runtime.messages import option
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.rankings import check_rankings, check_sparse, observe
from permlearn.report._columns import Source, check_by, check_columns, compare_columns, differs
from permlearn.report._overall import check_lead
from permlearn.report._parts import Schedule, _without_foreign_advice
from permlearn.report._subsets import leading_items, thin


@pytest.fixture
def quick(monkeypatch):
    """Without the two slow parts."""
    monkeypatch.setattr(report._clusters, "find_clusters", lambda *_: None)
    monkeypatch.setattr(report._effects, "check_fit", lambda *_: None)


def as_ranks(utilities):
    return pd.DataFrame((-utilities).argsort().argsort() + 1, columns=list("abcde"))


def test_many_unrelated_columns_seldom_give_a_finding(rng):
    found = 0
    for _ in range(10):
        votes = observe(random_ranks(rng, 100, 3, "full"))
        columns = check_columns(rng.integers(2, size=(100, 12)), {}, votes.weights)
        results = compare_columns(
            votes, Source(votes, columns, None, False, "auto", np.inf), Schedule(np.inf), rng
        )
        found += any(map(differs, results.values()))
    assert found <= 1  # Without the correction, about 5.


def test_the_column_that_matters_is_found_and_measured(quick, rng):
    X = pd.DataFrame({"noise": rng.normal(size=800), "age": rng.uniform(20, 80, 800)})
    X = X.assign(name=[f"p{row}" for row in range(800)], months=12 * X["age"]).set_index(
        "name", drop=False
    )
    ranks = as_ranks(rng.gumbel(size=(800, 5)) + np.outer(X["age"] - 50, [0, 0, 0.04, 0, -0.04]))
    with pytest.warns(DataWarning) as caught:
        analysis = report.analyze(ranks, X, time_limit=None)
    assert [str(note.message) for note in caught] == analysis.notes
    assert "'name'" in analysis.notes[0] and "'months'" in analysis.notes[1]
    assert set(analysis.differing) == {"age", "months"} and analysis.leader is None
    found = analysis.effects[analysis.effects["is_finding"]]["effect"]
    assert found.to_dict() == pytest.approx({("age", "c"): 0.04, ("age", "e"): -0.04}, abs=0.007)
    assert re.match(r"(age|months) <= \d+(\.\d)?\n", analysis.tree.to_text())


@pytest.mark.filterwarnings("ignore:In the comparison by")
def test_a_group_that_lists_fewer_items_gets_no_effects(quick, rng):
    ranks = as_ranks(rng.normal(size=(2000, 5)) + np.arange(5))
    ranks[:1000] = ranks[:1000].clip(upper=3)
    analysis = report.analyze(ranks, by=np.repeat(["short", "long"], 1000), time_limit=None)
    assert not analysis.differing and analysis.tree is None and analysis.leader == "e"
    assert not analysis.effects["is_finding"].any()


def test_columns_become_groups():
    X = {"n": np.arange(100.0), "kind": ["b"] * 50 + ["a"] * 40 + [None] * 6 + list("wxyz")}
    asked = check_by(pd.Series([10, 9] * 50, name="wave"), np.ones(100))
    columns = check_columns(pd.DataFrame(X), asked, np.ones(100))
    assert {name: column.groups.cat.categories.tolist() for name, column in columns.items()} == {
        "wave": ["9", "10"],
        "n": ["0 to 24", "25 to 49", "50 to 74", "75 to 99"],
        "kind": ["a", "b", "(blank)", "(other)"],
    }
    assert [column.correction for column in columns.values()] == [2, 4, 4]


def test_the_lead_is_the_weakest_sign_test():
    table = check_rankings([[1, 2, 3], [2, 1, 3], [np.nan, 2, 1], [2, 3, 1]])
    lead = check_lead(observe(table, [15, 9, 50, 4]), pd.Index([0, 2, 1]))
    assert (lead.rival, lead.pvalue) == (1, pytest.approx(binomtest(19, 28).pvalue))


@pytest.mark.parametrize("unranked", ["unknown", "last"])
def test_the_leading_items_are_the_same_from_sparse_rankings(rng, unranked):
    orders = [rng.permutation(8)[:3].tolist() for _ in range(30)]
    table, ranks = (
        check_sparse(SparseRankings.from_orders(orders, unranked=unranked)),
        rng.permutation(8) + 1,
    )
    sparse, dense = (
        leading_items(observe(form, check=lambda own: own), ranks, 4).table
        for form in (table, check_rankings(table))
    )
    assert np.array_equal(sparse.levels, dense.levels) and sparse.names == dense.names


def test_a_sample_keeps_whole_counts_and_their_shares(rng):
    votes = observe([[1, 2], [2, 1]], [9e5, 1e5])
    with pytest.warns(ApproximationWarning, match="sample of .* for this"):
        weights = thin(votes, 10_000, "this", rng, by_row=False).weights
    assert not (weights % 1).any() and weights == pytest.approx([9000, 1000], rel=0.1)


def test_notes_name_only_the_options_that_a_report_has():
    note = "Raise " + option("time_limit") + ", or use " + option("method", "x") + "."
    assert (
        _without_foreign_advice(ApproximationWarning("It is rough.", note))
        == "It is rough. Raise time_limit."
    )
