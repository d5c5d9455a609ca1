"""From matches, long tables, lists and tags, as users hold them, to a sparse table."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import MAX_ITEMS, check_item_count
from permlearn.exceptions import InputError
from permlearn.rankings._frames import extract_values, to_pandas
from permlearn.rankings._names import by_name, check_names, name_array
from permlearn.rankings._sparse_table import SparseTable
from permlearn.rankings._weights import group_rows, number_keys

# From this many cells on, a sample of so many shows whether the same objects recur.
_MANY_CELLS = 20_000
_SAMPLE = 1024


def pairs_table(first: Any, second: Any, outcome: Any, items: Any) -> SparseTable:
    given = {} if outcome is None else {"outcome": outcome}
    _check_lengths(first=first, second=second, **given)
    (a, b), names = _number_items({"first": first, "second": second}, items)
    if (same := a == b).any():
        row = int(same.argmax())
        raise InputError(f"Row {row} has {names[a[row]]!r} on both sides.", "Remove that row.")
    levels = np.tile(np.array([1, 2], np.int32), len(a))
    swap = np.zeros(len(a), bool)
    if outcome is not None:
        points = _read_outcomes(outcome)
        is_draw = points == 0.5
        levels[1::2] -= is_draw
        swap = (points == 0) | (is_draw & (a > b))
        a, b = np.where(swap, b, a), np.where(swap, a, b)
    indices = np.column_stack([a, b]).ravel()
    indptr = np.arange(0, len(indices) + 1, 2)
    return SparseTable(indptr, indices, levels, np.zeros(len(a), bool), names, swap)


def _read_outcomes(outcome: Any) -> Array:
    points = np.asarray(pd.to_numeric(_column(outcome), errors="coerce"), np.float64)
    if (odd := (points != 0) & (points != 1) & (points != 0.5)).any():
        row = int(odd.argmax())
        raise InputError(
            f"outcome is {_column(outcome).tolist()[row]!r} in row {row}.",
            "Use 1 where the first item won, 0 where the second did, and 0.5 for a draw.",
        )
    return points


def long_table(ids: Any, items: Any, values: Any, higher_is_better: bool) -> SparseTable:
    _check_lengths(ids=ids, items=items, values=values)
    rows, judges = _factorize(ids, "ids")
    (columns,), names = _number_items({"items": items}, None)
    if (twice := pd.Index(rows * len(names) + columns).duplicated()).any():
        line = int(twice.argmax())
        raise InputError(
            f"Row {line} gives item {names[columns[line]]!r} a second value for id "
            f"{judges.tolist()[rows[line]]!r}.",
            "Keep one of them.",
        )
    numbers = extract_values(_column(values).to_frame("values"), "values")[0][:, 0]
    if np.isinf(numbers).any():
        row = int(np.isinf(numbers).argmax())
        raise InputError(f"values is inf in row {row}.", "Use a finite number, or NaN if unranked.")
    if higher_is_better:
        numbers = -numbers if numbers.dtype.kind == "f" else ~numbers
    return SparseTable.from_entries(rows, columns, numbers, len(judges), names)


def orders_table(orders: Iterable[Any], items: Any, unranked: str) -> SparseTable:
    orders = to_pandas(orders)
    if isinstance(orders, pd.DataFrame):
        orders = orders.to_numpy()
    lists = [_levels_of(order, row) for row, order in enumerate(orders)]
    rows = np.repeat(np.arange(len(lists)), [len(levels) for levels in lists])
    listed = np.fromiter((item for levels in lists for item in levels), object, len(rows))
    (columns,), names = _number_items({"orders": listed}, items, rows)
    values = np.fromiter((at for levels in lists for at in levels.values()), np.int32, len(rows))
    table = SparseTable.from_entries(rows, columns, values, len(lists), names, unranked)
    return replace(table, tied_last=table.tied_last & (table.lengths > 0))  # A blank stays blank.


def labels_table(indicator: Table) -> SparseTable:
    names = None
    if not sparse.issparse(indicator):
        indicator, names = extract_values(indicator, "labels")
    if indicator.ndim != 2:
        raise InputError(f"indicator has shape {indicator.shape}.", "Give each label a column.")
    tags = sparse.csr_array(indicator).tocoo()
    item_names = name_array(names, tags.shape[1])
    if (odd := (tags.data != 0) & (tags.data != 1)).any():
        at = int(odd.argmax())
        raise InputError(
            f"Row {tags.row[at]} of indicator holds {tags.data[at]} for label "
            f"{item_names.tolist()[tags.col[at]]!r}.",
            "Use 1 for a tag and 0 for none.",
        )
    values = np.where(tags.data == 1, 1, np.nan)
    return SparseTable.from_entries(tags.row, tags.col, values, tags.shape[0], item_names, "last")


def _check_lengths(**columns: Any) -> None:
    lengths = {
        name: len(column if getattr(column, "ndim", 0) == 1 else _column(column))
        for name, column in columns.items()
    }
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {found}.", "Give each one value a row.")


def _column(values: Any) -> pd.Series:
    """One column, whose array is used as it is."""
    kind = object if isinstance(values, np.ndarray) and values.dtype == object else None
    return pd.Series(values, dtype=kind, copy=False)


def _factorize(values: Any, what: str) -> tuple[Array, pd.Index]:
    if repeats := _find_repeats(values):
        first, group = repeats
        codes, distinct = pd.factorize(_column(np.asarray(values)[first]))
        codes = group if (codes == np.arange(len(codes))).all() else codes[group]
    else:
        codes, distinct = pd.factorize(_column(values), size_hint=_SAMPLE)
    if (codes < 0).any():
        raise InputError(f"{what} has no value in row {codes.argmin()}.", "Fill it in or drop it.")
    return codes, distinct


def _find_repeats(values: Any) -> tuple[Array, Array] | None:
    """Group the cells of a long array by their bytes, which is faster than pandas' way.

    The bytes of an object are its address. So equal names may still be in different groups.
    """
    is_plain = type(values) in (np.ndarray, pd.Series) and isinstance(values.dtype, np.dtype)
    if not is_plain or values.ndim != 1 or len(values) < _MANY_CELLS:
        return None
    if values.dtype.kind in "iu":
        return number_keys(np.asarray(values).astype(np.int64, copy=False))
    if values.dtype.kind == "U":
        return group_rows(np.asarray(values)[:, None])
    if values.dtype.kind != "O":
        return None
    addresses = np.frombuffer(np.ascontiguousarray(values), np.intp)
    sample = addresses[:: len(addresses) // _SAMPLE]
    return group_rows(addresses[:, None]) if len(pd.unique(sample)) < 0.99 * len(sample) else None


def _number_items(
    columns: dict[str, Any], items: Iterable[Hashable] | None, rows: Array | None = None
) -> tuple[list[Array], Array]:
    """Each cell's item number, and the items: as given, or those that occur, sorted naturally."""
    factors = [_factorize(column, what) for what, column in columns.items()]
    if items is None:
        found = dict.fromkeys(name for _, distinct in factors for name in distinct.tolist())
        names = name_array(check_names(found), len(found))
        names = names[by_name(names)]
    else:
        given = check_names(items)
        names = name_array(given, len(given))
    check_item_count(len(names), MAX_ITEMS, "A ranking", "Keep the items that matter.")
    number = {name: at for at, name in enumerate(names)}
    numbers = []
    for codes, distinct in factors:
        cells = np.array([number.get(name, -1) for name in distinct.tolist()], np.int32)
        cells = cells.take(codes)
        if (cells < 0).any():
            at = int(cells.argmin())
            raise InputError(
                f"Row {at if rows is None else rows[at]} names "
                f"{distinct.tolist()[codes[at]]!r}, which is not in items.",
                "Add it there.",
            )
        numbers.append(cells)
    return numbers, names


def _levels_of(order: Any, row: int) -> dict[Hashable, int]:
    if isinstance(order, str | bytes | set | frozenset | Mapping) or not np.iterable(order):
        raise InputError(
            f"Row {row} is {order!r}, not a list of items.",
            "Pass a list of orders, each a list, such as [['b', 'a', 'c']].",
        )
    levels: dict[Hashable, int] = {}
    for level, group in enumerate(_groups_of(order), start=1):
        for item in group:
            if not isinstance(item, Hashable):
                raise InputError(f"Row {row} holds {item!r} as an item.", "Write a tie as a set.")
            if item in levels:
                raise InputError(f"Row {row} lists item {item!r} twice.", "Keep one of the two.")
            levels[item] = level
    return levels


def _groups_of(order: Iterable[Any]) -> Iterator[list[Any]]:
    for entry in order:
        members = entry if isinstance(entry, set | frozenset) else [entry]
        plain = (item.item() if isinstance(item, np.generic) else item for item in members)
        if group := [item for item in plain if pd.isna(item) is not True]:
            yield group
