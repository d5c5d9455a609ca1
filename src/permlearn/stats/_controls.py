"""A leaderboard's controls, from the forms that users hold to a value for each entry."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn.rankings import SparseTable, extract_values

_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}


def read_controls(controls: Any) -> tuple[Array, tuple[Hashable, ...] | None]:
    """Controls as numbers, and their names. A file's words for true and false are 1 and 0."""
    if isinstance(controls, pd.DataFrame):
        controls = controls.apply(_as_numbers)
    return extract_values(controls, "controls")


def _as_numbers(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "O":
        return cells
    truth = cells.astype(str).str.casefold().map(_TRUTH)
    numbers = truth.fillna(pd.to_numeric(cells.astype(object), errors="coerce").astype(float))
    if (stray := (numbers.isna() & cells.notna()).to_numpy()).any():
        row = int(stray.argmax())
        raise _wrong(
            f"takes numbers, or true and false, but {cells.name!r} holds {cells.iloc[row]!r} in "
            f"row {row}. Give the first side's advantage, such as 1, 0 or -1."
        )
    return numbers


def check_controls(controls: Any, table: SparseTable) -> tuple[Array, Array, list[Hashable]]:
    """The controls of each entry in units of their own size, those units, and their names."""
    if isinstance(controls, Mapping | pd.Series):
        controls = pd.DataFrame(controls)
    shape, names = np.shape(controls), None
    if not shape or shape[0] != len(table) or len(shape) > 3 or 0 in shape:
        raise _wrong(f"has shape {shape}. Give it a row for each of the {len(table):,} rankings.")
    if len(shape) == 3:
        if shape[1] != table.n_items:
            raise _wrong(f"has values for {shape[1]:,} items, but there are {table.n_items:,}.")
        values = np.asarray(controls)[table.entry_rows, table.indices]
        values = extract_values(values, "controls")[0].astype(np.float64)
    elif table.swapped is None:
        raise _wrong(
            "with one value a row favours the first side of a pair, and these rankings have no "
            "sides. Read them as pairs, or give an array of shape (rankings, items, controls)."
        )
    else:
        by_row, names = read_controls(controls)
        sides = np.where(table.swapped[:, None], [-0.5, 0.5], [0.5, -0.5])
        values = (by_row.reshape(len(table), 1, -1) * sides[..., None]).reshape(2 * len(table), -1)
    labels = list(names or range(values.shape[1]))
    if not np.isfinite(values).all():
        entry, column = np.argwhere(~np.isfinite(values))[0]
        row = table.entry_rows[entry]
        raise _wrong(f"has no finite value of {labels[column]!r} in row {row}. Fill it in.")
    # Only the differences within a row matter.
    values -= values[np.repeat(table.indptr[:-1], table.lengths)]
    units = np.sqrt(2 * np.mean(values**2, axis=0))
    if not units.all():
        raise _wrong(f"holds {labels[units.argmin()]!r}, which never favours an item. Drop it.")
    return values / units, units, labels


def _wrong(fault: str) -> ValueError:
    return ValueError(option("controls", text="controls") + " " + fault)
