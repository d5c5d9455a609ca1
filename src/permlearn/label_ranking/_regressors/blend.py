"""A non-negative blend of the other regressors, weighted by their held-out predictions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import count_threads, map_threads
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.forest import Forest
from permlearn.label_ranking._regressors.linear import Linear
from permlearn.label_ranking._regressors.metric import average_scales, learn_scales
from permlearn.label_ranking._regressors.neighbors import Neighbors
from permlearn.label_ranking._regressors.neural import Network
from permlearn.label_ranking._regressors.ridge import KernelRidge

MEMBERS = ("neural", "forest", "ridge", "quadratic", "linear", "knn")
# How hard the weights are pulled towards equal, counted in rows that the best member gets wrong.
_SHRINKAGE = 12.0
# On very few rows, they are pulled towards this much more for the linear model than for another.
_TINY_LINEAR_PRIOR = 10.0


@saved_as("part.Blend")
class Blend(Regressor):
    """``weights_`` has one entry for each of `MEMBERS`; ``members_`` keeps those that count."""

    _state = {"weights_": f"f8 {len(MEMBERS)}", "members_": list[Regressor]}

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        scales = learn_scales(data)
        # With few rows for each scale, held-out rows that helped to learn them flatter the ridge.
        is_small = data.is_tiny or len(data) <= min(10 * data.X.shape[1], 1000)
        members = [
            Network(),
            Forest(),
            KernelRidge(average_scales(scales), scales if is_small else None),
            Linear(squares=True),
            Linear(),
            Neighbors(scales),
        ]
        # Members run side by side, so that one which holds the GIL overlaps with one that does not.
        shared = replace(data, n_jobs=max(1, count_threads(data.n_jobs) // 2))
        tasks = zip(members, rng.spawn(len(members)), strict=True)
        held_out = map_threads(lambda task: task[0].fit(shared, task[1]), tasks, data.n_jobs)
        self.weights_ = blend_weights(held_out, data)
        self.members_ = [m for m, weight in zip(members, self.weights_, strict=True) if weight]
        return np.tensordot(self.weights_, held_out, 1)

    def predictor(self) -> Callable[[Array], Array]:
        parts = list(zip(self.weights_[self.weights_ > 0], self.members_, strict=True))
        predictors = [(weight, member.predictor()) for weight, member in parts]
        return lambda X: np.sum([weight * predict(X) for weight, predict in predictors], axis=0)


def blend_weights(held_out: list[Array], data: Training) -> Array:
    """Non-negative least squares, with weights that add up to 1."""
    rows, count = slice(data.n_checked), len(held_out)
    root = np.sqrt(data.weights[rows])
    errors = np.array([(root * (part - data.targets[rows])).ravel() for part in held_out])
    products = errors @ errors.T
    products /= products.diagonal().min() + 1e-9 * products.diagonal().max() + 1e-300
    # An accurate member errs on few rows, and only those say anything about the weights.
    by_row = (errors[products.diagonal().argmin()] ** 2).reshape(data.n_checked, -1).sum(axis=1)
    if data.groups is not None:
        by_row = np.bincount(data.groups[rows], by_row)
    n_effective = max(1.0, by_row.sum() ** 2 / (by_row @ by_row + 1e-300))
    prior = np.where(data.is_tiny & (np.array(MEMBERS) == "linear"), _TINY_LINEAR_PRIOR, 1)
    products += np.diag(_SHRINKAGE / n_effective / prior)
    # Minimising w' P w with sum(w) = 1 is, up to scale, minimising w' P w - 2 sum(w).
    factor = np.linalg.cholesky(products)
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
    weights[weights < 0.01 * weights.sum()] = 0
    return weights / weights.sum()
