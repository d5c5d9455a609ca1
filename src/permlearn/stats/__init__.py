"""Tests and intervals."""

from permlearn.stats._goodness import GoodnessOfFit, goodness_of_fit
from permlearn.stats._groups import GroupComparison, compare_groups
from permlearn.stats._intervals import PositionIntervals, position_intervals
from permlearn.stats._leaderboard import leaderboard
from permlearn.stats._methods.compare import MethodComparison, compare_methods
from permlearn.stats._multiresolution import Multiresolution, multiresolution
from permlearn.stats._next import next_comparisons
from permlearn.stats._spectral import SpectralAnalysis, spectral_analysis
from permlearn.stats._two_sample import TwoSampleResult, two_sample_test

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "GoodnessOfFit",
    "GroupComparison",
    "MethodComparison",
    "Multiresolution",
    "PositionIntervals",
    "SpectralAnalysis",
    "TwoSampleResult",
    "compare_groups",
    "compare_methods",
    "goodness_of_fit",
    "leaderboard",
    "multiresolution",
    "next_comparisons",
    "position_intervals",
    "spectral_analysis",
    "two_sample_test",
]
