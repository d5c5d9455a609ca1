"""The overall ranking, and whether its first item is truly ahead."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from permlearn._runtime.arrays import Array
from permlearn.aggregation import ConsensusResult
from permlearn.rankings import Observations, Rankings, SparseTable
from permlearn.report._subsets import LEVEL
from permlearn.stats import PositionIntervals


class Lead(NamedTuple):
    """How clearly the first item is ahead."""

    rival: Hashable  #: the best item that it does not clearly beat, if there is one
    pvalue: float  #: of its narrowest contest
    n_rivals: int


def are_matches(table: Rankings | SparseTable) -> bool:
    """Whether each row sets at most two of several items against each other."""
    return table.n_items > 2 and table.n_ranked.max() == 2


def tabulate_items(
    result: ConsensusResult, intervals: PositionIntervals, not_ranked: Array
) -> pd.DataFrame:
    columns = {
        "position": result.ranks,
        "best": np.minimum(intervals.lower, result.ranks),
        "worst": np.maximum(intervals.upper, result.ranks),
        "first_choice_share": result.first_choice_shares,
        "mean_position": result.mean_positions,
        "not_ranked_share": not_ranked,
    }
    index = pd.Index(result.item_names.tolist(), name="item", tupleize_cols=False)
    return pd.DataFrame(columns, index).sort_values("position")


def share_not_ranked(observed: Observations) -> Array:
    entries = observed.table
    shares = observed.weights / observed.weights.sum()
    if isinstance(entries, Rankings):
        return shares @ (entries.levels == 0)
    listed = np.bincount(entries.indices, shares[entries.entry_rows], entries.n_items)
    return (1 - listed).round(9).clip(0)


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
