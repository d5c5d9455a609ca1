"""What matching opponents by strength can do to the scale of the ratings.

If the pairs were chosen by the results so far, as in a Swiss tournament or by `next_comparisons`,
the maximum of the likelihood spreads the items too far, often by half as much again. The posterior
under a normal prior of the field's own spread does not, since a posterior holds however the pairs
were chosen. But if they were fixed beforehand, as in a league with divisions, the likelihood is
right and that prior is wrong. The results do not say which it was, so an interval must serve both.
"""

import numpy as np

from permlearn._choice import ChoiceFit, Inference, Prior, fit_choices, solve
from permlearn._runtime.arrays import Array

# Where pairs have nothing to do with strength, the prior is expected to move a rating by less than
# its standard error. This bounds the mean squared ratio of the two.
_MOST_BY_CHANCE = 1.0
# Below this, after one step towards the posterior, the bound is out of reach.
_WORTH_FITTING = 0.2
_MOST_ROUNDS = 10


def find_stretch(found: Inference, centres: Array, variances: Array) -> Array:
    """How far each centre lies beyond its posterior; or 0, if chance explains that much."""
    fit = found.fit
    n_items = fit.prior.n_items
    worths = fit.point[:n_items]

    def measure(moves: Array) -> float:
        return float(np.mean(moves[:n_items] ** 2 / variances.clip(1e-300)))

    spread = float(worths.var()) + 1e-6
    prior = _with_spread(fit, spread)
    step = solve(fit.sums.information, prior, fit.sums.gradient - prior @ fit.point, 0.1)
    if measure(step) < _WORTH_FITTING:
        return np.zeros(n_items)

    # Find the field's spread by expectation maximisation.
    posterior = fit
    for _ in range(_MOST_ROUNDS):
        prior = _with_spread(fit, spread)
        posterior = fit_choices(found.choices, found.sampling.weights, prior, posterior.point)
        doubts = 1 / (posterior.sums.information.diagonal() + prior.precision)[:n_items]
        before = spread
        spread = float(np.mean(posterior.point[:n_items] ** 2 + doubts))
        if abs(spread - before) < 0.05 * before:
            break
    stretch = centres - posterior.point[:n_items]
    expected = np.mean(variances / (variances + spread))  # It is near 1 among equal items.
    is_clear = measure(stretch) > max(_MOST_BY_CHANCE, 2 * expected)
    return stretch if is_clear else np.zeros(n_items)


def allow_for_stretch(centres: Array, errors: Array, stretch: Array) -> tuple[Array, Array]:
    """Go half way to the posterior, and count the other half as an error."""
    return centres - stretch / 2, np.hypot(errors, stretch / 2)


def _with_spread(fit: ChoiceFit, variance: float) -> Prior:
    precision = fit.prior.precision.copy()
    precision[: fit.prior.n_items] = 1 / variance
    return Prior(precision, fit.prior.n_items)
