"""Predict a ranking from features."""

from permlearn.label_ranking._baselines import LabelwiseRanker, NeighborsLabelRanker
from permlearn.label_ranking._conformal import ConformalRanker
from permlearn.label_ranking._ranker import LabelRanker

__all__ = ["ConformalRanker", "LabelRanker", "LabelwiseRanker", "NeighborsLabelRanker"]
