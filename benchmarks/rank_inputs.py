"""Accuracy of every kernel and of the learned weights."""

import common
import numpy as np
from common import header, random_ranks, row
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.svm import SVC

from permlearn import kernels, read_rankings
from permlearn.rank_inputs import RankingClassifier, SuquanClassifier, WeightedKendallClassifier


def fixed_kernels(n_items):
    weighted = kernels.WeightedKendallKernel
    return {
        "Kendall": kernels.KendallKernel(),
        "Mallows": kernels.MallowsKernel(4 / n_items**2),
        "Top-k, k = n/2": weighted(kernels.TopK(n_items // 2)),
        "Additive, log": weighted(kernels.Additive()),
        "Multiplicative, log": weighted(kernels.Multiplicative()),
        "Average": weighted(kernels.Average()),
        "Order 3": kernels.HigherOrderKendallKernel(3),
        "Spearman": kernels.SpearmanKernel(),
    }


def svm_accuracy(gram, y, train, test):
    """C is chosen by five inner folds of the training rows."""
    gram = gram / (gram[train, train].mean() - gram[np.ix_(train, train)].mean())

    def accuracy(C, fit, check):
        model = SVC(C=C, kernel="precomputed").fit(gram[np.ix_(fit, fit)], y[fit])
        return np.mean(model.predict(gram[np.ix_(check, fit)]) == y[check])

    inner = list(StratifiedKFold(5, shuffle=True, random_state=0).split(train, y[train]))
    choices = [0.03, 0.1, 0.3, 1, 3, 10, 30]
    best = max(choices, key=lambda C: sum(accuracy(C, train[a], train[b]) for a, b in inner))
    return accuracy(best, train, test)


def compare(ranks, y, splits, fixed, learned, published):
    def summary(score, *args):
        scores = Parallel(-1)(delayed(score)(*args, train, test) for train, test in splits)
        return f"{np.mean(scores):.3f} ± {np.std(scores) / len(scores) ** 0.5:.3f}"

    def own(model, train, test):
        return clone(model).fit(ranks[train], y[train]).score(ranks[test], y[test])

    def on_draw(kernel, train, test):
        rows = np.concatenate([train, test])
        return svm_accuracy(
            kernel(ranks[rows]), y[rows], *np.split(np.arange(len(rows)), [len(train)])
        )

    for name, kernel in fixed.items():
        svm = summary(on_draw, kernel) if len(y) > 1000 else summary(svm_accuracy, kernel(ranks), y)
        row(name, svm, summary(own, RankingClassifier(kernel)), published.get(name, ""))
    for name, model in learned.items():
        row(name, "", summary(own, model), published.get(name, ""))


LEARNED = {
    "Learned, alternating": WeightedKendallClassifier(),
    "Learned, spectral": WeightedKendallClassifier("spectral"),
    "SUQUAN": SuquanClassifier(),
    "SUQUAN, monotone": SuquanClassifier(monotone=True),
}


def eurobarometer(folder):
    data = read_rankings(folder / "rank_inputs" / "eurobarometer_55_2.csv")
    y, rng, splits = data.features["age_40_plus"].to_numpy(), np.random.default_rng(0), []
    for _ in range(50):
        drawn = np.array([rng.choice(np.flatnonzero(y == c), 250, replace=False) for c in (0, 1)])
        splits.append((drawn[:, :200].ravel(), drawn[:, 200:].ravel()))
    published = {
        "Kendall": 0.627,
        "Average": 0.641,
        "Learned, spectral": 0.635,
        "Learned, alternating": 0.626,
    }
    header("Eurobarometer", "`SVC`", "permlearn's estimator", "Published")
    fixed = fixed_kernels(6) | {"Diffusion": kernels.DiffusionKernel(0.3)}
    compare(data.ranks.to_numpy(), y, splits, fixed, LEARNED, published)


def colon(folder):
    data = read_rankings(folder / "rank_inputs" / "colon_alon.csv", layout="scores")
    y = data.features["label"].to_numpy(str)
    splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0).split(y, y))
    header("Colon", "`SVC`", "permlearn's estimator", "Published")
    first_order = {name: model for name, model in LEARNED.items() if "SUQUAN" in name}
    compare(data.ranks.to_numpy(), y, splits, fixed_kernels(2000), first_order, {"Kendall": 0.858})


def planted(_):
    """The label is the sign of random item-pair weights, summed over pairs in the top three."""
    header("Planted, 5 draws", "Accuracy", "Gain", "Share of U² on pairs with a top-three position")
    models = {
        "Kendall": RankingClassifier(kernels.KendallKernel()),
        **dict(list(LEARNED.items())[:2]),
    }
    results = {name: [] for name in models}
    for seed in range(5):
        ranks, B = random_ranks(4000, 10, seed), np.random.default_rng(seed).normal(size=(10, 10))
        first, second, third = ranks.argsort(axis=1).T[:3]
        score = B[first, second] + B[first, third] + B[second, third]
        y = score > np.median(score)
        for name, model in models.items():
            U = getattr(
                model.fit(ranks[:2000], y[:2000]), "position_weights_", np.full((1, 1), np.nan)
            )
            results[name].append(
                (model.score(ranks[2000:], y[2000:]), (U[:3] ** 2).sum() / (U**2).sum())
            )
    plain = np.mean(results["Kendall"], axis=0)[0]
    row("Kendall", f"{plain:.3f}", "", "")
    for name in list(models)[1:]:
        accuracy, share = np.mean(results[name], axis=0)
        row(name, f"{accuracy:.3f}", f"{100 * (accuracy - plain):+.1f} points", f"{share:.1%}")


if __name__ == "__main__":
    common.run(__doc__, {"planted": planted, "eurobarometer": eurobarometer, "colon": colon})
