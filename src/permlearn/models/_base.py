"""What the models share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.estimator import RankingsInput
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_count, warn
from permlearn._runtime.state import Lengths, require
from permlearn.exceptions import ApproximationWarning, DataWarning
from permlearn.rankings import Rankings, SparseTable, check_weights

Checked = Rankings | SparseTable
F = TypeVar("F", bound=Callable[..., Any])


def _positional_weights(method: F) -> F:
    """Keep ``fit(ranks, weights)`` working, though that is where a pipeline puts its ``y``."""

    @wraps(method)
    def call(self: Any, *args: Any, **keywords: Any) -> Any:
        if len(args) == 2 and args[1] is not None and "sample_weight" not in keywords:
            warn(
                f"The second argument of {method.__name__} is taken as the weights. Pass weights "
                "as sample_weight=, and leave out a target y, which this model does not use.",
                DataWarning,
            )
            keywords["sample_weight"] = args[1]
        return method(self, *args, **keywords)

    return cast(F, call)


class RankingModel(DensityMixin, RankingsInput):
    """A distribution over full rankings."""

    # scikit-learn takes any argument that is not called X or y for metadata.
    __metadata_request__fit = __metadata_request__score = {"ranks": UNUSED}

    @_positional_weights
    def fit(self, ranks: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the parameters.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored. A second positional argument alone is read as the weights, with a warning.
        sample_weight : array-like of shape (n_rows,), optional
            How many voters each row stands for.

        Returns
        -------
        self
            The fitted model.
        """
        table = self._learn_items(ranks, directed=True)
        self._validate(table)
        self._fit(table, check_weights(sample_weight, len(table)))
        return self

    def score_samples(self, ranks: Table) -> Array:
        """The log-probability of each row: of all the full rankings that agree with it.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms.
        """
        return self._log_probability(self._check_rows(ranks))

    @_positional_weights
    def score(self, ranks: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-probability of the rows.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored. A second positional argument alone is read as the weights, with a warning.
        sample_weight : array-like of shape (n_rows,), optional
            How many voters each row stands for.

        Returns
        -------
        float
            The weighted mean. Higher is better.
        """
        values = self.score_samples(ranks)
        return float(np.average(values, weights=check_weights(sample_weight, len(values))))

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
        return self._sample(n_samples, make_generator(random_state))

    def _check_rows(self, ranks: Table) -> Any:
        check_is_fitted(self)
        table = self._match_items(ranks, directed=True)
        self._validate(table)
        return table

    def _warn_unconverged(self, n_steps: int) -> None:
        fault = f"{type(self).__name__} did not converge in {n_steps} steps. Raise "
        warn(fault + option("max_iter", text="max_iter") + ".", ApproximationWarning)

    def _takes_gaps(self) -> bool:
        return True

    def _validate(self, table: Any) -> None:
        """Raise ``ValueError`` for bad options, or rankings that the model does not take."""

    def _fit(self, table: Any, weights: Array) -> None:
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

    @_positional_weights
    def bic(self, ranks: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The Bayesian information criterion, with weights as counts.

        Parameters
        ----------
        ranks : array-like, DataFrame or SparseRankings of shape (n_rows, n_items)
            The position of each item, 1 being best, with NaN where it is unranked.
        y : None
            Ignored. A second positional argument alone is read as the weights, with a warning.
        sample_weight : array-like of shape (n_rows,), optional
            How many voters each row stands for.

        Returns
        -------
        float
            The criterion. Lower is better.
        """
        values = self.score_samples(ranks)
        weights = check_weights(sample_weight, len(values))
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
