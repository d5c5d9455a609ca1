"""The Kendall and Mallows kernels: linear and Gaussian kernels on pair signs."""

from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.gaussian_process.kernels import Hyperparameter

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.intrinsics import has_vector_popcount
from permlearn._runtime.options import check_number
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks
from permlearn.kernels._banded import kendall_plan, suits_bands
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._counted import counted_plan
from permlearn.kernels._packed import packed_plan
from permlearn.kernels._tiles import Plan, feature_plan, fill_gram
from permlearn.rankings import Rankings, count_untied_pairs, pair_signs

# The numbers of items up to which n² methods beat n log n counting.
_MOST_ITEMS_PACKED = 2_500
_MOST_ITEMS_PACKED_WITH_TIES = 1_200
_MOST_ITEMS_PACKED_BEFORE_BANDS = 700
_MOST_ITEMS_AS_FEATURES = 250


class _PairSignKernel(RankingKernel):
    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        if x.gapped.any() or y.gapped.any():
            if x.n_items <= _MOST_ITEMS_AS_FEATURES:
                return feature_plan(pair_signs, x.n_pairs)
            return counted_plan(x.n_items)
        has_ties = bool(x.tied.any() or y.tied.any())
        most = _MOST_ITEMS_PACKED_WITH_TIES if has_ties else _MOST_ITEMS_PACKED
        # Packing a row costs as much as comparing it with a few dozen others.
        most = min(most, 50 * min(len(x), len(y)))
        can_band = suits_bands(x, y, weighted=False)
        if can_band:
            most = min(most, _MOST_ITEMS_PACKED_BEFORE_BANDS * (1 + has_vector_popcount()))
        if x.n_items <= most:
            return packed_plan(x.n_items, max(len(x), len(y)), has_ties)
        if can_band:
            return kendall_plan(x.n_items, has_ties)
        return counted_plan(x.n_items)

    def _self_products(self, x: Rankings) -> Array:
        products = np.empty(len(x))
        for rows in blocks(len(x), 2**20 / x.n_items):
            part = x[rows]
            products[rows] = count_untied_pairs(part)
            if part.gapped.any():
                products[rows] += (x.n_items - part.n_ranked) * (part.centred() ** 2).sum(axis=1)
        return products


@saved_as("KendallKernel")
class KendallKernel(_PairSignKernel):
    """The share of item pairs that two rankings order alike, less the share that they do not.

    This is Kendall's tau, ``(nc - nd) / P`` over all P = n(n - 1)/2 pairs [1]_. Ties and gaps are
    averaged exactly over the full rankings that agree with them. Each pair of rows costs n²/128
    word operations, n^(4/3) vector operations or n log n, whichever is fastest.

    Parameters
    ----------
    normalize : bool
        Divide by ``sqrt(k(x, x) k(y, y))``, which on ties gives Kendall's tau-b. A row that orders
        no pair gets 0.

    See Also
    --------
    MallowsKernel : The Gaussian kernel on the same features.
    permlearn.embeddings.KemenyEmbedding : Those features.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The Kendall and Mallows kernels for permutations", ICML, 2015.

    Examples
    --------
    >>> KendallKernel()([[2, 5, 1, 4, 3], [1, 4, 3, 5, 2]])
    array([[1. , 0.4],
           [0.4, 1. ]])
    """

    def __init__(self, normalize: bool = False) -> None:
        self.normalize = normalize

    def _divisor(self, n_items: int) -> float:
        return max(1.0, self._n_features(n_items))

    def _n_features(self, n_items: int) -> float:
        return n_items * (n_items - 1) // 2

    def _raw_features(self, x: Rankings) -> Array:
        return pair_signs(x)


@saved_as("MallowsKernel")
class MallowsKernel(_PairSignKernel):
    """A similarity that decays with each pair of items that two rankings order differently.

    Its value is ``exp(-gamma · nd)``, where nd counts those pairs [1]_. With ties or gaps, nd is
    ``‖φ - φ'‖² / 4`` on the expected pair signs. It costs the same as `KendallKernel`.

    Parameters
    ----------
    gamma : float
        The decay for each discordant pair. Useful values lie near one over the typical distance,
        about ``4 / n²``; the default suits five to ten items.
    gamma_bounds : pair of floats, or "fixed"
        The range in which Gaussian processes, `RankingClassifier` and `RankingRegressor` tune it.

    See Also
    --------
    KendallKernel : The linear kernel on the same features.
    permlearn.rank_inputs.RankingClassifier : Tunes ``gamma`` for you.

    References
    ----------
    .. [1] Y. Jiao and J.-P. Vert, "The Kendall and Mallows kernels for permutations", ICML, 2015.

    Examples
    --------
    >>> MallowsKernel(gamma=0.1)([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]]).round(4)
    array([[0.7408]])
    """

    _state = {"gamma_bounds": (str, list, tuple, np.ndarray)}

    def __init__(self, gamma: float = 0.1, gamma_bounds: Any = (1e-12, 1e3)) -> None:
        self.gamma = gamma
        self.gamma_bounds = gamma_bounds

    @property
    def hyperparameter_gamma(self) -> Hyperparameter:
        """The name and bounds of ``gamma``, for scikit-learn's Gaussian processes."""
        return Hyperparameter("gamma", "numeric", self.gamma_bounds)

    def diag(self, X: Table) -> Array:
        """Compute the diagonal of the Gram matrix without the rest of it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, n)
            Rankings, with one column for each item and 1 for the best.

        Returns
        -------
        ndarray of shape (rows,)
            Ones.
        """
        return np.ones(len(self._check(X)))

    def _gram(self, x: Rankings, y: Rankings | None) -> Array:
        gamma = check_number("gamma", self.gamma)
        x_norms = self._self_products(x)
        y_norms = x_norms if y is None else self._self_products(y)

        def decay(tile: Array, rows: slice, columns: slice) -> Array:
            tile *= 2
            tile -= x_norms[rows, None] + y_norms[columns]
            np.minimum(tile, 0, out=tile)
            tile *= gamma / 4
            return np.exp(tile, out=tile)

        gram = fill_gram(self._plan(x, x if y is None else y), x, y, finish=decay)
        if y is None:
            np.fill_diagonal(gram, 1.0)
        return gram

    def _gradient(self, gram: Array) -> Array:
        if self.hyperparameter_gamma.fixed:
            return super()._gradient(gram)
        return xlogy(gram, gram)[:, :, None]


def typical_distance(table: Rankings, weights: Array) -> float:
    """The mean Kendall distance between two voters who differ: the Mallows kernel's scale."""
    rows = np.argsort(-weights, kind="stable")[:: -(-len(table) // 256)]
    products = KendallKernel()._gram(table[rows], None) * max(1, table.n_pairs)
    distances = (products.diagonal()[:, None] + products.diagonal() - 2 * products) / 4
    pairs = np.outer(weights[rows], weights[rows]) * (distances > 1e-9)
    return float(np.average(distances, weights=pairs)) if pairs.any() else 1.0
