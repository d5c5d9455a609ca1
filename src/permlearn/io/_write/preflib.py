"""PrefLib's current form, as its specification has it."""

import datetime
from pathlib import Path

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import warn
from permlearn.exceptions import DataWarning, InputError
from permlearn.io._write.layouts import spell_orders
from permlearn.rankings import SparseTable, merge_rows


def merge_orders(table: SparseTable, weights: Array, suffix: str) -> tuple[SparseTable, Array]:
    """The format lists each order once, with a whole count above 0; and no order is empty."""
    counted = (weights > 0) & (table.n_ranked > 0)
    for rows, letter, what in ((table.tied, "s", "a tie"), (table.gapped, "c", "a gap")):
        if (rows := rows & counted).any() and letter in suffix:
            raise InputError(
                f"{suffix} cannot hold {what}, as in row {rows.argmax()}.", "Use .toi."
            )
    if (fractional := weights % 1 > 0).any():
        fault = f"row {fractional.argmax()} weighs {weights[fractional][0]:g}"
        raise InputError(f"PrefLib counts are whole numbers, but {fault}.", "Use .csv.")
    if not counted.any():
        raise InputError("PrefLib needs a row that ranks an item and has a weight.", "Use .csv.")
    if n_void := np.count_nonzero(~counted):
        fault = "PrefLib holds no empty order and no count of 0"
        warn(f"{fault}, so {n_void:,} such row(s) were left out.", DataWarning)
    return merge_rows(table, weights * counted)


def format_preflib(table: SparseTable, weights: Array, names: list[str], path: Path) -> str:
    """The data type is the most restrictive that fits, and the stated file name ends in it."""
    kind = f"{'t' if table.tied.any() else 's'}o{'i' if table.gapped.any() else 'c'}"
    name = " ".join(Path(path.stem if path.suffix.lower() == ".gz" else path).stem.split())
    today = datetime.date.today().isoformat()
    header = {
        "FILE NAME": f"{name}.{kind}",
        "TITLE": name,
        "DESCRIPTION": "",
        "DATA TYPE": kind,
        "MODIFICATION TYPE": "original",
        "RELATES TO": "",
        "RELATED FILES": "",
        "PUBLICATION DATE": today,
        "MODIFICATION DATE": today,
        "NUMBER ALTERNATIVES": len(names),
        "NUMBER VOTERS": f"{weights.sum():.0f}",
        "NUMBER UNIQUE ORDERS": len(table),
    }
    header |= {f"ALTERNATIVE NAME {item}": name for item, name in enumerate(names, start=1)}
    lines = [f"# {key}: {value}" for key, value in header.items()]
    orders = spell_orders(table, [str(item + 1) for item in range(len(names))], ",")
    for weight, order in zip(weights, orders, strict=True):
        places = ("{" + place + "}" if "," in place else place for place in order)
        lines.append(f"{weight:.0f}: {','.join(places)}")
    return "\n".join(lines) + "\n"
