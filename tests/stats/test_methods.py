from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from permlearn import read_rankings
from permlearn.exceptions import ApproximationWarning, DataWarning, InputError
from permlearn.stats import compare_methods
from permlearn.stats._methods.pairs import find_cliques

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(results are missing|no test can|Concluded that|Not taken as|read as long)"
)


def results(rng, n_tasks=10, gains=(0.3, 1.5, 0, 0.8)):
    noise = rng.normal(gains, size=(n_tasks, len(gains)))
    return pd.DataFrame(
        20 + rng.normal(size=(n_tasks, 1)) + noise, columns=list("abcdefgh")[: len(gains)]
    )


def by_pair(result):
    return {frozenset(row[:2]): row[-1] for row in result.pairs.itertuples(index=False)}


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.table, other.table, check_index_type=False)
    pd.testing.assert_frame_equal(one.pairs, other.pairs)
    assert one.pvalue == pytest.approx(other.pvalue)


def slow_step_down(scores):
    """Every flip of the tasks, and one pair at a time."""
    terms = {}
    for a, b in combinations(scores, 2):
        lead = (scores[a] - scores[b]).round(9).replace(0, np.nan)
        signed = (np.sign(lead) * lead.abs().rank()).fillna(0).to_numpy()
        terms[frozenset((a, b))] = signed / np.linalg.norm(signed)
    flips = np.array(list(product([1, -1], repeat=len(scores))))
    left = sorted(terms, key=lambda pair: -abs(terms[pair].sum()))
    pvalues = {}
    while left:
        largest = np.max([np.abs(flips @ terms[pair]) for pair in left], axis=0)
        own = np.mean(largest >= abs(terms[left[0]].sum()) - 1e-9)
        pvalues[left.pop(0)] = max([own, *pvalues.values()])
    return pvalues


def test_a_full_table_gives_the_textbook_figures(rng):
    scores = results(rng, 25).round()
    result = compare_methods(scores)
    ranks = scores.rank(axis=1, ascending=False)
    friedman = stats.friedmanchisquare(*scores.T.to_numpy())
    assert result.mean_ranks.to_dict() == pytest.approx(ranks.mean().to_dict())
    assert result.mean_ranks.is_monotonic_increasing
    assert (result.statistic, result.pvalue) == pytest.approx(tuple(friedman))
    assert result.concordance == pytest.approx(friedman.statistic / (25 * 3))
    interval = stats.ttest_1samp(ranks["a"], 0).confidence_interval()
    assert result.table.loc["a", ["lower", "upper"]].tolist() == pytest.approx(interval)
    for first, second, *counts, _ in result.pairs.itertuples(index=False):
        lead = scores[first] - scores[second]
        assert counts == [(lead > 0).sum(), (lead == 0).sum(), (lead < 0).sum()]


def test_the_pvalues_are_those_of_flipping_every_task(rng):
    scores = results(rng).round(1).mask(rng.random((10, 4)) < 0.1)
    assert by_pair(compare_methods(scores)) == pytest.approx(slow_step_down(scores))


@pytest.mark.parametrize(("n_tasks", "tolerance"), [(15, 1e-12), (24, 0.01)])
def test_two_methods_get_wilcoxons_test(rng, n_tasks, tolerance):
    scores = results(rng, n_tasks, (0, 0.4))
    expected = stats.wilcoxon(scores["a"], scores["b"], method="exact").pvalue
    assert compare_methods(scores).pairs["pvalue"][0] == pytest.approx(expected, abs=tolerance)


def test_skipping_hard_tasks_or_strong_rivals_gains_nothing():
    scores = pd.DataFrame(np.linspace(0.9, 0.3, 12)[:, None] - [0, 0.01, 0.02, 0.03, 0.04])
    scores.loc[4:, 3] = np.nan  # The highest mean score of all.
    scores.loc[8:, [0, 1]] = np.nan  # Here the third method comes first.
    with pytest.warns(DataWarning, match="16 of the 60 results are missing"):
        result = compare_methods(scores)
    assert result.mean_ranks.to_dict() == pytest.approx({0: 1, 1: 2, 2: 3, 3: 4, 4: 5})
    assert result.concordance == pytest.approx(1) and result.table["tasks"].tolist() == [
        8,
        8,
        12,
        4,
        12,
    ]
    assert compare_methods(scores, unranked="last").mean_ranks.index[-1] == 3


