import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.stats import rankdata
from twins import KINDS, random_ranks

from permlearn import from_orders, from_scores, to_orders, unranked_last
from permlearn.exceptions import DataWarning
from permlearn.rankings import compose, inverse, pairwise_counts
from permlearn.rankings._table import check_rankings
from permlearn.rankings._weights import group_rows, sample_rows

NAN = np.nan


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1, 0.37, -5])
def test_levels_are_dense_ranks(rng, kind, scale):
    values = scale * random_ranks(rng, 50, 7, kind)
    dense = rankdata(values, method="dense", axis=1, nan_policy="omit")
    assert_array_equal(check_rankings(values).to_ranks(), dense)


def test_large_integers_stay_apart():
    assert_array_equal(from_scores(np.array([[2**60, 2**60 + 1, 0]])), [[2, 1, 3]])


@pytest.mark.parametrize("kind", KINDS)
def test_orders_round_trip(rng, kind):
    ranks = random_ranks(rng, 30, 6, kind)
    back = from_orders(to_orders(ranks, items="abcdef"), items="abcdef")
    assert_array_equal(back, check_rankings(ranks).to_ranks())


def test_an_order_is_not_its_ranks():
    assert from_orders([[1, 2, 3, 0]]).to_numpy().tolist() == [[4, 1, 2, 3]]


def test_items_sort_naturally():
    assert list(from_orders([["L10", "l3", "L2", "L"]])) == ["L", "L2", "l3", "L10"]


def test_gaps_in_positions_and_one_item_rows():
    assert to_orders([[NAN, 2, 1, 5], [1, NAN, NAN, NAN]], "ABCD") == [["C", "B", "D"], ["A"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_orders([["A", "B"], ["A", "A", "B"]]), "Row 1 lists item 'A' twice"),
        (lambda: from_orders([["A", "Z"]], items="AB"), "Row 0 names 'Z'"),
        (lambda: from_orders(["A", "B"]), "not a list of items"),
        (lambda: from_orders([["A", ["B", "C"]]]), "tie as a set"),
        (lambda: to_orders([[1, 2], [1]]), "differ in length"),
        (lambda: to_orders([["b", "a"]]), "Row 0 .* 'b' .* from_orders"),
        (lambda: to_orders(pd.DataFrame({"a": [1], "b": [np.inf]})), "Row 0 .* inf for item 'b'"),
        (lambda: to_orders(pd.DataFrame([[1, 2]], columns=["a", "a"])), "'a' is used twice"),
        (lambda: to_orders(sparse.eye(2)), "Sparse"),
        (lambda: inverse([1, 1, 2]), "row 0 ties item 0"),
        (lambda: pairwise_counts([[1, 2]], [-1]), "-1.0 in row 0"),
        (lambda: pairwise_counts([[1, 2]], [1, 1]), "one number a row"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_frames_keep_their_kind_and_names():
    columns = {"x": [1.5, None], "y": [2.5, 1.0]}
    ranks = from_scores(pd.DataFrame(columns, index=["p", "q"]).convert_dtypes())
    assert list(ranks.index) == ["p", "q"]
    assert to_orders(ranks) == to_orders(from_scores(pl.DataFrame(columns))) == [["y", "x"], ["y"]]


def test_scores_are_not_taken_for_positions():
    with pytest.warns(DataWarning, match="from_scores"):  # Three of many items could stand there.
        pairwise_counts([[42, 48, 47]])
    for values in ([[0.2, 0.7, 0.1]], [[-1, 0, 1]]):
        with pytest.raises(ValueError, match="from_scores"):
            pairwise_counts(values)


def test_two_meanings_of_missing():
    assert not pairwise_counts([[1, NAN, NAN]]).any()
    assert pairwise_counts(unranked_last([[1, NAN, NAN]])).tolist() == [[0, 1, 1], [0] * 3, [0] * 3]


@pytest.mark.parametrize("kind", KINDS)
def test_pairwise_counts(rng, kind):
    ranks, weights = random_ranks(rng, 40, 9, kind), rng.integers(0, 5, 40)
    wins = ranks[:, :, None] < ranks[:, None, :]
    assert_array_equal(pairwise_counts(ranks, weights), np.tensordot(weights, wins, 1))


def test_group_laws(rng):
    a, b = random_ranks(rng, 20, 6), random_ranks(rng, 20, 6)
    assert_array_equal(compose([2, 3, 1], [1, 3, 2]), [2, 1, 3])
    assert_array_equal(inverse(compose(a, b)), compose(inverse(b), inverse(a)))
    assert_array_equal(compose(a, [1, 2, 3, 4, 5, 6]), a)


def test_equal_rows_are_grouped(rng):
    rows = rng.integers(-1, 2, (500, 4)) * rng.choice([-1.0, 1.0], (500, 4))
    first, group = group_rows(rows)
    assert len(first) == len({tuple(row) for row in rows.tolist()})
    assert_array_equal(rows[first][group], rows)


def test_a_sample_keeps_the_heavy_rows_and_the_shares(rng):
    weights = np.concatenate([[50_000, 0], np.ones(30_000), np.full(5000, 4)])
    rows, shares = sample_rows(weights, 2000, rng)
    assert len(rows) == 2000 and rows[0] == 0 and rows[1] > 1
    found = np.bincount(np.digitize(rows, [2, 30_002]), shares) / shares.sum()
    assert found == pytest.approx([0.5, 0.3, 0.2], abs=0.02)
