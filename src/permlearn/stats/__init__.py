"""Tests and intervals."""

from permlearn.stats._groups import adjust_holm, compare_with_rest
from permlearn.stats._intervals import PositionIntervals, position_intervals
from permlearn.stats._spectral import SpectralAnalysis, spectral_analysis
from permlearn.stats._two_sample import TwoSampleResult, two_sample_test

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "PositionIntervals",
    "SpectralAnalysis",
    "TwoSampleResult",
    "position_intervals",
    "spectral_analysis",
    "two_sample_test",
]
