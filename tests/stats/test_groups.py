import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata, studentized_range
from twins import random_ranks

from permlearn import SparseRankings, from_orders, to_orders, unranked_last
from permlearn.exceptions import DataWarning
from permlearn.kernels import MallowsKernel
from permlearn.rankings import SparseTable
from permlearn.stats import compare_groups, two_sample_test

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
TASTES = np.linspace(1, -1, 6)


def utilities(rng, size=200, shift=0.0):
    return rng.normal(TASTES + shift * (np.arange(6) == 2), size=(size, 6))


def full(scores, rng=None):
    return rankdata(-scores, axis=1)


def skip(scores, rng, share=0.25):
    return np.where(rng.random(scores.shape) < share, np.nan, full(scores))


def top(scores, rng, depth=3):
    return np.where(full(scores) > depth, np.nan, full(scores))


ANSWERS = {
    "skips": skip,
    "skips unpopular items": lambda scores, rng: skip(scores, rng, np.linspace(0, 0.5, 6)),
    "never sees an item": lambda scores, rng: skip(scores, rng, np.arange(6) == 5),
    "sees one half": lambda scores, rng: skip(
        scores, rng, (np.arange(6) < 3) ^ (rng.random((len(scores), 1)) < 0.5)
    ),
    "top three": top,
    "top three, tied last": lambda scores, rng: unranked_last(top(scores, rng)),
    "stops early": lambda scores, rng: top(scores, rng, rng.integers(1, 4, (len(scores), 1))),
    "ties in pairs": lambda scores, rng: np.ceil(full(scores) / 2),
    "rates": lambda scores, rng: full(np.round(scores)),
}


def compare(*samples, **options):
    labels = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    return compare_groups(np.vstack(samples), labels, **options)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_way_of_answering_is_no_difference_in_taste(rng, name):
    a, b = full(utilities(rng, 700)), ANSWERS[name](utilities(rng, 600), rng)
    with pytest.warns(DataWarning, match=r"sets aside \d+% of"):
        kernel = two_sample_test(a, b, n_permutations=99, random_state=0)
    positions = compare(a, b)
    assert kernel.pvalue > 0.01 and positions.pvalue > 0.01
    assert "sets aside" in kernel.set_aside
    assert ("sets aside" in positions.set_aside) == (name != "skips")

    b = ANSWERS[name](utilities(rng, 600, shift=1), rng)
    assert two_sample_test(a, b, n_permutations=99, random_state=0).pvalue == 0.01
    assert compare(a, b).table.loc[2, "lower"] > 0


@pytest.mark.parametrize("kind", ["count", "survey"])
def test_pvalues_are_uniform_when_one_group_skips(rng, kind):
    pvalues = []
    for _ in range(60):
        a, b = full(utilities(rng, 60)), skip(utilities(rng, 60), rng)
        weights = rng.lognormal(0, 0.7 * (kind == "survey"), 120)
        options = {"weight_kind": kind, "random_state": rng}
        sides = {"weights_a": weights[:60], "weights_b": weights[60:], "n_permutations": 39}
        kernel = two_sample_test(a, b, **sides, **options)
        pvalues.append([kernel.pvalue, compare(a, b, sample_weight=weights, **options).pvalue])
    assert_allclose(np.mean(pvalues, axis=0), 0.5, atol=0.12)
    assert (np.mean(np.array(pvalues) <= 0.05, axis=0) < 0.14).all()


def test_one_moved_item_is_found_through_the_skips(rng):
    found = []
    for _ in range(30):
        a, b = full(utilities(rng)), skip(utilities(rng, shift=0.7), rng)
        kernel = two_sample_test(a, b, n_permutations=39, random_state=rng)
        found.append([kernel.pvalue <= 0.05, compare(a, b).pvalue <= 0.05])
    assert (np.sum(found, axis=0) >= 27).all()


def test_a_deeper_list_is_cut_to_the_shorter_one(rng):
    a, b = (utilities(rng, 100) for _ in range(2))
    cut_a, cut_b = (unranked_last(top(scores, rng, 2)) for scores in (a, b))
    kernel = MallowsKernel(0.2)
    twin = kernel(cut_a).mean() + kernel(cut_b).mean() - 2 * kernel(cut_a, cut_b).mean()
    found = two_sample_test(top(a, rng, 4), top(b, rng, 2), gamma=0.2, n_permutations=1)
    assert found.statistic == pytest.approx(twin) and "top-k lists" in found.set_aside
    positions = compare(top(a, rng, 4), top(b, rng, 2)).positions
    assert_allclose(positions[0], rankdata(cut_a, axis=1).mean(axis=0))


def test_the_meaning_of_gaps_can_be_given():
    a, b = [[1, 2, None, None]] * 30, [[None, None, 1, 2]] * 30
    for test in (two_sample_test, compare):
        sides = np.array([a, b], float)
        assert test(*sides).pvalue == 1 and "nothing to compare" in test(*sides).set_aside
        found = test(*sides, unranked="last")
        assert found.pvalue <= 0.001 and not found.set_aside


