"""The rank-ordered logit model."""

from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.utils.validation import check_is_fitted

from permlearn._choice import (
    WEAK_PRIOR,
    Choices,
    EntryEffects,
    Inference,
    Prior,
    RowEffects,
    Utility,
)
from permlearn._learning.offered import check_offered
from permlearn._runtime.arrays import Array, Seed, Table, fresh_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, check_number
from permlearn._runtime.state import Lengths, saved_as
from permlearn.exceptions import InputError
from permlearn.metrics import kendall_tau_score
from permlearn.models._covariates.base import (
    CovariateModel,
    as_prediction,
    check_entries,
    rank_worths,
)
from permlearn.models._covariates.effects import (
    describe_effects,
    feature_pvalues,
    tabulate_effects,
)
from permlearn.models._covariates.estimate import estimate
from permlearn.models._covariates.item_features import ItemFeatures, refuse_fixed_terms
from permlearn.models._covariates.terms import Terms, standardise
from permlearn.models._deferred import Deferred, DefersErrors
from permlearn.rankings import Observations, RankingData, count_rankers, group_sums, label_columns

#: The fit holds a square matrix of this many rows.
MAX_EFFECTS = 5_000


@saved_as("PlackettLuceRegression")
class PlackettLuceRegression(DefersErrors, CovariateModel):
    """How features of the ranker and of the items move each item's Plackett-Luce worth.

    Item i's log-worth in row r is ``intercept_[i] + x[r] @ coef_[:, i] + z[r, i] @ item_coef_``,
    with features x of the ranker and z of the item. This is the rank-ordered, or exploded, logit.
    Only differences between items matter, so the effects of each term add up to 0 over the items.

    A category gets a term for each level but the first. A missing number takes its column's mean
    and gets a term of its own. If terms are collinear, or separate the choices so that no finite
    estimate exists, a warning names them and a weak prior keeps their effects finite.

    Parameters
    ----------
    alpha : float
        The precision of a normal prior on ``coef_`` and ``item_coef_``, which is a ridge penalty
        in the features' own units. If it is positive, the intercepts get a weak prior.
    fit_intercept : bool
        Whether each item has a worth of its own. Features that are fixed for each item need False.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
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
    covariance_ : ndarray
        Of the intercepts if they were fitted, then ``coef_`` row by row, then ``item_coef_``. It is
        the sandwich estimate for related rows, for survey weights, and where the rows scatter more
        than the model allows.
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
        "terms_": Terms,
        "item_terms_": Terms,
        "item_values_": ("f8 N d", None),
        "coef_": "f8 t N",
        "intercept_": "f8 N",
        "item_coef_": "f8 d",
        "covariance_": "f8 p p",
        "feature_pvalues_": "f8? p",
        "log_likelihood_": float,
        "n_units_": float,
    }

    feature_pvalues_ = Deferred()  # Each feature's test takes a pass over the rows.

    def __init__(
        self,
        alpha: float = 0,
        fit_intercept: bool = True,
        *,
        weight_kind: str | None = None,
        ties: str = "half",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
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
        frame, observed = self._observe(X, y, sample_weight, groups, time)
        rankings = X if y is None else y
        n_rows = len(rankings.weights if isinstance(rankings, RankingData) else rankings)
        frame = pd.DataFrame(index=range(n_rows)) if frame is None else frame
        self.terms_ = Terms().fit(frame, np.bincount(observed.rows, observed.weights, n_rows), "x")
        z = self._learn_item_features(_item_features_in(X, item_features), observed, n_rows)
        labels = self._labels()
        n_items = len(self.item_names_)
        if not 0 < len(labels) <= MAX_EFFECTS:
            raise InputError(
                f"The model has {len(labels):,} effects, and takes 1 to {MAX_EFFECTS:,}: one for "
                "each item and term of X, and one for each item feature. A category with many "
                "levels makes many terms."
            )

        # The fit is on standardised terms, and `back` takes its parameters to the features' units.
        x = self.terms_.transform(frame.iloc[observed.rows])
        x, x_back = standardise(x, observed.weights, self.fit_intercept)
        z_scale = z.std(axis=0)
        z_scale[z_scale == 0] = 1
        z = (z - z.mean(axis=0)) / z_scale
        by_item = np.kron(x_back, np.eye(n_items)) if len(x_back) else np.zeros((0, 0))
        back = linalg.block_diag(by_item, np.diag(1 / z_scale))
        precision = alpha * back.diagonal() ** 2
        if self.fit_intercept:
            precision[:n_items] = min(alpha, WEAK_PRIOR)

        choices = Choices(
            observed.table, Utility(RowEffects(x, n_items), EntryEffects(z)), self.ties
        )
        prior = Prior(precision, n_items, n_item_sets=len(x_back))
        fit = estimate(
            choices, observed.weights, prior, lambda which: describe_effects(labels[which], n_items)
        )
        self._set_parameters(back @ fit.point)
        self.log_likelihood_ = fit.sums.value

        inference = Inference(fit, choices, observed)
        covariance = inference.robust_errors(_count_rankers(observed, x, z)).covariance
        self.covariance_ = back @ covariance @ back.T
        self.n_units_ = np.inf if observed.counts_voters else observed.n_units
        self._defer(lambda: {"feature_pvalues_": feature_pvalues(labels, inference)})
        return self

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
        own, self.item_coef_ = np.split(point, [len(point) - len(self.item_terms_.names())])
        self.coef_ = own.reshape(-1, n_items)
        self.intercept_ = np.zeros(n_items)
        if self.fit_intercept:
            self.intercept_, self.coef_ = self.coef_[0], self.coef_[1:]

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
            are too few to test. No p-value is corrected for the others.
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

    def predict_log_worth(self, X: Table = None, item_features: Any = None) -> Array:
        """Compute each item's log-worth in each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, if the model was fitted with any.
        item_features : array-like of shape (n_items, d) or (n_rows, n_items, d), optional
            The items; by default the fitted ones, if their features were fixed. These may be items
            never seen, which then have no effects of their own.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            The columns are ``item_names_``, unless ``item_features`` holds other items: then they
            are its rows. With nothing that differs by row, there is one row. An item that a long
            frame lacks in some row is NaN there.
        """
        return self._log_worths(X, item_features)[0]

    def predict(self, X: Table = None, item_features: Any = None, *, among: Any = None) -> Array:
        """Predict the likeliest ranking for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.
        among : array-like or data frame of bool, optional
            Which items each row has on offer, as in `permlearn.LabelRanker.predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            Each item's position, from 1.
        """
        if _item_features_in(X, item_features) is None:
            return super().predict(X, among=among)
        return rank_worths(self._log_worths(X, item_features, among)[0])

    def predict_top(
        self, X: Table = None, k: int = 1, item_features: Any = None, *, among: Any = None
    ) -> Array:
        """Predict the first items of each row's ranking.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        k : int
            How many items to give.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.
        among : array-like or data frame of bool, optional
            Which items each row has on offer, as in `permlearn.LabelRanker.predict`.

        Returns
        -------
        ndarray of shape (n_rows, k)
            The names of the items, best first.
        """
        if _item_features_in(X, item_features) is None:
            return super().predict_top(X, k, among=among)
        log_worths, names = self._log_worths(X, item_features, among)
        fewest = np.isfinite(log_worths).sum(axis=1).min()
        if check_count("k", k) > fewest:
            raise InputError(
                option("k", text="k") + f" is {k:,}, but a row has only {fewest:,} items."
            )
        return names[as_prediction(log_worths).top(k)]

    def predict_first(
        self, X: Table = None, item_features: Any = None, *, among: Any = None
    ) -> Any:
        """Predict each item's probability of being chosen.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.
        among : array-like or data frame of bool, optional
            Which items each row has on offer, as in `permlearn.LabelRanker.predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            Rows that add up to 1.
        """
        if _item_features_in(X, item_features) is None:
            return super().predict_first(X, among=among)
        return as_prediction(self._log_worths(X, item_features, among)[0]).first()

    def predict_pairwise(self, X: Table = None, item_features: Any = None) -> Array:
        """Predict the probability that each item is ahead of each other item.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.

        Returns
        -------
        ndarray of shape (n_rows, n_items, n_items)
            ``[row, i, j]`` is the probability that item i is ahead of item j.
        """
        log_worths = self.predict_log_worth(X, item_features)
        check_array_size((*log_worths.shape, log_worths.shape[1]), "The result", "Give fewer rows.")
        return as_prediction(log_worths).pairwise()

    def sample(
        self,
        X: Table = None,
        item_features: Any = None,
        *,
        n_samples: int = 1,
        random_state: Seed = None,
    ) -> Array:
        """Draw full rankings from the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.
        n_samples : int
            How many to draw for each row.
        random_state : int or generator, optional
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n_rows * n_samples, n_items)
            Ranks, row by row.
        """
        means = self.predict_log_worth(X, item_features).repeat(
            check_count("n_samples", n_samples), 0
        )
        return rank_worths(fresh_generator(random_state).gumbel(means))

    def log_probability(self, X: Table, y: Table = None, item_features: Any = None) -> Array:
        """Compute the log-probability of each ranking, given its features.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or None
            The rankers.
        y : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            Rankings of the fitted items.
        item_features : array-like, optional
            Those items' features, if they differ from the fitted ones.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms. A tie has the probability of all the orders that agree with it, and
            a draw that counts has the mean of the two wins' logarithms.
        """
        x = self._encode(X)
        table = check_entries(X if y is None else y).align_fitted(self.item_names_)
        given = _item_features_in(X, item_features)
        features = ItemFeatures(given, self.item_names_)
        if {len(x), features.n_rows} - {1, None, len(table)}:
            raise InputError("Give the features of every ranking, and of the fitted items alone.")
        if given is None:
            z = self._fitted_item_values()[table.indices]
        else:
            rows = table.entry_rows * (features.n_rows != 1)
            z = features.by_entry(self.item_terms_, rows, table.indices)
        if self.fit_intercept:
            x = np.column_stack([np.ones(len(x)), x])
        by_row = RowEffects(np.broadcast_to(x, (len(table), x.shape[1])), table.n_items)
        choices = Choices(table, Utility(by_row, EntryEffects(z)), self.ties)
        return choices.log_probabilities(self._parameters())

    def score(
        self, X: Table, y: Table = None, sample_weight: Any = None, item_features: Any = None
    ) -> float:
        """Measure how well the predictions agree with the true rankings.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or None
            The rankers.
        y : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The true ranks.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.
        item_features : array-like, optional
            The items, as in `predict_log_worth`. They may be new.

        Returns
        -------
        float
            The mean Kendall tau, as for a label ranker.
        """
        y, sample_weight = self._truth_in(X, y, sample_weight)
        log_worths, names = self._log_worths(X, item_features)
        predicted = label_columns(rank_worths(log_worths), names)
        return kendall_tau_score(y, predicted, sample_weight=sample_weight)

    def _encode(self, X: Table) -> Array:
        return self.terms_.transform(self._check_features(X))

    def _predict_log_worths(self, X: pd.DataFrame) -> Array:
        own = self.intercept_ + self.terms_.transform(X) @ self.coef_
        return own + self._fitted_item_values() @ self.item_coef_

    def _fitted_item_values(self) -> Array:
        if self.item_values_ is None:
            raise InputError(
                "The item features differed by row in training.", "Pass item_features."
            )
        return self.item_values_

    def _log_worths(self, X: Table, item_features: Any, among: Any = None) -> tuple[Array, Array]:
        """A row for each ranker, and the names of its columns."""
        given = _item_features_in(X, item_features)
        if given is None:
            return self._predict_log_worths(self._check_features(X)), self.item_names_
        x = self._encode(X)
        own = self.intercept_ + x @ self.coef_
        has_own = self.fit_intercept or len(self.coef_) > 0
        names, known = ItemFeatures(given, self.item_names_).described_items(has_own)
        features = ItemFeatures(given, names)
        n_rows = features.n_rows or 1
        if len({len(own), n_rows} - {1}) > 1:
            raise InputError(
                f"X has {len(own):,} rows and item_features {n_rows:,}.", "Give as many."
            )
        check_array_size((n_rows, len(names)), "A table of log-worths", "Give fewer rows.")
        rows, items = np.divmod(np.arange(n_rows * len(names)), len(names))
        shared = features.by_entry(self.item_terms_, rows, items, may_lack=True) @ self.item_coef_
        log_worths = np.where(known >= 0, own[:, known], 0) + shared.reshape(n_rows, -1)
        if among is not None:
            log_worths[~check_offered(among, names, len(log_worths), 1)] = np.nan
        return log_worths, names

    def _parameters(self) -> Array:
        intercepts = self.intercept_ if self.fit_intercept else np.zeros(0)
        return np.concatenate([intercepts, self.coef_.ravel(), self.item_coef_])

    def _labels(self) -> pd.DataFrame:
        terms = [("(intercept)",) * 2] * bool(self.fit_intercept) + self.terms_.names()
        rows = [(*term, item, False) for term in terms for item in self.item_names_.tolist()]
        rows += [(*term, "(all)", True) for term in self.item_terms_.names()]
        return pd.DataFrame(rows, columns=["feature", "term", "item", "is_shared"])

    def _state_lengths(self) -> Lengths:
        sizes = {"t": len(self.terms_.names()), "d": len(self.item_terms_.names())}
        return sizes | {"F": len(self.terms_.columns_), "p": len(self._parameters())}


def _item_features_in(X: Table, given: Any) -> Any:
    return X.entry_features if given is None and isinstance(X, RankingData) else given


def _count_rankers(observed: Observations, x: Array, z: Array) -> Array | None:
    """How many rows each effect rests on, which are few if a few have outlying features."""
    table = observed.table
    weights = observed.weights
    if table.lengths.max() == 2:
        return None
    by_row = chain((term**2 for term in x.T), (group_sums(table.entry_rows) @ z**2).T)
    counts = np.array([(weights @ own) ** 2 / (weights @ own**2 + 1e-300) for own in by_row])
    shares = count_rankers(table, weights) / weights.sum()
    return np.append(np.outer(counts[: x.shape[1]], shares), counts[x.shape[1] :])
