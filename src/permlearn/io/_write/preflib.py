"""PrefLib's current form."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn.rankings import Rankings, group_rows, to_orders

_BRACES = str.maketrans("[]", "{}", " ")


def merge_orders(table: Rankings, weights: Array, suffix: str) -> tuple[Rankings, Array]:
    """The format lists each order once, with a whole count; and not every type holds every one."""
    for rows, letter, what in ((table.tied, "s", "a tie"), (table.gapped, "c", "a gap")):
        if rows.any() and letter in suffix:
            raise ValueError(f"{suffix} cannot hold {what}, as in row {rows.argmax()}. Use .toi.")
    if (fractional := weights % 1 > 0).any():
        fault = f"row {fractional.argmax()} weighs {weights[fractional][0]:g}"
        raise ValueError(f"PrefLib counts are whole numbers, but {fault}. Use .csv.")
    first, group = group_rows(table.levels)
    return table[first], np.bincount(group, weights)


def format_preflib(table: Rankings, weights: Array, names: list[str], suffix: str) -> str:
    lines = [
        f"# DATA TYPE: {suffix[1:]}",
        f"# NUMBER ALTERNATIVES: {len(names)}",
        f"# NUMBER VOTERS: {weights.sum():.0f}",
        f"# NUMBER UNIQUE ORDERS: {len(table)}",
        *(f"# ALTERNATIVE NAME {item}: {name}" for item, name in enumerate(names, start=1)),
    ]
    orders = to_orders(Rankings.from_levels(table.levels), range(1, len(names) + 1))
    for weight, order in zip(weights, orders, strict=True):
        ties = (str(sorted(e)).translate(_BRACES) if isinstance(e, set) else e for e in order)
        lines.append(f"{weight:.0f}: {','.join(map(str, ties))}")
    return "\n".join(lines) + "\n"
