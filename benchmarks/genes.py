"""Signatures and kernels across gene expression studies, beside a plain k-TSP."""

import tracemalloc
import warnings

import common
import numpy as np
import pandas as pd
from common import header, least_time, processor_time, random_ranks, row, seconds
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from permlearn import kernels, read_rankings
from permlearn.exceptions import DataWarning
from permlearn.inspection import feature_importance, pair_importance
from permlearn.rank_inputs import (
    PairSignatureClassifier,
    RankingClassifier,
    SuquanClassifier,
    WeightedKendallClassifier,
)

TASKS = {
    "Prostate": ("prostate_train", "prostate_test"),
    "Relapse": ("relapse_train", "relapse_test"),
    "ER, VDX to expO": ("er_vdxs", "er_expos"),
    "ER, expO to VDX": ("er_expos", "er_vdxs"),
    "Grade, VDX to expO": ("grade_vdxs", "grade_expos"),
    "Grade, expO to VDX": ("grade_expos", "grade_vdxs"),
}
BALANCED = {"input": "scores", "class_weight": "balanced"}


class TopScoringPairs:
    """k-TSP (Tan et al. 2005), among the genes with the largest rank-sum statistics."""

    def __init__(self, n_pairs=9, n_genes=200):
        self.n_pairs = n_pairs
        self.n_genes = n_genes

    def fit(self, X, y):
        ranks = rankdata(X, axis=1)
        contrast = np.where(y == 1, 1 / np.sum(y == 1), -1 / np.sum(y == 0))
        genes = np.argsort(contrast @ rankdata(ranks, axis=0))
        if len(genes) > self.n_genes:
            genes = np.concatenate([genes[: self.n_genes // 2], genes[-self.n_genes // 2 :]])
        ranks = ranks[:, genes]
        scores = np.tensordot(contrast, ranks[:, :, None] > ranks[:, None, :], 1)
        shifts = contrast @ ranks
        # Equal scores are ordered by how far the difference in rank moves between the classes.
        order = np.lexsort((np.subtract.outer(shifts, shifts).ravel(), scores.round(9).ravel()))
        pairs = []
        used = set()
        for cell in order[::-1]:
            pair = divmod(cell, len(genes))
            if pair[0] != pair[1] and used.isdisjoint(pair):
                pairs.append(pair)
                used.update(pair)
            if len(pairs) == self.n_pairs:
                break
        self.first_, self.second_ = genes[np.array(pairs)].T
        return self

    def decision_function(self, X):
        values = np.asarray(X)
        return np.mean(values[:, self.first_] > values[:, self.second_], axis=1) - 0.5


def load(folder, name):
    frame = pd.read_csv(folder / "genes" / f"{name}.csv.gz")
    return frame.drop(columns="label"), frame["label"].to_numpy()


def load_tasks(folder):
    return {task: (*load(folder, a), *load(folder, b)) for task, (a, b) in TASKS.items()}


def judge(model, X, y, X_test, y_test):
    """The AUC and the balanced accuracy on the test study."""
    scores = model.fit(X, y).decision_function(X_test)
    return roc_auc_score(y_test, scores), balanced_accuracy_score(y_test, scores > 0)


def peak_memory(function, *args):
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 2**20:,.0f} MB"


def studies(folder):
    logistic = LogisticRegression(class_weight="balanced", max_iter=1000)
    models = {
        "Logistic regression": make_pipeline(StandardScaler(), logistic),
        "k-TSP, 9 pairs": TopScoringPairs(),
        "Signature, 9 pairs": PairSignatureClassifier(9, **BALANCED),
        "Signature, size chosen": PairSignatureClassifier(**BALANCED),
        "`RankingClassifier`": RankingClassifier(**BALANCED),
    }
    header("AUC / balanced accuracy", *models, "Pairs chosen")
    results = []
    for task, data in load_tasks(folder).items():
        results.append([judge(model, *data) for model in models.values()])
        cells = (f"{auc:.3f} / {accuracy:.3f}" for auc, accuracy in results[-1])
        row(task, *cells, models["Signature, size chosen"].n_pairs_)
    row("Mean", *(f"{auc:.3f} / {accuracy:.3f}" for auc, accuracy in np.mean(results, axis=0)), "")


def platforms(folder):
    """The test study lacks a random share of the genes."""
    header("Log loss", "Genes missing", "Saved model", "Refit on the shared genes", "Worst gap")
    tasks = list(load_tasks(folder).values())[1:]
    rng = np.random.default_rng(0)
    warnings.simplefilter("ignore", DataWarning)
    for model in (RankingClassifier(**BALANCED), PairSignatureClassifier(**BALANCED)):
        saved = [clone(model).fit(X, y) for X, y, _, _ in tasks]
        for share in (0.3, 0.7):
            losses = []
            for fitted, (X, y, X_test, y_test) in zip(saved, tasks, strict=True):
                shared = X.columns[rng.random(X.shape[1]) > share]
                both = fitted, clone(model).fit(X[shared], y)
                losses.append([log_loss(y_test, m.predict_proba(X_test[shared])) for m in both])
            means = (f"{mean:.3f}" for mean in np.mean(losses, axis=0))
            gap = np.abs(np.diff(losses)).max()
            row(f"`{type(model).__name__}`", f"{share:.0%}", *means, f"{gap:.3f}")


def top_matters(n_rows, n_items, seed=0, depth=20):
    """Scores whose class shows only in the order of the items that are always highest."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    values = rng.normal(size=(n_rows, n_items))
    values[:, :depth] += 6 + 0.8 * np.outer(y - 0.5, (-1) ** np.arange(depth))
    return values, y


def weighted_models(n_items, **options):
    def fixed(weights):
        return RankingClassifier(kernels.WeightedKendallKernel(weights), **options)

    return {
        "Kendall": RankingClassifier(kernels.KendallKernel(), **options),
        "Top tenth, at least 3": fixed(kernels.TopK(max(3, n_items // 10))),
        "Multiplicative, log": fixed(kernels.Multiplicative()),
        "Average": fixed(kernels.Average()),
        "Learned, order 2": WeightedKendallClassifier(**options),
        "Learned, order 3": WeightedKendallClassifier(order=3, **options),
        "The default": RankingClassifier(**options),
    }


def eurobarometer_draws(folder, n_draws=10):
    data = read_rankings(folder / "rank_inputs" / "eurobarometer_55_2.csv")
    scores = -data.ranks.to_numpy()
    y = data.features["age_40_plus"].to_numpy()
    for seed in range(n_draws):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y))[:2400], [400])
        yield scores[train], y[train], scores[test], y[test]


def simulated_draws(n_draws=5):
    for seed in range(n_draws):
        X, y = top_matters(500, 1000, seed)
        yield X[:200], y[:200], X[200:], y[200:]


def weights(folder):
    columns = {
        "Genes": load_tasks(folder).values(),
        "Eurobarometer": eurobarometer_draws(folder),
        "Only the top matters": simulated_draws(),
    }
    cells = []
    for draws in columns.values():
        areas = []
        for data in draws:
            models = weighted_models(data[0].shape[1], **BALANCED)
            areas.append([judge(model, *data)[0] for model in models.values()])
        gains = np.array(areas) - np.array(areas)[:, :1]
        errors = gains.std(axis=0, ddof=1) / len(gains) ** 0.5
        cells.append([f"{a:.3f} ± {e:.3f}" for a, e in zip(np.mean(areas, 0), errors, strict=True)])
    header("Mean AUC", *columns)
    for name, own in zip(models, zip(*cells, strict=True), strict=True):
        row(name, *(cell.removesuffix(" ± 0.000") for cell in own))


def signature_speed(folder):
    X, y = load(folder, "prostate_train")
    models = {
        "k-TSP, 9 pairs": TopScoringPairs(),
        "Signature, 9 pairs": PairSignatureClassifier(9, "scores"),
        "Signature, size chosen": PairSignatureClassifier(input="scores"),
    }
    header("102 × 12,600", "Fit", "Against k-TSP", "Working memory")
    times = [least_time(model.fit, X, y, repeats=5) for model in models.values()]
    for (name, model), own in zip(models.items(), times, strict=True):
        row(name, seconds(own), f"{own / times[0]:.1f}×", peak_memory(model.fit, X, y))


def weights_speed(_):
    X, y = top_matters(1300, 5000)
    models = weighted_models(5000, input="scores")
    header("1,000 × 5,000", "Fit", "Against Kendall", "Accuracy")
    times = []
    for name in ("Kendall", "The default", "Learned, order 2", "Learned, order 3"):
        model = models[name].fit(X[:60], y[:60])
        times.append(processor_time(model.fit, X[:1000], y[:1000])[0])
        accuracy = model.score(X[1000:], y[1000:])
        row(name, seconds(times[-1]), f"{times[-1] / times[0]:.1f}×", f"{accuracy:.3f}")


def many_items(_):
    header("20,000 items", "Time")
    ranks = random_ranks(1000, 20_000)
    y = ranks[:, :50].mean(axis=1) < ranks[:, 50:100].mean(axis=1)
    model = SuquanClassifier().fit(ranks[:60, :200], y[:60])
    row("SUQUAN's fit, 1,000 rows", seconds(processor_time(model.fit, ranks, y)[0]))
    model = RankingClassifier().fit(ranks[:100], y[:100])
    new = ranks[100:200]
    pairs = processor_time(lambda: pair_importance(model, new, top=100))[0]
    row("`pair_importance(top=100)`, 100 rows", seconds(pairs))
    items = processor_time(feature_importance, model, new, y[100:200])[0]
    row("`feature_importance`, 100 rows", seconds(items))


if __name__ == "__main__":
    parts = (studies, platforms, weights, signature_speed, weights_speed, many_items)
    common.run(__doc__, {part.__name__: part for part in parts})
