"""The Mallows model."""

from functools import partial

import numpy as np

from permlearn._choice import find_draws
from permlearn._runtime.arrays import Array
from permlearn._runtime.options import check_choice, warn
from permlearn._runtime.state import ABSENT, Lengths, require, saved_as
from permlearn.exceptions import ApproximationWarning
from permlearn.models._base import ParametricModel
from permlearn.models._deferred import Deferred, DefersErrors
from permlearn.models._mallows.cayley import Cayley
from permlearn.models._mallows.distance import MAX_DISPERSION, Distance
from permlearn.models._mallows.footrule import Footrule
from permlearn.models._mallows.hamming import Hamming
from permlearn.models._mallows.interval import bound_dispersion, information, solve_dispersion
from permlearn.models._mallows.kendall import Kendall
from permlearn.models._mallows.spearman import Spearman
from permlearn.models._mallows.ulam import Ulam
from permlearn.ordering import check_orderable, check_time_limit
from permlearn.rankings import Observations, Rankings

DISTANCES = {
    "kendall": Kendall(),
    "footrule": Footrule(),
    "spearman": Spearman(),
    "hamming": Hamming(),
    "cayley": Cayley(),
    "ulam": Ulam(),
}


def find_distance(name: str) -> Distance:
    return DISTANCES[check_choice("distance", name, DISTANCES)]


