"""Classifiers and regressors whose input is a ranking."""

from permlearn.rank_inputs._machines import RankingClassifier, RankingRegressor
from permlearn.rank_inputs._suquan import SuquanClassifier, SuquanRegressor
from permlearn.rank_inputs._weighted_kendall import (
    WeightedKendallClassifier,
    WeightedKendallRegressor,
)

__all__ = [
    "RankingClassifier",
    "RankingRegressor",
    "SuquanClassifier",
    "SuquanRegressor",
    "WeightedKendallClassifier",
    "WeightedKendallRegressor",
]
