"""What a report says about clusters and groups."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.aggregation import consensus
from permlearn.models import Mixture
from permlearn.rank_inputs import WeightedKendallClassifier
from permlearn.rankings import Rankings, check_rankings, natural_key, sample_rows
from permlearn.stats import compare_groups

MOST_CLUSTERS = 4
MOST_GROUPS = 10
MOST_ITEMS = 30
MOST_ROWS = 20_000


class Part(NamedTuple):
    """A cluster or a group of voters."""

    name: str
    share: float
    order: list[Hashable]
    pvalue: float | None = None
    differs_from: list[str] | None = None


def leading_items(table: Rankings, ranks: Array) -> Rankings:
    """The rankings among the first items of the consensus alone."""
    kept = np.argsort(ranks)[:MOST_ITEMS]
    levels = table.levels[:, kept]
    return check_rankings(
        pd.DataFrame(np.where(levels, levels, np.nan), columns=table.item_names[kept])
    )


def find_clusters(
    table: Rankings, weights: Array, rng: np.random.Generator
) -> tuple[list[Part], Array | None]:
    """The clusters that the BIC supports, and each row's cluster if there are several."""
    rows, shares = sample_rows(weights, MOST_ROWS, rng)
    # A cluster needs a few voters before it means anything.
    most = int(np.clip(weights.sum() // 5, 1, MOST_CLUSTERS))
    best = Mixture(n_components="auto", max_components=most, n_init=4, tol=1e-5, random_state=rng)
    best.fit(table[rows], sample_weight=shares)
    models: list[Any] = best.components_
    clusters = [
        Part(f"Cluster {number}", share, table.item_names[np.argsort(-model.log_worth_)].tolist())
        for number, (share, model) in enumerate(zip(best.weights_, models, strict=True), 1)
    ]
    names = np.array([cluster.name for cluster in clusters], dtype=object)
    return clusters, names[best.predict(table)] if len(clusters) > 1 else None


def check_groups(by: Any, weights: Array) -> Array:
    if isinstance(by, str):
        raise ValueError(f"by must hold a label for each row. Pass the column {by!r} itself.")
    labels = np.array(["(blank)" if pd.isna(label) else str(label) for label in by], dtype=object)
    if len(labels) != len(weights):
        raise ValueError(
            f"by has {len(labels)} labels for {len(weights)} rankings. Give one a row."
        )
    if not 2 <= (count := len(set(labels[weights > 0]))) <= MOST_GROUPS:
        raise ValueError(
            option("by") + f" makes {count} group(s), and a report compares 2 to {MOST_GROUPS}. "
            "Choose another column, or merge its values."
        )
    return labels


def describe_groups(
    table: Rankings, weights: Array, labels: Array, weight_kind: str, rng: np.random.Generator
) -> list[Part]:
    """Each group's share and Borda order, and the groups that it differs from."""
    names = sorted(set(labels[weights > 0]), key=natural_key)
    members = [labels == name for name in names]
    found = compare_groups(table, labels, weights, weight_kind=weight_kind, random_state=rng)
    tests = found.groups.loc[names]
    orders = [consensus(table[own], "borda", weights[own]).order for own in members]
    shares = [weights[own].sum() / weights.sum() for own in members]
    return list(map(Part, names, shares, orders, tests["pvalue"], tests["differs_from"]))


def learn_positions(
    table: Rankings, weights: Array, labels: Array, rng: np.random.Generator
) -> WeightedKendallClassifier | None:
    """Which positions tell the labels apart, where the model applies."""
    rows, shares = sample_rows(weights, 3000, rng)
    if (
        table.gapped.any()
        or not 2 < table.n_items <= MOST_ITEMS
        or len(set(labels[rows])) < 2
        or len(rows) < 30
    ):
        return None
    return WeightedKendallClassifier(random_state=rng).fit(table[rows], labels[rows], shares)
