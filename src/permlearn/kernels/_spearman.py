"""The Spearman kernel."""

from permlearn._runtime.arrays import Array
from permlearn._runtime.state import saved_as
from permlearn.kernels._base import RankingKernel
from permlearn.kernels._tiles import Plan, feature_plan
from permlearn.rankings import Rankings


@saved_as("SpearmanKernel")
class SpearmanKernel(RankingKernel):
    """The correlation of two rank vectors, which is Spearman's rho.

    With ties or gaps, each item takes its expected position. Each pair of rows costs n.

    Parameters
    ----------
    normalize : bool
        Divide by ``sqrt(k(x, x) k(y, y))``, which on ties gives the correlation of the mid-ranks,
        as ``scipy.stats.spearmanr`` does. It changes nothing on full rankings.

    See Also
    --------
    KendallKernel : Has a feature for each pair of items, and so can learn more.

    Examples
    --------
    >>> SpearmanKernel()([[2, 5, 1, 4, 3]], [[1, 4, 3, 5, 2]])
    array([[0.6]])
    """

    def __init__(self, normalize: bool = False) -> None:
        self.normalize = normalize

    def _plan(self, x: Rankings, y: Rankings) -> Plan:
        return feature_plan(self._raw_features, x.n_items)

    def _divisor(self, n_items: int) -> float:
        return max(n_items * (n_items - 1), 1) / (3 * (n_items + 1))

    def _n_features(self, n_items: int) -> float:
        return n_items

    def _raw_features(self, x: Rankings) -> Array:
        return x.centred()
