"""The ratings at one time, as a table and as tests of one item against another."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import check_choice, check_number
from permlearn.models._ratings.positions import bound_positions
from permlearn.models._ratings.stretch import allow_for_stretch
from permlearn.rankings import by_name, t_quantile


class Standing(NamedTuple):
    """Each field has a value for each item."""

    names: Array
    ratings: Array
    centres: Array  #: of the intervals
    errors: Array
    stretch: Array  #: how far each centre may be too far out, which leaves the order as it is
    freedom: Array
    covariance: Array | None
    comparisons: Array
    is_active: Array  #: whether it holds a position
    #: Whether the errors are a filter's, which has no covariance but takes the items as unrelated.
    are_independent: bool = False

    def tabulate(self, confidence: float, scale: str) -> tuple[pd.DataFrame, Array]:
        """The table in the order of the items, and the order in which to show its rows."""
        tail = find_tail(confidence)
        centres, errors = allow_for_stretch(self.centres, self.errors, self.stretch)
        margins = errors * t_quantile(self.freedom, tail)
        lower = np.minimum(centres - margins, self.ratings)
        upper = np.maximum(centres + margins, self.ratings)
        columns = rescale({"rating": self.ratings, "lower": lower, "upper": upper}, scale)
        order = by_name(self.names)
        keys = -self.ratings.round(9), ~self.is_active, self.comparisons == 0
        order = order[np.lexsort([key[order] for key in keys])]

        n_items = len(order)
        best = np.ones(n_items, np.int64)
        worst = np.full(n_items, n_items)
        placed = order[self.is_active[order]]
        best[placed], worst[placed] = bound_positions(self, placed, tail)
        counts = self.comparisons.round(6)
        is_whole = not (counts % 1).any() and counts.max() < 2**53
        counts = counts.astype(np.int64) if is_whole else counts
        columns |= {"best": best, "worst": worst, "comparisons": counts}
        index = pd.Index(self.names.tolist(), name="item", tupleize_cols=False)
        return pd.DataFrame(columns, index), order

    def uncentred_variances(self) -> Array:
        """Those of independent errors that would be these once their mean is taken off."""
        return self.errors**2 / (1 - 1 / self.is_active.sum())

    def difference_variances(self, first: Array, second: Array) -> Array:
        """The variance of the lead of each of some items over each of some others."""
        variances = self.errors[first, None] ** 2 + self.errors[second] ** 2
        if self.covariance is not None:
            return (variances - 2 * self.covariance[first].take(second, axis=1)).clip(0)
        if self.are_independent:  # Taking the mean off n such errors left each (n - 1) / n.
            return variances / (1 - 1 / max(self.is_active.sum(), 2))
        return variances

    def compare(self, first: int, second: int, confidence: float, scale: str) -> pd.Series:
        """A Wald test, in which a rarely seen item is not drawn towards the others."""
        variance = self.difference_variances(np.array([first]), np.array([second])).item()
        lead, error = allow_for_stretch(
            self.centres[first] - self.centres[second],
            np.sqrt(max(variance, 1e-300)),
            self.stretch[first] - self.stretch[second],
        )
        freedom = min(self.freedom[first], self.freedom[second], 1e9)
        margin = error * t_quantile(freedom, find_tail(confidence))
        values = {
            "difference": lead,
            "std_error": error,
            "lower": lead - margin,
            "upper": lead + margin,
        }
        pvalue = 2 * stdtr(freedom, -abs(lead) / error)
        return pd.Series(rescale(values, scale, middle=0) | {"pvalue": pvalue}, dtype=np.float64)


def centre_strengths(strengths: Array, is_active: Array) -> tuple[Array, Array]:
    """From independent means and variances to those of the lead over the mean active item."""
    means, variances = strengths.T
    n_active = is_active.sum()
    of_mean = variances[is_active].sum() / n_active**2
    return means - means[is_active].mean(), variances * (1 - 2 * is_active / n_active) + of_mean


def find_tail(confidence: float) -> float:
    return (1 - check_number("confidence", confidence, 0, 1, strict=True)) / 2


def rescale(columns: dict[str, Array], scale: str, middle: float = 1000) -> dict[str, Array]:
    """From log-worths to the scale that was asked for."""
    if check_choice("scale", scale, ("log", "elo")) == "log":
        return columns
    return {name: middle + 400 / np.log(10) * values for name, values in columns.items()}
