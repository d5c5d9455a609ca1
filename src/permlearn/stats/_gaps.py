"""Did a group skip the items that it left out, or list only its favourites?"""

from itertools import combinations

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice
from permlearn.stats._matching import match_patterns
from permlearn.stats._means import (
    bonferroni_bound,
    clearest_difference,
    estimate_means,
    mean_positions,
)
from permlearn.stats._populations import Populations

# The z-score that counts as evidence. Random skipping reaches it about once in 200 tries.
_EVIDENCE = 2.6


def make_comparable(sample: Populations, unranked: str, rng: np.random.Generator) -> Populations:
    """Decide what the gaps mean, and then give all groups the same patterns."""
    if check_choice("unranked", unranked, ("auto", "unknown", "last")) == "last":
        return match_patterns(_tie_last(sample, sample.table.gapped), rng)
    is_guessed = unranked == "auto" and sample.table.gapped.any()
    if not is_guessed or not (is_top := _find_top_lists(sample)).any():
        return match_patterns(sample, rng)

    note = f"The gaps in {is_top.sum()} of the {len(is_top)} groups look like the ends of top-k "
    note += "lists, so the items left out count as last. If they were skipped, pass "
    as_lists = _tie_last(sample, sample.table.gapped & is_top[sample.by])
    as_lists = match_patterns(as_lists.noting(note + option("unranked", "unknown") + "."), rng)
    lengths = [sample.table.n_ranked[sample.by == group] for group in np.flatnonzero(is_top)]
    is_plain = any(np.ptp(own) == 0 or own.mean() <= sample.table.n_items / 2 for own in lengths)
    if is_plain or as_lists.strata is None:
        return as_lists

    # Long lists of uneven length also arise when unpopular items are skipped more often. A
    # difference that this would explain is no finding.
    note = "The gaps could be the ends of top-k lists, but were read as skipped items, since the "
    note += "groups then differ less. If the items left out are last, pass "
    as_skips = match_patterns(sample.noting(note + option("unranked", "last") + "."), rng)
    bound = bonferroni_bound(0.1, sample.table.n_items)
    found = _discrepancy(as_lists)
    is_explained = found > bound and _discrepancy(as_skips) < max(bound, found / 2)
    return as_skips if is_explained else as_lists


def has_harmless_gaps(sample: Populations, unranked: str) -> bool:
    """Whether mean positions can be compared as they are, however much each group skipped.

    They can if there are no ties, and each item is ranked among rivals of the usual strength.
    """
    table = sample.table
    if unranked not in ("auto", "unknown") or table.tied.any() or not table.gapped.any():
        return False
    if unranked == "auto" and _find_top_lists(sample).any():
        return False
    listed = table.levels > 0
    n_rivals = np.maximum(table.n_ranked[:, None] - 1, 0)
    strength = np.nan_to_num(mean_positions(sample, table.n_items).mean)
    usual = (strength.sum() - strength) / max(table.n_items - 1, 1)
    surplus = ((listed @ strength)[:, None] - strength) / np.maximum(n_rivals, 1) - usual
    bound = bonferroni_bound(0.05, table.n_items * len(sample.members))
    for rows in sample.members:
        comparisons = listed[rows] * n_rivals[rows]
        found = estimate_means(surplus[rows], sample[rows], comparisons)
        if not (np.abs(found.mean) <= bound * np.sqrt(found.variance) + 1e-9).all():
            return False
    return True


def _discrepancy(sample: Populations) -> float:
    """The largest z-score between two groups, in an item's position or how often it is last."""
    table = sample.table
    traits = np.hstack([table.centred(), table.levels == table.n_levels[:, None]])
    return max(clearest_difference(*pair) for pair in combinations(sample.means(traits), 2))


def _tie_last(sample: Populations, rows: Array) -> Populations:
    levels = sample.table.levels
    last = sample.table.n_levels[:, None] + 1
    return sample.holding(np.where(rows[:, None] & (levels == 0), last, levels))


def _find_top_lists(sample: Populations) -> Array:
    """For each group, whether its rows with gaps look like top-k lists.

    The mark of such lists is that the items which are listed most often are also those that stand
    highest when they are listed. Skipping at random leaves no such link.
    """
    table = sample.table
    weights = sample.weights
    members = sample.members
    listed = table.levels > 0
    centred = table.centred()

    def standing(rows: Array | slice) -> Array:
        shares = weights[rows] / weights[rows].sum()
        return shares @ centred[rows] / (shares @ listed[rows] + 0.01)

    overall = standing(slice(None))
    tilts, evidence = np.zeros(len(members)), np.zeros(len(members))
    same_length = np.zeros(len(members), bool)
    for group, rows in enumerate(members):
        short = rows[table.gapped[rows]]
        if not (listed[short] != listed[short[:1]]).any():
            continue  # One fixed set of items is all that the group was asked about.
        lengths = table.n_ranked[short]
        surplus = listed[short] - lengths[:, None] / table.n_items
        liking = surplus @ np.column_stack([standing(rows), overall])
        found = estimate_means(liking, sample[short])
        tilts[group] = (found.mean / np.sqrt(found.spread + 1e-12)).max()
        evidence[group] = tilts[group] * np.sqrt(found.size[0] - 1)
        same_length[group] = np.ptp(lengths) == 0
    # A single item says nothing unless it is a favourite.
    is_top = (evidence > _EVIDENCE) | [table.n_ranked[rows].max() == 1 for rows in members]
    if is_top.any():  # A group that is too small to tell follows those that it resembles.
        is_top |= same_length | (tilts > max(tilts[is_top].min() / 2, 0))
    return is_top
