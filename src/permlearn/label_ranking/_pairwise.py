"""From predicted pair signs to probabilities and partial orders."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit

#: The calibration that changes nothing.
IDENTITY = (1.0, 0.0)


def fit_calibration(held_out: Array, targets: Array, weights: Array) -> Array:
    """Two non-negative slopes for `calibrate`, by the log loss of held-out predictions."""
    rows, every = slice(len(held_out)), slice(None, None, held_out.size // 500_000 | 1)
    terms = _terms(held_out.ravel()[every])
    chances = (1 + targets[rows].ravel()[every]) / 2
    weights = np.broadcast_to(weights[rows], held_out.shape).ravel()[every]

    def objective(slopes: Array) -> tuple[float, Array]:
        odds, shift = terms @ slopes, slopes - IDENTITY
        loss = weights @ (np.logaddexp(0, odds) - chances * odds) + shift @ shift / 2
        return loss, (weights * (expit(odds) - chances)) @ terms + shift

    return minimize(objective, IDENTITY, jac=True, bounds=[(0.01, None), (0, None)]).x


def calibrate(signs: Array, slopes: Array) -> Array:
    """An odd, rising map, so that the favourite of each pair stays the favourite."""
    return np.tanh(_terms(signs) @ slopes / 2)


def _terms(signs: Array) -> Array:
    signs = np.clip(signs, -1, 1, dtype=np.float64)
    return np.stack([2 * np.arctanh(signs * (1 - 1e-3)), signs], axis=-1)


@jit
def keep_transitive(confident: Array, orders: Array) -> Array:
    """The confident pairs that follow each order, less any that would break transitivity.

    Pairs far apart are settled first. A pair stays only if all that it implies, together with the
    pairs kept so far, was kept too.
    """
    kept = np.zeros_like(confident)
    n_items = orders.shape[1]
    for row in range(len(orders)):
        ahead = kept[row]
        for span in range(n_items - 1, 0, -1):
            for start in range(n_items - span):
                i, j = orders[row, start], orders[row, start + span]
                if confident[row, i, j]:
                    breaks = False
                    for k in range(n_items):
                        breaks |= (ahead[k, i] > ahead[k, j]) | (ahead[j, k] > ahead[i, k])
                    ahead[i, j] = not breaks
    return kept
