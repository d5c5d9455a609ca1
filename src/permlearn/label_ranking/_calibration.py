"""From held-out predictions to honest probabilities of pairs, of ties and of first place."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from permlearn._learning.predictions import (
    PLAIN_SLOPES,
    calibrate_signs,
    couple_pairs,
    sign_terms,
    tie_terms,
)
from permlearn._learning.rows import Rows
from permlearn._runtime.arrays import Array
from permlearn._runtime.state import Lengths, require, saved_as
from permlearn.label_ranking._fitting import Fitted
from permlearn.label_ranking.learners.log_odds import (
    LEAST_SLOPE,
    PairSample,
    fit_logistic,
    slope_bounds,
)
from permlearn.label_ranking.learners.task import Task
from permlearn.rankings import check_sparse


@saved_as("part.Calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """What `PairMargins` or `Utilities` need beside a learner's numbers. By default, nothing."""

    slopes: Array | None = None  #: from expected signs to margins; utilities need none
    seen_slopes: Array | None = None  #: the same, for the inputs that were seen in training
    tie_slopes: Array | None = None  #: from utilities to the chances of ties
    first_power: float = 1.0
    draw_rate: float = 0.0  #: the share of the comparisons that were draws, and were set aside

    _state = {
        "slopes": ("f8 2", None),
        "seen_slopes": ("f8 2", None),
        "tie_slopes": ("f8 4", None),
    }

    def _check_state(self, lengths: Lengths) -> None:
        require(0 < self.first_power < np.inf, "first_power is out of range")
        require(0 <= self.draw_rate <= 1, "draw_rate is out of range")


def calibrate(fitted: Fitted, rng: np.random.Generator) -> Calibration:
    """For a learner of pair signs or of utilities."""
    learner, task, held_out, repeats = fitted
    if len(held_out) == 0:
        return Calibration()
    if learner.output == "utilities":  # The blend has made their differences log-odds already.
        tie_slopes = _fit_tie_slopes(held_out, task, rng)
        return Calibration(tie_slopes=tie_slopes, first_power=_fit_first_power(held_out, task))

    slopes = _fit_sign_slopes(held_out, task.means[: len(held_out)])
    seen_slopes = None
    if repeats:
        voters = Rows(repeats.held_out, repeats.targets, repeats.weights)
        seen_slopes = _fit_sign_slopes(repeats.held_out, voters)
    sample = held_out[: 2**18 // held_out.shape[1] + 100]
    log_worths = couple_pairs(calibrate_signs(sample, slopes))
    return Calibration(slopes, seen_slopes, first_power=_fit_first_power(log_worths, task))


def _fit_sign_slopes(held_out: Array, true: Rows) -> Array:
    """The two slopes of `calibrate_signs` with the least log loss, shrunk by what is chance."""
    sample = slice(None, None, held_out.size // 500_000 | 1)
    terms = sign_terms(held_out.ravel()[sample])
    shares_ahead = (1 + true.targets.ravel()[sample]) / 2
    weights = np.broadcast_to(true.weights, held_out.shape).ravel()[sample]
    slopes = fit_logistic(terms, shares_ahead, weights, PLAIN_SLOPES, slope_bounds(2))
    return np.maximum(slopes * (1 - _chance_share(held_out, true)), [LEAST_SLOPE, 0])


def _chance_share(held_out: Array, true: Rows) -> float:
    """The share of the held-out skill that chance would explain, as in James-Stein shrinkage.

    Its variance counts twice, since each row both predicts the others and is predicted by them.
    """
    skills = (held_out * true.targets * true.weights).sum(axis=1)
    counts = true.weights.mean(axis=1)
    total = skills.sum()
    expected = counts * total / max(counts.sum(), 1e-300)
    deviations = (skills - expected) / np.sqrt(np.maximum(counts, 1))
    if true.groups is not None:
        deviations = np.bincount(true.groups, deviations)
    return min(1.0, 2 * float(deviations @ deviations) / max(total**2, 1e-300))


def _fit_tie_slopes(utilities: Array, task: Task, rng: np.random.Generator) -> Array | None:
    if not task.lists.targets.tied.any():
        return None
    lists = task.checked_lists
    pairs = PairSample.draw(lists.targets, lists.weights, rng)
    log_shares = log_softmax(utilities, axis=1)
    inputs = np.asarray(lists.groups)[pairs.rows]
    terms = tie_terms(
        log_shares[inputs, pairs.first], log_shares[inputs, pairs.second], task.n_items
    )
    return fit_logistic(terms, pairs.signs == 0, pairs.weights, np.zeros(terms.shape[1]))


def _fit_first_power(log_worths: Array, task: Task) -> float:
    """The power of the first inputs' worths that best predicts their first places.

    Items that tie for first place share it, and a row with gaps shows the first of its own items.
    """
    membership = task.membership[: len(log_worths)]
    table = check_sparse(task.observed.table[membership.indices])
    inputs = task.input_of_row[membership.indices]
    weights = membership.data * (table.n_levels > 1)
    rows = table.entry_rows
    entries = log_worths[inputs[rows], table.indices]
    is_first = table.levels == 1
    n_first = np.bincount(rows, is_first)[rows]
    winners = (weights[rows] * is_first / n_first) @ entries
    gapped = np.flatnonzero(table.gapped & (weights > 0))
    complete = np.bincount(inputs, weights * ~table.gapped, len(log_worths))

    def loss(power: float) -> float:
        totals = complete @ logsumexp(power * log_worths, axis=1)
        if len(gapped):
            starts = table.indptr[:-1][table.lengths > 0]
            by_row = np.logaddexp.reduceat(power * entries, starts)
            totals += weights[gapped] @ by_row[np.searchsorted(starts, table.indptr[gapped])]
        return (power - 1) ** 2 / 2 + totals - power * winners

    return float(minimize_scalar(loss, bounds=(0.01, 8), options={"xatol": 1e-3}).x)
