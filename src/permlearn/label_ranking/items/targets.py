"""What a long table's target means: a choice, a grade or a position."""

import re
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.label_ranking.items.lines import Lines
from permlearn.rankings import extract_values

_NAMES_POSITIONS = re.compile(r"(?<![a-z])(rank|ranking|position|place)s?(?![a-z])")


def read_targets(y: Any, lines: Lines, higher_is_better: bool, unranked: str | None) -> Array:
    """A number for each line, of which the least is the best. NaN takes no part."""
    if not isinstance(higher_is_better, bool | np.bool_):
        name = option("higher_is_better", text="higher_is_better")
        raise InputError(name + f" must be True or False, not {higher_is_better!r}.")
    column = np.asarray(y).reshape(len(y), -1) if np.ndim(y) else np.zeros((0, 0))
    if column.shape != (len(lines), 1):
        raise InputError(
            f"y has shape {np.shape(y)}, and the table has {len(lines):,} lines.",
            "Give each line a choice, a grade or a position.",
        )
    values = extract_values(pd.DataFrame(column, columns=["y"]), "targets")[0][:, 0].astype(float)
    if np.isinf(values).any():
        line = int(np.isinf(values).argmax())
        raise InputError(
            f"y is {values[line]} in row {line}, under {lines.name_set(line)}.",
            "Use a finite number, or NaN for no value.",
        )
    _check_direction(values, str(getattr(y, "name", "")), lines, bool(higher_is_better))

    # A blank beside positions or ticks is behind them all; beside grades it was not judged.
    is_blank = np.isnan(values)
    if unranked is None:
        are_grades = higher_is_better and len(np.unique(values[~is_blank])) > 1
        unranked = "unknown" if are_grades else "last"
    values = -values if higher_is_better else values
    if check_choice("unranked", unranked, ("unknown", "last")) == "last":
        values[is_blank] = np.finfo(float).max
    return values


def _check_direction(values: Array, name: str, lines: Lines, higher_is_better: bool) -> None:
    """Catch positions that would be learned backwards, in whole or in part."""
    is_listed = values > 0
    counts = np.bincount(lines.sets, is_listed)
    totals = np.bincount(lines.sets, np.where(is_listed, values, 0))
    are_positions = counts.max() > 1 and (totals == counts * (counts + 1) / 2).all()
    if not are_positions:
        return
    n_zeros = np.bincount(lines.sets, values == 0)
    if not higher_is_better and n_zeros.max() > 1:
        line = lines.first_lines[n_zeros.argmax()]
        raise InputError(
            f"y holds positions from 1, and several lines of {lines.name_set(line)} have 0, "
            "which would put them first.",
            "If 0 means unranked, replace it with NaN.",
        )
    if higher_is_better and _NAMES_POSITIONS.search(name.lower()):
        warn(
            f"{name!r} looks like positions, but a higher value is taken to be better.",
            DataWarning,
            "If 1 is the best, give " + option("higher_is_better", False) + ".",
        )
