import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import train_test_split

from permlearn import from_orders, metrics, to_orders, unranked_last
from permlearn.rankings import (
    SparseRankings,
    SparseTable,
    check_compact,
    check_rankings,
    check_sparse,
    check_weights,
    link_items,
    listed_pairs,
    merge_rows,
    pairwise_counts,
)

NAN = np.nan


def short_lists(rng, n_rows, n_items, last=0.5, longest=4):
    """Dense ranks of a few items a row, with ties; in some rows the others tie last."""
    ranks = np.full((n_rows, n_items), NAN)
    for row in ranks:
        row[:] = 9 if rng.random() < last else NAN
        listed = rng.choice(n_items, rng.integers(min(longest, n_items) + 1), replace=False)
        row[listed] = rng.integers(1, 5, len(listed))
    return check_rankings(ranks).to_ranks().astype(float)


def slow_counts(ranks, weights):
    return np.einsum("r,rij->ij", weights, ranks[:, :, None] < ranks[:, None, :])


def test_each_constructor_gives_the_same_rankings():
    wanted = from_orders([["c", "a"], [{"b", "c"}], ["b", "a"]])
    made = [
        SparseRankings(wanted),
        SparseRankings.from_pairs(["a", "c", "b"], ["c", "b", "a"], [0, 0.5, 1]),
        SparseRankings.from_pairs(pl.Series([*"acb"]), pd.Categorical([*"cba"]), [False, 0.5, 1]),
        SparseRankings.from_long([7, 7, 2, 5, 2, 5, 5], [*"acbacbc"], [2, 1, 3, 9, 3, 8, None]),
        SparseRankings.from_long(
            [7, 7, 2, 2, 5, 5], [*"acbcab"], np.uint8([0, 1, 4, 4, 0, 2]), True
        ),
        SparseRankings.from_orders([["c", "a"], [{"b", "c"}, None], ["b", "a"]]),
    ]
    for rankings in made:
        pd.testing.assert_frame_equal(rankings.to_frame(), wanted)
        assert to_orders(rankings) == to_orders(wanted) and rankings.shape == (3, 3)
        assert_array_equal(check_sparse(rankings).indices, [2, 0, 1, 2, 1, 0])


