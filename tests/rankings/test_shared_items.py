"""Two sets of rankings meet, and the sparse ones name only the items that they list."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from permlearn import SparseRankings
from permlearn.kernels import KendallKernel
from permlearn.metrics import kendall_tau, regret, vigna_tau
from permlearn.stats import two_sample_test

HERE, THERE = [list("bca"), list("cab")] * 3, [list("dbc"), list("bdc")] * 3


def pvalue(a, b):
    return two_sample_test(a, b, n_permutations=19, random_state=0).pvalue


@pytest.mark.filterwarnings("ignore::permlearn.exceptions.DataWarning")
@pytest.mark.parametrize("compare", [kendall_tau, KendallKernel(), pvalue])
@pytest.mark.parametrize("unranked", ["unknown", "last"])
def test_each_side_gains_the_items_of_the_other(compare, unranked):
    a, b = (SparseRankings.from_orders(own, None, unranked) for own in (HERE, THERE))
    x, y = (SparseRankings.from_orders(own, "abcd", unranked).to_frame() for own in (HERE, THERE))
    for pair in ((a, b), (a, y), (x, b)):
        assert_allclose(compare(*pair), compare(x, y))


def test_sides_with_no_item_in_common_are_refused():
    with pytest.raises(ValueError, match="items do not match"):
        kendall_tau(SparseRankings.from_pairs([1], [2]), SparseRankings.from_pairs(["1"], ["2"]))


def test_the_first_sides_columns_carry_the_weights():
    x, y = pd.DataFrame([[2, 3, 1, 4], [1, 4, 2, 3]], columns=list("abcd")), [[4, 1, 2, 3]] * 2
    y = pd.DataFrame(y, columns=list("dcab"))
    assert_allclose(vigna_tau(SparseRankings(x), y), vigna_tau(x, y))


def test_regret_takes_a_list_of_picks():
    scores = pd.DataFrame({"a": [5.0, 1.0], "b": [2.0, 3.0], "c": [4.0, 9.0]})
    assert regret(scores, SparseRankings.from_orders([["a"], ["b"]], unranked="last")) == 3


def test_the_memory_limit_is_named_as_the_cause(monkeypatch):
    monkeypatch.setenv("PERMLEARN_MAX_GIB", "0.001")
    many = SparseRankings.from_pairs(np.arange(1000), np.arange(1000) + 1)
    with pytest.raises(ValueError, match="GiB"):
        regret(many, many)
