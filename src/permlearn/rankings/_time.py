"""Rows in time: their order, and whether neighbours in that order are related."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import Message, option
from permlearn._runtime.options import warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.rankings._sampling import group_sums

#: Rows that drift are related within so many periods.
N_PERIODS = 10
# Drift is sought in so many rows, and along so many directions.
_MOST_ROWS, _MOST_DIRECTIONS = 5_000, 32
_N_SHUFFLES = 40
# In standard deviations of the shuffles. Rows that do not drift pass it about once in 50 tries.
_EVIDENCE = 3.0

_DAY = pd.Timedelta(days=1)
# As in 31/12/2024, 12-31-24 or 31. 12. 2024 18:30.
_IN_NUMBERS = r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{2})(?:[ ,T]+([0-9].*))?"
# As in 31 Dec 24, December 31st, 2024 or Dec 2024. Without a year, it is no date.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_IN_WORDS = rf"{_MONTH}.*[0-9]{{4}}|[0-9].*{_MONTH}.*[0-9]{{2}}|{_MONTH}\D*[0-9]+\D+[0-9]{{2}}"
_ORDINAL = r"(?<=[0-9])(?:st|nd|rd|th)\b(?: of)?"


def read_dates(texts: pd.Series, day_first: bool | None = None) -> list[pd.Series]:
    """Each way to read all the texts as dates: none, one, or two if day and month could swap."""
    codes, distinct = pd.factorize(texts)
    known = pd.Series(distinct, dtype=object).str.strip()
    if known.str.fullmatch(_IN_NUMBERS).all() and len(known):
        parts = known.str.extract(_IN_NUMBERS)
        orders = [True, False] if day_first is None else [day_first]
        readings = [_parse(_to_iso(parts, order), "ISO8601") for order in orders]
    elif known.str.match(r"[0-9]{4}([-/.]|[0-9]{4})").all():
        dashed = known.str.replace(r"^([0-9]{4})[/.] ?([0-9]+)[/.] ?", r"\1-\2-", regex=True)
        readings = [_parse(dashed, "ISO8601")]
    elif known.str.contains(_IN_WORDS, case=False).all():
        readings = [_parse(known.str.replace(_ORDINAL, "", regex=True), "mixed")]
    else:
        readings = []
    readings = [dates for dates in readings if dates.notna().all()]
    if len(readings) == 2 and readings[0].equals(readings[1]):
        del readings[1]
    return [dates.reindex(codes).set_axis(texts.index).rename(texts.name) for dates in readings]


def _to_iso(parts: pd.DataFrame, day_first: bool) -> pd.Series:
    """From two numbers, a year and a time of day. A short year is from 1969 to 2068."""
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    year = parts[2].astype(int)
    year = year.where(year >= 100, 1969 + (year - 69) % 100)
    hours = _parse("2000-01-01 " + parts[3].fillna("00:00"), "mixed").dt.strftime("%H:%M:%S")
    return year.astype(str) + "-" + month + "-" + day + " " + hours


def _parse(texts: pd.Series, form: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # Of the names of time zones.
        return pd.to_datetime(texts, format=form, utc=True, errors="coerce").dt.tz_localize(None)


def number_times(time: pd.Series) -> Array:
    """Each row's place among the distinct times. A row without one goes with the row before it."""
    readings = read_dates(time) if pd.api.types.infer_dtype(time) == "string" else [time]
    orders = [pd.factorize(own.ffill().bfill(), sort=True)[0].clip(0) for own in readings]
    if not orders or not np.array_equal(orders[0], orders[-1]):
        raise _doubt(time, len(orders))
    return orders[0]


def read_clock(time: pd.Series) -> tuple[Array, str]:
    """Each time as a number, and whether they were ``"dates"``, counted in days, or ``"numbers"``.

    The hour of a date is dropped. Whole numbers such as 20241231 are dates.
    """
    time = pd.Series(np.asarray(time)) if isinstance(time.dtype, pd.CategoricalDtype) else time
    if (is_missing := time.isna().to_numpy()).all():
        raise InputError("No row has a time.", "Give " + option("time", False) + ".")
    if is_missing.any():
        warn(
            f"{is_missing.sum():,} row(s) have no time, and go with the row before them (first: "
            f"row {is_missing.argmax()}).",
            DataWarning,
        )
        time = time[~is_missing].iloc[(np.cumsum(~is_missing) - 1).clip(0)]
    kind = pd.api.types.infer_dtype(time)
    if kind.startswith("timedelta"):
        return (pd.to_timedelta(time) / _DAY).to_numpy(np.float64), "numbers"
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = time.to_numpy(np.float64, copy=True)
        if np.isinf(numbers).any():
            row = np.isinf(numbers).argmax()
            raise InputError(f"The time is infinite in row {row}.", "Give a date or a number.")
        may_be_dates = ((numbers >= 18000101) & (numbers <= 22001231) & (numbers % 1 == 0)).all()
        readings = read_dates(time.astype(np.int64).astype(str)) if may_be_dates else []
        if not readings:
            return numbers, "numbers"
    elif kind == "period":
        readings = [pd.Series(pd.PeriodIndex(time).to_timestamp())]
    elif kind == "datetime64":  # A day is that of the time's own zone.
        readings = [pd.to_datetime(time).dt.tz_localize(None)]
    else:
        readings = read_dates(time.astype(str))
    if len(readings) != 1:
        raise _doubt(time, len(readings))
    return readings[0].to_numpy().astype("datetime64[D]").astype(np.float64), "dates"


def read_moment(moment: Any, clock: str, name: str) -> float:
    """One time on a clock of this kind. A year or a month stands for its last day."""
    text = str(moment).strip()
    if clock == "numbers":
        number = pd.to_numeric(text, errors="coerce")
        if not np.isfinite(number):
            raise InputError(option(name) + f" is {moment!r}, but the times are numbers.")
        return float(number)
    if re.fullmatch(r"[12][0-9]{3}(-(0?[1-9]|1[0-2]))?", text):
        text = str(pd.Period(text).asfreq("D", "end"))
    readings = read_dates(pd.Series([text], dtype=object))
    if len(readings) != 1:
        fault = "whose day and month could swap" if readings else "which is not a date"
        raise InputError(option(name) + f" is {moment!r}, {fault}.", "Write it as 2024-12-31.")
    return float(read_clock(readings[0])[0][0])


def show_times(times: Array, clock: str) -> Array:
    """Undo `read_clock`."""
    return times.astype("datetime64[D]").astype("datetime64[s]") if clock == "dates" else times


def _doubt(time: pd.Series, n_readings: int) -> InputError:
    fault = "they are not all written in one way"
    advice = Message("Write them as 2024-12-31")
    if n_readings:
        fault = "day and month could swap"
        advice += ", or read the file with " + option("day_first", True)
        advice += " or " + option("day_first", False)
    return InputError(
        f"The dates, such as {time.dropna().iloc[0]!r}, are in doubt, since {fault}.",
        advice + "; or, if the rows are no time series, give " + option("time", False) + ".",
    )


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
