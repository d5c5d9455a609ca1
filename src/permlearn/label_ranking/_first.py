"""The probability of being first, or of holding any other position."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from permlearn._runtime.arrays import Array
from permlearn.rankings import pair_matrices


def couple_pairs(margins: Array, n_items: int) -> Array:
    """Log-worths from ``P(i ahead) - P(j ahead)``, by Price, Knerr, Personnaz and Dreyfus (1994).

    An item's worth is one over the sum of the odds against it, its own even odds included. If the
    pairs follow a Plackett-Luce model, that is exactly its probability of being first.
    """
    leads = pair_matrices(np.clip(margins, -1 + 1e-9, 1 - 1e-9), n_items)
    return -np.log(((1 - leads) / (1 + leads)).sum(axis=2))


def share_first(levels: Array) -> Array:
    """Each row's first place, shared among those who tie for it. A row with gaps has none."""
    is_first = (levels == 1) & (levels > 0).all(axis=1, keepdims=True)
    return is_first / np.maximum(is_first.sum(axis=1, keepdims=True), 1)


def fit_power(log_worths: Array, firsts: Array) -> float:
    """The power of the worths that best predicts ``firsts``, the weight of each first place."""

    def loss(power: float) -> float:
        return (power - 1) ** 2 / 2 - np.vdot(firsts, log_softmax(power * log_worths, axis=1))

    if not firsts.any():
        return 1.0
    return float(minimize_scalar(loss, bounds=(0.01, 8), options={"xatol": 1e-3}).x)


def first_chances(log_worths: Array, power: float = 1.0) -> Array:
    return softmax(power * log_worths, axis=1)


def nearest_position_laws(gains: Array) -> Array:
    """The nearest item × position matrices of probabilities, whose rows and columns add up to 1.

    They are the gains less a number for each row and each column, cut off at 0. Such numbers do
    not change which assignment is best.
    """
    gains, active = gains.astype(np.float64), np.arange(len(gains))
    for _ in range(1000):
        part = gains[active]
        for axis in (1, 2):
            excess = np.maximum(part, 0).sum(axis=axis, keepdims=True) - 1
            part -= excess / np.maximum((part > 0).sum(axis=axis, keepdims=True), 1)
        gains[active] = part
        if not len(active := active[np.abs(excess).max(axis=(1, 2)) > 1e-10]):
            break
    laws = np.maximum(gains, 0)
    return laws / laws.sum(axis=2, keepdims=True)
