"""The low-order Fourier coefficients of a ranking."""

import math
from itertools import product

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import check_array_size, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks
from permlearn.embeddings._base import Embedding
from permlearn.embeddings._hamming import position_shares
from permlearn.exceptions import InputError
from permlearn.rankings import Rankings

# Past this, 1/n! nears the smallest float.
_MOST_ITEMS_UNSCALED = 150


@saved_as("FourierEmbedding")
class FourierEmbedding(Embedding):
    """Describe a ranking by its Fourier coefficients of low order.

    Functions of rankings split into orthogonal parts, one for each partition λ of n [1]_. The
    vector holds the orthonormal coordinates of a ranking's projection on the low-order parts, so
    the inner product of two vectors is ``Σ dim(λ) · χ_λ(σπ⁻¹) / n!`` over those parts. The constant
    part is left out. The vectors serve for regression and for clustering [2]_. Ties are averaged
    over their tie-breaks, and unranked items are refused.

    Parameters
    ----------
    order : {1, 2}
        Order 1 is the part (n-1, 1), which says which item is in which position, in (n - 1)²
        coordinates. Order 2 adds (n-2, 2) and (n-2, 1, 1), the effects of unordered and of ordered
        pairs. That makes about n⁴/2 coordinates, so it suits up to about twenty items.
    standardize : bool
        Multiply by ``sqrt(n!)``, so that each coordinate has variance 1 over all rankings. Use this
        before a penalised model such as ``Ridge``, for which the plain coordinates are too small.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    HammingEmbedding : The same information as order 1, with a pre-image.

    References
    ----------
    .. [1] P. Diaconis, "A generalization of spectral analysis with application to ranked data",
           The Annals of Statistics, 1989.
    .. [2] S. Clémençon, R. Gaudel and J. Jakubowicz, "Clustering rankings in the Fourier domain",
           ECML PKDD, 2011.

    Examples
    --------
    >>> vectors = FourierEmbedding(1).fit_transform([[1, 2, 3], [2, 3, 1]])
    >>> (vectors @ vectors.T).round(3)
    array([[ 0.667, -0.333],
           [-0.333,  0.667]])
    """

    def __init__(self, order: int = 2, standardize: bool = False) -> None:
        self.order = order
        self.standardize = standardize

    def _embed(self, table: Rankings) -> Array:
        n_items, shape = table.n_items, (len(table), self._width(table.n_items))
        way_out = "Use fewer rows or items at a time, or " + option("order", 1) + "."
        check_array_size((shape[0] + 8, shape[1]), "A Fourier embedding", way_out)
        if not self.standardize:
            way_out = "Its values would vanish; pass " + option("standardize", True) + "."
            check_item_count(n_items, _MOST_ITEMS_UNSCALED, "An unscaled embedding", way_out)
        bases, vectors = _bases(n_items, self.order), np.empty(shape)
        for rows in blocks(len(table), 2**20 / (shape[1] + 1)):
            matrices = _expected_matrices(position_shares(table[rows]), self.order)
            parts = [
                (basis.T @ matrix @ basis).reshape(len(matrix), -1) * basis.shape[1] ** 0.5
                for basis, matrix in zip(bases, matrices, strict=True)
            ]
            vectors[rows] = np.hstack(parts)
        if not self.standardize:
            vectors /= math.sqrt(math.factorial(n_items))
        return vectors

    def _dimensions(self, n: int) -> dict[str, int]:
        """The dimension of each part's irreducible representation."""
        if check_count("order", self.order) > 2:
            raise InputError(option("order", text="order") + f" must be 1 or 2, not {self.order}.")
        pairs = {"unordered": max(n * (n - 3) // 2, 0), "ordered": (n - 1) * (n - 2) // 2}
        return {"item": n - 1} | (pairs if self.order == 2 else {})

    def _width(self, n_items: int) -> int:
        return sum(size**2 for size in self._dimensions(n_items).values())

    def _name_coordinates(self, items: list[str]) -> list[str]:
        return [
            f"{part}_{a}_{b}"
            for part, size in self._dimensions(len(items)).items()
            for a, b in product(range(size), repeat=2)
        ]


def _expected_matrices(shares: Array, order: int) -> list[Array]:
    """How each ranking maps items to positions; then pairs to pairs, without and with signs."""
    if order == 1:
        return [shares]
    i, j = np.triu_indices(shares.shape[1], 1)
    ahead, behind = (shares[:, i][:, :, a] * shares[:, j][:, :, b] for a, b in ((i, j), (j, i)))
    total = (ahead + behind).sum(axis=2, keepdims=True)  # Two tied items cannot share a position.
    return [shares, (ahead + behind) / total, (ahead - behind) / total]


def _bases(n_items: int, order: int) -> list[Array]:
    """For each of those matrices, orthonormal columns that span what no lower order explains."""
    lower = [np.ones((n_items, 1))]
    if order == 2:
        first, second = np.eye(n_items)[np.array(np.triu_indices(n_items, 1))]
        lower += [first + second, (first - second)[:, 1:]]
    return [_complement(columns) for columns in lower]


def _complement(columns: Array) -> Array:
    """Gram-Schmidt on the later unit vectors, which gives the same basis on every machine."""
    n_known = columns.shape[1]
    Q, R = np.linalg.qr(np.hstack([columns, np.eye(len(columns))[:, n_known:]]))
    return (Q * np.sign(R.diagonal()))[:, n_known:]
