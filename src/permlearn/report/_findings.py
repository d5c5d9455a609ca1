"""An analysis in sentences. Rows may be people, races or judges, so they are called rankings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from permlearn.report._columns import BOX, differs
from permlearn.report._effects import FIT_LEVEL, N_SIMULATIONS
from permlearn.report._labels import Labels, decimal, in_a_list, percent, plus_minus
from permlearn.report._overall import Lead
from permlearn.report._result import Analysis
from permlearn.report._subsets import LEVEL
from permlearn.stats import GoodnessOfFit

_MOST_TOLD = 2
# A list of columns that is longer than this, in characters, is only counted.
_LONGEST_LIST = 90


def pvalue_in_words(pvalue: float) -> str:
    if np.isnan(pvalue):
        return "untested"
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.{3 if pvalue < 0.1 else 2}f}"


def describe_lead(items: pd.DataFrame, lead: Lead, labels: Labels) -> str:
    first = labels.named(items.index[0])
    if lead.pvalue > LEVEL:
        return (
            f"No item is clearly first: {first} heads the overall ranking, but is not ahead of "
            f"{labels.named(lead.rival)} by more than chance."
        )
    rivals = f"each of the next {lead.n_rivals}"
    rivals = "every other item" if lead.n_rivals == items["mean_position"].count() - 1 else rivals
    shares = items["first_choice_share"]
    text = (
        f"{first} comes first. It beats {rivals} head to head, and is the first choice in "
        f"{percent(shares.iloc[0])} of the rankings "
        f"({plus_minus(items['first_choice_margin'].iloc[0])} points)"
    )
    if shares.max() > shares.iloc[0] + 0.01:
        most = labels.named(shares.idxmax())
        return f"{text}, though {most} is put first more often ({percent(shares.max())})."
    return text + "."


def describe_board(board: pd.DataFrame, leader: Any, labels: Labels) -> list[str]:
    first, second, third = map(labels.named, board.index[:3])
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
        f"Of the {len(board):,} items, the rating is clearly above the average for "
        f"{_count(above)}, and clearly below it for {_count(below)}.",
    ]


def _count(number: int) -> str:
    return f"{number:,}" if number else "none"


def describe_time(board: pd.DataFrame, n_active: int, drifts: bool) -> list[str]:
    """Which time a leaderboard is of, if that matters."""
    sentences = []
    if drifts:
        last = board["last_played"].max()
        when = last.date() if isinstance(last, pd.Timestamp) else f"{last:.12g}"
        sentences.append(f"The strengths change over time, and these ratings are as of {when}.")
    if n_active < len(board):
        sentences.append(f"{len(board) - n_active:,} long-inactive item(s) are left out.")
    return sentences


def describe(analysis: Analysis) -> list[str]:
    """What was found beyond the overall ranking."""
    labels = analysis._source.labels
    told = analysis._featured[:_MOST_TOLD]
    sentences = [describe_comparison(analysis, name) for name in told]
    more = [name for name in analysis.differing if name not in told]
    untested = [name for name in analysis.untested if name not in told]
    alike = [name for name in analysis.comparisons if name not in (*told, *more, *untested)]
    if more:
        sentences.append(f"The rankings also differ by {list_columns(more, labels, 'and')}.")
    if alike:
        others = list_columns(alike, labels, "or", is_all=len(alike) == len(analysis.comparisons))
        sentences.append(f"No clear difference was found by {others}.")
    if untested:
        sentences.append(describe_untested(list_columns(untested, labels, "and")))
    if analysis.item_effects is not None:
        sentences.append(describe_item_effects(analysis.item_effects, labels))
    if analysis.clusters is not None:
        sentences.append(describe_clusters(analysis.clusters, labels))
    return sentences


def describe_item_effects(effects: pd.DataFrame, labels: Labels) -> str:
    found = effects[effects["is_finding"]]
    is_number = found.index == found["feature"]
    clauses = {
        "rise with": found[is_number & (found["effect"] > 0)],
        "fall with": found[is_number & (found["effect"] < 0)],
        "depend on": found[~is_number],
    }
    told = [
        f"{verb} its {in_a_list(map(labels.quoted, rows['feature'].unique()))}"
        for verb, rows in clauses.items()
        if len(rows)
    ]
    if not told:
        return "None of the items' own features clearly changes their chances."
    return f"An item's chances {', and '.join(told)}."


def list_columns(names: list[str], labels: Labels, joint: str, is_all: bool = False) -> str:
    text = in_a_list(map(labels.quoted, names), len(names), joint)
    if len(names) == 1 or len(text) <= _LONGEST_LIST:
        return text
    are_questions = any(labels.quoted(name) != name for name in names)
    noun = "questions" if are_questions else "columns"
    return f"any of the {len(names):,} {noun} tried" if is_all else f"{len(names):,} other {noun}"


def describe_untested(name: str) -> str:
    return f"Differences by {name} are untested: the groups have too little that can be compared."


def describe_comparison(analysis: Analysis, name: str) -> str:
    labels = analysis._source.labels
    result = analysis.comparisons[name]
    column = labels.quoted(name)
    if not result.tested:
        return describe_untested(column)
    if not differs(result):
        return f"No clear difference was found by {column}."
    breakdown = analysis._breakdowns[name]
    row = next(breakdown.differences.itertuples())
    positions = breakdown.positions.iloc[0][[row.group, row.versus]].sort_values()
    better, worse = (decimal(position, breakdown.digits) for position in positions)
    fans, others = (group if group in BOX else f"“{group}”" for group in positions.index)
    subject = column
    if column != name:
        subject = "that box" if fans in BOX else "the answer"
    kind = "adjusted" if breakdown.is_adjusted else "mean"
    return (
        f"The rankings differ by {column}, most clearly on {labels.named(row.Index)}: its {kind} "
        f"position is {better} where {subject} is {fans}, and {worse} where it is {others}."
    )


def describe_clusters(clusters: pd.DataFrame, labels: Labels) -> str:
    if len(clusters) == 1:
        return "No separate clusters of similar rankings were found."
    parts = []
    for row in clusters.itertuples():
        liked = [labels.named(item) for item in row.puts_higher[:2]]
        if len("".join(liked)) > _LONGEST_LIST / 2:
            del liked[1:]
        parts.append(f"{percent(row.share)} favour {in_a_list(liked) or 'no item'}")
    return (
        f"The rankings fall into {len(clusters)} clusters. Compared with the rest, "
        f"{'; '.join(parts)}."
    )


def describe_fit(fit: GoodnessOfFit, label: Callable[[Any], str] = str) -> str:
    is_floor = np.isclose(fit.pvalue * (fit.n_simulations + 1), 1)
    chance = f"p ≤ {fit.pvalue:.2g}" if is_floor else pvalue_in_words(fit.pvalue)
    if fit.pvalue > FIT_LEVEL:
        if is_floor and fit.n_simulations < N_SIMULATIONS:
            return "The time ran out before it was settled whether one Plackett-Luce model fits."
        return f"The rankings do not clearly depart from one Plackett-Luce model ({chance})."
    misses = np.sqrt(fit.first_choices["expected"]) - np.sqrt(fit.first_choices["observed"])
    worst = misses.abs().argmax()
    amount = "many" if misses.iloc[worst] > 0 else "few"
    return (
        f"One Plackett-Luce model does not fit all the rankings ({chance}): it expects too "
        f"{amount} first choices for {label(misses.index[worst])}."
    )
