"""Matches that are yet to be played, as a user gives them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.models._ratings.controls import FIRST_SIDE, read_fixture_controls
from permlearn.models._ratings.names import as_list, number_names
from permlearn.models._ratings.timeline import Timeline
from permlearn.rankings import name_array, read_clock


def read_sides(first: Any, second: Any, known: Array) -> tuple[Array, int]:
    """The numbers of each match's two items, and how many items there are with the newcomers."""
    first = as_list(first)
    second = as_list(second)
    if len(first) != len(second):
        fault = f"first has {len(first):,} names, and second {len(second):,}."
        raise InputError(fault, "Give each one name a match.")
    given = name_array([*first, *second], 2 * len(first))
    if (is_blank := pd.isna(given)).any():
        row = is_blank.argmax() % len(first)
        raise InputError(f"Row {row} lacks a side.", "Fill it in or drop it.")
    numbers, names = number_names(known, given)
    items = numbers.reshape(2, -1).T
    if (is_same := items[:, 0] == items[:, 1]).any():
        row = is_same.argmax()
        raise InputError(f"Row {row} has {first[row]!r} on both sides.", "Remove that row.")
    if unknown := names[len(known) :].tolist():
        warn(f"No result names {listing(unknown)}: forecast as a newcomer.", DataWarning)
    return items, len(names)


def read_advantages(controls: Any, neutral: Any, n_rows: int, names: list[Hashable]) -> Array:
    """A column for each of the model's controls."""
    own = [name for name in names if name != FIRST_SIDE]
    advantages = read_fixture_controls(controls, n_rows, own)
    if len(own) == len(names):
        return advantages
    at_home = 1 - read_fixture_controls(neutral, n_rows, ["neutral"])
    return np.hstack([at_home, advantages])


def read_times(time: Any, n_rows: int, timeline: Timeline) -> Array:
    """NaN stands for now."""
    if time is None or timeline.clock_ == "none" or not n_rows:
        return np.full(n_rows, np.nan)
    times, clock = read_clock(pd.Series(time if pd.api.types.is_list_like(time) else [time]))
    timeline.check_clock(clock)
    if len(times) not in (1, n_rows):
        fault = f"time has {len(times):,} values for {n_rows:,} rows."
        raise InputError(fault, "Give one each, or one for all.")
    return np.broadcast_to(times, n_rows)
