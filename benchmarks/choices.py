"""`ItemRanker` and the mixed logit, beside LightGBM and xlogit."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import common
import lightgbm
import numpy as np
import pandas as pd
from common import header, row, seconds, timed
from scipy.special import log_softmax, logsumexp

from permlearn import ItemRanker, SparseRankings
from permlearn.metrics import kendall_tau_score, log_loss_scorer
from permlearn.models import PlackettLuceRegression

SETS = ("swissmetro", "canada", "cars", "london", "electricity")
LEAF_COUNTS = (7, 15, 31)


def load(data, name):
    table = pd.read_csv(data / "choices" / f"{name}.csv.gz")
    is_test = table.pop("test") == 1
    return table[~is_test], table[is_test]


def flatten(table):
    """A row for each id, with the features of all the items side by side; and the chosen items."""
    features = pd.get_dummies(table.drop(columns=["id", "person", "item", "chosen"]), dtype=float)
    varies = features.groupby(table["id"]).nunique().max() > 1
    by_item = features.loc[:, varies].set_index([table["id"], table["item"]]).unstack()
    shared = features.loc[:, ~varies].groupby(table["id"]).first()
    chosen = table[table["chosen"] == 1].set_index("id")["item"].sort_index()
    return np.hstack([shared, by_item]), pd.factorize(chosen, sort=True)[0], shared.index


def search_lightgbm(kind, X, y, is_held, **groups):
    """The best of three leaf counts, each stopped early on the held rows."""
    models = []
    for n_leaves in LEAF_COUNTS:
        model = kind(n_estimators=2000, learning_rate=0.05, num_leaves=n_leaves, verbose=-1)
        stop = [lightgbm.early_stopping(50, verbose=False)]
        held = {"eval_X": X[is_held], "eval_y": y[is_held]}
        models.append(model.fit(X[~is_held], y[~is_held], callbacks=stop, **held, **groups))
    sign = -1 if groups else 1
    return min(models, key=lambda model: sign * [*model.best_score_["valid_0"].values()][-1])


def choices(data):
    ItemRanker("id", "item", "person").fit(load(data, "electricity")[0][:400], "chosen")
    results = []
    for name in SETS:
        train, test = load(data, name)
        X, y, ids = flatten(pd.concat([train, test]))
        is_train = ids.isin(train["id"])
        persons = train.groupby("id")["person"].first().to_numpy()
        is_held = np.random.default_rng(0).random(persons.max() + 1)[persons] < 0.2
        arguments = lightgbm.LGBMClassifier, X[is_train], y[is_train], is_held
        unit, peer = timed(search_lightgbm, *arguments)
        chances = peer.predict_proba(X[~is_train])[np.arange((~is_train).sum()), y[~is_train]]
        losses = []
        times = []
        for effort in ("medium", "low"):
            ranker = ItemRanker("id", "item", "person", random_state=0, effort=effort)
            times.append(timed(ranker.fit, train, "chosen")[0])
            losses.append(-log_loss_scorer(ranker, test, "chosen"))
        logit = ItemRanker("id", "item", random_state=0, regressor="linear")
        logit.fit(train.drop(columns="person"), "chosen", groups=train["person"])
        losses += [-np.log(chances).mean(), -log_loss_scorer(logit, test, "chosen")]
        results.append([name, *(f"{loss:.3f}" for loss in losses), seconds(unit)])
        results[-1] += [f"{time / unit:.1f}×" for time in times]
    names = "Default", "Low effort", "LightGBM", "Plain logit"
    header("Data", *names, "LightGBM's time", "Default's", "Low effort's")
    for cells in results:
        row(*cells)


def simulate_shop(rng, n_sets, n_items, size, n_features=6):
    """Users with a taste that is linear, a threshold, an ideal point, and an item's own appeal."""
    items = rng.integers(n_items, size=(n_sets, 1)) + np.arange(size) * (n_items // size)
    items = rng.permutation(n_items)[
        (items + rng.integers(n_items // size, size=items.shape)) % n_items
    ]
    z = rng.normal(size=(n_items, n_features))[items.ravel()]
    x = rng.normal(size=(n_sets, 4)).repeat(size, axis=0)
    utility = z[:, 0] * (0.5 + x[:, 0]) + 1.5 * (z[:, 1] > 0.5) * (x[:, 1] > 0)
    utility += (
        np.sin(2 * z[:, 2]) - np.abs(z[:, 3] - x[:, 2]) + rng.normal(0, 0.5, n_items)[items.ravel()]
    )
    table = pd.DataFrame(np.hstack([z, x])).add_prefix("f")
    table["id"] = np.arange(len(table)) // size
    table["item"] = items.ravel()
    drawn = rng.gumbel(utility).reshape(n_sets, size)
    return table, drawn.argsort(axis=1).argsort(axis=1).ravel()


def _rank_with_lightgbm(train, grades, test):
    is_held = (train["id"] % 5 == 0).to_numpy()
    sizes = [train["id"][part].value_counts(sort=False) for part in (~is_held, is_held)]
    features = train.columns.drop(["id", "item"])
    groups = {"group": sizes[0], "eval_group": [sizes[1]], "eval_at": [10]}

    def kind(**options):
        return lightgbm.LGBMRanker(label_gain=list(range(grades.max() + 1)), **options)

    return search_lightgbm(kind, train[features], grades, is_held, **groups).predict(test[features])


def _taus_on_new_items(seed, kind, n_sets, n_items):
    """Ours and LightGBM's, on whole sets and on their unseen items alone."""
    table, grades = simulate_shop(np.random.default_rng(seed), n_sets + 3000, n_items, 8)
    is_new = (table["item"] % 5 == 0).to_numpy()
    is_test = (table["id"] >= n_sets).to_numpy()
    train = table[~is_test & ~is_new]
    y = grades[~is_test & ~is_new]
    if kind == "Choices":
        y = (y == pd.Series(y).groupby(train["id"].to_numpy()).transform("max")).to_numpy() * 1
    ours = ItemRanker(item_column="item", random_state=0).fit(train, y).predict_utility(table)
    theirs = _rank_with_lightgbm(train, y, table)
    taus = []
    for at in (is_test, is_test & is_new):
        true, *found = (
            SparseRankings.from_long(table["id"][at], table["item"][at], values[at], True)
            for values in (grades, ours, theirs)
        )
        taus += [kendall_tau_score(true, predicted) for predicted in found]
    return taus


def new_items(_, n_shops=5):
    names = "`ItemRanker`", "`LGBMRanker`", "Unseen: `ItemRanker`", "Unseen: `LGBMRanker`"
    header("Targets", "Sets", "Items", *names)
    cases = [("Full rankings", 300, 100), ("Full rankings", 3000, 100), ("Choices", 3000, 1000)]
    for case in cases:
        taus = np.mean([_taus_on_new_items(seed, *case) for seed in range(n_shops)], axis=0)
        row(case[0], f"{case[1]:,}", f"{case[2]:,}", *(f"{tau:.3f}" for tau in taus))


def few_choices(_, n_runs=20):
    header("Truth", "Log loss above", "Mean", "Worst")
    for name, scale in {"Linear": 1, "Noise": 0}.items():
        excess = []
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            z = rng.normal(size=(3200, 4, 5))
            utilities = scale * z @ rng.normal(0, 0.7, 5)
            chosen = rng.gumbel(utilities).argmax(axis=1)[:, None] == np.arange(4)
            table = pd.DataFrame(z.reshape(-1, 5)).add_prefix("f").assign(id=np.arange(12800) // 4)
            ranker = ItemRanker(random_state=0).fit(table[:800], chosen[:200].ravel())
            ours = ranker.predict_utility(table[800:]).reshape(-1, 4)
            logit = PlackettLuceRegression(fit_intercept=False)
            logit.fit(None, 2 - chosen[:200], item_features=z[:200])
            gaps = log_softmax(scale * z[200:] @ logit.item_coef_, 1) - log_softmax(ours, 1)
            excess.append((np.exp(log_softmax(utilities[200:], 1)) * gaps).sum(axis=1).mean())
        reference = "the plain logit's" if scale else "the uniform guess's"
        row(name, reference, f"{np.mean(excess):.4f}", f"{np.max(excess):.4f}")


def _fit_at_size(n_lines):
    rng = np.random.default_rng(0)
    ItemRanker(item_column="item").fit(*simulate_shop(rng, 100, 100, 10))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    table, grades = simulate_shop(rng, n_lines // 10, n_lines // 10, 10)
    time = timed(ItemRanker(item_column="item", random_state=0).fit, table, grades == 9)[0]
    return time, before, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def growth(_):
    header("Lines", "Items", "Time", "Peak memory", "Beyond the libraries")
    for n_lines in (10**4, 10**5, 10**6):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            time, before, peak = pool.submit(_fit_at_size, n_lines).result()
        sizes = f"{n_lines:,}", f"{n_lines // 10:,}"
        row(*sizes, seconds(time), f"{peak:.2f} GB", f"{peak - before:.2f} GB")


def mixed_logit(data):
    import xlogit

    table = pd.concat(load(data, "electricity")).sort_values(["id", "item"])
    names = ["pf", "cl", "loc", "wk", "tod", "seas"]
    peer = xlogit.MixedLogit()
    options = {"alts": table["item"], "ids": table["id"], "panels": table["person"], "verbose": 0}
    options |= {"randvars": dict.fromkeys(names, "n"), "n_draws": 600}
    theirs = timed(peer.fit, table[names], table["chosen"], names, **options)[0]

    model = PlackettLuceRegression(fit_intercept=False, person_column="person")
    X = table[["person"]][::4]
    ranks = 2 - table["chosen"].to_numpy().reshape(-1, 4)
    z = table[names].to_numpy().reshape(-1, 4, len(names))
    ours = common.best_time(lambda: model.fit(X, ranks, item_features=z), repeats=2)
    tastes = model.taste_summary()

    def check(means, spreads):
        """The log-likelihood of a fit, by the plainest simulation."""
        rng = np.random.default_rng(0)
        total = 0
        for rows in X.groupby("person").indices.values():
            drawn = log_softmax(z[rows] @ rng.normal(means, np.abs(spreads), (20_000, 6)).T, axis=1)
            total += logsumexp(drawn[ranks[rows] == 1].sum(axis=0), b=1 / 20_000)
        return f"{total:,.1f}"

    header(
        "", "Log-likelihood", "By 20,000 plain draws", "Mean taste for price", "Its spread", "Time"
    )
    price = (f"{value:.3f}" for value in tastes.iloc[0][["mean", "spread"]])
    row(
        "permlearn",
        f"{model.log_likelihood_:,.1f}",
        check(tastes["mean"], tastes["spread"]),
        *price,
        seconds(ours),
    )
    price = f"{peer.coeff_[0]:.3f}", f"{abs(peer.coeff_[len(names)]):.3f}"
    row(
        "xlogit, 600 draws",
        f"{peer.loglikelihood:,.1f}",
        check(*np.split(peer.coeff_, 2)),
        *price,
        seconds(theirs),
    )


if __name__ == "__main__":
    parts = choices, new_items, few_choices, growth, mixed_logit
    common.run(__doc__, {part.__name__: part for part in parts})
