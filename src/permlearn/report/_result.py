"""The answer of `analyze`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from permlearn.aggregation import ConsensusResult
from permlearn.models import PlackettLuceTree
from permlearn.report._columns import Source, corrected, differs, featured_columns
from permlearn.report._groups import Breakdown, list_differences
from permlearn.report._profiles import Profile
from permlearn.report._subgroups import Subgroup
from permlearn.stats import GoodnessOfFit, GroupComparison, PositionIntervals


@dataclass(eq=False, repr=False)
class Analysis:
    """The answer of `analyze`. A part that does not apply or ran out of time is None.

    Attributes
    ----------
    findings : list of str
        The main results in a few sentences, which say so too where nothing was found.
    bases : dict of str
        What the results rest on, under headings such as ``Question``, ``Base``, ``Weighting`` and
        ``Effective sample size``.
    items : DataFrame
        A row for each item, best first: its ``position`` in the consensus, the ``best`` and the
        ``worst`` end of a 95% interval for it, ``first_choice_share`` with its 95%
        ``first_choice_margin``, ``mean_position`` and ``not_ranked_share``. For matches, it is the
        table of `permlearn.leaderboard`, without the inactive items.
    leader : item or None
        The first item, if it is ahead of every other by more than chance.
    consensus : ConsensusResult or None
        The Kemeny consensus. Past 300 items it is Borda's, or HodgeRank's for short rows with
        gaps. Matches have none.
    comparisons : dict of GroupComparison
        For each column, what `permlearn.stats.compare_groups` found, at a confidence that allows
        for the other columns. ``by`` comes first, and then the largest difference.
    differing : list of str
        The columns whose groups differ, after that correction.
    untested : list of str
        The columns whose groups could not be compared.
    effects : DataFrame or None
        The summary of a `permlearn.models.PlackettLuceRegression` on the columns. ``is_finding``
        marks the effects of differing columns that survive a correction for all the effects.
    item_effects : DataFrame or None
        The same for the features of the items, with a row for each term. Up to 30 items whose
        features all vary also have worths of their own in that model, which the differing columns
        may move.
    tree : PlackettLuceTree or None
        The subgroups that the differing columns make.
    subgroups : DataFrame or None
        For each of the tree's subgroups, the share of its rankings that put each item first. The
        index gives its ``rule``, and its ``share`` of all the rankings.
    clusters : DataFrame or None
        A row for each cluster, as observed in the rankings that are assigned to it: its ``share``
        and ``size``, its ``order``, the ``agreement`` of its members with that order as a share of
        the pairs, the items that it ``puts_higher`` and ``puts_lower`` than the rest do, and the
        groups that are common among its ``members``.
    membership : DataFrame or None
        For each row, its likeliest ``cluster``, from 1, and the ``probability`` of that. Both are
        missing for a row that was filtered out, ranks nothing or has no weight.
    fit : GoodnessOfFit or None
        How well one Plackett-Luce model reproduces all the rankings.
    history : DataFrame or None
        For matches whose strengths drift, the leaders' `permlearn.models.Ratings.history`.
    notes : list of str
        What was set aside, approximated or cut short. Each was also given as a warning.
    """

    _source: Source
    items: pd.DataFrame
    findings: list[str] = field(default_factory=list)
    leader: Any = None
    consensus: ConsensusResult | None = None
    comparisons: dict[str, GroupComparison] = field(default_factory=dict)
    effects: pd.DataFrame | None = None
    item_effects: pd.DataFrame | None = None
    tree: PlackettLuceTree | None = None
    subgroups: pd.DataFrame | None = None
    clusters: pd.DataFrame | None = None
    membership: pd.DataFrame | None = None
    fit: GoodnessOfFit | None = None
    history: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    bases: dict[str, str] = field(default_factory=dict)
    _intervals: PositionIntervals | None = None
    _method: str = "kemeny"
    _breakdowns: dict[str, Breakdown] = field(default_factory=dict)
    _subgroups: list[Subgroup] = field(default_factory=list)
    _cluster_profiles: list[Profile] = field(default_factory=list)
    _caveats: list[str] = field(default_factory=list)  #: the notes that are not about the file

    @property
    def differing(self) -> list[str]:
        """The columns whose groups differ, after the correction for the other columns."""
        return [name for name, result in self.comparisons.items() if differs(result)]

    @property
    def untested(self) -> list[str]:
        """The columns whose groups had too little in common, or too few voters, to be compared."""
        return [name for name, result in self.comparisons.items() if not result.tested]

    @property
    def _featured(self) -> list[str]:
        return featured_columns(self.comparisons, self._source.asked)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Lay the results out as flat tables, fit for a spreadsheet.

        Returns
        -------
        dict of DataFrame
            Those of ``items``, ``columns``, ``differences``, ``effects``, ``item_effects``,
            ``subgroups``, ``clusters``, ``first_choices`` and ``pairs`` that the analysis has. The
            p-values of ``columns`` and ``differences`` allow for all the columns that were tried.
        """
        tables = {"items": self.items.reset_index()}
        if found := self.comparisons.items():
            tests = [
                (
                    n,
                    len(r.groups),
                    corrected(r, r.pvalue if r.tested else np.nan),
                    differs(r),
                    r.set_aside,
                )
                for n, r in found
            ]
            tables["columns"] = pd.DataFrame(
                tests, columns=["column", "n_groups", "pvalue", "is_finding", "set_aside"]
            )
            parts = {name: list_differences(result, result.differences) for name, result in found}
            tables["differences"] = pd.concat(parts, names=["column"]).reset_index()
        if self.effects is not None:
            tables["effects"] = self.effects.reset_index()
        if self.item_effects is not None:
            tables["item_effects"] = self.item_effects.reset_index()
        if self.subgroups is not None:
            shares = self.subgroups.rename_axis(columns="item").stack()
            tables["subgroups"] = shares.rename("first_choice_share").reset_index()
        if self.clusters is not None:
            joints = {"order": " > ", "puts_higher": "; ", "puts_lower": "; ", "members": "; "}
            texts = {
                name: [joint.join(map(str, cell)) for cell in self.clusters[name]]
                for name, joint in joints.items()
            }
            tables["clusters"] = self.clusters.assign(**texts).reset_index()
        if self.fit is not None:
            tables |= {
                "first_choices": self.fit.first_choices.reset_index(),
                "pairs": self.fit.pairs,
            }
        return tables

    def __repr__(self) -> str:
        return "\n".join(self.findings)
