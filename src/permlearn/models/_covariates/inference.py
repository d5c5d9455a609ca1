"""Intervals and tests for the regression's effects.

``labels`` has a row for each effect: its ``feature``, ``term`` and ``item``, and ``is_shared`` for
an item feature. The others come first, with all the items of one term together.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats

from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import listing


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
    variances, own = covariance.diagonal().copy(), np.flatnonzero(~table["is_shared"])
    if reference is not None:
        if reference not in names:
            raise ValueError(option("reference", reference) + f" is none of {listing(names)}.")
        base = own - own % len(names) + names.index(reference)
        effects[own] -= effects[base]
        variances[own] += variances[base] - 2 * covariance[own, base]
    errors, law = np.sqrt(variances.clip(1e-300)), stats.t(min(n_units - 1, 1e9))
    margins = law.ppf(level) * errors
    table = table.assign(
        effect=effects, std_error=errors, lower=effects - margins, upper=effects + margins
    )
    table["pvalue"] = 2 * law.sf(np.abs(effects) / errors)
    table = table if reference is None else table.drop(base)
    columns = ["effect", "std_error", "lower", "upper", "pvalue", "feature", "feature_pvalue"]
    return table.set_index(["term", "item"])[columns]


def feature_pvalues(
    labels: pd.DataFrame,
    effects: Array,
    covariances: tuple[Array, Array],
    n_items: int,
    n_units: float,
) -> Array:
    """For each effect, the p-value of its feature: the larger under the two covariances.

    The model's own errs if the model is wrong, and the sandwich if a level has few voters. With
    groups or survey weights, the former is scaled by the mean design effect (Rao and Scott).
    """
    pvalues = np.empty(len(labels))
    for (_, is_shared), rows in labels.groupby(["feature", "is_shared"]).indices.items():
        free = rows if is_shared else rows[rows % n_items > 0]
        own, other = (matrix[np.ix_(free, free)] for matrix in covariances)
        if np.isfinite(n_units):
            other = other * max(np.trace(np.linalg.solve(other, own)) / len(free), 1)
        tests = [_wald_test(effects[free], block, n_units) for block in (own, other)]
        pvalues[rows] = np.max(tests)
    return pvalues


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


def _wald_test(effects: Array, covariance: Array, n_units: float) -> float:
    """Hotelling's form, which allows for a covariance that was estimated from few units."""
    size, n_units = len(effects), min(n_units, 1e9)
    if n_units <= size:
        return np.nan
    scale = np.sqrt(covariance.diagonal().clip(1e-300))
    statistic = (
        effects / scale @ linalg.pinvh(covariance / np.outer(scale, scale)) @ (effects / scale)
    )
    return float(
        stats.f.sf(statistic * (n_units - size) / size / (n_units - 1), size, n_units - size)
    )
