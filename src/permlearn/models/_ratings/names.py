"""From the names of items to their numbers in a model."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings import name_array


def as_list(names: Any) -> list[Hashable]:
    """One name or several, as plain Python values."""
    if not pd.api.types.is_list_like(names):
        names = [names]
    return [name.item() if isinstance(name, np.generic) else name for name in names]


def number_names(known: Array, given: Array) -> tuple[Array, Array]:
    """Each given name's number, and the known names followed by the new ones."""
    numbers, names = pd.factorize(np.concatenate([known, given], dtype=object))
    return numbers[len(known) :], known if len(names) == len(known) else names


def find_names(known: Array, given: list[Hashable]) -> Array:
    """The numbers of some names, all of which must be known."""
    numbers, _ = number_names(known, name_array(given, len(given)))
    unknown = [name for name, at in zip(given, numbers, strict=True) if not 0 <= at < len(known)]
    if unknown:
        fault = f"There is no item {listing(unknown)}."
        raise InputError(f"{fault} The items are {listing(known.tolist())}.")
    return numbers


def hash_names(names: Array) -> Array:
    """An order of the items that follows neither their columns nor their results."""
    return pd.util.hash_array(np.array([str(name) for name in names], object), categorize=False)


def hash_used(names: Array, items: Array) -> Array:
    """`hash_names` for these items alone, so that a few rows cost little."""
    hashes = np.zeros(len(names), np.uint64)
    used = np.flatnonzero(np.bincount(items.ravel()))
    hashes[used] = hash_names(names[used])
    return hashes
