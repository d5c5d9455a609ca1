"""What a report says about camps and groups."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.aggregation import consensus
from permlearn.models import Mixture
from permlearn.rank_inputs import WeightedKendallClassifier
from permlearn.rankings import Rankings, check_rankings, natural_key, sample_rows
from permlearn.stats import two_sample_test

MOST_CAMPS = 4
MOST_GROUPS = 10
MOST_ITEMS = 30
MOST_ROWS = 20_000


class Part(NamedTuple):
    """A camp or a group of voters."""

    name: str
    share: float
    order: list[Hashable]
    pvalue: float | None = None


def leading_items(table: Rankings, ranks: Array) -> Rankings:
    """The rankings among the first items of the consensus alone."""
    kept = np.argsort(ranks)[:MOST_ITEMS]
    levels = table.levels[:, kept]
    return check_rankings(
        pd.DataFrame(np.where(levels, levels, np.nan), columns=table.item_names[kept])
    )


def find_camps(
    table: Rankings, weights: Array, rng: np.random.Generator
) -> tuple[list[Part], Array | None]:
    """The camps, while the BIC falls, and each row's camp if there are several."""
    rows, shares = sample_rows(weights, MOST_ROWS, rng)
    n_distinct = len(np.unique(table.levels[rows], axis=0))
    best = Mixture(n_components=1).fit(table[rows], sample_weight=shares)
    # A camp needs a few voters before it means anything.
    for count in range(2, int(min(MOST_CAMPS, n_distinct, weights.sum() // 5)) + 1):
        mixture = Mixture(n_components=count, n_init=4, tol=1e-5, random_state=rng)
        if mixture.fit(table[rows], sample_weight=shares).bic_ >= best.bic_:
            break
        best = mixture
    models: list[Any] = best.components_
    camps = [
        Part(f"Camp {number}", share, table.item_names[np.argsort(-model.log_worth_)].tolist())
        for number, (share, model) in enumerate(zip(best.weights_, models, strict=True), 1)
    ]
    names = np.array([camp.name for camp in camps], dtype=object)
    return camps, names[best.predict(table)] if len(camps) > 1 else None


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
            f"by= makes {count} group(s), and a report compares 2 to {MOST_GROUPS}. Choose another "
            "column, or merge its values."
        )
    return labels


def compare_groups(
    table: Rankings, weights: Array, labels: Array, weight_kind: str, rng: np.random.Generator
) -> list[Part]:
    """Each group against all the others, with Holm's correction if there are more than two."""
    names = sorted(set(labels[weights > 0]), key=natural_key)
    groups = []
    pvalues: list[float] = []
    for name in names:
        own = labels == name
        order = consensus(table[own], "borda", weights[own]).order
        groups.append(Part(name, weights[own].sum() / weights.sum(), order))
        if len(names) > 2 or not pvalues:
            a, b = (sample_rows(weights * side, MOST_ROWS, rng) for side in (own, ~own))
            whole = np.rint if weight_kind == "count" else np.asarray
            options: dict[str, Any] = {
                "weights_a": whole(a[1]),
                "weights_b": whole(b[1]),
                "weight_kind": weight_kind,
                "random_state": rng,
            }
            pvalues.append(two_sample_test(table[a[0]], table[b[0]], **options).pvalue)
    rising = np.argsort(pvalues)
    adjusted = np.maximum.accumulate(np.sort(pvalues) * np.arange(len(pvalues), 0, -1))
    final = np.resize(np.minimum(adjusted[np.argsort(rising)], 1), len(groups))
    return [group._replace(pvalue=p) for group, p in zip(groups, final.tolist(), strict=True)]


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
