"""Self-tuning kernel machines."""

from functools import cache

import numpy as np
from sklearn.base import clone

from permlearn._learning.ridge import local_search
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array, Seed
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn._runtime.state import ABSENT, Lengths, saved_as
from permlearn.exceptions import InputError
from permlearn.kernels import KendallKernel, MallowsKernel, RankingKernel, typical_distance
from permlearn.rank_inputs._classifier import Classifier
from permlearn.rank_inputs._curve import choose_top
from permlearn.rank_inputs._kernel_ridge import MOST_TUNED, Expansion, exact_path, fit_kernel
from permlearn.rank_inputs._regressor import Regressor
from permlearn.rank_inputs._supervised import Supervised
from permlearn.rankings import Rankings

# A narrower kernel must lower the held-out error by this share. Where few rows show no signal, the
# narrowest would win by a hair, and then give every new row the same answer.
_LEAST_GAIN = 2e-3


class _KernelMachine(Supervised):
    _state = {
        "kernel_": RankingKernel,
        "solver_": str,
        "support_": "i4 m N",
        "coef_": "f8 e o",
        "for_gaps_": (Expansion, ABSENT),
    }

    def __init__(
        self,
        kernel: RankingKernel | None = None,
        *,
        input: str = "ranks",
        max_support: int = 2000,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        self.kernel = kernel
        self.max_support = max_support
        self.input = input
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
        self.__dict__.pop("for_gaps_", None)
        sample = data.sample(MOST_TUNED)
        if self.kernel is not None:
            kernel = clone(self.kernel)
            gram = None
            if isinstance(kernel, MallowsKernel) and not kernel.hyperparameter_gamma.fixed:
                gram = _tune_gamma(kernel, KendallKernel()._gram(sample.X, None), sample)
            best = fit_kernel(kernel, data, self.max_support, gram)
        else:
            kendall = KendallKernel()._gram(sample.X, None)
            mallows = MallowsKernel()
            gram = _tune_gamma(mallows, kendall, sample)
            best = fit_kernel(KendallKernel(), data, self.max_support, kendall)
            curved = fit_kernel(mallows, data, self.max_support, gram)
            if curved.error < (1 - _LEAST_GAIN) * best.error:
                best = curved
            top = None if data.X.gapped.any() else choose_top(sample, kendall)
            if top and (weighted := fit_kernel(top, data, self.max_support)).error < best.error:
                self.for_gaps_ = best.calibrated(self, data)
                best = weighted
        expansion = best.calibrated(self, data)
        self.solver_ = best.solver
        self.kernel_ = expansion.kernel_
        self.support_ = expansion.support_
        self.coef_ = expansion.coef_
        self.intercept_ = expansion.intercept_

    def _expansion(self) -> Expansion:
        return Expansion().keep(self.kernel_, self.support_, self.coef_, self.intercept_)

    def _outputs(self, table: Rankings) -> Array:
        if not hasattr(self, "for_gaps_"):
            return self._expansion().outputs(table)
        outputs = np.empty((len(table), len(self.intercept_)))
        for rows, part in [(~table.gapped, self._expansion()), (table.gapped, self.for_gaps_)]:
            if rows.any():
                outputs[rows] = part.outputs(table[rows])
        return outputs

    def _cost_of_row(self) -> int:
        return len(self.coef_)

    def _check_state(self, lengths: Lengths) -> None:
        self._expansion()._check_state(lengths)


def _tune_gamma(kernel: MallowsKernel, kendall: Array, data: Rows) -> Array:
    """Set the kernel's gamma, and return its Gram matrix, which follows from Kendall's."""
    unit = 1 / typical_distance(data.X, data.weights)
    squares = kendall.diagonal()
    distances = (squares[:, None] + squares - 2 * kendall).clip(0) * data.X.n_pairs / 4

    def gamma(level: int) -> float:
        return float(np.clip(unit * 2.0**level, *kernel.gamma_bounds))

    @cache
    def error(level: int) -> float:
        return exact_path(np.exp(-gamma(level) * distances), data).errors().min()

    level = local_search(error, 0, -3, 5)
    if error(level) > (1 - _LEAST_GAIN) * error(0):
        level = min(level, 0)
    kernel.set_params(gamma=gamma(level))
    return np.exp(-kernel.gamma * distances)


@saved_as("RankingClassifier")
class RankingClassifier(Classifier, _KernelMachine):
    """Predict a class from a ranking, with nothing to tune.

    It is kernel ridge regression on the class indicators, with a kernel on rankings [1]_.
    Leave-one-out errors choose the penalty and a Mallows kernel's gamma, and calibrate the
    probabilities. It takes ties and gaps if the kernel does.

    Parameters
    ----------
    kernel : a kernel from `permlearn.kernels`, optional
        By default, the better of `KendallKernel` and `MallowsKernel` is used, unless a kernel that
        sees only the first k places does clearly better on held-out rows.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
    class_weight : "balanced" or dict, optional
        A factor for the weight of each class. With ``"balanced"`` all classes weigh the same, and
        the probabilities are those for equally common classes.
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
    for_gaps_ : object
        Only if the default chose the top k, which needs every item ranked: the unweighted fit,
        which answers for rows with gaps.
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

    def __init__(
        self,
        kernel: RankingKernel | None = None,
        *,
        input: str = "ranks",
        class_weight: str | dict | None = None,
        max_support: int = 2000,
        random_state: Seed = None,
        weight_kind: str | None = None,
    ) -> None:
        super().__init__(
            kernel,
            input=input,
            max_support=max_support,
            random_state=random_state,
            weight_kind=weight_kind,
        )
        self.class_weight = class_weight


@saved_as("RankingRegressor")
class RankingRegressor(Regressor, _KernelMachine):
    """Predict a number from a ranking, with nothing to tune.

    It is kernel ridge regression with a kernel on rankings [1]_. Leave-one-out errors choose the
    penalty and a Mallows kernel's gamma. It takes ties and gaps if the kernel does.

    Parameters
    ----------
    kernel : a kernel from `permlearn.kernels`, optional
        By default, the better of `KendallKernel` and `MallowsKernel` is used, unless a kernel that
        sees only the first k places does clearly better on held-out rows.
    input : {"ranks", "scores"}
        With ``"scores"``, X holds measured values, and each row is ranked with its highest first.
        The model then keeps its training rows' ranks and targets, so that it can take data with
        other columns: extra ones are ignored, and it refits itself if some are missing.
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
    for_gaps_ : object
        Only if the default chose the top k, which needs every item ranked: the unweighted fit,
        which answers for rows with gaps.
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
