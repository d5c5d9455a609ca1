"""From a regressor's name and raw targets to a fitted regressor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from permlearn._learning.rows import merge_equal
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import serial_blas
from permlearn.label_ranking._regressors.base import Regressor, Training
from permlearn.label_ranking._regressors.blend import Blend
from permlearn.label_ranking._regressors.external import External
from permlearn.label_ranking._regressors.forest import Forest
from permlearn.label_ranking._regressors.linear import Linear
from permlearn.label_ranking._regressors.neighbors import Neighbors
from permlearn.label_ranking._regressors.neural import Network
from permlearn.label_ranking._regressors.ridge import KernelRidge

BUILT_IN: dict[str, Callable[[], Regressor]] = {
    "auto": Blend,
    "ridge": KernelRidge,
    "knn": Neighbors,
    "forest": Forest,
    "neural": Network,
    "linear": Linear,
}
EFFORTS = {"low": 0.2, "medium": 1.0, "high": 5.0}


@saved_as("part.Constant")
class Constant(Regressor):
    """For training rows whose features are all the same."""

    _state = {"mean_": "f8 T"}

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        self.mean_ = data.mean
        return np.empty((0, len(self.mean_)))

    def predict(self, X: Array) -> Array:
        return np.tile(self.mean_, (len(X), 1))


class Problem(NamedTuple):
    """Everything about a fit but the targets."""

    X: Any
    weights: Array
    weighted: bool
    rng: np.random.Generator
    seeded: bool
    effort: float
    n_jobs: int | None

    def merge(self, targets: Array, n_items: int = 0) -> tuple[Training, sparse.csr_array]:
        """Merge equal feature rows; NaN targets are unobserved. Also gives the merging matrix."""
        observed = ~np.isnan(targets)
        informative = observed.any(axis=1)
        weights = self.weights * informative
        if not weights.any():
            weights = self.weights
        first, summing = merge_equal(self.X, weights, self.rng)
        summing = summing / (weights.sum() / len(first))
        merging = summing.astype(np.float32)
        if observed[weights > 0].all():
            totals = merging @ np.ones((len(targets), 1), np.float32)
        else:
            totals = merging @ observed.astype(np.float32)
        means = merging @ (targets if observed.all() else np.nan_to_num(targets))
        means /= np.maximum(totals, np.float32(1e-30))
        return Training(self.X[first], means, totals, n_items, self.effort, self.n_jobs), summing

    def fit(
        self, regressor: Any, targets: Array, n_items: int = 0
    ) -> tuple[Any, Training | None, Array]:
        """The fitted regressor; and for a built-in one, its training rows and held-out answers."""
        if not isinstance(regressor, str):
            external = External(regressor)
            seed = int(self.rng.integers(2**31)) if self.seeded else None
            external.fit(
                self.X, targets, self.weights if self.weighted else None, seed, self.n_jobs
            )
            return external, None, np.empty(0)
        data = self.merge(targets, n_items)[0]
        model = BUILT_IN[regressor]() if len(data) > 1 else Constant()
        with serial_blas():
            return model, data, model.fit(data, self.rng)
