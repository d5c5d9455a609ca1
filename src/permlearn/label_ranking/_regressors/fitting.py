"""From a regressor's name and raw targets to a fitted regressor."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from permlearn._learning.repeats import Repeats, SeenInputs, shrink_repeats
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
    """For training rows whose features are all the same, or that are all of one group."""

    _state = {"mean_": "f8 T"}

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        self.mean_ = data.mean
        return np.empty((0, len(self.mean_)))

    def predict(self, X: Array) -> Array:
        return np.tile(self.mean_, (len(X), 1))


@saved_as("part.Shrunk")
class Shrunk(Regressor):
    """A regressor for new inputs, and for seen ones a mean that heeds their own voters."""

    _state = {"regressor_": Regressor, "seen_": SeenInputs}

    def keep(self, regressor: Regressor, inputs: Array, means: Array) -> Self:
        self.regressor_, self.seen_ = regressor, SeenInputs().keep(inputs, means)
        return self

    def predictor(self) -> Callable[[Array], Array]:
        predict = self.regressor_.predictor()
        return lambda X: self.seen_.overwrite(X, predict(X))


class IsSeen(Regressor):
    """Predicts whether each input was seen in training."""

    def __init__(self, seen: SeenInputs) -> None:
        self.seen = seen

    def predict(self, X: Array) -> Array:
        return self.seen.find(X) >= 0


def for_new_inputs(regressor: Any) -> Any:
    """A fitted regressor, without what it keeps about the inputs that it has seen."""
    return regressor.regressor_ if isinstance(regressor, Shrunk) else regressor


class Tuned(NamedTuple):
    """A built-in regressor, and the held-out predictions that its fit made."""

    regressor: Regressor
    data: Training
    held_out: Array  #: for the first rows of ``data``, as if their inputs were new
    summing: sparse.csr_array  #: from the original rows to those of ``data``
    repeats: Repeats | None
    seen: Array | None  #: the inputs that ``repeats`` speaks of

    def shrunk(self) -> Regressor:
        """The regressor to predict with."""
        if self.repeats is None or self.seen is None:
            return self.regressor
        return Shrunk().keep(self.regressor, self.seen, self.repeats.means)


class Problem(NamedTuple):
    """Everything about a fit but the targets."""

    X: Any  #: the encoded rows, as a prediction would meet them
    features: Any  #: the same to train on, with any category effects fitted without the row
    weights: Array
    groups: Array | None
    weighted: bool
    rng: np.random.Generator
    seeded: bool
    effort: float
    n_jobs: int | None

    def fit(self, regressor: Any, targets: Array) -> Any:
        """Fit a built-in regressor, given by name, or any other; NaN targets are unobserved."""
        if isinstance(regressor, str):
            return self.tune(BUILT_IN[regressor](), targets).shrunk()
        seed = int(self.rng.integers(2**31)) if self.seeded else None
        weights = self.weights if self.weighted else None
        return External(regressor).fit(self.X, targets, weights, self.groups, seed, self.n_jobs)

    def tune(self, regressor: Regressor, targets: Array, n_items: int = 0) -> Tuned:
        """Fit a built-in regressor. ``n_items`` is given where the targets are pair signs."""
        data, first, summing = self._merge(targets, n_items)
        if len(data) == 1 or (data.groups is not None and np.ptp(data.groups) == 0):
            regressor = Constant()

        def predict(rows: Array) -> Array:
            return regressor.predictor()(self.X[first[rows]])

        with serial_blas():
            held_out, repeats = regressor.fit(data, self.rng), None
            # Groups leave equal inputs apart, so that the regressor has tuned itself on them.
            if data.groups is None:
                repeats = shrink_repeats(summing, self.weights, targets, held_out, predict)
        seen = self.X[first[repeats.inputs]] if repeats else None
        return Tuned(regressor, data, held_out, summing, repeats, seen)

    def _merge(self, targets: Array, n_items: int) -> tuple[Training, Array, sparse.csr_array]:
        observed = ~np.isnan(targets)
        informative = observed.any(axis=1)
        weights = self.weights * informative
        if not weights.any():
            weights = self.weights
        first, summing = merge_equal(self.X, weights, self.rng, self.groups)
        summing = summing / (weights.sum() / len(first))
        merging = summing.astype(np.float32)
        if observed[weights > 0].all():
            totals = merging @ np.ones((len(targets), 1), np.float32)
        else:
            totals = merging @ observed.astype(np.float32)
        means = merging @ (targets if observed.all() else np.nan_to_num(targets))
        means /= np.maximum(totals, np.float32(1e-30))
        groups = None if self.groups is None else self.groups[first]
        data = Training(
            self.features[first], means, totals, n_items, self.effort, self.n_jobs, groups
        )
        return data, first, summing
