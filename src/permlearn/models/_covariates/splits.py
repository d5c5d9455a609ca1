"""Where along a feature the worths of a node change, and whether chance could explain it.

If they do not change, the gradients of the rankings on one side of a split add up to about 0. Their
squared length, once whitened, is the score statistic, with a chi-squared law for one fixed split.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from permlearn._runtime.arrays import Array

# With more levels than this, only the cuts along their main direction of difference are tried.
_MOST_LEVELS = 10


class Candidates(NamedTuple):
    """The splits of one feature."""

    statistics: Array
    overall: float  #: the largest of them or, for a category, the statistic of all levels apart
    goes_left: Callable[[int], Array]  #: for a split, which of the feature's codes go left
    log_pvalue: Callable[[float], float]  #: of such an overall statistic


def find_candidates(
    codes: Array, n_codes: int, is_ordered: bool, parts: Array, least: Array
) -> Candidates | None:
    """The splits that leave enough on both sides; None if there are none.

    ``codes`` numbers the feature's values, in order, and the last code of an ordered one is for a
    missing value. ``parts`` has a row for each ranking: its weight, its share of a unit, its share
    of the gradients' variance, and then its whitened gradient. ``least`` bounds the first two.
    """
    adding = sparse.csr_array(
        (np.ones(len(codes)), (codes, np.arange(len(codes)))), (n_codes, len(codes))
    )
    sums, size = adding @ parts, parts.shape[1] - 3
    present, total = np.flatnonzero(sums[:, 0]), sums.sum(axis=0)
    if len(present) < 2:
        return None
    if is_ordered or len(present) > _MOST_LEVELS:
        orders = [present if is_ordered else present[_main_direction(sums[present])]]
        if is_ordered and present[-1] == n_codes - 1:  # The missing values may go either way.
            orders.append(np.roll(present, 1))
        left = np.vstack([sums[order].cumsum(axis=0) for order in orders])

        def members(split: int) -> Array:
            return orders[split // len(present)][: split % len(present) + 1]
    else:
        subsets = np.arange(2 ** (len(present) - 1))[:, None] >> np.arange(len(present)) & 1
        left = subsets @ sums[present]

        def members(split: int) -> Array:
            return present[subsets[split] > 0]

    allowed = np.flatnonzero(
        (np.minimum(left, total - left)[:, :2] >= least * (1 - 1e-9)).all(axis=1)
    )
    if len(allowed) == 0:
        return None
    left = left[allowed]
    share, spread = left[:, :1] / total[0], left[:, 2:3] / total[2]
    variance = spread * (1 - share) ** 2 + (1 - spread) * share**2
    statistics = ((left[:, 3:] - share * total[3:]) ** 2 / variance).sum(axis=1)

    apart = sums[present, 3:] ** 2 / sums[present, 2:3].clip(1e-300) * total[2]
    overall = statistics.max() if is_ordered else apart.sum()

    def log_pvalue(statistic: float) -> float:
        if not is_ordered:
            return _log_tail(statistic, size * (len(present) - 1))
        trim = (least / total[:2]).max()
        return _log_crossing(statistic, size, 2 * len(orders) * np.log(1 / trim - 1))

    return Candidates(
        statistics,
        overall,
        lambda at: np.isin(np.arange(n_codes), members(allowed[at])),
        log_pvalue,
    )


def _main_direction(sums: Array) -> Array:
    """Levels in the order of their mean gradients' first principal component."""
    root = np.sqrt(sums[:, :1])
    return np.argsort(np.linalg.svd(sums[:, 3:] / root, full_matrices=False)[0][:, 0] / root[:, 0])


def _log_tail(statistic: float, size: int) -> float:
    value = chi2.logsf(statistic, size)
    return float(value if np.isfinite(value) else chi2.logpdf(statistic, size) + np.log(2))


def _log_crossing(statistic: float, size: int, reach: float) -> float:
    """DeLong's (1981) tail of the largest statistic over a range of log-odds of the cut's share."""
    if statistic <= size + 2 * size**0.5:  # The formula holds in the tail alone.
        return 0.0
    tail = chi2.logpdf(statistic, size) + np.log((statistic - size) * reach + 4)
    return float(min(tail, 0))
