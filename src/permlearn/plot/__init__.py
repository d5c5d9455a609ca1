"""Figures, and a one-page report of them. Needs the ``plot`` extra.

Each function draws on the Axes that it is given, or on a new one, and returns it.
"""

from permlearn._runtime.options import require_extra

require_extra("Plotting", "plot", "matplotlib", "jinja2")

from permlearn.plot._figures import (  # noqa: E402
    consensus_intervals,
    kernel_map,
    pairwise_heatmap,
    position_distribution,
    position_weights,
)
from permlearn.plot._report import write_report  # noqa: E402

__all__ = [
    "consensus_intervals",
    "kernel_map",
    "pairwise_heatmap",
    "position_distribution",
    "position_weights",
    "write_report",
]
