"""Figures of rankings. Needs the ``plot`` extra.

Each function draws on the Axes that it is given, or on a new one, and returns it.
"""

from permlearn._runtime.options import require_extra

require_extra("Plotting", "plot", "matplotlib")

from permlearn.plot._figures import (  # noqa: E402
    consensus_intervals,
    kernel_map,
    position_weights,
)
from permlearn.plot._findings import first_choice_fit, group_differences  # noqa: E402
from permlearn.plot._inspection import explanation, feature_effect, feature_importance  # noqa: E402
from permlearn.plot._leaderboard import leaderboard, rating_history  # noqa: E402
from permlearn.plot._methods import critical_difference, method_pairs  # noqa: E402
from permlearn.plot._pairs import pair_importance  # noqa: E402
from permlearn.plot._shares import pairwise_heatmap, position_distribution  # noqa: E402
from permlearn.plot._signature import signature  # noqa: E402
from permlearn.plot._spectral import spectral_effects  # noqa: E402
from permlearn.plot._subgroups import subgroups  # noqa: E402

__all__ = [
    "consensus_intervals",
    "critical_difference",
    "explanation",
    "feature_effect",
    "feature_importance",
    "first_choice_fit",
    "group_differences",
    "kernel_map",
    "leaderboard",
    "method_pairs",
    "pair_importance",
    "pairwise_heatmap",
    "position_distribution",
    "position_weights",
    "rating_history",
    "signature",
    "spectral_effects",
    "subgroups",
]
