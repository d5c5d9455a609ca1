"""One ranking that stands for many."""

from permlearn.aggregation._consensus import METHODS, ConsensusResult, apply_rule, consensus
from permlearn.aggregation._rules import label_components
from permlearn.aggregation._tally import tally_votes

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["ConsensusResult", "consensus"]
