import math
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from twins import completions, random_ranks

from permlearn import SparseRankings, from_orders, from_scores
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.stats import multiresolution


def subsets(items):
    return [own for size in range(2, len(items) + 1) for own in combinations(items, size)]


def marginal(items, subset):
    """The matrix from laws on the orders of the items to laws on those of the subset."""
    within = [tuple(item for item in order if item in subset) for order in permutations(items)]
    return np.array([[own == order for own in within] for order in permutations(subset)], float)


def by_definition(law, items):
    """Solve for the one way to write a law as a constant plus each subset's embedded part."""
    orders = ["".join(map(str, order)) for order in permutations(items)]
    columns = [np.ones((len(orders), 1))]
    for subset in subsets(items):
        smaller = combinations(subset, len(subset) - 1)
        space = null_space(np.vstack([marginal(subset, own) for own in smaller]))
        runs = [["".join(map(str, run)) in own for run in permutations(subset)] for own in orders]
        columns.append(np.array(runs) @ space / math.factorial(len(items) - len(subset) + 1))
    return space @ np.linalg.solve(np.hstack(columns), law)[-space.shape[1] :]


def seen_law(ranks, weights, items):
    law = dict.fromkeys(permutations(items), 0.0)
    for row, weight in zip(ranks[:, items], weights, strict=True):
        for full in () if np.isnan(row).any() else (options := completions(row)):
            law[tuple(np.array(items)[full.argsort()])] += weight / len(options)
    return np.array([*law.values()]) / sum(law.values())


def test_a_single_ranking():
    result = multiresolution(from_orders([list("abc")]))
    assert_allclose(result.effects(["c", "a"]), [-0.5, 0.5])
    assert_allclose(6 * result.effects(list("abc")), [2, -1, -1, -1, -1, 2])
    assert_allclose(result.law(list("bac")), [0, 0, 1, 0, 0, 0])


@pytest.mark.parametrize("kind", ["gaps", "both"])
def test_effects_are_those_of_the_definition(rng, kind):
    ranks, weights = random_ranks(rng, 60, 6, kind), rng.random(60)
    result = multiresolution(ranks, weights, max_size=5)
    norms = dict(zip(result.sets["items"], result.sets["norm"], strict=True))
    for items in ([4, 1], [2, 5, 0], [3, 0, 4, 1], [1, 3, 0, 5, 2]):
        twin = by_definition(seen_law(ranks, weights, items), items)
        assert_allclose(result.effects(items), twin, atol=1e-12)
        assert norms[tuple(sorted(items))] == pytest.approx(np.linalg.norm(twin))


def test_the_law_of_complete_rankings_is_the_seen_one(rng):
    ranks, items = random_ranks(rng, 20, 7), [5, 0, 3, 6, 1, 2]
    assert_allclose(multiresolution(ranks).law(items), seen_law(ranks, [1] * 20, items), atol=1e-12)


def test_the_law_of_a_set_that_nobody_saw_agrees_with_its_subsets(rng):
    full = from_scores(rng.normal(size=(8000, 4)) + np.array([0.4, 0.2, 0, -0.2]))
    result = multiresolution(np.where(random_ranks(rng, 8000, 4) == 1, np.nan, full))
    with pytest.warns(ApproximationWarning, match="no row ranks 1 of the subsets"):
        law = result.law(range(4))
    assert_allclose(marginal(range(4), (0, 2, 3)) @ law, result.law([0, 2, 3]))
    assert_allclose(law, seen_law(full[:2000], [1] * 2000, [0, 1, 2, 3]), atol=0.025)
    with pytest.warns(ApproximationWarning, match="No row ranks all"):
        assert not result.effects(range(4)).any()


def test_only_the_planted_sets_exceed_chance(rng):
    scores = rng.normal(size=(1500, 9))
    scores[:, :3] = np.sort(scores[:, :3])  # Item 1 is in the middle of three, in either order.
    scores[::2, :3] = scores[::2, 2::-1]
    ranks = np.where(random_ranks(rng, 1500, 9) <= 4, from_scores(scores), np.nan)
    found = multiresolution(ranks, max_size=3).sets.query("significant")
    assert found["items"][0] == (0, 1, 2)
    assert all(len(items) == 3 and min(items) < 3 for items in found["items"])


@pytest.mark.parametrize("rows", ["plain", "survey", "related", "crossed"])
def test_chance_is_rarely_called_an_effect(rng, rows):
    alarms = 0
    for _ in range(20):
        ranks, options = random_ranks(rng, 200, 5, "both"), {}
        if rows == "survey":
            options = {"sample_weight": 100 * rng.lognormal(size=200)}
        elif rows != "plain":
            person = np.arange(200) // 4
            groups = person if rows == "related" else np.column_stack([person, np.arange(200) % 61])
            ranks, options = ranks[person], {"groups": groups}
        alarms += multiresolution(ranks, **options).sets["significant"].any()
    assert alarms <= 3
    assert rows != "related" or multiresolution(ranks, np.full(200, 3)).sets["significant"].any()


def test_a_pair_has_mcnemars_test_and_counts_are_repeats():
    result = multiresolution([[1, 2], [2, 1], [1, 1]], [30, 14, 9])
    assert result.sets["pvalue"][0] == pytest.approx(math.erfc(16 / 88**0.5))
    repeated = multiresolution(np.repeat([[1, 2], [2, 1], [1, 1]], [30, 14, 9], axis=0))
    pd.testing.assert_frame_equal(result.sets, repeated.sets)


def test_cost_follows_the_sets_that_were_seen(rng):
    items = rng.permutation(30_000).tolist()
    result = multiresolution(SparseRankings.from_orders(np.reshape(items, (-1, 3)).tolist()))
    assert result.summary["sets"].to_dict() == {2: 30_000, 3: 10_000}
    assert_allclose(result.effects(items[:2]), [0.5, -0.5])
    assert multiresolution(random_ranks(rng, 3, 300)).max_size == 2


def test_refusals():
    with pytest.raises(InputError, match="top-k lists"):
        multiresolution(SparseRankings.from_orders([["a", "b"], ["c"]], unranked="last"))
    with pytest.raises(InputError, match="No row ranks two"):
        multiresolution([[1, np.nan], [np.nan, 1]])
    with pytest.raises(InputError, match="at most 5"):
        multiresolution([[1, 2]], max_size=6)
    with pytest.raises(InputError, match="no item 'z'"):
        multiresolution(from_orders([list("abc")])).law(["a", "z"])
