"""The Plackett-Luce models: what moves each item, the subgroups, and how well the model fits."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from permlearn._runtime.clock import now
from permlearn._runtime.options import listing, warn
from permlearn.exceptions import DataWarning
from permlearn.models import PlackettLuce, PlackettLuceRegression, PlackettLuceTree
from permlearn.report._columns import Column
from permlearn.report._parts import taking_notes
from permlearn.report._votes import LEVEL, Votes
from permlearn.stats import GoodnessOfFit, goodness_of_fit

#: The fit is tested more strictly than the columns, so as to add few false alarms to theirs.
FIT_LEVEL = 0.01
N_SIMULATIONS = 99
_MOST_ROWS = 100_000
_MOST_EFFECTS = 600
_VOTERS_A_TERM = 10
_MOST_SIMULATED_CELLS = 300_000
_TREE_DEPTH = 3


def estimate_effects(
    votes: Votes, columns: dict[str, Column], differing: list[str], rng: np.random.Generator
) -> pd.DataFrame | None:
    """The regression's summary, with the effects marked that survive every correction.

    An effect counts only if its column also passed the comparison of groups, which assumes no
    model and allows for groups that list more items than others.
    """
    rows, votes = votes.thin(_MOST_ROWS, "the effects", rng)
    X = pd.DataFrame({name: column.values.iloc[rows] for name, column in columns.items()})
    most = min(_MOST_EFFECTS // votes.table.n_items, votes.weights.sum() // _VOTERS_A_TERM - 1)
    if not (kept := _choose_features(X, differing, int(most))):
        return None
    model = PlackettLuceRegression(weight_kind=votes.weight_kind)
    table = model.fit(X[kept], votes.table, sample_weight=votes.weights).summary()
    correction = table["feature"].map({name: columns[name].correction for name in kept})
    n_effects = table["feature"].map(table["feature"].value_counts())
    table["is_finding"] = (
        table["feature"].isin(differing)
        & (table["feature_pvalue"] * correction <= LEVEL)
        & (table["pvalue"] * correction * n_effects <= LEVEL)
    )
    return table


def grow_tree(
    votes: Votes, columns: dict[str, Column], rng: np.random.Generator
) -> PlackettLuceTree:
    rows, votes = votes.thin(_MOST_ROWS, "the subgroups", rng)
    X = pd.DataFrame({name: _rounded(own.values.iloc[rows]) for name, own in columns.items()})
    tree = PlackettLuceTree(LEVEL, max_depth=_TREE_DEPTH, weight_kind=votes.weight_kind)
    return tree.fit(X, votes.table, sample_weight=votes.weights)


def check_fit(votes: Votes, deadline: float, rng: np.random.Generator) -> GoodnessOfFit:
    most = _MOST_SIMULATED_CELLS // votes.table.n_items
    _, votes = votes.thin(most, "the check of the model", rng, by_row=False)
    with taking_notes():  # They would be about worths, which are not reported.
        model = PlackettLuce(weight_kind=votes.weight_kind)
        model.fit(votes.table, sample_weight=votes.weights)
    fit = goodness_of_fit(
        model,
        votes.table,
        votes.weights,
        n_simulations=N_SIMULATIONS,
        time_limit=max(0.7 * (deadline - now()), 1e-3),  # The tables take the rest.
        random_state=rng,
    )
    if not (votes.table.gapped.any() or votes.table.tied.any()):  # Then no simulation is needed.
        fit.first_choices["expected"] = softmax(model.log_worth_)
    return fit


def _rounded(values: pd.Series) -> pd.Series:
    """Numbers to about a hundredth of their spread, so that a tree's cuts can be read."""
    if values.dtype.kind != "f" or values.nunique() <= 100:
        return values
    spread = values.drop_duplicates().quantile([0.25, 0.75]).diff().iloc[1]
    return values.round(max(0, 2 - int(np.floor(np.log10(spread)))))


def _choose_features(X: pd.DataFrame, differing: list[str], most_terms: int) -> list[str]:
    """The columns that the regression has room for, without those that others determine."""
    sizes = {name: 1 if X[name].dtype.kind == "f" else X[name].nunique() - 1 for name in X}
    basis = np.full((len(X), 1), len(X) ** -0.5)
    kept, repeated, crowded = list[str](), list[str](), list[str]()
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
