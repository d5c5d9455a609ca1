"""Dates and durations as numbers: seconds, and for dates the place in the day, week and year."""

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array

_DAY = 86_400
_CYCLES = (_DAY, 7 * _DAY, 31_556_952)
_KINDS = ("date", "datetime", "datetime64", "period", "timedelta", "timedelta64")
_ISO_8601 = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?"


def is_time(column: pd.Series) -> bool:
    """Whether a column holds dates or durations. Text counts if it is all dates in ISO 8601."""
    kind = pd.api.types.infer_dtype(column)
    if kind != "string":
        return kind in _KINDS
    text = column.dropna().drop_duplicates()
    return (
        len(text) > 0
        and text.str.fullmatch(_ISO_8601).all()
        and _parse(text, "coerce").notna().all()
    )


def find_cycles(column: pd.Series) -> list[int]:
    """The lengths in seconds of the cycles that the dates span twice, at more than one phase."""
    seconds = _seconds(column)
    seconds = seconds[~np.isnan(seconds)]
    if _is_duration(column) or not len(seconds):
        return []
    return [
        length for length in _CYCLES if np.ptp(seconds) >= 2 * length and np.ptp(seconds % length)
    ]


def encode_times(column: pd.Series, cycles: list[int]) -> Array:
    """A column of seconds, then a sine and a cosine for each cycle."""
    seconds = _seconds(column)[:, None]
    angles = 2 * np.pi * (seconds % cycles) / cycles
    return np.hstack([seconds, np.sin(angles).round(12), np.cos(angles).round(12)])


def _is_duration(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column).startswith("timedelta")


def _parse(column: pd.Series, errors: str = "raise") -> pd.Series:
    if pd.api.types.infer_dtype(column) == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp())
    return pd.to_datetime(column, errors=errors, utc=True, format="ISO8601")


def _seconds(column: pd.Series) -> Array:
    if _is_duration(column):
        return pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    dates = _parse(column, "coerce")
    if (wrong := dates.isna().to_numpy() & column.notna().to_numpy()).any():
        raise ValueError(
            f"Column {column.name!r} must hold dates, as in training, but holds "
            f"{column.iloc[wrong.argmax()]!r}. Write them as 2024-12-31."
        )
    return (dates.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
