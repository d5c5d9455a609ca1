"""How sure a fit is: covariances and tests.

The model's own covariance is the inverse of the curvature. It is right only if the rows count
independent voters who follow the model. The sandwich, which puts the scatter of the units'
gradients between two such inverses, needs neither.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtrc

from permlearn._choice.blocks import to_array
from permlearn._choice.choices import Choices, Information
from permlearn._choice.prior import Prior
from permlearn._choice.solver import ChoiceFit, solve
from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.options import warn
from permlearn._runtime.threads import blocks, map_threads, serial_blas
from permlearn.exceptions import ApproximationWarning
from permlearn.ordering import RAISE_TIME_LIMIT
from permlearn.rankings import Sampling

_N_DRAWS = 16
_MOST_DENSE_DIRECTIONS = 200
# Large matrices are worked on in blocks of columns, which share the cores and let Ctrl-C through.
_BLOCK_COLUMNS = 256
# The variance of a squared gradient of mean square 1 is at most about that of an exponential's.
_VARIANCE_OF_SQUARES = 8
# The sandwich of so many items takes about half a second, and its cost is cubic.
_ITEMS_IN_HALF_A_SECOND = 1_500
_seconds = ContextVar("seconds", default=np.inf)


@contextmanager
def errors_within(seconds: float) -> Iterator[None]:
    """Within the block, errors are approximate if exact ones would take over half of this time.

    Half an inverse is of no use, so the choice is made from the matrix's size.
    """
    token = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(token)


def _count_most_exact() -> int:
    return int(min(_ITEMS_IN_HALF_A_SECOND * np.cbrt(_seconds.get()), MAX_PAIRWISE_ITEMS))


class Errors(NamedTuple):
    """The variance of each parameter, and for few enough parameters their covariance."""

    variances: Array
    covariance: Array | None


@dataclass(frozen=True, eq=False)
class Inference:
    """A fit, with the rows that it was fitted to."""

    fit: ChoiceFit
    choices: Choices
    sampling: Sampling

    def errors(self, *, sandwich: bool) -> Errors:
        """Without a correction for the number of units, which is each model's own."""
        information = self.fit.sums.information
        prior = self.fit.prior
        if self._is_approximate:
            return Errors(self._approximate_variances(sandwich), None)
        covariance = covariance_matrix(information, prior, self.scatter() if sandwich else None)
        return Errors(covariance.diagonal().clip(0), covariance)

    def robust_errors(self, n_rankers: Array | float | None) -> Errors:
        """The sandwich, unless independent voters scatter no more than the model says.

        ``n_rankers`` counts the rows behind each parameter. It is None if all are single games,
        whose variance follows from their chances whatever the truth is.
        """
        sampling = self.sampling
        information = self.fit.sums.information
        if sampling.counts_voters and (
            n_rankers is None or not scatters_more(self._squares, information.diagonal(), n_rankers)
        ):
            return self.errors(sandwich=False)
        if self._is_approximate:
            return self.errors(sandwich=True)
        covariance = robust_covariance(
            information, self.fit.prior, self.scatter(), sampling.n_units, sampling.counts_voters
        )
        return Errors(covariance.diagonal().clip(0), covariance)

    def overdispersion(self) -> float:
        """How many times as much the items' gradients scatter as the model says."""
        items = slice(self.fit.prior.n_items)
        expected = self.fit.sums.information.diagonal()[items].sum()
        return float(self._squares[items].sum() / max(expected, 1e-300))

    def scatter(self) -> Array:
        """The covariance of the likelihood's gradient, as the units show it."""
        gradients = partial(self.choices.row_gradients, self.sampling.weights, self.fit.point)
        with serial_blas():
            extended = self.sampling.covariance_in_blocks(gradients)
        return self.choices.tails(self.fit.point).reduce_matrix(extended)

    def column(self, parameter: int) -> Array:
        """One parameter's covariance with all, by the model."""
        unit = np.eye(1, len(self.fit.point), parameter)[0]
        return solve(self.fit.sums.information, self.fit.prior, unit, 1e-4)

    def score_test(self, tested: Array) -> float:
        """The p-value that these parameters are all 0. Leave one out of each set of items.

        The gradients are taken where the parameters are 0, one Newton step from the fit, so their
        variance is that under the null hypothesis. What the other parameters could absorb is
        projected out of them. It is NaN if the units are too few.
        """
        if self.sampling.n_units <= len(tested):
            return np.nan
        point = self.fit.point
        prior = self.fit.prior
        directions = self._inverse[:, tested]
        null = point - directions @ _solve_singular(directions[tested], point[tested])
        extended = np.column_stack([*map(self.choices.tails(null).extend, directions.T)])
        # Short rows have sparse gradients, which many directions would make dense.
        is_wide = len(tested) > _MOST_DENSE_DIRECTIONS
        sums: dict[int, Array] = {}

        def project() -> Iterator[tuple[slice, Any]]:
            for rows, gradients in self.choices.row_gradients(self.sampling.weights, null):
                projected = gradients if is_wide else gradients @ extended
                sums[rows.start] = projected.sum(axis=0)
                yield rows, projected

        with serial_blas():
            variance = self.sampling.covariance_in_blocks(project)
            score = np.sum([*sums.values()], axis=0)
            if is_wide:
                variance, score = _sandwich(extended, variance), score @ extended
            score -= (prior @ null) @ directions
            statistic = score @ _solve_singular(variance, score)
        # Fitting the other parameters has taken up this share of the gradients' variance.
        leverage = (len(point) - len(tested)) / (self.sampling.n_units * (prior.n_items - 1))
        return float(chdtrc(len(tested), statistic * max(1 - leverage, 0.5)))

    @property
    def _is_approximate(self) -> bool:
        return self.choices.n_items > _count_most_exact() and not self.choices.is_direct

    @cached_property
    def _inverse(self) -> Array:
        return covariance_matrix(self.fit.sums.information, self.fit.prior)

    @cached_property
    def _squares(self) -> Array:
        """The diagonal of `scatter`, but for the small shares of the unlisted items."""

        def add_up(units: sparse.csr_array) -> Array:
            return np.sum([*map(_sum_squares, self._unit_gradients(units))], axis=0)

        return self.sampling.over_units(add_up)[: len(self.fit.point)]

    def _unit_gradients(self, units: sparse.csr_array) -> Iterator[Any]:
        gradients = self.choices.row_gradients(self.sampling.weights, self.fit.point)
        return self.sampling.sum_blocks(units, gradients)

    def _approximate_variances(self, is_sandwich: bool) -> Array:
        """The diagonal of `covariance_matrix`, without the matrix.

        Most of an item's variance is what it would have if the other parameters were known. What
        their errors add is averaged over a few simulated fits (Sidén, Lindgren, Bolin and Villani
        2018).
        """
        is_hurried = self.choices.n_items <= MAX_PAIRWISE_ITEMS
        warn(
            f"With more than {_count_most_exact():,} items, the standard errors are approximate.",
            ApproximationWarning,
            RAISE_TIME_LIMIT + " for exact ones." if is_hurried else "",
        )
        information = self.fit.sums.information
        prior = self.fit.prior
        tails = self.choices.tails(self.fit.point)
        diagonal = information.diagonal() + prior.precision
        effects = range(prior.n_items, len(diagonal))  # These are few, and get exact variances.
        columns = [self.column(effect) for effect in effects]

        def simulate(units: sparse.csr_array) -> Array:
            rng = np.random.default_rng(0)
            parts = list(self._unit_gradients(units))
            variances = np.zeros(len(diagonal))
            for _ in range(_N_DRAWS):
                signed: Any = sum(rng.choice([-1.0, 1.0], part.shape[0]) @ part for part in parts)
                noise = tails.reduce(signed) + rng.normal(0, np.sqrt(prior.precision))
                error = solve(information, prior, noise, 0.01)
                variances += (error - noise / diagonal) ** 2 / _N_DRAWS
            for effect, column in zip(effects, columns, strict=True):
                along = sum(np.sum((part @ tails.extend(column)) ** 2) for part in parts)
                variances[effect] = along + column @ (prior @ column)
            return variances

        with serial_blas():
            variances = self.sampling.over_units(simulate)
        alone = (self._squares + prior.precision) / diagonal**2 if is_sandwich else 1 / diagonal
        variances[: prior.n_items] += alone[: prior.n_items]
        if not is_sandwich:
            variances[effects] = [column[at] for at, column in zip(effects, columns, strict=True)]
        return variances


