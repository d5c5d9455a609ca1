"""The path of each rating through time, with its band."""

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.models._ratings.standing import Standing, find_tail, rescale
from permlearn.models._ratings.timeline import Timeline
from permlearn.rankings import show_times, t_quantile


def trace_history(
    timeline: Timeline, standing: Standing, wanted: Array | None, confidence: float, scale: str
) -> pd.DataFrame:
    """A row for each visit of the wanted items, in their order; by default, of all."""
    visitors, times, strengths = timeline.tracker_.smooth()
    if timeline.drifts:
        ratings, variances = _centre_paths(visitors, times, strengths, timeline.horizon_)
        margins = np.sqrt(timeline.inflation_ * variances.clip(0))
        margins *= t_quantile(timeline.freedom_, find_tail(confidence))
        columns = {"rating": ratings, "lower": ratings - margins, "upper": ratings + margins}
        columns = rescale(columns, scale)
    else:
        board, _ = standing.tabulate(confidence, scale)
        columns = {name: board[name].to_numpy()[visitors] for name in board.columns[:3]}
    places = np.arange(len(standing.names))
    if wanted is not None:
        places = np.full(len(places), -1)
        places[wanted] = np.arange(len(wanted))
    rows = np.flatnonzero(places[visitors] >= 0)
    rows = rows[np.argsort(places[visitors[rows]], kind="stable")]
    keys = {"item": standing.names[visitors], "time": show_times(times, timeline.clock_)}
    return pd.DataFrame({name: values[rows] for name, values in (keys | columns).items()})


def _centre_paths(
    items: Array, times: Array, strengths: Array, horizon: float
) -> tuple[Array, Array]:
    """Each visit's lead over the mean item. One counts until its next visit or the horizon."""
    order = np.lexsort((times, items))
    following = np.full(len(times), np.inf)
    is_same = np.diff(items[order]) == 0
    following[order[:-1][is_same]] = times[order[1:][is_same]]
    periods, starts = np.unique(times, return_inverse=True)
    lapses = np.searchsorted(periods, times + horizon, side="right")
    ends = np.minimum(np.searchsorted(periods, following), lapses)

    # The founders count from the very start, or every path would jump as they came in one by one.
    debuts = order[np.append(True, ~is_same)]
    begins = starts.copy()
    begins[debuts[times[debuts] <= periods[0] + horizon]] = 0

    def add_active(values: Array) -> Array:
        size = len(periods) + 1
        changes = np.bincount(begins, values, size) - np.bincount(ends, values, size)
        return changes.cumsum()[starts]

    means, variances = strengths.T
    n_active = add_active(np.ones(len(times)))
    of_mean = add_active(variances) / n_active**2
    return means - add_active(means) / n_active, variances * (1 - 2 / n_active) + of_mean
