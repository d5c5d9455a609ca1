"""One small model of every kind that can be saved.

``python tests/saved_examples.py NAME ...`` stores those examples, each with its answers, in the
folder of the present format. The files of a released format are never written again: they are the
promise that old models open.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn import (
    ItemRanker,
    LabelRanker,
    OutcomeRanker,
    embeddings,
    kernels,
    models,
    rank_inputs,
    save_model,
)
from permlearn._persistence._migrations import FORMAT_VERSION
from permlearn.label_ranking import ConformalRanker, LabelwiseRanker, NeighborsLabelRanker

METHODS = [
    "predict",
    "apply",
    "predict_pairwise",
    "predict_with_ties",
    "predict_interval",
    "predict_proba",
    "score_samples",
    "transform",
    "__call__",
]


def _data():
    steps = np.arange(24.0)
    X = pd.DataFrame({"x": np.sin(steps), "y": np.cos(2.3 * steps), "kind": list("pqr") * 8})
    scores = np.column_stack([X["x"], X["y"], np.sin(5.1 * steps) / 2])
    X.loc[3, "y"] = np.nan
    return X, pd.DataFrame(scores.argsort().argsort() + 1, columns=["=b", "a", "007"])


def _with_text(X):
    return X.assign(
        text=[f"row {row} is {'up' if x > 0 else 'down'}" for row, x in enumerate(X["x"])]
    )


def _as_sparse(ranks):
    return sparse.csr_array(np.hstack([ranks.to_numpy() == 2, np.eye(24, 1998) / 4]))


def _long_table(n_items):
    """Sets of three lines, and the choices of persons who want a high or a low x."""
    lines = np.arange(480)
    table = pd.DataFrame({"id": lines // 3, "item": lines % n_items, "x": np.sin(lines**2.0)})
    table["who"] = table["id"] % 4
    table["query"] = "word" + (table["id"] % 5).astype(str)
    table["title"] = [f"line {line} has word{line % 7}" for line in lines]
    utilities = np.where((table["who"] > 1) | (n_items == 3), table["x"], -table["x"]) ** 3
    utilities += np.cos(table["item"] * table["who"] * (n_items > 3)) + (table["x"] > 0.5)
    return table, utilities.groupby(table["id"]).rank()


def _ranker(*args):
    return LabelRanker(*args, effort="low", random_state=0)


def _weighted(weights):
    return rank_inputs.RankingRegressor(kernels.WeightedKendallKernel(weights))


EXAMPLES = {
    "ranker-auto": _ranker(),
    "ranker-ridge-tied": _ranker("kemeny", "ridge"),
    "ranker-forest-tied": _ranker("kemeny", "forest"),
    "ranker-boosting": _ranker("kemeny", "boosting"),
    "ranker-machines": _ranker(),
    "ranker-constant": _ranker(),
    "ranker-repeats": _ranker("kemeny", "linear"),
    "ranker-neural": _ranker("kemeny", "neural"),
    "ranker-words-tied": _ranker(),
    "ranker-words-repeats": _ranker(),
    "ranker-utilities": _ranker(),
    "ranker-sparse": _ranker(),
    "ranker-hamming": _ranker("hamming", "knn"),
    "ranker-lehmer": _ranker("lehmer", "linear"),
    "items": ItemRanker("id", "item", random_state=0),
    "items-personal": ItemRanker("id", "item", "who", random_state=0, effort="low"),
    "neighbors-luce": NeighborsLabelRanker(),
    "neighbors-mallows": NeighborsLabelRanker("mallows"),
    "labelwise": LabelwiseRanker(),
    "outcomes": OutcomeRanker(False, 0, effort="low"),
    "outcomes-repeats": OutcomeRanker(random_state=0, regressor="linear"),
    "conformal": ConformalRanker(_ranker("kemeny", "knn"), 0.7, 0),
    "classifier": rank_inputs.RankingClassifier(),
    "classifier-features": rank_inputs.RankingClassifier(kernels.SpearmanKernel(), max_support=4),
    "classifier-mallows": rank_inputs.RankingClassifier(kernels.MallowsKernel()),
    "classifier-diffusion": rank_inputs.RankingClassifier(kernels.DiffusionKernel()),
    "regressor-order": rank_inputs.RankingRegressor(kernels.HigherOrderKendallKernel(2)),
    "regressor-top": _weighted(kernels.TopK(2)),
    "regressor-additive": _weighted(kernels.Additive([3, 2, 1])),
    "regressor-multiplicative": _weighted(kernels.Multiplicative()),
    "regressor-average": _weighted(kernels.Average()),
    "regressor-matrix": _weighted(kernels.PositionMatrix(np.ones((3, 3)))),
    "regressor-position": _weighted(kernels.PositionKernel(np.eye(3))),
    "weighted-classifier": rank_inputs.WeightedKendallClassifier(alpha=0.1),
    "weighted-regressor": rank_inputs.WeightedKendallRegressor("spectral"),
    "suquan-classifier": rank_inputs.SuquanClassifier(alpha=0.1),
    "suquan-regressor": rank_inputs.SuquanRegressor(monotone=True),
    "signature-classifier": rank_inputs.PairSignatureClassifier(input="scores"),
    "curve-classifier": rank_inputs.WeightedKendallClassifier(order=3, class_weight={"p": 2}),
    "mallows": models.Mallows(),
    "mallows-cayley": models.Mallows("cayley"),
    "bayesian-mallows": models.BayesianMallows(random_state=0, n_draws=400),
    "plackett-luce": models.PlackettLuce(),
    "mixture": models.Mixture(models.Mallows("hamming"), random_state=0),
    "luce-regression": models.PlackettLuceRegression(alpha=1),
    "luce-tastes": models.PlackettLuceRegression(1, person_column="kind"),
    "ratings": models.Ratings(),
    "ratings-drifting": models.Ratings(),
    "luce-tree": models.PlackettLuceTree(),
    "density": models.RankingDensity(),
    "kemeny-embedding": embeddings.KemenyEmbedding(time_limit=np.inf),
    "fourier-embedding": embeddings.FourierEmbedding(standardize=True),
    "ranker-weighted": _ranker(embeddings.WeightedKendallEmbedding(kernels.TopK(2)), "knn"),
    "rank-transformer": embeddings.RankTransformer(),
    "kendall-kernel": kernels.KendallKernel(normalize=True),
}


def _takes_features(model):
    return type(model).__module__.startswith(
        ("permlearn.label_ranking", "permlearn.models._covariates")
    )


def fit(name):
    (X, ranks), model = _data(), EXAMPLES[name]
    if name.startswith("items"):
        return model.fit(*_long_table(3 if name == "items" else 16))
    if name == "ranker-constant":
        return model.fit(X[["x"]] * 0, ranks)
    if name == "ranker-machines":
        rows = np.arange(110)[:, None]
        clouds = np.sin(rows**2 * np.sqrt(np.arange(1, 11))) + rows % 2
        X = pd.DataFrame(clouds, columns=list("xyabcdefgh"))
        return model.fit(X, np.where(rows % 2, [1, 2], [2, 1]))
    if name == "ranker-words-tied":
        return model.fit(_with_text(X), ranks.clip(upper=2))
    if name == "ranker-words-repeats":
        twice = pd.concat([_with_text(X)[["y", "text"]]] * 2)
        return model.fit(twice[:40], pd.concat([ranks, ranks])[:40])
    if name == "ranker-utilities":
        return model.fit(X[["kind"]], np.sin(np.outer(X["x"], range(41))).argsort().argsort() + 1)
    if name == "ranker-sparse":
        return model.fit(_as_sparse(ranks), ranks.clip(upper=2))
    if name == "ratings-drifting":
        return model.fit(np.repeat([[1, 2, 3], [3, 2, 1]], 20, axis=0), time=range(40))
    if name == "luce-tree":
        return model.fit(X, ranks, np.full(24, 20))
    if name.endswith("-repeats"):
        return model.fit(X[["kind"]], ranks)
    if _takes_features(model):
        return model.fit(
            X, ranks.clip(upper=2).mask(np.eye(24, 3) > 0) if "tied" in name else ranks
        )
    if "classifier" in name or "regressor" in name:
        return model.fit(ranks, X["kind"] if "classifier" in name else X["x"])
    return model.fit(ranks) if hasattr(model, "fit") else model


def answers(model):
    if isinstance(model, ItemRanker):
        return {"predict_first": model.predict_first(_long_table(5)[0][:12]).tolist()}
    if isinstance(model, models.Ratings):
        return {"summary": model.summary().to_numpy().tolist()}
    rows = _data()[0 if _takes_features(model) else 1][:6]
    if getattr(model, "n_features_in_", 0) == 2001:
        rows = _as_sparse(_data()[1])[:6]
    elif _takes_features(model):
        rows = _with_text(rows.assign(x=rows["x"] + 0.13))
        rows = rows.reindex(columns=model.feature_names_in_, fill_value=0.5)
    usable = METHODS if getattr(model, "embedding", "kemeny") == "kemeny" else METHODS[:1]
    if len(getattr(model, "item_names_", ())) > 40:
        usable = ["predict"]
    if isinstance(model, models.PlackettLuceRegression):
        usable = ["predict", "predict_log_worth"]
    return {name: getattr(model, name)(rows).tolist() for name in usable if hasattr(model, name)}


if __name__ == "__main__":
    folder = Path(__file__).with_name("persistence") / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:]:
        save_model(fit(name), folder / f"{name}.model")
        (folder / f"{name}.json").write_text(json.dumps({name: answers(EXAMPLES[name])}) + "\n")
