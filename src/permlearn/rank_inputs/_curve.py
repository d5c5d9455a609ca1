"""Learn a weight for each position, as a curve with a few knots, for any number of items.

The kernel sums ``Π u[σ(i)] u[σ'(i)]`` over the sets of ``order`` items that two rankings order
alike. The logarithm of u is linear between knots, which are densest at the ends of the ranking. A
scan of windows at the ends finds a start, and the marginal likelihood refines it. Ties are broken
while learning, since that is several times faster; the model that is then fitted averages them.
"""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import OptimizeResult, minimize, minimize_scalar
from scipy.special import logit

from permlearn._learning.ridge import PENALTIES
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import checkpoint
from permlearn.kernels import (
    HigherOrderKendallKernel,
    KendallKernel,
    Multiplicative,
    RankingKernel,
    TopK,
    WeightedKendallKernel,
    break_ties,
    weigh_positions_in_chains,
)
from permlearn.rank_inputs._kernel_ridge import centre, exact_path, spread
from permlearn.rankings import reverse

# Where log u is this low the weight is exactly 0, and the kernel stops short of such a tail.
_FLOOR = -7.0
# The prior: standard deviations of a knot's move, and of the difference between adjacent moves.
_MOVE = 3.0
_BEND = 1.5
# The most steps, ``rows² · positions · (order - 1)``, for one Gram matrix in each stage.
_SCAN_STEPS = 1e9
_REFINING_STEPS = 2e8
_MOST_REFINED = 500
# Refining stops once a step gains less log-likelihood than this.
_LEAST_GAIN = 0.25
# Weights replace equal ones only if they lower the held-out error by so many standard errors.
# It is high because the best of a dozen windows is tested.
_LEAST_Z = 3.0


class Curve(NamedTuple):
    weights: Array | None  #: at most 1; None if no weights clearly beat equal ones
    history: tuple[float, ...] = ()  #: the objective before refining, and after each step
    converged: bool = True


class _Trial(NamedTuple):
    error: float
    side: int  #: 1 if the knots count from the bottom
    knots: Array
    losses: Array


def weighted_kernel(weights: Array, order: int) -> RankingKernel:
    if order == 2:
        return WeightedKendallKernel(Multiplicative(weights))
    return HigherOrderKendallKernel(order, weights=Multiplicative(weights))


def plain_kernel(order: int) -> RankingKernel:
    return KendallKernel() if order == 2 else HigherOrderKendallKernel(order)


def choose_top(data: Rows, kendall_gram: Array) -> RankingKernel | None:
    """The best top-k kernel, if it clearly beats the plain one on held-out rows."""
    depths = _knot_basis(data.X.n_items).argmax(axis=0) + 1
    strict = break_ties(data.X)
    kernels = [WeightedKendallKernel(TopK(int(k))) for k in depths if 2 <= k <= strict.n_items / 2]
    if not kernels:
        return None
    losses = [_held_out_losses(kernel._gram(strict, None), data) for kernel in kernels]
    best = np.sum(losses, axis=1).argmin()
    is_better = _is_clearly_lower(losses[best], _held_out_losses(kendall_gram, data), data)
    return kernels[best] if is_better else None


