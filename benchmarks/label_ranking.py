"""Accuracy, calibration, coverage and fitting time of the label rankers."""

import warnings
from functools import partial

import common
import numpy as np
import pandas as pd
from common import best_time, header, processor_time, row, seconds
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from permlearn import LabelRanker, OutcomeRanker, read_rankings
from permlearn.embeddings import KemenyEmbedding
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker, NeighborsLabelRanker
from permlearn.metrics import kendall_tau_score, tau_x_score

CLASSIC = ["authorship", "glass", "iris", "vehicle", "vowel", "wine"]
# Korba, Garcia and d'Alché-Buc (2018); the Hamming rows are their method, decoded correctly.
PUBLISHED = {
    ("knn", "kemeny"): [0.94, 0.85, 0.95, 0.85, 0.85, 0.94],
    ("knn", "lehmer"): [0.93, 0.85, 0.95, 0.84, 0.78, 0.94],
    ("knn", "hamming"): [0.93, 0.82, 0.95, 0.85, 0.72, 0.93],
    ("ridge", "kemeny"): [0.94, 0.86, 0.97, 0.89, 0.92, 0.94],
    ("ridge", "lehmer"): [0.92, 0.83, 0.97, 0.85, 0.86, 0.84],
    ("ridge", "hamming"): [0.94, 0.89, 0.96, 0.88, 0.92, 0.96],
}
BEST_FOUND = {
    "authorship": 0.940,
    "glass": 0.910,
    "iris": 0.976,
    "vehicle": 0.890,
    "vowel": 0.920,
    "wine": 0.956,
    "housing": 0.833,
    "wisconsin": 0.619,
    "segment": 0.977,
    "calhousing": 0.491,
    "fried": 0.995,
    "cold": 0.108,
    "diau": 0.220,
    "spo": 0.137,
}


def load(folder, name):
    if name == "political_ties":
        table = pd.read_csv(folder / "models" / f"{name}.csv")
        return table.iloc[:, :-6], table.iloc[:, -6:].to_numpy()
    data = read_rankings(folder / "label_ranking" / f"{name}.csv")
    return data.features, data.ranks.to_numpy()


def fits(folder, name, ranker, deleted=0.0):
    """Ten folds, or two of them past 5,000 rows: each fitted ranker, with its test rows."""
    X, ranks = load(folder, name)
    training = ranks
    if deleted:
        training = np.where(np.random.default_rng(0).random(ranks.shape) < deleted, np.nan, ranks)
    folds = list(KFold(10, shuffle=True, random_state=0).split(X))
    for train, test in folds[: 2 if len(X) > 5000 else 10]:
        yield clone(ranker).fit(X.iloc[train], training[train]), X.iloc[test], ranks[test]


def mean_tau(*args):
    return np.mean([kendall_tau_score(true, fit.predict(X)) for fit, X, true in fits(*args)])


def classic(folder):
    header("Kendall tau (published)", *CLASSIC)
    for (regressor, embedding), published in PUBLISHED.items():
        ranker = LabelRanker(embedding, regressor, random_state=0)
        cells = (
            f"{mean_tau(folder, name, ranker):.3f} ({figure:.2f})"
            for name, figure in zip(CLASSIC, published, strict=True)
        )
        row(f"{regressor}, {embedding}", *cells)
    for label, ranker in {
        "neighbours, Plackett-Luce": NeighborsLabelRanker("plackett_luce"),
        "neighbours, Mallows": NeighborsLabelRanker("mallows"),
        "labelwise": LabelwiseRanker(),
        "forest": LabelRanker(regressor="forest", random_state=0),
    }.items():
        row(label, *(f"{mean_tau(folder, name, ranker):.3f}" for name in CLASSIC))


def calibration_error(chances, outcomes):
    """The mean gap between chance and frequency, over ten bins of equal width."""
    bins = np.minimum(chances * 10, 9).astype(int)
    return np.abs(np.bincount(bins, chances - outcomes)).sum() / len(chances)


def default(folder):
    header("Data", "Kendall tau", "Best found", "Difference", "Brier score", "Calibration error")
    gains = []
    for name, best in BEST_FOUND.items():
        taus, chances, outcomes = [], [], []
        for fit, X, true in fits(folder, name, LabelRanker(random_state=0)):
            i, j = np.triu_indices(true.shape[1], 1)
            taus.append(fit.score(X, true))
            chances.extend(fit.predict_pairwise(X)[:, i, j].ravel())
            outcomes.extend((true[:, i] < true[:, j]).ravel())
        chances, outcomes = np.array(chances), np.array(outcomes)
        gains.append(np.mean(taus) - best)
        errors = np.mean((chances - outcomes) ** 2), calibration_error(chances, outcomes)
        row(
            name,
            f"{np.mean(taus):.3f}",
            f"{best:.3f}",
            f"{gains[-1]:+.3f}",
            *(f"{e:.4f}" for e in errors),
        )
    row("mean", "", "", f"{np.mean(gains):+.3f}", "", "")


def incomplete(folder):
    header("Items deleted", *CLASSIC, "Mean")
    for share in [0.3, 0.6]:
        taus = [mean_tau(folder, name, LabelRanker(random_state=0), share) for name in CLASSIC]
        row(f"{share:.0%}", *(f"{tau:.3f}" for tau in [*taus, np.mean(taus)]))


def ties(folder):
    header("tau_x", "`predict`", "`predict_with_ties`", "Best found")
    for name, best in {"algae": 0.502, "political_ties": 0.698}.items():
        scores = [
            (tau_x_score(true, fit.predict(X)), tau_x_score(true, fit.predict_with_ties(X)))
            for fit, X, true in fits(folder, name, LabelRanker(random_state=0))
        ]
        row(name, *(f"{score:.3f}" for score in [*np.mean(scores, axis=0), best]))


