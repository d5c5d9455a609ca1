"""What the weighted Kendall embedding gains, and how good its search is."""

import warnings
from unittest.mock import patch

import common
import numpy as np
from common import header, random_ranks, row
from label_ranking import load
from sklearn.model_selection import KFold, cross_val_predict

from permlearn import LabelRanker
from permlearn.embeddings import (
    WeightedKendallEmbedding,
    _weighted_search,
)
from permlearn.kernels import Additive, TopK

SETS = ["authorship", "glass", "housing", "vehicle", "vowel"]


def weighted(folder):
    """Each embedding's own loss, against that of the Kemeny embedding's predictions."""
    embeddings = [WeightedKendallEmbedding(w) for w in (TopK(3), Additive("hyperbolic"))]
    header(
        "Five folds",
        "Regressor",
        "Top-3 loss",
        "Additive loss",
        "First pick: Kemeny, top-3, additive",
    )
    for name in SETS:
        X, ranks = load(folder, name)
        for regressor in ("auto", "forest"):
            plain, *own = (
                cross_val_predict(
                    LabelRanker(embedding, regressor, 1, random_state=0, effort="low"),
                    X,
                    ranks,
                    cv=KFold(5, shuffle=True, random_state=0),
                )
                for embedding in ("kemeny", *embeddings)
            )
            changes = [
                loss(embedding, ranks, predicted) / loss(embedding, ranks, plain) - 1
                for embedding, predicted in zip(embeddings, own, strict=True)
            ]
            hits = [np.mean(p.argmin(axis=1) == ranks.argmin(axis=1)) for p in (plain, *own)]
            row(
                name,
                regressor,
                *map("{:+.0%}".format, changes),
                ", ".join(map("{:.3f}".format, hits)),
            )


def loss(embedding, true, predicted):
    return ((embedding.transform(true) - embedding.transform(predicted)) ** 2).sum()


def votes(embedding, n_rows, n_items):
    """Means of five random rankings, which disagree more than most predictions do."""
    return np.mean(
        [embedding.transform(random_ranks(n_rows, n_items, s)) for s in range(5)], axis=0
    )


def search(_):
    header("200 rows of 16 items", "Rows at the optimum", "Worst shortfall")
    for weights in (TopK(5), Additive()):
        embedding = WeightedKendallEmbedding(weights)
        g = votes(embedding, 200, 16)
        best = (g * embedding.transform(embedding.inverse_transform(g))).sum(axis=1)
        with (
            patch.object(_weighted_search, "MAX_SUBSETS", 0),
            warnings.catch_warnings(action="ignore"),
        ):
            found = (g * embedding.transform(embedding.inverse_transform(g))).sum(axis=1)
        row(
            f"`{weights}`",
            f"{np.isclose(found, best).mean():.1%}",
            f"{(1 - found / best).max():.2%}",
        )


if __name__ == "__main__":
    common.run(__doc__, {"weighted": weighted, "search": search})
