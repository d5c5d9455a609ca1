"""The Lehmer embedding."""

import numpy as np

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.compile import jit
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import blocks, map_threads
from permlearn.embeddings._base import Embedding
from permlearn.rankings import Rankings


@saved_as("LehmerEmbedding")
class LehmerEmbedding(Embedding):
    """Describe a ranking by how many items in earlier columns each item beats.

    This is its Lehmer code [1]_. A tie counts a half, and unranked items are refused. Both
    directions cost n² for each row. Decoding rounds each entry, which minimises no ranking loss,
    and the result depends on the order of the columns.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    KemenyEmbedding : A wider embedding whose pre-image minimises the Kendall distance.

    References
    ----------
    .. [1] A. Korba, A. Garcia and F. d'Alché-Buc, "A structured prediction approach for label
           ranking", NeurIPS, 2018.

    Examples
    --------
    >>> LehmerEmbedding().fit_transform([[1, 3, 2], [3, 2, 1]])
    array([[0., 0., 1.],
           [0., 1., 2.]])
    """

    def inverse_transform(self, X: Table) -> Array:
        """Round each entry, clip it to its range, and invert the code.

        Parameters
        ----------
        X : array-like of shape (rows, n)
            Any finite vectors, such as a regressor's predictions of the embedding.

        Returns
        -------
        ndarray of shape (rows, n)
            Full rankings, with 1 for the best item.
        """
        vectors = self._check_vectors(X)
        codes = np.clip(np.rint(vectors), 0, np.arange(vectors.shape[1])).astype(np.int64)
        ranks = np.empty_like(codes)
        for item in range(codes.shape[1]):
            ranks[:, item] = item + 1 - codes[:, item]
            ranks[:, :item] += ranks[:, :item] >= ranks[:, [item]]
        return ranks

    def _embed(self, table: Rankings) -> Array:
        return lehmer_codes(table)


def lehmer_codes(table: Rankings) -> Array:
    """The expected code of each row, over the full rankings that agree with it."""
    row_blocks = blocks(len(table), 2**24 / (table.n_items**2 + 256))
    parts = map_threads(lambda rows: _codes(table.levels[rows], table[rows].centred()), row_blocks)
    return np.concatenate(parts)


@jit
def _codes(levels: Array, lead: Array) -> Array:
    codes = np.zeros(levels.shape)
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            for i in range(j):
                a, b = levels[row, i], levels[row, j]
                sign = np.sign(a - b) if a > 0 and b > 0 else lead[row, j] - lead[row, i]
                codes[row, j] += (1 + sign) / 2
    return codes
