"""Item names: their natural order, and alignment by name."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError

_WORDS_AND_DIGITS = re.compile(r"([^0-9]*)([0-9]*)")


def natural_key(name: Hashable) -> tuple[Any, ...]:
    """A sort key under which ``L2`` comes before ``L10`` and letter case decides last."""
    if isinstance(name, Real):
        return (0, name)
    text = str(name)
    key: list[Any] = [1]
    for words, digits in _WORDS_AND_DIGITS.findall(text.casefold()):
        number = digits.lstrip("0")
        key += (words, len(number) if digits else -1, number)
    return (*key, "", -2, text)


def check_names(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Return the names as plain Python values, refusing repeats."""
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    if len(set(plain)) < len(plain):
        repeated = [name for name, count in Counter(plain).items() if count > 1]
        raise InputError(f"The item name {listing(repeated)} is used twice.", "Give each its own.")
    return plain


def match_names(found: Sequence[Hashable], wanted: Sequence[Hashable]) -> Array:
    """The column of ``found`` that holds each of ``wanted``."""
    column = {name: index for index, name in enumerate(found)}
    known = set(wanted)
    faults = []
    if missing := [name for name in wanted if name not in column]:
        faults.append(f"missing {listing(missing)}")
    if extra := [name for name in found if name not in known]:
        faults.append(f"unexpected {listing(extra)}")
    if faults:
        raise InputError(
            f"The items do not match: {'; '.join(faults)}.",
            "Give both sides the same columns (NaN for an unranked item), or pass an array to "
            "match by position.",
        )
    return np.array([column[name] for name in wanted])


def check_width(found: int, wanted: int) -> None:
    """For tables that are matched by position."""
    if found != wanted:
        raise InputError(
            f"Expected rankings of {wanted} items, got {found}.",
            "Give every item a column, with NaN where it is unranked.",
        )


def name_array(names: Sequence[Hashable] | None, n_items: int) -> Array:
    """Names for an ``item_names_`` attribute: objects, or column numbers where there are none."""
    if names is None:
        return np.arange(n_items)
    return np.fromiter(names, dtype=object, count=n_items)


def by_name(names: Array) -> Array:
    """The columns, in the natural order of their names."""
    if names.dtype != object:
        return np.argsort(names)
    keys = names.tolist()
    if not all(type(name) is int for name in keys):
        keys = [natural_key(name) for name in keys]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def outside_largest(label: Array, names: Array) -> list[Hashable]:
    """The items outside the largest group; all of them if every item stands alone."""
    sizes = np.bincount(label)
    return names[(label != sizes.argmax()) | (sizes.max() == 1)].tolist()
