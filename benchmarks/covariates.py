"""The Plackett-Luce regression and tree: levels of their tests, memory, and time beside others."""

import resource
import tracemalloc
import warnings

import common
import numpy as np
import pandas as pd
from common import best_time, header, row, seconds, timed
from scipy.special import softmax

from permlearn import SparseRankings, from_scores
from permlearn.exceptions import ApproximationWarning
from permlearn.models import PlackettLuceRegression, PlackettLuceTree

MEANS = np.array([1, 0, 0.5, -1, 0, 0.3])
SHAPES = {
    "full": "Full, Plackett-Luce noise",
    "Gaussian noise": "Full, Gaussian noise",
    "gaps": "Gaps that depend on a feature",
    "top three": "Top three",
    "ties": "Ties",
    "survey weights": "Survey weights",
    "groups": "Three related rankings from each person, with `groups=`",
}


def null_data(shape, rng, n_rows=400):
    """Features that have no effect, rankings, and the options of the estimator and its fit."""
    X = pd.DataFrame({"age": rng.normal(size=n_rows), "pay": rng.lognormal(size=n_rows)})
    X["region"] = rng.choice([*"nesw"], n_rows, p=[0.5, 0.3, 0.15, 0.05])
    utilities = (rng.normal if shape == "Gaussian noise" else rng.gumbel)(MEANS, size=(n_rows, 6))
    if shape == "groups":
        person = np.repeat(np.arange(n_rows), 3)
        utilities = utilities[person] + rng.normal(0, 0.5, (len(person), 6))
        return X.iloc[person], from_scores(utilities), {}, {"groups": person}
    if shape == "survey weights":
        weights = {"sample_weight": rng.lognormal(0, 0.5, n_rows)}
        return X, from_scores(utilities), {"weight_kind": "survey"}, weights
    ranks = from_scores(utilities).astype(float)
    if shape == "gaps":
        ranks[rng.random(ranks.shape) < 0.25 * (X[["age"]].to_numpy() > 0)] = np.nan
    ranks = {"top three": np.minimum(ranks, 4), "ties": np.ceil(ranks / 2)}.get(shape, ranks)
    return X, ranks, {}, {}


def levels(_, n_runs=200):
    warnings.simplefilter("ignore", ApproximationWarning)  # The rarest region may be unanimous.
    header("Rankings", "Features significant at 5%", "Trees with a branch")
    for shape, label in SHAPES.items():
        rng, pvalues, branches = np.random.default_rng(0), [], []
        for _ in range(n_runs):
            X, ranks, options, data = null_data(shape, rng)
            table = PlackettLuceRegression(**options).fit(X, ranks, **data).summary()
            pvalues += table.groupby("feature")["feature_pvalue"].first()[X.columns].tolist()
            tree = PlackettLuceTree(max_depth=1, **options).fit(X, ranks, **data)
            branches.append(len(tree.shares_) > 1)
        row(label, f"{np.mean(np.less(pvalues, 0.05)):.1%}", f"{np.mean(branches):.1%}")


def simulate(n_rows, n_items, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, from_scores(rng.gumbel(X @ rng.normal(0, 0.3, (n_features, n_items))))


def million(_):
    time = timed(PlackettLuceRegression().fit, *simulate(1_000_000, 10, 20))[0]
    header("Rankings × items × features", "Time", "Peak memory")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    row("1,000,000 × 10 × 20", seconds(time), f"{peak:.2f} GB")


def _costs(options, *arguments):
    """The seconds of a fit and of its summary, and the MB that the two allocate at most."""
    model = PlackettLuceRegression(**options)
    fit = best_time(model.fit, *arguments, repeats=2)
    both = best_time(lambda: model.fit(*arguments).summary(), repeats=2)
    tracemalloc.start()
    model.fit(*arguments).summary()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return seconds(fit), seconds(both), f"{peak:,.0f} MB"


def many_items(_):
    rng = np.random.default_rng(0)
    header("Data", "Effects", "Fit", "With its summary", "Memory")
    for n_items in (10, 100):
        costs = _costs({}, *simulate(2000, n_items, 5))
        row(f"2,000 rankings of {n_items} items", 6 * n_items, *costs)
    X, ranks = simulate(5000, 300, 1)
    row("5,000 top-3 lists of 300 items", 600, *_costs({}, X, ranks.clip(max=4)))
    z = rng.normal(size=(30_000, 3))
    shares = softmax(z @ [1, -0.5, 0])
    tops = [rng.choice(len(z), 3, False, shares) for _ in range(5000)]
    lists = SparseRankings.from_orders(tops, range(len(z)), "last")
    costs = _costs({"fit_intercept": False}, None, lists, None, z)
    row("5,000 top-3 lists of 30,000 items with 3 features", 3, *costs)
    shown = [rng.choice(2000, 5, False) for _ in range(50_000)]
    costs = _costs({}, rng.normal(size=(50_000, 1)), SparseRankings.from_orders(shown))
    row("50,000 rankings of 5 among 2,000 items", "4,000", *costs)


def explode(X, ranks):
    """Each stage of each ranking as a choice among the items that are left."""
    n_rows, n_items = ranks.shape
    rows, stage, item = np.nonzero(ranks[:, None, :] >= np.arange(1, n_items)[:, None])
    terms = np.column_stack([np.ones(n_rows), X])[rows]
    design = (terms[:, :, None] * np.eye(n_items)[item, None, 1:]).reshape(len(rows), -1)
    return ranks[rows, item] == stage + 1, design, rows * n_items + stage


def against_statsmodels(_):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    X, ranks = simulate(500, 10, 5)
    model = PlackettLuceRegression()
    ours = best_time(model.fit, X, ranks)
    chosen, design, choices = explode(X, ranks)
    other = ConditionalLogit(chosen * 1, design, groups=choices)
    theirs, found = timed(other.fit, maxiter=500, disp=False)
    difference = np.abs(model.summary(0)["effect"] - found.params).max()
    header(
        "Rankings × items × features",
        "permlearn",
        "`ConditionalLogit`",
        "Ratio",
        "Largest difference",
    )
    row(
        "500 × 10 × 5",
        seconds(ours),
        seconds(theirs),
        f"{theirs / ours:,.0f}×",
        f"{difference:.0e}",
    )


if __name__ == "__main__":
    parts = million, many_items, against_statsmodels, levels
    common.run(__doc__, {part.__name__: part for part in parts})
