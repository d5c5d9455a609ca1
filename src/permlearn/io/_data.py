"""What a file is read with, and what it is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from permlearn._runtime.arrays import Array

LAYOUTS = ("ranks", "orders", "text", "scores", "long")


@dataclass(frozen=True, eq=False)
class RankingData:
    """The contents of a file.

    Attributes
    ----------
    ranks : DataFrame
        A row a ranking and a column an item.
    features : DataFrame
        The other columns, as numbers or text.
    weights : ndarray
        How many voters each row stands for; ones if the file does not say.
    ids : DataFrame
        The ids, timestamps and survey bookkeeping that are not features, as text.
    layout : str
        How the rankings were written: one of the table layouts, or ``"preflib"``.
    columns : tuple of str
        The columns that held them.
    notes : tuple of str
        What the reader decided that you should know. Each is also given as a warning.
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
