"""What the built-in regressors are given, and what they give back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from permlearn._learning.rows import make_folds, whole_groups
from permlearn._runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Training:
    """Distinct rows in random order, with scaled features and embedded targets."""

    X: Array
    targets: Array  #: float32, and 0 where unobserved
    weights: Array  #: float32 of mean about 1: one column, or one a target if some are unobserved
    n_items: int  #: the number of items if the targets are pair signs, and 0 if not
    effort: float
    n_jobs: int | None
    groups: Array | None = None  #: rows that are held out together, which are adjacent

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: slice | Array) -> "Training":
        names = ["X", "targets", "weights", *([] if self.groups is None else ["groups"])]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @cached_property
    def shuffled(self) -> Array:
        """The rows in an order of which any run is a random sample, even with groups."""
        rows = np.arange(len(self))
        return rows if self.groups is None else np.random.default_rng(0).permutation(rows)

    @property
    def is_tiny(self) -> bool:
        """Whether the rows are so few that held-out errors say less than a sensible default."""
        return len(self) <= 100

    @property
    def is_masked(self) -> bool:
        return self.weights.shape[1] > 1

    @cached_property
    def row_weights(self) -> Array:
        return self.weights.mean(axis=1, dtype=np.float64)

    @cached_property
    def mean(self) -> Array:
        totals = np.einsum("ij,ij->j", self.weights, self.targets, dtype=np.float64)
        return totals / np.maximum(self.weights.sum(axis=0, dtype=np.float64), 1e-30)

    @cached_property
    def folds(self) -> list[Array]:
        """Held-out rows. Together they are the first `n_checked`."""
        most = whole_groups(max(200, 2**22 // self.targets.shape[1]), self.groups)
        folds = make_folds(len(self), groups=self.groups)
        return [fold[fold < most] for fold in folds if fold[0] < most]

    @property
    def n_checked(self) -> int:
        return sum(map(len, self.folds))

    def error(self, predictions: Array, rows: Array | None = None) -> float:
        """The weighted squared error on some rows; by default the first."""
        at = slice(len(predictions)) if rows is None else rows
        return float((self.weights[at] * (predictions - self.targets[at]) ** 2).sum(dtype=float))


class Regressor:
    """A self-tuning regressor whose fitted state is plain arrays."""

    def fit(self, data: Training, rng: np.random.Generator) -> Array:
        """Fit, and predict each of the first ``data.n_checked`` rows without seeing its group."""
        raise NotImplementedError

    def predict(self, X: Array) -> Array:
        raise NotImplementedError

    def predictor(self) -> Callable[[Array], Array]:
        """`predict`, after any set-up that many blocks of rows can share."""
        return self.predict
