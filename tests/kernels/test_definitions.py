"""Every kernel, on every path, against its definition."""

import math
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.stats import kendalltau, spearmanr
from twins import KINDS, all_ranks, completions, expected, random_ranks, signs

from permlearn import unranked_last
from permlearn.kernels import (
    Additive,
    Average,
    DiffusionKernel,
    HigherOrderKendallKernel,
    KendallKernel,
    MallowsKernel,
    Multiplicative,
    PositionKernel,
    PositionMatrix,
    SpearmanKernel,
    TopK,
    WeightedKendallKernel,
    _banded,
    _kendall,
    _packed,
    _tiles,
    _weighted,
)
from permlearn.rankings._signs import pair_signs
from permlearn.rankings._table import check_rankings

NAN = np.nan
U = np.array([3.0, -1, 2, 0.5, 0, 0])


def gram_of(feature, rows):
    features = np.array([expected(feature, row).ravel() for row in rows])
    return features @ features.T


def weighted_feature(matrix):
    return lambda full: np.triu(matrix, 1)[full[:, None] - 1, full - 1]


def loop_gram(weights, ranks):
    table = check_rankings(ranks)
    kind = _weighted._LOOPS[type(weights)][0]
    plan = _weighted._weighted_plan(weights._vector(table.n_items), kind, table.tied.any())
    return _tiles.fill_gram(plan, table, table)


@pytest.fixture(params=["vector popcount", "adders", "counted", "banded"])
def path(request, monkeypatch):
    monkeypatch.setattr(_packed, "has_vector_popcount", lambda: request.param != "adders")
    monkeypatch.setattr(_kendall, "suits_bands", lambda *_, **__: request.param == "banded")
    if request.param in ("counted", "banded"):
        for name in ("PACKED", "PACKED_WITH_TIES", "AS_FEATURES"):
            monkeypatch.setattr(_kendall, f"_MOST_ITEMS_{name}", 0)


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (KendallKernel(), 0.4),
        (MallowsKernel(0.2), math.exp(-0.6)),
        (WeightedKendallKernel(PositionMatrix(np.ones((5, 5)))), 7),
        (WeightedKendallKernel(TopK(3)), 1),
        (WeightedKendallKernel(Additive("log")), 9.221102),
        (WeightedKendallKernel(Multiplicative("log")), 0.680999),
        (WeightedKendallKernel(Average()), 1.8),
        (WeightedKendallKernel(PositionKernel(lambda p, q: 1)), 7),
        (HigherOrderKendallKernel(2), 7),
        (HigherOrderKendallKernel(3), 2),
        (SpearmanKernel(), 0.6),
    ],
)
def test_known_values(kernel, value):
    assert kernel([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]])[0, 0] == pytest.approx(value, abs=1e-6)


def test_known_values_with_ties_and_gaps(path):
    gapped = [[2, NAN, 1, 3, NAN], [NAN, 1, 3, 2, NAN]]
    assert KendallKernel()(gapped)[0, 1] == pytest.approx(-0.175)
    assert KendallKernel()(unranked_last(gapped))[0, 1] == pytest.approx(-0.2)
    assert KendallKernel(normalize=True)([[1, 1, 2, 3], [1, 2, 2, 3]])[0, 1] == pytest.approx(0.8)


