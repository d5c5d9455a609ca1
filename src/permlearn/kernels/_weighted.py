"""The weighted Kendall kernel, and the choice of its algorithm."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.state import saved_as
from permlearn.embeddings import item_pair_features
from permlearn.exceptions import InputError
from permlearn.kernels import _weighted_loops as loops
from permlearn.kernels._additive import additive_plan
from permlearn.kernels._banded import multiplicative_plan, suits_bands
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._chains import without_zero_tail
from permlearn.kernels._position_kernel import PositionKernel
from permlearn.kernels._tiles import Plan, feature_plan, loop_plan
from permlearn.rankings import (
    Additive,
    Average,
    Multiplicative,
    PositionWeights,
    Rankings,
    Spans,
    TopK,
)

# The weights that have n log n loops. For each: its loop, and the numbers of items up to which
# features and a matrix product are faster, without ties and with them.
_LOOPS = {
    TopK: (loops.MULTIPLICATIVE, 48, 144),
    Multiplicative: (loops.MULTIPLICATIVE, 48, 144),
    Additive: (loops.ADDITIVE, 48, 144),
    Average: (loops.AVERAGE, 7, 24),
}


@saved_as("WeightedKendallKernel")
class WeightedKendallKernel(RankingKernel):
    """A Kendall kernel in which a pair of items counts by the positions that it takes.

    It is ``Σ U[σ(i), σ(j)] · U[σ'(i), σ'(j)]`` over the pairs with i ahead of j in both rankings
    [1]_. Ties are averaged exactly over their tie-breaks, and unranked items are refused. Each pair
    of rows costs n log n with `TopK`, `Additive`, `Multiplicative` or `Average`, and otherwise n².

    Parameters
    ----------
    weights : TopK, Additive, Multiplicative, Average, PositionMatrix or PositionKernel
        The weights U. Search them as ``kernel__weights`` or, for instance, ``kernel__weights__k``.
    normalize : bool
        Divide by ``sqrt(k(x, x) k(y, y))``.

    See Also
    --------
    KendallKernel : Weighs all pairs alike, and takes gaps.
    permlearn.rank_inputs.WeightedKendallClassifier : Learns U from the data.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.

    Examples
    --------
    >>> WeightedKendallKernel(Average())([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]])
    array([[1.8]])
    """

    _directed = True
    _takes_gaps = False

    def __init__(self, weights: PositionWeights, normalize: bool = False) -> None:
        self.weights = weights
        self.normalize = normalize

    def _refuse(self, table: Rankings) -> None:
        if not isinstance(self.weights, PositionWeights):
            raise InputError(
                option("weights", text="weights")
                + " must be TopK(k), Additive(u), Multiplicative(u), Average(), "
                f"PositionMatrix(U) or PositionKernel(W), not {self.weights!r}."
            )
        super()._refuse(table)

    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        n_items, has_ties = x.n_items, bool(x.tied.any() or y.tied.any())
        if isinstance(self.weights, PositionKernel):
            return self.weights._plan(n_items, has_ties)
        for family, (kind, *most_items) in _LOOPS.items():
            if isinstance(self.weights, family) and n_items > most_items[has_ties]:
                u = self.weights._vector(n_items)
                # The other loop stops short of a tail of zeros, and wins where that is long.
                is_deep = kind == loops.MULTIPLICATIVE and u[3 * n_items // 4 :].any()
                if is_deep and not has_ties and suits_bands(x, y, weighted=True):
                    return multiplicative_plan(u)
                return _weighted_plan(u, kind, has_ties)
        matrices = self.weights._matrices(n_items)
        return feature_plan(lambda t: item_pair_features(t, *matrices), len(matrices) * n_items**2)

    def _n_features(self, n_items: int) -> float:
        if isinstance(self.weights, PositionKernel):
            return np.inf
        return n_items ** (3 if isinstance(self.weights, Average) else 2)

    def _raw_features(self, x: Rankings) -> Array:
        return item_pair_features(x, *self.weights._matrices(x.n_items))


def _weighted_plan(u: Array, kind: int, has_ties: bool) -> Plan:
    n_items = len(u)
    depth = len(without_zero_tail(u)) if kind == loops.MULTIPLICATIVE else n_items
    if has_ties:
        return loop_plan(
            lambda table: _describe_ties(table.spans, u, kind),
            lambda a, b: loops.any_tied(a[0], a[1], a[2], b[0], b[1], b[2], kind, depth),
            n_items,
        )
    if kind == loops.ADDITIVE:
        return additive_plan(u)
    compare = loops.multiplicative_full if kind == loops.MULTIPLICATIVE else loops.average_full
    u = u[:depth]
    plan = loop_plan(lambda table: table.spans, lambda a, b: compare(a, b, u), len(u))
    return Plan(plan.prepare, plan.compare, plan.block_rows, 16 * n_items)


def _describe_ties(spans: Spans, u: Array, kind: int) -> tuple[Spans, Array, Array]:
    """For each item, the mean of u over its tie and the expected feature of a pair within it."""
    ties = spans.start + len(u) * np.arange(len(spans.start))[:, None]
    by_position = np.take_along_axis(ties, spans.order, axis=1).ravel()
    total, squares = (np.bincount(by_position, np.tile(v, len(ties)))[ties] for v in (u, u * u))
    mean = total / spans.size
    if kind == loops.ADDITIVE:
        return spans, mean, mean
    return spans, mean, (total**2 - squares) / np.maximum(2.0 * spans.size * (spans.size - 1), 1)
