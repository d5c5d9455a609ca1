from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kendalltau, weightedtau
from twins import KINDS, completions, random_ranks, signs

from permlearn import from_orders, metrics
from permlearn.exceptions import DataWarning

NAN = np.nan


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_items", [2, 7, 65, 600])
def test_pair_counting_matches_the_definitions(rng, kind, n_items):
    x, y = random_ranks(rng, 8, n_items, kind), random_ranks(rng, 8, n_items, kind)
    tau, distance, half, tau_x = [], [], [], []
    for a, b in zip(x, y, strict=True):
        both = ~np.isnan(a + b)
        a, b, n = a[both], b[both], both.sum()
        tau.append(kendalltau(a, b).statistic if n > 1 else NAN)
        distance.append((signs(a) * signs(b) < 0).sum())
        half.append(np.abs(signs(a) - signs(b)).sum() / 2)
        agreement = np.where(a[:, None] <= a, 1, -1) * np.where(b[:, None] <= b, 1, -1)
        tau_x.append((agreement.sum() - n) / (n * (n - 1)) if n > 1 else NAN)
    assert_allclose(metrics.kendall_tau(x, y), tau, atol=1e-12)
    assert_array_equal(metrics.kendall_distance(x, y), distance)
    assert_array_equal(metrics.kendall_distance(x, y, tie_penalty=0.5), half)
    assert_allclose(metrics.tau_x(x, y), tau_x, atol=1e-12)


def test_orders_are_not_read_as_ranks():
    x, y = from_orders([[1, 2, 3, 0]]), from_orders([[2, 0, 3, 1]])
    assert metrics.kendall_tau(x, y) == pytest.approx([-1 / 3])


@pytest.mark.parametrize("name", ["kendall_tau", "kendall_distance", "hamming_distance", "tau_x"])
def test_a_gap_on_one_side_and_shuffled_columns(rng, name):
    metric = getattr(metrics, name)
    full, gapped = [1, 2, 3, 4], [1, 2, 3, NAN]
    assert metric(full, gapped) == metric(gapped, full) == metric([1, 2, 3], [1, 2, 3])
    x, y = (pd.DataFrame(random_ranks(rng, 9, 5), columns=list("abcde")) for _ in range(2))
    assert_array_equal(metric(x, y[list("cdeab")]), metric(x.to_numpy(), y.to_numpy()))
    with pytest.raises(ValueError, match="missing 'e'"):
        metric(x, y[list("abcd")])
    with pytest.raises(ValueError, match="Cannot pair 9 rankings with 2"):
        metric(x, y[:2])


def test_no_overflow():
    ranks = np.arange(65_537)
    assert metrics.kendall_distance(ranks, ranks[::-1]) == 2_147_516_416
    assert metrics.kendall_tau(ranks, ranks[::-1]) == -1


def test_hamming(rng):
    x, y = random_ranks(rng, 30, 5), random_ranks(rng, 30, 5)
    assert_array_equal(metrics.hamming_distance(x, y), (x != y).sum(axis=1))
    assert metrics.hamming_distance([1, 1, 2], [1, 2, 3]) == 2


def test_means_skip_undefined_rows():
    true = [[1, 2], [2, 1], [1, 1]]
    assert metrics.kendall_tau_score(true, [1, 2], sample_weight=[3, 1, 9]) == 0.5
    with pytest.warns(DataWarning, match="NaN"):
        assert np.isnan(metrics.kendall_tau_score([[1, 1]], [[1, 2]]))


@pytest.mark.parametrize("k", [1, 2, 4, 9])
def test_first_picks_average_over_tie_breaks(rng, k):
    scores, predicted = rng.integers(0, 6, (12, 5)), random_ranks(rng, 12, 5, "ties")
    lost = [
        np.array([row.max() - row[full <= k].max() for full in completions(ranks)])
        for row, ranks in zip(scores, predicted, strict=True)
    ]
    assert metrics.regret(scores, predicted, k=k) == pytest.approx(np.mean([*map(np.mean, lost)]))
    hits = np.mean([np.mean(row == 0) for row in lost])
    assert metrics.top_k_hit_rate(5 - scores, predicted, k=k) == pytest.approx(hits)


def test_regret_picks_among_measured_items():
    assert metrics.regret([[NAN, 5, 2]], [[1, 2, 3]], higher_is_better=False) == 3


def test_weighted_correlations_match_their_sums(rng):
    x, y = random_ranks(rng, 2, 6).astype(int) - 1
    w, p = rng.random((6, 6)), np.cumsum(rng.random(6))
    q = [1 if a == b else (p[a] - p[b]) / (a - b) for a, b in zip(x, y, strict=True)]
    alike = [(i, j) for i, j in permutations(range(6), 2) if x[i] < x[j] and y[i] < y[j]]
    found = [
        metrics.shieh_tau(x, y, w, normalize=False),
        metrics.kumar_vassilvitskii_tau(x, y, p, w, normalize=False),
        metrics.vigna_tau(x, y, w, normalize=False),
    ]
    terms = [(w[x[i], x[j]], w[x[i], x[j]] * q[i] * q[j], w[i, j]) for i, j in alike]
    assert_allclose(found, np.sum(terms, axis=0))
    by_scipy = weightedtau(x, y, rank=False).statistic
    assert metrics.vigna_tau(x, y, 1 / np.arange(1, 7)) == pytest.approx(by_scipy)


def test_each_weighted_correlation_lacks_what_it_says():
    x, y = np.array([2, 5, 1, 4, 3]), np.array([1, 4, 3, 5, 2])
    assert metrics.shieh_tau(x, y) != pytest.approx(metrics.shieh_tau(y, x))
    assert metrics.vigna_tau(x, y) != pytest.approx(metrics.vigna_tau(np.roll(x, 1), np.roll(y, 1)))
    every = completions([1, 1, 1, 1])
    gram = [metrics.kumar_vassilvitskii_tau(row, every, [0, 5, 6, 7]) for row in every]
    assert np.linalg.eigvalsh(gram).min() < -0.01


@pytest.mark.parametrize("name", ["shieh_tau", "kumar_vassilvitskii_tau", "vigna_tau"])
def test_the_top_weighs_more(name):
    top, bottom = getattr(metrics, name)([1, 2, 3, 4], [[2, 1, 3, 4], [1, 2, 4, 3]])
    assert top < bottom < 1


def test_a_row_by_row_metric_makes_a_scorer():
    ranker = SimpleNamespace(predict=lambda X: np.array([[1, 2, 3]] * 2))
    scorer = metrics.make_ranking_scorer(metrics.kendall_distance, greater_is_better=False)
    assert scorer(ranker, None, [[2, 3, 1], [1, 2, 3]], sample_weight=[3, 1]) == -1.5
