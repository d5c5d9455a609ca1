"""Predict a ranking from features."""

from permlearn._learning.ranker import RankingsOutput
from permlearn.label_ranking._baselines import LabelwiseRanker, NeighborsLabelRanker
from permlearn.label_ranking._conformal import ConformalRanker, last_step
from permlearn.label_ranking._outcomes import OutcomeRanker, find_outcome_ranker
from permlearn.label_ranking._ranker import LabelRanker
from permlearn.label_ranking.items.blend import ITEM_REGRESSORS
from permlearn.label_ranking.items.lines import Lines, as_long_frame
from permlearn.label_ranking.items.long_form import to_long_form
from permlearn.label_ranking.items.ranker import ItemRanker
from permlearn.label_ranking.items.sets import Sets, observe_sets, predict_utility

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "ConformalRanker",
    "ItemRanker",
    "LabelRanker",
    "LabelwiseRanker",
    "NeighborsLabelRanker",
    "OutcomeRanker",
]