def covariance_matrix(
    information: Array | Information, prior: Prior, scatter: Array | None = None
) -> Array:
    """The inverse of the curvature or, given the gradients' ``scatter``, the sandwich."""
    with serial_blas():
        inverse = _invert(prior.add_to(to_array(information)))
        inverse = prior.centre(prior.centre(inverse).T)
        if scatter is not None:
            inverse = _sandwich(inverse, scatter + np.diag(prior.precision))
    return (inverse + inverse.T) / 2


def robust_covariance(
    information: Array | Information, prior: Prior, scatter: Array, n_units: float, is_floored: bool
) -> Array:
    """The sandwich from so many units; if ``is_floored``, with no variance below the model's."""
    covariance = covariance_matrix(information, prior, scatter * n_units / max(n_units - 1, 1e-9))
    if not is_floored:
        return covariance
    lacking = (covariance_matrix(information, prior).diagonal() - covariance.diagonal()).clip(0)
    return covariance + prior.centre(prior.centre(np.diag(lacking)).T)


def scatters_more(squares: Array, information: Array, n_rankers: Array | float) -> bool:
    """Whether the squared gradients exceed the information, overall or for any one parameter.

    The two have the same mean if the model holds (White 1982).
    """
    is_known = information > 1e-9 * information.max()
    counts = np.broadcast_to(n_rankers, len(squares))[is_known]
    if not counts.any():
        return False
    z = (squares[is_known] / information[is_known] - 1) * np.sqrt(counts / _VARIANCE_OF_SQUARES)
    return bool(z.sum() / np.sqrt(len(z)) > 1.5 or z.max() > 3)


