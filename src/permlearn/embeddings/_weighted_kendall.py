"""The weighted Kendall embedding."""

from functools import partial
from itertools import product

import numpy as np

from permlearn._learning.decoding import coarsen, order_by_score
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, checkpoint, map_threads
from permlearn.embeddings._base import Embedding
from permlearn.embeddings._position_features import item_pair_features
from permlearn.embeddings._weighted_search import MAX_ENUMERATED_ITEMS, exact_solver, search_order
from permlearn.exceptions import InputError, NotOptimalWarning
from permlearn.rankings import (
    Additive,
    Average,
    Multiplicative,
    PositionMatrix,
    PositionWeights,
    Rankings,
    TopK,
    order_to_ranks,
)


@saved_as("WeightedKendallEmbedding")
class WeightedKendallEmbedding(Embedding):
    """Describe a ranking by its ordered pairs, each weighted by the positions that it takes.

    The vector is the flattened n × n matrix that holds ``U[σ(i), σ(j)]`` where i is ahead of j,
    and 0 elsewhere [1]_. As a `LabelRanker`'s embedding [2]_, it makes mistakes at the top of the
    list cost more. Ties are averaged over their tie-breaks, and unranked items are refused.

    The pre-image is exact for `Additive` and `Average` weights up to 18 items; for `TopK` while
    there are at most 2¹⁸ sets of up to k items (116 items for k = 3, 32 for k = 5, and 18 for any
    k); and for all other weights up to 8 items. Beyond that it is a local search, and warns.

    Parameters
    ----------
    weights : TopK, Additive, Multiplicative, Average or PositionMatrix, optional
        The weights U, from `permlearn.kernels`. The default is ``Additive("log")``. `TopK` needs a
        k of at least 2 to weigh any pair, and `Average` joins n matrices, one for each k.
    n_jobs : int, optional
        The number of threads for the pre-image. By default every core is used.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    permlearn.kernels.WeightedKendallKernel : The inner product of these vectors.
    KemenyEmbedding : Weighs all pairs alike, and takes gaps.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The weighted Kendall and high-order kernels for permutations",
           ICML, 2018.
    .. [2] A. Korba, A. Garcia and F. d'Alché-Buc, "A structured prediction approach for label
           ranking", NeurIPS, 2018.

    Examples
    --------
    >>> from permlearn.kernels import Additive
    >>> embedding = WeightedKendallEmbedding(Additive([4, 2, 1]))
    >>> embedding.fit_transform([[2, 3, 1]]).reshape(3, 3)
    array([[0., 3., 0.],
           [0., 0., 0.],
           [6., 5., 0.]])
    >>> embedding.inverse_transform([[0, 2, 1, 1, 0, 0, 5, 5, 0]])
    array([[2, 3, 1]])
    """

    def __init__(self, weights: PositionWeights | None = None, n_jobs: int | None = None) -> None:
        self.weights = weights
        self.n_jobs = n_jobs

    def inverse_transform(self, X: Table) -> Array:
        """Find the ranking whose embedding is nearest to each row.

        Under `TopK`, the items past the first k follow in the order of their weight in the row.

        Parameters
        ----------
        X : array-like of shape (rows, n²), or (rows, n³) for `Average`
            Any finite vectors, such as a regressor's predictions of the embedding.

        Returns
        -------
        ndarray of shape (rows, n)
            Full rankings, with 1 for the best item.
        """
        vectors, weights, power = self._check_vectors(X), self._weights(), self._power()
        n_items = round(vectors.shape[1] ** (1 / power))
        if n_items**power != vectors.shape[1]:
            raise InputError(
                f"A row must hold n to the power {power} values for n items, "
                f"but has {vectors.shape[1]}."
            )
        U = np.array(weights._matrices(n_items))
        if (solve := exact_solver(weights, U)) is None:
            solve = partial(search_order, U)
            warn(
                f"Rankings of {n_items:,} items under {type(weights).__name__} weights come from a "
                "local search, and are not proved optimal. They are exact up to 18 items for "
                "Additive, Average and TopK, further for a small k, and otherwise up to "
                f"{MAX_ENUMERATED_ITEMS}.",
                NotOptimalWarning,
            )
        gains = vectors.astype(np.float64, copy=False).reshape(len(vectors), *U.shape)
        orders = np.empty((len(gains), n_items), np.int64)

        def decode(rows: slice) -> None:
            # Meeting the likely leaders first starts a search well, and favours no column.
            totals = coarsen(gains[rows]).sum(axis=1)
            scores = 2 * totals.sum(axis=2) + totals.sum(axis=1)
            orders[rows] = order_by_score(scores, getattr(self, "item_names_", None))
            for g, order in zip(gains[rows], orders[rows], strict=True):
                checkpoint()
                order[:] = order[solve(g.take(order, axis=1).take(order, axis=2))]

        map_threads(decode, blocks(len(gains), 2**16 / n_items**3), self.n_jobs)
        return order_to_ranks(orders)

    def _weights(self) -> PositionWeights:
        if not isinstance(
            self.weights, TopK | Additive | Multiplicative | Average | PositionMatrix | None
        ):
            raise InputError(
                option("weights", text="weights") + " must be TopK(k), Additive(u), "
                f"Multiplicative(u), Average() or PositionMatrix(U), not {self.weights!r}."
            )
        return self.weights or Additive()

    def _power(self) -> int:
        return 3 if isinstance(self._weights(), Average) else 2

    def _embed(self, table: Rankings) -> Array:
        shape = (len(table), self._width(table.n_items))
        check_array_size(
            shape, "A weighted Kendall embedding", "Use fewer rows or items at a time."
        )
        return item_pair_features(table, *self._weights()._matrices(table.n_items))

    def _width(self, n_items: int) -> int:
        return n_items ** self._power()

    def _name_coordinates(self, items: list[str]) -> list[str]:
        depths = [f"@{k + 1}" for k in range(len(items))] if self._power() == 3 else [""]
        return [f"{a}>{b}{depth}" for depth, a, b in product(depths, items, items)]
