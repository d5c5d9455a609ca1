"""Weighted ridge regression with leave-one-out errors: for all penalties at once, or for one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, get_lapack_funcs, solve_triangular

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, sum_threads

#: For weights of mean 1 and a kernel whose values are about 1.
PENALTIES = np.logspace(4, -5, 19)


class _Checked(NamedTuple):
    """The rows on which errors are measured, with their features in the path's eigenbasis."""

    scores: Array
    targets: Array
    weights: Array
    #: Groups that are left out through their rows: a (groups, size) table of rows for each size.
    small_groups: list[Array] | None = None
    #: Groups that are left out through their moments: the checked rows, and the two moments.
    large_groups: Sequence[tuple[Array, Array, Array]] = ()


class RidgePath:
    """The fits for all penalties. Build one with `from_gram` or `from_features`.

    Targets should be centred; a constant feature absorbs what is left of the mean. With ``groups``,
    a number for each row, a row is always left out together with the rest of its group.
    """

    def __init__(self, spectrum: Array, projected: Array, basis: Array, checked: _Checked) -> None:
        self._spectrum = np.maximum(spectrum, 0)
        self._projected = projected
        self._basis = basis
        self._checked = checked

    @classmethod
    def from_gram(
        cls, gram: Array, targets: Array, weights: Array, groups: Array | None = None
    ) -> "RidgePath":
        """The dual form: one coefficient a row, and every row checked."""
        root = np.sqrt(weights)[:, None]
        spectrum, vectors = np.linalg.eigh(root * (gram + 1) * root.T)
        spectrum = np.maximum(spectrum, 1e-300)
        lengths = np.sqrt(spectrum)
        projected = lengths[:, None] * (vectors.T @ (root * targets))
        basis = root * vectors / lengths
        basis = np.vstack([basis, basis.sum(axis=0)])
        tables = None if groups is None else _rows_by_size(groups, np.arange(len(groups)))
        checked = _Checked(vectors * lengths / root, targets, weights, tables)
        return cls(spectrum, projected, basis, checked)

    @classmethod
    def from_features(
        cls,
        features: Callable[[Array], Array],
        targets: Array,
        weights: Array,
        checked: Array,
        n_jobs: int | None = None,
        groups: Array | None = None,
    ) -> "RidgePath":
        """The primal form, in blocks. ``features(rows)`` computes those rows' features.

        A block's products have the precision of its features. Each group that ``checked`` holds
        only a part of costs a square matrix of the features.
        """

        def padded(rows: Array) -> Array:
            return np.pad(features(rows), [(0, 0), (0, 1)], constant_values=1)

        def block_moments(rows: Array) -> Array:
            root = np.sqrt(weights[rows])[:, None]
            scaled = padded(rows)
            scaled *= root
            scaled_targets = (targets[rows] * root).astype(scaled.dtype)
            return np.hstack([scaled.T @ scaled, scaled.T @ scaled_targets], dtype=np.float64)

        def moments(rows: Array) -> list[Array]:
            tasks = [rows[part] for part in blocks(len(rows), min(2**14, 2**22 / width))]
            return np.hsplit(sum_threads(block_moments, tasks, n_jobs), [width])

        sample = padded(checked)
        width = sample.shape[1]
        squares, products = moments(np.flatnonzero(weights))
        spectrum, basis = np.linalg.eigh(squares)
        tables = None
        large = []
        if groups is not None:
            own = groups[checked]
            sizes = np.bincount(groups)
            is_large = (sizes > width) | (sizes > np.bincount(own, minlength=len(sizes)))
            tables = _rows_by_size(own, np.flatnonzero(~is_large[own]))
            for group in np.unique(own[is_large[own]]):
                square, product = moments(np.flatnonzero(groups == group))
                large.append((own == group, basis.T @ square @ basis, basis.T @ product))
        rows = _Checked(sample @ basis, targets[checked], weights[checked], tables, large)
        return cls(spectrum, basis.T @ products, basis, rows)

    def coefficients(self, penalty: float) -> tuple[Array, Array]:
        """The coefficients and the intercept."""
        stacked = self._basis @ (self._projected / (self._spectrum + penalty)[:, None])
        return stacked[:-1], stacked[-1]

    def held_out(self, penalty: float) -> Array:
        """For each checked row, the prediction of the fit without it, or without its group."""
        return next(self._held_out(np.array([penalty]), slice(None)))

    def errors(self) -> Array:
        """The weighted squared held-out error for each of `PENALTIES`."""
        targets = self._checked.targets
        weights = self._checked.weights
        columns = slice(None, None, targets.shape[1] // 128 + 1)
        residuals = (part - targets[:, columns] for part in self._held_out(PENALTIES, columns))
        return np.array([weights @ (residual**2).sum(axis=1) for residual in residuals])

    def _held_out(self, penalties: Array, columns: slice) -> Iterator[Array]:
        scores, targets, weights, small_groups, _ = self._checked
        if small_groups is not None:
            yield from (self._held_out_by_group(penalty, columns) for penalty in penalties)
            return
        # Leaving a row out divides its residual by one minus its leverage.
        targets = targets[:, columns]
        inverses = 1 / (self._spectrum + penalties[:, None])
        leverages = inverses @ (scores**2).T * weights
        for inverse, leverage in zip(inverses, leverages, strict=True):
            residuals = targets - scores @ (inverse[:, None] * self._projected[:, columns])
            yield targets - residuals / np.maximum(1 - leverage, 1e-12)[:, None]

    def _held_out_by_group(self, penalty: float, columns: slice) -> Array:
        scores, targets, weights, small_groups, large_groups = self._checked
        targets = targets[:, columns]
        projected = self._projected[:, columns]
        scaled = scores / (self._spectrum + penalty)
        residuals = targets - scaled @ projected
        for rows in small_groups or ():  # As for one row, with the group's block of the hat matrix.
            hat = scaled[rows] @ scores[rows].mT * weights[rows][:, None]
            residuals[rows] = np.linalg.solve(np.eye(rows.shape[1]) - hat, residuals[rows])
        for rows, square, product in large_groups:  # Refit, without the group's moments.
            rest = np.diag(self._spectrum + penalty) - square
            refitted = np.linalg.solve(rest, projected - product[:, columns])
            residuals[rows] = targets[rows] - scores[rows] @ refitted
        return targets - residuals


class DualFit(NamedTuple):
    """A kernel ridge regression, with a coefficient for each row."""

    coefficients: Array
    held_out: Array  #: each row's prediction from the fit without it, or without its group
    n_parameters: float  #: the effective number, which is the trace of the hat matrix


def fit_dual(
    gram: Array,
    targets: Array,
    weights: Array,
    penalty: float,
    groups: Array | None = None,
    *,
    first_held: int = 0,
    overwrite: bool = False,
) -> DualFit:
    """The fit for one penalty, in about a tenth of the time that `RidgePath` takes for all.

    It works in the precision of ``gram``. Only the rows from ``first_held`` on, which must be whole
    groups, get held-out predictions and count their parameters. That can save half the time.
    """
    noise = penalty / np.maximum(weights, 1e-30)
    system = gram if overwrite else gram.copy()
    system.flat[:: len(system) + 1] += noise
    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    coefficients = cho_solve((factor, True), targets.astype(gram.dtype), check_finite=False)

    # The held rows' block of the system's inverse is root' root. Leaving out some rows gives them
    # residuals that are their coefficients, divided by their own block of it.
    held = slice(first_held, None)
    root = get_lapack_funcs("trtri", [factor])(factor[held, held], lower=True, overwrite_c=True)[0]
    diagonal = np.einsum("ij,ij->j", root, root)
    residuals = coefficients[held] / diagonal[:, None]
    for rows in [] if groups is None else _rows_by_size(groups[held], np.arange(len(root))):
        if rows.shape[1] > 1:
            columns = root.T[rows]
            residuals[rows] = np.linalg.solve(columns @ columns.mT, coefficients[held][rows])
    n_parameters = float(len(root) - noise[held] @ diagonal)
    return DualFit(coefficients, targets[held] - residuals, n_parameters)


def _rows_by_size(groups: Array, rows: Array) -> list[Array]:
    """These rows in tables, one for each size of group, with one line for each group."""
    rows = rows[np.argsort(groups[rows], kind="stable")]
    sizes = np.bincount(groups)[groups[rows]]
    return [rows[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def whitening(gram: Array) -> Array:
    """The Nyström map: kernel values against the landmarks, times this, are features."""
    # The pivoted Cholesky factor stops at the landmarks that the earlier ones all but span.
    factorise = get_lapack_funcs("pstrf", [gram])
    factor, pivots, rank, _ = factorise(gram, tol=1e-9 * gram.diagonal().max())
    whiten = np.zeros((len(gram), rank))
    whiten[pivots[:rank] - 1] = solve_triangular(factor[:rank, :rank], np.eye(rank))
    return whiten


def local_search(
    error_at: Callable[[int], float], start: int, low: int, high: int, least_gain: float = 0.0
) -> int:
    """Walk from ``start`` to a whole number whose neighbours gain no more than ``least_gain``."""
    errors = {start: error_at(start)}
    best = start
    for step in (1, -1):
        while low <= best + step <= high and best + step not in errors:
            errors[best + step] = error_at(best + step)
            if errors[best + step] < errors[best] - least_gain:
                best += step
    return best
