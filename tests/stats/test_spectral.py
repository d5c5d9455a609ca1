from collections import Counter
from itertools import permutations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from twins import all_ranks, completions, random_ranks

from permlearn import plot
from permlearn.stats import _spectral, spectral_analysis


def character(shape, cycles):
    """By Murnaghan and Nakayama's rule, on beta numbers."""

    def strip(beads, cycles):
        if not cycles:
            return 1
        moves = [b for b in beads if b >= cycles[0] and b - cycles[0] not in beads]
        signs = [(-1) ** sum(b - cycles[0] < other < b for other in beads) for b in moves]
        rest = [strip(beads - {b} | {b - cycles[0]}, cycles[1:]) for b in moves]
        return np.dot(signs, rest)

    return strip({part + row for row, part in enumerate(shape[::-1])}, cycles)


def cycle_type(permutation):
    left, lengths = set(permutation), []
    while left:
        item, length = min(left), 0
        while item in left:
            left.remove(item)
            item, length = permutation[item], length + 1
        lengths.append(length)
    return tuple(sorted(lengths))


@pytest.mark.parametrize(("n", "kind"), [(3, "ties"), (4, "ties"), (5, "full"), (6, "full")])
def test_sums_of_squares_match_the_characters(rng, n, kind):
    ranks, weights = random_ranks(rng, 8, n, kind), rng.integers(1, 5, 8)
    counts, overlaps = Counter(), Counter()
    for row, weight in zip(ranks, weights, strict=True):
        for full in (every := completions(row)):
            counts[tuple(full - 1)] += weight / len(every)
    for a, x in counts.items():
        for b, y in counts.items():
            overlaps[cycle_type(np.take(a, np.argsort(b)))] += x * y
    found = spectral_analysis(ranks, weights).sums_of_squares
    for shape, value in found.items():
        total = sum(weight * character(shape, cycles) for cycles, weight in overlaps.items())
        assert value == pytest.approx(character(shape, (1,) * n) / factorial(n) * total, abs=1e-9)
    assert sum(found.values()) == pytest.approx(sum(value**2 for value in counts.values()))


@pytest.mark.parametrize("kind", ["full", "ties"])
def test_marginal_counts_give_the_same_low_orders(rng, monkeypatch, kind):
    ranks = random_ranks(rng, 30, 7, kind)
    every = spectral_analysis(ranks)
    monkeypatch.setattr(_spectral, "MAX_ITEMS_ALL_ORDERS", 0)
    low = spectral_analysis(ranks)
    assert list(low.sums_of_squares) == [(7,), (6, 1), (5, 2), (5, 1, 1)]
    for shape, value in low.sums_of_squares.items():
        assert (value, low.noise[shape]) == pytest.approx(
            (every.sums_of_squares[shape], every.noise[shape])
        )


@pytest.mark.parametrize("case", ["counts", "top three", "survey", "many items"])
def test_without_effects_each_order_is_as_large_as_its_noise(rng, case):
    def analyse():
        ranks = random_ranks(rng, 200, 12 if case == "many items" else 5)
        if case == "survey":
            return spectral_analysis(ranks, rng.lognormal(size=200), weight_kind="survey")
        return spectral_analysis(np.minimum(ranks, 4) if case == "top three" else ranks)

    runs = [analyse() for _ in range(40)]
    assert_allclose(np.mean([run.summary["times_noise"] for run in runs], axis=0), 1, atol=0.15)
    for table in ("first_order", "second_order"):
        scores = [getattr(run, table) / getattr(run, f"{table}_error") for run in runs]
        assert np.std(scores) == pytest.approx(1, abs=0.08)


def test_noise_is_right_beside_a_strong_lower_order(rng):
    every = all_ranks(4)
    chances = (1 + 0.6 * (every[:, 0] - 2.5)) / 24  # Only the first order has an effect.
    runs = [spectral_analysis(every, rng.multinomial(300, chances)).summary for _ in range(60)]
    ratios = sum(runs)["times_noise"] / 60
    assert ratios.iloc[0] > 10 and np.abs(ratios.iloc[1:] - 1).max() < 0.25


def test_the_apa_election_as_diaconis_published_it(data_dir):
    votes = pd.read_csv(data_dir / "models/apa1980_complete.csv")
    result = spectral_analysis(votes.drop(columns="count"), votes["count"])
    sums = np.array([*result.sums_of_squares.values()]) / 120
    assert_allclose(sums, [2286, 298, 459, 78, 27, 7, 0], atol=0.51)
    first, second = (
        pd.read_csv(data_dir / f"models/apa1980_{order}_order.csv", index_col=0)
        for order in ("first", "second")
    )
    second.loc["2-3", "ranks2-5"] = 28  # Three cells are misprinted.
    second.loc["2-4", ["ranks1-5", "ranks2-3"]] = -93, -25
    assert_allclose(result.first_order, first, atol=1)
    assert_allclose(result.second_order, second, atol=1)


def test_refusals_and_the_figure():
    with pytest.raises(ValueError, match="row 0 leaves item 1 unranked"):
        spectral_analysis([[1, None, 2], [1, 2, 3]])
    with pytest.raises(ValueError, match="at most 60 items"):
        spectral_analysis([range(61)] * 2)
    ranks = pd.DataFrame([*permutations(range(4))][:9], columns=["$a$", "b", "c", "d"]) + 1
    result = spectral_analysis(ranks)
    ax = plot.spectral_effects(result, 2, ax=Figure().add_subplot())
    assert_allclose(ax.images[0].get_array(), result.second_order / 9)
    assert ax.get_yticklabels()[0].get_text() == "$a$, b"