@saved_as("Mallows")
class Mallows(DefersErrors, ParametricModel):
    """Rankings scatter around a centre: ``P(σ) ∝ exp(-dispersion · d(σ, center))``.

    Under the Kendall distance the centre is the Kemeny consensus. **Full rankings, ties and top-k
    lists are exact**: probabilities and maximum likelihood. **Gaps are approximate**, and warn: the
    centre fits the observed pairs, the dispersion matches their expected disagreements, and a row's
    probability comes from a model of its ranked items alone. Both estimates are consistent if items
    are missing at random.

    The other distances take full rankings only. The footrule and Hamming are exact. The normaliser
    is estimated past 14 items for Spearman and 50 for Ulam, and on all but small data the Cayley
    and Ulam centres come from a local search. Each approximation warns.

    Parameters
    ----------
    distance : {"kendall", "footrule", "spearman", "hamming", "cayley", "ulam"}, default="kendall"
        What ``d`` counts: reversed pairs, places moved, their squares, misplaced items, exchanges,
        or items taken out and put back.
    time_limit : float or None, default=30
        The seconds allowed for finding the Kendall, Cayley or Ulam centre.
    weight_kind : {"count", "survey"}, optional
        Whether a weight counts voters, or is the sampling weight of one. By default whole weights
        are counts, and any others are survey weights.

    Attributes
    ----------
    center_ : ndarray of shape (n_items,)
        The ranks of the most likely ranking.
    dispersion_ : float
        It is 0 for the uniform distribution, and larger when the rankings lie closer to the centre.
    dispersion_interval_ : tuple of two floats
        A 95% interval for the dispersion. Voters lie closer to a centre that was fitted to them
        than to the true one, so with few voters most of it lies below ``dispersion_``.
    standard_error_ : float
        How much the dispersion would vary around a known centre, which is no basis for an interval.
        It is NaN if the dispersion has no finite estimate.
    draw_rate_ : float
        If some rows of two items are draws, their share of all such rows.
    exact_ : bool
        Whether the fit is a proved maximum of the likelihood.
    item_names_ : ndarray of shape (n_items,)
        The items, in the order of the columns.

    See Also
    --------
    BayesianMallows : The uncertainty of the centre too, from any kind of partial ranking.
    PlackettLuce : A model with a worth for each item.
    permlearn.consensus : The centre alone, with a bound on its cost.

    Notes
    -----
    The Spearman centre is the Borda order, and the footrule and Hamming centres are assignments.
    Under Cayley and Ulam, every centre is tried for up to 7 items, and for 8 with at most 744
    distinct rankings. Otherwise the centre is the best of ten local searches, unless one ranking
    holds half of the weight, which proves it best.

    An estimated normaliser is simulated from a fixed seed, and its error is not part of an interval
    or a posterior. Spearman samples then come from a Markov chain, and Ulam samples from the
    simulated Young diagrams.

    When rows have both ties and gaps, a large sample uses only runs of items that are neighbours in
    the centre, which gives a consistent dispersion however the ties arose. A small sample uses all
    pairs, which is less noisy but can be several percent too high.

    References
    ----------
    Mallows (1957). Non-null ranking models. I. Biometrika 44.

    Fligner and Verducci (1986). Distance based ranking models. JRSS B 48.

    Examples
    --------
    >>> model = Mallows().fit([[2, 3, 1], [2, 3, 1], [1, 3, 2]])
    >>> model.center_, round(model.dispersion_, 2)
    (array([2, 3, 1]), 1.78)
    """

    _state = {
        "center_": "i8 N",
        "dispersion_": float,
        "dispersion_interval_": (tuple[float, float], ABSENT),
        "standard_error_": float,
        "exact_": bool,
        "draw_rate_": (float, ABSENT),
    }

    standard_error_ = Deferred()
    dispersion_interval_ = Deferred()

    def __init__(
        self,
        distance: str = "kendall",
        time_limit: float | None = 30,
        *,
        weight_kind: str | None = None,
    ) -> None:
        self.distance = distance
        self.time_limit = time_limit
        self.weight_kind = weight_kind

    @property
    def _distance(self) -> Distance:
        return find_distance(self.distance)

    def _takes_gaps(self) -> bool:
        return any(self.distance == name and kind.takes_gaps for name, kind in DISTANCES.items())

    def _validate(self, table: Rankings) -> None:
        check_orderable(table.n_items)
        self._distance.validate(table)

    def _fit(self, observed: Observations) -> None:
        self.__dict__.pop("draw_rate_", None)
        self._improve(observed.table, observed.weights, final=True)
        self._set_errors(observed, np.ones(len(observed)), None)
        self._fit_draws(observed.table, observed.weights)
        if self.dispersion_ == MAX_DISPERSION:
            warn(
                "No row disagrees with the centre, so the dispersion has no finite estimate; "
                f"it is set to {MAX_DISPERSION:g}.",
                ApproximationWarning,
            )

    def _fit_draws(self, table: Rankings, weights: Array) -> None:
        if n_draws := weights @ find_draws(table):
            self.draw_rate_ = float(min(n_draws / (weights @ (table.n_ranked == 2)), 1 - 1e-9))

    def _improve(self, table: Rankings, weights: Array, *, final: bool = False) -> None:
        if final:
            seconds = check_time_limit(self.time_limit)
            self.center_, is_proved = self._distance.center(table, weights, seconds)
            self.exact_ = is_proved and table.n_items <= self._distance.max_exact_items
        else:
            start = getattr(self, "center_", None)
            self.center_ = self._distance.improve_center(table, weights, start)
        self.dispersion_ = solve_dispersion(self._distance.excess(table, weights, self.center_))

    def _curvature(self, table: Rankings, weights: Array) -> Array:
        excess = self._distance.excess(table, weights, self.center_)
        return np.array([[information(excess, self.dispersion_, table.n_items)]])

    def _row_gradients(self, table: Rankings) -> Array:
        step = 1e-3 * (self.dispersion_ + 1 / table.n_items**2)
        low = max(self.dispersion_ - step, 0)
        high = self.dispersion_ + step
        score = partial(self._distance.log_probability, table, self.center_)
        return ((score(high) - score(low)) / (high - low))[:, None]

    def _set_errors(self, observed: Observations, shares: Array, covariance: Array | None) -> None:
        variance = 0.0 if covariance is None else covariance.item()
        bound = partial(bound_dispersion, self._distance, observed, self.center_, shares, variance)
        self._defer(
            lambda: dict(zip(("standard_error_", "dispersion_interval_"), bound(), strict=True))
        )

    def _log_probability(self, table: Rankings) -> Array:
        values = self._distance.log_probability(table, self.center_, self.dispersion_)
        if hasattr(self, "draw_rate_"):  # The distance takes a tie for an order not recorded.
            chances = np.where(find_draws(table), self.draw_rate_, 1 - self.draw_rate_)
            values = values + np.log(chances) * (table.n_ranked == 2)
        return values

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        shape = n_samples, len(self.center_)
        return self._distance.sample(self.dispersion_, shape, rng)[:, self.center_ - 1]

    def _count_parameters(self) -> int:
        # The centre counts as n - 1, like a vector of worths.
        return len(self.center_) + hasattr(self, "draw_rate_")

    def _check_state(self, lengths: Lengths) -> None:
        positions = np.arange(1, lengths["N"] + 1)
        require((np.sort(self.center_) == positions).all(), "center_ is no ranking")
        require(0 < getattr(self, "draw_rate_", 0.5) < 1, "draw_rate_ is no probability")
