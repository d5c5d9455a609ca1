"""A leaderboard's controls, from the forms that users hold to a value for each entry."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings import Observations, RankingData, SparseTable, extract_values

FIRST_SIDE = "first side"
# A first side that wins or loses this share of the decided games was put there by the result.
_NEARLY_ALWAYS = 0.8
# A winner may score less, as in tennis, but not in more than this share of the matches.
_MOST_CONTRARY = 0.2
_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}


class Controls(NamedTuple):
    """What decides a row besides its items."""

    values: Array  #: a row for each entry, in units of each control's own size
    units: Array
    names: list[Hashable]


def find_controls(
    observed: Observations, given: Any, home: bool | None, data: RankingData | None
) -> tuple[Observations, Controls]:
    """The rows that have weight, merged if they can be, and their controls.

    The first side's advantage comes first, if it may have one.
    """
    table = observed.table
    sides = choose_sides(observed, given, home)
    names: list[Hashable]
    if given is None:
        observed = replace(observed, sides=sides).used().merged()
        values = np.zeros((len(observed.table.indices), 0))
        names = []
    else:
        values, names = _read_any(given, observed, data)
        values = values[np.repeat(observed.weights > 0, table.lengths)]
        observed = replace(observed, sides=sides).used()
    table = observed.table
    if observed.sides is not None:
        values = np.hstack([_by_side(observed.sides[:, None], table), values])
        names = [FIRST_SIDE, *names]
    # Only the differences within a row matter.
    values -= values[np.repeat(table.indptr[:-1], table.lengths)]
    weights = np.repeat(observed.weights, table.lengths)
    units = np.sqrt(2 * (weights / weights.sum()) @ values**2)
    if not units.all():
        raise _wrong(f"holds {names[units.argmin()]!r}, which never favours an item. Drop it.")
    return observed, Controls(values / units, units, names)


def choose_sides(observed: Observations, given: Any, home: bool | None) -> Array | None:
    """For each match, whether its first side may have an advantage; or None if none has."""
    sides = _find_sides(observed, home)
    if given is None and home is None and sides is not None and _are_idle(observed, sides):
        return None
    return sides


def read_entry_controls(
    observed: Observations, given: Any, sides: Array | None, data: RankingData | None
) -> tuple[Array, list[Hashable]]:
    """The controls of every entry in their own units, and their names."""
    table = observed.table
    values: Array = np.zeros((len(table.indices), 0))
    names: list[Hashable] = []
    if given is not None:
        values, names = _read_any(given, observed, data)
    if sides is not None:
        values = np.hstack([_by_side(sides[:, None], table), values])
        names = [FIRST_SIDE, *names]
    return np.nan_to_num(values, posinf=0, neginf=0), names  # Rows without weight may have gaps.


def read_fixture_controls(given: Any, n_rows: int, names: list[Hashable]) -> Array:
    """The first side's advantages in some matches, in the order of ``names``."""
    if given is None:
        return np.zeros((n_rows, len(names)))
    if not names:
        raise _wrong("was given, but the model was fitted without any. Drop it.")
    if isinstance(given, Mapping):
        given = pd.DataFrame(given, index=None if any(map(np.ndim, given.values())) else [0])
    if isinstance(given, pd.DataFrame) and set(names) <= set(given):
        given = given[names]
    elif isinstance(given, pd.DataFrame) and not all(isinstance(name, int) for name in names):
        raise _wrong(f"has the columns {listing(given)}. The model knows {listing(names)}.")
    if np.ndim(given) < 2:
        given = pd.DataFrame(np.reshape(given, (-1, 1) if len(names) == 1 else (1, -1)))
    values = _read_controls(given)[0].astype(np.float64)
    if values.shape not in ((n_rows, len(names)), (1, len(names))):
        raise _wrong(f"has shape {values.shape}. Give it the shape {(n_rows, len(names))}.")
    if (is_missing := ~np.isfinite(values)).any():
        row, column = np.argwhere(is_missing)[0]
        raise _wrong(f"has no finite value of {names[column]!r} in row {row}. Fill it in.")
    return np.broadcast_to(values, (n_rows, len(names)))


def read_margins(given: Any, observed: Observations, data: RankingData | None) -> Array:
    """From the first side's score less the second's to the winner's margin. NaN is unknown."""
    name = option("margins", text="margins")
    table = observed.table
    if table.swapped is None:
        raise InputError(name + " needs matches, which have a first side.", "Drop it.")
    if isinstance(given, str) and data is not None:
        given = _look_up([given], data)[given]
    if np.shape(given) != (len(table),):
        fault = f" has shape {np.shape(given)}. Give one for each of the {len(table):,} matches."
        raise InputError(name + fault)
    margins = extract_values(pd.DataFrame({"margins": given}), "margins")[0][:, 0].astype(float)
    if np.isinf(margins).any():
        fault = f" is infinite in row {np.isinf(margins).argmax()}."
        raise InputError(name + fault, "Use a finite number, or NaN if it is unknown.")
    margins = np.where(table.swapped, -margins, margins)
    is_decided = _are_decided(table)
    is_contrary = is_decided & (margins < 0)
    if is_contrary.sum() > _MOST_CONTRARY * is_decided.sum():
        raise InputError(
            name + f" favours the loser in {is_contrary.sum():,} matches, first in row "
            f"{is_contrary.argmax()}.",
            "Give the first side's score less the second's.",
        )
    return np.where(is_decided, margins, np.nan)


