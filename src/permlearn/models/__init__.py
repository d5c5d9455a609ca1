"""Probability models of rankings."""

from permlearn.models._density.model import RankingDensity
from permlearn.models._luce.likelihood import likelihood
from permlearn.models._luce.model import WEAK_PRIOR, PlackettLuce, maximise
from permlearn.models._mallows.model import Mallows
from permlearn.models._mixture import Mixture

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["Mallows", "Mixture", "PlackettLuce", "RankingDensity"]
