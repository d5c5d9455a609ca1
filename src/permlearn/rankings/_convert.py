"""Converters between ranks and the other ways to write a ranking."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Table
from permlearn.rankings._frames import wrap_like
from permlearn.rankings._names import check_names, match_names
from permlearn.rankings._sparse import SparseRankings, check_sparse, is_sparse
from permlearn.rankings._table import Rankings, check_rankings


def from_orders(
    orders: Iterable[Any], items: Iterable[Hashable] | None = None, unranked: str = "unknown"
) -> pd.DataFrame:
    """Turn lists of items, best first, into a frame of ranks.

    Parameters
    ----------
    orders : iterable of sequences, or a frame with one column a position
        A set within an order is a tie. None and NaN are padding.
    items : sequence, optional
        All the items, in column order. By default, those that occur, sorted naturally.
    unranked : {"unknown", "last"}
        Whether nothing is known of the items that a list leaves out, or they tie last.

    Returns
    -------
    DataFrame of shape (n_rankings, n_items)
        A column an item, holding its position from 1, or NaN where it is unranked.

    See Also
    --------
    to_orders : The way back.
    unranked_last : Read the lists as top-k lists.
    SparseRankings.from_orders : For short lists of many items.

    Examples
    --------
    >>> from_orders([["b", "a", "c"], ["c", {"a", "b"}]])
       a  b  c
    0  2  1  3
    1  2  2  1
    """
    ranks = SparseRankings.from_orders(orders, items, unranked).to_frame()
    return ranks.set_axis(orders.index) if isinstance(orders, pd.DataFrame) else ranks


def to_orders(ranks: Table, items: Iterable[Hashable] | None = None) -> list[Any]:
    """List each ranking's items, best first, with a set for a tie and unranked items left out.

    Parameters
    ----------
    ranks : array or frame of shape (n_rankings, n_items) or (n_items,)
        A column an item, holding its position.
    items : sequence, optional
        The names of the columns. By default they are the frame's own, or else the numbers from 0.

    Returns
    -------
    list
        A list of items for each row, or a single list for a 1-D input.

    See Also
    --------
    from_orders : The way back.

    Examples
    --------
    >>> to_orders([[2, 3, 1], [None, 2, 1]], items=["a", "b", "c"])
    [['c', 'a', 'b'], ['c', 'b']]
    """
    table = check_sparse(ranks, directed=True, allow_single=True)
    names = table.item_names.tolist() if items is None else list(check_names(items))
    if not is_sparse(ranks) and table.names is not None:
        match_names(table.names, names)
    table = table.align(names, len(names))
    orders = []
    listed = [names[item] for item in table.indices.tolist()]
    levels = table.levels.tolist()
    for (start, stop), tied_last in zip(pairwise(table.indptr), table.tied_last, strict=True):
        places = groupby(range(start, stop), levels.__getitem__)
        ties = [[listed[entry] for entry in tie] for _, tie in places]
        if tied_last and stop - start < len(names):
            ties.append([*set(names).difference(listed[start:stop])])
        orders.append([tie[0] if len(tie) == 1 else set(tie) for tie in ties])
    return orders[0] if np.ndim(ranks) == 1 else orders


def from_scores(scores: Table, *, higher_is_better: bool = True) -> Table:
    """Turn scores into ranks, row by row. Equal scores tie, and NaN stays unranked.

    Parameters
    ----------
    scores : array or frame of shape (n_rankings, n_items) or (n_items,)
        A column an item, holding its score.
    higher_is_better : bool
        False for costs, such as run times.

    Returns
    -------
    array or frame
        Ranks from 1, in the same kind of container.

    See Also
    --------
    permlearn.embeddings.RankTransformer : The same as a step of a pipeline.

    Examples
    --------
    >>> from_scores([[42, 48, 47], [5, 5, 1]])
    array([[3, 1, 2],
           [1, 1, 2]])
    """
    table = check_rankings(scores, allow_single=True, what="scores")
    return wrap_like((reverse(table) if higher_is_better else table).to_ranks(), scores)


def reverse(table: Rankings) -> Rankings:
    """The same rankings, worst first."""
    levels = np.where(table.levels > 0, table.n_levels[:, None] + 1 - table.levels, 0)
    return Rankings(levels, table.n_levels, table.n_ranked, table.names)


def unranked_last(ranks: Table) -> Table:
    """Read each row as a top-k list: its unranked items become a tie for last place.

    A row that ranks nothing, such as a blank ballot, stays as it is.

    Parameters
    ----------
    ranks : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, with NaN for the items that a list leaves out.

    Returns
    -------
    array or frame
        Ranks without gaps, in the same kind of container.

    Examples
    --------
    >>> unranked_last([[None, 1, None, 2]])
    array([[3, 1, 3, 2]])
    """
    if is_sparse(ranks):
        entries = check_sparse(ranks)
        return SparseRankings(replace(entries, tied_last=entries.n_ranked > 0))
    table = check_rankings(ranks, directed=True, allow_single=True)
    levels = np.where(table.levels > 0, table.levels, table.n_levels[:, None] + 1)
    levels[table.n_ranked == 0] = 0
    return wrap_like(Rankings.from_levels(levels).to_ranks(), ranks)
