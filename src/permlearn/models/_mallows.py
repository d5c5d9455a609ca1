"""The Mallows model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from permlearn._runtime.arrays import Array
from permlearn._runtime.options import check_choice, warn
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.aggregation import apply_rule, tally_votes
from permlearn.embeddings import assign_positions
from permlearn.exceptions import ApproximationWarning
from permlearn.models import _mallows_laws as laws
from permlearn.models._base import RankingModel
from permlearn.ordering import check_orderable, check_time_limit, improve, quantise
from permlearn.rankings import Rankings, order_to_ranks, pairwise_counts


@saved_as("Mallows")
class Mallows(RankingModel):
    """``P(σ) ∝ exp(-dispersion · d(σ, center))``.

    Under the Kendall distance the centre is the Kemeny consensus. **Full rankings, ties and top-k
    lists are exact**: probabilities and maximum likelihood. **Gaps are approximate**, and warn: the
    centre fits the observed pairs, the dispersion matches their expected disagreements, and a row's
    probability comes from a model of its ranked items alone. Both estimates are consistent if items
    are missing at random. Under the Hamming distance all is exact, on full rankings only.

    Parameters
    ----------
    distance : {"kendall", "hamming"}
    time_limit : float or None
        Seconds for the Kemeny consensus.

    Attributes
    ----------
    center_ : ndarray
        The ranks of the most likely ranking.
    dispersion_ : float
        0 for the uniform distribution; larger is more concentrated.
    exact_ : bool
        Whether the fit is a proved maximum of the likelihood.
    item_names_ : ndarray

    Examples
    --------
    >>> model = Mallows().fit([[2, 3, 1], [2, 3, 1], [1, 3, 2]])
    >>> model.center_, round(model.dispersion_, 2)
    (array([2, 3, 1]), 1.78)
    """

    _state = {"center_": "i8 N", "dispersion_": float, "exact_": bool}

    def __init__(self, distance: str = "kendall", time_limit: float | None = 30) -> None:
        self.distance = distance
        self.time_limit = time_limit

    def _takes_gaps(self) -> bool:
        return self.distance == "kendall"

    def _validate(self, table: Rankings) -> None:
        check_orderable(table.n_items)
        if check_choice("distance", self.distance, ("kendall", "hamming")) == "hamming":
            table.refuse_gaps("Mallows(distance='hamming')", "The Kendall distance takes gaps.")
            table.refuse_ties("Mallows(distance='hamming')", "The Kendall distance takes ties.")
        elif (table.gapped & (table.n_ranked > 1)).any():
            message = "With unranked items, the Mallows model's probabilities are approximate."
            warn(message, ApproximationWarning)

    def _fit(self, table: Rankings, weights: Array) -> None:
        self._improve(table, weights, final=True)
        if self.dispersion_ == laws.MAX_DISPERSION:
            warn(
                "No row disagrees with the centre, so the dispersion has no finite estimate; "
                f"it is set to {laws.MAX_DISPERSION:g}.",
                ApproximationWarning,
            )

    def _improve(self, table: Rankings, weights: Array, *, final: bool = False) -> None:
        if self.distance == "hamming":
            self._fit_hamming(table, weights)
            return
        if final:
            tally = tally_votes(table, weights, "kemeny")
            result = apply_rule(
                tally, self.item_names_, "kemeny", check_time_limit(self.time_limit)
            )
            wins, self.center_ = tally.wins, result.ranks
            self.exact_ = result.optimal and not table.gapped.any()
        else:
            wins = pairwise_counts(table, weights)
            start = np.argsort(getattr(self, "center_", (wins.T - wins).sum(axis=1)))
            self.center_ = order_to_ranks(improve(quantise(wins - wins.T), start))
        observed = wins[self.center_[:, None] > self.center_].sum()
        self.dispersion_ = _match(_expected_disagreements(table, weights, self.center_), observed)

    def _fit_hamming(self, table: Rankings, weights: Array) -> None:
        n_items = table.n_items
        placed = np.array([np.bincount(at - 1, weights, n_items) for at in table.levels.T])
        self.center_, self.exact_ = assign_positions(placed[None])[0], True
        observed = np.average((table.levels != self.center_).sum(axis=1), weights=weights + 1e-300)
        counts = np.arange(n_items + 1)
        self.dispersion_ = _match(
            lambda value: laws.hamming_law(value, n_items)[1] @ counts, observed
        )

    def _log_probability(self, table: Rankings) -> Array:
        if self.distance == "kendall":
            return laws.kendall_log_probability(table, self.center_, self.dispersion_)
        log_z = laws.hamming_law(self.dispersion_, table.n_items)[0]
        return -self.dispersion_ * (table.levels != self.center_).sum(axis=1) - log_z

    def _sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        draw = laws.sample_kendall if self.distance == "kendall" else laws.sample_hamming
        return draw(self.dispersion_, (n_samples, len(self.center_)), rng)[:, self.center_ - 1]

    def _count_parameters(self) -> int:
        return len(self.center_)  # The centre counts as n - 1, like a vector of worths.

    def _check_state(self, lengths: Lengths) -> None:
        positions = np.arange(1, lengths["N"] + 1)
        require((np.sort(self.center_) == positions).all(), "center_ is no ranking")


def _expected_disagreements(
    table: Rankings, weights: Array, center: Array
) -> Callable[[float], float]:
    """How many pairs the rows would get the other way round, as a function of the dispersion."""
    n_items, gapped = table.n_items, table.gapped
    by_size, by_distance = np.zeros(n_items + 1), np.zeros(n_items)
    by_size[n_items] = weights[~gapped].sum()
    if (tied := table.tied & ~gapped).any():
        size = table.spans.size[tied]
        by_size -= np.bincount(size.ravel(), (weights[tied, None] / size).ravel(), n_items + 1)
    if weights[gapped].any():
        wins = pairwise_counts(table[gapped], weights[gapped])
        by_distance += np.bincount(np.abs(center[:, None] - center).ravel(), wins.ravel())

    def expected(dispersion: float) -> float:
        means = laws.kendall_tables(dispersion, n_items)[1]
        return float(by_size @ means + by_distance @ laws.swap_chances(dispersion, n_items))

    return expected


def _match(expected: Callable[[float], Any], observed: float) -> float:
    """The dispersion at which a falling expectation meets the observed value."""
    if expected(0) <= observed:
        return 0.0
    if expected(laws.MAX_DISPERSION) >= observed:
        return laws.MAX_DISPERSION
    return float(brentq(lambda value: expected(value) - observed, 0, laws.MAX_DISPERSION))
