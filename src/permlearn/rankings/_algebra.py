"""Full rankings as permutations of 1..n."""

from collections.abc import Sized

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn.exceptions import InputError
from permlearn.rankings._table import Rankings, check_rankings


def inverse(ranks: Table) -> Array:
    """σ⁻¹ for each row: entry a is the column, counted from 1, of the item at position a.

    Parameters
    ----------
    ranks : array or frame of shape (n_rankings, n_items) or (n_items,)
        Full rankings without ties.

    Returns
    -------
    ndarray of int
        The inverse permutations, in the shape of the input.

    See Also
    --------
    to_orders : The items by name, with ties and gaps.

    Examples
    --------
    >>> inverse([2, 3, 1])
    array([3, 1, 2])
    """
    result = _check_full(ranks, "inverse").spans.order.astype(np.int64) + 1
    return result[0] if np.ndim(ranks) == 1 else result


def compose(outer: Table, inner: Table) -> Array:
    """``outer(inner(i))``, row by row. A single ranking is paired with every row of the other.

    Columns are matched by position, because the columns of ``outer`` stand for positions.

    Parameters
    ----------
    outer, inner : array or frame of shape (n_rankings, n_items) or (n_items,)
        Full rankings without ties; ``inner`` is applied first.

    Returns
    -------
    ndarray of int
        A row for each pair of rows, or one ranking for two 1-D inputs.

    See Also
    --------
    inverse : The permutation that undoes a ranking.

    Examples
    --------
    >>> compose([2, 3, 1], inverse([2, 3, 1]))
    array([1, 2, 3])
    """
    first = _check_full(outer, "compose")
    second = _check_full(inner, "compose").align(None, first.n_items)
    check_paired(first, second)
    result = np.take_along_axis(first.to_ranks(), second.levels - 1, axis=1)
    return result[0] if np.ndim(outer) == np.ndim(inner) == 1 else result


def check_paired(first: Sized, second: Sized) -> int:
    """The number of pairs that two tables make row by row; a single row pairs with every row."""
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(
            f"Cannot pair {len(first)} rankings with {len(second)}.",
            "Give both sides as many rows, or one side a single ranking.",
        )
    return max(len(first), len(second))


def order_to_ranks(order: Array) -> Array:
    """Ranks from 1 for column numbers listed best first, along the last axis."""
    ranks = np.empty(order.shape, np.int64)
    np.put_along_axis(ranks, order, np.arange(1, order.shape[-1] + 1), axis=-1)
    return ranks


def _check_full(ranks: Table, who: str) -> Rankings:
    table = check_rankings(ranks, allow_single=True)
    table.refuse_gaps(who)
    table.refuse_ties(who, "Break the ties first.")
    return table
