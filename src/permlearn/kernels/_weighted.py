"""The weighted Kendall kernel and its position weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.options import check_count
from permlearn._runtime.state import saved_as
from permlearn.kernels import _weighted_loops as loops
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._position_features import item_pair_features
from permlearn.kernels._tiles import Plan, feature_plan, loop_plan
from permlearn.rankings import Rankings, Spans, finite_array, position_weights

# Up to this many items, n² features and a matrix product beat the n log n loops.
_MOST_ITEMS_AS_FEATURES = 48


class Weights(BaseEstimator):
    """Says how much each pair of positions matters. Its options can be searched."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return False
        theirs = other.get_params()
        return all(np.array_equal(value, theirs[name]) for name, value in self.get_params().items())

    def __hash__(self) -> int:
        return hash(type(self))

    def _n_features(self, n_items: int) -> float:
        return n_items**2

    def _matrix(self, n_items: int) -> Array:
        """``U``; only the part above the diagonal is read."""
        raise NotImplementedError

    def _feature_map(self, n_items: int) -> Callable[[Rankings], Array]:
        way_out = "TopK, Additive, Multiplicative and Average weights have no such limit."
        check_item_count(n_items, MAX_PAIRWISE_ITEMS, "A matrix of position weights", way_out)
        U = np.triu(self._matrix(n_items), 1)
        return lambda table: item_pair_features(table, U)

    def _plan(self, n_items: int, has_ties: bool) -> Plan:
        return feature_plan(self._feature_map(n_items), n_items**2)


class _VectorWeights(Weights):
    """Weights made from one number a position, which have n log n algorithms."""

    _kind = loops.MULTIPLICATIVE

    def _vector(self, n_items: int) -> Array:
        raise NotImplementedError

    def _matrix(self, n_items: int) -> Array:
        u = self._vector(n_items)
        return (np.add if self._kind == loops.ADDITIVE else np.multiply).outer(u, u)

    def _plan(self, n_items: int, has_ties: bool) -> Plan:
        if n_items <= _MOST_ITEMS_AS_FEATURES * (3 if has_ties else 1):
            return super()._plan(n_items, has_ties)
        return self._loop_plan(self._vector(n_items), has_ties)

    def _loop_plan(self, u: Array, has_ties: bool) -> Plan:
        n_items, kind = len(u), self._kind
        if has_ties:
            return loop_plan(
                lambda table: self._describe_ties(table.spans, u),
                lambda a, b: loops.any_tied(a[0], a[1], a[2], b[0], b[1], b[2], kind),
                n_items,
            )
        compare = (loops.multiplicative_full, loops.additive_full, loops.average_full)[kind]
        if kind == loops.MULTIPLICATIVE:
            u = u[: 1 + max(np.flatnonzero(u), default=0)]
        plan = loop_plan(lambda table: table.spans, lambda a, b: compare(a, b, u), len(u))
        return Plan(plan.prepare, plan.compare, plan.block_rows, 16 * n_items)

    def _describe_ties(self, spans: Spans, u: Array) -> tuple[Spans, Array, Array]:
        ties = (spans.start + len(u) * np.arange(len(spans.start))[:, None]).ravel()
        by_position = np.take_along_axis(ties.reshape(spans.start.shape), spans.order, axis=1)
        total, squares = (
            np.bincount(by_position.ravel(), np.tile(terms, len(spans.start)))[ties].reshape(
                spans.start.shape
            )
            for terms in (u, u * u)
        )
        mean = total / spans.size
        if self._kind == loops.ADDITIVE:
            return spans, mean, mean
        return (
            spans,
            mean,
            (total**2 - squares) / np.maximum(2.0 * spans.size * (spans.size - 1), 1),
        )


@saved_as("TopK")
class TopK(_VectorWeights):
    """``U[a, b] = 1`` if both positions are among the first ``k``, and 0 otherwise."""

    def __init__(self, k: int) -> None:
        self.k = k

    def _vector(self, n_items: int) -> Array:
        return (np.arange(n_items) < check_count("k", self.k)).astype(np.float64)


