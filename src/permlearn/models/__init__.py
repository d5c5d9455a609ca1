"""Probability models of rankings."""

from permlearn.models._covariates.item_features import differ_by_row, take_item_features
from permlearn.models._covariates.regression import PlackettLuceRegression
from permlearn.models._covariates.tree import PlackettLuceTree
from permlearn.models._density.model import RankingDensity
from permlearn.models._mallows.bayesian import BayesianMallows
from permlearn.models._mallows.model import Mallows
from permlearn.models._mixture import Mixture
from permlearn.models._plackett_luce import PlackettLuce
from permlearn.models._ratings.belief import Belief, believe
from permlearn.models._ratings.controls import look_up_controls
from permlearn.models._ratings.forward import evaluate_forecasts
from permlearn.models._ratings.model import OUTCOMES, Ratings

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "BayesianMallows",
    "Mallows",
    "Mixture",
    "PlackettLuce",
    "PlackettLuceRegression",
    "PlackettLuceTree",
    "RankingDensity",
    "Ratings",
    "evaluate_forecasts",
]
