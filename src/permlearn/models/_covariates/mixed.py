"""The regression as a mixed logit, in which some effects differ from person to person."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from permlearn._choice import (
    FIRST_SPREAD,
    WEAK_PRIOR,
    ChoiceFit,
    Entries,
    MixedLogit,
    Panel,
    Tastes,
    Utility,
    normal_draws,
    robust_covariance,
)
from permlearn._learning.predictions import Utilities
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import warn
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import checkpoint, serial_blas
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.models._covariates.base import as_prediction
from permlearn.models._covariates.terms import Terms
from permlearn.rankings import Observations, Sampling, gram_matrix, group_sums, to_effective

#: Among ``tastes``, the name of the items' own worths.
INTERCEPT = "(intercept)"
MAX_TASTES = 30
#: The errors take a pass over all the draws for each effect.
MAX_MIXED_EFFECTS = 200
# Draws for each person: to come near the maximum, to find it, and to report its likelihood.
_N_ROUGH_DRAWS = 16
_N_FITTING_DRAWS = 128
_N_FINAL_DRAWS = 512
_N_PREDICTING_DRAWS = 256


@dataclass(frozen=True, eq=False)
class LogWorths:
    """In each row, a normal law: ``means + loadings @ trait``, for a standard normal trait."""

    means: Array  #: (rows, items); NaN for an item that is not on offer
    names: Array
    loadings: Array | None = None  #: (rows, items, tastes)
    persons: Any = None  #: a number for each row

    def average(self, answer: Callable[[Utilities], Array]) -> Array:
        if self.loadings is None:
            return answer(as_prediction(self.means))
        total: Any = 0
        for trait in _draw_traits(self.loadings.shape[2]):
            checkpoint()
            total += answer(as_prediction(self.means + self.loadings @ trait))
        return total / _N_PREDICTING_DRAWS

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """So many rows of log-worths for each row."""
        drawn = self.means.repeat(n_samples, 0)
        if self.loadings is None:
            return drawn
        traits = rng.normal(size=(self.persons.max() + 1, n_samples, self.loadings.shape[2]))
        return drawn + (traits[self.persons] @ self.loadings.mT).reshape(drawn.shape)


@saved_as("part.TasteLaw")
@dataclass(frozen=True, eq=False)
class TasteLaw:
    """The tastes are independent and normal, in the units of their terms."""

    columns: Array  #: each taste's number among the items' terms, which the items follow
    spreads: Array
    errors: Array  #: of the spreads
    tastes: Tastes

    _state = {"columns": "i8 R", "spreads": "f8 R", "errors": "f8 R", "tastes": Tastes}

    def personalise(self, shared: LogWorths, z: Array, items: Array, persons: Array) -> LogWorths:
        """``z`` has the items' terms, in one row or in each."""
        terms = taste_terms(self.columns, z, items)
        numbers = self.tastes.find(persons)
        means = shared.means + (terms @ self.tastes.means[numbers, :, None])[:, :, 0]
        loadings = terms @ self.tastes.roots[numbers]
        return LogWorths(means, shared.names, loadings, number_persons(persons))

    def expand(self, shared: Array, z: Array, items: Array, persons: Array) -> tuple[Array, Array]:
        """For entries: terms, and draws of their effects, whose products are the log-worths."""
        terms = taste_terms(self.columns, z, items)
        numbers = self.tastes.find(persons)
        means = shared + np.einsum("ed,ed->e", terms, self.tastes.means[numbers])
        loadings = np.einsum("ed,edk->ek", terms, self.tastes.roots[numbers])
        return np.column_stack([means, loadings]), np.insert(_draw_traits(terms.shape[1]), 0, 1, 1)


class MixedFit(NamedTuple):
    """The shared effects are those of the standardised terms."""

    point: Array
    covariance: Array
    log_likelihood: float
    n_units: float
    law: TasteLaw


def find_tastes(tastes: Any, item_terms: Terms, n_items: int, has_intercept: bool) -> Array:
    """The `TasteLaw.columns` that the option asks for."""
    if tastes is None:
        tastes = item_terms.columns_ or [INTERCEPT]
    n_terms = len(item_terms.names())
    columns: list[int] = []
    for name in [tastes] if isinstance(tastes, str) else tastes:
        if name == INTERCEPT and has_intercept:
            columns += range(n_terms, n_terms + n_items)
        else:
            columns += item_terms.select(name, "tastes", "item_features")
    if not 0 < len(set(columns)) <= MAX_TASTES:
        raise InputError(
            f"Each person would have {len(set(columns)):,} tastes, and can have 1 to {MAX_TASTES}.",
            "Name the item features that people differ on in "
            + option("tastes", text="tastes")
            + ", or predict with an ItemRanker.",
        )
    return np.unique(columns).astype(np.int64)


