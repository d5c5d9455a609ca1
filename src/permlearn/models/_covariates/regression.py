"""The rank-ordered logit model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.utils.validation import check_is_fitted

from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.options import check_count, check_number
from permlearn._runtime.state import Lengths, saved_as
from permlearn.metrics import kendall_tau_score
from permlearn.models._covariates.base import CovariateModel, Votes, list_ranked, rank_worths
from permlearn.models._covariates.design import Design
from permlearn.models._covariates.estimate import estimate
from permlearn.models._covariates.inference import (
    describe_effects,
    feature_pvalues,
    tabulate_effects,
)
from permlearn.models._covariates.item_features import learn_item_features, match_item_features
from permlearn.models._covariates.terms import Terms, standardise
from permlearn.models._luce.newton import WEAK_PRIOR
from permlearn.rankings import label_columns

#: The fit holds a square matrix of this many rows.
MAX_EFFECTS = 5_000


@saved_as("PlackettLuceRegression")
class PlackettLuceRegression(CovariateModel):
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
    weight_kind : {"count", "survey"}
        Whether weights count voters, or are sampling weights, which get sandwich errors.
    ties : {"unrecorded", "half"}
        A tie stands for every order that agrees with it, so a draw between two items says nothing
        unless it is counted as half a win for each.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms, n_items)
        The effect of each term of X on each item's log-worth.
    intercept_ : ndarray of shape (n_items,)
        The log-worths where every term is 0.
    item_coef_ : ndarray of shape (n_item_terms,)
        The effect of each term of the item features.
    covariance_ : ndarray
        Of the intercepts if they were fitted, then ``coef_`` row by row, then ``item_coef_``.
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

    def __init__(
        self,
        alpha: float = 0,
        fit_intercept: bool = True,
        *,
        weight_kind: str = "count",
        ties: str = "unrecorded",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.weight_kind = weight_kind
        self.ties = ties

    def fit(
        self,
        X: Table,
        ranks: Table,
        sample_weight: Any = None,
        item_features: Any = None,
        groups: Any = None,
    ) -> Self:
        """Estimate the effects by maximum likelihood.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or None
            Numbers and categories that describe each ranker.
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best. Ties and gaps are allowed.
        sample_weight : array-like of shape (n_rows,), optional
            How many voters each row stands for, or survey weights.
        item_features : array-like of shape (n_items, d) or (n_rows, n_items, d), optional
            What describes each item, always or in each row. A frame is matched to the items by its
            index, and may hold categories.
        groups : array-like of shape (n_rows,), optional
            Rows that share a label, such as one person's, may be related. The errors allow for it.

        Returns
        -------
        self
            The fitted model.
        """
        alpha, frame = check_number("alpha", self.alpha), self._learn_columns(X)
        votes = self._learn_votes(frame, ranks, sample_weight, groups)
        frame = pd.DataFrame(index=range(len(ranks))) if frame is None else frame
        weights = np.bincount(votes.rows, votes.weights, len(frame))
        self.terms_, n_items = Terms().fit(frame, weights, "x"), len(self.item_names_)
        self.item_terms_, Z = learn_item_features(
            item_features, votes, len(frame), self.fit_intercept
        )
        self.item_values_ = Z[0] if np.ndim(item_features) < 3 else None
        labels = self._labels()
        if not 0 < len(labels) <= MAX_EFFECTS:
            raise ValueError(
                f"The model has {len(labels):,} effects, and takes 1 to {MAX_EFFECTS:,}: one for "
                "each item and term of X, and one for each item feature. A category with many "
                "levels makes many terms."
            )

        # The fit is on standardised terms, and `back` takes its parameters to the features' units.
        x, x_back = standardise(self.terms_.transform(frame), weights, self.fit_intercept)
        z_scale = np.nanstd(Z, axis=(0, 1))
        z_scale[z_scale == 0] = 1
        z = np.broadcast_to((Z - np.nanmean(Z, axis=(0, 1))) / z_scale, (len(x), *Z.shape[1:]))
        scales = np.append(np.repeat(x_back.diagonal(), n_items), 1 / z_scale)
        precision = alpha * scales**2
        precision[: n_items * bool(self.fit_intercept)] = min(alpha, WEAK_PRIOR)
        found = estimate(
            Design(votes, x, z), precision, lambda which: describe_effects(labels[which], n_items)
        )
        back = linalg.block_diag(
            np.kron(x_back, np.eye(n_items if len(x_back) else 0)), np.diag(1 / z_scale)
        )
        own, self.item_coef_ = np.split(back @ found.point, [len(x_back) * n_items])
        own = own.reshape(len(x_back), n_items)
        self.intercept_ = own[0] if self.fit_intercept else np.zeros(n_items)
        self.coef_, self.covariance_ = (
            own[bool(self.fit_intercept) :],
            back @ found.covariance @ back.T,
        )
        self.log_likelihood_, self.n_units_ = found.log_likelihood, found.n_units
        self.feature_pvalues_ = feature_pvalues(
            labels,
            self._parameters(),
            (self.covariance_, back @ found.alternative @ back.T),
            n_items,
            found.n_units,
        )
        return self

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
            tests all of that feature's effects at once, and holds also where the rankings follow
            another law than Plackett and Luce's. No p-value is corrected for the others.
        """
        check_is_fitted(self)
        level = (1 + check_number("confidence", confidence, 0, 1, strict=True)) / 2
        table, names = self._labels(), self.item_names_.tolist()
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
            are its rows. With nothing that differs by row, there is one row.
        """
        x, Z, known = self._encode(X, item_features)
        own = np.where(known >= 0, (self.intercept_ + x @ self.coef_)[:, known], 0)
        return own + Z @ self.item_coef_

    def predict(self, X: Table = None, item_features: Any = None) -> Array:
        """Predict the likeliest ranking for each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), optional
            The rankers, as in `predict_log_worth`.
        item_features : array-like, optional
            The items, as in `predict_log_worth`.

        Returns
        -------
        ndarray of shape (n_rows, n_items)
            Each item's position, from 1.
        """
        return rank_worths(self.predict_log_worth(X, item_features))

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
        return rank_worths(make_generator(random_state).gumbel(means))

    def log_probability(self, X: Table, ranks: Table, item_features: Any = None) -> Array:
        """Compute the log-probability of each ranking, given its features.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or None
            The rankers.
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            Rankings of the fitted items.
        item_features : array-like, optional
            Those items' features, if they differ from the fitted ones.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms. A tie has the probability of all the orders that agree with it.
        """
        x, Z, known = self._encode(X, item_features)
        table = list_ranked(ranks).align_fitted(self.item_names_)
        if {len(x), len(Z)} - {1, len(table)} or not np.array_equal(known, range(table.n_items)):
            raise ValueError("Give the features of every ranking, and of the fitted items alone.")
        x = np.insert(x, [0] * bool(self.fit_intercept), 1, axis=1)
        votes = Votes(table, np.ones(len(table)), np.arange(len(table)), None)
        x, Z = (np.broadcast_to(part, (len(table), *part.shape[1:])) for part in (x, Z))
        return Design(votes, x, Z).log_probabilities(self._parameters())

    def score(
        self, X: Table, ranks: Table, sample_weight: Any = None, item_features: Any = None
    ) -> float:
        """Measure how well the predictions agree with the true rankings.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features), or None
            The rankers.
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The true ranks.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.
        item_features : array-like, optional
            The fitted items' features, if they differ by row.

        Returns
        -------
        float
            The mean Kendall tau, as for a label ranker.
        """
        predicted = label_columns(self.predict(X, item_features), self.item_names_)
        return kendall_tau_score(ranks, predicted, sample_weight=sample_weight)

    def _encode(self, X: Table, item_features: Any) -> tuple[Array, Array, Array]:
        """The rankers' terms, the items' terms, and which fitted item each is, or -1."""
        frame = self._match_columns(X)
        x = np.zeros((1, 0)) if frame is None else self.terms_.transform(frame)
        has_own = self.fit_intercept or len(self.coef_) > 0
        Z, known = match_item_features(
            item_features, self.item_terms_, self.item_values_, self.item_names_, has_own
        )
        if len({len(x), len(Z)} - {1}) > 1:
            raise ValueError(f"X has {len(x):,} rows and item_features {len(Z):,}. Give as many.")
        return x, Z, known

    def _parameters(self) -> Array:
        intercepts = self.intercept_ if self.fit_intercept else []
        return np.concatenate([intercepts, self.coef_.ravel(), self.item_coef_])

    def _labels(self) -> pd.DataFrame:
        terms = [("(intercept)",) * 2] * bool(self.fit_intercept) + self.terms_.names()
        rows = [(*term, item, False) for term in terms for item in self.item_names_.tolist()]
        rows += [(*term, "(all)", True) for term in self.item_terms_.names()]
        return pd.DataFrame(rows, columns=["feature", "term", "item", "is_shared"])

    def _state_lengths(self) -> Lengths:
        sizes = {"t": len(self.terms_.names()), "d": len(self.item_terms_.names())}
        return sizes | {"F": len(self.terms_.columns_), "p": len(self._parameters())}
