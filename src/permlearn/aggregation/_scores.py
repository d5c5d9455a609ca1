"""The rules that give each item a score from its comparisons. Larger is better."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, bicgstab, cg

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn.aggregation._comparisons import Comparisons, label_components

#: Up to this many items, elimination is quicker than iteration.
MOST_DIRECT_ITEMS = 300
MOST_ITERATIONS = 3000


class Scores(NamedTuple):
    values: Array
    label: Array | None = None  #: one for each group of items whose scores are on a common scale
    converged: bool = True
    cyclic_share: float | None = None
    pvalues: Array | None = None


def copeland_scores(pairs: Comparisons) -> Scores:
    """Majority wins, with a half for a draw."""
    rising = np.sort(pairs.listed)
    beaten = np.searchsorted(rising, pairs.listed) + np.searchsorted(rising, pairs.listed, "right")
    correction = pairs.net_by_item(np.sign(pairs.margins) - np.sign(pairs.background))
    return Scores((beaten - 1 + correction) / 2)


def hodge_scores(pairs: Comparisons) -> Scores:
    """Scores whose differences best fit the mean margins, and the share that no scores can fit."""
    n_items, label = pairs.n_items, pairs.groups()
    unit = max(pairs.met.max(initial=0), pairs.lists) or 1.0
    met, margins, background = (x / unit for x in (pairs.met, pairs.margins, pairs.background))
    lists, listed = pairs.lists / unit, (pairs.listed - pairs.listed.mean()) / unit
    graph = pairs.matrix(met - lists, met - lists)
    degrees = graph.sum(axis=1) + n_items * lists
    # A term in each group's mean score pins that mean to 0. It stands in for the background's too.
    member = sparse.csr_array((np.ones(n_items), (label, np.arange(n_items))))
    mean = member * (degrees.mean() or 1.0) / np.bincount(label)[:, None]
    net = pairs.net_by_item(margins - background) + n_items * listed
    scores, converged = _solve(sparse.diags_array(degrees) - graph, member.T, mean, net, cg)
    total = (margins**2 / np.where(met > 0, met, 1)).sum()
    if lists:
        total += (n_items * listed @ listed - background @ background) / lists
    cyclic_share = float(np.clip(1 - scores @ net / total, 0, 1)) if total > 0 else 0.0
    return Scores(scores, label, converged, cyclic_share)


def centrality_scores(pairs: Comparisons) -> Scores:
    """Where a walk that moves towards winners spends its time.

    It goes from i to j at the rate ``stored[i, j] + leave[i] + enter[j]``.
    """
    n_items, met = pairs.n_items, np.where(pairs.met > 0, pairs.met, 1)
    enter = pairs.listed / (2 * pairs.lists or 1)
    leave = 0.5 * bool(pairs.lists) - enter
    forward, backward = ((pairs.met + sign * pairs.margins) / met / 2 for sign in (-1, 1))
    stored = pairs.matrix(
        forward * (forward > 1e-12) - leave[pairs.first] - enter[pairs.second],
        backward * (backward > 1e-12) - leave[pairs.second] - enter[pairs.first],
    )
    outflow = stored.sum(axis=1) + n_items * leave + enter.sum()
    label = _tiers(outflow - 0.5) if pairs.lists else label_components(stored, "strong")
    if label.any():  # Otherwise the walk ends in one component and the rest tie at 0.
        leave, outflow = leave + 0.01 / n_items, outflow + 0.01
    # Flow in equals flow out, and a multiple of "the shares add up to 1" is added to each equation.
    multiple, ones = (1 + outflow.mean()) / n_items, np.ones((n_items, 1))
    balance = sparse.diags_array(outflow) - stored.T
    shares, converged = _solve(balance, ones, (multiple - leave)[None], multiple + enter, bicgstab)
    return Scores(shares, label, converged)


def _tiers(outflow: Array) -> Array:
    """The strong components where the two rates of every pair add up to 1 (Landau's condition)."""
    order, counts = np.argsort(outflow), np.arange(len(outflow))
    is_closed = np.cumsum(outflow[order] - counts) < 1e-14 * len(outflow) * (counts + 1)
    return np.append(0, is_closed[:-1].cumsum())[np.argsort(order)]


def _solve(
    matrix: Any, left: Any, right: Any, target: Array, iterate: Callable[..., Any]
) -> tuple[Array, bool]:
    """Solve ``(matrix + left @ right) x = target``, and say whether that converged."""
    if len(target) > MOST_DIRECT_ITEMS:
        system = aslinearoperator(matrix) + aslinearoperator(left) @ aslinearoperator(right)
        diagonal = matrix.diagonal()
        jacobi = sparse.diags_array(1 / np.where(diagonal > 0, diagonal, 1))
        size = np.linalg.norm(target) or 1.0
        x = size * iterate(system, target / size, rtol=1e-13, maxiter=MOST_ITERATIONS, M=jacobi)[0]
        converged = bool(np.linalg.norm(system @ x - target) <= 1e-10 * size)
        if converged or len(target) > MAX_PAIRWISE_ITEMS:
            return x, converged
    return np.linalg.solve(matrix.toarray() + left @ right, target), True