def taste_terms(columns: Array, z: Array, items: Array) -> Array:
    """What each taste multiplies, along a last axis."""
    n_terms = z.shape[-1]
    indicators = items[..., None] == columns[columns >= n_terms] - n_terms
    indicators = np.broadcast_to(indicators, (*z.shape[:-1], indicators.shape[-1]))
    return np.concatenate([z[..., columns[columns < n_terms]], indicators], axis=-1)


def number_persons(labels: Array) -> Array:
    """In the order of their labels. A row without one is a person of its own, after the others."""
    is_named = labels != ""
    numbers = np.empty(len(labels), np.int64)
    numbers[is_named], names = pd.factorize(labels[is_named], sort=True)
    numbers[~is_named] = len(names) + np.arange((~is_named).sum())
    return numbers


def fit_mixed(
    observed: Observations,
    labels: Array,
    utility: Utility,
    plain: ChoiceFit,
    columns: Array,
    terms: Array,
    ties: str,
) -> MixedFit:
    """Start from the fit without tastes. ``labels`` has each row's person."""
    table = observed.table
    terms = (
        terms - (group_sums(table.entry_rows) @ terms / table.lengths[:, None])[table.entry_rows]
    )
    scales = np.sqrt((terms**2).mean(axis=0)).clip(1e-150)
    persons = number_persons(labels)
    sampling, row_weights = _sample_persons(observed, persons)

    entries = Entries.from_rows(table, slice(0, len(table)))
    entries = entries.split_draws() if ties == "half" else entries
    entries = entries.take(np.argsort(persons[entries.rows], kind="stable"))
    jacobians = [term.jacobian(entries) for term in utility.terms]
    weights = row_weights[entries.rows] * entries.shares
    precision = np.append(plain.prior.precision, np.full(len(columns), WEAK_PRIOR))
    model = MixedLogit(
        Panel(entries.table, weights, persons[entries.rows], terms[entries.numbers] / scales, None),
        design=sparse.hstack([*map(sparse.csr_array, jacobians)], format="csr"),
        is_free=np.eye(len(columns), dtype=bool),
        weights=sampling.weights,
        precision=precision,
        n_draws=_N_ROUGH_DRAWS,
    )

    n_shared = len(plain.point)
    prior = replace(plain.prior, precision=precision)
    with serial_blas():
        point, _ = model.maximise(np.append(plain.point, [FIRST_SPREAD] * len(columns)), 0.1)
        model = replace(model, n_draws=_N_FITTING_DRAWS)
        point, converged = model.maximise(point, 0.005)
        point = prior.centre(np.append(point[:n_shared], np.abs(point[n_shared:])))
        information, scores = model.information(point)
        found = model.simulate(point, _N_FINAL_DRAWS)
    if not converged:
        warn("The law of the tastes did not converge.", ApproximationWarning)

    scatter = sampling.over_units(lambda units: gram_matrix(units @ scores))
    covariance = robust_covariance(information, prior, scatter, sampling.n_units, True)
    spreads = point[n_shared:] / scales
    names = np.unique(labels[labels != ""])
    return MixedFit(
        point[:n_shared],
        covariance[:n_shared, :n_shared],
        float(sampling.weights @ found.log_likelihoods),
        sampling.n_units,
        TasteLaw(
            columns,
            spreads,
            np.sqrt(covariance.diagonal()[n_shared:].clip(0)) / scales,
            Tastes.from_posteriors(names, found, np.diag(spreads)),
        ),
    )


def _sample_persons(observed: Observations, persons: Array) -> tuple[Sampling, Array]:
    """The persons as the units that were drawn, and each row's weight within its person.

    A count repeats a person's row. A survey weight is that of the person.
    """
    first_rows = np.unique(persons, return_index=True)[1]
    if len(first_rows) < 2:
        raise InputError(
            "All the rows are one person's, so tastes cannot differ.",
            "Leave " + option("person_column", text="person_column") + " out.",
        )
    groups = observed.groups
    if groups is not None:
        is_nested = (groups == groups[first_rows][persons]).all(axis=0)
        if not is_nested.all():
            warn(
                "Some groups or periods divide a person's rows, and the errors do not allow for "
                "those.",
                ApproximationWarning,
            )
        groups = groups[first_rows][:, is_nested] if is_nested.any() else None
    if observed.weight_kind == "count":
        return Sampling(np.ones(len(first_rows)), "survey", groups), observed.weights
    means = np.bincount(persons, observed.weights) / np.bincount(persons)
    return Sampling(to_effective(means), "survey", groups), observed.weights / means[persons]


def _draw_traits(n_tastes: int) -> Array:
    return normal_draws(_N_PREDICTING_DRAWS, n_tastes)[0].T
