"""How many pairs of methods `compare_methods` separates, and how often it is wrong."""

import warnings
from itertools import combinations

import common
import numpy as np
import pandas as pd
from common import header, row
from scipy import stats

from permlearn.stats import compare_methods

N_METHODS = 8
RUNS = 1000


def holm(scores):
    """How many pairs Wilcoxon's test separates, under Holm's correction."""
    pvalues = np.sort(
        [stats.wilcoxon(scores[a], scores[b]).pvalue for a, b in combinations(scores, 2)]
    )
    return np.cumprod(pvalues * np.arange(len(pvalues), 0, -1) <= 0.05).sum()


def nemenyi(scores):
    n_tasks, n_methods = scores.shape
    error = np.sqrt(n_methods * (n_methods + 1) / (12 * n_tasks))
    least = stats.studentized_range.ppf(0.95, n_methods, np.inf) * error
    return sum(abs(a - b) > least for a, b in combinations(scores.rank(axis=1).mean(), 2))


def classifiers(data):
    path = data / "benchmarks" / "time_series_classifiers.csv"
    scores = pd.read_csv(path, index_col=0).dropna()
    header("Data sets", "`compare_methods`", "Wilcoxon with Holm", "Nemenyi")
    samples = {
        f"All {len(scores)}": [scores],
        "40 at random": [scores.sample(40, random_state=seed) for seed in range(5)],
        "20 at random": [scores.sample(20, random_state=seed) for seed in range(5)],
    }
    for name, tables in samples.items():
        counts = [(len(compare_methods(own).separated), holm(own), nemenyi(own)) for own in tables]
        row(name, *(f"{count:.0f}" for count in np.mean(counts, axis=0)))


def simulate(rng, n_tasks=15, gain=0, skipped=0, noise="normal", seeds=1, digits=9, units=False):
    """Scores in which the first half of the methods are equal, and so are the others."""
    shape = n_tasks, N_METHODS
    errors = -rng.exponential(size=shape) if noise == "skewed" else rng.normal(size=shape)
    if noise == "uneven":
        errors *= np.resize([0.3, 3], N_METHODS)
    ease = rng.normal(size=(n_tasks, 1))
    scores = (20 + 3 * ease + errors + gain * (np.arange(N_METHODS) < N_METHODS / 2)).round(digits)
    if skipped == "hard":
        scores[ease[:, 0] < 0, ::3] = np.nan
    else:
        scores[rng.random(shape) < skipped] = np.nan
    if units:
        scores *= rng.lognormal(0, 4, (n_tasks, 1))
    runs = pd.DataFrame(scores).rename_axis("task").loc[np.arange(n_tasks).repeat(seeds)]
    return runs + rng.normal(0, 0.3 * (seeds > 1), runs.shape)


DESIGNS = {
    "All equal": {},
    "All equal, 50 tasks": {"n_tasks": 50},
    "All equal, skewed scores": {"noise": "skewed"},
    "All equal, some ten times as variable": {"noise": "uneven"},
    "All equal, rounded into ties": {"digits": 0},
    "All equal, five seeds a task": {"seeds": 5},
    "All equal, a fifth of the cells missing": {"skipped": 0.2},
    "All equal, three skip the harder tasks": {"skipped": "hard"},
    "Two equal halves": {"gain": 2},
    "Two equal halves, a fifth missing": {"gain": 2, "skipped": 0.2},
    "Two equal halves, in different units": {"gain": 2, "units": True},
}


def errors(_):
    header("Methods", "A false pair", "True pairs found", "Friedman rejects", "Intervals cover")
    half = N_METHODS // 2
    for seed, (name, design) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng(seed)
        gain = design.get("gain", 0)
        is_better = (np.arange(N_METHODS) < half) & bool(gain)
        lead = half * (stats.norm.cdf(gain / np.sqrt(2)) - 0.5)
        truth = pd.Series((N_METHODS + 1) / 2 + np.where(is_better, -lead, lead))
        outcomes = []
        for run in range(RUNS):
            result = compare_methods(simulate(rng, **design), random_state=run)
            first, second = result.separated[["first", "second"]].to_numpy(int).T
            is_true = is_better[first] & ~is_better[second]
            ends = result.table.sort_index()
            covered = (ends["lower"] <= truth) & (truth <= ends["upper"])
            outcomes.append(
                [not is_true.all(), is_true.sum() / half**2, result.pvalue <= 0.05, covered.mean()]
            )
        cells = [f"{share:.1%}" for share in np.mean(outcomes, axis=0)]
        row(name, cells[0], cells[1] if gain else "", *cells[2:])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    common.run(__doc__, {"classifiers": classifiers, "errors": errors})
