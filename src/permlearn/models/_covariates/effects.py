"""Intervals and tests for the regression's effects.

``labels`` has a row for each effect: its ``feature``, ``term`` and ``item``, and ``is_shared`` for
an item feature. The others come first, with all the items of one term together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing
from permlearn.exceptions import InputError


def tabulate_effects(
    table: pd.DataFrame,
    effects: Array,
    covariance: Array,
    n_units: float,
    names: list[Any],
    reference: Any,
    level: float,
) -> pd.DataFrame:
    """Add the effects to a table of labels, with intervals that end at this quantile."""
    variances = covariance.diagonal().copy()
    own = np.flatnonzero(~table["is_shared"])
    if reference is not None:
        if reference not in names:
            raise InputError(option("reference", reference) + f" is none of {listing(names)}.")
        base = own - own % len(names) + names.index(reference)
        effects[own] -= effects[base]
        variances[own] += variances[base] - 2 * covariance[own, base]
    errors = np.sqrt(variances.clip(1e-300))
    law = stats.t(min(n_units - 1, 1e9))
    margins = law.ppf(level) * errors
    table = table.assign(
        effect=effects, std_error=errors, lower=effects - margins, upper=effects + margins
    )
    table["pvalue"] = 2 * law.sf(np.abs(effects) / errors)
    table = table if reference is None else table.drop(base)
    columns = ["effect", "std_error", "lower", "upper", "pvalue", "feature", "feature_pvalue"]
    return table.set_index(["term", "item"])[columns]


def feature_pvalues(labels: pd.DataFrame, n_items: int, test: Callable[[Array], float]) -> Array:
    """For each effect, the p-value that its feature has no effect at all."""
    pvalues = np.empty(len(labels))
    for (_, is_shared), rows in labels.groupby(["feature", "is_shared"]).indices.items():
        # A term's effects add up to 0 over the items, so its first follows from the others.
        pvalues[rows] = test(rows if is_shared else rows[rows % n_items > 0])
    return pvalues


def wald_test(point: Array, covariance: Array, n_units: float, tested: Array) -> float:
    """The p-value that these parameters are all 0, or NaN if the units are too few."""
    size = len(tested)
    if n_units <= size:
        return np.nan
    inverse = np.linalg.pinv(covariance[np.ix_(tested, tested)], hermitian=True)
    statistic = point[tested] @ inverse @ point[tested] * (n_units - size) / (n_units - 1)
    return float(stats.f.sf(statistic / size, size, n_units - size))


def describe_effects(labels: pd.DataFrame, n_items: int) -> str:
    """Name some effects: by term, and by item where few of a term's are meant."""
    if not (is_intercept := labels["term"] == "(intercept)").all():
        labels = labels[~is_intercept]
    parts = [
        repr(term)
        + (
            f" on {listing(rows['item'], 4)}"
            if 2 * len(rows) < n_items and not rows["is_shared"].any()
            else ""
        )
        for term, rows in labels.groupby("term", sort=False)
    ]
    more = f"; and {len(parts) - 8} more" if len(parts) > 8 else ""
    return f"the effects of {'; '.join(parts[:8])}{more}"
