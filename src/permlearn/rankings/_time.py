"""Rows in time: their order, and whether neighbours in that order are related."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.rankings._sampling import group_sums

#: Rows that drift are related within so many periods.
N_PERIODS = 10
# Drift is sought in so many rows, and along so many directions.
_MOST_ROWS, _MOST_DIRECTIONS = 5_000, 32
_N_SHUFFLES = 40
# In standard deviations of the shuffles. Rows that do not drift pass it about once in 50 tries.
_EVIDENCE = 3.0


def read_dates(texts: pd.Series) -> list[pd.Series]:
    """Each way to read all the texts as dates: none, one, or two if day and month could swap."""
    known = texts.dropna()
    forms = ["ISO8601"]
    if len(known) and not re.match(r"[0-9]{4}(-|[0-9]{4})", first := known.iloc[0]):
        with warnings.catch_warnings():  # It warns where only the other order fits.
            warnings.simplefilter("ignore")
            orders = [False] if first[:4].isdigit() else [False, True]
            guesses = {guess_datetime_format(first, dayfirst=order) for order in orders}
        forms = sorted(filter(None, guesses))
    readings = (pd.to_datetime(texts, format=form, utc=True, errors="coerce") for form in forms)
    return [dates.dt.tz_localize(None) for dates in readings if dates.count() == len(known)]


def number_times(time: pd.Series) -> Array:
    """Each row's place among the distinct times. A row without one goes with the row before it."""
    readings = read_dates(time) if pd.api.types.infer_dtype(time) == "string" else [time]
    orders = [pd.factorize(own.ffill().bfill(), sort=True)[0].clip(0) for own in readings]
    if not orders or not np.array_equal(orders[0], orders[-1]):
        fault = "day and month could swap" if orders else "they are not all written in one way"
        raise InputError(
            f"The order of the dates, such as {time.dropna().iloc[0]!r}, is in doubt, since "
            f"{fault}.",
            "Write them as 2024-12-31; or, if the rows are no time series, give "
            + option("time", False)
            + ".",
        )
    return orders[0]


def number_periods(times: Array, n_periods: int) -> Array:
    """Cut the rows into consecutive periods of about equal size. Equal times stay together."""
    sizes = np.bincount(times)
    middles = sizes.cumsum() - sizes / 2
    periods = (middles * n_periods // len(times)).astype(np.int64)
    return np.unique(periods[times], return_inverse=True)[1]


def has_drift(points: Any, times: Array, groups: Array | None) -> bool:
    """Whether the rows of one period are more alike than shuffled rows, at any of three scales.

    ``points`` has a row for each ranking. Consecutive rows of one group are alike for another
    reason, so only the first of them counts.
    """
    rng = np.random.default_rng(0)
    rows = np.argsort(times, kind="stable")
    for column in () if groups is None else groups.T:
        rows = rows[np.diff(column[rows], prepend=-1) != 0]
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    if len(rows) < 2 * N_PERIODS:
        return False
    width = points.shape[1]
    is_narrow = width <= _MOST_DIRECTIONS
    directions = np.eye(width) if is_narrow else rng.normal(size=(width, _MOST_DIRECTIONS))
    values = points[rows] @ directions
    values -= values.mean(axis=0)
    for n_periods in (N_PERIODS, int(np.sqrt(2 * len(rows))), len(rows) // 2):
        sums = group_sums(number_periods(times[rows], n_periods))
        found = np.sum((sums @ values) ** 2)
        chance = [np.sum((sums @ rng.permutation(values)) ** 2) for _ in range(_N_SHUFFLES)]
        if found > np.mean(chance) + _EVIDENCE * np.std(chance) + 1e-9:
            return True
    return False
