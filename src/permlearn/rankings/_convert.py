"""Converters between ranks and the other ways to write a ranking."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Table
from permlearn._runtime.limits import check_array_size
from permlearn.rankings._frames import wrap_like
from permlearn.rankings._names import check_names, natural_key
from permlearn.rankings._table import Rankings, check_rankings


def from_orders(orders: Iterable[Any], items: Iterable[Hashable] | None = None) -> pd.DataFrame:
    """Turn lists of items, best first, into a frame of ranks.

    Parameters
    ----------
    orders : iterable of sequences, or a frame with one column a position
        A set within an order is a tie. None and NaN are padding. Items left out are unranked.
    items : sequence, optional
        All the items, in column order. By default, those that occur, sorted naturally.

    Returns
    -------
    DataFrame of shape (n_rankings, n_items)
        A column an item, holding its position from 1, or NaN where it is unranked.

    See Also
    --------
    to_orders : The way back.
    unranked_last : Read the lists as top-k lists.

    Examples
    --------
    >>> from_orders([["b", "a", "c"], ["c", {"a", "b"}]])
       a  b  c
    0  2  1  3
    1  2  2  1
    """
    index = orders.index if isinstance(orders, pd.DataFrame) else None
    if hasattr(orders, "columns") and hasattr(orders, "to_numpy"):
        orders = orders.to_numpy()
    rows = [_levels_of(order, row) for row, order in enumerate(orders)]
    if items is None:
        items = sorted({item for levels in rows for item in levels}, key=natural_key)
    names = check_names(items)
    column = {name: number for number, name in enumerate(names)}
    check_array_size((len(rows), len(names)), "A table of ranks", "Convert fewer rows at a time.")
    ranks = np.full((len(rows), len(names)), np.nan)
    for row, levels in enumerate(rows):
        for item, level in levels.items():
            if item not in column:
                raise ValueError(f"Row {row} names {item!r}, which is not in items. Add it there.")
            ranks[row, column[item]] = level
    values = ranks if np.isnan(ranks).any() else ranks.astype(np.int64)
    return pd.DataFrame(values, index=index, columns=pd.Index(names, tupleize_cols=False))


def _levels_of(order: Any, row: int) -> dict[Hashable, int]:
    if isinstance(order, str | bytes | set | frozenset | Mapping) or not np.iterable(order):
        raise ValueError(
            f"Row {row} is {order!r}, not a list of items. Pass a list of orders, each a list, "
            "such as [['b', 'a', 'c']]."
        )
    levels: dict[Hashable, int] = {}
    for level, group in enumerate(_groups_of(order), start=1):
        for item in group:
            if not isinstance(item, Hashable):
                raise ValueError(f"Row {row} holds {item!r} as an item. Write a tie as a set.")
            if item in levels:
                raise ValueError(f"Row {row} lists item {item!r} twice. Keep one of the two.")
            levels[item] = level
    return levels


def _groups_of(order: Iterable[Any]) -> Iterator[list[Any]]:
    for entry in order:
        members = entry if isinstance(entry, set | frozenset) else [entry]
        plain = (item.item() if isinstance(item, np.generic) else item for item in members)
        if group := [item for item in plain if pd.isna(item) is not True]:
            yield group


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
    table = check_rankings(ranks, directed=True, allow_single=True)
    names = table.item_names.tolist() if items is None else list(check_names(items))
    table = table.align(names, len(names))
    orders = []
    for levels, order in zip(table.levels.tolist(), table.spans.order.tolist(), strict=True):
        ties = [[names[i] for i in tie] for at, tie in groupby(order, levels.__getitem__) if at]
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
    table = check_rankings(ranks, directed=True, allow_single=True)
    levels = np.where(table.levels > 0, table.levels, table.n_levels[:, None] + 1)
    return wrap_like(levels.astype(np.int64), ranks)
