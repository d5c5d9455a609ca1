"""The table and its columns, which parse their cells on demand."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.io._advice import Note
from permlearn.io._table.cells import (
    cell_text,
    fold,
    plain_words,
    says_absent,
    says_failed,
    to_number,
    to_position,
    to_result,
    unprotect,
)


class Heading(NamedTuple):
    """A column's name; and in a survey, its question and its own label within that."""

    name: str
    label: str
    question: str = ""
    is_bookkeeping: bool = False
    is_item: bool = False  #: whether its tool gives positions under it, whatever the label is
    wording: str = ""  #: the question as it was put, where the file has that beside its name
    text: str = ""  #: the whole header in words, where the name is only a code


class Numbers(NamedTuple):
    values: Array  #: NaN where the cell is blank or holds no number
    stray: Array  #: where it holds something else


@dataclass(eq=False)
class Column:
    """Each distinct cell is parsed once."""

    heading: Heading
    cells: pd.Series  #: numbers or text, missing where blank
    #: Gives the cells as they were typed, where a parser has made numbers of them.
    as_typed: Callable[[], pd.Series] | None = None
    decimal: str = "."
    is_protected: bool = False  #: whether a leading quote guards against formulas
    is_nominal: bool = False  #: whether the format declares it a category, however it looks
    is_in_file: bool = True  #: or else the reader made it
    is_nested: bool = False  #: whether it was opened from lists or records, in case it is needed

    @property
    def name(self) -> str:
        return self.heading.name

    @cached_property
    def words(self) -> str:
        """The name as plain words, which is how the reader recognises it."""
        return plain_words(self.name)

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    def transform(self, change: Callable[[pd.Series], pd.Series]) -> "Column":
        typed = self.as_typed
        return replace(self, cells=change(self.cells), as_typed=typed and (lambda: change(typed())))

    @cached_property
    def sample(self) -> "Column":
        """Up to 500 evenly spaced rows, which are enough to recognise a column by."""
        return replace(self, cells=self.cells.iloc[:: -(-len(self.cells) // 500)], as_typed=None)

    @cached_property
    def examples(self) -> list[str]:
        """The texts of the sample that are not blank."""
        return [text for text in self.sample.texts if text]

    @cached_property
    def coded(self) -> tuple[Array, list[str]]:
        """For each row a place in a list of texts, whose last entry is the blank."""
        cells = self.as_typed() if self.is_numeric and self.as_typed else self.cells
        codes, distinct = pd.factorize(cells)
        if cells.dtype.kind == "i":
            return codes, [*map(str, distinct.tolist()), ""]
        texts = map(cell_text, distinct.tolist())
        return codes, [*(map(unprotect, texts) if self.is_protected else texts), ""]

    @property
    def texts(self) -> Array:
        return np.array(self.coded[1], dtype=object)[self.coded[0]]

    @cached_property
    def numbers(self) -> Numbers:
        return self.parse(to_number)

    @cached_property
    def positions(self) -> Numbers:
        return self.parse(to_position)

    @cached_property
    def results(self) -> Numbers:
        return self.parse(to_result)

    @cached_property
    def labels(self) -> Array:
        """For each row, the number of its value in order of appearance. A blank is a value too."""
        if self.is_numeric:
            return pd.factorize(self.cells, use_na_sentinel=False)[0]
        codes, texts = self.coded
        return pd.factorize(pd.factorize(np.array(texts, dtype=object))[0][codes])[0]

    @cached_property
    def n_labels(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def holds_numbers(self) -> bool:
        """Mostly positions or numbers; a few stray cells are errors, not a reason to skip it."""
        return self.is_numeric or self._mostly(self.sample.positions)

    @cached_property
    def holds_results(self) -> bool:
        """The same, with the further ways of writing a result."""
        return self.holds_numbers or self._mostly(self.sample.results)

    def _mostly(self, parsed: Numbers) -> bool:
        n_numbers = np.count_nonzero(~np.isnan(parsed.values))
        if parsed.stray.sum() <= n_numbers:
            return True
        # A weak method may fail on most tasks. Without any number, these words are a status.
        words = map(fold, self.sample.texts[parsed.stray])
        n_others = sum(not (says_failed(word) or says_absent(word)) for word in words)
        return bool(n_numbers and n_others <= n_numbers)

    @cached_property
    def example_numbers(self) -> Array:
        return self.sample.positions.values[np.isfinite(self.sample.positions.values)]

    @property
    def is_flag(self) -> bool:
        return set(self.example_numbers) in ({0}, {0, 1})

    def parse(self, read: Callable[[str, str], float | None]) -> Numbers:
        """The numbers that ``read(text, decimal)`` finds in the cells."""
        if self.is_numeric:
            values = self.cells.to_numpy(np.int64 if self.cells.dtype.kind == "i" else np.float64)
            return Numbers(values, np.zeros(len(values), bool))
        return self.parse_texts(read)

    def parse_texts(self, read: Callable[[str, str], float | None]) -> Numbers:
        codes, texts = self.coded
        parsed = [read(text, self.decimal) for text in texts]
        stray = np.array([value is None for value in parsed])
        return Numbers(np.array(parsed, dtype=np.float64)[codes], stray[codes])


@dataclass(eq=False)
class Table:
    columns: list[Column]
    #: Says where a row is in the file, such as "Line 7".
    place: Callable[[int], str]
    notes: list[str] = field(default_factory=list)
    #: What the file's format itself says about the rankings.
    ranking: list[Column] | None = None
    layout: str | None = None
    items: list[str] | None = None
    holds_ballots: bool = False  #: whether marks such as ``undervote`` show a cast vote record
    #: The complaint about a row with too few cells, which only lists of items may have.
    short_row: str | None = None
    #: The names of the nested columns that could hold no ranking.
    unread: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def take(self, rows: Array) -> "Table":
        columns = [column.transform(lambda cells: cells.iloc[rows]) for column in self.columns]
        return replace(self, columns=columns, place=lambda row: self.place(int(rows[row])))

    def rows_where(self, holds: Callable[[pd.Series, str], Array]) -> Array:
        """The rows where ``holds(cells, name)`` in every column. Few get past the first."""
        rows = np.arange(len(self))
        for column in self.columns:
            rows = rows[holds(column.cells.iloc[rows], column.name)] if len(rows) else rows
        return rows

    def matches(self, name: str) -> list[Column]:
        exact = [column for column in self.columns if column.name == name]
        folded = fold(str(name))
        return exact or [column for column in self.columns if fold(column.name) == folded]

    def find(self, name: str, asker: str) -> Column:
        if len(found := self.matches(name)) == 1:
            return found[0]
        if found:
            raise InputError(asker + f" names {name!r}, and several columns do.", "Rename one.")
        if name in self.unread:
            fault = f" names {name!r}, which holds lists or records."
            raise InputError(asker + fault, "Give each part a column.")
        known = name_list(self.columns, 20)
        raise InputError(
            asker + f" names {name!r}, which is no column.", f"The columns are {known}."
        )

    def find_all(self, names: Sequence[str], asker: str) -> list[Column]:
        """Like `find` for each name, in time that follows the number of columns."""
        counts = Counter(column.name for column in self.columns)
        by_name = {column.name: column for column in self.columns if counts[column.name] == 1}
        return [by_name.get(name) or self.find(name, asker) for name in names]

    def select(self, names: str | Sequence[str], role: str) -> list[Column]:
        """The columns that an option names: one, a list, a range ``a..f``, or a question."""
        asker = option(role)
        if not isinstance(names, str):
            columns = self.find_all(names, asker)
            if len(set(columns)) < max(len(columns), 1):
                raise InputError(asker + " must name at least one column, and each only once.")
            return columns
        if self.matches(names):
            return self.select([names], role)
        if question := self._find_question(names):
            return question
        if ".." in names:
            ends = [self.columns.index(self.find(name, asker)) for name in names.split("..", 1)]
            between = self.columns[min(ends) : max(ends) + 1]
            return [column for column in between if not column.heading.is_bookkeeping]
        return self.select([name.strip() for name in names.split(",")], role)

    def _find_question(self, name: str) -> list[Column]:
        """The columns of the one question that has this name, or else that begins with it."""
        for fits in (str.__eq__, str.startswith):
            asked = [c for c in self.columns if fits(fold(c.heading.question), fold(name))]
            if name.strip() and len({column.heading.question for column in asked}) == 1:
                return asked
        return []

    def at(self, row: int, column: Column) -> str:
        return f"{self.place(int(row))}, column {column.name!r}"

    def quote(self, column: Column, rows: Array) -> str:
        """The place and the content of the first cell that ``rows`` marks."""
        row = int(rows.argmax())
        text = column.texts[row][:60]
        return f"{self.at(row, column)}: {text if text and column.is_numeric else repr(text)} "

    def note(self, fault: str, advice: str = "") -> None:
        self.notes.append(Note(fault, advice))

    def refuse(self, column: Column, bad: Array, fault: str, advice: str = "") -> None:
        if bad.any():
            raise InputError(self.quote(column, bad) + fault, advice)

    def refuse_short_rows(self) -> None:
        if self.short_row:
            raise InputError(
                self.short_row,
                "If the file is a table, add the cells that are missing. A tool's own form is not "
                "read: rewrite it with a header, and a row such as 'b > a > c' for each ranking.",
            ) from None

    def require_numbers(self, column: Column, parsed: Numbers, what: str = "a number") -> Array:
        """The values, unless a cell holds something else."""
        bad = parsed.stray | np.isinf(parsed.values)
        self.refuse(column, bad, f"is not {what}.", "Correct it, or leave the cell empty.")
        return parsed.values


def name_list(columns: Sequence[Column], most: int = 8) -> str:
    return listing((column.name for column in columns), most)


def without(columns: Sequence[Column], *others: Column | None) -> list[Column]:
    left_out = set(others)
    return [column for column in columns if column not in left_out]


def position_matrix(columns: Sequence[Column]) -> Array:
    return np.column_stack([column.sample.positions.values for column in columns])
