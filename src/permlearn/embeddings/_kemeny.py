"""The Kemeny embedding."""

from itertools import combinations

from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import saved_as
from permlearn.embeddings._base import Embedding
from permlearn.ordering import solve_orderings
from permlearn.rankings import Rankings, pair_signs


@saved_as("KemenyEmbedding")
class KemenyEmbedding(Embedding):
    """``sign(σ(j) - σ(i))`` for each pair i < j: squared distance is 4 × the Kendall distance.

    A tie is 0. The pre-image is a linear ordering problem, solved exactly; a warning counts any
    rows that were not proved optimal in time.

    Parameters
    ----------
    unranked : {"expected", "nan"}
        A pair with an unranked item gets its mean over all completions (the Kendall kernel's
        features), or NaN (regression targets with the unobserved pairs masked).
    time_limit : float or None
        Seconds a call for the rows that a brief branch and bound does not settle.
    n_jobs : int, optional
        Threads for the pre-image; every core by default.

    Examples
    --------
    >>> KemenyEmbedding().fit_transform([[1, 3, 2]])
    array([[ 1.,  1., -1.]])
    >>> KemenyEmbedding().inverse_transform([[-0.9, 0.1, -0.8]])
    array([[3, 2, 1]])
    """

    def __init__(
        self, unranked: str = "expected", time_limit: float | None = 30, n_jobs: int | None = None
    ) -> None:
        self.unranked = unranked
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def inverse_transform(self, X: Table) -> Array:
        """The ranks whose embedding is nearest to each row."""
        return solve_orderings(self._check_vectors(X), self.time_limit, self.n_jobs).ranks

    def _embed(self, table: Rankings) -> Array:
        unranked = check_choice("unranked", self.unranked, ("expected", "nan"))
        return pair_signs(table, mask_gaps=unranked == "nan")

    def _takes_gaps(self) -> bool:
        return True

    def _width(self, n_items: int) -> int:
        return n_items * (n_items - 1) // 2

    def _name_coordinates(self, items: list[str]) -> list[str]:
        return [f"{a}>{b}" for a, b in combinations(items, 2)]
