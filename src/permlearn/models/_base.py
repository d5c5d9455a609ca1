"""What the models share."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.estimator import RankingsInput
from permlearn._runtime.arrays import Array, Seed, Table, fresh_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, warn
from permlearn._runtime.state import Lengths, require
from permlearn.exceptions import ApproximationWarning
from permlearn.rankings import Observations, Rankings, SparseTable, observe

Checked = Rankings | SparseTable


class RankingModel(DensityMixin, RankingsInput):
    """A distribution over full rankings."""

    # scikit-learn takes any argument that is not called X or y for metadata.
    __metadata_request__fit = {"ranks": UNUSED, "groups": True}
    __metadata_request__score = {"ranks": UNUSED}

    weight_kind: str | None

    def fit(
        self, ranks: Table, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Estimate the parameters.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.
        groups : array-like of shape (n_rows,) or (n_rows, n_columns), optional
            A label that related rows share, such as one person's, or a column for each such
            relation. The errors then allow for that.

        Returns
        -------
        self
            The fitted model.
        """
        observed = self._observe(ranks, sample_weight, groups, self._learn_items)
        self._validate(observed.table)
        self._fit(observed)
        return self

    def score_samples(self, ranks: Table) -> Array:
        """The log-probability of each row: of all the full rankings that agree with it.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms.
        """
        return self._log_probability(self._check_rows(ranks))

    def score(self, ranks: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-probability of the rows.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        float
            The weighted mean. Higher is better.
        """
        observed, values = self._score_rows(ranks, sample_weight)
        return float(np.average(values, weights=observed.weights))

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Draw full rankings, exactly.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rankings.
        random_state : int or generator, optional
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n_samples, n_items)
            Ranks, with the columns in the order of ``item_names_``.
        """
        check_is_fitted(self)
        shape = (check_count("n_samples", n_samples), self.n_features_in_)
        check_array_size(shape, "A sample", "Draw fewer rankings at a time.")
        return self._sample(n_samples, fresh_generator(random_state))

    def _observe(
        self, ranks: Table, sample_weight: Any, groups: Any, check: Callable[..., Any]
    ) -> Observations:
        options = {"weight_kind": self._weight_kind, "groups": groups}
        return observe(ranks, sample_weight, **options, check=partial(check, directed=True)).used()

    @property
    def _weight_kind(self) -> str | None:
        return self.weight_kind

    def _score_rows(self, ranks: Table, sample_weight: Any) -> tuple[Observations, Array]:
        check_is_fitted(self)
        observed = self._observe(ranks, sample_weight, None, self._match_items)
        self._validate(observed.table)
        return observed, self._log_probability(observed.table)

    def _check_rows(self, ranks: Table) -> Any:
        check_is_fitted(self)
        table = self._match_items(ranks, directed=True)
        self._validate(table)
        return table

    def _warn_unconverged(self, n_steps: int) -> None:
        fault = f"{type(self).__name__} did not converge in {n_steps} steps."
        warn(fault, ApproximationWarning, "Raise " + option("max_iter", text="max_iter") + ".")

    def _takes_gaps(self) -> bool:
        return True

    def _validate(self, table: Any) -> None:
        """Raise ``ValueError`` for bad options, or rankings that the model does not take."""

    def _fit_draws(self, table: Any, weights: Array) -> None:
        """Give a draw between two items its own probability, once the rest is fitted."""

    def _fit(self, observed: Observations) -> None:
        raise NotImplementedError

    def _log_probability(self, table: Any) -> Array:
        raise NotImplementedError

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def _check_state(self, lengths: Lengths) -> None:
        ranks = np.arange(1, lengths["N"] + 1)[None]
        require(np.isfinite(self.score_samples(ranks)).all(), "its parameters are not finite")


class ParametricModel(RankingModel):
    """A model with a fixed number of parameters, fitted by maximum likelihood."""

    def bic(self, ranks: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Survey weights count as their effective size.

        Parameters
        ----------
        ranks : RankingData, SparseRankings, array-like or DataFrame of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        float
            The criterion. Lower is better.
        """
        observed, values = self._score_rows(ranks, sample_weight)
        weights = observed.as_if_independent()
        return float(self._count_parameters() * np.log(weights.sum()) - 2 * weights @ values)

    def _count_parameters(self) -> int:
        raise NotImplementedError

    def _warn_as_component(self, table: Any, weights: Array) -> None:
        """Give, once for a whole mixture, the warnings about the rows that `_improve` does not."""

    def _encode(self, table: Any) -> Any:
        """The rows in the form that `_improve` takes, and `_log_probability` is quickest on."""
        return table

    def _improve(self, table: Any, weights: Array, *, final: bool = False) -> None:
        """As a mixture's component: take a cheap step towards the fit, or finish it."""
        raise NotImplementedError

    def _curvature(self, table: Any, weights: Array) -> Array:
        """As a component: the information that the rows would hold if they were known members."""
        raise NotImplementedError

    def _row_gradients(self, table: Any) -> Array:
        """As a component: the gradient of each row's log-probability."""
        raise NotImplementedError

    def _set_errors(self, observed: Observations, shares: Array, covariance: Array | None) -> None:
        """As a component, given each row's chance of being a member, and any covariance."""
        raise NotImplementedError
