"""Where along a feature the worths of a node change, and whether chance could explain it.

If they do not change, the gradients of the rankings on one side of a split add up to about 0. Their
squared length, once whitened, is the score statistic, with a chi-squared law for one fixed split.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from permlearn._runtime.arrays import Array
from permlearn.rankings import group_sums

# With more levels than this, only the cuts along their main direction of difference are tried.
_MOST_LEVELS = 10


class Tally(NamedTuple):
    """What a split divides, for each ranking or summed over each of some sets of rankings."""

    weight: Array
    units: Array  #: the share of an independent unit, such as a person
    variance: Array  #: the share of the gradients' variance, in any unit
    gradient: Array  #: whitened, with a column for each degree of freedom

    def map(self, change: Callable[[Array], Array]) -> "Tally":
        return Tally(*(change(field) for field in self))


class LeastSide(NamedTuple):
    """What each side of a split must hold."""

    weight: float
    units: float


class Candidates(NamedTuple):
    """The splits of one feature."""

    statistics: Array
    goes_left: Callable[[int], Array]  #: for a split, which of the feature's codes go left
    log_pvalue: float  #: of the largest statistic or, for a category, that of all levels apart


def find_candidates(
    codes: Array, n_codes: int, is_ordered: bool, rows: Tally, least: LeastSide
) -> Candidates | None:
    """The splits that leave enough on both sides; None if there are none.

    ``codes`` numbers the feature's values, in order, and the last code of an ordered one is for a
    missing value.
    """
    present, level_of_row = np.unique(codes, return_inverse=True)
    if len(present) < 2:
        return None
    adding = group_sums(level_of_row)
    levels = rows.map(lambda field: adding @ field)
    total = levels.map(lambda field: field.sum(axis=0))

    n_scans = 1
    if is_ordered:
        orders = [np.arange(len(present))]
        if present[-1] == n_codes - 1:  # The missing values may go either way.
            orders.append(np.roll(orders[0], 1))
        n_scans = len(orders)
        left, members = _cuts_along(levels, orders)
    elif len(present) > _MOST_LEVELS:
        left, members = _cuts_along(levels, [_main_direction(levels)])
    else:
        left, members = _all_subsets(levels)

    allowed = np.flatnonzero(
        _leaves_enough(left.weight, total.weight, least.weight)
        & _leaves_enough(left.units, total.units, least.units)
    )
    if len(allowed) == 0:
        return None
    statistics = _score_statistics(left.map(lambda field: field[allowed]), total)

    degrees = rows.gradient.shape[1]
    if is_ordered:
        trim = max(least.weight / total.weight, least.units / total.units)
        reach = 2 * n_scans * float(np.log(1 / trim - 1))
        log_pvalue = _log_crossing(statistics.max(), degrees, reach)
    else:
        shares = levels.variance.clip(1e-300) / total.variance
        apart = ((levels.gradient**2).sum(axis=1) / shares).sum()
        log_pvalue = _log_tail(apart, degrees * (len(present) - 1))

    def goes_left(split: int) -> Array:
        return np.isin(np.arange(n_codes), present[members(allowed[split])])

    return Candidates(statistics, goes_left, log_pvalue)


def _cuts_along(levels: Tally, orders: list[Array]) -> tuple[Tally, Callable[[int], Array]]:
    """What lies left of each cut in each order, and the levels that make it up."""
    left = levels.map(
        lambda field: np.concatenate([field[order].cumsum(axis=0) for order in orders])
    )

    def members(split: int) -> Array:
        scan, last = divmod(split, len(levels.weight))
        return orders[scan][: last + 1]

    return left, members


def _all_subsets(levels: Tally) -> tuple[Tally, Callable[[int], Array]]:
    """The same for every subset of the levels without the last, which always goes right."""
    n_levels = len(levels.weight)
    is_member = (np.arange(2 ** (n_levels - 1))[:, None] >> np.arange(n_levels)) & 1
    left = levels.map(lambda field: is_member @ field)
    return left, lambda split: np.flatnonzero(is_member[split])


def _leaves_enough(left: Array, total: Array, least: float) -> Array:
    return np.minimum(left, total - left) >= least * (1 - 1e-9)


def _score_statistics(left: Tally, total: Tally) -> Array:
    share = left.weight / total.weight
    excess = left.gradient - np.outer(share, total.gradient)
    # The excess is the left sum times (1 - share), less the right sum times share.
    spread = left.variance / total.variance
    variance = spread * (1 - share) ** 2 + (1 - spread) * share**2
    return (excess**2).sum(axis=1) / variance


def _main_direction(levels: Tally) -> Array:
    """Levels in the order of their mean gradients' first principal component."""
    root = np.sqrt(levels.weight)
    directions, _, _ = np.linalg.svd(levels.gradient / root[:, None], full_matrices=False)
    return np.argsort(directions[:, 0] / root)


def _log_tail(statistic: float, degrees: int) -> float:
    value = chi2.logsf(statistic, degrees)
    return float(value if np.isfinite(value) else chi2.logpdf(statistic, degrees) + np.log(2))


def _log_crossing(statistic: float, degrees: int, reach: float) -> float:
    """DeLong's (1981) tail of the largest statistic over a range of log-odds of the cut's share."""
    if statistic <= degrees + 2 * degrees**0.5:  # The formula holds in the tail alone.
        return 0.0
    tail = chi2.logpdf(statistic, degrees) + np.log((statistic - degrees) * reach + 4)
    return float(min(tail, 0))
