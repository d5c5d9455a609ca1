"""What the items' own features, such as their prices, do to their chances."""

from typing import Any

import numpy as np
import pandas as pd

from permlearn._learning.features import category_labels, is_categorical, to_numbers
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning
from permlearn.models import PlackettLuceRegression, take_item_features
from permlearn.rankings import Observations
from permlearn.report._columns import Column
from permlearn.report._effects import MOST_ROWS
from permlearn.report._subsets import LEVEL, thin

_MOST_LEVELS = 10


def check_item_features(described: pd.DataFrame | None) -> pd.DataFrame | None:
    """Numbers as floats and text as categories, without the columns that have too many."""
    if described is None:
        return None
    columns = {name: _as_values(name, column) for name, column in described.items()}
    if wordy := [name for name, column in columns.items() if _has_many_levels(column)]:
        warn(f"The effects leave out {listing(wordy)}, for their many values.", DataWarning)
    kept = {name: column for name, column in columns.items() if name not in wordy}
    return pd.DataFrame(kept, described.index) if kept else None


def estimate_item_effects(
    observed: Observations,
    described: pd.DataFrame,
    controls: dict[str, Column] | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each term of the items' features.

    With ``controls``, which suit a few items, each item has a worth of its own, and those columns
    may move it. That is not possible beside a feature that never changes for an item.
    """
    observed = thin(observed, MOST_ROWS, "the effects of the items' features", rng)
    X = None
    varies = described.groupby(level=1).nunique(dropna=False).max() > 1
    has_worths = controls is not None and bool(varies.all())
    if has_worths and controls:
        X = pd.DataFrame({name: own.values.iloc[observed.rows] for name, own in controls.items()})
    lines = take_item_features(described, observed.rows)
    model = PlackettLuceRegression(fit_intercept=has_worths)
    table = model.fit(X, observed, item_features=lines).summary()
    table = table.tail(len(model.item_coef_)).droplevel("item")
    n_terms = table["feature"].map(table["feature"].value_counts())
    n_features = described.shape[1]
    table["is_finding"] = (table["feature_pvalue"] * n_features <= LEVEL) & (
        table["pvalue"] * n_features * n_terms <= LEVEL
    )
    return table


def _as_values(name: str, column: pd.Series) -> Any:
    if is_categorical(column):
        return pd.Categorical([label or "blank" for label in category_labels(column)])
    return to_numbers(name, column)


def _has_many_levels(values: Any) -> bool:
    return isinstance(values, pd.Categorical) and len(values.categories) > _MOST_LEVELS
