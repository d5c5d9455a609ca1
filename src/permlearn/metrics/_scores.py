"""Means over rows."""

from typing import Any

from permlearn._runtime.arrays import Table
from permlearn.metrics._paired import mean_where_defined
from permlearn.metrics._rowwise import kendall_tau, tau_x
from permlearn.rankings import with_weights


def kendall_tau_score(y_true: Table, y_pred: Table, *, sample_weight: Any = None) -> float:
    """The mean of `kendall_tau`, skipping the rows where it is undefined.

    Parameters
    ----------
    y_true, y_pred : array or frame of shape (n_rankings, n_items)
        The true and the predicted ranks. Frames are aligned by item name.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row in the mean.

    Returns
    -------
    float
        From -1 to 1; NaN, with a warning, if no row can be scored.

    See Also
    --------
    kendall_tau : The value of each row.
    tau_x_score : For predictions that may hold ties.

    Examples
    --------
    >>> kendall_tau_score([[1, 2, 3], [2, None, 1], [1, None, None]], [1, 2, 3])
    0.0
    """
    y_true, sample_weight = with_weights(y_true, sample_weight)
    return mean_where_defined(kendall_tau(y_true, y_pred), sample_weight)


def tau_x_score(y_true: Table, y_pred: Table, *, sample_weight: Any = None) -> float:
    """The mean of `tau_x`, skipping the rows where it is undefined.

    Parameters
    ----------
    y_true, y_pred : array or frame of shape (n_rankings, n_items)
        The true and the predicted ranks. Frames are aligned by item name.
    sample_weight : array of shape (n_rankings,), optional
        The weight of each row in the mean.

    Returns
    -------
    float
        From -1 to 1; NaN, with a warning, if no row can be scored.

    See Also
    --------
    tau_x : The value of each row.

    Examples
    --------
    >>> tau_x_score([[1, 1], [1, 2]], [[1, 1], [1, 1]])
    0.5
    """
    y_true, sample_weight = with_weights(y_true, sample_weight)
    return mean_where_defined(tau_x(y_true, y_pred), sample_weight)
