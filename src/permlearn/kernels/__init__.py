"""Positive semi-definite kernels on rankings. ``kernel(X, Y=None)`` is the Gram matrix."""

from permlearn.kernels._diffusion import DiffusionKernel
from permlearn.kernels._higher_order import HigherOrderKendallKernel
from permlearn.kernels._kendall import KendallKernel, MallowsKernel
from permlearn.kernels._position_kernel import PositionKernel
from permlearn.kernels._spearman import SpearmanKernel
from permlearn.kernels._weighted import (
    Additive,
    Average,
    Multiplicative,
    PositionMatrix,
    TopK,
    WeightedKendallKernel,
)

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
