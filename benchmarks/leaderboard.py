"""Bradley-Terry against evalica, and the leaderboard's coverage, growth and memory."""

import warnings

import common
import numpy as np
import pandas as pd
from common import header, least_time, processor_time, row, seconds, timed
from scale import alone, peak_memory

from permlearn import SparseRankings, leaderboard
from permlearn.exceptions import ApproximationWarning
from permlearn.models import PlackettLuce
from permlearn.rankings import check_sparse, link_items


def draw_sides(rng, n_rows, n_items, skew=0.0):
    """Two different items for each row; with ``skew``, item i plays as often as 1 / i**skew."""
    chances = np.arange(1.0, n_items + 1) ** -skew
    first, second = rng.choice(n_items, (2, n_rows), p=chances / chances.sum()).astype(np.int32)
    return first, np.where(first == second, (second + 1) % n_items, second)


def play(rng, lead, delta=0.0):
    """Outcomes under Davidson's model, which without ``delta`` is Bradley and Terry's."""
    win = np.exp(lead / 2)
    luck = rng.random(len(lead)) * (win + delta + 1 / win)
    return (luck < win) / 2 + (luck < win + delta) / 2


def battles(n_rows, n_items):
    rng = np.random.default_rng(0)
    truth, (first, second) = rng.normal(size=n_items), draw_sides(rng, n_rows, n_items)
    return first, second, play(rng, truth[first] - truth[second])


def decided(first, second, outcome):
    """Winners' and losers' names, within the largest set that wins link in both directions."""
    is_decided = outcome != 0.5
    winners = np.where(outcome == 1, first, second)[is_decided]
    losers = np.where(outcome == 1, second, first)[is_decided]
    winners, losers = winners[winners != losers], losers[winners != losers]
    table = check_sparse(SparseRankings.from_pairs(winners, losers))
    labels = link_items(table, np.ones(len(table)), "strong")
    kept = (labels[table.indices] == np.bincount(labels).argmax()).reshape(-1, 2).all(axis=1)
    return pd.Series(winners[kept]), pd.Series(losers[kept])


def hold(sides, kind):
    """The two columns of names, in one of the forms in which users hold them."""
    ids, names = pd.factorize(pd.concat(sides))
    ids = ids.reshape(2, -1)
    forms = {
        "pandas strings": lambda: [side.astype("str") for side in sides],
        "NumPy strings": lambda: names.to_numpy(str)[ids],
        "shared objects": lambda: names.to_numpy(object)[ids],
        "separate objects": lambda: names.to_numpy(str)[ids].astype(object),
        "ids": lambda: ids,
    }
    return forms[kind]()


def against_evalica(name, sides, kinds, repeats):
    import evalica

    def ours(winners, losers):
        return PlackettLuce().fit(SparseRankings.from_pairs(winners, losers))

    def theirs(winners, losers):
        return evalica.bradley_terry(winners, losers, outcomes, limit=10**5).scores

    header("Data", "Games × items", "Names", "permlearn", "evalica", "Ratio", "Largest difference")
    outcomes = [evalica.Winner.X] * len(sides[0])
    for kind in kinds:
        names = hold(sides, kind)
        model = ours(*names)
        runs = [processor_time(theirs, *names) for _ in range(repeats)]
        slow = min(run[0] for run in runs)
        fast = least_time(ours, *names, repeats=9)
        scores = np.log(runs[0][1].loc[model.item_names_].to_numpy())
        difference = np.abs(scores - scores.mean() - model.log_worth_).max()
        size, ratio = f"{len(outcomes):,} × {len(scores):,}", f"{slow / fast:,.1f}×"
        row(name, size, kind, seconds(fast), seconds(slow), ratio, f"{difference:.0e}")


def football(folder):
    games = pd.read_csv(folder / "comparisons/football.csv").dropna()
    outcome = np.sign(games.home_score - games.away_score).to_numpy() / 2 + 0.5
    sides = decided(games.home_team, games.away_team, outcome)
    against_evalica("football", sides, ["pandas strings", "shared objects"], repeats=5)


def simulated(_):
    first, second, outcome = battles(1_000_000, 200)
    names = np.array([f"model {number}" for number in range(200)], dtype=object)
    kinds = ["pandas strings", "NumPy strings", "shared objects", "separate objects", "ids"]
    against_evalica("simulated", decided(names[first], names[second], outcome), kinds, repeats=3)


def atp(folder):
    games = pd.read_csv(folder / "comparisons/atp.csv", dtype=str)
    sides = decided(games.winner_id, games.loser_id, np.ones(len(games)))
    against_evalica("atp", sides, ["shared objects", "ids"], repeats=1)


