"""Kernel ridge regression on rankings, with the penalty chosen by held-out errors."""

from typing import NamedTuple

import numpy as np

from permlearn._learning.ridge import PENALTIES, RidgePath, whitening
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn.kernels import RankingKernel
from permlearn.rank_inputs._supervised import MOST_CHECKED, Supervised
from permlearn.rankings import Rankings, check_levels

#: The most rows on which kernels are tuned and compared.
MOST_TUNED = 1000


@saved_as("part.KernelExpansion")
class Expansion:
    """A weighted sum of kernel values against support rows or, without any, of features."""

    _state = {
        "kernel_": RankingKernel,
        "support_": "i4 m N",
        "coef_": "f8 e o",
        "intercept_": "f8 o",
    }

    def keep(
        self, kernel: RankingKernel, support: Array, coef: Array, intercept: Array
    ) -> "Expansion":
        self.kernel_ = kernel
        self.support_ = support
        self.coef_ = coef
        self.intercept_ = intercept
        return self

    def outputs(self, table: Rankings) -> Array:
        support = Rankings.from_levels(self.support_)
        return _describe(self.kernel_, support, table) @ self.coef_ + self.intercept_

    def _check_state(self, lengths: Lengths) -> None:
        if len(self.support_):
            self.kernel_._refuse(check_levels(self.support_))


class KernelFit(NamedTuple):
    error: float
    kernel: RankingKernel
    solver: str
    penalty: float
    support: Rankings
    coef: Array
    intercept: Array
    held_out: Array

    def calibrated(self, model: Supervised, data: Rows) -> Expansion:
        """The fit, on the scale of the model's outputs."""
        slope, shift = model._calibrate(self.held_out, data[: len(self.held_out)])
        intercept = slope * self.intercept + shift
        return Expansion().keep(self.kernel, self.support.levels, slope * self.coef, intercept)


def fit_kernel(
    kernel: RankingKernel,
    data: Rows,
    max_support: int,
    gram: Array | None = None,
    penalty: float | None = None,
) -> KernelFit:
    """``gram`` spares computing the kernel again, if it covers all the rows."""
    table = data.X
    mean = np.average(data.targets, axis=0, weights=data.weights)
    centred = data.targets - mean
    if len(table) <= max_support:
        if gram is None or len(gram) < len(table):
            gram = kernel._gram(table, None)
        solver = "exact"
        support = table
        back = np.array(1 / spread(gram))
        path = exact_path(gram, data)
    else:
        checked = np.arange(min(len(table), MOST_CHECKED))
        if kernel._n_features(table.n_items) <= max_support:
            solver = "features"
            support = table[:0]
            back = np.array(spread(kernel._gram(table[:256], None)) ** -0.5)
        else:
            solver = "nystroem"
            support = data[::-1].sample(-(-max_support // 2)).X
            gram = kernel._gram(support, None)
            back = whitening(gram) / spread(gram) ** 0.5
        path = RidgePath.from_features(
            lambda rows: np.dot(_describe(kernel, support, table[rows]), back),
            centred,
            data.weights,
            checked,
            groups=data.groups,
        )
    errors = path.errors()
    # No eigenvalue exceeds the number of rows. A larger penalty would hardly turn the fit, only
    # shrink it, until the intercept's rounding put every new row in one class.
    penalty = penalty or float(min(PENALTIES[errors.argmin()], len(table)))
    coef, intercept = path.coefficients(penalty)
    answer = np.dot(back, coef), intercept + mean, path.held_out(penalty) + mean
    return KernelFit(errors.min(), kernel, solver, penalty, support, *answer)


def exact_path(gram: Array, data: Rows) -> RidgePath:
    return RidgePath.from_gram(gram / spread(gram), centre(data), data.weights, data.groups)


def centre(data: Rows) -> Array:
    """The targets, less their mean."""
    return data.targets - np.average(data.targets, axis=0, weights=data.weights)


def spread(gram: Array) -> float:
    """The variance of the rows in the kernel's feature space."""
    return max(gram.diagonal().mean() - gram.mean(), 1e-9 * gram.diagonal().mean()) or 1.0


def _describe(kernel: RankingKernel, support: Rankings, table: Rankings) -> Array:
    """Kernel values against the support rows; without any, the kernel's explicit features."""
    return kernel._gram(table, support) if len(support) else kernel._features(table)