def test_a_single_item_is_a_first_choice():
    found = compare([[1, np.nan, np.nan]] * 30, [[np.nan, 1, np.nan]] * 30)
    assert found.pvalue < 0.001 and found.positions[0].tolist() == [1, 2.5, 2.5]


def test_full_rankings_keep_their_released_result():
    rng = np.random.default_rng(5)
    a, b = random_ranks(rng, 30, 5), random_ranks(rng, 40, 5)
    counted = two_sample_test(a, b, random_state=1)
    weighted = two_sample_test(a, b, weights_a=rng.random(30), weight_kind="survey", random_state=1)
    assert (counted.pvalue, weighted.pvalue, counted.set_aside) == (0.208, 0.136, "")


def test_the_table_holds_mean_positions_and_their_differences(rng):
    a, b = np.ceil(full(utilities(rng)) / 2), np.ceil(full(utilities(rng, shift=1)) / 2)
    found = compare(a, b)
    table, means = found.table.sort_index(), [rankdata(x, axis=1).mean(axis=0) for x in (a, b)]
    assert_allclose(table[["position_0", "position_1"]].T, means)
    assert_allclose(table["difference"], means[0] - means[1])
    assert ((table["lower"] * table["upper"] > 0) == (table["pvalue"] <= 0.05)).all()
    assert found.pvalue == table["pvalue"].min() and not found.set_aside


def test_with_two_items_the_intervals_are_tukeys():
    found = compare_groups([[1, 2], [2, 1]] * 4, np.repeat(list("abcd"), 2), [5000] * 8).table
    reach = studentized_range.ppf(0.95, 4, np.inf) * 0.5 / 100
    assert_allclose(found["upper"], reach, rtol=0.02)


def test_only_the_group_that_differs_is_named(rng):
    named = 0
    for _ in range(20):
        found = compare(*(full(utilities(rng, shift=shift)) for shift in (0, 1, 0))).groups
        assert found["differs_from"][1] == [0, 2]
        named += (found["pvalue"] < 0.05).tolist() == [False, True, False]
    assert named >= 18


def test_a_few_unanimous_voters_prove_nothing():
    assert compare([[1, 2, 3]] * 2, [[3, 1, 2]] * 2).pvalue > 0.1
    assert compare([[1, 2, 3]] * 50, [[1, 2, 3]] * 70).pvalue == 1


def test_counts_are_repeats_and_survey_weights_have_no_scale(rng):
    ranks, labels = (
        np.vstack([full(utilities(rng, 40)), top(utilities(rng, 40), rng)]),
        np.arange(80) // 40,
    )
    counts = rng.integers(0, 4, 80)
    repeated = compare_groups(ranks.repeat(counts, axis=0), labels.repeat(counts)).table
    pd.testing.assert_frame_equal(compare_groups(ranks, labels, counts).table, repeated)
    small, large = (
        compare_groups(ranks, labels, counts * scale, weight_kind="survey").table
        for scale in (1e-200, 1e200)
    )
    pd.testing.assert_frame_equal(small, large)
    assert (small["upper"] - small["lower"]).sum() > (repeated["upper"] - repeated["lower"]).sum()


def test_sparse_rankings_give_the_same_table(rng):
    ranks = pd.DataFrame(skip(utilities(rng, 50), rng), columns=list("abcdef"))
    orders, labels = to_orders(ranks), np.arange(50) % 2
    dense = compare_groups(from_orders(orders), labels).table
    sparse = compare_groups(SparseRankings.from_orders(orders), labels).table
    pd.testing.assert_frame_equal(dense, sparse)


def test_labels(rng):
    ranks = random_ranks(rng, 6, 3)
    sizes = pd.Categorical(["small", "large", None] * 2, ["small", "medium", "large"])
    found = compare_groups(ranks, sizes)
    assert found.groups.index.tolist() == ["small", "large"] and "2 row(s)" in found.set_aside
    for labels, message in (
        ("sex", "the column 'sex'"),
        ([0, 1], "one label"),
        ([0] * 6, "make 1"),
    ):
        with pytest.raises(ValueError, match=message):
            compare_groups(ranks, labels)


def test_the_young_put_the_internet_higher(data_dir):
    survey = pd.read_csv(data_dir / "rank_inputs" / "eurobarometer_55_2.csv")
    headline = compare_groups(survey.iloc[:, :6], survey["age_group"]).table.iloc[0]
    assert (headline.name, headline["group"], headline["versus"]) == ("internet", "15-24", "55+")
    assert_allclose(headline[["position_15-24", "position_55+"]].tolist(), [3.7, 5.1], atol=0.05)


def test_a_comparison_that_cannot_fit_is_refused_before_it_is_made_dense(monkeypatch):
    monkeypatch.setenv("PERMLEARN_MAX_GIB", "3")
    rows = np.arange(50_000)
    games = SparseRankings.from_pairs(rows % 2000, (rows + 1) % 2000)
    monkeypatch.setattr(SparseTable, "to_levels", None)
    with pytest.raises(ValueError, match="50,000 × 2,000 needs 8.9 GiB.* Keep the leading items"):
        compare_groups(games, rows % 2)
