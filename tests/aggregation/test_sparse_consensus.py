"""The consensus of short rankings, against the same rules on a column for every item."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from permlearn import SparseRankings, consensus
from permlearn.aggregation import METHODS, _scores, apply_rule, tally_votes
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import SparseTable, check_rankings, check_sparse
from permlearn.stats import position_intervals


def short_rows(rng, n_rows, n_items, share_last, leader=False):
    """Rows of up to four items, with ties. A leader is first in every row."""
    items = np.argsort(rng.random((n_rows, n_items - 1)), axis=1)[:, :4]
    values = np.where(rng.random(items.shape) < 0.2, np.nan, rng.integers(1, 6, items.shape))
    if leader:
        items[:, 0], values[:, 0] = n_items - 1, 0
    rows = np.repeat(np.arange(n_rows), 4)
    table = SparseTable.from_entries(
        rows, items.ravel(), values.ravel(), n_rows, np.arange(n_items)
    )
    table.tied_last[:] = rng.random(n_rows) < share_last
    return table


def answer(table, weights, method, parts=(slice(None),)):
    tallies = [tally_votes(table[rows], weights[rows], method) for rows in parts]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tally = sum(tallies[1:], tallies[0])
        result = apply_rule(tally, table.item_names, method, np.inf, (table, weights))
    return result, [str(note.message) for note in caught]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share_last", [0, 0.3, 1])
@pytest.mark.parametrize("leader", [False, True])
def test_sparse_and_dense_agree(rng, monkeypatch, method, share_last, leader):
    table = short_rows(rng, 30, 14, share_last, leader)
    weights = rng.integers(0, 4, 30) * (3e4 if leader else 0.1)
    dense, notes = answer(check_rankings(table), weights, method)
    monkeypatch.setattr(_scores, "MOST_DIRECT_ITEMS", 0)
    monkeypatch.setattr(_scores, "MAX_PAIRWISE_ITEMS", 0)
    found, found_notes = answer(table, weights, method, (slice(15), slice(15, None)))
    assert found_notes == notes
    assert (found.unique, found.condorcet_winner) == (dense.unique, dense.condorcet_winner)
    for name in ("first_choice_shares", "mean_positions", "lower_bound", "scores", "cyclic_share"):
        if getattr(dense, name) is not None:
            assert_allclose(getattr(found, name), getattr(dense, name), atol=1e-10)
    if dense.unique or method not in ("kemeny", "footrule"):
        assert_array_equal(found.ranks, dense.ranks)
        assert (found.cost, found.optimal) == (pytest.approx(dense.cost), dense.optimal)
    if not share_last:
        assert found.max_kemeny_distance == dense.max_kemeny_distance


@pytest.mark.parametrize("method", ["copeland", "hodge", "rank_centrality"])
def test_dense_and_sparse_parts_add_up(rng, method):
    table, weights = short_rows(rng, 60, 8, 0.5), np.repeat([5e4, 1e5], 30)
    dense = check_rankings(table)
    tally = tally_votes(dense[:20], weights[:20], method)
    tally += tally_votes(table[20:], weights[20:], method)
    found, whole = apply_rule(tally, table.item_names, method, 0), consensus(dense, method, weights)
    assert_allclose(found.scores, whole.scores)
    assert (found.cost, found.lower_bound) == (whole.cost, whole.lower_bound)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["borda", "copeland", "hodge", "rank_centrality"])
@pytest.mark.parametrize("unranked", ["unknown", "last"])
def test_memory_follows_the_entries(rng, method, unranked):
    n_items, others = 20_000, np.arange(1, 20_000)
    items = np.column_stack([others * 0, others]).ravel()
    rows, values = np.repeat(others - 1, 2), np.tile([1.0, 2], n_items - 1)
    table = SparseTable.from_entries(rows, items, values, n_items - 1, np.arange(n_items), unranked)
    consensus(SparseRankings(table[:2]), "borda")
    tracemalloc.start()
    result = consensus(SparseRankings(table), method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.order[0], result.condorcet_winner, result.optimal) == (0, 0, True)
    assert result.cost == (0 if unranked == "unknown" else (n_items - 1) * (n_items - 2) // 2)
    assert peak < 1000 * n_items


def test_scores_that_do_not_converge_say_so(monkeypatch):
    chain = SparseRankings.from_pairs(np.arange(400), np.arange(1, 401))
    monkeypatch.setattr(_scores, "MOST_ITERATIONS", 5)
    assert consensus(chain, "hodge").order == list(range(401))
    monkeypatch.setattr(_scores, "MAX_PAIRWISE_ITEMS", 0)
    with pytest.warns(ApproximationWarning, match="did not converge"):
        consensus(chain, "hodge")


@pytest.mark.parametrize("method", ["kemeny", "borda", "hodge"])
def test_intervals_take_short_rows(rng, method):
    ladder = SparseRankings.from_orders([[item] for item in range(20)], unranked="last")
    weights = 10**6 * np.arange(1, 21)
    found = position_intervals(check_sparse(ladder), method, weights, n_resamples=10)
    assert_array_equal([found.lower, found.upper], [np.arange(20, 0, -1)] * 2)
