"""Rankings with what they mean, as users hold them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError
from permlearn.rankings._sparse import SparseRankings


@dataclass(frozen=True, eq=False, repr=False)
class RankingData:
    """Rankings together with what they mean, as `permlearn.read_rankings` returns them.

    The consensus, the leaderboard, the analysis, the tests and intervals, every model's ``fit``
    and `permlearn.model_selection.cross_validate` take it in the place of their ranks, and then
    use its weights, groups and time. An argument that you pass beside it overrides it.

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
        The weight of each row; ones if the file has none.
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
    higher_is_better : bool, tuple of bool or None
        The direction of ``scores``; one for each row, if they differ.
    unranked : {"unknown", "last"} or None
        What it means that a row leaves an item out. Under ``"last"``, ``ranks`` already has such
        items tied last. None says that the file does not tell, so that an analysis asks.
    weight_kind : {"count", "survey"} or None
        Whether a weight counts voters, or is the sampling weight of one. None says that the file
        does not tell, so that whatever reports an error asks.
    groups : Series, DataFrame or None
        The label that related rows share; a frame if they are related in several ways.
    time : Series or None
        When each row happened, as dates or numbers. It is text if day and month could swap.
    sides : ndarray or None
        For matches, 1 where the first side may have an advantage and 0 on neutral ground. It is
        None if the winner is always named first.
    entry_features : DataFrame or None
        For a long table, the columns that vary within one ranking. The index holds the ``row`` of
        ``ranks`` and the ``item``. Columns that only restate the result or the item are left out.
    roles : dict
        The names of the table's columns that have each role, such as ``"id"``, ``"item"``,
        ``"value"``, ``"group"``, ``"feature"`` or ``"left_out"``.
    question : str
        The wording of the question that the rankings answer, if a survey's headers give it.
    wording : dict
        The question behind each feature or id whose name is only a code, such as ``"Q2"``.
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
    higher_is_better: bool | tuple[bool, ...] | None = None
    unranked: str | None = "unknown"
    weight_kind: str | None = "count"
    groups: pd.Series | pd.DataFrame | None = None
    time: pd.Series | None = None
    sides: Array | None = None
    entry_features: pd.DataFrame | None = None
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    question: str = ""
    wording: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.ranks, SparseRankings):
            vars(self)["sparse"] = vars(self)["_entries"] = vars(self).pop("ranks")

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
        """The rankings as they were read, since only entries have sides; or the frame if edited."""
        entries = vars(self).get("_entries")
        if entries is None or ("ranks" in vars(self) and not self.ranks.equals(entries.to_frame())):
            return self.ranks
        return entries

    @property
    def _group_names(self) -> list[Any]:
        return [] if self.groups is None else list(pd.DataFrame(self.groups).columns)

    def _with(self, rankings: Any = None, *notes: str, **changes: Any) -> "RankingData":
        rankings = self._rankings if rankings is None else rankings
        return replace(self, ranks=rankings, notes=self.notes + notes, **changes)

    def _column(self, name: str) -> pd.Series:
        """A feature or an id."""
        for frame in (self.features, self.ids):
            if name in frame:
                return frame[name]
        known = listing([*self.features, *self.ids], 20) or "none"
        raise InputError(
            f"The data have no column {name!r}. Beside the rankings they have {known}."
        )

    def _predictors(self, *unused: Any) -> pd.DataFrame:
        """The features to learn from: a group is held out whole, so its label is of no use."""
        features = self.features.drop(columns=[*self._group_names, *unused], errors="ignore")
        self._refuse_faults(*features)
        return features

    def _require_predictors(self, *unused: Any) -> pd.DataFrame:
        if not (features := self._predictors(*unused)).shape[1]:
            labels = [name for name in self._group_names if name in self.features]
            aside = f", apart from the groups {listing(labels)}" if labels else ""
            raise InputError(
                f"There are no features to predict the rankings from{aside}.",
                "Name a column in "
                + option("features")
                + ", or summarise the rankings by their consensus.",
            )
        return features

    def _refuse_faults(self, *names: Any) -> None:
        for name in names:
            if name in self._faults:
                raise InputError(self._faults[name])

    def _describe_rows(self) -> list[str]:
        """A clause for each thing that sets these rows apart from plain, independent ones."""
        clauses = []
        if (self.weights != 1).any():
            kinds = {"count": "count voters", "survey": "are survey weights"}
            clauses.append(
                "the weights " + kinds.get(self.weight_kind or "", "are of no known kind")
            )
        if self.groups is not None:
            clauses.append(f"rows are related by {' and '.join(map(repr, self._group_names))}")
        if self.time is not None:
            clauses.append(f"rows are dated by {self.time.name!r}")
        if self.sides is not None and (n_neutral := np.count_nonzero(self.sides == 0)):
            clauses.append(f"{n_neutral:,} matches are on neutral ground")
        return clauses

    def __repr__(self) -> str:
        n_rows, n_items = self._rankings.shape
        n_features = self.features.shape[1]
        size = f"{n_rows:,} rankings of {n_items:,} items, {n_features} features"
        source = f"{size}, layout={self.layout!r}, columns=({listing(self.columns)})"
        clauses = [source, f"unranked={self.unranked!r}", *self._describe_rows()]
        return f"<RankingData: {'; '.join(clauses)}>"
