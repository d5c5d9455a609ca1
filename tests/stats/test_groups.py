import numpy as np
from numpy.testing import assert_allclose

from permlearn.rankings import check_rankings
from permlearn.stats import adjust_holm, compare_with_rest


def test_holm_steps_down_and_never_reverses_an_order():
    assert_allclose(adjust_holm([0.04, 0.005, 0.03, 0.01]), [0.06, 0.02, 0.06, 0.03])
    assert_allclose(adjust_holm([0.6, 0.1, 0.7]), [1, 0.3, 1])


def test_two_groups_are_one_test_and_three_are_adjusted(rng):
    table, rows = check_rankings([[1, 2, 3], [2, 3, 1], [3, 1, 2]]), np.arange(3)
    for members, pvalue in (([rows == 0, rows > 0], 0.001), ([rows == r for r in rows], 0.003)):
        found = compare_with_rest(table, np.full(3, 30.0), members, "count", 100, rng)
        assert_allclose(found, [pvalue] * len(members))
