"""The overall ranking, and whether its first item is truly ahead."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from permlearn.aggregation import ConsensusResult, apply_rule, consensus, tally_votes
from permlearn.rankings import Observations, Rankings, SparseTable
from permlearn.report._profiles import Profile, mark_listed
from permlearn.report._subsets import LEVEL
from permlearn.stats import PositionIntervals, position_intervals

MOST_SEARCHED = 300
_MOST_PAIRS = 5_000_000


class Lead(NamedTuple):
    """How clearly the first item is ahead."""

    rival: Hashable  #: the best item that it does not clearly beat, if there is one
    pvalue: float  #: of its narrowest contest
    n_rivals: int


def are_matches(table: Rankings | SparseTable) -> bool:
    """Whether each row sets at most two of several items against each other."""
    return table.n_items > 2 and table.n_ranked.max() == 2


def rank_items(
    observed: Observations, seconds: float, rng: np.random.Generator
) -> tuple[str, ConsensusResult, PositionIntervals]:
    """The rule of the overall ranking, that ranking, and its intervals."""
    table = observed.table
    method = _choose_rule(table)
    if method == "borda":  # `consensus` would count the pairs too, which cannot be stopped midway.
        votes = table, observed.weights
        tally = tally_votes(*votes, method, pairs=False)
        result = apply_rule(tally, table.item_names, method, seconds / 4, votes)
    else:
        result = consensus(observed, method, time_limit=seconds / 4)
    intervals = position_intervals(observed, method, time_limit=seconds / 4, random_state=rng)
    return method, result, intervals


def _choose_rule(table: Rankings | SparseTable) -> str:
    """Kemeny's rule, unless the items are too many for it to be proved and resampled."""
    if table.n_items <= MOST_SEARCHED:
        return "kemeny"
    # A mean position says little where each short row sets an item against other rivals.
    is_short = isinstance(table, SparseTable) and table.lengths @ table.lengths <= _MOST_PAIRS
    return "hodge" if is_short and table.gapped.any() else "borda"


def tabulate_items(
    result: ConsensusResult, intervals: PositionIntervals, observed: Observations, whole: Profile
) -> pd.DataFrame:
    """``observed`` must still know which items a top-k list left out."""
    table = whole.items.assign(not_ranked_share=0.0)
    table.insert(0, "position", result.ranks)
    table.insert(1, "best", np.minimum(intervals.lower, result.ranks))
    table.insert(2, "worst", np.maximum(intervals.upper, result.ranks))
    if isinstance(observed.table, SparseTable) or observed.table.gapped.any():
        listed = observed.weights @ mark_listed(observed.table) / observed.weights.sum()
        table["not_ranked_share"] = (1 - listed).round(9).clip(0)
    return table.sort_values("position")


def check_lead(observed: Observations, order: pd.Index) -> Lead:
    """Sign tests of the first item against each other one, of which the weakest decides.

    They are two-sided, since the item was picked for coming first.
    """
    levels = observed.table.levels
    weights = observed.weights
    names = observed.table.item_names.tolist()
    own = levels[:, [column := names.index(order[0])]]
    wins = (own > 0) & (levels > own)
    losses = (levels > 0) & (levels < own)
    won = weights @ wins
    lost = weights @ losses
    if not observed.counts_voters:  # Each contest counts for as many voters as would vary as much.
        variances = observed.variances(weights[:, None] * (1.0 * wins - losses))
        unrelated = replace(observed, groups=None).variances(weights[:, None] * (wins | losses))
        scale = (won + lost) / np.maximum(variances, unrelated).clip(1e-300)
        won = won * scale
        lost = lost * scale
    pvalues = 2 * betainc(won.clip(1e-9), lost + 1, 0.5)
    pvalues[column] = -1
    rival = order[np.argmax(order.isin(observed.table.item_names[pvalues > LEVEL]))]
    return Lead(rival, min(float(pvalues.max()), 1), len(names) - 1)
