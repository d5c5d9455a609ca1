"""Self-tuning kernel machines."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone

from permlearn._learning.ridge import PENALTIES, RidgePath, local_search, whitening
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn._runtime.state import Lengths, saved_as
from permlearn.exceptions import InputError
from permlearn.kernels import KendallKernel, MallowsKernel, RankingKernel, typical_distance
from permlearn.rank_inputs._supervised import (
    MOST_CHECKED,
    Classifier,
    Regressor,
    Supervised,
)
from permlearn.rankings import Rankings, check_levels


class _Fit(NamedTuple):
    error: float
    kernel: RankingKernel
    solver: str
    support: Rankings
    coef: Array
    intercept: Array
    held_out: Array


class _KernelMachine(Supervised):
    _state = {"kernel_": RankingKernel, "solver_": str, "support_": "i4 m N", "coef_": "f8 e o"}

    def __init__(
        self,
        kernel: RankingKernel | None = None,
        *,
        max_support: int = 2000,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.kernel = kernel
        self.max_support = max_support
        self.random_state = random_state
        self.weight_kind = weight_kind

    def _is_directed(self) -> bool:
        return getattr(self.kernel, "_directed", False)

    def _takes_gaps(self) -> bool:
        return getattr(self.kernel, "_takes_gaps", True)

    def _refuse(self, table: Rankings) -> None:
        if not isinstance(self.kernel, RankingKernel | None):
            raise InputError(
                option("kernel", text="kernel") + " must be None or one from permlearn.kernels, "
                f"such as KendallKernel(), not {self.kernel!r}."
            )
        (self.kernel or KendallKernel())._refuse(table)

    def _learn(self, data: Rows) -> None:
        size = min(check_count("max_support", self.max_support), len(data))
        way_out = "Lower " + option("max_support", text="max_support") + "."
        check_array_size((6, size, size), "The working matrices", way_out)
        kernels = [KendallKernel(), MallowsKernel()] if self.kernel is None else [self.kernel]
        fits = (self._fit_kernel(_tune(clone(kernel), data), data) for kernel in kernels)
        best = min(fits, key=lambda fit: fit.error)
        self.kernel_ = best.kernel
        self.solver_ = best.solver
        self.support_ = best.support.levels
        slope, shift = self._calibrate(best.held_out, data[: len(best.held_out)])
        self.coef_ = slope * best.coef
        self.intercept_ = slope * best.intercept + shift

    def _fit_kernel(self, kernel: RankingKernel, data: Rows) -> _Fit:
        table = data.X
        mean = np.average(data.targets, axis=0, weights=data.weights)
        support = table[: self.max_support]
        centred = data.targets - mean
        if len(table) <= self.max_support:
            gram = kernel._gram(table, None)
            solver = "exact"
            back = np.array(1 / _spread(gram))
            path = RidgePath.from_gram(gram * back, centred, data.weights, data.groups)
        else:
            checked = np.arange(min(len(table), MOST_CHECKED))
            if kernel._n_features(table.n_items) <= self.max_support:
                solver = "features"
                support = table[:0]
                back = np.array(_spread(kernel._gram(table[:256], None)) ** -0.5)
            else:
                landmarks = data[::-1].sample(-(-self.max_support // 2))
                solver = "nystroem"
                support = landmarks.X
                gram = kernel._gram(support, None)
                back = whitening(gram) / _spread(gram) ** 0.5
            path = RidgePath.from_features(
                lambda rows: np.dot(_describe(kernel, support, table[rows]), back),
                centred,
                data.weights,
                checked,
                groups=data.groups,
            )
        errors = path.errors()
        coef, intercept = path.coefficients(penalty := PENALTIES[errors.argmin()])
        answer = np.dot(back, coef), intercept + mean, path.held_out(penalty) + mean
        return _Fit(errors.min(), kernel, solver, support, *answer)

    def _calibrate(self, held_out: Array, data: Rows) -> tuple[float, Array]:
        """A slope and shifts that turn the ridge's predictions into outputs."""
        return 1.0, np.zeros(1)

    def _outputs(self, table: Rankings) -> Array:
        support = Rankings.from_levels(self.support_)
        return _describe(self.kernel_, support, table) @ self.coef_ + self.intercept_

    def _cost_of_row(self) -> int:
        return len(self.coef_)

    def _check_state(self, lengths: Lengths) -> None:
        if len(self.support_):
            self.kernel_._refuse(check_levels(self.support_))


def _describe(kernel: RankingKernel, support: Rankings, table: Rankings) -> Array:
    """Kernel values against the support rows; without any, the kernel's explicit features."""
    return kernel._gram(table, support) if len(support) else kernel._features(table)


def _spread(gram: Array) -> float:
    """The variance of the rows in the kernel's feature space."""
    return max(gram.diagonal().mean() - gram.mean(), 1e-9 * gram.diagonal().mean()) or 1.0


def _tune(kernel: RankingKernel, data: Rows) -> RankingKernel:
    """Choose a Mallows kernel's gamma, on at most a thousand rows."""
    if not isinstance(kernel, MallowsKernel) or kernel.hyperparameter_gamma.fixed:
        return kernel
    sample = data.sample(1000)
    centred = sample.targets - np.average(sample.targets, axis=0, weights=sample.weights)
    unit = 1 / typical_distance(sample.X, sample.weights)
    decayed = MallowsKernel(unit)._gram(sample.X, None)

    def gamma(level: int) -> float:
        return float(np.clip(unit * 2.0**level, *kernel.gamma_bounds))

    @cache
    def error(level: int) -> float:
        gram = decayed ** (gamma(level) / unit)
        path = RidgePath.from_gram(gram / _spread(gram), centred, sample.weights, sample.groups)
        return path.errors().min()

    return kernel.set_params(gamma=gamma(local_search(error, 0, -3, 5)))


