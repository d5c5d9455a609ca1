"""The Plackett-Luce model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.limits import MAX_PAIRWISE_ITEMS, check_item_count
from permlearn._runtime.messages import option
from permlearn._runtime.options import check_choice, check_count, check_number, listing, warn
from permlearn._runtime.state import saved_as
from permlearn._runtime.threads import serial_blas
from permlearn.aggregation import label_components
from permlearn.exceptions import ApproximationWarning
from permlearn.models._base import RankingModel
from permlearn.models._luce.likelihood import Likelihood, likelihood, log_probabilities
from permlearn.rankings import Rankings, order_to_ranks, outside_largest, pairwise_counts

#: The precision of the weak prior: log-worths with a standard deviation of 5.
WEAK_PRIOR = 1 / 25


@saved_as("PlackettLuce")
class PlackettLuce(RankingModel):
    """Items are drawn best first, each with a chance proportional to its worth among those left.

    Unranked items are left out of their row, so subsets and single comparisons need nothing more.
    **A tie means that its order was not recorded**: its probability is the exact sum over all the
    orders that agree with it. A last tie is thus a top-k list. Newton's method costs n² a row.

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

    Attributes
    ----------
    log_worth_ : ndarray of shape (n_items,)
        The log-worth of each item, with mean 0.
    standard_errors_ : ndarray of shape (n_items,)
        The standard error of each log-worth.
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

    References
    ----------
    Luce (1959). Individual Choice Behavior. Wiley.

    Plackett (1975). The analysis of permutations. Applied Statistics 24.

    Hunter (2004). MM algorithms for generalized Bradley-Terry models. Annals of Statistics 32.

    Examples
    --------
    >>> model = PlackettLuce().fit([[1, 2], [2, 1]], sample_weight=[0.7, 0.3])
    >>> np.exp(model.score_samples([[1, 2]])).round(6)
    array([0.7])
    """

    _state = {"log_worth_": "f8 N", "standard_errors_": "f8 N", "alpha_": float, "converged_": bool}

    def __init__(
        self, alpha: float | None = None, weight_kind: str = "count", max_iter: int = 100
    ) -> None:
        self.alpha = alpha
        self.weight_kind = weight_kind
        self.max_iter = max_iter

    def _validate(self, table: Rankings) -> None:
        check_choice("weight_kind", self.weight_kind, ("count", "survey"))
        check_count("max_iter", self.max_iter)
        if self.alpha is not None:
            check_number("alpha", self.alpha)
        check_item_count(
            table.n_items, MAX_PAIRWISE_ITEMS, "PlackettLuce", "Keep the leading items."
        )

    def _fit(self, table: Rankings, weights: Array) -> None:
        evaluate = partial(likelihood, table, weights, scatter=self.weight_kind == "survey")
        self._fit_sums(evaluate, pairwise_counts(table, weights))

    def _fit_sums(self, evaluate: Callable[[Array], Likelihood], wins: Array) -> None:
        """Fit from sums over the rows, wherever those are."""
        alpha = self.alpha or 0.0
        if not alpha and (label := label_components(wins, "strong")).any():
            apart = listing(outside_largest(label, self.item_names_))
            fault = (
                f"No finite estimate exists: chains of wins do not link {apart} with the other "
                "items in both directions."
            )
            if self.alpha is not None:
                positive = option("alpha", text="alpha")
                raise ValueError(f"{fault} Use a positive " + positive + ", or leave it unset.")
            warn(f"{fault} A weak prior keeps their worths finite.", ApproximationWarning)
            alpha = WEAK_PRIOR
        start = np.log(wins.sum(axis=1) + 1e-9 + alpha) - np.log(wins.sum(axis=0) + 1e-9 + alpha)
        self._finish(evaluate, np.clip(start, -5, 5), alpha)

    def _finish(self, evaluate: Callable[[Array], Likelihood], start: Array, alpha: float) -> None:
        self.alpha_ = alpha
        self.log_worth_, sums, self.converged_ = maximise(evaluate, start, alpha, self.max_iter)
        if not self.converged_:
            self._warn_unconverged(self.max_iter)
        covariance = np.linalg.inv(_curvature(sums, alpha))
        covariance -= covariance.mean(axis=0)
        if sums.scatter.size:
            covariance = covariance @ (sums.scatter + alpha * np.eye(len(start))) @ covariance
        self.standard_errors_ = np.sqrt(np.maximum(covariance.diagonal(), 0))

    def _improve(self, table: Rankings, weights: Array, *, final: bool = False) -> None:
        # A small cluster is often unanimous on some item, so components always have a prior.
        alpha = self.alpha or WEAK_PRIOR
        start = getattr(self, "log_worth_", np.zeros(table.n_items))
        evaluate = partial(likelihood, table, weights, scatter=False)
        if final:
            self._finish(evaluate, start, alpha)
        else:
            self.log_worth_ = maximise(evaluate, start, alpha, 1)[0]

    def _log_probability(self, table: Rankings) -> Array:
        return log_probabilities(table, self.log_worth_)

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        utilities = rng.gumbel(self.log_worth_, size=(n_samples, len(self.log_worth_)))
        return order_to_ranks(np.argsort(-utilities, axis=1))

    def _count_parameters(self) -> int:
        return len(self.log_worth_) - 1


def maximise(
    evaluate: Callable[[Array], Likelihood], start: Array, alpha: float, max_iter: int
) -> tuple[Array, Likelihood, bool]:
    """Newton's method with step halving: the log-worths, the sums there, and if it converged."""
    with serial_blas():
        point = start - start.mean()
        sums = evaluate(point)
        for _ in range(max_iter):
            step = np.linalg.solve(_curvature(sums, alpha), sums.gradient - alpha * point)
            step -= step.mean()
            length = np.abs(step).max()
            if length < 1e-6:  # Convergence is quadratic, so this last step needs no check.
                return point + step, sums, True
            step *= min(1, (5 + np.abs(point).max()) / length)
            reached = sums.value - alpha * point @ point / 2
            for _ in range(40):
                moved = point + step
                trial = evaluate(moved)
                if trial.value - alpha * moved @ moved / 2 >= reached - 1e-10 * abs(reached):
                    break
                step /= 2
            else:
                break
            point, sums = moved, trial
    return point, sums, False


def _curvature(sums: Likelihood, alpha: float) -> Array:
    """The information, made invertible along the direction that shifts all log-worths alike."""
    n_items = len(sums.gradient)
    shift = (np.trace(sums.information) or 1.0) / n_items**2
    return sums.information + alpha * np.eye(n_items) + shift
