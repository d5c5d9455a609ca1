"""A long table, checked: which set each line is in, its item, its person and its target."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._learning.features import as_table, category_labels
from permlearn._learning.provenance import digest_features
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings import SparseTable


class Keys(NamedTuple):
    """The columns of a long table that are not features."""

    ids: list[Hashable]
    item: Hashable | None
    person: Hashable | None

    @property
    def names(self) -> list[Hashable]:
        return [*self.ids, *(name for name in (self.item, self.person) if name is not None)]


def as_long_frame(X: Table) -> pd.DataFrame:
    if sparse.issparse(X):
        raise InputError("A long table cannot be sparse.", "Pass a frame, with text as text.")
    return pd.DataFrame(as_table(X), copy=False)


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines, in the order in which they came."""

    ids: pd.DataFrame
    sets: Array  #: the number of each line's set, in the order in which the ids first occur
    items: Array | None  #: as text
    persons: Array | None  #: as text, which is empty for nobody
    features: pd.DataFrame

    @classmethod
    def read(cls, frame: pd.DataFrame, keys: Keys, features: list[Hashable]) -> "Lines":
        for role, names in {"id": keys.ids, "item": [keys.item], "person": [keys.person]}.items():
            if absent := [name for name in names if name is not None and name not in frame]:
                raise InputError(
                    f"The table has no {role} column {absent[0]!r}, but {listing(frame, 12)}.",
                    "Add it, or name another in " + option(f"{role}_column") + ".",
                )
        if absent := [name for name in features if name not in frame]:
            raise InputError(
                f"The table lacks the fitted features {listing(absent)}.",
                "Add those columns. Their values may be missing.",
            )
        sets = np.zeros(len(frame), np.int64)
        for name in keys.ids:
            codes = _number_labels(frame[name], "id")
            sets = pd.factorize(sets * (codes.max() + 1) + codes)[0]
        lines = cls(
            frame[keys.ids],
            sets,
            None if keys.item is None else category_labels(frame[keys.item]),
            None if keys.person is None else category_labels(frame[keys.person]),
            frame[features],
        )
        if keys.item is not None:
            lines._refuse_repeats(frame[keys.item])
        if lines.persons is not None:
            lines.by_set(lines.persons, f"The column {keys.person!r}")
        return lines

    def __len__(self) -> int:
        return len(self.sets)

    @cached_property
    def first_lines(self) -> Array:
        """Of each set."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.sets), prepend=-1))

    @cached_property
    def digests(self) -> Array:
        """A hash of each line's features and item, by which their order is made immaterial."""
        digests = digest_features(self.features)
        if self.items is not None:
            digests += pd.util.hash_array(self.items)
        return pd.util.hash_array(digests)

    def name_set(self, line: int) -> str:
        """The id of a line, for a message."""
        values = self.ids.iloc[[line]].astype(object).to_numpy()[0].tolist()
        return f"id {values[0] if len(values) == 1 else tuple(values)!r}"

    def by_set(self, values: Any, what: str) -> Any:
        """From a value for each line, which the lines of a set must share, to one for each set."""
        if values is None or values is False:
            return values
        frame = pd.DataFrame(values if isinstance(values, pd.Series) else np.asarray(values))
        if len(frame) != len(self):
            raise InputError(
                f"{what} has {len(frame):,} values for {len(self):,} lines.", "Give one each."
            )
        for _, column in frame.items():
            codes = pd.factorize(column)[0]
            differs = codes != codes[self.first_lines][self.sets]
            if differs.any():
                raise InputError(
                    f"{what} differs between the lines of {self.name_set(differs.argmax())}.",
                    "Give all the lines of an id the same value.",
                )
        return frame.iloc[self.first_lines].squeeze(axis=1)

    def varies(self, name: Hashable) -> bool:
        """Whether a feature differs within some set, and so describes the items."""
        codes = pd.factorize(self.features[name])[0]
        return bool((codes != codes[self.first_lines][self.sets]).any())

    def rank(self, values: Array) -> tuple[SparseTable, Array]:
        """Each set as a ranking in which the least value is the best; and each entry's line.

        A line whose value is NaN is left out. Without names, the items of a set are numbered.
        """
        order = np.lexsort((self.digests, self.sets))
        if self.items is None:
            sizes = np.bincount(self.sets)
            codes = np.empty(len(self), np.int64)
            codes[order] = np.arange(len(self)) - np.repeat(sizes.cumsum() - sizes, sizes)
            names = np.arange(sizes.max())
        else:
            codes, names = pd.factorize(self.items, sort=True)
        table = SparseTable.from_entries(self.sets, codes, values, len(self.first_lines), names)
        order = np.lexsort((codes, values, self.sets))
        return table, order[~np.isnan(values[order])]

    def positions(self, utilities: Array) -> Array:
        """Each line's position in its set, from 1. Equal utilities favour no line."""
        lottery = pd.util.hash_array(np.arange(len(self)))
        order = np.lexsort((lottery, self.digests, -utilities, self.sets))
        sizes = np.bincount(self.sets)
        positions = np.empty(len(self), np.int64)
        positions[order] = np.arange(1, len(self) + 1) - np.repeat(sizes.cumsum() - sizes, sizes)
        return positions

    def chances(self, utilities: Array) -> Array:
        """Each line's share of the worth of its set."""
        best = np.full(len(self.first_lines), -np.inf)
        np.maximum.at(best, self.sets, utilities)
        worths = np.exp(utilities - best[self.sets])
        return worths / np.bincount(self.sets, worths)[self.sets]

    def _refuse_repeats(self, items: pd.Series) -> None:
        codes = _number_labels(items, "item")
        is_repeat = pd.Index(self.sets * (codes.max() + 1) + codes).duplicated()
        if is_repeat.any():
            line = int(is_repeat.argmax())
            raise InputError(
                f"Item {items.iloc[[line]].tolist()[0]!r} is listed twice under "
                f"{self.name_set(line)}, the second time in row {line}.",
                "Keep one of the lines. If several columns make up the id, list them all in "
                + option("id_column")
                + ".",
            )


def _number_labels(column: pd.Series, role: str) -> Array:
    codes, labels = pd.factorize(column)
    is_blank = np.append(np.asarray(labels, object) == "", True)[codes]
    if is_blank.any():
        raise InputError(
            f"The {role} column {column.name!r} has no value in row {is_blank.argmax()}.",
            "Fill it in, or drop that line.",
        )
    return codes
