"""The overall ranking, and whether its first item is truly ahead."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from permlearn._runtime.arrays import Array, Table
from permlearn.aggregation import ConsensusResult
from permlearn.rankings import Rankings, SparseTable, check_sparse, is_sparse
from permlearn.report._votes import LEVEL, Votes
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


def share_not_ranked(ranks: Table, weights: Array) -> Array:
    """Only sparse rankings remember what they left out once it counts as last."""
    shares = weights / weights.sum()
    if not is_sparse(ranks):
        return shares @ (ranks.levels == 0)
    entries = check_sparse(ranks)
    listed = np.bincount(entries.indices, shares[entries.entry_rows], entries.n_items)
    return (1 - listed).round(9).clip(0)


def check_lead(votes: Votes, order: pd.Index) -> Lead:
    """Sign tests of the first item against each other one, of which the weakest decides.

    They are two-sided, since the item was picked for coming first.
    """
    levels, weights, names = votes.table.levels, votes.weights, votes.table.item_names.tolist()
    own = levels[:, [column := names.index(order[0])]]
    wins, losses = (own > 0) & (levels > own), (levels > 0) & (levels < own)
    won, lost = weights @ wins, weights @ losses
    if votes.weight_kind == "survey":  # Each contest counts for its effective size.
        scale = (won + lost) / (weights**2 @ (wins | losses)).clip(1e-300)
        won, lost = won * scale, lost * scale
    pvalues = 2 * betainc(won.clip(1e-9), lost + 1, 0.5)
    pvalues[column] = -1
    rival = order[np.argmax(order.isin(votes.table.item_names[pvalues > LEVEL]))]
    return Lead(rival, min(float(pvalues.max()), 1), len(names) - 1)