def test_methods_that_never_meet_are_placed_through_others_or_refused():
    scores = pd.DataFrame([[2, 1, np.nan], [np.nan, 2, 1]] * 8, columns=list("abc"))
    with pytest.warns(ApproximationWarning, match="no task in common"):
        result = compare_methods(scores)
    assert result.mean_ranks.to_dict() == pytest.approx({"a": 1, "b": 2, "c": 3})
    assert by_pair(result)[frozenset("ac")] == 1
    with pytest.raises(InputError, match="No task links 2, 3 with 0, 1"):
        compare_methods([[1, 2, np.nan, np.nan], [np.nan, np.nan, 1, 2]])


def test_each_task_has_its_direction_and_its_units(rng):
    scores = results(rng).set_axis(list("ABCDEFGHIJ"))
    is_higher = np.arange(10) % 3 > 0
    mixed = scores.mul(np.where(is_higher, 1, -7), axis=0)
    expected = compare_methods(scores, differences="ranks")
    assert_same(compare_methods(mixed, is_higher), expected)
    assert_same(compare_methods(mixed, pd.Series(is_higher, scores.index)[::-1]), expected)
    arrows = [
        task + (" ↑" if up else " ↓") for task, up in zip(scores.index, is_higher, strict=True)
    ]
    assert_same(compare_methods(mixed.set_axis(arrows)), expected)
    assert_same(compare_methods(scores.mul(10.0 ** np.arange(10), axis=0)), expected)
    assert_same(compare_methods(-scores, higher_is_better=False), compare_methods(scores))
    assert by_pair(expected) != by_pair(compare_methods(scores))


def test_seeds_are_averaged_in_every_form_of_table(rng):
    runs = pd.concat({seed: results(rng) for seed in range(3)}, names=["seed", "dataset"])
    expected = compare_methods(runs.groupby("dataset").mean())
    long = runs.reset_index().melt(["dataset", "seed"], var_name="method", value_name="accuracy")
    for form in runs, runs.reset_index(), runs.droplevel("seed"), long, read_rankings(long):
        assert_same(compare_methods(form), expected)
    assert expected.n_tasks == 10 and compare_methods(runs, groups=False).n_tasks == 30