def _sum_squares(gradients: Any) -> Array:
    """Of each column. SciPy's own power would first sort each row, which costs most of the time."""
    if not isinstance(gradients, sparse.csr_array):
        return (gradients**2).sum(axis=0)
    return np.bincount(gradients.indices, gradients.data**2, gradients.shape[1])


def _invert(matrix: Array) -> Array:
    """Invert a positive definite matrix in place, by the sweep operator (Goodnight 1979).

    LAPACK would factor it in one call, which Ctrl-C cannot stop. This sweeps a block of pivots at a
    time, and works on the blocks of the lower triangle alone.
    """
    parts = blocks(len(matrix), _BLOCK_COLUMNS)

    def sweep(pivots: slice) -> None:
        columns = np.vstack([matrix[pivots, : pivots.start].T, matrix[pivots.start :, pivots]])
        factor = linalg.lu_factor(columns[pivots])
        scaled = linalg.lu_solve(factor, columns.T, check_finite=False).T

        def eliminate(rows: slice) -> None:
            matrix[rows, : rows.stop] -= scaled[rows] @ columns[: rows.stop].T

        map_threads(eliminate, [rows for rows in parts[::-1] if rows != pivots])
        matrix[pivots, : pivots.start] = scaled[: pivots.start].T
        matrix[pivots.start :, pivots] = scaled[pivots.start :]
        matrix[pivots, pivots] = -linalg.lu_solve(factor, np.eye(pivots.stop - pivots.start))

    for pivots in parts:
        sweep(pivots)
    for rows in parts:
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
    return np.negative(matrix, out=matrix)


def _sandwich(bread: Array, meat: Array) -> Array:
    parts = blocks(bread.shape[1], _BLOCK_COLUMNS)
    return np.hstack(map_threads(lambda columns: bread.T @ (meat @ bread[:, columns]), parts))


def _solve_singular(covariance: Array, vector: Array) -> Array:
    """Solve on a largest independent set of the parameters, whatever their units."""
    scale = np.sqrt(covariance.diagonal().clip(1e-300))
    factor, pivots, rank, _ = dpstrf(covariance / np.outer(scale, scale), tol=1e-12)
    kept = pivots[:rank] - 1
    solution = np.zeros(len(vector))
    solution[kept] = linalg.cho_solve((factor[:rank, :rank], False), (vector / scale)[kept])
    return solution / scale
