"""One ranking that stands for many."""

from permlearn.aggregation._caveats import swaps_in_words, warn_unseen
from permlearn.aggregation._comparisons import Comparisons, label_components
from permlearn.aggregation._consensus import ConsensusResult, apply_rule, consensus
from permlearn.aggregation._rules import METHODS, NEED_VOTES, order_items
from permlearn.aggregation._tally import tally_votes

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["ConsensusResult", "consensus"]
