"""The Plackett-Luce model."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, warn
from permlearn._runtime.state import ABSENT, saved_as
from permlearn.exceptions import ApproximationWarning
from permlearn.models._base import Checked, ParametricModel
from permlearn.models._luce.choices import Choices, Likelihood, log_odds, to_array
from permlearn.models._luce.covariance import approximate_variances, covariance_matrix
from permlearn.models._luce.evidence import Census, Pairs, find_obstacle, warn_never_meet
from permlearn.models._luce.newton import WEAK_PRIOR, Prior, maximise
from permlearn.rankings import SparseTable, merge_rows, order_to_ranks

TIES = ("unrecorded", "half", "davidson")


@saved_as("PlackettLuce")
class PlackettLuce(ParametricModel):
    """Items are drawn best first, each with a chance proportional to its worth among those left.

    Unranked items are left out of their row, so subsets and single comparisons need nothing more.
    **A tie means that its order was not recorded**: its probability is the exact sum over all the
    orders that agree with it. A last tie is thus a top-k list. On rows of two items this is the
    Bradley-Terry model. With `SparseRankings`, the cost follows the entries.

    Parameters
    ----------
    alpha : float, optional
        The precision of a normal prior on the log-worths. By default there is none, unless some
        items only win or only lose against the others: then no finite maximum exists, and a weak
        prior is used with a warning.
    weight_kind : {"count", "survey"}, default="count"
        Whether weights count voters, or are sampling weights, which get sandwich standard errors.
    max_iter : int, default=100
        The most Newton steps.
    ties : {"unrecorded", "half", "davidson"}, default="unrecorded"
        What a draw means, which is a row of two items that tie. By default it says nothing, and
        earns a warning. It can instead be half a win for each side, or Davidson's third outcome,
        whose chance is proportional to ``delta_`` times the geometric mean of the two worths. The
        ties of longer rows are always unrecorded orders.

    Attributes
    ----------
    log_worth_ : ndarray of shape (n_items,)
        The log-worth of each item, with mean 0.
    standard_errors_ : ndarray of shape (n_items,)
        The standard error of each log-worth. Past 5,000 items it is approximate, with a warning.
    covariance_ : ndarray of shape (n_items, n_items)
        The covariance of the log-worths, for up to 5,000 items.
    delta_ : float
        With ``ties="davidson"``, the odds of a draw against one side's win, between equal items.
    alpha_ : float
        The precision of the prior that was used.
    converged_ : bool
        Whether the maximum was reached within ``max_iter`` steps.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    Mallows : A model with a central ranking.
    Mixture : Several models, one for each cluster of voters.
    permlearn.leaderboard : Ratings with intervals, as a table.

    References
    ----------
    Luce (1959). Individual Choice Behavior. Wiley.

    Plackett (1975). The analysis of permutations. Applied Statistics 24.

    Davidson (1970). On extending the Bradley-Terry model to accommodate ties. JASA 65.

    Hunter (2004). MM algorithms for generalized Bradley-Terry models. Annals of Statistics 32.

    Examples
    --------
    >>> model = PlackettLuce().fit([[1, 2], [2, 1]], sample_weight=[7, 3])
    >>> np.exp(model.score_samples([[1, 2]])).round(6)
    array([0.7])
    """

    _state = {
        "log_worth_": "f8 N",
        "standard_errors_": "f8 N",
        "covariance_": ("f8 N N", ABSENT),
        "delta_": (float, ABSENT),
        "alpha_": float,
        "converged_": bool,
    }

    def __init__(
        self,
        alpha: float | None = None,
        weight_kind: str = "count",
        max_iter: int = 100,
        *,
        ties: str = "unrecorded",
    ) -> None:
        self.alpha = alpha
        self.weight_kind = weight_kind
        self.max_iter = max_iter
        self.ties = ties

    # With many items these two cost far more than the fit, so they wait until they are asked for.
    @cached_property
    def covariance_(self) -> Array:
        """The covariance of the log-worths."""
        if not hasattr(self, "_errors") or self.n_features_in_ > MAX_PAIRWISE_ITEMS:
            raise AttributeError(
                f"covariance_ needs a fit to at most {MAX_PAIRWISE_ITEMS:,} items."
            )
        items = slice(self.n_features_in_)
        return np.ascontiguousarray(self._errors()[items, items])

    @cached_property
    def standard_errors_(self) -> Array:
        """The standard error of each log-worth."""
        is_exact = len(self.log_worth_) <= MAX_PAIRWISE_ITEMS
        variances = self.covariance_.diagonal() if is_exact else self._errors()
        return np.sqrt(variances[: len(self.log_worth_)].clip(0))

    def _takes_sparse(self) -> bool:
        return True

    def _validate(self, table: Checked) -> None:
        check_choice("weight_kind", self.weight_kind, ("count", "survey"))
        check_choice("ties", self.ties, TIES)
        check_count("max_iter", self.max_iter)
        if self.alpha is not None:
            check_number("alpha", self.alpha)

    def _fit(self, table: Any, weights: Array) -> None:
        census, is_survey = Census.take(table, weights), self.weight_kind == "survey"
        if is_survey:
            weights = census.to_effective(weights)
        elif isinstance(table, SparseTable) or table.n_items <= 8:  # Longer rows seldom repeat.
            table, weights = merge_rows(table, weights)
        ties, prior = self._choose_prior(table, weights, census)
        choices = Choices(table, ties)
        start = log_odds(choices.count_places(weights), choices.n_parameters)
        self._finish(choices, weights, start, prior, is_sandwich=is_survey)

    def _fit_parts(self, add_up: Callable[[Callable[[Checked, Array], Any]], Any]) -> None:
        """Fit to rows that are elsewhere: ``add_up`` sums a function of rows and their weights."""

        def summarise(table: Checked, weights: Array) -> Array:
            places = Choices(table, self.ties).count_places(weights)
            sums = Census.take(table, weights), Pairs.count(table, weights), places
            return np.fromiter(sums, object)

        census, pairs, places = add_up(summarise)
        table, weights = pairs.to_rows(self.item_names_)
        ties, prior = self._choose_prior(table, weights, census)
        is_survey = self.weight_kind == "survey"
        rescale = census.to_effective if is_survey else np.asarray

        def evaluate(point: Array, table: Checked, weights: Array) -> Likelihood:
            sums = Choices(table, ties).evaluate(rescale(weights), point)
            return Likelihood(sums.value, sums.gradient, to_array(sums.information))

        def scatter(point: Array, table: Checked, weights: Array) -> Array:
            return Choices(table, ties).gradients(rescale(weights), point).scatter()

        start = log_odds(places, len(prior.precision))
        point, sums = self._maximise(lambda point: add_up(partial(evaluate, point)), start, prior)
        squares = add_up(partial(scatter, point)) if is_survey else None
        self._errors = partial(covariance_matrix, sums.information, prior, squares)

    def _choose_prior(self, table: Checked, weights: Array, census: Census) -> tuple[str, Prior]:
        """Say what the rows leave open. Gives the treatment of ties, and a prior to settle it."""
        census.warn_of_ties(self.ties)
        if self.weight_kind == "count":
            census.warn_of_fractions("pass " + option("weight_kind", "survey") + ".")
        ties, alpha = self.ties if census.draws else "unrecorded", self.alpha or 0.0
        if (fault := find_obstacle(table, weights, ties)) and not alpha:
            if self.alpha is not None:
                way_out = "Use a positive " + option("alpha", text="alpha") + ", or leave it unset."
                raise ValueError(f"No finite estimate exists: {fault}. " + way_out)
            message = f"No finite estimate exists: {fault}. A weak prior keeps their worths finite."
            warn(message, ApproximationWarning)
            alpha = WEAK_PRIOR
        return ties, self._prior(alpha, ties)

    def _prior(self, alpha: float, ties: str) -> Prior:
        precision = np.full(self.n_features_in_ + (ties == "davidson"), float(alpha))
        precision[self.n_features_in_ :] = min(alpha, WEAK_PRIOR)
        return Prior(precision, self.n_features_in_)

    def _maximise(
        self, evaluate: Callable[[Array], Likelihood], start: Array, prior: Prior
    ) -> tuple[Array, Likelihood]:
        point, sums, self.converged_ = maximise(evaluate, start, prior, self.max_iter)
        if not self.converged_:
            self._warn_unconverged(self.max_iter)
        self.alpha_ = float(prior.precision[0])
        self._set_parameters(point)
        return point, sums

    def _finish(
        self, choices: Choices, weights: Array, start: Array, prior: Prior, *, is_sandwich: bool
    ) -> None:
        point, sums = self._maximise(partial(choices.evaluate, weights), start, prior)
        if choices.n_items <= MAX_PAIRWISE_ITEMS:
            scatter = choices.gradients(weights, point).scatter() if is_sandwich else None
            self._errors = partial(covariance_matrix, sums.information, prior, scatter)
        else:
            noise = choices.gradients(weights if is_sandwich else np.sqrt(weights), point)
            self._errors = partial(
                approximate_variances, sums.information, prior, noise, is_sandwich
            )

    def _set_parameters(self, point: Array) -> None:
        for stale in ("covariance_", "standard_errors_", "delta_"):
            self.__dict__.pop(stale, None)
        self.log_worth_, log_delta = np.split(point, [self.n_features_in_])
        if self.ties == "davidson":  # It is 0 if there were no draws.
            self.delta_ = float(np.exp(log_delta).sum())

    def _get_parameters(self) -> Array:
        if self.ties == "davidson":
            return np.append(self.log_worth_, np.log(max(self.delta_, 1e-150)))
        return self.log_worth_

    def _warn_as_component(self, table: Checked, weights: Array) -> None:
        Census.take(table, weights).warn_of_ties(self.ties)
        warn_never_meet(table, weights)

    def _encode(self, table: Checked | Choices) -> Choices:
        return table if isinstance(table, Choices) else Choices(table, self.ties)

    def _improve(self, table: Choices, weights: Array, *, final: bool = False) -> None:
        # A small cluster is often unanimous on some item, so components always have a prior.
        prior = self._prior(self.alpha or WEAK_PRIOR, self.ties)
        is_started = hasattr(self, "log_worth_")
        start = self._get_parameters() if is_started else np.zeros(table.n_parameters)
        if final:
            self._finish(table, weights, start, prior, is_sandwich=False)
        else:
            self._set_parameters(maximise(partial(table.evaluate, weights), start, prior, 1)[0])

    def _log_probability(self, table: Checked | Choices) -> Array:
        return self._encode(table).log_probabilities(self._get_parameters())

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        utilities = rng.gumbel(self.log_worth_, size=(n_samples, len(self.log_worth_)))
        return order_to_ranks(np.argsort(-utilities, axis=1))

    def _count_parameters(self) -> int:
        return len(self._get_parameters()) - 1
