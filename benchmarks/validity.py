"""Do the intervals cover, and the tests keep their level, on data that break the models?

Each cell gives the coverage of 95% intervals or the false alarms of a 5% test, and then the power.
The truth of an interval is what the same method finds in a very large sample of the same kind.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import common
import numpy as np
import pandas as pd
from common import header, row
from joblib import Parallel, delayed

from permlearn import LabelRanker, SparseRankings, consensus, from_scores, leaderboard, stats
from permlearn.inspection import feature_importance
from permlearn.label_ranking import ConformalRanker
from permlearn.models import (
    BayesianMallows,
    Mallows,
    Mixture,
    PlackettLuce,
    PlackettLuceRegression,
    PlackettLuceTree,
)
from permlearn.report import analyze

LEVEL, Z = 0.05, 1.959964


@dataclass(frozen=True)
class Design:
    n_rows: int = 200
    n_items: int = 5
    crashes: float = 0  #: the chance that an item drops to the end of a ranking
    n_groups: int = 0  #: each row takes over half its noise from its group
    n_crossed: int = 0  #: a second kind of group, which cuts across the first
    is_weighted: bool = False
    side: float | None = None  #: the left side's advantage, in matches listed alphabetically
    skipped: float = 0
    empty: float = 0


DESIGNS = {
    "Plain": Design(),
    "Long rankings": Design(72, 20, crashes=0.1),
    "Related rows": Design(400, n_groups=80),
    "Two relations": Design(800, n_groups=80, n_crossed=80),
    "Survey weights": Design(300, is_weighted=True),
    "Sides": Design(1500, side=0.3),
    "Gaps": Design(300, skipped=0.3),
    "Empty rows": Design(250, empty=0.2),
}


@dataclass
class Study:
    ranks: object
    X: pd.DataFrame  #: one feature, 0 or 1, which is the same within a group
    options: dict

    def part(self, rows):
        options = {name: values[rows] for name, values in self.options.items()}
        return Study(self.ranks[rows], self.X[rows], options)


def draw(design, rng, effect=0.0, spread=1.0, mirrored=False):
    """``effect`` is what the feature adds to the first item; ``mirrored`` makes two blocs."""
    shape = n_rows, n_items = design.n_rows, design.n_items
    unit = np.arange(n_rows) % (design.n_groups or n_rows)
    x, noise, options = rng.integers(2, size=n_rows)[unit], rng.gumbel(size=shape), {}
    if design.n_groups:
        options["groups"] = np.column_stack([unit])
        if design.n_crossed:
            other = rng.integers(design.n_crossed, size=n_rows)
            options["groups"] = np.column_stack([unit, other])
        for labels in options["groups"].T:  # Copying noise leaves each row's own law as it was.
            noise = np.where(rng.random(shape) < 0.55, rng.gumbel(size=shape)[labels], noise)
    worths = spread * np.linspace(1, -1, n_items)
    scores = worths * (np.where(rng.random(n_rows) < 0.6, 1, -1)[unit, None] if mirrored else 1)
    scores = scores + noise + effect * np.outer(x, np.arange(n_items) == 0)
    scores = np.where(rng.random(shape) < design.crashes, rng.random(shape) - 100, scores)
    if design.is_weighted:
        options["sample_weight"] = 1000 * rng.lognormal(0, 0.7, n_rows)
    if design.side is not None:
        left, right = np.sort(rng.random(shape).argsort(axis=1)[:, :2], axis=1).T
        lead = scores[range(n_rows), left] - scores[range(n_rows), right] + design.side
        ranks = SparseRankings.from_pairs(left, right, lead > 0, range(n_items))
    else:
        is_blank = (rng.random(shape) < design.skipped) | (rng.random((n_rows, 1)) < design.empty)
        ranks = from_scores(np.where(is_blank, np.nan, scores))
    return Study(ranks, pd.DataFrame({"x": x}), options)


@cache
def large(design, **kind):
    """A sample of unrelated rows whose estimates stand for the truth."""
    n_rows = 400_000 if design.side else 60_000
    big = replace(design, n_rows=n_rows, n_groups=0, n_crossed=0, is_weighted=False)
    return draw(big, np.random.default_rng(1), **kind)


@cache
def truth(estimate, design, **kind):
    return estimate(large(design, **kind))[0]


# Each of these gives estimates, and the ends of their intervals.


def ratings(study):
    board = leaderboard(study.ranks, **study.options).sort_index()
    return board["rating"], board["lower"], board["upper"]


def board_positions(study):
    board = leaderboard(study.ranks, **study.options)
    board = board.assign(position=np.arange(len(board)) + 1).sort_index()
    return board["position"], board["best"], board["worst"]


def luce(study):
    model = PlackettLuce().fit(study.ranks, **study.options)
    return around(model.log_worth_, model.standard_errors_)


def around(estimates, errors):
    return estimates, estimates - Z * errors, estimates + Z * errors


def mixture(study):
    model = Mixture(n_init=3).fit(study.ranks, **study.options)
    bloc = max(model.components_, key=lambda own: own.log_worth_[0] - own.log_worth_[-1])
    return around(bloc.log_worth_, bloc.standard_errors_)


def effects(study):
    table = PlackettLuceRegression().fit(study.X, study.ranks, **study.options).summary().loc["x"]
    return table["effect"], table["lower"], table["upper"]


def dispersion(study):
    model = Mallows().fit(study.ranks, **study.options)
    return np.transpose([[model.dispersion_, *model.dispersion_interval_]])


def consensus_positions(study):
    ranks = consensus(study.ranks, sample_weight=study.options.get("sample_weight")).ranks
    if len(study.X) > 10_000:
        return [ranks]
    found = stats.position_intervals(study.ranks, **study.options, n_resamples=100)
    return ranks, found.lower, found.upper


def posterior_positions(study):
    if len(study.X) > 10_000:
        return consensus_positions(study)
    model = BayesianMallows("kendall", n_draws=200, n_chains=2, thinning=2, n_jobs=1)
    draws = model.fit(study.ranks, **study.options).center_samples_
    return model.center_, *np.quantile(draws, [0.025, 0.975], axis=0, method="inverted_cdf")


def cover(estimate, null=0.0, **kind):
    """The share of intervals that hold the truth, and whether the first one excludes ``null``.

    For positions, the null is the middle one.
    """

    def run(design, rng, with_power):
        _, lower, upper = map(np.asarray, estimate(draw(design, rng, **kind)))
        true = np.asarray(truth(estimate, design, **kind))
        value = (design.n_items + 1) / 2 if null is None else null
        return np.mean((lower <= true) & (true <= upper)), not lower[0] <= value <= upper[0]

    return run


def conformal(design, rng, with_power):
    """The power is the share of the positions that the intervals rule out."""
    study = draw(replace(design, n_rows=2 * design.n_rows), rng, effect=1, spread=2)
    model = ConformalRanker(LabelRanker(regressor="linear"), 0.95, rng)
    model.fit(study.X.assign(z=rng.normal(size=len(study.X))), study.ranks, **study.options)
    new = draw(Design(500, design.n_items, design.crashes), rng, effect=1, spread=2)
    lower, upper = model.predict_interval(new.X.assign(z=rng.normal(size=500))).transpose(2, 0, 1)
    holds = (lower <= new.ranks) & (new.ranks <= upper)
    return holds.mean(), 1 - (upper - lower + 1).mean() / design.n_items


# Each of these says whether it finds an effect of the feature.


def groups_differ(study):
    return stats.compare_groups(study.ranks, study.X["x"], **study.options).pvalue <= LEVEL


def samples_differ(study):
    options = {}
    parts = [study.part(study.X["x"].to_numpy() == value) for value in (0, 1)]
    for side, part in zip("ab", parts, strict=True):
        options[f"weights_{side}"] = part.options.get("sample_weight")
        options[f"groups_{side}"] = part.options.get("groups")
    found = stats.two_sample_test(*(part.ranks for part in parts), **options, n_permutations=199)
    return found.pvalue <= LEVEL


def feature_matters(study):
    table = PlackettLuceRegression().fit(study.X, study.ranks, **study.options).summary()
    return table.loc["x", "feature_pvalue"].iloc[0] <= LEVEL


def tree_splits(study):
    return len(PlackettLuceTree().fit(study.X, study.ranks, **study.options).shares_) > 1


def analysis_finds(study):
    return bool(analyze(study.ranks, by=study.X["x"], **study.options, time_limit=None).differing)


def feature_helps(study):
    """On the training rows themselves, beside two more useless features."""
    X = study.X.assign(a=np.arange(len(study.X)) % 7, b=np.sin(np.arange(len(study.X))))
    ranker = LabelRanker(regressor="linear").fit(X, study.ranks, **study.options)
    return feature_importance(ranker, X, study.ranks, **study.options).loc["x", "lower"] > 0


def test(finds, effect=1.0, spread=1.0):
    def run(design, rng, with_power):
        size = effect * (3 if design.crashes else 1)  # Crashes hide much of one item's gain.
        power = finds(draw(design, rng, size, spread)) if with_power else np.nan
        return finds(draw(design, rng, spread=spread)), power

    return run


def goodness(design, rng, with_power):
    """The model is true of each row, so there are no crashes; the other case has two blocs."""

    def rejects(**kind):
        study = draw(replace(design, crashes=0, side=design.side and 0.0), rng, **kind)
        model = PlackettLuce().fit(study.ranks, **study.options)
        found = stats.goodness_of_fit(model, study.ranks, **study.options, n_simulations=39)
        return found.pvalue <= LEVEL

    return rejects(), rejects(spread=2.5, mirrored=True) if with_power else np.nan


#: Each method, and its share of the full number of runs.
METHODS = {
    "`leaderboard`: ratings": (cover(ratings), 1),
    "`leaderboard`: positions": (cover(board_positions, None, spread=0.3), 0.5),
    "`PlackettLuce`": (cover(luce), 1),
    "`Mixture`": (cover(mixture, spread=2, mirrored=True), 0.5),
    "Regression: effects": (cover(effects, effect=1), 1),
    "`Mallows`: dispersion": (cover(dispersion), 1),
    "`BayesianMallows`: positions": (cover(posterior_positions, None, spread=0.3), 0.1),
    "`position_intervals`": (cover(consensus_positions, None, spread=0.3), 0.2),
    "`ConformalRanker`": (conformal, 0.2),
    "Test: `compare_groups`": (test(groups_differ), 1),
    "Test: `two_sample_test`": (test(samples_differ), 1),
    "Test: `feature_pvalue`": (test(feature_matters), 1),
    "Test: a tree's first split": (test(tree_splits), 1),
    "Test: `goodness_of_fit`": (goodness, 0.5),
    "Test: `feature_importance`": (test(feature_helps, -3), 0.25),
    "Test: `analyze`": (test(analysis_finds), 0.05),
}
#: Single games cannot show blocs, a misfit of this kind, or whole rankings to calibrate on.
NOT_FOR_GAMES = ("`Mixture`", "`ConformalRanker`")


def measure(method, design, n_runs):
    warnings.simplefilter("ignore")
    run, share = METHODS[method]
    if design.side is not None and method in NOT_FOR_GAMES:
        return "n/a"
    rng, count = np.random.default_rng(0), max(round(share * n_runs), 4)
    results = [run(design, rng, number % 4 == 0) for number in range(count)]
    rate, power = np.nanmean(np.array(results, float), axis=0)
    return f"{100 * rate:.1f} ({100 * power:.0f})"


def tabulate(methods, n_runs=600):
    header("Method", *DESIGNS)
    for method in methods:
        calls = (delayed(measure)(method, design, n_runs) for design in DESIGNS.values())
        row(method, *Parallel(-1)(calls))


def intervals(_):
    tabulate(name for name in METHODS if not name.startswith("Test"))


def levels(_):
    tabulate(name for name in METHODS if name.startswith("Test"))


if __name__ == "__main__":
    common.run(__doc__, {"intervals": intervals, "levels": levels})
