"""Choosing and renaming, short labels, and the figures that a page rests on."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from twins import random_ranks

from permlearn import SparseRankings, report
from permlearn._runtime.labels import short_labels
from permlearn.exceptions import InputError
from permlearn.rankings import observe
from permlearn.report._answers import order_answers
from permlearn.report._clusters import _without_small_clusters
from permlearn.report._columns import read_box
from permlearn.report._labels import Labels
from permlearn.report._profiles import make_profile

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")


@pytest.fixture
def survey(rng, monkeypatch):
    monkeypatch.setattr(report._clusters, "find_clusters", lambda *_: None)
    monkeypatch.setattr(report._effects, "check_fit", lambda *_: None)
    X = pd.DataFrame(
        {
            "Q1": rng.choice([1, 2], 200),
            "Q2_a": rng.integers(18, 80, 200),
            "Q2_b": list("nsew") * 50,
        }
    )
    return pd.DataFrame(random_ranks(rng, 200, 4, "full"), columns=list("abcd")), X


def test_a_selection_gives_what_editing_the_data_would(survey):
    ranks, X = survey
    analysis = report.analyze(
        ranks,
        X,
        drop=["b", "Q2_*"],
        labels={"Q1": "Sex", "Q1=1": "Women", "Q1=2": "Men", "a": "Tea"},
        where=["Q2_a>=30", "Q2_b=n", "Q2_b=s"],
    )
    kept = (X["Q2_a"] >= 30) & X["Q2_b"].isin(["n", "s"])
    edited = ranks[kept].drop(columns="b").rename(columns={"a": "Tea"}).rank(axis=1)
    assert analysis.items["mean_position"].to_dict() == pytest.approx(edited.mean().to_dict())
    assert list(analysis.comparisons) == ["Sex"]
    women = analysis.comparisons["Sex"].positions["Women"]
    assert women.to_dict() == pytest.approx(edited[X["Q1"][kept] == 1].mean().to_dict())
    assert analysis.bases["Filter"] == (
        f"Only the rows where Q2_a is at least 30, and Q2_b is “n” or “s”: {kept.sum()} of 200."
    )


def test_columns_and_items_keep_only_those(survey):
    analysis = report.analyze(*survey, columns="Q2_b", items="a,c", where=np.arange(200) < 80)
    assert list(analysis.comparisons) == ["Q2_b"] and set(analysis.items.index) == {"a", "c"}
    assert analysis.bases["Base"] == "All 80 rows gave an answer."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "Q9"}, "'Q9', which is no column or item"),
        ({"where": "Q2_b=x"}, "never holds"),
        ({"where": "Q2_b>3"}, "must be numbers"),
        ({"where": "Q2_a>99"}, "No ranking meets"),
        ({"where": "Q1"}, "cannot read"),
        ({"labels": {"a": "b"}}, "two items the name 'b'"),
        ({"items": "a"}, "Fewer than two items"),
        ({"by": "Q2_*"}, "Name one of them"),
    ],
)
def test_a_bad_selection_is_named(survey, options, message):
    with pytest.raises(InputError, match=message):
        report.analyze(*survey, **options)


def test_a_rule_brackets_each_condition(survey, rng):
    X = pd.DataFrame({"side": rng.choice(list("nsew"), 600), "age": rng.integers(20, 60, 600)})
    tastes = np.column_stack([3.0 * X["side"].isin(["n", "s"]), 3.0 * (X["age"] > 40), [1] * 600])
    ranks = (-tastes - rng.gumbel(size=(600, 3))).argsort().argsort() + 1
    subgroups = report.analyze(ranks, X, time_limit=None).subgroups.reset_index("share")
    rule = next(r for r in subgroups.index if "“n” or “s”)" in r and "(age is above 40)" in r)
    members = X["side"].isin(["n", "s"]) & (X["age"] > 40)
    assert subgroups.loc[rule].tolist() == pytest.approx(
        [members.mean(), *(ranks[members] == 1).mean(axis=0)]
    )


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("Which do you use? - Bus", ["Bus", None], ["selected", "not selected"]),
        ("Bus", [1, np.nan], ["selected", "not selected"]),
        ("Bus", ["Checked", "Unchecked"], ["selected", "not selected"]),
        ("Select all that apply: Bus", [1, 0], ["selected", "not selected"]),
        ("sex", ["f", "m"], ["f", "m"]),
    ],
)
def test_an_unticked_box_is_not_selected(name, cells, expected):
    assert read_box(pd.Series(cells, name=name), Labels()).tolist() == expected


def test_labels_keep_the_part_that_differs():
    stem = "Please rank these ways of getting to work, from best to worst - "
    assert short_labels([stem + "Bus", stem + "Car", "Age"], 30) == ["Bus", "Car", "Age"]
    middles = [f"{'x' * 40}{n}{'y' * 40}" for n in range(12)]
    labels = short_labels(middles, 30)
    assert len(set(labels)) == 12 and max(map(len, labels)) <= 30


def test_a_margin_is_the_longer_arm_of_wilsons_interval():
    items = make_profile(observe([[1, 2], [2, 1]], [12, 48])).items
    interval = binomtest(12, 60).proportion_ci(method="wilson")
    assert items["first_choice_margin"].tolist() == pytest.approx([interval.high - 0.2] * 2)


def test_repeating_each_persons_row_leaves_the_margins_wide(rng):
    ranks = random_ranks(rng, 200, 3, "full")
    once = make_profile(observe(ranks))
    often = make_profile(observe(ranks.repeat(5, axis=0), groups=np.arange(200).repeat(5)))
    assert often.effective_size == pytest.approx(200, rel=0.1)
    assert often.items.to_numpy() == pytest.approx(once.items.to_numpy(), rel=0.02)


def test_a_cluster_of_two_rows_is_no_finding(rng):
    chances = np.repeat([[0.1, 0.8, 0.1], [0.8, 0.1, 0.1], [0.2, 0.1, 0.7]], [20, 30, 2], axis=0)
    kept = _without_small_clusters(chances, observe(random_ranks(rng, 52, 3, "full")))
    assert np.bincount(kept.argmax(axis=1)).tolist() == [32, 20]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("unranked", "rule"), [("last", "borda"), ("unknown", "hodge")])
def test_many_items_are_ordered_without_a_search(survey, rng, monkeypatch, unranked, rule):
    monkeypatch.setattr(report._overall, "MOST_SEARCHED", 50)
    orders = [sorted(rng.choice(60, 4, replace=False).tolist()) for _ in range(900)]
    analysis = report.analyze(SparseRankings.from_orders(orders, unranked=unranked), time_limit=1)
    assert analysis._method == rule and analysis.consensus.scores is not None
    assert unranked == "last" or np.corrcoef(analysis.items.index, range(60))[0, 1] > 0.95


@pytest.mark.parametrize(
    "answers",
    [
        "Very dissatisfied|Somewhat dissatisfied|Neutral|Somewhat satisfied|Very satisfied|N/A",
        "Not at all important|Slightly important|Moderately important|Extremely important",
        "Never|Rarely|Sometimes|Often|Always",
        "Poor|Fair|Good|Excellent|Don't know",
        "Under 18|18-24|25-34|65+|Prefer not to say",
        "Bus|Good Friday|Train|Other (please specify)",
    ],
)
def test_answers_come_in_a_questionnaire_s_order(rng, answers):
    expected = answers.split("|")
    assert order_answers(rng.permutation(expected).tolist()) == expected
