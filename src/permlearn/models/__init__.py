"""Probability models of rankings."""

from permlearn.models._covariates.regression import PlackettLuceRegression
from permlearn.models._covariates.tree import PlackettLuceTree
from permlearn.models._density.model import RankingDensity
from permlearn.models._luce.choices import Choices, Likelihood, log_odds
from permlearn.models._luce.covariance import approximate_variances, covariance_matrix
from permlearn.models._luce.design import to_entries
from permlearn.models._luce.evidence import Census, find_obstacle, link_by_wins, warn_never_meet
from permlearn.models._luce.likelihood import EntryLikelihood
from permlearn.models._luce.local import fit_local_worths
from permlearn.models._luce.model import TIES, PlackettLuce
from permlearn.models._luce.newton import WEAK_PRIOR, Prior, maximise
from permlearn.models._mallows.bayesian import BayesianMallows
from permlearn.models._mallows.model import Mallows
from permlearn.models._mixture import Mixture

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "BayesianMallows",
    "Mallows",
    "Mixture",
    "PlackettLuce",
    "PlackettLuceRegression",
    "PlackettLuceTree",
    "RankingDensity",
]
