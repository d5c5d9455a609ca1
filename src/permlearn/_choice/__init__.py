"""The one choice model: Plackett-Luce rows whose entries have utilities.

A `Utility` is a sum of terms, which turn parameters into a number for each entry. `Choices` gives
the likelihood of a table under it, `fit_choices` maximises that under a `Prior`, and `Inference`
says how sure the result is.
"""

from permlearn._choice.blocks import to_array
from permlearn._choice.choices import Choices, Likelihood, log_odds
from permlearn._choice.described import DescribedChoices
from permlearn._choice.draw_odds import fit_draw_odds, score_games
from permlearn._choice.entries import Entries, entries_of, find_draws, list_ranked, to_entries
from permlearn._choice.evidence import Census, Pairs, find_obstacle, link_by_wins, warn_never_meet
from permlearn._choice.inference import (
    Errors,
    Inference,
    covariance_matrix,
    errors_within,
    robust_covariance,
    scatters_more,
)
from permlearn._choice.likelihood import EntryLikelihood
from permlearn._choice.local import fit_local_worths
from permlearn._choice.panel import Panel, normal_draws
from permlearn._choice.prior import WEAK_PRIOR, Prior
from permlearn._choice.solver import ChoiceFit, fit_choices, maximise, solve
from permlearn._choice.tastes import FIRST_SPREAD, MixedLogit, Tastes
from permlearn._choice.terms import EntryEffects, ItemWorths, RowEffects, Term, Utility

TIES = ("half", "davidson", "unrecorded")
