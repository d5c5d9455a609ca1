"""Three weighted correlations that are not kernels.

Each is a sum of weights over the pairs that both rankings order alike. Normalised, it is that sum
less the sum over the other pairs, divided by the total. All take full rankings and cost n² a row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.threads import blocks
from permlearn.metrics._paired import Paired, pair_up, ratio
from permlearn.rankings import check_rankings, finite_array, position_weights


def shieh_tau(x: Table, y: Table, weights: Any = "log", *, normalize: bool = True) -> Any:
    """Shieh's (1998) correlation: a pair weighs ``w(x[i], x[j])``, by its positions in x.

    **It is not symmetric**: x is the reference.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Full rankings without ties, compared row by row. A single ranking is compared with every row
        of the other side.
    weights : {"log", "hyperbolic"} or array of shape (n_items,) or (n_items, n_items)
        The matrix ``w``, or one weight ``u`` a position, with ``w(a, b) = u[a] u[b]``.
    normalize : bool
        Scale to the range from -1 to 1. Otherwise give the sum over the pairs ordered alike.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        The correlation. Two 1-D inputs give one number.

    See Also
    --------
    permlearn.kernels.WeightedKendallKernel : A weighted correlation that is a kernel.

    References
    ----------
    G. S. Shieh, "A weighted Kendall's tau statistic", 1998.

    Examples
    --------
    >>> round(shieh_tau([1, 2, 3, 4], [2, 1, 3, 4]), 2)
    0.47
    """
    pair = _check(x, y, "shieh_tau")
    w = _pair_weights(weights, pair.x.n_items, np.multiply)
    return _correlate(pair, lambda a, b: w[a[:, :, None], a[:, None, :]], normalize)


def kumar_vassilvitskii_tau(
    x: Table, y: Table, costs: Any = None, weights: Any = None, *, normalize: bool = True
) -> Any:
    """Kumar and Vassilvitskii's (2010) correlation: Shieh's weight times ``q(i) q(j)``.

    ``q(i) = (p[x[i]] - p[y[i]]) / (x[i] - y[i])`` is the mean cost of a step on item i's way, or 1
    if it did not move. **It is not positive semi-definite**, nor symmetric unless the weights are
    constant.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Full rankings without ties, compared row by row. A single ranking is compared with every row
        of the other side.
    costs : array of shape (n_items,), optional
        The position costs ``p``. By default the step from position a to a + 1 costs ``1/log2(1 +
        a)``.
    weights : str or array, optional
        As in `shieh_tau`; 1 by default.
    normalize : bool
        Scale to the range from -1 to 1. Otherwise give the sum over the pairs ordered alike.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        The correlation. Two 1-D inputs give one number.

    See Also
    --------
    permlearn.kernels.WeightedKendallKernel : A weighted correlation that is a kernel.

    References
    ----------
    R. Kumar and S. Vassilvitskii, "Generalized distances between rankings", 2010.

    Examples
    --------
    >>> round(kumar_vassilvitskii_tau([1, 2, 3, 4], [2, 1, 3, 4]), 2)
    0.67
    """
    pair = _check(x, y, "kumar_vassilvitskii_tau")
    n_items = pair.x.n_items
    w = _pair_weights(np.ones(n_items) if weights is None else weights, n_items, np.multiply)
    if costs is None:
        costs = np.r_[0, np.cumsum(position_weights("log", n_items - 1))]
    p = finite_array(costs, (n_items,), "costs")

    def pair_weights(a: Array, b: Array) -> Array:
        q = np.nan_to_num(ratio(p[a] - p[b], a - b), nan=1.0)
        return w[a[:, :, None], a[:, None, :]] * q[:, :, None] * q[:, None, :]

    return _correlate(pair, pair_weights, normalize)


def vigna_tau(x: Table, y: Table, weights: Any = "hyperbolic", *, normalize: bool = True) -> Any:
    """Vigna's (2015) correlation: a pair weighs ``w(i, j)``, by the columns of its items.

    **It changes when the items are renamed**, so put the important ones first.

    Parameters
    ----------
    x, y : array or frame of shape (n_rankings, n_items) or (n_items,)
        Full rankings without ties, compared row by row. A single ranking is compared with every row
        of the other side.
    weights : {"log", "hyperbolic"} or array of shape (n_items,) or (n_items, n_items)
        The matrix ``w``, or one weight ``u`` a column, with ``w(i, j) = u[i] + u[j]``.
    normalize : bool
        Scale to the range from -1 to 1. Otherwise give the sum over the pairs ordered alike.

    Returns
    -------
    float or ndarray of shape (n_rankings,)
        The correlation. Two 1-D inputs give one number.

    See Also
    --------
    permlearn.kernels.WeightedKendallKernel : A weighted correlation that is a kernel.

    References
    ----------
    S. Vigna, "A weighted correlation index for rankings with ties", 2015.

    Examples
    --------
    >>> round(vigna_tau([1, 2, 3, 4], [2, 1, 3, 4]), 2)
    0.57
    """
    pair = _check(x, y, "vigna_tau")
    w = _pair_weights(weights, pair.x.n_items, np.add)
    return _correlate(pair, lambda a, b: w, normalize)


def _check(x: Table, y: Table, who: str) -> Paired:
    pair = pair_up(x, y, directed=True)
    way_out = "WeightedKendallKernel takes ties and any number of items."
    check_item_count(pair.x.n_items, MAX_PAIRWISE_ITEMS, who, way_out)
    pair = pair._replace(x=check_rankings(pair.x), y=check_rankings(pair.y))
    for side in map(check_rankings, pair[:2]):
        side.refuse_gaps(who)
        side.refuse_ties(who, way_out)
    return pair


def _pair_weights(weights: Any, n_items: int, combine: np.ufunc) -> Array:
    if np.ndim(weights) == 2:
        return finite_array(weights, (n_items, n_items), "weights")
    u = position_weights(weights, n_items, "weights")
    return combine.outer(u, u)


def _correlate(pair: Paired, pair_weights: Callable[[Array, Array], Array], normalize: bool) -> Any:
    x, y = np.broadcast_arrays(pair.x.levels - 1, pair.y.levels - 1)
    agreed, total = np.empty(len(x)), np.empty(len(x))
    for rows in blocks(len(x), 2**20 / pair.x.n_items**2):
        a, b = x[rows], y[rows]
        weights = pair_weights(a, b) * (a[:, :, None] < a[:, None, :])
        total[rows] = weights.sum(axis=(1, 2))
        agreed[rows] = weights.sum(axis=(1, 2), where=b[:, :, None] < b[:, None, :])
    return pair.result(ratio(2 * agreed - total, total) if normalize else agreed)
