"""Distances and correlations, one value a row."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_number
from permlearn.metrics._paired import pair_up, ratio
from permlearn.rankings import Rankings


def kendall_tau(x: Table, y: Table) -> Any:
    """Kendall's tau-b: ``(nc - nd) / sqrt(pairs untied in x · pairs untied in y)``.

    NaN where either side has no untied pair among the items that both rank. Costs n log n a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        1 for the same order, and -1 for its reverse. Two 1-D inputs give one number.

    See Also
    --------
    kendall_tau_score : The mean over rows.
    tau_x : Rewards a tie that both sides share.

    References
    ----------
    W. R. Knight, "A computer method for calculating Kendall's tau with ungrouped data", 1966.

    Examples
    --------
    >>> kendall_tau([1, 1, 2, 3], [1, 2, 2, 3])
    0.8
    """
    pair = pair_up(x, y)
    concordant, discordant, tied_x, tied_y, _ = pair.classify().astype(np.float64)
    strict = concordant + discordant
    scale = np.sqrt((strict + tied_x) * (strict + tied_y))
    return pair.result(ratio(concordant - discordant, scale))


def kendall_distance(x: Table, y: Table, *, tie_penalty: float = 0) -> Any:
    """The number of pairs in opposite order, plus ``tie_penalty`` for each that one side ties.

    The default is the cost that a Kemeny consensus minimises; 0.5 makes it a metric on rankings
    with ties. Costs n log n a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.
    tie_penalty : float
        From 0 to 1: what a pair costs if one side ties it and the other does not.

    Returns
    -------
    int or ndarray of shape (n_rankings,)
        The distance; a float if there is a penalty. Two 1-D inputs give one number.

    See Also
    --------
    kendall_tau : The same count as a correlation.

    Examples
    --------
    >>> kendall_distance([[2, 5, 1, 4, 3], [5, 2, 3, 1, 4]], [1, 4, 3, 5, 2])
    array([ 3, 10])
    """
    penalty = check_number("tie_penalty", tie_penalty, 0, 1)
    pair = pair_up(x, y)
    _, discordant, tied_x, tied_y, _ = pair.classify()
    return pair.result(discordant + penalty * (tied_x + tied_y) if penalty else discordant)


def tau_x(x: Table, y: Table) -> Any:
    """Emond and Mason's correlation, in which a tie on both sides is an agreement.

    It is ``Σ a[i,j] a'[i,j] / (n (n - 1))``, with ``a[i,j]`` +1 if i is ahead of or tied with j and
    -1 otherwise. NaN where fewer than two items are ranked by both. Costs n log n a row.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        From -1 to 1. Two 1-D inputs give one number.

    See Also
    --------
    tau_x_score : The mean over rows.

    References
    ----------
    E. J. Emond and D. W. Mason, "A new rank correlation coefficient with application to the
    consensus ranking problem", 2002.

    Examples
    --------
    >>> round(tau_x([1, 2, 3], [1, 1, 2]), 4)
    0.6667
    """
    pair = pair_up(x, y)
    counts = pair.classify()
    concordant, discordant, _, _, tied_both = counts
    return pair.result(ratio(concordant + tied_both - discordant, counts.sum(axis=0)))


def hamming_distance(x: Table, y: Table) -> Any:
    """The number of items whose position differs. Costs n a row.

    A tied item is in place only if its tie covers the same positions on both sides.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Ranks, compared row by row. A single ranking is compared with every row of the other side.

    Returns
    -------
    int or ndarray of shape (n_rankings,)
        The count, among the items that both sides rank. Two 1-D inputs give one number.

    Examples
    --------
    >>> hamming_distance([1, 2, 3, 4], [2, 1, 3, 4])
    2
    """
    pair = pair_up(x, y)
    return pair.result(pair.on_common(_count_misplaced, 0))


def _count_misplaced(x: Rankings, y: Rankings) -> Array:
    return ((x.spans.start != y.spans.start) | (x.spans.size != y.spans.size)).sum(axis=1)
