"""What follows from log-worths that are linear in the features of the rows and of the items."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from permlearn._choice import Choices, EntryEffects, Utility
from permlearn._learning.features import category_labels
from permlearn._learning.offered import check_offered
from permlearn._learning.predictions import Utilities
from permlearn._runtime.arrays import Array, Seed, Table, fresh_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, listing
from permlearn._runtime.state import Lengths, require, within
from permlearn.exceptions import InputError
from permlearn.metrics import kendall_tau_score
from permlearn.models._covariates.base import (
    CovariateModel,
    as_prediction,
    check_entries,
    rank_worths,
)
from permlearn.models._covariates.item_features import ItemFeatures, differ_by_row
from permlearn.models._covariates.mixed import LogWorths, TasteLaw
from permlearn.models._covariates.terms import Terms
from permlearn.rankings import RankingData, label_columns


class LinearWorths(CovariateModel):
    """The predictions of the regression, which sets the attributes."""

    person_column: Any
    terms_: Terms
    item_terms_: Terms
    item_values_: Array | None  #: the items' terms, if they were the same in every row
    crossings_: Array  #: from `find_crossings`
    coef_: Array
    intercept_: Array
    item_coef_: Array
    crossed_coef_: Array
    fit_intercept: bool
    taste_law_: TasteLaw | None

    _state = {
        "terms_": Terms,
        "item_terms_": Terms,
        "item_values_": ("f8 N d", None),
        "crossings_": "i8 c 2",
        "coef_": "f8 t N",
        "intercept_": "f8 N",
        "item_coef_": "f8 d",
        "crossed_coef_": "f8 c",
        "taste_law_": (TasteLaw, None),
    }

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
            frame lacks in some row is NaN there. A known person has their posterior mean.
        """
        return self._log_worths(X, item_features).means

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
        if self._is_plain(X, item_features):
            return super().predict(X, among=among)
        found = self._log_worths(X, item_features, among)
        return self._name_if_fitted(rank_worths(found.means), found.names, X)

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
        if self._is_plain(X, item_features):
            return super().predict_top(X, k, among=among)
        found = self._log_worths(X, item_features, among)
        fewest = np.isfinite(found.means).sum(axis=1).min()
        if check_count("k", k) > fewest:
            raise InputError(
                option("k", text="k") + f" is {k:,}, but a row has only {fewest:,} items."
            )
        return found.names[as_prediction(found.means).top(k)]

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
            Rows that add up to 1. They are averaged over what the person's tastes may be.
        """
        if self._is_plain(X, item_features):
            return super().predict_first(X, among=among)
        found = self._log_worths(X, item_features, among)
        return self._name_if_fitted(found.average(Utilities.first), found.names, X)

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
        found = self._log_worths(X, item_features)
        check_array_size((*found.means.shape, len(found.names)), "The result", "Give fewer rows.")
        return found.average(Utilities.pairwise)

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
            Ranks, row by row. In each sample, the rows of one person share their tastes.
        """
        rng = fresh_generator(random_state)
        found = self._log_worths(X, item_features)
        return rank_worths(rng.gumbel(found.sample(check_count("n_samples", n_samples), rng)))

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
        frame, persons = self._split_persons(self._check_features(X))
        x = self.terms_.transform(frame)
        given = item_features_in(X, item_features)
        is_same = len(x) == 1 and self.taste_law_ is None and not differ_by_row(given)
        table = check_entries(X if y is None else y, is_same).align_fitted(self.item_names_)
        features = ItemFeatures(given, self.item_names_)
        if {len(x), features.n_rows} - {1, None, len(table)}:
            raise InputError("Give the features of every ranking, and of the fitted items alone.")
        if is_same:  # A top-k list then costs only what it lists.
            z = self._fitted_items() if given is None else features.by_item(self.item_terms_)
            log_worths = self.intercept_ + x[0] @ self.coef_ + z @ self._slopes(x)[0]
            return Choices(table, ties=self.ties).log_probabilities(log_worths)

        items = table.indices
        if given is None:
            z = self._fitted_items()[items]
        else:
            z = features.by_entry(
                self.item_terms_, table.entry_rows * (features.n_rows != 1), items
            )
        rows = table.entry_rows * (len(x) > 1)
        means = self.intercept_[items] + np.einsum("et,te->e", x[rows], self.coef_[:, items])
        means += np.einsum("ed,ed->e", z, self._slopes(x)[rows])

        # The first term is the mean log-worth, and any others are what a draw of tastes adds.
        terms, draws = means[:, None], np.ones((1, 1))
        if self.taste_law_ is not None:
            terms, draws = self.taste_law_.expand(means, z, items, persons[rows])
        choices = Choices(table, Utility(EntryEffects(terms)), self.ties)
        return logsumexp([*map(choices.log_probabilities, draws)], axis=0, b=1 / len(draws))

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
        found = self._log_worths(X, item_features)
        predicted = label_columns(rank_worths(found.means), found.names)
        return kendall_tau_score(y, predicted, sample_weight=sample_weight)

    def _features_in(self, X: Table) -> pd.DataFrame | None:
        """The person's column is among them."""
        name = self.person_column
        if name is None or not isinstance(X, RankingData):
            return super()._features_in(X)
        return pd.concat([X._predictors(name), X._column(name)], axis=1)

    def _check_features(self, X: Table) -> pd.DataFrame:
        """Where only the person could be given, no X stands for a stranger."""
        if X is None and self.person_column is not None and self.n_features_in_ == 1:
            return pd.DataFrame({self.person_column: [""]})
        frame = super()._check_features(X)
        return frame.set_axis(getattr(self, "feature_names_in_", frame.columns), axis=1)

    def _split_persons(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
        """The features, and each row's person as text, which is empty for nobody."""
        name = self.person_column
        if name is None:
            return frame, np.full(len(frame), "", object)
        if name not in frame:
            raise InputError(
                option("person_column", name) + " is no column of X.",
                f"Its columns are {listing(frame) or 'none'}.",
            )
        return frame.drop(columns=name), category_labels(frame[name])

    def _is_plain(self, X: Table, item_features: Any) -> bool:
        """Whether the fitted items have one known log-worth in each row, as in any ranker."""
        return item_features_in(X, item_features) is None and self.person_column is None

    def _name_if_fitted(self, values: Array, names: Array, X: Table) -> Any:
        """The container that `set_output` chose bears the names of the fitted items alone."""
        return self._name_items(values, X) if names is self.item_names_ else values

    def _predict_log_worths(self, X: pd.DataFrame) -> Array:
        return self._log_worths(X if X.shape[1] else None, None).means + np.zeros((len(X), 1))

    def _log_worths(self, X: Table, item_features: Any, among: Any = None) -> LogWorths:
        frame, persons = self._split_persons(self._check_features(X))
        x = self.terms_.transform(frame)
        names, known, z = self._describe_items(item_features_in(X, item_features))
        if len({len(x), len(z)} - {1}) > 1:
            raise InputError(
                f"X has {len(x):,} rows and item_features {len(z):,}.", "Give as many."
            )
        n_rows = max(len(x), len(z))
        check_array_size((n_rows, len(names)), "A table of log-worths", "Give fewer rows.")
        own = np.where(known >= 0, (self.intercept_ + x @ self.coef_)[:, known], 0)
        found = LogWorths(own + (z @ self._slopes(x)[:, :, None])[:, :, 0], names)
        if among is not None:
            found.means[~check_offered(among, names, n_rows)] = np.nan
        if self.taste_law_ is None:
            return found
        return self.taste_law_.personalise(found, z, known, np.broadcast_to(persons, n_rows))

    def _slopes(self, x: Array) -> Array:
        """The effects of the items' terms in each row."""
        of_row, of_item = self.crossings_.T
        to_items = of_item[:, None] == np.arange(len(self.item_coef_))
        return self.item_coef_ + (x[:, of_row] * self.crossed_coef_) @ to_items

    def _describe_items(self, given: Any) -> tuple[Array, Array, Array]:
        """The items, their numbers or -1 if they are new, and their terms in one or each row."""
        if given is None:
            return self.item_names_, np.arange(len(self.item_names_)), self._fitted_items()[None]
        has_own = self.fit_intercept or len(self._own_terms()) > 0
        names, known = ItemFeatures(given, self.item_names_).described_items(has_own)
        features = ItemFeatures(given, names)
        shape = features.n_rows or 1, len(names), len(self.item_coef_)
        check_array_size(shape, "A table of item features", "Give fewer rows.")
        rows, items = np.divmod(np.arange(shape[0] * len(names)), len(names))
        z = features.by_entry(self.item_terms_, rows, items, may_lack=True)
        return names, known, z.reshape(shape)

    def _fitted_items(self) -> Array:
        if self.item_values_ is None:
            raise InputError(
                "The item features differed by row in training.", "Pass item_features."
            )
        return self.item_values_

    def _own_terms(self) -> Array:
        """The terms of X that have an effect on each item, as they are not crossed."""
        return np.setdiff1d(np.arange(len(self.terms_.names())), self.crossings_[:, 0])

    def _state_lengths(self) -> Lengths:
        sizes = {"t": len(self.terms_.names()), "d": len(self.item_terms_.names())}
        for numbers, size in zip(self.crossings_.T, sizes.values(), strict=True):
            require(within(numbers, size), "crossings_ is out of range")
        if self.taste_law_ is not None:
            n_terms = sizes["d"] + len(self.item_names_)
            require(within(self.taste_law_.columns, n_terms), "the tastes are out of range")
        return sizes | {"F": len(self.terms_.columns_) + (self.person_column is not None)}


def item_features_in(X: Table, given: Any) -> Any:
    return X.entry_features if given is None and isinstance(X, RankingData) else given
