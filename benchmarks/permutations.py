"""The Mallows models: published fits, larger posteriors, coverage, and the approximations."""

import warnings
from functools import partial

import common
import numpy as np
import pandas as pd
from common import header, row
from scipy.optimize import brentq
from scipy.special import softmax

from permlearn import SparseRankings
from permlearn.models import BayesianMallows, Mallows
from permlearn.models._mallows import spearman, ulam
from permlearn.models._mallows.model import DISTANCES


def potato(folder):
    return pd.read_csv(folder / "models" / "potato_visual.csv")


def dispersion_for(name, n_items, share=0.5):
    """The dispersion at which the mean distance is this share of a random ranking's."""
    mean = partial(DISTANCES[name].normaliser, n_items=n_items)
    return brentq(lambda at: mean(at)[1] - share * mean(0)[1], 0, 30)


def simulate(name, dispersion, n_rows, n_items, rng):
    center = rng.permutation(n_items) + 1
    return DISTANCES[name].sample(dispersion, (n_rows, n_items), rng)[:, center - 1], center


def published(folder):
    """Alpha is the dispersion times the number of items."""
    pairs = pd.read_csv(folder / "models" / "beach_preferences.csv")
    beach = SparseRankings.from_pairs(pairs["top_item"], pairs["bottom_item"])
    header("Data", "Distance", "Alpha (sd)", "Published", "Effective draws")
    for data, ranks, groups, name, theirs in [
        ("Potato", potato(folder), None, "footrule", "10.861 (0.735)"),
        ("Potato", potato(folder), None, "kendall", "16.46 (1.227)"),
        ("Potato", potato(folder), None, "spearman", "2.37 (0.248)"),
        ("Beach", beach, pairs["assessor"], "footrule", "4.845 (0.292)"),
    ]:
        model = BayesianMallows(name, 0).fit(ranks, groups=groups)
        alpha = model.dispersion_samples_ * ranks.shape[1]
        row(data, name, f"{alpha.mean():.3f} ({alpha.std():.3f})", theirs, f"{model.ess_:,.0f}")


def scale(folder):
    names = ("footrule", "kendall", "spearman", "hamming", "cayley")
    cases = [(name, *shape, None) for name in names for shape in [(5000, 10), (50, 100)]]
    cases += [("ulam", 500, 10, None), ("ulam", 20, 60, None)]
    cases += [("footrule", 5000, 100, None), ("footrule", 5000, 10, 3)]
    header("Distance", "Rankings × items", "Effective draws", "Dispersion / truth")
    for name, n_rows, n_items, top in cases:
        truth = dispersion_for(name, n_items)
        ranks, _ = simulate(name, truth, n_rows, n_items, np.random.default_rng(0))
        ranks = np.minimum(ranks, top + 1) if top else ranks
        model = BayesianMallows(name, 0).fit(ranks)
        shape = f"{n_rows:,} × {n_items}" + (f", top {top}" if top else "")
        least = min(model.ess_, *model.center_ess_)
        row(name, shape, f"{least:,.0f}", f"{model.dispersion_ / truth:.3f}")


def normalisers(folder):
    """The estimates, at sizes where the exact sums can still be had."""
    header("Distance", "Items", "Largest error in log Z", "In the mean distance")
    grid = np.geomspace(1e-3, 3, 15)
    sums = [spearman._sum_subsets(np.exp(-at * np.arange(20.0) ** 2)) for at in grid]
    exact = np.array([(np.log(totals[-1]), mean) for totals, mean in sums])
    report("spearman", 20, exact, np.array([spearman.estimate_normaliser(20)(at) for at in grid]))
    tilt = np.outer(np.linspace(0, 12, 49), np.arange(50))
    logs = [make(50).by_distance(50) - tilt for make in (ulam.all_shapes, ulam.random_shapes)]
    moments = [[np.logaddexp.reduce(x, axis=1), softmax(x, axis=1) @ np.arange(50)] for x in logs]
    report("ulam", 50, *np.transpose(moments, (0, 2, 1)))


def report(name, n_items, exact, estimate):
    errors = np.abs(estimate - exact)
    row(name, n_items, f"{errors[:, 0].max():.3f}", f"{(errors[:, 1] / exact[:, 1]).max():.2%}")


def holds(model, dispersion):
    low, high = model.dispersion_interval_
    return low <= dispersion <= high


def coverage(folder, n_trials=400):
    """How often the 95% interval holds the dispersion."""
    rng = np.random.default_rng(0)
    rates = []
    shapes = {
        "full": lambda ranks: ranks,
        "top 2": lambda ranks: np.minimum(ranks, 3),
        "40% missing": lambda ranks: np.where(rng.random(ranks.shape) < 0.4, np.nan, ranks),
    }
    for name, shape in [
        *((name, "full") for name in DISTANCES),
        ("kendall", "top 2"),
        ("kendall", "40% missing"),
    ]:
        truth, cells = dispersion_for(name, 6), []
        for n_rows in (200, 10):
            panels = (
                shapes[shape](simulate(name, truth, n_rows, 6, rng)[0]) for _ in range(n_trials)
            )
            fits = [Mallows(name).fit(ranks) for ranks in panels]
            cells.append(np.mean([holds(model, truth) for model in fits]))
        rates.append(cells)
    (*whole, top, gaps), few = np.transpose(rates)
    header("Judges of six items", "The interval holds")
    row("200, under each distance", f"{min(whole):.1%} to {max(whole):.1%}")
    row("200 with top-2 lists", f"{top:.1%}")
    row("200 with 40% missing", f"{gaps:.1%}")
    row("10, in all these cases", f"{few.min():.0%} to {few.max():.0%}")


def small_panels(folder, n_trials=200):
    """Five judges of twelve items: how often a 95% interval holds the dispersion."""
    rng = np.random.default_rng(0)
    header("Distance", "`Mallows` holds", "Its bias", "`BayesianMallows` holds", "Its bias")
    for name in ("footrule", "kendall"):
        truth, results = dispersion_for(name, 12), []
        for _ in range(n_trials):
            ranks, _ = simulate(name, truth, 5, 12, rng)
            point = Mallows(name).fit(ranks)
            posterior = BayesianMallows(name, rng, n_chains=2, thinning=1).fit(ranks)
            low, high = np.quantile(posterior.dispersion_samples_, [0.025, 0.975])
            errors = point.dispersion_ / truth - 1, posterior.dispersion_ / truth - 1
            results.append([holds(point, truth), errors[0], low < truth < high, errors[1]])
        row(name, *(f"{value:.1%}" for value in np.mean(results, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    common.run(
        __doc__,
        {
            "published": published,
            "scale": scale,
            "normalisers": normalisers,
            "coverage": coverage,
            "small_panels": small_panels,
        },
    )