def conformal(folder):
    header(
        "Data, at 90%",
        "Predicted position right",
        "Coverage",
        "Width",
        "Joint coverage",
        "Joint width",
    )
    for name in ["vowel", "housing", "wisconsin", "calhousing", "glass", "vehicle", "iris"]:
        cells = []
        for joint in (False, True):
            ranker = ConformalRanker(LabelRanker(effort="low"), random_state=0, joint=joint)
            parts = [
                (true, fit.predict(X), *fit.predict_interval(X).transpose(2, 0, 1))
                for fit, X, true in fits(folder, name, ranker)
            ]
            true, predicted, lower, upper = map(np.concatenate, zip(*parts, strict=True))
            inside = (lower <= true) & (true <= upper)
            cells += [
                f"{(inside.all(axis=1) if joint else inside).mean():.1%}",
                f"{np.mean(upper - lower + 1):.2f}",
            ]
        row(name, f"{np.mean(true == predicted):.1%}", *cells)


def machines(X, ranks, new):
    """The signs of the pairs, from a default support vector machine for each."""
    signs = np.sign(KemenyEmbedding().transform(ranks))
    return make_pipeline(StandardScaler(), MultiOutputClassifier(SVC())).fit(X, signs).predict(new)


def wine(folder):
    X, ranks = load(folder, "wine")
    taus = []
    for seed in range(5):
        for train, test in KFold(10, shuffle=True, random_state=seed).split(X):
            ranker = LabelRanker(random_state=0).fit(X.iloc[train], ranks[train])
            signs = machines(X.iloc[train], ranks[train], X.iloc[test])
            answers = ranker.predict(X.iloc[test]), KemenyEmbedding().inverse_transform(signs)
            taus.append([kendall_tau_score(ranks[test], answer) for answer in answers])
    header("Kendall tau, 5 × 10 folds", "Default", "An `SVC` for each pair")
    row("wine", *(f"{tau:.3f}" for tau in np.mean(taus, axis=0)))


def fitting_time(folder):
    header("Data", "Default fit", "100 extra trees", "Ratio", "`effort='low'`")
    models = [LabelRanker(n_jobs=1), ExtraTreesRegressor(100), LabelRanker(n_jobs=1, effort="low")]
    for name in ["vowel", "vehicle", "segment", "fried"]:
        X, ranks = load(folder, name)
        jobs = list(zip(models, [ranks, KemenyEmbedding().transform(ranks), ranks], strict=True))
        times = [
            [processor_time(model.fit, X, y)[0] for model, y in jobs]
            for _ in range(1 if len(X) > 5000 else 3)
        ]
        ours, theirs, quick = np.min(times, axis=0)
        row(name, seconds(ours), seconds(theirs), f"{ours / theirs:.1f}×", seconds(quick))


def flat_choices(folder):
    from choices import SETS, flatten, search_lightgbm
    from choices import load as load_choices
    from lightgbm import LGBMClassifier

    header("Time, and hit rate", "`LabelRanker`", "`OutcomeRanker`", "Tuned LightGBM")
    for name in SETS[:4]:
        train, test = load_choices(folder, name)
        X, chosen, ids = flatten(pd.concat([train, test]))
        known = ids.isin(train["id"])
        outcomes = np.eye(chosen.max() + 1)[chosen[known]]
        persons = train.groupby("id")["person"].first().to_numpy()
        results = []
        for ranker, y in (LabelRanker(n_jobs=1), 2 - outcomes), (OutcomeRanker(n_jobs=1), outcomes):
            time = processor_time(ranker.fit, X[known], y, groups=persons)[0]
            results.append((time, ranker.predict(X[~known]).argmin(axis=1)))
        is_held = np.random.default_rng(0).random(persons.max() + 1)[persons] < 0.2
        kind = partial(LGBMClassifier, n_jobs=1)
        time, peer = processor_time(search_lightgbm, kind, X[known], chosen[known], is_held)
        results.append((time, peer.predict(X[~known])))
        cells = (f"{seconds(t)}, {np.mean(picks == chosen[~known]):.3f}" for t, picks in results)
        row(name, *cells)


def fit_and_predict(ranker, X, ranks, new):
    return ranker.fit(X, ranks).predict(new)


def scikit_lr(folder):
    try:
        from sklr.neighbors import KNeighborsLabelRanker
    except ImportError:
        print("\nscikit-lr is not installed; it needs Python 3.13.")
        return
    names = [*CLASSIC, "calhousing"]
    header("Tau, and time to fit and predict", *names)
    for label, ranker in {
        "scikit-lr, 5 neighbours": KNeighborsLabelRanker(5),
        "Mallows, 5 neighbours": NeighborsLabelRanker("mallows", 5),
        "Plackett-Luce, 5 neighbours": NeighborsLabelRanker("plackett_luce", 5),
        "Mallows, self-tuned": NeighborsLabelRanker("mallows"),
    }.items():
        cells = []
        for name in names:
            X, ranks = load(folder, name)
            train, test = next(KFold(10, shuffle=True, random_state=0).split(X))
            tables = X.iloc[train], ranks[train], X.iloc[test]
            time = best_time(fit_and_predict, ranker, *tables, repeats=15)
            cells.append(f"{mean_tau(folder, name, ranker):.3f}, {seconds(time)}")
        row(label, *cells)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Joined letters")
    common.run(
        __doc__,
        {
            "default": default,
            "wine": wine,
            "incomplete": incomplete,
            "ties": ties,
            "conformal": conformal,
            "classic": classic,
            "fitting_time": fitting_time,
            "flat_choices": flat_choices,
            "scikit_lr": scikit_lr,
        },
    )
