"""The Hamming embedding."""

import math

import numpy as np

from permlearn._learning.decoding import assign_positions
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.state import saved_as
from permlearn.embeddings._base import Embedding
from permlearn.exceptions import InputError
from permlearn.rankings import Rankings


@saved_as("HammingEmbedding")
class HammingEmbedding(Embedding):
    """Describe a ranking by which item is in which position.

    The vector is the flattened n × n matrix ``[σ(i) = a]``, so that the squared distance is twice
    the number of misplaced items [1]_. A tie spreads evenly over its positions, and unranked items
    are refused. The pre-image is a linear assignment, solved exactly in n³.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    KemenyEmbedding : The embedding for the Kendall distance.

    References
    ----------
    .. [1] A. Korba, A. Garcia and F. d'Alché-Buc, "A structured prediction approach for label
           ranking", NeurIPS, 2018.

    Examples
    --------
    >>> HammingEmbedding().fit_transform([[2, 3, 1]]).reshape(3, 3)
    array([[0., 1., 0.],
           [0., 0., 1.],
           [1., 0., 0.]])
    """

    def inverse_transform(self, X: Table) -> Array:
        """Find the ranking whose embedding is nearest to each row.

        Among equally near rankings, the choice follows from the row's values and the items' names.
        It favours no column, and does not depend on the other rows.

        Parameters
        ----------
        X : array-like of shape (rows, n²)
            Any finite vectors, such as a regressor's predictions of the embedding.

        Returns
        -------
        ndarray of shape (rows, n)
            Full rankings, with 1 for the best item.
        """
        vectors = self._check_vectors(X)
        n_items = math.isqrt(vectors.shape[1])
        if n_items**2 != vectors.shape[1]:
            raise InputError(
                f"A row must be a flat n × n matrix, but has {vectors.shape[1]} values."
            )
        gains = vectors.reshape(len(vectors), n_items, n_items)
        return assign_positions(gains, getattr(self, "item_names_", None))

    def _embed(self, table: Rankings) -> Array:
        shape = (len(table), table.n_items**2)
        check_array_size(shape, "A Hamming embedding", "Use fewer rows or items at a time.")
        return position_shares(table).reshape(shape)

    def _width(self, n_items: int) -> int:
        return n_items**2

    def _name_coordinates(self, items: list[str]) -> list[str]:
        return [f"{item}@{position + 1}" for item in items for position in range(len(items))]


def position_shares(table: Rankings) -> Array:
    """For each row, the item × position matrix, with a tie spread evenly over its positions."""
    offset = np.arange(table.n_items) - table.spans.start[:, :, None]
    size = table.spans.size[:, :, None]
    return ((offset >= 0) & (offset < size)) / size