def _find_sides(observed: Observations, home: bool | None) -> Array | None:
    table = observed.table
    if home and table.swapped is None:
        raise InputError(
            option("home", True) + " needs matches, which have a first side.", "Drop it."
        )
    if home is False or table.swapped is None:
        return None
    sides = np.ones(len(table)) if observed.sides is None else observed.sides
    decided = observed.weights * sides * _are_decided(table)
    lost = decided @ table.swapped
    is_set_by_result = max(lost, decided.sum() - lost) >= _NEARLY_ALWAYS * decided.sum()
    return None if is_set_by_result and not home else sides


def _are_decided(matches: SparseTable) -> Array:
    return matches.levels[1::2] > 1


def _are_idle(observed: Observations, sides: Array) -> bool:
    """Whether the first side wins about half, and each item has it about half of the time.

    `League.settle_side` would find the same, but only after a second fit.
    """
    table = observed.table
    sided = observed.weights * sides
    # Each row's winner comes first in the table, so this is 1 if the first side won.
    signed = np.where(table.swapped, -sided, sided)
    as_winner, as_loser = (
        np.bincount(table.indices[at::2], signed, table.n_items) for at in (0, 1)
    )
    is_even = np.abs(as_winner - as_loser).max() < 0.05 * sided.sum()
    is_decided = _are_decided(table)
    return is_even and (signed @ is_decided) ** 2 < 4 * (sided @ is_decided)


def _read_any(
    given: Any, observed: Observations, data: RankingData | None
) -> tuple[Array, list[Hashable]]:
    names = [given] if isinstance(given, str) else given
    are_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if data is None or not are_names:
        return _check_controls(given, observed)
    by_entry = data.entry_features
    if by_entry is None or not set(names) <= set(by_entry):
        return _check_controls(_look_up(names, data), observed)
    table = observed.table
    entries = pd.MultiIndex.from_arrays([table.entry_rows, table.item_names[table.indices]])
    values = _read_controls(by_entry[list(names)].reindex(entries))[0].astype(np.float64)
    return _refuse_missing(values, list(names), observed)


def look_up_controls(names: list[str], column: Callable[[str], pd.Series]) -> dict[str, Array]:
    """Controls that name columns, where ``"a,b"`` is a less b."""
    found = {}
    for name in names:
        parts = pd.concat(map(column, name.split(",", 1)), axis=1)
        values = _read_controls(parts)[0].astype(float)
        found[name] = values[:, 0] - values[:, 1:].sum(axis=1)
    return found


def _look_up(names: list[str], data: RankingData) -> dict[str, Array]:
    """The same among the data's columns, whose own names may hold a comma."""
    found = {}
    for name in names:
        if name in data.features:
            found[name] = _read_controls(data.features[[name]])[0][:, 0].astype(float)
        else:
            found |= look_up_controls([name], data._column)
    return found


def _by_side(advantages: Array, table: SparseTable) -> Array:
    """From the first side's advantages in each match to values for its two entries."""
    assert table.swapped is not None
    halves = np.where(table.swapped[:, None], [-0.5, 0.5], [0.5, -0.5])
    return (advantages[:, None] * halves[:, :, None]).reshape(2 * len(table), -1)


def _read_controls(controls: Any) -> tuple[Array, tuple[Hashable, ...] | None]:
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


def _check_controls(controls: Any, observed: Observations) -> tuple[Array, list[Hashable]]:
    """The controls of each entry, and their names."""
    table = observed.table
    if isinstance(controls, Mapping | pd.Series):
        controls = pd.DataFrame(controls)
    shape = np.shape(controls)
    names = None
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
        by_row, names = _read_controls(controls)
        values = _by_side(by_row.reshape(len(table), -1), table)
    return _refuse_missing(values, list(names or range(values.shape[1])), observed)


def _refuse_missing(
    values: Array, labels: list[Hashable], observed: Observations
) -> tuple[Array, list[Hashable]]:
    table = observed.table
    is_missing = ~np.isfinite(values) & np.repeat(observed.weights > 0, table.lengths)[:, None]
    if is_missing.any():
        entry, column = np.argwhere(is_missing)[0]
        row = table.entry_rows[entry]
        raise _wrong(f"has no finite value of {labels[column]!r} in row {row}. Fill it in.")
    return values, labels


def _wrong(fault: str) -> ValueError:
    return InputError(option("controls", text="controls") + " " + fault)
