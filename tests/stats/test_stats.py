import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from twins import random_ranks

from permlearn.aggregation._consensus import METHODS
from permlearn.exceptions import DataWarning
from permlearn.kernels import MallowsKernel
from permlearn.stats import position_intervals, two_sample_test


@pytest.mark.parametrize("size", [30, 900])
def test_the_statistic_is_the_mean_discrepancy(rng, size):
    a, b = random_ranks(rng, size, 8, "both"), random_ranks(rng, size + 9, 8, "both")
    kernel = MallowsKernel(0.2)
    twin = kernel(a).mean() + kernel(b).mean() - 2 * kernel(a, b).mean()
    assert two_sample_test(a, b, gamma=0.2, n_permutations=3).statistic == pytest.approx(twin)


@pytest.mark.parametrize("kind", ["count", "survey"])
def test_size_under_the_null(rng, kind):
    def pvalue():
        a, b = random_ranks(rng, 40, 4), random_ranks(rng, 70, 4)
        weights = {"weights_a": rng.lognormal(0, 0.7, 40)} if kind == "survey" else {}
        options = {"weight_kind": kind, "n_permutations": 99, "random_state": rng}
        return two_sample_test(a, b, **weights, **options).pvalue

    pvalues = np.array([pvalue() for _ in range(400)])
    assert 0.02 < (pvalues <= 0.05).mean() < 0.085
    assert pvalues.mean() == pytest.approx(0.5, abs=0.05)


def test_it_sees_a_difference_that_mean_positions_hide():
    a, b = [[1, 2, 3, 4], [4, 3, 2, 1]], [[2, 4, 1, 3], [3, 1, 4, 2]]
    assert (
        two_sample_test(a, b, weights_a=[15, 15], weights_b=[15, 15], random_state=0).pvalue
        == 0.001
    )


def test_counts_equal_repeats_and_frames_align(rng):
    a, b = (pd.DataFrame(random_ranks(rng, 20, 4), columns=list("abcd")) for _ in range(2))
    counts = rng.integers(1, 4, 20)
    weighted = two_sample_test(a, b[list("dabc")], weights_a=counts, random_state=0)
    assert weighted == two_sample_test(a.loc[a.index.repeat(counts)], b, random_state=0)
    with pytest.raises(ValueError, match="weight_kind='survey'"):
        two_sample_test(a, b, weights_a=counts / 2, weight_kind="count")


@pytest.mark.parametrize("method", METHODS)
def test_intervals_resample_voters_not_rows(method):
    ranks = [[2, 3, 1], [1, 2, 3], [3, 2, 1]]
    many = position_intervals(ranks, method, [8000, 1000, 1000], n_resamples=40, random_state=0)
    assert_array_equal([many.lower, many.upper], [[2, 3, 1]] * 2)
    few = position_intervals(
        ranks, method, [8000, 1000, 1000], weight_kind="survey", random_state=0
    )
    assert (few.upper > few.lower).all()


def test_equal_items_share_their_interval():
    found = position_intervals([[1, 2, 2]], "borda", [50], random_state=0)
    assert_array_equal([found.lower, found.upper], [[1, 2, 2], [1, 3, 3]])


def test_intervals_span_what_the_data_leave_open():
    found = position_intervals([[1, 2, None], [1, None, 2]], "kemeny", [100, 20], random_state=0)
    assert_array_equal([found.lower, found.upper], [[1, 2, 2], [1, 3, 3]])
    with pytest.warns(DataWarning, match="No row ranks 3"):
        found = position_intervals([[2, 3, 1, None]], "kemeny", [50], random_state=0)
    assert_array_equal([found.lower, found.upper], [[2, 3, 1, 1], [3, 4, 2, 4]])
    with pytest.raises(ValueError, match="more voters than"):
        position_intervals([[1, 2]], sample_weight=[1e19])