def grades(_):
    header("Raters × items", "Strict rankings", "Grades from 1 to 5", "Ratio")
    rng = np.random.default_rng(0)
    for shape in [(1000, 500), (200, 1000)]:
        scores = pd.DataFrame(rng.normal(size=shape[1]) + rng.normal(size=shape))
        tables = [own.rank(axis=1, method="min") for own in (scores, scores.round().clip(-2, 2))]
        strict, graded = (least_time(leaderboard, ranks) for ranks in tables)
        size = "{:,} × {:,}".format(*shape)
        row(size, seconds(strict), seconds(graded), f"{graded / strict:.1f}×")


def rate(n_rows, n_items):
    warnings.simplefilter("ignore", ApproximationWarning)
    leaderboard(SparseRankings.from_pairs(*battles(60_000, 6000)))  # To load the compiled loops.
    games = battles(n_rows, n_items)
    return timed(lambda: leaderboard(SparseRankings.from_pairs(*games)))[0], peak_memory()


def growth(_):
    header("Games × items", "Time", "Time for ten times both", "Peak memory then")
    small = alone(rate, 500_000, 10_000)[0]
    large, memory = alone(rate, 5_000_000, 100_000)
    row("500,000 × 10,000", seconds(small), seconds(large), memory)


def cover(
    rng, n_rows, n_items=20, spread=1.0, delta=0.0, n_groups=0, skew=0.0, home=0.0, **options
):
    """Which intervals hold the true rating, and which ranges the true position."""
    truth, (first, second) = rng.normal(0, spread, n_items), draw_sides(rng, n_rows, n_items, skew)
    lead = truth[first] - truth[second] + home
    groups = rng.integers(max(n_groups, 1), size=n_rows)
    if n_groups:  # Each group has tastes of its own, which flatten the worths that apply overall.
        tastes = rng.normal(0, 0.7, (n_groups, n_items))
        lead += tastes[groups, first] - tastes[groups, second]
        options = {"groups": groups} | options
    games = SparseRankings.from_pairs(first, second, play(rng, lead, delta), range(n_items))
    board = leaderboard(games, **options).sort_index()
    if n_groups or (delta and options.get("ties") != "davidson"):
        truth = overall_worths(truth, 0.7 * bool(n_groups), delta)
    truth, position = truth - truth.mean(), (-truth).argsort().argsort() + 1
    is_held = (board.lower <= truth) & (truth <= board.upper)
    return is_held.mean(), ((board.best <= position) & (position <= board.worst)).mean()


def overall_worths(truth, taste, delta):
    """What endlessly many groups and games would give, with draws as half wins."""
    nodes, chances = np.polynomial.hermite_e.hermegauss(21)
    first, second = np.nonzero(~np.eye(len(truth), dtype=bool))
    win = np.exp(((truth[first] - truth[second])[:, None] + np.sqrt(2) * taste * nodes) / 2)
    points = (win + delta / 2) / (win + delta + 1 / win) @ chances
    games = SparseRankings.from_pairs(first, second)
    return PlackettLuce(weight_kind="survey").fit(games, sample_weight=points).log_worth_


SETTINGS = {
    "2,000 games": {"n_rows": 2000},
    "200 games": {"n_rows": 200},
    "80 games": {"n_rows": 80},
    "200 games, near-equal items": {"n_rows": 200, "spread": 0.1},
    "2,000 games, near-equal items": {"n_rows": 2000, "spread": 0.1},
    "1,500 games of 60 items, some rarely seen": {"n_rows": 1500, "n_items": 60, "skew": 1},
    "2,000 games, 30% drawn": {"n_rows": 2000, "delta": 1},
    "The same, by Davidson's model": {"n_rows": 2000, "delta": 1, "ties": "davidson"},
    "2,000 games with home advantage": {"n_rows": 2000, "home": 0.5},
    "4,000 games in 12 groups": {"n_rows": 4000, "n_groups": 12},
    "4,000 games in 100 groups": {"n_rows": 4000, "n_groups": 100},
    "The same, 30% drawn": {"n_rows": 4000, "n_groups": 100, "delta": 1},
    "4,000 games in 12 groups, without `groups=`": {"n_rows": 4000, "n_groups": 12, "groups": None},
}


def coverage(_):
    warnings.simplefilter("ignore", ApproximationWarning)
    header("Setting", "Rating in its interval", "Position in its range")
    for name, setting in SETTINGS.items():
        rng = np.random.default_rng(0)
        row(name, *(f"{v:.1%}" for v in np.mean([cover(rng, **setting) for _ in range(200)], 0)))


if __name__ == "__main__":
    common.run(
        __doc__,
        {
            "football": football,
            "simulated": simulated,
            "atp": atp,
            "grades": grades,
            "growth": growth,
            "coverage": coverage,
        },
    )
