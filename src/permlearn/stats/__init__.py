"""Tests and intervals."""

from permlearn.stats._groups import adjust_holm, compare_with_rest
from permlearn.stats._intervals import PositionIntervals, position_intervals
from permlearn.stats._two_sample import TwoSampleResult, two_sample_test

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["PositionIntervals", "TwoSampleResult", "position_intervals", "two_sample_test"]
