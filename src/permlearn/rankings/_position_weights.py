"""Weights on pairs of positions, for the weighted Kendall kernel and embedding."""

from typing import Any, Self

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.options import check_choice, check_count
from permlearn._runtime.state import arguments_of, saved_as
from permlearn.rankings._positions import finite_array, position_weights


class PositionWeights:
    """Says how much each pair of positions matters.

    scikit-learn can clone it and search its options, though it imports nothing from there.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the options of these weights.

        Parameters
        ----------
        deep : bool
            Ignored, because no option has options of its own.

        Returns
        -------
        dict
            Each argument of the constructor, by name.
        """
        return {name: getattr(self, name) for name in arguments_of(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change the options of these weights.

        Parameters
        ----------
        **params : dict
            New values for arguments of the constructor.

        Returns
        -------
        self
            The changed weights.
        """
        for name, value in params.items():
            setattr(self, check_choice(f"An option of {self!r}", name, self.get_params()), value)
        return self

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({', '.join(options)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return False
        theirs = other.get_params()
        return all(np.array_equal(value, theirs[name]) for name, value in self.get_params().items())

    def __hash__(self) -> int:
        return hash(type(self))

    def _matrices(self, n_items: int) -> list[Array]:
        """Each strictly upper triangular ``U`` whose features are joined. Most weights have one."""
        way_out = "The kernel has no such limit with TopK, Additive, Multiplicative or Average."
        check_item_count(n_items, MAX_PAIRWISE_ITEMS, "A matrix of position weights", way_out)
        return [np.triu(self._matrix(n_items), 1)]

    def _matrix(self, n_items: int) -> Array:
        return np.outer(u := self._vector(n_items), u)

    def _vector(self, n_items: int) -> Array:
        """The one number a position that these weights are made from, if they are."""
        raise NotImplementedError


@saved_as("TopK")
class TopK(PositionWeights):
    """Count a pair only if both of its items are among the first ``k``.

    ``U[a, b]`` is 1 if both positions are at most ``k``, and 0 otherwise.

    Parameters
    ----------
    k : int
        The number of leading positions that matter.

    See Also
    --------
    Average : The mean over every ``k``.
    permlearn.kernels.WeightedKendallKernel : The kernel that takes these weights.
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def _vector(self, n_items: int) -> Array:
        return (np.arange(n_items) < check_count("k", self.k)).astype(np.float64)


class _Discounted(PositionWeights):
    _state = {"u": (str, list, tuple, np.ndarray)}

    def __init__(self, u: Any = "log") -> None:
        self.u = u

    def _vector(self, n_items: int) -> Array:
        return position_weights(self.u, n_items)


@saved_as("Multiplicative")
class Multiplicative(_Discounted):
    """Weigh a pair by ``U[a, b] = u[a] · u[b]``, which is large if both items are near the top.

    Parameters
    ----------
    u : {"log", "hyperbolic"} or array-like of shape (n,)
        The weight of each position a, counted from 1: ``1/log2(1 + a)``, ``1/(1 + a)``, or your
        own numbers, best position first.

    See Also
    --------
    Additive : Weights for which one item near the top is enough.
    permlearn.kernels.WeightedKendallKernel : The kernel that takes these weights.
    """


@saved_as("Additive")
class Additive(_Discounted):
    """Weigh a pair by ``U[a, b] = u[a] + u[b]``, which is large if either item is near the top.

    Parameters
    ----------
    u : {"log", "hyperbolic"} or array-like of shape (n,)
        The weight of each position a, counted from 1: ``1/log2(1 + a)``, ``1/(1 + a)``, or your
        own numbers, best position first.

    See Also
    --------
    Multiplicative : Weights that need both items near the top.
    permlearn.kernels.WeightedKendallKernel : The kernel that takes these weights.
    """

    def _matrix(self, n_items: int) -> Array:
        return np.add.outer(u := self._vector(n_items), u)


@saved_as("Average")
class Average(PositionWeights):
    """Take the mean of the `TopK` kernels over k = 1..n, which leaves no k to choose.

    See Also
    --------
    TopK : The weights for one ``k``.
    permlearn.kernels.WeightedKendallKernel : The kernel that takes these weights.
    """

    def _vector(self, n_items: int) -> Array:
        return np.ones(n_items)

    def _matrices(self, n_items: int) -> list[Array]:
        return [TopK(k)._matrices(n_items)[0] / n_items**0.5 for k in range(1, n_items + 1)]


@saved_as("PositionMatrix")
class PositionMatrix(PositionWeights):
    """Weigh each pair of positions by a matrix of your own.

    Parameters
    ----------
    U : array-like of shape (n, n)
        ``U[a, b]`` weighs a pair whose first item is ahead, so only the entries with a < b count.

    See Also
    --------
    permlearn.rank_inputs.WeightedKendallClassifier : Learns such a matrix from data.
    permlearn.kernels.WeightedKendallKernel : The kernel that takes these weights.
    """

    _state = {"U": (list, tuple, np.ndarray)}

    def __init__(self, U: Any) -> None:
        self.U = U

    def _matrix(self, n_items: int) -> Array:
        return finite_array(self.U, (n_items, n_items), "U")
