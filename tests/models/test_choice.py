"""The choice model's terms and likelihoods, against their definitions."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from twins import KINDS, random_ranks

from permlearn._choice import (
    Choices,
    EntryEffects,
    ItemWorths,
    RowEffects,
    Term,
    Utility,
    list_ranked,
    to_array,
)
from permlearn.rankings import check_rankings

N_ROWS, N_ITEMS = 30, 4


class OnlyJacobian(Term):
    """Another term, without its shortcuts."""

    def __init__(self, term):
        self.size, self.n_item_sets, self.jacobian = term.size, term.n_item_sets, term.jacobian


def make_terms(rng, table, first):
    own = ItemWorths(N_ITEMS)
    if first == "rows":
        own = RowEffects(rng.normal(size=(N_ROWS, 2)), N_ITEMS)
    return own, EntryEffects(rng.normal(size=(len(table.indices), 2)))


def make_table(rng, kind):
    """Half of the rows are games, some of them drawn."""
    ranks = random_ranks(rng, N_ROWS, N_ITEMS, kind).astype(float)
    for row in ranks[::2]:
        row[:] = np.nan
        row[rng.choice(N_ITEMS, 2, replace=False)] = rng.integers(1, 3, 2)
    return ranks, list_ranked(check_rankings(ranks))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first", ["items", "rows"])
@pytest.mark.parametrize(
    ("ties", "in_pairs"),
    [("unrecorded", None), ("half", None), ("davidson", None), ("half", "all"), ("half", "lists")],
)
def test_derivatives_are_those_of_the_value_and_need_only_a_jacobian(
    rng, kind, first, ties, in_pairs
):
    _, table = make_table(rng, kind)
    terms, weights = make_terms(rng, table, first), rng.uniform(0.5, 2, N_ROWS)
    choices = Choices(table, Utility(*terms), ties, in_pairs=in_pairs)
    point = rng.normal(0, 0.5, choices.n_parameters)
    found = choices.evaluate(weights, point)

    steps = 1e-5 * np.eye(len(point))
    ends = [[choices.evaluate(weights, point + way * step) for way in (1, -1)] for step in steps]
    assert_allclose(found.gradient, [(a.value - b.value) / 2e-5 for a, b in ends], atol=1e-6)
    slopes = [(b.gradient - a.gradient) / 2e-5 for a, b in ends]
    assert_allclose(found.information, slopes, atol=1e-6)
    by_row = np.vstack([to_array(part) for _, part in choices.row_gradients(weights, point)])
    assert_allclose(by_row.sum(axis=0), found.gradient, atol=1e-10)

    plain = Choices(table, Utility(*map(OnlyJacobian, terms)), ties, in_pairs=in_pairs)
    slow = plain.evaluate(weights, point)
    assert slow.value == pytest.approx(found.value)
    assert_allclose(slow.gradient, found.gradient, atol=1e-10)
    assert_allclose(slow.information, found.information, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_ranking_in_pairs_is_its_games(rng, kind):
    ranks, table = make_table(rng, kind)
    worths, weights = rng.normal(size=N_ITEMS), rng.uniform(0.5, 2, N_ROWS)
    wanted = np.zeros(N_ITEMS)
    for row, weight in zip(ranks, weights, strict=True):
        listed = np.flatnonzero(~np.isnan(row))
        share = 3 / (len(listed) + 1)
        for i, j in itertools.permutations(listed, 2):
            won = (1 + np.sign(row[j] - row[i])) / 2
            wanted[i] += weight * share * (won - expit(worths[i] - worths[j]))
    for term in ItemWorths(N_ITEMS), OnlyJacobian(ItemWorths(N_ITEMS)):
        choices = Choices(table, Utility(term), "half", in_pairs="all")
        assert_allclose(choices.evaluate(weights, worths).gradient, wanted, atol=1e-10)