def test_tags_and_top_lists_tie_the_rest_last():
    tags = np.array([[0, 1, 1, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
    for indicator in (tags, tags > 0, sparse.csr_matrix(tags)):
        assert_array_equal(SparseRankings.from_labels(indicator), [[2, 1, 1, 2], [1] * 4, [1] * 4])
    assert SparseRankings.from_labels(pd.DataFrame(tags, columns=[*"wxyz"])).item_names[1] == "x"
    lists = SparseRankings.from_orders([["c", "a"]], "abcd")
    assert to_orders(unranked_last(lists)) == [["c", "a", {"b", "d"}]]
    assert_array_equal(SparseRankings.from_orders([["c", "a"]], "abcd", "last"), [[2, 3, 1, 3]])


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        ("from_pairs", ([*"ab"], [*"bb"]), "Row 1 has 'b' on both sides"),
        ("from_pairs", ([*"ab"], ["b", None]), "second has no value in row 1"),
        ("from_pairs", ([*"ab"], [*"ba"], [1, -1]), "outcome is -1 in row 1"),
        ("from_pairs", ([*"ab"], [*"ba"], ["left", 1]), "outcome is 'left' in row 0"),
        ("from_pairs", ([*"ab"], [*"b"]), "first has 2, second has 1"),
        ("from_pairs", ([*"ab"], [*"bc"], None, "ab"), "Row 1 names 'c'"),
        ("from_long", ([*"xyx"], [*"aaa"], [1, 2, 3]), "Row 2 .* 'a' a second value for id 'x'"),
        ("from_long", ([*"xx"], [*"ab"], [1, np.inf]), "inf in row 1"),
        ("from_orders", ([["a", "b"], ["c"]], "ab"), "Row 1 names 'c'"),
        ("from_orders", ([["a"]], None, "first"), "unranked must be"),
        ("from_labels", ([[0, 1], [2, 0]],), "Row 1 of indicator holds 2"),
    ],
)
def test_bad_input_is_named(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(SparseRankings, make)(*arguments)


def test_rows_are_selected_as_in_an_array(rng):
    ranks = short_lists(rng, 12, 6)
    rankings = pickle.loads(pickle.dumps(SparseRankings(ranks)))
    for rows in (slice(2, None, 3), slice(None, None, -1), [5, -1, 5], rng.random(12) < 0.5, []):
        assert_array_equal(rankings[rows], ranks[rows])
    assert_array_equal(rankings[3], ranks[[3]])
    parts = train_test_split(rankings, ranks, random_state=0)
    assert isinstance(parts[0], SparseRankings)
    assert_array_equal(parts[0], parts[2])
    with pytest.raises(ValueError, match="rows alone"):
        rankings[:, 1]


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_components_match_the_dense_definitions(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_items = rng.integers(1, 9), rng.choice([3, 5, 8, 40])
    ranks = short_lists(rng, n_rows, n_items, rng.choice([0, 0.5, 1]))
    weights = np.append(0.1, rng.choice([0, 0.3, 1.7], n_rows - 1))
    table, wins = check_sparse(ranks), slow_counts(ranks, weights)
    for counts in (
        pairwise_counts(table, weights, sparse_output=True).toarray(),
        pairwise_counts(table, weights),
    ):
        assert_allclose(counts, wins, rtol=1e-12)
    is_ranked = ~np.isnan(ranks)
    for connection, edges in {"strong": wins, "weak": is_ranked.T * weights @ is_ranked}.items():
        slow = connected_components(edges > 0, connection=connection)[1]
        fast = link_items(table, weights, connection)
        assert_array_equal(fast[:, None] == fast, slow[:, None] == slow)
    if not table.tied_last.any():
        met = (is_ranked.T * weights @ is_ranked) * (1 - np.eye(n_items))
        assert_allclose(listed_pairs(table, weights)[1].toarray(), met)


def test_equal_rows_merge_in_either_form(rng):
    ranks, weights = short_lists(rng, 200, 3, longest=2), rng.integers(3, size=200) * 1.0
    dense, totals = merge_rows(check_rankings(ranks), weights)
    entries, sums = merge_rows(check_sparse(ranks), weights)
    assert_array_equal(entries.to_levels(), dense.levels)
    assert_array_equal(sums, totals)


@pytest.mark.parametrize("seed", range(12))
def test_metrics_agree_between_the_forms(seed):
    rng = np.random.default_rng(seed)
    x, y = (pd.DataFrame(short_lists(rng, 30, 7, longest=7), columns=[*"abcdefg"]) for _ in "xy")
    y = (y if seed % 3 else pd.DataFrame([rng.integers(1, 6, 7)], columns=x.columns))[[*"cabgfed"]]
    forms = [(SparseRankings(x), y), (x, SparseRankings(y)), (SparseRankings(x), SparseRankings(y))]
    for name in ("kendall_tau", "kendall_distance", "tau_x", "hamming_distance", "top_k_hit_rate"):
        metric = getattr(metrics, name)
        for a, b in forms:
            assert_allclose(metric(a, b), metric(x, y))
            assert_allclose(metric(b, a), metric(y, x))


def test_sparse_rankings_need_not_name_the_items_that_they_never_list():
    games = SparseRankings.from_pairs(["c", "a"], ["a", "c"])
    assert_array_equal(metrics.kendall_tau(games, from_orders([[*"bca"]])), [1, -1])
    with pytest.raises(ValueError, match="missing 'c'"):
        metrics.kendall_tau(games, from_orders([[*"bda"]]))


def test_memory_follows_the_entries(rng):
    n_items, order = 200_000, rng.permutation(200_000)
    lists = SparseRankings.from_orders(order[:9000].reshape(-1, 3), range(n_items), "last")
    metrics.kendall_distance(lists[:2], order)
    tracemalloc.start()
    distances = metrics.kendall_distance(lists, np.argsort(order) + 1)
    groups = link_items(lists, np.ones(3000), "strong")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(distances, 9 * np.arange(3000))
    assert groups.max() == n_items - 9000 and peak < 50e6


def test_the_cheaper_form_is_chosen(rng):
    assert isinstance(check_compact(short_lists(rng, 50, 60)), SparseTable)
    assert not isinstance(check_compact(SparseRankings([[2, 3, 1]])), SparseTable)


def test_a_masked_weight_is_refused():
    with pytest.raises(ValueError, match="nan in row 1"):
        check_weights(np.ma.array([1, 5, 2], mask=[0, 1, 0]), 3)


def test_matches_remember_their_first_side():
    games = SparseRankings.from_pairs([*"abcb"], [*"bcba"], [0, 0.5, 0.5, 1])
    table = check_sparse(games[::-1]).align([*"cdba"], 4)
    first = table.indices[table.indptr[:-1] + table.swapped]
    assert table.item_names[first].tolist() == [*"bcba"]


@pytest.mark.parametrize(
    "hold",
    [
        lambda ids: ids,
        lambda ids: ids.astype(np.uint64) + np.uint64(2**63),
        lambda ids: -7 * ids,
        lambda ids: ids.astype(str),
        lambda ids: ids.astype(str).astype(object),
        # Two objects for each name, both of which recur.
        lambda ids: np.arange(700).repeat(2).astype(str).astype(object)[2 * ids + ids[::-1] % 2],
    ],
)
def test_long_arrays_of_names_are_numbered_as_lists_are(rng, hold):
    first = rng.integers(700, size=25_000)
    sides = hold(first), hold((first + rng.integers(1, 700, len(first))) % 700)
    fast = SparseRankings.from_pairs(*sides)._table
    slow = SparseRankings.from_pairs(*(side.tolist() for side in sides))._table
    assert fast.item_names.tolist() == slow.item_names.tolist()
    np.testing.assert_array_equal(fast.indices, slow.indices)


def test_a_gap_in_a_long_array_of_names_is_found():
    first = np.array(["a", "b"], object).repeat(15_000)
    first[20_000] = None
    with pytest.raises(ValueError, match="first has no value in row 20000"):
        SparseRankings.from_pairs(first, ["c"] * 30_000)
