"""Positive semi-definite kernels on rankings. ``kernel(X, Y=None)`` is the Gram matrix."""

from permlearn.kernels._base import RankingKernel
from permlearn.kernels._chains import break_ties, weigh_items_in_chains, weigh_positions_in_chains
from permlearn.kernels._diffusion import DiffusionKernel
from permlearn.kernels._higher_order import HigherOrderKendallKernel, position_factors
from permlearn.kernels._kendall import KendallKernel, MallowsKernel, typical_distance
from permlearn.kernels._position_kernel import PositionKernel
from permlearn.kernels._spearman import SpearmanKernel
from permlearn.kernels._weighted import WeightedKendallKernel
from permlearn.rankings import Additive, Average, Multiplicative, PositionMatrix, TopK

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = [
    "Additive",
    "Average",
    "DiffusionKernel",
    "HigherOrderKendallKernel",
    "KendallKernel",
    "MallowsKernel",
    "Multiplicative",
    "PositionKernel",
    "PositionMatrix",
    "SpearmanKernel",
    "TopK",
    "WeightedKendallKernel",
]