@saved_as("RankingClassifier")
class RankingClassifier(Classifier, _KernelMachine):
    """Predict a class from a ranking, with nothing to tune.

    It is kernel ridge regression on the class indicators, with a kernel on rankings [1]_.
    Leave-one-out errors choose the penalty and a Mallows kernel's gamma, and calibrate the
    probabilities. It takes ties and gaps if the kernel does.

    Parameters
    ----------
    kernel : a kernel from `permlearn.kernels`, optional
        By default, the better of `KendallKernel` and `MallowsKernel` is used.
    max_support : int
        With more distinct rankings than this, the fit is linear in the rows: exact on explicit
        features if there are no more than this, and otherwise a Nyström approximation from half
        as many rows.
    random_state : int or generator, optional
        Draws the rows that tune the kernel and the Nyström rows.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    kernel_ : kernel
        The kernel that was chosen, with its tuned options.
    solver_ : {"exact", "features", "nystroem"}
        How the model was fitted. Only ``"nystroem"`` is an approximation.
    classes_ : ndarray
        The classes, in sorted order.
    support_ : ndarray of shape (support rows, n)
        The training rankings that predictions are compared with; none for ``"features"``.
    coef_ : ndarray of shape (support rows or features, outputs)
        The weight of each support row or, if there are none, of each of the kernel's features.
        For weights that mean the same under every solver, use `inspection.pair_importance`.
    seen_ : object or None
        Where repeats of a ranking show more than the model has learned, the predictions for the
        rankings seen in `fit`, each moved towards the mean of its own rows.
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    RankingRegressor : The same machine for a numeric target.
    WeightedKendallClassifier : Learns which positions matter.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The Kendall and Mallows kernels for permutations", ICML, 2015.

    Examples
    --------
    >>> ranks = [[1, 2, 3], [1, 3, 2], [2, 1, 3], [3, 2, 1], [3, 1, 2], [2, 3, 1]]
    >>> model = RankingClassifier().fit(ranks, ["a", "a", "a", "c", "c", "c"])
    >>> model.predict([[1, None, 2], [2, None, 1]]).tolist()
    ['a', 'c']
    """

    def _calibrate(self, held_out: Array, data: Rows) -> tuple[float, Array]:
        centre = held_out.mean(axis=0)
        spread = float(held_out.std()) + 1e-3
        scores = (held_out - centre) / spread
        strength = 0.1 / len(held_out)

        def objective(point: Array) -> tuple[float, Array]:
            loss, slopes = self._loss(point[0] * scores + point[1:], data)
            gradient = np.append((slopes * scores).sum(), slopes.sum(axis=0))
            return loss + strength * float(point @ point) / 2, gradient + strength * point

        # A slope of at least the linear model's own keeps few rows from flattening a real signal.
        bounds = [(spread, None)] + [(None, None)] * len(centre)
        point = minimize(objective, np.ones(len(bounds)), jac=True, bounds=bounds).x
        return float(point[0] / spread), point[1:] - point[0] * centre / spread


@saved_as("RankingRegressor")
class RankingRegressor(Regressor, _KernelMachine):
    """Predict a number from a ranking, with nothing to tune.

    It is kernel ridge regression with a kernel on rankings [1]_. Leave-one-out errors choose the
    penalty and a Mallows kernel's gamma. It takes ties and gaps if the kernel does.

    Parameters
    ----------
    kernel : a kernel from `permlearn.kernels`, optional
        By default, the better of `KendallKernel` and `MallowsKernel` is used.
    max_support : int
        With more distinct rankings than this, the fit is linear in the rows: exact on explicit
        features if there are no more than this, and otherwise a Nyström approximation from half
        as many rows.
    random_state : int or generator, optional
        Draws the rows that tune the kernel and the Nyström rows.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    kernel_ : kernel
        The kernel that was chosen, with its tuned options.
    solver_ : {"exact", "features", "nystroem"}
        How the model was fitted. Only ``"nystroem"`` is an approximation.
    support_ : ndarray of shape (support rows, n)
        The training rankings that predictions are compared with; none for ``"features"``.
    coef_ : ndarray of shape (support rows or features, outputs)
        The weight of each support row or, if there are none, of each of the kernel's features.
        For weights that mean the same under every solver, use `inspection.pair_importance`.
    seen_ : object or None
        Where repeats of a ranking show more than the model has learned, the predictions for the
        rankings seen in `fit`, each moved towards the mean of its own rows.
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    RankingClassifier : The same machine for classes.
    WeightedKendallRegressor : Learns which positions matter.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The Kendall and Mallows kernels for permutations", ICML, 2015.

    Examples
    --------
    >>> ranks = [[1, 2, 3], [1, 3, 2], [2, 1, 3], [3, 2, 1], [3, 1, 2], [2, 3, 1]]
    >>> RankingRegressor().fit(ranks, [1, 1, 2, 3, 3, 2]).predict([[3, 1, 1]]).round(1)
    array([3.])
    """
