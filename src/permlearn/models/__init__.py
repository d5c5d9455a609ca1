"""Probability models of rankings."""

from permlearn.models._mallows import Mallows
from permlearn.models._mixture import Mixture
from permlearn.models._plackett_luce import PlackettLuce

__all__ = ["Mallows", "Mixture", "PlackettLuce"]
