"""The choice of the next comparisons, and the leaderboard of votes that were chosen so."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import kendalltau

from permlearn import SparseRankings, leaderboard, next_comparisons
from permlearn.exceptions import InputError
from permlearn.models._ratings.belief import Belief
from permlearn.stats._design import Design

pytestmark = pytest.mark.filterwarnings("ignore::permlearn.exceptions.ApproximationWarning")


def vote(rng, truth, goal, n_batches, batch):
    """The votes, and whether the goal was settled before any batch. No goal is random pairs."""
    items = range(len(truth))
    votes, games, was_settled = np.zeros((3, 0), int), None, False
    for _ in range(n_batches):
        a, b = rng.random((batch, len(truth))).argsort()[:, :2].T
        if goal:
            proposed = next_comparisons(games, batch, goal=goal, items=items, random_state=rng)
            a, b = proposed.iloc[:, :2].to_numpy().T
            was_settled |= proposed.settled[0]
        votes = np.hstack([votes, [a, b, rng.random(batch) < expit(truth[a] - truth[b])]])
        games = SparseRankings.from_pairs(*votes, items)
    return games, was_settled


def test_a_chosen_pair_takes_most_off_the_weighted_variances(rng):
    root = rng.normal(size=(6, 6))
    covariance, means = root @ root.T / 6, rng.normal(size=6)
    belief = Belief(np.arange(6), means, covariance.diagonal(), covariance, np.zeros(6, int))
    leads = {(i, j): np.eye(6)[i] - np.eye(6)[j] for i in range(6) for j in range(i)}

    def after(lead):
        chance = expit(lead @ means)
        precision = np.linalg.inv(covariance) + chance * (1 - chance) * np.outer(lead, lead)
        return np.linalg.inv(precision)

    def doubt(left):
        total = 0
        for lead in leads.values():
            variance = lead @ covariance @ lead
            total += np.exp(-((lead @ means) ** 2) / variance / 2) / variance * (lead @ left @ lead)
        return total

    best = min(leads, key=lambda pair: doubt(after(leads[pair])))
    design = Design(belief, None, rng)
    assert set(design.choose(2)) == set(best)
    np.testing.assert_allclose(design._covariance, after(leads[best]))


@pytest.mark.parametrize("n_items", [8, 300])
@pytest.mark.parametrize("size", [2, 4])
def test_without_data_every_item_is_shown_and_linked(n_items, size):
    n_rows = -(-(n_items - 1) // (size - 1))
    proposed = next_comparisons(None, n_rows, size=size, items=range(n_items))
    assert len(proposed) == n_rows and not proposed.settled.any()
    linked = [{item} for item in range(n_items)]
    for row in proposed.iloc[:, :size].to_numpy():
        assert len(set(row)) == size
        joined = set().union(*(linked[item] for item in row))
        linked = [joined if item in joined else own for item, own in enumerate(linked)]
    assert len(linked[0]) == n_items


def test_groups_that_never_met_are_linked_first_and_settle_nothing():
    games = SparseRankings.from_pairs(list("abcd"), list("badc"))
    proposed = next_comparisons(games, goal="best", sample_weight=[900, 10, 2, 2])
    assert len({"a", "b"} & set(proposed.iloc[0, :2])) == 1 and not proposed.settled[0]


def test_each_goal_is_settled_by_its_own_evidence():
    games = SparseRankings.from_pairs(list("aabcbc"), list("bccbaa"))
    weights = [90, 90, 50, 50, 10, 10]
    found = {
        goal: next_comparisons(games, 3, goal=goal, sample_weight=weights)
        for goal in ("best", "order", 2)
    }
    assert [own.settled.tolist() for own in found.values()] == [[True] * 3] + [[False] * 3] * 2
    assert set(found["order"].iloc[0, :2]) == {"b", "c"}


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [({"goal": 3}, "from 1 to 2"), ({"size": 4}, "there are 3"), ({"n": 0}, "n must")],
)
def test_bad_arguments(arguments, fault):
    with pytest.raises(InputError, match=fault):
        next_comparisons(None, items=list("abc"), **arguments)


@pytest.mark.parametrize("goal", ["order", "best"])
def test_intervals_hold_on_chosen_votes(rng, goal):
    held = []
    for _ in range(3):
        truth = rng.normal(size=40)
        truth -= truth.mean()
        board = leaderboard(vote(rng, truth, goal, 10, 50)[0]).sort_index()
        held.append((board.lower <= truth) & (truth <= board.upper))
    assert np.mean(held) > 0.92


def test_intervals_hold_on_a_ladder_that_was_fixed_beforehand(rng):
    truth = np.linspace(-3, 3, 20)
    a = np.repeat(np.arange(19), 100)
    held, slopes = [], []
    for _ in range(20):
        won = 1.0 * (rng.random(len(a)) < expit(truth[a] - truth[a + 1]))
        board = leaderboard(SparseRankings.from_pairs(a, a + 1, won), home=False).sort_index()
        held.append((board.lower <= truth) & (truth <= board.upper))
        slopes.append(board.rating @ truth / (truth @ truth))
    assert np.mean(held) > 0.92 and np.mean(slopes) == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_each_goal_beats_random_pairs_at_its_aim():
    def score(goal, seed):
        rng = np.random.default_rng(seed)
        truth = rng.normal(size=30)
        order = leaderboard(vote(rng, truth, goal, 10, 40)[0]).index.to_numpy()
        places = (-truth).argsort().argsort()[order]
        return kendalltau(places, range(30))[0], places[0] == 0, np.mean(places[:5] < 5)

    goals = "order", "best", 5, None
    *chosen, random = np.mean([[score(goal, seed) for seed in range(30)] for goal in goals], axis=1)
    assert (np.diagonal(chosen) > random).all()


@pytest.mark.slow
def test_equal_items_are_seldom_settled_however_often_one_looks(rng):
    assert np.mean([vote(rng, np.zeros(2), "best", 25, 8)[1] for _ in range(80)]) <= 0.1
