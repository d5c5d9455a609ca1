"""What the figures of a report rest on, in sentences."""

import re

from permlearn.rankings import Observations
from permlearn.report._labels import in_a_list
from permlearn.report._profiles import Profile
from permlearn.report._selection import Selected

_ASKS = re.compile(r"[?？]|\b(rank|order|sort|rate|prefer|please)", re.I)


def describe_bases(
    given: Observations, selected: Selected, whole: Profile, question: str, relations: list[str]
) -> dict[str, str]:
    """A sentence or two under each heading. ``relations`` names the columns of related rows."""
    observed = selected.observed
    shared = selected.labels.shared
    bases = {}
    if question or _ASKS.search(shared):
        bases["Question"] = question or shared
    if shared and shared != bases.get("Question"):
        bases["Wording of the items"] = shared
    if selected.filter:
        bases["Filter"] = (
            f"Only the rows where {selected.filter}: {selected.n_kept:,} of {len(given):,}."
        )
    bases["Base"] = _describe_answers(selected, whole)
    if (n_items := observed.table.n_items) < given.table.n_items:
        bases["Items"] = (
            f"{n_items:,} of the {given.table.n_items:,} items were chosen. Positions and first "
            "choices are among those alone."
        )
    bases["Weighting"] = _describe_weights(observed)
    if observed.groups is not None:
        counts = in_a_list(f"{len(set(column)):,}" for column in observed.groups.T.tolist())
        names = f", by {in_a_list(relations)}" if relations else ""
        bases["Related rows"] = (
            f"The rows come in {counts} related sets{names}. Every margin and test allows for that."
        )
    bases["Effective sample size"] = f"{whole.effective_size:,.0f}" + (
        "."
        if observed.counts_voters
        else ". The answers are as precise as that many independent, unweighted ones."
    )
    return bases


def _describe_answers(selected: Selected, whole: Profile) -> str:
    n_rows = len(selected.observed)
    text = f"All {n_rows:,} rows gave an answer." if n_rows > 1 else "One row gave an answer."
    if n_blank := selected.n_kept - n_rows:
        text = (
            f"{n_rows:,} of {selected.n_kept:,} rows gave an answer. The other {n_blank:,} rank "
            "nothing or have no weight, and count in no figure."
        )
    if whole.size != n_rows:
        text += f" Rows that count several alike make {whole.size:,} answers in all."
    return text


def _describe_weights(observed: Observations) -> str:
    weights = observed.weights
    if weights.min() == weights.max() and observed.weight_kind == "survey":
        return "Unweighted, since all the weights are equal."
    if observed.weight_kind == "survey":
        return "Weighted. Shares and positions use the survey weights, and counts do not."
    return "Unweighted. Every answer counts once."
