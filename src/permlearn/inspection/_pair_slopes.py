"""The effects of all pairs of many items, from a kernel model's coefficients, one item at a time.

A pair's effect is twice the derivative of the output in the pair's sign. That is a weighted sum of
the same pair's signs in the support rows.
"""

import threading

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit
from permlearn._runtime.threads import map_threads, serial_blas
from permlearn.kernels import KendallKernel, MallowsKernel, position_factors
from permlearn.rank_inputs import Expansion
from permlearn.rankings import Rankings


class Leaders:
    """The most important pairs of those offered so far. Any thread may offer more."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._parts: list[tuple[Array, ...]] = []
        self._n_held = 0
        self._lock = threading.Lock()
        #: A pair whose mean squared effect is below this cannot be among the leaders.
        self.threshold = 0.0

    def offer(self, pairs: Array, effects: Array, shares: Array) -> None:
        """``effects`` has the shape (rows, pairs, outputs), and ``shares`` weighs the rows."""
        squares = shares @ (effects**2).mean(axis=2)
        self.offer_moments(pairs, np.tensordot(shares, effects, 1), squares)

    def offer_moments(self, pairs: Array, means: Array, squares: Array) -> None:
        kept = squares >= self.threshold
        with self._lock:
            self._parts.append((pairs[kept], means[kept], squares[kept]))
            self._n_held += int(kept.sum())
            if self._n_held > 2 * self._count:
                self._parts = [self.best()]
                self._n_held = self._count
                self.threshold = self._parts[0][2][-1]

    def best(self) -> tuple[Array, ...]:
        """The pairs, their mean effects and their mean squares, the most important first."""
        pairs, means, squares = (np.concatenate(part) for part in zip(*self._parts, strict=True))
        order = np.lexsort((pairs[:, 1], pairs[:, 0], -squares))[: self._count]
        return pairs[order], means[order], squares[order]


def pairs_with(item: int, others: Array) -> Array:
    return np.column_stack([np.full(len(others), item), others])


def has_pair_slopes(expansion: Expansion) -> bool:
    kernel = expansion.kernel_
    if isinstance(kernel, KendallKernel | MallowsKernel):
        return True
    factors = position_factors(kernel, expansion.support_.shape[1])
    return factors is not None and factors[1] == 2 and len(expansion.support_) > 0


def offer_pair_slopes(
    leaders: Leaders, expansion: Expansion, scale: float, table: Rankings, shares: Array
) -> None:
    kernel = expansion.kernel_
    coef = scale * expansion.coef_
    if not len(expansion.support_):  # The features are the pairs' signs themselves.
        pairs = np.column_stack(np.triu_indices(table.n_items, 1))
        leaders.offer(pairs, 2 * coef[None] / table.n_pairs**0.5, np.ones(1))
        return
    support = Rankings.from_levels(expansion.support_)
    with serial_blas():
        if isinstance(kernel, MallowsKernel):
            slopes = kernel.gamma * kernel._gram(table, support)
            _offer_sums(leaders, support, slopes[:, None] * coef.T, shares)
        elif isinstance(kernel, KendallKernel):  # Its effects are the same in every row.
            _offer_sums(leaders, support, 2 / table.n_pairs * coef.T[None], np.ones(1))
        elif factors := position_factors(kernel, table.n_items):
            _offer_weighted(leaders, support, factors[0], coef, table, shares)


def _offer_sums(leaders: Leaders, support: Rankings, slopes: Array, shares: Array) -> None:
    """For effects ``slopes @ signs``, where the slopes are (rows, outputs, support rows).

    Their mean square is ``‖A signs‖²`` for one matrix A, which is close to a rank of one for each
    output. Those directions and the next singular value bound it, which rules out most pairs.
    """
    n_outputs = slopes.shape[1]
    mean_slopes = np.tensordot(shares, slopes, 1)
    weighted = np.sqrt(shares / n_outputs)[:, None, None] * slopes
    _, lengths, directions = np.linalg.svd(weighted.reshape(-1, len(support)), full_matrices=False)
    roots = lengths[:, None] * directions
    leading = roots[:n_outputs].astype(np.float32)
    slack = lengths[n_outputs:].max(initial=0) ** 2 * len(support)
    leads = support.centred() if support.gapped.any() else None

    def offer(item: int) -> None:
        others = np.arange(item + 1, support.n_items)
        if leaders.threshold and leads is None:
            bounds = (_sum_signs(support.levels, item, leading) ** 2).sum(axis=0) + slack
            # The margin allows for sums in single precision.
            others = others[bounds * 1.001 >= leaders.threshold]
        signs = _signs(support, leads, item, others)
        squares = ((roots @ signs) ** 2).sum(axis=0)
        leaders.offer_moments(pairs_with(item, others), (mean_slopes @ signs).T, squares)

    map_threads(offer, range(support.n_items - 1))


def _offer_weighted(
    leaders: Leaders, support: Rankings, u: Array, coef: Array, table: Rankings, shares: Array
) -> None:
    """Where a pair's sign counts by the weights of its two positions, in both rankings."""
    theirs = _item_weights(support, u)
    own = _item_weights(table, u)
    active = np.flatnonzero(theirs.any(axis=0))

    def offer(item: int) -> None:
        rows = np.flatnonzero(theirs[:, item])
        others = active[active > item]
        levels = support.levels[rows]
        signs = np.sign(levels[:, others] - levels[:, [item]]) * theirs[rows][:, others]
        slopes = signs.T @ (theirs[rows, item, None] * coef[rows])
        reached = np.flatnonzero(own[:, item])
        sizes = own[reached][:, others] * own[reached, item, None]
        means = (shares[reached] @ sizes)[:, None] * slopes
        squares = shares[reached] @ sizes**2 * (slopes**2).mean(axis=1)
        leaders.offer_moments(pairs_with(item, others), means, squares)

    map_threads(offer, active.tolist())


def _item_weights(table: Rankings, u: Array) -> Array:
    """The mean of u over each item's tie."""
    sums = np.append(0, u.cumsum())
    _, start, size = table.spans
    return (sums[start + size] - sums[start]) / size


def _signs(support: Rankings, leads: Array | None, item: int, others: Array) -> Array:
    """The expected sign of the item against each of the others, in each row."""
    own = support.levels[:, [item]]
    theirs = support.levels[:, others]
    signs = np.sign(theirs - own).astype(np.float64)
    if leads is None:
        return signs
    return np.where((own > 0) & (theirs > 0), signs, leads[:, [item]] - leads[:, others])


@jit
def _sum_signs(levels: Array, item: int, weights: Array) -> Array:
    """``weights @ signs`` for the item against all later ones, in rankings without gaps."""
    sums = np.zeros((len(weights), levels.shape[1] - item - 1), np.float32)
    zero = np.float32(0)
    for row in range(len(levels)):
        own, later = levels[row, item], levels[row, item + 1 :]
        for number in range(len(weights)):
            weight, target = weights[number, row], sums[number]
            for other in range(len(later)):
                ahead = weight if own < later[other] else zero
                target[other] += -weight if own > later[other] else ahead
    return sums
