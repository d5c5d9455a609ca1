"""How much of the gap from the single best item to the oracle OutcomeRanker closes."""

import warnings

import common
import numpy as np
import pandas as pd
from common import header, row
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer

from permlearn import LabelRanker, OutcomeRanker, from_scores
from permlearn.metrics import regret

# The best selector on ASlib's result pages, without feature costs.
PUBLISHED = {"ASP-POTASSCO": 0.765, "BNSL-2016": 0.866, "CPMP-2015": 0.262, "SAT11-HAND": 0.748}


def outcome_ranker(X, costs, new):
    return OutcomeRanker(False, random_state=0).fit(X, costs).predict(new)


def label_ranker(X, costs, new):
    return LabelRanker(random_state=0).fit(X, from_scores(-costs)).predict(new)


def extra_trees(X, costs, new):
    """The plainest thing to do: regress the costs, with the means in place of what is missing."""
    imputer = SimpleImputer().fit(X)
    trees = ExtraTreesRegressor(random_state=0)
    trees.fit(imputer.transform(X), SimpleImputer().fit_transform(costs))
    return from_scores(-trees.predict(imputer.transform(new)))


def single_best(X, costs, new):
    return np.tile(from_scores(-np.nanmean(costs, axis=0)), (len(new), 1))


def held_out_regret(selector, X, costs, folds):
    ranks = np.zeros(costs.shape)
    for fold in np.unique(folds):
        held = folds == fold
        ranks[held] = selector(X[~held], costs[~held], X[held])
    return regret(-costs, ranks)


def scenario(folder, name):
    table = pd.read_csv(folder / "outcomes" / f"{name}.csv")
    return [table.filter(regex=start).to_numpy().squeeze() for start in ("^x_", "^par10_", "^fold")]


def aslib(folder):
    header("Selector", *PUBLISHED, "Mean")
    row("Best published", *PUBLISHED.values(), f"{np.mean([*PUBLISHED.values()]):.3f}")
    for selector in (outcome_ranker, extra_trees):
        closed = []
        for name in PUBLISHED:
            X, costs, folds = scenario(folder, name)
            gap = costs.mean(axis=0).min() - costs.min(axis=1).mean()
            closed.append(1 - held_out_regret(selector, X, costs, folds) / gap)
        row(selector.__name__, *(f"{share:.3f}" for share in [*closed, np.mean(closed)]))


SELECTORS = (outcome_ranker, label_ranker, extra_trees, single_best)


def yields(folder):
    table = pd.read_csv(folder / "outcomes" / "deoxyfluorination.csv", index_col="name")
    measured = table.filter(regex="^yield_")
    X, costs = table.drop(columns=measured.columns).to_numpy(), -measured.to_numpy()
    header("Mean regret", *(selector.__name__ for selector in SELECTORS))
    regrets = [held_out_regret(selector, X, costs, np.arange(len(X))) for selector in SELECTORS]
    row("deoxyfluorination, leaving out each substrate", *(f"{value:.2f}" for value in regrets))


def simulate(kind, rng, n_train):
    """Features and costs of six items, for the training rows and then 3,000 more."""
    X = rng.normal(size=(n_train + 3000, 8))
    signal = np.tanh(X[:, :4] @ rng.normal(size=(4, 6)) / 2) + rng.normal(0, 0.2, 6)
    noise = rng.normal(0, 0.5, signal.shape)
    costs = signal + noise
    if kind == "run times with timeouts":
        costs = np.exp(2 * costs + 2 * X[:, 4:5])
        costs[costs > 20] = 200
    elif kind == "fast items that sometimes fail":
        costs += 30 * (rng.random(costs.shape) < 0.1 * (X[:, 5:6] > 0) * (np.arange(6) < 3))
    elif kind == "outliers in training":
        costs[:n_train] += 1000 * (rng.random((n_train, 6)) < 0.005)
    elif kind == "half missing, rows of uneven level":
        costs += rng.normal(0, 5, (len(X), 1))
        costs[:n_train][rng.random((n_train, 6)) < 0.5] = np.nan
    elif kind == "useless features":
        X = rng.normal(size=X.shape)
    return X, costs


def simulated(folder):
    kinds = [
        "run times with timeouts",
        "fast items that sometimes fail",
        "outliers in training",
        "half missing, rows of uneven level",
        "useless features",
    ]
    header("Mean regret", *(selector.__name__ for selector in SELECTORS))
    for kind, n in [("normal noise", 30), *((kind, 400) for kind in ["normal noise", *kinds])]:
        regrets = [
            [regret(-costs[n:], selector(X[:n], costs[:n], X[n:])) for selector in SELECTORS]
            for X, costs in (simulate(kind, np.random.default_rng(seed), n) for seed in range(5))
        ]
        row(f"{kind}, {n} rows", *(f"{value:.3f}" for value in np.mean(regrets, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    common.run(__doc__, {"aslib": aslib, "yields": yields, "simulated": simulated})
