"""An analysis in sentences. Rows may be people, races or judges, so they are called rankings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from permlearn.report._columns import corrected, differs
from permlearn.report._effects import FIT_LEVEL, N_SIMULATIONS
from permlearn.report._overall import Lead
from permlearn.report._result import Analysis, list_differences
from permlearn.report._subsets import LEVEL
from permlearn.stats import GoodnessOfFit, GroupComparison


def pvalue_in_words(pvalue: float) -> str:
    if np.isnan(pvalue):
        return "untested"
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.{3 if pvalue < 0.1 else 2}f}"


def in_a_list(values: Iterable[Any], most: int = 6, joint: str = "and") -> str:
    """``a, b and c``."""
    names = [str(value) for value in values]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def describe_lead(items: pd.DataFrame, lead: Lead) -> str:
    first = items.index[0]
    share = items["first_choice_share"].iloc[0]
    if lead.pvalue > LEVEL:
        return (
            f"No item is clearly first: {first} heads the overall ranking, but is not ahead of "
            f"{lead.rival} by more than chance."
        )
    rivals = f"each of the next {lead.n_rivals}"
    rivals = "every other item" if lead.n_rivals == items["mean_position"].count() - 1 else rivals
    return (
        f"{first} comes first. It beats {rivals} head to head, and is the first choice in "
        f"{share:.0%} of the rankings."
    )


def describe_board(board: pd.DataFrame, leader: Any) -> list[str]:
    first, second, third = board.index[:3]
    lead = (
        f"No item is clearly first: {first} has the highest rating, followed by {second} and "
        f"{third}, but its lead could be down to chance."
        if leader is None
        else f"{first} comes first, with a rating that is clearly above every other."
    )
    # The intervals hold one at a time, so they are widened to hold for all the items at once.
    widening = ndtri(LEVEL / 2 / len(board)) / ndtri(LEVEL / 2)
    margins = widening * (board["upper"] - board["rating"])
    above = (board["rating"] > margins).sum()
    below = (board["rating"] < -margins).sum()
    if not above + below:
        return [lead, "No item is clearly above or below the average."]
    return [
        lead,
        f"Of the {len(board):,} items, the rating is clearly above the average for {above:,}, "
        f"and clearly below it for {below:,}.",
    ]


def describe(analysis: Analysis) -> list[str]:
    """What was found beyond the overall ranking."""
    comparisons = analysis.comparisons
    asked = analysis._source.asked
    told = analysis._featured
    sentences = [describe_comparison(name, comparisons[name]) for name in told]
    if more := [name for name in analysis.differing if name not in told]:
        sentences.append(f"The rankings also differ by {in_a_list(more)}.")
    settled = [asked, *analysis.differing, *analysis.untested]
    if alike := [name for name in comparisons if name not in settled]:
        sentences.append(f"No clear difference was found by {in_a_list(alike, joint='or')}.")
    if untested := [name for name in analysis.untested if name != asked]:
        sentences.append(describe_untested(in_a_list(untested)))
    if analysis.clusters is not None:
        sentences.append(describe_clusters(analysis.clusters))
    if analysis.fit is not None and analysis.fit.pvalue <= FIT_LEVEL:
        sentences.append(describe_fit(analysis.fit))
    return sentences


def describe_untested(name: str) -> str:
    return f"Differences by {name} are untested: the groups have too little that can be compared."


def describe_comparison(name: str, result: GroupComparison) -> str:
    if not result.tested:
        return describe_untested(name)
    chance = pvalue_in_words(corrected(result, result.pvalue))
    if not differs(result):
        return f"No clear difference was found by {name} ({chance})."
    row = next(list_differences(result, result.table).itertuples())
    sides = [(row.group_position, row.group), (row.versus_position, row.versus)]
    (better, fans), (worse, others) = sorted(sides)
    digits = 1 if worse - better >= 0.2 else 2
    reduced = " among what all groups ranked" if result.set_aside else ""
    return (
        f"The rankings differ by {name}, most clearly on {row.Index}: its mean position{reduced} "
        f"is {better:.{digits}f} where {name} is {fans}, and {worse:.{digits}f} where it is "
        f"{others} ({chance})."
    )


def describe_clusters(clusters: pd.DataFrame) -> str:
    if len(clusters) == 1:
        return "No separate clusters of similar rankings were found."
    parts = (
        f"{row.order[0]} and {row.order[1]} ({row.share:.0%})" for row in clusters.itertuples()
    )
    return f"The rankings fall into {len(clusters)} clusters, led by: {'; '.join(parts)}."


def describe_fit(fit: GoodnessOfFit) -> str:
    is_floor = np.isclose(fit.pvalue * (fit.n_simulations + 1), 1)
    chance = f"p ≤ {fit.pvalue:.2g}" if is_floor else pvalue_in_words(fit.pvalue)
    if fit.pvalue > FIT_LEVEL:
        if is_floor and fit.n_simulations < N_SIMULATIONS:
            return "The time ran out before it was settled whether one simple model fits."
        return f"The rankings do not clearly depart from one simple model ({chance})."
    shares = fit.first_choices
    worst = np.abs(np.sqrt(shares["observed"]) - np.sqrt(shares["expected"])).argmax()
    return (
        f"One simple model does not fit all the rankings ({chance}): it expects "
        f"{shares['expected'].iloc[worst]:.1%} of the first choices to go to "
        f"{shares.index[worst]}, which gets {shares['observed'].iloc[worst]:.1%}."
    )
