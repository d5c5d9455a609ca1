"""The Plackett-Luce models: what moves each item, and how well the model fits."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from permlearn._runtime.clock import now
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning
from permlearn.models import PlackettLuce, PlackettLuceRegression
from permlearn.rankings import Observations
from permlearn.report._columns import Column
from permlearn.report._parts import taking_notes
from permlearn.report._subsets import LEVEL, thin
from permlearn.stats import GoodnessOfFit, goodness_of_fit

#: The fit is tested more strictly than the columns, so as to add few false alarms to theirs.
FIT_LEVEL = 0.01
N_SIMULATIONS = 99
MOST_ROWS = 100_000
_MOST_EFFECTS = 600
_VOTERS_A_TERM = 10
_MOST_SIMULATED_CELLS = 300_000


def estimate_effects(
    observed: Observations,
    columns: dict[str, Column],
    differing: list[str],
    rng: np.random.Generator,
) -> pd.DataFrame | None:
    """The regression's summary, with the effects marked that survive every correction.

    An effect counts only if its column also passed the comparison of groups, which assumes no
    model and allows for groups that list more items than others.
    """
    observed = thin(observed, MOST_ROWS, "the effects", rng)
    X = pd.DataFrame({name: column.values.iloc[observed.rows] for name, column in columns.items()})
    most = min(
        _MOST_EFFECTS // observed.table.n_items, observed.weights.sum() // _VOTERS_A_TERM - 1
    )
    if not (kept := _choose_features(X, differing, int(most))):
        return None
    table = PlackettLuceRegression().fit(X[kept], observed).summary()
    correction = table["feature"].map({name: columns[name].correction for name in kept})
    n_effects = table["feature"].map(table["feature"].value_counts())
    table["is_finding"] = (
        table["feature"].isin(differing)
        & (table["feature_pvalue"] * correction <= LEVEL)
        & (table["pvalue"] * correction * n_effects <= LEVEL)
    )
    return table


def check_fit(observed: Observations, deadline: float, rng: np.random.Generator) -> GoodnessOfFit:
    most = _MOST_SIMULATED_CELLS // observed.table.n_items
    observed = thin(observed, most, "the check of the model", rng, by_row=False)
    with taking_notes():  # They would be about worths, which are not reported.
        model = PlackettLuce().fit(observed)
    fit = goodness_of_fit(
        model,
        observed,
        n_simulations=N_SIMULATIONS,
        time_limit=max(0.7 * (deadline - now()), 1e-3),  # The tables take the rest.
        random_state=rng,
    )
    if not (observed.table.gapped | observed.table.tied).any():  # No simulation is needed.
        fit.first_choices["expected"] = softmax(model.log_worth_)
    return fit


def _choose_features(X: pd.DataFrame, differing: list[str], most_terms: int) -> list[str]:
    """The columns that the regression has room for, without those that others determine."""
    sizes = {name: 1 if X[name].dtype.kind == "f" else X[name].nunique() - 1 for name in X}
    basis = np.full((len(X), 1), len(X) ** -0.5)
    kept = list[str]()
    repeated = list[str]()
    crowded = list[str]()
    # Of two columns that say the same, such as an age and its band, the finer one is kept.
    for name in sorted(X, key=lambda name: (name not in differing, -X[name].nunique())):
        if basis.shape[1] - 1 + sizes[name] > most_terms:
            crowded.append(name)
            continue
        terms = pd.get_dummies(X[[name]], dtype=float)
        terms = (terms - terms.mean()).fillna(0).to_numpy()
        new, lengths, _ = np.linalg.svd(terms - basis @ (basis.T @ terms), full_matrices=False)
        is_new = lengths > 1e-8 * np.linalg.norm(terms)
        (kept if is_new.any() else repeated).append(name)
        basis = np.hstack([basis, new[:, is_new]])
    for names, reason in (
        (repeated, "other columns say the same"),
        (crowded, "they would be too many for these rankings"),
    ):
        if names:
            warn(f"The effects leave out {listing(names)}, since {reason}.", DataWarning)
    return [name for name in X if name in kept]
