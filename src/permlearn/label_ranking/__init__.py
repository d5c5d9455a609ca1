"""Predict a ranking from features."""

from permlearn._learning.ranker import RankingsOutput
from permlearn.label_ranking._baselines import LabelwiseRanker, NeighborsLabelRanker
from permlearn.label_ranking._conformal import ConformalRanker, last_step
from permlearn.label_ranking._outcomes import OutcomeRanker, find_outcome_ranker
from permlearn.label_ranking._ranker import LabelRanker
from permlearn.label_ranking.items.ranker import ItemRanker

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "ConformalRanker",
    "ItemRanker",
    "LabelRanker",
    "LabelwiseRanker",
    "NeighborsLabelRanker",
    "OutcomeRanker",
]
