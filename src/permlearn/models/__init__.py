"""Probability models of rankings."""

from permlearn.models._luce_likelihood import likelihood
from permlearn.models._mallows import Mallows
from permlearn.models._mixture import Mixture
from permlearn.models._plackett_luce import WEAK_PRIOR, PlackettLuce, maximise

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["Mallows", "Mixture", "PlackettLuce"]
