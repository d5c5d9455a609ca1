"""Weights on positions, by name or as numbers."""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import check_choice
from permlearn.exceptions import InputError


def position_weights(u: Any, n_items: int, name: str = "u") -> Array:
    """One weight a position a: ``"log"`` is 1/log2(1 + a) and ``"hyperbolic"`` is 1/(1 + a)."""
    if isinstance(u, str):
        after = np.arange(2.0, n_items + 2)
        is_log = check_choice(name, u, ("log", "hyperbolic")) == "log"
        return 1 / np.log2(after) if is_log else 1 / after
    return finite_array(u, (n_items,), name)


def finite_array(values: Any, shape: tuple[int, ...], name: str) -> Array:
    """A float copy of an option that must have this shape."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers of shape {shape}.") from None
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but these rankings need {shape}.")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{where} is {array[tuple(where)]}.", "Use finite numbers.")
    return array
