"""A table as it stands in a file, before anything is known of what its columns mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import listing
from permlearn.io._cells import fold, labelled_number, tidy, to_number, unprotect, worded_position


class Heading(NamedTuple):
    """A column's name; and in a survey, its question and its own label within that."""

    name: str
    label: str
    question: str = ""
    is_bookkeeping: bool = False


class Numbers(NamedTuple):
    values: Array  #: NaN where the cell is blank or holds no number
    stray: Array  #: where it holds something else


@dataclass(eq=False)
class Column:
    """Parsed on demand, and once for each distinct cell."""

    heading: Heading
    cells: pd.Series  #: numbers or text, missing where blank
    #: Gives the cells as they were typed, where a parser has made numbers of them.
    as_typed: Callable[[], pd.Series] | None = None
    decimal: str = "."
    is_protected: bool = False  #: whether a leading quote guards against formulas
    blank_code: float | None = None
    is_nominal: bool = False  #: whether the format declares it a category, however it looks

    @property
    def name(self) -> str:
        return self.heading.name

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    @cached_property
    def sample(self) -> "Column":
        """Up to 500 evenly spaced rows, which are enough to recognise a column by."""
        rows = slice(None, None, -(-len(self.cells) // 500))
        return replace(self, cells=self.cells.iloc[rows], as_typed=None)

    @cached_property
    def coded(self) -> tuple[Array, list[str]]:
        return self.code()

    def code(self) -> tuple[Array, list[str]]:
        """For each row a place in a list of texts, whose last entry is the blank."""
        cells = self.cells
        if self.is_numeric and self.as_typed:
            cells = self.as_typed()
        codes, distinct = pd.factorize(cells)
        texts = [tidy(cell_text(cell)) for cell in distinct.tolist()]
        if self.is_protected:
            texts = [unprotect(text) if text[:1] == "'" else text for text in texts]
        if self.blank_code is not None:
            texts = ["" if to_number(text) == self.blank_code else text for text in texts]
        return codes, [*texts, ""]

    @property
    def texts(self) -> Array:
        codes, texts = self.coded
        return np.array(texts, dtype=object)[codes]

    @cached_property
    def numbers(self) -> Numbers:
        if self.is_numeric:
            values = self.cells.to_numpy(np.float64, na_value=np.nan)
            if self.blank_code is not None:
                values = np.where(values == self.blank_code, np.nan, values)
            return Numbers(values, np.zeros(len(values), bool))
        return self._parse(lambda text: to_number(text, self.decimal))

    @cached_property
    def positions(self) -> Numbers:
        """Like `numbers`, but ``1st`` and ``First choice`` count too."""
        if self.is_numeric:
            return self.numbers
        return self._parse(lambda text: worded_position(text) or self._to_score(text))

    @property
    def scores(self) -> Numbers:
        """Like `numbers`, but ``5 (best)`` counts too."""
        return self.numbers if self.is_numeric else self._parse(self._to_score)

    def _to_score(self, text: str) -> float | None:
        return labelled_number(text) or to_number(text, self.decimal)

    def _parse(self, parse: Callable[[str], float | None]) -> Numbers:
        codes, texts = self.coded
        parsed = [parse(text) for text in texts]
        stray = np.array([value is None for value in parsed])
        return Numbers(np.array(parsed, dtype=np.float64)[codes], stray[codes])


def cell_text(cell: object) -> str:
    """A typed cell as a spreadsheet shows it: 2.0 is ``2``."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell)


@dataclass(eq=False)
class Sheet:
    columns: list[Column]
    #: Says where a row is in the file, such as "Line 7".
    place: Callable[[int], str]
    notes: list[str] = field(default_factory=list)
    #: What the file's format itself says about the rankings.
    ranking: list[Column] | None = None
    layout: str | None = None
    items: list[str] | None = None
    #: The complaint about a row with too few cells, which only lists of items may have.
    short_row: str | None = None

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def at(self, row: int, column: Column) -> str:
        return f"{self.place(int(row))}, column {column.name!r}"

    def matches(self, name: str) -> list[Column]:
        exact = [column for column in self.columns if column.name == name]
        return exact or [c for c in self.columns if fold(c.name) == fold(str(name))]

    def find(self, name: str, option: str) -> Column:
        if len(found := self.matches(name)) == 1:
            return found[0]
        if found:
            raise ValueError(f"{option} names {name!r}, and several columns do. Rename one.")
        raise ValueError(
            f"{option} names {name!r}, which is no column. The columns are "
            f"{name_list(self.columns, 20)}."
        )

    def require_numbers(self, column: Column, parsed: Numbers, what: str) -> Array:
        """The values, unless a cell holds something else."""
        if (bad := parsed.stray | np.isinf(parsed.values)).any():
            row = int(np.argmax(bad))
            raise ValueError(
                f"{self.at(row, column)}: {column.texts[row]!r} is not {what}. Correct it, or "
                "leave the cell empty."
            )
        return parsed.values


def name_list(columns: Sequence[Column], most: int = 8) -> str:
    return listing((column.name for column in columns), most)
