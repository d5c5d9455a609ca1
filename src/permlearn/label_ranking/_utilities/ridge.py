"""Gaussian kernel ridge regression on sparse rows, of whether a list holds each item."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.label_ranking._utilities.lists import Lists, Split

_PENALTY = 0.5
# Added to a predicted probability before its logarithm is taken, since small ones are mostly noise.
_FLOOR = 0.02


@saved_as("part.RidgeUtilities")
class RidgeUtilities:
    """The kernel is ``exp(-d² / mean d²)``. Nothing is tuned, since the blend weighs it."""

    _state = {
        "values_": "f4 e",
        "features_": "i4 e",
        "starts_": "i4 s",
        "n_features_": int,
        "gamma_": float,
        "coef_": "f4 m N",
        "intercept_": "f4 N",
    }

    @staticmethod
    def is_affordable(data: Lists, effort: float) -> bool:
        """Whether these are lists with sparse features, and few enough for an exact fit."""
        is_small = len(data) <= 8000 * effort ** (1 / 3) and len(data) * data.n_items <= 2**24
        return bool(is_small and sparse.issparse(data.X) and data.table.tied_last.all())

    def fit(
        self, data: Lists, splits: list[Split], effort: float, n_jobs: int | None, rng: Any
    ) -> list[Array]:
        """Fit, and give the utilities of each split's checked rows from its other rows."""
        held_out = [
            RidgeUtilities()._solve(rows, n_jobs).predictor()(test.X) for rows, test in splits
        ]
        self._solve(data, n_jobs)
        return held_out

    def predictor(self) -> Callable[[Any], Array]:
        kernel, coef = self._kernel(), self.coef_.astype(np.float64)

        def predict(X: Any) -> Array:
            parts = [kernel(X[rows]) @ coef for rows in blocks(X.shape[0], 512)]
            return np.log(np.maximum(np.vstack(parts) + self.intercept_, 0) + _FLOOR)

        return predict

    def _solve(self, data: Lists, n_jobs: int | None) -> Self:
        X, shares = data.X, data.weights / data.weights.sum()
        self.values_, self.n_features_ = X.data, X.shape[1]
        self.features_, self.starts_ = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        spread = 2 * (data.squares.sum() / data.weights.sum() - np.square(shares @ X).sum())
        self.gamma_ = 1 / max(float(spread), 1e-3)
        self.intercept_ = (data.mentions / data.weights.sum()).astype(np.float32)
        targets = np.tile(-self.intercept_, (len(data), 1))
        targets[data.table.entry_rows, data.table.indices] += 1
        kernel, gram = self._kernel(), np.empty((len(data), len(data)), np.float32)
        map_threads(lambda at: np.copyto(gram[at], kernel(X[at])), blocks(len(data), 256), n_jobs)
        # However heavy a row is, single precision needs some penalty on it.
        gram.flat[:: len(data) + 1] += _PENALTY / np.clip(data.weights, 1e-9, 10)
        checkpoint()
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self.coef_ = np.ascontiguousarray(cho_solve(factor, targets, check_finite=False))
        return self

    def _centres(self) -> sparse.csr_array:
        shape = len(self.starts_) - 1, self.n_features_
        return sparse.csr_array((self.values_, self.features_, self.starts_), shape)

    def _kernel(self) -> Callable[[Any], Array]:
        columns = self._centres().T.tocsr().astype(np.float64)
        lengths = columns.power(2).sum(axis=0)

        def kernel(X: Any) -> Array:
            own = X.astype(np.float64).power(2).sum(axis=1)[:, None]
            squares = own + lengths - 2 * (X @ columns).toarray()
            return np.exp(-np.minimum(self.gamma_ * squares, 15))

        return kernel

    def _state_lengths(self) -> Lengths:
        return {"m": len(self.starts_) - 1}

    def _check_state(self, lengths: Lengths) -> None:
        self._centres().check_format(full_check=True)