@saved_as("Multiplicative")
class Multiplicative(_VectorWeights):
    """``U[a, b] = u[a] · u[b]``.

    ``u`` is an array, ``"log"`` for ``1/log2(1 + a)`` or ``"hyperbolic"`` for ``1/(1 + a)``.
    """

    _state = {"u": (str, list, tuple, np.ndarray)}

    def __init__(self, u: Any = "log") -> None:
        self.u = u

    def _vector(self, n_items: int) -> Array:
        return position_weights(self.u, n_items)


@saved_as("Additive")
class Additive(_VectorWeights):
    """``U[a, b] = u[a] + u[b]``, with ``u`` as in `Multiplicative`."""

    _kind = loops.ADDITIVE

    _state = {"u": (str, list, tuple, np.ndarray)}

    def __init__(self, u: Any = "log") -> None:
        self.u = u

    def _vector(self, n_items: int) -> Array:
        return position_weights(self.u, n_items)


@saved_as("Average")
class Average(_VectorWeights):
    """The mean of the `TopK` kernels over k = 1..n, which leaves no k to choose."""

    _kind = loops.AVERAGE

    def _vector(self, n_items: int) -> Array:
        return np.ones(n_items)

    def _n_features(self, n_items: int) -> float:
        return n_items**3

    def _feature_map(self, n_items: int) -> Callable[[Rankings], Array]:
        maps = [TopK(k)._feature_map(n_items) for k in range(1, n_items + 1)]
        return lambda table: np.hstack([top_k(table) for top_k in maps]) / n_items**0.5

    def _plan(self, n_items: int, has_ties: bool) -> Plan:
        if n_items <= (24 if has_ties else 7):
            return feature_plan(self._feature_map(n_items), n_items**3)
        return self._loop_plan(self._vector(n_items), has_ties)


@saved_as("PositionMatrix")
class PositionMatrix(Weights):
    """Any n × n matrix ``U``, such as a learned ``position_weights_``. Costs n² a pair of rows.

    ``U[a, b]`` weighs a pair whose first item is ahead, so only the entries with a < b count.
    """

    _state = {"U": (list, tuple, np.ndarray)}

    def __init__(self, U: Any) -> None:
        self.U = U

    def _matrix(self, n_items: int) -> Array:
        return finite_array(self.U, (n_items, n_items), "U")


@saved_as("WeightedKendallKernel")
class WeightedKendallKernel(RankingKernel):
    """``Σ U[σ(i), σ(j)] · U[σ'(i), σ'(j)]`` over the pairs with i ahead of j in both rankings.

    Ties are averaged exactly over their tie-breaks; unranked items are refused. `TopK`, `Additive`,
    `Multiplicative` and `Average` cost n log n a pair of rows (Jiao and Vert 2018).

    Parameters
    ----------
    weights : TopK, Additive, Multiplicative, Average, PositionMatrix or PositionKernel
        Search them as ``kernel__weights`` or, for instance, ``kernel__weights__k``.
    normalize : bool
        Divide by ``sqrt(k(x, x) k(y, y))``.

    Examples
    --------
    >>> WeightedKendallKernel(Average())([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]])
    array([[1.8]])
    """

    _directed = True
    _takes_gaps = False

    def __init__(self, weights: Weights, normalize: bool = False) -> None:
        self.weights = weights
        self.normalize = normalize

    def _refuse(self, table: Rankings) -> None:
        if not isinstance(self.weights, Weights):
            raise ValueError(
                "weights must be TopK(k), Additive(u), Multiplicative(u), Average(), "
                f"PositionMatrix(U) or PositionKernel(W), not {self.weights!r}."
            )
        super()._refuse(table)

    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        return self.weights._plan(x.n_items, bool(x.tied.any() or y.tied.any()))

    def _n_features(self, n_items: int) -> float:
        return self.weights._n_features(n_items)

    def _raw_features(self, x: Rankings) -> Array:
        return self.weights._feature_map(x.n_items)(x)