def learn_curve(data: Rows, order: int, plain_gram: Array, max_iter: int) -> Curve:
    basis = _knot_basis(data.X.n_items)
    plain = _held_out_losses(plain_gram, data)

    # Scan. A window at the bottom is one at the top of the reversed rankings.
    strict = break_ties(data.X)
    sides = [
        Rows(end, data.targets, data.weights, data.groups) for end in (strict, reverse(strict))
    ]
    flat = _Trial(plain.sum(), 0, np.zeros(basis.shape[1]), plain)

    def attempt(side: int, knots: Array, n_rows: int = len(data)) -> _Trial:
        rows = sides[side].sample(n_rows)
        gram = weighted_kernel(_to_weights(basis @ knots), order)._gram(rows.X, None)
        losses = _held_out_losses(gram, rows)
        return _Trial(losses.sum(), side, knots, losses)

    def best_of(trials: Iterable[_Trial]) -> _Trial:
        return min(trials, key=lambda trial: trial.error, default=flat)

    trials = []
    heats = []  # Costly windows compete on a third of the rows, and the winner goes on to all.
    for side, knots in product((0, 1), _windows(basis, order)):
        if len(data) ** 2 * _steps_a_pair(basis, knots, order) <= _SCAN_STEPS:
            trials.append(attempt(side, knots))
        else:
            heats.append(attempt(side, knots, len(data) // 3))
    if heats:
        winner = best_of(heats)
        trials.append(attempt(winner.side, winner.knots))
    top, bottom = (best_of(trial for trial in trials if trial.side == side) for side in (0, 1))
    best = best_of([flat, top, bottom])
    if max(top.error, bottom.error) < flat.error:
        best = best_of([best, attempt(0, np.maximum(top.knots, bottom.knots[::-1]))])

    # Refine, and keep the result if it also holds up on held-out rows.
    refined, history, converged = _refine(basis, best.knots, order, sides[best.side], max_iter)
    # The knots were fitted to those very rows. So unless the scan has shown that weights help,
    # they must also gain more likelihood than so many free numbers would by chance.
    if _is_clearly_lower(best.losses, plain, data) or history[0] - history[-1] > len(refined):
        best = best_of([best, attempt(best.side, refined)])
    if not _is_clearly_lower(best.losses, plain, data):
        return Curve(None, history, converged)
    weights = _to_weights(basis @ best.knots)
    if best.side:
        weights = weights[::-1]
    return Curve(weights / weights.max(), history, converged)


def _knot_basis(n_items: int) -> Array:
    """Linear interpolation (positions, knots). Near the ends, knots are 2.5 times further apart."""
    places = logit((np.arange(n_items) + 0.5) / n_items)
    even = np.linspace(places[0], places[-1], int(np.ptp(places) / np.log(2.5)) + 2)
    nearest = np.abs(places[:, None] - even[even <= 1e-9]).argmin(axis=0)
    knots = places[np.union1d(nearest, n_items - 1 - nearest)]
    if n_items <= 12:
        knots = places
    return BSpline.design_matrix(places, np.pad(knots, 1, "edge"), 1).toarray()


def _windows(basis: Array, order: int) -> list[Array]:
    """The knots of curves that are 1 down to a knot in the upper half, and 0 from the next on."""
    n_items, n_knots = basis.shape
    depths = basis.argmax(axis=0) + 1
    lasts = np.flatnonzero((depths >= order) & (depths <= n_items / 2))
    return [np.where(np.arange(n_knots) <= last, 0, _FLOOR) for last in lasts]


def _to_weights(logs: Array) -> Array:
    return np.where(logs > _FLOOR + 1e-9, np.exp(logs) - np.exp(_FLOOR), 0)


def _steps_a_pair(basis: Array, knots: Array, order: int) -> int:
    return int(np.count_nonzero(_to_weights(basis @ knots))) * (order - 1)


def _held_out_losses(gram: Array, data: Rows) -> Array:
    """Each row's weighted squared error when it is held out, under the best penalty."""
    path = exact_path(gram, data)
    held_out = path.held_out(PENALTIES[path.errors().argmin()])
    return data.weights * ((held_out - centre(data)) ** 2).sum(axis=1)


def _is_clearly_lower(losses: Array, plain: Array, data: Rows) -> bool:
    gains = plain - losses
    if data.groups is not None:
        gains = np.bincount(data.groups, gains)
    # A gain of under 1% is no reason to change, however steady it is.
    return bool(gains.sum() > max(_LEAST_Z * np.linalg.norm(gains), plain.sum() / 100))


def _refine(
    basis: Array, start: Array, order: int, data: Rows, max_iter: int
) -> tuple[Array, tuple[float, ...], bool]:
    """The knots that maximise the marginal likelihood, under a prior centred on the start."""
    affordable = (_REFINING_STEPS / _steps_a_pair(basis, start, order)) ** 0.5
    data = data.sample(min(_MOST_REFINED, int(affordable)))
    differences = np.diff(np.eye(len(start)), axis=0)
    precision = np.eye(len(start)) / _MOVE**2 + differences.T @ differences / _BEND**2
    history: list[float] = []

    def objective(knots: Array) -> tuple[float, Array]:
        value, gradient = curve_objective(basis @ knots, order, data)
        prior_gradient = precision @ (knots - start)
        if not history:
            history.append(value)
        return value + prior_gradient @ (knots - start) / 2, gradient @ basis + prior_gradient

    def record(intermediate_result: OptimizeResult) -> None:
        checkpoint()
        history.append(intermediate_result.fun)
        if len(history) > 2 and history[-2] - history[-1] < _LEAST_GAIN:
            raise StopIteration

    bounds = [(_FLOOR, 2.0)] * len(start)
    options = {"maxiter": max_iter, "maxls": 5}
    found = minimize(objective, start, jac=True, bounds=bounds, callback=record, options=options)
    return found.x, tuple(history), found.status != 1


def curve_objective(logs: Array, order: int, data: Rows) -> tuple[float, Array]:
    """Minus the log marginal likelihood of the targets, and its gradient in each position's log."""
    weights = _to_weights(logs)
    value, slopes = _gaussian_loss(weighted_kernel(weights, order)._gram(data.X, None), data)
    in_log_weights = weigh_positions_in_chains(data.X, weights, order, slopes)
    return value, in_log_weights * np.exp(logs) / np.where(weights > 0, weights, np.inf)


def _gaussian_loss(gram: Array, data: Rows) -> tuple[float, Array]:
    """The loss of a Gaussian process at its best mean, scale and noise; and the slopes in gram."""
    root = np.sqrt(data.weights)
    # Contrasts between the rows take the mean out of the likelihood.
    contrasts = root[:, None] * np.linalg.qr(root[:, None], "complete")[0][:, 1:]
    scale = spread(gram)
    spectrum, vectors = np.linalg.eigh(contrasts.T @ (gram / scale) @ contrasts)
    spectrum = spectrum.clip(0)
    vectors = contrasts @ vectors
    targets = vectors.T @ data.targets
    squares = (targets**2).sum(axis=1) + 1e-30
    n_outputs = max(targets.shape[1] - 1, 1)  # The indicators of several classes add up to 1.

    def loss(log_noise: float) -> float:
        variances = spectrum + np.exp(log_noise)
        fit = len(spectrum) * np.log((squares / variances).sum())
        return n_outputs / 2 * (fit + np.log(variances).sum())

    best = minimize_scalar(loss, bounds=(-12, 12), method="bounded", options={"xatol": 1e-8})
    variances = spectrum + np.exp(best.x)
    dual = vectors @ (targets / variances[:, None])
    slopes = (vectors / variances) @ vectors.T
    slopes -= len(spectrum) / (squares / variances).sum() * dual @ dual.T
    return float(best.fun), n_outputs / 2 * slopes / scale
