"""The rank-ordered logit model."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import (
    WEAK_PRIOR,
    Inference,
    Prior,
    to_array,
)
from permlearn._runtime.arrays import Array, Table
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_number
from permlearn._runtime.state import Lengths, saved_as
from permlearn.exceptions import InputError
from permlearn.models._covariates.design import Design
from permlearn.models._covariates.effects import (
    describe_effects,
    feature_pvalues,
    tabulate_effects,
    wald_test,
)
from permlearn.models._covariates.estimate import estimate
from permlearn.models._covariates.item_features import (
    ItemFeatures,
    differ_by_row,
    refuse_fixed_terms,
)
from permlearn.models._covariates.linear import LinearWorths, item_features_in
from permlearn.models._covariates.mixed import (
    INTERCEPT,
    MAX_MIXED_EFFECTS,
    MixedFit,
    TasteLaw,
    find_tastes,
    fit_mixed,
    taste_terms,
)
from permlearn.models._covariates.terms import Terms, find_crossings
from permlearn.models._deferred import Deferred, DefersErrors
from permlearn.rankings import Observations, RankingData

#: The fit holds a square matrix of this many rows.
MAX_EFFECTS = 5_000


@saved_as("PlackettLuceRegression")
class PlackettLuceRegression(DefersErrors, LinearWorths):
    """How features of the ranker and of the items move each item's Plackett-Luce worth.

    Item i's log-worth in row r is ``intercept_[i] + x[r] @ coef_[:, i] + z[r, i] @ item_coef_``,
    with features x of the ranker and z of the item. This is the rank-ordered, or exploded, logit.
    Only differences between items matter, so the effects of each term add up to 0 over the items.

    A category gets a term for each level but the first. A missing number takes its column's mean
    and gets a term of its own. If terms are collinear, or separate the choices so that no finite
    estimate exists, a warning names them and a weak prior keeps their effects finite.

    With ``person_column`` this is the mixed logit: each person's effects are a draw from a normal
    law, whose means and spreads are fitted by simulation. A known person's predictions follow
    their earlier rankings, and a stranger gets those of the population.

    Parameters
    ----------
    alpha : float
        The precision of a normal prior on ``coef_`` and ``item_coef_``, which is a ridge penalty
        in the features' own units. If it is positive, the intercepts get a weak prior.
    fit_intercept : bool
        Whether each item has a worth of its own. Features that are fixed for each item need False.
    crossed : list of (str, str), or "all", optional
        Pairs of a feature of X and an item feature, such as ``[("income", "price")]``. The first
        changes the effect of the second, and then has no effect of its own on each item.
    person_column : str or int, optional
        The column of X that says whose ranking each row is. It may be missing in some rows.
    tastes : list of str, optional
        The item features whose effects differ by person, and ``"(intercept)"`` for the items' own
        worths. By default these are all the item features or, if there are none, the worths.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights. A count repeats a known person's row.
    ties : {"half", "unrecorded"}
        Whether a draw between two items is half a win for each, or says nothing. The ties of longer
        rows stand for every order that agrees with them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms, n_items)
        The effect of each term of X on each item's log-worth.
    intercept_ : ndarray of shape (n_items,)
        The log-worths where every term is 0.
    item_coef_ : ndarray of shape (n_item_terms,)
        The effect of each term of the item features.
    crossed_coef_ : ndarray of shape (n_products,)
        The effect of each product of two crossed terms.
    covariance_ : ndarray
        Of the effects, in the order of `summary`. It is the sandwich estimate for related rows, for
        survey weights, and where the rows scatter more than the model allows.
    log_likelihood_ : float
        Of the training rankings, without the penalty.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    PlackettLuceTree : Subgroups, where effects need not be linear or add up.
    permlearn.LabelRanker : Predicts better, and explains less.

    References
    ----------
    S. Beggs, S. Cardell and J. Hausman, "Assessing the potential demand for electric cars", 1981.

    K. Train, "Discrete Choice Methods with Simulation", 2009, chapters 6 and 11.

    Examples
    --------
    >>> X = pd.DataFrame({"age": ["young", "young", "old", "old"]})
    >>> ranks = pd.DataFrame({"radio": [2, 1, 2, 1], "web": [1, 2, 1, 2]})
    >>> model = PlackettLuceRegression().fit(X, ranks, sample_weight=[80, 20, 50, 50])
    >>> model.summary(reference="radio")[["effect", "std_error"]].round(2).loc["age[young]"]
          effect  std_error
    item
    web     1.39       0.32
    """

    _state = {
        "covariance_": "f8 p p",
        "feature_pvalues_": "f8? p",
        "log_likelihood_": float,
        "n_units_": float,
    }

    covariance_ = Deferred()
    feature_pvalues_ = Deferred()

    def __init__(
        self,
        alpha: float = 0,
        fit_intercept: bool = True,
        *,
        crossed: str | list[Any] | tuple[Any, ...] | None = None,
        person_column: Any = None,
        tastes: str | list[str] | tuple[str, ...] | None = None,
        weight_kind: str | None = None,
        ties: str = "half",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.crossed = crossed
        self.person_column = person_column
        self.tastes = tastes
        self.weight_kind = weight_kind
        self.ties = ties

    def fit(  # type: ignore[override]
        self,
        X: Table,
        y: Table = None,
        sample_weight: Any = None,
        item_features: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Estimate the effects by maximum likelihood.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), RankingData or None
            Numbers and categories that describe each ranker. What `permlearn.read_rankings` returns
            brings the other arguments with it, and its ``entry_features`` as ``item_features``.
        y : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best. Ties and gaps are allowed.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        item_features : array-like of shape (n_items, d) or (n_rows, n_items, d), optional
            What describes each item, always or in each row. A frame is matched to the items by its
            index, and may hold categories. An index of two levels holds the row and the item.
        groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
            Rows that share a label, such as one person's, may be related. The errors allow for it.
        time : array-like of shape (n_rows,), optional
            When each row happened. If the rankings drift, the rows of one period count as related.

        Returns
        -------
        self
            The fitted model.
        """
        alpha = check_number("alpha", self.alpha)
        given = item_features_in(X, item_features)
        is_fixed = not (differ_by_row(given) or self.fit_intercept)
        frame, observed = self._observe(X, y, sample_weight, groups, time, keep_lists=is_fixed)
        rankings = X if y is None else y
        n_rows = len(rankings.weights if isinstance(rankings, RankingData) else rankings)
        frame, persons = self._split_persons(
            pd.DataFrame(index=range(n_rows)) if frame is None else frame
        )
        self.terms_ = Terms().fit(frame, np.bincount(observed.rows, observed.weights, n_rows), "x")
        z = self._learn_item_features(given, observed, n_rows)
        self.crossings_ = find_crossings(self.crossed, self.terms_, self.item_terms_)
        labels = self._check_labels()
        # The errors hold about ten square matrices at once.
        check_array_size((10, len(labels), len(labels)), "The covariance", "Use fewer terms.")
        tastes = None
        table = observed.table
        n_items = table.n_items
        if self.person_column is not None:
            tastes = find_tastes(self.tastes, self.item_terms_, n_items, self.fit_intercept)

        design = self._make_design(self.terms_.transform(frame.iloc[observed.rows]), z, observed)
        back = design.back
        precision = alpha * back.diagonal() ** 2
        if self.fit_intercept:
            precision[:n_items] = min(alpha, WEAK_PRIOR)
        choices, fit = estimate(
            partial(design.make_choices, ties=self.ties),
            table,
            observed.weights,
            Prior(precision, n_items, n_item_sets=design.x.shape[1]),
            lambda which: describe_effects(labels[which], n_items),
        )
        if tastes is not None:
            terms = taste_terms(tastes, z, table.indices)
            persons = persons[observed.rows]
            mixed = fit_mixed(observed, persons, choices.utility, fit, tastes, terms, self.ties)
            self._keep_mixed(mixed, back, labels)
            return self

        self.taste_law_ = None
        self._set_parameters(back @ fit.point)
        self.log_likelihood_ = fit.sums.value
        self.n_units_ = np.inf if observed.counts_voters else observed.n_units
        self._defer(partial(_find_errors, Inference(fit, choices, observed), design, labels))
        return self

    def _check_labels(self) -> pd.DataFrame:
        """A row for each effect, unless they are too many."""
        n_own = (self.fit_intercept + len(self._own_terms())) * len(self.item_names_)
        count = n_own + len(self.item_terms_.names()) + len(self.crossings_)
        most = MAX_EFFECTS if self.person_column is None else MAX_MIXED_EFFECTS
        if not 0 < count <= most:
            raise InputError(
                f"The model has {count:,} effects, and takes 1 to {most:,}: one for each item and "
                "term of X, and one for each item feature. A category with many levels makes many "
                "terms."
            )
        if self.tastes is not None and self.person_column is None:
            raise InputError(
                option("tastes", text="tastes") + " differ by person.",
                "Name the persons' column in "
                + option("person_column", text="person_column")
                + ".",
            )
        return self._labels()

    def _make_design(self, x: Array, z: Array, observed: Observations) -> Design:
        if len(self.crossings_):
            of_row, of_item = self.crossings_.T
            z = np.hstack([z, x[:, of_row][observed.table.entry_rows] * z[:, of_item]])
            x = x[:, self._own_terms()]
        return Design.standardise(x, z, self.item_values_, observed, self.fit_intercept)

    def _keep_mixed(self, mixed: MixedFit, back: Any, labels: pd.DataFrame) -> None:
        self.taste_law_ = mixed.law
        self._set_parameters(back @ mixed.point)
        self.log_likelihood_ = mixed.log_likelihood
        self.n_units_ = mixed.n_units
        self._defer(None)
        self.covariance_ = back @ mixed.covariance @ back.T
        test = partial(wald_test, mixed.point, mixed.covariance, mixed.n_units)
        self.feature_pvalues_ = feature_pvalues(labels, len(self.item_names_), test)

    def _learn_item_features(self, given: Any, observed: Observations, n_rows: int) -> Array:
        """The terms of each entry."""
        features = ItemFeatures(given, self.item_names_)
        table = observed.table
        if np.ndim(given) == 3 and len(given) != n_rows:
            raise InputError(
                f"item_features has shape {np.shape(given)}.", f"Give it {n_rows:,} rows."
            )
        self.item_terms_ = terms = features.fit_terms()
        self.item_values_ = features.by_item(terms) if features.is_fixed else None
        values = features.by_entry(terms, observed.rows[table.entry_rows], table.indices)
        if self.fit_intercept:
            refuse_fixed_terms(terms, values, table.indices)
        return values

    def _set_parameters(self, point: Array) -> None:
        n_items = len(self.item_names_)
        sizes = n_items * self.fit_intercept, n_items * len(self._own_terms())
        ends = np.cumsum([*sizes, len(self.item_terms_.names())])
        intercepts, own, self.item_coef_, self.crossed_coef_ = np.split(point, ends)
        self.intercept_ = intercepts if self.fit_intercept else np.zeros(n_items)
        self.coef_ = np.zeros((len(self.terms_.names()), n_items))
        self.coef_[self._own_terms()] = own.reshape(-1, n_items)

    def summary(self, reference: Any = None, confidence: float = 0.95) -> pd.DataFrame:
        """Tabulate the effects with their errors, intervals and tests.

        Parameters
        ----------
        reference : item name, optional
            Give the effects against this item. By default they are against the mean of all items.
        confidence : float
            The level of the intervals.

        Returns
        -------
        DataFrame
            A row for each term and item, in which an item feature has the item ``"(all)"``. The
            columns are ``effect`` on the log-worth, ``std_error``, ``lower``, ``upper``,
            ``pvalue``, the ``feature`` that the term comes from, and ``feature_pvalue``, which
            tests all of that feature's effects at once by a score test, and holds also where the
            rankings follow another law than Plackett and Luce's. It is NaN if the voters or groups
            are too few to test. With tastes it is a Wald test. No p-value is corrected for the
            others.
        """
        check_is_fitted(self)
        level = (1 + check_number("confidence", confidence, 0, 1, strict=True)) / 2
        table = self._labels()
        names = self.item_names_.tolist()
        effects = self._parameters()
        table["feature_pvalue"] = self.feature_pvalues_
        return tabulate_effects(
            table, effects, self.covariance_, self.n_units_, names, reference, level
        )

    def taste_summary(self) -> pd.DataFrame:
        """Tabulate the law of the persons' tastes.

        Returns
        -------
        DataFrame
            A row for each term and item whose effect differs by person. ``mean`` is the effect in
            `summary`, and ``spread`` is its standard deviation among persons; ``mean_error`` and
            ``spread_error`` are their standard errors. That of a spread near 0 is only rough.
        """
        law, at = self._require_tastes()
        columns = {
            "mean": self._parameters()[at],
            "mean_error": np.sqrt(self.covariance_.diagonal()[at]),
            "spread": law.spreads,
            "spread_error": law.errors,
        }
        return pd.DataFrame(columns, self._taste_index(at))

    def person_tastes(self) -> pd.DataFrame:
        """Tabulate what each person's rankings say of their own tastes.

        Returns
        -------
        DataFrame
            A row for each person, as text, and each row of `taste_summary`. ``mean`` is the
            posterior mean of their effect, and ``std`` is its approximate standard deviation.
            Both take the law of the tastes as known.
        """
        law, at = self._require_tastes()
        tastes = law.tastes
        pairs = product(tastes.persons, self._taste_index(at))
        index = pd.MultiIndex.from_tuples(
            [(person, *taste) for person, taste in pairs], names=["person", "term", "item"]
        )
        means = self._parameters()[at] + tastes.means[:-1]
        deviations = np.linalg.norm(tastes.roots[:-1].astype(np.float64), axis=2)
        return pd.DataFrame({"mean": means.ravel(), "std": deviations.ravel()}, index)

    def _require_tastes(self) -> tuple[TasteLaw, Array]:
        """The law, and the number of each taste's mean among the parameters."""
        check_is_fitted(self)
        if self.taste_law_ is None:
            way_out = "Fit it with a " + option("person_column", text="person_column") + "."
            raise InputError("In this model, everybody has the same tastes.", way_out)
        columns = self.taste_law_.columns
        n_terms = len(self.item_coef_)
        first = len(self._parameters()) - len(self.crossed_coef_) - n_terms
        return self.taste_law_, columns + np.where(columns < n_terms, first, -n_terms)

    def _taste_index(self, at: Array) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self._labels().iloc[at][["term", "item"]])

    def _parameters(self) -> Array:
        intercepts = self.intercept_ if self.fit_intercept else np.zeros(0)
        own = self.coef_[self._own_terms()].ravel()
        return np.concatenate([intercepts, own, self.item_coef_, self.crossed_coef_])

    def _labels(self) -> pd.DataFrame:
        of_rows = self.terms_.names()
        of_items = self.item_terms_.names()
        own = [(INTERCEPT,) * 2] * bool(self.fit_intercept) + [
            of_rows[t] for t in self._own_terms()
        ]
        products = [
            tuple(map(":".join, zip(of_rows[row], of_items[item], strict=True)))
            for row, item in self.crossings_
        ]
        rows = [(*term, item, False) for term in own for item in self.item_names_.tolist()]
        rows += [(*term, "(all)", True) for term in [*of_items, *products]]
        return pd.DataFrame(rows, columns=["feature", "term", "item", "is_shared"])

    def _state_lengths(self) -> Lengths:
        return {"p": len(self._parameters())}


def _find_errors(inference: Inference, design: Design, labels: pd.DataFrame) -> dict[str, Array]:
    """The covariance of long rows, and each feature's test, can cost more than the fit."""
    sums = inference.fit.sums
    sums = replace(sums, information=to_array(sums.information))
    inference = replace(inference, fit=inference.fit._replace(sums=sums))
    covariance = inference.robust_errors(design.count_rankers()).covariance
    return {
        "covariance_": design.back @ covariance @ design.back.T,
        "feature_pvalues_": feature_pvalues(
            labels, inference.choices.n_items, inference.score_test
        ),
    }
