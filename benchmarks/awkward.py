"""The default ranker on awkward tables, beside Ridge and extra trees on one-hot features.

Each table is simulated: five items have utilities that depend on the features, plus normal noise.
"""

import sys
import warnings
from functools import partial

import common
import numpy as np
import pandas as pd
from common import header, row
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from permlearn import LabelRanker, from_scores
from permlearn.exceptions import DataWarning

N_ITEMS, N_TEST = 5, 2000


# Each kind of column gives its values and what they add to the utilities.
def linear(rng, latent):
    return latent @ rng.normal(size=(latent.shape[1], N_ITEMS)) / latent.shape[1] ** 0.5


def numbers(rng, n, width=3, show=lambda x: x, signal=1):
    latent = rng.normal(size=(n, width))
    return show(latent), signal * linear(rng, latent)


def category(
    rng, n, levels, skew=0, signal=1, show=lambda codes: np.char.add("c", codes.astype(str))
):
    chances = np.arange(1.0, levels + 1) ** -skew
    codes = rng.choice(levels, n, p=chances / chances.sum())
    return show(codes), signal * rng.normal(size=(levels, N_ITEMS))[codes]


def scales(rng, n, width, steps=5, code=None):
    answers = rng.integers(1, steps + 1, (n, width))
    utilities = linear(rng, (answers - answers.mean()) / answers.std())
    return np.where(rng.random(answers.shape) < 0.1, code, answers) if code else answers, utilities


def crossed_flags(rng, n):
    flags = rng.integers(2, size=(n, 2))
    return flags, rng.normal(size=(2, N_ITEMS))[flags[:, 0] ^ flags[:, 1]]


def slopes_by_category(rng, n, levels):
    codes, x = rng.integers(levels, size=n), rng.normal(size=n)
    frame = pd.DataFrame({"kind": codes.astype(str), "x": x})
    return frame, x[:, None] * rng.normal(size=(levels, N_ITEMS))[codes]


def rare_flags(rng, n):
    flags = rng.random((n, 30)) < 0.03
    return flags, flags @ rng.normal(size=(30, N_ITEMS))


def replaced(rng, n, value, share):
    latent, utilities = numbers(rng, n)
    return np.where(rng.random(latent.shape) < share, value, latent), utilities


def one_wild_cell(rng, n):
    latent, utilities = numbers(rng, n)
    latent[0, 0] = 999_999_999
    return latent, utilities


def cauchy(rng, n):
    values = rng.standard_cauchy((n, 3))
    return values, linear(rng, values)


def dates(rng, n, weekly=0):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=n), "D")
    trend = (days - days.mean()) / days.std()
    return days, linear(rng, np.column_stack([trend, weekly * 3 * (days.day_of_week > 4)]))


NOISE = partial(numbers, signal=0)
#: The training rows, the kinds of column, and options of `simulate`.
TABLES = {
    "3 categories": (600, [partial(category, levels=3)]),
    "3 categories, no noise": (600, [partial(category, levels=3)], {"noise": 0}),
    "12 categories": (600, [partial(category, levels=12)]),
    "300 categories": (1500, [partial(category, levels=300)]),
    "300 skewed categories": (1500, [partial(category, levels=300, skew=1)]),
    "40 categories as numbers": (600, [partial(category, levels=40, show=np.array)]),
    "12 categories, no signal": (300, [partial(category, levels=12, signal=0)]),
    "two flags": (400, [partial(scales, width=2, steps=2)]),
    "two flags that interact": (400, [crossed_flags]),
    "30 rare flags": (600, [rare_flags]),
    "one rating scale": (400, [partial(scales, width=1)]),
    "three rating scales": (500, [partial(scales, width=3)]),
    "six rating scales, many rows": (12_000, [partial(scales, width=6)]),
    "rating scales with 99 for missing": (500, [partial(scales, width=4, code=99)]),
    "one cell of 999999999": (400, [one_wild_cell]),
    "-999 for missing": (400, [partial(replaced, value=-999, share=0.15)]),
    "40% missing": (400, [partial(replaced, value=np.nan, share=0.4)]),
    "mostly zeros": (400, [partial(replaced, value=0, share=0.7)]),
    "1.7e12 ± 1": (400, [partial(numbers, show=lambda x: 1.7e12 + x)]),
    "log-normal": (400, [partial(numbers, show=lambda x: np.exp(3 * x))]),
    "Cauchy": (400, [cauchy]),
    "dates with a trend": (400, [dates]),
    "dates with weekends": (400, [partial(dates, weekly=1)]),
    "30 rows": (30, [numbers]),
    "30 rows, no signal": (30, [NOISE]),
    "30 rows, 3 categories": (30, [partial(category, levels=3)]),
    "30 rows, mixed": (30, [numbers, partial(category, levels=4), partial(scales, width=1)]),
    "60 rows, 100 columns": (60, [partial(numbers, width=100)]),
    "12 rows": (12, [numbers]),
    "30 rows, 12 categories": (30, [partial(category, levels=12)]),
    "30 rows, two flags": (30, [partial(scales, width=2, steps=2)]),
    "30 rows, two flags, no signal": (30, [partial(scales, width=2, steps=2)], {"noise": 100}),
    "30 rows, 10 columns": (30, [partial(numbers, width=10)]),
    "30 rows, much noise": (30, [numbers], {"noise": 2}),
    "no signal": (300, [NOISE]),
    "an id beside numbers": (400, [numbers, partial(category, levels=10**6, signal=0)]),
    "3 categories beside noise": (400, [partial(category, levels=3), NOISE]),
    "100 categories and numbers": (600, [partial(category, levels=100), numbers]),
    "300 categories and numbers": (1500, [partial(category, levels=300), numbers]),
    "300 categories and a flag": (
        1500,
        [partial(category, levels=300), partial(scales, width=1, steps=2)],
    ),
    "two columns of 250 categories": (1500, [partial(category, levels=250)] * 2),
    "three columns of 6 categories": (400, [partial(category, levels=6)] * 3),
    "a slope for each category": (600, [partial(slopes_by_category, levels=12)]),
    "a bit of everything": (
        800,
        [
            partial(category, levels=30, skew=1),
            partial(scales, width=2, code=-9999),
            partial(replaced, value=np.nan, share=0.2),
            partial(numbers, width=1, show=lambda x: np.exp(2 * x)),
            dates,
        ],
    ),
    "1,000 categories and numbers": (5000, [partial(category, levels=1000), numbers]),
    "300 categories beside noise": (900, [partial(category, levels=300), NOISE]),
    "150 categories beside noise": (600, [partial(category, levels=150), NOISE]),
    "eight flags": (500, [partial(scales, width=8, steps=2)], {"noise": 1.5}),
    "survey weights": (500, [partial(category, levels=40)], {"survey": True}),
    "exact copies": (150, [numbers], {"copies": 4}),
    "exact copies of rating scales": (150, [partial(scales, width=3)], {"copies": 4}),
    "near copies in groups": (100, [numbers], {"copies": 3, "jitter": 0.01}),
    "near copies in groups, no signal": (100, [NOISE], {"copies": 3, "jitter": 0.01}),
}


