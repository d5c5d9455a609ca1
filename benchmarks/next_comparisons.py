"""Chosen comparisons beside random ones: what they teach, what stays valid, and their cost."""

import warnings

import common
import numpy as np
import pandas as pd
from common import header, processor_time, row, seconds
from leaderboard import battles, draw_sides
from scipy.special import expit
from scipy.stats import kendalltau

from permlearn import SparseRankings, leaderboard, next_comparisons
from permlearn.exceptions import ApproximationWarning
from permlearn.models import PlackettLuce


def collect(rng, chances, goal, batch):
    """Yield the votes after each batch, and whether the goal is settled. No goal is random pairs.

    ``chances[i, j]`` is the chance that i beats j.
    """
    items = range(len(chances))
    votes = np.zeros((3, 0), int)
    games = None
    while True:
        is_settled = False
        if goal is None:
            first, second = draw_sides(rng, batch, len(items))
        else:
            proposed = next_comparisons(games, batch, goal=goal, items=items, random_state=rng)
            first, second = proposed.iloc[:, :2].to_numpy().T
            is_settled = proposed["settled"].iloc[0]
        if games is not None:
            yield games, is_settled
        votes = np.hstack([votes, [first, second, rng.random(batch) < chances[first, second]]])
        games = SparseRankings.from_pairs(*votes, items)


def collect_until(rng, chances, goal, batch, n_votes):
    return next(games for games, _ in collect(rng, chances, goal, batch) if len(games) >= n_votes)


def estimate(games, weights=None):
    return PlackettLuce(alpha=0.25).fit(games, sample_weight=weights).log_worth_


def to_chances(truth):
    return expit(truth[:, None] - truth)


def video(folder):
    """Each vote is drawn from the real shares of its pair."""
    votes = pd.read_csv(folder / "comparisons/video_quality.csv")
    rng = np.random.default_rng(0)
    budgets = np.arange(15, 451, 15)
    taus = {None: [], "order": []}
    for _, scene in votes.groupby("scene"):
        wins = np.zeros((16, 16))
        wins[scene["first"] - 1, scene.second - 1] = scene.first_wins
        wins[scene.second - 1, scene["first"] - 1] = scene.second_wins
        truth = estimate(SparseRankings.from_pairs(*wins.nonzero()), wins[wins.nonzero()])
        chances = wins / (wins + wins.T).clip(1)
        for goal, found in taus.items():
            for _ in range(10):
                steps = zip(budgets, collect(rng, chances, goal, 15), strict=False)
                found.append([kendalltau(estimate(games), truth)[0] for _, (games, _) in steps])
    random, chosen = (np.mean(found, axis=0) for found in taus.values())
    header("Votes", "Tau, random", "Tau, chosen", "Chosen votes for the random tau", "Saved")
    for at in np.searchsorted(budgets, [150, 300, 450]):
        needed = np.interp(random[at], np.maximum.accumulate(chosen), budgets)
        saved = f"{1 - needed / budgets[at]:.0%}"
        row(budgets[at], f"{random[at]:.3f}", f"{chosen[at]:.3f}", f"{needed:.0f}", saved)


def goals(_):
    header("Pairs", "Tau", "Best found", "Top 10 found", "Rating in its interval")
    names = {None: "Random", "order": "For the order", "best": "For the best", 10: "For the top 10"}
    for goal, name in names.items():
        found = []
        for seed in range(40):
            rng = np.random.default_rng(seed)
            truth = rng.normal(size=60)
            truth -= truth.mean()
            games = collect_until(rng, to_chances(truth), goal, 60, 1200)
            board = leaderboard(games)
            order, true_order = board.index.to_numpy(), np.argsort(-truth)
            tau = kendalltau(board.rating, truth[order])[0]
            is_held = (board.lower <= truth[order]) & (truth[order] <= board.upper)
            in_top = np.isin(order[:10], true_order[:10])
            found.append([tau, order[0] == true_order[0], in_top.mean(), is_held.mean()])
        tau, *shares = np.mean(found, axis=0)
        row(name, f"{tau:.3f}", *(f"{share:.1%}" for share in shares))


def settled(_):
    """Look after every 50 votes, and stop when the goal is settled, or at 600 votes."""
    header("Items", "Goal", "Settled", "Settled wrongly")
    cases = [
        ("8, normal", "best", lambda rng: rng.normal(size=8)),
        ("8, normal", 3, lambda rng: rng.normal(size=8)),
        ("4, normal", "order", lambda rng: rng.normal(size=4)),
        ("3, all but equal", "best", lambda rng: rng.normal(0, 0.01, 3)),
        ("2, all but equal", "best", lambda rng: rng.normal(0, 0.01, 2)),
    ]
    for name, goal, draw in cases:
        found = []
        for seed in range(60):
            rng = np.random.default_rng(seed)
            truth = draw(rng)
            steps = collect(rng, to_chances(truth), goal, 50)
            games, is_settled = next(step for step in steps if step[1] or len(step[0]) >= 600)
            orders = leaderboard(games).index.to_numpy(), np.argsort(-truth)
            if goal != "order":
                orders = [np.sort(order[: 1 if goal == "best" else goal]) for order in orders]
            found.append([is_settled, is_settled and not np.array_equal(*orders)])
        row(name, goal, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def cost(_):
    games = SparseRankings.from_pairs(*battles(100_000, 5000))
    next_comparisons(games)  # To load the compiled loops.
    header("Goal", "100 pairs among 5,000 items", "Their leaderboard")
    whole = processor_time(leaderboard, games)[0]
    for goal in ("order", "best", 10):
        own = processor_time(next_comparisons, games, 100, goal=goal)[0]
        row(goal, seconds(own), seconds(whole))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ApproximationWarning)
    common.run(__doc__, {"video": video, "goals": goals, "settled": settled, "cost": cost})
