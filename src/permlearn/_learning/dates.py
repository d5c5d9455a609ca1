"""Dates and durations as numbers: seconds, and for dates the place in the day, week and year."""

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn.exceptions import InputError

_DAY = 86_400
_CYCLES = (_DAY, 7 * _DAY, 31_556_952)
_LEAST_POWER = 2.5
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


def find_cycles(column: pd.Series, weights: Array, targets: Array | None) -> list[int]:
    """The lengths in seconds of the cycles that the dates span twice and the targets follow."""
    seconds = _seconds(column)
    known = ~np.isnan(seconds)
    times, at = np.unique(seconds[known], return_inverse=True)
    if _is_duration(column) or len(times) < 3:
        return []
    cycles = [
        length for length in _CYCLES if np.ptp(times) >= 2 * length and np.ptp(times % length)
    ]
    if targets is None:
        return cycles
    sums = np.transpose([np.bincount(at, weights[known] * part) for part in targets[known].T])
    means = sums / np.bincount(at, weights[known])[:, None]
    trend = (times - times.mean()) / times.std()
    residuals = means - means.mean(axis=0) - np.outer(trend, trend @ means / len(times))
    # The periodogram of what a trend leaves, which is about 1 for noise.
    waves = np.exp(2j * np.pi * (times[:, None] % cycles) / cycles)
    power = (np.abs(waves.T @ residuals) ** 2).sum(axis=1) / max((residuals**2).sum(), 1e-300)
    return [length for length, value in zip(cycles, power, strict=True) if value > _LEAST_POWER]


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
    wrong = dates.isna().to_numpy() & column.notna().to_numpy()
    if wrong.any():
        raise InputError(
            f"Column {column.name!r} must hold dates, as in training, but holds "
            f"{column.iloc[wrong.argmax()]!r}.",
            "Write them as 2024-12-31.",
        )
    return (dates.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
