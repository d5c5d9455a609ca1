"""Tests and intervals."""

from permlearn.stats._intervals import PositionIntervals, position_intervals
from permlearn.stats._two_sample import TwoSampleResult, two_sample_test

__all__ = ["PositionIntervals", "TwoSampleResult", "position_intervals", "two_sample_test"]
