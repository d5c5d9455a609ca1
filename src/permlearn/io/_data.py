"""What a file is read with, and what it is read into."""

from ast import literal_eval
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import Message, option
from permlearn._runtime.options import listing
from permlearn.rankings import SparseRankings

LAYOUTS = ("ranks", "orders", "text", "scores", "long", "pairs", "best_worst")


@dataclass(frozen=True, eq=False, repr=False)
class RankingData:
    """The contents of a file.

    Attributes
    ----------
    ranks : DataFrame
        The rankings, with one row for each ranking and one column for each item. Where rows list
        few of many items, this table is built only when it is first asked for.
    sparse : SparseRankings
        The same rankings, in memory that follows the items which the rows list.
    features : DataFrame
        The other columns, as numbers or text.
    weights : ndarray
        How many voters each row stands for; ones if the file does not say.
    ids : DataFrame
        The ids, timestamps and survey bookkeeping that are not features, as text.
    layout : str
        How the rankings were written: one of the table layouts, ``"preflib"`` or ``"blt"``.
    columns : tuple of str
        The columns that held them.
    notes : tuple of str
        What the reader decided that you should know. Each is also given as a warning.
    scores : DataFrame or None
        The measured values behind ``ranks``, with NaN where there is none: for the scores layout,
        and for a long file of scores that holds at least a quarter of all judges and items.
    higher_is_better : bool or None
        The direction of ``scores``.
    """

    ranks: pd.DataFrame
    features: pd.DataFrame
    weights: Array
    ids: pd.DataFrame
    layout: str
    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: For each column of numbers that a stray cell turned into text, where that cell is.
    _faults: dict[str, str] = field(default_factory=dict, repr=False)
    scores: pd.DataFrame | None = None
    higher_is_better: bool | None = None

    def __post_init__(self) -> None:
        if isinstance(self.ranks, SparseRankings):
            vars(self)["sparse"] = vars(self).pop("ranks")

    if not TYPE_CHECKING:  # So that a misspelt attribute is still found out.

        def __getattr__(self, name: str) -> pd.DataFrame:
            if name != "ranks":
                raise AttributeError(f"RankingData has no attribute {name!r}")
            return vars(self).setdefault("ranks", self.sparse.to_frame())

    @cached_property
    def sparse(self) -> SparseRankings:
        """The rankings, without the items that a row leaves out."""
        return SparseRankings(self.ranks)

    @property
    def _rankings(self) -> pd.DataFrame | SparseRankings:
        """The rankings in a form that exists already; the frame first, as it can be edited."""
        return self.ranks if "ranks" in vars(self) else self.sparse

    def _with(self, rankings: pd.DataFrame | SparseRankings, *notes: str) -> "RankingData":
        return replace(self, ranks=rankings, notes=self.notes + notes)

    def __repr__(self) -> str:
        (n_rows, n_items), n_features = self._rankings.shape, self.features.shape[1]
        size = f"{n_rows:,} rankings of {n_items:,} items, {n_features} features"
        return f"<RankingData: {size}, layout={self.layout!r}, columns=({listing(self.columns)})>"


@dataclass(frozen=True)
class Options:
    """The arguments of `read_rankings`."""

    ranking: str | Sequence[str] | None = None
    layout: str | None = None
    weights: str | None = None
    features: Sequence[str] = ()
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    id_column: str | None = None
    item_column: str | None = None
    value_column: str | None = None
    higher_is_better: bool | None = None
    sep: str | None = None
    transpose: bool = False
    result: str | Sequence[str] | None = None
    wins: str | Sequence[str] | None = None

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these options was given."""
        if given := next((name for name in names if getattr(self, name)), None):
            raise ValueError(f"{reason}, so " + option(given) + " does not apply. Drop it.")


def advice(text: str) -> Message:
    """A message that carries the options which ``text`` writes in backticks, as `header=False`.

    The text must be a literal. Join the user's data to the result with ``+``.
    """
    parts = text.split("`")
    named = (part.split("=") for part in parts[1::2])
    parts[1::2] = (option(name, literal_eval(value or "None")) for name, value in named)
    return Message(*parts)


def joined(separator: str, messages: Sequence[str]) -> Message:
    """Like `str.join`, which would lose the options."""
    return Message(*[part for message in messages for part in (separator, message)][1:])
