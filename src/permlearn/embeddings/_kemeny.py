"""The Kemeny embedding."""

from itertools import combinations

from permlearn._learning.decoding import order_pairs
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.options import check_choice
from permlearn._runtime.state import saved_as
from permlearn.embeddings._base import Embedding
from permlearn.ordering import BatchSolver
from permlearn.rankings import Rankings, pair_signs


@saved_as("KemenyEmbedding")
class KemenyEmbedding(Embedding):
    """Describe a ranking by which item of each pair is ahead.

    The coordinate of the pair i < j is ``sign(σ(j) - σ(i))``, and a tie gives 0. The squared
    distance between two vectors is four times the Kendall distance [1]_. The pre-image is a linear
    ordering problem, solved exactly; a warning counts any rows not proved optimal in time.

    Parameters
    ----------
    unranked : {"expected", "nan"}
        A pair with an unranked item gets its mean over all completions (the Kendall kernel's
        features), or NaN (regression targets with the unobserved pairs masked).
    time_limit : float or None
        The seconds that one call may spend on rows that a brief branch and bound does not settle.
    n_jobs : int, optional
        The number of threads for the pre-image. By default every core is used.

    Attributes
    ----------
    item_names_ : ndarray of shape (n,)
        The items seen in `fit`, in the order of their columns.

    See Also
    --------
    permlearn.kernels.KendallKernel : The inner product of these vectors.
    permlearn.label_ranking.LabelRanker : Predicts rankings through an embedding.

    References
    ----------
    .. [1] A. Korba, A. Garcia and F. d'Alché-Buc, "A structured prediction approach for label
           ranking", NeurIPS, 2018.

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
        """Find the ranking whose embedding is nearest to each row.

        Among equally near rankings, the choice follows from the row's values and the items' names.
        It favours no column, and does not depend on the other rows.

        Parameters
        ----------
        X : array-like of shape (rows, n(n - 1)/2)
            Any finite vectors, such as a regressor's predictions of the embedding.

        Returns
        -------
        ndarray of shape (rows, n)
            Full rankings, with 1 for the best item.
        """
        with BatchSolver(self.time_limit, self.n_jobs) as solver:
            return order_pairs(self._check_vectors(X), solver, getattr(self, "item_names_", None))

    def _embed(self, table: Rankings) -> Array:
        unranked = check_choice("unranked", self.unranked, ("expected", "nan"))
        return pair_signs(table, mask_gaps=unranked == "nan")

    def _takes_gaps(self) -> bool:
        return True

    def _width(self, n_items: int) -> int:
        return n_items * (n_items - 1) // 2

    def _name_coordinates(self, items: list[str]) -> list[str]:
        return [f"{a}>{b}" for a, b in combinations(items, 2)]