@pytest.mark.parametrize("kind", KINDS)
def test_kendall_and_mallows(rng, path, kind):
    ranks = random_ranks(rng, 12, 5, kind)
    products = gram_of(signs, ranks)
    distances = (products.diagonal()[:, None] + products.diagonal() - 2 * products) / 4
    assert_allclose(KendallKernel()(ranks), products / 10, atol=1e-12)
    assert_allclose(MallowsKernel(0.3)(ranks[:5], ranks), np.exp(-0.3 * distances[:5]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_rows", "n_items"), [(600, 12), (70, 64), (70, 129), (19, 700)])
def test_kendall_across_words_tiles_and_panels(rng, monkeypatch, path, kind, n_rows, n_items):
    monkeypatch.setattr(_tiles, "_PANEL_BYTES", 2**16 if n_items < 700 else 2**19)
    ranks = random_ranks(rng, n_rows, n_items, kind)
    features = pair_signs(check_rankings(ranks))
    gram = features @ features.T / features.shape[1]
    assert_allclose(KendallKernel()(ranks), gram, atol=1e-12)
    assert_allclose(KendallKernel()(ranks[3:], ranks), gram[3:], atol=1e-12)


@pytest.mark.parametrize("kind", ["full", "ties"])
@pytest.mark.parametrize(
    ("weights", "matrices"),
    [
        (TopK(3), [np.outer(*[np.arange(6) < 3] * 2) * 1.0]),
        (Multiplicative(U), [np.outer(U, U)]),
        (Additive(U), [np.add.outer(U, U)]),
        (Average(), [np.outer(*[np.arange(6) <= k] * 2) / 6**0.5 for k in range(6)]),
        (PositionMatrix(np.sin(np.arange(36)).reshape(6, 6)), None),
    ],
)
def test_weighted(rng, kind, weights, matrices):
    ranks = random_ranks(rng, 14, 6, kind)
    gram = sum(gram_of(weighted_feature(matrix), ranks) for matrix in matrices or [weights.U])
    assert_allclose(WeightedKendallKernel(weights)(ranks), gram, atol=1e-10)
    if matrices:
        assert_allclose(loop_gram(weights, ranks), gram, atol=1e-10)


@pytest.mark.parametrize("kind", ["full", "ties"])
@pytest.mark.parametrize("weights", [TopK(20), Multiplicative(), Additive("hyperbolic"), Average()])
def test_weighted_loops_on_long_rankings(rng, kind, weights):
    ranks = random_ranks(rng, 6, 75, kind)
    if kind == "ties":
        ranks[:3] = np.ceil(ranks[:3] / 17)
    features = WeightedKendallKernel(weights)._features(check_rankings(ranks))
    assert_allclose(loop_gram(weights, ranks), features @ features.T)


@pytest.mark.parametrize("kind", ["full", "ties"])
def test_position_kernel(rng, kind):
    def alike(p, q):
        return math.exp(-abs(p[0] - q[0]) - 0.5 * abs(p[1] - q[1]))

    def value(x, y):
        pairs = [(i, j) for i, j in permutations(range(4), 2) if x[i] < x[j] and y[i] < y[j]]
        return sum(alike((x[i], x[j]), (y[i], y[j])) for i, j in pairs)

    ranks = random_ranks(rng, 6, 4, kind)
    full = [completions(row) for row in ranks]
    gram = [[np.mean([value(x, y) for x in xs for y in ys]) for ys in full] for xs in full]
    table = np.fromfunction(np.vectorize(lambda *at: alike(at[:2], at[2:])), (4,) * 4)
    for W in (alike, table, table.reshape(16, 16)):
        assert_allclose(WeightedKendallKernel(PositionKernel(W))(ranks), gram)


@pytest.mark.parametrize("kind", ["full", "ties"])
@pytest.mark.parametrize("order", [1, 2, 3, 4, 6])
def test_higher_order(rng, kind, order):
    ranks = random_ranks(rng, 14, 6, kind)
    chains = np.array(list(permutations(range(6), order)))
    gram = gram_of(lambda full: (np.diff(full[chains], axis=1) > 0).all(axis=1), ranks)
    assert_allclose(HigherOrderKendallKernel(order)(ranks), gram)


@pytest.mark.parametrize("kind", ["full", "ties"])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("weights", [Multiplicative(U), Multiplicative([1, -1] * 3), TopK(4)])
def test_higher_order_with_weights(rng, kind, order, weights):
    ranks = random_ranks(rng, 8, 6, kind)
    chains, u = np.array(list(permutations(range(6), order))), weights._vector(6)

    def feature(full):
        return (np.diff(full[chains], axis=1) > 0).all(axis=1) * u[full[chains] - 1].prod(axis=1)

    kernel = HigherOrderKendallKernel(order, weights=weights)
    assert_allclose(kernel(ranks), gram_of(feature, ranks), atol=1e-10)


def test_higher_order_refuses_weights_that_are_no_product():
    with pytest.raises(ValueError, match="must be Multiplicative"):
        HigherOrderKendallKernel(weights=Additive())([[1, 2, 3]])


def test_higher_order_outgrows_int64():
    value = HigherOrderKendallKernel(12)([np.arange(1000)])[0, 0]
    assert value == pytest.approx(math.comb(1000, 12), rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_spearman(rng, kind):
    ranks = random_ranks(rng, 9, 5, kind)
    assert_allclose(SpearmanKernel()(ranks), gram_of(lambda f: f - 3, ranks) / 10, atol=1e-12)


def test_normalised_spearman_is_scipys(rng):
    ranks = random_ranks(rng, 5, 30, "ties")
    assert_allclose(SpearmanKernel(normalize=True)(ranks), spearmanr(ranks.T).statistic)


@pytest.mark.parametrize("beta", [0, 0.01, 0.3, 2, 50])
def test_diffusion_is_the_matrix_exponential(beta):
    ranks = all_ranks(5)
    one_swap = (ranks[:, None] != ranks).sum(axis=2) == 2
    heat = expm(-beta * (10 * np.eye(120) - one_swap))
    assert_allclose(DiffusionKernel(beta)(ranks), heat / heat[0, 0], atol=1e-12)


@pytest.mark.parametrize("n_items", [20, 32])
def test_diffusion_keeps_its_precision(n_items):
    # Jackson's formula: a full cycle has (2 sinh(n beta / 2))^(n - 1) / n! against e^0 = 1.
    beta, ranks = 1e-6, np.arange(n_items)
    cycle = (2 * math.sinh(n_items * beta / 2)) ** (n_items - 1) / math.factorial(n_items)
    value = DiffusionKernel(beta)([ranks], [np.roll(ranks, 1)])[0, 0]
    assert value == pytest.approx(cycle, rel=1e-8, abs=0)


@pytest.mark.parametrize("kind", ["full", "ties"])
@pytest.mark.parametrize("n_items", [2, 7, 64, 203])
def test_bands_count_as_the_definition_does(rng, kind, n_items):
    ranks = random_ranks(rng, 37, n_items, kind)
    ranks[16:32] = random_ranks(rng, 16, n_items)  # One block of rows has no ties.
    features = np.sign(ranks[:, :, None] - ranks[:, None, :]).reshape(37, -1)
    table = check_rankings(ranks)
    plan = _banded.kendall_plan(n_items, kind == "ties")
    assert_allclose(_tiles.fill_gram(plan, table, None), features @ features.T / 2, rtol=0)
    assert_allclose(_tiles.fill_gram(plan, table[:3], table), features[:3] @ features.T / 2, rtol=0)


def test_bands_hold_the_longest_rankings_that_they_take(rng):
    n_items = _banded._MOST_ITEMS_COUNTED
    ranks = np.vstack(
        [np.arange(1, n_items + 1), np.arange(n_items, 0, -1), rng.permutation(n_items) + 1]
    )
    gram = _tiles.fill_gram(_banded.kendall_plan(n_items, False), check_rankings(ranks), None)
    taus = [[kendalltau(a, b).statistic for a in ranks] for b in ranks]
    assert_allclose(gram / (n_items * (n_items - 1) // 2), taus, atol=1e-14)


@pytest.mark.parametrize("n_items", [49, 64, 65, 130])
@pytest.mark.parametrize(("family", "join"), [(Multiplicative, np.multiply), (Additive, np.add)])
def test_many_rows_with_weights(rng, n_items, family, join):
    ranks = random_ranks(rng, 21, n_items).astype(int) - 1
    u = rng.random(n_items)
    is_ahead = ranks[:, :, None] < ranks[:, None, :]
    features = (is_ahead * join(u[ranks][:, :, None], u[ranks][:, None, :])).reshape(21, -1)
    gram = WeightedKendallKernel(family(u))(ranks + 1)
    assert_allclose(gram, features @ features.T, rtol=1e-11)
