"""Clusters of similar rankings: what sets each apart, and who is in it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, map_threads
from permlearn.models import Mixture
from permlearn.rankings import Observations
from permlearn.report._columns import Column
from permlearn.report._subsets import LEVEL, thin

MOST_CLUSTERS = 4
_MOST_ROWS = 20_000
_MOST_NAMED = 3
# In a large sample, a group can be surely but only trivially too common.
_LEAST_EXCESS = 1.15


def find_clusters(
    observed: Observations, columns: dict[str, Column], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cluster, and one for each ranking. ``columns`` describe the members."""
    sample = thin(observed, _MOST_ROWS, "the clusters", rng)
    # A cluster needs a few voters before it means anything.
    most = int(np.clip(observed.n_units // 5, 1, MOST_CLUSTERS))
    mixture = Mixture(
        n_components="auto",
        max_components=most,
        n_init=4,
        tol=1e-5,
        random_state=rng,
    ).fit(sample)
    parts = blocks(len(observed.table), _MOST_ROWS)
    chances = np.vstack(
        map_threads(lambda rows: mixture.predict_proba(observed.table[rows]), parts)
    )
    membership = pd.DataFrame(
        {"cluster": chances.argmax(axis=1) + 1, "probability": chances.max(axis=1)}
    )
    clusters = _describe_tastes(mixture)
    members = _describe_members(membership["cluster"].to_numpy(), observed, columns)
    clusters["members"] = [members.get(number, []) for number in clusters.index]
    if (is_empty := observed.table.n_ranked == 0).any():
        membership = membership.astype({"cluster": "Int64"}).mask(np.c_[is_empty, is_empty])
    return clusters, membership


def _describe_tastes(mixture: Any) -> pd.DataFrame:
    names = mixture.item_names_
    shares = mixture.weights_
    worths = np.array([model.log_worth_ for model in mixture.components_])
    loses = expit(worths[:, None, :] - worths[:, :, None])
    positions = 0.5 + loses.sum(axis=2)
    first, second = np.triu_indices(len(names), 1)
    rows = []
    for own, share in enumerate(shares):
        others = np.arange(len(shares)) != own
        rest = np.average(positions[others], 0, shares[others]) if others.any() else positions[own]
        rows.append(
            {
                "share": share,
                "order": names[np.argsort(-worths[own], kind="stable")].tolist(),
                "agreement": 0.5 + np.abs(loses[own, first, second] - 0.5).mean(),
                "puts_higher": _standing_out(names, rest - positions[own]),
                "puts_lower": _standing_out(names, positions[own] - rest),
            }
        )
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="cluster"))


def _standing_out(names: Array, gains: Array) -> list[Hashable]:
    """The items that gain the most places, and at least an eighth of them all."""
    best = np.argsort(-gains, kind="stable")[:_MOST_NAMED]
    return names[best[gains[best] >= len(names) / 8]].tolist()


def _describe_members(
    clusters: Array, observed: Observations, columns: dict[str, Column]
) -> dict[int, list[str]]:
    """For each cluster, the group of each column that it most clearly has too many of."""
    weights = observed.weights
    members = dict[int, list[str]]()
    size = observed.n_units
    for name, column in columns.items():
        cells = pd.crosstab(clusters, column.groups, weights, aggfunc="sum", normalize=True)
        own, overall = cells.sum(axis=1), cells.sum(axis=0)
        expected = np.outer(own, overall)
        variance = (expected * np.outer(1 - own, 1 - overall) / size).clip(1e-12)
        # Haberman's adjusted residuals, which are normal once a cell expects a few voters.
        z = ((cells - expected) / np.sqrt(variance)).where(expected * size >= 5, 0)
        z = z.where(cells >= _LEAST_EXCESS * expected, 0)
        for number in z.index[z.max(axis=1) > -ndtri(LEVEL / column.correction / z.size)]:
            group = z.loc[number].idxmax()
            share = cells.loc[number, group] / own[number]
            text = f"{name} is {group}: {share:.0%}, against {overall[group]:.0%} overall"
            members.setdefault(number, []).append(text)
    return {number: texts[:_MOST_NAMED] for number, texts in members.items()}
