"""Reduce several groups' rankings to what all of them were asked.

A group that skips items, stops early or ties more often looks different even if its tastes are the
same. So the groups' voters are lined up side by side, and each voter keeps only as much detail as
those beside it gave. Every group then has the same patterns of gaps and ties.
"""

from dataclasses import replace

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings import Rankings, check_rankings, count_untied_pairs
from permlearn.stats._means import Means, bonferroni_bound, clearest_difference
from permlearn.stats._patterns import find_patterns, keep_items, number_patterns, tie_positions
from permlearn.stats._populations import Populations

#: Counts are spelled out as one row for each voter, up to this many in a group.
MOST_VOTERS = 50_000


def match_patterns(sample: Populations, rng: np.random.Generator) -> Populations:
    """Give all groups the same patterns, unless theirs differ only by chance. Gaps are skips."""
    if not (sample.table.gapped | sample.table.tied).any():
        return sample
    styles = _find_styles(sample)
    if not styles.any():
        return sample
    if sample.weight_kind == "count":
        sample = _one_row_each(sample, rng)
    table = sample.table
    styles = styles[sample.by]
    partners = _line_up(table, sample.weights, styles, rng)
    listed = np.ones(table.levels.shape, bool)
    for rows in partners:
        listed &= table.levels[rows] > 0
    opens = np.ones(table.levels.shape, bool)
    for rows in partners:
        opens &= _certain_levels(table[rows], listed)
    kept = keep_items(table, listed)
    matched = sample.holding(tie_positions(kept, opens).levels)
    note = _describe_loss(sample, matched.table)
    if ((kept.spans.size > 1) & listed & (kept.levels < kept.n_levels[:, None])).any():
        matched = _allow_for_close_calls(matched, kept, styles, rng)
    return replace(matched, strata=number_patterns(matched.table)).noting(note)


def _find_styles(sample: Populations) -> Array:
    """Number the groups' ways of answering. Patterns that differ only by chance share a number."""
    table = sample.table
    traits = np.column_stack([table.n_ranked, table.n_levels, *find_patterns(table)])
    means = sample.means(traits)
    bound = bonferroni_bound(0.02, traits.shape[1] * (len(means) - 1))
    styles = np.zeros(len(means), np.int64)
    founders = list[Means]()
    for group in np.argsort([-own.size[0] for own in means], kind="stable"):
        distances = [clearest_difference(means[group], founder) for founder in founders]
        if min(distances, default=np.inf) > bound:
            styles[group] = len(founders)
            founders.append(means[group])
        else:
            styles[group] = np.argmin(distances)
    return styles


def _one_row_each(sample: Populations, rng: np.random.Generator) -> Populations:
    """Spell out the counts, so that the voters of one row can have different partners."""
    counts = sample.weights.astype(np.int64)
    if counts.sum() >= 10**9:
        raise InputError(f"The test takes under a billion voters, and got {counts.sum():,}.")
    for rows in sample.members:
        if (total := counts[rows].sum()) > (most := max(MOST_VOTERS, len(rows))):
            counts[rows] = rng.multivariate_hypergeometric(counts[rows], most)
            sample = sample.noting(f"A group of {total:,} voters was sampled down to {most:,}.")
    shape = int(counts.sum()), sample.table.n_items
    check_array_size(shape, "A table of voters", "Use fewer items.")
    rows = np.repeat(np.arange(len(counts)), counts)
    return replace(sample[rows], weights=np.ones(len(rows)))


def _line_up(table: Rankings, weights: Array, styles: Array, rng: np.random.Generator) -> Array:
    """For each style, every row's partner in it: the row at the same quantile of detail.

    Sorting by detail pairs like with like, so that little is lost. A row is its own partner within
    its own style.
    """
    pattern = number_patterns(table)
    keys = rng.random(len(table)), rng.permutation(pattern.max() + 1)[pattern]
    order = np.lexsort((*keys, table.n_levels, table.n_ranked))
    queues = [order[styles[order] == style] for style in range(styles.max() + 1)]
    quantiles, partners = np.empty(len(table)), np.empty((len(queues), len(table)), np.int64)
    for queue in queues:
        quantiles[queue] = (weights[queue].cumsum() - weights[queue] / 2) / weights[queue].sum()
    for partner, queue in zip(partners, queues, strict=True):
        ends = weights[queue].cumsum() / weights[queue].sum()
        partner[:] = queue[np.searchsorted(ends[:-1], quantiles)]
        partner[queue] = queue
    return partners


def _certain_levels(table: Rankings, listed: Array) -> Array:
    """Where levels open among the ``listed`` items, down to the depth that is sure to be known.

    A top-3 list that loses an item is a top-2 list. Using its third place whenever the lost item
    happened to be lower would let the pattern depend on the ranking.
    """
    kept = keep_items(table, listed)
    depth = (table.spans.start * (table.levels > 0)).max(axis=1) - table.n_ranked + kept.n_ranked
    return find_patterns(kept).opens & (np.arange(table.n_items) <= depth.clip(0)[:, None])


def _allow_for_close_calls(
    matched: Populations, untouched: Rankings, styles: Array, rng: np.random.Generator
) -> Populations:
    """Break the ties of some rows at random, in place of copying them to the other groups.

    People tie the items that they find close, which costs less than tying whatever stands at given
    positions. So copied ties can make a group look less united than the one that they came from,
    and ties broken at random do the opposite. The two are mixed so as to even this out.
    """
    levels = untouched.levels
    weights = matched.weights
    broken = check_rankings(np.where(levels, levels + rng.random(levels.shape) / 2, np.nan))
    consensus = weights @ broken.centred()

    def unity(table: Rankings) -> Array:
        totals = np.bincount(styles, weights * (table.centred() @ consensus))
        each = totals / np.bincount(styles, weights)
        return each - each.mean()

    excess = unity(matched.table)
    share = np.linalg.lstsq((excess - unity(broken))[:, None], excess)[0].item()
    is_broken = rng.random((len(levels), 1)) < share
    return matched.holding(np.where(is_broken, broken.levels, matched.table.levels))


def _describe_loss(sample: Populations, matched: Rankings) -> str:
    before, after = (
        np.bincount(sample.by, sample.weights * count_untied_pairs(table))
        for table in (sample.table, matched)
    )
    note = "The groups differ in how much they left out or tied, so only what all of them gave was "
    note += f"compared. That sets aside {1 - after.sum() / max(before.sum(), 1e-300):.0%} of "
    note += "their preferences between two items"
    lost = sample.table.levels.any(axis=0) & ~matched.levels.any(axis=0)
    if not after.any():
        return note + ", and leaves nothing to compare."
    if lost.any():
        note += f", and all on {listing(matched.item_names[lost].tolist())}"
    return note + "."