def simulate(rng, n_rows, kinds, noise=0.5, copies=1, jitter=0, survey=False):
    """Features, ranks, the training rows' numbers, and the options of ``fit``."""
    columns, utilities = zip(*(kind(rng, n_rows + N_TEST) for kind in kinds), strict=True)
    X = pd.concat(map(pd.DataFrame, columns), axis=1, ignore_index=True)
    ranks = from_scores(sum(utilities) + noise * rng.normal(size=utilities[0].shape))
    rows = np.r_[np.arange(n_rows).repeat(copies), n_rows : len(X)]
    X, ranks, options = X.iloc[rows], ranks[rows], {}
    if jitter:
        X, options = X + rng.normal(0, jitter, X.shape), {"groups": rows[:-N_TEST]}
    if survey:
        options = {"sample_weight": 1000 * rng.lognormal(0, 0.5, n_rows)}
    return X, ranks, options


def one_hot(X):
    """Indicators for the categories in training, days for dates, and means for missing values."""
    X = X.apply(lambda c: (c - c.min()).dt.days if c.dtype.kind == "M" else c)
    X = pd.get_dummies(X.rename(columns=str)).astype(float)
    X = X.loc[:, X[:-N_TEST].any()]
    return X.fillna(X[:-N_TEST].mean()).to_numpy()


def measure(seed, n_rows, kinds, settings=None):
    """Tau for the default, Ridge and extra trees; then the default's confidence and accuracy."""
    X, ranks, options = simulate(np.random.default_rng(seed), n_rows, kinds, **settings or {})
    train, test, plain = slice(-N_TEST), slice(-N_TEST, None), one_hot(X)
    ranker = LabelRanker(random_state=seed).fit(X[train], ranks[train], **options)
    taus = [ranker.score(X[test], ranks[test])]
    for regressor in (Ridge(), ExtraTreesRegressor(random_state=seed)):
        other = LabelRanker(regressor=regressor).fit(plain[train], ranks[train], **options)
        taus.append(other.score(plain[test], ranks[test]))
    i, j = np.triu_indices(N_ITEMS, 1)
    ahead = ranker.predict_pairwise(X[test])[:, i, j]
    is_right = (ahead > 0.5) == (ranks[test][:, i] < ranks[test][:, j])
    return *taus, np.maximum(ahead, 1 - ahead).mean(), is_right.mean()


def compare(name):
    """One table's mean taus, the default's lead, and its confidence less its accuracy."""
    table = TABLES[name]
    seeds = range(12 if table[0] < 100 else 3)
    *taus, confidence, accuracy = np.mean([measure(seed, *table) for seed in seeds], axis=0)
    figures = [*taus, taus[0] - max(taus[1:]), confidence - accuracy]
    print(name, np.round(figures, 3), file=sys.stderr)
    return figures


def summary(_):
    sizes = {
        "Under 100": [name for name, table in TABLES.items() if table[0] < 100],
        "100 or more": [name for name, table in TABLES.items() if table[0] >= 100],
    }
    header("Rows", "Tables", "Default", "Ridge", "Extra trees", "Worst lead", "Overconfidence")
    for size, names in sizes.items():
        *taus, leads, excess = np.transpose([compare(name) for name in names])
        means = (f"{tau.mean():.3f}" for tau in taus)
        worst = f"{leads.min():+.3f} ({names[leads.argmin()]})"
        row(size, len(names), *means, worst, f"{excess.max():.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    common.run(__doc__, {"summary": summary})
