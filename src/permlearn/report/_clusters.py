"""Clusters of similar rankings: what sets each apart, and who is in it."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, map_threads
from permlearn.models import Mixture
from permlearn.rankings import Observations, pairwise_counts
from permlearn.report._columns import BOX, Column
from permlearn.report._labels import Labels, percent
from permlearn.report._profiles import Profile, split_profiles
from permlearn.report._subsets import LEVEL, thin

MOST_CLUSTERS = 4
#: A cluster is a finding only with so many independent members, and such a share of the rankings.
FEWEST_MEMBERS = 10
LEAST_SHARE = 0.02
_MOST_ROWS = 20_000
_MOST_NAMED = 3
# In a large sample, a group can be surely but only trivially too common.
_LEAST_EXCESS = 1.15


class Clusters(NamedTuple):
    table: pd.DataFrame  #: a row for each cluster, the largest first
    membership: pd.DataFrame  #: a row for each ranking
    profiles: list[Profile]


def can_show_clusters(observed: Observations) -> bool:
    """A single choice cannot tell a cluster's taste from one that everybody draws anew."""
    table = observed.table
    return bool((table.n_levels > 2).any() or ((table.levels == 1).sum(axis=1) > 1).any())


def find_clusters(
    modelled: Observations,
    whole: Observations,
    columns: dict[str, Column],
    labels: Labels,
    rng: np.random.Generator,
) -> Clusters:
    """A mixture assigns the rows, and each cluster is described by what its rows really chose."""
    sample = thin(modelled, _MOST_ROWS, "the clusters", rng)
    most = int(np.clip(modelled.n_units // FEWEST_MEMBERS, 1, MOST_CLUSTERS))
    mixture = Mixture(
        n_components="auto", max_components=most, n_init=4, tol=1e-5, random_state=rng
    )
    mixture.fit(sample)
    parts = blocks(len(modelled.table), _MOST_ROWS)
    found = map_threads(lambda rows: mixture.predict_proba(modelled.table[rows]), parts)
    chances = _without_small_clusters(np.vstack(found), modelled)
    assigned = chances.argmax(axis=1)
    profiles = split_profiles(whole, assigned)
    table = _describe_tastes(modelled, assigned, profiles)
    members = _describe_members(assigned + 1, modelled, columns, labels)
    table["members"] = [members.get(number, []) for number in table.index]
    membership = pd.DataFrame({"cluster": assigned + 1, "probability": chances.max(axis=1)})
    return Clusters(table, membership, profiles)


def _without_small_clusters(chances: Array, observed: Observations) -> Array:
    """The chances of the clusters that are large enough, the largest first."""
    while True:
        assigned = chances.argmax(axis=1)
        shares = np.bincount(assigned, observed.weights, chances.shape[1]) / observed.weights.sum()
        small = [
            number
            for number in np.argsort(shares)
            if shares[number] < LEAST_SHARE
            or observed[np.flatnonzero(assigned == number)].n_units < FEWEST_MEMBERS
        ]
        if not small or len(shares) == 1:
            return chances[:, np.argsort(-shares, kind="stable")]
        chances = np.delete(chances, small[0], axis=1).clip(1e-300)
        chances /= chances.sum(axis=1, keepdims=True)


def _describe_tastes(
    modelled: Observations, assigned: Array, profiles: list[Profile]
) -> pd.DataFrame:
    names = modelled.table.item_names
    shares = np.array([profile.share for profile in profiles])
    wins = np.array(
        [
            pairwise_counts(modelled.table, modelled.weights * (assigned == number))
            for number in range(len(profiles))
        ]
    )
    # An item's place by its share of wins against each rival, which is fair where rows have gaps.
    met = wins + wins.transpose(0, 2, 1)
    beaten = np.where(met > 0, wins / met.clip(1e-300), 0.5).sum(axis=2)
    rows = []
    for own, profile in enumerate(profiles):
        is_other = np.arange(len(shares)) != own
        gains = np.zeros(len(names))
        if is_other.any():
            gains = beaten[own] - np.average(beaten[is_other], 0, shares[is_other])
        order = np.argsort(-beaten[own], kind="stable")
        agreed = np.triu(wins[own][np.ix_(order, order)]).sum()
        rows.append(
            {
                "share": profile.share,
                "size": profile.size,
                "order": names[order].tolist(),
                "agreement": agreed / (wins[own].sum() or np.nan),
                "puts_higher": _standing_out(names, gains),
                "puts_lower": _standing_out(names, -gains),
            }
        )
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="cluster"))


def _standing_out(names: Array, gains: Array) -> list[Hashable]:
    """The item that gains the most places, and the next if they gain at least half as many."""
    best = np.argsort(-gains, kind="stable")[:_MOST_NAMED]
    return names[best[(gains[best] > 0) & (gains[best] >= gains.max() / 2)]].tolist()


def _describe_members(
    clusters: Array, observed: Observations, columns: dict[str, Column], labels: Labels
) -> dict[int, list[str]]:
    """For each cluster, the group of each column that it most clearly has too many of."""
    weights = observed.weights
    members = dict[int, list[str]]()
    size = observed.n_units
    for name, column in columns.items():
        cells = pd.crosstab(clusters, column.groups, weights, aggfunc="sum", normalize=True)
        own = cells.sum(axis=1)
        overall = cells.sum(axis=0)
        expected = np.outer(own, overall)
        variance = (expected * np.outer(1 - own, 1 - overall) / size).clip(1e-12)
        # Haberman's adjusted residuals, which are normal once a cell expects a few voters.
        z = ((cells - expected) / np.sqrt(variance)).where(expected * size >= 5, 0)
        z = z.where(cells >= _LEAST_EXCESS * expected, 0)
        for number in z.index[z.max(axis=1) > -ndtri(LEVEL / column.correction / z.size)]:
            group = z.loc[number].idxmax()
            share = percent(cells.loc[number, group] / own[number])
            value = group if group in BOX else f"“{group}”"
            text = f"{labels.quoted(name)} is {value}: {share}, against {percent(overall[group])}"
            members.setdefault(number, []).append(text + " overall")
    return {number: texts[:_MOST_NAMED] for number, texts in members.items()}
