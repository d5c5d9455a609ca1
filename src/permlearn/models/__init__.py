"""Probability models of rankings."""

from permlearn.models._covariates.regression import PlackettLuceRegression
from permlearn.models._covariates.tree import PlackettLuceTree
from permlearn.models._density.model import RankingDensity
from permlearn.models._mallows.bayesian import BayesianMallows
from permlearn.models._mallows.model import Mallows
from permlearn.models._mixture import Mixture
from permlearn.models._plackett_luce import PlackettLuce
from permlearn.models._ratings.model import Ratings

__all__ = [
    "BayesianMallows",
    "Mallows",
    "Mixture",
    "PlackettLuce",
    "PlackettLuceRegression",
    "PlackettLuceTree",
    "RankingDensity",
    "Ratings",
]
