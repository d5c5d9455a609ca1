"""One way to read a table: its layout, and the columns that hold the rankings."""

from collections.abc import Sequence
from typing import NamedTuple

from permlearn._runtime.messages import option
from permlearn.exceptions import InputError
from permlearn.io._table.columns import Column


class Reading(NamedTuple):
    columns: list[Column]  #: for a long table, only that of the values
    layout: str
    is_strong: bool = True  #: whether more speaks for it than that it is possible
    doubt: InputError | None = None  #: what must be asked before it can be read
    rival: list[Column] | None = None  #: a wider block that would be ranks too
    outcome: Sequence[Column] = ()  #: the columns that pick among the items
    counts_wins: bool = False  #: whether those count wins and draws
    screens: Sequence["Reading"] = ()  #: the sets of best and worst that are pooled
    ids: Sequence[Column] = ()  #: in a long table, the columns that tell the rankings apart
    item: Column | None = None  #: in a long or a transposed table, the column of the items
    status: Column | None = None  #: in a long table, the column that says which runs failed
    is_transposed: bool = False
    is_inferred: bool = False  #: whether the reader chose among shapes, and so should say which
    #: The direction of the values, where the layout has one and the reader has settled it.
    higher_is_better: bool | tuple[bool, ...] | None = None

    @property
    def span(self) -> str:
        """The columns as ``ranking=`` takes them."""
        first = self.columns[0]
        last = self.columns[-1]
        return first.name if first is last else f"{first.name}..{last.name}"

    def describe(self) -> str:
        question = self.columns[0].heading.question
        if question and question == self.columns[-1].heading.question:
            labels = ", ".join(column.heading.label for column in self.columns[:3])
            return option("ranking", question) + f" ({len(self.columns)} columns: {labels}, ...)"
        return option("ranking", self.span) + f" ({self.layout})"
