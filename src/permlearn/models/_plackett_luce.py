"""The Plackett-Luce model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from permlearn._choice import (
    TIES,
    WEAK_PRIOR,
    Census,
    ChoiceFit,
    Choices,
    Inference,
    Likelihood,
    Pairs,
    Prior,
    covariance_matrix,
    find_draws,
    find_obstacle,
    fit_choices,
    fit_draw_odds,
    log_odds,
    maximise,
    robust_covariance,
    scatters_more,
    score_games,
    to_array,
    warn_never_meet,
)
from permlearn._runtime.arrays import Array
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, warn
from permlearn._runtime.state import ABSENT, saved_as
from permlearn.exceptions import ApproximationWarning, InputError
from permlearn.models._base import Checked, ParametricModel
from permlearn.models._deferred import Deferred, DefersErrors
from permlearn.rankings import (
    WEIGHT_KINDS,
    Observations,
    Sampling,
    SparseTable,
    count_rankers,
    order_to_ranks,
    t_quantile,
)


@saved_as("PlackettLuce")
class PlackettLuce(DefersErrors, ParametricModel):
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
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.
    max_iter : int, default=100
        The most Newton steps.
    ties : {"half", "davidson", "unrecorded"}, default="half"
        What a draw means, which is a row of two items that tie. It is half a win for each side, so
        that the worths give each side's expected score; or Davidson's third outcome, so that they
        give the odds of a decided game; or it says nothing. The ties of longer rows are always
        unrecorded orders.

    Attributes
    ----------
    log_worth_ : ndarray of shape (n_items,)
        The log-worth of each item, with mean 0.
    standard_errors_ : ndarray of shape (n_items,)
        The standard error of each log-worth. It is the sandwich estimate for related rows, for
        survey weights, and where the rows scatter more than the model allows. With few groups it is
        widened as Student's t requires. Past 5,000 items it is approximate, with a warning.
    covariance_ : ndarray of shape (n_items, n_items)
        The covariance of the log-worths, for up to 5,000 items.
    delta_ : float
        Where draws count, the odds of a draw against one side's win, between equal items.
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
    permlearn.leaderboard : Ratings with intervals, as a table, which allow for the sides.

    Notes
    -----
    The weak prior is normal, with a standard deviation of 5. The standard errors are computed when
    they are first read. Under ``"half"`` and ``"davidson"``, the probabilities of a win, a draw and
    a loss add up to 1, so the two models' scores can be compared.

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
        weight_kind: str | None = None,
        max_iter: int = 100,
        *,
        ties: str = "half",
    ) -> None:
        self.alpha = alpha
        self.weight_kind = weight_kind
        self.max_iter = max_iter
        self.ties = ties

    standard_errors_ = Deferred()
    covariance_ = Deferred()

    def _keep_errors(self, variances: Array, covariance: Array | None) -> None:
        self.__dict__.update(_name_errors(variances, covariance, self.n_features_in_))

    def _takes_sparse(self) -> bool:
        return True

    def _validate(self, table: Checked) -> None:
        check_choice("ties", self.ties, TIES)
        check_count("max_iter", self.max_iter)
        if self.alpha is not None:
            check_number("alpha", self.alpha)

    def _fit(self, observed: Observations) -> None:
        if isinstance(observed.table, SparseTable) or observed.table.n_items <= 8:
            observed = observed.merged()  # Longer rows seldom repeat.
        table = observed.table
        weights = observed.weights
        ties, prior = self._choose_prior(table, weights, Census.take(table, weights))
        choices = Choices(table, ties=ties)
        fit = self._keep_fit(fit_choices(choices, weights, prior, max_iter=self.max_iter))
        self._defer(partial(_find_errors, Inference(fit, choices, observed), table))
        self._fit_draws(table, weights)

    def _fit_draws(self, table: Checked, weights: Array) -> None:
        if self.ties == "half" and weights @ find_draws(table):
            self.delta_ = fit_draw_odds(table, weights, self.log_worth_)

    def _fit_parts(
        self, add_up: Callable[[Callable[[Checked, Array], Any]], Any], weight_kind: str | None
    ) -> None:
        """Fit to rows that are elsewhere: ``add_up`` sums a function of rows and their weights."""

        def summarise(table: Checked, weights: Array) -> Array:
            places = Choices(table, ties=self.ties).count_places(weights)
            sums = Census.take(table, weights), Pairs.count(table, weights), places
            return np.fromiter((*sums, count_rankers(table, weights)), object)

        census, pairs, places, n_rankers = add_up(summarise)
        is_survey = weight_kind == "survey" or (not weight_kind and census.is_fractional)
        weight_kind = check_choice("weight_kind", weight_kind or "count", WEIGHT_KINDS)
        weight_kind, rescale = (
            ("survey", census.to_effective) if is_survey else (weight_kind, np.asarray)
        )
        table, weights = pairs.to_rows(self.item_names_)
        ties, prior = self._choose_prior(table, weights, census)

        def evaluate(point: Array, table: Checked, weights: Array) -> Likelihood:
            sums = Choices(table, ties=ties).evaluate(rescale(weights), point)
            return Likelihood(sums.value, sums.gradient, to_array(sums.information))

        start = log_odds(places, len(prior.precision))
        fit = maximise(lambda at: add_up(partial(evaluate, at)), start, prior, self.max_iter)
        self._keep_fit(fit)

        def scatter(table: Checked, weights: Array) -> Array:
            sampling = Sampling(rescale(weights), weight_kind)
            return Inference(fit, Choices(table, ties=ties), sampling).scatter()

        information = fit.sums.information
        covariance = None
        if is_survey or census.longer:
            squares = add_up(scatter)
            n_units = float(rescale(census.total))
            n_rankers = np.resize(n_rankers, len(squares))
            if is_survey or scatters_more(squares.diagonal(), information.diagonal(), n_rankers):
                covariance = robust_covariance(information, prior, squares, n_units, not is_survey)
        if covariance is None:
            covariance = covariance_matrix(information, prior)
        self._keep_errors(covariance.diagonal(), covariance)
        self._fit_draws(table, weights)

    def _choose_prior(self, table: Checked, weights: Array, census: Census) -> tuple[str, Prior]:
        """Say what the rows leave open. Gives the treatment of ties, and a prior to settle it."""
        census.warn_of_ties()
        ties = self.ties if census.draws else "unrecorded"
        alpha = self.alpha or 0.0
        fault = find_obstacle(table, weights, ties)
        if fault and not alpha:
            if self.alpha is not None:
                way_out = "Use a positive " + option("alpha", text="alpha") + ", or leave it unset."
                raise InputError(f"No finite estimate exists: {fault}.", way_out)
            message = f"No finite estimate exists: {fault}. A weak prior keeps their worths finite."
            warn(message, ApproximationWarning)
            alpha = WEAK_PRIOR
        return ties, self._prior(alpha, ties)

    def _prior(self, alpha: float, ties: str) -> Prior:
        precision = np.full(self.n_features_in_ + (ties == "davidson"), float(alpha))
        precision[self.n_features_in_ :] = min(alpha, WEAK_PRIOR)
        return Prior(precision, self.n_features_in_)

    def _keep_fit(self, fit: ChoiceFit) -> ChoiceFit:
        self.converged_ = fit.converged
        self.alpha_ = float(fit.prior.precision[0])
        if not self.converged_:
            self._warn_unconverged(self.max_iter)
        self._set_parameters(fit.point)
        return fit

    def _set_parameters(self, point: Array) -> None:
        self._defer(None)
        self.__dict__.pop("delta_", None)
        self.log_worth_, log_delta = np.split(point, [self.n_features_in_])
        if self.ties == "davidson":  # It is 0 if there were no draws.
            self.delta_ = float(np.exp(log_delta).sum())

    def _get_parameters(self) -> Array:
        if self.ties == "davidson":
            return np.append(self.log_worth_, np.log(max(self.delta_, 1e-150)))
        return self.log_worth_

    def _warn_as_component(self, table: Checked, weights: Array) -> None:
        Census.take(table, weights).warn_of_ties()
        warn_never_meet(table, weights)

    def _encode(self, table: Checked | Choices) -> Choices:
        return table if isinstance(table, Choices) else Choices(table, ties=self.ties)

    def _improve(self, table: Choices, weights: Array, *, final: bool = False) -> None:
        is_started = hasattr(self, "log_worth_")
        start = self._get_parameters() if is_started else np.zeros(table.n_parameters)
        fit = fit_choices(table, weights, self._cluster_prior, start, self.max_iter if final else 1)
        if final:
            self._keep_fit(fit)
        else:
            self._set_parameters(fit.point)

    @property
    def _cluster_prior(self) -> Prior:
        """A small cluster is often unanimous on some item, so components always have a prior."""
        return self._prior(self.alpha or WEAK_PRIOR, self.ties)

    def _curvature(self, table: Checked, weights: Array) -> Array:
        sums = self._encode(table).evaluate(weights, self._get_parameters())
        return self._cluster_prior.add_to(to_array(sums.information))

    def _row_gradients(self, table: Checked) -> Array:
        choices = self._encode(table)
        point = self._get_parameters()
        parts = [to_array(part) for _, part in choices.row_gradients(np.ones(len(table)), point)]
        return choices.tails(point).reduce(np.vstack(parts))

    def _set_errors(self, observed: Observations, shares: Array, covariance: Array | None) -> None:
        prior = self._cluster_prior
        if covariance is not None:
            covariance = prior.centre(prior.centre(covariance).T)
            covariance *= _student_factor(observed)
            return self._keep_errors(covariance.diagonal(), covariance)
        # Each log-worth alone: its information, less what the doubt about each row takes of that.
        choices = self._encode(observed.table)
        point = self._get_parameters()
        weights = observed.as_if_independent() * shares
        known = choices.evaluate(weights, point).information.diagonal() + prior.precision
        doubts = choices.row_gradients(np.sqrt(weights * (1 - shares).clip(0)), point)
        missing = np.sum([(part**2).sum(axis=0) for _, part in doubts], axis=0)[: len(known)]
        return self._keep_errors(1 / np.maximum(known - missing, prior.precision), None)

    def _log_probability(self, table: Checked | Choices) -> Array:
        values = self._encode(table).log_probabilities(self._get_parameters())
        if self.ties == "half" and hasattr(self, "delta_") and not isinstance(table, Choices):
            is_game = table.n_ranked == 2
            values[is_game] = score_games(table[is_game], self.log_worth_, self.delta_)
        return values

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        utilities = rng.gumbel(self.log_worth_, size=(n_samples, len(self.log_worth_)))
        return order_to_ranks(np.argsort(-utilities, axis=1))

    def _count_parameters(self) -> int:
        return self.n_features_in_ - 1 + hasattr(self, "delta_")


def _find_errors(inference: Inference, table: Checked) -> dict[str, Array]:
    sampling = inference.sampling
    n_rankers = None
    if table.n_ranked.max() > 2:
        n_rankers = np.resize(count_rankers(table, sampling.weights), len(inference.fit.point))
    variances, covariance = inference.robust_errors(n_rankers)
    factor = _student_factor(sampling)
    covariance = None if covariance is None else factor * covariance
    return _name_errors(factor * variances, covariance, table.n_items)


def _name_errors(variances: Array, covariance: Array | None, n_items: int) -> dict[str, Array]:
    """Those of the log-worths, which come first among the parameters."""
    errors = {"standard_errors_": np.sqrt(variances[:n_items].clip(0))}
    if covariance is not None:
        errors["covariance_"] = np.ascontiguousarray(covariance[:n_items, :n_items])
    return errors


def _student_factor(sampling: Sampling) -> float:
    """What makes 1.96 standard errors a 95% interval, however few the groups are."""
    if sampling.groups is None:
        return 1.0
    return float(t_quantile(sampling.n_units - 1, 0.025) / t_quantile(np.inf, 0.025)) ** 2
