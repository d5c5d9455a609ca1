"""Scores to ranks, as a pipeline step."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn.embeddings._base import Embedding
from permlearn.rankings import Rankings, reverse


@saved_as("RankTransformer")
class RankTransformer(Embedding):
    """Replace each row of scores by its ranks, as `from_scores` does. NaN stays unranked.

    Parameters
    ----------
    higher_is_better : bool
        Whether the largest score gets rank 1.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    permlearn.rankings.from_scores : The same conversion as a function.

    Examples
    --------
    >>> RankTransformer().fit_transform([[0.2, 9.0, 3.5]])
    array([[3., 1., 2.]])
    """

    _reads = "scores"

    def __init__(self, higher_is_better: bool = True) -> None:
        self.higher_is_better = higher_is_better

    def _embed(self, table: Rankings) -> Array:
        return (reverse(table) if self.higher_is_better else table).to_ranks().astype(np.float64)

    def _takes_gaps(self) -> bool:
        return True