def test_copies_of_related_tasks_add_no_evidence(rng):
    scores = results(rng)
    once = compare_methods(scores)
    often = compare_methods(np.repeat(scores, 4, axis=0), groups=np.arange(40) // 4)
    assert often.pvalue == pytest.approx(once.pvalue)
    assert often.table.iloc[:, :3].to_numpy() == pytest.approx(once.table.iloc[:, :3].to_numpy())
    assert often.pairs["pvalue"].to_numpy() == pytest.approx(once.pairs["pvalue"], abs=0.03)


@pytest.mark.filterwarnings("ignore:An item marked")
def test_a_failure_is_last_and_a_failed_seed_takes_the_worst_score():
    times = pd.DataFrame({"a": [1, "OOM", "OOM"], "b": [2, 3, "OOM"], "c": [3, 2, 9]})
    result = compare_methods(times, higher_is_better=False)
    assert result.mean_ranks.to_dict() == pytest.approx({"a": 6.5 / 3, "b": 6.5 / 3, "c": 5 / 3})
    assert_same(compare_methods(times.replace("OOM", np.inf), higher_is_better=False), result)
    seeds = pd.DataFrame({"a": [9, -np.inf], "b": [6, 6], "c": [1, 1], "d": -np.inf}, ["t", "t"])
    assert compare_methods(seeds).mean_ranks.index.tolist() == list("bacd")


def test_scores_within_the_margin_are_equal():
    scores = pd.DataFrame({"a": [0.801] * 12 + [0.81, 0.1 + 0.2], "b": [0.8] * 13 + [0.3]})
    assert compare_methods(scores).pairs.iloc[0].tolist()[:5] == ["a", "b", 13, 1, 0]
    result = compare_methods(scores, margin=0.01)
    assert result.pairs.iloc[0].tolist() == ["a", "b", 1, 13, 0, 1]
    assert result.mean_ranks["a"] == pytest.approx(1.5 - 0.5 / 14)


def test_a_separated_pair_names_the_better_first_whatever_the_ranks():
    # The first method wins a little more often, and loses by far more.
    result = compare_methods(pd.DataFrame({"a": [5.1] * 52 + [4] * 48, "b": 5}))
    assert result.mean_ranks.index[0] == "a" and result.separated["first"].tolist() == ["b"]
    assert result.table["better_than"].tolist() == [0, 1]


def test_equal_methods_give_nothing():
    result = compare_methods(np.ones((8, 3)))
    assert (result.pvalue, result.concordance, result.cliques) == (1, 0, [[0, 1, 2]])
    assert (result.table["lower"] < 2).all() and result.separated.empty


def test_cliques_cover_just_the_pairs_that_are_alike(rng):
    for share in np.linspace(0, 1, 30):
        upper = np.triu(rng.random((12, 12)) < share, 1)
        cliques = find_cliques(upper | upper.T | np.eye(12, dtype=bool))
        joined = {pair for members in cliques for pair in combinations(members, 2)}
        assert joined == set(map(tuple, np.argwhere(upper).tolist()))


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([1, 2], {}, "must be a table"),
        ([[1], [2]], {}, "No task has results for two"),
        ([[1, 2]] * 3, {"higher_is_better": [True, False]}, "each of the 3 rows"),
        ([[1, 2]] * 3, {"higher_is_better": "no"}, "True or False"),
        ([[1, 2]] * 2, {"higher_is_better": {0: True}}, "no direction for 1"),
        ([[1, 2]] * 3, {"groups": [1, 2]}, "each of the 3 rows"),
        ([[1, 2]], {"margin": -1}, "margin"),
        (np.ones((2, 501)), {}, "at most 500"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "Two methods are named 'a'"),
    ],
)
def test_bad_input_is_named(scores, options, message):
    with pytest.raises(InputError, match=message):
        compare_methods(scores, **options)


@pytest.mark.slow
@pytest.mark.slow
def test_equal_methods_are_seldom_separated_beside_better_ones(rng):
    n_false = 0
    for _ in range(400):
        scores = results(rng, 12, (0, 0, 0, 0, 2, 2, 2)).mask(rng.random((12, 7)) < 0.1)
        found = compare_methods(scores).separated
        n_false += ((found["first"] > "d") == (found["second"] > "d")).any()
    assert n_false <= stats.binom(400, 0.05).ppf(0.99)


def test_the_time_series_classifiers(data_dir):
    scores = pd.read_csv(data_dir / "benchmarks" / "time_series_classifiers.csv", index_col=0)
    result = compare_methods(scores.dropna())
    assert len(result.separated) >= 525 and result.mean_ranks.index[0] == "HC2"
    assert (compare_methods(scores).mean_ranks - result.mean_ranks).abs().max() < 0.5


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
def test_repeats_are_no_further_tasks_whatever_the_columns_are_called(rng):
    names = pd.Index([f"set {number}" for number in range(9)], name="dataset")
    scores = pd.DataFrame(rng.normal([5, 6, 6.5], size=(9, 3)), names, ["a", "b", "c"])
    wide = scores.reset_index()
    long = wide.melt("dataset", var_name="model", value_name="score")

    def repeated(frame, column):
        return pd.concat([frame.assign(**{column: run}) for run in range(3)], ignore_index=True)

    games = wide.rename(columns={"dataset": "game"})
    expected = compare_methods(scores)
    for form in (
        repeated(wide, "trial"),
        repeated(long, "split"),
        repeated(games, "seed"),
        pd.concat([games] * 3, ignore_index=True),
        repeated(long, "seed").groupby(["dataset", "model"])["score"].mean(),
        pytest.importorskip("pyarrow").Table.from_pandas(long),
    ):
        found = compare_methods(form)
        assert found.n_tasks == 9 and found.pairs.equals(expected.pairs)
