"""Classifiers and regressors whose input is a ranking."""

from permlearn.rank_inputs._kernel_ridge import Expansion
from permlearn.rank_inputs._machines import RankingClassifier, RankingRegressor
from permlearn.rank_inputs._signature import PairSignatureClassifier
from permlearn.rank_inputs._supervised import Supervised
from permlearn.rank_inputs._suquan import SuquanClassifier, SuquanRegressor
from permlearn.rank_inputs._weighted_kendall import (
    WeightedKendallClassifier,
    WeightedKendallRegressor,
)

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "PairSignatureClassifier",
    "RankingClassifier",
    "RankingRegressor",
    "SuquanClassifier",
    "SuquanRegressor",
    "WeightedKendallClassifier",
    "WeightedKendallRegressor",
]
