"""What the models share."""

from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from permlearn._learning.estimator import RankingsInput
from permlearn._runtime.arrays import Array, Seed, Table, make_generator
from permlearn._runtime.limits import check_array_size
from permlearn._runtime.options import check_count
from permlearn._runtime.state import Lengths, require
from permlearn.rankings import Rankings, check_weights


class RankingModel(DensityMixin, RankingsInput):
    """A distribution over full rankings."""

    def fit(self, ranks: Table, sample_weight: Any = None) -> Self:
        """Estimate the parameters. ``sample_weight`` is how many voters each row stands for."""
        table = self._learn_items(ranks, directed=True)
        self._validate(table)
        self._fit(table, check_weights(sample_weight, len(table)))
        return self

    def score_samples(self, ranks: Table) -> Array:
        """The log-probability of each row: of all the full rankings that agree with it."""
        return self._log_probability(self._check_rows(ranks))

    def score(self, ranks: Table, sample_weight: Any = None) -> float:
        """The mean log-probability."""
        values = self.score_samples(ranks)
        return float(np.average(values, weights=check_weights(sample_weight, len(values))))

    def bic(self, ranks: Table, sample_weight: Any = None) -> float:
        """The Bayesian information criterion, with weights as counts. Lower is better."""
        values = self.score_samples(ranks)
        weights = check_weights(sample_weight, len(values))
        return float(self._count_parameters() * np.log(weights.sum()) - 2 * weights @ values)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Draw full rankings, exactly. The columns are ``item_names_``."""
        check_is_fitted(self)
        shape = (check_count("n_samples", n_samples), self.n_features_in_)
        check_array_size(shape, "A sample", "Draw fewer rankings at a time.")
        return self._sample(n_samples, make_generator(random_state))

    def _check_rows(self, ranks: Table) -> Rankings:
        check_is_fitted(self)
        table = self._match_items(ranks, directed=True)
        self._validate(table)
        return table

    def _takes_gaps(self) -> bool:
        return True

    def _validate(self, table: Rankings) -> None:
        """Raise ``ValueError`` for bad options, or rankings that the model does not take."""

    def _fit(self, table: Rankings, weights: Array) -> None:
        raise NotImplementedError

    def _improve(self, table: Rankings, weights: Array, *, final: bool = False) -> None:
        """As a mixture's component: take a cheap step towards the fit, or finish it."""
        raise NotImplementedError

    def _log_probability(self, table: Rankings) -> Array:
        raise NotImplementedError

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def _count_parameters(self) -> int:
        raise NotImplementedError

    def _check_state(self, lengths: Lengths) -> None:
        ranks = np.arange(1, lengths["N"] + 1)[None]
        require(np.isfinite(self.score_samples(ranks)).all(), "its parameters are not finite")
