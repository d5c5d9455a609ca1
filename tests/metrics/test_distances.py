from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from twins import KINDS, random_ranks

from permlearn import SparseRankings
from permlearn.metrics import cayley_distance, footrule_distance, spearman_distance, ulam_distance

DISTANCES = [footrule_distance, spearman_distance, cayley_distance, ulam_distance]


def shared(x, y):
    both = ~np.isnan(x + y)
    return rankdata(x[both]), rankdata(y[both])


def exchanges(order):
    for p, q in combinations(range(len(order)), 2):
        yield (*order[:p], order[q], *order[p + 1 : q], order[p], *order[q + 1 :])


def moves(order):
    for p, q in permutations(range(len(order)), 2):
        rest = order[:p] + order[p + 1 :]
        yield (*rest[:q], order[p], *rest[q:])


def fewest(edits, x, y):
    """Breadth-first search from one order to the other."""
    reached, count = {tuple(np.argsort(x))}, 0
    while tuple(np.argsort(y)) not in reached:
        reached, count = reached | {new for order in reached for new in edits(order)}, count + 1
    return count


def test_check_values_and_frames_in_another_column_order():
    x, y = [2, 5, 1, 4, 3], [1, 4, 3, 5, 2]
    assert [distance(x, y) for distance in DISTANCES] == [6, 8, 3, 2]
    x, y = (pd.DataFrame([ranks], columns=list("abcde")) for ranks in (x, y))
    assert [distance(x, y[list("cabed")])[0] for distance in DISTANCES] == [6, 8, 3, 2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("distance", "power"), [(footrule_distance, 1), (spearman_distance, 2)])
def test_displacements_use_mid_ranks_among_the_shared_items(rng, kind, distance, power):
    x, y = (random_ranks(rng, 30, 7, kind) for _ in range(2))
    twin = [(np.abs(np.subtract(*shared(a, b))) ** power).sum() for a, b in zip(x, y, strict=True)]
    assert_allclose(distance(x, y), twin)


@pytest.mark.parametrize(
    ("distance", "edits"), [(cayley_distance, exchanges), (ulam_distance, moves)]
)
def test_edit_distances_are_the_fewest_edits_and_refuse_ties(rng, distance, edits):
    x, y = (random_ranks(rng, 40, 5).astype(float) for _ in range(2))
    x[20:][rng.random((20, 5)) < 0.3], y[30:, 1] = np.nan, np.nan
    twin = [fewest(edits, *shared(a, b)) for a, b in zip(x, y, strict=True)]
    assert_array_equal(distance(x, y), twin)
    with pytest.raises(ValueError, match="no ties, but row 1"):
        distance([[1, 2, 3], [1, 1, 2]], [1, 2, 3])


@pytest.mark.parametrize("distance", DISTANCES)
def test_one_ranking_meets_every_row_on_either_side(rng, distance):
    x = random_ranks(rng, 9, 12)
    each = [distance(row, x[0]) for row in x]
    assert_array_equal(distance(x, x[0]), each)
    assert_array_equal(distance(x[0], x), each)


def test_a_long_reversal():
    n = 200_000
    ranks = np.arange(n)
    found = [distance(ranks, ranks[::-1]) for distance in DISTANCES]
    assert found == pytest.approx([n**2 / 2, (n**3 - n) / 3, n / 2, n - 1], rel=1e-12)


@pytest.mark.parametrize("distance", DISTANCES)
def test_sparse_rankings_give_the_same(rng, distance):
    x, y = random_ranks(rng, 20, 7, "gaps"), random_ranks(rng, 20, 7)
    assert_array_equal(distance(SparseRankings(x), y), distance(x, y))
    assert_array_equal(distance(y[0], SparseRankings(x)), distance(y[0], x))
